"""Reasons to doubt that the family suits the data."""

from collections.abc import Iterator

import numpy as np

from jagsflow.core.errors import Caution, Note, count
from jagsflow.core.weights import weighted_mean
from jagsflow.model.specification import Specification
from jagsflow.report import wording
from jagsflow.report.wording import number, percent, span
from jagsflow.results.inference import Inference
from jagsflow.results.subsets import OVERALL, subsets
from jagsflow.results.summary import Table

_MOSTLY_CENSORED = 0.8  # past which even a high percentile may lie among the limits
_MUCH_BELOW_ZERO = 0.1  # enough to move a mean or a verdict
_MOST_CASES = 3  # that a caution spells out
_ENOUGH_DRAWS = 1000  # for a median


def below_zero(fit: Inference) -> list[Caution]:
    """If the data are all positive and much of the model is not."""
    spec = fit.draws.spec
    family, values = spec.family, spec.response
    if family.support.floor == 0 or spec.all_censored:
        return []
    if (values.upper <= 0).any() or (values.lower[~values.left] < 0).any():
        return []
    overall, parts = subsets(spec).each[0], fit.drawn.spaced(_ENOUGH_DRAWS)
    share = np.median(np.concatenate([overall.distribution(p).probability(0) for p in parts]))
    text = (
        f"Every value and limit is positive, but the {family.name} model puts {percent(share)} of "
        "values below 0. If they cannot be negative, do not rely on its estimates or verdicts: "
        "use a positive family, such as the lognormal."
    )
    return [Caution(text, "below zero")] if share > _MUCH_BELOW_ZERO else []


def disagreements(table: Table, spec: Specification) -> Iterator[Caution]:
    """From the table of `Fit.kaplan_meier`."""
    family, cases = spec.family, []
    for key, row in table.items():
        if row["disagrees"] and np.isfinite(row["model"]):
            free = span(row["least"], row["most"], floor=family.support.floor)
            what = wording.name(key[-1]) + f" for {key[0]}" * (key[:-1] not in [(), (OVERALL,)])
            cases.append(f"the {what} ({free} against the model's {number(row['model'])})")
    if cases:
        more = " and more" * (len(cases) > _MOST_CASES)
        yield Caution(
            f"{table.text['method'][0]}, which assumes no family, disagrees with the model on "
            f"{' and '.join(cases[:_MOST_CASES])}{more}. A few extreme values or a poor fit of "
            f"the {family.name} can do that. Look at the plots, and compare families, before "
            "relying on either.",
            "disagreement",
        )


def mostly_censored(spec: Specification, threshold: float | None) -> list[Note]:
    """If the data can check little of the family's shape. That matters to a threshold there."""
    values, what = spec.response, "values are beyond a limit, so estimates in that range"
    is_hidden = values.left | values.right
    if threshold is not None:
        is_hidden &= (values.lower < threshold) & (threshold < values.upper)
    if (share := weighted_mean(is_hidden, spec.weights)) <= _MOSTLY_CENSORED or spec.all_censored:
        return []
    if spec.is_survival:
        what = "times are censored, so estimates past the end of follow-up"
    text = (
        f"{percent(float(share)).capitalize()} of the {what} rest on the {spec.family.name} shape."
    )
    advice = "The threshold lies there. Compare families (--family auto) before trusting a verdict."
    return [Note(text) if threshold is None else Caution(f"{text} {advice}", "mostly censored")]


def too_few_measured(spec: Specification) -> list[Caution]:
    """If every known value is spent on a coefficient, so that only limits show the spread.

    With a few more, the prior still moves an upper limit, but that limit is then plainly wide.
    """
    values, scales = spec.response, spec.layout.scales
    if spec.all_censored or not scales or not spec.stated[scales[0]].prior.default:
        return []
    known = spec.weights @ (values.exact | values.interval)
    if known > spec.layout.width or (values.left.any() and values.right.any()):
        return []
    text = (
        f"With only {count(known, 'event' if spec.is_survival else 'measured value')}, the spread "
        "and the limits rest on the default prior. Get more data, or state a prior of your own."
    )
    return [Caution(text, "prior")]
