"""Smooths, against mgcv and a closed form, and what "auto" makes of a bend. Data are simulated."""

import numpy as np
import pandas as pd
import pytest
from marks import slow
from oracle import Z, assert_posterior, reference
from scipy import interpolate, stats

import jagsflow as jf

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
R = reference("trends")
TABLE = pd.DataFrame(R["data"])
DATES = pd.date_range("2016", periods=32, freq="QS")
LAST = {"date": DATES[-1:]}


def rebound(seed):
    """It falls from 300 to 3, and ends at 30."""
    truth = np.interp(range(32), [0, 20, 26, 31], np.log([300, 3, 3, 30]))
    y = np.exp(truth + 0.3 * np.random.default_rng(seed).normal(size=32))
    return pd.DataFrame({"date": DATES, "c": [f"{v:.3g}" if v > 2 else "<2" for v in y]})


@pytest.fixture(scope="module")
def bent():
    return jf.fit("c ~ date", rebound(0), seed=1)


@pytest.mark.parametrize("formula", R["smooths"])
def test_the_curve_and_its_band_are_mgcvs(formula):
    """mgcv fixes the bend's size at its estimate, so its band is a little narrower."""
    found = jf.fit(formula, TABLE, "normal", components=1, spread="~ 1", seed=1).predict()
    curve, se = (np.array(R["smooths"][formula][name]) for name in ("fit", "se"))
    assert (abs(found["median"] - curve) / se).max() < 0.5
    widths = (found["median_upper"] - found["median_lower"]) / (2 * 1.96 * se)
    assert 0.95 < widths.mean() < 1.15


@pytest.mark.parametrize("form", ["marginal", slow("dinterval")])
def test_the_posterior_is_that_of_the_smoothing_spline(form):
    """With a knot at each x, the curve's prior precision is its integrated squared curvature."""
    rng, knots = np.random.default_rng(3), np.array([0, 1, 1.5, 3, 4, 6.0])
    x = knots.repeat(3)
    y = np.sin(x) + 0.4 * rng.normal(size=len(x))
    priors = {"beta": "dnorm(0, 1e-6)", "sigma": "dlnorm(-1, 4)", "sd_s_x": "dlnorm(-1, 2)"}
    fit = jf.fit("y ~ s(x)", {"x": x, "y": y}, "normal", priors, form, seed=1)

    fine = np.linspace(0, 6, 6001)
    bends = interpolate.CubicSpline(knots, np.eye(6), bc_type="natural")(fine, 2)
    shape = np.kron(np.linalg.pinv(bends.T @ bends, 1e-9), np.ones((3, 3)))
    sizes, axes = np.linalg.eigh(shape / shape.diagonal().mean())
    # Both sds are integrated over the residuals from the line, to which the bend is orthogonal.
    slope, intercept = np.polyfit(x, y, 1)
    squares = (axes.T @ (y - intercept - slope * x)) ** 2
    sigma, sd = np.exp(np.meshgrid(np.linspace(-3, 1, 200), np.linspace(-6, 3, 200)))
    variances = sigma[..., None] ** 2 + sd[..., None] ** 2 * sizes
    logs = -(squares / variances + np.log(variances)).sum(axis=-1) / 2 + 2 * np.log(sigma)
    logs += stats.norm.logpdf(np.log(sigma), -1, 0.5) + stats.norm.logpdf(np.log(sd), -1, 0.5**0.5)
    weights = np.exp(logs - logs.max())
    means = [np.average(each, weights=weights) for each in (sigma, sd, sigma**2, sd**2)]
    sds = np.sqrt([means[2] - means[0] ** 2, means[3] - means[1] ** 2, means[2] / x.var() / len(x)])
    assert_posterior(fit, ["sigma", "sd_s_x", "beta[x]"], [*means[:2], slope], sds)


@pytest.mark.parametrize("seed", [1, *map(slow, range(2, 8))])
def test_a_rebound_is_never_certified_clean(seed):
    fit = jf.fit("c ~ date", rebound(seed), seed=1)
    assert fit.converged
    assert "below" not in fit.verdicts(10, LAST)["verdict"].tolist()
    now, truth = fit.effects(at=LAST).iloc[0], 100 * (10 ** (4 / 5) - 1)  # tenfold in 5 quarters
    assert fit.effects().loc["date", "upper"] < min(0, now["lower"]) and now["estimate"] > 0
    assert now["lower"] < truth < now["upper"]
    # A sharp turn can pass for correlation, which widens the interval. Without that, it is clear.
    independent = jf.fit("c ~ date", rebound(seed), serial=False, seed=1)
    assert independent.effects(at=LAST)["lower"].item() > 0


def test_a_line_that_is_asked_for_is_kept_and_cautioned():
    fit = jf.fit("c ~ date", rebound(1), smooth=False, serial=False, components=1, seed=1)
    assert [*fit.summary().index] == ["beta[Intercept]", "beta[date]", "sigma"]
    assert any("The trend bends" in each for each in fit.cautions)


def test_each_level_with_a_line_of_its_own_may_bend():
    table = TABLE.assign(date=pd.Timestamp("2010") + pd.to_timedelta(TABLE["day"], "D"))
    assert "s_date_effect" in jf.build("by_well ~ date * well", table, "normal").monitor
    assert jf.build("by_well ~ date * well", table, "normal").data["s_date_basis"].shape == (
        150,
        16,
    )
    assert "s_date_effect" not in jf.build("by_well ~ poly(date, 2)", table, "normal").monitor


def test_the_slope_is_that_of_the_fitted_medians(bent):
    ends = DATES[10] + pd.to_timedelta([-1, 1], "D")
    draws = bent.draws.values(bent.program.spec.layout.encode(pd.DataFrame({"date": ends})))["eta"]
    expected = 100 * np.expm1(np.quantile(np.diff(draws) * 365.25 / 2, [0.5, 0.025, 0.975]))
    found = bent.effects(at={"date": DATES[10]}).iloc[0]
    assert found[["estimate", "lower", "upper"]].tolist() == pytest.approx(expected, abs=0.02)
    assert found["measure"] == "percent a year"


def test_a_season_is_no_part_of_the_slope():
    fit = jf.fit("seasonal ~ day + s(day, k=4) + s(day, period=365.25)", TABLE, "normal", seed=1)
    assert (abs(fit.effects(at={"day": [1000, 1090, 1180]})["estimate"]) < 3e-4).all()


def test_past_the_data_the_band_widens_and_a_far_verdict_is_doubted(bent):
    at = {"date": ["2023-10-01", "2024-10-01", "2048-01-01"]}
    medians = bent.estimates(at=at).xs("median", level=1)
    assert (np.diff(np.log(medians["upper"] / medians["lower"])) > 0).all()
    verdicts = bent.verdicts(10, at).xs("mean", level=1)
    assert verdicts["doubted"].tolist() == [False, False, True]
    assert any("far outside the data" in note for note in verdicts.attrs["notes"])


def test_counts_bend_too():
    rng, x = np.random.default_rng(1), np.linspace(0, 6, 120)
    fit = jf.fit("n ~ s(x)", {"x": x, "n": rng.poisson(np.exp(2 + np.sin(x)))}, "poisson", seed=1)
    means = np.log(fit.estimates(at={"x": [1.5, 4.5]}).xs("mean", level=1))
    errors = (means["upper"] - means["lower"]) / (2 * 1.96)
    assert (abs(means["estimate"] - 2 - np.sin([1.5, 4.5])) < Z * errors).all()


def test_a_saved_smooth_gives_the_same_curve(bent, tmp_path):
    loaded = jf.load(bent.save(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(loaded.effects(at=LAST), bent.effects(at=LAST))


@pytest.mark.parametrize(
    ("side", "cause"),
    [
        ("s(day, k=2)", "from 4 to 100 knots"),
        ("s(day, bs='cr')", "takes one variable"),
        ("s(day, period=-1)", "a positive number"),
        ("s(well)", "well is neither"),
        ("s(day, by=bent)", "by= takes a factor"),
        ("s(day):well", "a term of its own"),
        ("s(day %% 2)", "at least 4 distinct"),
    ],
)
def test_a_smooth_that_cannot_be_is_refused(side, cause):
    with pytest.raises(jf.JagsflowError, match=cause):
        jf.build(f"serial ~ {side}", TABLE, "normal")


def test_a_b_spline_says_where_it_ends():
    fit = jf.fit("bent ~ bs(day, df=5)", TABLE, "normal", seed=1)
    with pytest.raises(jf.DataError, match=r"fit s\(\) instead"):
        fit.predict({"day": [4000]})
