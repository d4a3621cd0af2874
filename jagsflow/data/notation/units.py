"""Units of measurement: telling one from a lab code, two spellings from two units; thresholds."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from jagsflow.core.errors import DataError, ModelError, is_number, listing, name_rows
from jagsflow.data.columns import Distinct
from jagsflow.data.notation.numerals import NUMERAL, tidy, to_python

_AMOUNT = r"[pnuµμmck]?(?:g|mol|eq|ci|bq|s|l|m)|mcg|m?i?u|cfu|ufc|kbe|mpn|npp|pfu|[#f1]|no\.?|gc"
_COUNTED = r"(?:cop(?:y|ie)|cell|col|colonie|count|fib(?:er|re)|org|organism|particle|[a-z]*mho)s?"
_ALONE = (
    r"pp[mbtq]v?|%|percent|cfu|mpn|[nf]tu|fnu|[pnuµμmck](?:g|m|l|mol)|bq|°[cf]|deg [cf]|dba?"
    r"|(?:sec|second|min|minute|hr|hour|day|week|month|yr|year|cycle)s?"
)
# A lone capital is a lab code (H, D, G), so one-letter units count in lower case only.
_UNIT = re.compile(rf"(?i:(?:{_AMOUNT}|{_COUNTED})(?: ?[a-z]+\d?)? ?/ ?\w.*|{_ALONE})|[gmshd]")
_CONCENTRATION = re.compile(
    rf"(?![1sml]\b|1)(?:{_AMOUNT}|{_COUNTED})(?: [a-z]+\d?|(?-i:[NPC]\w*))? ?/ ?"
    r"(?:\d* ?[uµμmdk]?[lg]|cm|m\^?[23³]|cc)(?![a-z]).*|pp[mbtq]v?",
    re.IGNORECASE,
)
# As in "Pb (mg/L)", "Pb [%]" and "Pb, mg/kg", but not "Result(s)".
_HEADING = re.compile(r"[(\[](?!s\))([^()\[\]]+)[)\]]| \((s)\)|[ ,_]([^\s,_()\[\]]+/\w+)$")

_WORDS = {
    "parts per million": "ppm",
    "parts per billion": "ppb",
    " per ": "/",
    "nanograms?": "ng",
    "micrograms?": "ug",
    "milligrams?": "mg",
    "kilograms?": "kg",
    "lit(?:er|re)s?": "l",
    "cubic met(?:er|re)": "m3",
    "percent": "%",
    "deg(?:rees)? ?": "°",
}
_WORD = re.compile("|".join(f"({words})" for words in _WORDS), re.IGNORECASE)
_SYNONYMS = {r"³|\^3": "3", "mcg": "ug", "μ": "u", "mhos?": "s", r"(?<=\w\w\w)s$": ""}
_PREFIXES = {"p": -12, "n": -9, "u": -6, "m": -3, "c": -2, "d": -1, "": 0, "k": 3}
_PARTS_PER = {"m": -6, "b": -9, "t": -12}
# A cubic metre is air, so it is kept apart from litres of water.
_RATIO = re.compile(
    r"([pnumk]?)(g|mol|eq|bq|ci|s|i?u|cfu|mpn|pfu|#|[a-z]{3,})/(10*)?([umcdk]?)(l|g|m3|m)"
    r"((?:as|dry|wet|@).*)?"
)


def is_unit(text: str) -> bool:
    """Whether it could be a unit of any quantity, as mg/L, days and m could."""
    return _UNIT.fullmatch(text) is not None


def is_concentration(text: str) -> bool:
    """Whether it is a unit that nothing else resembles: mg/L or ppb, but not M/F, m or days."""
    return _CONCENTRATION.fullmatch(_abbreviated(text)) is not None


def heading_unit(name: str) -> str:
    """The unit in a column's name, or ""."""
    named = (text for match in _HEADING.finditer(name) for text in match.groups(""))
    return next(filter(is_unit, named), "")


@lru_cache(maxsize=4096)
def dimension(unit: str) -> tuple[str, int]:
    """What a unit measures, and its power of ten: units convert only if the first agrees."""
    key = _spelling(unit)
    if match := re.fullmatch(r"pp([mbt])(v?)", key):
        return f"parts{match[2]}", _PARTS_PER[match[1]]
    if not (match := _RATIO.fullmatch(key)):
        return key, 0
    prefix, amount, many, per, base, basis = match.groups("")
    power = _PREFIXES[per] * (3 if base == "m3" else 1) + many.count("0")
    return f"{amount}/{base} {basis}", _PREFIXES[prefix] - power


def one_unit(name: str, columns: Sequence[Distinct], labels: pd.Index) -> str | None:
    """The unit that these columns of unit names agree on, if they name any. Several are refused."""
    spellings: dict[tuple[str, int], list[str]] = {}
    for spelling in (each for column in columns for each in column.present()):
        spellings.setdefault(dimension(spelling), []).append(spelling)
    if len(spellings) < 2:
        return next((same[0] for same in spellings.values()), None)

    def where(same: list[str]) -> str:
        found = [(column.name, column.each(same.__contains__)) for column in columns]
        sources = dict.fromkeys(source for source, rows in found if rows.any())
        rows = name_rows(labels[np.any([rows for _, rows in found], axis=0)])
        several = len({source for source, _ in found}) > 1
        return f"{same[0]} in {f'the column {listing(sources)}, ' * several}{rows}"

    raise DataError(
        f"{name} mixes {len(spellings)} units: {'; '.join(map(where, [*spellings.values()][:6]))}. "
        "Convert them to one unit and correct what states it, keep only the rows of one, or fit "
        "each apart with by= (--by)."
    )


def _abbreviated(text: str) -> str:
    return _WORD.sub(lambda found: list(_WORDS.values())[(found.lastindex or 0) - 1], text)


def _spelling(unit: str) -> str:
    key = _abbreviated(unit).casefold().replace(" ", "")
    for old, new in _SYNONYMS.items():
        key = re.sub(old, new, key)
    return key


class Threshold(NamedTuple):
    """A limit to compare with. Without a `unit`, it is in that of the data."""

    value: float
    unit: str | None = None

    def in_unit(self, unit: str | None) -> float:
        """The value in the data's `unit`. Raises ModelError if it cannot be converted."""
        if self.unit is None:
            return self.value
        if unit is None:
            raise ModelError(
                f"The threshold is in {self.unit}, but the data state no unit. Give a bare "
                "number in the data's unit, or add a column of units."
            )
        (own, power), (wanted, wanted_power) = dimension(self.unit), dimension(unit)
        # 10 mg/L is taken on the data's own basis, such as "as N" or "dry".
        if own not in (wanted, f"{wanted.partition(' ')[0]} "):
            raise ModelError(
                f"The threshold is in {self.unit}, which cannot be converted to the data's "
                f"{unit}. Give it in {unit}."
            )
        return float(Decimal(repr(self.value)).scaleb(power - wanted_power))

    def __str__(self) -> str:
        return f"{self.value:.15g} {self.unit or ''}".strip()


def read_threshold(threshold: float | str) -> Threshold:
    """Read a number, or a text such as "15" or "15 ug/L". Raises ModelError for anything else."""
    value, unit = math.nan, ""
    if is_number(threshold):
        value = float(threshold)
    elif isinstance(threshold, str) and (
        match := re.fullmatch(rf"({NUMERAL}) ?((?:[^\W\d]|[%#°]).*)?", tidy(threshold))
    ):
        numeral, unit = match.groups("")
        value = float(to_python(numeral, None if "," in numeral else ".") or "nan")
    if not math.isfinite(value):
        raise ModelError(
            'The threshold must be a number, alone or with its unit as in "15 ug/L", and with no '
            f"thousands separator, not {threshold!r}."
        )
    return Threshold(value, unit or None)
