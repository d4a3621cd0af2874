"""What is the mean, how high could it be, and are we over the limit? In plain words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jagsflow.core.errors import listing
from jagsflow.report import wording
from jagsflow.report.answer import Answer
from jagsflow.report.wording import number, percent, shown, span
from jagsflow.results.subsets import OVERALL
from jagsflow.results.summary import COLUMNS
from jagsflow.results.tables.effects import TREND
from jagsflow.results.tables.estimates import MODEL
from jagsflow.results.tables.exposure import CATEGORIES
from jagsflow.results.tables.prediction_limit import occasions

_MOST_PLACES = 3  # rows of `at` with sentences of their own; the rest are in the table


def sentences(answer: Answer) -> list[str]:
    """The answer, most important first."""
    found, judged = [], answer.threshold is not None
    for place in (chosen := places(answer)):
        for name in answer.headlines:
            found.append(_size(answer, place, name))
            if judged:
                found.append(_verdict(answer, place, name))
                found += _other_verdicts(answer, name) if place == chosen[-1] else []
        found += _exceedance(answer, place) if judged else []
        found += [*_prediction_limit(answer, place), *_exposure(answer, place)]
    return [*found, *_trends(answer)]


def places(answer: Answer) -> list[Any]:
    """What gets sentences of its own: all fitted rows, or the first few rows of `at`."""
    most = 1 if answer.question.at is None else _MOST_PLACES
    return [each.label for each in answer.where.each[:most]]


def _size(answer: Answer, place: Any, name: str) -> str:
    spec, row, level = answer.spec, answer.estimates.row(place, name), answer.question.level
    subject = f"The {wording.name(name)}" + (", which 1 value in 20 exceeds," * (name == "p95"))
    if spec.is_survival and wording.is_low(name):
        subject += f", or B{name[1:]} life,"
    if name == answer.headlines[0]:
        scope = "Overall, the" if answer.where.nested else "The"
        scope = scope if answer.question.at is None else f"At {place}, the"
        subject = f"{scope} {name} of {wording.subject(spec)}"
    show, method = shown(name, row), row.get("method", MODEL)
    estimate, lower, upper, ucl, lcl = (show(row[name]) for name in COLUMNS[:-1])
    how = "" if method == MODEL else f", by {method}"
    high, low = (f"({wording.limit(name, level, side)}{how})" for side in ("upper", "lower"))
    if row["estimate"] == np.inf:
        return f"{subject} has no finite estimate in the {spec.family.name} family."
    if np.isnan(row["estimate"]):
        if np.isfinite(row["ucl"]):
            return f"{subject} is at most {answer.amount(ucl)} {high}."
        floor = f" is at least {answer.amount(lcl)} {low}, and"
        floor *= row["lcl"] > spec.family.support.floor
        return f"{subject}{floor} has no upper limit in these data."
    interval = f"{lower} to {upper}" if np.isfinite(row["upper"]) else f"from {lower} up"
    reach = f"could be as high as {answer.amount(ucl)} {high}"
    if spec.is_survival or wording.is_low(name):
        word = "short" if spec.is_survival else "low"
        reach = f"could be as {word} as {answer.amount(lcl)} {low}"
    elif not np.isfinite(row["ucl"]):
        reach = "has no finite upper limit"
    interval = f"{wording.level(level)} interval {interval}"
    return f"{subject} is about {answer.amount(estimate)} ({interval}) and {reach}."


def _verdict(answer: Answer, place: Any, name: str) -> str:
    row, subject = answer.verdicts.row(place, name), f"the {wording.name(name)}"
    limit = f"the threshold of {answer.amount(wording.given(row['threshold']))}"
    if answer.question.at is None and len(_by_verdict(answer, name)) > 1:
        subject += " of all rows together"
    firm = f"If the fit holds, {subject}" if row["doubted"] else subject.capitalize()
    opening = f"{firm} is {row['verdict']} {limit}"
    if row["verdict"] == "undecided":
        opening = f"The data do not settle whether {subject} is above {limit}"
    if np.isnan(row["prob_above"]):
        return f"{opening}."
    if row["method"] != MODEL:  # a bound has a confidence, and no probability
        return f"{opening}, by the {row['method']}."
    return f"{opening}: the probability that it is above is {percent(row['prob_above'])}."


def _other_verdicts(answer: Answer, name: str) -> Iterator[str]:
    """A verdict that is spelt out must not hide a level or a row with another."""
    found, fitted = _by_verdict(answer, name), answer.question.at is None
    if len(found) > 1 if fitted else len(answer.where.each) > _MOST_PLACES:
        said = [OVERALL] if fitted else []
        named = {word: [k for k in labels if k not in said] for word, labels in found.items()}
        parts = [f"{word} for {listing(labels, 5)}" for word, labels in named.items() if labels]
        opening = "Level by level" if fitted else "Row by row"
        yield f"{opening}, the {wording.name(name)} is {'; '.join(parts)}."


def _by_verdict(answer: Answer, name: str) -> dict[str, list[Any]]:
    table, found = answer.verdicts, {word: list[Any]() for word in wording.VERDICTS}
    for key, word in zip(table.keys, table.text["verdict"], strict=True):
        if key[-1] == name:
            found[word].append(key[0])
    return {word: labels for word, labels in found.items() if labels}


def _exceedance(answer: Answer, place: Any) -> Iterator[str]:
    row, level = answer.estimates.row(place, "exceedance"), wording.level(answer.question.level)
    subject = "The share of single values over the threshold"
    if answer.spec.is_survival:
        subject = "The share that survives past the threshold"
    if row["upper"] < 0.001:
        yield f"{subject} is under 0.1%."
    elif not np.isnan(row["estimate"]):
        interval = span(row["lower"], row["upper"], percent)
        yield f"{subject} is {percent(row['estimate'])} ({level} interval {interval})."
    elif row["ucl"] < 1:
        yield f"{subject} is at most {100 * row['ucl']:.3g}% ({level} upper limit)."
    elif row["lcl"] > 0:
        yield f"{subject} is at least {100 * row['lcl']:.3g}% ({level} lower limit)."


def _prediction_limit(answer: Answer, place: Any) -> Iterator[str]:
    if (table := answer.tables.get("prediction_limit")) and (plan := answer.question.plan):
        limit = table.row(place)["limit"]
        yield (
            f"The {wording.level(answer.question.level)} upper prediction limit (UPL) for "
            f"{occasions(*plan)} is {answer.amount(number(limit))}."
        )


def _exposure(answer: Answer, place: Any) -> Iterator[str]:
    if table := answer.tables.get("exposure"):
        chances = [table.row(place, name)["estimate"] for name in CATEGORIES]
        yield (
            f"The likeliest AIHA exposure category is {np.argmax(chances)} "
            f"({percent(max(chances))}). The risk of overexposure, category 4, is "
            f"{percent(chances[-1])}."
        )


def _trends(answer: Answer) -> Iterator[str]:
    level = wording.level(answer.question.level)
    if table := answer.tables.get("effects"):
        for (term,), row in table.items():
            if row["measure"] == TREND:
                change, low, high = (f"{row[k]:+.1f}%" for k in ("estimate", "lower", "upper"))
                interval = f"{level} interval {low} to {high}"
                yield f"The trend with {term} is {change} a year ({interval})."
