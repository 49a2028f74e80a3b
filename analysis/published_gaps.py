"""Which gaps in the papers' tables could be significant at their test-set sizes.

The papers give means and no answers, so p is shown for the fewest disagreeing items that the means allow, for
20%, and for the most. Seeds, clusters and multiple tests are ignored: each would weaken a claim.
"""

import numpy as np

from finsweep.report.wording import p_value, points
from finsweep.stats.planning import p_from_means

# Qian et al., 2025, Tables 3 and 4.
FIN_O1 = (
    {"FinQA": 1100, "DM-Simplong": 100, "XBRL-Math": 90, "DM-Complong": 300},
    {
        "GPT-4o": [72.49, 60.00, 72.22, 39.33],
        "DeepSeek-R1": [65.13, 53.00, 86.67, 38.67],
        "base": [62.11, 46.00, 83.33, 17.67],
        "SFT on answers": [66.55, 50.00, 74.44, 16.67],
        "SFT on all traces": [71.32, 51.00, 81.11, 21.67],
        "SFT": [71.78, 57.00, 82.22, 23.33],
        "PPO": [72.05, 54.00, 83.33, 23.00],
        "DPO": [69.74, 51.00, 72.22, 25.00],
        "GRPO": [73.03, 56.00, 84.44, 26.33],
    },
    [("SFT", other) for other in ("base", "SFT on answers", "SFT on all traces")]
    + [(algorithm, "SFT") for algorithm in ("GRPO", "PPO", "DPO")]
    + [("GRPO", other) for other in ("PPO", "GPT-4o", "DeepSeek-R1")],
)
# Zhu et al., 2025, Table 4 (7B), as a third party's summary quotes it.
DIANJIN = (
    {"CFLUE": 3864, "FinQA": 1147, "CCC": 200, "MATH-500": 500, "GPQA-Diamond": 198},
    {
        "base": [69.37, 66.70, 55.00, 71.40, 33.84],
        "SFT": [75.48, 80.28, 93.00, 74.87, 34.85],
        "SFT + RL": [80.32, 77.72, 94.50, 76.60, 37.54],
    },
    [("SFT", "base"), ("SFT + RL", "SFT")],
)

for paper, (sizes, means, pairs) in {"Fin-o1": FIN_O1, "DianJin-R1": DIANJIN}.items():
    n = np.array(list(sizes.values()))
    scopes = {name: [i] for i, name in enumerate(sizes)} | {"average": list(range(len(n)))}
    for method, baseline in pairs:
        print(f"\n{f'{paper}: {method} - {baseline}':33}  gap  best p  at 20% worst p  significant")
        a, b = np.array([means[method], means[baseline]]) / 100
        for name, at in scopes.items():
            best, usual, worst = (p_from_means(a[at], b[at], n[at], share) for share in (0, 0.2, 1))
            verdict = "always" if worst < 0.05 else "never" if best >= 0.05 else "depends on the answers"
            gap = points(np.mean(a[at] - b[at]), signed=True)
            print(f"  {name:30}{gap:>6}", *(f"{p_value(p):>7}" for p in (best, usual, worst)), "", verdict)
