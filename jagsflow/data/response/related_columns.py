"""Columns that a formula leaves out but that change what its response means."""

import re
from bisect import bisect
from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.data.findings import Mask
from jagsflow.data.notation.cells import distinct
from jagsflow.data.notation.names import name_words
from jagsflow.data.notation.numerals import BLANKS, tidy
from jagsflow.data.notation.results import read_notation
from jagsflow.data.notation.units import is_unit

_UNIT = re.compile(
    r"(?:result|resultmeasuremeasure|measure|report)?(?:units?|uom)(?:code)?|einheit"
)
# Sharing one of these words ties no two columns together: Lab Flag is not about Lab ID.
_GENERIC = {
    "column",
    "lab",
    "data",
    "result",
    "measure",
    "sample",
    "detect",
    "detection",
    "is",
    "d",
}
_ANALYTE = re.compile(
    r"(?:analyte|param(?:eter|ètre)?|compound|chemical|constituent|characteristic|determinand"
    r"|substance|pollutant|contaminant)s?(?:name|code)?"
)


def strata(table: pd.DataFrame, used: Collection[str]) -> dict[str, NDArray[np.object_]]:
    """The unused columns that tell kinds of result apart, such as analytes."""
    analytes = [other for other in table.columns if is_named(other, "", _ANALYTE)]
    return {
        other: np.where(table[other].isna(), "not stated", table[other].to_numpy(dtype=object))
        for other in [*table.attrs.get("strata", ()), *analytes]
        if other in table and other not in used
    }


def lone_captions(table: pd.DataFrame, blank: Mask) -> Mask:
    """The `blank` rows that hold one text, unlike its column's labels: `Well A` among S1, S2."""
    filled = table.notna().to_numpy()
    lone, found = blank & (filled.sum(axis=1) == 1), np.zeros(len(table), dtype=bool)
    for place in np.flatnonzero(filled[lone].any(axis=0)):
        labels, rows = table.iloc[:, place], lone & filled[:, place]
        if labels.dtype.kind == "O" and not blank.all():
            shapes = labels.astype(object).map(_shape)
            usual = {*shapes[~blank & filled[:, place]], "code"}
            # A label that comes again is a group of samples, none of them detected.
            found |= rows & ~(shapes.isin(usual) | labels.duplicated(keep=False)).to_numpy()
    return found


def _shape(label: object) -> str:
    text = str(label).strip()
    if re.search(r"\d", text):
        return "numbered phrase" if " " in text else "code"
    return "phrase" if " " in text or text.endswith(":") else "word"


def unit_columns(
    names: Sequence[str], table: pd.DataFrame, used: Collection[str]
) -> list[NDArray[np.object_]]:
    """Each row's unit, from the columns named for units, or else the only one that holds them."""
    unused = [other for other in table.columns if other not in used]
    named = [other for other in unused if any(is_named(other, name, _UNIT) for name in names)]
    if not named:
        holding = [other for other in unused if _holds_units(table[other])]
        # "Flow unit" is not the response's, but "Unité" is.
        if len(holding) == 1 and re.fullmatch(r"(?i)uni.*|[^\W_]+|column_\d+", holding[0]):
            named = [each for each in holding if not describes_another(each, names[0], table)]
    found = []
    for other in named:
        places, cells = distinct(other, table[other].to_numpy())
        units = [tidy(str(cell)) for cell in cells]
        # A "unit" may as well be a machine or a rock formation.
        if any(map(is_unit, units)) or other in table.attrs.get("unit_columns", ()):
            stated = ["" if unit.lower() in BLANKS else unit for unit in units]
            found.append(np.array(stated, dtype=object)[places])
    return found


def _holds_units(column: pd.Series) -> bool:
    texts = [text for text in few_texts(column) if text.lower() not in BLANKS]
    return all(map(is_unit, texts)) and any("/" in text or text[:2] == "pp" for text in texts)


def is_named(other: str, name: str, pattern: str | re.Pattern[str]) -> bool:
    """Whether `other` is the pattern, alone or joined to the first words of `name`."""
    squashed, words = "".join(name_words(other)), name_words(name)
    stems = ["".join(words[:length]) for length in range(len(words) + 1)]
    rests = {squashed.removeprefix(stem) for stem in stems}
    rests |= {squashed.removesuffix(stem) for stem in stems}
    return any(re.fullmatch(pattern, rest) for rest in rests)


def few_texts(column: pd.Series) -> set[str]:
    """The distinct cells of a column of a few codes or units; none for any other column."""
    if column.dtype.kind != "O":
        return set()
    try:
        cells = column.unique()
    except TypeError:  # lists, say, in a column that the formula never uses
        return set()
    return set() if len(cells) > 50 else {"" if pd.isna(c) is True else tidy(str(c)) for c in cells}


def describes_another(other: str, name: str, table: pd.DataFrame) -> bool:
    """Whether, in a table of several analytes, `other` goes with a result that is not `name`."""
    names, words = list(table.columns), name_words(other)
    results = [each == name or _holds_results(table[each]) for each in names]
    rivals = [each for each in compress(names, results) if each != other]
    stems = {word for each in rivals for word in name_words(each)[:1]}
    if (stems - {*name_words(name), *_GENERIC}) & {*words[:1], *words[-1:]}:
        return True
    # Pb, Q, Zn, Q: each of the like-named columns goes with the result on one side of it.
    alike = [n for n, each in enumerate(names) if _letters(each) == _letters(other)]
    if not any(results[alike[0] + 1 : alike[-1]]):
        return False
    lead = any(results[alike[-1] + 1 :][:1]) and not any(results[: alike[0]][-1:])
    return names.index(other) not in alike[bisect(alike, names.index(name)) - lead :][:1]


def _letters(name: str) -> str:
    return re.sub(r"[\W\d_]", "", name)


def _holds_results(column: pd.Series) -> bool:
    top = column.dropna().head(20)
    if top.dtype.kind in "iu":  # but not serial numbers or 0/1 flags
        return bool(top.gt(1).any()) and not top.diff().iloc[1:].eq(1).all()
    return any(read_notation(str(cell)).numerals and not str(cell)[0].isalpha() for cell in top)
