"""A model's parameters, each with its prior: the user's, or one that follows the data's scale."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import chdtri

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, suggest
from jagsflow.families.catalogue import Family, Parameter
from jagsflow.formula.design import INTERCEPT, Design, GroupTerm
from jagsflow.model.priors import Prior, read_prior

CENTRED_INTERCEPT = "Intercept at the mean of the predictors"
# Standard deviations of the default priors, in units of the response's own scatter.
_LOCATION_WIDTH = 10
_SLOPE_WIDTH = 5


@dataclass(frozen=True, eq=False)
class Unknown:
    """What a prior is stated on: `weights @ (beta, log spread)`, or if positive its exp."""

    name: str
    prior: Prior
    positive: bool
    weights: Floats


def choose_priors(
    family: Family, design: Design, lower: Floats, upper: Floats, given: Mapping[str, str]
) -> tuple[list[Unknown], list[Prior]]:
    """The fixed unknowns, coefficients first, and the prior of each group term's sd.

    The rows' bounds are on the working scale, less any offset.
    """
    x, groups = design.matrices.x, design.matrices.groups
    typical = typical_values(lower, upper)
    unit, noise = _scales(family, x, typical)
    noise = min(noise, _spread_ceiling(design, lower, upper))
    centre = float(typical.mean())
    axes = np.eye(x.shape[1] + bool(family.spread))

    def named(parameter: Parameter, sd: float) -> Unknown:
        weights = parameter.on_eta * axes[0] + parameter.on_spread * axes[-1]
        mean = parameter.on_eta * centre + parameter.on_spread * np.log(noise)
        return Unknown(
            parameter.name, _normal(mean, sd, parameter.positive), parameter.positive, weights
        )

    if design.has_predictors:
        unknowns = _coefficients(design, axes, centre, unit, given)
    else:
        unknowns = [named(family.location, _LOCATION_WIDTH * unit)]
    if family.spread:
        unknowns.append(named(family.spread, abs(family.spread.on_spread)))

    known = [f"beta[{term}]" for term in design.terms] + ["beta"] if design.has_predictors else []
    known += [u.name for u in unknowns if u.name != CENTRED_INTERCEPT and u.name not in known]
    known += [f"sd_{term.name}" for term in groups]
    for name in given:
        if name not in known:
            raise ModelError(f"The model has no parameter {name!r}. {suggest(str(name), known)}")

    def prior(name: str, default: Prior, positive: bool) -> Prior:
        key = "beta" if name.startswith("beta[") and name not in given else name
        return read_prior(name, given[key], positive) if key in given else default

    return (
        [replace(u, prior=prior(u.name, u.prior, u.positive)) for u in unknowns],
        [prior(f"sd_{term.name}", _group_sd(term, unit), True) for term in groups],
    )


def typical_values(lower: Floats, upper: Floats) -> Floats:
    """A rough value for each row: its finite bound, or the middle of two."""
    return (np.where(np.isinf(lower), upper, lower) + np.where(np.isinf(upper), lower, upper)) / 2


def _spread_ceiling(design: Design, lower: Floats, upper: Floats) -> float:
    """A spread that the measured rows rule out. A prior centred higher would swamp tight data."""
    rows = np.isfinite(lower) & np.isfinite(upper)
    table = np.column_stack([(lower[rows] + upper[rows]) / 2, design.matrices.x[rows]])
    freedom = len(table)
    if intercepts := [group for group in design.matrices.groups if group.slope is None]:
        codes = max(intercepts, key=lambda group: len(group.levels)).codes[rows]
        table = table - pd.DataFrame(table).groupby(codes).transform("mean").to_numpy()
        freedom -= len(np.unique(codes))
    slopes, _, rank, _ = np.linalg.lstsq(table[:, 1:], table[:, 0])
    squares = ((table[:, 0] - table[:, 1:] @ slopes) ** 2 + (upper - lower)[rows] ** 2).sum()
    if (freedom := freedom - rank) < 1 or squares < 1e-20 * (upper[rows] ** 2).sum() + 1e-300:
        return np.inf
    # Ten times their scatter, or with very few rows its 99.99% confidence limit.
    return float(np.sqrt(squares / min(freedom / 100, chdtri(freedom, 0.9999))))


def _scales(family: Family, x: Floats, typical: Floats) -> tuple[float, float]:
    """A generous size for the response's scatter, and a guess at the residual spread."""
    # Distinct values, because a pile of rows on one limit says little about scatter.
    scatter = float(np.unique(typical).std())
    if family.positive:
        return max(1.0, scatter), 1.0
    if not scatter:
        size = float(abs(typical[0])) or 1.0
        return size, size
    centred = typical - typical.mean()
    unexplained = (centred - x @ np.linalg.lstsq(x, centred)[0]).std() / centred.std()
    return 3 * scatter, scatter * (unexplained if unexplained > 1e-9 else 1)


def _coefficients(
    design: Design, axes: Floats, centre: float, unit: float, given: Mapping[str, str]
) -> list[Unknown]:
    x = design.matrices.x
    # Each column's scatter given the others: correlated terms can need large coefficients.
    scatter = 1 / np.linalg.norm(np.linalg.inv(np.linalg.qr(x, mode="r")), axis=1) / np.sqrt(len(x))
    if design.terms[0] == INTERCEPT:
        means, width = centre * axes[0], _SLOPE_WIDTH
    else:
        means, width = np.linalg.lstsq(x, np.full(len(x), centre))[0], _LOCATION_WIDTH
    unknowns = [
        Unknown(f"beta[{term}]", _normal(means[k], width * unit / scatter[k]), False, axes[k])
        for k, term in enumerate(design.terms)
    ]
    if design.terms[0] == INTERCEPT:
        unknowns[0] = replace(unknowns[0], prior=_normal(centre, _LOCATION_WIDTH * unit))
        if len(design.terms) > 1 and not given.keys() & {"beta", unknowns[0].name}:
            at_means = x.mean(axis=0) @ axes[: x.shape[1]]
            unknowns[0] = replace(unknowns[0], name=CENTRED_INTERCEPT, weights=at_means)
    return unknowns


def _group_sd(term: GroupTerm, unit: float) -> Prior:
    scatter = term.values.std() or abs(term.values[0])
    return replace(_normal(0, unit / scatter), lower=0)


def _normal(mean: float, sd: float, on_logs: bool = False) -> Prior:
    """Rounded for reading, by far less than its own width."""
    mean = round(float(mean), 3 - int(np.floor(np.log10(sd))))
    return Prior("dlnorm" if on_logs else "dnorm", (mean, float(f"{sd**-2.0:.4g}")), default=True)
