"""Serial correlation, against nlme, closed forms and quadrature. The data are simulated."""

import numpy as np
import pandas as pd
import pytest
from marks import slow
from oracle import LAWS, Z, assert_posterior, draws_of, reference
from scipy import special, stats

import jagsflow as jf

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
NODES, WEIGHTS = np.polynomial.legendre.leggauss(20)
NAMES = {"lognormal": ["mu", "sigma"], "weibull": ["shape", "scale"], "gamma": ["shape", "rate"]}


def correlations(times, series, rho):
    """`times` are in median gaps."""
    return rho ** abs(np.subtract.outer(times, times)) * np.equal.outer(series, series)


def simulated(seed, rows=24, rho=0.7):
    """Two series at irregular times, in any order, with every kind of censoring."""
    rng, well = np.random.default_rng(seed), np.arange(rows) % 2
    day = np.cumsum(rng.choice([3, 5, 5, 5, 20], (rows // 2, 2)), axis=0).ravel().astype(float)
    y = np.exp(0.6 * np.linalg.cholesky(correlations(day / 5, well, rho)) @ rng.normal(size=rows))
    low, high, binned = *np.quantile(y, [0.35, 0.9]), np.arange(rows) % 7 == 0
    lower = np.where(y < low, np.nan, np.where(y > high, high, y * 0.8**binned))
    upper = np.where(y > high, np.nan, np.where(y < low, low, y * 1.2**binned))
    table = pd.DataFrame({"day": day, "well": well, "lower": lower, "upper": upper, "y": y})
    assert table.groupby("well")["day"].diff().median() == 5
    return table.sample(frac=1, random_state=seed)


def log_likelihood(table, law, rho):
    """At each point, by quadrature over each censored score in turn."""
    total = 0
    for _, rows in table.sort_values("day").groupby("well"):
        scores, mass = np.zeros((len(rho), 1)), np.ones((len(rho), 1))
        for gap, row in zip(rows["day"].diff().fillna(np.inf) / 5, rows.itertuples(), strict=True):
            ends = np.nan_to_num([row.lower, row.upper], nan=0) + [0, np.isnan(row.upper) * 1e9]
            low, high = (special.ndtri(law.cdf(end)).clip(-7, 7)[:, None] for end in ends)
            if row.lower == row.upper:
                own, widths = low, law.pdf(row.upper)[:, None] / stats.norm.pdf(low)
            else:
                low, high = np.maximum(low, high.clip(max=0) - 5), np.minimum(high, low.clip(0) + 5)
                own, widths = low + (high - low) * (NODES + 1) / 2, (high - low) * WEIGHTS / 2
            link = (rho**gap)[:, None, None]
            steps = (own[..., None] - link * scores[:, None]) / np.sqrt(1 - link**2)
            mass = np.matvec(np.exp(-(steps**2) / 2) / np.sqrt(1 - link**2), mass) * widths
            scores = own
        total = total + np.log(mass.sum(axis=1) + 1e-300) - len(rows) * np.log(2 * np.pi) / 2
    return total


@pytest.mark.parametrize(
    ("family", "form"),
    [
        ("lognormal", "marginal"),
        ("weibull", "marginal"),
        slow("gamma", "marginal"),
        slow("lognormal", "dinterval"),
        slow("weibull", "dinterval"),
    ],
)
def test_the_posterior_under_every_kind_of_censoring_is_that_of_quadrature(family, form):
    table, names = simulated(1), [*NAMES[family], "serial_cor"]
    priors = dict.fromkeys(names, "dlnorm(0.3, 2)") | {"serial_cor": "dbeta(2, 3)"}
    priors |= {"mu": "dnorm(0.3, 2)"} if "mu" in names else {}
    options = {"serial": "day | well", "seed": 1, "draws": 3000}
    fit = jf.fit("interval(lower, upper) ~ 1", table, family, priors, form, **options)

    first, second, rho = stats.qmc.Sobol(3, seed=1).random(2**14).T
    first, second = (0.3 + special.ndtri(each) / np.sqrt(2) for each in (first, second))
    points = np.array([first if "mu" in names else np.exp(first), np.exp(second), rho])
    logs = log_likelihood(table, LAWS[family](*points[:2]), rho) + stats.beta.logpdf(rho, 2, 3)
    weights = special.softmax(np.nan_to_num(logs, nan=-np.inf))
    means = points @ weights
    sds = np.sqrt((points - means[:, None]) ** 2 @ weights)
    # Sobol's points err by less than half as much as random ones would.
    assert_posterior(fit, names, means, sds, sds * np.linalg.norm(weights) / 2)


@pytest.mark.parametrize("seed", [2, slow(3), slow(4)])
def test_the_tail_towards_a_correlation_of_one_is_reached(seed):
    """Under the default priors. There the spread and the mean run wide together."""
    rng, times = np.random.default_rng(seed), np.arange(30.0)
    y = np.linalg.cholesky(correlations(times, 0 * times, 0.7)) @ rng.normal(size=30)
    fit = jf.fit("y ~ 1", {"y": y, "t": times}, "normal", serial="t", components=1, seed=1)
    priors = fit.program.spec.priors
    (centre, precision), (shape, rate, power) = (priors[n].arguments for n in ("mu", "sigma"))

    rho, sigma, heights = special.expit(np.linspace(-6, 12, 361)), np.geomspace(0.1, 60, 400), []
    for each in rho:
        covariance = (
            sigma[:, None, None] ** 2 * correlations(times, 0 * times, each) + 1 / precision
        )
        squares = np.linalg.solve(covariance, y - centre) @ (y - centre)
        heights.append(np.log(each - each**2) - (squares + np.linalg.slogdet(covariance)[1]) / 2)
    logs = heights + stats.gengamma.logpdf(sigma, shape, power, scale=1 / rate) + np.log(sigma)
    shares = special.softmax(logs).sum(axis=1)
    below, draws = shares.cumsum() - shares / 2, draws_of(fit, "serial_cor")
    for share in 0.5, 0.9, 0.99:
        error = np.sqrt(share * (1 - share) / fit.summary().loc["serial_cor", "ess_tail"])
        assert abs((draws < np.interp(share, below, rho)).mean() - share) < Z * error


def test_the_maximum_likelihood_is_nlmes():
    table, expected = pd.DataFrame(reference("trends")["data"]), reference("trends")["serial"]
    found = jf.mle("serial ~ day", table, "normal", serial="day | well")
    gaps = table.groupby("well")["day"].diff().dropna()
    rho = expected["daily"] ** gaps.median()
    assert gaps.min() > 0.02 * gaps.quantile(0.75), "nlme knows no repeats"
    assert found.loglik == pytest.approx(expected["loglik"], abs=1e-4)
    estimates = [*expected["beta"], expected["sigma"], rho]
    assert found.summary()["estimate"].tolist() == pytest.approx(estimates, rel=1e-3)


@pytest.fixture(scope="module")
def known():
    """A fit whose priors fix its parameters: logs with mean 0, sd 0.6 and correlation 0.7."""
    priors = {"mu": "dnorm(0, 1e8)", "sigma": f"dlnorm({np.log(0.6)}, 1e8)"}
    priors["serial_cor"] = "dbeta(7e6, 3e6)"
    table = simulated(1)
    options = {"serial": "day | well", "draws": 1000, "seed": 1}
    return table, jf.fit("interval(lower, upper) ~ 1", table, priors=priors, **options)


def at_truth(table):
    return log_likelihood(table, stats.lognorm(np.full(1, 0.6)), np.full(1, 0.7)).item()


def test_loo_takes_each_row_given_the_others_and_dic_all_together(known):
    """It is exact between measured rows. Censored neighbours enter by their moments."""
    table, fit = known
    each = [at_truth(table) - at_truth(table.drop(index=row)) for row in table.index]
    errors = pd.Series(abs(fit.loo().elpd_i.values - each), table.index)
    hidden = (table["lower"] != table["upper"])[table.sort_values(["well", "day"]).index]
    is_between = ~(hidden.shift(1, fill_value=False) | hidden.shift(-1, fill_value=False))
    assert errors[is_between].max() < 1e-3
    assert errors.mean() < 0.03
    assert fit.dic()["deviance"] == pytest.approx(-2 * at_truth(table), abs=0.1)


def test_imputed_values_follow_their_neighbours(known):
    table, fit = known
    copies = fit.impute(4000)
    for row in table.index[table["lower"].isna()]:
        deep = table.assign(upper=table["upper"].mask(table.index == row, table["upper"] / 1.5))
        expected = np.exp(at_truth(deep) - at_truth(table))
        found = (copies.loc[row] < deep.loc[row, "upper"]).mean()
        assert abs(found - expected) < Z * np.sqrt(expected * (1 - expected) / 4000)


def after_measured(table):
    """The last measured row, and the law of the logs 1 and 2 usual gaps after it."""
    last = table[table["lower"] == table["upper"]].sort_values("day").iloc[-1]
    assert not (table["day"][table["well"] == last["well"]] - last["day"]).between(1, 9).any()
    links = 0.7 ** np.array([1, 2])
    covariance = 0.36 * (correlations(np.arange(2), np.zeros(2), 0.7) - np.outer(links, links))
    return last, stats.multivariate_normal(links * np.log(last["y"]), covariance, seed=1)


def test_a_forecast_starts_from_the_last_sample_of_its_own_series(known):
    table, fit = known
    last, law = after_measured(table)
    new = {"day": last["day"] + np.array([5, 10]), "well": int(last["well"])}
    found, sds = np.log(fit.predict(new)), np.sqrt(law.cov.diagonal())
    assert found["median"].to_numpy() == pytest.approx(law.mean, abs=2e-3)
    assert found["upper"].to_numpy() == pytest.approx(law.mean + 1.96 * sds, abs=5e-3)
    together = np.cov(np.log(fit.predict(new, summary=False)))
    assert together == pytest.approx(law.cov, abs=Z * 0.36 * np.sqrt(2 / 4000))
    unseen = np.log(fit.predict(new | {"well": 9}))
    assert unseen["upper"].to_numpy() == pytest.approx(1.96 * 0.6, abs=5e-3)


def test_a_prediction_limit_knows_that_future_values_are_correlated(known):
    table, fit = known
    last, law = after_measured(table)
    at, error = {"day": last["day"] + 5, "well": int(last["well"])}, Z * 0.05 / np.sqrt(10_000)
    both, either = (np.log(fit.prediction_limit(*p, at=at).item()) for p in [[2], [1, "1-of-2"]])
    assert 1 - law.cdf([both] * 2) == pytest.approx(0.05, abs=error)
    assert law.cdf([np.inf] * 2, lower_limit=[either] * 2) == pytest.approx(0.05, abs=error)


def monthly(seed, rho, wells=1, rows=120):
    rng, times = np.random.default_rng(seed), np.tile(np.arange(rows), wells)
    well = np.arange(wells).repeat(rows)
    y = np.linalg.cholesky(correlations(times, well, rho)) @ rng.normal(size=len(well))
    y = np.exp(0.7 * y + rng.normal(size=wells)[well] * (wells > 1))
    dates = pd.date_range("2010", periods=rows, freq="MS")[times]
    return pd.DataFrame({"date": dates, "well": well, "y": y.clip(0.7), "nd": y < 0.7})


def series_of(side, table, **options):
    program = jf.build(f"censored(y, left=nd) ~ {side}", table, **options)
    return program.spec.layout.series and program.spec.layout.series.text, program.notes


def test_auto_looks_along_a_date_and_within_each_well():
    assert series_of("date", monthly(1, 0.6))[0] == "date"
    assert series_of("date + (1 | well)", monthly(1, 0.6, 5, 24))[0] == "date | well"
    assert series_of("date + factor(well)", monthly(1, 0.6, 5, 24))[0] == "date | well"
    assert sum(bool(series_of("date", monthly(seed, 0))[0]) for seed in range(20)) <= 2


def test_a_hint_of_a_wider_level_does_not_carry_the_correlation_off():
    """The truth is 0.6. A prior that pulled the spread up would put this near 0.98."""
    formula, options = "censored(y, left=nd) ~ factor(well)", {"serial": "date | well"}
    program = jf.build(formula, monthly(3, 0.6, 5, 24), **options)
    assert program.spec.priors["sigma"].arguments[0] <= 1 / 4


@pytest.mark.parametrize("options", [{"serial": False}, {"zeros": True}])
def test_a_correlation_that_the_model_lacks_is_cautioned(options):
    series, notes = series_of("date", monthly(1, 0.7), **options)
    assert not series
    assert any("correlated, so the intervals are too narrow" in note for note in notes)


def test_samples_of_one_day_have_their_own_link_in_any_order_of_rows(tmp_path):
    first, rng = monthly(1, 0.6, rows=40), np.random.default_rng(1)
    again = first[~first["nd"]].assign(y=lambda rows: rows["y"] * rng.lognormal(0, 0.1, len(rows)))
    table, formula = pd.concat([first, again], ignore_index=True), "censored(y, left=nd) ~ date"
    one, other = (jf.mle(formula, t, serial="date") for t in (table, table[::-1]))
    assert one.loglik == pytest.approx(other.loglik, abs=1e-6)
    fit = jf.fit(formula, table, smooth=False, seed=1)
    assert fit.converged
    assert fit.summary().loc["serial_repeat", "q2.5"] > 0.9
    loaded = jf.load(fit.save(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(loaded.predict(), fit.predict())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"serial": True}, "a column of dates or numbers"),
        ({"serial": "date + well"}, "a column of dates or numbers"),
        ({"serial": "dates"}, "no column 'dates'"),
        ({"serial": "nd"}, "must hold dates or finite numbers"),
        ({"serial": "date | date"}, "No series has two values"),
        ({"serial": "date", "truncated": (0.1, None)}, "cannot be combined with truncation"),
        ({"smooth": True}, r"write s\(date\)"),
    ],
)
def test_a_series_that_cannot_be_is_refused(options, cause):
    with pytest.raises(jf.JagsflowError, match=cause):
        series_of("1", monthly(1, 0.5, rows=12), **options)


@pytest.mark.parametrize("family", ["lognormal", "gamma"])
def test_rounding_makes_no_mode_where_the_link_is_near_1(family):
    """There a run of non-detects lies millions of sds from what its neighbours predict."""
    rng = np.random.default_rng(5)
    y = np.exp(0.7 * rng.normal(size=30))
    table = pd.DataFrame({"t": range(30), "y": np.maximum(y, 1), "nd": y < 1})
    program = jf.build("censored(y, left=nd) ~ 1", table, family, form="marginal", serial="t")
    mode = program.source.modes.each[0]
    theta = np.vstack([mode.centre, rng.uniform([-9, -12, 8], [9, 3, 38], (5000, 3))])
    top, *others = mode.density(theta, theta[:, :0])
    assert max(others) < top


def test_a_level_with_too_few_dates_to_bend_does_not_stop_the_search_for_a_series():
    table = monthly(1, 0.8).assign(site=["a"] * 118 + ["b"] * 2, y=lambda rows: rows["y"] + 1)
    assert series_of("s(date, by=site)", table.assign(nd=False))[0]


def test_an_interval_beyond_the_highest_score_keeps_its_likelihood():
    table = pd.DataFrame({"t": range(60), "lower": 1.0, "upper": np.tile([2.0, 3, 5], 20)})
    table.loc[30, ["lower", "upper"]] = 1e5, 2e5
    plain, series = (
        jf.mle("interval(lower, upper) ~ 1", table, "exponential", **more)
        for more in ({}, {"serial": "t"})
    )
    assert plain.loglik - 0.01 < series.loglik < np.inf  # the series holds the plain model
