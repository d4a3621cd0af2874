"""A workbook's sheet as it looks on the screen."""

import io
from typing import Any

from jagsflow.core.errors import DataError, listing, suggest
from jagsflow.core.notes import Note
from jagsflow.data.notation.results import read_notation
from jagsflow.data.tables.grid import UNCALCULATED, Cell, Grid
from jagsflow.data.tables.xlsx import Looks, read_looks, shown

SAVE_AGAIN = "Save the table as CSV (UTF-8) or xlsx, and unpack it if it is compressed."


def read_workbook(name: str, content: bytes, sheet: str | None) -> Grid:
    """The sheet named, or else the only visible one that holds a table."""
    import python_calamine as calamine  # only workbooks pay for the import

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet is None:
            visible = calamine.SheetVisibleEnum.Visible
            titles = [each.name for each in book.sheets_metadata if each.visible == visible]
        elif sheet in book.sheet_names:
            titles = [sheet]
        else:
            raise DataError(f"{name} has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}")
        sheets = {title: _sheet_rows(book, title) for title in titles}
        if not (title := _choose(name, sheets)):
            return Grid(name, [], "")
    except calamine.CalamineError as error:
        raise DataError(f"Cannot open {name} as a workbook ({error}). {SAVE_AGAIN}") from error

    looks = read_looks(name, content, title)
    grid = Grid(name, _as_shown(sheets[title], looks) if looks else sheets[title], "")
    if looks:
        grid.hidden, grid.merged = looks.hidden, looks.merged
    else:
        unseen = "a < that is only a number format, hidden rows and merged cells"
        grid.notes.append(Note(f"{name} is not xlsx, so {unseen} cannot be seen.", "file"))
    return grid


def _choose(name: str, sheets: dict[str, list[list[Cell]]]) -> str:
    # A sheet of prose, such as a cover page, cannot be the one meant.
    tables = [title for title, rows in sheets.items() if _has_numbers(rows)]
    if len(tables := tables or [title for title, rows in sheets.items() if rows]) > 1:
        raise DataError(
            f"{name} has several sheets: {listing(tables, 20)}. Name one with sheet= (--sheet)."
        )
    return tables[0] if tables else ""


def _sheet_rows(book: Any, title: str) -> list[list[Cell]]:
    sheet = book.get_sheet_by_name(title, load_merged_cells=False)
    # As a blank, #DIV/0! could pass for a non-detect.
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return [[_cell(cell) for cell in row] for row in rows]


def _has_numbers(rows: list[list[Cell]]) -> bool:
    return any(read_notation(str(cell)).numerals for row in rows for cell in row if cell)


def _cell(cell: object) -> Cell:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else cell
    return str(getattr(cell, "value", cell))  # an error cell's value is its text


def _as_shown(rows: list[list[Cell]], looks: Looks) -> list[list[Cell]]:
    changes = {at: shown(*formatted) for at, formatted in looks.formatted.items()}
    for (number, place), text in (
        changes | dict.fromkeys(looks.uncalculated, UNCALCULATED)
    ).items():
        if text:
            rows += [[] for _ in range(number - len(rows))]
            row = rows[number - 1]
            row += [""] * (place + 1 - len(row))
            row[place] = text
    return rows
