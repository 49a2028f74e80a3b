"""One file for each command. `cli.py` passes its `run` the parsed arguments."""
