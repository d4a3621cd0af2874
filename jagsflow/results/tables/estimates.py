"""The answers in the data's units: the mean, percentiles, and the share over a threshold."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from jagsflow.core import limits
from jagsflow.core.errors import Caution, ModelError, Note
from jagsflow.core.options import Limit
from jagsflow.model.correlation import Correlation
from jagsflow.model.specification import Specification
from jagsflow.results.checks import upper_tail
from jagsflow.results.distribution import Distribution
from jagsflow.results.inference import Inference
from jagsflow.results.quantities import in_data_units, usual, wanted
from jagsflow.results.subsets import Subsets, subsets
from jagsflow.results.summary import COLUMNS, ESTIMATE, LCL, LOWER, UCL, UPPER, Table, summarise
from jagsflow.results.tables.survival import follow_up, notes_on_cure

MODEL, BINOMIAL, BOUND = "model", "binomial", "likelihood bound"


def estimates(fit: Inference, threshold: Limit, at: Any, percentiles: Any, level: float) -> Table:
    """The table of `Fit.estimates`."""
    if found := fit._correlation:
        if threshold is not None or at is not None:
            raise ModelError(
                "Correlated variables have no predictors and no one threshold. Leave out at= and "
                "threshold=, or fit one variable, with the others as its predictors."
            )
        return _of_each_variable(fit, found, percentiles, level)
    spec = fit.specification("estimates")
    where, threshold = subsets(spec, at), in_data_units(threshold, spec)
    return by_model(fit, where, threshold, percentiles, level)


def by_model(
    fit: Inference, where: Subsets, threshold: float | None, percentiles: Any, level: float
) -> Table:
    """The estimates for these sets of rows."""
    spec = fit.draws.spec
    limits.check_stored(len(where.each) * len(fit.draws), "Give at= fewer rows at a time.")
    quantities, known = wanted(spec, threshold, percentiles), {} if where.are_given else fit._known
    if (key := (threshold, level, *(each.name for each in quantities))) not in known:
        known[key] = fit.table(where, quantities, level, threshold)
    table = deepcopy(known[key])
    means = table.values[[name == "mean" for name in table.labels]]
    if spec.is_survival:
        table.notes.append(Note(f"Times past {follow_up(spec):.10g} are extrapolated."))
    if spec.family.has_cure:
        table.notes += notes_on_cure(spec)
    elif not spec.one_sided and np.isposinf(means[:, UPPER]).any():
        table.notes.append(_infinite_mean(fit))
    table.notes += upper_tail.notes_on_tail(fit)
    return _with_bounds(table, where, spec, threshold, level) if spec.one_sided else table


def _of_each_variable(fit: Inference, found: Correlation, percentiles: Any, level: float) -> Table:
    """A block for each of the variables of `correlate`."""
    means, log_sds, _ = found.joint.split(found.parameters.theta_of(fit.run.posterior))
    values, quantities = [], usual(found.family, percentiles)
    for mean, sd in zip(means.swapaxes(0, 1), np.exp(log_sds.T), strict=True):
        p = {"eta": mean, "spread": sd[:, None]}
        own = Distribution.of(found.family, p, 0 * mean, np.ones(1))
        values += [each.of(own) for each in quantities]
    rows = summarise(np.array(values), None, level)[:, :-1]
    keys = [(name, each.name) for name in found.values for each in quantities]
    note = Note("Each variable's estimates use what the others say about its censored values.")
    return Table(("where", "quantity"), keys, COLUMNS[:-1], rows, notes=[note])


def _with_bounds(
    table: Table, where: Subsets, spec: Specification, threshold: float | None, level: float
) -> Table:
    """With the `method` of each row, if any is a bound."""
    methods = [BOUND if np.isnan(row[ESTIMATE]) else MODEL for row in table.values]
    if spec.all_censored and threshold is not None:
        places = (k for k, name in enumerate(table.labels) if name == "exceedance")
        for place, subset in zip(places, where.each, strict=True):
            own = spec if subset.fitted is None else spec.of_rows(subset.fitted)
            methods[place] = _bound_share(table.values[place], own, threshold, level)
        table.notes.append(
            Note("The share over the threshold is a binomial bound, with no family.")
        )
    return replace(table, text={} if set(methods) == {MODEL} else {"method": methods})


def _bound_share(row: Any, spec: Specification, threshold: float, level: float) -> str:
    """None of the rows whose limit is on this side of the threshold was on the other."""
    response, below = spec.response, spec.one_sided[0].below
    rows = spec.weights @ (response.upper <= threshold if below else response.lower >= threshold)
    shares = np.array([1 - level, (1 - level) / 2]) ** (1 / rows) if rows else np.zeros(2)
    row[[UCL, UPPER] if below else [LCL, LOWER]] = 1 - shares if below else shares
    return BINOMIAL


def _infinite_mean(fit: Inference) -> Note:
    """No verdict on survival times rests on their mean."""
    chance = upper_tail.chance_of_infinite_mean(fit)
    reason = "the spread is too wide for a number to hold it"
    if any(part.spec.family.name == "loglogistic" for part in fit.drawn.parts):
        reason = "a loglogistic with a shape of 1 or less has no finite mean"
    return (Note if fit.draws.spec.is_survival else Caution)(
        f"The mean is infinite with probability {max(chance, 0.025):.0%}, "
        f"because {reason}. Use the median or a percentile, or another family.",
        "infinite mean",
    )
