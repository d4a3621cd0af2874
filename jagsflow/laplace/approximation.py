"""The posterior around one mode, as a map from independent standard normals `z` to the parameters.

It only places initial values and chooses the coordinates that JAGS samples in. A poor one slows
the chains and leaves the posterior as it is.

`z` is the location's coefficients, the hyperparameters, then the effects that all rows depend on,
which are those of rotated groupings.
The hyperparameters are linear in theirs. The coefficients' mean is linear in the spread and the
sds, and their variance in the squares of those.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.families.base import Values
from jagsflow.laplace.conditional import EffectsSolver
from jagsflow.laplace.density import LogPosterior
from jagsflow.laplace.effects import (
    ConditionalEffects,
    conditional_effects,
    variance_shares,
)
from jagsflow.laplace.elimination import fine_to_coarse
from jagsflow.laplace.marginal import WIDEST_STENCIL, Stencil, marginal_mode
from jagsflow.laplace.mode import NO_EFFECTS, find_mode
from jagsflow.model.parameters import Layout
from jagsflow.tuning.optimise import Mode

_TOLERANCE = 0.05
_SHORTENINGS = np.array([1, 1 / 2, 1 / 4, 1 / 8, 1 / 32, 1 / 1024, 0])
_WIDEST_HYPERPARAMETER = 1.5


@dataclass(frozen=True, eq=False)
class Approximation:
    density: LogPosterior
    centre: Floats
    hyper_root: Floats  # of the hyperparameters' covariance
    regression: Floats  # of the coefficients on the hyperparameters' moves
    root: Floats  # of the covariance that is left
    shares: Floats  # of each of its axes' variance: (axis, 1 + scale)
    log_mass: float
    groups: list[ConditionalEffects] = field(default_factory=list)

    @property
    def size(self) -> int:
        """Of z."""
        rotated = (places.size for k, places in enumerate(self.places) if k not in self.local)
        return len(self.centre) + sum(rotated)

    @cached_property
    def local(self) -> list[int]:
        """The groupings whose levels can each move without touching other levels' rows."""
        return [k for k, group in enumerate(self.groups) if group.site.rotation is None]

    @cached_property
    def places(self) -> list[np.ndarray]:
        """Of each grouping's standardised effects, (level, term): in z, or if local after it."""
        start, found = len(self.centre), {}
        for k in sorted(range(len(self.groups)), key=lambda k: k in self.local):
            shape = self.groups[k].score.shape[:2]
            found[k] = start + np.arange(shape[0] * shape[1]).reshape(shape)
            start += found[k].size
        return [found[k] for k in sorted(found)]

    @property
    def covariance(self) -> Floats:
        """Of theta, near the centre."""
        return self._joint_root @ self._joint_root.T

    @property
    def _joint_root(self) -> Floats:
        hyper = np.hstack([np.zeros_like(self.regression.T), self.hyper_root])
        return np.vstack([np.hstack([self.root, self.regression @ self.hyper_root]), hyper])

    @property
    def normal(self) -> Mode:
        """Of theta, with the same mass."""
        root = self._joint_root
        return Mode(self.centre, self.log_mass - np.linalg.slogdet(root).logabsdet, root, True)

    def parameters(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        """Theta, the effects and the log Jacobian, for a row of z each.

        The local groupings' standardised effects may follow z in the row, and are otherwise 0.
        """
        density, width, size = self.density, len(self.root), len(self.centre)
        change = z[:, width:size] @ self.hyper_root.T
        moves, squares, stretch = self._given(change)
        shift = (z[:, :width] * stretch) @ self.root.T + moves @ self.regression.T
        theta, jacobian = self.centre + np.hstack([shift, change]), np.log(stretch).sum(axis=1)
        if not self.groups:
            return theta, z[:, :0], jacobian
        moves = np.hstack([squares[:, :1], shift, moves])
        z = np.pad(z, [(0, 0), (0, size + density.edges[-1] - z.shape[1])])
        effects: dict[int, Floats] = {}
        for k in reversed(fine_to_coarse(density.groups)):
            root = density.precision_root(theta, k)
            effects[k], gain = self.groups[k].at(
                z[:, self.places[k]], moves, squares, root, effects
            )
            jacobian = jacobian + gain
        return theta, np.hstack([effects[k].reshape(len(z), -1) for k in sorted(effects)]), jacobian

    def log_density(self, z: Floats) -> Floats:
        with np.errstate(all="ignore"):
            theta, effects, jacobian = self.parameters(z)
            return np.fmax(self.density(theta, effects) + jacobian, -np.inf)

    def by_level(self, grouping: int, places: np.ndarray, scores: Floats) -> Floats:
        """Each level's log density at each row of `scores`, which are those of the `places`.

        Given theta the levels are independent, so one pass serves them all.
        """
        z = np.zeros((len(scores), places.max() + 1))
        z[:, places] = scores
        points = zip(*self.parameters(z)[:2], strict=True)
        return np.array([self.density.by_level(*at, grouping) for at in points])

    def log_marginal(self, theta: Floats) -> Floats:
        """Theta's log density, with any effects integrated out by Laplace's method."""
        with np.errstate(all="ignore"):
            logs = self.log_density(self.coordinates(theta)) - self._log_stretch(theta)
        return np.fmax(logs, -np.inf)

    def log_jacobian(self, theta: Floats) -> Floats:
        """Of the map from z to each row of theta."""
        roots = self.root, self.hyper_root
        return self._log_stretch(theta) + sum(np.linalg.slogdet(root)[1] for root in roots)

    def are_safe(self, z: Floats) -> np.ndarray:
        """Whether a chain can start at each z, far from where a probability would underflow."""
        heights = self.log_density(np.vstack([0 * z[0], z]))
        return heights[1:] > heights[0] - 20 - 5 * z.shape[1]

    def dispersed(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Theta and the effects after a random jump from the centre, shortened until it is safe."""
        jumps = np.outer(_SHORTENINGS, rng.uniform(-2.5, 2.5, self.size))
        theta, effects, _ = self.parameters(np.vstack([jumps[self.are_safe(jumps)], jumps[-1]])[:1])
        return theta[0], effects[0]

    @cached_property
    def central_values(self) -> Values:
        """The family's parameters at the centre, for each distinct row."""
        effects = self.parameters(np.zeros((1, self.size)))[1][0] if self.groups else NO_EFFECTS
        return self.density.rows.values(self.density.predictors(self.centre, effects))

    def coordinates(self, theta: Floats) -> Floats:
        """z for each row of theta, without any effects."""
        shift, change = np.hsplit(theta - self.centre, [len(self.root)])
        moves, _, stretch = self._given(change)
        own = np.linalg.solve(self.root, (shift - moves @ self.regression.T).T).T / stretch
        return np.hstack([own, np.linalg.solve(self.hyper_root, change.T).T])

    def refitted(self, theta: Floats) -> Self:
        """With the means and covariances of these draws."""
        density, width = self.density, len(self.root)
        centre = np.concatenate([self.centre[:width], np.median(theta[:, width:], axis=0)])
        shift, change = np.hsplit(theta - centre, [width])
        hyper_root = np.linalg.cholesky(change.T @ change / len(theta))
        moves, _, stretch = self._given(change)
        weights = 1 / stretch.mean(axis=1, keepdims=True)
        x = np.hstack([np.ones_like(weights), moves])
        solved = np.linalg.lstsq(weights * x, weights * shift)[0]
        centre[:width] += solved[0]
        left = weights * (shift - x @ solved)
        root = _axes(left.T @ left / len(theta))
        blend = np.linalg.solve(self.root, root).T ** 2
        shares = blend @ self.shares / blend.sum(axis=1, keepdims=True)
        fitted = replace(self, centre=centre, hyper_root=hyper_root, regression=solved[1:].T)
        if not self.groups:
            return replace(fitted, root=root, shares=shares)
        solver = EffectsSolver(density)
        mode = solver.mode(centre, self.parameters(np.zeros((1, self.size)))[1][0])
        steps = np.minimum(change.std(axis=0), WIDEST_STENCIL)
        stencil = Stencil.around(solver, mode, steps, None)
        groups = conditional_effects(density, stencil, centre, partial(_moves, density.layout))
        return replace(fitted, root=root, shares=_shares(density, stencil, root), groups=groups)

    def _log_stretch(self, theta: Floats) -> Floats:
        return np.log(self._given((theta - self.centre)[:, len(self.root) :])[2]).sum(axis=1)

    def _given(self, change: Floats) -> tuple[Floats, Floats, Floats]:
        """The moves, 1 and the scales' squared ratios, and the factor on each axis's length."""
        layout = self.density.layout
        squares = np.ones((len(change), 1 + len(layout.scales)))
        squares[:, 1:] = np.exp(2 * change[:, layout.hyper_scales])
        return _moves(layout, change), squares, np.sqrt(squares @ self.shares.T)


def approximate(density: LogPosterior, start: Floats) -> Approximation | None:
    """Around the mode that is uphill from `start`, if there is one."""
    found = None
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):  # a climb may overflow
        found = (_with_groups if density.groups else _without_groups)(density, start)
    return found if found and np.isfinite([found.log_mass, *found.covariance.flat]).all() else None


def _without_groups(density: LogPosterior, start: Floats) -> Approximation | None:
    layout = density.layout
    width, discrete = layout.width, layout.family.support.discrete
    mode = find_mode(density, start, _TOLERANCE, 0 if discrete else width)
    if not np.isfinite([mode.log_density, *mode.covariance.flat]).all():
        return None
    hyper, across = mode.covariance[width:, width:], mode.covariance[:width, width:]
    regression = np.linalg.solve(hyper, across.T).T
    root = _axes(mode.covariance[:width, :width] - regression @ across.T)
    # What the prior supplies does not follow the spread, nor does a count's own variance.
    prior = (root * (mode.prior_bend[:width, :width] @ root)).sum(axis=0)
    constant = np.clip(prior, 0.5 * discrete, 1) if layout.scales else np.ones(width)
    constant[constant < 0.02] = 0  # which makes for shorter BUGS
    shares = np.column_stack([constant, 1 - constant])[:, : 1 + len(layout.scales)]
    log_mass = mode.log_density + np.linalg.slogdet(mode.covariance)[1] / 2
    return Approximation(
        density, mode.theta, _bounded_root(hyper), regression, root, shares, log_mass
    )


def _with_groups(density: LogPosterior, start: Floats) -> Approximation | None:
    if not (found := marginal_mode(EffectsSolver(density), start)):
        return None
    (stencil, hyper), layout = found, density.layout
    mode, moves = stencil.centre, partial(_moves, layout)
    root = _axes(mode.covariance)
    scaling = 2 * stencil.steps / (moves(stencil.steps) - moves(-stencil.steps))
    volume = np.linalg.slogdet(hyper)[1] / 2
    return Approximation(
        density=density,
        centre=mode.theta,
        hyper_root=_bounded_root(hyper),
        regression=stencil.slopes[: layout.width] * scaling,
        root=root,
        shares=_shares(density, stencil, root),
        log_mass=mode.log_mass - density.barrier(mode.theta) + volume,
        groups=conditional_effects(density, stencil, mode.theta, moves),
    )


def _shares(density: LogPosterior, stencil: Stencil, root: Floats) -> Floats:
    inverse, scales = np.linalg.inv(root), density.layout.hyper_scales
    variances = [
        [(inverse @ side[k].covariance * inverse).sum(axis=1) for k in scales]
        for side in (stencil.ahead, stencil.behind)
    ]
    return variance_shares(np.array(variances), stencil.steps[scales])


def _moves(layout: Layout, change: Floats) -> Floats:
    """A scale's ratio to its centre, less 1, and any other hyperparameter's change."""
    moves = change.copy()
    moves[..., layout.hyper_scales] = np.expm1(change[..., layout.hyper_scales])
    return moves


def _axes(covariance: Floats) -> Floats:
    """Eigenvectors, so that a skewed, poorly known direction is a coordinate of its own."""
    sizes, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(np.maximum(sizes, 1e-14 * sizes[-1]))


def _bounded_root(covariance: Floats) -> Floats:
    """A flat stretch of the density would otherwise pass for a vast variance."""
    shrink = np.minimum(1, _WIDEST_HYPERPARAMETER / np.sqrt(covariance.diagonal()))
    return shrink[:, None] * np.linalg.cholesky(covariance)
