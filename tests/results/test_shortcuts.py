"""Figures of many draws that are worked out for a few, against SciPy's for all of them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from marks import with_slow
from scipy import special, stats

import jagsflow as jf
from jagsflow.core.roots import increasing_roots
from jagsflow.families.catalogue import get_family
from jagsflow.results.distribution import Distribution
from jagsflow.results.mixture import mixture_probability

DRAWS, PARTS = 20_000, 8
SHARES = np.array([0.025, 0.05, 0.5, 0.95, 0.975])
LAWS = {
    "gamma": lambda eta, spread: stats.gamma(spread**-2, scale=np.exp(eta) * spread**2),
    "weibull": lambda eta, spread: stats.weibull_min(1 / spread, scale=np.exp(eta)),
    "negbinomial": lambda eta, s: stats.nbinom(s**-2, special.expit(-eta - 2 * np.log(s))),
}


def mixture(name, doubt, paired=False):
    rng = np.random.default_rng(1)
    x = np.linspace(-1, 2, PARTS)
    eta = 4 + rng.normal(0, doubt, (DRAWS, 1)) + rng.normal(0.5, doubt, (DRAWS, 1)) * x
    spread = np.exp(rng.normal(-0.5, doubt / 2, (DRAWS, 2))).repeat(PARTS // 2, axis=1)
    p, share = {"eta": eta, "spread": spread}, np.full(PARTS, 1 / PARTS)
    values = Distribution.of(get_family(name), p, 0 * eta, share)
    return replace(values, paired=paired), LAWS[name](eta, spread)


@pytest.mark.parametrize("doubt", [0.05, 1])  # a regression serves the first, and strata the second
@pytest.mark.parametrize("name", with_slow(LAWS, "negbinomial"))
def test_limits_stay_within_simulation_error_at_a_fraction_of_the_work(name, doubt, monkeypatch):
    (values, law), work = mixture(name, doubt), []

    def counted(value, above, own):
        work.append(own.p["eta"].size)
        return mixture_probability(value, above, own)

    monkeypatch.setattr("jagsflow.results.mixture.mixture_probability", counted)
    support = values.family.support
    p95 = support.from_working(values.quantile(0.95))
    over = values.probability(float(support.to_working(200)), above=True)
    assert sum(work) < DRAWS * PARTS * 1.5  # every draw would take about six times its parts

    # The error of a chain whose every fourth draw counts, at three standard errors.
    error = 3 * np.sqrt(SHARES * (1 - SHARES) * 4 / DRAWS)
    found = (law.sf(200).mean(axis=1) <= np.quantile(over, SHARES)[:, None]).mean(axis=1)
    assert (abs(found - SHARES) < error).all()
    for limit, share, slack in zip(np.quantile(p95, SHARES), SHARES, error, strict=True):
        under, up_to = (law.cdf(limit - k).mean(axis=1) >= 0.95 for k in (support.discrete, 0))
        assert under.mean() - slack < share < up_to.mean() + slack


@pytest.mark.parametrize("share", [0.2, 0.3, 0.35, 0.4])
def test_a_percentile_near_the_share_of_zeros_keeps_its_upper_limit(share):
    values, law = mixture("gamma", 1)
    zero = special.expit(np.random.default_rng(2).normal(-0.3, 0.3, (DRAWS, 1)))
    values = replace(
        values, family=get_family("gamma", True), others=values.others | {"zero": zero}
    )
    found = np.exp(values.quantile(share))
    assert ((found == 0) == (zero[:, 0] >= share)).all()
    for level in 0.9, 0.95, 0.975:
        limit = np.quantile(found, level)
        under = zero[:, 0] + (1 - zero[:, 0]) * law.cdf(limit).mean(axis=1) >= share
        error = np.sqrt(level * (1 - level) / DRAWS)  # that of as many independent draws
        assert limit == 0 or abs(under.mean() - level) < error


def test_paired_draws_are_exact_or_missing():
    values, law = mixture("gamma", 1, paired=True)
    median = values.quantile(0.5)
    known = ~np.isnan(median)
    assert 1000 < known.sum() < DRAWS
    assert law.cdf(np.exp(median)[:, None]).mean(axis=1)[known] == pytest.approx(0.5, abs=1e-5)


def test_roots_near_far_absent_and_undefined():
    roots = np.array([0.3, -4e7, 1e30, np.nan])
    found = increasing_roots(lambda x, at: np.tanh(x - roots[at]), np.zeros(4), 1.0)
    assert found == pytest.approx([0.3, -4e7, np.inf, np.nan], abs=1e-5, nan_ok=True)

    law = stats.poisson([0.01, 0.7, 30, 5000])
    means = law.mean()
    found = increasing_roots(
        lambda k, at: stats.poisson.cdf(k, means[at]) - 0.9, np.full(4, 2.0), 1.0, counts=True
    )
    assert found.tolist() == law.ppf(0.9).tolist()


@pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
def test_exposure_between_workers_with_a_censored_predictor():
    rng, worker = np.random.default_rng(1), np.arange(60) % 6
    x = rng.lognormal(size=60)
    y = np.exp(np.log(x) / 2 + np.linspace(-3, 3, 6)[worker] + rng.normal(0, 0.3, 60))
    table = pd.DataFrame({"y": y, "x": np.maximum(x, 0.4), "nd": x < 0.4, "worker": worker})
    fit = jf.fit("y ~ log(censored(x, left=nd)) + (1 | worker)", table, seed=1, draws=100)
    between, within = (fit.run.posterior[name].pooled ** 2 for name in ("sd_worker", "sigma"))
    rho = np.median(between / (between + within))
    assert fit.exposure(10).loc["rho", "estimate"] == pytest.approx(rho)


def test_scores_of_a_long_fit_come_from_thinned_draws():
    y = stats.norm.ppf((np.arange(300) + 0.5) / 300)
    fit = jf.fit("y ~ 1", {"y": y}, "normal", seed=1, draws=5000)
    mu, sigma = (fit.run.posterior[name].pooled[:, None] for name in ("mu", "sigma"))
    deviance, loo = -2 * stats.norm.logpdf(y, mu, sigma).sum(axis=1), fit.loo()
    assert 1600 <= loo.n_samples < len(deviance)
    error = 4 * deviance.std() / np.sqrt(loo.n_samples)
    assert fit.dic()["deviance"] == pytest.approx(deviance.mean(), abs=error)
    # With so many rows, leaving one out costs the deviance as much as there are parameters.
    assert -2 * loo.elpd == pytest.approx(deviance.mean() + 2, abs=2 * error)


@pytest.mark.parametrize("sd", [0.1, 1.5])  # less than the counts' own scatter, and more
def test_counts_with_true_zeros_and_new_groups(sd):
    eta, zero, (nodes, weights) = np.log(20), 0.3, special.roots_hermitenorm(200)
    p = {"eta": np.full((1, 1), eta), "zero": np.full((1, 1), zero)}
    values = Distribution.of(get_family("poisson", True), p, np.full((1, 1), sd**2), np.ones(1))
    present = np.average(stats.poisson.cdf(15, np.exp(eta + sd * nodes)), weights=weights)
    assert values.probability(15) == pytest.approx(zero + (1 - zero) * present, abs=2e-3)
