"""Derivatives of the log-likelihood, by the chain rule from each row's in its linear predictors.

Hidden values are integrated out by the identities of Louis (1982, JRSS B 44:226). The gradient is
the complete data's, averaged over those values. So is the Hessian, plus the covariance of that
gradient, which is the information that is missing.
"""

from typing import NamedTuple

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.laplace.density import LogPosterior
from jagsflow.model.covariance import precision_root
from jagsflow.model.terms.joint import JointNormal
from jagsflow.tuning.optimise import differences

_STEP = 1e-4  # in a log sd or a correlation's atanh
_NEGLIGIBLE = 1e-12  # a point's share, under which its derivatives may not be finite


class Derivatives(NamedTuple):
    """A `bend` is minus a second derivative.

    The `row_` ones are in each row's own locations, which group effects shift. They are empty if
    there are no such effects.
    """

    gradient: Floats  # (point, parameter)
    bend: Floats
    row_gradient: Floats  # (equation, point, row)
    row_across: Floats  # (equation, point, coefficient, row)
    row_bend: Floats  # (equation, equation, point, row), never negative in any direction


def differentiate(density: LogPosterior, theta: Floats, effects: Floats) -> Derivatives:
    """At each row of theta: in all of it, or with group effects in the coefficients alone."""
    basis, completions, rows = density.basis, density.completions, density.complete_rows
    size, shifted = (basis.width, len(basis.equations)) if basis.blocks else (basis.size, 0)
    spans = {role: span for role, span in basis.spans.items() if span.stop <= size}
    predictors = density.predictors(theta, effects, rows)
    first, bends = _by_predictor(density, theta, predictors, [*spans])
    shares = np.ones((len(theta), len(rows)))
    if completions:
        shares = completions.shares(density.log_terms(theta, predictors, rows))
        kept = shares > _NEGLIGIBLE
        first, bends = np.where(kept, first, 0), np.where(kept, bends * shares, 0)

    scores, bend = np.zeros((len(theta), size, len(rows))), np.zeros((len(theta), size, size))
    across = np.zeros((shifted, *scores.shape))
    columns = [(span, rows.columns(role).T) for role, span in spans.items()]
    for a, (span, x) in enumerate(columns):
        scores[:, span] = first[a, :, None] * x
        for b, (other, y) in enumerate(columns):
            bend[:, span, other] = x @ (weighted := bends[a, b, :, None] * y).mT
            across[a : a + 1, :, other] = weighted
    if density.joint and not shifted:
        residuals = density.residuals(predictors, rows)
        for at in zip(theta, residuals, shares, scores, bend, strict=True):
            _add_covariance(density, density.joint, *at)
    first, bends = first[:shifted], bends[:shifted, :shifted]
    if density.series and shifted:
        return _along_series(density, theta, predictors, first[0])
    if density.series:
        slope, curvature = _of_serial_gains(density, theta)
        return Derivatives(scores.sum(axis=-1) + slope, bend + curvature, first, across, bends)
    if not completions:
        return Derivatives(scores.sum(axis=-1), bend, first, across, bends)

    def centred(cells: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """Each row's mean, and gaps from it whose products add up to its copies' covariance."""
        means = completions.total(cells * shares)
        return means, (cells - means[..., completions.source]) * np.sqrt(shares / rows.count)

    (scores, gaps), (first, own) = centred(scores, shares[:, None]), centred(first, shares)
    across = completions.total(across - own[:, :, None] * gaps)
    bends = completions.total(bends - own[:, None] * own)
    if shifted:
        hidden = density.rows.is_hidden
        sizes, axes = np.linalg.eigh(np.nan_to_num(bends[..., hidden].T))
        bends[..., hidden] = (axes * np.maximum(sizes, 0)[..., None, :] @ axes.mT).T
    return Derivatives(scores.sum(axis=-1), bend - gaps @ gaps.mT, first, across, bends)


def _of_serial_gains(density: LogPosterior, theta: Floats) -> tuple[Floats, Floats]:
    """The gradient and the bend that serial correlation adds in all of theta, by differences."""

    def total(points: Floats) -> Floats:
        predictors = density.predictors(points, points[:, :0], density.rows)
        return density.serial_gains(points, predictors).sum(axis=-1)

    units = density.basis.units(theta) / 10
    slope, bend = differences(total, theta, total(theta), units[:, None] * np.eye(len(units.T)))
    return slope / units, bend / units[:, None] / units[..., None]


def _along_series(
    density: LogPosterior, theta: Floats, predictors: dict[str, Floats], alone: Floats
) -> Derivatives:
    """With effects. `alone` has the rows' slopes as if they were independent.

    A row's slope is that of its likelihood given all other rows. The bends are Gauss and Newton's,
    for the innovations: a row's change of score less what the row before it foretold. So each row
    has a second equation, which is the location of the row before.
    """
    chain, x = density.chain(theta, predictors), density.rows.columns("eta").T
    step = _STEP * density.model.family.unit(density.rows.values(predictors))
    sides = [
        density.chain(theta, predictors | {"eta": predictors["eta"] + s}) for s in (step, -step)
    ]
    slopes = alone + np.subtract(*(side.gains(chain.left_out) for side in sides)) / (2 * step)
    own = np.subtract(*(side.bound for side in sides)) / (2 * step)
    told = 1 - chain.filtered.variance / chain.predicted.variance
    # A hidden score passes on its own share of a change, and the rest of what reached it.
    passed = own * told / (1 - chain.links * (1 - told) + _NEGLIGIBLE)
    loadings = np.array([own, -chain.links * np.roll(passed, 1, axis=-1)])
    bends = loadings[:, None] * loadings * (told.clip(0) / chain.predicted.variance)
    across = bends[:, 0, :, None] * x + bends[:, 1, :, None] * np.roll(x, 1, axis=-1)
    across = across[0] + np.roll(across[1], -1, axis=-1)
    return Derivatives(slopes @ x.T, across @ x.T, slopes[None], across[None], bends)


def _by_predictor(
    density: LogPosterior, theta: Floats, predictors: dict[str, Floats], roles: list[str]
) -> tuple[Floats, Floats]:
    """The complete rows' slopes (role, point, row) and bends (role, role, point, row)."""
    rows, means = density.complete_rows, density.basis.means
    first = np.zeros((len(roles), len(theta), len(rows)))
    bends = np.zeros((len(roles), *first.shape))
    if own := [k for k, role in enumerate(roles) if role not in means]:
        first[own], second = rows.differentiate(predictors, [roles[k] for k in own])
        # Under heavy tails a row can bend the wrong way, which a sparse factor cannot put right.
        bends[np.ix_(own, own)] = np.maximum(-second, 0) if density.groups else -second
    if density.joint:
        root, own = precision_root(density.joint.root(theta)), [*map(roles.index, means)]
        precision = root.mT @ root
        first[own] = (precision @ density.residuals(predictors, rows)).swapaxes(0, 1) * rows.count
        bends[np.ix_(own, own)] = precision.T[..., None] * rows.count
    return first, bends


def _add_covariance(
    density: LogPosterior,
    joint: JointNormal,
    theta: Floats,
    residuals: Floats,
    shares: Floats,
    scores: Floats,
    bend: Floats,
) -> None:
    """At one point, add the joint normal's sds and correlations to `scores` and `bend`.

    With the precision's root R, a row's log density is sum(log(diag(R))) - |R residuals|^2 / 2. The
    bend is that in the cells of R, turned by their Jacobian, which is exact at a maximum.
    """
    rows, count = density.complete_rows, len(joint.names) + len(joint.pairs)
    steps = _STEP * np.eye(len(theta))[-count:]
    root, ahead, behind = (precision_root(joint.root(theta + s)) for s in (0, steps, -steps))
    slopes = (ahead - behind) / (2 * _STEP)
    log_slopes = slopes.diagonal(0, 1, 2) / root.diagonal()
    copies = shares * rows.count
    products = (root @ residuals)[:, None] * residuals
    scores[-count:] = log_slopes.sum(axis=1)[:, None] - np.tensordot(slopes, products)
    scores[-count:] *= rows.count

    squares = residuals * copies @ residuals.T
    bend[-count:, -count:] = np.tensordot(slopes @ squares, slopes, ((1, 2), (1, 2)))
    bend[-count:, -count:] += copies.sum() * log_slopes @ log_slopes.T
    pulls = (slopes.mT @ root + root.T @ slopes) @ (residuals * copies @ rows.columns("mean1"))
    for k, role in enumerate(density.basis.means):
        span = density.basis.spans[role]
        bend[-count:, span], bend[span, -count:] = -pulls[:, k], -pulls[:, k].T
