"""Which gaps in the papers' tables could be significant at their test-set sizes.

The papers give means and no answers, so p is shown for the fewest disagreeing items that the means allow, for
20%, and for the most. Seeds, clusters and multiple tests are ignored: each would weaken a claim.
"""

from pathlib import Path

import numpy as np
import yaml

from finsweep.report.formatting import benchmark_label, p_value, points
from finsweep.stats.planning import p_from_means

SWEEPS = Path(__file__).parents[1] / "sweeps"
SFT = "SFT on filtered traces"
# The studies that hold each paper's means, the sizes of its test sets, and the gaps to test.
PAPERS = {
    "Fin-o1": (
        ["fin_o1_table3", "fin_o1_table4"],
        {"finqa": 1100, "docmath_simplong": 100, "xbrl_math": 90, "docmath_complong": 300},
        [(SFT, other) for other in ("Qwen3-8B", "SFT on answers", "SFT on all traces")]
        + [(f"SFT + {algorithm}", SFT) for algorithm in ("GRPO", "PPO", "DPO")]
        + [("SFT + GRPO", other) for other in ("SFT + PPO", "GPT-4o", "DeepSeek-R1")],
    ),
    "DianJin-R1": (
        ["dianjin_table4"],
        {"cflue": 3864, "finqa": 1147, "ccc": 200, "math500": 500, "gpqa_diamond": 198},
        [("SFT", "Qwen2.5-7B-Instruct"), ("SFT + RL", "SFT")],
    ),
}

for paper, (studies, sizes, pairs) in PAPERS.items():
    tables = [yaml.safe_load((SWEEPS / f"{name}.yaml").read_bytes())["published"] for name in studies]
    means = {label: [row[name] for name in sizes] for t in tables for label, row in t["rows"].items()}
    n = np.array(list(sizes.values()))
    scopes = {benchmark_label(name): [i] for i, name in enumerate(sizes)} | {"Average": list(range(len(n)))}
    for method, baseline in pairs:
        print(f"\n{paper}: {method} against {baseline}\n{'':17}  gap  best p  at 20% worst p  significant")
        a, b = np.array([means[method], means[baseline]]) / 100
        for name, at in scopes.items():
            best, usual, worst = (p_from_means(a[at], b[at], n[at], share) for share in (0, 0.2, 1))
            verdict = "always" if worst < 0.05 else "never" if best >= 0.05 else "depends on the answers"
            gap = points(np.mean(a[at] - b[at]), signed=True)
            print(f"  {name:14}{gap:>6}", *(f"{p_value(p):>7}" for p in (best, usual, worst)), "", verdict)
