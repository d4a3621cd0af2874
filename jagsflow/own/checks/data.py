"""Checks on a model's data and initial values, which are then said back as they were read.

No check can prove them right: flipped codes can make a valid model.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jagsflow.bugs.distributions import CONSTRAINTS
from jagsflow.core.arrays import Floats, Mask
from jagsflow.core.errors import DataError, ModelError, Note, count, listing, warn
from jagsflow.own.checks.censoring import check_intervals, describe_support
from jagsflow.own.checks.omitted import check_codes_present, check_truncation, check_zeros_coded
from jagsflow.own.density.factors import Factors
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.intervals import Intervals, latent_bounds
from jagsflow.own.graph.plates import Plate
from jagsflow.own.inits.draw import given_state
from jagsflow.own.inits.given import node_values
from jagsflow.own.parsed import OwnModel


@np.errstate(all="ignore")
def check_model(model: OwnModel, inits: Sequence[Mapping[str, Any]] = ()) -> list[Note]:
    """Raise at the first mistake. Otherwise say what was read, and what was not checked."""
    if model.has_random_data:
        return [Note("All checks skipped: the data block is random, so JAGS draws it afresh.")]
    if not (factors := model.factors):
        return [Note("All checks skipped: the model's text could not be parsed.")]
    graph = factors.graph
    intervals = [each for each in factors.intervals if not each.rounded]
    coded = [each for each in intervals if graph.observed[graph.cells[each.indicator]].any()]
    for each in coded:
        check_intervals(each)
    censored = graph.sources(
        each.plate.arguments[0].take(each.censored) for each in coded if each.censored.any()
    )
    unused = {name: graph.data[name] for name in graph.data.keys() - graph.syntax.variables}
    for each in intervals:
        check_zeros_coded(each)
        check_codes_present(each, censored, unused)
    for plate in (plate for plate in graph.random if plate.law):
        if graph.observed[plate.target].any():
            _check_observations(graph, plate)
        check_truncation(graph, plate, censored)
        _check_bounds_of_counts(graph, plate)
    for given in filter(None, inits):
        _check_inits(factors, node_values(given))
    read = [*map(_describe_codes, coded), _describe_observed(graph), *_describe_skipped(graph)]
    return [Note(text) for text in read]


def _check_observations(graph: Graph, plate: Plate) -> None:
    if (wrong := _impossible(graph, plate, graph.values)).any():
        cells = plate.target[wrong]
        raise DataError(
            f"{plate.name} is impossible in {graph.name_rows(cells)}: it is "
            f"{graph.values[cells[0]]:g}, but {describe_support(graph, plate, wrong)}. Correct the "
            "value, set it to NA and censor it with dinterval if it stands for a non-detect, or "
            "choose another distribution."
        )


def _check_bounds_of_counts(graph: Graph, plate: Plate) -> None:
    least = graph.constant(plate.truncation[0])
    if plate.known_law.discrete and len(fractions := least[(least > 0) & (least % 1 > 0)]):
        bound, whole = fractions[0], int(fractions[0])
        warn(
            f"On line {plate.relation.line}, T({bound}, ) rules out a count of {whole}, but JAGS "
            "does not rescale the other probabilities for that, which biases the posterior. Write "
            f"T({whole + 1}, )."
        )


def _impossible(graph: Graph, plate: Plate, state: Floats) -> Mask:
    """Values that no choice of the unknown parameters allows."""
    x, (least, most) = state[plate.target], graph.constant_support(plate)
    wrong = np.isinf(x) | (x < least) | (x > most)
    if (law := plate.known_law).discrete:
        return wrong | (np.abs(x - np.round(x)) > 1e-7 * np.maximum(1, np.abs(x)))
    if (edge := (x == least) | (x == most)).any() and not callable(law.bounds):
        # At the edge, only a shape of exactly 1 gives a density that is neither 0 nor infinite.
        parameters = [np.nan_to_num(graph.constant(term), nan=1.5) for term in plate.arguments]
        wrong |= edge & np.isin(x, law.bounds) & np.isinf(law.log_density(x, *parameters))
    return wrong


def _check_inits(factors: Factors, given: Mapping[str, Floats]) -> None:
    graph = factors.graph
    state, misshapen = given_state(graph, given)
    for name in (name for name in misshapen if given[name].size):
        raise ModelError(
            f"The initial value of {name} has shape {given[name].shape}, but {name} has shape "
            f"{graph.cells[name].shape}. Give one value a cell, with NA for any to leave out."
        )
    for cell in np.flatnonzero(~np.isnan(state) & graph.defined & ~graph.stochastic):
        raise ModelError(
            f"{graph.label(cell)} has an initial value, but the model computes it with <-. Give "
            "initial values to the stochastic nodes that it comes from."
        )
    for name in graph.names(wrong := ~np.isnan(state) & graph.fixed):
        rows = graph.name_rows(graph.cells[name][wrong[graph.cells[name]]])
        raise ModelError(
            f"{name} has initial values in {rows}, where the data already give its measured value. "
            "Set the initial values to NA there, and keep them only where the data are NA."
        )
    for plate in graph.random:
        if plate.law and (wrong := _impossible(graph, plate, state)).any():
            cell = plate.target[wrong][0]
            problem = (
                f"The initial value {graph.label(cell)} = {state[cell]:g} is impossible: "
                f"{describe_support(graph, plate, wrong)}. Change it, or leave it out."
            )
            _complain(problem, factors, plate, wrong)
    lower, upper = latent_bounds(graph, factors.intervals)
    for plate in graph.random:
        cells = plate.target
        if (wrong := (state[cells] <= lower[cells]) | (state[cells] > upper[cells])).any():
            cell = cells[wrong][0]
            problem = (
                f"The initial values of {plate.name} lie outside the censoring interval in "
                f"{graph.name_rows(cells[wrong])}: {graph.label(cell)} = {state[cell]:g}, but its "
                f"code puts it in ({lower[cell]:g}, {upper[cell]:g}]. Start it inside, or leave "
                "it NA."
            )
            _complain(problem, factors, plate, wrong)


def _complain(problem: str, factors: Factors, plate: Plate, rows: Mask) -> None:
    """JAGS redraws a plainly censored node, so a bad start for one is only warned of."""
    latents = (latent for each in factors.intervals for latent in each.latents)
    plain = factors.graph.marking(*(each.cells for each in latents if not each.transformed))
    simple = plate.law and not (plate.law.discrete or plate.relation.is_truncated)
    if not (simple and (plain & factors.integrated)[plate.target[rows]].all()):
        raise ModelError(problem)
    warn(problem)


def _describe_codes(intervals: Intervals) -> str:
    """What the codes were taken to mean."""
    subject, censored, last = intervals.subject, intervals.censored, intervals.cuts.shape[1]
    lower, upper = intervals.limits(intervals.cuts)
    lowest, highest = intervals.codes == 0, intervals.codes == last
    sides = [
        (censored & lowest, "at or below", [upper]),
        (censored & ~lowest & ~highest, "between", [lower, upper]),
        (censored & highest, "above", [lower]),
    ]
    parts = [
        f"{count(int(rows.sum()), 'row')} of {subject} {side} {_limits(intervals, rows, ends)}"
        for rows, side, ends in sides
        if rows.any()
    ] or [f"no row of {subject} censored"]
    if measured := (~np.isnan(intervals.values)).sum():
        parts.append(f"{measured:,} measured")
    if missing := (np.isnan(intervals.values) & ~censored).sum():
        parts.append(f"{missing:,} missing")
    return f"{intervals.indicator} (line {intervals.plate.relation.line}) says: {', '.join(parts)}."


def _limits(intervals: Intervals, rows: Mask, ends: list[Floats]) -> str:
    limits = np.array(ends)[:, rows]
    if np.isnan(limits).any():
        return intervals.argument_name(1)
    if (limits == limits[:, :1]).all():
        return " and ".join(f"{limit:g}" for limit in limits[:, 0])
    return f"their limits ({limits.min():g} to {limits.max():g})"


def _describe_observed(graph: Graph) -> str:
    observed = graph.observed
    sizes = {name: int(observed[graph.cells[name]].sum()) for name in graph.names(observed)}
    if not sizes:
        unread = " in the part of the model that was read" if graph.skipped else ""
        return f"No node is observed{unread}, so the draws come from the prior."
    each = listing([f"{size:,} of {name}" for name, size in sizes.items()])
    outside = graph.fixed & ~graph.defined & ~graph.doubtful
    ignored = [f"{n:,} of {name}" for name in sizes if (n := outside[graph.cells[name]].sum())]
    rest = f" Values that no relation covers, and so are not fitted: {listing(ignored)}."
    return f"{count(sum(sizes.values()), 'observed node')}: {each}.{rest if ignored else ''}"


def _describe_skipped(graph: Graph) -> list[str]:
    reasons = dict(graph.skipped)
    for plate in graph.holding(graph.observed):
        if not plate.law and (name := plate.relation.distribution) not in CONSTRAINTS:
            reasons.setdefault(plate.relation, f"the values that {name} allows are not known")
    lines = dict.fromkeys(f"line {each.line} ({why})" for each, why in reasons.items())
    return [f"Checks skipped for {listing(lines)}."] if lines else []
