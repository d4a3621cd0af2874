"""A Gaussian sketch of the posterior.

It only places initial values and chooses the coordinates that JAGS samples in. A poor sketch
slows the chains and leaves the posterior as it is.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError
from jagsflow.laplace.mode import Peak, Surface, solve_sparse
from jagsflow.laplace.rows import Rows
from jagsflow.model.priors import Prior
from jagsflow.model.specification import Specification

_TOLERANCE = 1e-2
_SD_ROUNDS = 12


@dataclass(frozen=True, eq=False)
class Link:
    """Each level's effect moves by `weight` times that of the `level` of `term` it lies within."""

    term: int
    level: np.ndarray
    weight: Floats


@dataclass(frozen=True, eq=False)
class GroupSketch:
    """One group term. `information` is the precision that each level's own rows supply."""

    span: slice  # of the peak's effects
    sd: float
    log_sd_width: float
    information: Floats
    links: list[Link]

    def dispersed_sd(self, prior: Prior, rng: np.random.Generator) -> float:
        jump = self.log_sd_width * rng.uniform(-2, 2)
        while not prior.support[0] < self.sd * np.exp(jump) < prior.support[1]:
            jump /= 2
        return float(self.sd * np.exp(jump))


@dataclass(frozen=True, eq=False)
class Sketch:
    """`drifts` has a column for each joint move of crossed effects."""

    surface: Surface
    peak: Peak
    groups: list[GroupSketch]
    drifts: Floats

    @property
    def rows(self) -> Rows:
        return self.surface.rows

    @property
    def spread(self) -> float:
        return self.surface.spread(self.peak.theta)

    @property
    def eta(self) -> Floats:
        return self.surface.eta(self.peak.theta, self.peak.effects)

    def dispersed(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Theta and the effects after a random jump from the peak, shortened until it is safe."""
        peak, surface = self.peak, self.surface
        jump = np.linalg.cholesky(peak.covariance) @ rng.uniform(-2.5, 2.5, len(peak.theta))
        floor = peak.height - 20 - 5 * len(jump)
        while surface.height(peak.theta + jump, peak.effects + peak.response @ jump) < floor:
            jump = jump / 2
        return peak.theta + jump, peak.effects + peak.response @ jump


def sketch(spec: Specification) -> Sketch:
    surface = Surface(spec, posterior=True)
    theta, effects = surface.rough_theta(), np.zeros(surface.edges[-1])
    if not spec.group_priors:
        return Sketch(surface, _climb(surface, theta, effects), [], np.zeros((0, 0)))

    terms, spread = spec.design.matrices.groups, surface.spread(theta)
    grids = [
        _sd_grid(prior, spread / np.sqrt(np.mean(term.values**2)))
        for term, prior in zip(terms, spec.group_priors, strict=True)
    ]
    within = _nesting(surface)
    sds = np.array([grid[-len(grid) // 3] for grid in grids])
    for _ in range(_SD_ROUNDS):
        surface.precision = np.repeat(sds**-2, np.diff(surface.edges))
        peak = _climb(surface, theta, effects)
        theta, effects = peak.theta, peak.effects
        groups = _sketch_groups(surface, peak, within, sds, grids, spec.group_priors)
        information = np.concatenate([group.information for group in groups])
        fitted = (information / (information + surface.precision)).sum()
        surface.fitted = min(fitted + surface.width - 1, surface.rows.count.sum() - 1)
        sds, before = np.array([group.sd for group in groups]), sds
        if abs(np.log(sds / before)).max() < 0.02:
            break
    return Sketch(surface, peak, groups, _drifts(surface, peak, within))


def _climb(surface: Surface, theta: Floats, effects: Floats) -> Peak:
    peak = surface.climb(theta, effects, _TOLERANCE)
    if not np.isfinite(peak.covariance).all() or not 1e-100 < surface.spread(peak.theta) < 1e100:
        raise ModelError(
            "The posterior has no peak: the priors rule out these data, or are too vague to make "
            "up for them. Check the priors' units, and that dnorm and dlnorm are given a precision."
        )
    return peak


def _sd_grid(prior: Prior, guess: float) -> Floats:
    low, high = prior.support
    guess = np.clip(guess, low, high)
    return np.geomspace(max(low, guess / 3000), min(high, guess * 50), 400)[1:-1]


def _nesting(surface: Surface) -> dict[int, dict[int, np.ndarray]]:
    """For each term, finest first, the level of each coarser term that its levels lie within."""
    codes, sizes = surface.rows.codes, np.diff(surface.edges)
    order = sorted(range(len(sizes)), key=lambda term: (-sizes[term], -term))
    within: dict[int, dict[int, np.ndarray]] = {term: {} for term in order}
    for fine, coarse in combinations(order, 2):
        level = np.zeros(sizes[fine], dtype=int)
        level[codes[:, fine]] = codes[:, coarse]
        if (level[codes[:, fine]] == codes[:, coarse]).all():
            within[fine][coarse] = level
    return within


def _sketch_groups(
    surface: Surface,
    peak: Peak,
    within: dict[int, dict[int, np.ndarray]],
    sds: Floats,
    grids: list[Floats],
    priors: list[Prior],
) -> list[GroupSketch]:
    """Eliminate terms from fine to coarse, as a Cholesky factorisation would."""
    from scipy.sparse import csr_array, diags_array

    stiffness, edges, groups = peak.stiffness.tocsr(), surface.edges, {}
    for term, parents in within.items():
        own = np.arange(edges[term], edges[term + 1])
        precision = np.maximum(stiffness.diagonal()[own], sds[term] ** -2)
        coupling = csr_array((len(own), edges[-1]))
        links = []
        for parent, level in parents.items():
            ties = stiffness[own, edges[parent] + level]
            links.append(Link(parent, level, -ties / precision))
            cells = np.arange(len(own)), edges[parent] + level
            coupling += csr_array((ties, cells), shape=coupling.shape)
        stiffness = stiffness - coupling.T @ diags_array(1 / precision) @ coupling
        information = precision - sds[term] ** -2
        score = precision * peak.effects[own]
        sd, width = _sd_posterior(grids[term], priors[term], information, score)
        groups[term] = GroupSketch(slice(*edges[term : term + 2]), sd, width, information, links)
    return [groups[term] for term in sorted(groups)]


def _sd_posterior(
    grid: Floats, prior: Prior, information: Floats, score: Floats
) -> tuple[float, float]:
    """The geometric mean of a group sd and the sd of its log, with the effects integrated out."""
    logs, variance = np.log(grid), grid[:, None] ** 2
    inflation = 1 + information * variance
    heights = (score**2 * variance / inflation - np.log(inflation)).sum(axis=1) / 2
    heights += prior.log_kernel(grid) + logs
    weights = np.exp(heights - heights.max())
    mean = np.average(logs, weights=weights)
    width = np.sqrt(np.average((logs - mean) ** 2, weights=weights))
    return float(np.exp(mean)), float(max(width, (logs[1] - logs[0]) / 2))


def _drifts(surface: Surface, peak: Peak, within: dict[int, dict[int, np.ndarray]]) -> Floats:
    """Crossed terms can trade a constant with each other without the likelihood noticing."""
    crossed = [fine for fine, coarse in combinations(within, 2) if coarse not in within[fine]]
    if not crossed:
        return np.zeros((len(peak.effects), 0))
    term = np.repeat(np.arange(len(within)), np.diff(surface.edges))
    members = (term[:, None] == np.unique(crossed)).astype(float)
    moves = solve_sparse(peak.stiffness, members)
    return moves / np.sqrt((moves * members).sum(axis=0))
