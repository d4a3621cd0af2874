"""Autocovariances, and the spectral density at zero of a fitted autoregression."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from jagsflow.core.arrays import Floats


def autocovariances(values: Floats, lags: Iterable[int]) -> Floats:
    """From (chain, draw, column) to (lag, chain, column), always dividing by the chain's length."""
    length = values.shape[1]
    moves = values - values[:, :1]  # exactly 0 in a chain that stands still
    centred = moves - moves.mean(axis=1, keepdims=True)
    sums = [np.einsum("cdv,cdv->cv", centred[:, lag:], centred[:, : length - lag]) for lag in lags]
    return np.array(sums) / length


@np.errstate(divide="ignore", invalid="ignore")
def spectrum_at_zero(values: Floats) -> Floats:
    """For each chain and column, the variance of the mean times the number of draws.

    Yule-Walker autoregressions are fitted by the Durbin-Levinson recursion, and AIC picks the
    order, as R's `ar` does by default. A constant or a straight line gives 0.
    """
    length = values.shape[1]
    highest = min(length - 1, int(10 * np.log10(length)))
    covariances = autocovariances(values, range(highest + 1))
    weights, noise = covariances[:0], covariances[0]
    criteria, densities = [], []
    for order in range(highest + 1):
        if order:
            predicted = (weights * covariances[order - 1 : 0 : -1]).sum(axis=0)
            partial = (covariances[order] - predicted) / noise
            weights = np.concatenate([weights - partial * weights[::-1], [partial]])
            noise = noise * (1 - partial**2)
        criteria.append(length * np.log(noise) + 2 * order)
        densities.append(noise * length / (length - order - 1) / (1 - weights.sum(axis=0)) ** 2)
    best = np.argmin(criteria, axis=0, keepdims=True)
    density = np.take_along_axis(np.array(densities), best, axis=0)[0]
    return np.where(_is_straight(values), 0.0, density)


def _is_straight(values: Floats) -> NDArray[np.bool_]:
    bends = np.abs(np.diff(values, n=2, axis=1)).max(axis=1, initial=0)
    return bends <= 8 * np.spacing(np.abs(values).max(axis=1))
