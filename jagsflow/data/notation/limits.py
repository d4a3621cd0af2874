"""Limits given beside a column of results, and what they make of its blanks and codes."""

from typing import NamedTuple

import numpy as np

from jagsflow.core.arrays import Floats, Mask
from jagsflow.data.notation.cells import Cells
from jagsflow.data.notation.names import names_detection, names_quantitation
from jagsflow.data.notation.results import Kind

_ROUNDING = 0.03  # by which ratios of numbers with two or three digits differ


class Limit(NamedTuple):
    """A limit for each row, NaN where there is none, and how the user wrote it."""

    values: Floats
    text: str


def is_fraction(numbers: Floats, limits: Floats, share: float) -> Mask:
    """Where a number is this share of its limit, in full or rounded as labs round."""
    exact = np.where(limits > 0, limits * share, np.nan)
    first = 10 ** np.floor(np.log10(exact))
    off = abs(numbers / exact - 1)
    near = off < 2e-3
    for step in (first, first / 10):
        near |= abs(numbers - step * np.floor(exact / step + 0.5 + 1e-9)) < 1e-6 * numbers
    # Beside a limit of 5, a 4 is more likely a limit of its own.
    return (off < 1e-6) | (near & (share < 1) & (off < np.where(numbers % 1, 0.16, 0.02)))


def on_one_ratio(ratios: Floats) -> Mask:
    """The rows on the commonest ratio between 0 and 1, give or take rounding, if two share one."""
    under = np.sort(ratios[(ratios > 0) & (ratios < 1)])
    sharing = under.searchsorted(under * (1 + _ROUNDING)) - np.arange(len(under))
    least = under[sharing.argmax()] if sharing.max(initial=0) > 1 else np.nan
    return (ratios >= least) & (ratios < min(least * (1 + _ROUNDING), 1))


def blanks_as_non_detects(cells: Cells, limit: Floats, drop: bool) -> Mask:
    """Mark and return the blanks that are non-detects.

    A column that writes its non-detects out may well mean something else by a blank.
    """
    blank, name = cells.are(Kind.BLANK), cells.name
    if cells.low.any():
        if drop:
            return np.zeros_like(blank)
        remedy = (
            "Write ND if they are non-detects. If they are missing, write NS, or fit with "
            'missing="drop" (--missing drop).'
        )
        what = "says that it has no value, in a column that writes its non-detects out,"
        cells.refuse(cells.worded, what, remedy)
        what = f"read as below the limit because {name} is blank, though other rows say ND or <"
        cells.findings.caution(blank, what, remedy)
    else:
        blank = blank & ~np.isnan(limit) if drop else blank
        cells.findings.note(blank, f"read as below the limit because {name} is blank")
    cells.kind[blank] = Kind.BELOW
    return blank


def apply_limit(cells: Cells, limit: Limit, flagged: Mask) -> None:
    """Give the one `limit` to each censored row that has none of its own."""
    unstated = np.isnan(cells.number)
    unquantified = cells.are(Kind.TRACE) | (cells.are(Kind.UNQUANTIFIED) & unstated)
    if unquantified.any():
        has_both = (cells.are(Kind.BELOW) & unstated).any()
        is_lod = names_detection(limit.text) or (has_both and not names_quantitation(limit.text))
        what = f"is under the limit of quantitation, which {limit.text} may not be,"
        remedy = "Give lod= and loq= in place of limit=, or loq= alone."
        cells.refuse(unquantified & (is_lod | (cells.number > limit.values)), what, remedy)
        cells.number = np.where(unquantified, np.nan, cells.number)
        cells.kind[unquantified] = Kind.BELOW
    if (above := cells.are(Kind.ABOVE) & unstated).any():
        lower = limit.values[cells.low & np.isnan(cells.number)]
        measured = cells.number[cells.are(Kind.MEASURED)]
        is_low = limit.values < (np.median(measured) if len(measured) else -np.inf)
        what = f"is above a limit, but {limit.text} seems to be a lower limit,"
        remedy = "Write the upper limit in the cell, as in >300, or the lower one, as in <1."
        cells.refuse(above & (is_low | np.isin(limit.values, lower)), what, remedy)
        cells.number = np.where(above, limit.values, cells.number)
    _fill(cells, cells.low & (np.isnan(cells.number) | ~above.any()), limit, flagged)


def apply_two_limits(cells: Cells, lod: Limit | None, loq: Limit | None, flagged: Mask) -> None:
    """A non-detect lies under the LOD, and a value not quantified between that and the LOQ."""
    if lod and loq:
        rows = cells.censored & (lod.values > loq.values)
        what = f"The LOD, {lod.text}, is above the LOQ, {loq.text},"
        cells.findings.refuse(rows, what, "Correct them, or swap lod= and loq=.")
    if lod:
        _fill(cells, cells.are(Kind.BELOW), lod, flagged)
    if not loq:
        return
    rest = cells.are(Kind.BELOW) & np.isnan(cells.number) & ~np.isnan(loq.values)
    cells.findings.note(rest, f"read as below {loq.text}, since there is no LOD")
    unquantified = cells.are(Kind.UNQUANTIFIED, Kind.TRACE)
    cells.number = np.where(unquantified | rest, np.fmax(cells.number, loq.values), cells.number)
    cells.kind[unquantified & ~np.isnan(loq.values)] = Kind.UNQUANTIFIED
    if lod:
        between = cells.are(Kind.UNQUANTIFIED) & (lod.values > 0) & (lod.values < cells.number)
        cells.findings.note(between, f"read as between {lod.text} and {loq.text}")
        cells.kind[between] = Kind.BETWEEN
        cells.end = np.where(between, cells.number, cells.end)
        cells.number = np.where(between, lod.values, cells.number)
        cells.closed = cells.closed & ~between


def _fill(cells: Cells, rows: Mask, limit: Limit, flagged: Mask) -> None:
    number, limits = cells.number, limit.values
    if (candidates := rows & flagged & (limits > 0) & (number < limits)).any():
        # Beside a flag, these stand in for the value, and are no limit of its own.
        halves = is_fraction(number, limits, 0.5) | is_fraction(number, limits, 0.5**0.5)
        own = number[candidates]
        is_alike = on_one_ratio(own / limits[candidates]).all() or len(own) > len({*own}) == 1
        stand_in = candidates & ((number <= 0) | halves | is_alike)
        what = f"given the limit {limit.text} in place of a filled-in number"
        cells.findings.note(stand_in, what)
        number = np.where(stand_in, np.nan, number)
    kept = rows & ((number < limits) | (number > limits))
    cells.findings.note(kept, f"kept below the number in {cells.name}, not the limit {limit.text}")
    filled = rows & np.isnan(number)
    if filled.any():
        _doubt_unit(cells, filled, limit)
    cells.number = np.where(filled, limits, number)


def _doubt_unit(cells: Cells, filled: Mask, limit: Limit) -> None:
    """Where nothing states the units, a limit far from every measured value is the only sign."""
    measured = cells.are(Kind.MEASURED) & (cells.number > 0) & (limit.values > 0)
    with np.errstate(all="ignore"):
        ratios = cells.number[measured] / limit.values[measured]
    if len(ratios) > 2 and (ratios.min() > 100 or (ratios < 0.1).mean() > 0.5):
        side = "under" if ratios.min() > 100 else "above"
        what = f"given the limit {limit.text}, which lies far {side} the measured values"
        cells.findings.caution(filled, what, f"Check that it is in the unit of {cells.name}.")
