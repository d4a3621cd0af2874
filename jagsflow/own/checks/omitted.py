"""Censored rows that never reach the likelihood: their codes are missing, or `T(,)` stands in.

JAGS takes such rows as missing at random, which they may be. The measured values tell the two
apart: if the others were censored, the measured ones run right up to the limit, and stop there.
"""

from collections.abc import Mapping
from difflib import get_close_matches

import numpy as np
from scipy.special import log_ndtr, ndtri

from jagsflow.bugs.distributions import NONNEGATIVE
from jagsflow.core.arrays import Floats, Mask
from jagsflow.core.errors import DataError, warn
from jagsflow.own.checks.censoring import refuse_filled
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.intervals import Intervals
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.terms import Selection

_UNLIKELY = 1e-3  # the chance of so wide a gap under censoring, below which it is ruled out
_MANY = 0.2  # of the rows: more than go missing by accident
_WAY_OUT = "If they really are missing, drop them, or pass check=False (--no-check)."


def check_codes_present(intervals: Intervals, censored: Mask, unused: Mapping[str, Floats]) -> None:
    """`censored` marks the cells that some dinterval does censor."""
    graph, plate, blank = intervals.graph, intervals.plate, np.isnan(intervals.values)
    name, subject = intervals.indicator, intervals.subject
    is_read = graph.parents(graph.observed)[plate.target].any()
    if is_read or not blank.any() or intervals.censored.any():
        return
    if (graph.sources([plate.arguments[0].take(blank)]) & censored).any():
        return
    if graph.observed[graph.cells[name]].any():
        effect = (
            f"{subject} and {name} are both NA in {intervals.name_rows(blank)}, so no row is "
            "censored and these count as missing at random. In R, NA > limit is NA."
        )
    else:
        effect = (
            f"The data have no {name}, so dinterval on line {plate.relation.line} censors "
            f"nothing, and the rows where {subject} is NA count as missing at random."
        )
        if other := _misspelt(name, graph.cells[name].size, unused, 0.9 if blank.all() else 0.5):
            raise DataError(
                f"{effect} The unused {other} looks like a misspelling: rename it {name}."
            )
    if blank.all():
        return
    values, cuts = intervals.values[~blank], intervals.cuts
    remedy = f"give {name} in those rows: 0 at or below the limit, 1 above it"
    on_log_scale = _is_positive(graph, plate.arguments[0])
    for side, limits in (1, cuts[:, 0]), (-1, cuts[:, -1]):
        one_sided = (side * values >= side * limits[~blank]).all()
        if one_sided and _stop_at(values, limits[blank], side, on_log_scale):
            raise DataError(
                f"{effect} But the measured values stop at the limit, so those rows look censored, "
                f"and the posterior would be wrong. To censor them, {remedy}. {_WAY_OUT}"
            )
    if blank.mean() > 1.5 * _MANY:
        warn(f"{effect} If they are censored, {remedy}.")


def check_zeros_coded(intervals: Intervals) -> None:
    """Zeros that have no code, where a continuous value is never otherwise under its limit."""
    graph, values, limit = intervals.graph, intervals.values, intervals.cuts[:, 0]
    zeros = (values == 0) & (limit > 0) & np.isnan(intervals.codes)
    alone = not (values[~zeros] < limit[~zeros]).any() and (values > limit).any()
    is_count = graph.discrete[graph.sources(intervals.plate.arguments[:1])].any()
    if zeros.sum() > 1 and alone and not is_count:
        found = f"is 0 in {intervals.name_rows(zeros)}, and nowhere else under its limit"
        refuse_filled(intervals, found, "non-detects", f" and {intervals.indicator} to 0")


def check_truncation(graph: Graph, plate: Plate, censored: Mask) -> None:
    """`T(,)` on rows that are NA tells the model nothing about the parameters."""
    blank = (graph.free & ~graph.informative)[plate.target]
    is_bounded = plate.relation.is_truncated and blank.ndim == 1
    if not (is_bounded and blank.any()) or censored[plate.target].any():
        return
    name, rows = plate.name, plate.take(blank)
    siblings = _observed_alike(graph, rows)
    values = np.concatenate([graph.values[each.target] for each in siblings] or [np.empty(0)])
    handled = any(censored[graph.cells[each.name]].any() for each in siblings)
    if not len(values) or handled or graph.is_scalar(name):
        return
    effect = (
        f"{name} is NA in {graph.name_rows(rows.target)} and has bounds on line "
        f"{plate.relation.line}. In JAGS these truncate and do not censor, so those rows say "
        "nothing about the parameters."
    )
    remedy = "If they are censored, use dinterval, or write I(,) as in WinBUGS."
    bounds = graph.constant_support(rows)
    theirs = np.hstack([graph.constant_support(each) for each in siblings])
    own_variable = graph.observed[graph.cells[name]].any()
    positive, doubtful = _is_positive(graph, Selection(rows.target)), False
    many = blank.sum() > _MANY * (blank.sum() + len(values))
    for side, own, other in zip((1, -1), bounds, theirs, strict=True):
        # Those that bind: some measured value lies where the row cannot.
        binds, others_bind = (side * end > (side * values).min() for end in (own, other))
        apart = (side * values <= (side * own).min()).all()
        if binds.any() and not others_bind.any():
            # Follow-up times differ from row to row, but not in even steps as predictions do.
            irregular = many and len(own) > 2 and not np.allclose(np.diff(own, 2), 0)
            stop = apart and _stop_at(values, own, -side, positive)
            mistaken = own_variable or irregular or stop
        else:
            limit = np.isfinite(own).all() and own.all() and own_variable
            if not (limit and _stop_at(values, own, side, positive)):
                continue
            appended = rows.target.min() > max(each.target.max() for each in siblings)
            mistaken = many and not appended
        if mistaken:
            raise DataError(
                f"{effect} Set against the measured values, the bounds look like censoring limits, "
                f"and the posterior would be wrong. {remedy} {_WAY_OUT}"
            )
        doubtful = True
    if doubtful:
        warn(f"{effect} {remedy}")


def _observed_alike(graph: Graph, rows: Plate) -> list[Plate]:
    """The measured rows of the same variable, or else those of the same law and parameters.

    There are none if a discrete node may hold the censored rows' probabilities.
    """
    sources, name = graph.sources(rows.arguments), rows.name
    observed = graph.holding(graph.observed)
    related = [plate for plate in observed if (graph.sources(plate.arguments) & sources).any()]
    if any(plate.law is not rows.law and plate.law and plate.law.discrete for plate in related):
        return []
    alike = [plate for plate in related if plate.law is rows.law]
    alike = [plate for plate in alike if plate.name == name] or alike
    return [plate.take(graph.observed[plate.target]) for plate in alike]


def _stop_at(values: Floats, limits: Floats, side: int, on_log_scale: bool) -> bool:
    """Whether the gap between the values and the limits suits censoring below (1) or above (-1).

    The rows at the limits are taken as one end of a normal sample, and the values as the rest.
    """
    if on_log_scale:
        values, limits = np.log(values), np.log(limits)
    values, total = np.sort(side * values), len(values) + len(limits)
    steps = np.diff(np.unique(values))
    gap = values[0] - (side * limits).max() - (steps.min() if len(steps) else 0)
    if not np.isfinite(gap) or gap <= 0 or len(steps) < 2:
        return bool(gap < np.inf)
    scores = ndtri((np.arange(len(limits), total) + 0.5) / total)
    limit, sd = ndtri(len(limits) / total), np.polyfit(scores, values, 1)[0]
    return bool(len(values) * (log_ndtr(-limit - gap / sd) - log_ndtr(-limit)) > np.log(_UNLIKELY))


def _is_positive(graph: Graph, value: object) -> bool:
    laws = (plate for plate in graph.random if plate.law and plate.law.bounds == NONNEGATIVE)
    positive = graph.mask(laws) & ~graph.discrete
    return isinstance(value, Selection) and bool(positive[value.cells].all())


def _misspelt(name: str, size: int, unused: Mapping[str, Floats], likeness: float) -> str | None:
    def letters(name: str) -> str:
        return name.lower().replace(".", "").replace("_", "")

    codes = {letters(n): n for n, v in unused.items() if v.size == size and not (v % 1 > 0).any()}
    close = get_close_matches(letters(name), codes, n=1, cutoff=likeness)
    return codes[close[0]] if close else None
