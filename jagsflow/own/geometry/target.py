"""The posterior of a model's continuous parameters, each on a scale without bounds."""

from copy import copy
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax

from jagsflow.core.arrays import Floats, Ints, Mask
from jagsflow.own.density.factors import Factors
from jagsflow.own.density.labels import Ceilings, Labels
from jagsflow.own.density.pointwise import LogDensities
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.intervals import latent_bounds
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.replay import Replay
from jagsflow.own.graph.terms import (
    Constant,
    Selection,
    Term,
    Unresolved,
    added,
    apply,
    distinct_rows,
)
from jagsflow.tuning.marginal import MOST_TIED


class Target:
    """`x` is the parameters' values as (point, cell), and `u` the same on the unbounded scale.

    That is the log of the distance to a constant bound, or the logit between two. Other
    constraints stay in the density, and any `labels` are summed out of it, which takes `ceilings`
    for counts. Raises Unresolved for a model that has no such density.

    A Dirichlet's shares are exp(u) / sum(exp(u)), which has the Jacobian prod(shares). They do not
    depend on sum(u), which is given a standard normal density of its own. Each array of `simplexes`
    holds such cells as (node, share). The `plates` are those of the other parameters. For each
    of the `walks`, u holds its `waves`, which lists their columns and basis.
    """

    @np.errstate(all="ignore")
    def __init__(self, factors: Factors, ceilings: Ceilings | None = None) -> None:
        self.factors, self.graph = factors, (graph := factors.graph)
        for relation, why in graph.skipped.items():
            raise Unresolved(f"line {relation.line} is not followed: {why}")
        labels = factors.parameters & graph.discrete & (ceilings is not None)
        if not (parameters := factors.parameters & ~labels).any():
            raise Unresolved("no continuous parameter has data")
        lower, upper = latent_bounds(graph, factors.intervals)
        shares = [p for p in graph.rows_holding(parameters) if p.relation.distribution == "ddirch"]
        self.simplexes, is_share = [plate.target for plate in shares], graph.mask(shares)
        self.plates, lower[is_share], upper[is_share] = graph.holding(parameters & ~is_share), 0, 1
        for plate in self.plates:
            relation, cells = plate.relation, plate.target
            if not plate.law or plate.law.discrete:
                raise Unresolved(f"the unknown {relation.target.name} has {relation.distribution}")
            least, most = graph.constant_support(plate)
            lower[cells], upper[cells] = np.fmax(lower[cells], least), np.fmin(upper[cells], most)
        self.cells = np.flatnonzero(parameters)
        rows = factors.measured + factors.censored
        rows += factors.densities(factors.parameters) + factors.constraints
        self.labels = Labels(graph, labels, rows, ceilings) if ceilings and labels.any() else None
        self.density = LogDensities(graph, self.labels.factors if self.labels else rows)
        if not np.array_equal(self.density.replay.cells, self.cells):
            raise Unresolved("a node is partly observed")
        is_real = parameters & np.isinf(lower) & np.isinf(upper)
        walks = (_as_walk(graph, plate) for plate in self.plates if is_real[plate.target].all())
        self.walks = [walk for walk in walks if walk and not self.labels]
        self._bound(lower[self.cells], upper[self.cells])

    def of_rows(self, counts: Floats) -> Self:
        """With other counts for the density's distinct rows, and only the cells that they read."""
        few = copy(self)
        few.density = self.density.with_counts(counts)
        few.cells, few.walks = few.density.replay.cells, []
        kept = np.isin(self.cells, few.cells)
        few._bound(self.lower[kept], self.upper[kept])
        return few

    def _bound(self, lower: Floats, upper: Floats) -> None:
        self.lower, self.upper = lower, upper
        has_lower, has_upper = np.isfinite(self.lower), np.isfinite(self.upper)
        self.between, self.one_sided = has_lower & has_upper, has_lower ^ has_upper
        self.waves = [(np.searchsorted(self.cells, w.cells), w.basis) for w in self.walks]
        self._shares = [np.searchsorted(self.cells, cells) for cells in self.simplexes]
        for columns in self._shares:
            self.between[columns] = False
        self.end, self.sign = np.where(has_lower, lower, upper), np.where(has_lower, 1, -1)

    def values(self, u: Floats) -> Floats:
        """From u to x."""
        x, one, two = u.copy(), self.one_sided, self.between
        x[:, one] = self.end[one] + self.sign[one] * np.exp(u[:, one])
        x[:, two] = self.lower[two] + (self.upper - self.lower)[two] * expit(u[:, two])
        for columns in self._shares:
            x[:, columns] = softmax(u[:, columns], axis=-1)
        for columns, basis in self.waves:
            x[:, columns] = u[:, columns] @ basis.T
        return x

    def unbounded(self, x: Floats) -> Floats:
        """From x to u."""
        u = np.where(self.one_sided | self.between, np.log(self.sign * (x - self.end)), x)
        for columns in self._shares:
            logs = np.log(x[:, columns])
            u[:, columns] = logs - logs.mean(axis=-1, keepdims=True)
        for columns, basis in self.waves:
            u[:, columns] = x[:, columns] @ basis
        return np.where(self.between, u - np.log(self.upper - x), u)

    def log_jacobians(self, u: Floats) -> Floats:
        """For each cell, up to a constant."""
        logs, two = u * self.one_sided, self.between
        logs[:, two] = 2 * log_expit(u[:, two]) - u[:, two]
        for columns in self._shares:
            own = u[:, columns]
            logs[:, columns] = log_softmax(own, axis=-1) - own * own.sum(axis=-1, keepdims=True) / 2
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


class Walk(NamedTuple):
    """A random-walk prior, turned so that its elements w are independent.

    Normal cells x whose means are linear in each other have D x = A c + noise of precision tau,
    where c are the other cells that they read. With the singular value decomposition D = U S V',
    the elements of w = V' x are independent normals, with the means S^-1 U' A c and the precisions
    tau S^2. These are the walk's waves, from the slowest to the fastest (Rue and Held 2005,
    Gaussian Markov Random Fields, chapter 3). They then move as any other effects do.

    The `cells` are `basis @ w`, and `prior` holds the means and the precisions of w.
    """

    cells: Ints
    basis: Floats
    prior: list[Term]


def _as_walk(graph: Graph, plate: Plate) -> Walk | None:
    """If the plate, of unbounded parameters, is one with a single unknown precision."""
    cells = plate.target
    if plate.relation.distribution != "dnorm" or not 1 < len(cells) <= MOST_TIED:
        return None
    mean, tau = plate.arguments
    scales, replay = graph.sources([tau]), Replay(graph, [mean])
    own, size = np.isin(replay.cells, cells), len(replay.cells)
    is_single = len(distinct_rows([tau], len(cells), graph.twins)[0]) == 1
    if not (own.any() and is_single and scales.any()) or scales[cells].any():
        return None
    trial = np.random.default_rng(0).normal(0, 10, size)
    states = replay.states(np.vstack([0 * trial, trial, np.eye(size)]))
    at_0, at_trial, *at_axes = mean.value(states)
    slopes = (at_axes - at_0).T
    if not np.allclose(at_trial, at_0 + slopes @ trial):
        return None
    differences = np.eye(len(cells)) - slopes @ (replay.cells[:, None] == cells)
    left, stretch, right = np.linalg.svd(differences)
    first, *pulls = np.vstack([at_0, slopes.T[~own]]) @ left / stretch
    pairs = zip(pulls, replay.cells[~own, None], strict=True)
    mean = added([Constant(first), *(apply("*", Constant(a), Selection(c)) for a, c in pairs)])
    return Walk(cells, right.T, [mean, apply("*", Constant(stretch**2), tau.take([0]))])
