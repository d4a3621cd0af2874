"""The block update, on densities whose quantiles SciPy knows."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from marks import slow
from oracle import Z
from scipy import stats

from jagsflow.bugs.builder import Builder
from jagsflow.jags.engine import Engine
from jagsflow.tuning.proposals import Proposals
from jagsflow.tuning.shear import sheared

LAW = stats.loggamma(2)


def log_density(z):
    return LAW.logpdf(z).sum(axis=-1)


def sample(proposals, draws, cost="sum(pow(exp(1), z) - 2 * z)"):
    bugs = Builder()
    proposals.write(bugs)
    bugs.add(f"{bugs.given('zero', 0)} ~ dpois(1000 + {cost})")
    rng, engine = np.random.default_rng(1), Engine(bugs.code, bugs.data, 4)
    generators = [{".RNG.name": "base::Mersenne-Twister", ".RNG.seed": k} for k in range(1, 5)]
    starts = proposals.starts(lambda z: np.full(len(z), True))
    engine.initialize([{"z_u": rng.choice(starts)} | each for each in generators])
    engine.stop_adapting()
    engine.update(20)
    traces = engine.sample(["z", "z_u"], draws)
    assert proposals.coordinates(traces["z_u"].T) == pytest.approx(traces["z"].T, abs=1e-9)
    return traces["z"].transpose(0, 2, 1)


@pytest.mark.parametrize(("size", "blocks"), [(1, 1), slow(2, 1), (12, 1), (5, 2), slow(3, 3)])
def test_blocks_of_any_size_keep_the_distribution(size, blocks):
    draws = sample(Proposals.fitted(log_density, size).split(blocks), 10_000)
    for share in 0.001, 0.05, 0.5, 0.95, 0.999:
        below = (draws < LAW.ppf(share)).astype(float)
        error = np.sqrt(share * (1 - share) / array_stats.ess(below, method="mean"))
        assert (abs(below.mean(axis=(1, 2)) - share) < Z * error).all()
    assert array_stats.ess(draws).min() > 0.5 * draws[0].size


def test_a_poor_approximation_gets_smaller_blocks():
    def correlated(z):
        return stats.multivariate_normal(cov=0.1 * np.eye(8) + 0.9).logpdf(z)

    draws = stats.multivariate_normal(cov=0.1 * np.eye(8) + 0.9).rvs(2000, random_state=1)
    assert len(Proposals.fitted(log_density, 8).allowing_for(log_density).sizes) == 1
    assert len(Proposals.like(draws).allowing_for(correlated).sizes) == 8


def unbent(z):
    """Independent standard normals, from a ridge that curves in both orders of the coordinates."""
    first = z[..., 0] - 0.1 * z[..., 2] ** 2
    return np.stack([first, z[..., 1], z[..., 2] + 0.1 * first * z[..., 1]], axis=-1)


def on_ridge(z):
    return stats.norm.logpdf(unbent(z)).sum(axis=-1)


def test_shears_follow_a_curved_ridge_and_keep_its_distribution():
    plain = Proposals.fitted(on_ridge, 3)
    curved = sheared(plain, on_ridge)
    assert curved.mismatch(on_ridge) < plain.mismatch(on_ridge) / 4
    first = "(z[1] - 0.1 * z[3]^2)"
    cost = f"({first}^2 + z[2]^2 + (z[3] + 0.1 * {first} * z[2])^2) / 2"
    scores = unbent(sample(curved, 10_000, cost).T).T
    for share in 0.001, 0.05, 0.5, 0.95, 0.999:
        below = (scores < stats.norm.ppf(share)).astype(float)
        error = np.sqrt(share * (1 - share) / array_stats.ess(below, method="mean"))
        assert (abs(below.mean(axis=(1, 2)) - share) < Z * error).all()


def test_sheared_proposals_know_their_own_density():
    curved, rng = sheared(Proposals.fitted(on_ridge, 3), on_ridge), np.random.default_rng(1)
    z = curved.draw(20_000, rng)
    weights = np.exp(on_ridge(z) - curved.log_density(z))
    assert abs(weights.mean() - 1) < Z * weights.std() / np.sqrt(len(z))


def test_a_straight_posterior_is_not_sheared():
    plain = Proposals.fitted(log_density, 4)
    assert sheared(plain, log_density) is plain
