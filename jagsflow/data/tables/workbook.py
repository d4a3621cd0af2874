"""A workbook's sheet as it looks on the screen."""

import io
import zipfile
from typing import Any

from jagsflow.core.errors import Caution, DataError, Note, listing, suggest
from jagsflow.data.notation.results import read_notation
from jagsflow.data.tables import xlsx
from jagsflow.data.tables.grid import Cell, Grid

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
        is_xlsx = content.startswith(b"PK") and b"xl/workbook.xml" in content
        loaded = {each: book.get_sheet_by_name(each, load_merged_cells=is_xlsx) for each in titles}
        sheets = {title: _sheet_rows(each) for title, each in loaded.items()}
        if not (title := _choose(name, sheets)):
            return Grid(name, [], "")
        hidden, unsettled = xlsx.show(content, title, sheets[title]) if is_xlsx else ([], [])
        merged = loaded[title].merged_cell_ranges if is_xlsx else []
    except (calamine.CalamineError, zipfile.BadZipFile, SyntaxError, LookupError) as error:
        raise DataError(f"Cannot open {name} as a workbook ({error}). {SAVE_AGAIN}") from error
    grid = Grid(name, sheets[title], "")
    grid.hidden = hidden
    grid.merged = [(top + 1, bottom + 1, place) for (top, place), (bottom, _) in merged]
    if unsettled:
        said = f"A conditional format may show {listing(unsettled)} of {name} as limits, by a rule "
        grid.notes.append(Caution(f"{said}that is not read. Save the sheet as CSV.", "file"))
    if not is_xlsx:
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


def _sheet_rows(sheet: Any) -> list[list[Cell]]:
    # As a blank, #DIV/0! could pass for a non-detect.
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return [[_cell(cell) for cell in row] for row in rows]


def _has_numbers(rows: list[list[Cell]]) -> bool:
    return any(read_notation(str(cell)).numerals for row in rows for cell in row if cell)


def _cell(cell: object) -> Cell:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else cell
    return str(getattr(cell, "value", cell))  # an error cell's value is its text
