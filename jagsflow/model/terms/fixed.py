"""The fixed terms: the coefficients of each of the family's parameters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.weights import weighted_fit, weighted_mean, weighted_sd
from jagsflow.families.base import Family, Parameter
from jagsflow.families.flexible import BASELINE, ROLES
from jagsflow.families.links import IDENTITY, LOG
from jagsflow.formula.columns import INTERCEPT
from jagsflow.formula.design import Design
from jagsflow.model.priors import StatedPrior, normal_prior, read_prior, spread_prior
from jagsflow.model.terms.base import LOCATION_WIDTH, RESPONSE, SLOPE_WIDTH, Reported, Scales, Term

CENTRED_INTERCEPT = "Intercept at the mean of the predictors"
CENTRED_ROLES = {"spread", *ROLES}  # so that sigma, shape or baseline stays, as the typical row's
# The prior sd of a level's log ratio of spreads, and of its log odds (Gelman et al. 2008).
_SPREAD_WIDTH, _ODDS_WIDTH = 1.0, 2.5
_OVER_SPREAD = {1: " / {}", -1: " * {}", -2: " * sqrt({})"}  # by the power that has the name


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """How the spreads' default priors are changed for levels that may or may not differ.

    `widths` multiply the sds of `beta_spread`'s. The spread's own is multiplied by spread^`pull`.
    """

    widths: Floats | float = 1
    pull: float = 0


@dataclass(frozen=True, eq=False)
class FixedTerms(Term):
    """`spans` has each role's place in theta. A role that is not in `designs` is one number."""

    family: Family
    designs: Mapping[str, Design]
    spans: Mapping[str, slice]
    shrinkage: Shrinkage

    def reported(self, axes: Floats) -> list[Reported]:
        found = [variable for _, variable in self._variables(axes)]
        if spline := self.family.baseline:  # its coefficients follow the location, as one vector
            labels = [str(k) for k in range(1, len(spline.knots))]
            weights = np.vstack([each.weights for each in found[1 : len(spline.knots)]])
            found[1 : len(spline.knots)] = [Reported(BASELINE, LOG, weights, labels, "stretch")]
        return found

    def default_priors(self, axes: Floats, scales: Mapping[int, Scales]) -> Iterator[StatedPrior]:
        for parameter, variable in self._variables(axes):
            if variable.labels:
                yield from self._of_coefficients(parameter.role, variable, scales[RESPONSE])
            elif parameter.in_spreads:
                yield self._in_spreads(parameter, variable.weights[0], axes)
            else:
                yield self._of_constant(parameter, variable.weights[0], scales[RESPONSE])

    def _in_spreads(self, parameter: Parameter, weights: Floats, axes: Floats) -> StatedPrior:
        name = parameter.name if parameter.link == LOG else f"log({parameter.name})"
        if spread := self.family.spread:
            name += _OVER_SPREAD[int(spread.power)].format(spread.name)
            weights = weights - axes[self.spans["spread"].start]
        prior = read_prior(name, str(parameter.prior), LOG)
        return StatedPrior(name, replace(prior, default=True), LOG, weights)

    def _variables(self, axes: Floats) -> list[tuple[Parameter, Reported]]:
        parameters, found = [*self.family.parameters], []
        if not (self.designs or self.family.location_first):
            parameters[:2] = parameters[1::-1]
        for parameter in parameters:
            role, own = parameter.role, axes[self.spans[parameter.role]]
            if role not in self.designs or role in CENTRED_ROLES:
                weights, own = parameter.power * own[:1], own[1:]
                if parameter.on_spread:
                    weights = weights + parameter.on_spread * axes[self.spans["spread"].start]
                found.append((parameter, Reported(parameter.name, parameter.link, weights)))
            if len(own):
                suffix = "" if role == "eta" else f"_{role}"
                labels = self.designs[role].terms[-len(own) :]
                variable = Reported(f"beta{suffix}", IDENTITY, own, labels, f"term{suffix}")
                found.append((parameter, variable))
        return sorted(found, key=lambda each: each[1].name.startswith(f"beta_{BASELINE}"))

    def _of_coefficients(
        self, role: str, variable: Reported, scales: Scales
    ) -> Iterator[StatedPrior]:
        x, counts = self.designs[role].matrices.x, self.designs[role].weights
        names, weights = variable.elements, variable.weights.copy()
        means, has_intercept = np.zeros(len(names)), variable.labels[0] == INTERCEPT
        if role == "eta":
            # Correlated terms can need large coefficients.
            sds = scales.unit / scales.columns * SLOPE_WIDTH
            if has_intercept:
                means[0], sds[0] = scales.centre, LOCATION_WIDTH * scales.unit
            else:
                means = weighted_fit(x, np.full(len(x), scales.centre), counts)
                sds *= LOCATION_WIDTH / SLOPE_WIDTH
        else:
            two_valued = ((x == x.min(axis=0)) | (x == x.max(axis=0))).all(axis=0)
            steps = np.where(two_valued, np.ptp(x, axis=0), 2 * weighted_sd(x, counts))
            width = _SPREAD_WIDTH * self.shrinkage.widths if role in CENTRED_ROLES else _ODDS_WIDTH
            sds = width / np.append(1, steps[1:])[-len(names) :]
        if has_intercept and len(names) > 1:
            at_means = f"{names[0]} at the predictors' means"
            names[0] = CENTRED_INTERCEPT if role == "eta" else at_means
            weights[0] = weighted_mean(x, counts) @ weights
        for name, mean, sd, each in zip(names, means, sds, weights, strict=True):
            yield StatedPrior(name, normal_prior(mean, sd), IDENTITY, each)

    def _of_constant(self, parameter: Parameter, weights: Floats, scales: Scales) -> StatedPrior:
        name = parameter.name
        if parameter.prior:
            prior = replace(read_prior(name, parameter.prior, parameter.link), default=True)
        elif parameter.role == "eta":
            mean = parameter.power * scales.centre + parameter.on_spread * np.log(scales.noise)
            prior = normal_prior(mean, LOCATION_WIDTH * scales.unit, parameter.link == LOG)
        else:
            prior = spread_prior(scales.ceiling, scales.spread_shown, self.shrinkage.pull)
            prior = replace(prior, lower=scales.floor or prior.lower)
            name = {1: "{}", -1: "1 / {}", -2: "1 / sqrt({})"}[int(parameter.power)].format(name)
            weights = weights / parameter.power
        return StatedPrior(name, prior, parameter.link, weights)
