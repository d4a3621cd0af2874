"""The posterior of the parameters that are not effects, and its modes."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property, partial

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.own.graph.terms import Unresolved
from jagsflow.own.tuning.effects import Effects, find_effects
from jagsflow.own.tuning.target import Target
from jagsflow.tuning.mixture import Mixture
from jagsflow.tuning.optimise import Mode, find_modes, modes_beyond

type Maps = list[Effects]  # every set, fitted about one mode

_MOST_SHARED = 40
_MOST_MODES, _MOST_STARTS = 24, 8  # the second with effects, where each start is dear
_NEGLIGIBLE = np.log(1e-5)  # of the mass
_CALL = 3e5  # the cost of the density, at any number of points
_EFFORT = 3e7  # for a round of exploration, where the least will not do
_POINTS = 500, 1500  # in a round
_WIDENINGS, _WIDENING, _STEP = 16, 3.0, 1e-3  # how often, and by how much a log precision falls
_SAME_MAP = 2.0  # a gain in log density under which a point needs no maps of its own


class Marginal:
    """`shared` and `local` are places among the target's cells, and the local ones are effects.

    `fitting_cost` is what exploring it takes at best, with so many `points` a round. `charge` is
    told the cost of each step, and may raise to stop it.
    """

    def __init__(self, target: Target) -> None:
        self.target, self.effects = target, find_effects(target)
        if sum(len(each.columns) for each in self.effects) == len(target.cells):
            self.effects = []
        self.local = np.concatenate([np.empty(0, int), *(each.columns for each in self.effects)])
        self.shared = np.setdiff1d(np.arange(len(target.cells)), self.local)
        if not 0 < len(self.shared) <= _MOST_SHARED:
            raise Unresolved("its parameters do not suit a block update")
        self.charge: Callable[[float], None] = lambda _: None
        self.modes: list[Mode] = []
        self.maps: list[Maps] = []  # for each mode, if there are effects
        self.peaks = 0  # the modes, and those with too little mass to keep, which can trap a chain
        density, size = target.density, len(self.shared)
        rows = len(density.counts) + sum(step.target.size for step in density.replay.steps) / 3
        each = (40 * rows + 300) * (1 + 4 * len(self.effects))  # a point, in nanoseconds
        self._point_cost = each + 600 * size  # with its share of the exploration's arithmetic
        self.points = int(np.clip(_EFFORT / each, *_POINTS))
        climb = 10 * (size**2 / 2 + 2 * size + 14)
        calls = 5e6 * (len(density.terms) + len(density.replay.steps)) * (1 + 3 * len(self.effects))
        self.fitting_cost = each * (4 * climb + 2 * self.points + 100 * size) + calls / 3

    @cached_property
    def mixture(self) -> Mixture:
        """A component for each mode."""
        return Mixture.of(self.modes)

    def __call__(self, shared: Floats, maps: Maps | None = None) -> Floats:
        """The log density, with the effects integrated out roughly."""
        self.charge(_CALL + len(shared) * self._point_cost)
        u, means, log_sds = self.placed(shared, maps=maps)
        logs = self.target.log_density(u) + log_sds.sum(axis=1)
        for each in self.effects:
            at = np.s_[:, each.columns]
            logs = logs + each.log_integrals(u, means[at], log_sds[at]).sum(axis=1)
        return np.where(np.isfinite(logs), logs, -np.inf)

    def placed(
        self, shared: Floats, scores: Floats | None = None, maps: Maps | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """Every parameter on its unbounded scale, with the effects' means and log sds.

        By default each point takes the `maps` of the nearest mode.
        """
        u, means, log_sds = np.zeros((3, len(shared), len(self.target.cells)))
        u[:, self.shared] = shared
        offsets = np.zeros_like(u)
        offsets[:, self.local] = 0 if scores is None else scores
        for k, each in enumerate(self.effects):
            at = np.s_[:, each.columns]
            means[at], log_sds[at] = maps[k].normal(shared, u) if maps else self.normal(k, u)
            log_sds[at] = np.where(log_sds[at] > each.least_log_sd, log_sds[at], np.nan)
            u[at] = means[at] + np.exp(log_sds[at]) * offsets[at]
        return u, means, log_sds

    def normal(self, k: int, u: Floats) -> tuple[Floats, Floats]:
        """The means and the log sds of a set of effects, by the map of the nearest mode."""
        shared = u[:, self.shared]
        if len(self.maps) == 1:
            return self.maps[0][k].normal(shared, u)
        found = np.empty((2, len(u), len(self.effects[k].columns)))
        for mode in np.unique(nearest := self.mixture.nearest(shared)):
            own = nearest == mode
            found[:, own] = self.maps[mode][k].normal(shared[own], u[own])
        return found[0], found[1]

    def refit(self, maps: Maps, point: Floats, root: Floats) -> None:
        shared = np.vstack([point, point + root.T, point - root.T])
        for each in maps:
            each.refit(shared, self.placed(shared, maps=maps)[0])

    def climb(self, starts: Floats) -> None:
        """Without effects: add the modes that lie uphill from the starts, and any beyond those."""
        if ends := find_modes(self, np.vstack([*(mode.point for mode in self.modes), starts])):
            beyond = modes_beyond(self, ends[0])
            ends += [each for each in beyond if not any(end.is_near(each.point) for end in ends)]
            self.peaks = max(self.peaks, sum(end.smooth for end in ends))
            self._keep(ends)

    def climb_with_effects(self, u: Floats, starts: Floats, mirrors: Sequence[Floats]) -> None:
        """From the middle of the draws `u`, then that mode's mirror images, and then the starts.

        A start that the maps in hand do not suit gets its own, and may lead to another mode.
        """
        for each in self.effects:
            each.reset(u, self.shared)
        point, root = u[:, self.shared].mean(axis=0), np.diag(u[:, self.shared].std(axis=0) + 1e-9)
        maps = [copy(each) for each in self.effects]
        self._add(maps, self._widened(maps, point, root), root)
        if self.modes:
            images, root = [self.modes[0].point], self.modes[0].root
            for signs in mirrors:
                images = [*images, *(signs * each for each in images)][:_MOST_STARTS]
            ends = modes_beyond(self, self.modes[0])
            starts = np.vstack([*images, starts, *(end.point for end in ends if end.smooth)])
        for start in starts[: 1 + _MOST_STARTS, None]:
            if self._is_known(start[0]):
                continue
            maps = [each.widened() for each in self.effects]
            for _ in range(Effects.SETTLING):
                self.refit(maps, start[0], root[:, :0])
            if self.modes and not self(start, maps)[0] > self(start)[0] + _SAME_MAP:
                ends = find_modes(self, start, root)
                if not ends or self._is_known(ends[0].point):
                    continue
            self._add(maps, start[0], root)

    def _keep(self, modes: list[Mode], maps: list[Maps] | None = None) -> None:
        """Those that hold any mass, the heaviest first. A climb to an edge has no true scale."""
        if not modes:
            return
        top = max(modes, key=lambda mode: mode.height)
        most = max(mode.log_mass for mode in modes if mode.smooth or mode is top)
        order = sorted(range(len(modes)), key=lambda k: (not modes[k].smooth, -modes[k].log_mass))
        order = [k for k in order if modes[k].log_mass > most + _NEGLIGIBLE][:_MOST_MODES]
        self.modes, self.maps = [modes[k] for k in order], [maps[k] for k in order] if maps else []
        vars(self).pop("mixture", None)

    def _widened(self, maps: Maps, point: Floats, root: Floats) -> Floats:
        """The point, with wider priors for any effects whose data it hides from their maps."""
        axes = np.vstack([np.zeros(len(point)), np.eye(len(point)) * _STEP])
        for _ in range(_WIDENINGS):
            self.refit(maps, point, root / 10)
            u = self.placed(point + axes, maps=maps)[0]
            logs = sum((e.log_precisions(u) for e in maps if e.is_blind), np.zeros(len(u)))
            if not (slope := (logs[1:] - logs[0]) / _STEP) @ slope > _STEP:
                break
            point = point - _WIDENING * slope / (slope @ slope)
        return point

    def _add(self, maps: Maps, point: Floats, root: Floats) -> None:
        """Fit the maps and their mode in turn."""
        self.refit(maps, point, root / 10)
        for _ in range(2):
            if not (ends := find_modes(partial(self, maps=maps), point[None], root)):
                return
            point, root = ends[0].point, ends[0].root
            self.refit(maps, point, root)
            self.refit(maps, point, root)
        mode = ends[0]._replace(height=self(point[None], maps)[0])
        if (mode.smooth or not self.modes) and not self._is_known(point):
            self.peaks += 1
            self._keep([*self.modes, mode], [*self.maps, maps])

    def _is_known(self, point: Floats) -> bool:
        return any(mode.is_near(point) for mode in self.modes)
