"""The limit that future values stay under, with or without retesting.

With flat priors this is the classical simultaneous prediction limit (Davis and McNichols 1987).
"""

import re
from typing import Any

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats
from jagsflow.core.checks import whole_number
from jagsflow.core.errors import ModelError, count
from jagsflow.core.notes import Note
from jagsflow.results.high_levels import sampled_on, too_few
from jagsflow.results.inference import Inference, Sample
from jagsflow.results.subsets import Subset, subsets
from jagsflow.results.summary import LEVEL, Table, check_level

_RETEST = re.compile(r"\s*(\d{1,2})[- ]of[- ](\d{1,2})\s*")
_ENOUGH_DRAWS = 400  # effective ones, among those in which the limit is passed
_FEWEST_DRAWS = 40
_DOUBLINGS = 60


def prediction_limit(
    fit: Inference,
    future: int = 1,
    retest: str | None = None,
    level: float = LEVEL,
    at: Any = None,
) -> Table:
    """The `limit` for all fitted rows, or for each of `at`."""
    spec, level = fit.specification("prediction_limit"), check_level(level)
    plan, where = read_plan(future, retest), subsets(spec, at)
    chosen = where.each[: 1 if at is None else None]

    def solve(fit: Inference) -> tuple[list[float], float]:
        sample, found = fit.sample_for(0.03 * np.log10(2 / (1 - level))), []
        for each in chosen:
            # A bound holds at every edge, and rows above their limits have none.
            samples = fit.edges if each.below else [sample]
            found.append(
                (np.inf, np.inf)
                if each.above
                else max(_limit(s, each, plan, level) for s in samples)
            )
        return [limit for limit, _ in found], min(draws for _, draws in found)

    values, effective = solve(fit)
    if effective < _ENOUGH_DRAWS:
        longer = sampled_on(fit, 2 * len(fit.draws) * _ENOUGH_DRAWS / effective)
        values, effective = (values, effective) if longer is fit else solve(longer)
    if effective < _FEWEST_DRAWS:
        raise too_few(level, effective)
    note = Note(
        f"The upper prediction limit (UPL) is for {occasions(future, retest)}, at "
        f"{100 * level:.10g}%."
    )
    keys = [(each.label,) for each in chosen]
    return Table(("where",), keys, ["limit"], np.array(values)[:, None], notes=[note, *where.notes])


def occasions(future: int, retest: str | None) -> str:
    if retest:
        return f"{count(future, 'future occasion')} of {retest.strip()} retesting"
    return "the next value" if future == 1 else f"all of the next {future:,} values"


def read_plan(future: int, retest: str | None) -> tuple[int, int, int]:
    """The occasions. Each passes if this many values, of that many, are under the limit."""
    future = whole_number("future", future)
    if retest is None:
        return future, 1, 1
    if not (match := _RETEST.fullmatch(str(retest))) or not 0 < int(match[1]) <= int(match[2]):
        raise ModelError(f"retest is a plan such as '1-of-2' or '1-of-3', not {retest!r}.")
    return future, int(match[1]), int(match[2])


def _limit(
    sample: Sample, subset: Subset, plan: tuple[int, ...], level: float
) -> tuple[float, float]:
    """The limit, and the effective number of random draws that its risk is spread over."""
    from scipy.optimize import brentq

    (future, needed, tests), support = plan, sample.parts[0].spec.family.support
    distributions = [subset.distribution(part) for part in sample.parts]
    size = sum(map(len, distributions))
    weights = np.full(size, 1 / size) if sample.weights is None else sample.weights

    def risks(limit: float) -> Floats:
        above = np.concatenate([each.probability(limit, above=True) for each in distributions])
        with np.errstate(divide="ignore"):
            fails = special.betainc(tests - needed + 1, needed, above)
            return -np.expm1(future * np.log1p(-fails)) * weights

    def excess(limit: float) -> float:
        return float(np.log(risks(limit).sum() + 1e-300) - np.log1p(-level))

    some = distributions[0][:: max(1, len(distributions[0]) // 50)]
    finite = [q[np.isfinite(q)] for q in (some.quantile(0.9), some.quantile(0.9999))]
    top = np.median(finite[1]) if len(finite[1]) else 0
    step = max(
        top - np.median(finite[0]) if len(finite[0]) else 1, 1e-9 * abs(top), support.discrete
    )
    steps = step * 2.0 ** np.arange(_DOUBLINGS)
    low = next((top - each for each in steps if excess(top - each) > 0), -np.inf)
    high = next((top + each for each in steps if excess(top + each) <= 0), np.inf)
    if np.isinf([low, high]).any():
        return float(support.from_working(low if np.isinf(low) else high)), np.inf
    limit = brentq(excess, low, high, xtol=0.2 if support.discrete else 1e-5 * step)
    limit = round(limit) if support.discrete else limit
    shares = risks(limit)
    on_grid = all(part.weights is not None for part in sample.parts) or subset.below
    effective = np.inf if on_grid or not shares.any() else shares.sum() ** 2 / (shares @ shares)
    return float(support.from_working(limit)), effective
