"""Pareto-smoothed importance sampling (Vehtari et al. 2024, JMLR 25:72), for many rows at once.

It gives ArviZ's figures. ArviZ takes the rows one by one, which costs ten times as much.
"""

import numpy as np
from scipy.special import softmax

from jagsflow.core.arrays import Floats

_PRIOR_K, _PRIOR_WEIGHT = 0.5, 10  # the paper's weak prior on the shape


def leave_one_out(terms: Floats, efficiency: float) -> Floats:
    """From log-likelihoods (row, draw): each row's elpd, Pareto k and effective parameters."""
    draws = terms.shape[1]
    tail = int(3 * np.sqrt(draws / efficiency)) if draws * efficiency > 225 else draws // 5
    ordered = np.sort(terms, axis=1)
    least, most = ordered[:, :1], ordered[:, -1:]
    with np.errstate(all="ignore"):
        within = np.log(np.exp(ordered - most).mean(axis=1)) + most[:, 0]
        ratios = np.exp(least - ordered)  # the importance ratios, from 1 down
        cutoff, largest = ratios[:, tail : tail + 1], ratios[:, tail - 1 :: -1]
        k, scale = _generalised_pareto(largest - cutoff)
        logs = np.log1p(-(np.arange(tail) + 0.5) / tail)
        smoothed = np.minimum(cutoff + scale * np.expm1(-k * logs) / k, 1)
        smoothed = np.where(np.isfinite(k), smoothed, largest)
        # A ratio is 1 over the likelihood, so outside the tail their product is constant.
        gains = np.exp(np.log(smoothed) + (ordered[:, tail - 1 :: -1] - least)).sum(axis=1)
        total = smoothed.sum(axis=1) + ratios[:, tail:].sum(axis=1)
        elpd = least[:, 0] + np.log((draws - tail + gains) / total)
    flat = (most - least)[:, 0] < 1e-6  # as under a very high limit, where there is no tail
    k = np.where(flat, 0, np.where(np.isnan(k[:, 0]), np.inf, k[:, 0]))
    return np.column_stack([np.where(flat, within, elpd), k, np.where(flat, 0, within - elpd)])


def _generalised_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """The shape and scale for each ascending row (Zhang and Stephens 2009); NaN if stuck."""
    size = excess.shape[1]
    points, quartile = 30 + int(np.sqrt(size)), excess[:, [int(size / 4 + 0.5) - 1]]
    grid = 1 / excess[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = np.column_stack([np.log(1 - each[:, None] * excess).mean(axis=1) for each in grid.T])
    weights = softmax(size * (np.log(-grid / shapes) - shapes - 1), axis=1)
    theta = np.where(quartile > excess[:, :1], (grid * weights).sum(axis=1, keepdims=True), np.nan)
    k = np.log1p(-theta * excess).mean(axis=1, keepdims=True)
    return (size * k + _PRIOR_WEIGHT * _PRIOR_K) / (size + _PRIOR_WEIGHT), -k / theta
