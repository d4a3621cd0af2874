"""How bad a state is as a start, cell by cell.

The hard penalty is positive where JAGS would refuse to start, and grows with the distance to a
valid value. The soft one is minus the log density of a valid value.

JAGS demands more of a start than a positive density, such as that log(m) has m >= 0. It checks
every node, even one that is only reported, or lies in the unused branch of `ifelse`.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from jagsflow.bugs.distributions import SUMS
from jagsflow.bugs.domains import OF_DISTRIBUTIONS, OF_FUNCTIONS, Restriction
from jagsflow.bugs.multivariate import least_eigenvalue
from jagsflow.core.arrays import Floats
from jagsflow.own.graph.compiler import formula
from jagsflow.own.graph.graph import CONDITION, Graph
from jagsflow.own.graph.intervals import Intervals
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.terms import Apply, Constant, Term, Unresolved, apply, by_row, walk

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
        elif plate.relation.distribution in SUMS:
            with suppress(ValueError, Unresolved):  # JAGS explains arguments that do not fit
                total = apply(plate.relation.distribution, *plate.arguments).value(state)
                gaps = np.abs(state[plate.target] - total) - 1e-9
                found[0, plate.target] = np.where(gaps <= 0, 0, _miss(gaps))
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


def conditions(graph: Graph) -> Iterator[tuple[Plate, Term]]:
    """Terms that must not be negative, each with the plate that demands it."""
    for plate in graph.steps + graph.random:
        for call in walk(plate.arguments + plate.truncation):
            if isinstance(call, Apply) and (restrictions := OF_FUNCTIONS.get(call.name)):
                margins = _margins(graph, restrictions, call.arguments, call.elementwise)
                yield from ((plate, margin) for margin in margins)
    for plate in graph.random:
        # Where a node has a density that counts, that shows whether its parameters are valid.
        plate = plate.take(~by_row(graph.informative[plate.target]).any(axis=1) | (not plate.law))
        if len(plate.target) and plate.arguments:
            restrictions = OF_DISTRIBUTIONS.get(str(plate.relation.distribution), [])
            yield from ((plate, m) for m in _margins(graph, restrictions, plate.arguments, False))
            if any(bound.reads for bound in plate.truncation):
                yield plate, formula("b - a", a=plate.truncation[0], b=plate.truncation[1])


def _margins(
    graph: Graph, restrictions: list[Restriction], arguments: Sequence[Term], elementwise: bool
) -> Iterator[Term]:
    """Those that the data leave open. Arguments of the wrong kind are for JAGS to explain."""
    for positions, margin in restrictions:
        with suppress(Unresolved, IndexError):
            chosen = [arguments[position] for position in positions]
            known = (Constant(graph.constant(each)) for each in chosen)
            settled = apply("margin", *known, function=margin, elementwise=elementwise)
            if np.isnan(settled.value(None)).any():
                yield apply("margin", *chosen, function=margin, elementwise=elementwise)
