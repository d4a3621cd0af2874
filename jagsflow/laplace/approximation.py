"""The posterior around one mode, as a map from independent standard normals `z` to the parameters.

It only places initial values and chooses the coordinates that JAGS samples in. A poor one slows
the chains and leaves the posterior as it is.

`z` is the equations' coefficients, the hyperparameters, then the effects that all rows depend on,
which are those of rotated groupings.
The hyperparameters are linear in theirs, but for a `Bend`. The coefficients' mean is linear in the
spread, the sds and a baseline's slopes, and their variance in the squares of the first two.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.quadrature import normal_nodes
from jagsflow.families.base import Values
from jagsflow.laplace.basis import Basis
from jagsflow.laplace.density import LogPosterior
from jagsflow.laplace.effects import (
    ConditionalEffects,
    conditional_effects,
    fine_to_coarse,
    variance_shares,
)
from jagsflow.laplace.hidden_values import HiddenValues
from jagsflow.laplace.marginal import WIDEST_STENCIL, Stencil, marginal_mode
from jagsflow.laplace.mode import NO_EFFECTS, EffectsSolver, find_mode
from jagsflow.model.terms.base import RESPONSE
from jagsflow.tuning.optimise import Mode

_TOLERANCE = 0.05
_CENTRE = np.zeros((1, 0))  # as a row of z, whose missing columns are 0
_MASS_NODES = 31  # of the quadrature for an effect. Five leave a third of what Laplace misses
# In log mass, for one effect. More shows that the map is far out, and the rule then counts twice
# what a level's terms share.
_MOST_GAIN = 0.3
# A climb may end on a false peak of Laplace's method, above all where a level can have two modes.
# That is as much too narrow as it is too high, up to about this in log mass.
_FALSE_PEAK = 12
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
    narrowness: float = 0  # what `log_mass` may lack, if this is a false peak

    @property
    def size(self) -> int:
        """Of z."""
        rotated = (places.size for k, places in enumerate(self.places) if k not in self.local)
        return len(self.centre) + sum(rotated)

    @cached_property
    def local(self) -> list[int]:
        """The groupings whose levels can each move without touching other levels' rows."""
        return [k for k, group in enumerate(self.groups) if group.block.rotation is None]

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
        return self.normal.root @ self.normal.root.T

    @cached_property
    def normal(self) -> Mode:
        """Of theta, with the same mass."""
        hyper = np.hstack([np.zeros_like(self.regression.T), self.hyper_root])
        root = np.vstack([np.hstack([self.root, self.regression @ self.hyper_root]), hyper])
        mass = self.log_mass + (0 if self.density.model.family.log_concave else self.narrowness)
        return Mode(self.centre, mass - np.linalg.slogdet(root).logabsdet, root, True)

    def parameters(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        """Theta, the effects and the log Jacobian, for a row of z each.

        The local groupings' standardised effects may follow z in the row, and are otherwise 0.
        """
        density, width, size = self.density, len(self.root), len(self.centre)
        change = density.basis.bend.applied(z[:, width:size] @ self.hyper_root.T)
        moves, squares, stretch = self._given(change)
        shift = (z[:, :width] * stretch) @ self.root.T + moves @ self.regression.T
        theta = self.centre + np.hstack([shift, change])
        jacobian = np.log(stretch).sum(axis=1) + density.basis.bend.log_jacobian(change)
        if not self.groups:
            return theta, z[:, :0], jacobian
        moves = np.hstack([squares[:, :1], shift, moves])
        z = np.pad(z, [(0, 0), (0, size + density.edges[-1] - z.shape[1])])
        effects: dict[int, Floats] = {}
        for k in reversed(fine_to_coarse(density.basis.blocks)):
            scores, root = z[:, self.places[k]], density.precision_root(theta, k)
            effects[k], gain = self.groups[k].at(scores, moves, squares, root, effects)
            jacobian = jacobian + gain
        return theta, np.hstack([effects[k].reshape(len(z), -1) for k in sorted(effects)]), jacobian

    @np.errstate(all="ignore")
    def log_density(self, z: Floats) -> Floats:
        """Any hidden values are integrated out, by the weights of their own map."""
        theta, effects, jacobian = self.parameters(z)
        if not self.hidden:
            return np.fmax(self.density(theta, effects) + jacobian, -np.inf)
        rest = self.hidden.log_weights(theta, effects) @ self.hidden.rows.count
        return np.fmax(self._without_hidden(theta, effects) + jacobian + rest, -np.inf)

    @cached_property
    def hidden(self) -> HiddenValues | None:
        if not self.density.has_hidden:
            return None
        return HiddenValues.of(self.density, lambda z: self.parameters(z)[:2])

    @cached_property
    def _without_hidden(self) -> LogPosterior:
        return self.density.of_rows(self.density.rows[~self.density.rows.is_hidden])

    def by_level(
        self, grouping: int, places: np.ndarray, scores: Floats, z: Floats = _CENTRE
    ) -> Floats:
        """Each level's log density at each row of `scores`, which are those of the `places`.

        It is at the centre, or at each row of z. Given theta the levels are independent, so one
        pass serves them all.
        """
        z = np.pad(z, [(0, 0), (0, places.max() + 1 - z.shape[1])]) + np.zeros((len(scores), 1))
        z[:, places] = scores
        return self.density.by_level(*self.parameters(z)[:2], grouping)

    @np.errstate(all="ignore")
    def skew_gain(self, z: Floats, nodes: int) -> Floats:
        """What Laplace's method misses of the log mass, at each row of z.

        It can be tens, for many levels with a row or two each. Each local effect is integrated by
        adaptive Gauss-Hermite quadrature (Liu and Pierce 1994, Biometrika 81:624).
        """
        (scores, weights), gain = normal_nodes(nodes), np.zeros(len(z))
        passes = scores.reshape(-1, 1, 1) if len(z) > 1 else scores.reshape(1, -1, 1)  # for memory
        for k in self.local:
            for places in self.places[k].T:
                heights = np.array([self.by_level(k, places, each, z) for each in passes])
                logs = heights.reshape(len(scores), len(z), -1).T
                logs = logs - logs[..., [len(scores) // 2]] + scores**2 / 2 + np.log(weights)
                gain += np.minimum(np.logaddexp.reduce(logs, axis=-1), _MOST_GAIN).sum(axis=0)
        return gain

    @np.errstate(all="ignore")
    def log_marginal(self, theta: Floats) -> Floats:
        """Theta's log density, with any effects integrated out by Laplace's method."""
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
    def central_effects(self) -> Floats:
        return self.parameters(np.zeros((1, self.size)))[1][0] if self.groups else NO_EFFECTS

    @cached_property
    def calibrated(self) -> LogPosterior:
        """With any hidden values at their expectations here."""
        return self.density.calibrated(self.centre, self.central_effects)

    @cached_property
    def central_predictors(self) -> Values:
        """Of each distinct row."""
        return self.density.predictors(self.centre, self.central_effects, self.calibrated.rows)

    @cached_property
    def central_values(self) -> Values:
        """The family's parameters there."""
        return self.density.rows.values(self.central_predictors)

    @property
    def values_at_a_draw(self) -> Values:
        """The same at one draw of any effects, since their means fit the rows too closely."""
        if not self.groups:
            return self.central_values
        density, rows, size = self.density, self.calibrated.rows, len(self.centre)
        z = np.random.default_rng(0).standard_normal((1, size + density.edges[-1]))
        z[:, :size] = 0
        return rows.values(density.predictors(self.centre, self.parameters(z)[1][0], rows))

    def coordinates(self, theta: Floats) -> Floats:
        """z for each row of theta, without any effects."""
        shift, change = np.hsplit(theta - self.centre, [len(self.root)])
        moves, _, stretch = self._given(change)
        own = np.linalg.solve(self.root, (shift - moves @ self.regression.T).T).T / stretch
        unbent = self.density.basis.bend.undone(change)
        return np.hstack([own, np.linalg.solve(self.hyper_root, unbent.T).T])

    def refitted(self, theta: Floats, held: bool) -> Self:
        """With the means and covariances of these draws.

        The effects' map is fitted at the coefficients' mode, or if those are `held`, at their mean.
        """
        density, width = self.density, len(self.root)
        centre = np.concatenate([self.centre[:width], np.median(theta[:, width:], axis=0)])
        shift, change = np.hsplit(theta - centre, [width])
        unbent = density.basis.bend.undone(change)
        hyper_root = np.linalg.cholesky(unbent.T @ unbent / len(theta))
        moves, _, stretch = self._given(change)
        weights = 1 / stretch.mean(axis=1, keepdims=True)
        x = np.hstack([np.ones_like(weights), moves])
        solved = np.linalg.lstsq(weights * x, weights * shift)[0]
        centre[:width] += solved[0]
        left = weights * (shift - x @ solved)
        root = _axes(density.basis, left.T @ left / len(theta))
        blend = np.linalg.solve(self.root, root).T ** 2
        shares = blend @ self.shares / blend.sum(axis=1, keepdims=True)
        density = density.near(centre, self.central_effects)
        fitted = replace(self, density=density, centre=centre, hyper_root=hyper_root)
        fitted = replace(fitted, regression=solved[1:].T, root=root, shares=shares)
        if not self.groups:
            return fitted
        solver = EffectsSolver(density, held)
        mode = solver.mode(centre, self.central_effects)
        steps = np.minimum(change.std(axis=0), WIDEST_STENCIL)
        stencil = Stencil.around(solver, mode, steps, None)
        groups = conditional_effects(density, stencil, centre)
        return replace(fitted, shares=_shares(density, stencil, root), groups=groups)

    def _log_stretch(self, theta: Floats) -> Floats:
        change, bend = (theta - self.centre)[:, len(self.root) :], self.density.basis.bend
        return np.log(self._given(change)[2]).sum(axis=1) + bend.log_jacobian(change)

    def _given(self, change: Floats) -> tuple[Floats, Floats, Floats]:
        """The moves, 1 and the scales' squared ratios, and the factor on each axis's length."""
        basis = self.density.basis
        squares = np.ones((len(change), 1 + len(basis.scales)))
        squares[:, 1:] = np.exp(2 * change[:, basis.hyper_scales])
        return basis.moves(change), squares, np.sqrt(squares @ self.shares.T)


def approximate(density: LogPosterior, start: Floats) -> Approximation | None:
    """Around the mode that is uphill from `start`, if there is one."""
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):  # a climb may overflow
        found = (_with_groups if density.groups else _without_groups)(density, start)
        if found and np.isfinite([found.log_mass, *found.covariance.flat]).all():
            return found
    return None


def _without_groups(density: LogPosterior, start: Floats) -> Approximation | None:
    basis, width = density.basis, density.basis.width
    mode = find_mode(density, start, _TOLERANCE, marginal=True)
    if not np.isfinite([mode.log_density, *mode.covariance.flat]).all():
        return None
    hyper, across = mode.covariance[width:, width:], mode.covariance[:width, width:]
    regression = np.linalg.solve(hyper, across.T).T
    root = _axes(basis, mode.covariance[:width, :width] - regression @ across.T)
    # What the prior supplies does not follow the spread, nor does a count's own variance.
    prior = (root * (mode.prior_bend[:width, :width] @ root)).sum(axis=0)
    shares = np.zeros((width, 1 + len(basis.scales)))
    for k, (span, spread, _) in basis.equations.items():
        discrete = bool(k == RESPONSE and density.spec and density.spec.family.support.discrete)
        constant = np.clip(prior[span], 0.5 * discrete, 1)
        if spread is not None:  # a slight constant is left out, which makes for shorter BUGS
            shares[span, 1 + basis.scales.index(spread)] = 1 - constant * (constant > 0.02)
    shares[:, 0] = 1 - shares.sum(axis=1)
    log_mass = mode.log_density + np.linalg.slogdet(mode.covariance)[1] / 2
    return Approximation(
        mode.density, mode.theta, _bounded_root(hyper), regression, root, shares, log_mass
    )


def _with_groups(density: LogPosterior, start: Floats) -> Approximation | None:
    solver = EffectsSolver(density.near(start, np.zeros(density.edges[-1])))
    if not (found := marginal_mode(solver, start)):
        return None
    (stencil, hyper), density, basis = found, solver.density, density.basis
    mode = stencil.centre
    root = _axes(basis, mode.covariance)
    scaling = 2 * stencil.steps / (basis.moves(stencil.steps) - basis.moves(-stencil.steps))
    volume = np.linalg.slogdet(hyper)[1] / 2
    rough = Approximation(
        density=density,
        centre=mode.theta,
        hyper_root=_bounded_root(hyper),
        regression=stencil.slopes[: basis.width] * scaling,
        root=root,
        shares=_shares(density, stencil, root),
        log_mass=mode.log_mass - density.barrier(mode.theta) + volume,
        groups=conditional_effects(density, stencil, mode.theta),
    )
    (gain,) = rough.skew_gain(_CENTRE, _MASS_NODES)
    narrowness = np.clip(-gain, 0, _FALSE_PEAK)
    return replace(rough, log_mass=rough.log_mass + gain, narrowness=narrowness)


def _shares(density: LogPosterior, stencil: Stencil, root: Floats) -> Floats:
    """Of the variance along each axis of the `root`."""
    inverse, scales = np.linalg.inv(root), density.basis.hyper_scales
    covariances = np.array([[side.covariance for side in stencil.pairs[k]] for k in scales])
    return variance_shares((inverse @ covariances * inverse).sum(axis=-1), stencil.steps[scales])


def _axes(basis: Basis, covariance: Floats) -> Floats:
    """A root of the coefficients' covariance, with each equation's given the earlier ones'.

    Its axes are eigenvectors, so that a skewed, poorly known direction is a coordinate of its own.
    """
    root = np.zeros_like(covariance)
    for span, _, _ in basis.equations.values():
        rest = covariance[span.start :, span] - root[span.start :] @ root[span].T
        sizes, axes = np.linalg.eigh(rest[: span.stop - span.start])
        lengths = np.sqrt(np.maximum(sizes, 1e-14 * sizes[-1]))
        root[span.start :, span], root[span, span] = rest @ axes / lengths, axes * lengths
    return root


def _bounded_root(covariance: Floats) -> Floats:
    """A flat stretch of the density would otherwise pass for a vast variance."""
    shrink = np.minimum(1, _WIDEST_HYPERPARAMETER / np.sqrt(covariance.diagonal()))
    return shrink[:, None] * np.linalg.cholesky(covariance)
