"""Probabilities and quantiles of finite mixtures of a family, many at once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats
from jagsflow.core.roots import increasing_roots
from jagsflow.families.base import Family, Values


class Mixture(NamedTuple):
    """Each row of `p` is one, with a column for each component. Rows may share their `weights`."""

    family: Family
    p: Values
    weights: Floats

    def rows(self, places: np.ndarray) -> "Mixture":
        p = {role: each[places] for role, each in self.p.items()}
        weights = self.weights[places] if self.weights.ndim > 1 else self.weights
        return Mixture(self.family, p, weights)


def mixture_probability(value: Any, above: bool, mixture: Mixture) -> Floats:
    """For each row, the share up to `value`, or above it."""
    family, p, weights = mixture
    logs = (family.logsf if above else family.logcdf)(np.asarray(value), p)
    return np.minimum(np.vecdot(np.exp(logs), weights), 1)


def mixture_quantile(share: float, *mixtures: Mixture) -> Floats:
    """For each row. The weights of several mixtures add up to 1 together."""
    family, p, weights = mixtures[0]
    discrete, eta = family.support.discrete, p["eta"]
    if eta.shape[1] == len(mixtures) == 1 and not discrete:
        return family.quantile(share, p)[:, 0]
    zeros, cured = np.sum([shares_at_ends(m.p, m.weights) for m in mixtures], axis=0)
    zeros, cured = (np.broadcast_to(each, len(eta)) for each in (zeros, cured))
    among = (share - zeros) / (1 - zeros - cured)
    found = np.where(among > 0, np.inf, family.support.to_working(0))
    rows = np.flatnonzero((among > 0) & (among < 1))
    score = special.ndtri(among[rows])

    def shortfall(value: Floats, places: np.ndarray) -> Floats:
        """In normal scores of the values that are at neither end, which is nearly straight."""
        own = rows[places]
        below = sum(mixture_probability(value[:, None], False, m.rows(own)) for m in mixtures)
        return probit((below - zeros[own]) / (1 - zeros[own] - cured[own])) - score[places]

    # The search starts from the quantile of a normal with about the first mixture's moments.
    within = log_count_variance(p) if discrete else p.get("spread", 1) ** 2
    weights = weights / weights.sum(axis=-1, keepdims=True)
    centre = np.vecdot(eta, weights)
    squares = (eta - centre[:, None]) ** 2 + within + p.get("scatter", 0) ** 2
    sd = np.sqrt(np.vecdot(squares, weights))[rows]
    start = centre[rows] + score * sd
    start = np.logaddexp(start, 0) if discrete else start
    found[rows] = increasing_roots(shortfall, start, sd, discrete)
    return found


def shares_at_ends(p: Values, weights: Floats) -> Sequence[Floats]:
    """For each row of `weights`, the share of true zeros, and that of the cured."""
    return np.broadcast_arrays(*((p.get(k, 0) * weights).sum(axis=-1) for k in ("zero", "cure")))


def log_count_variance(p: Values) -> Floats:
    """By the delta method, and kept finite for a mean near 0."""
    return special.expit(-p["eta"]) + np.log1p(p.get("spread", 0) ** 2)


def probit(share: Floats) -> Floats:
    return special.ndtri(share.clip(1e-300, 1 - 1e-16))
