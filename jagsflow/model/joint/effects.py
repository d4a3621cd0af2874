"""Group effects beside censored predictors, which have random intercepts of their own.

Without those, a predictor that differs between groups would bias its slope towards 0.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.formula.design import Grouping
from jagsflow.model.correlations import covariance_root


@dataclass(frozen=True, eq=False)
class PredictorEffects:
    """The censored predictors' intercepts for the layout's grouping number `grouping`."""

    grouping: int
    terms: list[str]  # one for each predictor
    sds: np.ndarray  # their places in theta


@dataclass(frozen=True, eq=False)
class LevelEffects:
    """All effects of one grouping's level: the response's terms, then any of the predictors'."""

    group: Grouping
    sds: np.ndarray  # places in theta
    partials: np.ndarray
    variables: int

    @cached_property
    def loadings(self) -> Floats:
        """(row, shift, term). The first shift is eta's, and the others the predictors' means'."""
        own = len(self.group.slopes)
        found = np.zeros((len(self.group.codes), 1 + self.variables, len(self.sds)))
        found[:, 0, :own] = self.group.values
        found[:, 1:, own:] = np.eye(self.variables, len(self.sds) - own)
        return found

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.group.levels), len(self.sds)

    def root(self, theta: Floats) -> Floats:
        """Of their covariance."""
        log_sds, partials = theta[..., self.sds], theta[..., self.partials]
        return covariance_root(self.group, np.clip(log_sds, -150, 150), np.clip(partials, -15, 15))
