"""Group effects, and a smooth's coefficients: a Gaussian block, whose prior follows theta."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.weights import Weights, weighted_sd
from jagsflow.families.links import ATANH, LOG
from jagsflow.formula.design import Grouping
from jagsflow.model.covariance import covariance_root
from jagsflow.model.priors import Prior, normal_prior
from jagsflow.model.terms.base import RESPONSE, Defaults, Reported, Scales, Term


@dataclass(frozen=True, eq=False)
class GroupEffects(Term):
    """Each level of the design's grouping number `grouping` has an effect for each of `names`.

    They add to the linear predictor of the `equation`, as `group` says for the fitted rows. Levels
    are independent, and normal with the log sds at the places `sds` of theta, and the partial
    correlations, on the scale of atanh, at `partials`.
    """

    group: Grouping
    weights: Weights
    grouping: int
    equation: int
    names: list[str]
    sds: np.ndarray
    partials: np.ndarray

    def of_predictor(self, equation: int, name: str, place: int) -> Self:
        """A censored predictor's own intercepts for the same levels.

        Without them, a predictor that differs between groups would bias its slope towards 0.
        """
        ones = np.ones((len(self.weights), 1))
        return replace(
            self,
            group=replace(self.group, slopes=[None], pairs=[], values=ones),
            equation=equation,
            names=[f"{name}_by_{self.group.name}"],
            sds=np.array([place]),
            partials=self.partials[:0],
        )

    @property
    def of_response(self) -> bool:
        return self.equation == RESPONSE

    @property
    def size(self) -> int:
        """The number of its effects."""
        return len(self.group.levels) * len(self.names)

    def root(self, theta: Floats) -> Floats:
        """The lower Cholesky factor of a level's covariance: (..., term, term)."""
        return covariance_root(self.group.pairs, theta[..., self.sds], theta[..., self.partials])

    def reported(self, axes: Floats) -> list[Reported]:
        name, pairs = self.group.name, self.group.pairs
        each = zip(self.names, axes[self.sds], strict=True)
        found = [Reported(f"sd_{term}", LOG, axis[None]) for term, axis in each]
        slopes = [slope or "Intercept" for slope in self.group.slopes]
        labels = [f"{slopes[a]}, {slopes[b]}" for a, b in pairs if len(pairs) > 1]
        cor = Reported(f"cor_{name}", ATANH, axes[self.partials], labels, f"{name}_pair", pairs)
        return found + [cor] * bool(pairs)

    def default_priors(self, axes: Floats, scales: Mapping[int, Scales]) -> Defaults:
        """A half-normal sd, by which a term can explain the data's whole scatter.

        A smooth's is a half-t, since quick bends of that size need an sd many times as large.
        """
        if self.group.is_smooth:
            _, precision = normal_prior(0, scales[self.equation].unit).arguments
            yield Prior("dt", (0, precision, 3), lower=0, default=True)
            return
        for values in self.group.values.T:
            step = float(weighted_sd(values, self.weights) if np.ptp(values) else abs(values[0]))
            yield replace(normal_prior(0, scales[self.equation].unit / step), lower=0)
        yield from [Prior("dunif", (-1, 1), default=True)] * len(self.partials)
