"""From the names that a user monitors to the traces that JAGS keeps, and back to labelled draws."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.chains import Variable
from jagsflow.core.errors import ModelError, suggest
from jagsflow.jags.library import load_module
from jagsflow.own.reading.deviance import find_censored_deviance
from jagsflow.own.reading.graph import Graph

_MONITOR = re.compile(r"([A-Za-z][\w.]*)(?:\[((?:\d+(?::\d+)?)?(?:,(?:\d+(?::\d+)?)?)*)\])?")


@dataclass(frozen=True)
class _Monitor:
    """`b[2:3, ]`: the first and last index along each axis, or None for all of it."""

    text: str
    name: str
    ranges: tuple[tuple[int, int] | None, ...]

    @classmethod
    def read(cls, text: str) -> "_Monitor":
        if not (match := isinstance(text, str) and _MONITOR.fullmatch("".join(text.split()))):
            raise ModelError(f"Cannot monitor {text!r}. Write a name, or a subset such as b[2:3].")
        axes = [axis.split(":") for axis in match[2].split(",")] if match[2] else []
        return cls(text, match[1], tuple((int(a[0]), int(a[-1])) if a[0] else None for a in axes))

    def select(self, shape: tuple[int, ...]) -> tuple[slice, ...]:
        ends = [each or (1, size) for each, size in zip(self.ranges, shape, strict=False)]
        inside = all(1 <= a <= b <= size for (a, b), size in zip(ends, shape, strict=False))
        if not inside or len(self.ranges) not in (0, len(shape)):
            raise ModelError(
                f"Cannot monitor {self.text}: {self.name} has shape {shape}. "
                "Give one index an axis, counting from 1."
            )
        return tuple(slice(first - 1, last) for first, last in ends)


class Tracer:
    """Monitor `nodes` in JAGS, and pass their traces to `collect`."""

    def __init__(self, graph: Graph | None, monitor: Sequence[str]) -> None:
        self._graph = graph
        self._monitors: dict[str, list[_Monitor]] = {}
        for each in map(_Monitor.read, monitor):
            self._monitors.setdefault(each.name, []).append(each)
            if graph and each.name in graph.cells:
                each.select(graph.cells[each.name].shape)
        variables = graph.syntax.variables if graph else set()
        self._censored = None
        for name in [name for name in self._monitors if name not in variables]:
            if name == "deviance":
                self._censored = find_censored_deviance(graph) if graph else None
                load_module("dic")
            elif graph:
                raise ModelError(
                    f"Cannot monitor {name}: the model has no such variable. "
                    + suggest(name, sorted(variables))
                )
        extra = self._censored.nodes if self._censored else []
        self.nodes = list(dict.fromkeys([*self._monitors, *extra]))

    def collect(self, traces: Mapping[str, Floats]) -> dict[str, Variable]:
        """Traces shaped (*dims, draw, chain), as variables shaped (chain, draw, *dims)."""
        if self._censored:
            traces = {**traces, "deviance": traces["deviance"] + self._censored.total(traces)}
        return {name: self._variable(name, traces[name]) for name in self._monitors}

    def _variable(self, name: str, trace: Floats) -> Variable:
        shape = trace.shape[:-2]
        values = np.moveaxis(trace, (-1, -2), (0, 1))
        if shape == (1,) and (self._graph is None or self._graph.is_scalar(name)):
            return Variable(values[..., 0])
        wanted = np.zeros(shape, bool)
        for monitor in self._monitors[name]:
            wanted[monitor.select(shape)] = True
        if wanted.all():
            return Variable.numbered(name, values)
        # Several subsets share the smallest box around them, with NaN in the cells between.
        axes = [np.unique(positions) for positions in np.nonzero(wanted)]
        box = np.ix_(*axes)
        values = np.where(wanted[box], values[:, :, *box], np.nan)
        return Variable.numbered(name, values, [(axis + 1).tolist() for axis in axes])
