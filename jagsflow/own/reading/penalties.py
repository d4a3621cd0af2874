"""How bad a state is as a start, cell by cell.

The hard penalty is positive where JAGS would refuse to start, and grows with the distance to a
valid value. The soft one is minus the log density of a valid value.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.own.reading.blocks import Block
from jagsflow.own.reading.intervals import Intervals
from jagsflow.own.reading.terms import by_row

_INVALID_PARAMETERS = 100.0  # outweighs any distance


def penalties(
    state: Floats, blocks: Sequence[Block], intervals: Mapping[Block, Intervals]
) -> Floats:
    """The hard and the soft penalty of every cell, shaped (2, cell)."""
    found = np.zeros((2, len(state)))
    for block in blocks:
        if block.law:
            found[:, block.target] = _density_penalties(block, state)
        elif block in intervals:
            found[0, block.target] = _interval_penalty(intervals[block], state)
        elif _is_equation(block):
            found[0, block.target] = _equation_penalty(block, state)
    return found


def _miss(distance: Floats) -> Floats:
    return 1 + np.log1p(np.fmin(np.maximum(distance, 0), 1e40))


def _density_penalties(block: Block, state: Floats) -> tuple[Floats, Floats]:
    assert block.law
    x, (low, high) = state[block.target], block.support_at(state)
    density = block.law.log_density(x, block.values(state))
    distance = np.maximum(low - x, x - high)
    possible = np.isfinite(density) & (distance <= 0)
    hard = np.where(possible, 0, _miss(distance) + _INVALID_PARAMETERS * np.isnan(density))
    return hard, np.where(possible, np.minimum(-density, 1e290), 0)


def _interval_penalty(intervals: Intervals, state: Floats) -> Floats:
    x, cuts = intervals.block.arguments[0].value(state), intervals.cuts_at(state)
    lower, upper = intervals.limits(cuts)
    outside = np.where((x > lower) & (x <= upper), 0, _miss(np.maximum(lower - x, x - upper)))
    gaps = np.diff(cuts, axis=1)
    disorder = np.where(gaps > 0, 0, _INVALID_PARAMETERS * _miss(-gaps)).sum(axis=1)
    return np.where(disorder > 0, disorder, outside)


def _is_equation(block: Block) -> bool:
    """A `dround`, `dsum` or `sum` whose arguments have shapes that JAGS accepts."""
    name, dims = block.relation.distribution, block.target.shape[1:]
    shapes = [term.shape for term in block.arguments]
    if name == "dround":
        return not dims and shapes == [(), ()]
    return set(shapes) == {dims} if name == "dsum" else name == "sum" and bool(shapes) and not dims


def _equation_penalty(block: Block, state: Floats) -> Floats:
    """`dround`, and sums of whole numbers."""
    observed, arguments = state[block.target], block.values(state)
    if block.relation.distribution == "dround":
        value, slack = arguments[0], 0.49 * 10.0 ** -arguments[-1]
    else:
        total = block.relation.distribution == "sum"
        value = np.sum(
            np.broadcast_arrays(*(by_row(a).sum(1) if total else a for a in arguments)), 0
        )
        slack = 1e-9
    distance = np.abs(observed - value) - slack
    return np.where(distance <= 0, 0, _miss(distance))
