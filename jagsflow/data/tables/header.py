"""Which of a file's first rows names its columns."""

import re
from statistics import median_low

import numpy as np

from jagsflow.core.errors import DataError
from jagsflow.data.notation.units import is_unit
from jagsflow.data.tables.grid import REMARK, Grid, filled_texts, is_value

_TOP = 100  # the header is among this many rows that are neither empty nor leading comments
_SUBHEADING = re.compile(r"results?|value|conc(?:entration|\.)?|qual(?:ifier)?", re.IGNORECASE)
_NAME_LIKE_A_VALUE = re.compile(r"(?:19|20)\d\d(?:-\d\d-\d\d)?|ND|NA|BDL|<\D+")


def find_header(grid: Grid) -> int:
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
            if not ranks or not all(map(is_unit_cell, cells)):
                is_phrase = len(cells) == 1 and " " in cells[0]
                size = len(cells) if grid.separator != " " else -abs(len(cells) - width)
                rank = (not _is_caption(cells), block, size, not is_phrase, -number)
                ranks.setdefault(tuple(cells), rank)
    if ranks and (best := max(ranks.values()))[0]:
        return _alone(grid, -best[-1])
    # Some columns are unnamed, or named like 2020 or ND.
    wide = (n for n, cells in top.items() if 2 * len(cells) > width and not _is_caption(cells))
    start = -best[-1] if ranks else next(wide, next(iter(top)))
    if any(is_value(cell) and not _NAME_LIKE_A_VALUE.fullmatch(cell) for cell in top[start]):
        raise DataError(
            f"{grid.name} seems to have no header: row {start} holds values. "
            "Put a row of column names above it, none of them a bare number."
        )
    return _alone(grid, start)


def is_unit_cell(text: str) -> bool:
    """Whether it suits a row of units, as `(mg/L)` and `-` do."""
    return text == "-" or is_unit(text.strip("()[]"))


def _is_caption(cells: list[str]) -> bool:
    return bool(REMARK.match(cells[0])) or (len(cells) <= 2 and cells[0].endswith(":"))


def _alone(grid: Grid, start: int) -> int:
    """Refuse a second row of names under the first."""
    under = filled_texts(grid.row(start + 1))
    is_names = not any(map(is_value, under)) and under != filled_texts(grid.row(start))
    if is_names and not any(map(is_unit_cell, under)) and any(map(_SUBHEADING.fullmatch, under)):
        raise DataError(
            f"{grid.name} seems to have a header of two rows, {start} and {start + 1}. "
            "Join them into one row of names, such as Lead and Lead Q."
        )
    return start
