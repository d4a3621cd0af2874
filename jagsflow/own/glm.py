"""Where the samplers of JAGS's glm module give the right posterior.

They take more models than they get right, and then converge with no sign of trouble. They ignore
`T(,)` on a precision, get a logistic outcome's scale wrong, and replace Poisson and binomial
likelihoods by normal mixtures that fail in the tails.
"""

from collections.abc import Sequence

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.terms import Mask, by_row
from jagsflow.own.monitors import Monitor

_TRUSTED = {"dnorm", "dmnorm", "dgamma", "dwish", "dbern", "dbin", "dpois"}
# The deviance residuals up to which the posterior matches quadrature. Beyond them, its bias in
# standard deviations is about their total excess over the root of the number of rows.
_RESIDUALS = {"dpois": 3.3, "dbin": 5.0}
_MOST_BIAS = 0.05


def plates_used(graph: Graph, samplers: Sequence[Sequence[str]]) -> list[Plate]:
    """The nodes that its samplers move or read, given each sampler's name and then its nodes."""

    def moved_by(prefix: str) -> Mask:
        nodes = (node for name, *own in samplers if name.startswith(prefix) for node in own)
        parts = ((graph.cells[each.variable], each) for each in map(Monitor.parse, nodes))
        return graph.marking(*(cells[each.slices(cells.shape)] for cells, each in parts))

    # The sampler of a precision rescales its random effects too.
    moved = moved_by("glm::") | (graph.children(moved_by("glm::RE")) & graph.free)
    used = (moved | graph.children(moved)) & graph.informative
    plates = (plate.take(by_row(used[plate.target]).any(axis=1)) for plate in graph.random)
    return [plate for plate in plates if len(plate.target)]


def is_trusted(plate: Plate) -> bool:
    return plate.relation.distribution in _TRUSTED and not plate.relation.is_truncated


def is_accurate(plate: Plate, state: Floats) -> bool:
    """Whether any counts lie near enough to their means in this state."""
    if not (plate.law and (usual := _RESIDUALS.get(str(plate.relation.distribution)))):
        return True
    x, (mean, *size), log_density = state[plate.target], plate.values(state), plate.law.log_density
    best = log_density(x, x / np.maximum(size[0], 1) if size else x, *size)
    residuals = np.sqrt(2 * np.abs(best - log_density(x, mean, *size)))
    return bool(np.fmax(residuals - usual, 0).sum() <= _MOST_BIAS * np.sqrt(len(x)))
