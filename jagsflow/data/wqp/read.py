"""Water Quality Portal exports as tidy tables."""

import os
import re
from collections import Counter
from functools import cache

import pandas as pd

from jagsflow.core.errors import DataError, count, listing, name_rows
from jagsflow.data.findings import raise_doubts
from jagsflow.data.notation.numerals import DECIMAL_REMEDY
from jagsflow.data.notation.units import dimension
from jagsflow.data.tables.read import read_table
from jagsflow.data.wqp.row import RowReading, read_row

# Each field's column in the portal's WQX 2.2 and WQX 3.0 profiles.
_SOURCES = {
    "organization": ["OrganizationIdentifier", "Org_Identifier"],
    "site": ["MonitoringLocationIdentifier", "Location_Identifier"],
    "date": ["ActivityStartDate"],
    "activity": ["ActivityTypeCode"],
    "medium": ["ActivityMediaName", "Activity_Media"],
    "analyte": ["CharacteristicName", "Result_Characteristic"],
    "fraction": ["ResultSampleFractionText", "Result_SampleFraction"],
    "value": ["ResultMeasureValue", "Result_Measure"],
    "unit": ["ResultMeasure/MeasureUnitCode", "Result_MeasureUnit"],
    "codes": ["MeasureQualifierCode", "Result_MeasureQualifierCode"],
    "condition": ["ResultDetectionConditionText", "Result_ResultDetectionCondition"],
    "status": ["ResultStatusIdentifier", "Result_MeasureStatusIdentifier"],
    "limit": ["DetectionQuantitationLimitMeasure/MeasureValue", "DetectionLimit_MeasureA"],
    "limit_unit": [
        "DetectionQuantitationLimitMeasure/MeasureUnitCode",
        "DetectionLimit_MeasureUnitA",
    ],
    "limit_type": ["DetectionQuantitationLimitTypeName", "DetectionLimit_TypeA"],
    "second_limit": ["DetectionLimit_MeasureB"],
    "second_limit_unit": ["DetectionLimit_MeasureUnitB"],
    "second_limit_type": ["DetectionLimit_TypeB"],
    "speciation": ["MethodSpeciationName", "MethodSpecificationName", "Result_MethodSpeciation"],
    "weight_basis": ["ResultWeightBasisText", "Result_WeightBasis"],
}
_REQUIRED = ["analyte", "value", "unit", "condition"]
_LABELS = ["organization", "site", "activity", "medium", "analyte", "fraction"]
_OF_RESULT = ["activity", *(field for field in _SOURCES if field not in [*_LABELS, "date"])]


def read_wqp(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a Water Quality Portal result file, ready for `result ~ 1`.

    Every row of the file is kept, under its row number. Qualifiers, detection conditions, limit
    types and activity types have the meanings that EPA's WQX domain tables give them. An
    analyte's units are converted to the smallest among its usable rows. Those that cannot be
    converted stay apart, and a fit refuses to pool them.

    Args:
        path: The export, in the WQX 2.2 or the WQX 3.0 profile.
        sheet: As in `read_table`.
        decimal: As in `read_table`.
        dayfirst: As in `read_table`.
        encoding: As in `read_table`.

    Returns:
        A DataFrame in which `result` is lab notation (`0.3`, `<0.5`) in `unit`, and `reading` says
        how it was reached. `limit` is that of a measured value, in the same unit.
        Where a row cannot be used, `result` is "excluded" and the column
        `excluded` gives the reason.

    Example:
        >>> table = jf.read_wqp("resultphyschem.csv")
        >>> fits = jf.fit_each("result ~ 1", table, by=["analyte", "fraction", "unit"])
    """
    source = read_table(path, sheet=sheet, decimal=decimal, dayfirst=dayfirst, encoding=encoding)
    names, attrs = _source_names(source), source.attrs
    # A single odd cell only excludes its row, but an unsettled mark touches them all.
    raise_doubts(source, names.values(), DECIMAL_REMEDY)

    def texts(field: str) -> list[str]:
        cells = source[names[field]].tolist() if field in names else [""] * len(source)
        return [c if isinstance(c, str) else "" if pd.isna(c) else str(c) for c in cells]

    read = cache(lambda *cells: read_row(dict(zip(_OF_RESULT, cells, strict=True))))
    readings = list(map(read, *map(texts, _OF_RESULT)))
    converted = _in_common_units(texts("analyte"), readings)

    table = pd.DataFrame(index=source.index)
    for field in (each for each in _LABELS if each in names or each == "fraction"):
        # Providers write both Water and water.
        own = [t.capitalize() if field == "medium" and t.islower() else t for t in texts(field)]
        table[field] = [text or "not stated" for text in own]
    if "date" in names:
        table["date"] = source[names["date"]]
    table["result"] = [each.notation for each in converted]
    table["limit"] = [float(each.limit) for each in converted]
    table["unit"] = [each.unit for each in converted]
    table["reported_unit"] = [each.unit for each in readings]
    table["lab_codes"] = [text or None for text in texts("codes")]
    table["reading"] = [each.how if each.usable else "excluded" for each in readings]
    reasons = [None if each.usable else each.how for each in readings]
    table["excluded"] = pd.Series(reasons, source.index, object)
    carried = {"date": names.get("date"), "result": names["value"]}
    notes = {new: attrs["notes"][old] for new, old in carried.items() if old in attrs["notes"]}
    table.attrs = {"file": attrs["file"], "skipped": attrs["skipped"], "notes": notes}
    return table


def account(table: pd.DataFrame) -> list[str]:
    """Sentences that account for every row of a table from `read_wqp`, or of a part of one."""
    used = table[table["excluded"].isna()]
    usable, excluded = len(used), len(table) - len(used)
    lines = [f"{count(len(table), 'row')}: {usable:,} usable, {excluded:,} excluded."]
    lines += [f"{count(n, 'row')} {how}." for how, n in Counter(used["reading"]).most_common()]
    for reason, rows in table.groupby("excluded").groups.items():
        lines.append(f"{count(len(rows), 'row')} excluded: {reason} ({name_rows(rows)}).")
    for (old, new), n in Counter(zip(used["reported_unit"], used["unit"], strict=True)).items():
        if dimension(old) != dimension(new):
            lines.append(f"{count(n, 'row')} converted from {old} to {new}.")
    for analyte, units in used.groupby("analyte")["unit"]:
        if len(counts := Counter(units)) > 1:
            found = listing([f"{unit} ({count(n, 'row')})" for unit, n in counts.most_common()])
            lines.append(f"{analyte} has units that cannot be converted and stay apart: {found}.")
    return lines


def _source_names(source: pd.DataFrame) -> dict[str, str]:
    """The file's name for each field. R and others turn the portal's slash into a dot."""

    def squash(name: str) -> str:
        return re.sub(r"[\W_]", "", name).lower()

    columns = {squash(column): column for column in source.columns}
    fields = {squash(name): field for field, spellings in _SOURCES.items() for name in spellings}
    names = {field: columns[name] for name, field in fields.items() if name in columns}
    if absent := [_SOURCES[field][0] for field in _REQUIRED if field not in names]:
        raise DataError(
            f"The file is not a Water Quality Portal result file: it lacks {listing(absent)}. "
            "Download sample results from the portal, or read it with read_table (without --wqp)."
        )
    return names


def _in_common_units(analytes: list[str], readings: list[RowReading]) -> list[RowReading]:
    """Each reading in its analyte's smallest usable unit of that dimension, as most spell it."""
    rows = zip(analytes, readings, strict=True)
    pairs = Counter((not each.usable, analyte, each.unit) for analyte, each in rows)
    targets: dict[tuple[str, str], str] = {}
    best_first = sorted(pairs, key=lambda p: (p[0], dimension(p[2])[1], -pairs[p], p[2]))
    for _, analyte, unit in best_first:
        targets.setdefault((analyte, dimension(unit)[0]), unit)

    @cache
    def convert(analyte: str, reading: RowReading) -> RowReading:
        return reading.in_unit(targets[analyte, dimension(reading.unit)[0]])

    return list(map(convert, analytes, readings))
