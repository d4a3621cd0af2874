import numpy as np
import pandas as pd
import pytest
from oracle import Z, draws_of, reference
from scipy import stats

import jagsflow as jf

TABLE = pd.DataFrame(reference("regression")["data"])
NEW = pd.DataFrame({"depth": 50.0, "zone": "west", "well": [3, 99, 99]}, index=list("abc"))


@pytest.fixture(scope="module")
def grouped():
    return jf.fit("interval(lower, upper) ~ scale(depth) + zone + (1 | well)", TABLE, seed=1)


def test_against_the_closed_form():
    """With flat priors on beta and log sigma, a new value has a t distribution."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=12)
    y = 1 + 2 * x + rng.normal(size=12)
    priors = {"beta": "dnorm(0, 1e-8)", "sigma": "dlnorm(0, 1e-6)"}
    fit = jf.fit("y ~ x", {"y": np.exp(y), "x": x}, priors=priors, seed=1, draws=10_000)
    found = np.log(fit.predict({"x": [0]}).iloc[0])

    line = stats.linregress(x, y)
    sigma = np.sqrt(((y - line.intercept - line.slope * x) ** 2).sum() / 10)
    ess = fit.summary()[["ess_bulk", "ess_tail"]].min(axis=None)
    for columns, scale in [
        (["median_lower", "median_upper"], line.intercept_stderr),
        (["lower", "upper"], np.hypot(line.intercept_stderr, sigma)),
    ]:
        law = stats.t(10, line.intercept, scale)
        error = np.sqrt(0.025 * 0.975 / ess) / law.pdf(law.ppf(0.025))
        assert found[columns].tolist() == pytest.approx(law.interval(0.95), abs=Z * error)


def fixed_eta(fit):
    depth = (50 - TABLE.depth.mean()) / TABLE.depth.std()
    weights = {"Intercept": 1, "scale(depth)": depth, "zone[west]": 1}
    return sum(weight * draws_of(fit, f"beta[{term}]") for term, weight in weights.items())


def test_new_rows_are_encoded_as_the_fitted_ones(grouped):
    eta = fixed_eta(grouped) + draws_of(grouped, "well_effect[3]")
    assert grouped.predict(NEW).loc["a", "median"] == pytest.approx(np.exp(np.median(eta)))


def test_an_unseen_group_gets_one_effect_from_the_spread_of_groups(grouped):
    longer = grouped.extend(3000)
    found = longer.predict(NEW)
    assert found.loc["b"].equals(found.loc["c"])
    law = stats.norm(fixed_eta(longer).ravel(), draws_of(longer, "sd_well").ravel())
    below = law.cdf(np.log(found.loc["b", "median_lower"]))
    assert below.mean() == pytest.approx(0.025, abs=Z * np.sqrt(0.025 * 0.975 / below.size))


@pytest.mark.parametrize("family", ["normal", "weibull", "gamma", "exponential", "loglogistic"])
def test_draws_of_new_values_fill_the_interval(family):
    fit = jf.fit("interval(lower, upper) ~ 1", TABLE, family, seed=1)
    lower, upper = fit.predict().iloc[0][["lower", "upper"]]
    values = fit.predict(summary=False).to_numpy()
    error = np.sqrt(0.025 * 0.975 / values.size)
    assert [(values < lower).mean(), (values > upper).mean()] == pytest.approx(
        [0.025] * 2, abs=Z * error
    )


@pytest.mark.parametrize(
    ("new", "words"),
    [
        (NEW.assign(zone="south"), "south"),
        (NEW.drop(columns="depth"), "no column 'depth'"),
        (NEW.assign(depth=[1, None, 2]), "missing in row b"),
    ],
)
def test_bad_new_rows(grouped, new, words):
    with pytest.raises(jf.JagsflowError, match=words):
        grouped.predict(new)
