"""A covariance, from sds and partial correlations (Lewandowski et al. 2009).

Any partial correlations between -1 and 1 give a valid matrix. With two terms, the one partial
correlation is the correlation.
"""

import numpy as np

from jagsflow.core.arrays import Floats

type Pairs = list[tuple[int, int]]  # the terms that are correlated, each with a later one

# Past these, squares and inverses would overflow.
_MOST_LOG_SD, _MOST_ATANH = 150, 15


def covariance_root(pairs: Pairs, log_sds: Floats, atanh_partials: Floats) -> Floats:
    """The lower Cholesky factor: (..., term, term)."""
    left = np.exp(log_sds.clip(-_MOST_LOG_SD, _MOST_LOG_SD))
    root = np.zeros((*left.shape, left.shape[-1]))
    for place, (first, second) in enumerate(pairs):
        linked = atanh_partials[..., place].clip(-_MOST_ATANH, _MOST_ATANH)
        root[..., second, first] = left[..., second] * np.tanh(linked)
        left[..., second] /= np.cosh(linked)
    return root + left[..., None] * np.eye(left.shape[-1])


def precision_root(root: Floats) -> Floats:
    """The inverse of that factor, which turns the values into independent standard normals."""
    return 1 / root if root.shape[-1] == 1 else np.linalg.inv(root)


def correlations(pairs: Pairs, atanh_partials: Floats) -> Floats:
    """Those of the pairs: (..., pair)."""
    log_sds = np.zeros((*atanh_partials.shape[:-1], 1 + np.max(pairs)))
    root = covariance_root(pairs, log_sds, atanh_partials)
    return (root @ root.mT)[..., *np.transpose(pairs)]


def partials(pairs: Pairs, correlations: Floats) -> Floats:
    """The partial correlations that give these: (..., pair)."""
    size = 1 + max(second for _, second in pairs)
    root, left = np.zeros((2, *correlations.shape[:-1], size, size))
    left, found = left[..., 0] + 1, np.empty_like(correlations)
    for place, (first, second) in enumerate(pairs):
        shared = (root[..., first, :] * root[..., second, :]).sum(axis=-1)
        root[..., second, first] = (correlations[..., place] - shared) / left[..., first]
        found[..., place] = np.clip(root[..., second, first] / left[..., second], -1, 1)
        left[..., second] *= np.sqrt(np.maximum(1 - found[..., place] ** 2, 1e-300))
    return found
