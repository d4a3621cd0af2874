"""What an iteration costs in JAGS, counted from its work and never timed, so that a seed repeats.

The unit is about a nanosecond. Only ratios matter, and only to a factor of about 2.
"""

from collections import Counter
from math import prod

import numpy as np

from jagsflow.bugs.distributions import DISTRIBUTIONS
from jagsflow.own.glm import Samplers
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.terms import Apply, by_row, walk

_UPDATE = 180  # a sampler's own work for one node
_DENSITIES = {"dinterval": 8, "dbern": 22, "dnorm": 25}  # others take 70
_POWERS = "log", "exp", "pow", "^", "ilogit"
_SPECIAL = "phi", "icloglog", "loggam", "logfact"
# How often an update computes the node's children, by a word in its sampler's name.
_EVALUATIONS = {"Censored": 0, "Conjugate": 0.6, "glm::": 0.25, "Metropolis": 2, "": 4.5}
_GLM_ROWS = {"dnorm": 60, "dpois": 1000}  # with their auxiliary variables. Others take 500


def function_cost(name: str) -> float:
    """For each element. Densities and CDFs are as dear as the special functions."""
    if name in _SPECIAL or name.startswith("logdensity.") or f"d{name[1:]}" in DISTRIBUTIONS:
        return 80
    return 20 if name in _POWERS else 4


def iteration_cost(graph: Graph, samplers: Samplers) -> float:
    """Of a model as written, given each sampler's name and then its nodes."""
    nodes = Counter((name, node.partition("[")[0]) for name, *own in samplers for node in own)
    # For each cell, how often an iteration changes it.
    cost, changes = float(_UPDATE * nodes.total()), np.zeros(len(graph.values))
    by_glm = graph.marking()
    for (name, variable), count in nodes.items():
        cells = graph.mask(each for each in graph.random if each.name == variable) & graph.free
        each_update = next(times for word, times in _EVALUATIONS.items() if word in name)
        changes[cells] += each_update * count / max(1, int(cells.sum()))
        by_glm |= cells & name.startswith("glm::")
    needed = graph.informative | graph.parents(graph.informative)
    for plate in (plate.within(needed) for plate in graph.steps + graph.random):
        reads = {cells.tobytes(): cells for cells in plate.reads}.values()
        times = sum((changes[cells].sum(axis=1) for cells in reads), np.zeros(len(plate.target)))
        calls = (term for term in walk(plate.arguments) if isinstance(term, Apply))
        each = sum(function_cost(call.name) * prod(call.arguments[0].shape) for call in calls)
        if graph.stochastic[plate.target].any():
            density = _DENSITIES.get(str(plate.relation.distribution), 70)
            each += density * prod(plate.target.shape[1:]) ** 1.5
            times = times + by_row(changes[plate.target]).sum(axis=1)
        else:
            changes[plate.target.T] = times
        cost += times.sum() * each
    for plate in graph.rows_holding(graph.children(by_glm) & graph.informative):
        cost += len(plate.target) * _GLM_ROWS.get(str(plate.relation.distribution), 500)
    return cost
