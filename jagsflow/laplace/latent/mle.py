"""Maximum likelihood with censored predictors, or of correlations."""

import numpy as np
from scipy.special import ndtri

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError
from jagsflow.laplace.latent.mode import Density
from jagsflow.laplace.latent.start import Start, joint_mode
from jagsflow.laplace.mle import MLE, check_maximum, wald_table
from jagsflow.laplace.mode import NO_EFFECTS
from jagsflow.laplace.modes import find_modes
from jagsflow.model.joint.normal import JointNormal
from jagsflow.model.latent.correlation import Correlation
from jagsflow.model.latent.model import LatentModel
from jagsflow.model.specification import Specification

_POINTS = 400
_TOLERANCE = 1e-9
_WIDEST = 30  # a standard error on a log or a like scale


def maximise_latent(subject: Specification | Correlation) -> MLE:
    """`loglik` is that of the response and the censored predictors together."""
    if isinstance(subject, Correlation):
        model, jacobian = subject.model, subject.log_jacobian.sum()
        density, heading = Density(model, [], _POINTS), [subject.title, *subject.notes]
        mode = density.mode(joint_mode(model).theta, NO_EFFECTS, _TOLERANCE)
    else:
        heading, model = check_maximum(subject), LatentModel.of(subject)
        density, start = Density(model, [], _POINTS), Start.of(model)
        mode = start.mode(density, find_modes(start.calibrated()).each[0], _TOLERANCE)
        logs = np.array(model.joint.on_logs)[:, None] & ~model.bounds.hidden
        terms = subject.observations.log_jacobian - model.bounds.upper.sum(axis=0, where=logs)
        jacobian = terms @ subject.weights
    errors = np.sqrt(mode.covariance.diagonal())
    if not (mode.promise < 1e-2 and errors[density.on_log_scale].max() < _WIDEST):
        raise DataError(
            "The likelihood has no maximum: a spread or a correlation runs to the end of its "
            "range. Use fewer terms or variables, or use fit or correlate."
        )
    table = wald_table(model.reported, mode.theta, mode.covariance)
    if model.joint.pairs:
        names = next(each for each in model.reported if each.name == "cor").elements
        table.loc[names] = _correlations(model.joint, mode.theta, mode.covariance)
    return MLE(model.spec, mode.log_density + jacobian, table, heading)


def _correlations(joint: JointNormal, theta: Floats, covariance: Floats) -> Floats:
    """Their rows of the table, from the partial ones. The intervals are Fisher's, on atanh."""
    steps = 1e-6 * np.vstack([np.zeros(len(theta)), np.eye(len(theta))])
    roots = joint.root(theta + steps)
    roots /= np.linalg.norm(roots, axis=-1, keepdims=True)
    linked = np.arctanh((roots @ roots.swapaxes(1, 2))[:, *np.transpose(joint.pairs)])
    slopes = (linked[1:] - linked[0]).T / 1e-6
    se = np.sqrt((slopes @ covariance * slopes).sum(axis=1))
    estimate, lower, upper = np.tanh(linked[0] + np.outer([0, -1, 1], ndtri(0.975) * se))
    return np.column_stack([estimate, se * (1 - estimate**2), lower, upper])
