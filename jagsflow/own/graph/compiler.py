"""Expressions to terms: loops are unrolled, and indices become cell numbers.

A term has one shape and one formula for all its rows, so rows that differ are split by kind.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from math import prod
from operator import itemgetter
from typing import Any

import numpy as np

from jagsflow.bugs.functions import repeater
from jagsflow.bugs.syntax import Call, Expression, Reference, Relation, parse
from jagsflow.core.arrays import Floats, Ints, Mask
from jagsflow.core.errors import ModelError
from jagsflow.own.graph.terms import (
    Apply,
    Constant,
    Lookup,
    Selection,
    Term,
    Unresolved,
    apply,
    by_row,
    squeezed,
)

MAX_NODES = 20_000_000  # JAGS would need several gigabytes for more
_MAX_SHAPES = 500  # different lengths of a ragged range
_USUAL_KINDS, _MOST_KINDS = 24, 96  # of formula: past them only a needed split is made, and none


class MixedRows(Exception):
    """The rows are of several kinds, which its argument tells apart."""


def by_kind[T](
    build: Callable[[Ints, bool], T], count: int, most: int = _MOST_KINDS
) -> list[tuple[Ints, T]]:
    """Groups of so many rows, each with what `build` makes of it.

    That raises MixedRows to have a group split. It is told whether it may do so just for speed.
    """
    pending, done = [np.arange(count)], list[tuple[Ints, T]]()
    while pending:
        if (kinds := len(done) + len(pending)) > most:
            raise Unresolved("the rows of a loop have too many different lengths or forms")
        try:
            done.append((rows := pending.pop(), build(rows, kinds <= _USUAL_KINDS)))
        except MixedRows as mixed:
            pending += [rows[mixed.args[0] == kind] for kind in np.unique(mixed.args[0])]
    return done


def all_or_none(truths: Mask) -> bool:
    """Whether it is true of every row. Raises MixedRows if it is of only some."""
    if truths.any() and not truths.all():
        raise MixedRows(truths)
    return bool(truths.all())


@dataclass(frozen=True)
class LoopRows:
    """The passes through a nest of loops, and each counter's value on each."""

    count: int = 1
    counters: dict[str, Floats] = field(default_factory=dict)

    def take(self, rows: Ints) -> "LoopRows":
        """Only those passes."""
        return LoopRows(len(rows), {name: values[rows] for name, values in self.counters.items()})


class Compiler:
    """Holds each variable's `cells`, and the `values` known so far, with NaN for the rest."""

    def __init__(self, named: Mapping[str, Term] | None = None) -> None:
        """Names in `named` stand for those terms."""
        self._named, self.cells = named or {}, dict[str, Ints]()
        self.values: Floats = np.empty(0)
        self.unknown_indices = False  # off while an index may yet turn out to be a constant

    def allocate(self, name: str, shape: Sequence[int], values: Any = np.nan) -> None:
        """Number a variable's cells, and record any `values` that the data give them."""
        _check_size(prod(shape), f"The array {name}")
        self.cells[name] = len(self.values) + np.arange(prod(shape)).reshape(shape)
        self.values = np.append(self.values, np.broadcast_to(values, shape))

    def over_rows[T](self, relation: Relation, build: Callable[[LoopRows], T]) -> list[T]:
        """`build` for each group of the relation's rows in which every array has one size."""
        rows = LoopRows()
        for counter, values in relation.loops:
            rows = self._enter_loop(rows, counter, values) if rows.count else rows
        if not rows.count:
            return []
        kinds = by_kind(lambda at, _: build(rows.take(at)), rows.count, _MAX_SHAPES)
        return [built for _, built in kinds]

    def term(self, expression: Expression, rows: LoopRows) -> Term:
        """The expression on each of the rows. Raises Unresolved if it cannot be followed yet."""
        match expression:
            case Reference(name, ()) if name in rows.counters:
                return Constant(rows.counters[name])
            case Reference():
                return self._named.get(expression.name) or self._select(expression, rows)
            case Call(":", (first, last)):
                return Constant(squeezed(self._range(first, last, rows)))
            case Call("length" | "dim" as function, (array,)):
                shape = self.term(array, rows).shape or (1,)
                sizes = shape if function == "dim" else [prod(shape)]
                return Constant(squeezed(np.array([sizes], float)))
            case Call("rep", (array, times)):
                counts = self.constant(times, rows)
                if (counts != counts[0]).any():
                    raise MixedRows(np.unique(counts, axis=0, return_inverse=True)[1].ravel())
                if counts.min() < 0 or not counts.any():
                    raise Unresolved(f"{expression} is empty")
                _check_size(counts[0].sum(), str(expression))
                return apply("rep", self.term(array, rows), function=repeater(counts[0]))
            case Call(name, arguments):
                return apply(name, *(self.term(argument, rows) for argument in arguments))
        return Constant(np.array([expression]))

    def constant(self, expression: Expression, rows: LoopRows) -> Floats:
        """A size or an index, which the data must settle, as (row, element)."""
        term = self.term(expression, rows)
        if term.reads:
            raise Unresolved(f"the data do not settle {expression}")
        values = by_row(term.value(self.values))
        if not (np.abs(values - np.round(values)) < 1e-8).all():
            raise Unresolved(f"{expression} is not a whole number")
        return np.round(values)

    def _enter_loop(self, rows: LoopRows, counter: str, values: Expression) -> LoopRows:
        if isinstance(values, Call) and values.function == ":":
            ends = (self.constant(end, rows)[:, 0] for end in values.arguments)
            first, last = (np.broadcast_to(end, rows.count) for end in ends)
            lengths = np.maximum(last - first + 1, 0)
            _check_size(lengths.sum(), f"The loop over {counter}")
            outer = np.repeat(np.arange(rows.count), lengths.astype(int))
            inner = np.arange(len(outer)) + (first + lengths - np.cumsum(lengths))[outer]
        else:
            try:
                listed = self.constant(values, rows)
            except MixedRows:
                raise Unresolved(f"the loop over {counter} has a ragged list of values") from None
            outer = np.repeat(np.arange(rows.count), listed.shape[1])
            inner = np.broadcast_to(listed, (rows.count, listed.shape[1])).ravel()
        return LoopRows(len(outer), rows.take(outer).counters | {counter: inner})

    def _range(self, first: Expression, last: Expression, rows: LoopRows) -> Floats:
        start = self.constant(first, rows)[:, 0]
        lengths = self.constant(last, rows)[:, 0] - start + 1
        if (lengths != lengths[0]).any():
            raise MixedRows(lengths)
        if not 0 < lengths[0] * len(start) <= MAX_NODES:
            raise Unresolved("a range is empty or too long")
        return start[:, None] + np.arange(lengths[0])

    def _select(self, reference: Reference, rows: LoopRows) -> Term:
        if (variable := self.cells.get(reference.name)) is None:
            raise Unresolved(f"the size of {reference.name} is unknown")
        indices = reference.indices or (None,) * variable.ndim
        if len(indices) != variable.ndim:
            raise Unresolved(f"{reference} has the wrong number of indices")
        positions, unknown = [], dict[int, Term]()
        for axis, (index, size) in enumerate(zip(indices, variable.shape, strict=True)):
            if index is None:
                at = np.arange(size)[None]
            elif self.unknown_indices and (term := self.term(index, rows)).reads and not term.shape:
                unknown[axis] = term
                at = np.zeros((1, 1), int)
            else:
                at = self.constant(index, rows).astype(int) - 1
            if not at.size or at.min() < 0 or at.max() >= size:
                raise Unresolved(f"{reference} is out of range")
            positions.append(np.expand_dims(at, [1 + a for a in range(variable.ndim) if a != axis]))
        if prod(np.broadcast_shapes(*(at.shape for at in positions))) > MAX_NODES:
            raise Unresolved(f"{reference} covers too many cells")
        cells = squeezed(variable[tuple(positions)])
        if unknown:
            return Lookup(cells, variable, tuple(unknown), tuple(unknown.values()))
        values = self.values[cells]
        return Selection(cells, None if np.isnan(values).any() else values)


def formula(text: str, **terms: Term) -> Term:
    """A BUGS expression in the named terms."""
    return Compiler(terms).term(_expression(text), LoopRows())


def elements(term: Term) -> list[Term]:
    """The scalars of an array, in the order of `c()`."""
    places = [place[::-1] for place in np.ndindex(term.shape[::-1])]
    match term:
        case _ if not term.shape:
            return [term]
        case Constant(values) | Selection(_, np.ndarray() as values):
            return [Constant(values[:, *place]) for place in places]
        case Selection(cells):
            return [Selection(cells[:, *place]) for place in places]
        case Apply("c", _, arguments):
            return [element for argument in arguments for element in elements(argument)]
        case Apply(name, _, arguments, elementwise=True):
            columns = [elements(each) if each.shape else [each] * len(places) for each in arguments]
            return [apply(name, *scalars) for scalars in zip(*columns, strict=True)]
    return [apply("[", term, function=itemgetter((slice(None), *place))) for place in places]


@cache
def _expression(text: str) -> Expression:
    syntax = parse(f"model {{ value <- {text} }}")
    assert syntax
    return syntax.model.relations[0].arguments[0]


def _check_size(nodes: float, what: str) -> None:
    if nodes > MAX_NODES:
        raise ModelError(
            f"{what} makes {nodes:,.0f} nodes, and the limit is {MAX_NODES:,}. "
            "Check the sizes in the data, or fit a random sample."
        )
