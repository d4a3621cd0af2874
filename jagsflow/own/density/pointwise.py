"""The log densities of factors' rows at many draws, with equal rows worked out once."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import groupby
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats, Ints
from jagsflow.own.density.factors import Factor
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.replay import Replay
from jagsflow.own.graph.terms import Summed, Term, by_row, distinct_rows

_BLOCK_VALUES = 2_000_000  # rows times draws held at once: 16 MB


class LogDensities:
    """Draws are (draw, cell) for the cells of `replay`. Each distinct row has its `counts`.

    `places` gives the distinct row of each of the factors' rows.
    """

    def __init__(self, graph: Graph, factors: Sequence[Factor]) -> None:
        self._graph, self._factors = graph, factors
        self.terms: list[tuple[Term, int]] = []  # with the number of its distinct rows
        places = [np.empty(0, int)]
        for factor in factors:
            rows = len(factor.plate.target)
            first, inverse = distinct_rows([factor.log_density], rows, graph.twins)
            places.append(inverse + sum(size for _, size in self.terms))
            self.terms.append((factor.log_density.take(first), len(first)))
        self.places = np.concatenate(places)
        self.counts: np.ndarray = np.bincount(self.places)
        self.replay = Replay(graph, [term for term, _ in self.terms])

    @property
    def work(self) -> int:
        """Of one draw, in rows. A term of a sum over labels costs about a quarter of one."""
        sums = (term for term, _ in self.terms if isinstance(term, Summed))
        return len(self.counts) + sum(int(t.index.max()) + t.weights[:, 0].size // 4 for t in sums)

    def by_term(self, values: Floats) -> list[Floats]:
        """A value for each distinct row, split up as the `terms` are."""
        return np.split(values, np.cumsum([size for _, size in self.terms]))[:-1]

    def with_counts(self, counts: Floats) -> Self:
        """For `total` and `chunks` alone. The rows whose count is 0 are left out."""
        few = copy(self)
        kept = zip(self.terms, map(np.flatnonzero, self.by_term(counts)), strict=True)
        few.terms = [(term.take(rows), len(rows)) for (term, _), rows in kept if len(rows)]
        few.counts, few.replay = counts[counts > 0], Replay(self._graph, [t for t, _ in few.terms])
        return few

    @cached_property
    def rows(self) -> tuple[list[str], Ints]:
        """The nodes, such as 'y[3]', by name and position, and each one's distinct row."""
        plates = [factor.plate for factor in self._factors]
        names = [plate.name for plate in plates for _ in plate.target]
        cells = np.concatenate([by_row(plate.target)[:, 0] for plate in plates])
        order = np.lexsort([cells, np.array(names)])
        variables = (cells[list(rows)] for _, rows in groupby(order, names.__getitem__))
        labels = [label for each in variables for label in self._graph.labels(each)]
        return labels, self.places[order]

    def chunks(self, draws: Floats) -> Iterator[Floats]:
        """(draw, distinct row), for some of the draws at a time."""
        for states in self.replay.chunks(draws, self.work):
            values, first = np.empty((len(states.values), len(self.counts))), 0
            for term, size in self.terms:
                values[:, first : (first := first + size)] = term.value(states)
            yield values

    @np.errstate(all="ignore")
    def total(self, draws: Floats) -> Floats:
        """The sum over all rows, for each draw."""
        return np.concatenate([values @ self.counts for values in self.chunks(draws)])

    def blocks(self, draws: Floats) -> Iterator[Floats]:
        """(distinct row, draw), for some of the rows at a time."""
        blocks = np.arange(len(self.counts)) // max(1, _BLOCK_VALUES // len(draws))
        for few in (self.with_counts(1.0 * (blocks == each)) for each in np.unique(blocks)):
            with np.errstate(all="ignore"):
                chunks = list(few.chunks(draws[:, np.isin(self.replay.cells, few.replay.cells)]))
            yield np.concatenate(chunks).T
