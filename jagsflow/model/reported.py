"""Parameters under the names that users see, and the way back from their draws to theta."""

from dataclasses import dataclass, field

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.chains import Posterior
from jagsflow.families.links import Link
from jagsflow.model.covariance import Pairs, partials
from jagsflow.model.priors import StatedPrior


@dataclass(frozen=True, eq=False)
class Reported:
    """A variable of the posterior, whose `link` is `weights @ theta`. A vector has `labels`.

    For the correlations of some `pairs`, that holds of the partial ones.
    """

    name: str
    link: Link
    weights: Floats  # (element, theta)
    labels: list[str] = field(default_factory=list)
    dimension: str = ""
    pairs: Pairs = field(default_factory=list)

    @property
    def elements(self) -> list[str]:
        return [f"{self.name}[{label}]" for label in self.labels] or [self.name]


def theta_of(posterior: Posterior, reported: list[Reported]) -> Floats:
    """(draw, theta), with the chains end to end."""
    linked = []
    for variable in reported:
        values = posterior[variable.name].pooled.reshape(-1, len(variable.weights))
        if variable.pairs:
            values = np.clip(partials(variable.pairs, values), 1e-16 - 1, 1 - 1e-16)
        with np.errstate(divide="ignore"):
            linked.append(np.clip(variable.link.apply(values), -1e300, 1e300))
    weights = np.vstack([variable.weights for variable in reported])
    return np.hstack(linked) @ np.linalg.inv(weights).T


def log_priors(
    theta: Floats, reported: list[Reported], stated: list[StatedPrior]
) -> dict[str, Floats]:
    """Up to a constant, by variable."""
    found = {}
    for variable in reported:
        own = [stated[(weights != 0).argmax()] for weights in variable.weights]
        terms = [each.prior.log_kernel(each.link.inverse(theta @ each.weights)) for each in own]
        found[variable.name] = np.sum(terms, axis=0)
    return found
