"""What an iteration costs in JAGS, counted from its work and never timed, so that a seed repeats.

The unit is about a nanosecond. Only ratios matter, and only roughly.
"""

from collections import Counter
from collections.abc import Sequence
from math import prod

import numpy as np

from jagsflow.bugs.distributions import DISTRIBUTIONS
from jagsflow.core.arrays import Floats, Ints
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.terms import Apply, Term, by_row, distinct_rows

NODE = 10  # visiting one, whatever it computes
KEPT_DRAW = 250  # monitoring and diagnosing one value

_FUNCTIONS = {
    **dict.fromkeys(("log", "logit", "ifelse", "sqrt"), 11),
    **dict.fromkeys(("exp", "pow", "^", "**"), 22),
    **dict.fromkeys(("ilogit", "pexp", "plogis", "pdexp"), 38),
    **dict.fromkeys(("pnorm", "phi", "icloglog", "loggam", "logfact"), 60),
    "inverse": 300,
}
_DENSITIES = {
    "dnorm": 28,
    "dbern": 22,
    "dexp": 30,
    "dinterval": 8,
    "dlnorm": 35,
    "dpois": 30,
    "dgamma": 90,
    "dt": 100,
}
# For each update: evaluations of the node's children, and of the steps to them, and its own cost.
_SAMPLERS = {
    "Conjugate": (0.25, 2, 100),
    "Censored": (0, 0, 0),
    "Metropolis": (2, 1.5, 800),
    "Finite": (3, 3, 100),
    "Binary": (2, 2, 50),
    "glm::": (0, 0.5, 60),
    "": (5, 4.2, 200),
}
# Drawing a censored value within its limits.
_TRUNCATED_DRAWS = {"dnorm": 110, "dexp": 85, "dgamma": 1300, "dbeta": 3000, "dt": 1500}
_GLM_ROWS = {"dnorm": 60, "dlnorm": 60, "dpois": 1000, "dbin": 600}  # auxiliary variables included
_GLM_UPDATE = 1500  # setting up one block, whatever its rows


def function_cost(name: str) -> float:
    """For each element."""
    if name.startswith("logdensity.") or name in DISTRIBUTIONS:
        return 90
    if name not in _FUNCTIONS and name[0] in "pq" and f"d{name[1:]}" in DISTRIBUTIONS:
        return 190 if name[0] == "p" else 600
    return _FUNCTIONS.get(name, 4)


def iteration_cost(graph: Graph, samplers: Sequence[Sequence[str]]) -> float:
    """Of a model as written, given each sampler's name and then its nodes."""
    nodes = Counter((name, node.partition("[")[0]) for name, *own in samplers for node in own)
    cost = float(_GLM_UPDATE * sum(name.startswith("glm::") for name, *_ in samplers))
    # For each cell: how often it has its children's densities computed, and their steps, and
    # whether glm samples it.
    uses = np.zeros((3, len(graph.values)))
    for (name, variable), count in nodes.items():
        plates = [each for each in graph.random if each.name == variable]
        kind = next(kind for kind in _SAMPLERS if kind in name)
        densities, steps, own = _SAMPLERS[kind]
        for plate in plates[:1]:
            drawn = _TRUNCATED_DRAWS.get(str(plate.relation.distribution), 230)
            cost += count * (
                drawn if kind == "Censored" else own + densities * _density_cost(plate)
            )
        sampled = graph.mask(plates) & graph.free & graph.informative
        share = min(1, count / max(1, int(sampled.sum())))
        uses[:, sampled] += share * np.array([[densities], [steps], [kind == "glm::"]])
    informative = graph.informative | graph.parents(graph.informative)
    for plate in [*graph.steps, *graph.random]:
        plate = plate.within(informative)
        if not (rows := len(plate.target)):
            continue
        read = _uses_read(plate.reads, uses, rows)
        cost += sum(_term_cost(graph, term, uses, rows) for term in plate.arguments)
        if graph.stochastic[plate.target].any():
            cost += read[0].sum() * _density_cost(plate)
            cost += (read[2] > 0).sum() * _GLM_ROWS.get(str(plate.relation.distribution), 400)
        else:
            uses[:, by_row(plate.target)] = read[..., None]
    return cost


def _uses_read(reads: list[Ints], uses: Floats, rows: int) -> Floats:
    """For each row, the sum over the different cells that it reads."""
    different = {cells.tobytes(): cells for cells in reads}.values()
    return sum((uses[:, cells].sum(axis=2) for cells in different), np.zeros((len(uses), rows)))


def _density_cost(plate: Plate) -> float:
    each = _DENSITIES.get(str(plate.relation.distribution), 45)
    return each * prod(plate.target.shape[1:]) ** 1.5 * (3 if plate.relation.is_truncated else 1)


def _term_cost(graph: Graph, term: Term, uses: Floats, rows: int) -> float:
    """A call is a node for each distinct row, computed as often as the cells that it reads."""
    if not isinstance(term, Apply):
        return 0.0
    size = max(prod(each.shape) for each in (term, *term.arguments))
    times = _uses_read(term.reads, uses, rows)[1, distinct_rows([term], rows, graph.twins)[0]].sum()
    inner = sum(_term_cost(graph, each, uses, rows) for each in term.arguments)
    return times * (NODE / 2 + function_cost(term.name) * size) + inner
