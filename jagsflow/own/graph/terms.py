"""Expressions ready to evaluate, for all the rows of a loop at once.

Every scalar of the model is a numbered cell, and `state[cells]` gives their values. A term's value
has the shape (row, *dims), or one row if it is the same in all of them. A state of many draws
puts an axis for them first. As in JAGS, dims of length 1 are dropped.

Every kind of term has a `shape`, which is its dims; `reads`, the cells that it depends on, each
array of them as (row, cell); `arguments`, the terms inside it; `value(state)`; and `take(rows)`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from math import prod
from typing import Any, ClassVar

import numpy as np

from jagsflow.bugs.functions import ELEMENTWISE, FUNCTIONS, Function
from jagsflow.core.arrays import Floats, Ints, Mask

type Term = Constant | Selection | Lookup | Apply | Summed

IMPOSSIBLE = -1e200  # stands for a log density of -inf where it may be multiplied by 0


class Unresolved(Exception):
    """This part of the model cannot be followed, or not yet. The message says why."""


@dataclass(frozen=True, eq=False)
class Constant:
    """Numbers that the data or the text give."""

    values: Floats
    reads: ClassVar[list[Ints]] = []
    arguments: ClassVar[tuple[Term, ...]] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[1:]

    def value(self, state: Any) -> Floats:
        return self.values

    def take(self, rows: Any) -> "Constant":
        return Constant(take(self.values, rows))


@dataclass(frozen=True, eq=False)
class Selection:
    """Cells of one variable, such as `y[i]` or `X[i, ]`."""

    cells: Ints
    data: Floats | None = None  # their values, if the data fix them all
    arguments: ClassVar[tuple[Term, ...]] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape[1:]

    @property
    def reads(self) -> list[Ints]:
        return [by_row(self.cells)] if self.data is None else []

    def value(self, state: Any) -> Floats:
        return state[self.cells] if self.data is None else self.data

    def take(self, rows: Any) -> "Selection":
        data = None if self.data is None else take(self.data, rows)
        return Selection(take(self.cells, rows), data)


@dataclass(frozen=True, eq=False)
class Lookup:
    """`mu[z[i]]` with an unknown z. `first` holds the cells meant when such indices are 1."""

    first: Ints
    variable: Ints
    axes: tuple[int, ...]
    arguments: tuple[Term, ...]  # the index along each of the axes

    @property
    def shape(self) -> tuple[int, ...]:
        return self.first.shape[1:]

    @property
    def reads(self) -> list[Ints]:
        own = [cells for index in self.arguments for cells in index.reads]
        return [self.variable.reshape(1, -1), *own]

    def value(self, state: Any) -> Floats:
        choices = state[self.variable.ravel()]
        shift: Any = np.zeros((*choices.shape[:-1], 1))
        for axis, index in zip(self.axes, self.arguments, strict=True):
            at = index.value(state) - 1
            valid = (at >= 0) & (at < self.variable.shape[axis])
            shift = shift + np.where(valid, at, np.nan) * prod(self.variable.shape[axis + 1 :])
        places = self.first - self.variable.flat[0] + _padded(shift, len(self.shape))
        flat = np.nan_to_num(places).astype(int).reshape(*choices.shape[:-1], -1)
        chosen = np.take_along_axis(choices, flat, axis=-1).reshape(places.shape)
        return np.where(np.isnan(places), np.nan, chosen)

    def take(self, rows: Any) -> "Lookup":
        arguments = tuple(index.take(rows) for index in self.arguments)
        return Lookup(take(self.first, rows), self.variable, self.axes, arguments)


@dataclass(frozen=True, eq=False)
class Apply:
    """A function or an operator of other terms."""

    name: str
    function: Function
    arguments: tuple[Term, ...]
    shape: tuple[int, ...]
    elementwise: bool

    @cached_property
    def reads(self) -> list[Ints]:
        return [cells for argument in self.arguments for cells in argument.reads]

    def value(self, state: Any) -> Floats:
        pairs = [(each.value(state), each.shape) for each in self.arguments]
        if self.elementwise:
            values = [_padded(value, len(self.shape) - len(dims)) for value, dims in pairs]
            return np.asarray(self.function(*values), float)
        if self.name in ("inprod", "%*%") and [len(dims) for _, dims in pairs] == [1, 1]:
            return np.vecdot(*(value for value, _ in pairs))  # with no copy of X for each draw
        lead = np.broadcast_shapes(*(v.shape[: v.ndim - len(dims)] for v, dims in pairs))
        if len(lead) > 1:  # an array function takes the draws as further rows
            pairs = [(np.broadcast_to(v, lead + d).reshape(-1, *d), d) for v, d in pairs]
        return self.function(*(value for value, _ in pairs)).reshape(lead + self.shape)

    def take(self, rows: Any) -> "Apply":
        return replace(self, arguments=tuple(argument.take(rows) for argument in self.arguments))


@dataclass(frozen=True, eq=False)
class Summed:
    """log sum_k exp(sum_j weights[row, j, k] * atom[index[row, j]]): discrete unknowns summed out.

    The `atoms` are terms, each with the numbers by which `index` knows its rows. Those count up
    from 0, which is the constant 1. Its weight is IMPOSSIBLE for a k that a row lacks. A row that
    has no use for an atom reads the fixed cell `spare` in its place.
    """

    atoms: tuple[tuple[Term, Ints], ...]
    index: Ints
    weights: Floats
    spare: int
    shape: ClassVar[tuple[int, ...]] = ()
    arguments: ClassVar[tuple[Term, ...]] = ()

    @property
    def sizes(self) -> Ints:
        """The terms in each row's sum, but at least 2, since JAGS drops an axis of length 1."""
        return np.maximum(2, (self.weights[:, 0] > IMPOSSIBLE).sum(axis=1))

    @cached_property
    def reads(self) -> list[Ints]:
        found = []
        for atom, numbers in self.atoms:
            rows = self.index[:, np.isin(self.index, numbers).any(axis=0)] - numbers[0]
            own = (rows >= 0) & (rows < len(numbers))
            found += [np.where(own[..., None], take(c, rows * own), self.spare) for c in atom.reads]
        return [by_row(cells) for cells in found]

    def log_terms(self, state: Any) -> Floats:
        """Those of the sum: (row, k, draw). JAGS gives invalid parameters no density."""
        values = [np.atleast_2d(atom.value(state)).T for atom, _ in self.atoms]
        atoms = np.empty((self.atoms[-1][1][-1] + 1, max(each.shape[1] for each in values)))
        for each, (_, numbers) in zip(values, self.atoms, strict=True):
            atoms[numbers] = np.fmax(each, IMPOSSIBLE)
        return self.weights.mT @ atoms[self.index]

    def value(self, state: Any) -> Floats:
        top = (logs := self.log_terms(state)).max(axis=1)
        total = np.exp(logs - top[:, None]).sum(axis=1)
        return np.where(top > IMPOSSIBLE / 2, top + np.log(total), -np.inf).T

    def take(self, rows: Any) -> "Summed":
        used, index = np.unique(self.index[rows], return_inverse=True)
        kept = ((a, np.intersect1d(n, used, return_indices=True)) for a, n in self.atoms)
        atoms = tuple((atom.take(own), numbers) for atom, (_, own, numbers) in kept if len(own))
        return Summed(atoms, index, self.weights[rows], self.spare)


def apply(
    name: str, *arguments: Term, function: Function | None = None, elementwise: bool = False
) -> Term:
    """One of JAGS's functions, or `function`, of the terms. Constants are worked out now."""
    if function is None and name not in FUNCTIONS:
        raise Unresolved(f"it uses the function {name}")
    function, elementwise = function or FUNCTIONS[name], elementwise or name in ELEMENTWISE
    try:
        trial = function(*(np.full((1, *argument.shape), np.nan) for argument in arguments))
    except (ValueError, TypeError, IndexError):
        raise Unresolved(f"the arguments of {name} do not fit it") from None
    term = Apply(name, function, arguments, squeezed(trial).shape[1:], elementwise)
    return term if term.reads else Constant(term.value(None))


def added(terms: Iterable[Term]) -> Term:
    """Their sum, as a term."""
    return reduce(lambda a, b: apply("+", a, b), terms)


def distinct_rows(terms: Iterable[Term], rows: int, twins: Ints) -> tuple[Ints, Ints]:
    """One row of each set in which the terms are always equal, and each row's place among those."""
    tables = (_table(part, twins) for part in walk(terms) if not isinstance(part, Apply))
    keys = [by_row(each) for each in tables if len(each) > 1]
    table = np.ascontiguousarray(np.hstack([np.zeros((rows, 1)), *keys]))
    as_bytes = table.view(f"V{table[:1].nbytes}").ravel()
    return np.unique(as_bytes, return_index=True, return_inverse=True)[1:]


def reads_any(term: Term, cells: Mask) -> bool:
    """Whether any of its rows reads one of the cells."""
    return any(cells[each].any() for each in term.reads)


def _table(term: Constant | Selection | Lookup | Summed, twins: Ints) -> np.ndarray:
    """What tells its rows apart."""
    if isinstance(term, Summed):
        return np.hstack([term.index, by_row(term.weights)])
    if isinstance(term, Selection):
        return twins[term.cells]
    return term.values if isinstance(term, Constant) else term.first


def walk(terms: Iterable[Term]) -> Iterator[Term]:
    """Each term, and then all those inside it."""
    for term in terms:
        yield term
        yield from walk(term.arguments)


def largest_read(reads: Iterable[Ints], labels: Any, rows: int) -> Any:
    """For each of the rows, the largest label on any cell that it reads. With a mask: any."""
    largest = np.zeros(rows, labels.dtype)
    for cells in reads:
        largest = np.maximum(largest, labels[cells].max(axis=1))
    return largest


def take(array: Any, rows: Any) -> Any:
    """Those rows of an array. A single row stands for all, and is kept."""
    return array if len(array) == 1 else array[rows]


def by_row(array: Any) -> Any:
    """As (row, everything else)."""
    return array.reshape(len(array), prod(array.shape[1:]))


def squeezed(array: Any) -> Any:
    """Without its dims of length 1, but with its axis of rows."""
    return array.reshape(len(array), *(size for size in array.shape[1:] if size != 1))


def _padded(values: Floats, axes: int) -> Floats:
    return values.reshape(values.shape + (1,) * axes) if axes else values
