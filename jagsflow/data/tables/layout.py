"""Where the table lies among a file's rows: under its titles and above its totals and footnotes."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import islice
from statistics import median_low

from jagsflow.core.errors import DataError, count, name_rows
from jagsflow.data.notation.units import is_unit
from jagsflow.data.tables.grid import Grid, Row
from jagsflow.data.tables.rows import filled_texts, first_text, is_value, texts
from jagsflow.data.tables.summaries import find_references, find_summaries

_TOP = 100  # the header is among this many rows that are not empty
_REMARK = re.compile(r"#(?: |#|$)|```|\*.* |sep=|(?:notes?|source)\b.*:", re.IGNORECASE)
_SUBHEADING = re.compile(r"results?|value|conc(?:entration|\.)?|qual(?:ifier)?", re.IGNORECASE)
_NAME_LIKE_A_VALUE = re.compile(r"(?:19|20)\d\d(?:-\d\d-\d\d)?|ND|NA|BDL|<\D+")


@dataclass
class Layout:
    """The header, the data rows by their number in the file, and the others by what they are."""

    header: list[str]
    body: dict[int, Row]
    skipped: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    units: dict[int, str] = field(default_factory=dict)  # by a column's place, from 0
    above: list[str] = field(default_factory=list)  # the texts right over the header

    def skip(self, number: int, what: str) -> None:
        del self.body[number]
        self.skipped[what].append(number)

    @property
    def notes(self) -> list[str]:
        return [
            f"{count(len(numbers), 'row')} of the file skipped as {what} "
            f"({name_rows(sorted(numbers))})."
            for what, numbers in self.skipped.items()
        ]


def find_layout(grid: Grid) -> Layout:
    """Tell the data from the rest. Every row that is not data is listed."""
    filled = {number: row for number, row in enumerate(grid.rows, 1) if first_text(row)}
    if not filled:
        raise DataError(f"{grid.name} is empty. Save or export it again.")
    start = _find_header(grid.name, filled)
    layout = Layout(texts(filled.pop(start)), filled)
    layout.above = filled_texts(filled.get(start - 1, []))
    for number in range(1, start):
        if number in filled:
            layout.skip(number, "a title above the header")
    _refuse_second_header(grid.name, layout, start)
    for number in find_references(grid.name, layout.body):
        layout.skip(number, "a limit or standard")
    _skip_units(layout)
    _skip_footnotes(layout)
    _skip_repeated_headers(layout)
    for number in find_summaries(grid.name, layout.body):
        layout.skip(number, "a total or other summary")
    if not layout.body:
        raise DataError(f"{grid.name} has no data under its header in row {start}. Check the file.")
    if grid.separator:
        _refuse_long_rows(grid, layout)
    _settle_empty_rows(grid, layout, start)
    return layout


def _is_caption(cells: list[str]) -> bool:
    return bool(_REMARK.match(cells[0])) or (len(cells) <= 2 and cells[0].endswith(":"))


def _find_header(name: str, filled: dict[int, Row]) -> int:
    """The best row of names before the values begin."""
    top = {number: filled_texts(row) for number, row in islice(filled.items(), _TOP)}
    width = median_low([len(cells) for cells in list(top.values())[len(top) // 2 :]])
    ranks: dict[tuple[str, ...], tuple[bool, int, int, bool, int]] = {}
    block, values_in_a_row = 0, 0
    for place, (number, cells) in enumerate(top.items()):
        block += number - 1 not in top
        if any(map(is_value, cells)):
            full = len(cells) >= width and not _is_caption(cells)
            values_in_a_row = values_in_a_row + 1 if full else 0
            # One row of values may be a detail such as "Sampled,2024-01-31" above a longer table.
            if values_in_a_row == 2 or (full and len(top) < 2 * place + 4):
                break
        # A column of row labels may have no name.
        elif len(cells) + (filled[number][0] == "" and width > 1) >= width:
            values_in_a_row = 0
            if not ranks or not all(map(_is_unit_cell, cells)):
                is_phrase = len(cells) == 1 and " " in cells[0]
                rank = (not _is_caption(cells), block, len(cells), not is_phrase, -number)
                ranks.setdefault(tuple(cells), rank)
    if ranks and (best := max(ranks.values()))[0]:
        return -best[-1]
    # Some columns are unnamed, or named like 2020 or ND.
    wide = (n for n, cells in top.items() if 2 * len(cells) > width and not _is_caption(cells))
    start = -best[-1] if ranks else next(wide, next(iter(top)))
    if any(is_value(cell) and not _NAME_LIKE_A_VALUE.fullmatch(cell) for cell in top[start]):
        raise DataError(
            f"{name} seems to have no header: row {start} holds values. "
            "Put a row of column names above it, none of them a bare number."
        )
    return start


def _refuse_second_header(name: str, layout: Layout, start: int) -> None:
    under = filled_texts(layout.body.get(start + 1, []))
    is_names = not any(map(is_value, under)) and under != filled_texts(layout.header)
    if is_names and not any(map(_is_unit_cell, under)) and any(map(_SUBHEADING.fullmatch, under)):
        raise DataError(
            f"{name} seems to have a header of two rows, {start} and {start + 1}. "
            "Join them into one row of names, such as Lead and Lead Q."
        )


def _is_unit_cell(text: str) -> bool:
    return text == "-" or is_unit(text.strip("()[]"))


def _skip_units(layout: Layout) -> None:
    numbers = list(islice(layout.body, 10))
    if len(numbers) < 2 or any(map(is_value, cells := texts(layout.body[numbers[0]]))):
        return
    over_values = [
        text
        for place, text in enumerate(cells)
        if any(is_value(cell) for n in numbers for cell in layout.body[n][place : place + 1])
    ]
    stated = [text for text in over_values if text != "-" and _is_unit_cell(text)]
    # In a file of one column, a lone dash is a result.
    if stated or (set(filter(None, cells)) == {"-"} and len(filled_texts(layout.header)) > 1):
        bare = (text.strip("()[]") for text in cells)
        layout.units = {place: text for place, text in enumerate(bare) if is_unit(text)}
        layout.skip(numbers[0], f"the units {', '.join(filter(None, cells))}")


def _skip_footnotes(layout: Layout) -> None:
    """Text in the first cell alone could be a sample with a blank result, so more must show."""
    tail = []
    for number in reversed(layout.body):
        cells = filled_texts(layout.body[number])
        if is_value(cells[0]) or not (len(cells) == 1 or _REMARK.match(cells[0])):
            break
        tail.append(number)
    begun = False
    for number in reversed(tail):
        row = layout.body[number]
        text, has_values = first_text(row), any(map(is_value, row))
        apart = number - 1 not in layout.body or len(row) < len(layout.header)
        is_sentence = text.count(" ") > 1 and len(layout.header) > 1
        begun = begun or bool(_REMARK.match(text)) or (apart and is_sentence)
        if begun and not has_values:
            layout.skip(number, "a footnote")


def _skip_repeated_headers(layout: Layout) -> None:
    names = filled_texts(layout.header)
    for number in [number for number, row in layout.body.items() if first_text(row) == names[0]]:
        if filled_texts(layout.body[number]) == names:
            layout.skip(number, "a repeat of the header")


def _refuse_long_rows(grid: Grid, layout: Layout) -> None:
    width = len(layout.header)
    usual = max(width, min(map(len, layout.body.values())))

    def spills(row: Row) -> bool:
        # An unquoted 1,5 pushes the later cells along, even if the last is empty.
        split = len(row) > usual and re.search(r"\d,\d", grid.separator.join(map(str, row)))
        return bool(first_text(row[width:]) or (split and grid.separator == ","))

    if long := [number for number, row in layout.body.items() if len(row) > width and spills(row)]:
        raise DataError(
            f"{grid.name} has more cells than its header's {width} in {name_rows(long)}. Name "
            f"every column, and put quotation marks around a cell that holds {grid.separator!r}."
        )


def _settle_empty_rows(grid: Grid, layout: Layout, start: int) -> None:
    """In a file of one column an empty row is an empty cell, which may be a non-detect."""
    last = next(reversed(layout.body))
    is_one_column = len(filled_texts(layout.header)) == 1
    while is_one_column and grid.rows[last : last + 1] == [[""]] and grid.separator:
        last += 1  # written as "", unlike the blank lines that end a file
    if len(layout.body) == last - start:
        return
    gaps = (number for number in range(start + 1, last + 1) if number not in layout.body)
    empty = [number for number in gaps if not first_text(grid.rows[number - 1])]
    if empty and is_one_column:
        layout.body = dict(sorted((layout.body | {number: [] for number in empty}).items()))
    elif empty:
        layout.skipped["empty"] = empty
