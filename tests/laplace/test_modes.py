"""Modes, true and false, against quadrature. The values are made up or simulated."""

import warnings

import numpy as np
import pytest
from arviz_stats.base import array_stats
from oracle import Z, draws_of, prior_law
from scipy import special, stats

import jagsflow as jf

WIDE = "dlnorm(0, 0.1)"
CASES = [
    ([7, 7.01, 7.02, 6.99, 7.005], "normal", {"mu": "dnorm(0, 1)", "sigma": WIDE}),
    ([7, 7.1, 7.2, 6.9, 7.05], "normal", {"mu": "dnorm(0, 0.6)", "sigma": WIDE}),
    ([251, 248, 255, 246, 250, 253], "normal", {"mu": "dnorm(0, 0.001)", "sigma": WIDE}),
    ([251, 248, 255, 246, 250, 253], "normal", {"mu": "dnorm(0, 0.001)"}),
    (
        [1100, 950, 1250, 1020, 880, 1190, 1000, 1050, 990, 1130],
        "lognormal",
        {"mu": "dnorm(-2, 1)"},
    ),
    ([1100, 950, 1250, 1020, 880], "lognormal", {"mu": "dnorm(1, 1)"}),
]


@pytest.mark.parametrize(("y", "family", "priors"), CASES)
def test_the_posterior_is_right_and_the_conflict_is_named(y, family, priors):
    with pytest.warns(jf.JagsflowWarning) as said:
        fit = jf.fit("y ~ 1", {"y": y}, family, priors, seed=1)
    assert said[0].message.args[0] in fit.cautions
    assert said[0].message.args[0].startswith(f"The prior for mu, {priors['mu']}, conflicts")
    w = np.log(y) if family == "lognormal" else np.array(y)
    mu = w.mean() + w.std() * 0.05 * np.sinh(np.linspace(-11, 11, 3001))[:, None]
    sigma, laws = np.exp(np.linspace(-9, 9, 601)), fit.program.spec.priors
    heights = -len(w) * (np.log(sigma) + (w.var() + (w.mean() - mu) ** 2) / (2 * sigma**2))
    heights += prior_law(laws["mu"]).logpdf(mu) + prior_law(laws["sigma"]).logpdf(sigma)
    mass = (np.exp(heights - heights.max()) * sigma * np.gradient(mu, axis=0)).sum(axis=1)
    below = (mass.cumsum() - mass / 2) / mass.sum()
    for share in 0.025, 0.25, 0.5, 0.75, 0.975:
        under = (draws_of(fit, "mu") < np.interp(share, below, mu[:, 0])).astype(float)
        error = np.sqrt(share * (1 - share) / array_stats.ess(under, method="mean"))
        assert under.mean() == pytest.approx(share, abs=Z * error)


@pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
def test_the_textbook_form_starts_in_both_modes_and_so_does_not_pass_for_converged():
    y, priors = [7, 7.01, 7.02, 6.99, 7.005], {"mu": "dnorm(0, 1.1)", "sigma": WIDE}
    assert len(jf.build("y ~ 1", {"y": y}, "normal", priors).source.modes.each) == 2
    assert not jf.fit(
        "y ~ 1", {"y": y}, "normal", priors, "dinterval", seed=1, draws=2000
    ).converged
    alone = jf.fit("y ~ 1", {"y": y}, "normal", priors, "dinterval", chains=1, seed=1)
    assert "all miss part of the posterior" in alone.run.failure


@pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
def test_a_groups_sd_can_take_up_the_conflict():
    """Balanced normal groups, whose effects integrate out in closed form."""
    rng, g = np.random.default_rng(1), np.repeat(np.arange(5), 4)
    y = 7 + rng.normal(0, 0.2, 5)[g] + rng.normal(0, 0.1, 20)
    priors = {"beta": "dnorm(0, 0.6)", "sigma": "dlnorm(-2.3, 1e6)", "sd_g": WIDE}
    fit = jf.fit("y ~ 1 + (1 | g)", {"y": y, "g": g}, "normal", priors, seed=1)
    sd, means = np.exp(np.linspace(-12, 8, 4000)), y.reshape(5, 4).mean(axis=1)
    within = sd**2 + np.exp(-4.6) / 4
    heights = (
        -2 * np.log(within)
        - 5 * means.var() / (2 * within)
        + stats.norm(0, 0.1**-0.5).logpdf(np.log(sd))
    )
    heights += stats.norm(0, np.sqrt(within / 5 + 1 / 0.6)).logpdf(means.mean())
    share = np.average(sd > 1.5, weights=np.exp(heights - heights.max()))
    wide = (draws_of(fit, "sd_g") > 1.5).astype(float)
    assert 0.05 < share < 0.95
    assert wide.mean() == pytest.approx(share, abs=Z * array_stats.mcse(wide))


def test_an_agreeable_prior_draws_no_caution():
    y = np.random.default_rng(1).lognormal(1, 0.5, 20)
    assert jf.fit("y ~ 1", {"y": y}, priors={"mu": "dnorm(0, 1)"}, seed=1).cautions == ()


@pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
def test_a_second_mode_is_sampled_beside_a_censored_predictor():
    """Half of level b's rows are 3 higher. The value that is censored is another level's."""
    rng = np.random.default_rng(3)
    x, is_b = np.sort(rng.normal(size=16)), np.arange(16) % 4 == 1
    y = 0.5 * x + rng.normal(0, 0.1, 16) + 3 * np.isin(np.arange(16), [1, 5])
    table = {"y": y, "f": np.where(is_b, "b", "a"), "x": x.clip(x[1]), "nd": x < x[1]}
    fit = jf.fit("y ~ f + censored(x, left=nd)", table, "student", spread="~ 1", seed=1, draws=399)
    share = (fit.run.posterior["beta"].pooled[:, 1] > 1.5).mean()
    assert 0.1 < share < 0.35  # with x known, a fifth of the posterior


def test_many_barely_measured_groups_are_integrated_out_as_by_quadrature():
    """Laplace's method alone is out by several here, which would misweigh modes and models."""
    rng, g = np.random.default_rng(0), np.arange(150)
    y = rng.exponential(np.exp(rng.normal(0, 1.5, len(g))))
    limit = np.median(y)
    table = {"y": np.maximum(y, limit), "nd": y < limit, "g": g}
    program = jf.build("censored(y, left=nd) ~ (1 | g)", table, "exponential", components=1)
    modes, parameters = program.source.modes, program.spec.parameters
    mode, scores = modes.each[0], np.linspace(-8, 8, 801)[:, None]
    theta = mode.centre + np.array([[0, 0], [0.2, 0], [0, 0.3], [0, -0.3]])
    stated, exact = theta @ mode.density.basis.matrix.T, []
    for intercept, log_sd in stated:
        law = stats.expon(scale=np.exp(intercept + np.exp(log_sd) * scores))
        rows = np.where(y < limit, law.cdf(limit), law.pdf(y)) * stats.norm.pdf(scores)
        exact.append(np.log(np.trapezoid(rows, scores, axis=0)).sum())
    exact += sum(parameters.log_priors(stated, program.spec.stated).values()) + stated[:, 1]
    errors, rough = modes.log_marginal(theta) - exact, mode.log_marginal(theta) - exact
    assert np.ptp(errors) < np.ptp(rough) / 5


@pytest.mark.parametrize("family", ["poisson", "negbinomial"])
@pytest.mark.parametrize("seed", range(8))
def test_rounding_gives_truncated_counts_no_false_mode(family, seed):
    """At a vast mean or size, a row's log probability and the window's round to one number."""
    rng = np.random.default_rng(seed)
    top, y = rng.integers(3, 8), rng.poisson(rng.uniform(1, 6), rng.integers(20, 300))
    y, counts = y[y <= top], np.arange(top + 1)[:, None, None]
    with warnings.catch_warnings(action="ignore", category=jf.JagsflowWarning):
        fit = jf.fit("y ~ 1", {"y": y}, family, truncated=(None, top), seed=1, max_iterations=10**4)
    assert fit.converged
    (name, of_mean), *of_spread = fit.program.spec.priors.items()
    log_mean, log_size = np.linspace(-3, 50, 5301)[:, None], np.linspace(-6, 16, 111)
    terms = counts * log_mean - special.gammaln(counts + 1)
    heights = prior_law(of_mean).logpdf(np.exp(log_mean)) + log_mean
    if of_spread:
        size = np.exp(log_size)
        terms = terms + special.gammaln(counts + size) - counts * np.logaddexp(log_mean, log_size)
        heights = heights + prior_law(of_spread[0][1]).logpdf(size**-0.5) - log_size / 2
    heights = heights + np.tensordot(
        np.bincount(y, minlength=top + 1), special.log_softmax(terms, axis=0), 1
    )
    mass = special.softmax(heights).sum(axis=1)
    for share in 0.1, 0.5, 0.9:
        cut = np.exp(np.interp(share, mass.cumsum() - mass / 2, log_mean[:, 0]))
        under = (draws_of(fit, name) < cut).astype(float)
        assert abs(under.mean() - share) < Z * array_stats.mcse(under)
