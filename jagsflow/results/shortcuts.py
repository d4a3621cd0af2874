"""Figures for many draws from exact work on a few.

A mixture's quantile can take a thousand special functions a draw, and a fit may have 64,000 draws.
But the figure is a smooth function of a few of the mixture's moments, which are cheap. So it is
worked out for a pilot of draws, and regressed on those moments. A regression that is not close
enough to stand for the figure still ranks the draws well, and so divides them into strata, each of
which takes the exact figure of its middle draw (Cochran 1977, Sampling Techniques, chapter 5).
The regression then affects the precision alone.
"""

from itertools import combinations_with_replacement

import numpy as np

from jagsflow.core.arrays import Floats, spaced

PILOT_DRAWS = 150  # about three for each term of the regression
_RANK_CUTOFF = 1e-9  # many features are constant, or equal to another


def pilot_draws(features: Floats) -> np.ndarray:
    """Draws spread along the first of `features` (feature, draw), and those at each one's ends."""
    along = np.argsort(features[0])[spaced(features.shape[1], PILOT_DRAWS)]
    return np.unique([*along, *features.argmin(axis=1), *features.argmax(axis=1)])


def regressed(features: Floats, pilot: np.ndarray, values: Floats) -> Floats:
    """For every draw, the quadratic in its features that best fits the `pilot`'s finite values."""
    known, x = np.isfinite(values), np.vstack([np.ones(features.shape[1]), features])
    x[1:] -= features[:, pilot].mean(axis=1, keepdims=True)
    x[1:] /= features[:, pilot].std(axis=1, keepdims=True) + _RANK_CUTOFF**0.5
    first, second = np.transpose([*combinations_with_replacement(range(len(x)), 2)])
    own, form = x[:, pilot[known]], np.zeros((len(x), len(x)))
    terms = (own[first] * own[second]).T
    form[first, second] = np.linalg.lstsq(terms, values[known], _RANK_CUTOFF)[0]
    return (form @ x * x).sum(axis=0)


def strata(size: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The middle ranks and the sizes of up to `count` runs of `size` ranks.

    They are shortest in the tails, where limits lie: their edges are Chebyshev's points.
    """
    edges = np.unique(np.round(size * np.sin(np.linspace(0, np.pi / 2, count + 1)) ** 2))
    return ((edges[:-1] + edges[1:] - 1) / 2).round().astype(int), np.diff(edges).astype(int)
