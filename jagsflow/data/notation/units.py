"""Units of measurement: telling one from a lab code, and two spellings from two units."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.core.errors import DataError, name_rows

_AMOUNT = r"[pnuµμmck]?(?:g|mol|eq|ci|bq|s|l|m)|mcg|i?u|cfu|ufc|kbe|mpn|npp|pfu|[#f1]|no\.?|gc"
_COUNTED = r"(?:cop(?:y|ie)|cell|col|colonie|count|fib(?:er|re)|org|organism|particle|[a-z]*mho)s?"
_ALONE = (
    r"pp[mbtq]v?|%|percent|cfu|mpn|[nf]tu|fnu|[pnuµμmck](?:g|m|l|mol)|bq|°[cf]|deg [cf]|dba?"
    r"|(?:sec|second|min|minute|hr|hour|day|week|month|yr|year|cycle)s?"
)
# A lone capital is a lab code (H, D, G), so one-letter units count in lower case only.
_UNIT = re.compile(rf"(?i:(?:{_AMOUNT}|{_COUNTED})(?: ?[a-z]+\d?)? ?/ ?\w.*|{_ALONE})|[gmshd]")
# As in "Pb (mg/L)", "Pb [%]" and "Pb, mg/kg", but not "Result(s)".
_HEADING = re.compile(r"[(\[](?!s\))([^()\[\]]+)[)\]]| \((s)\)|[ ,_]([^\s,_()\[\]]+/\w+)$")

_PREFIX_POWERS = {"p": -12, "n": -9, "u": -6, "m": -3, "": 0, "k": 3}
_DENOMINATORS = {
    "l": ("l", 0),
    "dl": ("l", -1),
    "ml": ("l", -3),
    "kg": ("kg", 0),
    "g": ("kg", -3),
    "m3": ("m3", 0),  # air, so kept apart from litres of water
}
_CONCENTRATION = re.compile(r"([pnumk]?)(g|mol)/(l|dl|ml|kg|g|m3)((?:as|dry|wet).*)?")


def is_unit(text: str) -> bool:
    return _UNIT.fullmatch(text) is not None


def unit_key(unit: str) -> str:
    """One spelling for µg/L, ug/l and UG / L."""
    key = unit.casefold().replace(" ", "").replace("³", "3").replace("mcg", "ug")
    return key.replace("μ", "u")


def one_unit(name: str, columns: Sequence[NDArray[np.object_]], labels: pd.Index) -> str | None:
    """The unit that these columns of unit names agree on, if they name any. Several are refused."""
    spellings: dict[str, list[str]] = {}
    for column in columns:
        for spelling in filter(None, pd.unique(column)):
            spellings.setdefault(unit_key(spelling), []).append(spelling)
    if len(spellings) > 1:
        places = [
            f"{same[0]} in {name_rows(labels[np.isin(columns, same).any(axis=0)])}"
            for same in islice(spellings.values(), 6)
        ]
        raise DataError(
            f"{name} mixes {len(spellings)} units: {'; '.join(places)}. Convert them to one unit, "
            "keep only the rows of one, or fit each apart with by= (--by)."
        )
    return next((same[0] for same in spellings.values()), None)


def heading_unit(columns: Sequence[str], unit_row: Mapping[str, str]) -> str | None:
    """The unit that these columns state in their names or under them. Several are refused."""
    stated = {}
    for column in columns:
        named = (text for match in _HEADING.finditer(column) for text in match.groups(""))
        if unit := unit_row.get(column) or next(filter(is_unit, named), None):
            stated[column] = unit
    if len(kinds := set(map(dimension, stated.values()))) > 1:
        places = "; ".join(f"{unit} in the column {column}" for column, unit in stated.items())
        raise DataError(
            f"The response mixes {len(kinds)} units: {places}. "
            "Convert them to one unit in the file, and correct the headings."
        )
    return next(iter(stated.values()), None)


def dimension(unit: str) -> tuple[str, int]:
    """What a unit measures, and its power of ten: units convert only if the first agrees."""
    key = unit_key(unit)
    if not (match := _CONCENTRATION.fullmatch(key)):
        return key, 0
    prefix, amount, per, basis = match.groups("")
    base, power = _DENOMINATORS[per]
    return f"{amount}/{base} {basis}", _PREFIX_POWERS[prefix] - power
