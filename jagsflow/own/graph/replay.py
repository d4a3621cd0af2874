"""Terms of a graph, evaluated at many draws of its free cells at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from jagsflow.core.arrays import Floats, Ints
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.plates import Plate, evaluate
from jagsflow.own.graph.terms import Term, Unresolved

_CHUNK = 100_000  # cells times draws: NumPy is fastest on arrays that fit the cache


@dataclass(frozen=True, eq=False)
class States:
    """A state of many draws, which holds only some cells: each has its `column` of `values`."""

    values: Floats
    column: Ints

    def __getitem__(self, cells: Ints) -> Floats:
        return self.values[:, self.column[cells]]

    def __setitem__(self, cells: Ints, values: Floats) -> None:
        self.values[:, self.column[cells]] = values


class Replay:
    """The deterministic steps from the free `cells` to the terms, each distinct row once."""

    def __init__(self, graph: Graph, terms: Sequence[Term]) -> None:
        self.graph, twins = graph, graph.twins
        needed = graph.marking(*(twins[cells] for term in terms for cells in term.reads))
        self.steps: list[Plate] = []
        for step in reversed(graph.steps):
            if needed[step.target].any():
                if not step.arguments:
                    line = step.relation.line
                    raise Unresolved(f"line {line} of the model cannot be evaluated outside JAGS")
                self.steps.insert(0, step.within(needed))
                for cells in self.steps[0].target, *self.steps[0].reads:
                    needed[twins[cells]] = True
        if (needed & graph.undefined).any():
            raise Unresolved(f"{graph.names(needed & graph.undefined)[0]} is known only to JAGS")
        self.cells = np.flatnonzero(needed & graph.free)
        self._constants, self._column = graph.values[needed], (needed.cumsum() - 1)[twins]

    @property
    def nodes(self) -> list[str]:
        """The variables that hold the `cells`."""
        return self.graph.names(self.graph.marking(self.cells))

    def draws(self, traces: Mapping[str, Floats]) -> Floats:
        """From traces shaped (*dims, draw, chain) to (draw, cell), with the chains end to end."""
        length, chains = next(iter(traces.values())).shape[-2:]
        draws = np.empty((chains * length, len(self.cells)))
        for name in self.nodes:
            cells = self.graph.cells[name].ravel()
            trace = traces[name].reshape(-1, length, chains)[np.isin(cells, self.cells)]
            draws[:, np.isin(self.cells, cells)] = trace.T.reshape(len(draws), -1)
        return draws

    def states(self, draws: Floats) -> States:
        """`draws` is (draw, cell)."""
        states = States(np.tile(self._constants, (len(draws), 1)), self._column)
        states[self.cells] = draws
        evaluate(self.steps, states)
        return states

    def chunks(self, draws: Floats, rows: int) -> Iterator[States]:
        """`states`, for as many draws at a time as suits terms with so many `rows`."""
        size = max(1, _CHUNK // (rows + len(self._constants) + 1))
        return (self.states(draws[first : first + size]) for first in range(0, len(draws), size))
