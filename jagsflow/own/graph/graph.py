"""A model with its data: which cells are observed or free, and what depends on what."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from jagsflow.bugs.distributions import SUMS
from jagsflow.bugs.syntax import Syntax
from jagsflow.core.arrays import Floats, Ints, Mask
from jagsflow.core.errors import name_rows
from jagsflow.own.graph.plates import Plate, evaluate, schedule, unroll
from jagsflow.own.graph.terms import Apply, Constant, Lookup, Selection, Term, by_row, distinct_rows

CONDITION = "condition"  # in place of a distribution
_GENERATIONS = 10  # of ancestors or descendants, beyond which nothing is gained


class Graph:
    """`cells` numbers each variable's scalars, and `values` holds what the data fix, else NaN.

    `random` lists the stochastic plates, `steps` the deterministic ones in the order to evaluate
    them, and `skipped` the relations that are not followed, with the reasons.
    """

    @np.errstate(all="ignore")
    def __init__(self, syntax: Syntax, data: Mapping[str, Floats]) -> None:
        compiler, plates, self.skipped = unroll(syntax, data)
        self.syntax, self.data, self.cells = syntax, data, compiler.cells
        self._classify(compiler.values, plates)

    def _classify(self, values: Floats, plates: list[Plate]) -> None:
        self.values, self.fixed, self.plates = values, ~np.isnan(values), plates
        self.random = [plate for plate in plates if plate.relation.distribution]
        computed = [part for plate in plates for part in plate.computed_rows(self.fixed)]
        self.steps = schedule(computed, self.mask(computed) & ~self.fixed)
        self.stochastic = self.mask(self.random) & ~self.mask(computed)
        self.observed = self.stochastic & self.fixed
        self.free = self.stochastic & ~self.fixed
        self.defined = self.mask(plates)
        self.undefined = ~self.fixed & ~self.defined
        self.discrete = self.mask(p for p in self.random if p.law and p.law.discrete)
        unplaced = {each.target.name for each in self.skipped} & self.cells.keys()
        # Cells that a skipped relation may define, for all that is known.
        self.doubtful = self.marking(*(self.cells[name] for name in unplaced))

    def with_conditions(self, conditions: Iterable[tuple[Plate, Term]]) -> "Graph":
        """With an observed cell added for each row of each term, which reads what the term does."""
        graph, size, plates = copy(self), len(self.values), list(self.plates)
        for plate, term in conditions:
            cells = np.arange(size, size := size + len(term.value(self.values)))
            relation = replace(plate.relation, distribution=CONDITION)
            plates.append(Plate(relation, cells, plate.rows, term.reads, (term,)))
        for name in "unknown", "informative", "twins":
            vars(graph).pop(name, None)
        graph._classify(np.append(self.values, np.ones(size - len(self.values))), plates)
        return graph

    def holding(self, cells: Mask) -> list[Plate]:
        """The stochastic plates that define any of the cells."""
        return [plate for plate in self.random if cells[plate.target].any()]

    def rows_holding(self, cells: Mask) -> list[Plate]:
        """The same, with only their rows that do."""
        return [plate.within(cells) for plate in self.holding(cells)]

    def mask(self, plates: Iterable[Plate]) -> Mask:
        """The cells that the plates define."""
        return self.marking(*(plate.target for plate in plates))

    def marking(self, *cells: Ints) -> Mask:
        """A mask over all cells, true at those given."""
        mask = np.zeros(len(self.values), bool)
        for each in cells:
            mask[each] = True
        return mask

    @cached_property
    def unknown(self) -> Mask:
        """The cells for which only JAGS can find a value."""
        started = (p for p in self.random if p.relation.distribution in ("dwish", "ddirch"))
        strange = {p for p in self.random if not p.law} - {p for p in started if p.arguments}
        opaque = [step for step in self.steps if not step.arguments]
        left = (self.mask(strange) & self.free) | self.mask(opaque) | self._behind_continuous_sums()
        return self.downstream(self.undefined | (left & ~self.fixed))

    def _behind_continuous_sums(self) -> Mask:
        """JAGS shifts such terms equally to fit their sum, which scattered terms may not allow."""
        sums = [plate for plate in self.random if plate.relation.distribution in SUMS]
        continuous = self.mask(plate for plate in self.random if plate.law) & ~self.discrete
        behind = continuous & self.parents(self.observed, sums)
        for _ in range(_GENERATIONS if behind.any() else 0):
            behind |= self.parents(behind) & self.free
        return behind

    @cached_property
    def informative(self) -> Mask:
        """The stochastic cells, less those that merely predict."""
        kept = self.stochastic
        for _ in range(_GENERATIONS):  # each pass drops one generation of leaves
            kept, before = self.observed | (self.stochastic & self.parents(kept)), kept
            for plate in self.random:  # a multivariate node stays or goes as a whole
                kept[plate.target.T] = by_row(kept[plate.target]).any(axis=1)
            if (kept == before).all():
                break
        return kept

    @cached_property
    def twins(self) -> Ints:
        """For each cell, the one that stands for all the cells that always equal it."""
        twins, fixed = np.arange(len(self.values)), np.flatnonzero(self.fixed)
        _, first, inverse = np.unique(self.values[fixed], return_index=True, return_inverse=True)
        twins[fixed] = fixed[first][inverse]
        for step in (step for step in self.steps if step.arguments):
            first, inverse = distinct_rows(step.arguments, len(step.target), twins)
            twins[step.target] = step.target[first][inverse]
        return twins

    def evaluate(self, state: Floats) -> None:
        """Bring the deterministic cells of `state` up to date."""
        evaluate(self.steps, state)

    def downstream(self, labels: Any) -> Any:
        """Labels, or a mask, carried on to deterministic cells. The largest label wins."""
        labels = labels.copy()
        for step in self.steps:
            labels[step.target.T] = np.maximum(labels[step.target.T], step.largest_read(labels))
        return labels

    def upstream(self, labels: Any) -> Any:
        """Labels carried back from deterministic cells to all that they are computed from."""
        labels = labels.copy()
        for step in reversed(self.steps):
            step.mark_reads(labels, by_row(labels[step.target]).max(axis=1))
        return labels

    def children(self, labels: Any) -> Any:
        """For each stochastic cell, the largest label among its parents."""
        carried, result = self.downstream(labels), np.zeros_like(labels)
        for plate in self.random:
            result[plate.target.T] = plate.largest_read(carried)
        return result

    def parents(self, labels: Any, plates: Sequence[Plate] | None = None) -> Any:
        """For each cell, the largest label among its stochastic children in `plates`."""
        result = np.zeros_like(labels)
        for plate in self.random if plates is None else plates:
            plate.mark_reads(result, by_row(labels[plate.target]).max(axis=1))
        return self.upstream(result)

    def sources(self, terms: Iterable[Term]) -> Mask:
        """The free cells that the terms are computed from."""
        read = self.marking(*(cells for term in terms for cells in term.reads))
        return self.upstream(read) & self.free

    def constant(self, term: Term) -> Floats:
        """A term's value as far as the data fix it, and NaN elsewhere."""
        values = term.value(self.values)
        for cells in term.reads if not isinstance(term, Selection) else []:
            values = np.where(self.fixed[cells].all(axis=1), values.T, np.nan).T
        return values

    def folded(self, term: Term) -> Term:
        """The term with a `Constant` for each part that the data fix in all its rows.

        A lookup whose indices they fix becomes a selection.
        """
        if all(self.fixed[cells].all() for cells in term.reads):
            return Constant(term.value(self.values))
        if isinstance(term, Apply | Lookup):
            term = replace(term, arguments=tuple(map(self.folded, term.arguments)))
        if isinstance(term, Lookup) and not any(index.reads for index in term.arguments):
            cells = term.value(np.arange(len(self.values), dtype=float))
            return term if np.isnan(cells).any() else self.folded(Selection(cells.astype(int)))
        return term

    def definitions(self, cells: Ints) -> Iterator[tuple[Mask, Term]]:
        """For each step of scalars that computes some of the cells: which, and their term."""
        for step in self.steps if not self.stochastic[cells].all() else []:
            here = np.isin(cells, step.target)
            if step.arguments and step.target.ndim == 1 and here.any():
                order = np.argsort(step.target)
                rows = order[np.searchsorted(step.target, cells[here], sorter=order)]
                yield here, step.arguments[0].take(rows)

    def constant_support(self, plate: Plate) -> list[Floats]:
        """The bounds on a plate's values that hold whatever the unknown parameters are."""
        return plate.support(self.constant)

    def names(self, mask: Mask) -> list[str]:
        """The variables with any cell in the mask."""
        return [name for name, cells in self.cells.items() if mask[cells].any()]

    def name(self, cell: int | np.integer) -> str:
        """That of the variable which holds the cell."""
        return self.names(self.marking(np.array(cell)))[0]

    def indices(self, cells: Ints) -> Ints:
        """Where cells of one variable lie in it, counted from 1: (axis, cell)."""
        variable = self.cells[self.name(cells.flat[0])]
        return np.array(np.unravel_index(cells.ravel() - variable.flat[0], variable.shape)) + 1

    def name_rows(self, cells: Ints) -> str:
        """'rows 3, 5', or 'row [2,3]' in a matrix."""
        places = self.indices(cells).T.tolist()
        return name_rows([str(at).replace(" ", "") if at[1:] else at[0] for at in places])

    def label(self, cell: int | np.integer) -> str:
        """'mu', 'y[3]' or 'B[2,3]'."""
        return self.labels(np.array([cell]))[0]

    def labels(self, cells: Ints) -> list[str]:
        """The `label` of cells of one variable."""
        name = self.name(cells[0])
        if self.is_scalar(name):
            return [name] * len(cells)
        return [name + str(at).replace(" ", "") for at in self.indices(cells).T.tolist()]

    def shape(self, name: str) -> tuple[int, ...]:
        """A variable's, as JAGS takes its values: () for a scalar."""
        return () if self.is_scalar(name) else self.cells[name].shape

    def is_scalar(self, name: str) -> bool:
        """False for a vector of length 1."""
        targets = [relation.target for relation in self.syntax.model.relations]
        indexed = any(target.name == name and target.indices for target in targets)
        return not indexed and (name not in self.cells or self.cells[name].size == 1)
