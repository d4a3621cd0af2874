"""The search, the exploration and the mixture's block update, on mixtures of known normals."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from oracle import Z
from scipy import special, stats

from jagsflow.bugs.builder import Builder
from jagsflow.core.arrays import even_sample
from jagsflow.jags.engine import Engine
from jagsflow.tuning.exploration import explore
from jagsflow.tuning.mixture import Mixture, MixtureProposals
from jagsflow.tuning.optimise import far_peaks, find_modes
from jagsflow.tuning.search import search

SHARES = np.array([0.7, 0.25, 0.05])
CENTRES = np.array([[0, 0], [30, -20], [-15, 40]])
SDS = np.array([1, 0.3, 2])


def log_density(x):
    each = stats.norm.logpdf(x[:, None], CENTRES, SDS[:, None]).sum(axis=-1)
    return special.logsumexp(each, b=SHARES, axis=1)


def part_of(x):
    return np.linalg.norm(x[..., None, :] - CENTRES, axis=-1).argmin(axis=-1)


@pytest.mark.parametrize("seed", range(5))
def test_every_mode_is_found_and_weighed(seed):
    rng, base = np.random.default_rng(seed), np.zeros((1, 2))
    found = search(log_density, base, base + 25, base, rng)
    modes = Mixture.of(find_modes(log_density, found.starts))
    assert sorted(part_of(modes.centres)) == [0, 1, 2]
    explored = explore(log_density, modes, found.witnesses, 1500, rng)
    sample = explored.sample
    error = np.sqrt(SHARES * (1 - SHARES) / sample.effective)
    assert explored.settled
    assert (abs(np.bincount(part_of(sample.points), sample.weights) - SHARES) < Z * error).all()
    assert "x is near" in explored.described(modes, lambda points: {"x": points[:, 0]})
    assert explored.described(modes, lambda points: {"x": points[:, 0] * 0}) is None


def test_a_mode_that_only_a_witness_saw_is_covered():
    first = Mixture.of(find_modes(log_density, np.zeros((1, 2))))
    sample = explore(log_density, first, CENTRES + 0.5, 1500, np.random.default_rng(1)).sample
    error = np.sqrt(SHARES * (1 - SHARES) / sample.effective)
    assert (abs(np.bincount(part_of(sample.points), sample.weights) - SHARES) < Z * error).all()


def test_a_mixture_that_fits_poorly_still_leaves_the_posterior_as_it_is():
    """Its masses, centres and shapes are all wrong, and two components share one mode."""
    roots = np.array([[[1.5, 0], [0.7, 0.8]], np.eye(2) / 2, 1.5 * np.eye(2), np.eye(2) / 2])
    mixture = Mixture(np.array([0.2, 0.3, 0.4, 0.1]), np.vstack([CENTRES + 0.3, [1, 0]]), roots)
    proposals, bugs = MixtureProposals.covering(mixture), Builder()
    proposals.write(bugs)
    terms = " + ".join(
        f"{share} * dnorm(z[1], {a}, {sd**-2}) * dnorm(z[2], {b}, {sd**-2})"
        for share, (a, b), sd in zip(SHARES, CENTRES, SDS, strict=True)
    )
    bugs.add(f"{bugs.given('zero', 0)} ~ dpois(10 - log({terms}))")
    engine, generator = Engine(bugs.code, bugs.data, 4), {".RNG.name": "base::Mersenne-Twister"}
    starts = proposals.starts(log_density)[:4]
    engine.initialize([{"z_u": u, ".RNG.seed": k + 1} | generator for k, u in enumerate(starts)])
    engine.stop_adapting()
    traces = engine.sample(["z", "z_u"], 10_000)
    z = traces["z"].T
    assert proposals.coordinates(traces["z_u"].T) == pytest.approx(z, abs=1e-8)
    for k, mark in np.ndindex(2, 9):
        edge = [-17, -1, 0, 1, 30, -20.2, 0.5, 38, 42][mark]
        right, below = SHARES @ stats.norm.cdf(edge, CENTRES[:, k], SDS), 1.0 * (z[..., k] < edge)
        ess = array_stats.ess(below, method="mean") if below.std() else below.size
        assert below.mean() == pytest.approx(
            right, abs=Z * np.sqrt(right * (1 - right) / ess) + 1e-9
        )


def test_a_narrow_second_peak_is_placed_and_a_low_one_is_passed_over():
    far, gain = np.array([40.0, -70, 55, 0]), np.array([-1, 2, -12, 0])

    def heights(x):
        return np.logaddexp(stats.t.logpdf(x, 3), gain + stats.t.logpdf(x - far, 3))

    places, gains = far_peaks(heights, np.zeros(4), np.full(4, 20))
    assert places == pytest.approx([40, -70, 0, 0], abs=0.2)
    assert gains[:2] == pytest.approx([-1, 2], abs=0.05)


def test_an_even_sample_keeps_the_total_and_the_heavy_rows():
    counts = np.array([*[1] * 500, 500, *[0] * 50, *[2] * 250])
    sample = even_sample(counts, 30)
    assert sample.sum() == pytest.approx(1500) and sample[500] == 500
    assert np.count_nonzero(sample) <= 30 and not sample[501:551].any()
