"""What the `dinterval` relations of a model say about the nodes behind them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import name_rows
from jagsflow.own.reading.blocks import Block
from jagsflow.own.reading.graph import Graph
from jagsflow.own.reading.syntax import Reference
from jagsflow.own.reading.terms import Apply, Cells, Ints, Mask, Term, by_row

_MAX_DEPTH = 12

# By function, then by which argument is the unknown one: that argument, given the result y.
_INVERSES: dict[tuple[str, tuple[bool, ...]], Callable[..., Floats]] = {
    ("+", (True, False)): lambda y, c: y - c,
    ("+", (False, True)): lambda y, c: y - c,
    ("-", (True, False)): lambda y, c: y + c,
    ("-", (False, True)): lambda y, c: c - y,
    ("*", (True, False)): lambda y, c: y / c,
    ("*", (False, True)): lambda y, c: y / c,
    ("/", (True, False)): lambda y, c: y * c,
    ("-", (True,)): np.negative,
    ("exp", (True,)): lambda y: np.log(np.maximum(y, 0)),
    ("log", (True,)): np.exp,
    ("sqrt", (True,)): lambda y: np.maximum(y, 0) ** 2,
    ("logit", (True,)): special.expit,
    ("ilogit", (True,)): lambda y: special.logit(np.clip(y, 0, 1)),
}


@dataclass(frozen=True, eq=False)
class Latent:
    """Rows whose first argument is a monotone function of one free cell each."""

    rows: Ints
    cells: Ints
    undo: tuple[tuple[Callable[..., Floats], list[Floats]], ...] = ()

    def take(self, kept: Mask) -> "Latent":
        undo = tuple((inverse, [c[kept] for c in constants]) for inverse, constants in self.undo)
        return Latent(self.rows[kept], self.cells[kept], undo)


@dataclass(frozen=True, eq=False)
class Intervals:
    """One block of `code ~ dinterval(value, cuts)`, with what the data fix and NaN elsewhere."""

    graph: Graph
    block: Block

    @cached_property
    def codes(self) -> Floats:
        return self.graph.values[self.block.target]

    @cached_property
    def values(self) -> Floats:
        return np.broadcast_to(self.graph.constant(self.block.arguments[0]), self.codes.shape)

    @cached_property
    def cuts(self) -> Floats:
        return self._each_row(self.graph.constant(self.block.arguments[1]))

    @cached_property
    def censored(self) -> Mask:
        return ~np.isnan(self.codes) & np.isnan(self.values)

    @cached_property
    def measured(self) -> Mask:
        return ~np.isnan(self.codes) & ~np.isnan(self.values)

    @cached_property
    def latents(self) -> list[Latent]:
        rows = np.flatnonzero(self.censored)
        term = self.block.arguments[0].take(rows)
        return list(_trace(self.graph, term, Latent(rows, rows))) if len(rows) else []

    @property
    def indicator(self) -> str:
        return self.block.relation.target.name

    @property
    def subject(self) -> str:
        """The first argument, as messages name it."""
        return self.argument_name(0)

    def argument_name(self, position: int) -> str:
        argument = self.block.relation.arguments[position]
        if isinstance(argument, float):
            return f"{argument:g}"
        return argument.name if isinstance(argument, Reference) else str(argument)

    def cuts_at(self, state: Floats) -> Floats:
        return self._each_row(self.block.arguments[1].value(state))

    def limits(self, cuts: Floats) -> tuple[Floats, Floats]:
        """The code says that lower < value <= upper. An impossible code says nothing."""
        edges = np.full((len(cuts), cuts.shape[1] + 2), np.inf)
        edges[:, 0], edges[:, 1:-1] = -np.inf, cuts
        valid = (self.codes >= 0) & (self.codes <= cuts.shape[1])
        rows, codes = np.arange(len(cuts)), np.where(valid, self.codes, 0).astype(int)
        lower, upper = (np.where(valid, edges[rows, codes + side], np.nan) for side in (0, 1))
        return lower, upper

    def name_rows(self, rows: Mask, of_value: bool = True) -> str:
        """'rows 3, 5', counted along the value where that is an array, else along the codes."""
        value = self.block.arguments[0]
        if of_value and isinstance(value, Cells) and len(value.cells) == len(rows):
            return name_rows(self.graph.positions(value.cells[rows]))
        return name_rows(self.graph.positions(self.block.target[rows]))

    def _each_row(self, cuts: Floats) -> Floats:
        cuts = by_row(cuts)
        return np.broadcast_to(cuts, (len(self.block.target), cuts.shape[1]))


def find_intervals(graph: Graph) -> list[Intervals]:
    return [
        Intervals(graph, block)
        for block in graph.random
        if block.relation.distribution == "dinterval"
        and len(block.arguments) == 2
        and block.target.ndim == 1
        and not block.arguments[0].shape
    ]


def latent_bounds(
    graph: Graph, intervals: list[Intervals], state: Floats | None = None
) -> tuple[Floats, Floats]:
    """For every cell, lower < value <= upper. With no state, only constant limits count."""
    lower, upper = np.full(len(graph.values), -np.inf), np.full(len(graph.values), np.inf)
    for each in intervals:
        limits = np.array(each.limits(each.cuts if state is None else each.cuts_at(state)))
        limits = np.where(np.isnan(limits), [[-np.inf], [np.inf]], limits)
        for latent in each.latents:
            ends = limits[:, latent.rows]
            for inverse, constants in latent.undo:
                ends = np.sort(inverse(ends, *constants), axis=0)
            np.fmax.at(lower, latent.cells, ends[0])
            np.fmin.at(upper, latent.cells, ends[1])
    return lower, upper


def _trace(graph: Graph, term: Term, path: Latent, depth: int = 0) -> Iterator[Latent]:
    """Follow a term back, through invertible functions and deterministic nodes, to free cells."""
    count = len(path.rows)
    if depth > _MAX_DEPTH or term.shape:
        return
    if isinstance(term, Cells):
        path = Latent(path.rows, np.broadcast_to(term.cells, count), path.undo)
        if (free := graph.free[path.cells]).any():
            yield path.take(free)
        for step in graph.steps if not free.all() else []:
            if step.arguments and (here := np.isin(path.cells, step.target)).any():
                order = np.argsort(step.target, axis=None)
                rows = order[np.searchsorted(step.target.ravel(), path.cells[here], sorter=order)]
                if not step.arguments[0].shape:
                    yield from _trace(
                        graph, step.arguments[0].take(rows), path.take(here), depth + 1
                    )
    elif isinstance(term, Apply) and not any(argument.shape for argument in term.arguments):
        values = [np.broadcast_to(graph.constant(argument), count) for argument in term.arguments]
        unknown = tuple(bool(np.isnan(value).any()) for value in values)
        if inverse := _INVERSES.get((term.name, unknown)):
            constants = [value for value, free in zip(values, unknown, strict=True) if not free]
            path = Latent(path.rows, path.cells, (*path.undo, (inverse, constants)))
            yield from _trace(graph, term.arguments[unknown.index(True)], path, depth + 1)
