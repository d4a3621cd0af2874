"""The posterior of a model's continuous parameters, each on a scale without bounds."""

from copy import copy
from typing import Self

import numpy as np
from scipy.special import expit, log_expit

from jagsflow.core.arrays import Floats
from jagsflow.own.density.factors import Factors
from jagsflow.own.density.pointwise import LogDensities
from jagsflow.own.graph.intervals import latent_bounds
from jagsflow.own.graph.terms import Mask, Unresolved


class Target:
    """`x` is the parameters' values as (point, cell), and `u` the same on the unbounded scale.

    That is the log of the distance to a constant bound, or the logit between two. Other
    constraints stay in the density. Raises Unresolved for a model that has no such density.
    """

    @np.errstate(all="ignore")
    def __init__(self, factors: Factors) -> None:
        self.factors, self.graph = factors, (graph := factors.graph)
        for relation, why in graph.skipped.items():
            raise Unresolved(f"line {relation.line} is not followed: {why}")
        if not (parameters := factors.parameters).any():
            raise Unresolved("no parameter has data")
        lower, upper = latent_bounds(graph, factors.intervals)
        self.plates = graph.holding(parameters)
        for plate in self.plates:
            relation, cells = plate.relation, plate.target
            if not plate.law or plate.law.discrete:
                raise Unresolved(f"the unknown {relation.target.name} has {relation.distribution}")
            least, most = graph.constant_support(plate)
            lower[cells], upper[cells] = np.fmax(lower[cells], least), np.fmin(upper[cells], most)
        self.cells = np.flatnonzero(parameters)
        own = factors.densities(parameters) + factors.constraints
        self.density = LogDensities(graph, factors.measured + factors.censored + own)
        if not np.array_equal(self.density.replay.cells, self.cells):
            raise Unresolved("a node is partly observed")
        self._bound(lower[self.cells], upper[self.cells])

    def of_rows(self, counts: Floats) -> Self:
        """With other counts for the density's distinct rows, and only the cells that they read."""
        few = copy(self)
        few.density = self.density.with_counts(counts)
        few.cells = few.density.replay.cells
        kept = np.isin(self.cells, few.cells)
        few._bound(self.lower[kept], self.upper[kept])
        return few

    def _bound(self, lower: Floats, upper: Floats) -> None:
        self.lower, self.upper = lower, upper
        has_lower, has_upper = np.isfinite(self.lower), np.isfinite(self.upper)
        self.between, self.one_sided = has_lower & has_upper, has_lower ^ has_upper
        self.end, self.sign = np.where(has_lower, lower, upper), np.where(has_lower, 1, -1)

    def values(self, u: Floats) -> Floats:
        """From u to x."""
        x, one, two = u.copy(), self.one_sided, self.between
        x[:, one] = self.end[one] + self.sign[one] * np.exp(u[:, one])
        x[:, two] = self.lower[two] + (self.upper - self.lower)[two] * expit(u[:, two])
        return x

    def unbounded(self, x: Floats) -> Floats:
        """From x to u."""
        u = np.where(self.one_sided | self.between, np.log(self.sign * (x - self.end)), x)
        return np.where(self.between, u - np.log(self.upper - x), u)

    def log_jacobians(self, u: Floats) -> Floats:
        """For each cell, up to a constant."""
        logs, two = u * self.one_sided, self.between
        logs[:, two] = 2 * log_expit(u[:, two]) - u[:, two]
        return logs

    def log_density(self, u: Floats) -> Floats:
        """-inf wherever the model is impossible or cannot be evaluated."""
        logs = self.density.total(self.values(u)) + self.log_jacobians(u).sum(axis=1)
        return np.where(np.isfinite(logs), logs, -np.inf)

    def at_precision_limit(self, u: Floats) -> Mask:
        """The points with a value that floating point can hardly tell from its bound."""
        gaps = [(np.abs(self.values(u) - end), end) for end in (self.lower, self.upper)]
        close = [np.isfinite(end) & (gap < 1e-12 * np.abs(end) + 1e-100) for gap, end in gaps]
        return (close[0] | close[1] | (self.one_sided & (u > 230))).any(axis=1)
