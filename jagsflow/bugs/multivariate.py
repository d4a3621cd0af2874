"""The log densities of JAGS's distributions of vectors and matrices. Each has a row a node.

Invalid parameters, such as a matrix that is not positive definite, give NaN.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, xlogy

from jagsflow.core.arrays import Floats


def least_eigenvalue(matrices: Floats) -> Floats:
    return _eigenvalues(matrices)[:, 0]


def _eigenvalues(matrices: Floats) -> Floats:
    finite = np.isfinite(matrices).all(axis=(1, 2))[:, None]
    return np.where(finite, np.linalg.eigvalsh(np.where(finite[..., None], matrices, 0)), np.nan)


def _log_determinant(matrices: Floats) -> Floats:
    values = _eigenvalues(matrices)
    return np.log(np.where(values > 0, values, np.nan)).sum(axis=1)


def _quadratic(offset: Floats, precision: Floats) -> Floats:
    return (offset[:, None] @ precision @ offset[:, :, None])[:, 0, 0]


def _normal(x: Floats, mu: Floats, precision: Floats) -> Floats:
    constant = x.shape[1] * np.log(2 * np.pi)
    return (_log_determinant(precision) - _quadratic(x - mu, precision) - constant) / 2


def _normal_by_covariance(x: Floats, mu: Floats, covariance: Floats) -> Floats:
    valid = least_eigenvalue(covariance) > 1e-14 * np.trace(covariance, axis1=1, axis2=2)
    inverse = np.linalg.inv(np.where(valid[:, None, None], covariance, np.eye(x.shape[1])))
    return np.where(valid, _normal(x, mu, inverse), np.nan)


def _t(x: Floats, mu: Floats, precision: Floats, k: Floats) -> Floats:
    p = x.shape[1]
    constant = gammaln((k + p) / 2) - gammaln(k / 2) - p / 2 * np.log(k * np.pi)
    kernel = (k + p) / 2 * np.log1p(_quadratic(x - mu, precision) / k)
    return constant + _log_determinant(precision) / 2 - kernel


def _wishart(x: Floats, r: Floats, k: Floats) -> Floats:
    p = x.shape[1]
    gammas = p * (p - 1) / 4 * np.log(np.pi) + gammaln((k[:, None] - np.arange(p)) / 2).sum(axis=1)
    determinants = (k - p - 1) * _log_determinant(x) + k * _log_determinant(r)
    return (determinants - (r * x).sum(axis=(1, 2)) - k * p * np.log(2)) / 2 - gammas


def _dirichlet(x: Floats, alpha: Floats) -> Floats:
    parts = np.where(alpha == 0, 0, xlogy(alpha - 1, x) - gammaln(alpha))  # 0 marks a level out
    return np.where((alpha < 0).any(axis=1), np.nan, parts.sum(axis=1) + gammaln(alpha.sum(axis=1)))


def _multinomial(x: Floats, p: Floats, n: Floats) -> Floats:
    shares = np.where(p < 0, np.nan, p / p.sum(axis=1, keepdims=True))
    return (xlogy(x, shares) - gammaln(x + 1)).sum(axis=1) + gammaln(n + 1)


JOINT_DENSITIES: dict[str, Callable[..., Floats]] = {
    "mnorm": _normal,
    "mnorm.vcov": _normal_by_covariance,
    "mt": _t,
    "wish": _wishart,
    "dirch": _dirichlet,
    "dirich": _dirichlet,
    "multi": _multinomial,
}
