"""The posterior of the parameters that are not effects: its modes, and where its mass lies."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property, partial

import numpy as np

from jagsflow.bugs.program import Region
from jagsflow.core.arrays import Floats
from jagsflow.core.notes import Caution
from jagsflow.own.graph.replay import Replay
from jagsflow.own.graph.terms import Selection, Unresolved
from jagsflow.own.tuning.effects import Effects, find_effects
from jagsflow.own.tuning.starts import Searched, searched_starts
from jagsflow.own.tuning.target import Target
from jagsflow.tuning.exploration import Exploration, explore
from jagsflow.tuning.mixture import Mixture
from jagsflow.tuning.optimise import Mode, find_modes, modes_beyond

type Maps = list[Effects]  # every set, fitted about one mode

_MOST_SHARED = 40
_MOST_MODES, _MOST_STARTS = 24, 8  # the second with effects, where each start is dear
_NEGLIGIBLE = np.log(1e-5)  # of the mass
_CALL = 3e5  # the cost of the density, at any number of points
_EFFORT = 3e7  # for a round of exploration, where the least will not do
_POINTS = 500, 1500  # in a round
_SAME_MAP = 2.0  # a gain in log density under which a point needs no maps of its own
_MOST_NAMED = 24  # monitored values that regions and cautions speak of


class Marginal:
    """`shared` and `local` are places among the target's cells, and the local ones are effects.

    Call `search`, then `climb`, before asking for more. `fitting_cost` is what exploring takes at
    best. `charge` is told the cost of each step, and may raise to stop it.
    """

    def __init__(self, target: Target, seed: int) -> None:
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
        self.has_traps = False
        self._rng = np.random.default_rng([seed, 2])
        density, size = target.density, len(self.shared)
        rows = len(density.counts) + sum(step.target.size for step in density.replay.steps) / 3
        each = (40 * rows + 300) * (1 + 4 * len(self.effects))  # a point, in nanoseconds
        self._point_cost = each + 600 * size  # with its share of the exploration's arithmetic
        self._points = int(np.clip(_EFFORT / each, *_POINTS))
        climb = 10 * (size**2 / 2 + 2 * size + 14)
        calls = 5e6 * (len(density.terms) + len(density.replay.steps)) * (1 + 3 * len(self.effects))
        self.fitting_cost = each * (4 * climb + 2 * self._points + 100 * size) + calls / 3

    def search(self, states: Floats) -> None:
        """`states` are some chains' initial values of every cell."""
        self.searched: Searched = searched_starts(
            self.target, self.effects, self.shared, states, self._rng
        )

    @property
    def must_climb(self) -> bool:
        """With effects that is dear, and is left out if all the islands came to one place."""
        return self.searched.scattered or not self.effects

    def climb(self, x: Floats) -> None:
        """Find the modes. `x` are more values of the parameters: initial ones, or a pilot's."""
        u = self.target.unbounded(x)
        if not len(u := u[np.isfinite(u).all(axis=1)]):
            raise Unresolved("its initial values lie on their bounds")
        if self.effects:
            self._climb_with_effects(u)
        else:
            ends = find_modes(self, np.vstack([self.searched.starts, u[:4]]))
            beyond = modes_beyond(self, ends[0]) if ends else []
            self._keep(ends + [b for b in beyond if not any(e.is_near(b.point) for e in ends)])
            # A chain can be trapped at a mode that holds no mass.
            self.has_traps = self.searched.scattered or sum(end.smooth for end in ends) > 1
        if not self.modes:
            raise Unresolved("its posterior has no mode")

    @property
    def is_awkward(self) -> bool:
        """Whether JAGS's own samplers may miss some of it."""
        return len(self.modes) > 1 or self.has_traps

    @cached_property
    def mixture(self) -> Mixture:
        """A component for each mode."""
        return Mixture.of(self.modes)

    @cached_property
    def exploration(self) -> Exploration | None:
        witnesses = self._rng.permutation(self.searched.witnesses)[: self._points]
        return explore(self, self.mixture, witnesses, self._points, self._rng)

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
        found, nearest = (
            np.empty((2, len(u), len(self.effects[k].columns))),
            self.mixture.nearest(shared),
        )
        for mode in np.unique(nearest):
            own = nearest == mode
            found[:, own] = self.maps[mode][k].normal(shared[own], u[own])
        return found[0], found[1]

    def refit(self, maps: Maps, point: Floats, root: Floats) -> None:
        shared = np.vstack([point, point + root.T, point - root.T])
        for each in maps:
            each.refit(shared, self.placed(shared, maps=maps)[0])

    def findings(self, monitored: Sequence[str]) -> tuple[tuple[Region, ...], list[Caution]]:
        """Where chains must take the `monitored` variables, and a caution that names any modes."""
        with suppress(Unresolved):
            if found := self.exploration:
                values = partial(self._monitored_values, monitored)
                # With effects the density is rough, and only a whole mode's mass can be trusted.
                regions = found.regions(self.mixture if self.effects else found.mixture, values)
                remedy = "Rule one out with a prior or a constraint, unless both make sense."
                modes = found.described(self.mixture, values)
                return tuple(regions), [Caution(f"{modes} {remedy}", "modes")] if modes else []
        return (), []

    def _monitored_values(self, monitored: Sequence[str], shared: Floats) -> dict[str, Floats]:
        """Of some cells that the parameters settle, those that no effect touches first."""
        target, graph = self.target, self.target.graph
        others = graph.downstream(graph.free & ~graph.marking(target.cells)) | graph.unknown
        asked = graph.marking(*(graph.cells[name] for name in monitored))
        cells = np.flatnonzero(asked & ~others & ~graph.fixed)
        is_local = graph.downstream(graph.marking(target.cells[self.local]))[cells]
        sizes = np.zeros(len(asked))
        for each in graph.cells.values():
            sizes[each] = each.size
        cells = cells[np.lexsort([sizes[cells], is_local])][:_MOST_NAMED]
        replay = Replay(graph, [Selection(cells)])
        scores = np.random.default_rng(0).standard_normal((len(shared), len(self.local)))
        x = target.values(self.placed(shared, scores)[0])[:, np.isin(target.cells, replay.cells)]
        values = np.vstack([states[cells] for states in replay.chunks(x, 0)])
        return dict(zip(map(graph.label, cells), values.T, strict=True))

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

    def _climb_with_effects(self, u: Floats) -> None:
        """A start that the maps in hand do not suit gets its own, and may lead to another mode."""
        for each in self.effects:
            each.reset(u, self.shared)
        point, root = u[:, self.shared].mean(axis=0), np.diag(u[:, self.shared].std(axis=0) + 1e-9)
        self._add([copy(each) for each in self.effects], point, root)
        starts = self.searched.starts
        if self.modes:
            root = self.modes[0].root
            images = [self.modes[0].point]
            for signs in self.searched.mirrors:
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

    def _add(self, maps: Maps, point: Floats, root: Floats) -> None:
        """Fit the maps and their mode in turn."""
        self.refit(maps, point, root / 10)
        self.refit(maps, point, root / 10)
        for _ in range(2):
            if not (ends := find_modes(partial(self, maps=maps), point[None], root)):
                return
            point, root = ends[0].point, ends[0].root
            self.refit(maps, point, root)
            self.refit(maps, point, root)
        mode = ends[0]._replace(height=self(point[None], maps)[0])
        if (mode.smooth or not self.modes) and not self._is_known(point):
            self.has_traps |= bool(self.modes)
            self._keep([*self.modes, mode], [*self.maps, maps])

    def _is_known(self, point: Floats) -> bool:
        return any(mode.is_near(point) for mode in self.modes)
