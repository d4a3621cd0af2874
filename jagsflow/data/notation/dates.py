"""Dates and times as people write them, never guessing whether the day or the month comes first.

A time zone goes by a name that a saved fit can hold. A time with no zone has the name "".
"""

import re
from collections.abc import Iterable, Sequence
from datetime import timedelta, timezone, tzinfo
from functools import lru_cache
from itertools import compress
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError
from jagsflow.data.findings import Findings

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
# Offsets such as +01:00 and +02:00 fix their own times, but do not say how the clocks change.
UNKNOWN = "UTC, local zone unknown"
_OFFSET = re.compile(r":\d\d[\d:.]*(?: ?[ap]m)? *(Z|UTC|[-+][\d:]+)$", re.IGNORECASE)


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
    latest = pd.Timestamp.now().year + 1  # samples lie in the past, give or take a schedule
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


def zone_of(time: Any) -> str:
    """Of a date, a time, or either as text."""
    if isinstance(time, str):
        return _offset_name(found[1].upper()) if (found := _OFFSET.search(time)) else ""
    return zone_name(getattr(time, "tzinfo", None))


def zone_name(zone: tzinfo | None) -> str:
    """Its key, such as Europe/Paris, or else its fixed offset, or else `UNKNOWN`."""
    if zone is None:
        return ""
    if (offset := zone.utcoffset(None)) is not None:
        return UNKNOWN if str(zone) == UNKNOWN else str(timezone(offset))
    try:  # dateutil names a zone by its file
        return ZoneInfo(str(zone).rpartition("zoneinfo/")[2].removesuffix("')")).key
    except (KeyError, ValueError, OSError):
        return UNKNOWN


def shared_zone(zones: Iterable[str]) -> str:
    """The one zone of some times, or `UNKNOWN` if they have several."""
    names = set(zones)
    return UNKNOWN if len(names) > 1 else next(iter(names), "")


def from_utc(times: Any, zone: str) -> pd.DatetimeIndex:
    """Times with no zone that are in UTC, in `zone` if there is one."""
    found = pd.DatetimeIndex(times)
    target = timezone(timedelta(0), UNKNOWN) if zone == UNKNOWN else zone
    return found.tz_localize("UTC").tz_convert(target) if zone else found


def in_one_zone(name: str, times: pd.Series, fitted: str | None = None) -> pd.Series:
    """Valid times in the zone that they share. New ones go into the `fitted` zone."""
    utc = pd.to_datetime(times, format="ISO8601", utc=True).dt.tz_localize(None)
    if times.dtype.kind == "M":
        zones = pd.Series(zone_name(times.dt.tz), times.index)
    else:
        zones = times.map(zone_of)
    given = utc.notna()
    bare, zoned = given & (zones == ""), times[given & (zones != "")]
    if len(zoned) and fitted == "":
        raise DataError(
            f"{name} was fitted without a time zone, so {zoned.iloc[0]} cannot be placed among "
            "its times. Give it with no zone, as the clock of the fitted data would show it."
        )
    if len(zoned) and bare.any() and fitted is None:
        raise DataError(
            f"{name} has times with a zone, such as {zoned.iloc[0]}, and without, such as "
            f"{times[bare].iloc[0]}. Give a zone to all of them or to none."
        )
    zone = shared_zone(zones[given].unique()) if fitted is None else fitted
    if zone and bare.any():
        utc[bare] = _clocks_in_utc(name, pd.DatetimeIndex(utc[bare]), zone).to_numpy()
    return pd.Series(from_utc(utc, zone), times.index)


def _clocks_in_utc(name: str, clocks: pd.DatetimeIndex, zone: str) -> pd.DatetimeIndex:
    remedy = "Give it an offset from UTC, as in '2024-10-27 02:30+01:00'."
    if zone == UNKNOWN:
        raise DataError(
            f"The fitted times of {name} have offsets from UTC but share no named time zone, so "
            f"{clocks[0]} cannot be placed among them. {remedy}"
        )
    times = clocks.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    if times.hasnans:
        raise DataError(
            f"{name} was fitted in the time zone {zone}, whose clocks skip or repeat "
            f"{clocks[times.isna()][0]}. {remedy}"
        )
    return times.tz_convert(None)


@lru_cache(maxsize=256)
def _offset_name(offset: str) -> str:
    return zone_name(pd.Timestamp(f"2000-01-01 00:00 {offset}").tzinfo)
