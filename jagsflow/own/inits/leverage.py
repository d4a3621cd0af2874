"""Less scatter for parameters with great leverage, such as the slope of an uncentred age."""

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.plates import Plate

_SHARES = 4.0 ** -np.arange(9)  # of the scatter, tried in turn: down to a leverage of 65,000


def limit_scatter(graph: Graph, state: Floats, middle: Floats) -> None:
    """Draw each variable towards `middle` until it changes its children's fit only moderately.

    A chain that starts far along the ridge between an intercept and a slope takes longer to come
    back than any warm-up lasts. Cells whose `middle` is NaN stay where they are.
    """
    movable = np.isfinite(middle)
    scatter = state - middle
    state[movable] = middle[movable]
    graph.evaluate(state)
    for name in graph.names(movable):
        cells = graph.cells[name][movable[graph.cells[name]]]
        children = graph.children(graph.marking(cells)) & graph.informative
        plates = [plate for plate in graph.holding(children) if plate.law]
        before = _misfit(state, plates)
        counted = children & np.isfinite(before)
        for share in _SHARES:
            state[cells] = middle[cells] + share * scatter[cells]
            graph.evaluate(state)
            if np.abs(_misfit(state, plates) - before)[counted].sum() <= counted.sum():
                break


def _misfit(state: Floats, plates: list[Plate]) -> Floats:
    """Log densities, on a scale where 1 is a moderate change however poor the fit already is."""
    misfit = np.full(len(state), np.nan)
    for plate in plates:
        density = plate.known_law.log_density(state[plate.target], *plate.values(state))
        misfit[plate.target] = np.arcsinh(density)
    return misfit
