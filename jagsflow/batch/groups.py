"""A table, read once and split into groups."""

import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.errors import DataError, ModelError, listing, name_rows, suggest
from jagsflow.data.censored import Censored
from jagsflow.data.notation.names import like_labels
from jagsflow.data.notation.units import dimension, is_concentration
from jagsflow.data.response import Response
from jagsflow.formula.predictors import as_factor
from jagsflow.model.request import Request

type Labels = tuple[str | None, ...]


@dataclass(frozen=True, eq=False)
class Group:
    """One group's rows, ready to send to a worker. Without a `response`, `problem` says why."""

    number: int
    labels: Labels
    values: Censored
    response: Response | None = None
    predictors: pd.DataFrame | None = None
    problem: str = ""


class Groups:
    """The groups in sorted order. `keys` are the table's own values, and `labels` their text."""

    def __init__(self, request: Request, table: pd.DataFrame, by: str | Sequence[str]) -> None:
        self.by = _column_names(by, table)
        self._response, self._predictors = request.read(table, lenient=True)
        self.keys, self.labels, self._rows = _split(table, self.by)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def units(self) -> list[str]:
        """Those that the rows are in."""
        return [*dict.fromkeys(u for each in self._response.row_units for u in each.present())]

    def take(self, number: int) -> Group:
        rows, labels = self._rows[number], self.labels[number]
        try:
            self._refuse_unlabelled(labels, rows)
            limits.check_rows(len(rows))
            response = self._response.take(rows)
        except DataError as error:
            return Group(number, labels, self._response.values[rows], problem=str(error))
        predictors = self._predictors.take(rows) if len(self._predictors.columns) else None
        return Group(number, labels, response.values, response, predictors)

    def _refuse_unlabelled(self, labels: Labels, rows: np.ndarray) -> None:
        if blank := [name for name, label in zip(self.by, labels, strict=True) if label is None]:
            raise DataError(
                f"There is no {listing(blank)} in {name_rows(self._predictors.index[rows])}, so "
                "these rows may not belong together. Fill in the blanks to fit them."
            )


def digest(salt: object, labels: Labels) -> str:
    """The same text for the same group in every process, on every machine."""
    return sha256(json.dumps([salt, labels]).encode()).hexdigest()


def _column_names(by: str | Sequence[str], table: pd.DataFrame) -> list[str]:
    names: list[Any] = list(by) if isinstance(by, list | tuple | pd.Index) else [by]
    if not names or not all(isinstance(name, str) for name in names):
        raise ModelError("by names one column or a list of them, as in by=['analyte', 'site'].")
    for name in names:
        if name not in table.columns:
            raise DataError(
                f"The data have no column {name!r} to group by. {suggest(name, table.columns)}"
            )
        if names.count(name) > 1:
            raise ModelError(f"by names {name} twice. Name each column once.")
    return names


def _split(
    table: pd.DataFrame, by: list[str]
) -> tuple[list[Hashable], list[Labels], list[np.ndarray]]:
    """Each group's key, labels and row positions. A blank is None, and sorts last."""
    codes, texts = zip(*(_levels(table[name]) for name in by), strict=True)
    order = np.lexsort(codes[::-1])  # stable, so each group's rows keep their order
    ranked = np.column_stack(codes)[order]
    starts = np.flatnonzero(np.r_[True, (ranked[1:] != ranked[:-1]).any(axis=1)])
    labels = [
        tuple(text[code] for text, code in zip(texts, cell, strict=True))
        for cell in ranked[starts].tolist()
    ]
    firsts = zip(*(table[name].iloc[order[starts]].tolist() for name in by), strict=True)
    keys = [
        tuple(
            text if text is None or isinstance(value, str) else value
            for value, text in zip(first, label, strict=True)
        )
        for first, label in zip(firsts, labels, strict=True)
    ]
    return [key if len(by) > 1 else key[0] for key in keys], labels, np.split(order, starts[1:])


def _levels(column: pd.Series) -> tuple[np.ndarray, list[str | None]]:
    try:
        factor = as_factor(column).cat
    except TypeError:
        raise DataError(
            f"{column.name} holds lists or the like, which cannot label groups. Make it text."
        ) from None
    names = factor.categories.tolist()
    # The spellings of one unit are one group, under the first of them.
    keys = [dimension(name) if is_concentration(name) else name for name in names]
    first = {key: place for place, key in reversed(list(enumerate(keys)))}
    places = [
        first[key] if name.strip() else len(names) for key, name in zip(keys, names, strict=True)
    ]
    alike = like_labels(names[place] for place in set(places) - {len(names)})
    if alike and column.dtype != "category":
        raise DataError(
            f"{column.name} has labels that may be one group typed in two ways: "
            f"{listing([' and '.join(map(repr, same)) for same in alike])}. Spell each group one "
            "way. If they do differ, rename one, or make the column a Categorical."
        )
    return np.array([*places, len(names)])[factor.codes], [*names, None]
