"""Rows that hold numbers but are no samples: totals, averages, limits and standards."""

import re
from collections import Counter
from itertools import takewhile

from jagsflow.core.errors import DataError
from jagsflow.data.tables.grid import Row
from jagsflow.data.tables.rows import filled_texts, first_text, is_value

_GROUP_SUMMARY = re.compile(r"(?:sub-?total|average|(?:geo|geometric )?mean|mittelwert|moyenne):?")
_LAST_SUMMARY = re.compile(
    r"(?:(?:grand )?totals?|sum|summe|gesamt|median|(?:min|max)(?:imum)?|count"
    r"|std?\.? ?dev\.?|standard deviation):?"
)
# Alone, these could be nitrogen, South Dakota and selenium.
_MINOR_SUMMARY = re.compile(r"(?:n|sd|se|cv|rsd|gm|gsd|range|p95|(?:95 ?% ?)?ucl):?")
_REFERENCE = re.compile(
    r"(?!below|above|under|over|less|not?\b)(?:[a-z.]+[ -]){0,4}"
    r"(?:(?:detection|reporting|quanti[a-z]+ion|regulatory|permit|exposure) limit"
    r"|limit of (?:detection|reporting|quanti[a-z]+ion)"
    r"|(?:water|quality) (?:standard|criteri[a-z]+)"
    r"|(?:action|screening|contaminant) level|guideline(?: value)?)s?(?: ?\(.*\))?:?"
)
# These could also be the code of a site.
_SHORT_REFERENCE = re.compile(r"(?:m?[dr]l|lo[dqr]|pql|(?:epa )?mcl)(?: ?\(.*\))?:?")


def find_references(name: str, body: dict[int, Row]) -> list[int]:
    """The rows that give a detection limit or a standard for the columns."""
    labels = {number: first_text(row).lower() for number, row in body.items()}
    times = Counter(labels.values())

    def labelled(wanted: set[str]) -> set[int]:
        return {
            n for n, label in labels.items() if label in wanted and len(filled_texts(body[n])) > 1
        }

    sure = labelled(set(filter(_REFERENCE.fullmatch, times)))
    short = labelled(
        {label for label in filter(_SHORT_REFERENCE.fullmatch, times) if times[label] == 1}
    )
    _refuse_if_like_samples(name, body, short, "a limit or standard")
    return sorted(sure | short)


def find_summaries(name: str, body: dict[int, Row]) -> list[int]:
    """A total or an average must never be fitted as a sample."""
    labels = {number: first_text(row).lower() for number, row in body.items()}
    times = Counter(labels.values())
    repeating = {label for label in times if _GROUP_SUMMARY.fullmatch(label)}
    repeating = {label for label in repeating if 3 * times[label] <= len(labels)}
    summaries = {number for number, label in labels.items() if label in repeating}

    def may_close(number: int) -> bool:
        label = labels[number]
        is_fraction = label == "total" and "dissolved" in times  # of a water sample
        is_named = _LAST_SUMMARY.fullmatch(label) or _MINOR_SUMMARY.fullmatch(label)
        return number in summaries or bool(is_named and times[label] == 1 and not is_fraction)

    closing = list(takewhile(may_close, reversed(labels)))
    if not all(_MINOR_SUMMARY.fullmatch(labels[number]) for number in closing):
        summaries.update(closing)
    _refuse_if_like_samples(name, body, summaries, "a summary of other rows")
    return sorted(summaries)


def _refuse_if_like_samples(name: str, body: dict[int, Row], numbers: set[int], what: str) -> None:
    others = (row for number, row in body.items() if number not in numbers)
    sample = next((row for row in others if any(map(is_value, row))), [])
    for number in sorted(numbers):
        row = body[number]
        if len(filled_texts(row)) >= len(filled_texts(sample)) and not is_value(first_text(sample)):
            raise DataError(
                f"Row {number} of {name}, labelled {first_text(row)!r}, may be {what}. "
                "Delete it if it is, and give it another label if it is a sample."
            )
