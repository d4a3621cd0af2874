"""The priors of a joint normal. The defaults follow each variable's scale."""

from collections.abc import Mapping

import numpy as np

from jagsflow.core.arrays import stand_in
from jagsflow.core.errors import ModelError
from jagsflow.families.links import ATANH, LOGIT
from jagsflow.model.latent.joint import Bounds, JointNormal
from jagsflow.model.priors import Prior, StatedPrior, normal_prior, read_prior, spread_prior
from jagsflow.model.reported import Reported

# In units of the variable's scatter, as for a normal response.
_MEAN_WIDTH, _SLOPE_WIDTH, _SPREAD_CEILING = 30, 15, 10
# Of the LKJ prior, which treats all pairs alike. For one pair it is Jeffreys's, the arcsine.
_CONCENTRATION = 0.5


def joint_priors(
    joint: JointNormal, bounds: Bounds, size: int, given: Mapping[str, str]
) -> list[StatedPrior]:
    """One for each of its parameters, which are the last of `size`."""
    defaults, reported = list(_defaults(joint, bounds)), joint.reported(np.eye(size))
    found = {}
    for variable in reported:
        for name, weights in zip(variable.elements, variable.weights, strict=True):
            place = int(weights.argmax())
            found[place] = _chosen(variable, name, weights, defaults[place - size], given)
    return [found[place] for place in sorted(found)]


def _chosen(
    variable: Reported, name: str, weights: np.ndarray, default: Prior, given: Mapping[str, str]
) -> StatedPrior:
    text, several = given.get(name, given.get(variable.name)), len(variable.labels) > 1
    if variable.link == ATANH and text is None:
        return StatedPrior(f"(1 + {'partial ' * several}{name}) / 2", default, LOGIT, 2 * weights)
    if variable.link == ATANH and several:
        raise ModelError(
            "The correlations of three or more variables constrain each other, so they take no "
            "priors of their own. Leave cor out of priors, or use two variables."
        )
    prior = default if text is None else read_prior(name, text, variable.link)
    return StatedPrior(name, prior, variable.link, weights)


def _defaults(joint: JointNormal, bounds: Bounds) -> list[Prior]:
    typical, coefficients, spreads = stand_in(bounds.lower, bounds.upper), [], []
    inverse = np.linalg.inv(np.linalg.qr(bounds.given, mode="r"))
    reach = np.linalg.norm(inverse, axis=1)[1:] * np.sqrt(len(bounds))
    for values, on_logs in zip(typical, joint.on_logs, strict=True):
        scatter = float(np.unique(values).std())
        scatter = max(scatter, 0.4) if on_logs else scatter
        coefficients.append(normal_prior(values.mean(), _MEAN_WIDTH * scatter))
        coefficients += [normal_prior(0, _SLOPE_WIDTH * scatter * each) for each in reach]
        spreads.append(spread_prior(1 / 32, _SPREAD_CEILING * scatter))
    shapes = [_CONCENTRATION + (len(joint.names) - 2 - first) / 2 for first, _ in joint.pairs]
    return coefficients + spreads + [Prior("dbeta", (b, b), default=True) for b in shapes]
