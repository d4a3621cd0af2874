"""Several censored variables as one multivariate normal, given some measured columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from jagsflow.core.arrays import Floats, stand_in
from jagsflow.core.weights import unexplained_sds, weighted_mean
from jagsflow.families.links import ATANH, IDENTITY, LOG, LOGIT
from jagsflow.model.covariance import covariance_root
from jagsflow.model.hidden.bounds import Bounds
from jagsflow.model.hidden.conditional import Conditional, ResponsePart
from jagsflow.model.priors import Prior, StatedPrior, normal_prior, spread_prior
from jagsflow.model.terms.base import LOCATION_WIDTH, SLOPE_WIDTH, Defaults, Reported, Scales, Term

# Of the LKJ prior, which treats all pairs alike. For one pair it is Jeffreys's, the arcsine.
_CONCENTRATION = 0.5
_LEAST_LOG_SCATTER = 0.4  # a few tight logs should not make a prior that is as tight


@dataclass(frozen=True, eq=False)
class JointNormal(Term):
    """Of the variables themselves, or of the logs of those `on_logs`.

    Its parameters are the end of theta: each variable's mean and its coefficients on the centred
    columns `terms`, then the log sds, then the partial correlations on the scale of atanh.
    """

    names: list[str]
    on_logs: list[bool]
    terms: list[str]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(len(self.names)), 2))

    @property
    def size(self) -> int:
        return len(self.names) * (len(self.terms) + 2) + len(self.pairs)

    @property
    def stems(self) -> list[str]:
        """For the parameters' names, which in NetCDF cannot hold a slash."""
        return [name.replace("/", "_") for name in self.names]

    def split(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The coefficients (..., variable, column), the log sds and the partial correlations."""
        count, width = len(self.names), len(self.terms) + 1
        own, log_sds, partials = np.split(
            theta[..., -self.size :], [count * width, count * (width + 1)], axis=-1
        )
        return own.reshape(*own.shape[:-1], count, width), log_sds, partials

    def root(self, theta: Floats) -> Floats:
        """The covariance's lower Cholesky factor: (..., variable, variable)."""
        return covariance_root(self.pairs, *self.split(theta)[1:])

    def conditional(
        self, theta: Floats, bounds: Bounds, response: ResponsePart | None = None
    ) -> Conditional:
        """The law of these rows' hidden values, for each row of theta."""
        mean = self.split(theta)[0].swapaxes(0, 1) @ bounds.given.T
        return Conditional.of(bounds, mean, self.root(theta), response)

    def log_jacobian(self, bounds: Bounds) -> Floats:
        """Added to each row's log-likelihood, it puts the densities on the original scale."""
        return -bounds.upper.sum(axis=0, where=np.array(self.on_logs)[:, None] & ~bounds.hidden)

    def reported(self, axes: Floats) -> list[Reported]:
        coefficients, sds, partials = self.split(np.arange(len(axes)))
        found = []
        for stem, own, sd in zip(self.stems, coefficients, sds, strict=True):
            found.append(Reported(f"mu_{stem}", IDENTITY, axes[own[:1]]))
            if self.terms:
                slopes = axes[own[1:]], self.terms, "given_term"
                found.append(Reported(f"beta_{stem}", IDENTITY, *slopes))
            found.append(Reported(f"sigma_{stem}", LOG, axes[[sd]]))
        labels = [f"{self.names[a]}, {self.names[b]}" for a, b in self.pairs]
        cor = Reported("cor", ATANH, axes[partials], labels, "pair", self.pairs)
        return found + [cor] * bool(labels)

    def scales(self, bounds: Bounds) -> dict[int, Scales]:
        """Of each variable's equation, as for a normal response."""
        found, columns = {}, unexplained_sds(bounds.given, bounds.weights)
        for k, values in enumerate(stand_in(bounds.lower, bounds.upper)):
            scatter = max(float(np.unique(values).std()), _LEAST_LOG_SCATTER * self.on_logs[k])
            centre = float(weighted_mean(values, bounds.weights))
            found[k + 1] = Scales.of_real_values(centre, scatter, scatter, columns)
        return found

    def default_priors(self, axes: Floats, scales: Mapping[int, Scales]) -> Defaults:
        """The correlations' is the LKJ, as a beta on each partial one's share of its range."""
        for own in (scales[k + 1] for k in range(len(self.names))):
            yield normal_prior(own.centre, LOCATION_WIDTH * own.unit)
            yield from (normal_prior(0, SLOPE_WIDTH * own.unit / sd) for sd in own.columns[1:])
            yield spread_prior(own.ceiling, own.spread_shown)
        cor = self.reported(axes)[-1]
        for (first, _), name, weights in zip(self.pairs, cor.elements, cor.weights, strict=False):
            shape = _CONCENTRATION + (len(self.names) - 2 - first) / 2
            share = f"(1 + {'partial ' * (len(self.pairs) > 1)}{name}) / 2"
            prior = Prior("dbeta", (shape, shape), default=True)
            yield StatedPrior(share, prior, LOGIT, 2 * weights)
