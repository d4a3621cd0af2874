"""The log posterior, in coordinates where each predictor's columns are orthogonal.

`theta` is the layout's in those coordinates, and `effects` every grouping's, level by level.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.families.base import Values
from jagsflow.laplace.distinct_rows import DistinctRows
from jagsflow.model.correlations import covariance_root
from jagsflow.model.default_priors import typical_values
from jagsflow.model.priors import StatedPrior
from jagsflow.model.specification import Specification

_BLOCK_VALUES = 200_000


class LogPosterior:
    """Up to a constant. With no `priors` it is the log-likelihood."""

    def __init__(self, spec: Specification, priors: Sequence[StatedPrior]) -> None:
        self.spec, self.layout, self.priors = spec, spec.layout, priors
        self.rows, self.places, self.basis = DistinctRows.of(spec)
        self.weights = np.reshape([each.weights for each in priors], (-1, len(self.basis)))
        self.weights = self.weights @ self.basis
        self.walls = np.reshape([each.walls for each in priors], (-1, 2)).T
        self.has_walls = bool(np.isfinite(self.walls).any())
        self.groups = self.rows.encoded.location.groups
        self.edges = np.cumsum([0, *(len(g.levels) * len(g.slopes) for g in self.groups)])

    def __call__(self, theta: Floats, effects: Floats) -> Floats:
        """For one point or a row for each. It is -inf where it cannot be computed."""
        if theta.ndim > 1 and len(theta) > (step := max(1, _BLOCK_VALUES // len(self.rows))):
            parts = [slice(start, start + step) for start in range(0, len(theta), step)]
            return np.concatenate([self(theta[part], effects[part]) for part in parts])
        with np.errstate(all="ignore"):
            total = self._log_likelihood(theta, effects) @ self.rows.count
            linked = theta @ self.weights.T
            for place, prior in enumerate(self.priors):
                total = total + prior.log_density(linked[..., place])
            for terms in self._log_effect_priors(theta, effects):
                total = total + terms.sum(axis=-1)
        return np.where(np.isfinite(total), total, -np.inf)

    def of_rows(self, rows: DistinctRows) -> Self:
        """The same with some of its rows."""
        part = copy(self)
        part.rows, part.groups = rows, rows.encoded.location.groups
        vars(part).pop("designs", None)
        return part

    def by_level(self, theta: Floats, effects: Floats, grouping: int) -> Floats:
        """The terms that each level's effects touch, with those of any levels within it."""
        with np.errstate(all="ignore"):
            terms = self._log_likelihood(theta, effects) * self.rows.count
            for group, own in zip(
                self.groups, self._log_effect_priors(theta, effects), strict=True
            ):
                terms[np.unique(group.codes, return_index=True)[1]] += own
        return np.bincount(self.groups[grouping].codes, np.fmax(terms, -1e100))

    def predictors(self, theta: Floats, effects: Floats) -> Values:
        """The linear predictor of each of the family's parameters, by role."""
        found, rows = {}, self.rows.encoded
        for role, span in self.layout.coefficients.items():
            found[role] = theta[..., span]
            if role in rows.others or (role == "eta" and self.layout.is_regression):
                found[role] = found[role] @ self.designs[role].T
        if self.layout.is_regression:
            found["eta"] += rows.location.offset
        for group, own in zip(self.groups, self.split(effects), strict=True):
            for term, column in enumerate(group.values.T):
                found["eta"] += own[..., term].take(group.codes, axis=-1) * column
        return found

    @cached_property
    def designs(self) -> dict[str, Floats]:
        ones = dict.fromkeys(self.layout.coefficients, np.ones((len(self.rows), 1)))
        return ones | {"eta": self.rows.encoded.location.x} | self.rows.encoded.others

    def split(self, effects: np.ndarray) -> list[np.ndarray]:
        """Each grouping's effects: (..., level, term)."""
        return [
            effects[..., start:stop].reshape(*effects.shape[:-1], -1, len(group.slopes))
            for group, start, stop in zip(self.groups, self.edges, self.edges[1:], strict=False)
        ]

    def precision_root(self, theta: Floats, grouping: int) -> Floats:
        """The lower triangle that turns a level's effects into independent standard normals."""
        spans = self.layout.sds[grouping], self.layout.correlations[grouping]
        log_sds, partials = np.clip(theta[..., spans[0]], -300, 300), theta[..., spans[1]]
        root = covariance_root(self.groups[grouping], log_sds, np.clip(partials, -30, 30))
        return 1 / root if root.shape[-1] == 1 else np.linalg.inv(root)

    def barrier(self, theta: Floats) -> float:
        """Added to the density, it keeps a mode off the ends of the priors' support."""
        return float(self._barriers(self.weights @ theta).sum()) if self.has_walls else 0.0

    def prior_derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        """The gradient of the log prior with its barrier, and minus its Hessian, kept positive."""
        values, (low, high) = self.weights @ theta, self.walls
        steps = np.min([self._sizes(theta), values - low, high - values], axis=0) / 1000
        points = values + steps * np.array([[-1], [0], [1]])
        terms = self._barriers(points) if self.has_walls else np.zeros_like(points)
        for place, prior in enumerate(self.priors):
            terms[:, place] += prior.log_density(points[:, place])
        left, at, right = terms
        bend = np.maximum(2 * at - left - right, 0) / steps**2
        return (right - left) / (2 * steps) @ self.weights, self.weights.T * bend @ self.weights

    def rough_theta(self) -> Floats:
        """Least squares on typical values, moved inside the priors' support."""
        layout, location = self.layout, self.rows.encoded.location
        typical = typical_values(self.rows.seen) - location.offset
        known = np.isfinite(typical)
        shares = self.rows.count * known / (self.rows.count @ known)
        typical = np.where(known, typical, shares[known] @ typical[known])
        theta = np.zeros(layout.size)
        theta[: layout.width] = beta = (
            location.x.T @ (self.rows.count * typical) / self.spec.total_weight
        )
        scatter = np.sqrt(shares @ (typical - location.x @ beta) ** 2)
        if not scatter > 1e-9 * abs(beta[0]):
            scatter = abs(beta[0]) or 1.0 if layout.family.support.floor < 0 else 1.0
        sizes = [np.sqrt(2 * (group.values**2).mean(axis=0)) for group in self.groups]
        sizes = [np.ones(1)] * bool(layout.family.spread) + sizes
        theta[layout.scales] = np.log(scatter / np.concatenate([np.ones(0), *sizes]))
        for parameter in layout.family.parameters[1:]:
            if parameter.prior and parameter.link.range[1] == np.inf:
                theta[layout.coefficients[parameter.role].start] = np.log(10)
        return self.inside(theta)

    def inside(self, theta: Floats) -> Floats:
        if not self.has_walls:
            return theta
        low, high = self.walls
        margin = np.minimum((high - low) / 4, self._sizes(theta) / 10)
        clipped = np.clip(self.weights @ theta, low + margin, high - margin)
        return np.linalg.solve(self.weights, clipped)

    def _log_likelihood(self, theta: Floats, effects: Floats) -> Floats:
        return self.rows.seen.log_likelihood(self.rows.values(self.predictors(theta, effects)))

    def _log_effect_priors(self, theta: Floats, effects: Floats) -> Iterator[Floats]:
        for k, own in enumerate(self.split(effects)):
            root = self.precision_root(theta, k)
            constant = np.log(root.diagonal(0, -1, -2)).sum(axis=-1, keepdims=True)
            yield constant - ((own @ root.swapaxes(-1, -2)) ** 2).sum(axis=-1) / 2

    def _barriers(self, values: Floats) -> Floats:
        distances = np.stack([values - self.walls[0], self.walls[1] - values])
        return np.log(np.where(distances < np.inf, np.maximum(distances, 1e-300), 1)).sum(axis=0)

    def _sizes(self, theta: Floats) -> Floats:
        """For each prior, a change in its quantity that matters."""
        sizes, layout = np.ones(len(theta)), self.layout
        if layout.family.spread:
            sizes[: layout.width] = np.exp(theta[layout.width])
        return abs(self.weights) @ sizes
