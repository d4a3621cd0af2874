"""How much mass lies where: adaptive importance sampling from a mixture.

The mixture begins with a component at each mode. Each round samples it, fits it again, and adds
components at the points that it proposes far too seldom (Raftery and Bao 2010, Biometrics
66:1162): its own, and the witnesses of the search. That follows ridges, plateaus and long tails.
Every point is weighed against all rounds' mixtures together (Cornuet et al. 2012, Scandinavian
Journal of Statistics 39:798).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jagsflow.bugs.program import Region
from jagsflow.core.arrays import Floats, quantiles
from jagsflow.tuning.mixture import Mixture
from jagsflow.tuning.optimise import local_roots
from jagsflow.tuning.proposals import LogDensity, Proposals

type Values = Callable[[Floats], dict[str, Floats]]  # by name, one for each point

MOST_EXPLORED = 12  # coordinates, past which rounds are dear and seldom settle
_ROUNDS = 16, 8  # up to so many coordinates, and past them
_MOST_COMPONENTS = 64  # JAGS computes them all at every proposal
_ADDED_A_ROUND, _AT_THE_FRONTIER = 8, 2  # components, and of those, at the outermost points
_BLENDS = 300  # random ones, since there are as many as the cube of the modes
_FITTED_POINTS = 2000  # enough to know a share to about 1%
_FITTING_STEPS = 2  # of EM in a round: more would fit its points' noise
_SELDOM = 10  # times less often than the posterior would have it, a point gets a component
_RARELY = 50  # the same, at which a chain would miss a point or stick there
_MOST_UNCOVERED = 1e-3  # of the mass
_BEYOND = 1e-3  # of the mass, past the outermost points
_GROWTH = 1.15  # in a round, of the span between them, under which a ridge has been followed
_NEARLY_NORMAL = 3.0  # the most that a first round's weights exceed their mean, if it is enough
_NEGLIGIBLE = 1e-5  # of the mass
_LEAST_SHARE = 0.01  # of a region: a converged run has about ten effective draws in it
_LEAST_SIDE = 0.1  # of a region that no one part vouches for
_LEAST_EFFECTIVE = 15  # points, to vouch for a region
_QUARTILES = 0.25, 0.5, 0.75
_SEPARATE = 1.5  # two modes' medians are, at so many times the sum of their interquartile ranges
_INSIDE = 0.02, 0.98  # the quantiles that bound a region


class Weighted(NamedTuple):
    """`weights` add up to 1, and `log_densities` are normalised."""

    points: Floats
    weights: Floats
    log_densities: Floats

    @property
    def effective(self) -> float:
        """Kish's effective number of points, 1 / sum(weights^2)."""
        return float(1 / (self.weights @ self.weights))

    @property
    def outermost(self) -> np.ndarray:
        """The places of the points at which each coordinate's mass ends: (side, coordinate)."""
        order = np.argsort(self.points, axis=0)
        below = self.weights[order].cumsum(axis=0)
        ranks = [(below < share).sum(axis=0) for share in (_BEYOND, 1 - _BEYOND)]
        return np.take_along_axis(order, np.array(ranks), axis=0)

    def places(self, count: int) -> np.ndarray:
        """Of so many points of equal weight, with repeats."""
        return np.searchsorted(self.weights.cumsum()[:-1], (np.arange(count) + 0.5) / count)

    def resampled(self, count: int) -> Floats:
        """So many points of equal weight, by systematic resampling."""
        return self.points[self.places(count)]


@dataclass(frozen=True, eq=False)
class Exploration:
    """If it has `settled`, the `mixture` reaches all the mass that was found."""

    mixture: Mixture
    sample: Weighted
    settled: bool

    def is_covered_by(self, proposals: Proposals, z: Floats, log_jacobians: Floats | float) -> bool:
        """Whether they leave out next to no mass. `z` are the sample's points in their terms."""
        logs = self.sample.log_densities + log_jacobians - proposals.log_density(z)
        # With several blocks, a point is reached one block at a time.
        rare = ~(logs < np.log(_RARELY) * len(proposals.sizes) ** 0.5)
        return bool(self.sample.weights @ rare < _MOST_UNCOVERED)

    def regions(self, parts: Mixture, values_at: Values) -> Iterator[Region]:
        """Where each of the `parts` that holds some mass puts each named value.

        Also to either side, since one part's range can lie within another's.
        """
        names, values, held = self._by_part(parts, values_at)
        for own in held:
            ends = quantiles(values[:, own], _INSIDE)
            ends += (1e-9 * abs(ends) + 1e-12) * [-1, 1]  # JAGS rounds differently
            for name, each, (low, high) in zip(names, values, ends.tolist(), strict=True):
                below, above = float((each < low).mean()), float((each > high).mean())
                yield Region(name, low, high, 1 - below - above)
                sides = Region(name, -np.inf, low, below), Region(name, high, np.inf, above)
                yield from (side for side in sides if side.share > _LEAST_SIDE)

    def described(self, modes: Mixture, values_at: Values) -> str | None:
        """A sentence that names the `modes`, if two that hold some mass differ in a value."""
        names, values, held = self._by_part(modes, values_at)
        if len(held) < 2 or not names:
            return None
        held.sort(key=lambda own: -own.sum())
        low, middle, high = np.array([quantiles(values[:, own], _QUARTILES) for own in held]).T
        widths = (high - low)[:, :1] + (high - low)[:, 1:]
        gaps = np.nan_to_num(abs(middle[:, 1:] - middle[:, :1]) / (widths + 1e-300))
        if not (gaps[at := gaps.max(axis=1).argmax()] > _SEPARATE).any():
            return None
        places = [
            f"near {middle[at, k]:.4g} in {own.mean():.0%}"
            for k, own in enumerate(held)
            if not k or gaps[at, k - 1] > _SEPARATE
        ]
        listed = f"{', '.join(places[:-1])} and {places[-1]}"
        return f"The posterior has more than one mode: {names[at]} is {listed} of it."

    @np.errstate(all="ignore")
    def _by_part(
        self, parts: Mixture, values_at: Values
    ) -> tuple[list[str], Floats, list[np.ndarray]]:
        """The values at points of equal weight, and which points each trusted part holds."""
        sample, places = self.sample, self.sample.places(_FITTED_POINTS)
        values = values_at(sample.points[places])
        values = {name: each for name, each in values.items() if np.isfinite(each).all()}
        part = parts.nearest(sample.points)
        mass, squares = (np.bincount(part, sample.weights**power) for power in (1, 2))
        trusted = np.flatnonzero((mass > _LEAST_SHARE) & (mass**2 > _LEAST_EFFECTIVE * squares))
        table = np.reshape([*values.values()], (len(values), len(places)))
        return list(values), table, [part[places] == k for k in trusted]


@np.errstate(all="ignore")
def explore(
    log_density: LogDensity,
    mixture: Mixture,
    witnesses: Floats,
    count: int,
    rng: np.random.Generator,
) -> Exploration | None:
    """Each round takes `count` points. None if the density is 0 at all of them."""
    used, ends = list[Mixture](), np.zeros((2, mixture.size))
    witnesses, rounds = rng.permutation(witnesses)[:count], _ROUNDS[mixture.size > MOST_EXPLORED]
    if len(mixture) > 2:  # modes that differ in separate coordinates also have their blends
        first, second, third = mixture.centres[rng.integers(len(mixture), size=(3, _BLENDS))]
        witnesses = np.vstack([witnesses, np.unique(first + second - third, axis=0)])
    # The witnesses come first, and have no weight.
    points, heights = witnesses, log_density(witnesses) if len(witnesses) else np.empty(0)
    proposed = np.full(len(points), np.inf)
    for done in range(rounds):
        added = mixture.draw(count, rng)
        earlier = np.logaddexp.reduce(
            [np.full(count, -np.inf), *(m.log_density(added) for m in used)]
        )
        points, heights = np.vstack([points, added]), np.append(heights, log_density(added))
        latest = mixture.log_density(points)
        proposed = np.logaddexp(np.append(proposed, earlier), latest)
        used.append(mixture)
        logs = np.fmax(heights - proposed, -np.inf)
        if not np.isfinite(total := np.logaddexp.reduce(logs)):
            return None
        sample = Weighted(points, np.exp(logs - total), heights - total + np.log(count))
        ratios = np.fmax(sample.log_densities - latest, -np.inf)
        before, ends = ends, sample.points[sample.outermost].diagonal(0, -2, -1)
        is_normal = not done and sample.weights.max() * count < _NEARLY_NORMAL
        settled = bool(
            (is_normal or (np.diff(ends, axis=0) < _GROWTH * np.diff(before, axis=0)).all())
            and sample.weights @ (ratios > np.log(_SELDOM)) < _MOST_UNCOVERED
            and ratios[: len(witnesses)].max(initial=0) < np.log(_RARELY)
        )
        if settled or done + 1 == rounds:
            break
        mixture = _extended(_refitted(mixture, sample), log_density, sample)
    mixture = _refitted(mixture, sample)
    return Exploration(mixture[mixture.masses > _NEGLIGIBLE], sample, settled)


def _refitted(mixture: Mixture, sample: Weighted) -> Mixture:
    """To points picked by the root of their weights, which keeps some for each small component."""
    odds = np.sqrt(sample.weights)
    places, repeats = np.unique(
        sample._replace(weights=odds / odds.sum()).places(_FITTED_POINTS), return_counts=True
    )
    weights = odds[places] * repeats
    for _ in range(_FITTING_STEPS):
        mixture = mixture.refitted(sample.points[places], weights / weights.sum())
    return mixture


def _extended(mixture: Mixture, log_density: LogDensity, sample: Weighted) -> Mixture:
    """With components at the points that it proposes least, shaped by the curvature there.

    The first are among the outermost, from which a ridge may run on.
    """
    mixture = mixture[np.argsort(-mixture.masses)[: _MOST_COMPONENTS - _ADDED_A_ROUND]]
    ratios = np.fmax(sample.log_densities - mixture.log_density(sample.points), -np.inf)
    outermost, seldom = sample.outermost.ravel(), np.flatnonzero(ratios > np.log(_SELDOM) - 1)
    for k in range(_ADDED_A_ROUND):
        places = outermost if k < _AT_THE_FRONTIER else seldom
        ratios = sample.log_densities[places] - mixture.log_density(sample.points[places])
        if places is seldom and not ratios.max(initial=0) > np.log(_SELDOM) - 1:
            break
        point = sample.points[places[ratios.argmax()]]
        root = mixture.roots[mixture.nearest(point[None])[0]]
        root = local_roots(log_density, point[None], root)[0]
        mixture = mixture.plus(point, root, 0.3 / (len(mixture) + _ADDED_A_ROUND))
    return mixture
