"""The typed schema of every setting. Defaults live here; the files in `conf/` hold what differs."""
