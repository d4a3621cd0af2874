"""Monitors such as `b` and `B[2,1:3]`. pyjags watches whole variables, so subsets are cut here."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError

_MONITOR = re.compile(r"([^\[\]]+)(?:\[((?:\d+(?::\d+)?)?(?:,(?:\d+(?::\d+)?)?)*)\])?")


@dataclass(frozen=True)
class Monitor:
    """A variable, and the elements of each dimension to keep, counted from 1. None is all of it."""

    variable: str
    shape: tuple[int, ...]
    ranges: tuple[range, ...] | None

    @classmethod
    def parse(cls, text: str, shapes: Mapping[str, tuple[int, ...]]) -> "Monitor | None":
        """None if the model has no such variable."""
        if not (parts := _MONITOR.fullmatch("".join(text.split()))):
            raise ModelError(
                f"Cannot monitor {text!r}. Write a name, or a subset such as B[2,1:3]."
            )
        variable, subset = parts.groups()
        if (shape := shapes.get(variable)) is None:
            return None
        if subset is None:
            return cls(variable, shape, None)
        indices = subset.split(",")
        if len(indices) == len(shape):
            ranges = tuple(map(_range, indices, shape))
            if all(r and r[0] >= 1 and r[-1] <= n for r, n in zip(ranges, shape, strict=True)):
                return cls(variable, shape, ranges)
        whole = ",".join(f"1:{size}" for size in shape)
        raise ModelError(f"Cannot monitor {text}. Choose a subset of {variable}[{whole}].")

    @property
    def name(self) -> str:
        if self.ranges is None:
            return self.variable
        spans = (f"{r[0]}:{r[-1]}" if len(r) > 1 else str(r[0]) for r in self.ranges)
        return f"{self.variable}[{','.join(spans)}]"

    @property
    def columns(self) -> list[str]:
        """coda's names for the elements, the first index running fastest."""
        if self.ranges is None and math.prod(self.shape) == 1:
            return [self.variable]
        ranges = self.ranges or [range(1, size + 1) for size in self.shape]
        cells = (cell[::-1] for cell in product(*ranges[::-1]))
        return [f"{self.variable}[{','.join(map(str, cell))}]" for cell in cells]

    def cut(self, values: Floats) -> Floats:
        """The subset of an array (*shape, ...). As in R, dimensions of one element are dropped."""
        if self.ranges is None:
            return values
        part = values[tuple(slice(r[0] - 1, r[-1]) for r in self.ranges)]
        kept = [len(r) for r in self.ranges if len(r) > 1] or [1]
        return part.reshape(*kept, *values.shape[len(self.shape) :]).copy()


def _range(index: str, size: int) -> range:
    ends = [int(end) for end in index.split(":")] if index else [1, size]
    return range(ends[0], ends[-1] + 1)
