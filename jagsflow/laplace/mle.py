"""Maximum likelihood: the check on a posterior that needs no prior and no sampler."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError, ModelError
from jagsflow.laplace.mode import Surface
from jagsflow.model.likelihood import log_likelihood
from jagsflow.model.specification import Specification


@dataclass(frozen=True, eq=False)
class MLE:
    """A maximum-likelihood fit. `loglik` is on the response's original scale."""

    spec: Specification
    loglik: float
    _table: pd.DataFrame

    def summary(self) -> pd.DataFrame:
        """Estimates, standard errors and 95% Wald intervals, cut at 0 if positive."""
        return self._table.copy()

    def __repr__(self) -> str:
        spec = self.spec
        heading = f"{spec.formula} ({spec.family.name}, maximum likelihood)"
        table = self._table.to_string(float_format="{:.6g}".format)
        lines = [heading, str(spec.response), *spec.notes, table, f"loglik {self.loglik:.6g}"]
        return "\n".join(lines)


def maximise(spec: Specification) -> MLE:
    if spec.group_priors:
        raise ModelError(
            "mle fits fixed effects only. Take out the (... | group) terms, or use fit."
        )
    for problem in [*spec.problems.values(), *map(str, spec.one_sided)]:
        raise DataError(f"The likelihood has no maximum. {problem.rstrip('.')}.")
    surface = Surface(spec, posterior=False)
    peak = surface.climb(surface.rough_theta(), np.zeros(0), tolerance=1e-13)
    width, spread = surface.width, surface.spread(peak.theta)
    errors = np.sqrt(np.diag(peak.covariance))
    errors[:width] /= spread
    if not peak.found or not errors.max() < 1e3:
        raise DataError(
            "The likelihood has no maximum: some combination of the terms separates the censored "
            "rows from the others. Use fewer terms, or use fit."
        )

    names, positive, weights = _parameters(spec, surface)
    centre = weights @ peak.theta
    se = np.sqrt((weights @ peak.covariance * weights).sum(axis=1))
    estimate = np.exp(centre, out=centre, where=positive)
    se *= np.where(positive, estimate, 1)
    lower = np.maximum(estimate - ndtri(0.975) * se, np.where(positive, 0, -np.inf))
    columns = {"estimate": estimate, "se": se, "lower": lower}
    table = pd.DataFrame(columns | {"upper": estimate + ndtri(0.975) * se}, index=names)
    if not spec.design.has_predictors:
        table = table.loc[[parameter.name for parameter in spec.family.parameters]]

    matrices = spec.design.matrices
    eta = matrices.x @ (surface.rows.basis @ peak.theta[:width]) + matrices.offset
    return MLE(spec, float(log_likelihood(spec.family, spec.response, eta, spread).sum()), table)


def _parameters(spec: Specification, surface: Surface) -> tuple[list[str], list[bool], Floats]:
    names, weights = [unknown.name for unknown in spec.unknowns], surface.weights.copy()
    if spec.design.has_predictors:  # the first unknown may be the intercept at the means
        names[0] = f"beta[{spec.design.terms[0]}]"
        weights[0, : surface.width] = surface.rows.basis[0]
    return names, [unknown.positive for unknown in spec.unknowns], weights
