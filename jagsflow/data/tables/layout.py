"""Where the table lies among a file's rows: under its titles and above its totals and footnotes."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jagsflow.core.errors import DataError, name_rows
from jagsflow.data.findings import Findings, Mask, Positions
from jagsflow.data.notation.units import is_unit
from jagsflow.data.tables.grid import REMARK, Grid, Row, filled_texts, first_text, is_value, texts
from jagsflow.data.tables.header import find_header, is_unit_cell
from jagsflow.data.tables.summaries import find_references, find_summaries

_FIELD_WIDTH = re.compile(r"(?:\d+[sdn])+")  # as under the header of a USGS file


class SheetLayout:
    """The header, the data rows as `body`, and the others by what they are, in `findings`.

    `units` goes by a column's place, from 0. `above` has the texts right over the header.
    """

    def __init__(self, grid: Grid) -> None:
        self.grid, self.body = grid, grid.firsts > 0
        if not self.body.any():
            raise DataError(f"{grid.name} is empty. Save or export it again.")
        start = find_header(grid)
        self.header, self.above = texts(grid.row(start)), filled_texts(grid.row(start - 1))
        self.units: dict[int, str] = {}
        self.findings = Findings(pd.RangeIndex(len(self.body)))
        self.body[start] = False
        self._skip(np.flatnonzero(self.body[:start]), "a title above the header")
        if self._is_widths(start + 1) and not self._is_widths(start + 2):
            self._skip([start + 1], "the widths of the fields")
        self._skip(find_references(grid, self.body), "a limit or standard")
        self._skip_units()
        self._skip_footnotes()
        self._skip_repeated_headers(start)
        self._skip(find_summaries(grid, self.body), "a total or other summary")
        if not self.body.any():
            raise DataError(f"{grid.name} has no data under its header in row {start}. Check it.")
        if grid.separator == " ":
            self._check_spaced_rows()
        elif grid.separator:
            self._refuse_long_rows()
        self._settle_empty_rows(start)

    def _skip(self, numbers: Sequence[int] | Positions, what: str) -> None:
        rows = np.zeros_like(self.body)
        rows[numbers] = True
        self.body[rows] = False
        self.findings.note(rows, f"of the file skipped as {what}")

    def _is_widths(self, number: int) -> bool:
        """Most cells must be, since real exports hold the odd malformed one."""
        cells = texts(self.grid.row(number))
        return 2 * sum(bool(_FIELD_WIDTH.fullmatch(cell)) for cell in cells) > max(len(cells), 2)

    def _skip_units(self) -> None:
        numbers = np.flatnonzero(self.body)[:10].tolist()
        rows = [self.grid.row(number) for number in numbers]
        if len(rows) < 2 or any(map(is_value, cells := texts(rows[0]))):
            return
        valued = {place for row in rows for place, cell in enumerate(row) if is_value(cell)}
        over_values = [text for place, text in enumerate(cells) if place in valued]
        stated = [text for text in over_values if text != "-" and is_unit_cell(text)]
        # In a file of one column, a lone dash is a result.
        if stated or (set(filter(None, cells)) == {"-"} and len(filled_texts(self.header)) > 1):
            bare = (text.strip("()[]") for text in cells)
            self.units = {place: text for place, text in enumerate(bare) if is_unit(text)}
            self._skip(numbers[:1], f"the units {', '.join(filter(None, cells))}")

    def _skip_footnotes(self) -> None:
        """Text in the first cell alone could be a sample with a blank result, so more must show."""
        tail = []
        for number in map(int, np.flatnonzero(self.body)[::-1]):
            cells = filled_texts(self.grid.row(number))
            if is_value(cells[0]) or not (len(cells) == 1 or REMARK.match(cells[0])):
                break
            tail.append(number)
        begun, footnotes = False, []
        for number in reversed(tail):
            row = self.grid.row(number)
            text, has_values = first_text(row), any(map(is_value, row))
            apart = not self.body[number - 1] or len(row) < len(self.header)
            is_sentence = text.count(" ") > 1 and len(self.header) > 1
            begun = begun or bool(REMARK.match(text)) or (apart and is_sentence)
            if begun and not has_values:
                footnotes.append(number)
        self._skip(footnotes, "a footnote")

    def _skip_repeated_headers(self, start: int) -> None:
        grid, names = self.grid, filled_texts(self.header)
        alike = (grid.firsts == grid.firsts[start]) | grid.labelled(names[0].lower().__eq__)
        numbers = np.flatnonzero(alike & self.body).tolist()
        repeats = [number for number in numbers if filled_texts(grid.row(number)) == names]
        self._skip(repeats, "a repeat of the header")

    def _check_spaced_rows(self) -> None:
        """With only spaces between cells, nothing shows which cell a short row lacks."""
        lengths = self.grid.lengths
        if (lengths[self.body] == len(self.header) + 1).all():  # R's write.table names the rows
            numbers = np.flatnonzero(self.body)
            if len(np.unique(self.grid.column(0, numbers))) == len(numbers):
                self.header.insert(0, "")
        if len(odd := np.flatnonzero(self.body & (lengths != len(self.header)))):
            raise DataError(
                f"{self.grid.name} has spaces between its cells, but not {len(self.header)} cells "
                f"as its header has in {name_rows(odd)}. Write NA in the empty cells, and put "
                "quotation marks around a cell that holds a space."
            )

    def _refuse_long_rows(self) -> None:
        grid, width = self.grid, len(self.header)
        usual = max(width, int(grid.lengths[self.body].min()))

        def spills(row: Row) -> bool:
            # An unquoted 1,5 pushes the later cells along, even if the last is empty.
            split = len(row) > usual and re.search(r"\d,\d", grid.separator.join(map(str, row)))
            return bool(first_text(row[width:]) or (split and grid.separator == ","))

        longer = np.flatnonzero(self.body & (grid.lengths > width)).tolist()
        if long := [number for number in longer if spills(grid.row(number))]:
            raise DataError(
                f"{grid.name} has more cells than its header's {width} in {name_rows(long)}. Name "
                f"every column, and put quotation marks around a cell with {grid.separator!r}."
            )

    def _settle_empty_rows(self, start: int) -> None:
        """In a file of one column an empty row is an empty cell, which may be a non-detect."""
        grid, last = self.grid, len(self.body) - 1 - int(self.body[::-1].argmax())
        is_one_column = len(filled_texts(self.header)) == 1
        while is_one_column and grid.row(last + 1) == [""] and grid.separator:
            last += 1  # written as "", unlike the blank lines that end a file
        empty: Mask = grid.firsts == 0
        empty[: start + 1] = empty[last + 1 :] = False
        if is_one_column:
            self.body |= empty
        else:
            self._skip(np.flatnonzero(empty), "empty")
