"""A workbook's sheet as it looks on the screen.

calamine reads the values. What an xlsx file shows besides them is read from its XML, since calamine
leaves that out, and openpyxl would hold every cell of the sheet as an object.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, cast
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from jagsflow.core.errors import Caution, DataError, Note, listing, suggest
from jagsflow.data.notation.results import CENSORED, Kind, read_notation
from jagsflow.data.syntax import COMPARISONS
from jagsflow.data.tables.grid import UNCALCULATED, Cell, Grid

SAVE_AGAIN = "Save the table as CSV (UTF-8) or xlsx, and unpack it if it is compressed."

# A sheet with none of these has no formula or hidden row, and need not be parsed.
_SIGNS = re.compile(rb"""[<:]f[ >]|hidden=["'][1t]""")
_SHOWS_TEXT = re.compile(r'[<>≤≥]|["\\][ (]*\w')
_SECTION = re.compile(r'(?:^|;)((?:"[^"]*"|[\\_*].|[^;])*)')
# Where the number goes, or text: quoted, escaped or bare. Colours and padding show none.
_NUMBER = r"(?i:general)|[0#?][0#?.,]*(?:[eE][-+]0+)?"
_PIECE = re.compile(rf'({_NUMBER})|"([^"]*)"|\\(.)|\[[^\]]*\]|[_*].|(.)')
_CONDITION = re.compile(r"\[([<>]=?|<>|=)(-?[\d.]+)\]")
_SIGN = {"lessThan": "<", "lessThanOrEqual": "<=", "greaterThan": ">", "greaterThanOrEqual": ">="}
_SIGN |= {"equal": "==", "notEqual": "!=", "=": "==", "<>": "!="}


def read_workbook(name: str, content: bytes, sheet: str | None) -> Grid:
    """The sheet named, or else the only visible one that holds a table."""
    import python_calamine as calamine  # only workbooks pay for the import

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet is not None and sheet not in book.sheet_names:
            raise DataError(f"{name} has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}")
        visible = calamine.SheetVisibleEnum.Visible
        shown = [each.name for each in book.sheets_metadata if each.visible == visible]
        titles = [sheet] if sheet else shown
        is_xlsx = content.startswith(b"PK") and b"xl/workbook.xml" in content
        loaded = {each: book.get_sheet_by_name(each, load_merged_cells=is_xlsx) for each in titles}
        sheets = {title: _sheet_rows(each) for title, each in loaded.items()}
        title = _choose(name, sheets)
        hidden, unsettled = _show(content, title, sheets[title]) if is_xlsx else ([], [])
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
    return [*tables, *sheets][0]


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


def _show(content: bytes, title: str, rows: list[list[Cell]]) -> tuple[list[int], list[str]]:
    """Change the `rows` of a sheet's values to what it shows.

    Returns the hidden rows, and the ranges of conditional formats that could not be worked out.
    """
    book = zipfile.ZipFile(io.BytesIO(content))
    path, (formats, conditional) = _sheet_path(book, title), _formats(book)
    sheet = cast(zipfile.ZipExtFile, book.open(path))
    chunks = iter(lambda: sheet.read(1 << 20) + sheet.peek(16)[:16], b"")
    if not (formats or conditional or any(map(_SIGNS.search, chunks))):
        return [], []
    hidden, unsettled, number = list[int](), list[str](), 0
    for _, element in ElementTree.iterparse(book.open(path)):
        if element.tag.endswith("}conditionalFormatting"):
            unsettled += _apply_rules(element, conditional, rows)
        elif element.tag.endswith("}row"):
            number = int(element.get("r", number + 1))
            hidden += [number] * (element.get("hidden") in ("1", "true"))
            _apply_formats(element, number, formats, rows)
            element.clear()  # the XML is far larger than the file
    return hidden, unsettled


def _apply_formats(
    row: Element, number: int, formats: dict[str, str], rows: list[list[Cell]]
) -> None:
    place = -1
    for cell in row.iterfind("{*}c"):
        place = _at(cell.attrib["r"])[1] if "r" in cell.attrib else place + 1
        value, kind = cell.findtext("{*}v", "").strip(), cell.get("t", "n")
        if not value and cell.find("{*}f") is not None and kind not in ("str", "inlineStr"):
            rows += [[] for _ in range(number - len(rows))]
            rows[number - 1] += [""] * (place + 1 - len(rows[number - 1]))
            rows[number - 1][place] = UNCALCULATED
        elif value and kind == "n" and (code := formats.get(cell.get("s", "0"))):
            rows[number - 1][place] = _shown(float(value), code) or rows[number - 1][place]


def _apply_rules(rules: Element, formats: dict[str, str], rows: list[list[Cell]]) -> Iterator[str]:
    """Apply those that compare a cell with a number, and yield the ranges of any others."""
    for rule in sorted(rules.iterfind("{*}cfRule"), key=lambda rule: int(rule.get("priority", 0))):
        code, areas = formats.get(rule.get("dxfId", ""), ""), rules.get("sqref", "").split()
        limit, sign = rule.findtext("{*}formula", ""), _SIGN.get(rule.get("operator", ""), "")
        if code and not (sign and re.fullmatch(r"-?[\d.]+(?:E[-+]?\d+)?", limit)):
            yield from areas if _shown(1, code) else ()
            continue
        for area in areas if code and sign else ():
            (top, left), (bottom, right) = (_at(area.split(":")[end]) for end in (0, -1))
            for row in rows[top - 1 : bottom]:
                for place, cell in enumerate(row[left : right + 1], left):
                    is_number = isinstance(cell, float) or cell.lstrip("-").isdecimal()
                    if is_number and _holds(float(cell), sign, limit):
                        row[place] = _shown(float(cell), code) or cell


def _shown(number: float, code: str) -> str:
    """The number as lab notation if its format makes it so, as `"<"0.00` does, or else ""."""
    sections = _sections(code)
    if any(test for test, _ in sections):
        holds = (text for test, text in sections if not test or _holds(number, *test.groups()))
        template = next(holds, "\0")
    else:
        place = 1 if number < 0 else 2 if number == 0 else 0
        template = sections[place if place < len(sections) else 0][1]
        number = abs(number) if place < len(sections) else number
    text = template.replace("\0", f"{number:.15g}", 1).replace("\0", "").strip()
    return text if read_notation(text).kind in CENSORED | {Kind.ABSENT} else ""


@lru_cache(maxsize=256)
def _sections(code: str) -> list[tuple[re.Match[str] | None, str]]:
    """Each section's condition, and its text with a NUL where the number goes."""
    sections = []
    for each in _SECTION.findall(code):
        pieces = ("\0" if digits else "".join(text) for digits, *text in _PIECE.findall(each))
        sections.append((_CONDITION.search(each), "".join(pieces)))
    return sections


def _holds(number: float, sign: str, limit: str) -> bool:
    return COMPARISONS[_SIGN.get(sign, sign)](number, float(limit))


def _sheet_path(book: zipfile.ZipFile, title: str) -> str:
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    keys = {s.get("name"): value for s in sheets for k, value in s.items() if k.endswith("}id")}
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    target = {link.get("Id"): link.get("Target", "") for link in links}[keys[title]]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _formats(book: zipfile.ZipFile) -> list[dict[str, str]]:
    """The number formats that may show text, by cell style and by conditional style."""
    has_styles = "xl/styles.xml" in book.namelist()
    styles = ElementTree.fromstring(book.read("xl/styles.xml") if has_styles else "<none/>")
    codes = {f.get("numFmtId"): f.get("formatCode", "") for f in styles.iterfind("{*}numFmts/*")}
    fixed = [codes.get(each.get("numFmtId"), "") for each in styles.iterfind("{*}cellXfs/*")]
    rules = styles.iterfind("{*}dxfs/*")
    conditional = ["".join(each.get("formatCode", "") for each in style) for style in rules]
    return [
        {str(n): code for n, code in enumerate(each) if _SHOWS_TEXT.search(code)}
        for each in (fixed, conditional)
    ]


def _at(reference: str) -> tuple[int, int]:
    """The row's number and the column's place: A1 is at 1 and 0, and AA3 at 3 and 26."""
    place = 0
    for letter in filter(str.isalpha, reference.upper()):
        place = 26 * place + ord(letter) - ord("A") + 1
    return int(re.sub(r"\D", "", reference)), place - 1
