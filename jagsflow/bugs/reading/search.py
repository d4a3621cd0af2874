"""Moving initial values until every node is possible, and none is absurd.

Each stochastic cell gets two penalties. The hard one is positive where JAGS would refuse to start,
and grows with the distance to a valid value. The soft one is positive far out in a tail, where
samplers get stuck. Both are zero over a wide region, so the chains stay dispersed.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy import special

from jagsflow.bugs.reading.blocks import Block, evaluate
from jagsflow.bugs.reading.distributions import CONSTRAINTS
from jagsflow.bugs.reading.graph import Graph
from jagsflow.bugs.reading.intervals import Intervals
from jagsflow.bugs.reading.terms import Mask, by_row
from jagsflow.data.arrays import Floats

_ABSURD = -30.0  # a log density: about 8 standard deviations out
_INVALID_PARAMETERS = 100.0  # outweighs any distance
_TRIALS = 30  # moves tried in one turn of a cell
_PATIENCE = 12  # sweeps in a row that mend nothing
_SOFT_SWEEPS = 4
# Work is counted in cells evaluated, not in seconds, so that a seed always gives the same values.
_HARD_WORK, _SOFT_WORK, _WORK_OF_A_BLOCK = 30_000_000, 3_000_000, 2_000


class Search:
    """Moves the `movable` cells. Those `anchored` to the data move only if they are impossible."""

    def __init__(
        self,
        graph: Graph,
        intervals: Sequence[Intervals],
        movable: Mask,
        anchored: Mask,
        rng: np.random.Generator,
    ) -> None:
        self.graph, self.anchored, self.rng = graph, anchored, rng
        self.intervals = {each.block: each for each in intervals}
        self.movable = movable & graph.mask(block for block in graph.random if block.law)
        self.scored = graph.informative & ~graph.unknown & ~graph.children(graph.unknown)
        self.weights = np.ones(len(movable))
        self.work = 0

    @property
    def exhausted(self) -> bool:
        return self.work > max(_HARD_WORK, 500 * len(self.movable))

    def repair(self, state: Floats, confine: Callable[[Floats], None]) -> int:
        """Improve `state` in place, and count the faults left that other values might mend."""
        confine(state)
        self.weights = np.ones(len(state))
        self._try_sorting(state, confine)
        fewest, idle = np.inf, 0
        while (faults := self._blamed(state, hard=True).sum()) and not self.exhausted:
            broken = self._penalties(state, self.graph.random)[0] > 0
            fewest, idle = min(fewest, broken.sum()), 0 if broken.sum() < fewest else idle + 1
            if idle >= _PATIENCE:
                break
            self._sweep(state, confine, hard=True, until=lambda: self.exhausted)
            # A fault that lasts gains weight, until it pays to mend it and break a neighbour.
            self.weights[broken] *= 2
        if not faults:
            limit = self.work + max(_SOFT_WORK, 30 * len(state))
            for _ in range(_SOFT_SWEEPS):
                self._sweep(state, confine, hard=False, until=lambda: self.work > limit)
        return int(faults)

    def _try_sorting(self, state: Floats, confine: Callable[[Floats], None]) -> None:
        """Cutpoints and order constraints are met at a stroke by sorting, and slowly otherwise."""
        graph = self.graph
        for name in graph.names(self._blamed(state, hard=True) & ~self.anchored):
            cells = graph.cells[name]
            for axis, sign in product(range(cells.ndim), (1, -1)):
                trial = state.copy()
                ordered = sign * np.sort(sign * state[cells], axis=axis)
                trial[cells] = np.where(self.movable[cells], ordered, state[cells])
                graph.evaluate(trial)
                confine(trial)
                new, old = (self._penalties(each, graph.random)[0].sum() for each in (trial, state))
                if new < old:
                    state[:] = trial

    def _sweep(
        self,
        state: Floats,
        confine: Callable[[Floats], None],
        hard: bool,
        until: Callable[[], bool],
    ) -> None:
        """Give each blamed cell a turn. Faults go first to the nodes that affect fewest others."""
        blocks = [block for block in self.graph.random if self.movable[block.target].any()]
        blocks.sort(key=lambda block: block.target.size * self.rng.uniform(1, 2), reverse=hard)
        blamed = self._blamed(state, hard)
        for block in blocks:
            waiting = self.graph.marking(block.target)
            while (waiting := waiting & blamed).any() and not until():
                movers, owner = self._independent(waiting)
                self._move(state, block, movers, owner)
                confine(state)
                waiting[movers], blamed = False, self._blamed(state, hard)

    def _blamed(self, state: Floats, hard: bool) -> Mask:
        """The movable cells with a penalty on themselves or on a child."""
        bad = self._penalties(state, self.graph.random)[0 if hard else 1] > 0
        return (bad | self.graph.parents(bad)) & self.movable & (hard | ~self.anchored)

    def _independent(self, candidates: Mask) -> tuple[Any, Any]:
        """Cells that share no child, and for every cell which of them (from 1) affects it."""
        graph = self.graph
        rank = np.zeros(len(candidates), int)
        rank[candidates] = 1 + self.rng.permutation(candidates.sum())
        top = np.maximum(rank, graph.children(rank)) * self.scored
        movers = np.flatnonzero(candidates & (np.maximum(top, graph.parents(top)) <= rank))
        number = np.zeros_like(rank)
        number[movers] = 1 + np.arange(len(movers))
        return movers, np.maximum(number, graph.children(number))

    def _move(self, state: Floats, block: Block, movers: Any, owner: Any) -> None:
        """A line search for all the movers at once: lengthen a step that helps, else turn back."""
        assert block.law
        graph, ends = self.graph, np.empty((2, len(state)))
        ends[:, block.target] = block.support_at(state)
        low, high = ends[:, movers]
        reached = graph.downstream(graph.marking(movers))
        steps = [step for step in graph.steps if reached[step.target].any()]
        blocks = [each for each in graph.random if owner[each.target].any()]
        touched = np.flatnonzero(owner)

        def totals() -> Floats:
            evaluate(steps, state)
            self.work += _WORK_OF_A_BLOCK * len(steps)
            penalties = self._penalties(state, blocks)[:, touched]
            return np.array([np.bincount(owner[touched], each)[1:] for each in penalties])

        best, lowest = state[movers], totals()
        stride = self.rng.choice([-1, 1], len(movers)) * self.rng.uniform(0.25, 1, len(movers))
        goal = 0 if lowest[0].any() else 1
        for _ in range(_TRIALS):
            if not (active := lowest[goal] > 0).any():
                break
            trial = _shifted(best, stride, low, high, block.law.discrete)
            state[movers] = np.where(active & np.isfinite(trial), trial, best)
            hard, soft = change = totals() - lowest
            better = (hard < 0) | ((hard == 0) & (soft < 0))
            best, lowest = np.where(better, state[movers], best), lowest + change * better
            flat = (hard == 0) & ((soft == 0) | (goal == 0))
            stride *= np.select([better, flat], [3, -2], -0.5)
        state[movers] = best
        evaluate(steps, state)

    def _penalties(self, state: Floats, blocks: Sequence[Block]) -> Floats:
        """The hard and the soft penalty of every cell."""
        penalties = np.zeros((2, len(state)))
        for block in blocks:
            self.work += _WORK_OF_A_BLOCK + 4 * block.target.size
            if block.law:
                penalties[:, block.target] = _density_penalties(block, state)
            elif block in self.intervals:
                penalties[0, block.target] = _interval_penalty(self.intervals[block], state)
            elif block.relation.distribution in CONSTRAINTS - {"dinterval"} and block.arguments:
                penalties[0, block.target] = _equation_penalty(block, state)
        penalties[0] *= self.weights
        return np.where(self.scored, penalties, 0)


def _shifted(x: Floats, stride: Floats, low: Floats, high: Floats, discrete: bool) -> Floats:
    """A step on the scale that maps the support to the whole line."""
    if discrete:
        return np.clip(x + np.sign(stride) * np.ceil(np.abs(stride)), np.ceil(low), np.floor(high))
    share = (x - low) / (high - low)
    share = np.where((share > 0) & (share < 1), share, 0.5)
    between = low + (high - low) * special.expit(special.logit(share) + stride)
    above, below = low + np.abs(x - low) * np.exp(stride), high - np.abs(high - x) * np.exp(stride)
    has_low, has_high = np.isfinite(low), np.isfinite(high)
    return np.select([has_low & has_high, has_low, has_high], [between, above, below], x + stride)


def _miss(distance: Floats) -> Floats:
    return 1 + np.log1p(np.fmin(np.maximum(distance, 0), 1e40))


def _density_penalties(block: Block, state: Floats) -> tuple[Floats, Floats]:
    assert block.law
    x, (low, high) = state[block.target], block.support_at(state)
    density = block.law.log_density(x, block.values(state))
    distance = np.maximum(low - x, x - high)
    possible = np.isfinite(density) & (distance <= 0)
    hard = np.where(possible, 0, _miss(distance) + _INVALID_PARAMETERS * np.isnan(density))
    return hard, np.where(possible, np.log1p(np.maximum(_ABSURD - density, 0)), 0)


def _interval_penalty(intervals: Intervals, state: Floats) -> Floats:
    x, cuts = intervals.block.arguments[0].value(state), intervals.cuts_at(state)
    lower, upper = intervals.limits(cuts)
    outside = np.where((x > lower) & (x <= upper), 0, _miss(np.maximum(lower - x, x - upper)))
    gaps = np.diff(cuts, axis=1)
    disorder = np.where(gaps > 0, 0, _INVALID_PARAMETERS * _miss(-gaps)).sum(axis=1)
    return np.where(disorder > 0, disorder, outside)


def _equation_penalty(block: Block, state: Floats) -> Floats:
    """`dround`, and sums, of which JAGS itself corrects a small remainder."""
    observed, arguments = state[block.target], block.values(state)
    if block.relation.distribution == "dround":
        value, slack = arguments[0], 0.49 * 10.0 ** -arguments[-1]
    else:
        total = block.relation.distribution == "sum"
        value = np.sum(
            np.broadcast_arrays(*(by_row(a).sum(1) if total else a for a in arguments)), 0
        )
        slack = 1e-9 + 1e-6 * np.abs(observed)
    distance = np.abs(observed - value) - slack
    return np.where(distance <= 0, 0, _miss(distance))
