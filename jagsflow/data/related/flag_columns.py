"""Columns that mark censored rows: by their codes, or by the rows that they mark.

Where a sign rests on counting rows, it says how many rows short of sure it is. One short is a
caution and not a refusal, so that one more row never turns a refusal into a silent fit.
"""

from collections.abc import Iterator
from itertools import compress
from math import ceil
from typing import NamedTuple

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.data.findings import Findings, Mask
from jagsflow.data.notation import flags
from jagsflow.data.notation.cells import Distinct, read_cells
from jagsflow.data.notation.limits import is_fraction
from jagsflow.data.notation.names import flag_role, names_time, subject
from jagsflow.data.notation.results import CENSORED, LOW, Kind, mentions_non_detect, read_codes
from jagsflow.data.related.contents import Contents, is_result
from jagsflow.data.related.piles import Piles
from jagsflow.data.syntax import quote_name

_SURE = {"<", ">", "<=", ">=", "≤", "≥", "detected", "detect"}  # never results or labels


class Use(NamedTuple):
    """A way to give a flag to a response, and when it is the right one."""

    keyword: str
    argument: str
    when: str = ""


class Flag(NamedTuple):
    """A column, the rows that it censors or rejects, and how many rows `short` of sure that is."""

    name: str
    marked: Mask
    uses: list[Use]
    short: int = 0
    rejected: Mask | None = None


def by_codes(name: str, column: Distinct, contents: Contents, non_detects: int) -> Flag | None:
    """A column that holds `<`, `U` or `Not Detected`, whatever else it holds.

    `non_detects` counts those that the column `name` writes in its own cells.
    """
    kinds = [_kind(text) for text in column.cells]
    said = [text for text, kind in zip(column.cells, kinds, strict=True) if kind in CENSORED]
    if not said and Kind.ABSENT not in kinds:
        return None
    is_named = flag_role(column.name, name) not in ("", "event")
    if not said and not is_named:
        return None
    is_sure = is_named or _SURE.intersection(map(str.lower, column.cells))
    short = 0 if is_sure else _short_of_a_flag(column, set(said), contents, non_detects)
    uses = [Use("qualifier", quote_name(column.name))]
    if said and any(flags.qualifier_kind(text) is Kind.UNREADABLE for text in column.cells):
        side = "left" if _kind(said[0]) in LOW else "right"
        uses = [Use(side, flags.equals(column.name, said[0]))]
    marked = np.array([kind in CENSORED for kind in kinds])[column.places]
    rejected = np.array([kind is Kind.ABSENT for kind in kinds])[column.places]
    return Flag(column.name, marked, uses, short, rejected)


def _short_of_a_flag(column: Distinct, said: set[str], contents: Contents, non_detects: int) -> int:
    """U may be urban, and ND an analyte never found, so the other rows must be blank or plain."""
    counts = np.bincount(column.places % len(column.cells), minlength=len(column.cells))
    plain = odd = words = numbers = 0
    for text, count in zip(column.cells, counts.tolist(), strict=True):
        kind = read_codes(text)
        plain += count * (kind in (Kind.BLANK, Kind.MEASURED))
        odd += count * (kind is Kind.UNREADABLE and text not in said)
        words += count * (text in said and text.upper() not in ("U", "UJ", "K", "LT", "GT"))
        numbers += count * is_result(text)
    if words and numbers < 2 and set(contents.lab_results) - {column.name}:
        non_detects = max(non_detects, 2)  # this table writes such words among its results
    if any(map(mentions_non_detect, said)):  # among comments, any other text is plain
        plain += odd - numbers
        is_sure = plain and (3 * plain >= words or not non_detects)
        return max(numbers, 0 if is_sure else 1 + non_detects)
    if not plain:
        return 2
    return max(odd - plain, ceil(words / 3) - plain, *((numbers, non_detects) if words else (0,)))


def _kind(text: str) -> Kind:
    kind = flags.qualifier_kind(text)
    return Kind.BELOW if kind is Kind.UNREADABLE and mentions_non_detect(text) else kind


def by_copy(name: str, values: Floats, contents: Contents) -> Iterator[Flag]:
    """A column nearby with the results as the lab wrote them, `<` and all."""
    for other in contents.near(name):
        if contents.kinds[other] == "O" != contents.kinds[name] and contents.holds_results(other):
            cells = read_cells(other, contents.table[other], Findings(contents.table.index))
            same = (cells.number == values) | is_fraction(values, cells.number)
            marked = (cells.low | cells.are(Kind.ABOVE)) & same
            both = cells.are(Kind.MEASURED) & ~np.isnan(values)
            is_copy = both.any() or subject(name) <= subject(other)
            if marked.any() and is_copy and same[both].sum() >= 0.75 * both.sum():
                yield Flag(other, marked, [Use("", quote_name(other))])


def by_piles(
    name: str, values: Floats, contents: Contents, others: list[str], high: bool = False
) -> Iterator[Flag]:
    """Those of `others` whose one value marks the rows piled on a few low, or `high`, values."""
    if not others:
        return
    piles = Piles(-values if high else values)
    if not piles.anchor or (piles.is_grades and not (high and names_time(name))):
        return
    on = piles.values == piles.anchor[0]
    # At the top a study ends, or a scale does, and nothing lies beyond.
    if high and ((piles.values < piles.anchor[0]).sum() > 1 or on.sum() < 6 - 3 * names_time(name)):
        return
    found = []
    for other in _candidates(contents, others, on, ~on & ~np.isnan(values)):
        column = contents.distinct(other)
        places = column.places % len(column.cells)
        mark = int(np.bincount(places[on]).argmax())
        short, against = piles.mismatch(marked := places == mark)
        rest = np.bincount(places[~marked & ~np.isnan(values)], minlength=1)
        # A flag has one word for the rest too, which a copy of the results has not.
        short += max(int(rest.sum() - 2 * rest.max()), 0)
        if short <= 1 and rest.sum():
            test = flags.equals(other, column.cells[mark])
            use = Use("right" if high else "left", test)
            if high and names_time(name):
                use = Use("status", test.replace(" == ", " != "))
            found.append((short, against, len(column.cells), Flag(other, marked, [use], short)))
    yield from (each[3] for each in sorted(found, key=lambda each: each[:3]))


def _candidates(contents: Contents, names: list[str], on: Mask, off: Mask) -> list[str]:
    """The columns with one value on the pile that is rarer off it, judged from a few rows."""
    piled, others = (rows[:: len(rows) // 16 + 1] for rows in map(np.flatnonzero, (on, off)))
    rows = np.r_[piled, others]
    numeric = [name for name in names if contents.kinds[name] in "biuf"]
    texts = [name for name in names if name in contents.labels]
    numbers = contents.table[numeric].take(rows).to_numpy(dtype=float, na_value=np.inf)
    cells = np.column_stack([numbers, *(contents.labels[name].places[rows] for name in texts)])
    found = np.zeros(cells.shape[1], dtype=bool)
    for row in cells[: min(3, len(piled))]:
        share, share_off = (part.mean(axis=0) for part in np.split(cells == row, [len(piled)]))
        found |= (share > 0.5) & (share_off < share - 0.15)
    return list(compress([*numeric, *texts], found))
