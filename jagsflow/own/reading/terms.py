"""Expressions ready to evaluate, for all the rows of a loop at once.

Every scalar of the model is a numbered cell, and a state is one vector with a value for each.
A term's value has the shape (row, *dims), or one row if it is the same in all of them. As in
JAGS, dims of length 1 are dropped.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jagsflow.core.arrays import Floats
from jagsflow.own.reading.functions import Function

type Ints = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type Term = Constant | Cells | Lookup | Apply


@dataclass(frozen=True, eq=False)
class Constant:
    values: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[1:]

    @property
    def reads(self) -> list[Ints]:
        return []

    def value(self, state: Floats) -> Floats:
        return self.values

    def take(self, rows: Any) -> "Constant":
        return Constant(take(self.values, rows))


@dataclass(frozen=True, eq=False)
class Cells:
    cells: Ints
    fixed: bool = False  # all of them are data

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape[1:]

    @property
    def reads(self) -> list[Ints]:
        return [] if self.fixed else [by_row(self.cells)]

    def value(self, state: Floats) -> Floats:
        return state[self.cells]

    def take(self, rows: Any) -> "Cells":
        return replace(self, cells=take(self.cells, rows))


@dataclass(frozen=True, eq=False)
class Lookup:
    """`mu[z[i]]` with an unknown z. `first` holds the cells meant when such indices are 1."""

    first: Ints
    variable: Ints
    indices: tuple[tuple[int, Term], ...]  # (axis, index)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.first.shape[1:]

    @property
    def reads(self) -> list[Ints]:
        own = [cells for _, index in self.indices for cells in index.reads]
        return [self.variable.reshape(1, -1), *own]

    def value(self, state: Floats) -> Floats:
        shift: Any = 0.0
        for axis, index in self.indices:
            at = index.value(state) - 1
            stride = np.prod(self.variable.shape[axis + 1 :])
            shift = (
                shift + np.where((at >= 0) & (at < self.variable.shape[axis]), at, np.nan) * stride
            )
        shift = shift.reshape(-1, *(1,) * len(self.shape))
        return np.where(
            np.isnan(shift), np.nan, state[self.first + np.nan_to_num(shift).astype(int)]
        )

    def take(self, rows: Any) -> "Lookup":
        indices = tuple((axis, index.take(rows)) for axis, index in self.indices)
        return Lookup(take(self.first, rows), self.variable, indices)


@dataclass(frozen=True, eq=False)
class Apply:
    name: str
    function: Function
    arguments: tuple[Term, ...]
    shape: tuple[int, ...]

    @property
    def reads(self) -> list[Ints]:
        return [cells for argument in self.arguments for cells in argument.reads]

    def value(self, state: Floats) -> Floats:
        try:
            result = self.function(*(argument.value(state) for argument in self.arguments))
        except np.linalg.LinAlgError:
            return np.full((1, *self.shape), np.nan)
        return result.reshape(-1, *self.shape)

    def take(self, rows: Any) -> "Apply":
        return replace(self, arguments=tuple(argument.take(rows) for argument in self.arguments))


def take(array: Any, rows: Any) -> Any:
    return array if len(array) == 1 else array[rows]


def by_row(array: Any) -> Any:
    """As (row, everything else)."""
    return array.reshape(len(array), int(np.prod(array.shape[1:])))


def squeezed(array: Any) -> Any:
    return array.reshape(len(array), *(size for size in array.shape[1:] if size != 1))
