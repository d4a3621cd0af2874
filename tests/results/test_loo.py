"""Leave-one-out scores of simulated data, against exact refits and ArviZ."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracle import Z, prior_law
from scipy import stats

import jagsflow as jf

VALUES = stats.lognorm(1.2, scale=3).ppf((np.arange(40) + 0.5) / 40)
TABLE = pd.DataFrame({"y": ["<1.5" if value < 1.5 else f"{value:.17g}" for value in VALUES]})
HIDDEN = VALUES < 1.5


@pytest.fixture(scope="module")
def fit():
    return jf.fit("y ~ 1", TABLE, seed=1)


def terms(law):
    return np.where(HIDDEN, law.logcdf(1.5), law.logpdf(VALUES))


def test_each_row_against_an_exact_refit_without_it(fit):
    mu, log_sigma = (g.reshape(-1, 1) for g in np.mgrid[-1:3:100j, -1:1.5:100j])
    priors = fit.program.spec.priors
    sigma = np.exp(log_sigma)
    likelihood = np.exp(terms(stats.lognorm(np.exp(log_sigma), scale=np.exp(mu))))
    posterior = (
        likelihood.prod(axis=1, keepdims=True) * prior_law(priors["sigma"]).pdf(sigma) * sigma
    )
    posterior *= prior_law(priors["mu"]).pdf(mu)
    posterior /= posterior.sum()
    exact = 1 / (posterior / likelihood).sum(axis=0)
    scatter = np.sqrt((posterior * (exact / likelihood - 1) ** 2).sum(axis=0))
    error = scatter / np.sqrt(fit.run.diagnostics.ess.min())
    assert (abs(fit.loo().elpd_i - np.log(exact)) < Z * error).all()


@pytest.mark.filterwarnings("ignore:.*Pareto")
def test_blocks_of_rows_give_what_arviz_gives_at_once():
    table = TABLE.assign(well=np.arange(40) % 4, x=np.arange(40) % 3)
    fit = jf.fit("y ~ x + (1 | well)", table, seed=1, draws=4000)  # so several blocks
    draws = {name: variable.values for name, variable in fit.idata.posterior.items()}
    eta = draws["beta"] @ [np.ones(40), table.x] + draws["well_effect"][..., table.well]
    pointwise = terms(stats.lognorm(draws["sigma"][..., None], scale=np.exp(eta)))
    data = fit.idata.copy()
    data["log_likelihood"] = xr.Dataset({"y": (("chain", "draw", "row"), pointwise)})
    efficiency = min(1, fit.summary()["ess_bulk"].mean() / eta[..., 0].size)
    expected = az.loo(data, pointwise=True, reff=efficiency)

    found = fit.loo()
    for name in ["elpd", "se", "p", "elpd_i", "pareto_k"]:
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-6)


def test_families_compare_on_the_original_scale(fit):
    with pytest.warns(jf.JagsflowWarning, match="normal fit leans so hard on row 39"):
        table = jf.compare({"normal": jf.fit("y ~ 1", TABLE, "normal", seed=1), "lognormal": fit})
    assert list(table.index) == ["lognormal", "normal"]
    assert table.loc["lognormal", "elpd"] == fit.loo().elpd


def test_a_limit_above_everything_scores_zero():
    fit = jf.fit("y ~ 1", {"y": [*TABLE.y, "<1e30"]}, seed=1)
    assert fit.loo().elpd_i[-1] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("other", "words"),
    [(TABLE[1:], "40 rows against 39"), (TABLE.replace("<1.5", "0.75"), "differ in rows 0, 1")],
)
def test_fits_of_different_rows_are_refused(fit, other, words):
    with pytest.raises(jf.DataError, match=words):
        jf.compare({"all": fit, "other": jf.fit("y ~ 1", other, seed=1)})
