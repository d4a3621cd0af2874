"""Survival curves, and the mean time survived up to a horizon."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jagsflow.core import limits
from jagsflow.core.arrays import Floats, spaced
from jagsflow.core.errors import Caution, ModelError, Note, listing
from jagsflow.families.base import Family
from jagsflow.model.specification import Specification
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


def survival(fit: Inference, times: Any, at: Any = None, level: float = LEVEL) -> Table:
    """The table of `Fit.survival`."""
    spec = fit.specification("survival")
    times = read_times(times, spec.family)
    where = subsets(spec, at)
    limits.check_stored(len(times) * len(fit.draws), "Ask for fewer times at once.")
    shares = [share_above(spec.family, time, time) for time in times]
    table = _intervals(fit.table(where, shares, check_level(level), name="time"))
    return replace(table, notes=[*table.notes, *extrapolation(spec, where.each, times)])


def restricted_mean(fit: Inference, horizon: float, at: Any = None, level: float = LEVEL) -> Table:
    """The table of `Fit.restricted_mean`."""
    spec = fit.specification("restricted_mean")
    area, where = time_survived(horizon, spec.family), replace(subsets(spec, at), nested=True)
    table = _intervals(fit.table(where, [area], check_level(level)))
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
