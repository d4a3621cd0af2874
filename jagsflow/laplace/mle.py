"""Maximum likelihood: the check on a posterior that needs no prior and no sampler."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError, ModelError
from jagsflow.laplace.density import LogPosterior
from jagsflow.laplace.mode import find_mode
from jagsflow.model.reported import Reported
from jagsflow.model.specification import Specification


@dataclass(frozen=True, eq=False)
class MLE:
    """A maximum-likelihood fit. `loglik` is on the response's original scale."""

    spec: Specification | None  # None for correlations
    loglik: float
    _table: pd.DataFrame
    _heading: list[str]

    def summary(self) -> pd.DataFrame:
        """Estimates, standard errors and 95% Wald intervals, cut to the possible values."""
        return self._table.copy()

    def __repr__(self) -> str:
        table = self._table.to_string(float_format="{:.6g}".format)
        return "\n".join([*self._heading, table, f"loglik {self.loglik:.6g}"])


def maximise(spec: Specification) -> MLE:
    layout, heading = spec.layout, check_maximum(spec)
    density = LogPosterior(spec, [])
    mode = find_mode(density, density.rough_theta(), tolerance=1e-13)
    errors = np.sqrt(mode.covariance.diagonal())
    errors[: layout.width] /= np.exp(mode.theta[layout.scales].sum())
    if not (mode.promise < 1e-2 and errors.max() < 1e3):
        others = [each.name for each in spec.family.parameters[1:]]
        edge = f", or {' or '.join(others)} runs to the end of its range" if others else ""
        raise DataError(
            "The likelihood has no maximum: some combination of the terms separates the censored "
            f"rows from the others{edge}. Use fewer terms, or use fit."
        )

    covariance = density.basis @ mode.covariance @ density.basis.T
    table = wald_table(layout.reported, density.basis @ mode.theta, covariance)
    jacobian = spec.observations.log_jacobian @ spec.weights
    return MLE(spec, mode.log_density + jacobian, table, heading)


def check_maximum(spec: Specification) -> list[str]:
    """Refuse what surely has none. Return the lines that describe the model."""
    if spec.layout.groups:
        raise ModelError(
            "mle fits fixed effects only. Take out the (... | group) terms, or use fit."
        )
    for problem in filter(None, [*map(str, spec.one_sided), spec.spread_problem]):
        raise DataError(f"The likelihood has no maximum. {problem.rstrip('.')}.")
    heading = f"{spec.formula} ({spec.family.name}, maximum likelihood)"
    return [heading, spec.censoring, *spec.notes]


def wald_table(reported: list[Reported], theta: Floats, covariance: Floats) -> pd.DataFrame:
    tables = []
    for variable in reported:
        weights, link = variable.weights, variable.link
        linked, variances = weights @ theta, (weights @ covariance * weights).sum(axis=1)
        estimate, se = link.inverse(linked), np.sqrt(variances) * np.exp(link.log_slope(linked))
        lower, upper = np.clip(estimate + np.outer([-1, 1], ndtri(0.975) * se), *link.range)
        columns = {"estimate": estimate, "se": se, "lower": lower, "upper": upper}
        tables.append(pd.DataFrame(columns, index=variable.elements))
    return pd.concat(tables)
