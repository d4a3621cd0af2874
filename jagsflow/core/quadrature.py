"""Points that stand for a distribution better than random ones do."""

from functools import cache

import numpy as np

from jagsflow.core.arrays import Floats

# Multiples of these, less their whole parts, spread evenly over a line, or over a square.
GOLDEN = (np.sqrt(5) - 1) / 2
PLASTIC = 0.7548776662466927, 0.5698402909980532


@cache
def normal_nodes(size: int) -> tuple[Floats, Floats]:
    """Gauss-Hermite's rule for a standard normal, without the nodes that weigh nothing."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(size)
    kept = weights > 1e-10
    return nodes[kept], weights[kept] / weights[kept].sum()
