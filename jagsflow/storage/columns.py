"""A table's column or index as plain values and arrays, and back."""

from typing import Any

import numpy as np
import pandas as pd

from jagsflow.data.notation.dates import from_utc, zone_name


def record_column(column: Any) -> dict[str, Any]:
    """With its type: categories, intervals, times, numbers or anything else."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        levels = record_column(dtype.categories)
        return {"codes": column.array.codes, "levels": levels, "ordered": dtype.ordered}
    if isinstance(dtype, pd.IntervalDtype) and dtype.closed == "both":
        return {"bounds": [np.asarray(column.array.left), np.asarray(column.array.right)]}
    if dtype.kind == "M":
        zone = getattr(dtype, "tz", None)
        ticks = np.asarray(column.array.tz_convert(None) if zone else column)
        zone = zone and zone_name(zone)
        return {"ticks": ticks.view(np.int64), "dtype": str(ticks.dtype), "zone": zone}
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
        return {"values": column.to_numpy()}
    return {"values": column.tolist()}


def restore_column(saved: dict[str, Any]) -> Any:
    """The inverse of `record_column`."""
    if "codes" in saved:
        levels = restore_column(saved["levels"])
        return pd.Categorical.from_codes(saved["codes"], levels, ordered=saved["ordered"])
    if "bounds" in saved:
        return pd.arrays.IntervalArray.from_arrays(*saved["bounds"], closed="both")
    if "ticks" in saved:
        return from_utc(saved["ticks"].view(saved["dtype"]), saved["zone"] or "")
    return saved["values"]
