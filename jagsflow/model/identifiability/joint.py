"""Whether the data can speak about censored variables' own distribution."""

import numpy as np

from jagsflow.core import limits
from jagsflow.core.errors import DataError, ModelError, count, listing
from jagsflow.core.weights import Weights
from jagsflow.families.catalogue import get_family
from jagsflow.formula.design import Design
from jagsflow.model.hidden.bounds import Bounds
from jagsflow.model.identifiability.response import equal_within, fits_exactly, one_sided_levels
from jagsflow.model.likelihood import Observations

MOST_VARIABLES = 12


def check_variables(
    names: list[str], lower: np.ndarray, upper: np.ndarray, weights: Weights, remedy: str
) -> None:
    """Each needs values that show its spread."""
    if len(names) > MOST_VARIABLES:
        raise ModelError(
            f"There are {len(names)} censored variables, and the limit is {MOST_VARIABLES}. "
            "Use fewer, or add some up with total()."
        )
    hidden = int((lower < upper).sum())
    limits.check_censored_values(names, hidden, "Fit a random sample of the rows.")
    for name, low, high in zip(names, lower, upper, strict=True):
        if low.max() <= high.min() or (np.isinf(low) | np.isinf(high)).all():
            raise DataError(
                f"{name} has too few distinct measured values to show its spread "
                f"({count(weights[low == high].sum(), 'row')} measured). {remedy}"
            )


def check_joint(names: list[str], bounds: Bounds, remedy: str) -> None:
    """None may follow exactly from the measured columns, or from those and the other variables."""
    if (rows := int(bounds.weights.sum())) < len(names) + bounds.given.shape[1]:
        raise DataError(f"{count(rows, 'row')} cannot fit {listing(names)}. {remedy}")
    for name, low, high in zip(names, bounds.lower, bounds.upper, strict=True):
        if bounds.given.shape[1] > 1 and fits_exactly(bounds.given, low, high):
            raise DataError(f"The other predictors fit every {name} exactly. {remedy}")
    whole = bounds[~bounds.hidden.any(axis=0)]
    columns = np.unique(np.hstack([whole.given, whole.lower.T]), axis=0)
    if len(names) > 1 and len(columns) > len(columns.T):
        lengths = np.linalg.norm(columns, axis=0) + 1e-300
        ranks = [
            np.linalg.matrix_rank(m, 1e-10) for m in np.split(columns / lengths, [-len(names)], 1)
        ]
        if np.linalg.matrix_rank(columns / lengths, 1e-10) < sum(ranks) or ranks[1] < len(names):
            raise DataError(
                f"Where all are measured, one of {listing(names)} follows exactly from the rest. "
                "Leave it out."
            )


def check_levels(design: Design, bounds: Bounds) -> None:
    """Each must vary within the groups, and have a bound in each level of a factor."""
    for name, low, high in zip(design.censored, bounds.lower, bounds.upper, strict=True):
        for group in design.matrices.groups:
            if equal_within(group.codes, low, high, bounds.weights):
                raise DataError(
                    f"The censored predictor {name} is the same in all rows of each {group.label}, "
                    "and jagsflow would give each row a hidden value of its own. Fit one row for "
                    f"each {group.label}, or use a factor of whether {name} was detected."
                )
        for found in one_sided_levels(design, Observations(get_family("normal"), low, high)):
            level = ", ".join(f"{factor} = {value}" for factor, value in found.level.items())
            raise DataError(
                f"Every {name} with {level} ({count(found.weight, 'row')}) is "
                f"{'below' if found.below else 'above'} its limit, so that level's effect cannot "
                f"be told from {name}'s. Merge the level with another, or take out one of the two."
            )
