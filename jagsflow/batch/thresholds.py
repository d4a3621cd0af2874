"""Each group's own threshold: from one value, a column, or a mapping from analytes."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.batch.groups import Groups, Labels, name
from jagsflow.core.errors import DataError, ModelError, listing, suggest
from jagsflow.data.notation.units import dimension, heading_unit, read_threshold
from jagsflow.formula.predictors import level_name

type Value = float | str | None
type Thresholds = Value | Mapping[Any, Value] | pd.Series
type Units = Sequence[str | None]  # each group's


def for_each_group(
    given: Thresholds, labels: Sequence[Labels], units: Units, groups: Groups | None = None
) -> list[Value]:
    """None where a group has no threshold. Without `groups` there are no columns to look in."""
    entries: Sequence[tuple[Hashable, Value]] = [((), given)] * len(labels)  # type: ignore[list-item]
    if isinstance(given, Mapping | pd.Series):
        entries = _looked_up(given, labels)
    values, sharing = list[Value](), defaultdict(list)
    for number, (key, value) in enumerate(entries):
        if groups and (cells := groups.cells(value, number)) is not None:
            values.append(_one_value(cells, labels[number]))
            # So 10 may be arsenic's in ug/L and nitrate's in mg/L, but not lead's in both.
            sharing[key, values[-1], groups.substance(number)].append(number)
        else:
            values.append(_readable(value, groups))
            sharing[key, value, ()].append(number)
    for numbers in sharing.values():
        _check_units(values[numbers[0]], numbers, units)
    return values


def _looked_up(mapping: Any, labels: Sequence[Labels]) -> list[tuple[Hashable, Value]]:
    """Keys are whole groups, or the values of one of the columns that make groups, or both."""
    known: dict[Labels, Value] = {}
    for key, value in mapping.items():
        if np.ndim(value) or not pd.isna(value):
            text = tuple(level_name(k).strip() for k in (key if isinstance(key, tuple) else [key]))
            if known.setdefault(text, value) != value:
                raise ModelError(f"There are two thresholds for {name(text)}. Give one.")
    hits = [{each[k : k + 1] for each in labels} & known.keys() for k in range(len(labels[0]))]
    k = max(range(len(hits)), key=lambda place: len(hits[place]))
    keys = [each if each in known else each[k : k + 1] for each in labels]
    if not any(key in known for key in keys):
        first = name(next(iter(known), ("",)))
        raise ModelError(
            f"No group is called {listing([name(key) for key in known]) or 'anything'}, so none "
            f"has a threshold. {suggest(first, dict.fromkeys(p for e in labels for p in e if p))}"
        )
    if len(hits) > 1 and (others := set().union(*hits) - hits[k]):
        one, other = (min(map(name, each)) for each in (hits[k], others))
        raise ModelError(
            f"The thresholds name values of different columns, such as {one} and {other}. Name "
            "those of one, or whole groups as tuples."
        )
    return [(key, known.get(key)) for key in keys]


def _readable(value: Value, groups: Groups | None) -> Value:
    is_word = isinstance(value, str) and not any(map(str.isdigit, value.strip()[:2]))
    if is_word or not isinstance(value, Hashable):
        advice = suggest(str(value), groups.table) if groups else "Give a column to fit_each."
        raise ModelError(
            f"{value!r} is neither a number nor a column. A threshold is a number, a text such as "
            f"'15 ug/L', a column's name, or a mapping from analytes to those. {advice}"
        )
    if value is not None:
        read_threshold(value)
    return value


def _one_value(cells: pd.Series, labels: Labels) -> Value:
    """A bare number takes the unit in its column's name, or else is in that of its rows."""
    try:
        texts = [cell for cell in cells.dropna().unique().tolist() if str(cell).strip()]
        found = {read_threshold(cell): cell for cell in texts}
    except ModelError as error:
        raise DataError(f"{cells.name}, for {name(labels)}: {error}") from None
    if len(found) > 1:
        raise DataError(
            f"{cells.name} holds several thresholds for {name(labels)}: {listing(found)}. Keep "
            "one, or group by that column too."
        )
    for threshold, cell in found.items():
        unit = heading_unit(str(cells.name))
        return f"{threshold} {unit}" if unit and threshold.unit is None else cell
    return None


def _check_units(value: Value, numbers: list[int], units: Units) -> None:
    """One bare number cannot serve groups in several units."""
    if value is not None and len(numbers) > 1 and (given := read_threshold(value)).unit is None:
        present = list({dimension(unit): unit for n in numbers if (unit := units[n])}.values())
        if len(present) > 1:
            raise ModelError(
                f"The groups differ in unit ({listing(present)}), so a threshold of {given} "
                f'could be in any of them. Give its unit, as in "{given} {present[0]}".'
            )
