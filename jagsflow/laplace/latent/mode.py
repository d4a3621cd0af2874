"""The mode of theta and the groups' effects, with the censored values integrated out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.families.links import IDENTITY
from jagsflow.laplace.latent.derivatives import Derivatives
from jagsflow.laplace.mode import NO_EFFECTS, climb, positive_inverse
from jagsflow.model.joint.conditional import POINTS
from jagsflow.model.latent.model import LatentModel
from jagsflow.model.priors import Prior, StatedPrior

TOLERANCE = 0.1
_PULL = Prior("dnorm", (0, 0.5))


@dataclass(frozen=True, eq=False)
class LatentMode:
    """`follows` is how the effects move with theta, and `row_bend` each row's in its shifts."""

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
    def loadings(self) -> Any:
        """The sparse matrix that takes all effects, level by level, to the shifts, row by row."""
        from scipy import sparse

        blocks = []
        for each in self.model.effects:
            (rows, shifts, terms), (count, size, _) = np.nonzero(each.loadings), each.loadings.shape
            places = rows * size + shifts, each.group.codes[rows] * each.shape[1] + terms
            cells = each.loadings[rows, shifts, terms], places
            blocks.append(sparse.csr_array(cells, (count * size, np.prod(each.shape))))
        return sparse.hstack(blocks, format="csr")

    @cached_property
    def of_groups(self) -> np.ndarray:
        """Which elements of theta are the groups' sds and correlations."""
        places = [place for each in self.model.effects for place in (*each.sds, *each.partials)]
        return np.isin(np.arange(self.model.size), places)

    def shifts(self, effects: Floats) -> Floats | None:
        """(shift, point, row), for one set of effects or a row for each."""
        if not self.model.effects:
            return None
        flat = self.loadings @ np.atleast_2d(effects).T
        return flat.reshape(len(self.model.bounds), -1, flat.shape[1]).transpose(1, 2, 0)

    def log_prior(self, theta: Floats) -> Floats:
        return sum((each.log_density(theta @ each.weights) for each in self.priors), np.zeros(()))

    def mode(
        self, theta: Floats, effects: Floats, tolerance: float, held: np.ndarray | None = None
    ) -> LatentMode:
        """The elements of theta that are `held` stay, and always those of the groups."""
        size, free = len(theta), ~(self.of_groups if held is None else held)
        precision, gain = self._effect_precision(theta), self._freedom(theta, effects)

        def height(point: Floats) -> float:
            theta, effects = point[:size], point[size:]
            given = self.model.conditional(theta[None], self.shifts(effects))
            total = given.log_likelihood(self.points)[0] @ self.model.bounds.weights
            total += self._prior(theta).sum() + gain @ theta
            return float(np.fmax(total - effects @ (precision @ effects) / 2, -np.inf))

        def newton(point: Floats) -> tuple[Floats, float, tuple[Floats, Floats, Floats]]:
            theta, effects = point[:size], point[size:]
            found = Derivatives.of(self.model, theta, self.shifts(effects), self.points)
            gradient, bend = self._prior_derivatives(theta)
            gradient, bend = gradient + found.gradient + gain, bend + found.bend
            own, follows, promise = NO_EFFECTS, np.zeros((0, size)), 0.0
            if self.model.effects:
                pull = self.loadings.T @ found.row_gradient.ravel() - precision @ effects
                across = self.loadings.T @ found.row_across.reshape(-1, size)
                solved = _solve(
                    self._effect_bend(found) + precision, np.column_stack([pull, across])
                )
                own, follows, promise = solved[:, 0], -solved[:, 1:], pull @ solved[:, 0]
                gradient, bend = gradient + follows.T @ pull, bend + across.T @ follows
            covariance = np.zeros((size, size))
            covariance[np.ix_(free, free)] = positive_inverse(bend[np.ix_(free, free)])
            step = covariance @ gradient
            whole = np.append(step, own + follows @ step) / max([1, *abs(step[self.on_log_scale])])
            return whole, promise + gradient @ step, (covariance, follows, found.row_bend)

        point, top, promise, found = climb(height, newton, np.append(theta, effects), tolerance)
        return LatentMode(point[:size], found[0], point[size:], *found[1:], top, promise)

    @cached_property
    def on_log_scale(self) -> np.ndarray:
        """The elements of theta on a log or a like scale, where a step over 1 is rash."""
        found = np.ones(self.model.size, dtype=bool)
        found[self.model.joint.split(np.arange(len(found)))[0]] = False
        found[: self.model.spec.layout.width if self.model.spec else 0] = False
        return found

    def _effect_precision(self, theta: Floats) -> Any:
        if not (groups := self.model.effects):
            return np.zeros((0, 0))
        from scipy import sparse

        roots = [(each.shape[0], np.linalg.inv(each.root(theta))) for each in groups]
        blocks = [sparse.kron(sparse.eye_array(levels), root.T @ root) for levels, root in roots]
        return sparse.block_diag(blocks, format="csc")

    def _effect_bend(self, found: Derivatives) -> Any:
        from scipy import sparse

        places = np.arange(len(found.row_bend) + 1)
        return (
            self.loadings.T
            @ sparse.bsr_array((found.row_bend, places[:-1], places))
            @ self.loadings
        )

    def _freedom(self, theta: Floats, effects: Floats) -> Floats:
        """Counting the degrees of freedom that each spread loses gives its marginal mode."""
        gain, model, spec = np.zeros(len(theta)), self.model, self.model.spec
        if not (self.priors and spec):
            return gain
        lost = np.array(
            [spec.layout.width, *[1 + len(model.joint.terms)] * len(model.joint.names)], float
        )
        if model.effects:
            with np.errstate(all="ignore"):
                found = Derivatives.of(model, theta, self.shifts(effects), self.points)
            own = self._effect_bend(found).diagonal()
            shifted = [
                np.tile(e.loadings.any(axis=0).argmax(axis=0), e.shape[0]) for e in model.effects
            ]
            shares = own / (own + self._effect_precision(theta).diagonal())
            lost += np.bincount(np.concatenate(shifted), shares, len(lost))
        seen, bounds = spec.observations, model.bounds
        known = np.isfinite(np.vstack([seen.lower, bounds.lower])) & np.isfinite(
            np.vstack([seen.upper, bounds.upper])
        )
        lost = np.minimum(lost, 0.7 * (known @ bounds.weights))
        gain[model.joint.split(np.arange(len(theta)))[1]] = lost[1:]
        if spec.family.spread and not spec.family.support.discrete:
            gain[spec.layout.scales[0]] = lost[0]
        return gain

    @cached_property
    def _guides(self) -> list[StatedPrior]:
        """The priors, and a pull on the correlations: with few whole rows they run to -1 or 1."""
        if not self.priors:
            return []
        partials = self.model.joint.split(np.eye(self.model.size))[2].T
        return [*self.priors, *(StatedPrior("", _PULL, IDENTITY, axis) for axis in partials)]

    def _prior(self, theta: Floats, moves: Floats | float = 0) -> Floats:
        """Each prior's log density, with a barrier that keeps a mode inside its support."""
        found = []
        for stated, move in zip(
            self._guides, np.broadcast_to(moves, len(self._guides)), strict=True
        ):
            value = np.asarray(theta @ stated.weights + move)
            gaps = [abs(value - wall) for wall in stated.walls if np.isfinite(wall)]
            found.append(stated.log_density(value) + np.log(gaps).sum())
        return np.array(found)

    def _prior_derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        weights = np.reshape([each.weights for each in self._guides], (-1, len(theta)))
        values, walls = weights @ theta, np.reshape([s.walls for s in self._guides], (-1, 2))
        widths = [each.as_normal[1] ** -0.5 if each.as_normal else 1 for each in self._guides]
        steps = np.minimum(widths, abs(walls - values[:, None]).min(axis=1)) / 1000
        left, at, right = (self._prior(theta, sign * steps) for sign in (-1, 0, 1))
        bend = np.maximum(2 * at - left - right, 0) / steps**2
        return (right - left) / (2 * steps) @ weights, weights.T * bend @ weights


def _solve(matrix: Any, columns: Floats) -> Floats:
    from scipy.sparse.linalg import splu

    return splu(matrix.tocsc()).solve(np.nan_to_num(columns))
