"""Crossed effects and random walks, against the closed form given their sds. Data are simulated."""

import numpy as np
import pytest
from oracle import Z, assert_posterior
from scipy.special import logsumexp

import jagsflow as jf
from jagsflow.own import choice

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.ConvergenceWarning")

ROWS = np.arange(48)
SDS = np.exp(np.linspace(-8, 2, 50))
NECK = np.sqrt(SDS[25] * SDS[26])  # 0.06, between two points of the grid
PRIORS = f"s ~ dexp(1)  t ~ dexp(1)  narrow <- s < {NECK}"
CROSSED = f"""model {{ for (i in 1:48) {{ y[i] ~ dnorm(a + u[g[i]] + v[h[i]], 1) }}
  for (j in 1:12) {{ u[j] ~ dnorm(0, 1 / s^2) }}  for (j in 1:6) {{ v[j] ~ dnorm(0, 1 / t^2) }}
  a ~ dnorm(0, 0.1)  first <- a + u[g[1]] + v[h[1]]  {PRIORS} }}"""
WALK = f"""model {{ for (i in 1:48) {{ y[i] ~ dnorm(f[i], 1 / (0.25 + t^2)) }}
  for (i in 3:48) {{ f[i] ~ dnorm(2 * f[i - 1] - f[i - 2], 100 / s^2) }}
  f[1] ~ dnorm(0, 0.1)  f[2] ~ dnorm(0, 0.1)  first <- f[1]  {PRIORS} }}"""


def assert_exact(code, data, covariances, seed):
    """`covariances` gives those of the rows' means and of their errors, from s and t."""
    y, logs, values = data["y"], [], []
    for s in SDS:
        for t in SDS:
            signal, noise = covariances(s, t)
            total = signal + noise * np.eye(len(y))
            pull, gain = np.linalg.solve(total, np.column_stack([y, signal[0]])).T
            logs.append(np.log(s * t) - s - t - (np.linalg.slogdet(total)[1] + y @ pull) / 2)
            first = np.array([s, t, signal[0] @ pull])
            values.append([*first, *first**2 + [0, 0, signal[0, 0] - signal[0] @ gain], s < NECK])
    means, squares, (neck,) = np.split(np.exp(logs - logsumexp(logs)) @ values, [3, 6])
    names = ["s", "t", "first"]
    fit = jf.sample(
        code, data, monitor=[*names, "narrow"], seed=seed, draws=8000, cores=1, modules=[]
    )
    assert fit.program.form == "rewritten" and not fit.run.missed, fit.notes
    assert_posterior(fit, names, means, np.sqrt(squares - means**2))
    ess, narrow = fit.summary().loc["narrow", ["ess_bulk", "mean"]]
    assert abs(narrow - neck) < Z * np.sqrt(neck / ess) + 1 / ess


@pytest.mark.parametrize("sd", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_crossed_effects_have_the_exact_posterior_with_a_funnel_or_without(sd, seed=1):
    rng = np.random.default_rng(seed)
    g, h = rng.integers(12, size=48), rng.integers(6, size=48)
    y = rng.normal(rng.normal(0, sd, 12)[g] + rng.normal(0, 1, 6)[h])

    def covariances(s, t):
        return 10 + s**2 * (g[:, None] == g) + t**2 * (h[:, None] == h), 1

    assert_exact(CROSSED, {"y": y, "g": g + 1, "h": h + 1}, covariances, seed)


@pytest.mark.parametrize("bend", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_a_random_walk_has_the_exact_posterior_with_a_funnel_or_without(bend, seed=1):
    y = np.random.default_rng(seed).normal(bend * np.sin(ROWS / 6), 0.8)
    line, steps = np.column_stack([1 - ROWS, ROWS]), np.maximum(ROWS[:, None] - ROWS[1:-1], 0)

    def covariances(s, t):
        return 10 * line @ line.T + s**2 / 100 * steps @ steps.T, 0.25 + t**2

    assert_exact(WALK, {"y": y}, covariances, seed)


@pytest.mark.parametrize("seed", [36, pytest.param(11, marks=pytest.mark.slow)])
def test_chains_enter_the_tail_where_a_variance_that_adds_to_a_known_one_vanishes(seed):
    """These data leave t under 0.1 with a chance of 3% and 1%. The pilot has it near 5."""
    test_a_random_walk_has_the_exact_posterior_with_a_funnel_or_without(0, seed)


def test_poor_proposals_replace_only_a_written_form_that_mixes_far_worse(monkeypatch):
    y = np.random.default_rng(1).normal(0, 0.8, 48)
    easy = "model { for (i in 1:48) { y[i] ~ dt(first, 1, 4) }  first ~ dnorm(0, 0.1) }"

    def form(code):
        options = {"monitor": ["first"], "seed": 1, "draws": 8000, "cores": 1, "modules": []}
        return jf.sample(code, {"y": y}, **options).program.form

    assert form(easy) == "rewritten"
    monkeypatch.setattr(choice, "_LEAST_EFFICIENCY", 1)  # every pilot now counts as poor
    assert (form(easy), form(WALK)) == ("written", "rewritten")
