"""Where a posterior of a few parameters has its mass: its modes, its tails and its ridges.

Importance sampling with heavy tails finds mass that lies apart, and a population of random walks
follows it round bends.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from jagsflow.core.arrays import Floats
from jagsflow.own.density.modes import GraphMode, LogDensity, find_modes, local_roots

_NEGLIGIBLE = 15.0  # log mass below that of the main mode
_SCALES = np.array([1.05, 2.5, 6, 20, 100])
_WIDE_SHARES = np.array([0.6, 0.25, 0.1, 0.05])
_RAY = np.append(0, np.geomspace(2, 1e4, 24))
_STEPS = 12
_FRONTIER = np.array([1e-2, 1e-3, 1e-4, 1e-6])  # the mass beyond


class Weighted(NamedTuple):
    """`weights` add up to 1, and `log_densities` are normalised."""

    points: Floats
    weights: Floats
    log_densities: Floats

    def resampled(self, count: int) -> Floats:
        places = np.searchsorted(self.weights.cumsum(), (np.arange(count) + 0.5) / count)
        return self.points[places]


def all_modes(
    log_density: LogDensity, starts: Floats, root: Floats | None = None
) -> list[GraphMode]:
    """Those that hold any mass: from the starts, and from any rise along rays from the highest."""
    if not (modes := find_modes(log_density, starts, root)):
        return []
    top = modes[0]
    axes = np.vstack([top.root.T, np.diag(np.linalg.norm(top.root, axis=1))])
    rays = top.point + np.vstack([axes, -axes])[:, None] * _RAY[:, None]
    heights = log_density(rays.reshape(-1, len(top.point))).reshape(len(rays), -1)
    if (rises := np.diff(heights) > 0.1).any():
        beyond = rays[:, 1:][rises][np.argsort(-heights[:, 1:][rises])[:8]]
        modes = find_modes(log_density, np.vstack([*(m.point for m in modes), beyond]), top.root)
    most = max(mode.log_mass for mode in modes if mode.smooth or mode is modes[0])
    return [mode for mode in modes if mode.log_mass > most - _NEGLIGIBLE]


class Exploration:
    """Each round takes `count` points. `points` holds all that importance sampling has tried."""

    def __init__(
        self, log_density: LogDensity, size: int, count: int, rng: np.random.Generator
    ) -> None:
        self._log_density, self._count, self._rng = log_density, count, rng
        self.points, self._heights = np.empty((0, size)), np.empty(0)
        self._components: list[tuple[Floats, Floats, int]] = []
        self._walkers: tuple[Floats, Floats] | None = None
        self._log_total = 0.0

    def importance(self, around: list[tuple[Floats, Floats]]) -> Weighted:
        """Add points around each centre and root, and weigh all against the whole mixture."""
        for centre, root in around:
            added = (
                centre + _heavy_tailed(self._rng, self._count // len(around), len(centre)) @ root.T
            )
            self.points = np.vstack([self.points, added])
            self._heights = np.append(self._heights, self._log_density(added))
            self._components.append((centre, root, len(added)))
        logs = self._heights - _log_mixture(self.points, self._components)
        self._log_total = float(np.logaddexp.reduce(logs))
        weights = np.exp(logs - self._log_total)
        return Weighted(self.points, weights, self._heights - self._log_total)

    def frontier(
        self, sample: Weighted, mode: GraphMode
    ) -> tuple[float, list[tuple[Floats, Floats]]]:
        """How far from the mode the mass reaches, and centres and roots from which to go on."""
        distances = np.linalg.norm(
            np.linalg.solve(mode.root, (sample.points - mode.point).T), axis=0
        )
        order = np.argsort(-distances)
        outermost = order[np.searchsorted(sample.weights[order].cumsum(), _FRONTIER)]
        points = sample.points[[*outermost, sample.weights.argmax()]]
        roots = local_roots(self._log_density, points, mode.root)
        return float(distances[outermost[1]]), list(zip(points, roots, strict=True))

    def walk(self, sample: Weighted, root: Floats) -> Weighted:
        """Metropolis steps by a population that first sets out from the sample."""
        rng, count, size = self._rng, self._count // 4, len(root)
        if self._walkers is None:
            self._walkers = (first := sample.resampled(count)), self._log_density(first)
        (points, heights), visited = self._walkers, []
        for _ in range(_STEPS):
            lengths = rng.choice([0.6, 2, 3], (count, 1)) / np.sqrt(size)
            trials = points + lengths * rng.standard_normal((count, size)) @ root.T
            found = self._log_density(trials)
            moves = found > heights - rng.exponential(size=count)
            points, heights = (
                np.where(moves[:, None], trials, points),
                np.where(moves, found, heights),
            )
            visited.append((points, heights))
        self._walkers = points, heights
        points, heights = map(np.concatenate, zip(*visited[_STEPS // 2 :], strict=True))
        return Weighted(points, np.full(len(points), 1 / len(points)), heights - self._log_total)


def _shares(size: int) -> Floats:
    """Each coordinate is wide on its own account, so that ridges are followed."""
    wide = min(0.3, 0.7 / size)
    return np.append(1 - wide, wide * _WIDE_SHARES)


def _heavy_tailed(rng: np.random.Generator, count: int, size: int) -> Floats:
    """In mirrored pairs, and stratified along each axis, which steadies the moments."""
    strata = (np.arange(count // 2) + rng.random((size, count // 2))) / (count // 2)
    edges = np.append(0, _shares(size).cumsum())
    kinds = np.searchsorted(edges, strata, side="right").clip(max=len(_SCALES)) - 1
    within = ((strata - edges[kinds]) / _shares(size)[kinds]).clip(1e-9, 1 - 1e-9)
    half = rng.permuted(_SCALES[kinds] * ndtri(within), axis=1).T
    return np.vstack([half, -half])


def _log_mixture(points: Floats, components: list[tuple[Floats, Floats, int]]) -> Floats:
    """The log of the expected number of points in a unit of volume."""
    logs, heights = [], _shares(points.shape[1]) / _SCALES / np.sqrt(2 * np.pi)
    for centre, root, count in components:
        z = (points - centre) @ np.linalg.inv(root).T
        each = np.log(np.exp(-0.5 * (z[..., None] / _SCALES) ** 2) @ heights)
        logs.append(each.sum(axis=1) + np.log(count) - np.linalg.slogdet(root).logabsdet)
    return np.logaddexp.reduce(logs)
