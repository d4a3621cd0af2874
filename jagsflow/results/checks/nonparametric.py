"""The distribution that the data give without a family: Kaplan-Meier's, or Turnbull's.

Both put probability on the innermost intervals, where rows' bounds overlap most. SciPy has only
the right-censored case, in a module too slow to load for the command line.

The model's estimates are set beside theirs.
Kaplan-Meier's curve is biased where limits or follow-up depend on the predictors, as when hotter
units fail sooner and their test ends sooner. So a disagreement is judged by the rows' own bounds,
which hold under any censoring (Peterson 1976, PNAS 73:11), and which contain that curve.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from jagsflow.core.arrays import Floats
from jagsflow.core.weights import Weights, row_of_copy, unit_weights, weighted_mean
from jagsflow.data.censored import Censored
from jagsflow.model.specification import Specification
from jagsflow.results.subsets import level_rows
from jagsflow.results.summary import Table

_TOLERANCE = 1e-7  # on the log-likelihood's distance from its maximum, for each row
_FEWEST_STEPS, _MOST_STEPS = 200, 5_000  # the masses settle slowly, but their sums quickly
_MOST_WORK = 50_000_000  # steps times distinct rows
_SLACK = 1e-9  # so that rounding does not move a quantile off an exact step

COLUMNS = "estimate", "least", "most", "model"
_MODELS_OWN = "gm", "gsd", "cure_share"
_FEWEST_BEYOND = 5  # rows, on either side of a quantile, for it to be judged
_MARGIN = 0.25  # a smaller gap changes few decisions, however many rows make it certain
# The gap that counts, in the posterior's sds. With no predictors the model's mean moves with the
# sample's, and is 1.6 sds above it in at most 3 sound samples of 100 (benchmarks/cautions.py).
_SDS, _SDS_OF_MEAN = 2, 1.6


@dataclass(frozen=True, eq=False)
class Curve:
    """Each `mass` lies between its `lower` and `upper`, and the data cannot say where."""

    method: str
    lower: Floats
    upper: Floats
    mass: Floats
    before: Floats  # for each row, the probability below its bounds
    through: Floats  # and that below or within them

    @classmethod
    def of(
        cls,
        values: Censored,
        floor: float = -np.inf,
        window: Censored | None = None,
        weights: Weights | None = None,
    ) -> Self:
        """`floor` is the least possible value. Values outside a row's `window` were not seen."""
        lower, upper, first, last = _innermost(values)
        size, method = len(lower), "Kaplan-Meier"
        weights = unit_weights(len(values)) if weights is None else weights
        start, stop = np.zeros(len(first), dtype=int), np.full(len(first), size)
        if window is not None:  # the intervals in which each row could have been seen
            start = np.minimum(np.searchsorted(upper, window.lower, "right"), first)
            stop = np.maximum(np.searchsorted(lower, window.upper, "right"), last + 1)
        if (values.exact | values.right).all() and (stop == size).all():
            mass = _product_limit(first, values.exact, start, size, weights)
        elif (values.exact | values.left).all() and not start.any():
            mass = _product_limit(size - 1 - last, values.exact, size - stop, size, weights)[::-1]
        else:
            mass = _self_consistent((first, last + 1), (start, stop), size, weights)
            method = "Turnbull"
        total, held = np.append(0, mass.cumsum()), mass > min(_SLACK, 0.01 / weights.sum())
        lower = np.maximum(lower, floor)
        return cls(method, lower[held], upper[held], mass[held], total[first], total[last + 1])

    def mean(self) -> tuple[float, float]:
        """The least and the most that it can be, as for the methods below."""
        return self.lower @ self.mass, self.upper @ self.mass

    def quantile(self, probability: float) -> tuple[float, float]:
        """The ends of the interval in which the curve reaches this probability."""
        step = np.searchsorted(self.mass.cumsum(), probability - _SLACK)
        return self.lower[step], self.upper[step]

    def exceedance(self, value: float) -> tuple[float, float]:
        """The share above `value`."""
        may = self.upper > value
        return self.mass[may & (self.lower >= value)].sum(), self.mass[may].sum()


def _innermost(values: Censored) -> tuple[Floats, Floats, np.ndarray, np.ndarray]:
    """The innermost intervals, and the first and last of them inside each row's bounds.

    At a tie, "<5" is below a measured 5, an interval up to 5 holds it, and ">5" is above it.
    """
    rows = len(values)
    ends = np.concatenate([values.lower, values.upper])
    tie_order = np.concatenate([np.where(values.exact, 1, 3), np.where(values.left, 0, 2)])
    order = np.lexsort((tie_order, ends))
    opens, place = order < rows, np.argsort(order)
    starts = np.flatnonzero(opens[:-1] & ~opens[1:])
    first, after = np.searchsorted(starts, place[:rows]), np.searchsorted(starts, place[rows:])
    return ends[order[starts]], ends[order[starts + 1]], first, after - 1


def _product_limit(
    first: np.ndarray, exact: np.ndarray, start: np.ndarray, size: int, weights: Weights
) -> Floats:
    """Kaplan and Meier (1958): a row is at risk from its `start` until just before its `first`."""
    events = np.bincount(first[exact], weights[exact], size)
    at_risk = (np.bincount(start, weights, size) - np.bincount(first, weights, size)).cumsum()
    at_risk = np.maximum(at_risk + events, 1)
    hazard = np.append(events[:-1] / at_risk[:-1], 1)
    return hazard * np.append(1, np.cumprod(1 - hazard[:-1]))


def _self_consistent(
    bounds: tuple[np.ndarray, ...], window: tuple[np.ndarray, ...], size: int, weights: Weights
) -> Floats:
    """Turnbull (1976): share each row among its intervals by their masses, until they settle."""

    def distinct(begin: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, ...]:
        spans, kinds = np.unique(begin * (size + 1) + end, return_inverse=True)
        return *np.divmod(spans, size + 1), np.bincount(kinds, weights) / weights.sum()

    def gain(begin: np.ndarray, end: np.ndarray, shares: Floats) -> Floats:
        pull = shares / (total[end] - total[begin])
        return (np.bincount(begin, pull, size + 1) - np.bincount(end, pull, size + 1)).cumsum()[:-1]

    seen, windows = distinct(*bounds), distinct(*window)
    mass = np.full(size, 1 / size)
    for _ in range(np.clip(_MOST_WORK // len(seen[0]), _FEWEST_STEPS, _MOST_STEPS)):
        total = np.append(0, mass.cumsum())
        ratio = gain(*seen) / gain(*windows)
        mass *= ratio / (mass @ ratio)
        if ratio.max() < 1 + _TOLERANCE:
            break
    return mass


def kaplan_meier(spec: Specification, model: Table, threshold: float | None, level: float) -> Table:
    """The table of `Fit.kaplan_meier`, given the family's own estimates for the fitted rows."""
    keys, values, disagrees, methods = [], [], [], []
    fitted, floor = dict(zip(model.keys, model.values, strict=True)), spec.family.support.floor
    for where, rows in level_rows(spec).items():
        window, weights = spec.window_at(rows), spec.weights[rows]
        curve = Curve.of(response := spec.response[rows], floor, window, weights)
        for name in dict.fromkeys(key[-1] for key in model.keys if key[-1] not in _MODELS_OWN):
            key = (where, name)[-len(model.names) :]
            share = 0.5 if name == "median" else float(name[1:]) / 100 if name[0] == "p" else None
            least, most = curve.quantile(share) if share else curve.exceedance(threshold or 0)
            estimate = most if least == most else np.nan
            if name == "mean":  # by convention, what lies beyond the last limit is put on it
                least, most = curve.mean()
                estimate = np.where(np.isinf(curve.upper), curve.lower, curve.upper) @ curve.mass
            is_whole = name == "mean" and not spec.layout.is_regression
            sds = np.array([_SDS_OF_MEAN if is_whole else _SDS, _SDS]) / ndtri((1 + level) / 2)
            # The data say nothing of values that truncation kept out, so there a gap is no fault.
            judged = name != "exceedance" and spec.window is None
            low, high = _allowed(response, weights, share, floor) if judged else (-np.inf, np.inf)
            keys.append(key)
            values.append([estimate, least, most, fitted[key][0]])
            disagrees.append(_disagrees(fitted[key], low, high, sds, floor == 0))
            methods.append(curve.method)
    text: dict[str, list] = {"disagrees": disagrees, "method": methods}
    return Table(model.names, keys, COLUMNS, np.array(values), text)


def _allowed(values: Censored, weights: Weights, share: float | None, floor: float) -> Any:
    """The least and the most that the rows' mean can be, or their quantile within its error."""
    size, ends = weights.sum(), np.maximum([values.lower, values.upper], floor)
    if size * min(share or 1, 1 - (share or 0)) < _FEWEST_BEYOND - 1e-9:
        return -np.inf, np.inf
    if share is None:
        return weighted_mean(ends.T, weights)
    ranks = size * share + np.array([-1, 1]) * np.sqrt(size * share * (1 - share))
    low, high = np.argsort(ends)
    least = ends[0, low[row_of_copy(weights[low], ranks[0])]]
    return least, ends[1, high[row_of_copy(weights[high], ranks[1])]]


@np.errstate(all="ignore")
def _disagrees(fitted: Floats, least: float, most: float, reach: Floats, on_logs: bool) -> bool:
    """`reach` is the gap that counts below and above, in units of the interval's own."""
    centre, interval = fitted[0], fitted[1:3]
    if not np.isfinite(centre):
        return bool(np.isinf(centre) and np.isfinite(most))
    ends = (
        centre * (interval / centre) ** reach if on_logs else centre + (interval - centre) * reach
    )
    is_large = abs(np.clip(centre, least, most) - centre) > _MARGIN * abs(centre)
    return bool(is_large and (most < ends[0] or least > ends[1]))
