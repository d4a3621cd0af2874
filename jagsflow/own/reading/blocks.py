"""A model's relations as blocks: rows of like nodes that are evaluated together."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.own.reading.compiler import Compiler, Rows, Unresolved
from jagsflow.own.reading.distributions import (
    DISTRIBUTIONS,
    SHAPED_LIKE_FIRST_ARGUMENT,
    Distribution,
)
from jagsflow.own.reading.syntax import Relation, Syntax
from jagsflow.own.reading.terms import Cells, Constant, Ints, Mask, Term, take

_MAX_RECURSION = 400  # steps of a recursion such as s[t] <- s[t - 1] * p[t]


@dataclass(frozen=True, eq=False)
class Block:
    """`target` holds the cells defined, as (row, *dims). With no `arguments` it is not followed."""

    relation: Relation
    target: Ints
    reads: list[Ints]
    arguments: tuple[Term, ...] = ()
    truncation: tuple[Term, ...] = ()

    @cached_property
    def law(self) -> Distribution | None:
        """Its distribution, if that is a known one with the right kinds of argument."""
        law = DISTRIBUTIONS.get(self.relation.distribution or "")
        if law is None or law.ranks != tuple(len(term.shape) for term in self.arguments):
            return None
        dims = self.target.shape[1:]
        if not law.joint:
            return None if dims else law
        return law if (dims, dims * 2) == tuple(t.shape for t in self.arguments[:2]) else None

    def values(self, state: Floats) -> list[Floats]:
        return [term.value(state) for term in self.arguments]

    def support(self, parameters: Sequence[Floats], truncation: Sequence[Floats]) -> list[Floats]:
        """The least and the greatest value of each cell. An unknown bound is left open."""
        assert self.law
        low, high = self.law.support(parameters)
        low = np.fmax(np.fmax(low, truncation[0]), -np.inf)
        high = np.fmin(np.fmin(high, truncation[1]), np.inf)
        return [np.broadcast_to(end.T, self.target.shape[::-1]).T for end in (low, high)]

    def support_at(self, state: Floats) -> list[Floats]:
        return self.support(self.values(state), [term.value(state) for term in self.truncation])

    def largest_read(self, labels: Any) -> Any:
        """For each row, the largest label on any cell that it reads. With a mask: any."""
        largest = np.zeros(len(self.target), labels.dtype)
        for cells in self.reads:
            largest = np.maximum(largest, labels[cells].max(axis=1))
        return largest

    def mark_reads(self, labels: Any, row_labels: Any) -> None:
        """Raise the label of each cell read to that of the rows that read it."""
        for cells in self.reads:
            marks = row_labels.max(keepdims=True) if len(cells) == 1 else row_labels
            np.maximum.at(labels, cells.ravel(), np.repeat(marks, cells.shape[1]))

    def take(self, rows: Any) -> "Block":
        return Block(
            self.relation,
            self.target[rows],
            [take(cells, rows) for cells in self.reads],
            tuple(term.take(rows) for term in self.arguments),
            tuple(term.take(rows) for term in self.truncation),
        )


def unroll(
    syntax: Syntax, data: Mapping[str, Floats]
) -> tuple[Compiler, list[Block], dict[Relation, str]]:
    """The cells and constants, the blocks, and the reason for each relation not followed."""
    compiler, relations = Compiler(), syntax.model.relations
    for name in sorted(syntax.variables & data.keys()):
        if data[name].size:
            compiler.allocate(name, data[name].shape or (1,), data[name])
    done: dict[Relation, list[Block]] = {}
    reasons: dict[Relation, str] = {}
    # Sizes depend on constants, which depend on other sizes, so go round until nothing is gained.
    while True:
        before = len(done), len(compiler.cells)
        _allocate_arrays(compiler, syntax)
        for relation in (each for each in relations if each not in done):
            try:
                done[relation] = compiler.over_rows(relation, partial(_block, compiler, relation))
            except (Unresolved, RecursionError) as why:
                reasons[relation] = str(why)
        _compute_constants([block for each in done.values() for block in each], compiler.values)
        if before == (len(done), len(compiler.cells)):
            if compiler.unknown_indices:
                break
            compiler.unknown_indices = True
    skipped = {relation: reasons[relation] for relation in relations if relation not in done}
    for relation in skipped:
        with suppress(Unresolved):
            done[relation] = compiler.over_rows(relation, partial(_opaque, compiler, relation))
    return compiler, [block for relation in relations for block in done.get(relation, [])], skipped


def schedule(blocks: Sequence[Block], waiting: Mask) -> list[Block]:
    """Deterministic blocks, split and ordered so that no row reads a cell still `waiting`.

    Rows that never get their turn come last, and are not followed.
    """
    waiting, pending = waiting.copy(), list(blocks)
    steps: list[Block] = []
    for _ in range(_MAX_RECURSION):
        stuck, taken = [], len(steps)
        for block in pending:
            late = block.largest_read(waiting)
            if not late.all():
                steps.append(block.take(~late) if late.any() else block)
                waiting[steps[-1].target] = False
            if late.any():
                stuck.append(block if late.all() else block.take(late))
        pending = stuck
        if len(steps) == taken:
            break
    return steps + [replace(block, arguments=()) for block in pending]


def evaluate(steps: Sequence[Block], state: Floats) -> None:
    """Bring the deterministic cells of `state` up to date."""
    for step in steps:
        if step.arguments:
            state[step.target.T] = step.arguments[0].value(state).T


def _compute_constants(blocks: Sequence[Block], values: Floats) -> None:
    deterministic = [block for block in blocks if block.relation.distribution is None]
    evaluate(schedule(deterministic, np.isnan(values)), values)


def _block(compiler: Compiler, relation: Relation, rows: Rows) -> Block:
    target = _target(compiler, relation, rows)
    arguments = tuple(compiler.term(argument, rows) for argument in relation.arguments)
    truncation = tuple(
        Constant(np.array([np.nan])) if bound is None else compiler.term(bound, rows)
        for bound in relation.truncation
    )
    if relation.distribution is None and arguments[0].shape != target.shape[1:]:
        raise Unresolved("its two sides differ in size")
    if any(bound.shape for bound in truncation):
        raise Unresolved("its truncation is not a single number")
    reads = [cells for term in arguments + truncation for cells in term.reads]
    return Block(relation, target, reads, arguments, truncation)


def _opaque(compiler: Compiler, relation: Relation, rows: Rows) -> Block:
    reads = [compiler.cells[name].reshape(1, -1) for name in relation.mentions & {*compiler.cells}]
    return Block(relation, _target(compiler, relation, rows), [r for r in reads if r.size])


def _target(compiler: Compiler, relation: Relation, rows: Rows) -> Ints:
    term = compiler.term(relation.target, rows)
    if not isinstance(term, Cells) or len(term.cells) != rows.count:
        raise Unresolved(f"{relation.target} is not a different node on each pass of its loop")
    return term.cells


def _allocate_arrays(compiler: Compiler, syntax: Syntax) -> None:
    """Give cells to the variables, not in the data, whose size is now known."""
    declared = {each.name: each.indices for each in syntax.declared if each.indices}
    definitions: dict[str, list[Relation]] = {}
    for relation in syntax.model.relations:
        definitions.setdefault(relation.target.name, []).append(relation)
    for name, relations in definitions.items():
        if name in compiler.cells:
            continue
        shapes: list[Sequence[Any]]
        with suppress(Unresolved, RecursionError):
            if name in declared:
                shapes = [[compiler.constant(n or 0.0, Rows()).max() for n in declared[name]]]
            else:
                shapes = [
                    shape
                    for relation in relations
                    for shape in compiler.over_rows(relation, partial(_extent, compiler, relation))
                ]
            if len({len(shape) for shape in shapes}) == 1:
                compiler.allocate(
                    name, [int(max(0, *sizes)) for sizes in zip(*shapes, strict=True)]
                )


def _extent(compiler: Compiler, relation: Relation, rows: Rows) -> Sequence[Any]:
    """The least shape that holds the relation's target."""
    if indices := relation.target.indices:
        return [0 if index is None else compiler.constant(index, rows).max() for index in indices]
    if relation.arguments and relation.distribution in {None, *SHAPED_LIKE_FIRST_ARGUMENT}:
        shape = compiler.term(relation.arguments[0], rows).shape or (1,)
        return shape * 2 if relation.distribution == "dscaled.wishart" else shape
    return (1,)
