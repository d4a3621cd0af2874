"""The pointwise likelihood and the prior of a user's model, against SciPy. Invented data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import jagsflow as jf
from jagsflow.coda.mcmc import from_posterior

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.ConvergenceWarning")

NA = np.nan
QUICK = {"draws": 30, "chains": 2, "seed": 1}
CODE = """model {
  for (i in 1:7) {
    c[i] ~ dinterval(y[i], cut)
    y[i] ~ dnorm(mu[i], 1 / s^2)
    mu[i] <- inprod(X[i, ], b) + u[g[i]]
  }
  for (k in 1:2) { b[k] ~ dnorm(0, 0.25)  u[k] ~ dnorm(0, 1 / t^2) }
  s ~ dexp(1) T(0.5, )
  t ~ dunif(0, 2)
}"""
X, G = np.column_stack([np.ones(7), [1, 2, 3, 1, 1, 4, 4]]), np.array([1, 1, 2, 1, 1, 2, 2])
DATA = {"y": [NA, 3, NA, NA, NA, 4, NA], "c": [0, 1, 2, 0, NA, 1, 1], "cut": [2, 5], "X": X, "g": G}


def pointwise(fit):
    rows = fit.program.source.log_likelihood(fit.run.posterior, fit.run.states)
    return rows.labels, np.concatenate(list(rows.blocks))[rows.distinct], rows.distinct


@pytest.fixture(scope="module")
def fit():
    return jf.sample(CODE, DATA, **QUICK)


def test_each_row_has_its_density_or_its_probability(fit):
    b, u, s = (fit.run.posterior[name].pooled.T for name in "bus")
    laws = [stats.norm(mu, s) for mu in X @ b + u[G - 1]]
    expected = [laws[0].logcdf(2), laws[1].logpdf(3), laws[2].logsf(5), laws[3].logcdf(2)]
    expected += [laws[5].logpdf(4), np.log(laws[6].cdf(5) - laws[6].cdf(2))]
    labels, found, distinct = pointwise(fit)
    assert labels == ["y[1]", "y[2]", "y[3]", "y[4]", "y[6]", "y[7]"]
    assert_allclose(found, expected, rtol=1e-8, atol=1e-12)
    assert distinct[0] == distinct[3] and len(set(distinct)) == 5


def test_the_prior_is_that_of_the_top_level(fit):
    found = fit.program.source.log_prior(fit.run.posterior, fit.run.states)
    b, s = (fit.run.posterior[name].values for name in "bs")
    assert set(found) == {"b", "s", "t"}
    assert_allclose(found["b"], stats.norm.logpdf(b, 0, 2).sum(axis=2))
    assert_allclose(found["s"], stats.expon.logpdf(s, 0.5))
    assert_allclose(found["t"], np.full((2, 30), -np.log(2)))


def test_nodes_that_were_not_monitored_are_sampled_anew():
    whole, part = (jf.sample(CODE, DATA, monitor=m, seed=1, draws=1000) for m in (None, "b[1]"))
    first, second = (pointwise(each)[1].sum(axis=0) for each in (whole, part))
    assert second.shape == (4000,)
    assert abs(first.mean() - second.mean()) < 4.5 * first.std() * np.sqrt(2 / 200)  # ESS > 200
    assert_allclose(pointwise(part)[1].sum(axis=0), second)


def test_an_unknown_index_picks_its_own_component_in_each_draw():
    code = """model { for (i in 1:3) { y[i] ~ dnorm(m[k[i]], 1)  k[i] ~ dcat(c(1, 1)) }
      for (j in 1:2) { m[j] ~ dnorm(0, 0.1) } }"""
    fit = jf.sample(code, {"y": [-1, 0, 2]}, **QUICK)
    m, k = (fit.run.posterior[name].pooled for name in "mk")
    expected = stats.norm.logpdf([-1, 0, 2], np.take_along_axis(m, k.astype(int) - 1, axis=1))
    assert_allclose(pointwise(fit)[1], expected.T)


def test_the_users_data_and_text_are_kept(fit):
    observed, constant = fit.program.source.observed()
    assert (set(observed), set(constant)) == ({"y", "c"}, {"cut", "X", "g"})
    assert fit.program.source.written == CODE


def test_draws_become_coda_chains_with_the_first_index_running_fastest():
    code = "model { for (i in 1:2) { for (j in 2:3) { B[i, j] ~ dnorm(10 * i + j, 1.0E4) } } }"
    chains = from_posterior(jf.sample(code, monitor="B", **QUICK).run.posterior, 102, 2)
    assert chains.varnames == ["B[1,2]", "B[2,2]", "B[1,3]", "B[2,3]"]
    assert_allclose(chains.values.mean(axis=(0, 1)), [12, 22, 13, 23], atol=0.01)
    assert (chains.nchain, chains.start, chains.end) == (2, 102, 160)


@pytest.mark.parametrize(
    ("code", "data"),
    [
        ("y[i] ~ dnorm(p * equals(x[i], 0.3), 1)", {"y": [0, 1, 3], "x": np.arange(1, 4) * 0.1}),
        ("y[i] ~ dnegbin(p, 2 * z[i])  z[i] ~ dbern(0.5)", {"y": [0, 0, 3]}),
        ("y[i, 1:2] ~ dmultinom(c(p, 1), 5)", {"y": [[2, 3], [0, 5], [1, 4]]}),
        ("y[i] ~ dnorm(x[i] * log(p * x[i]), 1)", {"y": [0, 1, 3], "x": [0, 1, 2]}),
        ("y[i] ~ dexp(p) T(k, )", {"y": [1, 1, 3]}),
    ],
)
def test_the_rows_add_up_to_jagss_deviance_at_the_edges_of_its_functions(code, data):
    code = f"model {{ for (i in 1:3) {{ {code} }}  p ~ dunif(0, 1)  k ~ dbern(0.5) }}"
    monitor = ["p", "k", "deviance", *["z"] * ("z" in code)]
    fit = jf.sample(code, data, monitor=monitor, form="written", **QUICK)
    assert_allclose(-2 * pointwise(fit)[1].sum(axis=0), fit.run.posterior["deviance"].pooled)
