"""Published values: R's contingencytables and binom, mlxtend's and statsmodels' tests, Card et al. 2020."""

import numpy as np
import pytest
from pytest import approx
from statsmodels.stats import contingency_tables, multitest

from finsweep.stats.counts import mcnemar, newcombe, power, tango, wilson
from finsweep.stats.items import Items
from finsweep.stats.multiple import cochran_q, holm


@pytest.mark.parametrize(
    ("variant", "p"),
    [("exact", 0.052479), ("mid-p", 0.034690), ("asymptotic", 0.033006), ("corrected", 0.055009)],
)
def test_mcnemar(variant, p):
    assert mcnemar(6, 16, variant) == approx(p, abs=1e-6)
    assert mcnemar(0, 0, variant) == 1


def test_exact_mcnemar_far_in_the_tail():
    assert mcnemar(121, 59, "exact") == approx(4.4344492637555e-06, rel=1e-9)


def test_tango():
    assert tango(6, 16, 161) == approx((-0.1240, -0.0054), abs=1e-4)
    assert tango(3, 0, 3) == approx((-0.1230, 1), abs=1e-4)


def test_newcombe():
    assert newcombe(59, 6, 16, 80) == approx((-0.1186, -0.0046), abs=1e-4)
    assert newcombe(1, 0, 0, 1) == approx((-0.5734, 0.5734), abs=1e-4)


def test_wilson():
    assert wilson(13, 16) == approx((0.5699, 0.9341), abs=1e-4)
    assert wilson(18, 20) == approx((0.69897, 0.97213), abs=1e-5)


def test_cochran_q():
    rows = ["1011", "0111", "1110", "0100", "0100", "1010", "0100", "1111", "0100"]
    table = np.array([list(map(int, row)) for row in rows])
    assert cochran_q(table.T, Items(range(9))) == approx(
        (4.2, 3, contingency_tables.cochrans_q(table).pvalue)
    )


def test_power():
    assert power(1000, 0.30, 0.28) == approx(0.12, abs=0.005)


def test_holm_and_exact_mcnemar_agree_with_statsmodels():
    counts = np.random.default_rng(0).integers(0, 30, (40, 2))
    p = [contingency_tables.mcnemar([[0, a], [b, 0]]).pvalue for a, b in counts]
    assert mcnemar(*counts.T, "exact") == approx(p)
    assert holm(p) == approx(multitest.multipletests(p, method="holm")[1])
