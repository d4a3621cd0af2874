"""How bad a state is as a start, cell by cell.

The hard penalty is positive where JAGS would refuse to start, and grows with the distance to a
valid value. The soft one is minus the log density of a valid value.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from jagsflow.bugs.multivariate import least_eigenvalue
from jagsflow.core.arrays import Floats
from jagsflow.own.graph.graph import CONDITION
from jagsflow.own.graph.intervals import Intervals
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.terms import by_row

_INVALID_PARAMETERS = 100.0  # outweighs any distance


def penalties(
    state: Floats, plates: Sequence[Plate], intervals: Mapping[Plate, Intervals]
) -> Floats:
    """The hard and the soft penalty of every cell, shaped (2, cell)."""
    found = np.zeros((2, len(state)))
    for plate in plates:
        if plate.law:
            found[:, plate.target] = _density_penalties(plate, state)
        elif plate in intervals:
            found[0, plate.target] = _interval_penalty(intervals[plate], state)
        elif plate.relation.distribution == CONDITION:
            margins = by_row(plate.arguments[0].value(state))
            found[0, plate.target] = np.where(margins < 0, _miss(-margins), 0).sum(axis=1)
        elif _is_equation(plate):
            found[0, plate.target] = _equation_penalty(plate, state)
    return found


def _miss(distance: Floats) -> Floats:
    return 1 + np.log1p(np.fmin(np.maximum(distance, 0), 1e40))


def _density_penalties(plate: Plate, state: Floats) -> tuple[Floats, Floats]:
    law, x, (low, high) = plate.known_law, state[plate.target], plate.support_at(state)
    density = law.log_density(x, *plate.values(state))
    distance = np.maximum(low - x, x - high)
    if law.joint:  # the stand-in's elements cannot see that their matrix is invalid
        least = least_eigenvalue(plate.values(state)[1])[:, None]
        density, distance = np.where(least > 0, density, np.nan), np.maximum(distance, -least)
    possible = np.isfinite(density) & (distance <= 0)
    hard = np.where(possible, 0, _miss(distance) + _INVALID_PARAMETERS * np.isnan(density))
    return hard, np.where(possible, np.minimum(-density, 1e290), 0)


def _interval_penalty(intervals: Intervals, state: Floats) -> Floats:
    x, cuts = intervals.plate.arguments[0].value(state), intervals.cuts_at(state)
    lower, upper = intervals.limits(cuts)
    outside = np.where((x > lower) & (x <= upper), 0, _miss(np.maximum(lower - x, x - upper)))
    gaps = np.diff(cuts, axis=1)
    disorder = np.where(gaps > 0, 0, _INVALID_PARAMETERS * _miss(-gaps)).sum(axis=1)
    return np.where(disorder > 0, disorder, outside)


def _is_equation(plate: Plate) -> bool:
    """A `dsum` or `sum` whose arguments have shapes that JAGS accepts."""
    name, dims = plate.relation.distribution, plate.target.shape[1:]
    shapes = [term.shape for term in plate.arguments]
    return set(shapes) == {dims} if name == "dsum" else name == "sum" and bool(shapes) and not dims


def _equation_penalty(plate: Plate, state: Floats) -> Floats:
    """Sums of whole numbers."""
    total = plate.relation.distribution == "sum"
    parts = np.broadcast_arrays(*(by_row(a).sum(1) if total else a for a in plate.values(state)))
    distance = np.abs(state[plate.target] - np.sum(parts, axis=0)) - 1e-9
    return np.where(distance <= 0, 0, _miss(distance))
