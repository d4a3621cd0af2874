"""What a table's columns hold, and which column of results another one describes."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from jagsflow.core.errors import DataError
from jagsflow.data.findings import Findings, Mask
from jagsflow.data.notation.cells import Distinct, read_cells
from jagsflow.data.notation.names import names_identifier, names_time, subject
from jagsflow.data.notation.numerals import tidy
from jagsflow.data.notation.results import read_notation

_MOST_LABELS = 2_000  # a column with more distinct cells holds names or free text
_MANY = 10  # a column of codes may have a few stray numbers
_TOP = 200  # the rows that show whether a column holds results


class Contents:
    """Looks at each column at most once, so that a wide table costs little."""

    def __init__(self, table: pd.DataFrame, used: Collection[str]) -> None:
        self.attrs, self.used = table.attrs, dict.fromkeys(used)
        self.table = pd.DataFrame(table)  # without attrs, which pandas copies at every look
        self.names: list[str] = table.columns.tolist()
        self.kinds = dict(zip(self.names, (dtype.kind for dtype in table.dtypes), strict=True))
        self.unused = [name for name in self.names if name not in self.used]
        self._places = {name: place for place, name in enumerate(self.names)}
        self._distinct: dict[str, Distinct] = {}
        self._holds_results: dict[str, bool] = {}

    def distinct(self, name: str) -> Distinct:
        """The column's cells. One that holds lists or the like counts as empty."""
        if name not in self._distinct:
            self._distinct[name] = Distinct(name, np.full(len(self.table), -1), [""])
            with suppress(DataError):
                self._distinct[name] = Distinct.of(name, self.table[name])
        return self._distinct[name]

    @cached_property
    def labels(self) -> dict[str, Distinct]:
        """The columns of words, codes or units, with their cells as tidy text."""
        texts = [n for n in self.names if self.kinds[n] == "O" and not self._is_elsewhere(n)]
        found = {}
        for name in texts:
            column = self.table[name]
            if column.dtype == "category" or _numbers_in(np.asarray(column.array)[:_TOP]) < _MANY:
                cells = self.distinct(name)
                if len(cells.cells) <= _MOST_LABELS:
                    found[name] = cells._replace(cells=[tidy(str(c)) for c in cells.cells])
        return found

    def _is_elsewhere(self, name: str) -> bool:
        """Whether its name or place ties it to results that the model has nothing to do with."""
        if name.endswith(" unit") and (owner := name.removesuffix(" unit")) in self.kinds:
            return owner not in self.used
        family = self._by_subject[words] if (words := subject(name)) else []
        if len(alike := self._alike[_stem(name)]) > 2:
            at = bisect_left(alike, self._places[name])
            before, after = alike[at - 1] if at else 0, [*alike[at + 1 : at + 2], None][0]
            family = [*family, *self.names[before:after]]
        has_results = any(self.kinds[n] == "f" and not names_identifier(n) for n in family)
        return has_results and self.used.keys().isdisjoint(family)

    def holds_results(self, name: str) -> bool:
        """Whether it holds numbers or lab results, and not serial numbers or a 0/1 flag."""
        if name not in self._holds_results:
            column = self.table[name]
            top = column.iloc[:_TOP].dropna().to_numpy()
            if self.kinds[name] in "iuf":
                is_serial = len(top) > 3 and (top[1:] == top[:-1] + 1).all()
                holds = not is_serial and not np.isin(top, (0, 1)).all()
            else:
                holds = self.kinds[name] == "O" and _numbers_in(top) > 0
            self._holds_results[name] = holds and not names_identifier(name)
        return self._holds_results[name]

    def near(self, name: str) -> list[str]:
        """The unused columns within two places of one."""
        place = self._places[name]
        return [n for n in self.names[max(place - 2, 0) : place + 3] if n not in self.used]

    @cached_property
    def has_times(self) -> bool:
        """Whether some column is a duration, which a status would then belong to."""
        return any(names_time(name) and self.holds_results(name) for name in self.names)

    @cached_property
    def lab_results(self) -> list[str]:
        """The unused columns of results that are text, as `ND` or `<` in them makes them."""
        return [n for n in self.unused if self.kinds[n] == "O" and self.holds_results(n)]

    def describes(self, other: str, name: str, marked: Mask | None = None) -> bool | None:
        """Whether a flag or unit column goes with the results in `name`, or with other results.

        None says that nothing ties it to any. `marked` has the rows that a flag calls low.
        """
        if owners := self._named_after(other, name):
            return name in owners
        if len(alike := self._alike[_stem(other)]) > 1:
            return self._stands_beside(other, alike, name, marked)
        return None

    def _named_after(self, other: str, name: str) -> list[str]:
        """The columns of results whose names share most with it."""

        def results(names: Collection[str]) -> list[str]:
            return [n for n in names if n != other and (n == name or self.holds_results(n))]

        if not (words := subject(other)):
            return []
        if same := results(self._by_subject[words]):
            return same
        shared = {
            each: len(words & subject(each))
            for word in words
            if word[1:] and not (word.isdigit() and len(word) < 4)
            for each in self._by_word[word]
        }
        if not subject(name):  # beside a plain `result`, Final flag is not about Final volume
            shared = {each: size for each, size in shared.items() if subject(each) <= words}
        for most in sorted(set(shared.values()), reverse=True):
            if best := results([each for each, size in shared.items() if size == most]):
                return best
        return []

    def _stands_beside(
        self, other: str, alike: list[int], name: str, marked: Mask | None
    ) -> bool | None:
        """Pb, Q, Zn, Q or Q, Pb, Q, Zn: like-named columns each go with one side's results."""
        place, own = self._places[other], self._places[name]
        edges = [-1, *alike, len(self.names)]
        at = edges.index(place)

        def results(start: int, stop: int) -> list[str]:
            return [n for n in self.names[start + 1 : stop] if n == name or self.holds_results(n)]

        if not edges[at - 1] < own < edges[at + 1]:
            return False if results(edges[at - 1], edges[at + 1]) else None
        if not results(alike[0], alike[1]):
            return None
        can_follow, can_lead = results(-1, alike[0]), results(alike[-1], len(self.names))[:1]
        before, after = results(edges[at - 1], place), results(place, edges[at + 1])
        leads = bool(can_lead) and not can_follow
        if can_lead and can_follow and marked is not None and before and after:
            # Either layout would do, so the values decide: a non-detect's limit is low.
            lead = self._rank(before[-1], marked) - self._rank(after[0], marked)
            if abs(lead) < 0.1:
                return name in (before[-1], after[0])
            leads = lead > 0
        return name in (after if leads else before)

    def _rank(self, name: str, marked: Mask) -> float:
        """The mean rank of the marked rows, from 0 to 1. A blank counts as lowest."""
        numbers = read_cells(name, self.table[name], Findings(self.table.index)).number
        return float(pd.Series(numbers).rank(pct=True, na_option="top")[marked].mean())

    @cached_property
    def _by_subject(self) -> defaultdict[frozenset[str], list[str]]:
        found = defaultdict(list)
        for name in self.names:
            found[subject(name)].append(name)
        return found

    @cached_property
    def _by_word(self) -> defaultdict[str, list[str]]:
        found = defaultdict(list)
        for name in self.names:
            for word in subject(name):
                found[word].append(name)
        return found

    @cached_property
    def _alike(self) -> defaultdict[str, list[int]]:
        found = defaultdict(list)
        for place, name in enumerate(self.names):
            found[_stem(name)].append(place)
        return found


def _stem(name: str) -> str:
    return re.sub(r"[\W\d_]", "", name)


def _numbers_in(cells: np.ndarray) -> int:
    """How many different results with a number there are, up to `_MANY`."""
    found = set()
    for cell in cells:
        if is_result(text := str(cell)):
            found.add(text)
            if len(found) == _MANY:
                break
    return len(found)


@lru_cache(maxsize=16_384)
def is_result(text: str) -> bool:
    """Whether a cell has a number, and is no name such as K2."""
    if text.lstrip("<>").replace(".", "", 1).isdigit():  # the usual case, and far quicker
        return True
    return not text[:1].isalpha() and bool(read_notation(text).numerals)
