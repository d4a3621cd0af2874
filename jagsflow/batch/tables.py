"""The groups' outcomes as tables. Every group is in every table, whether or not it failed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.batch.outcome import COUNTS, Block, Outcome
from jagsflow.core.arrays import Floats
from jagsflow.posterior.summary import SUMMARY
from jagsflow.posterior.table import COLUMNS

_UNITLESS = "gsd", "exceedance"


def estimate_columns(threshold: float | str | None) -> Sequence[str]:
    return COLUMNS[: -1 if threshold is None else None]


def key_index(keys: Sequence[Any], by: Sequence[str]) -> pd.Index:
    parts = [list(part) for part in zip(*keys, strict=True)] if len(by) > 1 else [keys]
    columns = [
        # Beside a blank, pandas would turn site 7 into 7.0.
        pd.Index(
            part,
            "Int64" if None in part and _are_whole(part) else None,
            name=name,
            tupleize_cols=False,
        )
        for part, name in zip(parts, by, strict=True)
    ]
    return pd.MultiIndex.from_arrays(columns) if len(by) > 1 else columns[0]


def group_table(
    index: pd.Index,
    outcomes: Sequence[Outcome],
    seeds: Sequence[int],
    threshold: float | str | None,
) -> pd.DataFrame:
    """A row for each group."""
    columns: dict[str, Any] = {"status": [each.status for each in outcomes]}
    columns |= dict(zip(COUNTS, np.array([each.counts for each in outcomes]).T, strict=True))
    columns["limits"] = [each.limits for each in outcomes]
    columns["unit"] = [each.unit or "" for each in outcomes]
    columns |= overall(outcomes, threshold)
    columns["r_hat"], columns["ess"] = diagnostics(outcomes)
    columns["draws"] = pd.array([each.draws for each in outcomes], dtype="Int64")
    columns["seed"] = seeds
    columns["reason"] = [each.reason for each in outcomes]
    columns["cautions"] = [" ".join(each.cautions) for each in outcomes]
    columns["notes"] = [" ".join(each.notes) for each in outcomes]
    return pd.DataFrame({_apart(name, index): cells for name, cells in columns.items()}, index)


def stack(
    index: pd.Index,
    outcomes: Sequence[Outcome],
    blocks: Sequence[Block | None],
    levels: Sequence[str],
    columns: Sequence[str],
) -> pd.DataFrame:
    """The blocks one under another. A group with none gets blanks in the rows that all share."""
    present = [block.labels for block in blocks if block]
    everywhere = set(present[0]).intersection(*present) if present else set()
    shared = [label for label in present[0] if label in everywhere] if everywhere else []
    shared = shared or [("",) * len(levels) if len(levels) > 1 else ""]
    blank = Block(shared, np.full((len(shared), len(columns)), np.nan))
    filled = [block or blank for block in blocks]
    owners = np.repeat(np.arange(len(filled)), [len(block.labels) for block in filled])
    labels = [label for block in filled for label in block.labels]

    outer = index if isinstance(index, pd.MultiIndex) else pd.MultiIndex.from_arrays([index])
    parts = zip(*labels, strict=True) if len(levels) > 1 else [labels]
    codes, inner = zip(*(pd.Series(part).factorize() for part in parts), strict=True)
    rows = pd.MultiIndex(
        [*outer.levels, *inner],
        [*(each[owners] for each in outer.codes), *codes],
        names=[*index.names, *(_apart(name, index) for name in levels)],
    )
    values = np.vstack([block.values for block in filled])
    table = pd.DataFrame(values, rows, [_apart(name, index) for name in columns])
    table[_apart("reason", index)] = [outcomes[owner].reason for owner in owners.tolist()]
    return table


def overall(outcomes: Sequence[Outcome], threshold: float | str | None) -> dict[str, Any]:
    """The estimates for all of a group's rows, side by side: mean, mean_lower, ..."""
    blocks, columns = [each.estimates for each in outcomes], estimate_columns(threshold)
    first = next(filter(None, blocks), None)
    if first is None:
        return {}
    # The block for all rows comes first, and any for factor levels repeat its quantities.
    names = dict.fromkeys(label if isinstance(label, str) else label[1] for label in first.labels)
    blank = np.full((len(names), len(columns)), np.nan)
    values = np.array([block.values[: len(names)] if block else blank for block in blocks])
    return {
        f"{name}_{column}".removesuffix("_estimate"): values[:, row, place]
        for row, name in enumerate(names)
        for place, column in enumerate(columns)
        if not (column == "prob_above" and name in _UNITLESS)
    }


def diagnostics(outcomes: Sequence[Outcome]) -> Floats:
    """Each group's largest R-hat, and each group's smallest effective sample size."""
    found = np.full((2, len(outcomes)), np.nan)
    for place, outcome in enumerate(outcomes):
        if outcome.summary:
            column = dict(zip(SUMMARY, outcome.summary.values.T, strict=True))
            ess = np.minimum(column["ess_bulk"], column["ess_tail"])
            found[:, place] = np.fmax.reduce(column["r_hat"]), ess.min()
    return found


def _are_whole(values: Sequence[Any]) -> bool:
    return pd.api.types.infer_dtype(values) == "integer"


def _apart(name: str, index: pd.Index) -> str:
    """A name that no `by` column has: `unit` and `parameter` are common ones."""
    return _apart(f"{name}_", index) if name in index.names else name
