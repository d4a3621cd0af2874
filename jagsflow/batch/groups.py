"""A table, read once and split into groups."""

import json
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from hashlib import sha256
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.errors import DataError, ModelError, listing, name_rows, suggest
from jagsflow.data.censored import Censored
from jagsflow.data.notation.names import like_labels
from jagsflow.data.notation.units import dimension, is_concentration
from jagsflow.data.response import Response
from jagsflow.data.syntax import quote_name
from jagsflow.formula.predictors import as_factor
from jagsflow.model.request import Request
from jagsflow.model.specification import Specification, specify_rows

type Labels = tuple[str | None, ...]

_PLACEHOLDER = re.compile(r"`([^`]*)`|([\w.]*(?:\{\}[\w.]*)+)")


@dataclass(frozen=True, eq=False)
class Group:
    """One group's rows, ready to send to a worker. Without a `response`, `problem` says why.

    `standards` has its `threshold` and `oel`, of those given: None if only other groups have one.
    """

    number: int
    labels: Labels
    request: Request
    standards: dict[str, Any]
    predictors: pd.DataFrame
    values: Censored
    response: Response | None = None
    problem: str = ""

    def specify(self) -> Specification:
        """The group's model."""
        if self.response is None:
            raise DataError(self.problem)
        spec = specify_rows(self.request, self.response, self.predictors)
        notes = _other_baselines(spec, self.predictors)
        return replace(spec, notes=(*spec.notes, *notes)) if notes else spec


class Groups:
    """The groups in sorted order. `keys` are the table's own values, and `labels` their text.

    With `each`, the groups of `by` are repeated for each such column, whose name leads the key.
    `standards` is for each group's `threshold` and `oel`, which may depend on its unit.
    """

    def __init__(self, request: Request, table: pd.DataFrame, by: Any, each: Any = None) -> None:
        if by is None and each is None:
            raise ModelError(
                "Say what to fit apart: by= names columns of labels, and each= columns of results."
            )
        self.table, self.each = table, [] if each is None else _names("each", each)
        self.standards: dict[str, list[Any]] = {}
        self._by = [] if by is None else _names("by", by)
        for name in (name for name in self._by if name not in table.columns):
            advice = suggest(name, table.columns)
            raise DataError(f"The data have no column {name!r} to group by. {advice}")
        self.requests = _requests(request, self.each)
        self._read = [own.read(table, lenient=True) for own in self.requests]
        keys, labels, self._rows = _split(table, self._by)
        self.by = [apart("analyte", self._by)] * bool(self.each) + self._by
        firsts: list[Labels] = [(column,) for column in self.each] or [()]
        self.labels: list[Labels] = [(*first, *own) for first in firsts for own in labels]
        whole = [(*first, *own) for first in firsts for own in keys]
        self.keys: list[Hashable] = [key if len(key) > 1 else key[0] for key in whole]

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def units(self) -> list[str | None]:
        """Each group's, or None if it has none or cannot be read."""
        return [g.response.unit if g.response else None for g in map(self.take, range(len(self)))]

    def substance(self, number: int) -> Labels:
        """Those of a group's labels that name an analyte, a fraction or a medium."""
        kinds = {each.name for each in self._read[0][0].stating("pooled", "doubted", "refused")}
        named = [name in kinds or name not in self._by for name in self.by]
        return tuple(compress(self.labels[number], named))

    def cells(self, column: Any, number: int) -> pd.Series | None:
        """A group's cells in a column, or None if there is no such column."""
        which, cell = divmod(number, len(self._rows))
        name = str(column).replace("{}", self.each[which]) if self.each else str(column)
        is_column = isinstance(column, str) and name in self.table.columns
        return self.table[name].take(self._rows[cell]) if is_column else None

    def take(self, number: int) -> Group:
        """The rows of the group at this place."""
        which, cell = divmod(number, len(self._rows))
        (whole, columns), rows = self._read[which], self._rows[cell]
        labels, own = self.labels[number], {k: each[number] for k, each in self.standards.items()}
        group = partial(Group, number, labels, self.requests[which], own, columns.take(rows))
        try:
            if blank := [by for by, label in zip(self.by, labels, strict=True) if label is None]:
                raise DataError(
                    f"There is no {listing(blank)} in {name_rows(self.table.index[rows])}, so "
                    "these rows may not belong together. Fill in the blanks to fit them."
                )
            limits.check_rows(len(rows))
            response = whole.take(rows)
        except DataError as error:
            return group(whole.values[rows], problem=str(error))
        return group(response.values, response)


def digest(salt: object, labels: Labels) -> str:
    """The same text for the same group in every process, on every machine."""
    return sha256(json.dumps([salt, labels]).encode()).hexdigest()


def name(labels: Labels) -> str:
    """A group as messages name it."""
    return " / ".join(map(label_text, labels))


def label_text(label: str | None) -> str:
    """Quoted if need be, so that a control character in the data cannot act on the terminal."""
    return "(blank)" if label is None else label if label.isprintable() else repr(label)


def apart(name: str, taken: Sequence[Any]) -> str:
    """A name that no `by` column has: `unit` and `parameter` are common ones."""
    return apart(f"{name}_", taken) if name in taken else name


def _other_baselines(spec: Specification, table: pd.DataFrame) -> list[str]:
    """A coefficient of one name would otherwise silently mean different things in two groups."""
    levels = {str(name): c.cat.categories for name, c in table.items() if c.dtype == "category"}
    return [
        f"No row has {name} = {levels[name][0]}, so this group's coefficients compare with "
        f"{name} = {spec.design.table[name].min()}."
        for name in sorted(levels.keys() & set().union(*spec.design.factors))
        if spec.design.table[name].min() != levels[name][0]
    ]


def _requests(request: Request, each: list[str]) -> list[Request]:
    """One for each column, with its name in place of {}."""

    def filled(column: str, found: re.Match[str]) -> str:
        text = found[1] or found[2] or ""
        return quote_name(text.replace("{}", column)) if "{}" in text else found[0]

    if each and "{}" not in request.formula:
        raise ModelError(
            "With each=, write {} in the formula where a column's name goes, as in '{} ~ 1' or "
            "'censored({}, left={}Cen) ~ 1'."
        )
    formulas = [_PLACEHOLDER.sub(partial(filled, column), request.formula) for column in each]
    return [replace(request, formula=formula) for formula in formulas] or [request]


def _names(option: str, given: Any) -> list[str]:
    names: list[Any] = list(given) if isinstance(given, list | tuple | pd.Index) else [given]
    if not names or not all(isinstance(name, str) for name in names):
        raise ModelError(f"{option} names one column or a list of them, as in {option}=['a', 'b'].")
    if twice := [name for name in names if names.count(name) > 1]:
        raise ModelError(f"{option} names {twice[0]} twice. Name each column once.")
    return names


def _split(
    table: pd.DataFrame, by: list[str]
) -> tuple[list[tuple[Any, ...]], list[Labels], list[np.ndarray]]:
    """Each group's key, labels and row positions. A blank is None, and sorts last."""
    if not by:
        return [()], [()], [np.arange(len(table))]
    codes, texts = zip(*(_levels(table[name]) for name in by), strict=True)
    order = np.lexsort(codes[::-1])  # stable, so each group's rows keep their order
    ranked = np.column_stack(codes)[order]
    starts = np.flatnonzero(np.r_[True, (ranked[1:] != ranked[:-1]).any(axis=1)])
    labels, keys = [], []
    for name, text, own in zip(by, texts, ranked[starts].T.tolist(), strict=True):
        labels.append([text[code] for code in own])
        pairs = zip(table[name].iloc[order[starts]].tolist(), labels[-1], strict=True)
        keys.append([label if label is None or isinstance(v, str) else v for v, label in pairs])
    return [*zip(*keys, strict=True)], [*zip(*labels, strict=True)], np.split(order, starts[1:])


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
    places = [first[keys[k]] if name.strip() else len(names) for k, name in enumerate(names)]
    alike = like_labels(names[place] for place in set(places) - {len(names)})
    if alike and column.dtype != "category":
        raise DataError(
            f"{column.name} has labels that may be one group typed in two ways: "
            f"{listing([' and '.join(map(repr, same)) for same in alike])}. Spell each group one "
            "way. If they do differ, rename one, or make the column a Categorical."
        )
    return np.array([*places, len(names)])[factor.codes], [*names, None]
