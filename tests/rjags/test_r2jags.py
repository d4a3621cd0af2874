"""The calls of R2jags and jagsUI. The data are simulated."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import Z, reference
from scipy import stats

import jagsflow as jf
from jagsflow import rjags as rj

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.ConvergenceWarning")

Y = np.random.default_rng(1).normal([1, 2], 1, (20, 2))
DATA = {"y": np.where(Y > 1, Y, np.nan), "above": Y > 1}
CODE = """model { for (j in 1:2) {
  for (i in 1:20) { above[i, j] ~ dinterval(y[i, j], 1)  y[i, j] ~ dnorm(mu[j], 1) }
  mu[j] ~ dnorm(0, 0.01)
}  gap <- mu[2] - mu[1] }"""


@pytest.fixture(scope="module", params=["auto", "written"])
def out(request):
    return rj.jags(DATA, None, ["mu", "gap"], CODE, n_iter=9000, seed=1, form=request.param)


def test_iterations_count_as_in_r2jags(out):
    samples = out.samples
    assert (out.n_burnin, out.n_thin) == (4500, 4)
    assert (samples.nchain, samples.niter, samples.start, samples.end) == (3, 1125, 4504, 9000)
    assert out.BUGSoutput.sims_list["mu"].shape == (3375, 2)
    assert out.idata.posterior["gap"].shape == (3, 1125)
    short = rj.jags(DATA, lambda: {"mu": [0, 0]}, "mu", CODE, 1, 107, 0, 5, False)
    assert (short.samples.niter, short.DIC, "Rhat" in short.summary) == (21, None, False)
    assert np.isnan(short.Rhat["mu"]).all()


def test_the_deviance_counts_censored_rows_and_pd_the_parameters(out):
    mu = out.sims_list["mu"][:, None]
    rows = np.where(Y > 1, stats.norm.logpdf(Y, mu), stats.norm.logcdf(1, mu))
    assert_allclose(out.sims_list["deviance"], -2 * rows.sum(axis=(1, 2)))
    assert abs(out.pD - 2) < Z * 2 * np.sqrt(8 / 3000)  # the variance of a chi-square with 2 df
    assert pytest.approx(out.mean["deviance"] + out.pD) == out.DIC


def test_the_table_is_r2jags(out):
    assert list(out.summary.index) == ["gap", "mu[1]", "mu[2]", "deviance"]
    assert_allclose(out.summary["mean"][1:3], out.mean["mu"])
    assert_allclose(out.summary["sd"][1:3], out.sd["mu"])
    assert (out.summary["Rhat"] < 1.01).all() and out.summary["n.eff"].between(200, 3400).all()
    lines = [line.split() for line in str(out).splitlines()]
    assert (
        " ".join(lines[1])
        == "3 chains, each with 9000 iterations (first 4500 discarded), n.thin = 4"
    )
    assert " ".join(lines[3]) == "mu.vect sd.vect 2.5% 25% 50% 75% 97.5% Rhat n.eff"
    assert f"pV = {out.pD:.1f} and DIC = {out.DIC:.1f}" in str(out)


def test_a_model_with_no_deviance_still_runs():
    code = CODE.replace("mu[j] ~", "z[j] ~ dnorm(sum(y[, j]), 1)  mu[j] ~")
    with pytest.warns(jf.JagsflowWarning, match="There is no DIC.*other nodes depend"):
        assert rj.jags(DATA | {"z": [20, 40]}, None, "mu", code, n_iter=100, seed=1).pD is None


def test_a_burn_in_that_leaves_nothing_is_refused():
    with pytest.raises(jf.ModelError, match="counts the burn-in.*Raise n_iter"):
        rj.jags(DATA, None, "mu", CODE, n_iter=1000, n_burnin=1000)


@pytest.fixture(scope="module")
def both():
    """R2jags's own output, and ours for the same draws."""
    r = reference("r2jags")
    table, draws = pd.DataFrame(**r["summary"]), np.array(r["sims_array"])
    out = rj.jags({"y": [1] * 5}, None, r["saved"], r["model"], n_iter=100, form="written", seed=1)
    posterior = {}
    for name, variable in out.fit.run.posterior.items():
        own = draws[..., table.index.str.split("[").str[0] == name].swapaxes(0, 1)
        posterior[name] = replace(variable, values=own.reshape(variable.values.shape, order="F"))
    run = replace(out.fit.run, posterior=posterior)
    return r, table, replace(out, fit=replace(out.fit, run=run))


def test_every_figure_is_that_of_r2jags_for_the_same_draws(both):
    r, table, out = both
    assert list(out.summary) == list(table) and set(out.summary.index) == set(table.index)
    assert_allclose(out.summary.loc[table.index], table, rtol=1e-6, atol=1e-9)
    assert (out.n_sims, out.pV, out.DIC) == pytest.approx((r["n_sims"], r["pV"], r["DIC"]))
    for field in "mean", "sd":
        for name, expected in r[field].items():
            assert_allclose(getattr(out, field)[name], np.squeeze(expected), rtol=1e-6, atol=1e-9)
    order = table.index.get_indexer(out.summary.index)
    assert_allclose(out.sims_array, np.array(r["sims_array"])[..., order])


def test_jagsui_fields_have_each_variables_shape(both):
    _, table, out = both
    cells = table.filter(like="m[", axis=0)
    columns = {"median": "50%", "q2_5": "2.5%", "q97_5": "97.5%", "Rhat": "Rhat", "n_eff": "n.eff"}
    for field, column in columns.items():
        assert_allclose(getattr(out, field)["m"].ravel("F"), cells[column], rtol=1e-6)
    assert list(out.overlap0["m"].ravel("F")) == list(cells["2.5%"] * cells["97.5%"] < 0)
    assert out.overlap0["z"] and not out.overlap0["s2"]
    m = out.sims_list["m"]
    assert_allclose(out.f["m"], (m * m.mean(axis=0) > 0).mean(axis=0))
    assert_allclose(out.sims_matrix["m[2,1]"], m[:, 1, 0])
    assert_allclose(out.last_values[1]["m"], m[99])
    assert list(out.last_values[2]) == ["a", "k", "m", "mu", "p", "s2", "z"]


def test_update_returns_only_the_further_iterations(out):
    later = rj.update(out, 1200, n_thin=2)
    samples = later.samples
    assert (samples.niter, samples.start, samples.end, later.n_iter) == (600, 9002, 10200, 10200)
    assert out.n_sims == 3375 and rj.update(out).n_sims == 3000
    error = out.sd["gap"] * np.sqrt(
        sum(1 / rj.effective_size(o.samples)["gap"] for o in (out, later))
    )
    assert abs(later.mean["gap"] - out.mean["gap"]) < Z * error


def test_updates_go_on_from_the_same_chains_on_any_number_of_cores():
    code = "model { y ~ dnorm(mu, 1)  mu ~ dnorm(0, 0.01) }"
    options = {"n_burnin": 0, "seed": 1, "form": "written"}
    whole = rj.jags({"y": 2}, None, "mu", code, n_iter=150, cores=1, **options)
    first = rj.jags({"y": 2}, None, "mu", code, n_iter=100, cores=2, **options)
    assert first.fit.run.settings.cores == 2
    assert_allclose(rj.update(first, 50).sims_array, whole.sims_array[100:])


def test_autojags_runs_until_converged_or_says_that_it_has_not():
    code = "model { y ~ dnorm(a + b, 4)  a ~ dnorm(0, 1)  b ~ dnorm(0, 1) }"
    short = rj.jags({"y": 2}, None, "a", code, n_iter=20, form="written", modules=[], seed=1)
    out = rj.autojags(short, 200)
    assert out.fit.converged and out.n_sims > 600
    assert abs(out.mean["a"] - 2 / 2.25) < Z * np.sqrt((1 - 1 / 2.25) / 1000)
    with pytest.warns(jf.ConvergenceWarning, match="NOT CONVERGED"):
        assert rj.autojags(short, 50, n_update=3).n_iter == 170
    with pytest.warns(jf.ConvergenceWarning, match="still above 1.0 for a"):
        rj.autojags(short, 4000, Rhat=1.0, n_update=1)
    with pytest.raises(jf.ModelError, match=r"what jags\(\) returns, not a dict"):
        rj.autojags({"y": 2})
