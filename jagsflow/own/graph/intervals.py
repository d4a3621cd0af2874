"""What the `dinterval` and `dround` relations of a model say about the nodes behind them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from jagsflow.bugs.syntax import Reference
from jagsflow.core.arrays import Floats, Ints, Mask
from jagsflow.own.graph.compiler import elements, formula
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.terms import Apply, Constant, Selection, Term, by_row

_MAX_DEPTH = 12  # of functions and steps to invert, which also ends a recursion

# By function, then by which argument is the unknown one: that argument, given the result y and
# the other argument c, and a number with the sign of the slope.
_INVERSES = {
    ("+", (True, False)): ("y - c", "1"),
    ("+", (False, True)): ("y - c", "1"),
    ("-", (True, False)): ("y + c", "1"),
    ("-", (False, True)): ("c - y", "-1"),
    ("*", (True, False)): ("y / c", "c"),
    ("*", (False, True)): ("y / c", "c"),
    ("/", (True, False)): ("y * c", "c"),
    ("-", (True,)): ("-y", "-1"),
    ("exp", (True,)): ("log(ifelse(y > 0, y, 0))", "1"),
    ("log", (True,)): ("exp(y)", "1"),
    ("sqrt", (True,)): ("ifelse(y > 0, y^2, 0)", "1"),
    ("logit", (True,)): ("ilogit(y)", "1"),
    ("ilogit", (True,)): ("logit(ifelse(y > 1, 1, ifelse(y > 0, y, 0)))", "1"),
}


@dataclass(frozen=True, eq=False)
class LatentLimits:
    """Rows whose value is a monotone function of one free cell each: lower < cell <= upper."""

    rows: Ints
    cells: Ints
    lower: Term
    upper: Term
    transformed: bool = False

    def take(self, kept: Any) -> "LatentLimits":
        """Only those of its rows."""
        ends = self.lower.take(kept), self.upper.take(kept)
        return LatentLimits(self.rows[kept], self.cells[kept], *ends, self.transformed)


@dataclass(frozen=True, eq=False)
class Intervals:
    """One plate of `code ~ dinterval(value, cuts)`, with what the data fix and NaN elsewhere.

    A rounded value is one that has code 1 between the two ends of its last digit.
    """

    graph: Graph
    plate: Plate

    @property
    def rounded(self) -> bool:
        """Whether it is a `dround`."""
        return self.plate.relation.distribution == "dround"

    @cached_property
    def codes(self) -> Floats:
        """How many cuts lie below each row's value."""
        observed = self.graph.values[self.plate.target]
        return 0 * observed + 1 if self.rounded else observed

    @cached_property
    def values(self) -> Floats:
        """Each row's value, where it was measured."""
        return np.broadcast_to(self.graph.constant(self.plate.arguments[0]), self.codes.shape)

    @cached_property
    def cutpoints(self) -> Term:
        """The cuts as a term, which may depend on parameters."""
        if not self.rounded:
            return self.plate.arguments[1]
        half = 0.5 * 10 ** -np.round(self.graph.constant(self.plate.arguments[1]))
        return Constant(self.graph.values[self.plate.target, None] + half[:, None] * [-1, 1])

    @cached_property
    def cuts(self) -> Floats:
        """Their values, as (row, cut)."""
        return self._each_row(self.graph.constant(self.cutpoints))

    @cached_property
    def censored(self) -> Mask:
        """The rows that have a code and no value."""
        return ~np.isnan(self.codes) & np.isnan(self.values)

    @cached_property
    def measured(self) -> Mask:
        """The rows that have both."""
        return ~np.isnan(self.codes) & ~np.isnan(self.values)

    @cached_property
    def latents(self) -> list[LatentLimits]:
        """The censored rows' limits, carried back to the free cells behind their values."""
        found: list[LatentLimits] = []
        for rows, lower, upper in self.ends(self.censored):
            limits = LatentLimits(rows, rows, lower, upper, self.rounded)
            found += _invert(self.graph, self.plate.arguments[0].take(rows), limits, 0)
        return found

    def covered(self, cells: Mask) -> Mask:
        """The rows whose value is a monotone function of one of the cells."""
        rows = np.zeros(len(self.codes), bool)
        for latent in self.latents:
            rows[latent.rows] = cells[latent.cells]
        return rows

    def ends(self, chosen: Mask) -> Iterator[tuple[Ints, Term, Term]]:
        """Groups of the chosen rows, with the lower and upper limits that their codes give."""
        infinite = [Constant(np.array([end])) for end in (-np.inf, np.inf)]
        edges = [infinite[0], *elements(self.cutpoints), infinite[1]]
        for code, (lower, upper) in enumerate(pairwise(edges)):
            if len(rows := np.flatnonzero(chosen & (self.codes == code))):
                yield rows, self.graph.folded(lower.take(rows)), self.graph.folded(upper.take(rows))

    @property
    def indicator(self) -> str:
        """The name of the codes."""
        return self.plate.name

    @property
    def subject(self) -> str:
        """The first argument, as messages name it."""
        return self.argument_name(0)

    def argument_name(self, position: int) -> str:
        """An argument, as messages name it."""
        argument = self.plate.relation.arguments[position]
        if isinstance(argument, float):
            return f"{argument:g}"
        return argument.name if isinstance(argument, Reference) else str(argument)

    def cuts_at(self, state: Floats) -> Floats:
        """The cuts at the state's values of the parameters: (row, cut)."""
        return self._each_row(self.cutpoints.value(state))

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
        value = self.plate.arguments[0]
        if of_value and isinstance(value, Selection) and len(value.cells) == len(rows):
            return self.graph.name_rows(value.cells[rows])
        return self.graph.name_rows(self.plate.target[rows])

    def _each_row(self, cuts: Floats) -> Floats:
        cuts = by_row(cuts)
        return np.broadcast_to(cuts, (len(self.plate.target), cuts.shape[1]))


def find_intervals(graph: Graph) -> list[Intervals]:
    """Every `dinterval` of a single number, and every `dround` to fixed digits."""

    def is_followed(plate: Plate) -> bool:
        if len(plate.arguments) != 2 or plate.target.ndim != 1 or plate.arguments[0].shape:
            return False
        fixed_digits = not (plate.arguments[1].reads or plate.arguments[1].shape)
        name = plate.relation.distribution
        return name == "dinterval" or (name == "dround" and fixed_digits)

    return [Intervals(graph, plate) for plate in graph.random if is_followed(plate)]


def latent_bounds(
    graph: Graph, intervals: list[Intervals], state: Floats | None = None
) -> tuple[Floats, Floats]:
    """For every cell, lower < value <= upper. With no state, only constant limits count."""
    lower, upper = np.full(len(graph.values), -np.inf), np.full(len(graph.values), np.inf)
    for latent in (latent for each in intervals for latent in each.latents):
        for bounds, tighter, end in (lower, np.fmax, latent.lower), (upper, np.fmin, latent.upper):
            values = graph.constant(end) if state is None else end.value(state)
            tighter.at(bounds, latent.cells, np.broadcast_to(values, latent.cells.shape))
    return lower, upper


def _invert(graph: Graph, term: Term, limits: LatentLimits, depth: int) -> Iterator[LatentLimits]:
    """Carry a term's limits back, through monotone functions and steps, to free cells."""
    count = len(limits.rows)
    if depth > _MAX_DEPTH or term.shape:
        return
    if isinstance(term, Selection):
        limits = replace(limits, cells=np.broadcast_to(term.cells, count))
        if (free := graph.free[limits.cells]).any():
            yield limits.take(free)
        for here, definition in graph.definitions(limits.cells):
            yield from _invert(graph, definition, limits.take(here), depth + 1)
    elif isinstance(term, Apply) and not any(argument.shape for argument in term.arguments):
        values = [np.broadcast_to(graph.constant(argument), count) for argument in term.arguments]
        unknown = tuple(bool(np.isnan(value).any()) for value in values)
        if (term.name, unknown) not in _INVERSES:
            return
        inverse, slope = _INVERSES[term.name, unknown]
        c = Constant(values[unknown.index(False)] if False in unknown else np.ones(count))
        ends = [formula(inverse, y=end, c=c) for end in (limits.lower, limits.upper)]
        signs = np.broadcast_to(np.sign(formula(slope, c=c).value(None)), count)
        for sign in (sign for sign in (1, -1) if sign in signs):
            lower, upper = ends[::sign]
            inner = LatentLimits(limits.rows, limits.cells, lower, upper, True).take(signs == sign)
            argument = term.arguments[unknown.index(True)].take(signs == sign)
            yield from _invert(graph, argument, inner, depth + 1)
