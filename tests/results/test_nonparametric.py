"""Kaplan-Meier and Turnbull, on simulated data, against SciPy."""

import numpy as np
import pytest
from scipy import optimize, stats

import jagsflow as jf
from jagsflow.results.checks.nonparametric import Curve


@pytest.mark.parametrize("side", ["left", "right"])
def test_kaplan_meier_equals_scipys_with_ties(side):
    rng, sign = np.random.default_rng(1), -1 if side == "left" else 1
    values, flags = rng.integers(1, 15, 80).astype(float), rng.random(80) < 0.4
    curve = Curve.of(jf.Censored.from_flags(values, **{side: flags}))
    expected = stats.ecdf(stats.CensoredData.right_censored(sign * values, flags)).sf
    for point in np.arange(1.5, 14):
        above = curve.exceedance(point)[0]
        assert (above if sign > 0 else 1 - above) == pytest.approx(expected.evaluate(sign * point))
    assert curve.method == "Kaplan-Meier"


def test_turnbull_maximises_the_likelihood():
    rng = np.random.default_rng(1)
    lower = rng.integers(0, 8, 40).astype(float)
    upper = lower + rng.choice([0, 1, 2, 4, np.inf], 40)
    curve = Curve.of(jf.Censored(lower, upper))

    def holds(points):
        inside = (lower[:, None] < points) & (points <= upper[:, None])
        return inside | ((lower == upper)[:, None] & (points == upper[:, None]))

    grid = holds(np.arange(0, 13, 0.5))
    best = optimize.minimize(
        lambda mass: 40 * mass.sum() - np.log(grid @ mass).sum(),  # at its least, mass sums to 1
        np.full(26, 1 / 26),
        bounds=[(1e-12, 1)] * 26,
        tol=1e-14,
    )
    found = np.log(holds(np.minimum(curve.upper, 99)) @ curve.mass).sum()
    assert found == pytest.approx(40 - best.fun, abs=1e-4)
    assert curve.method == "Turnbull"


def test_what_censoring_leaves_open_is_a_range():
    fit = jf.fit("y ~ 1", {"y": ["<2", "<2", "<2", "4", "10"]}, seed=1)
    table = fit.kaplan_meier(threshold=5)[["estimate", "least", "most"]]
    expected = [[4, 2.8, 4], [np.nan, 0, 2], [10, 10, 10], [0.2, 0.2, 0.2]]
    np.testing.assert_allclose(table, expected)


def test_one_extreme_value_makes_the_two_means_disagree():
    y = stats.lognorm(1.2, scale=4).ppf((np.arange(30) + 0.5) / 30)
    assert not jf.fit("y ~ 1", {"y": y}, seed=1).kaplan_meier()["disagrees"].any()
    table = jf.fit("y ~ 1", {"y": [*y, 9000]}, components=1, seed=1).kaplan_meier()
    assert table["disagrees"].to_dict() == {"mean": True, "median": False, "p95": False}
    assert table.loc["mean", "estimate"] == pytest.approx(np.mean([*y, 9000]))
