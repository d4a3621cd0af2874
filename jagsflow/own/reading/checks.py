"""Checks on a model's data and initial values."""

from collections.abc import Mapping, Sequence

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError, ModelError, name_rows, warn
from jagsflow.own.reading.blocks import Block
from jagsflow.own.reading.censoring_checks import check_intervals, check_unobserved
from jagsflow.own.reading.graph import Graph
from jagsflow.own.reading.intervals import Intervals, find_intervals, latent_bounds
from jagsflow.own.reading.notes import describe
from jagsflow.own.reading.starts import given_cells
from jagsflow.own.reading.terms import Mask


@np.errstate(all="ignore")
def check_graph(graph: Graph, inits: Sequence[Mapping[str, Floats]]) -> list[str]:
    """Raise at the first mistake. Otherwise say what was read, and what was not checked."""
    intervals = find_intervals(graph)
    coded = [each for each in intervals if graph.observed[graph.cells[each.indicator]].any()]
    for each in coded:
        check_intervals(each)
    censored = graph.sources(each.block.arguments[0] for each in coded)
    unused = {name: graph.data[name] for name in graph.data.keys() - graph.syntax.variables}
    for each in intervals:
        if each not in coded and not (graph.sources(each.block.arguments[:1]) & censored).any():
            check_unobserved(each, unused)
    for block in graph.random:
        if block.law and graph.observed[block.target].any():
            _check_observations(graph, block)
            _check_truncation(graph, block, censored)
    for given in inits:
        _check_inits(graph, coded, given)
    return describe(graph, coded)


def _check_observations(graph: Graph, block: Block) -> None:
    if (wrong := _impossible(graph, block, graph.values)).any():
        name, first = block.relation.target.name, graph.values[block.target][wrong][0]
        raise DataError(
            f"{name} is impossible in {_rows(graph, block, wrong)}: it is {first:g}, but "
            f"{_describe_support(graph, block, wrong)}. Correct the value, set it to NA and censor "
            "it with dinterval if it stands for a non-detect, or choose another distribution."
        )


def _impossible(graph: Graph, block: Block, state: Floats) -> Mask:
    """Values that no choice of the unknown parameters allows."""
    assert block.law
    x, (least, most) = state[block.target], graph.constant_support(block)
    wrong = np.isinf(x) | (x < least) | (x > most)
    if block.law.discrete:
        return wrong | (np.abs(x - np.round(x)) > 1e-7 * np.maximum(1, np.abs(x)))
    if (edge := (x == least) | (x == most)).any() and not callable(block.law.bounds):
        # At the edge, only a shape of exactly 1 gives a density that is neither 0 nor infinite.
        parameters = [np.nan_to_num(graph.constant(term), nan=1.5) for term in block.arguments]
        wrong |= (
            edge & np.isin(x, block.law.bounds) & np.isinf(block.law.log_density(x, parameters))
        )
    return wrong


def _describe_support(graph: Graph, block: Block, rows: Mask) -> str:
    assert block.law
    least, most = (end[rows][0] for end in graph.constant_support(block))
    where = f"{block.relation.distribution} on line {block.relation.line}"
    if block.law.discrete:
        return f"{where} takes whole numbers from {least:g} to {most:g}"
    return f"{where} takes finite values between {least:g} and {most:g}"


def _rows(graph: Graph, block: Block, rows: Mask) -> str:
    return name_rows(graph.positions(block.target[rows]))


def _check_truncation(graph: Graph, block: Block, censored: Mask) -> None:
    blank = graph.free[block.target] & ~censored[block.target] & ~graph.informative[block.target]
    if block.relation.is_truncated and blank.any() and not censored[block.target].any():
        warn(
            f"{block.relation.target.name} is NA in {_rows(graph, block, blank)} and has bounds on "
            f"line {block.relation.line}. In JAGS these truncate and do not censor, so those rows "
            "say nothing about the parameters. If they are censored, use dinterval."
        )


def _check_inits(graph: Graph, coded: list[Intervals], given: Mapping[str, Floats]) -> None:
    usable, state = given_cells(graph, given), np.full(len(graph.values), np.nan)
    for name in sorted((given.keys() & graph.cells.keys()) - usable.keys()):
        if given[name].size:
            raise ModelError(
                f"The initial value of {name} has shape {given[name].shape}, but {name} has shape "
                f"{graph.cells[name].shape}. Give one value a cell, with NA for any to leave out."
            )
    for name, values in usable.items():
        cells = graph.cells[name]
        state[cells], valued = values, ~np.isnan(values)
        computed = graph.defined[cells] & ~graph.stochastic[cells]
        if (wrong := valued & computed).any():
            raise ModelError(
                f"{graph.label(cells[wrong][0])} has an initial value, but the model computes it "
                "with <-. Give initial values to the stochastic nodes that it comes from."
            )
        if (wrong := valued & graph.fixed[cells]).any():
            raise ModelError(
                f"{name} has initial values in {name_rows(graph.positions(cells[wrong]))}, where "
                "the data already give its measured value. Set the initial values to NA there, and "
                "keep them only where the data are NA."
            )
    for block in graph.random:
        if block.law and (wrong := _impossible(graph, block, state)).any():
            cell = block.target[wrong][0]
            problem = (
                f"The initial value {graph.label(cell)} = {state[cell]:g} is impossible: "
                f"{_describe_support(graph, block, wrong)}. Change it, or leave it out."
            )
            _complain(problem, fatal=_needs_valid_start(graph, coded, block, wrong))
    lower, upper = latent_bounds(graph, coded)
    for block in graph.random:
        cells = block.target
        if (wrong := (state[cells] <= lower[cells]) | (state[cells] > upper[cells])).any():
            cell = cells[wrong][0]
            problem = (
                f"The initial values of {block.relation.target.name} lie outside the censoring "
                f"interval in {_rows(graph, block, wrong)}: {graph.label(cell)} = {state[cell]:g}, "
                f"but its code puts it in ({lower[cell]:g}, {upper[cell]:g}]. Start it inside, or "
                "leave it NA."
            )
            _complain(problem, fatal=_needs_valid_start(graph, coded, block, wrong))


def _needs_valid_start(graph: Graph, coded: list[Intervals], block: Block, rows: Mask) -> bool:
    """JAGS redraws a plainly censored node, so scripts with a bad start for one do run."""
    plain = graph.marking(*(each.cells for i in coded for each in i.latents if not each.undo))
    others = [other for other in graph.random if other.relation.distribution != "dinterval"]
    plain &= ~graph.parents(graph.informative, others)
    simple = block.law and not (
        block.law.discrete or block.law.joint or block.relation.is_truncated
    )
    return not (simple and plain[block.target[rows]].all())


def _complain(problem: str, fatal: bool) -> None:
    if fatal:
        raise ModelError(problem)
    warn(problem)
