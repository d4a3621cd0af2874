"""A natural cubic spline that rises wherever its coefficients are positive.

Its slope is a sum of quadratic B-splines, with the two at each end joined, so that the slope is
constant outside the knots. The spline is the sum of their integrals, which are Ramsay's I-splines
(1988, Statistical Science 3:425). The B-splines add up to 1, so each coefficient is the slope in
its own stretch, and equal coefficients give a straight line.

The second divided difference of (y - knot)+ ^ 2 over three knots rises from 0 to 1 between them
(de Boor 1978, A Practical Guide to Splines). Each B-spline is one such ramp less the next. SciPy's
splines take longer to load than a small model takes to fit.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Spline:
    """It has a coefficient for each gap between its `knots`, of which there are three or more."""

    knots: Floats

    @classmethod
    def among(cls, points: Floats, size: int) -> Self:
        """With at most `size` coefficients, and its knots at quantiles of these distinct points."""
        return cls(np.quantile(points, np.linspace(0, 1, min(size + 1, len(points)))))

    @cached_property
    def middle(self) -> float:
        """Where every column of `heights` is 0."""
        return float(np.median(self.knots))

    def slopes(self, y: Floats) -> Floats:
        """The B-splines: (coefficient, *y's shape)."""
        found = self._sums_of_powers(y, 2)
        found[0] += 1
        return np.maximum(found, 0)

    def heights(self, y: Floats) -> Floats:
        """Their integrals from the `middle`, in the same shape."""
        found = (self._sums_of_powers(y, 3).T - self._at_middle).T / 3
        found[0] += np.minimum(y, self.knots[-1]) - self.middle
        found[-1] += np.maximum(y - self.knots[-1], 0)
        return found

    @cached_property
    def _at_middle(self) -> Floats:
        return self._sums_of_powers(np.array(self.middle), 3)

    def _sums_of_powers(self, y: Floats, power: int) -> Floats:
        gaps = np.maximum(np.add.outer(-self.knots, np.minimum(y, self.knots[-1])), 0)
        return np.tensordot(self._differences, gaps * gaps * gaps ** (power - 2), 1)

    @cached_property
    def _differences(self) -> Floats:
        """From the knots' truncated powers to each ramp less the next."""
        knots = self.knots[:, None]
        first = np.diff(np.eye(len(knots)), axis=0) / np.diff(knots, axis=0)
        ramps = np.diff(first, axis=0) / (knots[2:] - knots[:-2])
        return -np.diff(ramps, axis=0, prepend=0, append=0)
