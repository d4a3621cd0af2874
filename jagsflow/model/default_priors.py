"""Each parameter's prior: the user's, or a default that follows the data's scale."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats, stand_in
from jagsflow.core.errors import ModelError, suggest
from jagsflow.core.weights import unexplained_sds, weighted_fit, weighted_mean, weighted_sd
from jagsflow.families.base import Parameter
from jagsflow.families.links import ATANH, IDENTITY, LOG
from jagsflow.formula.columns import INTERCEPT
from jagsflow.model.likelihood import Observations
from jagsflow.model.parameters import Layout
from jagsflow.model.priors import (
    LognormalPrior,
    Prior,
    StatedPrior,
    normal_prior,
    read_prior,
    spread_prior,
)
from jagsflow.model.reported import Reported

CENTRED_INTERCEPT = "Intercept at the mean of the predictors"
# Standard deviations of the default priors, in units of the response's own scatter.
_LOCATION_WIDTH = 10
_SLOPE_WIDTH = 5
_OTHER_WIDTHS = {"spread": 1.0}  # for a level's log ratio; log odds get the default below
_ODDS_WIDTH = 2.5


@dataclass(frozen=True)
class _Scales:
    """Of the data, on the scale of eta."""

    centre: float
    unit: float  # a generous size for their scatter
    noise: float  # a guess at the spread
    ceiling: float  # of the spread

    @classmethod
    def of(cls, layout: Layout, seen: Observations) -> Self:
        family, rows = layout.family, layout.rows.location
        typical = typical_values(seen) - rows.offset
        known = np.isfinite(typical)
        x, counts, typical = rows.x[known], rows.weights[known], typical[known]
        # Distinct values, because a pile of rows on one limit says little about scatter.
        centre, scatter = float(weighted_mean(typical, counts)), float(np.unique(typical).std())
        noise = scatter
        if scatter and x.shape[1] > 1:
            residuals = typical - x @ weighted_fit(x, typical, counts)
            noise *= float(weighted_sd(residuals, counts)) / float(weighted_sd(typical, counts))
        if family.support.link == LOG:
            ceiling = family.widest_spread * max(1.95, noise)
            return cls(centre, max(1.0, scatter), min(noise or 1, 1), ceiling)
        scatter = scatter or abs(centre) or 1.0
        return cls(centre, 3 * scatter, noise or scatter, 10 * scatter)


def choose_priors(
    layout: Layout, seen: Observations, given: Mapping[str, str], spread_shown: bool
) -> list[StatedPrior]:
    """One for each element of theta, in its order. `spread_shown` says that it cannot be 0."""
    check_prior_names(given, layout.reported)
    if layout.family.name != "lognormal" and any(
        isinstance(text, LognormalPrior) for text in given.values()
    ):
        raise ModelError(
            f"WebExpo's prior is for the lognormal family, and not for the {layout.family.name}. "
            "Use the lognormal, or state priors in your data's units."
        )
    defaults = _Defaults(layout, _Scales.of(layout, seen), spread_shown)
    chosen, last = {}, []
    if layout.joint and layout.rows.bounds:
        from jagsflow.model.joint.priors import joint_priors

        effects = layout.predictor_effects
        last = joint_priors(layout.joint, layout.rows.bounds, layout.size, given, effects)
    for variable in layout.reported:
        if variable.weights[:, layout.size - len(last) :].any():
            continue
        for name, weights, default in zip(
            variable.elements, variable.weights, defaults.of(variable), strict=True
        ):
            if (text := given.get(name, given.get(variable.name))) is not None:
                prior = read_prior(name, text, variable.link)
                default = StatedPrior(name, prior, variable.link, weights)
            chosen[int(np.flatnonzero(weights)[0])] = default
    return [chosen[place] for place in sorted(chosen)] + last


def check_prior_names(given: Mapping[str, str], reported: list[Reported]) -> None:
    if not isinstance(given, Mapping):
        raise ModelError("priors maps names to BUGS text, such as {'mu': 'dnorm(0, 0.01)'}.")
    known = [*dict.fromkeys(name for each in reported for name in (*each.elements, each.name))]
    for name in given:
        if name not in known:
            raise ModelError(f"The model has no parameter {name!r}. {suggest(str(name), known)}")


def typical_values(seen: Observations) -> Floats:
    """A rough eta for each row: its finite bound, or the middle of two. A true zero has none."""
    return seen.family.support.to_predictor(stand_in(seen.lower, seen.upper))


@dataclass(frozen=True)
class _Defaults:
    layout: Layout
    scales: _Scales
    spread_shown: bool

    def of(self, variable: Reported) -> Iterator[StatedPrior]:
        """One for each element."""
        place = int(np.flatnonzero(variable.weights[0])[0])
        for parameter in self.layout.family.parameters:
            if (span := self.layout.coefficients[parameter.role]).start <= place < span.stop:
                if variable.labels:
                    return self._coefficients(parameter.role, variable)
                return iter([self._alone(parameter, variable)])
        return self._of_groups(variable, place)

    def _alone(self, parameter: Parameter, variable: Reported) -> StatedPrior:
        name, weights, scales = parameter.name, variable.weights[0], self.scales
        if parameter.prior:
            prior = replace(read_prior(name, parameter.prior, parameter.link), default=True)
        elif parameter.role == "eta":
            mean = parameter.power * scales.centre + parameter.on_spread * np.log(scales.noise)
            prior = normal_prior(mean, _LOCATION_WIDTH * scales.unit, parameter.link == LOG)
        else:
            # Nearly flat in the log, so that a few tight values give the classical limits, and
            # falling fast past the ceiling, so that a few scattered ones give a usable mean.
            prior = spread_prior(1 / 32 if self.spread_shown else 1 / 4, scales.ceiling)
            name = {1: "{}", -1: "1 / {}", -2: "1 / sqrt({})"}[int(parameter.power)].format(name)
            weights = weights / parameter.power
        return StatedPrior(name, prior, parameter.link, weights)

    def _coefficients(self, role: str, variable: Reported) -> Iterator[StatedPrior]:
        design, scales = self.layout.designs[role], self.scales
        counts = design.weights
        x, names, weights = design.matrices.x, variable.elements, variable.weights.copy()
        if role == "eta":
            # Each column's scatter given the others: correlated terms can need large coefficients.
            sds = scales.unit / unexplained_sds(x, counts)
            means, sds = np.zeros(len(sds)), sds * _SLOPE_WIDTH
            if design.terms[0] == INTERCEPT:
                means[0], sds[0] = scales.centre, _LOCATION_WIDTH * scales.unit
            else:
                means = weighted_fit(x, np.full(len(x), scales.centre), counts)
                sds *= _LOCATION_WIDTH / _SLOPE_WIDTH
        else:
            two_valued = ((x == x.min(axis=0)) | (x == x.max(axis=0))).all(axis=0)
            steps = np.where(two_valued, np.ptp(x, axis=0), 2 * weighted_sd(x, counts))
            sds = _OTHER_WIDTHS.get(role, _ODDS_WIDTH) / np.append(1, steps[1:])[-len(names) :]
            means = np.zeros(len(names))
        if variable.labels[0] == INTERCEPT and len(names) > 1:
            names[0] = (
                CENTRED_INTERCEPT if role == "eta" else f"{names[0]} at the predictors' means"
            )
            weights[0] = weighted_mean(x, counts) @ weights
        for name, mean, sd, each in zip(names, means, sds, weights, strict=True):
            yield StatedPrior(name, normal_prior(mean, sd), IDENTITY, each)

    def _of_groups(self, variable: Reported, place: int) -> Iterator[StatedPrior]:
        prior = Prior("dunif", (-1, 1), default=True)
        if variable.link != ATANH:
            columns = [column for group in self.layout.groups for column in group.values.T]
            values = columns[place - self.layout.sds[0].start]
            sd = weighted_sd(values, self.layout.rows.location.weights) if np.ptp(values) else 0
            prior = replace(
                normal_prior(0, self.scales.unit / float(sd or abs(values[0]))), lower=0
            )
        for name, weights in zip(variable.elements, variable.weights, strict=True):
            yield StatedPrior(name, prior, variable.link, weights)
