"""A search for a posterior's mass that owes nothing to any approximation of it.

It is sequential Monte Carlo (Del Moral, Doucet and Jasra 2006, JRSS B 68:411). Particles are drawn
from a wide base density b, and follow b^(1 - t) p^t to the posterior p as the power t rises from 0
to 1. At each stage they are resampled, and then moved by differential evolution (ter Braak 2006,
Statistics and Computing 16:239), which needs no derivatives and no scale. One population would
collapse into one mode, so there are many small ones, the islands, each with a base of its own.

The search only says where to look. `exploration` weighs what it finds.
"""

from typing import NamedTuple

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.tuning.optimise import Mode
from jagsflow.tuning.proposals import LogDensity

SEARCHED_ROWS = 96  # of a larger table, so many stand for all
SEARCHED_LEVELS = 6  # of each set of effects
WIDEST_LOG = 3.0  # a base's scale for a parameter on a log or logit scale, however vague its prior
# The most that a log prior may fall across a log-concave likelihood's peak, and add no mode to it.
_NEARLY_LEVEL = 3.0
_NEGLIGIBLE = 25.0  # a peak's log density under the highest's, where each row stands for itself
_ISLANDS = 24  # each is a fresh chance of ending in another mode
_LEAST_ISLANDS = 8  # however many particles each needs
_PARTICLES = 10, 2  # on an island: so many, and so many more for each coordinate
_MOST_PARTICLES = 480  # on all islands, unless they are down to the least
_FREEDOM = 3  # of each base's Student's t, whose tails reach what lies far from its centre
_MOST_STAGES = 80  # a bound, for islands whose steps in power stay tiny
_MOVES = 3  # of each particle at a stage
_FALL = 1.5  # in a stage's log weight, from the best particle to the median one
_JUMPS = np.array([1.2, 1.0, 0.6, 0.6, 0.3, 0.05])  # in differences between two other particles
_MOST_WITNESSES = 400  # of the highest points tried, that the proposals must reach
_APART = 4  # an island's sds
_MOST_CLUSTERS = 3  # each costs a climb with effects, which is dear
_EARLY, _BASINS = 700, 16  # of the first points that were tried, so many start a climb
_VARIED = 8  # of the best particles


class Findings(NamedTuple):
    """`islands` are the last particles, (island, particle, coordinate), the best first.

    `starts` are worth a climb to a mode. `witnesses` are all places that proposals should reach.
    """

    islands: Floats
    starts: Floats
    witnesses: Floats


@np.errstate(all="ignore")
def search(
    log_density: LogDensity,
    centres: Floats,
    scales: Floats,
    marks: Floats,
    rng: np.random.Generator,
) -> Findings:
    """Each row of `centres` and `scales` is a guess at where the mass may be, such as the prior.

    Half of the islands take one guess as their base, and the others mix them by coordinate. Each
    row of `marks` has a value for each coordinate at which a spike may stand.
    """
    guesses, size = centres.shape
    count = _PARTICLES[0] + _PARTICLES[1] * size
    islands = int(np.clip(_MOST_PARTICLES // count, _LEAST_ISLANDS, _ISLANDS))
    guess = rng.integers(guesses, size=(islands, 1, size))
    guess[::2] = np.arange(len(guess[::2]))[:, None, None] % guesses
    stages = _temper(log_density, centres[guess, range(size)], scales[guess, range(size)], rng)
    particles, heights = stages[-1]
    particles = np.take_along_axis(particles, np.argsort(-heights)[..., None], axis=1)
    particles = particles[np.argsort(-np.median(heights, axis=1))]
    varied = _varied(particles[:_VARIED, 0], marks, rng)
    tried = np.vstack([varied, *(points.reshape(-1, size) for points, _ in stages[:-1])])
    found = np.concatenate([log_density(varied), *(each.ravel() for _, each in stages[:-1])])
    # A narrow peak is seldom hit, and its particle seldom survives. Its height gives it away.
    highest = np.argsort(-np.fmax(found, -np.inf))[:_MOST_WITNESSES]
    rivals = varied[np.argsort(-np.fmax(found[: len(varied)], -np.inf))[:_VARIED]]
    early = tried[len(varied) :][:_EARLY], found[len(varied) :][:_EARLY]
    best: Floats = tried[highest]
    starts = np.vstack([particles[:, 0], rivals, best[:1], _locally_best(*early)])
    return Findings(particles, starts, np.vstack([*particles, best]))


def is_weak(highest: Floats | float, across: Floats) -> np.ndarray:
    """Whether each log prior adds no mode to a log-concave likelihood.

    It is nearly as high `across` that likelihood's peak, (point, ...), as it is at its `highest`.
    """
    return highest - across.min(axis=0) < _NEARLY_LEVEL


def high_peaks(peaks: list[Mode], rows: float) -> list[Floats]:
    """Those that may matter, of a density of so many `rows`. A sample of them blurs the heights."""
    margin = _NEGLIGIBLE * max(1, rows / SEARCHED_ROWS)
    return [peak.point for peak in peaks if peak.height > peaks[0].height - margin]


def clusters(islands: Floats, known: Floats) -> Floats:
    """The islands that lie apart from the `known` point and from each other, the best first."""
    low, middle, high = np.quantile(islands, [0.16, 0.5, 0.84], axis=1)
    reach = _APART * (np.maximum(high - low, np.median(high - low, axis=0))) / 2
    seen, kept = [known], list[int]()
    for k in range(len(islands)):
        if (abs(middle[k] - seen) > reach[k]).any(axis=1).all():
            seen, kept = [*seen, middle[k]], [*kept, k]
    return islands[kept[:_MOST_CLUSTERS]]


def _temper(
    log_density: LogDensity, centres: Floats, scales: Floats, rng: np.random.Generator
) -> list[tuple[Floats, Floats]]:
    """Every set of points that was tried, with their log densities, and last the particles."""
    islands, _, size = centres.shape
    count = _PARTICLES[0] + _PARTICLES[1] * size

    def evaluated(points: Floats, which: np.ndarray) -> Floats:
        """With two more coordinates: the log densities of the base and of the posterior."""
        scores = (points - centres[which]) / scales[which]
        base = -(_FREEDOM + 1) / 2 * np.log1p(scores**2 / _FREEDOM).sum(axis=-1)
        heights = log_density(points.reshape(-1, size)).reshape(base.shape)
        return np.dstack([points, base, np.fmax(heights, -np.inf)])

    power, every = np.zeros((islands, 1)), np.arange(islands)
    state = evaluated(centres + scales * rng.standard_t(_FREEDOM, (islands, count, size)), every)
    tried = [(state[..., :size].copy(), state[..., -1].copy())]
    for _ in range(_MOST_STAGES):
        if not len(active := np.flatnonzero(power < 1)):
            break
        own, rows = state[active], np.arange(len(active))[:, None]
        step, survivors = _resampled(own[..., -1] - own[..., -2], 1 - power[active], rng)
        own, power[active] = own[rows, survivors], power[active] + step
        for _ in range(_MOVES):
            points = own[..., :size]
            ahead, behind = points[rows, rng.integers(count, size=(2, len(active), count))]
            jumps = _JUMPS[rng.integers(len(_JUMPS), size=(len(active), count, 1))]
            # The noise frees an island whose particles have come to lie in one plane.
            jumps = jumps * (1 + rng.standard_normal(points.shape) * (jumps < 0.5))
            trial = evaluated(points + jumps * (ahead - behind), active)
            change = trial[..., size:] - own[..., size:]
            gain = (1 - power[active]) * change[..., 0] + power[active] * change[..., 1]
            own = np.where((gain > -rng.exponential(size=gain.shape))[..., None], trial, own)
            tried.append((trial[..., :size], trial[..., -1]))
        state[active] = own
    return [*tried, (state[..., :size], state[..., -1])]


def _resampled(logs: Floats, room: Floats, rng: np.random.Generator) -> tuple[Floats, np.ndarray]:
    """Each island's next step in power, and its survivors by systematic resampling.

    `logs` are the log ratios of the posterior to the base. An island with none finite gives up.
    """
    islands, count = logs.shape
    falls = np.fmin(logs.max(axis=1, keepdims=True) - logs, np.inf)
    middle = np.isfinite(falls).sum(axis=1, keepdims=True) // 2
    median = np.take_along_axis(np.sort(falls), middle, axis=1)
    step = np.where(np.isfinite(median), np.minimum(_FALL / median, room), room)
    weights = np.exp(-step * falls) + 1e-300
    below = weights.cumsum(axis=1) / weights.sum(axis=1, keepdims=True)
    marks = (np.arange(count) + rng.random((islands, 1))) / count
    return step, (below[:, None, :-1] < marks[..., None]).sum(axis=-1)


def _locally_best(points: Floats, heights: Floats) -> Floats:
    """Those with most neighbours nearer than any higher point: nearest-better clustering.

    A narrow mode's basin is low while the islands are still hot, and so they tend to leave it.
    """
    low, high = np.quantile(points, [0.25, 0.75], axis=0)
    scaled = (points - low) / (high - low)
    squares = (scaled**2).sum(axis=1)
    distances = squares + squares[:, None] - 2 * scaled @ scaled.T
    to_higher = np.where(heights > heights[:, None], distances, np.inf).min(axis=1)
    neighbours = (distances < to_higher[:, None]).sum(axis=1) * np.isfinite(heights)
    return points[np.argsort(-neighbours)[:_BASINS]]


def _varied(points: Floats, marks: Floats, rng: np.random.Generator) -> Floats:
    """The points with signs changed, and with each coordinate in turn at each mark.

    Mirror images, and spikes at a number in the model, are where models most often hide mass.
    """
    size = points.shape[1]
    signs = rng.choice([-1, 1], (min(2 ** (size + 1), 64), 1, size))
    pinned = np.where(np.eye(size, dtype=bool)[:, None, None], marks[:, None], points[:2])
    return np.vstack([*(signs * points), -points, pinned.reshape(-1, size)])
