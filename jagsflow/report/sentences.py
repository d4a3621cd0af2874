"""What is the mean, how high could it be, and are we over the limit? In plain words."""

from collections.abc import Iterator

import numpy as np

from jagsflow.core.errors import listing
from jagsflow.posterior.subsets import OVERALL
from jagsflow.report import wording
from jagsflow.report.answer import Answer
from jagsflow.report.wording import percent, shown, span
from jagsflow.results.effects import TREND
from jagsflow.results.estimates import MODEL


def sentences(answer: Answer) -> list[str]:
    """The answer, most important first."""
    found, judged = [], answer.threshold is not None
    for name in answer.headlines:
        found.append(_size(answer, name))
        found += _verdicts(answer, name) if judged else []
    return [*found, *(_exceedance(answer) if judged else []), *_trends(answer)]


def _size(answer: Answer, name: str) -> str:
    spec, row, level = answer.spec, answer.overall(name), wording.level(answer.question.level)
    subject = f"The {wording.name(name)}" + (", which 1 value in 20 exceeds," * (name == "p95"))
    if name == answer.headlines[0]:
        scope = "Overall, the" if spec.layout.is_regression else "The"
        subject = f"{scope} {name} of {wording.subject(spec)}"
    show, method = shown(name, row), row.get("method", MODEL)
    estimate, lower, upper, ucl, lcl = (
        show(row[k]) for k in ("estimate", "lower", "upper", "ucl", "lcl")
    )
    limit = f"({level} upper limit{'' if method == MODEL else f', by {method}'})"
    if row["estimate"] == np.inf:
        return f"{subject} has no finite estimate in the {spec.family.name} family."
    if np.isnan(row["estimate"]):
        if np.isfinite(row["ucl"]):
            return f"{subject} is at most {answer.amount(ucl)} {limit}."
        floor = f" is at least {answer.amount(lcl)} ({level} lower limit), and"
        floor *= row["lcl"] > spec.family.support.floor
        return f"{subject}{floor} has no upper limit in these data."
    interval = f"{lower} to {upper}" if np.isfinite(row["upper"]) else f"from {lower} up"
    reach = f"could be as high as {answer.amount(ucl)} {limit}"
    if spec.is_survival:
        reach = f"could be as short as {answer.amount(lcl)} ({level} lower limit)"
    elif not np.isfinite(row["ucl"]):
        reach = "has no finite upper limit"
    return (
        f"{subject} is about {answer.amount(estimate)} ({level} interval {interval}) and {reach}."
    )


def _verdicts(answer: Answer, name: str) -> Iterator[str]:
    verdicts, subject = answer.verdicts(name), f"the {wording.name(name)}"
    overall, chance = verdicts.pop(OVERALL), answer.overall(name)["prob_above"]
    differ = set(verdicts.values()) - {overall}
    limit = f"the threshold of {answer.amount(wording.given(answer.threshold or 0))}"
    whole = f"{subject} of all rows together" if differ else subject
    firm = f"If the fit holds, {whole}" if answer.doubted(name) else whole.capitalize()
    opening = f"{firm} is {overall} {limit}"
    if overall == "undecided":
        opening = f"The data do not settle whether {whole} is above {limit}"
    yield opening + (
        "." if np.isnan(chance) else f": the probability that it is above is {percent(chance)}."
    )
    if differ:  # an overall verdict must not hide a level with another
        levels = {word: [k for k, v in verdicts.items() if v == word] for word in wording.VERDICTS}
        parts = [f"{word} for {listing(names, 5)}" for word, names in levels.items() if names]
        yield f"Level by level, {subject} is {'; '.join(parts)}."


def _exceedance(answer: Answer) -> Iterator[str]:
    row, level = answer.overall("exceedance"), wording.level(answer.question.level)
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


def _trends(answer: Answer) -> Iterator[str]:
    for (term,) in answer.effects.keys:
        if (row := answer.effects.row(term))["measure"] == TREND:
            change, low, high = (f"{row[k]:+.1f}%" for k in ("estimate", "lower", "upper"))
            level = wording.level(answer.question.level)
            yield f"The trend with {term} is {change} a year ({level} interval {low} to {high})."
