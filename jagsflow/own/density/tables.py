"""A factor's log density at every value of the labels that it reads, as a table.

A label is a discrete unknown. With the labels at known values, a row's log density is a number
plus a weighted sum of a few atoms, which are terms in the continuous parameters alone. Many rows
and values share an atom: a change point puts every row under one of two rates, and a binomial
of any size needs only log(p) and log(1 - p).
"""

from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from jagsflow.core.arrays import Floats, Ints, Mask
from jagsflow.own.density.factors import Factor
from jagsflow.own.graph.compiler import all_or_none, by_kind, elements, formula
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.terms import (
    Apply,
    Constant,
    Lookup,
    Selection,
    Term,
    Unresolved,
    apply,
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
_MOST_PIECES = 3


class Table(NamedTuple):
    """Rows that each read some label `cells`, (row, label), with so many values as `sizes` says.

    An entry is a row with a value for each label, in C's order. It has `weights` of the `atoms`
    so numbered, both as (piece, entry). One weight is -inf if the data rule those values out.
    """

    cells: Ints
    sizes: tuple[int, ...]
    atoms: Ints
    weights: Floats


class Tabulator:
    """The `labels` take the whole numbers from `least` to `most`. All three cover every cell.

    `atoms` collects terms, each with the numbers of its rows. The first is the constant 1.
    """

    def __init__(self, graph: Graph, labels: Mask, least: Floats, most: Floats) -> None:
        self._graph, self._labels, self._least, self._most = graph, labels, least, most
        self._moved = graph.downstream(labels)
        self.atoms: list[tuple[Term, Ints]] = [(Constant(np.ones(1)), np.arange(1))]

    def tables(self, factor: Factor) -> list[Table]:
        """One for each kind of its rows, which must all depend on labels."""
        term, count = factor.log_density, len(factor.plate.target)
        kinds = by_kind(lambda rows, _: self._exposed(term.take(rows)), count)
        return [self._table(exposed, len(rows)) for rows, exposed in kinds]

    def _exposed(self, term: Term, steps: int = 0) -> Term:
        """With the model's steps written out, as far as they depend on labels."""
        if not reads_any(term, self._moved):
            return self._graph.folded(term)
        match term:
            case Lookup(variable=variable) if self._moved[variable].any():
                raise Unresolved("an unknown index picks among discrete unknowns")
            case Apply(arguments=arguments) | Lookup(arguments=arguments):
                return replace(term, arguments=tuple(self._exposed(t, steps) for t in arguments))
            case Selection(shape=(_,)):
                return apply("c", *(self._exposed(each, steps) for each in elements(term)))
            case Selection(cells, shape=()) if all_or_none(self._moved[cells]):
                if all_or_none(self._labels[cells]):
                    return term
                for here, definition in self._graph.definitions(cells):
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
            known = dict(zip(read, values[:, at], strict=True))
            return self._pieces(self._given(term, row[at], known))

        atoms, weights = np.zeros((_MOST_PIECES, entries), int), np.zeros((_MOST_PIECES, entries))
        for at, found in by_kind(pieces, entries):
            for piece, (weight, atom) in enumerate(found):
                if isinstance(atom, Constant):
                    weights[piece, at] = np.fmax(weight * atom.values, -np.inf)
                else:
                    atoms[piece, at], weights[piece, at] = self._numbered(atom, len(at)), weight
        return Table(cells, sizes, atoms, weights)

    def _given(self, term: Term, rows: Ints, values: dict[bytes, Floats]) -> Term:
        """Those rows of an exposed term at the labels' values, less what these switch off."""
        if not reads_any(term, self._labels):
            return term.take(rows)
        if isinstance(term, Selection):
            return Constant(values[term.cells.tobytes()])
        assert isinstance(term, Apply | Lookup)
        arguments = tuple(self._given(each, rows, values) for each in term.arguments)
        if isinstance(term, Lookup):
            return self._graph.folded(replace(term.take(rows), arguments=arguments))
        is_switch = not term.shape and (term.name != "*" or all(t.reads for t in term.arguments))
        match term.name, arguments if is_switch else ():
            case "*", (Constant(factor), _) | (_, Constant(factor)) if all_or_none(factor == 0):
                return Constant(np.zeros(1))
            case "+", (Constant(part), other) | (other, Constant(part)) if not part.any():
                return other
            case "/", (Selection(above), Selection(below)) if np.array_equal(above, below):
                return Constant(np.ones(1))  # as in a negative binomial whose mean is switched off
            case "ifelse", (Constant(condition), first, second):
                return first if all_or_none(condition != 0) else second
        return self._graph.folded(replace(term, arguments=arguments))

    def _pieces(self, term: Term) -> list[tuple[Floats, Term]]:
        match term:
            case Apply("logdensity.cat", _, (Constant(level), Selection(cells))):
                chosen = level[:, None] == np.arange(1, cells.shape[1] + 1)
                if all_or_none((chosen & (self._graph.values[cells] == 0)).any(axis=1)):
                    term = Constant(np.array([-np.inf]))
            case Apply(name, _, [Constant(), _] | [Constant(), _, Constant()]) if name in _PIECES:
                of = dict(zip("xab", term.arguments, strict=False))
                return [(formula(w, **of).value(None), formula(a, **of)) for w, a in _PIECES[name]]
        return [(np.ones(1), term)]

    def _numbered(self, atom: Term, rows: int) -> Ints:
        """The number of each of its rows, which equal rows share."""
        first, places = distinct_rows([atom], rows, self._graph.twins)
        numbers = self.atoms[-1][1][-1] + 1 + np.arange(len(first))
        self.atoms.append((atom.take(first), numbers))
        return numbers[places]
