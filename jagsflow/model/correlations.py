"""A covariance, from sds and partial correlations (Lewandowski et al. 2009).

Any partial correlations between -1 and 1 give a valid matrix. With two terms, the one partial
correlation is the correlation.
"""

from typing import Protocol

import numpy as np

from jagsflow.core.arrays import Floats


class Correlated(Protocol):
    @property
    def pairs(self) -> list[tuple[int, int]]: ...


def covariance_root(group: Correlated, log_sds: Floats, atanh_partials: Floats) -> Floats:
    """The lower Cholesky factor: (..., term, term)."""
    size = log_sds.shape[-1]
    root, left = np.zeros((*log_sds.shape, size)), np.exp(log_sds)
    for place, (first, second) in enumerate(group.pairs):
        root[..., second, first] = left[..., second] * np.tanh(atanh_partials[..., place])
        left[..., second] /= np.cosh(atanh_partials[..., place])
    root[..., range(size), range(size)] = left
    return root


def partials(group: Correlated, correlations: Floats) -> Floats:
    """The partial correlations that give these: (..., pair)."""
    size = 1 + max(second for _, second in group.pairs)
    root, left = np.zeros((2, *correlations.shape[:-1], size, size))
    left, found = left[..., 0] + 1, np.empty_like(correlations)
    for place, (first, second) in enumerate(group.pairs):
        shared = (root[..., first, :] * root[..., second, :]).sum(axis=-1)
        root[..., second, first] = (correlations[..., place] - shared) / left[..., first]
        found[..., place] = np.clip(root[..., second, first] / left[..., second], -1, 1)
        left[..., second] *= np.sqrt(np.maximum(1 - found[..., place] ** 2, 1e-300))
    return found
