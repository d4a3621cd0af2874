"""What an xlsx file says besides its values, which the library that reads those leaves out."""

import io
import re
import zipfile
from dataclasses import dataclass, field
from functools import lru_cache
from typing import IO
from xml.etree import ElementTree
from xml.parsers import expat

from jagsflow.core.errors import DataError
from jagsflow.data.notation.results import CENSORED, Kind, read_notation
from jagsflow.data.syntax import COMPARISONS

type At = tuple[int, int]  # a row's number, and a column's place from 0

_SIGNS = (b"<f>", b"<f ", b":f>", b":f ", b'hidden="1', b'hidden="t', b"hidden='", b"mergeCell ")
_PIECE = re.compile(r'"([^"]*)"|\\(.)|\[([^\]]*)\]|[_*].|((?i:general)|[0#?][0#?.,]*)|(.)')
_CONDITION = re.compile(r"([<>]=?|<>|=)(-?[\d.]+)")


@dataclass
class Looks:
    """`formatted` has the number and the format of each cell whose format adds text to it."""

    formatted: dict[At, tuple[float, str]] = field(default_factory=dict)
    uncalculated: list[At] = field(default_factory=list)
    hidden: list[int] = field(default_factory=list)
    merged: list[tuple[int, int, int]] = field(default_factory=list)


def read_looks(name: str, content: bytes, title: str) -> Looks | None:
    """Of one sheet. None for a workbook of another kind, such as xls or ods."""
    if not content.startswith(b"PK"):
        return None
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as book:
            if "xl/workbook.xml" not in book.namelist():
                return None
            path, formats = _sheet_path(book, title), _formats(book)
            with book.open(path) as sheet:
                if not formats and _is_plain(sheet):
                    return Looks()
            with book.open(path) as sheet:
                return _Scanner(formats).scan(sheet)
    except (zipfile.BadZipFile, SyntaxError, expat.ExpatError, LookupError, ValueError) as error:
        raise DataError(f"{name} is damaged ({error}). Open it and save it again.") from error


def shown(number: float, code: str) -> str:
    """The number as lab notation if its format makes it so, as `"<"0.00` does, or else ""."""
    sections = _sections(code)
    if any(condition for condition, _ in sections):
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
    sections: list[tuple[tuple, str]] = []
    test: tuple = ()
    text = ""
    for quoted, escaped, bracket, digits, other in _PIECE.findall(f"{code};"):
        if other == ";":
            sections.append((test, text))
            test, text = (), ""
        elif found := _CONDITION.fullmatch(bracket):
            test = COMPARISONS[{"=": "==", "<>": "!="}.get(found[1], found[1])], float(found[2])
        else:
            text += "\0" if digits else quoted + escaped + other
    return sections


def _is_plain(sheet: IO[bytes]) -> bool:
    """Whether it has no formula, hidden row or merged cell. Far quicker than parsing it."""
    end = b""
    for chunk in iter(lambda: sheet.read(1 << 20), b""):
        text, end = end + chunk, chunk[-16:]
        if any(sign in text for sign in _SIGNS):
            return False
    return True


def _sheet_path(book: zipfile.ZipFile, title: str) -> str:
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    keys = {s.get("name"): value for s in sheets for k, value in s.items() if k.endswith("}id")}
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    target = {link.get("Id"): link.get("Target", "") for link in links}[keys[title]]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _formats(book: zipfile.ZipFile) -> dict[str, str]:
    """The number format of each style that may show text."""
    if "xl/styles.xml" not in book.namelist():
        return {}
    styles = ElementTree.fromstring(book.read("xl/styles.xml"))
    listed = styles.iterfind("{*}numFmts/{*}numFmt")
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in listed}
    used = (codes.get(each.get("numFmtId"), "") for each in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(n): code for n, code in enumerate(used) if re.search(r'[<>≤≥]|["\\][ (]*\w', code)}


class _Scanner:
    """Streams through a sheet's XML, which may be far larger than the file."""

    def __init__(self, formats: dict[str, str]) -> None:
        self.formats, self.looks = formats, Looks()
        self.cell: dict[str, str] = {}
        # A cell without a reference lies `steps` after the last that had one.
        self.row, self.reference, self.steps = 0, "A", -1
        self.awaits_value = self.in_value = False

    def scan(self, sheet: IO[bytes]) -> Looks:
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.CharacterDataHandler = self._start, self._text
        parser.buffer_text = True
        parser.ParseFile(sheet)
        return self.looks

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self.in_value = False
        match tag.rpartition(":")[2]:
            case "c":
                self.cell, self.awaits_value = attributes, False
                self.reference = attributes.get("r", self.reference)
                self.steps = 0 if "r" in attributes else self.steps + 1
            case "v":
                self.in_value = True
            case "f" if self.cell and self.cell.get("t") not in ("str", "inlineStr"):
                self.awaits_value = True
                self.looks.uncalculated.append(self._at)
            case "row":
                self.row = int(attributes.get("r", self.row + 1))
                self.reference, self.steps = "A", -1
                if attributes.get("hidden") in ("1", "true"):
                    self.looks.hidden.append(self.row)
            case "mergeCell" if ":" in attributes["ref"]:
                first, last = attributes["ref"].split(":")
                top, bottom = (int(re.sub(r"\D", "", each)) for each in (first, last))
                self.looks.merged.append((top, bottom, _place(first)))
            case "extLst":  # its conditional formats have formulas that are no cell's
                self.cell = {}

    def _text(self, text: str) -> None:
        if not self.in_value or text.isspace():
            return
        self.in_value = False
        if self.awaits_value:
            self.looks.uncalculated.pop()
        if (code := self.formats.get(self.cell.get("s", "0"))) and self.cell.get("t", "n") == "n":
            self.looks.formatted[self._at] = float(text), code

    @property
    def _at(self) -> At:
        return self.row, _place(self.reference) + self.steps


def _place(reference: str) -> int:
    """A1 is at 0, and AA1 at 26."""
    place = 0
    for letter in filter(str.isalpha, reference[:3].upper()):
        place = 26 * place + ord(letter) - ord("A") + 1
    return place - 1
