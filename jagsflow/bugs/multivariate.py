"""The log densities of JAGS's distributions of vectors and matrices. Each has a row a node.

Invalid parameters, such as a matrix that is not positive definite, give NaN.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, xlogy

from jagsflow.core.arrays import Floats


def least_eigenvalue(matrices: Floats) -> Floats:
    """Of each symmetric matrix: above 0 if it is positive definite."""
    return _eigenvalues(matrices)[:, 0]


def _eigenvalues(matrices: Floats) -> Floats:
    finite = np.isfinite(matrices).all(axis=(1, 2))[:, None]
    return np.where(finite, np.linalg.eigvalsh(np.where(finite[..., None], matrices, 0)), np.nan)


def log_determinant(matrices: Floats) -> Floats:
    """Of each symmetric matrix, and NaN unless it is positive definite."""
    values = _eigenvalues(matrices)
    return np.log(np.where(values > 0, values, np.nan)).sum(axis=1)


def inverse(matrices: Floats) -> Floats:
    """JAGS inverts only positive definite ones. Their scale is left out of that test."""
    sds = np.sqrt(np.diagonal(matrices, axis1=1, axis2=2))
    valid = (least_eigenvalue(matrices / sds[:, None] / sds[:, :, None]) > 1e-14)[:, None, None]
    return np.where(valid, np.linalg.inv(np.where(valid, matrices, np.eye(sds.shape[1]))), np.nan)


def _quadratic(offset: Floats, precision: Floats) -> Floats:
    return (offset[:, None] @ precision @ offset[:, :, None])[:, 0, 0]


def _normal(x: Floats, mu: Floats, precision: Floats) -> Floats:
    constant = x.shape[1] * np.log(2 * np.pi)
    return (log_determinant(precision) - _quadratic(x - mu, precision) - constant) / 2


def _normal_by_covariance(x: Floats, mu: Floats, covariance: Floats) -> Floats:
    return _normal(x, mu, inverse(covariance))


def _t(x: Floats, mu: Floats, precision: Floats, k: Floats) -> Floats:
    p = x.shape[1]
    constant = gammaln((k + p) / 2) - gammaln(k / 2) - p / 2 * np.log(k * np.pi)
    kernel = (k + p) / 2 * np.log1p(_quadratic(x - mu, precision) / k)
    return np.where(k < 2, np.nan, constant + log_determinant(precision) / 2 - kernel)


def _wishart(x: Floats, r: Floats, k: Floats) -> Floats:
    p = x.shape[1]
    gammas = p * (p - 1) / 4 * np.log(np.pi) + gammaln((k[:, None] - np.arange(p)) / 2).sum(axis=1)
    determinants = (k - p - 1) * log_determinant(x) + k * log_determinant(r)
    density = (determinants - (r * x).sum(axis=(1, 2)) - k * p * np.log(2)) / 2 - gammas
    return np.where(k < p, np.nan, density)


def _dirichlet(x: Floats, alpha: Floats) -> Floats:
    """An alpha of 0 rules its level out."""
    parts = np.where(alpha == 0, np.log(x <= 0), xlogy(alpha - 1, x) - gammaln(alpha))
    invalid = (alpha < 0).any(axis=1) | ~alpha.any(axis=1)
    return np.where(invalid, np.nan, parts.sum(axis=1) + gammaln(alpha.sum(axis=1)))


def _multinomial(x: Floats, p: Floats, n: Floats) -> Floats:
    density = (xlogy(x, p) - gammaln(x + 1)).sum(axis=1) + gammaln(n + 1) - xlogy(n, p.sum(axis=1))
    possible = ((x >= 0) & (x == np.floor(x))).all(axis=1) & (x.sum(axis=1) == n)
    invalid = (p < 0).any(axis=1) | (n < 0) | ((n > 0) & ~p.any(axis=1))
    return np.where(invalid, np.nan, np.where(possible, density, -np.inf))


JOINT_DENSITIES: dict[str, Callable[..., Floats]] = {
    "mnorm": _normal,
    "mnorm.vcov": _normal_by_covariance,
    "mt": _t,
    "wish": _wishart,
    "dirch": _dirichlet,
    "multi": _multinomial,
}
