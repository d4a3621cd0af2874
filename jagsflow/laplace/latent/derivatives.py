"""Derivatives of the log-likelihood with the censored values integrated out, by Louis (1982).

The gradient is the complete data's, averaged over those values. So is the Hessian, plus the
covariance of the complete data's gradient.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.laplace.distinct_rows import DistinctRows
from jagsflow.model.latent.conditional import Conditional
from jagsflow.model.latent.model import LatentModel

_STEP = 1e-3


@dataclass(frozen=True, eq=False)
class Derivatives:
    """A `bend` is minus a second derivative. The `row_` ones are in each row's own eta."""

    gradient: Floats
    bend: Floats
    row_gradient: Floats
    row_bend: Floats  # (row, theta and then eta again)

    @classmethod
    def of(cls, model: LatentModel, theta: Floats, shift: Floats | float, points: int) -> Self:
        given, size, count = model.conditional(theta[None], shift), model.size, len(model.bounds)
        joint = _JointTerms(model, theta)
        bend = np.zeros((size + 1, size + 1))
        gradients, row_bend = np.zeros((2, count, size + 1))
        for rows, values, shares, _ in given.quadrature(points):
            values, shares = values[:, :, 0], shares[:, 0]
            scores = np.zeros((*shares.shape, size + 1))
            scores[..., size - model.joint.size : size] = joint.scores(
                values - given.mean[..., rows], model.bounds.given[rows], shares
            )
            if model.spec:
                row_bend[rows] = _add_response(
                    model, theta, given, rows, values, shares, scores, bend
                )
            scores[shares < 1e-12] = 0  # where they may not be finite
            gradients[rows] = mean = (scores * shares[..., None]).sum(axis=0)
            gaps = (scores - mean) * np.sqrt(shares)[..., None]
            bend -= np.tensordot(gaps, gaps, [(0, 1), (0, 1)])
            row_bend[rows] -= (gaps * gaps[..., -1:]).sum(axis=0)
        bend = bend[:size, :size]
        bend[-model.joint.size :, -model.joint.size :] += joint.bend()
        return cls(gradients[:, :size].sum(axis=0), bend, gradients[:, size], row_bend)


class _JointTerms:
    """The joint normal's log density is `constant - |matrix @ (residuals, given)|^2 / 2`."""

    def __init__(self, model: LatentModel, theta: Floats) -> None:
        self.joint, self.centre = model.joint, theta[-model.joint.size :]
        _, log_sds, partials = self.joint.split(theta)
        sizes = np.outer(np.exp(log_sds), 1 / np.sqrt((model.bounds.given**2).mean(axis=0)))
        self.steps = _STEP * np.concatenate([sizes.ravel(), np.ones(len(log_sds) + len(partials))])
        self.count, self.squares = 0.0, np.zeros(())
        ahead, behind = (self._at(sign * np.diag(self.steps)) for sign in (1, -1))
        self.constant_slopes = (ahead[0] - behind[0]) / (2 * self.steps)
        self.matrix = self._at(0 * self.steps)[1]
        self.matrix_slopes = (ahead[1] - behind[1]).reshape(len(self.steps), -1).T / (
            2 * self.steps
        )

    def scores(self, residuals: Floats, given: Floats, shares: Floats) -> Floats:
        """(point, row, parameter). The points are kept for `bend`."""
        given = np.broadcast_to(given, (*shares.shape, given.shape[1]))
        columns = np.concatenate([np.moveaxis(residuals, 0, -1), given], axis=-1)
        self.squares = self.squares + np.tensordot(
            columns * shares[..., None], columns, [(0, 1)] * 2
        )
        self.count += len(shares.T)
        products = (columns @ self.matrix.T)[..., None] * columns[..., None, :]
        return self.constant_slopes - products.reshape(*shares.shape, -1) @ self.matrix_slopes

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
    given: Conditional,
    rows: np.ndarray,
    values: Floats,
    shares: Floats,
    scores: Floats,
    bend: Floats,
) -> Floats:
    """Add the response's terms to `scores` and `bend`. Return its part of the rows' bends."""
    assert model.spec
    layout, every = model.spec.layout, np.tile(rows, len(shares))
    variables = np.reshape(given.variables(values), (len(values), -1))
    encoded = layout.rows[every].completed(variables)
    ones, places = np.ones((len(every), 1)), {}
    designs = dict.fromkeys(layout.coefficients, ones) | encoded.others
    predictors = {}
    for role, span in layout.coefficients.items():
        places[role] = np.arange(span.start, span.stop)
        predictors[role] = (
            given[rows].eta(values).ravel() if role == "eta" else designs[role] @ theta[span]
        )
    designs["eta"], places["eta"] = (
        np.hstack([encoded.location.x, ones]),
        np.append(places["eta"], -1),
    )
    points = DistinctRows(model.spec.observations[every], encoded, ones[:, 0])
    first, second = points.differentiate(predictors, [*designs])
    second = np.where(shares.ravel() < 1e-12, 0, second * shares.ravel())
    row_bend = np.zeros(scores.shape[1:])
    for a, (role, x) in enumerate(designs.items()):
        scores[..., places[role]] = (first[a, :, None] * x).reshape(*shares.shape, -1)
        row_bend[:, places[role]] = -(second[0, a, :, None] * x).reshape(*shares.shape, -1).sum(0)
        for b, (other, y) in enumerate(designs.items()):
            bend[np.ix_(places[role], places[other])] -= x.T * second[a, b] @ y
    return row_bend
