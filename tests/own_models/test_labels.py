"""Discrete unknowns summed out, against enumeration and quadrature. All data are simulated."""

from itertools import product

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from oracle import Z, assert_posterior, quadrature
from scipy import stats
from scipy.special import logsumexp

import jagsflow as jf
from jagsflow.jags.engine import Engine
from jagsflow.jags.library import JagsError
from jagsflow.own.density.tables import Tabulator
from jagsflow.own.geometry.target import Target
from jagsflow.own.modules import make_known
from jagsflow.own.parsed import OwnModel

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.ConvergenceWarning")

NA = np.nan


def rewritten(code, data, monitor=None, draws=2500):
    fit = jf.sample(code, data, monitor=monitor, seed=1, draws=draws, cores=1)
    assert fit.program.form == "rewritten", fit.notes
    return fit


def grid(log_density, *axes):
    """The points of an even grid, and their posterior weights."""
    points = np.meshgrid(*axes, indexing="ij")
    heights = log_density(*points)
    return points, np.exp(heights - logsumexp(heights))


def assert_mean(draws, expected):
    draws = np.asarray(draws, float)
    assert abs(draws.mean() - expected) < Z * array_stats.mcse(draws, method="mean")


SHARES = (np.arange(200) + 0.5) / 200
OCCUPANCY = """model {
  for (i in 1:60) { z[i] ~ dbern(psi)  for (j in 1:3) { y[i, j] ~ dbern(z[i] * p) } }
  occupied <- sum(z)  again ~ dbin(p, occupied)  psi ~ dunif(0, 1)  p ~ dunif(0, 1) }"""
SEEN = np.random.default_rng(1).binomial(1, 0.35 * (np.arange(60) < 40)[:, None], (60, 3))


def test_occupancy_and_what_reads_its_labels_have_the_exact_posterior():
    hits, found = SEEN.sum(), SEEN.any(axis=1).sum()

    def density(psi, p):
        seen = found * np.log(psi) + hits * np.log(p) + (3 * found - hits) * np.log1p(-p)
        return seen + (60 - found) * np.log(psi * (1 - p) ** 3 + 1 - psi)

    fit = rewritten(OCCUPANCY, {"y": SEEN}, ["psi", "p", "occupied", "again", "z", "deviance"])
    (psi, p), weights = grid(density, SHARES, SHARES)
    missed = psi * (1 - p) ** 3 / (psi * (1 - p) ** 3 + 1 - psi)
    occupied, draws = found + (60 - found) * missed, fit.idata.posterior
    for name, values in {"psi": psi, "p": p, "occupied": occupied, "again": p * occupied}.items():
        assert_mean(draws[name], (weights * values).sum())
    assert_mean(draws["occupied"] * draws["psi"], (weights * occupied * psi).sum())
    z, p = draws["z"].values, draws["p"].values
    assert (z[..., SEEN.any(axis=1)] == 1).all() and "60 discrete unknowns summed out" in str(fit)
    deviance = -2 * (hits * np.log(p) + (3 * z.sum(axis=-1) - hits) * np.log1p(-p))
    assert_allclose(draws["deviance"], deviance)


N_MIXTURE = """model {
  for (i in 1:length(y[, 1])) { n[i] ~ dpois(rate)  for (j in 1:4) { y[i, j] ~ dbin(p, n[i]) } }
  total <- sum(n)  rate ~ dexp(0.01)  p ~ dunif(0, 1) }"""


def test_an_n_mixture_has_the_exact_posterior():
    rng = np.random.default_rng(1)
    y, n = rng.binomial(rng.poisson(3, (25, 1)), 0.7, (25, 4)), np.arange(60)
    rates, shares = np.linspace(1, 9, 90), np.linspace(0.25, 0.95, 80)
    seen = stats.binom.pmf(y[..., None, None], n, shares[:, None]).prod(axis=1)
    terms = stats.poisson.pmf(n, rates[:, None])[:, None, None] * seen.swapaxes(0, 1)
    (rate, p), weights = grid(lambda r, _: np.log(terms.sum(-1)).sum(-1) - r / 100, rates, shares)
    draws = rewritten(N_MIXTURE, {"y": y}, ["rate", "p", "total"], 1000).idata.posterior
    total = (terms @ n / terms.sum(-1)).sum(-1)
    for name, values in {"rate": rate, "p": p, "total": total}.items():
        assert_mean(draws[name], (weights * values).sum())


def test_counts_that_the_data_do_not_bound_stay_as_written():
    y = np.random.default_rng(1).poisson(1, (10, 4))  # as from many animals that are seldom seen
    fit = jf.sample(N_MIXTURE, {"y": y}, seed=1, draws=1000, cores=1)
    assert fit.program.form == "written"


def test_a_change_point_has_the_exact_posterior():
    code = """model { for (t in 1:30) { y[t] ~ dpois(rate[1 + step(t - k - 1)]) }
      k ~ dcat(rep(1, 29))  for (j in 1:2) { rate[j] ~ dgamma(2, 1) } }"""
    y, k = np.random.default_rng(1).poisson(np.repeat([4, 1.5], 15)), np.arange(1, 30)
    shape, rate = (
        2 + np.array([y.cumsum()[:-1], y.sum() - y.cumsum()[:-1]]),
        1 + np.array([k, 30 - k]),
    )
    logs = -stats.gamma.logpdf(1, shape, scale=1 / rate).sum(axis=0)
    weights = np.exp(logs - logsumexp(logs))
    draws = rewritten(code, {"y": y}, draws=10_000).idata.posterior
    assert_mean(draws["k"], weights @ k)
    assert_mean(draws["k"] == k[weights.argmax()], weights.max())
    assert_mean(draws["rate"][..., 1], weights @ (shape / rate)[1])


def test_a_censored_mixture_delivers_its_censored_values():
    code = """model { for (i in 1:50) { k[i] ~ dbern(share)  above[i] ~ dinterval(y[i], 0)
      y[i] ~ dnorm(low + 2 * k[i], 1) }  share ~ dbeta(2, 2)  low ~ dnorm(0, 1) }"""
    y = np.append(-1, np.random.default_rng(1).normal(2.0 * (np.arange(49) < 20)))

    def mixed(function, x, share, low):
        return (1 - share) * function(x - low) + share * function(x - low - 2)

    def density(share, low):
        seen = sum(np.log(mixed(stats.norm.pdf, each, share, low)) for each in y[y > 0])
        hidden = (y <= 0).sum() * np.log(mixed(stats.norm.cdf, 0, share, low))
        return seen + hidden + np.log(share * (1 - share)) - low**2 / 2

    fit = rewritten(code, {"y": np.where(y > 0, y, NA), "above": y > 0}, ["share", "low", "y"])
    assert_posterior(fit, ["share", "low"], *quadrature(density, [(0, 1), (-3, 2)]))
    points, weights = grid(density, SHARES, np.linspace(-3, 2, 150))
    below = mixed(stats.norm.cdf, -1, *points) / mixed(stats.norm.cdf, 0, *points)
    assert_mean(fit.idata.posterior["y"][..., 0] < -1, (weights * below).sum())


def test_labels_that_can_switch_keep_their_symmetry_and_it_is_named():
    code = """model { for (i in 1:30) { y[i] ~ dnorm(mu[k[i]], 1)  k[i] ~ dcat(w) }
      w ~ ddirch(c(2, 2, 2))  for (j in 1:3) { mu[j] ~ dnorm(0, 0.001) } }"""
    y = np.random.default_rng(1).normal(np.repeat([-15, 0, 15], [5, 10, 15]))
    fit = rewritten(code, {"y": y}, ["mu", "w"], 1000)
    mu, w = (fit.idata.posterior[name].values for name in ("mu", "w"))
    order = mu.argsort(axis=-1)
    for first, second in (0, 1), (1, 0), (2, 0), (2, 1):
        assert_mean((order[..., 0] == first) & (order[..., 1] == second), 1 / 6)
    # The groups lie so far apart that their shares are Dirichlet with the true counts.
    least = np.take_along_axis(w, order, axis=-1)[..., 0]
    assert_mean(least, 7 / 36)
    assert_mean(least**2, 7 * 8 / 36 / 37)
    assert "can swap their labels" in str(fit)


def test_capture_histories_have_the_exact_posterior():
    code = """model { for (i in 1:40) { z[i, 1] <- 1  for (t in 2:9) {
        z[i, t] ~ dbern(phi * z[i, t - 1])  y[i, t] ~ dbern(p * z[i, t]) } }
      last <- sum(z[, 9])  phi ~ dunif(0, 1)  p ~ dunif(0, 1) }"""
    rng = np.random.default_rng(1)
    y = rng.binomial(1, 0.5 * (rng.random((40, 9)) < 0.8).cumprod(axis=1))

    def forward(phi, p):
        """The probability of each history, with the animal alive and dead at its end."""
        alive, dead = 1, 0
        for seen in y.T[1:, :, None, None]:
            alive, dead = (
                alive * phi * np.where(seen, p, 1 - p),
                (dead + alive * (1 - phi)) * (1 - seen),
            )
        return alive, dead

    points, weights = grid(lambda *each: np.log(sum(forward(*each))).sum(axis=0), SHARES, SHARES)
    draws, (alive, dead) = (
        rewritten(code, {"y": y}, ["phi", "p", "last"]).idata.posterior,
        forward(*points),
    )
    for name, values in zip(
        ["phi", "p", "last"], [*points, (alive / (alive + dead)).sum(axis=0)], strict=True
    ):
        assert_mean(draws[name], (weights * values).sum())


# Rows of three labels, with each label's values. `a` is positive, and `b` lies between 0 and 1.
SHAPES = {
    "zero inflation": ("z[i] ~ dbern(b)  y[i] ~ dpois(z[i] * a * x[i])", (0, 1)),
    "a branch": ("z[i] ~ dbern(b)  y[i] ~ dnegbin(ifelse(z[i] == 1, b, 0.9), a)", (0, 1)),
    "a mean of 0": ("z[i] ~ dbern(b)  y[i] ~ dnegbin(a / (a + z[i] * x[i]), a)", (0, 1)),
    "a size": ("z[i] ~ dbin(b, 5)  y[i] ~ dbin(1 / (1 + a), z[i])", range(6)),
    "a power": ("z[i] ~ dpois(a) T(1, 4)  y[i] ~ dbin(1 - b^z[i], 3)", range(1, 5)),
    "invalid at times": ("z[i] ~ dbin(b, 2)  y[i] ~ dpois(a + 1 - z[i])", range(3)),
    "a row of a matrix": ("z[i] ~ dcat(c(a, 1))  w[i] ~ dcat(P[z[i], ])", (1, 2)),
    "a chain": ("z[i] ~ dcat(P[Z[i], 1:2])  w[i] ~ dcat(P[z[i], ])  Z[i + 1] <- z[i]", (1, 2)),
    "all linked": ("z[i] ~ dbern(b)  y[i] ~ dpois(a + inprod(z[], x[]) * i)", (0, 1)),
}
MATRIX = "Z[1] <- 2  P[1, 1] <- b  P[1, 2] <- 0  P[1, 3] <- 1  P[2, 1:3] <- c(a, 1, b)"


@pytest.mark.parametrize("name", SHAPES)
@np.errstate(all="ignore")
def test_the_sum_is_that_of_jagss_density_over_every_value(name):

    rows, values = SHAPES[name]
    data = {"y": [0, 3, 1], "w": [1, 2, 3], "x": [0.5, 1, 2]}
    code = f"model {{ for (i in 1:3) {{ {rows} }}  {MATRIX}  a ~ dexp(1)  b ~ dunif(0, 1) }}"
    target, known = Target(OwnModel(code, data).factors, lambda _: np.inf), {"a": 0.7, "b": 0.4}
    make_known(["dic"])

    def joint(z):
        try:
            engine = Engine.started(code, data | known | {"z": z}, None, [{}])
        except JagsError:
            return -np.inf
        return -engine.sample(["deviance"], 1)["deviance"].item() / 2

    expected = logsumexp([joint(z) for z in product(values, repeat=3)])
    assert_allclose(target.density.total(np.array([[0.7, 0.4]])), expected)


def test_a_wrong_table_is_caught(monkeypatch):
    pieces = Tabulator._pieces
    monkeypatch.setattr(Tabulator, "_pieces", lambda *own: [(2 * w, t) for w, t in pieces(*own)])
    fit = jf.sample(OCCUPANCY, {"y": SEEN}, seed=1, draws=2500, cores=1)
    assert fit.program.form == "written" and "misses a state" in str(fit)


def test_a_long_chain_of_labels_stays_as_written():
    code = """model { z[1] ~ dbern(0.5)  for (t in 2:40) { z[t] ~ dbern(0.2 + 0.6 * z[t - 1]) }
      for (t in 1:40) { y[t] ~ dnorm(m * z[t], 1) }  m ~ dnorm(0, 1) }"""
    fit = jf.sample(code, {"y": np.arange(40) % 5}, seed=1, draws=100)
    assert fit.program.form == "written" and "too many joint values" in str(fit)
