"""The posterior of the shared parameters, with any effects integrated out, and its modes.

Each effect is integrated by adaptive Gauss-Hermite quadrature about its normal approximation
(Liu and Pierce 1994, Biometrika 81:624). One approximation does not serve two modes, so each mode
has maps of its own, and a point takes those of the nearest.

Crossed sets, and the waves of a random walk, are tied to each other by the data. They form one
Gaussian block: their maps are fitted at their joint mode, and their scores are correlated.

A map takes the log of the data's precision to be linear in the shared parameters. But that of a
variance se^2 + t^2 levels off as t falls, and so does a negative binomial's as its size grows. A
straight line would make the effects far too narrow there, and chains would seldom enter that tail.
So the maps read such a parameter through a table, its `warp`, in which that log is linear.
"""

from collections.abc import Sequence
from copy import copy
from functools import partial

import numpy as np

from jagsflow.core.arrays import Floats, Mask
from jagsflow.tuning.effects import Effects, LinkedEffects
from jagsflow.tuning.mixture import Mixture
from jagsflow.tuning.newton import positive_inverse
from jagsflow.tuning.optimise import Mode, find_modes, heavy_modes, modes_beyond
from jagsflow.tuning.proposals import LogDensity

type Maps = list[Effects]  # every set, fitted about one mode

MOST_TIED = 200  # effects in a Gaussian block, whose every evaluation costs their square

_NUDGE = np.array([-0.05, 0.05])  # in scores, for a slope
_LONGEST_STEP = 4  # in scores, since Newton's method has no line search here
_MOST_STARTS = 8  # with effects, where each start is dear
_SETTLING = 5  # refits that a widened map needs
_WIDENINGS, _WIDENING, _STEP = 16, 3.0, 1e-3  # how often, and by how much a log precision falls
_KNOTS = np.sinh(np.linspace(-2.8, 2.8, 15))  # of a warp, from the mode, on a log or logit scale
_LEVEL = 0.02  # a slope that is as good as none
_SETTLED = 0.5  # a gain in log density from a refit
_SAME_MAP = 2.0  # a gain in log density under which a point needs no maps of its own


class Marginal:
    """Of a `joint` log density of `size` columns: the `local` ones are effects, the rest `shared`.

    Each set of `effects` comes after those that its prior depends on. Once it has climbed, it has
    `modes`, the heaviest first, and a `mixture` with a component for each. The `scales` are the
    columns that may need `warps`, which hold knots and values by the place among the shared.
    """

    mixture: Mixture

    def __init__(self, joint: LogDensity, size: int, effects: Maps, scales: Mask) -> None:
        self._joint, self._size, self.effects, self._scales = joint, size, effects, scales
        self.warps: dict[int, tuple[Floats, Floats]] = {}
        self.local = np.concatenate([np.empty(0, int), *(each.columns for each in effects)])
        self.shared = np.setdiff1d(np.arange(size), self.local)
        # Only the largest set: each would make up for the same misfit, which would count twice.
        plain = [each for each in effects if not isinstance(each, LinkedEffects)]
        self._by_quadrature = sorted(plain, key=lambda each: len(each.columns))[-1:]
        self.is_tied = effects != self._by_quadrature and len(self.local) <= MOST_TIED
        self.modes: list[Mode] = []
        self.maps: list[Maps] = []  # for each mode, if there are effects
        self.peaks = 0  # the modes, and those with too little mass to keep, which can trap a chain

    def __call__(self, shared: Floats, maps: Maps | None = None) -> Floats:
        """The log density, with the effects integrated out roughly."""
        u, means, log_sds = self.placed(shared, maps=maps)
        logs = self._joint(u) + log_sds.sum(axis=1)
        for each in self._by_quadrature:
            at = np.s_[:, each.columns]
            logs = logs + each.log_integrals(u, means[at], log_sds[at]).sum(axis=1)
        return np.where(np.isfinite(logs), logs, -np.inf)

    def placed(
        self, shared: Floats, scores: Floats | None = None, maps: Maps | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """Every column, with the effects at their `scores`, and the effects' means and log sds.

        By default each point takes the `maps` of the nearest mode.
        """
        u, means, log_sds = np.zeros((3, len(shared), self._size))
        u[:, self.shared] = shared
        offsets = np.zeros_like(u)
        offsets[:, self.local] = 0 if scores is None else scores
        for k, each in enumerate(self.effects):
            at = np.s_[:, each.columns]
            means[at], log_sds[at] = self.normal(k, u, maps)
            log_sds[at] = np.where(log_sds[at] > each.least_log_sd, log_sds[at], np.nan)
            u[at] = means[at] + np.exp(log_sds[at]) * offsets[at]
        return u, means, log_sds

    def normal(self, k: int, u: Floats, maps: Maps | None = None) -> tuple[Floats, Floats]:
        """The means and the log sds of a set of effects, by default by the nearest mode's map."""
        warped = self._warped(shared := u[:, self.shared])
        if maps or len(self.maps) == 1:
            return (maps or self.maps[0])[k].normal(warped, u)
        found = np.empty((2, len(u), len(self.effects[k].columns)))
        for mode in np.unique(nearest := self.mixture.nearest(shared)):
            own = nearest == mode
            found[:, own] = self.maps[mode][k].normal(warped[own], u[own])
        return found[0], found[1]

    def refit(self, maps: Maps, point: Floats, root: Floats) -> None:
        """Fit the maps at the point, and a step to each side along each column of `root`."""
        shared = np.vstack([point, point + root.T, point - root.T])
        u = self._towards_joint_mode(shared, maps) if self.is_tied else None
        for each in maps:
            each.refit(self._warped(shared), self.placed(shared, maps=maps)[0] if u is None else u)

    def climb(self, starts: Floats) -> None:
        """Without effects: add the modes that lie uphill from the starts, and any beyond those."""
        if ends := find_modes(self, np.vstack([*(mode.point for mode in self.modes), starts])):
            beyond = modes_beyond(self, ends[0])
            ends += [each for each in beyond if not any(end.is_near(each.point) for end in ends)]
            self.peaks = max(self.peaks, sum(end.smooth for end in ends))
            self._keep(ends)

    @np.errstate(all="ignore")
    def climb_with_effects(self, u: Floats, starts: Floats, mirrors: Sequence[Floats]) -> None:
        """From the middle of the draws `u`, then that mode's mirror images, and then the starts.

        A start that the maps in hand do not suit gets its own, and may lead to another mode.
        """
        for each in self.effects:
            each.reset(u, self.shared)
        point, root = u[:, self.shared].mean(axis=0), np.diag(u[:, self.shared].std(axis=0) + 1e-9)
        maps = [copy(each) for each in self.effects]
        self._add(maps, self._widened(maps, point, root / 10), root)
        if self.modes:
            self._fit_warps()
            images, root = [self.modes[0].point], self.modes[0].root
            for signs in mirrors:
                images = [*images, *(signs * each for each in images)][:_MOST_STARTS]
            ends = modes_beyond(self, self.modes[0])
            starts = np.vstack([*images, starts, *(end.point for end in ends if end.smooth)])
        for start in starts[: 1 + _MOST_STARTS, None]:
            if self._is_known(start[0]):
                continue
            maps = [each.widened() for each in self.effects]
            for _ in range(_SETTLING):
                self.refit(maps, start[0], root[:, :0])
            if self.modes and not self(start, maps)[0] > self(start)[0] + _SAME_MAP:
                ends = find_modes(self, start, root)
                if not ends or self._is_known(ends[0].point):
                    continue
            self._add(maps, start[0], root)

    def _fit_warps(self) -> None:
        """Each has the value and the slope of its parameter at the mode, so the maps still hold."""
        centre, _, log_sds = self.placed(self.modes[0].point[None])
        for place in np.flatnonzero(self._scales[self.shared]).tolist():
            u, column, middle = centre.repeat(len(_KNOTS), 0), self.shared[place], len(_KNOTS) // 2
            knots = u[:, column] = u[:, column] + _KNOTS
            by_set = [each.information(u, log_sds[:, each.columns]) for each in self.effects]
            logs: Floats = np.log(np.sum(by_set, axis=0))
            slopes = np.gradient(logs, _KNOTS)
            ratios = slopes / slopes[middle]
            if abs(slopes[middle]) > _LEVEL > abs(ratios[[0, -1]]).min() and ratios.min() > -_LEVEL:
                self.warps[place] = knots, knots[middle] + (logs - logs[middle]) / slopes[middle]

    def _warped(self, shared: Floats) -> Floats:
        warped = shared.copy()
        for place, table in self.warps.items():
            warped[:, place] = np.interp(shared[:, place], *table)
        return warped

    def _towards_joint_mode(self, shared: Floats, maps: Maps) -> Floats:
        """Points with the effects a Newton step from their means, by the first one's curvature."""
        u, _, log_sds = self.placed(shared, maps=maps)
        sds = np.exp(log_sds[0, self.local])
        points = np.vstack([u, u[0] + np.eye(self._size)[self.local] * sds[:, None] * _NUDGE[1]])
        sides = [
            e.conditional(points, points[:, e.columns], log_sds[:1, e.columns], _NUDGE)
            for e in maps
        ]
        slopes = np.diff(np.dstack(sides), axis=0)[0] / np.ptp(_NUDGE)
        bends = (slopes[0] - slopes[len(u) :]) / _NUDGE[1]
        steps = np.nan_to_num(slopes[: len(u)] @ positive_inverse((bends + bends.T) / 2))
        u[:, self.local] += sds * steps.clip(-_LONGEST_STEP, _LONGEST_STEP)
        return u

    def _keep(self, modes: list[Mode], maps: Sequence[Maps] = ()) -> None:
        order = heavy_modes(modes)
        self.modes, self.maps = [modes[k] for k in order], [maps[k] for k in order if maps]
        self.mixture = Mixture.of(self.modes)

    def _widened(self, maps: Maps, point: Floats, root: Floats) -> Floats:
        """Refit at the point, or with wider priors for any effects whose data it hides. Returns it.

        A map that is fitted blind is wrong wherever the prior is wider.
        """
        axes = np.vstack([np.zeros(len(point)), np.eye(len(point)) * _STEP])
        for _ in range(_WIDENINGS):
            self.refit(maps, point, root)
            u = self.placed(point + axes, maps=maps)[0]
            logs = sum((e.log_precisions(u) for e in maps if e.is_blind), np.zeros(len(u)))
            if not (slope := (logs[1:] - logs[0]) / _STEP) @ slope > _STEP:
                break
            point = point - _WIDENING * slope / (slope @ slope)
        return point

    def _add(self, maps: Maps, point: Floats, root: Floats) -> None:
        """Fit the maps and their mode in turn, twice or until that gains little."""
        self.refit(maps, point, root / 10)
        for turn in range(_SETTLING):
            if not (ends := find_modes(partial(self, maps=maps), point[None], root)):
                return
            point, root = ends[0].point, ends[0].root
            self.refit(maps, self._widened(maps, point, root), root)
            mode = ends[0]._replace(height=self(point[None], maps)[0])
            if turn and not mode.height > ends[0].height + _SETTLED:
                break
        if (mode.smooth or not self.modes) and not self._is_known(point):
            self.peaks += 1
            self._keep([*self.modes, mode], [*self.maps, maps])

    def _is_known(self, point: Floats) -> bool:
        return any(mode.is_near(point) for mode in self.modes)
