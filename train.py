"""`python train.py [-m] OVERRIDES` is `finsweep train [-m] OVERRIDES`."""

import sys

from finsweep.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
