"""Whether a blank result is a non-detect or is missing."""

import re

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Mask
from jagsflow.data.notation.cells import Cells
from jagsflow.data.notation.limits import Limit, blanks_as_non_detects
from jagsflow.data.notation.results import Kind
from jagsflow.data.response.spelling import FLAGS, Spelling
from jagsflow.data.syntax import quote_name

_DROP = 'If they are missing, pass missing="drop" (--missing drop).'


def settle_blanks(
    spelling: Spelling, table: pd.DataFrame, cells: Cells, limit: Limit | None, drop: bool
) -> None:
    """Mark the blanks that are non-detects, note the rest, and refuse where it could be either."""
    blank, name, findings = cells.are(Kind.BLANK), cells.name, cells.findings
    if not blank.any():
        return None
    if spelling.function == "Surv":
        return findings.note(blank, f"left out because {name} or its status is blank")
    flagged = bool(spelling.terms.keys() & FLAGS)
    if limit and not flagged:
        below = blanks_as_non_detects(cells, limit.values, drop)
        what = f"{name} is blank beside what looks like a subheading or footer"
        remedy = f"Delete such rows, or write ND in {name} if they are non-detects."
        findings.refuse(_lone_captions(table, below), what, remedy)
        blank &= ~below
    elif limit and not drop:
        what = f"{name} is blank, with a limit but not flagged,"
        remedy = f"If they are non-detects, flag them. {_DROP}"
        findings.refuse(blank & ~np.isnan(limit.values), what, remedy)
    elif not flagged and not drop:
        # Blanks are missing if the column has another way to write a non-detect. One cell
        # does not show that it has.
        written, blanks = int(cells.low.sum()), int(blank.sum())
        call = f"{spelling.function or 'censored'}({quote_name(name)}, limit=...)"
        remedy = f"If they are non-detects, write {call}. {_DROP}"
        if written < min(2, blanks):
            findings.refuse(blank, f"{name} is blank", remedy)
        elif written <= blanks:
            return findings.caution(blank, f"left out because {name} is blank", remedy)
    return findings.note(blank, f"left out because {name} or its flag is blank")


def _lone_captions(table: pd.DataFrame, blank: Mask) -> Mask:
    """The `blank` rows that hold one text, unlike its column's labels: `Well A` among S1, S2."""
    if not blank.any():
        return blank
    filled = table.notna().to_numpy(copy=True)
    filled[:, table.columns.isin([f"{name} unit" for name in table.columns])] = False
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
