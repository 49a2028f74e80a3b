"""Time a large report, its page and the bootstrap: python bench/report.py [ITEMS]

Needs the dev extra, and Chromium for the page.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from scipy import stats
from support.browser import CHROMIUM, chromium
from support.results import results, write_sweep

from finsweep.stats.bootstrap import bootstrap
from finsweep.stats.items import Items

RESPONSE_CHARACTERS = 1000
RESAMPLES = 9999
FIRST_ITEM = """new MutationObserver(() => {
  if (!window.listed && document.querySelector("#list details")) window.listed = performance.now();
}).observe(document, { childList: true, subtree: true })"""
REPORT = "import sys; from finsweep.report import report; report([sys.argv[1]])"


def prose(count: int) -> list[str]:
    """Made-up responses that deflate about threefold, as models' real ones do."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("etaoinshrdlu012"), 3 + i % 7)) for i in range(4000)])
    text = " ".join(words[rng.zipf(1.25, 1_000_000) % len(words)])
    return [
        text[i : i + RESPONSE_CHARACTERS] for i in rng.integers(len(text) - RESPONSE_CHARACTERS, size=count)
    ]


def time_report(folder: Path, n: int) -> None:
    gains = {"sft": 0, "grpo": 0.04, "ppo": 0.02, "dpo": 0, "grpo algo.beta=0": 0.03, "dpo algo.beta=1": 0.01}
    rows = results(gains, 5, {"cflue": n * 4 // 7, "finqa": n // 7, "tatqa": n // 7, "math500": n // 7})
    rows["response"] += prose(len(rows))
    write_sweep(folder, rows)
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", REPORT, folder], check=True)
    wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"30 runs of {n:,} items: {wall:.1f} s, {used.ru_utime + used.ru_stime:.1f} CPU s, with imports")


def time_page(path: Path) -> None:
    with chromium() as browser:
        page = browser.new_page()
        page.add_init_script(FIRST_ITEM)
        page.goto(path.as_uri())
        usable, whole = page.evaluate("[window.listed / 1000, performance.now() / 1000]")
        size = path.stat().st_size / 1e6
        print(f"Page of {size:.0f} MB: in use after {usable:.2f} s, all answers read after {whole:.2f} s")


def time_bootstrap(n: int) -> None:
    rng = np.random.default_rng(0)
    a = (rng.random(n) < 0.6).astype(float)
    b = np.where(rng.random(n) < 0.2, 1 - a, a)
    start = time.process_time()
    ours = bootstrap(a - b, Items(np.arange(n)), RESAMPLES)
    middle = time.process_time()
    # scipy is given its quickest form: the differences, vectorised, and no BCa.
    theirs = stats.bootstrap(
        (a - b,), np.mean, n_resamples=RESAMPLES, batch=200, method="percentile", rng=rng
    )
    fast, slow = middle - start, time.process_time() - middle
    print(f"Bootstrap of {n:,} pairs: {fast:.4f} CPU s, scipy {slow:.3f}: {slow / fast:.0f}x")
    print("  intervals:", np.round(ours, 4), np.round(theirs.confidence_interval, 4))


if __name__ == "__main__":
    items = int(sys.argv[1]) if len(sys.argv) > 1 else 7000
    with tempfile.TemporaryDirectory() as scratch:
        time_report(Path(scratch), items)
        if CHROMIUM:
            time_page(Path(scratch) / "report" / "index.html")
    for size in (1147, items):
        time_bootstrap(size)
