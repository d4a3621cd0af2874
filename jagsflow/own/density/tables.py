"""A factor's log density at every value of the labels that it reads, as a table.

A label is a discrete unknown. With the labels at known values, a row's log density is a number
plus a weighted sum of a few atoms, which are terms in the continuous parameters alone. Many rows
and values share an atom: a change point puts every row under one of two rates, and a binomial
of any size needs only log(p) and log(1 - p).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.own.density.factors import Factor
from jagsflow.own.graph.compiler import elements, formula
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.terms import (
    Apply,
    Constant,
    Ints,
    Lookup,
    Mask,
    Selection,
    Term,
    Unresolved,
    all_or_none,
    apply,
    by_kind,
    distinct_rows,
    reads_any,
    walk,
)

TOO_MANY = "its discrete unknowns have too many joint values to sum over"
MOST_ENTRIES = 2_000_000  # of any table: one evaluation then takes JAGS milliseconds
_MOST_STEPS = 12  # between a factor and a label, which also ends a recursion
# The log density of a count x, as pairs of a weight and an atom. The first atom is NaN where the
# parameter is invalid, and the last is a number.
_PIECES = {
    "logdensity.pois": [("1", "logdensity.pois(0, a)"), ("x", "log(a)"), ("1", "-logfact(x)")],
    "logdensity.bin": [
        ("1", "logdensity.bin(x, a, x)"),
        ("b - x", "logdensity.bern(0, a)"),
        ("1", "logdensity.bin(x, 0.5, b) + b * log(2)"),
    ],
}


@dataclass(frozen=True, eq=False)
class Table:
    """Rows that each read some label `cells`, (row, label), with so many values as `sizes` says.

    An entry is a row with a value for each label, in C's order. It has a `constant`, which is -inf
    if the data rule those values out, and `weights` of the `atoms` so numbered: (piece, entry).
    """

    cells: Ints
    sizes: tuple[int, ...]
    constant: Floats
    atoms: Ints
    weights: Floats


class Tabulator:
    """The `labels` take the whole numbers from `least` to `most`. All three cover every cell.

    `atoms` collects terms with their numbers of rows, which are numbered in turn. The first is 1.
    """

    def __init__(self, graph: Graph, labels: Mask, least: Floats, most: Floats) -> None:
        self._graph, self._labels, self._least, self._most = graph, labels, least, most
        self._moved = graph.downstream(labels)
        self.atoms: list[tuple[Term, int]] = [(Constant(np.ones(1)), 1)]

    def tables(self, factor: Factor) -> Iterator[Table]:
        """One for each kind of its rows, which must all depend on labels."""
        term, count = factor.log_density, len(factor.plate.target)
        for rows, exposed in by_kind(lambda rows, _: self._exposed(term.take(rows)), count):
            yield self._table(exposed, len(rows))

    def _exposed(self, term: Term, steps: int = 0) -> Term:
        """With the model's steps written out, as far as they depend on labels."""
        if isinstance(term, Constant) or not reads_any(term, self._moved):
            return self._graph.folded(term)
        if isinstance(term, Apply | Lookup):
            if isinstance(term, Lookup) and self._moved[term.variable].any():
                raise Unresolved("an unknown index picks among discrete unknowns")
            return replace(term, arguments=tuple(self._exposed(t, steps) for t in term.arguments))
        assert isinstance(term, Selection)
        if len(term.shape) == 1:
            return apply("c", *(self._exposed(each, steps) for each in elements(term)))
        if not term.shape and all_or_none(self._moved[term.cells]):
            if all_or_none(self._labels[term.cells]):
                return term
            for here, definition in self._graph.definitions(term.cells):
                if all_or_none(here) and steps < _MOST_STEPS:
                    return self._exposed(definition, steps + 1)
        raise Unresolved("a discrete unknown reaches the data through arrays or too many steps")

    def _table(self, term: Term, count: int) -> Table:
        leaves = (t for t in walk([term]) if isinstance(t, Selection))
        read = {t.cells.tobytes(): t.cells for t in leaves if reads_any(t, self._labels)}
        cells = np.column_stack([np.broadcast_to(each, count) for each in read.values()])
        sizes = tuple(int(n) for n in (self._most[cells] - self._least[cells] + 1).max(axis=0))
        if (entries := count * prod(sizes)) > MOST_ENTRIES:
            raise Unresolved(TOO_MANY)
        row, *places = np.indices((count, *sizes)).reshape(-1, entries)
        values = np.minimum(self._least[cells[row].T] + places, self._most[cells[row].T])

        def pieces(at: Ints, _: bool) -> list[tuple[Floats, Term]]:
            return self._pieces(
                self._given(term, row[at], dict(zip(read, values[:, at], strict=True)))
            )

        constant, atoms, weights = (
            np.zeros(entries),
            np.zeros((2, entries), int),
            np.zeros((2, entries)),
        )
        for at, found in by_kind(pieces, entries):
            for piece, (weight, atom) in enumerate(found):
                if isinstance(atom, Constant):
                    constant[at] += weight * atom.values
                else:
                    atoms[piece, at], weights[piece, at] = self._numbered(atom, len(at)), weight
        return Table(cells, sizes, np.fmax(constant, -np.inf), atoms, weights)

    def _given(self, term: Term, rows: Ints, values: dict[bytes, Floats]) -> Term:
        """Those rows of an exposed term at the labels' values, less what these switch off."""
        if not reads_any(term, self._labels):
            return term.take(rows)
        if isinstance(term, Selection):
            return Constant(values[term.cells.tobytes()])
        assert isinstance(term, Apply | Lookup)
        arguments = tuple(self._given(each, rows, values) for each in term.arguments)
        if isinstance(term, Lookup):
            return self._looked_up(replace(term.take(rows), arguments=arguments))
        for place, (was, now) in enumerate(zip(term.arguments, arguments, strict=True)):
            if was.reads and isinstance(now, Constant) and not term.shape:
                if term.name == "*" and all_or_none(now.values == 0):
                    return now
                if term.name == "ifelse" and not place:
                    return arguments[1 if all_or_none(now.values != 0) else 2]
        return self._graph.folded(replace(term, arguments=arguments))

    def _looked_up(self, lookup: Lookup) -> Term:
        """As a selection, if its indices are now known."""
        if any(index.reads for index in lookup.arguments):
            return lookup
        if np.isnan(cells := lookup.value(np.arange(len(self._labels), dtype=float))).any():
            raise Unresolved("a discrete unknown can put an index out of range")
        cells = cells.astype(int)
        if cells.ndim == 1:
            all_or_none(self._graph.fixed[cells])  # so that a fixed 0 can rule values out
        return self._graph.folded(Selection(cells))

    def _pieces(self, term: Term) -> list[tuple[Floats, Term]]:
        match term:
            case Apply("logdensity.cat", _, (Constant(level), Selection(cells))):
                chosen = level[:, None] == np.arange(1, cells.shape[1] + 1)
                if all_or_none((chosen & (self._graph.values[cells] == 0)).any(axis=1)):
                    term = Constant(np.array([-np.inf]))
            case Apply(name, _, (Constant() as x, a, *b)) if name in _PIECES and not any(
                t.reads for t in b
            ):
                named = dict(zip("xab", (x, a, *b), strict=False))
                return [
                    (formula(weight, **named).value(None), formula(atom, **named))
                    for weight, atom in _PIECES[name]
                ]
        return [(np.ones(1), term)]

    def _numbered(self, atom: Term, rows: int) -> Ints:
        """The number of each of its rows, which equal rows share."""
        first, places = distinct_rows([atom], rows, self._graph.twins)
        before = sum(size for _, size in self.atoms)
        self.atoms.append((atom.take(first), len(first)))
        return before + places
