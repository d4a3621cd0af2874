"""The groups' outcomes as tables. Every group is in every table, whether or not it failed."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.batch.groups import apart
from jagsflow.batch.outcome import COUNTS, Outcome
from jagsflow.batch.task import Recipe
from jagsflow.core.arrays import Floats
from jagsflow.results.subsets import OVERALL
from jagsflow.results.summary import Table
from jagsflow.results.tables.estimates import MODEL
from jagsflow.results.tables.parameters import SUMMARY

_UNITLESS = "gsd", "exceedance"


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
    index: pd.Index, outcomes: Sequence[Outcome], seeds: Sequence[int], recipe: Recipe
) -> pd.DataFrame:
    """A row for each group."""
    columns: dict[str, Any] = {"status": [each.status for each in outcomes]}
    columns |= dict(zip(COUNTS, np.array([each.counts for each in outcomes]).T, strict=True))
    columns["limits"] = [each.limits for each in outcomes]
    columns["unit"] = [each.unit or "" for each in outcomes]
    columns["family"] = [each.family for each in outcomes]
    columns |= side_by_side(outcomes, recipe)
    columns["r_hat"], columns["ess"] = diagnostics(outcomes)
    columns["draws"] = pd.array([each.draws for each in outcomes], dtype="Int64")
    columns["seed"] = seeds
    columns["reason"] = [each.reason for each in outcomes]
    columns["cautions"] = [" ".join(each.cautions) for each in outcomes]
    columns["notes"] = [" ".join(each.notes) for each in outcomes]
    return pd.DataFrame({apart(name, index.names): cells for name, cells in columns.items()}, index)


def stack(
    index: pd.Index, outcomes: Sequence[Outcome], tables: Sequence[Table | None], empty: Table
) -> pd.DataFrame:
    """The tables one under another. A group with none gets blanks in the rows that all share.

    `empty` has the levels and the columns that there are in any case.
    """
    present = [table for table in tables if table]
    levels = max((table.names for table in present), key=len, default=empty.names)
    # A group with nothing measured has no levels of a factor, even where the others have.
    keys = [[(OVERALL, *key)[-len(levels) :] for key in t.keys] if t else [] for t in tables]
    first = next(filter(None, keys), [])
    everywhere = set(first).intersection(*filter(None, keys))
    shared = [key for key in first if key in everywhere] or [("",) * len(levels)]
    keys = [each or shared for each in keys]
    owners = np.repeat(np.arange(len(keys)), [len(each) for each in keys])

    outer = index if isinstance(index, pd.MultiIndex) else pd.MultiIndex.from_arrays([index])
    parts = zip(*(key for each in keys for key in each), strict=True)
    codes, inner = zip(*(pd.Series(part).factorize() for part in parts), strict=True)
    rows = pd.MultiIndex(
        [*outer.levels, *inner],
        [*(each[owners] for each in outer.codes), *codes],
        names=[*index.names, *(apart(name, index.names) for name in levels)],
    )
    # Without a threshold a table lacks its last column, and nothing else varies.
    names = max((table.columns for table in [empty, *present]), key=len)
    values = np.full((len(rows), len(names)), np.nan)
    for table, start in zip(tables, np.searchsorted(owners, range(len(keys))), strict=True):
        if table:
            values[start : start + len(table), : len(table.columns)] = table.values
    columns: dict[str, Any] = dict(zip(names, values.T, strict=True))
    for name in dict.fromkeys(name for table in [empty, *present] for name in table.text):
        flags = any(isinstance(table.text.get(name, [""])[0], bool) for table in present)
        columns[name] = [
            cell
            for table, own in zip(tables, keys, strict=True)
            for cell in (table and table.text.get(name))
            or [False if flags else MODEL if table else ""] * len(own)
        ]
    columns["reason"] = [outcomes[owner].reason for owner in owners.tolist()]
    return pd.DataFrame({apart(name, index.names): cells for name, cells in columns.items()}, rows)


def side_by_side(outcomes: Sequence[Outcome], recipe: Recipe) -> dict[str, list[Any]]:
    """The figures for all of a group's rows, or for the first row of `at`: mean, mean_ucl, ..."""
    rows = [_figures(each.tables, recipe) for each in outcomes]
    blanks: dict[str, Any] = {}
    for row in sorted({len(row): row for row in rows}.values(), key=len, reverse=True):
        blanks |= {name: "" if isinstance(cell, str) else np.nan for name, cell in row.items()}
    return {name: [row.get(name, blank) for row in rows] for name, blank in blanks.items()}


def _figures(tables: dict[str, Table], recipe: Recipe) -> dict[str, Any]:
    if not (table := tables.get("estimates")):
        return {}
    place, found, methods = table.keys[0][:-1], dict[str, Any](), dict[str, None]()
    if recipe.question.at is not None:
        found["where"] = str(place[0])
    if verdicts := tables.get("verdicts"):
        found["threshold"] = verdicts.values[0, 0]
        for key, word in zip(verdicts.keys, verdicts.text["verdict"], strict=True):
            found.setdefault(f"{key[-1]}_verdict", word)
    for k, (key, values) in enumerate(zip(table.keys, table.values.tolist(), strict=True)):
        if k and key[-1] == table.keys[0][-1]:  # the next block, whose label may be the same
            break
        found.update(zip(_headings(key[-1], tuple(table.columns)), values, strict=False))
        if "method" in table.text and (method := table.text["method"][k]) != MODEL:
            methods[method] = None
    found["method"] = ", ".join(methods) or MODEL
    if limits := tables.get("prediction_limit"):
        found["upl"] = limits.values[0, 0]
    return found


@cache
def _headings(quantity: str, columns: tuple[str, ...]) -> list[str]:
    used = [name for name in columns if name != "prob_above" or quantity not in _UNITLESS]
    return [f"{quantity}_{name}".removesuffix("_estimate") for name in used]


def diagnostics(outcomes: Sequence[Outcome]) -> Floats:
    """Each group's largest R-hat, and each group's smallest effective sample size."""
    found = np.full((2, len(outcomes)), np.nan)
    for place, outcome in enumerate(outcomes):
        if summary := outcome.tables.get("summary"):
            column = dict(zip(SUMMARY, summary.values.T, strict=True))
            ess = np.minimum(column["ess_bulk"], column["ess_tail"])
            found[:, place] = np.fmax.reduce(column["r_hat"]), ess.min()
    return found


def _are_whole(values: Sequence[Any]) -> bool:
    return pd.api.types.infer_dtype(values) == "integer"
