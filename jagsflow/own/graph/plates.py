"""A model's relations as plates: rows of like nodes, which are evaluated together."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from jagsflow.bugs.distributions import (
    CONSTRAINTS,
    DISTRIBUTIONS,
    SHAPED_LIKE_FIRST_ARGUMENT,
    JagsDistribution,
)
from jagsflow.bugs.syntax import Call, Expression, Reference, Relation, Syntax
from jagsflow.core.arrays import Floats, Ints, Mask
from jagsflow.own.graph.compiler import Compiler, LoopRows
from jagsflow.own.graph.terms import Selection, Term, Unresolved, apply, by_row, largest_read, take

_MAX_RECURSION = 400  # steps of a recursion such as s[t] <- s[t - 1] * p[t]


@dataclass(frozen=True, eq=False)
class Plate:
    """`target` holds the cells defined, as (row, *dims). With no `arguments` it is not followed.

    `truncation` has the least and the greatest value that `T(,)` allows, which may be infinite.
    """

    relation: Relation
    target: Ints
    rows: LoopRows
    reads: list[Ints]
    arguments: tuple[Term, ...] = ()
    truncation: tuple[Term, ...] = ()

    @cached_property
    def law(self) -> JagsDistribution | None:
        """Its distribution, if that is a known one with the right kinds of argument."""
        law = DISTRIBUTIONS.get(self.relation.distribution or "")
        if law is None or law.ranks != tuple(len(term.shape) for term in self.arguments):
            return None
        dims = self.target.shape[1:]
        if not law.joint:
            return None if dims else law
        return law if (dims, dims * 2) == tuple(t.shape for t in self.arguments[:2]) else None

    @property
    def known_law(self) -> JagsDistribution:
        """Its `law`, for a plate that is sure to have one."""
        assert self.law
        return self.law

    @property
    def name(self) -> str:
        """That of the variable that it defines."""
        return self.relation.target.name

    def within(self, cells: Mask) -> "Plate":
        """The rows that define any of the cells."""
        return self.take(by_row(cells[self.target]).any(axis=1))

    def values(self, state: Floats) -> list[Floats]:
        """Those of its arguments."""
        return [term.value(state) for term in self.arguments]

    def support(self, value_of: Callable[[Term], Floats]) -> list[Floats]:
        """The least and the greatest value of each cell. A bound that is NaN is left open."""
        low, high = self.known_law.support(list(map(value_of, self.arguments)))
        low = np.fmax(np.fmax(low, value_of(self.truncation[0])), -np.inf)
        high = np.fmin(np.fmin(high, value_of(self.truncation[1])), np.inf)
        return [np.broadcast_to(end.T, self.target.shape[::-1]).T for end in (low, high)]

    def support_at(self, state: Floats) -> list[Floats]:
        """`support`, at the state's values of its arguments and bounds."""
        return self.support(lambda term: term.value(state))

    def computed_rows(self, fixed: Mask) -> list["Plate"]:
        """The part that follows parameters but is not random, as an unobserved `dinterval` is."""
        if fixed[self.target].all():
            return []
        if (name := self.relation.distribution) is None:
            return [self]
        with suppress(Unresolved):
            if name in CONSTRAINTS and self.arguments:
                part = self.within(~fixed)
                if (term := apply(name, *part.arguments)).shape == part.target.shape[1:]:
                    return [replace(part, arguments=(term,))]
        return []

    def largest_read(self, labels: Any) -> Any:
        """For each row, the largest label on any cell that it reads. With a mask: any."""
        return largest_read(self.reads, labels, len(self.target))

    def mark_reads(self, labels: Any, row_labels: Any) -> None:
        """Raise the label of each cell read to that of the rows that read it."""
        for cells in self.reads:
            marks = row_labels.max(keepdims=True) if len(cells) == 1 else row_labels
            np.maximum.at(labels, cells.ravel(), np.repeat(marks, cells.shape[1]))

    def take(self, rows: Any) -> "Plate":
        """Only those rows, given by position or as a mask."""
        loop = self.rows.take(np.arange(len(self.target))[rows])
        reads = [take(cells, rows) for cells in self.reads]
        terms = (tuple(t.take(rows) for t in each) for each in (self.arguments, self.truncation))
        return Plate(self.relation, self.target[rows], loop, reads, *terms)


def for_rows(plates: Sequence[Plate], row: str, given: Callable[[str, Floats], str]) -> Relation:
    """Their relation for just their rows, which the new counter `row` numbers.

    Each old counter loops over its one value in a row. `given` supplies those, and names them.
    """
    relation, rows = plates[0].relation, sum(len(plate.target) for plate in plates)
    loops: list[tuple[str, Expression]] = [(row, Call(":", (1.0, float(rows))))]
    for counter in dict(relation.loops):
        values = np.concatenate([plate.rows.counters[counter] for plate in plates])
        loops.append((counter, Reference(given(counter, values), (Reference(row),))))
    return replace(relation, loops=tuple(loops))


def unroll(
    syntax: Syntax, data: Mapping[str, Floats]
) -> tuple[Compiler, list[Plate], dict[Relation, str]]:
    """The cells and constants, the plates, and the reason for each relation not followed."""
    compiler, relations = Compiler(), syntax.model.relations
    for name in sorted(syntax.variables & data.keys()):
        if data[name].size:
            compiler.allocate(name, data[name].shape or (1,), data[name])
    done: dict[Relation, list[Plate]] = {}
    reasons: dict[Relation, str] = {}
    # Sizes depend on constants, which depend on other sizes, so go round until nothing is gained.
    while True:
        before = len(done), len(compiler.cells)
        _allocate_arrays(compiler, syntax)
        for relation in (each for each in relations if each not in done):
            try:
                done[relation] = compiler.over_rows(relation, partial(_plate, compiler, relation))
            except (Unresolved, RecursionError) as why:
                reasons[relation] = str(why)
        steps = [plate for each in done if not each.distribution for plate in done[each]]
        evaluate(schedule(steps, np.isnan(compiler.values)), compiler.values)
        if before == (len(done), len(compiler.cells)):
            if compiler.unknown_indices:
                break
            compiler.unknown_indices = True
    skipped = {relation: reasons[relation] for relation in relations if relation not in done}
    for relation in skipped:
        with suppress(Unresolved):
            done[relation] = compiler.over_rows(relation, partial(_opaque, compiler, relation))
    return compiler, [plate for relation in relations for plate in done.get(relation, [])], skipped


def schedule(plates: Sequence[Plate], waiting: Mask) -> list[Plate]:
    """Deterministic plates, split and ordered so that no row reads a cell still `waiting`.

    Rows that never get their turn come last, and are not followed.
    """
    waiting, pending = waiting.copy(), list(plates)
    steps: list[Plate] = []
    for _ in range(_MAX_RECURSION):
        stuck, taken = [], len(steps)
        for plate in pending:
            late = plate.largest_read(waiting)
            if not late.all():
                steps.append(plate.take(~late) if late.any() else plate)
                waiting[steps[-1].target] = False
            if late.any():
                stuck.append(plate if late.all() else plate.take(late))
        pending = stuck
        if len(steps) == taken:
            break
    return steps + [replace(plate, arguments=()) for plate in pending]


def evaluate(steps: Sequence[Plate], state: Any) -> None:
    """Bring the deterministic cells of `state` up to date."""
    for step in steps:
        if step.arguments:
            state[step.target] = step.arguments[0].value(state)


def _plate(compiler: Compiler, relation: Relation, rows: LoopRows) -> Plate:
    target = _target(compiler, relation, rows)
    arguments = tuple(compiler.term(argument, rows) for argument in relation.arguments)
    bounds = zip(relation.truncation, (-np.inf, np.inf), strict=True)
    truncation = tuple(
        compiler.term(end if bound is None else bound, rows) for bound, end in bounds
    )
    if relation.distribution is None and arguments[0].shape != target.shape[1:]:
        raise Unresolved("its two sides differ in size")
    if any(bound.shape for bound in truncation):
        raise Unresolved("its truncation is not a single number")
    reads = [cells for term in arguments + truncation for cells in term.reads]
    return Plate(relation, target, rows, reads, arguments, truncation)


def _opaque(compiler: Compiler, relation: Relation, rows: LoopRows) -> Plate:
    reads = [compiler.cells[name].reshape(1, -1) for name in relation.mentions & {*compiler.cells}]
    return Plate(relation, _target(compiler, relation, rows), rows, [r for r in reads if r.size])


def _target(compiler: Compiler, relation: Relation, rows: LoopRows) -> Ints:
    term = compiler.term(relation.target, rows)
    if not isinstance(term, Selection) or len(term.cells) != rows.count:
        raise Unresolved(f"{relation.target} is not a different node on each pass of its loop")
    return term.cells


def _allocate_arrays(compiler: Compiler, syntax: Syntax) -> None:
    """Give cells to the variables, not in the data, whose size is now known."""
    declared = {each.name: each.indices for each in syntax.declared if each.indices}
    unsized: dict[str, list[Relation]] = {}
    for relation in (r for r in syntax.model.relations if r.target.name not in compiler.cells):
        unsized.setdefault(relation.target.name, []).append(relation)
    for name, relations in unsized.items():
        shapes: list[Sequence[Any]] = []
        with suppress(Unresolved, RecursionError):
            if name in declared:
                shapes = [[compiler.constant(n or 0.0, LoopRows()).max() for n in declared[name]]]
            for each in [] if name in declared else relations:
                shapes += compiler.over_rows(each, partial(_extent, compiler, each))
            if len({len(shape) for shape in shapes}) == 1:
                compiler.allocate(name, [int(max(0, size)) for size in np.max(shapes, axis=0)])


def _extent(compiler: Compiler, relation: Relation, rows: LoopRows) -> Sequence[Any]:
    """The least shape that holds the relation's target."""
    if indices := relation.target.indices:
        return [0 if index is None else compiler.constant(index, rows).max() for index in indices]
    if relation.arguments and relation.distribution in {None, *SHAPED_LIKE_FIRST_ARGUMENT}:
        shape = compiler.term(relation.arguments[0], rows).shape or (1,)
        return shape * 2 if relation.distribution == "dscaled.wishart" else shape
    return (1,)
