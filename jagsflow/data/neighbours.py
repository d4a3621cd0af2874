"""Columns that a formula leaves out but that change what its response means."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.data import flags
from jagsflow.data.cells import distinct
from jagsflow.data.notation import Kind, read_codes
from jagsflow.data.numerals import BLANKS, tidy
from jagsflow.data.spelling import quote_name
from jagsflow.data.units import is_unit
from jagsflow.errors import DataError

# Names are matched in lower case with only letters and digits, after any part that is the
# response's own name: for TCEConc, both TCECen and Censored are "censored" names.
_ROLES = {
    "censored": r"(?:is)?(?:left|right)?cen(?:s|sor|sored|soring)?(?:flag|ind|indicator|code)?",
    "below": r"(?:is)?(?:nd|nondetect(?:ed|s)?|bdl|blq|blo[dq]|below(?:lo[dq]|dl|limit)?)(?:flag)?",
    "detected": r"(?:is)?(?:det|detect(?:ed|ion)?|above(?:lod|loq|dl))(?:flag|yn)?",
    "qualifier": r"(?:lab|data|result|measure|interpreted|validator)?"
    r"(?:q|dq|qual(?:ifier)?s?|flags?|remarks?|rmk|sign|operator|prefix)(?:code|cd)?\d?",
    "status": r"status|event|dead|death|died|failed|failure|fustat|delta|observed",
}
_TIME = re.compile(r"time|day|week|month|year|hour|cycle|surv|duration|life|^t$")
_UNIT = re.compile(
    r"(?:result|resultmeasuremeasure|measure|report)?(?:units?|uom)(?:code)?|einheit"
)


def refuse_unused_flag(name: str, table: pd.DataFrame, used: Collection[str]) -> None:
    """Refuse a bare column of numbers beside its flag, which would fit limits as measurements."""
    for other in table.columns:
        if other == name or other in used:
            continue
        for role, pattern in _ROLES.items():
            if _is_named(other, name, pattern) and (form := _form(role, name, table[other])):
                raise DataError(
                    f"{other} looks like the censoring flag of {name}, but the formula does not "
                    f"use it, so limits would be fitted as measurements. Write {form}. "
                    f"If every value is measured, write censored({quote_name(name)})."
                )


def unit_columns(
    names: Collection[str], table: pd.DataFrame, used: Collection[str]
) -> list[NDArray[np.object_]]:
    """Each row's unit, from any column that is named for units and holds them."""
    found = []
    for other in table.columns:
        if other not in used and any(_is_named(other, name, _UNIT) for name in names):
            places, cells = distinct(other, table[other].to_numpy())
            units = [tidy(str(cell)) for cell in cells]
            # A "unit" may as well be a machine or a rock formation.
            if any(map(is_unit, units)) or other in table.attrs.get("unit_columns", ()):
                stated = ["" if unit.lower() in BLANKS else unit for unit in units]
                found.append(np.array(stated, dtype=object)[places])
    return found


def _is_named(other: str, name: str, pattern: str | re.Pattern[str]) -> bool:
    """Whether `other` is the pattern, alone or joined to the first words of `name`."""
    squashed, words = "".join(name_words(other)), name_words(name)
    stems = ["".join(words[:length]) for length in range(len(words) + 1)]
    rests = {squashed.removeprefix(stem) for stem in stems}
    rests |= {squashed.removesuffix(stem) for stem in stems}
    return any(re.fullmatch(pattern, rest) for rest in rests)


def name_words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.lower())


def _form(role: str, name: str, column: pd.Series) -> str | None:
    """The response to write, if the column's values suit its role and censor some row."""
    value, flag = quote_name(name), quote_name(str(column.name))
    words = {flags.word(cell) for cell in distinct(flag, column.to_numpy())[1]} - BLANKS
    codes = {flags.STATUS.get(each) for each in words}
    is_time = _TIME.search(name.lower()) is not None
    if role == "status":
        # "Event" may number the sampling rounds, so 1 and 2 count only beside a time.
        plain = 0 in codes and codes <= {0, 1} and (is_time or flag.lower() == "status")
        return f"Surv({value}, {flag})" if plain or (is_time and codes == {1, 2}) else None
    if {read_codes(each) for each in words} & {Kind.BELOW, Kind.ABOVE, Kind.ABSENT}:
        return f"censored({value}, qualifier={flag})"
    if words & {"-1", "left", "right"} and words <= flags.CENS.keys():
        return f"censored({value}, cens={flag})"
    if role == "detected":
        return f"censored({value}, detected={flag})" if 0 in codes else None
    if 1 not in codes or not codes <= {0, 1, None} or (role == "qualifier" and None in codes):
        return None
    left, right = f"censored({value}, left={flag})", f"censored({value}, right={flag})"
    if role == "below":
        return left
    if is_time or "right" in flag.lower():
        return f"{right} if it marks values above a limit, or {left} if below"
    return f"{left} if it marks non-detects, or {right} if values above a limit"
