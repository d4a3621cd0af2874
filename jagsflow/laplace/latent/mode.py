"""The mode of theta and the groups' effects, with the censored values integrated out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.laplace.approximation import Approximation
from jagsflow.laplace.latent.derivatives import Derivatives
from jagsflow.laplace.mode import NO_EFFECTS, climb, positive_inverse
from jagsflow.model.correlations import covariance_root
from jagsflow.model.latent.conditional import POINTS
from jagsflow.model.latent.model import LatentModel
from jagsflow.model.priors import StatedPrior
from jagsflow.model.specification import Specification

TOLERANCE = 0.1


@dataclass(frozen=True, eq=False)
class Mode:
    """`follows` is how the effects' mode moves with theta, and `row_bend` each row's in its eta."""

    theta: Floats
    covariance: Floats
    effects: Floats
    follows: Floats
    row_bend: Floats
    log_density: float
    promise: float


@dataclass(frozen=True, eq=False)
class Density:
    """Up to a constant. With no `priors` it is the log-likelihood."""

    model: LatentModel
    priors: Sequence[StatedPrior]
    points: int = POINTS

    @cached_property
    def groups(self) -> list:
        return self.model.spec.layout.groups if self.model.spec else []

    @cached_property
    def loadings(self) -> Any:
        """The sparse matrix that takes all effects, level by level, to the rows' eta."""
        from scipy import sparse

        blocks = []
        for group in self.groups:
            rows, terms = np.indices(group.values.shape)
            places = rows.ravel(), (group.codes[:, None] * len(group.slopes) + terms).ravel()
            blocks.append(sparse.csr_array((group.values.ravel(), places)))
        return sparse.hstack(blocks, format="csr")

    @cached_property
    def of_groups(self) -> np.ndarray:
        """Which elements of theta are the groups' sds and correlations."""
        found = np.zeros(self.model.size, dtype=bool)
        if self.model.spec and self.groups:
            layout = self.model.spec.layout
            found[layout.sds[0].start : layout.correlations[-1].stop] = True
        return found

    def shift(self, effects: Floats) -> Floats | float:
        return (self.loadings @ effects.T).T if self.groups else 0.0

    def effect_root(self, theta: Floats, grouping: int) -> Floats:
        """Of the covariance of one level's effects."""
        assert self.model.spec
        layout = self.model.spec.layout
        spans = layout.sds[grouping], layout.correlations[grouping]
        own = (
            np.clip(theta[..., span], -limit, limit)
            for span, limit in zip(spans, (150, 15), strict=True)
        )
        return covariance_root(self.groups[grouping], *own)

    def log_prior(self, theta: Floats) -> Floats:
        return sum((each.log_density(theta @ each.weights) for each in self.priors), np.zeros(()))

    def mode(
        self, theta: Floats, effects: Floats, tolerance: float, held: np.ndarray | None = None
    ) -> Mode:
        """The elements of theta that are `held` stay, and always those of the groups."""
        size, free = len(theta), ~(self.of_groups if held is None else held)
        precision, gain = self._effect_precision(theta), self._freedom(theta, effects)

        def height(point: Floats) -> float:
            theta, effects = point[:size], point[size:]
            given = self.model.conditional(theta[None], self.shift(effects))
            total = (
                given.log_likelihood(self.points).sum() + self._prior(theta).sum() + gain @ theta
            )
            return float(np.fmax(total - effects @ (precision @ effects) / 2, -np.inf))

        def newton(point: Floats) -> tuple[Floats, float, tuple[Floats, Floats, Floats]]:
            theta, effects = point[:size], point[size:]
            found = Derivatives.of(self.model, theta, self.shift(effects), self.points)
            gradient, bend = self._prior_derivatives(theta)
            gradient, bend = gradient + found.gradient + gain, bend + found.bend
            own, follows, promise = NO_EFFECTS, np.zeros((0, size)), 0.0
            row_bend = np.fmax(found.row_bend[:, -1], 0)
            if self.groups:
                pull = self.loadings.T @ found.row_gradient - precision @ effects
                across = self.loadings.T @ found.row_bend[:, :-1]
                solved = self._solve(row_bend, precision, np.column_stack([pull, across]))
                own, follows, promise = solved[:, 0], -solved[:, 1:], pull @ solved[:, 0]
                gradient, bend = gradient + follows.T @ pull, bend + across.T @ follows
            covariance = np.zeros((size, size))
            covariance[np.ix_(free, free)] = positive_inverse(bend[np.ix_(free, free)])
            step = covariance @ gradient
            whole = np.append(step, own + follows @ step) / max([1, *abs(step[self.on_log_scale])])
            return whole, promise + gradient @ step, (covariance, follows, row_bend)

        point, top, promise, found = climb(height, newton, np.append(theta, effects), tolerance)
        return Mode(point[:size], found[0], point[size:], *found[1:], top, promise)

    @cached_property
    def on_log_scale(self) -> np.ndarray:
        """The elements of theta on a log or a like scale, where a step over 1 is rash."""
        found = np.ones(self.model.size, dtype=bool)
        found[self.model.joint.split(np.arange(len(found)))[0]] = False
        found[: self.model.spec.layout.width if self.model.spec else 0] = False
        return found

    def _effect_precision(self, theta: Floats) -> Any:
        if not self.groups:
            return np.zeros((0, 0))
        from scipy import sparse

        roots = (np.linalg.inv(self.effect_root(theta, k)) for k in range(len(self.groups)))
        each = zip(self.groups, roots, strict=True)
        blocks = [sparse.kron(sparse.eye_array(len(g.levels)), r.T @ r) for g, r in each]
        return sparse.block_diag(blocks, format="csc")

    def _solve(self, row_bend: Floats, precision: Any, columns: Floats) -> Floats:
        from scipy.sparse.linalg import splu

        bend = self.loadings.T @ (self.loadings * row_bend[:, None]) + precision
        return splu(bend.tocsc()).solve(np.nan_to_num(columns))

    def _freedom(self, theta: Floats, effects: Floats) -> Floats:
        """Counting the degrees of freedom that the spread loses gives its marginal mode."""
        gain, spec = np.zeros(len(theta)), self.model.spec
        if not (self.priors and spec and spec.family.spread) or spec.family.support.discrete:
            return gain
        lost, known = (
            spec.layout.width,
            np.isfinite(spec.observations.lower + spec.observations.upper),
        )
        if self.groups:
            with np.errstate(all="ignore"):
                found = Derivatives.of(self.model, theta, self.shift(effects), self.points)
            row_bend = np.fmax(found.row_bend[:, -1], 0)
            own = self.loadings.power(2).T @ row_bend
            lost += (own / (own + self._effect_precision(theta).diagonal())).sum()
        gain[spec.layout.scales[0]] = min(lost, 0.7 * known.sum())
        return gain

    def _prior(self, theta: Floats, moves: Floats | float = 0) -> Floats:
        """Each prior's log density, with a barrier that keeps a mode inside its support."""
        found = []
        for stated, move in zip(self.priors, np.broadcast_to(moves, len(self.priors)), strict=True):
            value = np.asarray(theta @ stated.weights + move)
            gaps = [abs(value - wall) for wall in stated.walls if np.isfinite(wall)]
            found.append(stated.log_density(value) + np.log(gaps).sum())
        return np.array(found)

    def _prior_derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        weights = np.reshape([each.weights for each in self.priors], (-1, len(theta)))
        values, walls = weights @ theta, np.reshape([s.walls for s in self.priors], (-1, 2))
        widths = [each.as_normal[1] ** -0.5 if each.as_normal else 1 for each in self.priors]
        steps = np.minimum(widths, abs(walls - values[:, None]).min(axis=1)) / 1000
        left, at, right = (self._prior(theta, sign * steps) for sign in (-1, 0, 1))
        bend = np.maximum(2 * at - left - right, 0) / steps**2
        return (right - left) / (2 * steps) @ weights, weights.T * bend @ weights


def joint_mode(model: LatentModel, tolerance: float = TOLERANCE) -> Mode:
    """Of the censored variables' own parameters, with no regard to any response."""
    alone, (coefficients, sds) = model.without_response(), model.bounds.margins
    theta = np.concatenate([coefficients.ravel(), np.log(sds), np.zeros(len(model.joint.pairs))])
    low, high = np.transpose([each.walls for each in alone.stated])
    margin = np.minimum((high - low) / 4, 0.1)
    return Density(alone, alone.stated).mode(
        np.clip(theta, low + margin, high - margin), NO_EFFECTS, tolerance
    )


def calibrated(model: LatentModel, joint: Mode) -> Specification:
    """The formula with each censored value at its expectation, which gives nearly the same slopes.

    It is regression calibration, and an ordinary model, so it gives the search its start.
    """
    assert model.spec
    given, filled = (
        model.without_response().conditional(joint.theta[None]),
        np.empty(model.bounds.lower.shape),
    )
    for rows, values, shares, _ in given.quadrature(POINTS):
        filled[:, rows] = (np.array(given.variables(values)) * shares).sum(axis=1)[:, 0]
    return model.spec.filled(filled)


def whole_mode(density: Density, joint: Mode, rough: Approximation) -> Mode:
    """From the `rough` posterior of the `calibrated` formula, which the groups' sds keep."""
    theta, effects, _ = rough.parameters(np.zeros((1, rough.size)))
    basis, own = rough.density.basis, np.flatnonzero(density.of_groups)
    mode = density.mode(np.append(basis @ theta[0], joint.theta), effects[0], TOLERANCE)
    covariance = mode.covariance.copy()
    covariance[np.ix_(own, own)] = (basis @ rough.covariance @ basis.T)[np.ix_(own, own)]
    return replace(mode, covariance=covariance)
