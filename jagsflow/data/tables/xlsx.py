"""What an xlsx file shows besides its values, which the library that reads those leaves out."""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from typing import cast
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from jagsflow.data.notation.results import CENSORED, Kind, read_notation
from jagsflow.data.syntax import COMPARISONS
from jagsflow.data.tables.grid import UNCALCULATED, Cell

# A sheet with none of these has no formula or hidden row, and need not be parsed.
_SIGNS = re.compile(rb"""[<:]f[ >]|hidden=["'][1t]""")
_SHOWS_TEXT = re.compile(r'[<>≤≥]|["\\][ (]*\w')
_NUMBER = r"(?i:general)|[0#?][0#?.,]*(?:[eE][-+]0+)?"
_PIECE = re.compile(rf'"([^"]*)"|\\(.)|\[([^\]]*)\]|[_*].|({_NUMBER})|(.)')
_CONDITION = re.compile(r"([<>]=?|<>|=)(-?[\d.]+)")
_SIGN = {"lessThan": "<", "lessThanOrEqual": "<=", "greaterThan": ">", "greaterThanOrEqual": ">="}
_SIGN |= {"equal": "==", "notEqual": "!=", "=": "==", "<>": "!="}


def show(content: bytes, title: str, rows: list[list[Cell]]) -> tuple[list[int], list[str]]:
    """Change the `rows` of a sheet's values to what it shows.

    Returns the hidden rows, and the ranges of conditional formats that could not be worked out.
    """
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        path, (formats, conditional) = _sheet_path(book, title), _formats(book)
        with cast(zipfile.ZipExtFile, book.open(path)) as sheet:
            chunks = iter(lambda: sheet.read(1 << 20) + sheet.peek(16)[:16], b"")
            if not (formats or conditional or any(map(_SIGNS.search, chunks))):
                return [], []
            sheet.seek(0)
            hidden, unsettled, number = list[int](), list[str](), 0
            for element in _elements(sheet):
                if not element.tag.endswith("row"):
                    unsettled += _apply_rules(element, conditional, rows)
                    continue
                number = int(element.get("r", number + 1))
                hidden += [number] * (element.get("hidden") in ("1", "true"))
                _apply_formats(element, number, formats, rows)
    return hidden, unsettled


def _elements(sheet: zipfile.ZipExtFile) -> Iterator[Element]:
    """Its rows and conditional formats one at a time, since its XML is far larger than the file."""
    for _, element in ElementTree.iterparse(sheet):
        if element.tag.endswith(("}row", "}conditionalFormatting")):
            yield element
            element.clear()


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
                    if is_number and COMPARISONS[sign](float(cell), float(limit)):
                        row[place] = _shown(float(cell), code) or cell


def _shown(number: float, code: str) -> str:
    """The number as lab notation if its format makes it so, as `"<"0.00` does, or else ""."""
    sections = _sections(code)
    if any(test for test, _ in sections):
        holds = (text for test, text in sections if not test or test[0](number, test[1]))
        template = next(holds, "\0")
    else:
        place = 1 if number < 0 else 2 if number == 0 else 0
        template = sections[place if place < len(sections) else 0][1]
        number = abs(number) if place < len(sections) else number
    text = template.replace("\0", f"{number:.15g}", 1).replace("\0", "").strip()
    return text if read_notation(text).kind in CENSORED | {Kind.ABSENT} else ""


@lru_cache(maxsize=256)
def _sections(code: str) -> list[tuple[tuple, str]]:
    """Each section's condition, and its text with a NUL where the number goes."""
    sections: list[tuple[tuple, str]] = [((), "")]
    for quoted, escaped, bracket, digits, other in _PIECE.findall(code):
        test, text = sections[-1]
        if other == ";":
            sections.append(((), ""))
        elif found := _CONDITION.fullmatch(bracket):
            sections[-1] = (COMPARISONS[_SIGN.get(found[1], found[1])], float(found[2])), text
        else:
            sections[-1] = test, text + ("\0" if digits else quoted + escaped + other)
    return sections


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
