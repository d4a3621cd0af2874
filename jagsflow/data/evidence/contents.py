"""What a table's columns hold, and which column of results another one describes."""

import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import compress

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Floats, Mask, Positions
from jagsflow.core.errors import DataError
from jagsflow.data.columns import Distinct
from jagsflow.data.evidence.weights import lowness
from jagsflow.data.findings import Findings
from jagsflow.data.notation.cells import read_cells
from jagsflow.data.notation.names import names_identifier, names_limit, names_time, subject
from jagsflow.data.notation.numerals import tidy, to_python
from jagsflow.data.notation.results import read_notation

_MOST_LABELS = 2_000  # a column with more distinct cells holds names or free text
_MANY = 10  # a column of codes may have a few stray numbers
_SAMPLE = 30  # rows, which show what a column holds
_GREATEST_CODE = 99  # a greater number, such as a year, is no flag's code
_LEAST_SUBJECTS = 6  # in fewer groups, one piled row each may well be chance
# The lead by which the numbers give a flag to its neighbour: between two that its place allows,
# and against the response when nothing else ties it to any.
_LEAD, _CLEAR_LEAD = 0.1, 0.3


class Contents:
    """Reads a column in full only if a few rows call for it, so a wide table costs little."""

    def __init__(self, table: pd.DataFrame, used: Collection[str]) -> None:
        self.attrs, self.used = table.attrs, dict.fromkeys(used)
        self.table = pd.DataFrame(table)  # without attrs, which pandas copies at every look
        self.names: list[str] = table.columns.tolist()
        self.kinds = dict(zip(self.names, (dtype.kind for dtype in table.dtypes), strict=True))
        self.unused = [name for name in self.names if name not in self.used]
        self._places = {name: place for place, name in enumerate(self.names)}

    def of_kind(self, kinds: str) -> list[str]:
        """The unused columns with these kinds of NumPy type."""
        return [name for name in self.unused if self.kinds[name] in kinds]

    def has_results(self, name: str) -> bool:
        """Whether a column is text with numbers in it, as a lab writes results."""
        return self.kinds.get(name) == "O" and self.variety[name] > 0

    def distinct(self, name: str) -> Distinct:
        """A column's cells. One that holds lists or the like counts as empty."""
        with suppress(DataError):
            return Distinct.of(name, self.table[name])
        return Distinct(name, np.full(len(self.table), -1), [""])

    def numbers(self, name: str) -> Floats:
        """The number in each of a column's cells, or NaN."""
        return read_cells(self.table[name], Findings(self.table.index)).number

    def sample(self, names: list[str], rows: Positions) -> Floats:
        """The numbers in some rows of some columns, which are all numeric or all text."""
        if names and self.kinds[names[0]] != "O":
            part = self.table.take(rows).take([self._places[name] for name in names], axis=1)
            return part.to_numpy(float, na_value=np.nan)
        cells = (cell for name in names for cell in self.table[name].array.take(rows).tolist())
        return np.fromiter(map(number_in, map(str, cells)), float).reshape(len(names), len(rows)).T

    @cached_property
    def variety(self) -> dict[str, int]:
        """How many different numbers a sample of each column has. Serials and flags have 0."""
        found, rows = dict.fromkeys(self.names, 0), spaced(np.arange(len(self.table)), _SAMPLE)
        for kinds in ("iuf", "O"):
            names = [name for name in self.names if self.kinds[name] in kinds]
            top = self.sample(names, rows)
            is_serial = (top - rows[:, None] == top[0] - rows[0]).all(axis=0) & (len(top) > 3)
            is_flag = (np.isin(top, (0, 1)) | np.isnan(top)).all(axis=0)
            ordered = np.sort(top, axis=0)
            sizes = (1 + (ordered[1:] > ordered[:-1]).sum(axis=0)) * ~(is_serial | is_flag)
            found.update(zip(names, sizes.tolist(), strict=True))
        return found

    @cached_property
    def labels(self) -> dict[str, Distinct]:
        """The columns of words, codes or units that may bear on the model, as tidy text."""
        found = {}
        for name in (n for n in self.names if self.kinds[n] == "O" and self.variety[n] < _MANY):
            owners = [name, *(each for side in self._owners(name) for each in side)]
            if not owners[1:] or not self.used.keys().isdisjoint(owners):
                cells = self.distinct(name)
                if len(cells.cells) <= _MOST_LABELS:
                    found[name] = cells._replace(cells=[tidy(str(c)) for c in cells.cells])
        return found

    @cached_property
    def has_times(self) -> bool:
        """Whether some column is a duration, which a status would then belong to."""
        return any(names_time(name) and self.variety[name] for name in self.names)

    def marking(self, on: Mask, off: Mask) -> list[str]:
        """The unused columns with one code on most rows `on` and on fewer `off`, by a sample."""
        inside, outside = (spaced(np.flatnonzero(rows), 16) for rows in (on, off))
        rows, numeric = np.r_[inside, outside], self.of_kind("biuf")
        texts = [name for name in self.unused if name in self.labels]
        numbers = np.nan_to_num(self.sample(numeric, rows), nan=-_GREATEST_CODE).round(9)
        numbers[(numbers % 1 > 0) | (abs(numbers) > _GREATEST_CODE)] = np.nan
        cells = np.column_stack([numbers, *(self.labels[name].places[rows] for name in texts)])
        same = cells == np.sort(cells[: len(inside)], axis=0)[len(inside) // 2]
        share, others = same[: len(inside)].mean(axis=0), same[len(inside) :].sum(axis=0)
        return [*compress([*numeric, *texts], (share > 0.5) & (others < share * len(outside)))]

    def is_balanced(self, rows: Mask) -> bool:
        """Whether every subject has one of these rows, as each has one baseline visit."""
        names = [name for name in self.names if self.kinds[name] == "i" or name in self.labels]
        return _LEAST_SUBJECTS <= int(rows.sum()) <= len(rows) / 2 and any(
            len(each.cells) - 1 == rows.sum() == len(np.unique(each.places[rows]))
            for each in map(self.distinct, names[:_SAMPLE])
        )

    def describes(self, other: str, name: str, marked: Mask | None = None) -> bool | None:
        """Whether a flag, limit or unit goes with the results in `name`, or with other results.

        None says that nothing ties it to any. `marked` has the rows that a flag calls low.
        """
        sides = self._owners(other)
        if len(sides) != 1 and marked is not None and marked.sum() > (0 if sides else 3):
            rivals = [side[0] for side in sides] or self.neighbours(other)
            fits = [self._fit(each, marked) for each in [name, *rivals]]
            if max(fits) - fits[0] > (_LEAD if sides else _CLEAR_LEAD):
                return False
        return any(name in side for side in sides) if sides else None

    def neighbours(self, name: str) -> list[str]:
        """The columns of results on either side of one."""
        place = self._places[name]
        return self._results(self.names[max(place - 1, 0) : place + 2], name)

    def _fit(self, name: str, marked: Mask) -> float:
        """How well some rows would do as a column's non-detects, which are low and often tied."""
        numbers = self.numbers(name)
        return lowness(numbers, marked) - len(np.unique(numbers[marked])) / marked.sum() / 2

    def _results(self, names: Collection[str], other: str) -> list[str]:
        found = [n for n in names if n != other and self.variety[n] and not names_identifier(n)]
        return [name for name in found if name in self.used or not names_limit(name)]

    def _owners(self, other: str) -> list[list[str]]:
        """The results that a column is named after, or else those on each side that it may serve.

        Like-named columns, as in Pb, Q, Zn, Q or Q, Pb, Q, Zn, all serve the same side.
        """
        words = subject(other)
        sharing = [self._named[word] for word in words if len(self._named[word]) > 1]
        named = self._results(min(sharing, key=len, default=[]), other)  # by its rarest word
        # Beside a plain `result`, Final flag is not about Final volume, nor Flag 1 about Depth 1.
        telling = {w for w in words if w[1:] and not w.isdigit() and subject(next(iter(self.used)))}
        named = [name for name in named if subject(name) <= words or subject(name) & telling]
        if shares := {n: len(words & subject(n)) + (words == subject(n)) for n in named}:
            return [[name for name, share in shares.items() if share == max(shares.values())]]
        alike = self._named[f" {_stem(other)}"]
        edges = [-1, *map(self._places.__getitem__, alike), len(self.names)]

        def between(at: int) -> list[str]:
            return self._results(self.names[edges[at] + 1 : edges[at + 1]], other)

        # V1, V2 and V3 are no set of flags, if one of them is the response.
        if len(alike) < 2 or not between(1) or self._results([*{*alike} & {*self.used}], other):
            return []
        at = alike.index(other)
        sides = [between(0) and between(at)[::-1], between(len(alike)) and between(at + 1)]
        return [side for side in sides if side]

    @cached_property
    def _named(self) -> defaultdict[str, list[str]]:
        """The columns with each word in their subject, and after a space, with each stem."""
        found = defaultdict(list)
        for name in self.names:
            for key in [*subject(name), f" {_stem(name)}"]:
                found[key].append(name)
        return found


def spaced(rows: Positions, most: int) -> Positions:
    """At most so many of the rows, evenly spaced, with the last among them."""
    return rows[:: -(len(rows) // most + 1)]


@lru_cache(maxsize=16_384)
def number_in(text: str) -> float:
    """The number in a cell, or NaN if it has none or is a name such as K2."""
    if (plain := text.lstrip("<>")).replace(".", "", 1).isdecimal():  # usual, and far quicker
        return float(plain)
    numerals = () if text[:1].isalpha() else read_notation(text).numerals
    return float(to_python(numerals[0], None) or "nan") if numerals else np.nan


def _stem(name: str) -> str:
    return re.sub(r"[\W\d_]", "", name)
