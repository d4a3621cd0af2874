"""Derivatives of the log-likelihood with the censored values integrated out, by Louis (1982).

The gradient is the complete data's, averaged over those values. So is the Hessian, plus the
covariance of the complete data's gradient.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.weights import weighted_mean
from jagsflow.laplace.distinct_rows import DistinctRows
from jagsflow.model.joint.conditional import Conditional
from jagsflow.model.latent.model import LatentModel

_STEP = 1e-3


@dataclass(frozen=True, eq=False)
class Derivatives:
    """A `bend` is minus a second derivative.

    The `row_` ones are in each row's own shifts: of its eta, and of each variable's mean.
    """

    gradient: Floats
    bend: Floats
    row_gradient: Floats  # (row, shift)
    row_across: Floats  # (row, shift, theta)
    row_bend: Floats  # (row, shift, shift), never negative in any direction

    @classmethod
    def of(cls, model: LatentModel, theta: Floats, shifts: Floats | None, points: int) -> Self:
        given, size, count = model.conditional(theta[None], shifts), model.size, len(model.bounds)
        joint, own = _JointTerms(model, theta), slice(size - model.joint.size, size)
        # Theta gains an element that shifts eta. A variable's mean already has one.
        shifting = [size, *model.joint.split(np.arange(size))[0][:, 0]]
        bend, gradients = np.zeros((size + 1, size + 1)), np.zeros((count, size + 1))
        across = np.zeros((count, len(shifting), size + 1))
        for rows, values, shares, _ in given.quadrature(points):
            values, shares = values[:, :, 0], shares[:, 0]
            copies = shares * model.bounds.weights[rows]  # that each point stands for
            scores = np.zeros((*shares.shape, size + 1))
            scores[..., own], across[rows, 1:, own] = joint.terms(
                values - given.mean[..., rows], model.bounds.given[rows], copies
            )
            if model.spec:
                point = given[rows], values, copies
                across[rows, 0] = _add_response(model, theta, rows, *point, scores, bend)
            scores[shares < 1e-12] = 0  # where they may not be finite
            mean = (scores * shares[..., None]).sum(axis=0)
            gradients[rows] = mean * model.bounds.weights[rows, None]
            gaps = (scores - mean) * np.sqrt(copies)[..., None]
            bend -= np.tensordot(gaps, gaps, ((0, 1), (0, 1)))
            across[rows] -= gaps[..., shifting].transpose(1, 2, 0) @ gaps.swapaxes(0, 1)
        bend[own, own] += joint.bend()
        row_bend = np.nan_to_num(across[..., shifting])
        if shifts is not None:
            sizes, axes = np.linalg.eigh(row_bend)
            row_bend = axes * np.maximum(sizes, 0)[:, None] @ axes.swapaxes(1, 2)
        totals = gradients[:, :size].sum(axis=0), bend[:size, :size]
        return cls(*totals, gradients[:, shifting], across[..., :size], row_bend)


class _JointTerms:
    """The joint normal's log density is `constant - |matrix @ (residuals, given)|^2 / 2`."""

    def __init__(self, model: LatentModel, theta: Floats) -> None:
        self.joint, self.centre = model.joint, theta[-model.joint.size :]
        _, log_sds, partials = self.joint.split(theta)
        squares = weighted_mean(model.bounds.given**2, model.bounds.weights)
        sizes = np.outer(np.exp(log_sds), 1 / np.sqrt(squares))
        self.steps = _STEP * np.concatenate([sizes.ravel(), np.ones(len(log_sds) + len(partials))])
        self.count, self.squares = model.bounds.weights.sum(), np.zeros(())
        (up, ahead), (down, behind) = (self._at(sign * np.diag(self.steps)) for sign in (1, -1))
        self.matrix, count = self._at(0 * self.steps)[1], len(log_sds)

        def slopes(ahead: Floats, behind: Floats) -> Floats:
            return np.moveaxis(ahead - behind, 0, -1) / (2 * self.steps)

        self.constant_slopes, self.matrix_slopes = slopes(up, down), slopes(ahead, behind)
        # These matrices times (residuals, given) are the gradient in the variables' means.
        self.mean_slopes = slopes(*(m[..., :count].swapaxes(1, 2) @ m for m in (ahead, behind)))

    def terms(self, residuals: Floats, given: Floats, copies: Floats) -> tuple[Floats, Floats]:
        """The scores (point, row, parameter) and the means' bends (row, variable, parameter).

        The points are kept for `bend`.
        """
        given = np.broadcast_to(given, (*copies.shape, given.shape[1]))
        columns = np.concatenate([np.moveaxis(residuals, 0, -1), given], axis=-1)
        weighted = columns * copies[..., None]
        self.squares = self.squares + np.tensordot(weighted, columns, ((0, 1), (0, 1)))
        products = (columns @ self.matrix.T)[..., None] * columns[..., None, :]
        scores = self.constant_slopes - np.tensordot(products, self.matrix_slopes)
        return scores, -np.tensordot(weighted.sum(axis=0), self.mean_slopes, (1, 1))

    def bend(self) -> Floats:
        def total(changes: Floats) -> Floats:
            constant, matrix = self._at(changes)
            return self.count * constant - (matrix @ self.squares * matrix).sum(axis=(-1, -2)) / 2

        axes, (first, second) = np.diag(self.steps), np.triu_indices(len(self.steps))
        same, opposite = axes[first] + axes[second], axes[first] - axes[second]
        found = np.empty_like(axes)
        found[first, second] = found[second, first] = (
            total(opposite) + total(-opposite) - total(same) - total(-same)
        )
        return found / (4 * np.outer(self.steps, self.steps))

    def _at(self, changes: Floats) -> tuple[Floats, Floats]:
        inverse = np.linalg.inv(self.joint.root(self.centre + changes))
        matrix = np.concatenate([inverse, -inverse @ self.joint.split(changes)[0]], axis=-1)
        return np.log(inverse.diagonal(0, -1, -2)).sum(axis=-1), matrix


def _add_response(
    model: LatentModel,
    theta: Floats,
    rows: np.ndarray,
    given: Conditional,
    values: Floats,
    copies: Floats,
    scores: Floats,
    bend: Floats,
) -> Floats:
    """Add the response's terms to `scores` and `bend`. Return its part of each row's, in eta."""
    assert model.spec
    layout, every = model.spec.layout, np.tile(rows, len(copies))
    variables = np.reshape(given.variables(values), (len(values), -1))
    encoded = layout.rows[every].completed(variables)
    ones, places = np.ones((len(every), 1)), {}
    designs = dict.fromkeys(layout.coefficients, ones) | encoded.others
    predictors = {}
    for role, span in layout.coefficients.items():
        places[role] = np.arange(span.start, span.stop)
        predictors[role] = (
            given.eta(values).ravel() if role == "eta" else designs[role] @ theta[span]
        )
    designs["eta"], places["eta"] = (
        np.hstack([encoded.location.x, ones]),
        np.append(places["eta"], -1),
    )
    points = DistinctRows(model.spec.observations[every], encoded, ones[:, 0])
    first, second = points.differentiate(predictors, [*designs])
    second = np.where(copies.ravel() < 1e-12, 0, second * copies.ravel())
    row_bend = np.zeros(scores.shape[1:])
    for a, (role, x) in enumerate(designs.items()):
        scores[..., places[role]] = (first[a, :, None] * x).reshape(*copies.shape, -1)
        row_bend[:, places[role]] = -(second[0, a, :, None] * x).reshape(*copies.shape, -1).sum(0)
        for b, (other, y) in enumerate(designs.items()):
            bend[np.ix_(places[role], places[other])] -= x.T * second[a, b] @ y
    return row_bend
