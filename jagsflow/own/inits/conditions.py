"""What JAGS demands of a start beyond a positive density, such as that log(m) has m >= 0.

It checks every node, even one that is only reported, or lies in the unused branch of `ifelse`.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from jagsflow.bugs.domains import OF_DISTRIBUTIONS, OF_FUNCTIONS, Restriction
from jagsflow.own.graph.compiler import formula
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.terms import Apply, Constant, Term, Unresolved, apply, by_row, walk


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
