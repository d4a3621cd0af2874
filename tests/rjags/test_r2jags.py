"""R2jags's one call. The data are simulated."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import Z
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
    assert f"pD = {out.pD:.1f} and DIC = {out.DIC:.1f}" in str(out)


def test_a_model_with_no_deviance_still_runs():
    code = CODE.replace("mu[j] ~", "z[j] ~ dnorm(sum(y[, j]), 1)  mu[j] ~")
    with pytest.warns(jf.JagsflowWarning, match="There is no DIC.*other nodes depend"):
        assert rj.jags(DATA | {"z": [20, 40]}, None, "mu", code, n_iter=100, seed=1).pD is None


def test_a_burn_in_that_leaves_nothing_is_refused():
    with pytest.raises(jf.ModelError, match="counts the burn-in.*Raise n_iter"):
        rj.jags(DATA, None, "mu", CODE, n_iter=1000, n_burnin=1000)
