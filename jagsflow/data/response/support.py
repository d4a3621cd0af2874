"""Bounds within what a family can give: positive values, perhaps with zeros, or counts."""

import numpy as np

from jagsflow.core.arrays import Floats, Mask
from jagsflow.data.findings import Findings
from jagsflow.data.notation.names import names_time
from jagsflow.data.response.spelling import Spelling
from jagsflow.data.syntax import quote_name

_NEVER = "which this family cannot give,"
_ZEROS = "pass zeros=True (--zeros)"
_NORMAL = 'Otherwise use family="normal".'
_AT_ONCE = (
    "If it fell within the first unit of time, give it half a unit, or write "
    f"interval(lower, upper) with 0 and 1 for it. If it was at once, {_ZEROS}."
)


def as_positive(
    spelling: Spelling, lower: Floats, upper: Floats, zeros: bool, findings: Findings
) -> Floats:
    """Refuse what a positive family cannot give. Returns `lower`, with bounds of 0 opened."""
    name, exact = spelling.name, lower == upper
    is_time = spelling.function == "Surv" or (names_time(name) and "right" in spelling.terms)
    bound, value = np.where(upper <= 0, upper, lower), quote_name(name)
    bad = ((upper <= 0) | ((lower < 0) & np.isfinite(lower))) & ~(zeros & exact & (upper == 0))

    def refuse(rows: Mask, what: str, remedy: str) -> None:
        findings.refuse(bad & rows, f"{name} {what}", remedy, bound)

    if is_time:
        refuse(bound == 0, f"has an event at time 0, {_NEVER}", _AT_ONCE)
        refuse(bound < 0, "is a negative time", "Correct it, or remove the row.")
    remedy = f"If these are non-detects, write them as <limit. If they are true zeros, {_ZEROS}."
    refuse(exact & (bound == 0), f"is zero or negative, {_NEVER}", f"{remedy} {_NORMAL}")
    remedy = f"If it is a non-detect's code, write censored({value}, left={value} < 0, limit=...)."
    refuse(exact, f"is zero or negative, {_NEVER}", f"{remedy} {_NORMAL}")
    remedy = "Give a positive one, in the cell or with limit=."
    refuse(~exact, f"has a limit or bound at or under zero, {_NEVER}", f"{remedy} {_NORMAL}")
    is_open = (lower == 0) & ~exact
    why = "being censored at time 0" if is_time else "being above 0"
    findings.note(is_open & (upper == np.inf), f"left out because {why} bounds no value")
    return np.where(is_open, -np.inf, lower)


def as_counts(
    name: str, lower: Floats, upper: Floats, closed: tuple[Mask, Mask], findings: Findings
) -> tuple[Floats, Floats]:
    """The least and the greatest whole number that each row allows."""
    exact = lower == upper
    low = np.where(closed[0] | exact, np.ceil(lower), np.floor(lower) + 1)
    high = np.where(closed[1] | exact, np.floor(upper), np.ceil(upper) - 1)
    findings.refuse(
        (low > high) | (high < 0) | (np.isfinite(low) & (low < 0)),
        f"{name} is not a count" if exact.all() else f"{name} is not a count, or allows none,",
        "Counts are whole numbers from 0. For a rate, fit the count with offset(log(volume)).",
        np.where(np.isfinite(lower), lower, upper),
    )
    is_open = (low == 0) & (high == np.inf)
    findings.note(is_open, "left out because being at least 0 bounds no count")
    return np.where(is_open, -np.inf, low), high
