"""Proposals for a few parameters that cover their whole posterior.

A chain of independent proposals never goes where they do not reach, and no diagnostic shows it.
So they must cover all the mass that the exploration found: in one shape, or else as its mixture.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.tuning.exploration import Exploration, Weighted
from jagsflow.tuning.mixture import MixtureProposals
from jagsflow.tuning.proposals import LogDensity, Proposals

TRIES = 32  # about the most independent proposals that one update of a block makes

_MOST_RATIO = 300  # of the posterior to the proposals, beyond which a chain sticks no longer
_HEAVIER_TAILS = 0.03, 0.07, 0.13  # each about twice the last, tried until one covers the mass
_SHAPING_POINTS = 4000  # the quantiles at 2.5 sds then rest on 25 of them
_MIXTURE_COST = 2  # of an evaluation, beside that of one shape


@dataclass(frozen=True, eq=False)
class Whitening:
    """The parameters are `centre + root @ z`, and z has the `proposals`."""

    centre: Floats
    root: Floats
    proposals: Proposals | MixtureProposals
    sample: Weighted

    @cached_property
    def reach(self) -> float:
        """A bound on z, far beyond any mass. Past it lie overflows that could pass for modes."""
        sample = self.sample
        return float(
            np.ceil(10 + 2 * np.abs(self.scores(sample.points[sample.weights > 1e-9])).max())
        )

    def scores(self, points: Floats) -> Floats:
        """z at each of the points."""
        return np.linalg.solve(self.root, (points - self.centre).T).T


def whiten(log_density: LogDensity, found: Exploration, root: Floats) -> Whitening | None:
    """The cheapest proposals that cover the posterior, if any. `root` is that of its main mode.

    An independence sampler sticks at a point for about the ratio of the posterior to the proposals
    there (Mengersen and Tweedie 1996, Annals of Statistics 24:101). So each shape is charged for
    its evaluations, and for the mass at which that ratio is high.
    """
    if not found.settled:
        return None
    sample, size = found.sample, len(root)
    centre, root = _moments(sample, root, sample.effective / (sample.effective + 2 * size**2))
    z, volume = np.linalg.solve(root, (sample.points - centre).T).T, np.linalg.slogdet(root)[1]
    fitted = Proposals.like(z[sample.places(_SHAPING_POINTS)])
    fitted = fitted.allowing_for(lambda z: log_density(centre + z @ root.T))
    tails = least_tail(size), *_HEAVIER_TAILS
    shapes = [replace(fitted, tail=np.maximum(fitted.tail, tail)) for tail in tails]
    shapes += [Proposals.symmetric(fitted.sizes, tail) for tail in tails]
    covering = [each for each in shapes if found.is_covered_by(each, z, volume)]
    mixture = MixtureProposals.covering(found.mixture.standardised(centre, root))
    held = sample.weights > 1e-12

    def cost(each: Proposals | MixtureProposals) -> float:
        ratios = np.exp(sample.log_densities[held] + volume - each.log_density(z[held]))
        evaluations = sample.weights[held] @ np.minimum(ratios, TRIES / 4)
        sticking = sample.weights[held] @ np.clip(ratios - TRIES / 4, 0, _MOST_RATIO)
        return evaluations * (1 + sticking / 2) * (_MIXTURE_COST if each is mixture else 1)

    choices: list[Proposals | MixtureProposals] = [*covering, mixture]
    return Whitening(centre, root, min(choices, key=cost), sample)


def least_tail(size: int) -> float:
    """As heavy as costs a block of that size next to nothing."""
    return 0.04 / size**0.5


def _moments(sample: Weighted, root: Floats, trust: float) -> tuple[Floats, Floats]:
    """The mean, and a root of the covariance that leans on `root` as far as it lacks `trust`."""
    centre = sample.weights @ sample.points
    z = np.linalg.solve(root, (sample.points - centre).T)
    values, axes = np.linalg.eigh(trust * (z * sample.weights) @ z.T + (1 - trust) * np.eye(len(z)))
    return centre, root @ axes * np.sqrt(values)
