"""Dates as people write them, never guessing whether the day or the month comes first."""

import datetime
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.core.arrays import Floats

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: month
    for month, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, len(name))
}
_YEAR, _NAME = r"(?P<year>\d{4}|\d\d)", f"(?P<month>{'|'.join(_MONTHS)})"
_TIME = r"(?:(?:T|,? )(?P<time>\d\d?:\d\d[\d:.]*(?: ?[ap]m)?(?: ?(?:Z|UTC|[-+]\d\d:?\d*))?))?"
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        # With a short year, 1-2-10 and 1.2.10 are more likely labels.
        rf"(?=.*/|\d\d.\d\d.|.*\d{{4}})(?P<day>\d\d?)(?P<either>[-/.])(?P<month>\d\d?)\2{_YEAR}",
        rf"(?P<day>\d\d?)\.?[- /]?{_NAME}\.?[- /]?{_YEAR}",
        rf"{_NAME}\.? (?P<day>\d\d?),? {_YEAR}",
    )
]
_MONTH_FORMS = re.compile(rf"(?P<iso>\d{{4}}-(?:0[1-9]|1[0-2]))|{_NAME}[- ]{_YEAR}", re.IGNORECASE)


class Written(NamedTuple):
    """A date's parts. With `either`, the day and month may be the other way round."""

    year: int
    month: int
    day: int
    time: str
    either: bool
    short_year: bool


def is_date(text: str) -> bool:
    return take_apart(text) is not None


def take_apart(text: str) -> Written | None:
    for form in _FORMS:
        if match := form.fullmatch(text):
            year, month = int(match["year"]), match["month"].casefold()
            if short := len(match["year"]) == 2:
                # Samples lie in the past, give or take a schedule.
                latest = datetime.date.today().year + 1
                year = latest - (latest - year) % 100
            number = int(month) if month.isdigit() else _MONTHS.get(month, 0)
            either = "either" in form.groupindex
            return Written(year, number, int(match["day"]), match["time"] or "", either, short)
    return None


def first_of_month(text: str) -> str:
    """2020-01 or Jan-20 as that month's first day, and any other text as it is."""
    if not (match := _MONTH_FORMS.fullmatch(text)):
        return text
    return f"{text}-01" if match["iso"] else f"1 {text}"


def proven_order(dates: Sequence[Written]) -> bool | None:
    """Whether the day comes first, or None if nothing shows it and it matters."""
    unsure = [date for date in dates if date.either and date.day != date.month]
    lead = sum(date.day > 12 for date in unsure) - sum(date.month > 12 for date in unsure)
    if unsure and not any(max(date.day, date.month) > 12 for date in unsure):
        return None
    return lead >= 0


def to_datetimes(dates: Sequence[Written | None], dayfirst: bool) -> NDArray[Any]:
    """NaT for None and for an impossible date. A time with a zone becomes UTC."""

    def iso(date: Written) -> str:
        swap = date.either and not dayfirst
        month, day = (date.day, date.month) if swap else (date.month, date.day)
        return f"{date.year:04}-{month:02}-{day:02}"

    days = pd.to_datetime(
        [date and iso(date) for date in dates], format="%Y-%m-%d", errors="coerce"
    )
    if any(date and date.time for date in dates):
        clocks = [f"2000-01-01 {date.time if date else ''}" for date in dates]
        times = pd.to_datetime(clocks, format="mixed", errors="coerce", utc=True)
        days = days.as_unit("us") + (times - pd.Timestamp("2000-01-01", tz="UTC")).as_unit("us")
    return days.as_unit("us").to_numpy()


def from_numbers(numbers: Floats) -> tuple[NDArray[Any], str] | None:
    """The dates behind a date column's numbers, and their form, if they all have one."""
    known = numbers[~np.isnan(numbers)]
    if ((known > 10_000) & (known < 80_000)).all():  # 1927 to 2119
        seconds = pd.to_timedelta(np.round(numbers * 86_400), unit="s")
        dates = pd.Timestamp("1899-12-30") + seconds
        return dates.as_unit("us").to_numpy(), "a spreadsheet's day numbers"
    if ((known > 1800_00_00) & (known < 2200_00_00) & (known == known.round())).all():
        dates = pd.to_datetime([f"{n:.0f}" for n in numbers], format="%Y%m%d", errors="coerce")
        if dates.notna().sum() == len(known):
            return dates.as_unit("us").to_numpy(), "YYYYMMDD"
    return None
