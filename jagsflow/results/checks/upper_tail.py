"""Limits that hold where the data contradict the family's upper tail, as a hot spot does.

A mean is mostly its tail, so the family's limit on it is then far too low. Chebyshev's inequality,
as ProUCL applies it to the Kaplan-Meier mean, assumes no family. It is used only to raise a limit.
"""

from bisect import bisect_left

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats
from jagsflow.core.weights import Weights, row_of_copy
from jagsflow.model.draws import Draws
from jagsflow.results.checks.nonparametric import Curve
from jagsflow.results.summary import ESTIMATE, PROBABILITY, UCL, UPPER

CHEBYSHEV, ORDER_STATISTIC = "Chebyshev", "order statistic"
_FEWEST_ROWS = 8  # with fewer, one large value widens the fit enough to hide
_UNLIKELY = 0.04  # for the largest value; the next two get a quarter and a ninth of it
_TOP = np.arange(1, 4)  # the largest values that are tested, one by one


def tail_chances(draws: Draws) -> Floats | None:
    """For each fitted row, the probability of a value above its lower bound, at a central draw.

    None where no bound on a mean follows from the data: with a value above its limit, say.
    """
    spec, seen = draws.spec, draws.spec.observations
    if spec.total_weight < _FEWEST_ROWS or spec.is_survival or seen.window or spec.all_censored:
        return None
    some = draws.thinned(200)
    effects = [each.mean(axis=0, keepdims=True) for each in some.effects]
    centre = Draws(spec, np.median(some.theta, axis=0, keepdims=True), effects)
    with np.errstate(all="ignore"):
        lower = seen.lower - (seen.lower == seen.upper) * spec.family.support.discrete
        p = centre.values(spec.layout.rows, seen=seen)
        return np.fmin(np.exp(spec.family.logsf(lower, p))[0], 1)


def contradicted(chances: Floats, weights: Weights) -> bool:
    """Whether the largest few values are too large for their number."""
    if (rows := weights.sum()) < _FEWEST_ROWS:
        return False
    order = np.argsort(chances)[: len(_TOP)]
    smallest = chances[order[row_of_copy(weights[order], _TOP - 1)]]
    p_values = special.betainc(_TOP, rows + 1 - _TOP, smallest)
    return bool((p_values * _TOP**2).min() < _UNLIKELY)


def raise_limits(
    name: str, row: Floats, curve: Curve, rows: int, level: float, mark: float | None
) -> str | None:
    """Change a quantity's row of estimates if a limit with no family is higher, and name that."""
    if name == "mean":
        return CHEBYSHEV if _raise_mean(row, curve, rows, level, mark) else None
    share = float(name[1:]) / 100 if name[0] == "p" else 0
    is_raised = share > 0.5 and _raise_percentile(row, curve, rows, share, level, mark)
    return ORDER_STATISTIC if is_raised else None


def _raise_mean(row: Floats, curve: Curve, rows: int, level: float, mark: float | None) -> bool:
    """By Cantelli's one-sided form of Chebyshev's inequality. Non-detects count in full."""
    mean = curve.upper @ curve.mass
    if not np.isfinite(mean):
        return False
    error = np.sqrt((curve.upper - mean) ** 2 @ curve.mass / (rows - 1))
    shares = np.array([level, (1 + level) / 2])
    limits = mean + error * np.sqrt(shares / (1 - shares))
    if not limits[0] > row[UCL]:
        return False
    row[ESTIMATE] = max(mean, row[ESTIMATE])
    row[[UCL, UPPER]] = np.maximum(limits, row[[UCL, UPPER]])
    if mark is not None:
        bound = error**2 / (error**2 + max(mark - mean, 0) ** 2)
        row[PROBABILITY] = max(row[PROBABILITY], min(bound, 0.5))
    return True


def _raise_percentile(
    row: Floats, curve: Curve, rows: int, share: float, level: float, mark: float | None
) -> bool:
    """By the binomial bound, if the data's own percentile is over the family's limit."""
    if not curve.quantile(share)[0] > row[UCL]:
        return False
    for column, wanted in [(UCL, level), (UPPER, (1 + level) / 2)]:
        # The least rank whose value is that likely to be over the percentile.
        rank = 1 + bisect_left(range(rows), wanted, key=lambda k: _binomial_cdf(k, rows, share))
        row[column] = max(row[column], curve.quantile(rank / rows)[1] if rank <= rows else np.inf)
    row[ESTIMATE] = curve.quantile(share)[1]
    if mark is not None:
        over = round(rows * curve.exceedance(mark)[1])
        row[PROBABILITY] = max(row[PROBABILITY], min(_binomial_cdf(over, rows, 1 - share), 0.5))
    return True


def _binomial_cdf(k: int, trials: int, chance: float) -> float:
    """SciPy's `bdtr` overflows past 2^31 trials."""
    return float(special.betaincc(k + 1, trials - k, chance)) if k < trials else 1.0
