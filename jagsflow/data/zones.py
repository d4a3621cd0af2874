"""Time zones, by names that a saved fit can hold. A time with no zone has the name ""."""

import re
from collections.abc import Iterable
from datetime import timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd

from jagsflow.core.errors import DataError

# Offsets such as +01:00 and +02:00 fix their own times, but do not say how the clocks change.
UNKNOWN = "UTC, local zone unknown"
_OFFSET = re.compile(r":\d\d[\d:.]*(?: ?[ap]m)? *(Z|UTC|[-+][\d:]+)$", re.IGNORECASE)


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
