"""Posteriors with several modes, plateaus and ridges, against quadrature. Data are simulated."""

from dataclasses import replace

import numpy as np
import posteriors
import pytest
from arviz_stats.base import array_stats
from awkward import ERRORS, GRID_POINTS, KINDS, largest_gap
from marks import slow
from oracle import Z
from scipy import special

import jagsflow as jf
from jagsflow.model.draws import Draws
from jagsflow.own.geometry import survey
from jagsflow.own.geometry.starts import SearchedStarts
from jagsflow.results.precision import on_lattice
from jagsflow.tuning import marginal

pytestmark = [
    pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning"),
    pytest.mark.filterwarnings("ignore::jagsflow.ConvergenceWarning"),
]
FACTOR = """model { for (j in 1:15) { z[j] ~ dnorm(0, 1)  y[j] ~ dnorm(s * z[j], 4) }
  s ~ dnorm(0.2, 1) }"""
SCORES = {"y": np.random.default_rng(1).normal(0, 2.5, 15)}


def scores(n):
    return special.ndtri((np.arange(n) + 0.5) / n)


# Beside one of each kind, some that need the frontier, the mirrors, and the marks.
@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        *((kind, 100) for kind in KINDS),
        (posteriors.truncation_ridge, 1),
        (posteriors.own_factor, 1),
        (posteriors.own_spike, 108),
    ],
)
def test_an_awkward_posterior_converges_to_the_right_one(kind, seed):
    case = kind(np.random.default_rng(seed))
    fit = case.run(seed=seed, cores=1)
    gap, blur = largest_gap(case, fit, min(200.0 ** len(case.axes), GRID_POINTS))
    assert fit.converged and gap < ERRORS and blur < 0.02


@pytest.mark.parametrize(("near", "far", "sd"), [(14, 6, 5), (12, 4, 10)])
def test_the_median_is_not_taken_from_a_mode_that_holds_little(near, far, sd):
    """Quadrature puts it at 10.0 or 10.05, with a posterior sd of about 0.4."""
    fit = jf.fit("y ~ 1", {"y": np.r_[10 + scores(near), 60 + sd * scores(far)]}, "student", seed=1)
    assert fit.converged
    assert fit.estimates().loc["median", "estimate"] == pytest.approx(10.03, abs=0.1)


def test_written_chains_that_keep_off_a_plateau_have_not_converged():
    code = """model { y ~ dbin(ilogit(a) / 2, 400)  a ~ dnorm(0, 1.0E-8) }"""
    a = np.sinh(np.linspace(-11, 11, 20001))
    mass = np.exp(-(a**2) / 2e8) * np.gradient(a)
    mass *= special.expit(a) ** 157 * (1 - special.expit(a) / 2) ** 243
    fit, written = (jf.sample(code, {"y": 157}, seed=1, form=f) for f in ("auto", "written"))
    right, level = mass[a > 20].sum() / mass.sum(), 1.0 * (fit.run.posterior["a"].values > 20)
    assert 0.2 < right < 0.8 and fit.converged
    assert level.mean() == pytest.approx(right, abs=Z * array_stats.mcse(level))
    assert not written.converged


def test_chains_that_keep_to_a_spike_within_a_wider_mode_have_not_converged():
    fit = posteriors.own_spike(np.random.default_rng(203)).run(seed=203, form="written")
    assert "all miss part of the posterior" in fit.run.failure


def test_a_mode_that_only_the_pilot_saw_stops_the_rewrite(monkeypatch):
    nothing = SearchedStarts(np.empty((0, 1)), np.empty((0, 1)), False)
    monkeypatch.setattr(survey, "searched_starts", lambda *_: nothing)
    monkeypatch.setattr(marginal, "modes_beyond", lambda *_: [])
    inits = [{"s": s, "z": SCORES["y"] / s} for s in (2.5, -2)] * 2
    fit = jf.sample(FACTOR, SCORES, inits, "s", seed=1, draws=5000)
    assert 0.1 < (fit.run.posterior["s"].values < 0).mean() < 0.9


@pytest.mark.parametrize("own", [False, True])
def test_a_level_whose_rows_disagree_is_sampled_at_both_modes(own):
    rng, g = np.random.default_rng(2), np.repeat(np.arange(10), 4)
    y = rng.normal(0, 10, 10)[g] + rng.normal(0, 1, 40) + 15 * (np.arange(40) < 2)
    if own:
        code = """model { for (i in 1:40) { y[i] ~ dt(beta + g_effect[g[i]], 1 / sigma^2, nu) }
          for (j in 1:10) { g_effect[j] ~ dnorm(0, 1 / sd_g^2) }  nu <- 2
          beta ~ dnorm(0, 1)  sigma ~ dunif(0, 20)  sd_g ~ dunif(0, 50) }"""
        names = ["beta", "sigma", "nu", "sd_g", "g_effect"]
        fit = jf.sample(code, {"y": y, "g": g + 1}, monitor=names, seed=1)
    else:
        fit = jf.fit("y ~ 1 + (1 | g)", {"y": y, "g": g}, "student", seed=1)
    draws = {name: each.values for name, each in fit.run.posterior.items()}
    mu, sigma, nu, sd = (draws[k].reshape(-1, 1)[::5] for k in ("beta", "sigma", "nu", "sd_g"))
    # The level's own conditional, by quadrature at each draw of the rest.
    x = y[:4].mean() + np.linspace(-30, 30, 600)
    logs = sum(posteriors.student(v, x, sigma, nu) for v in y[:4]) + posteriors.normal(x, mu, sd)
    right = special.softmax(logs, axis=1)[:, 300:].sum(axis=1).mean()
    level = draws["g_effect"][..., 0] + draws["beta"].reshape(4, -1)
    above = 1.0 * (level > y[:4].mean())
    assert fit.converged and 0.05 < right < 0.95
    assert above.mean() == pytest.approx(right, abs=Z * array_stats.mcse(above))
    assert any("two modes" in caution for caution in fit.cautions)


@pytest.mark.parametrize(
    ("row", "rest", "searched"),
    [
        ("dnorm(a + b * x[i], 1 / s^2)", "", False),
        ("dlnorm(a - x[i] * b / 2, pow(s, -2))", "", False),
        ("dweib(s, exp(-s * (a + b * x[i])))", "", False),
        ("dgamma(s, s / exp(a + b * x[i]))", "", False),
        ("dnorm(a * b, 1 / s^2)", "", True),
        ("dnorm(a + abs(b) * x[i], s)", "", True),
        ("dnorm(a + exp(b) * x[i], s)", "", True),
        ("dt(a + b * x[i], s, 2)", "", True),
        ("dnorm(a + b * x[i], s) T(0, )", "", True),
        ("dnorm(a + b * x[i], pow(s, x[i]))", "", True),
        ("dnorm(a + b * x[i], 1 / (s - 3)^2)", "", True),
        ("dnorm(a + b * x[i] + c * x[i]^2, s)", "c ~ dnorm(5, 100)", True),
    ],
)
def test_only_a_linear_model_with_weak_priors_skips_the_search(row, rest, searched, monkeypatch):
    calls, search = [], survey.searched_starts
    monkeypatch.setattr(survey, "searched_starts", lambda *a: calls.append(1) or search(*a))
    code = f"""model {{ for (i in 1:30) {{ y[i] ~ {row} }}
      a ~ dnorm(0, 0.01)  b ~ dunif(-20, 20)  s ~ dunif(0, 10)  {rest} }}"""
    x = np.linspace(-1, 1, 30)
    y = np.exp(x + np.random.default_rng(1).normal(0, 0.3, 30))
    jf.sample(code, {"x": x, "y": y}, seed=1, form="written", draws=10, adapt=0, burnin=0)
    assert bool(calls) == searched


def test_starts_that_jags_refuses_are_replaced_or_explained():
    good = jf.build("y ~ 1", {"y": [1, 2, 4, 3]}, form="marginal")

    def start(chain, rng, share):
        return {"z_u": np.full(1, -1.0)} if rng.random() < share else good.start(chain, rng)

    fit = jf.sample(replace(good, start=lambda *a: start(*a, 0.7)), seed=1)
    assert fit.converged and all(each["z_u"] > 0 for each in fit.program.inits())
    with pytest.raises(jf.ModelError, match=r"^JAGS cannot compute .* firmer priors\.$"):
        jf.sample(replace(good, start=lambda *a: start(*a, 1)), seed=1)


def test_a_lattice_that_the_draws_contradict_is_not_used():
    fit = jf.fit("y ~ 1", {"y": np.exp(scores(12))}, seed=1)
    draws, modes = Draws.of(fit.program.spec, fit.run.posterior), fit.program.source.modes
    assert on_lattice(draws, modes, 0.05, fit.run)
    elsewhere = np.where(np.arange(len(draws.theta))[:, None] % 20, 0, [3, 0])
    assert not on_lattice(replace(draws, theta=draws.theta + elsewhere), modes, 0.05, fit.run)


def test_an_exported_fast_program_is_neither_searched_nor_rewritten():
    fast = jf.build("y ~ 1", {"y": np.exp(scores(12))}, form="marginal")
    fit = jf.sample(fast.code, fast.data, fast.inits(4, 1), "mu", adapt=0, seed=1)
    assert (fit.program.code, fit.program.regions, fit.cautions) == (fast.code, (), ())


def test_a_rewrite_follows_a_truncated_ridge_past_the_underflow_of_pnorm():
    w = np.random.default_rng(1).exponential(0.5, 60)
    code = """model { for (i in 1:60) { w[i] ~ dnorm(m, tau) T(0, ) }
      m ~ dnorm(0, 1.0E-6)  tau ~ dgamma(0.001, 0.001) }"""

    def log_density(m, log_tau):
        sd = np.exp(-log_tau / 2)
        rows = -30 * (w.var() + (w.mean() - m) ** 2) / sd**2 - 60 * special.log_ndtr(m / sd)
        return rows + 30.001 * log_tau - np.exp(log_tau) / 1000 - m**2 / 2e6

    axes = [posteriors.Axis("m", (-5000, 2), (0,)), posteriors.positive("tau", 1e-4, 30)]
    fit = jf.sample(code, {"w": w}, seed=1)
    m, tau = (fit.run.posterior[name].values for name in ("m", "tau"))
    gap, blur = largest_gap(posteriors.Case(None, axes, log_density), fit, 1e6)
    assert fit.converged and gap < ERRORS and blur < 0.01 and (m * tau**0.5).min() < -40


@pytest.mark.parametrize("seed", [1, slow(2), slow(3)])
@pytest.mark.parametrize("form", ["auto", "written"])
def test_the_plateau_of_a_vague_gamma_prior_is_sampled_or_missed_openly(form, seed):
    """Balanced normal groups in large units, where the sd between them may be nearly 0."""
    e = np.random.default_rng(1).normal(0, 1e4, (12, 20))
    y = e - e.mean(axis=1, keepdims=True) + 4000 * scores(12)[:, None]
    code = """model { for (j in 1:12) { a[j] ~ dnorm(0, between)
        for (i in 1:20) { y[j, i] ~ dnorm(a[j], 1.0E-8) } }  between ~ dgamma(0.001, 0.001) }"""
    tau = np.geomspace(1e-12, 1e5, 5000)
    logs = posteriors.normal(y.mean(axis=1)[:, None], 0, np.sqrt(1 / tau + 5e6)).sum(axis=0)
    right = special.softmax(logs + (np.log(tau) - tau) / 1000)[tau > 1e-5].sum()
    assert 0.02 < right < 0.5
    fit = jf.sample(code, {"y": y}, monitor="between", seed=seed, form=form, draws=4000)
    small = 1.0 * (fit.run.posterior["between"].values > 1e-5)
    if form == "auto" or fit.converged:
        assert small.mean() == pytest.approx(right, abs=Z * array_stats.mcse(small))


def test_right_draws_of_heavy_tailed_effects_are_not_said_to_miss():
    y = np.random.default_rng(1).normal(10, 0.5, 12) + 5 * (np.arange(12) == 0)
    code = """model { for (j in 1:12) { a[j] ~ dt(mu, 1 / sd^2, 1)  y[j] ~ dnorm(a[j], 4) }
      mu ~ dnorm(0, 1.0E-6)  sd ~ dunif(0, 10) }"""
    assert jf.sample(code, {"y": y}, seed=1).converged


def test_a_late_level_of_a_factor_sides_with_either_of_its_two_values():
    """They are equally far from 0, where the prior is centred, so each side has half."""
    f = np.r_[np.arange(11).repeat(12), 11, 11]
    y = np.r_[np.random.default_rng(1).standard_t(3, 132), -40, 40]
    data = {"y": y, "f": [f"L{k:02}" for k in f]}
    priors = {"beta": "dnorm(0, 1.0E-4)"}
    fit = jf.fit("y ~ 0 + f", data, "student", priors, spread="~ 1", seed=1, draws=1000)
    above = 1.0 * (fit.run.posterior["beta"].values[..., -1] > 0)
    assert above.mean() == pytest.approx(0.5, abs=Z * array_stats.mcse(above))
    assert any("more than one mode: beta[f[L11]]" in caution for caution in fit.cautions)


def test_climbs_that_stop_at_a_boundary_are_not_named_as_modes():
    """A regression of the log risk is log-concave, and ends where a risk reaches 1."""
    y = np.random.default_rng(3).binomial(1, np.linspace(0.2, 0.95, 60))
    code = """model { for (i in 1:60) { y[i] ~ dbern(exp(a + b * (i + 19))) }
      a ~ dnorm(0, 1.0E-6)  b ~ dnorm(0, 1.0E-6) }"""
    fit = jf.sample(code, {"y": y}, seed=1)
    assert fit.converged and not fit.cautions


def test_large_censored_counts_have_a_mode_though_the_first_guess_is_far_in_their_tails():
    rng, g = np.random.default_rng(0), np.arange(60) % 6
    y = rng.poisson(1e4 * np.exp(np.linspace(-1, 1, 6))[g])
    top = int(np.quantile(y, 0.9))
    data = {"y": np.minimum(y, top), "over": y > top, "g": g}
    fit = jf.fit("censored(y, right=over) ~ factor(g)", data, "poisson", seed=1)
    first = fit.summary().loc["beta[Intercept]"]
    assert first["mean"] == pytest.approx(np.log(y[g == 0].mean()), abs=Z * first["mcse_mean"])
