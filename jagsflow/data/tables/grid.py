"""A file's rows of cells, none dropped, so that each keeps its number."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import batched, chain, count

import numpy as np
from numpy.typing import NDArray

from jagsflow.core.arrays import Mask, Positions
from jagsflow.core.errors import Note
from jagsflow.data.notation.dates import is_date
from jagsflow.data.notation.numerals import tidy, trim
from jagsflow.data.notation.results import read_notation

type Cell = str | float  # a float is a workbook's own number, which has no decimal mark
type Row = Sequence[Cell]
type Codes = NDArray[np.int32]

UNCALCULATED = "#FORMULA!"  # stands for a workbook's formula that has no stored value
# Narrower than lab notation, where U, K and R are results: here they may well be column names.
_VALUE_WORD = re.compile(r"ND|n\.d\.|BDL|TNTC|<.*|NA|(?i:true|false|n/a|nan)|#[A-Z/0]+[!?]|#N/A")
REMARK = re.compile(r"#(?: |#|$)|```|\*.* |sep=|(?:notes?|source)\b.*:", re.IGNORECASE)


class Grid:
    """Holds each distinct cell once, and a code for it in each place. Code 0 is the empty cell.

    Arrays over the rows are indexed by a row's number, so their first entry stands for no row.
    `separator` is what stood between the cells, and "" in a workbook.
    """

    def __init__(self, name: str, rows: Iterable[Row], separator: str) -> None:
        self.name, self.separator = name, separator
        self.notes: list[Note] = []
        self.hidden: list[int] = []
        self.merged: list[tuple[int, int, int]] = []  # first row, last row and place of the column
        code: dict[Cell, int] = defaultdict(count(1).__next__, {"": 0})
        codes, lengths = [], [np.zeros(1, np.int32)]
        for batch in batched(rows, 500):
            codes.append(np.fromiter(map(code.__getitem__, chain.from_iterable(batch)), np.int32))
            lengths.append(np.fromiter(map(len, batch), np.int32))
        self.cells = np.fromiter(code, object, len(code))
        self._codes: Codes = np.concatenate([*codes, np.zeros(1, np.int32)])
        self.lengths: Codes = np.concatenate(lengths)
        self._starts = self.lengths.cumsum(dtype=np.int32) - self.lengths
        self.firsts = self._first_filled()

    def row(self, number: int) -> Row:
        """A row's cells, and none for a number past the end."""
        if number >= len(self.lengths):
            return []
        start = self._starts[number]
        return self.cells[self._codes[start : start + self.lengths[number]]].tolist()

    def column(self, place: int, numbers: Positions) -> Codes:
        """The codes at one place, from 0, of some rows."""
        starts = self._starts[numbers] + np.int32(place)
        return self._codes.take(starts, mode="clip") * (self.lengths[numbers] > place)

    def labelled(self, test: Callable[[str], object]) -> Mask:
        """The rows whose first text begins with a letter and, in lower case, passes a test."""
        passes = np.zeros(len(self.cells), dtype=bool)
        for code in np.flatnonzero(np.bincount(self.firsts)).tolist():
            text = str(self.cells[code]).lstrip()
            passes[code] = text[:1].isalpha() and bool(test(trim(text).lower()))
        return passes[self.firsts]

    def _first_filled(self) -> Codes:
        """The code of each row's first cell that is more than spaces, or 0."""
        is_filled = np.fromiter((bool(trim(str(cell))) for cell in self.cells), bool)
        places = np.arange(len(self._codes), dtype=np.int32)
        places[~is_filled[self._codes]] = len(places) - 1
        following = np.minimum.accumulate(places[::-1])[::-1][self._starts]
        return self._codes[following] * (following < self._starts + self.lengths)


def texts(row: Row) -> list[str]:
    """A row's cells as trimmed text."""
    return [trim(str(cell)) for cell in row]


def filled_texts(row: Row) -> list[str]:
    """The same, without the empty ones."""
    return [text for text in texts(row) if text]


def first_text(row: Row) -> str:
    """The first of those, or ""."""
    return next(filter(None, (trim(str(cell)) for cell in row)), "")


def is_value(cell: Cell) -> bool:
    """Whether a cell is a number, a result or a date, and so no name."""
    text = tidy(str(cell))
    if text[:1].isalpha():  # K2 and U238 are names
        return bool(_VALUE_WORD.fullmatch(text)) or is_date(text)
    return bool(_VALUE_WORD.fullmatch(text) or read_notation(text).numerals) or is_date(text)
