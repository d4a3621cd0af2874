"""Numbers as people write them, with a decimal point or a decimal comma."""

import re
from collections import Counter
from collections.abc import Iterable
from unicodedata import normalize

from jagsflow.core.errors import DataError

# Loose on purpose: it finds where a number lies, and `readings` judges it.
NUMERAL = r"[-+]?(?:\d+(?:[.,]\d+|[ ']\d{3}(?!\d))*\.?|[.,]\d+)(?:[eE][-+]?\d+)?"

DECIMAL_REMEDY = 'Say which mark is the decimal one: decimal="," or decimal="." (--decimal).'
BLANKS = frozenset({"", "na", "n/a", "n.a.", "<na>", "nan", "null", "none", "-", "--", "."})

_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_LOOKALIKES = str.maketrans("−–—’⩽⩾≦≧", "---'≤≥≤≥") | _FULL_WIDTH
_INVISIBLE = str.maketrans("", "", "\u200b\ufeff")


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+"
    return re.compile(rf"[-+]?(?:{whole})?(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_SURE_POINT = re.compile(r"-?\d*\.(?:\d{4,}|\d\d?)")
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def check_mark(decimal: str | None) -> None:
    """Raise DataError unless the option is a decimal mark or None."""
    if decimal not in (None, ".", ","):
        raise DataError(f'decimal must be "." or ",", not {decimal!r}.')


def trim(text: str) -> str:
    """Text that looks the same, with single plain spaces inside only and one spelling of é."""
    plain = text if text.isascii() else normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(plain.split())


def tidy(text: str) -> str:
    """Trimmed text with plain signs and digits."""
    return trim(text if text.isascii() else text.translate(_LOOKALIKES))


def readings(numeral: str) -> dict[str, str]:
    """The numeral as Python writes it, under each decimal mark that makes sense of it."""
    marks = [mark for mark, grammar in _GRAMMARS.items() if grammar.fullmatch(numeral)]
    return {mark: numeral.translate(_TO_PYTHON[mark]) for mark in marks}


def misfit(mark: str | None) -> tuple[str, str]:
    """What is wrong with a numeral that `to_python` cannot read under this mark, and the remedy."""
    if mark is None:
        return "is ambiguous between a decimal mark and a thousands separator", DECIMAL_REMEDY
    what = f"is not a number with a decimal {'comma' if mark == ',' else 'point'}"
    return what, "Use one decimal mark in the whole column."


def count_marks(numerals: Iterable[str]) -> Counter[str]:
    """How many numerals prove each mark ('.', ','), or hold one ambiguously ('.?', ',?')."""
    votes: Counter[str] = Counter()
    for numeral in numerals:
        if _SURE_POINT.fullmatch(numeral):  # the usual case, and several times quicker
            votes["."] += 1
        elif "." in numeral or "," in numeral:
            marks = list(readings(numeral))
            if len(marks) == 1:
                votes[marks[0]] += 1
            elif marks:
                votes[".?" if "." in numeral else ",?"] += 1
    return votes


def proven_mark(votes: Counter[str]) -> str | None:
    """The decimal mark that the numerals prove, if they do."""
    if votes["."] and votes["."] >= votes[","]:
        return "."
    # One mistyped 2,5 must not turn a column of 1.234s into thousands.
    if votes[","] and votes[","] >= votes["."] + votes[".?"]:
        return ","
    return None


def to_python(numeral: str, mark: str | None) -> str | None:
    """The numeral as Python writes it, or None if it does not suit the mark or needs one."""
    options = readings(numeral)
    if mark:
        return options.get(mark)
    distinct = set(options.values())
    return distinct.pop() if len(distinct) == 1 else None
