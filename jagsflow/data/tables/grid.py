"""A CSV, TSV or workbook file as rows of cells, none dropped, so that each keeps its number."""

import csv
import io
import os
import re
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from jagsflow.core import limits
from jagsflow.core.errors import DataError, listing, name_rows, suggest
from jagsflow.core.text import decode
from jagsflow.data.notation.results import Kind, read_notation
from jagsflow.data.notation.units import is_unit

type Cell = str | float  # a float is a workbook's own number, which has no decimal mark
type Row = list[Cell]

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SEPARATORS = "\t;|,"  # the comma last, since it also turns up inside values
_SAVE_AGAIN = "Save the table as CSV (UTF-8) or xlsx, and unpack it if it is compressed."


class Grid(NamedTuple):
    """The rows of a file, and what separated their cells ("" in a workbook)."""

    name: str
    rows: list[Row]
    separator: str


def read_grid(path: str | os.PathLike[str], sheet: str | None) -> Grid:
    """Read a file by its content, whatever its extension."""
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"Give the path of a file, not a {type(path).__name__}.")
    file = Path(path).expanduser()
    try:
        with file.open("rb") as stream:
            is_workbook = stream.peek(4).startswith(_WORKBOOK_SIGNATURES)
            limits.check_file_size(file.name, os.fstat(stream.fileno()).st_size, is_workbook)
            content = stream.read(limits.MAX_TEXT_BYTES + 1)  # a pipe states no size
    except OSError as error:
        remedy = "Give the path of a CSV, TSV or xlsx file."
        if isinstance(error, PermissionError):
            remedy = "Get permission to read it, or close the program that has it open."
        raise DataError(f"Cannot read {file}: {error.strerror}. {remedy}") from error
    limits.check_file_size(file.name, len(content), is_workbook)
    if is_workbook:
        return Grid(file.name, _workbook_rows(file.name, content, sheet), "")
    if sheet is not None:
        raise DataError(f"{file.name} is text and has no sheets. Leave out sheet= (--sheet).")
    text = _decode(file.name, content)
    # Parsing takes hundreds of bytes a row. The margin is for the header and titles.
    if (lines := text.rstrip().count("\n")) > limits.MAX_ROWS + 100:
        limits.check_rows(lines)
    separator = _separator(text)
    return Grid(file.name, _text_rows(file.name, text, separator), separator)


def _decode(name: str, content: bytes) -> str:
    if (text := decode(content)) is None or re.search(r"[\x00-\x08]", text):
        raise DataError(f"{name} is neither text nor a workbook. {_SAVE_AGAIN}")
    return re.sub(r"\r\r?\n|\r", "\n", text)


def _separator(text: str) -> str:
    """The one that splits most of the first lines, or a tab if none does."""
    unquoted = re.sub(r'"[^"]*"', "x", text[:100_000])
    lines = islice(filter(str.strip, unquoted.split("\n")), 50)
    several = [line for line in lines if not _is_one_cell(line)]
    return max(_SEPARATORS, key=lambda separator: sum(separator in line for line in several))


def _is_one_cell(line: str) -> bool:
    """Whether a line is like `<0,5` or `Lead, mg/kg`, which a one-column file leaves unquoted."""
    name, _, unit = line.partition(", ")
    if "/" in unit and is_unit(unit) and not re.search(f"[{_SEPARATORS}]", name + unit):
        return True
    return len(line) < 50 and bool(read_notation(line).numerals)


def _text_rows(name: str, text: str, separator: str) -> list[Row]:
    text = re.sub(rf'" +(?=[{separator}\n]|\Z)', '"', text)
    # Strict, or a stray quotation mark would swallow the rows after it.
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows: list[Any] = []
    try:
        rows.extend(reader)
    except csv.Error as error:
        raise DataError(
            f"Cannot read row {len(rows) + 1} of {name} ({error}). "
            "Look there for a stray quotation mark, or for the end of a file that was cut short."
        ) from error
    if reader.line_num > len(rows):
        pairs = enumerate(zip([rows[0], *rows], rows, strict=False), 1)
        if joined := [n for n, (above, row) in pairs if _holds_rows(row, above, separator)]:
            raise DataError(
                f"A quoted cell holds what look like whole rows of data in {name_rows(joined)} of "
                f'{name}. Replace ditto marks (") with their values, and remove stray quotation '
                "marks. If the cell is a comment, put it on one line."
            )
    return rows


def _holds_rows(row: list[str], above: list[str], separator: str) -> bool:
    """Whether a later line of a row is as wide as the row, with results in the usual places."""

    def results(cells: list[str]) -> set[int]:
        kinds = (Kind.MEASURED, Kind.BELOW, Kind.ABOVE)
        return {place for place, cell in enumerate(cells) if read_notation(cell).kind in kinds}

    if "\n" not in (text := separator.join(row)):
        return False
    first, *later = (line.split(separator) for line in text.split("\n"))
    usual = results(first) | results(above)
    return any(len(line) == len(row) and results(line) & usual for line in later)


def _workbook_rows(name: str, content: bytes, sheet: str | None) -> list[Row]:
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
    except calamine.CalamineError as error:
        raise DataError(f"Cannot open {name} as a workbook ({error}). {_SAVE_AGAIN}") from error
    # A sheet of prose, such as a cover page, cannot be the one meant.
    tables = [title for title in titles if _has_numbers(sheets[title])]
    if len(tables := tables or [title for title in titles if sheets[title]]) > 1:
        raise DataError(
            f"{name} has several sheets: {listing(tables, 20)}. Name one with sheet= (--sheet)."
        )
    return sheets[tables[0]] if tables else []


def _sheet_rows(book: Any, title: str) -> list[Row]:
    sheet = book.get_sheet_by_name(title, load_merged_cells=False)
    # As a blank, #DIV/0! could pass for a non-detect.
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return [[_workbook_cell(cell) for cell in row] for row in rows]


def _has_numbers(rows: list[Row]) -> bool:
    return any(read_notation(str(cell)).numerals for row in rows for cell in row if cell)


def _workbook_cell(cell: object) -> Cell:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else cell
    return str(getattr(cell, "value", cell))  # an error cell's value is its text
