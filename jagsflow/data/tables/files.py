"""From a path to a grid of cells, and for text, what separates them."""

import codecs
import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import compress, islice
from pathlib import Path

from jagsflow.core import limits
from jagsflow.core.errors import DataError, Note, name_rows
from jagsflow.core.text import decode
from jagsflow.data.notation.results import Kind, read_notation
from jagsflow.data.notation.units import is_unit
from jagsflow.data.tables.grid import Grid, is_value
from jagsflow.data.tables.workbook import SAVE_AGAIN, read_workbook

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SEPARATORS = "\t;|,"  # the comma last, since it also turns up inside values
_RESULTS = (Kind.MEASURED, Kind.BELOW, Kind.ABOVE)
_NAME_IT = 'name its encoding, as in encoding="cp1250" (--encoding)'


def read_grid(path: str | os.PathLike[str], sheet: str | None, encoding: str | None) -> Grid:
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
        return read_workbook(file.name, content, sheet)
    if sheet is not None:
        raise DataError(f"{file.name} is text and has no sheets. Leave out sheet= (--sheet).")
    return _read_text(file.name, content, encoding)


def _read_text(name: str, content: bytes, encoding: str | None) -> Grid:
    try:
        text, used = decode(content, encoding and codecs.lookup(encoding).name)
    except (LookupError, TypeError):
        raise DataError(f'encoding must be a name such as "cp1250", not {encoding!r}.') from None
    if text is None or re.search(r"[\x00-\x08]", text):
        what = f"not {encoding} text" if encoding else "neither text nor a workbook"
        raise DataError(f"{name} is {what}. {SAVE_AGAIN} If it is text, {_NAME_IT}.")
    text = re.sub(r"\r\r?\n|\r", "\n", text)
    # The margin is for the header and titles.
    if (lines := text.rstrip().count("\n")) > limits.MAX_ROWS + 100:
        limits.check_rows(lines)
    separator = _separator(text)
    grid = Grid(name, _rows(name, text, separator), separator)
    if not encoding and used != "utf_8":
        said = f"{name} is not UTF-8, and was read as {used}."
        grid.notes.append(Note(f"{said} If its letters look wrong, {_NAME_IT}.", "file"))
    return grid


def _separator(text: str) -> str:
    """The one that splits most of the first lines, or a tab if none does."""
    top = re.sub(r"\A(?:#.*\n)+(?=.*\n.)", "", text[:1_000_000])[:100_000]  # without comments
    lines = list(islice(filter(str.strip, re.sub(r'"[^"]*"', "x", top).split("\n")), 50))
    several = [line for line in lines if not _is_one_cell(line)]
    splits = {mark: sum(mark in line for line in several) for mark in _SEPARATORS}
    best = max(splits, key=splits.__getitem__)
    if 2 * splits[best] > len(lines):
        return best
    # Spaces turn up inside any cell, so they count only with a value and more in most lines.
    words = [line.split() for line in several]
    widths = Counter(len(each) for each in words if each[1:] and any(map(is_value, each)))
    return " " if 2 * sum(widths.values()) >= len(lines) > 2 * splits[best] else best


def _is_one_cell(line: str) -> bool:
    """Whether a line is like `<0,5` or `Lead, mg/kg`, which a one-column file leaves unquoted."""
    name, _, unit = line.partition(", ")
    if "/" in unit and is_unit(unit) and not re.search(f"[{_SEPARATORS}]", name + unit):
        return True
    return len(line) < 50 and "\t" not in line.strip() and is_value(line)


def _rows(name: str, text: str, separator: str) -> Iterator[list[str]]:
    if separator == " ":
        text = re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text)
    else:
        text = re.sub(rf'" +(?=[{separator}\n]|\Z)', '"', text)
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline="\n")
    # Strict, or a stray quotation mark would swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number, extra, above, joined = 0, 0, [""], []
    try:
        for number, row in enumerate(reader, 1):
            if reader.line_num > number + extra:
                extra = reader.line_num - number
                joined += [number] * _holds_rows(row, above, separator)
            yield (above := row)
    except csv.Error as error:
        raise DataError(
            f"Cannot read row {number + 1} of {name} ({error}). "
            "Look there for a stray quotation mark, or for the end of a file that was cut short."
        ) from error
    if joined:
        raise DataError(
            f"A quoted cell holds what look like whole rows of data in {name_rows(joined)} of "
            f'{name}. Replace ditto marks (") with their values, and remove stray quotation '
            "marks. If the cell is a comment, put it on one line."
        )


def _holds_rows(row: list[str], above: list[str], separator: str) -> bool:
    """Whether each line of a row would do as a row: as wide, with results in the usual places."""

    def places(cells: list[str], *kinds: Kind) -> set[int]:
        return {place for place, cell in enumerate(cells) if read_notation(cell).kind in kinds}

    lines = [line.split(separator) for line in separator.join(row).split("\n")]
    usual = places(lines[0], *_RESULTS) | places(above, *_RESULTS)
    like = [len(each) == len(row) and not places(each, Kind.UNREADABLE) & usual for each in lines]
    later = compress(lines[1:], like[1:])
    return like[0] and any(places(each, *_RESULTS) & usual for each in later)
