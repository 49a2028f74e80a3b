"""Every method against every other: python analysis/all_pairs.py SWEEP_OR_FILE..."""

import sys

import finsweep

COLUMNS = ["benchmark", "method", "baseline", "diff", "low", "high", "p_adjusted", "detectable"]
print(finsweep.compare(sys.argv[1:], family="all_pairs")[COLUMNS].round(4).to_string(index=False))
