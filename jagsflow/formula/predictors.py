"""Predictor columns as a design needs them: numbers, dates or ordered factors."""

import datetime
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from pandas.api import types

from jagsflow.core.errors import DataError, name_rows, suggest
from jagsflow.data.columns import Distinct
from jagsflow.data.notation.dates import in_one_zone
from jagsflow.data.notation.results import CENSORED, Kind, read_notation
from jagsflow.data.syntax import quote_name

YEAR = pd.Timedelta(days=365.25)
_CALENDAR = re.compile(r"year|yr|time|date", re.IGNORECASE)
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d.*)?"
_OTHER_DATE = r"\d{1,4}[/.-](?:\d{1,2}|[A-Za-z]{3})[/.-]\d{2,4}(?: .*)?"
_NUMBER = r"[<>≤≥]?\s*[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?\s*%?"
_REMEDIES = {
    "dates": "Write them as YYYY-MM-DD, or say which comes first with read_table's dayfirst= "
    "(--dayfirst or --monthfirst on the command line)",
    "numbers": "Correct any cell that is no plain number, and convert the column",
}


def select(
    table: pd.DataFrame,
    names: Sequence[str],
    labels: Sequence[str] = (),
    zones: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """The named columns, typed. Those in `labels` only ever label groups or levels.

    For new rows, `zones` has the time zone of each fitted column of dates.
    """
    for name in names:
        if name not in table.columns:
            rows = "The data" if zones is None else "The new rows need every predictor, and"
            raise DataError(f"{rows} have no column {name!r}. {suggest(name, table.columns)}")
    columns = {n: _typed(n, table[n], n in labels, (zones or {}).get(n)).array for n in names}
    return pd.DataFrame(columns, index=table.index)


def is_bounds(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.IntervalDtype) and column.dtype.subtype.kind in "iuf"


def is_time(name: str, column: pd.Series) -> bool:
    """Whether it holds dates, or numbers that are years."""
    if column.dtype.kind != "f" or name.lower() == "year":
        return column.dtype.kind in "fM"
    return bool(_CALENDAR.search(name) and column.between(1800, 2200).all())


def holds_censored(column: pd.Series) -> bool:
    """Whether it holds intervals, or lab results of which some are numbers and some limits."""
    if column.dtype.kind != "O" or column.dtype == "category" or is_bounds(column):
        return is_bounds(column)
    cells = Distinct.of(str(column.name), column).cells[:-1]
    kinds = [read_notation(level_name(cell).strip()).kind for cell in cells]
    censored, numbers = sum(kind in CENSORED for kind in kinds), kinds.count(Kind.MEASURED)
    return bool(censored and numbers and numbers + censored >= len(kinds) / 2)


def as_factor(column: pd.Series) -> pd.Series:
    """Levels that occur, as text: in a Categorical's own order, or else sorted as R sorts them."""
    values = column.astype("category").cat.remove_unused_categories()
    if column.dtype != "category" and values.cat.categories.inferred_type == "string":
        order = sorted(values.cat.categories, key=lambda text: (text.casefold(), text.swapcase()))
        values = values.cat.reorder_categories(order)
    levels = [level_name(level) for level in values.cat.categories]
    if len(set(levels)) < len(levels):  # 1 and "1"
        return as_factor(column.map(level_name, na_action="ignore").astype(object))
    return values.cat.rename_categories(levels).cat.as_ordered()


def without_unused_levels(table: pd.DataFrame) -> pd.DataFrame:
    factors = {name: as_factor(c) for name, c in table.items() if c.dtype == "category"}
    return table.assign(**factors) if factors else table


def level_name(level: object) -> str:
    if isinstance(level, float | np.floating) and float(level).is_integer():
        return str(int(level))
    return str(level).removesuffix(" 00:00:00") if isinstance(level, datetime.date) else str(level)


def _typed(name: str, column: pd.Series, is_label: bool, zone: str | None) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return as_factor(column)
    if is_bounds(column):
        return column
    kind = types.infer_dtype(column, skipna=True)
    if kind in {"datetime64", "datetime", "date"}:
        return in_one_zone(name, column, zone)
    if kind in {"timedelta64", "timedelta", "period", "complex", "interval", "time"}:
        raise DataError(
            f"{name} holds {kind} values. Convert them to numbers in a unit you choose."
        )
    if kind == "boolean" or (kind == "integer" and is_label):
        return as_factor(column)  # long identifiers would merge as floats
    if kind in {"integer", "floating", "mixed-integer-float", "decimal", "empty"}:
        return column.astype("Float64").astype(float)
    text = column.map(level_name, na_action="ignore").astype("str").str.strip()
    text = text.mask(column.isna() | (text == ""))
    present = text.dropna()
    if len(present) and present.str.fullmatch(_ISO_DATE).all():
        _refuse_impossible_dates(name, text)
        return in_one_zone(name, text, zone)
    if not is_label:
        _refuse_lookalikes(name, present)
    return as_factor(text)


def _refuse_impossible_dates(name: str, text: pd.Series) -> None:
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    if len(bad := text[dates.isna() & text.notna()]):
        raise DataError(
            f"{name} has impossible dates in {name_rows(bad.index)}, such as {bad.iloc[0]!r}. "
            "Correct or empty those cells."
        )


def _refuse_lookalikes(name: str, text: pd.Series) -> None:
    """Numbers or dates held as text would silently become a factor with a level for each."""
    for kind, pattern in {"dates": f"{_ISO_DATE}|{_OTHER_DATE}", "numbers": _NUMBER}.items():
        if text.str.fullmatch(pattern).mean() > 0.5:
            odd = text[~text.str.fullmatch(rf"{_ISO_DATE}|[-+]?\d*\.?\d+")]
            odd = odd if len(odd) else text
            raise DataError(
                f"The predictor {name} looks like {kind} but is text: {name_rows(odd.index)}, "
                f"such as {odd.iloc[0]!r}. {_REMEDIES[kind]}. "
                f"If they are labels, write factor({quote_name(name)})."
            )
