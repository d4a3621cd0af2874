"""Monitors such as `b` and `B[2, 1:3]`. JAGS keeps whole variables, so subsets are cut here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.chains import Posterior, Variable
from jagsflow.core.errors import ModelError

_MONITOR = re.compile(r"([A-Za-z][\w.]*)(?:\[((?:\d+(?::\d+)?)?(?:,(?:\d+(?::\d+)?)?)*)\])?")


@dataclass(frozen=True)
class Monitor:
    """A variable, and the index along each axis as written: '2', '1:3', or '' for all of it."""

    variable: str
    indices: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        """From text in which spaces do not count. Anything else is refused."""
        if not (match := isinstance(text, str) and _MONITOR.fullmatch("".join(text.split()))):
            raise ModelError(f"Cannot monitor {text!r}. Write a name, or a subset such as b[2:3].")
        return cls(match[1], tuple(match[2].split(",")) if match[2] else ())

    def ranges(self, shape: tuple[int, ...]) -> list[range]:
        """The elements along each axis of a variable of that shape, counted from 1."""
        whole = [f"1:{size}" for size in shape]
        if len(indices := self.indices or whole) == len(shape):
            ends = [(index or whole[axis]).split(":") for axis, index in enumerate(indices)]
            ranges = [range(int(pair[0]), int(pair[-1]) + 1) for pair in ends]
            if all(r and r[0] >= 1 and r[-1] <= n for r, n in zip(ranges, shape, strict=True)):
                return ranges
        raise ModelError(
            f"Cannot monitor {self.variable}[{','.join(indices)}]: {self.variable} has shape "
            f"{shape}. Choose a subset of {self.variable}[{','.join(whole)}]."
        )

    def slices(self, shape: tuple[int, ...]) -> tuple[slice, ...]:
        """`ranges`, as NumPy indexes them."""
        return tuple(slice(each[0] - 1, each[-1]) for each in self.ranges(shape))


def monitored(monitors: Sequence[Monitor], trace: Floats, is_scalar: bool) -> Variable:
    """The parts of one variable's trace, shaped (*dims, draw, chain), that the monitors name."""
    name, shape = monitors[0].variable, trace.shape[:-2]
    values = np.moveaxis(trace, (-1, -2), (0, 1))
    if shape == (1,) and is_scalar:
        return Variable(values[..., 0])
    wanted = np.zeros(shape, bool)
    for monitor in monitors:
        wanted[monitor.slices(shape)] = True
    if wanted.all():
        return Variable.numbered(name, values)
    # Several subsets share the smallest box around them, with NaN in the cells between.
    axes = [np.unique(positions) for positions in np.nonzero(wanted)]
    box: Any = np.ix_(*axes)
    values = np.where(wanted[box], values[(..., *box)], np.nan)
    return Variable.numbered(name, values, [(axis + 1).tolist() for axis in axes])


def as_traces(posterior: Posterior) -> dict[str, Floats]:
    """Its draws in JAGS's order, (*dims, draw, chain). A scalar may have no dims."""
    return {name: np.moveaxis(each.values, (0, 1), (-1, -2)) for name, each in posterior.items()}
