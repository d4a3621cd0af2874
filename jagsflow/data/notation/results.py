"""The notation of one laboratory result: `<0.5`, `1.2 J`, `ND`, `[2.3-5]`, `>10 mg/L`."""

import re
from enum import IntEnum
from typing import NamedTuple

from jagsflow.data.notation.numerals import BLANKS, NUMERAL, tidy
from jagsflow.data.notation.units import is_unit


class Kind(IntEnum):
    """What a cell says of its value."""

    BLANK = 0
    MEASURED = 1
    BELOW = 2
    ABOVE = 3
    BETWEEN = 4
    ABSENT = 5  # rejected, or never analysed: unlike a blank, it cannot be a non-detect
    UNREADABLE = 6


class Notation(NamedTuple):
    """A cell taken apart. Its numerals stay text until the decimal mark is settled."""

    kind: Kind
    numerals: tuple[str, ...] = ()
    unit: str = ""


KNOWN_CODES = "U, UJ, K, LT, ND or < (below), GT or > (above), J or = (measured), R (rejected)"

_CODES = {
    **dict.fromkeys(["u", "uj", "k", "lt", "nd", "<", "<=", "=<", "≤"], Kind.BELOW),
    **dict.fromkeys(["gt", ">", ">=", "=>", "≥"], Kind.ABOVE),
    **dict.fromkeys(["j", "j+", "j-", "="], Kind.MEASURED),
    "r": Kind.ABSENT,
}
_LIMIT = r"(?:l?lo[dqr]|[mi]?dl|m?rl|[pm]?ql|(?:detection|reporting|quanti[a-z]+ion) limit)"
_NON_DETECT = re.compile(
    rf"n[./ ]? ?d\.?|b\.?d\.?l\.?|blq|bql|brl|(?:< ?|below |b){_LIMIT}"
    r"|non[- ]?detect(?:ed)?|not detected|undetected|below detection"
)
_ABSENT = re.compile(
    r"ns|nr|missing|rejected|excluded|no sample|not (?:reported|analy[sz]ed|sampled)"
)
_SINGLE = re.compile(rf"([^\d]*?) ?({NUMERAL}) ?(.*)")
_RANGE = re.compile(rf"[\[(] ?({NUMERAL}) ?(?:-|;|, |to) ?({NUMERAL}) ?[\])] ?(.*)")


def read_codes(text: str) -> Kind:
    """What lab qualifiers say, alone (`U`) or combined (`J;U`)."""
    text = tidy(text).lower()
    if text in BLANKS:
        return Kind.BLANK
    if _ABSENT.fullmatch(text):
        return Kind.ABSENT
    codes = re.findall(r"[^;,/|() ]+", _NON_DETECT.sub(" nd ", text))
    kinds = {_CODES.get(code, Kind.UNREADABLE) for code in codes}
    if not kinds or {Kind.BELOW, Kind.ABOVE} <= kinds:
        return Kind.UNREADABLE
    return max(kinds)  # an unknown code outranks rejection, which outranks censoring


def read_notation(text: str) -> Notation:
    """Take one cell apart; what cannot be understood in full is `UNREADABLE`."""
    text = tidy(text)
    if match := _RANGE.fullmatch(text):
        if not match[3] or is_unit(match[3]):
            return Notation(Kind.BETWEEN, (match[1], match[2]), match[3])
    elif match := _SINGLE.fullmatch(text):
        before, numeral, after = match.groups()
        if not before and not after:
            return Notation(Kind.MEASURED, (numeral,))
        return _annotated(before, numeral, after)
    elif (kind := read_codes(text)) is not Kind.MEASURED:
        return Notation(kind)
    return Notation(Kind.UNREADABLE)


def _annotated(before: str, numeral: str, after: str) -> Notation:
    if before == "(":  # an accountant's negative, or a lab's estimate
        return Notation(Kind.UNREADABLE)
    # Codes may stand on either side of the unit: "0.5 U mg/L", "0.5 mg/L U".
    words = after.replace("(", " ").replace(")", " ").split()
    codes = [word for word in words if _is_code(word)]
    unit = " ".join(word for word in words if word not in codes)
    if "<" in after or ">" in after:  # "5<" may mean either side
        return Notation(Kind.UNREADABLE)
    if unit and not is_unit(unit):
        return Notation(Kind.UNREADABLE)
    kind = read_codes(" ".join(["=", before, *codes]))
    return Notation(kind) if kind is Kind.UNREADABLE else Notation(kind, (numeral,), unit)


def _is_code(word: str) -> bool:
    return read_codes(word) not in (Kind.UNREADABLE, Kind.BLANK)
