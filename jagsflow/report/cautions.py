"""Reasons to doubt that the family suits the data."""

from collections.abc import Iterator

import numpy as np

from jagsflow.core.errors import Caution
from jagsflow.model.specification import Specification
from jagsflow.report import wording
from jagsflow.report.wording import number, percent, span
from jagsflow.results.inference import Inference
from jagsflow.results.subsets import subsets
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
            model = number(row["model"])
            cases.append(f"the {wording.figure(key)} ({free} against the model's {model})")
    if cases:
        more = " and more" * (len(cases) > _MOST_CASES)
        yield Caution(
            f"{table.text['method'][0]}, which assumes no family, disagrees with the model on "
            f"{' and '.join(cases[:_MOST_CASES])}{more}. A few extreme values or a poor fit of "
            f"the {family.name} can do that. Look at the plots, and compare families, before "
            "relying on either.",
            "disagreement",
        )


def mostly_censored(spec: Specification) -> Iterator[Caution]:
    """If the data can check little of the family's shape."""
    beyond = spec.weights @ (spec.response.left | spec.response.right) / spec.total_weight
    if beyond > _MOSTLY_CENSORED and not spec.all_censored:
        what = "values are beyond a limit, so estimates in that range"
        if spec.is_survival:
            what = "times are censored, so estimates past the end of follow-up"
        yield Caution(
            f"{percent(beyond).capitalize()} of the {what} rest on the {spec.family.name} "
            "shape, which the data cannot check there.",
            "mostly censored",
        )
