"""Sizes past which jagsflow refuses at once, before allocating."""

from typing import Any

from jagsflow.core.errors import DataError, ModelError, listing

# Unless another reason is given, each keeps a fit within a few gigabytes of memory.
MAX_TEXT_BYTES = 200_000_000
MAX_WORKBOOK_BYTES = 50_000_000  # compressed, so about as many cells
MAX_ROWS = 5_000_000
MAX_TOTAL_WEIGHT = 100_000_000_000  # a log-likelihood this large keeps about three decimals
MAX_COLUMNS = 500
MAX_DESIGN_CELLS = 20_000_000
MAX_GROUP_EFFECTS = 20_000
MAX_CENSORED_VALUES = 50_000  # of predictors, or of correlated variables
MAX_STORED_VALUES = 100_000_000
MAX_ROW_NODES = 250_000
MAX_JAGS_CONSTANTS = 5_000_000


def check_file_size(name: str, size: int, is_workbook: bool) -> None:
    """Of a table's file, in bytes."""
    kind, most = ("workbook", MAX_WORKBOOK_BYTES) if is_workbook else ("text file", MAX_TEXT_BYTES)
    if size > most:
        raise DataError(
            f"{name} is {size / 1e6:,.0f} MB, and the limit for a {kind} is {most / 1e6:,.0f} MB. "
            "Save only the columns you need, or load it with pandas and pass the DataFrame."
        )


def check_rows(rows: int) -> None:
    """Of one fit, whatever their weights."""
    remedy = "Fit a random sample, or split the data with fit_each (--by)."
    _check(rows, MAX_ROWS, f"The data have {rows:,} rows", remedy, DataError)


def check_total_weight(name: str, total: float) -> None:
    """Of the column of weights with this name."""
    remedy = "Count in thousands or millions: the estimates stay, and the intervals widen."
    what = f"The weights in {name} add up to {total:.4g}, so rounding would blur the posterior"
    _check(total, MAX_TOTAL_WEIGHT, what, remedy, DataError)


def check_design(rows: int, columns: int) -> None:
    """Of the matrix of fixed effects."""
    if columns > MAX_COLUMNS or rows * columns > MAX_DESIGN_CELLS:
        raise ModelError(
            f"The formula makes about {columns:,} columns for {rows:,} rows "
            f"({_size(rows * columns)}), and the limits are {MAX_COLUMNS} columns and "
            f"{MAX_DESIGN_CELLS:,} cells. Write a factor with many levels as (1 | factor), "
            "or split the data with fit_each (--by)."
        )


def check_group_effects(effects: int) -> None:
    """Of all groupings together."""
    remedy = "Use a coarser grouping, or fit_each (--by)."
    _check(effects, MAX_GROUP_EFFECTS, f"The formula makes {effects:,} group effects", remedy)


def check_censored_values(names: list[Any], values: int, remedy: str) -> None:
    """Of censored predictors or correlated variables."""
    what = f"There are {values:,} censored values in {listing(names)}"
    _check(values, MAX_CENSORED_VALUES, what, remedy, DataError)


def check_row_nodes(rows: int) -> None:
    """Of a form that has nodes for each row."""
    what = f"This model needs JAGS nodes for each of {rows:,} rows"
    remedy = "A row of weight n counts n times. Use form='auto', or fit a random sample."
    _check(rows, MAX_ROW_NODES, f"{what} (about {_size(rows * 250)} for each core)", remedy)


def check_latent_values(values: int) -> None:
    """Of censored responses that the marginal form leaves to JAGS."""
    if values > MAX_ROW_NODES:
        raise ModelError(
            f"{values:,} censored values lie so far out, or in such narrow intervals, that JAGS "
            f"needs a node for each, and the limit is {MAX_ROW_NODES:,}. A row of weight n counts "
            "n times. Check their bounds and the priors, or use a family with longer tails."
        )


def check_constants(values: int) -> None:
    """Of the data that JAGS is handed."""
    what = f"This model hands JAGS {values:,} numbers (about {_size(values * 50)} for each core)"
    _check(values, MAX_JAGS_CONSTANTS, what, "Fit a random sample, or use fewer terms.")


def check_stored(values: int, remedy: str) -> None:
    """Of draws, or of any array that a result holds."""
    what = f"That would hold {values:,} numbers ({_size(values)})"
    _check(values, MAX_STORED_VALUES, what, remedy)


def _check(size: float, most: int, what: str, remedy: str, error: type = ModelError) -> None:
    if size > most:
        raise error(f"{what}, and the limit is {most:,}. {remedy}")


def _size(values: int) -> str:
    return f"{values * 8 / 1e9:.2g} GB"
