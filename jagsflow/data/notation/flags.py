"""Columns that say which rows are censored: yes/no flags, Stan's codes, qualifiers, status."""

import re
from collections.abc import Mapping
from numbers import Real

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import listing
from jagsflow.data.findings import Findings
from jagsflow.data.notation.cells import distinct
from jagsflow.data.notation.numerals import BLANKS, tidy
from jagsflow.data.notation.results import KNOWN_CODES, Kind, read_codes

_YES = ["1", "true", "t", "yes", "y", "wahr", "ja", "vrai", "oui", "x", "✓", "✔"]
_NO = ["0", "false", "f", "no", "n", "falsch", "nein", "faux", "non"]
YES_NO = dict.fromkeys(_YES, 1) | dict.fromkeys(_NO, 0)
CENS = {"-1": -1, "left": -1, "0": 0, "none": 0, "1": 1, "right": 1}
STATUS = YES_NO | {"2": 2}

# The EPA Contract Laboratory Program's remarks on a detected value. They count only in a column
# of qualifiers: inside a cell, B12 is a name and 5 d is five days.
_CLP = re.compile(r"(?<![^;,/|() ])(?:j?[bdenp]|[bdenp]j|c|\*)(?![^;,/|() ])", re.IGNORECASE)


def word(cell: object) -> str:
    """One spelling for 1, 1.0, True and "1.0", and for "Yes" and " yes"."""
    if isinstance(cell, Real | np.bool_):
        return f"{float(cell) + 0:.15g}"
    text = tidy(str(cell)).lower()
    return text.removesuffix(".0").removesuffix(",0")


def read_flag(name: str, column: pd.Series, findings: Findings, is_left: bool = False) -> Floats:
    """1 for yes, 0 for no and NaN for a blank."""
    codes = YES_NO | dict.fromkeys(["<", "u", "nd", "bdl"] if is_left else [], 1)
    remedy = f'Use TRUE/FALSE, yes/no or 1/0, or name the mark, as in {name} == "*".'
    return _decode(name, column, findings, codes, remedy)


def read_cens(name: str, column: pd.Series, findings: Findings) -> Floats:
    """-1 for left-censored, 0 for exact, 1 for right-censored and NaN for a blank."""
    remedy = "Use -1 (left), 0 (exact) or 1 (right). For intervals, use interval(lower, upper)."
    return _decode(name, column, findings, CENS, remedy)


def read_status(name: str, column: pd.Series, findings: Findings) -> tuple[Floats, str]:
    """1 for an event, 0 for a censored time and NaN for a blank; and how "censored" is coded."""
    remedy = f"Use 0/1, FALSE/TRUE or 1/2, or name the event's code, as in {name} == 2."
    status = _decode(name, column, findings, STATUS, remedy)
    if not (status == 2).any():
        return status, "0 or FALSE"
    # With 0, 1 and 2 together no row's meaning is known, so all are refused.
    mixed = ~np.isnan(status) & (status == 0).any()
    findings.refuse(mixed, f"{name} mixes the codes 0, 1 and 2", remedy)
    return status - 1, "1"


def qualifier_kind(text: str) -> Kind:
    """What one cell of a column of qualifiers says."""
    kind = read_codes(text)
    return read_codes(_CLP.sub("J", tidy(text))) if kind is Kind.UNREADABLE else kind


def read_qualifiers(name: str, column: pd.Series, findings: Findings) -> np.ndarray:
    """Each row's `Kind` according to its lab qualifiers."""
    source = column.to_numpy()
    places, cells = distinct(name, source)
    kinds = np.array([qualifier_kind(str(cell)) for cell in cells], dtype=np.int8)[places]
    remarked = np.array([_CLP.search(tidy(str(cell))) is not None for cell in cells])[places]
    remarked &= kinds == Kind.MEASURED
    codes = listing(pd.unique(source[remarked]))
    findings.note(remarked, f"read as measured although {name} has a lab's remark, among {codes}")
    findings.refuse(
        kinds == Kind.UNREADABLE,
        f"{name} has an unknown or contradictory qualifier",
        f"Replace it with the one that has its meaning: {KNOWN_CODES}.",
        source,
    )
    return kinds


def _decode(
    name: str, column: pd.Series, findings: Findings, codes: Mapping[str, int], remedy: str
) -> Floats:
    source = column.to_numpy()
    places, cells = distinct(name, source)
    words = [word(cell) for cell in cells]
    unknown = np.array([each not in codes and each not in BLANKS for each in words])
    findings.refuse(unknown[places], f"{name} has an unknown flag", remedy, source)
    return np.array([codes.get(each, np.nan) for each in words])[places]
