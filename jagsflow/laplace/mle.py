"""Maximum likelihood: the check on a posterior that needs no prior and no sampler."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError, ModelError
from jagsflow.laplace.density import LogPosterior
from jagsflow.laplace.mode import find_mode
from jagsflow.model.correlation import Model
from jagsflow.model.covariance import correlations
from jagsflow.model.specification import Specification
from jagsflow.model.terms.base import Reported

_POINTS = 400  # of a row's hidden values
_TOLERANCE, _LEFT_TO_GAIN = 1e-13, 1e-2  # in log-likelihood: the aim, and what rounding may leave
# Standard errors that mean a flat direction: in units that matter, and of a log sd or an atanh.
_WIDEST, _WIDEST_COVARIANCE = 1e3, 30
_STEP = 1e-6
_SIDES = ndtri(0.975) * np.array([[-1], [1]])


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


def maximise(model: Model) -> MLE:
    """With censored predictors, `loglik` is that of the response and those together."""
    spec, joint = model if isinstance(model, Specification) else None, model.parameters.joint
    heading = _checked_heading(model) if isinstance(model, Specification) else [model.title]
    density = LogPosterior(model, [], _POINTS)
    mode = find_mode(density, density.rough_theta(), _TOLERANCE, marginal=False)
    errors = np.sqrt(mode.covariance.diagonal()) / density.basis.units(mode.theta)
    if joint and not max(np.hstack(joint.split(errors)[1:])) < _WIDEST_COVARIANCE:
        raise DataError(
            "The likelihood has no maximum: a spread or a correlation runs to the end of its "
            "range. Use fewer terms or variables, or use fit or correlate."
        )
    if not (mode.promise < _LEFT_TO_GAIN and errors.max() < _WIDEST):
        others = [each.name for each in model.family.parameters[1:]]
        edge = f", or {' or '.join(others)} runs to the end of its range" if others else ""
        raise DataError(
            "The likelihood has no maximum: some combination of the terms separates the censored "
            f"rows from the others{edge}. Use fewer terms, or use fit."
        )

    matrix, jacobian = density.basis.matrix, np.zeros(len(model.kept))
    theta, covariance = matrix @ mode.theta, matrix @ mode.covariance @ matrix.T
    table = pd.concat([_wald_table(each, theta, covariance) for each in model.parameters.reported])
    jacobian += spec.observations.log_jacobian if spec else 0
    jacobian += joint.log_jacobian(model.rows.bounds) if joint and model.rows.bounds else 0
    return MLE(spec, mode.log_density + jacobian @ model.weights, table, [*heading, *model.notes])


def _checked_heading(spec: Specification) -> list[str]:
    """Refuse what surely has none. Return the lines that describe the model."""
    if spec.parameters.blocks:
        raise ModelError(
            "mle fits fixed effects only. Take out the (... | group) and s() terms, or use fit."
        )
    for problem in filter(None, [*map(str, spec.one_sided), spec.spread_problem]):
        raise DataError(f"The likelihood has no maximum. {problem.rstrip('.')}.")
    heading = f"{spec.formula} ({spec.family.name}, maximum likelihood)"
    return [heading, spec.censoring]


def _wald_table(variable: Reported, theta: Floats, covariance: Floats) -> pd.DataFrame:
    """Correlations come from the partial ones, and have Fisher's intervals, on atanh."""
    weights, link = variable.weights, variable.link
    linked = weights @ theta
    if variable.pairs:
        steps = _STEP * np.eye(len(linked) + 1, len(linked), -1)
        moved = link.apply(correlations(variable.pairs, linked + steps))
        linked, weights = moved[0], (moved[1:] - moved[0]).T / _STEP @ weights
    errors = np.sqrt((weights @ covariance * weights).sum(axis=1))
    estimate, se = link.inverse(linked), errors * np.exp(link.log_slope(linked))
    ends = link.inverse(linked + _SIDES * errors) if variable.pairs else estimate + _SIDES * se
    lower, upper = np.clip(ends, *link.range)
    columns = {"estimate": estimate, "se": se, "lower": lower, "upper": upper}
    return pd.DataFrame(columns, index=variable.elements)
