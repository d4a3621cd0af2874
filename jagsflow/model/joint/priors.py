"""The priors of a joint normal. The defaults follow each variable's scale."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from jagsflow.core.arrays import stand_in
from jagsflow.core.errors import ModelError
from jagsflow.core.weights import unexplained_sds, weighted_mean
from jagsflow.families.links import ATANH, LOG, LOGIT
from jagsflow.model.joint.effects import PredictorEffects
from jagsflow.model.joint.normal import Bounds, JointNormal
from jagsflow.model.priors import Prior, StatedPrior, normal_prior, read_prior, spread_prior
from jagsflow.model.reported import Reported

# In units of the variable's scatter, as for a normal response.
_MEAN_WIDTH, _SLOPE_WIDTH, _GROUP_WIDTH, _SPREAD_CEILING = 30, 15, 3, 10
# Of the LKJ prior, which treats all pairs alike. For one pair it is Jeffreys's, the arcsine.
_CONCENTRATION = 0.5


def joint_priors(
    joint: JointNormal,
    bounds: Bounds,
    size: int,
    given: Mapping[str, str],
    effects: Sequence[PredictorEffects] = (),
) -> list[StatedPrior]:
    """One for each sd of the `effects` and each of its parameters, which are the last of `size`."""
    axes, scatters = np.eye(size), _scatters(joint, bounds)
    defaults, found = _defaults(joint, bounds, scatters), {}
    for variable in joint.reported(axes):
        for name, weights in zip(variable.elements, variable.weights, strict=True):
            place = int(weights.argmax())
            found[place] = _chosen(variable, name, weights, defaults[place - size], given)
    for each in effects:
        for term, place, scatter in zip(each.terms, each.sds, scatters, strict=True):
            name, prior = f"sd_{term}", replace(normal_prior(0, _GROUP_WIDTH * scatter), lower=0)
            prior = read_prior(name, given[name], LOG) if name in given else prior
            found[place] = StatedPrior(name, prior, LOG, axes[place])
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


def _scatters(joint: JointNormal, bounds: Bounds) -> list[float]:
    each = zip(stand_in(bounds.lower, bounds.upper), joint.on_logs, strict=True)
    return [max(float(np.unique(values).std()), 0.4 * on_logs) for values, on_logs in each]


def _defaults(joint: JointNormal, bounds: Bounds, scatters: list[float]) -> list[Prior]:
    typical, coefficients, spreads = stand_in(bounds.lower, bounds.upper), [], []
    reach = 1 / unexplained_sds(bounds.given, bounds.weights)[1:]
    for values, scatter in zip(typical, scatters, strict=True):
        mean = float(weighted_mean(values, bounds.weights))
        coefficients.append(normal_prior(mean, _MEAN_WIDTH * scatter))
        coefficients += [normal_prior(0, _SLOPE_WIDTH * scatter * each) for each in reach]
        spreads.append(spread_prior(1 / 32, _SPREAD_CEILING * scatter))
    shapes = [_CONCENTRATION + (len(joint.names) - 2 - first) / 2 for first, _ in joint.pairs]
    return coefficients + spreads + [Prior("dbeta", (b, b), default=True) for b in shapes]
