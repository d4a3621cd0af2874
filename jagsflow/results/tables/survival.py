"""Survival curves, the mean time survived up to a horizon, and how far follow-up bears them out."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jagsflow.core import limits
from jagsflow.core.arrays import Floats, spaced
from jagsflow.core.errors import Caution, ModelError, Note, listing
from jagsflow.core.weights import weighted_quantile
from jagsflow.families.base import Family
from jagsflow.model.specification import Specification
from jagsflow.results.checks.nonparametric import Curve
from jagsflow.results.distribution import Distribution
from jagsflow.results.inference import Inference
from jagsflow.results.mixture import Mixture, mixture_probability
from jagsflow.results.quantities import Quantity, if_wholly_censored, numbers, share_above
from jagsflow.results.subsets import EXTRAPOLATED, Subset, subsets
from jagsflow.results.summary import LEVEL, Table, check_level

RESTRICTED = "restricted_mean"
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)
_RANGE_DRAWS = 50  # enough to show where the curves move
_LONGEST_STRETCH = 12  # in log time: what lies before it is under 0.001% of the area

_END = 0.95  # the quantile of the censored times past which too few are at risk to show anything
# Of the curve's fall, in the last third of follow-up. At a constant hazard, this much means that
# about 6% of the events are still to come.
_LATE_FALL = 0.1


def survival(fit: Inference, times: Any, at: Any = None, level: float = LEVEL) -> Table:
    """The table of `Fit.survival`."""
    spec = fit.specification("survival")
    times = read_times(times, spec.family)
    where = subsets(spec, at)
    limits.check_stored(len(times) * len(fit.draws), "Ask for fewer times at once.")
    shares = [share_above(spec.family, time, time) for time in times]
    table = _intervals(fit.table(where, shares, check_level(level), None))
    table.notes += extrapolation(spec, where.each, times)
    return replace(table, names=where.key("where", "time"))


def restricted_mean(fit: Inference, horizon: float, at: Any = None, level: float = LEVEL) -> Table:
    """The table of `Fit.restricted_mean`."""
    spec = fit.specification("restricted_mean")
    area, where = time_survived(horizon, spec.family), replace(subsets(spec, at), nested=True)
    table = _intervals(fit.table(where, [area], check_level(level), None))
    note = Note(f"The restricted mean is the mean time survived up to {area.range[1]:.10g}.")
    keys = [key[:1] for key in table.keys]
    notes = [note, *table.notes, *extrapolation(spec, where.each, [area.range[1]])]
    return replace(table, names=("where",), keys=keys, notes=notes)


def extrapolation(spec: Specification, places: list[Subset], times: list[float]) -> list[Caution]:
    """If a time is past the last at which the rows of one of these places were seen."""
    end = min(follow_up(spec, each.fitted) for each in places)
    past = [f"{time:.10g}" for time in times if time > end]
    text = (
        f"Figures at {listing(past)} are extrapolated past the last observed time, {end:.10g}. "
        "They rest on the family's tail, which no data check. Quote those within follow-up."
    )
    return [Caution(text, EXTRAPOLATED)] if past else []


def follow_up(spec: Specification, rows: np.ndarray | None = None) -> float:
    """The last time that is known of these fitted rows, or else of all."""
    values = spec.response if rows is None or not len(rows) else spec.response[rows]
    return float(np.where(values.right, values.lower, values.upper).max())


def read_times(times: Any, family: Family) -> list[float]:
    """One time or several, checked."""
    if not (found := numbers("times", times)) or min(found) < family.support.floor:
        raise ModelError(f"times must hold at least one time, and none below 0, not {found!r}.")
    return found


def time_survived(horizon: Any, family: Family) -> Quantity:
    """The restricted mean, up to one time above 0."""
    first, *more = numbers("horizon", 0 if horizon is None else horizon) or [0]
    if more or first <= 0 or not family.support.on_logs:
        raise ModelError("A restricted mean needs one horizon above 0, and a family of times.")
    return Quantity(RESTRICTED, partial(_area, horizon=first), if_wholly_censored, (0, first))


def _intervals(table: Table) -> Table:
    return replace(table, columns=table.columns[:3], values=table.values[:, :3])


def _area(values: Distribution, horizon: float) -> Floats:
    """Under the curve: Gauss-Legendre's rule on the log of time, where the curve moves."""
    some, end = values[spaced(len(values), _RANGE_DRAWS)], np.log(horizon)
    high = min(end, some.quantile(1 - 1e-7).max())
    low = np.clip(some.quantile(1e-5).min(), high - _LONGEST_STRETCH, high)
    # The curve falls fastest near the median, so that gets a break of its own.
    middle = np.clip(np.median(some.quantile(0.5)), low, high)
    rule = [(low, np.exp(low)), (end, horizon - np.exp(high))]
    for start, half in [(low, (middle - low) / 2), (middle, (high - middle) / 2)]:
        nodes = start + half * (_NODES + 1)
        rule += zip(nodes, half * _WEIGHTS * np.exp(nodes), strict=True) if half else []

    def share(mixture: Mixture) -> Floats:
        return np.sum([w / horizon * mixture_probability(at, True, mixture) for at, w in rule], 0)

    return horizon * values.share_at(end, share, len(rule))


def notes_on_cure(spec: Specification) -> Iterator[Note]:
    """Why figures are infinite, and whether the data show a plateau.

    A share who are cured can be told from a long tail only if the curve levels off within follow-up
    (Maller and Zhou 1996, Survival Analysis with Long-Term Survivors). The model would find a
    plateau in any case, so the check is on Kaplan-Meier's curve.
    """
    yield Note(
        "cure_share never have the event. So the mean is infinite, as is any percentile that the "
        "others do not reach. The restricted mean is finite."
    )
    if not (censored := spec.response.right).any():
        return
    (end,) = weighted_quantile(spec.response.lower[censored], spec.weights[censored], [_END])
    curve = Curve.of(spec.response, spec.family.support.floor, spec.window, spec.weights)
    times, fall = curve.upper[curve.upper <= end], curve.mass[curve.upper <= end]
    if not len(times) or np.average(times > (times[0] + 2 * end) / 3, weights=fall) > _LATE_FALL:
        yield Caution(
            f"The curve is still falling as follow-up ends, near {end:.4g}, so the data show no "
            "plateau, and the share who are cured rests on the family. Report survival at times "
            "within follow-up, or follow up for longer.",
            "no plateau",
        )
