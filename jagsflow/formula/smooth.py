"""A penalised smooth, s(x): a straight line among the fixed terms, and columns for its bend.

The bend's coefficients are independent normals with one sd, which makes their prior that of the
cubic smoothing spline: it falls with the integral of the squared second derivative (Wahba 1978,
JRSS B 40:364). The columns are orthogonal to the line over the fitted rows, so the line's slope is
the trend of the whole curve. Their squares add up to 1 on average, so the sd is the bend's size.
"""

from typing import Any, NamedTuple

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError, ModelError
from jagsflow.core.weights import Weights, weighted_fit, weighted_mean
from jagsflow.data.syntax import Node

KNOTS = 10  # mgcv's default
FEWEST_KNOTS, _MOST_KNOTS = 4, 100


class Smooth(NamedTuple):
    """Of the variable with this `key`, for each level of the factor with the key `by`."""

    key: str
    by: str | None
    knots: int
    period: float | None

    def columns(
        self, label: str, x: Floats, codes: np.ndarray, weights: Weights, memory: dict[str, Any]
    ) -> Floats:
        """Those of each row's own level. The first call fills `memory` for later ones."""
        if not memory and len(np.unique(x)) < FEWEST_KNOTS:
            raise DataError(f"s({label}) needs at least 4 distinct values. Write {label} alone.")
        if self.period:
            # The periodic spline's prior gives each harmonic an sd of 1 / its number squared.
            harmonics = np.arange(1, self.knots // 2 + 1)
            angles = 2 * np.pi / self.period * np.outer(x, harmonics)
            bend = np.hstack([np.sin(angles), np.cos(angles)]) / np.tile(harmonics**2, 2)
        else:
            bend = _less_line(_natural_spline(x, self.knots, memory), x, codes, weights, memory)
        return bend / memory.setdefault("size", np.sqrt(weighted_mean(bend**2, weights).sum()))


def read_options(call: Node) -> tuple[int, float | None]:
    """The number of knots and the period, from a call of s()."""
    numbers: dict[str, Any] = {k: each.constant for k, each in call.keywords.items() if k != "by"}
    knots, period = numbers.pop("k", KNOTS), numbers.pop("period", None)
    is_period = "period" not in call.keywords or (isinstance(period, float) and period > 0)
    in_range = knots in range(FEWEST_KNOTS, _MOST_KNOTS + 1)
    if numbers or len(call.arguments) != 1 or not (is_period and in_range):
        raise ModelError(
            f"Cannot use {call.text}. A smooth takes one variable, and may take by=, a factor; k=, "
            f"from {FEWEST_KNOTS} to {_MOST_KNOTS} knots; and period=, a positive number, as in "
            "s(day, by=well, k=10, period=365.25)."
        )
    return int(knots), period


def _natural_spline(x: Floats, most: int, memory: dict[str, Any]) -> Floats:
    """Cubic between knots at quantiles, and straight past the ends (Green and Silverman 1994).

    Second divided differences of |x - knot|^3 span such splines, and the same differences of
    their values at the knots give the penalty, whose root makes the coefficients independent.
    """
    if "knots" not in memory:
        distinct = np.unique(x)
        memory["knots"] = np.quantile(distinct, np.linspace(0, 1, min(most, len(distinct))))
    knots = memory["knots"]
    slopes = np.diff(np.eye(len(knots))) / np.diff(knots)
    x, places = np.unique(x, return_inverse=True)  # so that rounding leaves equal rows equal
    values = abs(np.append(knots, x)[:, None] - knots) ** 3 @ np.diff(slopes)
    at_knots, columns = np.split(values, [len(knots)])
    return np.linalg.solve(np.linalg.cholesky(np.diff(slopes).T @ at_knots), columns.T).T[places]


def _less_line(
    columns: Floats, x: Floats, codes: np.ndarray, weights: Weights, memory: dict[str, Any]
) -> Floats:
    """Less their least-squares line in each level."""
    line = np.column_stack([np.ones(len(x)), x - memory["knots"][0]])
    if "lines" not in memory:
        levels = (codes == level for level in range(codes.max() + 1))
        memory["lines"] = np.array([weighted_fit(line[k], columns[k], weights[k]) for k in levels])
    return columns - np.vecmat(line, memory["lines"][codes])
