"""Sizes past which jagsflow refuses at once, before allocating."""

from jagsflow.errors import DataError, ModelError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 500
MAX_DESIGN_CELLS = 20_000_000
MAX_GROUP_EFFECTS = 20_000
MAX_STORED_VALUES = 100_000_000
MAX_ROW_NODES = 250_000


def check_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise DataError(
            f"The data have {rows:,} rows, and the limit is {MAX_ROWS:,}. "
            "Fit a random sample, or split the data with fit_each (--by)."
        )


def check_design(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_DESIGN_CELLS:
        raise ModelError(
            f"The formula makes about {columns:,} columns for {rows:,} rows "
            f"({_size(rows * columns)}), and the limits are {MAX_COLUMNS} columns and "
            f"{MAX_DESIGN_CELLS:,} cells. Write a factor with many levels as (1 | factor), "
            "or split the data with fit_each (--by)."
        )


def check_group_effects(effects: int) -> None:
    if effects > MAX_GROUP_EFFECTS:
        raise ModelError(
            f"The formula makes {effects:,} group effects, and the limit is "
            f"{MAX_GROUP_EFFECTS:,}. Use a coarser grouping, or split the data with fit_each (--by)."
        )


def check_row_nodes(rows: int) -> None:
    if rows > MAX_ROW_NODES:
        raise ModelError(
            f"This model needs JAGS nodes for each of {rows:,} rows (about "
            f"{_size(rows * 250)} for each core), and the limit is {MAX_ROW_NODES:,}. "
            "Use form='auto', or fit a random sample."
        )


def check_stored(values: int, remedy: str) -> None:
    if values > MAX_STORED_VALUES:
        raise ModelError(
            f"That would hold {values:,} numbers ({_size(values)}), and the limit is "
            f"{MAX_STORED_VALUES:,}. {remedy}"
        )


def _size(values: int) -> str:
    return f"{values * 8 / 1e9:.2g} GB"
