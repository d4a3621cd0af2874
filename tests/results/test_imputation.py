"""Imputations of simulated data, against SciPy's truncated distributions."""

import numpy as np
import pandas as pd
import pytest
from oracle import LAWS
from scipy import stats

import jagsflow as jf
from jagsflow.families.catalogue import FAMILIES
from jagsflow.model.likelihood import Observations

MEASURED = ["2.4", "3.1", "3.3", "4.0", "4.9", "5.2", "6.8", "9.5"]
HIDDEN = {"<3": (-np.inf, 3), ">6": (6, np.inf), "[2-5]": (2, 5)}
RARE = 1e-5  # how often a right sampler fails one comparison


@pytest.mark.parametrize("family", LAWS)
def test_values_follow_the_posterior_predictive_between_their_bounds(family):
    fit = jf.fit("y ~ 1", {"y": [*HIDDEN, *MEASURED]}, family=family, seed=1)
    law = LAWS[family](
        *[variable.values.reshape(-1, 1) for variable in fit.idata.posterior.values()]
    )
    for values, (low, high) in zip(fit.impute(400).to_numpy(), HIDDEN.values(), strict=False):
        assert ((low < values) & (values <= high)).all()
        ranks = (law.sf(low) - law.sf(values)) / (law.sf(low) - law.sf(high))
        assert stats.kstest(ranks.mean(axis=0), "uniform").pvalue > RARE


@pytest.mark.parametrize(("low", "high"), [(-np.inf, -50), (12, np.inf)])
def test_far_tails(low, high):
    bounds = Observations(FAMILIES["normal"], np.full(300, low * 1.0), np.full(300, high * 1.0))
    values = bounds.simulate({"eta": np.zeros(1), "spread": np.ones(1)}, np.random.default_rng(1))
    assert stats.kstest(values, stats.truncnorm(low, high).cdf).pvalue > RARE


def test_rows_keep_their_labels_and_their_own_group():
    y = ["<500", "<500", "", *MEASURED, *[f"{100 * float(value)}" for value in MEASURED]]
    table = pd.DataFrame({"y": y, "well": ["a", "b", "a"] + ["a"] * 8 + ["b"] * 8})
    table.index = ["low", "high", "lost", *["twin"] * 16]
    fit = jf.fit("y ~ 1 + (1 | well)", table, missing="drop", seed=1)
    copies = fit.impute(50, seed=2)
    assert copies.index.equals(table.index)
    assert copies.loc["lost"].isna().all()
    assert (np.array(y[3:], float) == copies.loc["twin"].T).all(axis=None)
    assert copies.loc["low"].median() < 10 < 100 < copies.loc["high"].median()
    assert copies.equals(fit.impute(50, seed=2))
    with pytest.raises(jf.ModelError, match="fewer copies"):
        fit.impute(10**8)


def test_predictors_imputed_with_the_outcome_keep_the_slope():
    rng = np.random.default_rng(1)
    logs = rng.normal(size=150)
    y = 0.5 * logs + 0.5 * rng.normal(size=150)
    data = {"x": jf.Censored.below(np.exp(logs), 1.35), "y": jf.Censored.below(y, -0.5)}
    fit = jf.fit("y ~ log(x)", data, "normal", seed=1)
    copies, beta = fit.impute(40, predictors=True), fit.summary().loc["beta[log(x)]"]
    slopes = [np.polyfit(np.log(copies["x", k]), copies["y", k], 1)[0] for k in range(1, 41)]
    # Copies' slopes average to the posterior mean, and vary by less than its sd.
    assert np.mean(slopes) == pytest.approx(beta["mean"], abs=4 * beta["sd"] / np.sqrt(40))
    assert copies.columns.names == ["variable", "copy"] and not copies.attrs["notes"]

    plain = jf.fit("x ~ 1", data, seed=1).impute(40)
    assert np.mean([np.polyfit(np.log(plain[k]), y, 1)[0] for k in plain]) < 0.85 * beta["mean"]
    assert "impute(predictors=True)" in plain.attrs["notes"][0]


@pytest.mark.parametrize(
    ("term", "function"),
    [("sqrt(x)", np.sqrt), ("I(2 - log10(x))", lambda x: 2 - np.log10(x)), ("x", np.array)],
)
def test_imputed_predictors_are_in_their_own_units_and_rows(term, function):
    """The response all but fixes each hidden value."""
    rng = np.random.default_rng(1)
    x = rng.lognormal(1, 0.4, 40)
    texts = ["<2" if v < 2 else ">5" if v > 5 else repr(float(v)) for v in x]
    y = function(x) + 0.01 * function(x).std() * rng.normal(size=40)
    data = pd.DataFrame({"y": y, "x": ["", *texts[1:]]}, np.arange(40)[::-1])
    copies = jf.fit(f"y ~ {term}", data, "normal", seed=1).impute(3, predictors=True)
    assert copies.index.equals(data.index) and copies.iloc[0].isna().all()
    np.testing.assert_allclose(copies["x"][1:], np.tile(x[1:, None], 3), rtol=0.08)
