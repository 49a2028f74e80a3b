"""Jobs, and the processes that run them: on this machine, under torchrun or on a cluster."""
