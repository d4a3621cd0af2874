"""A map from nearly independent coordinates to theta, the groups' effects and the censored values.

Theta is linear in `z`, once the coefficients' axes are stretched with the spreads. Each effect is
near its conditional normal, at the score `t`. Each censored value is at the quantile `u` of a
normal inside its bounds, whose mean and log sd are linear in z. A poor map slows the chains, and
leaves the posterior as it is.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.laplace.latent.following import Following
from jagsflow.laplace.latent.mode import Density, LatentMode

_WIDEST = 1.5  # the sd of a parameter on a log or a like scale
_SLIGHT = 0.07  # the same, under which it stretches nothing
_MOST_SCALES = 6
_STEP = 0.1

type LogDensity = Callable[[Floats], Floats]  # (point, coordinate) -> (point,)


@dataclass(frozen=True, eq=False)
class EffectMap:
    """A grouping's effects are `keep * (rows @ (1, z)) + sqrt(keep) * (root @ t)`.

    `keep` is 1 at the central sds, and falls with them as far as the prior has a `share`.
    """

    rows: Floats  # (level, term, 1 + z)
    root: Floats  # (level, term, term)
    share: Floats  # (level, term)
    log_sds: Floats

    def at(self, one_z: Floats, log_sds: Floats, t: Floats) -> tuple[Floats, Floats]:
        """The effects (point, level, term), and the log Jacobian."""
        keep = 1 / (1 - self.share + self.share * np.exp(2 * (self.log_sds - log_sds))[:, None])
        own = (self.root @ t[..., None])[..., 0]
        effects = keep * np.tensordot(one_z, self.rows, (1, 2)) + np.sqrt(keep) * own
        return effects, np.log(keep).sum(axis=(1, 2)) / 2


@dataclass(frozen=True, eq=False)
class Transport:
    density: Density
    centre: Floats
    root: Floats
    stretch: Floats  # takes z to the log of each axis's factor
    effects: Floats  # at the centre
    groups: list[EffectMap]
    values: Following

    @classmethod
    def around(cls, density: Density, mode: LatentMode) -> Self:
        model, root = density.model, _root(density, mode.covariance)
        shifts, size = density.shifts(mode.effects), len(root)
        steps = np.full(size, _STEP)
        if shifts is not None:
            bend = mode.row_bend.sum(axis=0) / model.bounds.weights.sum()
            steps = np.append(steps, _STEP / np.sqrt(bend.diagonal()))
        changes = np.vstack([np.diag(steps), -np.diag(steps)])
        moved = None if shifts is None else shifts + changes[:, size:].T[..., None]
        nearby = model.conditional(mode.theta + changes[:, :size] @ root.T, moved)
        values = Following.of(model.conditional(mode.theta[None], shifts), nearby, steps, shifts)
        groups = _effect_maps(density, mode, root)
        return cls(density, mode.theta, root, 0 * root, mode.effects, groups, values)

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(part).all() for part in [self.root, *vars(self.values).values()])

    def stretched(self, log_density: LogDensity) -> Self:
        """From how the density of z bends along each coefficient's axis, as a spread changes."""
        on_logs, axes = self.density.on_log_scale, np.eye(len(self.root))
        (coefficients,), widest = np.nonzero(~on_logs), np.argsort(-self.root.diagonal() * on_logs)
        scales = [k for k in widest[:_MOST_SCALES] if on_logs[k] and self.root[k, k] > _SLIGHT]
        if not scales:
            return self
        steps = np.vstack([0 * axes[0], axes[coefficients], -axes[coefficients]])
        points = np.array([axes[scales], -axes[scales]])[:, :, None] + steps
        heights = log_density(points.reshape(-1, len(axes))).reshape(points.shape[:-1])
        ahead, behind = np.split(heights[..., 1:], 2, axis=-1)
        bends = np.log(np.maximum(2 * heights[..., :1] - ahead - behind, 0.05))
        most, stretch = 1.5 * self.root.diagonal()[scales], np.zeros_like(axes)
        stretch[np.ix_(coefficients, scales)] = np.clip((bends[1] - bends[0]).T / 4, -most, most)
        return replace(self, stretch=stretch)

    def coordinates(self, theta: Floats) -> Floats:
        """z for each row of theta."""
        z = np.linalg.solve(self.root, (theta - self.centre).T).T
        return z / np.exp(z @ self.stretch.T)

    def log_terms(self, z: Floats, t: Floats, u: Floats) -> tuple[Floats, Floats]:
        """The log density of the coordinates, as terms for all rows and for each: (point, row).

        `z` and `t` have a row for each point, and `u` is (variable, ..., point, row).
        """
        density, model = self.density, self.density.model
        with np.errstate(all="ignore"):
            logs = z @ self.stretch.T
            one_z = np.hstack([np.ones((len(z), 1)), z * np.exp(logs)])
            theta = self.centre + one_z[:, 1:] @ self.root.T
            effects, shared = self._effects(theta, one_z, t)
            shifts = density.shifts(effects)
            given = model.conditional(theta, shifts)
            values, proposed = self.values.at(given, one_z, shifts).at(u)
            rows = (given.log_density(values) - proposed) * model.bounds.weights
            shared = shared + logs.sum(axis=1) + density.log_prior(theta)
            return _finite(shared), _finite(rows)

    def by_level(self, grouping: int, t: Floats, u: Floats) -> Floats:
        """At z = 0, the terms that each level's effects touch: (point, level).

        The rows' weights are averaged over the sets of u, which is (variable, set, 1, row).
        """
        each, z = self.density.model.effects[grouping], np.zeros((len(t), len(self.root)))
        rows = np.logaddexp.reduce(self.log_terms(z, t, u)[1], axis=0)
        one_z = np.hstack([z[:, :1] + 1, z])
        effects = self._effects(self.centre + z, one_z, t)[0][:, self.span(grouping)]
        inverse = np.linalg.inv(each.root(self.centre))
        scores = effects.reshape(len(t), *each.shape) @ inverse.T
        sums = np.apply_along_axis(lambda own: np.bincount(each.group.codes, own), 1, rows)
        return sums - (scores**2).sum(2) / 2

    def span(self, grouping: int) -> slice:
        """Of its effects, and of their t."""
        ends = np.cumsum([0, *(each.share.size for each in self.groups)])
        return slice(*ends[grouping : grouping + 2])

    def _effects(self, theta: Floats, one_z: Floats, t: Floats) -> tuple[Floats, Floats]:
        """With their log prior and Jacobian."""
        found, total, described = [t[:, :0]], np.zeros(len(t)), self.density.model.effects
        for k, each in enumerate(self.groups):
            own = t[:, self.span(k)].reshape(len(t), *each.share.shape)
            effects, jacobian = each.at(one_z, theta[:, described[k].sds], own)
            inverse = np.linalg.inv(described[k].root(theta))
            total += jacobian + len(each.share) * np.log(inverse.diagonal(0, 1, 2)).sum(axis=1)
            total -= ((effects @ inverse.swapaxes(1, 2)) ** 2).sum(axis=(1, 2)) / 2
            found.append(effects.reshape(len(t), -1))
        return np.hstack(found), total


def _finite(logs: Floats) -> Floats:
    return np.where(np.isfinite(logs), np.maximum(logs, -1e100), -1e100)


def _root(density: Density, covariance: Floats) -> Floats:
    """Triangular in an order in which the spreads, sds and correlations lead the coefficients."""
    sds, order = np.sqrt(covariance.diagonal()), np.argsort(~density.on_log_scale, kind="stable")
    widths = np.where(density.on_log_scale, np.minimum(sds, _WIDEST), sds)
    correlations = covariance / np.outer(sds, sds) + 1e-12 * np.eye(len(sds))
    root = np.empty_like(correlations)
    root[np.ix_(order, order)] = np.linalg.cholesky(correlations[np.ix_(order, order)])
    return widths[:, None] * root


def _effect_maps(density: Density, mode: LatentMode, root: Floats) -> list[EffectMap]:
    rows, found = np.column_stack([mode.effects, mode.follows @ root]), []
    for each in density.model.effects:
        own, rows = np.split(rows, [np.prod(each.shape)])
        prior = (half := each.root(mode.theta)) @ half.T
        bend = np.tile(np.linalg.inv(prior), (each.shape[0], 1, 1))
        by_row = each.loadings.swapaxes(1, 2) @ mode.row_bend @ each.loadings
        np.add.at(bend, each.group.codes, by_row)
        covariance = np.linalg.inv(bend)
        share = np.minimum(covariance.diagonal(0, 1, 2) / prior.diagonal(), 0.999)
        shape = np.linalg.cholesky(covariance), share, np.log(prior.diagonal()) / 2
        found.append(EffectMap(own.reshape(*each.shape, -1), *shape))
    return found
