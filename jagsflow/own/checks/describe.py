"""Saying back how a model's data were read, since no check can prove them right."""

import numpy as np

from jagsflow.bugs.distributions import CONSTRAINTS
from jagsflow.core.arrays import Floats, Mask
from jagsflow.core.errors import count, listing
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.intervals import Intervals


def describe(graph: Graph, coded: list[Intervals]) -> list[str]:
    """Sentences on each `dinterval` with codes, the observed nodes, and what was skipped."""
    return [*map(_describe_codes, coded), _describe_observed(graph), *_describe_skipped(graph)]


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
