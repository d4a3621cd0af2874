"""Results read from a series of dilutions: titres and minimum inhibitory concentrations (MICs).

A titre is the last dilution that reacts, so it is the bottom of its interval. An MIC is the first
concentration that stops growth, so it is the top of its own.
"""

import re

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Floats, Mask
from jagsflow.data.columns import Distinct
from jagsflow.data.notation.cells import Cells
from jagsflow.data.notation.results import Kind

_NEGATIVE = re.compile(r"(?i)\s*neg(ative|\.)?\s*")
# What a cell may hold beside its number: the 1: of 1:40, and the second drug of 0.5/9.5.
_BESIDE = {
    "titre": re.compile(r"(?<![\d.,])1 ?[:/] ?(?=\d)"),
    "mic": re.compile(r"(?<=\d) ?/ ?\d[\d.,]*"),
}
# How far a label may lie from its dilution: 0.007 stands for 1/128. A fine series allows less.
_MOST_ROUNDING, _MOST_STEPS = np.log(1.12), 1 / 4
_EXACT = 0.005  # to three digits, as 3.13 is for 3.125
_MOST_ORIGINS = 20  # the commonest labels, through each of which a series is tried


def respelled(function: str, column: pd.Series) -> pd.Series:
    """The column in ordinary lab notation. A negative test of a titre is a non-detect."""

    def respell(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        is_negative = function == "titre" and _NEGATIVE.fullmatch(cell)
        return "ND" if is_negative else _BESIDE[function].sub("", cell)

    if column.dtype.kind != "O":
        return column
    cells = Distinct.of(str(column.name), column).each(respell, object)
    return pd.Series(cells, dtype=object, name=column.name)


def mic_bounds(cells: Cells, step: float, strictly_below: Mask) -> tuple[Floats, Floats]:
    """Each MIC lies above its lower bound, and at or under its upper one.

    With a step of 2, `4` is (2, 4]. `<4` means a reading of 2 or less, and `>=4` one of 4 or more,
    which is above 2. Labels off the series are refused.
    """
    labels = np.array(cells.bounds())
    stated = np.isfinite(labels)
    bounds = labels.copy()
    bounds[stated] = _dilutions(labels[stated], step)
    cells.refuse(
        np.isnan(bounds).any(axis=0),
        f"is not on the other readings' series of dilutions, with a step of {step:g},",
        "Correct it, or fit each series by itself. For a gradient strip's half steps, such as 0.75 "
        "and 3, write step=2^0.5. For any other bounds, use interval(lower, upper).",
    )
    is_reading = (labels[0] == labels[1]) | (cells.are(Kind.ABOVE) & cells.closed)
    bounds[0, is_reading] /= step
    bounds[1, strictly_below] /= step
    lower, upper = np.where(cells.findings.refused, [[-np.inf], [np.inf]], bounds)
    return lower, upper


def _dilutions(labels: Floats, step: float) -> Floats:
    """The concentration that each label stands for, or NaN if it is off the series.

    The series is the powers of `step`, unless one through a common label holds more of them, as
    100, 50, 25 may, or as many and more exactly. Labels under 1 are rounded by custom, so 0.12 is
    no evidence against 0.125.
    """
    distinct, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
    commonest = np.sort(distinct[np.argsort(-counts)[:_MOST_ORIGINS]])
    origins = np.append(1, commonest[::-1])[:, None]  # the highest label is the least rounded
    with np.errstate(all="ignore"):
        nearest = origins * step ** np.round(np.log(distinct / origins) / np.log(step))
        gaps = abs(np.log(distinct / nearest))
    is_on = (gaps < min(_MOST_ROUNDING, _MOST_STEPS * np.log(step))) & (distinct > 0)
    is_exact = (gaps < _EXACT) & (distinct >= 1)
    best = np.lexsort((-(is_exact @ counts), -(is_on @ counts)))[0]
    return np.where(is_on[best], nearest[best], np.nan)[places]
