"""Estimates and effects, on simulated data, against SciPy, quadrature and closed forms."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from oracle import LAWS, Z
from scipy import integrate, optimize, special, stats

import jagsflow as jf
from jagsflow.results.subsets import subsets
from jagsflow.results.tables.estimates import by_model

RNG = np.random.default_rng(1)
TABLE = pd.DataFrame({"zone": ["a", "b", "b"] * 30, "well": np.arange(90) % 10})
TABLE["depth"] = RNG.exponential(1, 90)
TABLE["y"] = np.exp(
    0.6 * TABLE.depth + (TABLE.zone == "b") + RNG.normal(0, 0.6, 10)[TABLE.well]
) * RNG.lognormal(0, 0.5, 90)
SMALL = {"y": ["<2", "<2", "2.4", "3.1", "3.3", "4.0", "4.9", "5.2", "6.8", "9.5", "2.9", "3.7"]}
ONE = {"components": 1, "seed": 1}
POINTS = {"estimate": 0.5, "lower": 0.025, "upper": 0.975, "ucl": 0.95, "lcl": 0.05}


@pytest.fixture(scope="module")
def grouped():
    return jf.fit("y ~ zone + depth + (1 | well)", TABLE, seed=1)


def one_draw(fit, at=None, threshold=5):
    """The first draw, and the family's estimates if it were the whole posterior."""
    posterior = {
        name: replace(variable, values=variable.values[:1, [0, 0, 0]])
        for name, variable in fit.run.posterior.items()
    }
    alone = replace(fit, run=replace(fit.run, posterior=posterior), lattice=False)
    table = by_model(alone, subsets(fit.program.spec, at), threshold, 95, 0.95)
    return alone.draws[:1], table.frame()["estimate"]


@pytest.mark.parametrize("family", LAWS)
@pytest.mark.filterwarnings("ignore:The mean is infinite")
def test_each_family_against_scipy(family):
    fit = replace(jf.fit("y ~ 1", SMALL, family=family, seed=1), lattice=False)
    parameters = [variable.values.ravel() for variable in fit.idata.posterior.values()]
    law, table = LAWS[family](*parameters), fit.estimates(threshold=6)
    expected = {"mean": law.mean(), "median": law.median(), "p95": law.ppf(0.95)}
    for name, values in (expected | {"exceedance": law.sf(6)}).items():
        points = np.quantile(np.nan_to_num(values, nan=1e99), list(POINTS.values()))
        assert table.loc[name, list(POINTS)].to_numpy() == pytest.approx(points)
    for name, values in expected.items():
        assert table.loc[name, "prob_above"] == np.mean(~(values <= 6))

    if family == "normal":
        assert list(fit.estimates().index) == ["mean", "median", "p95"]
        return
    assert list(table.index) == ["mean", "median", "gm", "gsd", "p95", "exceedance"]
    first, found = LAWS[family](*[values[0] for values in parameters]), one_draw(fit)[1]
    log_mean = first.expect(np.log)
    log_sd = np.sqrt(first.expect(lambda x: (np.log(x) - log_mean) ** 2))
    assert found[["gm", "gsd"]].to_numpy() == pytest.approx(np.exp([log_mean, log_sd]), rel=1e-5)


def test_the_webexpo_prior_against_quadrature():
    fit = jf.fit("y ~ 1", SMALL, priors=jf.webexpo(oel=8), seed=1, draws=5000)
    mu, log_sigma = np.meshgrid(np.linspace(0, 2.5, 500), np.linspace(-2, 1, 500))
    law, measured = stats.norm(mu, np.exp(log_sigma)), np.log(np.array(SMALL["y"][2:], float))
    density = stats.norm(-0.1744, 2.5523**-0.5).pdf(log_sigma) * law.cdf(np.log(2)) ** 2
    density *= np.prod([law.pdf(value) for value in measured], axis=0)
    table, draws = fit.estimates(threshold=8), fit.run.diagnostics.ess.min()
    for name, logs in {"mean": mu + law.var() / 2, "p95": law.ppf(0.95)}.items():
        checks = [(table.loc[name, column], share) for column, share in POINTS.items()]
        for value, share in [*checks, (8, 1 - table.loc[name, "prob_above"])]:
            exact = np.average(logs < np.log(value), weights=density)
            assert share == pytest.approx(exact, abs=Z * np.sqrt(exact * (1 - exact) / draws))


@pytest.mark.parametrize("family", ["lognormal", "weibull"])
def test_rows_and_groups_are_averaged_over_as_integration_gives(family):
    draw, found = one_draw(jf.fit("y ~ zone + depth + (1 | well)", TABLE, family, **ONE))
    (intercept, zone, depth), (spread, sd) = draw.beta[0], np.exp(draw.theta[0, 3:])
    z = np.linspace(-8, 8, 401)
    for where, rows in {"overall": TABLE, "zone = b": TABLE[TABLE.zone == "b"]}.items():
        eta = (intercept + zone * (rows.zone == "b") + depth * rows.depth).to_numpy()
        eta = eta[:, None] + sd * z
        law = LAWS[family](*((eta, spread) if family == "lognormal" else (1 / spread, np.exp(eta))))

        def average(values):
            return integrate.trapezoid(values.mean(axis=0) * stats.norm.pdf(z), z)

        p95 = optimize.brentq(lambda x, law=law: average(law.cdf(x)) - 0.95, 0.1, 1e4)
        expected = [average(law.mean()), p95, average(law.sf(5))]
        # Rows that are alike share a part, which is stated to cost under 0.1%.
        assert found[where][["mean", "p95", "exceedance"]].tolist() == pytest.approx(expected, 1e-3)


@pytest.mark.filterwarnings("ignore:No fitted well")
def test_given_rows_use_a_named_group_and_average_over_the_rest(grouped):
    draw, found = one_draw(grouped, {"zone": "b", "depth": 2, "well": [3, 99]})
    eta, (variance, between) = draw.beta[0] @ [1, 1, 2], np.exp(2 * draw.theta[0, 3:])
    total, (seen, new) = variance + between, [f"zone = b, depth = 2, well = {k}" for k in (3, 99)]
    assert found[seen, "mean"] == pytest.approx(
        np.exp(eta + draw.effects[0][0, 3, 0] + variance / 2)
    )
    assert found[new, "mean"] == pytest.approx(np.exp(eta + total / 2))
    assert found[new, "gsd"] == pytest.approx(np.exp(np.sqrt(total)))

    at = pd.DataFrame({"zone": ["b"], "depth": [2]}, index=["deep"])
    assert one_draw(grouped, at)[1]["deep"].equals(found[new])
    assert "averaged over well" in repr(grouped.estimates(at=at))
    assert "averaged over" not in repr(grouped.estimates(at=at.assign(well=3)))


def test_effects_are_ratios_trends_and_differences():
    dates = pd.date_range("2001-01-01", periods=90, freq="60D")
    table = TABLE.assign(date=dates, y=TABLE.y * 0.9 ** ((dates - dates[0]).days / 365.25))
    fit = jf.fit("y ~ zone + date", table, seed=1)
    effects, medians = fit.effects(), fit.summary()["q50"]
    assert effects["measure"].to_dict() == {"zone[b]": "ratio", "date": "percent a year"}
    expected = np.exp(medians["beta[zone[b]]"]), 100 * np.expm1(medians["beta[date]"])
    assert effects["estimate"].tolist() == pytest.approx(expected)
    assert effects.loc["date", "lower"] < -10 < effects.loc["date", "upper"]

    fit = jf.fit("y ~ zone", table, family="normal", seed=1)
    found = fit.effects().loc["zone[b]"]
    assert found["measure"] == "difference"
    assert found["estimate"] == pytest.approx(fit.summary().loc["beta[zone[b]]", "q50"])


def test_an_infinite_mean_comes_with_its_reason():
    y = stats.fisk(0.5).ppf((np.arange(60) + 0.5) / 60)
    with pytest.warns(jf.JagsflowWarning, match="shape of 1 or less"):
        table = jf.fit("y ~ 1", {"y": y}, family="loglogistic", seed=1).estimates()
    assert np.isposinf(table.loc["mean"]).all()
    assert np.isfinite(table.drop("mean")).all(axis=None)


@pytest.mark.filterwarnings("ignore:Every row with", "ignore:The data say", "ignore:The largest")
def test_a_level_of_non_detects_gets_the_classical_upper_bound():
    table = {"zone": ["a"] * 20 + ["clean"] * 6, "y": [*map(str, TABLE.y[:20]), *["<1"] * 6]}
    fit = jf.fit("y ~ zone", table, family="exponential", **ONE)
    found = fit.estimates(threshold=2)
    mean = found.loc["zone = clean", "mean"]
    assert np.isnan(mean["estimate"])
    assert mean["lower"] == 0
    # Six values are all below 1 with this probability, which the bound leaves at 5%.
    assert stats.expon(scale=mean["ucl"]).cdf(1) ** 6 == pytest.approx(0.05, abs=0.001)
    assert mean["prob_above"] == pytest.approx(stats.expon(scale=2).cdf(1) ** 6, abs=0.001)
    assert np.isnan(fit.estimates(threshold=0.01).loc[("zone = clean", "mean"), "prob_above"])
    assert (
        fit.estimates(2, at={"zone": "clean"}).loc[("zone = clean", "mean"), "ucl"] == mean["ucl"]
    )
    assert found.loc["zone = a", "estimate"].notna().all()

    ratio = fit.effects().loc["zone[clean]"]
    assert np.isnan(ratio["estimate"])
    assert ratio["lower"] == 0
    # The other level's rate is gamma, so the ratio's bound has a closed form under an integral.
    rate = stats.gamma(20, scale=1 / TABLE.y[:20].sum())
    chance = rate.expect(lambda r: (-special.expm1(-r / ratio["upper"])) ** 6)
    assert chance == pytest.approx(0.025, abs=Z * np.sqrt(0.025 * 0.975 / 2000))


@pytest.mark.filterwarnings("ignore:Every row with", "ignore:The data say", "ignore:.*second pop")
def test_a_level_above_its_limits_leaves_the_overall_mean_without_an_upper_limit():
    table = {"zone": ["a"] * 20 + ["hot"] * 4, "y": [*map(str, TABLE.y[:20]), *[">50"] * 4]}
    overall = jf.fit("y ~ zone", table, seed=1).estimates().loc["overall", list(POINTS)]
    assert np.isposinf(overall.loc[["mean", "p95"], "ucl"]).all()
    assert np.isfinite(overall.loc["median"]).all()


@pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
def test_a_slope_within_a_level_of_non_detects_has_no_bound():
    table = TABLE.assign(y=TABLE.y.astype(str).mask(TABLE.zone == "b", "<1"))
    effects = jf.fit("y ~ zone * depth", table, seed=1, draws=50).effects()
    assert effects.loc["zone[b]:depth", ["lower", "upper"]].tolist() == [0, np.inf]
    assert effects.loc["depth", "estimate"] > 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"threshold": 0}, "all above 0"),
        ({"threshold": "five"}, "must be a number"),
        ({"threshold": np.nan}, "must be a number"),
        ({"at": {"zone": "a"}}, "no column 'depth'"),
        ({"at": {"zone": "c", "depth": 1}}, "level"),
    ],
)
def test_bad_requests_are_refused(grouped, arguments, words):
    with pytest.raises(jf.JagsflowError, match=words):
        grouped.estimates(**arguments)


def test_merging_rows_keeps_the_upper_limit_of_a_mean_under_uncertain_slopes():
    table = TABLE[:48].assign(t=np.arange(48), lab=np.arange(48) % 3)
    fit = jf.fit("y ~ 1 + (0 + t | lab)", table, draws=2000, **ONE)
    mu, sigma, sd = (fit.run.posterior[k].pooled.reshape(-1, 1) for k in [*fit.run.posterior][:3])
    means = np.exp(mu + (sigma**2 + (sd * table.t.to_numpy()) ** 2) / 2).mean(axis=1)
    found = by_model(fit, subsets(fit.program.spec), None, 95, 0.95).row("overall", "mean")
    assert found["ucl"] == pytest.approx(np.quantile(means, 0.95), rel=0.02)


def test_earlier_questions_leave_no_trace_in_later_answers():
    rng = np.random.default_rng(5)
    table = pd.DataFrame({"y": np.exp(rng.normal(size=30)), "f": [*"ab"] * 15})
    fresh = partial(jf.fit, "y ~ f", table, seed=1, draws=500)
    fit, questions = fresh(), [{}, {"threshold": 2}, {"threshold": 3}, {"level": 0.8}]
    questions += [{"percentiles": [90]}, {"at": {"f": ["b"]}}, {"at": {"f": ["a"]}}, {}]
    for question in questions:
        found, expected = fit.estimates(**question), fresh().estimates(**question)
        pd.testing.assert_frame_equal(found, expected)
        assert found.attrs["notes"] == expected.attrs["notes"]
        found.iloc[:, 0] = 0
