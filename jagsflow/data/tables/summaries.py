"""Rows that hold numbers but are no samples: totals, averages, limits and standards."""

import re
from collections import Counter
from itertools import takewhile

import numpy as np

from jagsflow.core.errors import DataError
from jagsflow.data.findings import Mask
from jagsflow.data.tables.grid import Grid, filled_texts, first_text, is_value

_GROUP_SUMMARY = re.compile(r"(?:sub-?total|average|(?:geo|geometric )?mean|mittelwert|moyenne):?")
_LAST_SUMMARY = re.compile(
    r"(?:(?:grand )?totals?|sum|summe|gesamt|median|(?:min|max)(?:imum)?|count"
    r"|std?\.? ?dev\.?|standard deviation):?"
)
# Alone, these could be nitrogen, South Dakota and selenium.
_MINOR_SUMMARY = re.compile(r"(?:n|sd|se|cv|rsd|gm|gsd|range|p95|(?:95 ?% ?)?ucl):?")
_ANY_SUMMARY = re.compile(
    "|".join(each.pattern for each in (_GROUP_SUMMARY, _LAST_SUMMARY, _MINOR_SUMMARY))
    + "|dissolved"
)
_REFERENCE = re.compile(
    r"(?!below|above|under|over|less|not?\b)(?:[a-z.]+[ -]){0,4}"
    r"(?:(?:detection|reporting|quanti[a-z]+ion|regulatory|permit|exposure) limit"
    r"|limit of (?:detection|reporting|quanti[a-z]+ion)"
    r"|(?:water|quality) (?:standard|criteri[a-z]+)"
    r"|(?:action|screening|contaminant) level|guideline(?: value)?)s?(?: ?\(.*\))?:?"
)
# These could also be the code of a site.
_SHORT_REFERENCE = re.compile(r"(?:m?[dr]l|lo[dqr]|pql|(?:epa )?mcl)(?: ?\(.*\))?:?")


def find_references(grid: Grid, body: Mask) -> list[int]:
    """The rows that give a detection limit or a standard for the columns."""

    def labelled(form: re.Pattern[str]) -> dict[int, str]:
        found = _labels(grid, body, form)
        return {n: label for n, label in found.items() if len(filled_texts(grid.row(n))) > 1}

    short = labelled(_SHORT_REFERENCE)
    times = Counter(short.values())
    lone = {number for number, label in short.items() if times[label] == 1}
    _refuse_if_like_samples(grid, body, lone, "a limit or standard")
    return sorted(labelled(_REFERENCE).keys() | lone)


def find_summaries(grid: Grid, body: Mask) -> list[int]:
    """A total or an average must never be fitted as a sample."""
    labels = _labels(grid, body, _ANY_SUMMARY)
    times, rows = Counter(labels.values()), body.sum()
    summaries = {
        number
        for number, label in labels.items()
        if _GROUP_SUMMARY.fullmatch(label) and 3 * times[label] <= rows
    }

    def may_close(number: int) -> bool:
        label = labels.get(number, "")
        is_fraction = label == "total" and "dissolved" in times  # of a water sample
        is_named = _LAST_SUMMARY.fullmatch(label) or _MINOR_SUMMARY.fullmatch(label)
        return number in summaries or bool(is_named and times[label] == 1 and not is_fraction)

    closing = list(takewhile(may_close, map(int, np.flatnonzero(body)[::-1])))
    if not all(_MINOR_SUMMARY.fullmatch(labels[number]) for number in closing):
        summaries.update(closing)
    _refuse_if_like_samples(grid, body, summaries, "a summary of other rows")
    return sorted(summaries)


def _labels(grid: Grid, body: Mask, form: re.Pattern[str]) -> dict[int, str]:
    numbers = np.flatnonzero(body & grid.labelled(form.fullmatch)).tolist()
    return {number: first_text([grid.cells[grid.firsts[number]]]).lower() for number in numbers}


def _refuse_if_like_samples(grid: Grid, body: Mask, numbers: set[int], what: str) -> None:
    if not numbers:
        return
    others = (
        grid.row(number) for number in map(int, np.flatnonzero(body)) if number not in numbers
    )
    sample = next((row for row in others if any(map(is_value, row))), [])
    for number in sorted(numbers):
        row = grid.row(number)
        if len(filled_texts(row)) >= len(filled_texts(sample)) and not is_value(first_text(sample)):
            raise DataError(
                f"Row {number} of {grid.name}, labelled {first_text(row)!r}, may be {what}. "
                "Delete it if it is, and give it another label if it is a sample."
            )
