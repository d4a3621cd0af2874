"""The modes of a log density, by Newton's method from several starts at once.

Derivatives are finite differences along the axes of the last curvature found, so the scale and
the correlations of the coordinates do not matter. Along an axis with slope g and curvature c, a
trial step is length * g / (|c| + damping). Taking |c| leaves saddles uphill (Dauphin et al. 2014,
arXiv:1406.2572), and the damping is Marquardt's (1963, J. SIAM 11:431). All trials are evaluated
in one call, and the highest is taken.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.tuning.proposals import LogDensity

_ITERATIONS = 60  # most climbs take under ten, and one along a ridge may never end
_LEAST_CURVATURE = 0.01  # so an axis grows at most tenfold in an iteration
# Each trial step has a length, and a damping as in Levenberg and Marquardt's method.
_LENGTHS = np.array([1, 1.6, 4, 16, 0.5, 0.2, 0.05, 0.005, 1e-4, 1, 1, 1, 1, 1])[:, None]
_DAMPINGS = np.array([0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 10, 100, 1e3, 1e5])[:, None]
_RAY = np.append(0, np.geomspace(2, 1e4, 24))  # in sds
_ARRIVED = 0.1  # the squared length of a Newton step, in sds, within which a peak is smooth
_LEAST_GAIN = 0.01  # in log density, under which a climb ends
_MOST_RISES = 8  # along the rays, that each start a climb
_NEAR = 1.5  # sds, within which two climbs have ended at one mode
_NEGLIGIBLE = np.log(1e-5)  # of the mass, and so low because Laplace's estimate can be far out
MOST_MODES = 24  # each is a component of the proposals, and costs every iteration
# In sds of the prior, and then in steps of that scan.
_SCAN, _ZOOM = np.linspace(-6, 6, 49), np.linspace(-1, 1, 7)
_FAR, _LOWEST_PEAK = 5.0, 7.0  # in scores, and in log density under the main peak


class Mode(NamedTuple):
    """`root @ root.T` is Laplace's covariance. Unless `smooth`, the climb stopped at an edge."""

    point: Floats
    height: float
    root: Floats
    smooth: bool

    @property
    def log_mass(self) -> float:
        """Laplace's estimate up to a constant (Tierney and Kadane 1986, JASA 81:82)."""
        return self.height + np.linalg.slogdet(self.root).logabsdet

    @property
    def rays(self) -> Floats:
        """Ever further out along its axes and the coordinates': (ray, point, coordinate)."""
        axes = np.vstack([self.root.T, np.diag(np.linalg.norm(self.root, axis=1))])
        return self.point + np.vstack([axes, -axes])[:, None] * _RAY[:, None]

    def is_near(self, point: Floats) -> bool:
        """Whether the point is within the mode's bulk, by Mahalanobis's distance."""
        return bool(np.linalg.norm(np.linalg.solve(self.root, point - self.point)) < _NEAR)


@np.errstate(all="ignore")
def find_modes(log_density: LogDensity, starts: Floats, root: Floats | None = None) -> list[Mode]:
    """The distinct ends of the climbs, the highest first. `root` is a guess at the scale."""
    points, heights = starts.copy(), log_density(starts)
    count, size = starts.shape
    roots = np.tile(np.eye(size) / 10 if root is None else root, (count, 1, 1))
    kept = np.isfinite(heights)
    active, smooth = kept.copy(), np.zeros(count, bool)
    for _ in range(_ITERATIONS):
        if not len(rows := np.flatnonzero(active)):
            break
        axes, values, along = _local_axes(log_density, points[rows], heights[rows], roots[rows])
        valid, sizes = np.isfinite(along).all(axis=1), np.maximum(np.abs(values), _LEAST_CURVATURE)
        along = np.where(valid[:, None], along, 0)
        steps = _LENGTHS * along[:, None] / (sizes[:, None] + _DAMPINGS)
        trials = points[rows, None] + steps @ axes.mT
        found = log_density(trials.reshape(-1, size)).reshape(len(rows), -1)
        best = np.arange(len(rows)), np.where(np.isfinite(found), found, -np.inf).argmax(axis=1)
        gain = found[best] - heights[rows]
        rose = gain > 0
        points[rows[rose]], heights[rows[rose]] = trials[best][rose], found[best][rose]
        roots[rows] = axes / np.sqrt(sizes)[:, None]
        near = valid & ((along**2 / sizes).sum(axis=1) < _ARRIVED)
        smooth[rows] = near & (values[:, 0] > _LEAST_CURVATURE)
        is_level = valid & (sizes.min(axis=1) <= _LEAST_CURVATURE)
        active[rows] = (gain > _LEAST_GAIN) | (is_level & rose)
        for row in np.argsort(-heights):
            if smooth[row] and kept[row]:
                same = _is_on_slope_of(points[row], heights[row], roots[row], points, heights)
                same[row] = False
                kept, active = kept & ~same, active & ~same
    order = [row for row in np.argsort(-heights) if kept[row]]
    return [Mode(points[row], heights[row], roots[row], smooth[row]) for row in order]


def modes_beyond(log_density: LogDensity, mode: Mode) -> list[Mode]:
    """Other modes, from where the density rises again on this one's rays."""
    rays = mode.rays
    heights = log_density(rays.reshape(-1, len(mode.point))).reshape(len(rays), -1)
    rises = np.diff(heights) > 0.1
    starts = rays[:, 1:][rises][np.argsort(-heights[:, 1:][rises])[:_MOST_RISES]]
    ends = find_modes(log_density, starts, mode.root) if len(starts) else []
    return [end for end in ends if not mode.is_near(end.point)]


def heavy_modes(modes: Sequence[Mode]) -> list[int]:
    """The places of those that hold any mass, the heaviest first.

    A climb that stopped at an edge has no true scale, so it comes last, and sets the standard only
    if it is the highest.
    """
    top = max(modes, key=lambda mode: mode.height)
    most = max(mode.log_mass for mode in modes if mode.smooth or mode is top)
    order = sorted(range(len(modes)), key=lambda k: (not modes[k].smooth, -modes[k].log_mass))
    return [k for k in order if modes[k].log_mass > most + _NEGLIGIBLE][:MOST_MODES]


def far_peaks(
    heights_at: Callable[[Floats], Floats], middle: Floats, sd: Floats
) -> tuple[Floats, Floats]:
    """Where each of many scalar densities with a peak near 0 has another that matters, or else 0.

    Also by how much its log density is higher. They are scanned over six times `sd` to each side
    of `middle`. `heights_at` takes their values with a further, first axis.
    """
    points = middle + np.multiply.outer(_SCAN, sd + 0 * middle)
    heights, step = heights_at(points), points[1] - points[0]
    inner = heights[1:-1]
    is_peak = (inner > np.fmax(heights[:-2], heights[2:])) & (abs(points[1:-1]) > _FAR + step)
    if not is_peak.any():
        return 0 * step, 0 * step
    best = np.where(is_peak, inner, -np.inf).argmax(axis=0)
    peak = np.take_along_axis(points[1:-1], best[None], axis=0)[0]
    for _ in range(3):
        points, step = peak + np.multiply.outer(_ZOOM, step), step / 3
        heights = heights_at(points)
        peak = np.take_along_axis(points, heights.argmax(axis=0)[None], axis=0)[0]
    gain = heights.max(axis=0) - heights_at(0 * points[:1])[0]
    return np.where(is_peak.any(axis=0) & (gain > -_LOWEST_PEAK), peak, 0), gain


def local_roots(log_density: LogDensity, points: Floats, root: Floats) -> Floats:
    """For each point, the root of a covariance that has the curvature there."""
    heights, roots = log_density(points), np.tile(root, (len(points), 1, 1))
    axes, values, _ = _local_axes(log_density, points, heights, roots)
    return axes / np.sqrt(np.maximum(np.abs(values), _LEAST_CURVATURE / 100))[:, None]


def _local_axes(
    log_density: LogDensity, points: Floats, heights: Floats, roots: Floats
) -> tuple[Floats, Floats, Floats]:
    """The principal axes of the curvature, its size along each, and the slope, NaN at an edge."""
    slope, curvature = differences(log_density, points, heights, roots)
    valid = np.isfinite(curvature).all(axis=(1, 2))[:, None]
    values, axes = np.linalg.eigh(np.where(valid[..., None], curvature, np.eye(points.shape[1])))
    return roots @ axes, values, np.where(valid, (slope[:, None] @ axes)[:, 0], np.nan)


def differences(
    log_density: LogDensity, points: Floats, heights: Floats, roots: Floats
) -> tuple[Floats, Floats]:
    """The gradient and minus the Hessian, in units of each root's columns."""
    count, size = points.shape
    axes, (first, second) = np.eye(size), np.triu_indices(size, 1)
    stencil = np.concatenate([axes, -axes, axes[first] + axes[second]])
    step = np.maximum(1e-3, 1e-6 * np.sqrt(np.abs(heights)))[:, None]  # well above rounding
    nearby = points[:, None] + step[..., None] * (stencil @ roots.mT)
    rises = log_density(nearby.reshape(-1, size)).reshape(count, -1) - heights[:, None]
    ahead, behind, across = np.split(rises, [size, 2 * size], axis=1)
    curvature = (ahead + behind)[..., None] * axes
    curvature[:, first, second] = across - ahead[:, first] - ahead[:, second]
    curvature[:, second, first] = curvature[:, first, second]
    return (ahead - behind) / (2 * step), -curvature / step[..., None] ** 2


def _is_on_slope_of(
    mode: Floats, height: float, root: Floats, points: Floats, heights: Floats
) -> np.ndarray:
    """Near the mode, and about as far below it as its curvature says."""
    expected = (np.linalg.solve(root, (points - mode).T) ** 2).sum(axis=0) / 2
    return (expected < 2) & (np.abs(height - heights - expected) < 0.1 + expected / 3)
