"""Tables as CSV that a spreadsheet opens safely."""

from pathlib import Path
from typing import Any

import pandas as pd

from jagsflow.core.files import write_text

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `table` with its index, whole or not at all. Numbers keep every digit.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    flat = table.reset_index(allow_duplicates=True)
    for place, dtype in enumerate(flat.dtypes):
        if dtype.kind not in "fiub":
            flat.isetitem(place, flat.iloc[:, place].astype(object).map(_as_text))
    flat.columns = pd.Index([_as_text(name) for name in flat.columns])
    write_text(path, flat.to_csv(index=False, lineterminator="\r\n"))


def _as_text(cell: Any) -> Any:
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell
