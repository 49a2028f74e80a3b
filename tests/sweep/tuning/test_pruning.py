import pytest

from finsweep.launch.pruning import checks, outranked


def test_checks_fall_on_dev_steps_and_never_on_the_last():
    assert checks(500, 50, 0.2, 3) == [100, 300]
    assert checks(20, 3, 0.2, 2) == [6, 12]
    assert checks(8, 8, 0.2, 3) == []


@pytest.mark.parametrize(
    ("own", "rivals", "pruned"),
    [
        (0.3, [], False),
        (0.3, [0.4], True),
        (0.5, [0.4], False),
        (0.5, [0.6, 0.4, 0.3, 0.2, 0.1], False),
        (0.35, [0.6, 0.4, 0.3, 0.2, 0.1], True),
        (0.4, [0.4], True),
        (0.2, [0.2, 0.2], False),  # Nobody has moved from the start.
    ],
)
def test_only_the_best_third_goes_on(own, rivals, pruned):
    assert outranked((own,), (0.2,), [(rival,) for rival in rivals], 3) == pruned


def test_with_several_objectives_a_trade_off_goes_on():
    assert not outranked((0.9, 0.1), None, [(0.5, 0.5)], 3)
    assert outranked((0.5, 0.1), None, [(0.5, 0.5)], 3)
