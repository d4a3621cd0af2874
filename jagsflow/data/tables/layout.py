"""Where the table lies among a file's rows: its header, and the rows that are no samples."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from statistics import median_low

import numpy as np

from jagsflow.core.arrays import Mask, Positions
from jagsflow.core.errors import DataError, Note, count, name_rows
from jagsflow.data.notation.units import is_unit
from jagsflow.data.tables.grid import REMARK, Grid, Row, filled_texts, first_text, is_value, texts

_FIELD_WIDTH = re.compile(r"(?:\d+[sdn])+")  # as under the header of a USGS file
_TOP = 100  # the header is among this many rows that are neither empty nor leading comments
_SUBHEADING = re.compile(r"results?|value|conc(?:entration|\.)?|qual(?:ifier)?", re.IGNORECASE)
_NAME_LIKE_A_VALUE = re.compile(r"(?:19|20)\d\d(?:-\d\d-\d\d)?|ND|NA|BDL|<\D+")

_GROUP_SUMMARY = re.compile(r"(?:sub-?total|average|(?:geo|geometric )?mean|mittelwert|moyenne):?")
_LAST_SUMMARY = re.compile(
    r"(?:(?:grand )?totals?|sum|summe|gesamt|median|(?:min|max)(?:imum)?|count"
    r"|std?\.? ?dev\.?|standard deviation):?"
)
# Alone, these could be nitrogen, South Dakota and selenium.
_MINOR_SUMMARY = re.compile(r"(?:n|sd|se|cv|rsd|gm|gsd|range|p95|(?:95 ?% ?)?ucl):?")
_DISSOLVED = re.compile("dissolved")
_REFERENCE = re.compile(
    r"(?!below|above|under|over|less|not?\b)(?:[a-z.]+[ -]){0,4}"
    r"(?:(?:detection|reporting|quanti[a-z]+ion|regulatory|permit|exposure) limit"
    r"|limit of (?:detection|reporting|quanti[a-z]+ion)"
    r"|(?:water|quality) (?:standard|criteri[a-z]+)"
    r"|(?:action|screening|contaminant) level|guideline(?: value)?)s?(?: ?\(.*\))?:?"
)
# These could also be the code of a site.
_SHORT_REFERENCE = re.compile(r"(?:m?[dr]l|lo[dqr]|pql|(?:epa )?mcl)(?: ?\(.*\))?:?")


class SheetLayout:
    """The header, the data rows as `body`, and the others by what they are, in the notes `skipped`.

    `units` goes by a column's place, from 0. `above` has the texts right over the header.
    """

    def __init__(self, grid: Grid) -> None:
        self.grid, self.body = grid, grid.firsts > 0
        if not self.body.any():
            raise DataError(f"{grid.name} is empty. Save or export it again.")
        start = _find_header(grid)
        _refuse_second_header(grid, start)
        self.header, self.above = texts(grid.row(start)), filled_texts(grid.row(start - 1))
        self.units: dict[int, str] = {}
        self.skipped: list[Note] = []
        self.body[start] = False
        self._skip(np.flatnonzero(self.body[:start]), "a title above the header")
        if self._is_widths(start + 1) and not self._is_widths(start + 2):
            self._skip([start + 1], "the widths of the fields")
        self._skip_references()
        self._skip_units()
        self._skip_footnotes()
        self._skip_repeated_headers(start)
        self._skip_summaries()
        if not self.body.any():
            raise DataError(f"{grid.name} has no data under its header in row {start}. Check it.")
        if grid.separator == " ":
            self._check_spaced_rows()
        elif grid.separator:
            self._refuse_long_rows()
        self._settle_empty_rows(start)

    def _skip(self, numbers: Sequence[int] | Positions, what: str) -> None:
        if len(numbers):
            self.body[numbers] = False
            said = f"{count(len(numbers), 'row')} of the file skipped as {what}"
            self.skipped.append(Note(f"{said} ({name_rows(numbers)}).", "file"))

    def _is_widths(self, number: int) -> bool:
        """Most cells must be, since real exports hold the odd malformed one."""
        cells = texts(self.grid.row(number))
        return 2 * sum(bool(_FIELD_WIDTH.fullmatch(cell)) for cell in cells) > max(len(cells), 2)

    def _skip_references(self) -> None:
        """The rows that give a detection limit or a standard for the columns."""
        labels = self._labels(_REFERENCE, _SHORT_REFERENCE)
        labels = {n: label for n, label in labels.items() if filled_texts(self.grid.row(n))[1:]}
        times = Counter(labels.values())
        plain = {number for number, label in labels.items() if _REFERENCE.fullmatch(label)}
        lone = {number for number, label in labels.items() if times[label] == 1} - plain
        self._refuse_if_like_samples(lone, "a limit or standard")
        self._skip(sorted(plain | lone), "a limit or standard")

    def _skip_summaries(self) -> None:
        """A total or an average must never be fitted as a sample."""
        labels = self._labels(_GROUP_SUMMARY, _LAST_SUMMARY, _MINOR_SUMMARY)
        times, rows = Counter(labels.values()), self.body.sum()
        rare = {number for number, label in labels.items() if 3 * times[label] <= rows}
        summaries = {number for number in rare if _GROUP_SUMMARY.fullmatch(labels[number])}

        def may_close(number: int) -> bool:
            label = labels.get(number, "")
            is_fraction = label == "total" and bool(self._labels(_DISSOLVED))  # of a water sample
            is_lone = times[label] == 1 and not _GROUP_SUMMARY.fullmatch(label)
            return number in summaries or (is_lone and not is_fraction)

        closing = list(takewhile(may_close, map(int, np.flatnonzero(self.body)[::-1])))
        if not all(_MINOR_SUMMARY.fullmatch(labels[number]) for number in closing):
            summaries.update(closing)
        self._refuse_if_like_samples(summaries, "a summary of other rows")
        self._skip(sorted(summaries), "a total or other summary")

    def _labels(self, *forms: re.Pattern[str]) -> dict[int, str]:
        """The first text of each data row that has one of these forms, in lower case."""
        form = re.compile("|".join(each.pattern for each in forms))
        numbers = np.flatnonzero(self.body & self.grid.labelled(form.fullmatch)).tolist()
        return {number: first_text(self.grid.row(number)).lower() for number in numbers}

    def _refuse_if_like_samples(self, numbers: set[int], what: str) -> None:
        if not numbers:
            return
        others = (self.grid.row(n) for n in map(int, np.flatnonzero(self.body)) if n not in numbers)
        sample = next((filled_texts(row) for row in others if any(map(is_value, row))), [""])
        for number in sorted(numbers):
            cells = filled_texts(self.grid.row(number))
            if len(cells) >= len(sample) and not is_value(sample[0]):
                raise DataError(
                    f"Row {number} of {self.grid.name}, labelled {cells[0]!r}, may be {what}. "
                    "Delete it if it is, and give it another label if it is a sample."
                )

    def _skip_units(self) -> None:
        numbers = np.flatnonzero(self.body)[:10].tolist()
        rows = [self.grid.row(number) for number in numbers]
        if len(rows) < 2 or any(map(is_value, cells := texts(rows[0]))):
            return
        valued = {place for row in rows for place, cell in enumerate(row) if is_value(cell)}
        over_values = [text for place, text in enumerate(cells) if place in valued]
        stated = [text for text in over_values if text != "-" and _is_unit_cell(text)]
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


def _find_header(grid: Grid) -> int:
    """The number of the best row of names before the values begin."""
    numbers = np.flatnonzero(grid.firsts[:10_000]).tolist() or [int((grid.firsts > 0).argmax())]
    labels = (str(grid.cells[grid.firsts[number]]) for number in numbers)
    first = max(next((n for n, label in enumerate(labels) if label[0] != "#"), 0) - 1, 0)
    top = {number: filled_texts(grid.row(number)) for number in numbers[first : first + _TOP]}
    width = median_low([len(cells) for cells in list(top.values())[len(top) // 2 :]])
    ranks: dict[tuple[str, ...], tuple[bool, int, int, bool, int]] = {}
    block, values_in_a_row = 0, 0
    for place, (number, cells) in enumerate(top.items()):
        block += number - 1 not in top
        # A column of row labels may have no name.
        has_row_labels = width > 1 and (grid.row(number)[0] == "" or grid.separator == " ")
        if any(map(is_value, cells)):
            full = len(cells) >= width and not _is_caption(cells)
            values_in_a_row = values_in_a_row + 1 if full else 0
            # One row of values may be a detail such as "Sampled,2024-01-31" above a longer table.
            if values_in_a_row == 2 or (full and len(top) < 2 * place + 4):
                break
        elif len(cells) + has_row_labels >= width:
            values_in_a_row = 0
            if not ranks or not all(map(_is_unit_cell, cells)):
                is_phrase = len(cells) == 1 and " " in cells[0]
                size = len(cells) if grid.separator != " " else -abs(len(cells) - width)
                rank = (not _is_caption(cells), block, size, not is_phrase, -number)
                ranks.setdefault(tuple(cells), rank)
    if ranks and (best := max(ranks.values()))[0]:
        return -best[-1]
    # Some columns are unnamed, or named like 2020 or ND.
    wide = (n for n, cells in top.items() if 2 * len(cells) > width and not _is_caption(cells))
    start = -best[-1] if ranks else next(wide, next(iter(top)))
    if any(is_value(cell) and not _NAME_LIKE_A_VALUE.fullmatch(cell) for cell in top[start]):
        raise DataError(
            f"{grid.name} seems to have no header: row {start} holds values. "
            "Put a row of column names above it, none of them a bare number."
        )
    return start


def _is_unit_cell(text: str) -> bool:
    """Whether it suits a row of units, as `(mg/L)` and `-` do."""
    return text == "-" or is_unit(text.strip("()[]"))


def _is_caption(cells: list[str]) -> bool:
    return bool(REMARK.match(cells[0])) or (len(cells) <= 2 and cells[0].endswith(":"))


def _refuse_second_header(grid: Grid, start: int) -> None:
    under = filled_texts(grid.row(start + 1))
    is_names = not any(map(is_value, under)) and under != filled_texts(grid.row(start))
    if is_names and not any(map(_is_unit_cell, under)) and any(map(_SUBHEADING.fullmatch, under)):
        raise DataError(
            f"{grid.name} seems to have a header of two rows, {start} and {start + 1}. "
            "Join them into one row of names, such as Lead and Lead Q."
        )
