"""The limit that future values stay under, with or without retesting.

With flat priors this is the classical simultaneous prediction limit (Davis and McNichols 1987).
"""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from jagsflow.core import limits
from jagsflow.core.arrays import Floats, spaced
from jagsflow.core.errors import ModelError, Note, count, whole_number
from jagsflow.core.roots import increasing_roots
from jagsflow.results.distribution import Distribution
from jagsflow.results.forecast import Forecast
from jagsflow.results.inference import Inference, Sample
from jagsflow.results.more_draws import sampled_on, too_few
from jagsflow.results.shortcuts import strata
from jagsflow.results.subsets import Subset, given_table, subsets
from jagsflow.results.summary import Table, check_level

_RETEST = re.compile(r"\s*(\d{1,2})[- ]of[- ](\d{1,2})\s*")
_ENOUGH_DRAWS = 400  # effective ones, among those in which the limit is passed
_FEWEST_DRAWS = 40  # with fewer, the risk is in doubt by over 15%
_ERROR_A_DECADE = 0.03  # of its risk, roughly: the simulation error that a lattice must undo
_GUESSING_DRAWS = 25  # for the point at which the search starts
_FAILURES, _MOST_SIMULATED = 10_000, 10_000_000  # the first is for 1% error in the risk
_PASSES = 2  # a search takes about 6 CDFs, and may cost three times what another figure does


def prediction_limit(
    fit: Inference, future: int, retest: str | None, level: float, at: Any
) -> Table:
    """The `limit` for all fitted rows, or for each of `at`."""
    spec, level = fit.specification("prediction_limit"), check_level(level)
    plan, where = read_plan(future, retest), subsets(spec, at)
    chosen = where.each[: 1 if at is None else None]
    table = pd.DataFrame(index=[0]) if at is None else given_table(at)

    def solve(fit: Inference) -> tuple[list[float], float]:
        sample, found = fit.sample_for(_ERROR_A_DECADE * np.log10(2 / (1 - level))), []
        for row, each in enumerate(chosen):
            # A bound holds at every edge, and rows above their limits have none.
            samples = fit.edges_of(each.fitted) if each.below else [sample]
            each_limit = (_limit(own, each, plan, level, table[row : row + 1]) for own in samples)
            found.append((np.inf, np.inf) if each.above else max(each_limit))
        return [limit for limit, _ in found], min(draws for _, draws in found)

    values, effective = solve(fit)
    if effective < _ENOUGH_DRAWS:
        longer = sampled_on(fit, 2 * len(fit.draws) * _ENOUGH_DRAWS / effective)
        values, effective = (values, effective) if longer is fit else solve(longer)
    if effective < _FEWEST_DRAWS:
        raise too_few(level, effective)
    what = f"{occasions(future, retest)}, at {100 * level:.10g}%"
    note = Note(f"The upper prediction limit (UPL) is for {what}.")
    keys = [(each.label,) for each in chosen]
    return Table(("where",), keys, ["limit"], np.array(values)[:, None], notes=[note, *where.notes])


def occasions(future: int, retest: str | None) -> str:
    """The plan in words."""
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


def _representatives(
    values: Distribution, weights: Floats, limit: float, may_thin: bool
) -> tuple[Distribution, Floats, np.ndarray]:
    """One draw for each stratum of the risk over `limit`, with the strata's weights and sizes."""
    if (most := values.affordable(_PASSES)) >= len(values) or not may_thin:
        return values, weights, np.ones(len(values))
    order = np.argsort(values.probability(limit, above=True))
    middles, sizes = strata(len(values), most)
    return values[order[middles]], np.add.reduceat(weights[order], sizes.cumsum() - sizes), sizes


def _deciding_scores(
    sample: Sample, row: pd.DataFrame, plan: tuple[int, ...], level: float
) -> Floats | None:
    """With serial correlation, enough for each draw that thousands in all lie past the limit."""
    if not (spec := sample.parts[0].spec).layout.series:
        return None
    draws, steps, new = sum(map(len, sample.parts)), plan[0] * plan[2], Forecast.of(spec, row)
    limits.check_stored(draws * steps, "Ask for fewer future values.")
    count = int(np.ceil(min(_FAILURES / (1 - level), _MOST_SIMULATED / steps) / draws))
    return np.vstack([new.deciding_scores(part, plan, count) for part in sample.parts])


def _limit(
    sample: Sample, subset: Subset, plan: tuple[int, ...], level: float, row: pd.DataFrame
) -> tuple[float, float]:
    """The limit, and the effective number of random draws that its risk is spread over.

    A value is over the limit with a draw's probability p, so an occasion fails with a binomial
    tail in p. The limit is where the risk that any fails, averaged over draws, is 1 - `level`.
    The values of a series are correlated, so its occasions are simulated, from the `row` on.
    """
    (future, needed, tests), support = plan, sample.parts[0].spec.family.support
    distributions = [subset.distribution(part) for part in sample.parts]
    some = distributions[0][spaced(len(distributions[0]), _GUESSING_DRAWS)]
    middle, far = (np.median(np.nan_to_num(some.quantile(each), neginf=0)) for each in (0.9, 0.999))
    deciding = _deciding_scores(sample, row, plan, level)
    parts = zip(distributions, sample.part_weights, strict=True)
    chosen, *each = zip(*(_representatives(*p, far, deciding is None) for p in parts), strict=True)
    weights, sizes = map(np.concatenate, each)

    @np.errstate(divide="ignore")
    def risks(limit: float) -> Floats:
        above = np.concatenate([each.probability(limit, above=True) for each in chosen])
        if deciding is not None:
            return (deciding > -special.ndtri(above)[:, None]).mean(axis=1) * weights
        fails = special.betainc(tests - needed + 1, needed, above)
        return -np.expm1(future * np.log1p(-fails)) * weights

    def spare(limit: Floats, _: np.ndarray) -> Floats:
        return np.log1p(-level) - np.log([risks(limit[0]).sum() + 1e-300])

    low, high = np.log1p([middle, far + 1]) if support.discrete else (middle, far)
    step = max((high - low) / np.log(100), 1e-9 * abs(high)) or 1
    (limit,) = increasing_roots(spare, np.array([high]), step, support.discrete)
    on_grid = all(part.weights is not None for part in sample.parts) or subset.below
    if on_grid or np.isinf(limit) or not (shares := risks(limit)).any():
        return float(support.from_working(limit)), np.inf
    return float(support.from_working(limit)), shares.sum() ** 2 / (shares**2 / sizes).sum()
