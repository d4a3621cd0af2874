"""Mistakes in `dinterval` data, most of which JAGS turns into a plausible wrong posterior."""

from typing import NoReturn

import numpy as np

from jagsflow.core.arrays import Floats, Mask
from jagsflow.core.errors import DataError, count, listing, warn
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.intervals import Intervals, find_intervals, latent_bounds
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.terms import Selection, largest_read

_FROM_ONE = "The codes seem to count from 1, like an R factor: subtract 1 from {}."
_SUBSTITUTES = {"the limit": 1.0, "half the limit": 0.5, "the limit over root 2": 0.5**0.5}


def check_intervals(intervals: Intervals) -> None:
    """Raise at the first mistake in a `dinterval`'s limits, codes or values. Doubts only warn."""
    _check_limits(intervals)
    _check_codes(intervals)
    _check_measured_rows(intervals)
    _check_ties(intervals)
    _check_substitutes(intervals)
    _check_support(intervals)


def _check_limits(intervals: Intervals) -> None:
    graph, name, cuts = intervals.graph, intervals.argument_name(1), intervals.cuts
    lacking = graph.downstream(graph.undefined & ~graph.doubtful)
    if (blank := largest_read(intervals.plate.arguments[1].reads, lacking, len(cuts))).any():
        raise DataError(
            f"The limit {name} is NA in {intervals.name_rows(blank, of_value=False)}, but "
            "dinterval needs one in every row that it covers, measured or not. Give a measured "
            "row any limit that agrees with its code, write an open side as inf or -inf, or loop "
            "over the censored rows only."
        )
    if (disordered := (cuts[:, 1:] <= cuts[:, :-1]).any(axis=1)).any():
        first = listing([f"{cut:g}" for cut in cuts[disordered][0]])
        rows = intervals.name_rows(disordered, of_value=False)
        raise DataError(
            f"The limits {name} do not increase in {rows} ({first}). If lower and upper are "
            "swapped, put the smaller first. If they are equal, the value is exact: pass it in "
            f"{intervals.subject}, with limits on either side of it."
        )


def _check_codes(intervals: Intervals) -> None:
    name, codes, last = intervals.indicator, intervals.codes, intervals.cuts.shape[1]
    if not (wrong := ~np.isnan(codes) & ~np.isin(codes, np.arange(last + 1))).any():
        return
    from_one = np.isin(codes[~np.isnan(codes)], np.arange(1, last + 2)).all()
    recode = f"Recode {name} as the number of limits that lie below the value."
    raise DataError(
        f"{name} is {listing([f'{code:g}' for code in np.unique(codes[wrong])])} in "
        f"{intervals.name_rows(wrong, of_value=False)}, but with {count(last, 'limit')} the codes "
        f"of dinterval run from 0 to {last}. {_FROM_ONE.format(name) if from_one else recode}"
    )


def _check_measured_rows(intervals: Intervals) -> None:
    name, subject, values = intervals.indicator, intervals.subject, intervals.values
    codes, cuts, measured = intervals.codes, intervals.cuts, intervals.measured
    lower, upper = intervals.limits(cuts)
    # Limits are often stored with fewer digits than values, or computed by another route.
    wrong = (values < lower) & ~_close(values, lower)
    wrong |= (values > upper) & ~_close(values, upper)
    if not wrong.any() or _zero_marks_events(intervals, wrong):
        return
    due = (values[:, None] > cuts).sum(axis=1)
    if cuts.shape[1] == 1 and wrong.sum() > 0.5 * (measured & (values != cuts[:, 0])).sum():
        _refuse_flipped(intervals, wrong)
    remedy = (
        f"Check that the limits are in the units and on the scale of {subject}. Then set "
        f"{subject} to NA in rows that are censored, and correct {name} in the others."
    )
    remedy = _FROM_ONE.format(name) if (codes == due + 1)[measured].all() else remedy
    row = np.flatnonzero(wrong)[0]
    raise DataError(
        f"{name} contradicts the measured {subject} in {intervals.name_rows(wrong)}: the value "
        f"{values[row]:g} against {listing([f'{cut:g}' for cut in cuts[row]])} has code "
        f"{due[row]}, not {codes[row]:g}. {remedy}"
    )


def _zero_marks_events(intervals: Intervals, wrong: Mask) -> bool:
    """The WinBUGS habit of a censoring time of 0 for each event, which does no harm."""
    codes, cuts, censored = intervals.codes, intervals.cuts, intervals.censored
    events = not (cuts[wrong].any() or codes[wrong].any())
    return bool(events and censored.any() and (cuts[censored] > 0).all() and codes[censored].all())


def _refuse_flipped(intervals: Intervals, rows: Mask, otherwise: str = "") -> NoReturn:
    name, subject = intervals.indicator, intervals.subject
    otherwise = otherwise or f"check that the limits are in the units and on the scale of {subject}"
    raise DataError(
        f"{name} contradicts the measured {subject} in {intervals.name_rows(rows)}, so it seems to "
        f"be flipped. dinterval reads 0 as {subject} at or below the limit, and 1 as above it. "
        f"Pass 1 - {name}. If the codes are right, {otherwise}."
    )


def refuse_filled(intervals: Intervals, found: str, kind: str, also: str = "") -> NoReturn:
    """For values that look like a `kind` of censored row. `also` is what to do beside blanking."""
    raise DataError(
        f"{intervals.subject} {found}. These look like {kind}, which JAGS would fit as exact "
        f"values. Set {intervals.subject} to NA there{also}. If they were measured, pass "
        "check=False (--no-check)."
    )


def _check_ties(intervals: Intervals) -> None:
    """Values equal to a limit that their code says they exceed."""
    name, subject, values = intervals.indicator, intervals.subject, intervals.values
    lower, _ = intervals.limits(intervals.cuts)
    if not (tied := (values <= lower) & _close(values, lower)).any():
        return

    def found(rows: Mask) -> str:
        return (
            f"equals its limit in {intervals.name_rows(rows)}, where {name} says that it is above"
        )

    highest = intervals.codes == (last := intervals.cuts.shape[1])
    if (tied & highest).any() and not (highest & (values > lower)).any():
        below = intervals.censored & (intervals.codes == 0)
        if last > 1 or not below.any():
            refuse_filled(intervals, found(tied & highest), "censored rows left at their limit")
        limits = intervals.cuts[below, 0]
        are_few = len(np.unique(limits)) <= (len(limits) + 1) / 2
        # Limits that are many or high are follow-up times, with an event flag passed as the code.
        if not (are_few and np.median(limits) <= np.median(values[tied])):
            _refuse_flipped(intervals, tied, "give each measured row a limit below its value")
    alike = (each for each in find_intervals(intervals.graph) if each.subject == subject)
    if tied.sum() > 1 and (values > lower).any() and not any(e.censored.any() for e in alike):
        kind, also = "non-detects left at their limit and coded with >=", f" and lower {name} by 1"
        refuse_filled(intervals, f"{found(tied)}, and no row is censored", kind, also)
    warn(
        f"{subject} {found(tied)}. It is fitted as an exact value, and the deviance is infinite. "
        "If it was measured, lower the limit there slightly. If it is censored, the posterior is "
        f"wrong: set {subject} to NA there, with code 0 for a non-detect."
    )


def _check_substitutes(intervals: Intervals) -> None:
    """Non-detects filled in with a number. Events at their limit have no measured row above."""
    subject, values, limit = intervals.subject, intervals.values, intervals.cuts[:, 0]
    lowest = intervals.codes == 0
    if not (intervals.measured & ~lowest & (values > limit)).any():
        return
    below = lowest & intervals.measured
    plain = not (intervals.censored & (lowest | (intervals.cuts.shape[1] == 1))).any()
    alone = not intervals.censored.any()
    value = intervals.plate.arguments[0]
    is_count = isinstance(value, Selection) and intervals.graph.discrete[value.cells].all()
    inexact = ~((limit < 1) & is_count)  # a count under such a limit can only be 0
    fills = {"0": (values == 0) & (limit > 0) & inexact}
    for substitute, share in _SUBSTITUTES.items() if plain else []:
        tolerance = 1e-9 if share == 1 else 5e-3
        fills[substitute] = np.isclose(values, share * limit, rtol=tolerance, atol=0) & inexact
    if plain and below.sum() > 2 and not fills["0"].any() and not is_count:
        fills[f"{values[below][0]:g}"] = values == values[below][0]
    for substitute, filled in fills.items():
        enough = below.sum() / 2 if substitute == "the limit" else below.sum()
        single = alone and substitute in ("the limit", "0")
        if (filled := filled & below).sum() >= max(enough, 1 if single else 2):
            found = f"equals {substitute} in {intervals.name_rows(filled)}, at or below its limit"
            refuse_filled(intervals, found, "non-detects filled in with a number")
    if alone and inexact[below].any():
        warn(
            f"{intervals.indicator} puts {subject} at or below its limit in "
            f"{intervals.name_rows(below)}, but {subject} has values there, which are fitted as "
            "exact. If they are non-detects, set them to NA."
        )


def describe_support(graph: Graph, plate: Plate, rows: Mask) -> str:
    """The values that the first of the rows can take, as a clause."""
    least, most = (end[rows][0] for end in graph.constant_support(plate))
    where = f"{plate.relation.distribution} on line {plate.relation.line}"
    if plate.known_law.discrete:
        return f"{where} takes whole numbers from {least:g} to {most:g}"
    return f"{where} takes finite values between {least:g} and {most:g}"


def _check_support(intervals: Intervals) -> None:
    graph = intervals.graph
    lower, upper = latent_bounds(graph, [intervals])
    latent = graph.marking(*(each.cells for each in intervals.latents))
    for plate in (plate for plate in graph.holding(latent) if plate.law):
        cells, (least, most) = plate.target, graph.constant_support(plate)
        low, high = np.maximum(lower[cells], least), np.minimum(upper[cells], most)
        empty = low >= high
        if plate.known_law.discrete:
            empty = np.maximum(np.floor(lower[cells]) + 1, np.ceil(least)) > np.floor(high)
        if (empty := empty & latent[cells]).any():
            rows = intervals.covered(graph.marking(cells[empty]))
            ends = [end[rows][0] for end in intervals.limits(intervals.cuts)]
            raise DataError(
                f"{intervals.indicator} puts {intervals.subject} in ({ends[0]:g}, {ends[1]:g}] in "
                f"{intervals.name_rows(rows)}, which is impossible: "
                f"{describe_support(graph, plate, empty)}. The limit {intervals.argument_name(1)} "
                "may be on the log scale, or a placeholder. Pass it on the scale of "
                f"{intervals.subject}."
            )


def _close(a: Floats, b: Floats) -> Mask:
    return np.isclose(a, b, rtol=1e-9, atol=0)
