"""Each run's accuracy, to see how far seeds spread: python analysis/by_seed.py SWEEP"""

import sys
from pathlib import Path

import pandas as pd

from finsweep.report import scores

results = pd.read_parquet(Path(sys.argv[1]) / "results.parquet")
runs = pd.concat(scores(rows).assign(seed=seed) for seed, rows in results.groupby("seed"))
table = 100 * runs.pivot(index=["benchmark", "method"], columns="seed", values="accuracy")
print(table.assign(sd=table.std(axis=1)).round(1).to_string())
