"""The statistics against published and hand-worked values, and against SciPy's tests."""

import random

import pytest
from scipy import stats

from ladida.evaluation.ratings.statistics import Undefined, holm, krippendorff_alpha, mean_interval, pearson, welch

# Krippendorff's example: one row a rater.
RATERS = ["1 2 3 3 2 1 4 1 2 . . .", "1 2 3 3 2 2 4 1 2 5 . 3", ". 3 3 3 2 3 4 2 2 5 1 .", "1 2 3 3 2 4 4 1 2 5 1 ."]


@pytest.mark.parametrize(("level", "published"), [("ordinal", 0.815), ("interval", 0.849)])
def test_alpha_on_the_published_example(level, published):
    units = [[int(value) for value in unit if value != "."] for unit in zip(*map(str.split, RATERS), strict=True)]
    assert krippendorff_alpha(units, level) == pytest.approx(published, abs=5e-4)


def test_hand_worked_values():
    # The table's t for 2 degrees of freedom is 4.303.
    assert mean_interval([2, 3, 4]) == pytest.approx({"sd": 1, "low": 0.516, "high": 5.484}, abs=1e-3)
    # Squared errors of 1/3 and 1: t = 1 / sqrt(4/3), df = (4/3)^2 / (1/18 + 1).
    test = welch([3, 4, 5], [2, 4])
    assert (test["value"], test["t"], test["df"]) == pytest.approx((1, 0.75**0.5, 32 / 19))
    # With four pairs, p = 1 - |r|.
    fit = pearson([(1, 1), (2, 3), (3, 2), (4, 4)])
    assert (fit["value"], fit["p"]) == pytest.approx((0.8, 0.2))
    assert pearson([(1, 4), (2, 3), (3, 2), (4, 1)]) == pytest.approx({"value": -1, "low": -1, "high": -1, "p": 0})
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_scipy(seed):
    rng = random.Random(seed)
    a, b = ([rng.uniform(1, 5) for _ in range(size)] for size in (9, 14))
    for ours, theirs in [
        (welch(a, b), stats.ttest_ind(a, b, equal_var=False)),
        (pearson(list(zip(a, b[:9], strict=True))), stats.pearsonr(a, b[:9])),
    ]:
        assert (ours["p"], ours["low"], ours["high"]) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))


@pytest.mark.parametrize(
    "compute",
    [
        lambda: mean_interval([3]),
        lambda: mean_interval([10 / 3] * 7),
        lambda: welch([1, 2], [3]),
        lambda: welch([1, 1], [3, 3]),
        lambda: pearson([(1, 2), (2, 3)]),
        lambda: pearson([(1, 2), (2, 2), (3, 2), (4, 2)]),
        lambda: krippendorff_alpha([[1], [2]]),
        lambda: krippendorff_alpha([[4, 4], [4, 4]]),
    ],
)
def test_too_little_data_gives_no_figure(compute):
    with pytest.raises(Undefined):
        compute()
