"""Where the search for a mode begins: from the censored variables alone, and then the response."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Floats
from jagsflow.data.censored import Censored
from jagsflow.families.catalogue import get_family
from jagsflow.laplace.approximation import Approximation
from jagsflow.laplace.latent.mode import TOLERANCE, Density, LatentMode
from jagsflow.laplace.mode import NO_EFFECTS
from jagsflow.laplace.modes import find_modes
from jagsflow.model.joint.conditional import POINTS, Conditional
from jagsflow.model.latent.model import LatentModel
from jagsflow.model.parameters import Layout
from jagsflow.model.priors import StatedPrior
from jagsflow.model.specification import Specification


def joint_mode(model: LatentModel) -> LatentMode:
    """Of the censored variables' joint normal, with no regard to a response or to groups."""
    alone, (coefficients, sds) = model.without_response(), model.bounds.margins
    theta = np.concatenate([coefficients.ravel(), np.log(sds), np.zeros(len(model.joint.pairs))])
    return Density(alone, alone.stated).mode(_inside(theta, alone.stated), NO_EFFECTS, TOLERANCE)


@dataclass(frozen=True, eq=False)
class Start:
    """The censored variables' own parameters, which are the end of theta, with their variances.

    `effects` has their random intercepts by grouping: (level, variable).
    """

    model: LatentModel
    theta: Floats
    variances: Floats
    effects: dict[int, Floats]

    @classmethod
    def of(cls, model: LatentModel) -> Self:
        mode, clustered = (
            joint_mode(model),
            model.spec.layout.predictor_effects if model.spec else [],
        )
        if not clustered:
            return cls(model, mode.theta, mode.covariance.diagonal(), {})
        theta, variances = np.zeros((2, model.size))
        theta[-len(mode.theta) :], variances[-len(mode.theta) :] = (
            mode.theta,
            mode.covariance.diagonal(),
        )
        coefficients, spreads, _ = model.joint.split(np.arange(model.size))
        effects = []
        for k in range(len(spreads)):
            places = [*coefficients[k], spreads[k], *(each.sds[k] for each in clustered)]
            theta[places], covariance, own = _centre(_alone(model, k))
            variances[places] = covariance.diagonal()
            effects.append(own)
        first = clustered[0].sds[0]
        found = zip(clustered, zip(*effects, strict=True), strict=True)
        by_grouping = {each.grouping: np.hstack(own) for each, own in found}
        return cls(
            model, _inside(theta[first:], model.stated[first:]), variances[first:], by_grouping
        )

    def values(self) -> Conditional:
        """The censored values' distribution here."""
        model, spec = self.model, self.model.spec
        given = model.without_response().conditional(self.theta[None, -model.joint.size :])
        for k, effects in self.effects.items():
            assert spec
            given = given.moved(effects[spec.layout.groups[k].codes].T[:, None])
        return given

    def calibrated(self) -> Specification:
        """The formula with each censored value at its expectation: regression calibration.

        That is an ordinary model, with nearly the same slopes.
        """
        assert self.model.spec
        given, filled = self.values(), np.empty(self.model.bounds.lower.shape)
        for rows, values, shares, _ in given.quadrature(POINTS):
            filled[:, rows] = (np.array(given.variables(values)) * shares).sum(axis=1)[:, 0]
        return self.model.spec.filled(filled)

    def mode(
        self, density: Density, rough: Approximation, tolerance: float = TOLERANCE
    ) -> LatentMode:
        """From the `rough` posterior of the `calibrated` formula. The groups' sds stay put."""
        theta, covariance, effects = _centre(rough)
        effects = [
            np.hstack([own, self.effects.get(k, own[:, :0])]).ravel()
            for k, own in enumerate(effects)
        ]
        mode = density.mode(
            np.append(theta, self.theta), np.hstack([NO_EFFECTS, *effects]), tolerance
        )
        known = np.diag(np.append(0 * theta, self.variances))
        known[: len(theta), : len(theta)] = covariance
        held = np.outer(density.of_groups, density.of_groups)
        return replace(mode, covariance=np.where(held, known, mode.covariance))


def _alone(model: LatentModel, variable: int) -> Approximation:
    """Of one censored predictor, as the response of an ordinary model with random intercepts."""
    assert model.spec
    layout, bounds = model.spec.layout, model.bounds
    columns = {f"x{k}": column for k, column in enumerate(bounds.given.T[1:])}
    groups = {
        f"g{each.grouping}": layout.groups[each.grouping].codes for each in layout.predictor_effects
    }
    side = " + ".join([*columns, *(f"(1 | {name})" for name in groups)])
    table = pd.DataFrame(columns | groups)
    own = Layout.of(get_family("normal"), {"eta": side}, table, bounds.weights)
    values = Censored(bounds.lower[variable], bounds.upper[variable])
    described = "x", None, (), table.index, np.arange(len(table)), ()
    spec = Specification(f"x ~ {side}", own, values, None, [], *described)
    return find_modes(spec.with_priors({})).each[0]


def _centre(mode: Approximation) -> tuple[Floats, Floats, list[Floats]]:
    """Theta, its covariance and each grouping's effects."""
    (theta, effects, _), basis = mode.parameters(np.zeros((1, mode.size))), mode.density.basis
    return basis @ theta[0], basis @ mode.covariance @ basis.T, mode.density.split(effects[0])


def _inside(theta: Floats, stated: list[StatedPrior]) -> Floats:
    low, high = np.transpose([each.walls for each in stated])
    margin = np.minimum((high - low) / 4, 0.1)
    return np.clip(theta, low + margin, high - margin)
