"""Moving initial values until every node is possible, and none is absurd."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats, Mask
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.intervals import Intervals
from jagsflow.own.graph.plates import Plate, evaluate
from jagsflow.own.inits.penalties import penalties

_ABSURD = 30.0  # minus a log density: about 8 standard deviations out, where samplers get stuck
_WORTHWHILE = 10.0  # smaller gains in log density are passed over, so chains stay dispersed
_TRIALS = 30  # moves tried in one turn of a cell
_SETTLING = 10  # further moves once nothing is absurd, as the long step that did it overshoots
_PATIENCE = 12  # sweeps in a row that mend nothing
_SOFT_SWEEPS = 4  # over cells that are absurd but possible, which JAGS could start from
# Work is counted in cells evaluated, not in seconds, so that a seed always gives the same values.
_HARD_WORK, _SOFT_WORK, _WORK_OF_A_PLATE = 60_000_000, 3_000_000, 2_000


class Repair:
    """Moves the `movable` cells. Those `anchored` to the data move only if they are impossible.

    It is coordinate descent on the `penalties`, in which a fault that lasts gains weight (Morris
    1993, the breakout method, AAAI-93:40). `confine` is called after every move.
    """

    def __init__(
        self,
        graph: Graph,
        intervals: Sequence[Intervals],
        movable: Mask,
        anchored: Mask,
        confine: Callable[[Floats], None],
        rng: np.random.Generator,
    ) -> None:
        self.graph, self.anchored, self.confine, self.rng = graph, anchored, confine, rng
        self.intervals = {each.plate: each for each in intervals}
        self.movable = movable & graph.mask(plate for plate in graph.random if plate.law)
        self.scored = graph.informative & ~graph.unknown & ~graph.children(graph.unknown)
        self.weights, self.work = np.ones(len(movable)), 0
        self._most_work = max(_HARD_WORK, _WORK_OF_A_PLATE * len(movable))

    @property
    def exhausted(self) -> bool:
        """Whether it has done all the work that is allowed."""
        return self.work > self._most_work

    def improve(self, state: Floats) -> None:
        """Mend what is impossible in `state`, in place, and then what is absurd."""
        self.confine(state)
        self.weights = np.ones(len(state))
        self._try_sorting(state)
        fewest, idle = np.inf, 0
        while (faults := self._blamed(state, hard=True).sum()) and not self.exhausted:
            broken = self._penalties(state, self.graph.random)[0] > 0
            fewest, idle = min(fewest, broken.sum()), 0 if broken.sum() < fewest else idle + 1
            if idle >= _PATIENCE:
                break
            # A fault that lasts gains weight, until it pays to mend it and break a neighbour.
            self.weights[broken] *= 4
            self._sweep(state, hard=True, most_work=self._most_work)
        if not faults:
            limit = self.work + max(_SOFT_WORK, 30 * len(state))
            for _ in range(_SOFT_SWEEPS):
                self._sweep(state, hard=False, most_work=limit)

    def suspects(self, state: Floats, hard: bool = True) -> Mask:
        """The cells with a penalty on themselves or on a child."""
        bad = self._penalties(state, self.graph.random)[0 if hard else 1] > (0 if hard else _ABSURD)
        return bad | self.graph.parents(bad)

    def misfit(self, state: Floats) -> float:
        """Minus the log density of the valid cells."""
        return float(self._penalties(state, self.graph.random)[1].sum())

    def is_plausible(self, state: Floats, earlier: Sequence[float]) -> bool:
        """No cell is absurd, or the best of the `earlier` misfits shows that none does better."""
        if not self._blamed(state, hard=False).any():
            return True
        return abs(self.misfit(state) - min(earlier, default=np.inf)) < _ABSURD + self.scored.sum()

    def _try_sorting(self, state: Floats) -> None:
        """Cutpoints and order constraints are met at a stroke by sorting, and slowly otherwise."""
        graph = self.graph
        for name in graph.names(self._blamed(state, hard=True) & ~self.anchored):
            cells = graph.cells[name]
            for axis, sign in product(range(cells.ndim), (1, -1)):
                trial = state.copy()
                ordered = sign * np.sort(sign * state[cells], axis=axis)
                trial[cells] = np.where(self.movable[cells], ordered, state[cells])
                graph.evaluate(trial)
                self.confine(trial)
                new, old = (self._penalties(each, graph.random)[0].sum() for each in (trial, state))
                if new < old:
                    state[:] = trial

    def _sweep(self, state: Floats, hard: bool, most_work: int) -> None:
        """Give each blamed cell a turn. Faults go first to the nodes that affect fewest others."""
        plates = self.graph.holding(self.movable)
        plates.sort(key=lambda plate: plate.target.size * self.rng.uniform(1, 2), reverse=hard)
        if not hard:  # locations first, or a scale would swell to cover their error
            plates.sort(
                key=lambda plate: bool(np.isfinite(np.array(plate.support_at(state))).any())
            )
        blamed = self._blamed(state, hard)
        for plate in plates:
            waiting = self.graph.marking(plate.target)
            while (waiting := waiting & blamed).any() and self.work <= most_work:
                movers, owner = self._independent(waiting)
                self._move(state, plate, movers, owner)
                self.confine(state)
                waiting[movers], blamed = False, self._blamed(state, hard)

    def _blamed(self, state: Floats, hard: bool) -> Mask:
        return self.suspects(state, hard) & self.movable & (hard | ~self.anchored)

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

    def _move(self, state: Floats, plate: Plate, movers: Any, owner: Any) -> None:
        """A line search for all the movers at once: lengthen a step that helps, else turn back."""
        graph, ends = self.graph, np.empty((2, len(state)))
        ends[:, plate.target] = plate.support_at(state)
        low, high = ends[:, movers]
        reached = graph.downstream(graph.marking(movers))
        steps = [step for step in graph.steps if reached[step.target].any()]
        plates, touched = graph.holding(owner > 0), np.flatnonzero(owner)

        def totals() -> Floats:
            evaluate(steps, state)
            self.work += _WORK_OF_A_PLATE * len(steps)
            hard, soft = self._penalties(state, plates)[:, touched]
            columns = hard, soft > _ABSURD, soft
            return np.array([np.bincount(owner[touched], each)[1:] for each in columns])

        best, lowest = state[movers], totals()
        stride = self.rng.choice([-1, 1], len(movers)) * self.rng.uniform(0.25, 1, len(movers))
        goal = 0 if lowest[0].any() else 1
        done, may_drift = np.zeros(len(movers), bool), np.full(len(movers), goal == 0)
        until = np.zeros(len(movers), int)
        for trial in range(_TRIALS):
            until[lowest[goal] > 0] = trial + goal * _SETTLING + 1
            if not (active := (trial < until) & ~done).any():
                break
            moved = shifted(best, stride, low, high, plate.known_law.discrete)
            state[movers] = np.where(active & np.isfinite(moved), moved, best)
            found = totals()
            hard, _, soft = found - lowest
            better = (hard < 0) | ((hard == 0) & (soft < -_WORTHWHILE))
            flat = (hard == 0) & ((soft < _WORTHWHILE) | (goal == 0))
            # In min(a, b) or a * b no one cell can mend the fault, so each steps on to the plateau.
            drifts = may_drift & flat
            best = np.where(better | drifts, state[movers], best)
            lowest = np.where(better | drifts, found, lowest)
            done, may_drift = done | (drifts & (trial > 0)), hard < 0
            stride *= np.select([better, flat], [3, -2], -0.5)
        state[movers] = best
        evaluate(steps, state)

    def _penalties(self, state: Floats, plates: Sequence[Plate]) -> Floats:
        self.work += sum(_WORK_OF_A_PLATE + 4 * plate.target.size for plate in plates)
        found = penalties(state, plates, self.intervals)
        found[0] *= self.weights
        return np.where(self.scored, found, 0)


def shifted(x: Floats, stride: Floats, low: Floats, high: Floats, discrete: bool = False) -> Floats:
    """A step on the scale that maps the support to the whole line."""
    if discrete:
        return np.clip(x + np.sign(stride) * np.ceil(np.abs(stride)), np.ceil(low), np.floor(high))
    share = (x - low) / (high - low)
    share = np.where((share > 0) & (share < 1), share, 0.5)
    between = low + (high - low) * special.expit(special.logit(share) + stride)
    above, below = low + np.abs(x - low) * np.exp(stride), high - np.abs(high - x) * np.exp(stride)
    has_low, has_high = np.isfinite(low), np.isfinite(high)
    return np.select([has_low & has_high, has_low, has_high], [between, above, below], x + stride)
