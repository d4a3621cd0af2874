"""The groups' outcomes as tables. Every group is in every table, whether or not it failed."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.batch.groups import apart
from jagsflow.batch.outcome import COUNTS, Batch, Recipe
from jagsflow.report.answer import VERDICT_COLUMNS
from jagsflow.results.subsets import OVERALL
from jagsflow.results.summary import COLUMNS, SUMMARY, Table
from jagsflow.results.tables.effects import EFFECTS
from jagsflow.results.tables.estimates import MODEL

_WITH_UNIT = "verdicts", "current_levels"
_UNITLESS = "gsd", "exceedance"
# What a table has even if no group has it: its last level, its numbers and its text.
_SHAPES: dict[str, tuple[str, Sequence[str], Sequence[str]]] = {
    "summary": ("parameter", SUMMARY, []),
    "estimates": ("quantity", COLUMNS[:-1], ["method"]),
    "verdicts": ("quantity", VERDICT_COLUMNS, ["verdict", "method", "doubted"]),
    "effects": ("term", EFFECTS, ["measure"]),
}


def _key_index(fits: Batch) -> pd.MultiIndex:
    keys, by = list(fits.by_key), fits.by
    parts, columns = [*map(list, zip(*keys, strict=True))] if len(by) > 1 else [keys], []
    for part, name in zip(parts, by, strict=True):
        # Beside a blank, pandas would turn site 7 into 7.0.
        whole = None in part and pd.api.types.infer_dtype(part) == "integer"
        columns.append(pd.Index(part, "Int64" if whole else None, name=name, tupleize_cols=False))
    return pd.MultiIndex.from_arrays(columns)


def group_table(fits: Batch) -> pd.DataFrame:
    """A row for each group."""
    outcomes = fits.outcomes
    columns: dict[str, Any] = {"status": [each.status for each in outcomes]}
    columns |= dict(zip(COUNTS, np.array([each.counts for each in outcomes]).T, strict=True))
    for name in "limits", "unit", "family":
        columns[name] = [getattr(each, name) or "" for each in outcomes]
    columns |= _side_by_side([_figures(each.tables, fits.recipe) for each in outcomes])
    columns |= {name: [getattr(each, name) for each in outcomes] for name in ("r_hat", "ess")}
    columns["draws"] = pd.array([each.draws for each in outcomes], dtype="Int64")
    columns["seed"] = [fits.recipe.seed_for(labels) for labels in fits.labels]
    columns["reason"] = [each.reason for each in outcomes]
    for name in "cautions", "notes":
        columns[name] = [" ".join(getattr(each, name)) for each in outcomes]
    index = _key_index(fits) if len(fits.by) > 1 else _key_index(fits).get_level_values(0)
    return pd.DataFrame({apart(name, fits.by): cells for name, cells in columns.items()}, index)


def stack(fits: Batch, name: str, found: Sequence[tuple[Table | None, str]]) -> pd.DataFrame:
    """The groups' tables one under another, each with the reason for its lack.

    A group with none gets blanks in the rows that all share.
    """
    (last, numbers, texts), present = _SHAPES.get(name, ("row", [], [])), [t for t, _ in found if t]
    nested = last == "quantity" and fits.recipe.request.sides != {"eta": "1"}
    levels = max((t.names for t in present), key=len, default=("where", last)[not nested :])
    # A group with nothing measured has no levels of a factor, even where the others have.
    keys = [[(OVERALL, *key)[-len(levels) :] for key in t.keys] if t else [] for t, _ in found]
    first = next(filter(None, keys), [])
    everywhere = set(first).intersection(*filter(None, keys))
    shared = [key for key in first if key in everywhere] or [("",) * len(levels)]
    keys = [each or shared for each in keys]

    # Without a threshold a table lacks its last column, and nothing else varies.
    numbers = max([numbers, *(table.columns for table in present)], key=len)
    blank: dict[str, Any] = dict.fromkeys(numbers, np.nan) | dict.fromkeys(texts, "")
    blank |= {column: type(cells[0])() for t in present for column, cells in t.text.items()}
    plain, rows = {"method": MODEL} if "method" in blank else {}, []
    for (table, reason), own, outcome in zip(found, keys, fits.outcomes, strict=True):
        unit = {"unit": outcome.unit or ""} if name in _WITH_UNIT and "unit" not in fits.by else {}
        cells = [plain | row for _, row in table.items()] if table else [{}] * len(own)
        rows += [unit | blank | row | {"reason": reason} for row in cells]

    outer, parts = _key_index(fits).repeat([*map(len, keys)]), zip(*chain(*keys), strict=True)
    codes, inner = zip(*(pd.Series(part).factorize() for part in parts), strict=True)
    names = [*fits.by, *(apart(level, fits.by) for level in levels)]
    index = pd.MultiIndex([*outer.levels, *inner], [*outer.codes, *codes], names=names)
    return pd.DataFrame(rows, index).rename(columns=lambda column: apart(column, fits.by))


def _side_by_side(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """The rows' cells by column, in the order of the fullest row."""
    blanks: dict[str, Any] = {}
    for row in sorted({len(row): row for row in rows}.values(), key=len, reverse=True):
        blanks |= {name: "" if isinstance(cell, str) else np.nan for name, cell in row.items()}
    return {name: [row.get(name, blank) for row in rows] for name, blank in blanks.items()}


def _figures(tables: dict[str, Table], recipe: Recipe) -> dict[str, Any]:
    """Those for all of a group's rows, or for the first row of `at`: mean, mean_ucl, ..."""
    if not (table := tables.get("estimates")):
        return {}
    found: dict[str, Any] = {} if recipe.question.at is None else {"where": str(table.keys[0][0])}
    if verdicts := tables.get("verdicts"):
        found["threshold"] = verdicts.values[0, 0]
        for key, word in zip(verdicts.keys, verdicts.text["verdict"], strict=True):
            found.setdefault(f"{key[-1]}_verdict", word)
    size = len(set(table.labels))  # of the first block, whose label the next may share
    for quantity, values in zip(table.labels[:size], table.values.tolist(), strict=False):
        for name, value in zip(table.columns, values, strict=True):
            if name != "prob_above" or quantity not in _UNITLESS:
                found[f"{quantity}_{name}".removesuffix("_estimate")] = value
    methods = [each for each in table.text.get("method", [])[:size] if each != MODEL]
    found["method"] = ", ".join(dict.fromkeys(methods)) or MODEL
    if limits := tables.get("prediction_limit"):
        found["upl"] = limits.values[0, 0]
    return found
