"""Starts off the plateaus of the likelihood, such as where a growth curve is already level.

A chain that starts there finds no slope to follow, and its error variance swells to fit.
"""

import numpy as np
from numpy.random import Generator

from jagsflow.core.arrays import Floats, Ints, Mask
from jagsflow.own.density.factors import Factors
from jagsflow.own.density.pointwise import LogDensities
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.terms import by_row, distinct_rows
from jagsflow.own.inits.repair import shifted
from jagsflow.tuning.optimise import find_modes

# Strides without bounds: none, then three far out to each side.
_PROBES = np.array([0.0, 5, 8, 12, -5, -8, -12])
_SCATTER = 10.0  # the most log density that a start may lie under its mode
_RIVAL = 2.0  # the most that a mode may lie under the highest, and still get chains
_CLIMBS = 24  # from random strides, since most of those on a plateau go nowhere
_MOST_GROUPS = 40  # a climb costs their square

type Group = tuple[Ints, Floats]  # cells that move together, and the two ends of their support


class Plateaus:
    """Raises Unresolved if the model's density cannot be evaluated."""

    def __init__(self, factors: Factors) -> None:
        self._factors, self.graph = factors, (graph := factors.graph)
        self._data = LogDensities(graph, factors.measured + factors.censored)
        self._dependent = graph.children(graph.free) & ~factors.integrated

    def leave(self, state: Floats, movable: Mask, rng: Generator) -> bool:
        """If the likelihood has a plateau, move to near a mode. If not, the state is spoilt."""
        graph, factors = self.graph, self._factors
        direct = graph.marking(self._data.replay.cells)
        state, movable = state[: len(direct)], movable[: len(direct)]  # less the conditions
        groups = self._groups(state, movable & direct)
        for cells, _ in groups:  # scattered effects would blur the fit
            middle = np.median(state[cells])
            spread = np.quantile(np.abs(state[cells] - middle), 0.4)
            state[cells] = middle + 0.1 * np.clip(state[cells] - middle, -spread, spread)
        level = np.array([self._has_plateau(state, group) for group in groups])
        if not level.any():
            return False
        # Effects move as one, free of their prior, and then its location follows them.
        top = factors.densities(factors.parameters & ~self._dependent)
        posterior = LogDensities(graph, factors.measured + factors.censored + top)
        strides = rng.uniform(-1, 1, (_CLIMBS, len(groups))) * np.where(level, _PROBES.max(), 2)
        _climb(state, groups, posterior, strides, rng)
        if groups := self._groups(state, movable & ~direct, unbounded=True):
            priors = LogDensities(graph, factors.densities(factors.parameters))
            _climb(state, groups, priors, np.zeros((1, len(groups))), rng)
        graph.evaluate(state)
        return True

    def _groups(self, state: Floats, movable: Mask, unbounded: bool = False) -> list[Group]:
        groups, ends = [], np.empty((2, len(state)))
        for plate in self.graph.holding(movable & ~self.graph.discrete):
            if plate.law:
                ends[:, plate.target] = plate.support_at(state)
                for cells in self._alike(plate):
                    cells = cells[movable[cells]]
                    if len(cells) and not (unbounded and np.isfinite(ends[:, cells]).any()):
                        groups.append((cells, ends[:, cells]))
        return groups[:_MOST_GROUPS]

    def _alike(self, plate: Plate) -> list[Ints]:
        """Each cell alone, or together the effects that share a prior."""
        rows = len(plate.target)
        if rows <= _MOST_GROUPS and not self._dependent[plate.target].any():
            return list(plate.target.reshape(-1, 1))
        first, kinds = distinct_rows(plate.arguments, rows, self.graph.twins)
        kinds *= 2 * len(first) <= rows
        return [cells for kind in set(kinds) for cells in by_row(plate.target)[kinds == kind].T]

    def _has_plateau(self, state: Floats, group: Group) -> bool:
        heights = _heights(state, [group], self._data, _PROBES[:, None])[0]
        relief = np.fmin(np.fmax.reduce(np.abs(heights - heights[0])), 100)
        sides = heights[1:].reshape(2, -1)
        return bool((np.ptp(sides, axis=1) < 1e-4 * relief).any())


def _climb(
    state: Floats, groups: list[Group], density: LogDensities, starts: Floats, rng: Generator
) -> None:
    """To a random point about any of the highest modes, so that the chains stay apart."""

    def log_density(strides: Floats) -> Floats:
        return np.add(*_heights(state, groups, density, strides))

    if modes := find_modes(log_density, starts):
        modes = [mode for mode in modes if mode.height >= modes[0].height - _RIVAL]
        mode = modes[rng.integers(len(modes))]
        scatter = np.clip(2 * mode.root @ rng.standard_normal(len(groups)), -1, 1)
        trials = mode.point + np.outer([1, 0.5, 0.2, 0], scatter)
        chosen = trials[np.argmax(log_density(trials) > mode.height - _SCATTER)]
        for (cells, ends), stride in zip(groups, chosen, strict=True):
            state[cells] = shifted(state[cells], stride, ends[0], ends[1])


def _heights(
    state: Floats, groups: list[Group], density: LogDensities, strides: Floats
) -> tuple[Floats, Floats]:
    """The log density after each row of strides, and the log Jacobian of the single cells."""
    cells, ends = (np.concatenate(part, axis=-1) for part in zip(*groups, strict=True))
    sizes = np.array([len(members) for members, _ in groups])
    values = shifted(state[cells], strides.repeat(sizes, axis=1), ends[0], ends[1])
    gaps = np.log(np.abs(values[:, None] - ends))
    jacobian = np.where(np.isfinite(ends) & (sizes == 1).repeat(sizes), gaps, 0).sum(axis=(1, 2))
    draws = np.tile(state[density.replay.cells], (len(strides), 1))
    _, there, here = np.intersect1d(density.replay.cells, cells, return_indices=True)
    draws[:, there] = values[:, here]
    heights = density.total(draws)
    return np.where(np.isfinite(heights), heights, np.nan), jacobian
