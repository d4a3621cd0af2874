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
    UNQUANTIFIED = 3  # below the limit of quantitation, which a number beside it states
    TRACE = 4  # the same, but a number beside it may be an estimate
    ABOVE = 5
    BETWEEN = 6
    ABSENT = 7  # rejected, or never analysed: unlike a blank, it cannot be a non-detect
    UNREADABLE = 8


LOW = frozenset({Kind.BELOW, Kind.UNQUANTIFIED, Kind.TRACE})
CENSORED = LOW | {Kind.ABOVE, Kind.BETWEEN}


class Notation(NamedTuple):
    """A cell taken apart. Its numerals stay text until the decimal mark is settled."""

    kind: Kind
    numerals: tuple[str, ...] = ()
    unit: str = ""


KNOWN_CODES = (
    "U, UJ, K, LT, ND or < (below), <LOQ or DNQ (not quantified), GT, TNTC or > (above), "
    "J or = (measured), R (rejected)"
)

_CODES = {
    **dict.fromkeys(["u", "uj", "k", "lt", "nd", "<", "<=", "=<", "≤"], Kind.BELOW),
    **dict.fromkeys(["gt", "tntc", ">", ">=", "=>", "≥"], Kind.ABOVE),
    **dict.fromkeys(["j", "j+", "j-", "=", "==", "detect", "detected"], Kind.MEASURED),
    **dict.fromkeys(["dnq", "trace"], Kind.TRACE),
    "blq": Kind.UNQUANTIFIED,
    "r": Kind.ABSENT,
}
_UNDER = r"(?:< ?|\b(?:below|under|less than) (?:the )?(?:lower |method )?|\bb)"
_DETECTED_BUT = r"\b(?:detected|present),? but "
_QUANTITATION = r"(?:reporting|quanti[a-z]+ion)"
# Longer ways to say what a code says. The order matters where one phrase holds another.
_PHRASES = {
    "dnq": r"\b(?:detected,? (?:but )?not quantifi[a-z]+|present below quanti[a-z]+ion limit)",
    "blq": rf"(?:{_DETECTED_BUT})?{_UNDER}(?:l?lo[qr]|m?rl|[pm]?ql|lq|(?:limit of )?{_QUANTITATION}"
    rf"(?: limit)?)\b|{_DETECTED_BUT}(?:<|below|less than)",
    "nd": rf"{_UNDER}(?:l?lod|[mi]?dl|(?:limit of )?detection(?: limit)?)\b|\bb\.d\.l\b\.?"
    r"|\bn[./ ]? ?d\b\.?|\b(?:non[- ]?detect(?:ed)?|not detected|undetected)\b",
    "=": r"\bat or above (?:the )?detection limit",
    "tntc": r"too numerous to count|(?:> ?|\babove |\ba)(?:u?loq|u?ql)\b",
}
_PHRASE = re.compile("|".join(f"({pattern})" for pattern in _PHRASES.values()))
# In lower case these are the USGS's remarks on a measured value, and neither K nor R.
USGS_REMARK = re.compile(r"(?<![^;,/|() ])[kr](?![^;,/|() ])")
_ABSENT = re.compile(
    r"ns|nr|missing|rejected|excluded|no sample|not (?:reported|analy[sz]ed|sampled)"
)
_SINGLE = re.compile(rf"([^\d]*?) ?({NUMERAL}) ?(.*)")
_MARK = re.compile(r"[*†‡§#¹²³⁴-⁹ᵃᵇᶜᵈ]+")
_RANGE = re.compile(rf"[\[(] ?({NUMERAL}) ?(?:-|;|, |to) ?({NUMERAL}) ?[\])] ?(.*)")


def read_codes(text: str) -> Kind:
    """What lab qualifiers say, alone (`U`) or combined (`J;U`)."""
    if USGS_REMARK.search(text):
        return Kind.UNREADABLE
    text = tidy(text).lower()
    if text in BLANKS:
        return Kind.BLANK
    if _ABSENT.fullmatch(text):
        return Kind.ABSENT
    codes = re.findall(r"[^;,/|() ]+", _PHRASE.sub(_as_code, text))
    kinds = {_CODES.get(code, Kind.UNREADABLE) for code in codes}
    if not kinds or (kinds & LOW and Kind.ABOVE in kinds):
        return Kind.UNREADABLE
    return max(kinds)  # an unknown code outranks rejection, which outranks censoring


def mentions_non_detect(text: str) -> bool:
    """Whether a comment has a phrase such as "not detected" among its other words."""
    found = _PHRASE.search(text.lower())
    return bool(found and len(found[0]) > 8 and _CODES[_as_code(found).strip()] in LOW)


def _as_code(phrase: re.Match[str]) -> str:
    return f" {list(_PHRASES)[(phrase.lastindex or 0) - 1]} "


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
    if _MARK.fullmatch(before + after):  # a flag may yet say what it means
        return Notation(Kind.UNREADABLE, (numeral,))
    # Codes may stand on either side of the unit: "0.5 U mg/L", "0.5 mg/L U".
    words = after.replace("(", " ").replace(")", " ").split()
    codes = [word for word in words if read_codes(word) not in (Kind.UNREADABLE, Kind.BLANK)]
    unit = " ".join(word for word in words if word not in codes)
    kind = read_codes(" ".join(["=", before, *codes]))
    # (5) is an accountant's negative or a lab's estimate, and 5< may mean either side.
    is_ambiguous = before == "(" or "<" in after or ">" in after
    if is_ambiguous or kind is Kind.UNREADABLE or (unit and not is_unit(unit)):
        return Notation(Kind.UNREADABLE)
    return Notation(kind, (numeral,), unit)
