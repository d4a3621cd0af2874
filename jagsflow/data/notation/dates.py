"""Dates as people write them, never guessing whether the day or the month comes first."""

import datetime
import re
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.core.arrays import Floats
from jagsflow.data.findings import Findings
from jagsflow.data.zones import from_utc, shared_zone, zone_of

_MONTH = (
    r"(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)(?:[a-z]|(?:r?uary|ch|il|ust|t?[eo]m?ber))?"
)
# pandas would make a date of almost anything, so a cell must have one of these forms first.
_DATE = re.compile(
    r"(?:\d{4}([-/.])(?:0?[1-9]|1[0-2])\1\d\d?"
    # With a short year, 1-2-10 and 1.2.10 are more likely labels.
    r"|(?:(?=.*/|\d\d.\d\d.|.*\d{4})(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)"
    rf"|\d\d?\.?[- /]?{_MONTH}\.?[- /]?|{_MONTH}\.? \d\d?,? )(?P<year>\d{{4}}|\d\d))"
    r"(?:(?:T|,? )\d\d?:\d\d[\d:.]*(?: ?[ap]m)?(?: ?(?:Z|UTC|[-+]\d\d:?\d*))?)?",
    re.IGNORECASE,
)
_MONTH_AND_YEAR = re.compile(rf"(\d{{4}}-(?:0[1-9]|1[0-2]))|{_MONTH}[- ]\d\d(?:\d\d)?", re.I)
_LONGEST_SPAN = 90  # years; two-digit years that span more may lie in either century


def is_date(text: str) -> bool:
    """Whether it has the form of a date, though perhaps of an impossible one."""
    return _DATE.fullmatch(text) is not None


def first_of_month(text: str) -> str:
    """2020-01 or Jan-20 as that month's first day, and any other text as it is."""
    if not (match := _MONTH_AND_YEAR.fullmatch(text)):
        return text
    return f"{text}-01" if match[1] else f"1 {text}"


def read_dates(texts: Sequence[str], dayfirst: bool | None, findings: Findings) -> pd.DatetimeIndex:
    """The dates in some cells, with NaT for "". What cannot be settled is refused in `findings`."""
    matches = [_DATE.fullmatch(first_of_month(text)) for text in texts]
    pairs = [[int(m and m[k] or 0) for k in ("first", "second")] for m in matches]
    first, second = np.transpose(pairs)
    if dayfirst is None and max(*first, *second) <= 12:
        remedy = "Say which comes first with dayfirst= (--dayfirst or --monthfirst)."
        findings.refuse(first != second, "may have the day or the month first", remedy)
    dayfirst = bool((first > 12).sum() >= (second > 12).sum()) if dayfirst is None else dayfirst
    full, years = zip(*(_in_full(match, dayfirst) for match in matches), strict=True)
    short = np.array(years)
    if np.ptp(known := short[short > 0] if short.any() else short) > _LONGEST_SPAN:
        ends = (short > 0) & (np.maximum(known.max() - short, short - known.min()) > _LONGEST_SPAN)
        what = "has years of two digits that may lie in either century"
        findings.refuse(ends, what, "Write the years in full.")
    times = pd.to_datetime([*full], format="mixed", errors="coerce", utc=True)
    bad = times.isna() & (np.array(texts) != "")
    order = f" with the {'day' if dayfirst else 'month'} first" * bool(first.any())
    findings.refuse(bad, f"is not a date{order}", "Correct or empty those cells.")
    months = np.array([first_of_month(text) != text for text in texts])
    findings.note(months, "read as a month and year, and dated the 1st")
    findings.note((short > 0) & (short < 2000), "read with two-digit years as 19xx")
    zones = {text: zone_of(text) for text in compress(full, times.notna())}
    if any(zones.values()):
        bare = np.array([zones.get(text) == "" for text in full])
        findings.note(bare, "read as UTC, for having no time zone where other rows have one")
    zone = shared_zone(zones.values()) if all(zones.values()) else ""
    return from_utc(times.tz_localize(None).as_unit("us"), zone)


def _in_full(date: re.Match[str] | None, dayfirst: bool) -> tuple[str, int]:
    """The text with nothing left to guess, and its year if that had two digits."""
    if not date or not date["year"]:
        return date[0] if date else "", 0
    latest = datetime.date.today().year + 1  # samples lie in the past, give or take a schedule
    year = latest - (latest - int(date["year"])) % 100 if len(date["year"]) == 2 else 0
    text = f"{date[0][: date.start('year')]}{year or date['year']}"
    if date["first"]:
        day, month = date.group("first", "second")[:: 1 if dayfirst else -1]
        text = f"{year or date['year']}-{month}-{day}"
    return text + date[0][date.end("year") :] if is_date(text) else "", year


def from_numbers(numbers: Floats) -> tuple[NDArray[Any], str] | None:
    """The dates behind a date column's numbers, and their form, if they all have one."""
    known = numbers[~np.isnan(numbers)]
    if ((known > 10_000) & (known < 80_000)).all():  # 1927 to 2119
        dates = pd.Timestamp("1899-12-30") + pd.to_timedelta(np.round(numbers * 86_400), unit="s")
        return dates.as_unit("us").to_numpy(), "a spreadsheet's day numbers"
    if ((known > 1800_00_00) & (known < 2200_00_00) & (known == known.round())).all():
        dates = pd.to_datetime([f"{n:.0f}" for n in numbers], format="%Y%m%d", errors="coerce")
        if dates.notna().sum() == len(known):
            return dates.as_unit("us").to_numpy(), "YYYYMMDD"
    return None
