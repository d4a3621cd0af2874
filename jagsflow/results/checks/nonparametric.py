"""The distribution that the data give without a family: Kaplan-Meier's, or Turnbull's.

Both put probability on the innermost intervals, where rows' bounds overlap most. SciPy has only
the right-censored case, in a module too slow to load for the command line.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.weights import Weights, unit_weights
from jagsflow.data.censored import Censored

_TOLERANCE = 1e-7  # on the log-likelihood's distance from its maximum, for each row
_FEWEST_STEPS, _MOST_STEPS = 200, 5_000  # the masses settle slowly, but their sums quickly
_MOST_WORK = 50_000_000  # steps times distinct rows
_SLACK = 1e-9  # so that rounding does not move a quantile off an exact step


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
