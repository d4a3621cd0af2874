"""Proposals for a few parameters that cover their whole posterior.

A chain of independent proposals never goes where they do not reach, and no diagnostic shows it.
So the posterior is explored far more widely first, and they must cover all the mass that is found.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jagsflow.bugs.proposals import Proposals
from jagsflow.core.arrays import Floats
from jagsflow.own.density.modes import GraphMode, LogDensity
from jagsflow.own.tuning.exploration import Exploration, Weighted

TRIES = 32  # about the most independent proposals that one update of a block makes

_ROUNDS = 8
_NEARLY_NORMAL = 5.0  # the most that a first round's weights may exceed their mean
_HEAVIEST = 0.006  # the weight of one point, beyond which more may lie behind it
_SLIGHT_GROWTH = 1.2
_SCORES = np.linspace(-5.5, 5.5, 111)
_RARELY_PROPOSED = 300  # times less often than the posterior would have it
_MOST_UNCOVERED = 1e-3
_MOST_EVALUATIONS = 9


@dataclass(frozen=True, eq=False)
class Whitening:
    """The parameters are `centre + root @ z`, and z has the `proposals`."""

    centre: Floats
    root: Floats
    proposals: Proposals
    sample: Weighted
    tried: Floats  # the sample's points, with those of no weight
    evaluations: float  # of the density, in an update of all the coordinates as one block

    @cached_property
    def reach(self) -> float:
        """A bound on z, far beyond any mass. Past it lie overflows that could pass for modes."""
        sample = self.sample
        return float(
            np.ceil(10 + 2 * np.abs(self.scores(sample.points[sample.weights > 1e-9])).max())
        )

    def scores(self, points: Floats) -> Floats:
        return np.linalg.solve(self.root, (points - self.centre).T).T


def whiten(
    log_density: LogDensity, modes: list[GraphMode], count: int, rng: np.random.Generator
) -> Whitening | None:
    """None if no proposals cover the posterior. Each round takes `count` points."""
    size, root = len(modes[0].point), modes[0].root
    exploration, around = (
        Exploration(log_density, size, count, rng),
        [(m.point, m.root) for m in modes[:12]],
    )
    reach = 0.0
    for done in range(_ROUNDS):
        sample = exploration.importance(around)
        if not np.isfinite(heaviest := float(sample.weights.max())):
            return None
        effective, around = 1 / (sample.weights**2).sum(), []
        settled = not done and heaviest * count < _NEARLY_NORMAL
        if not settled:
            walked = exploration.walk(sample, root)
            sample = Weighted(*map(np.concatenate, zip(sample, walked, strict=True)))
            sample, effective = sample._replace(weights=sample.weights / 2), effective + count / 4
            before, (reach, around) = reach, exploration.frontier(sample, modes[0])
            settled = heaviest < _HEAVIEST and reach < _SLIGHT_GROWTH * before
        centre, root = _moments(sample, root, effective / (effective + 2 * size**2))
        around += [(centre, root)] * min(1 + size // 2, 5)
        best = _covering(log_density, sample, centre, root) if settled else None
        # A single mode that proposals fit so badly lies on a ridge, which may run further.
        if best and (len(modes) > 1 or best[1] < _MOST_EVALUATIONS * len(best[0].sizes)):
            return Whitening(centre, root, best[0], sample, exploration.points, best[1])
    return None


def least_tail(size: int) -> float:
    """As heavy as costs a block of that size next to nothing."""
    return 0.04 / size**0.5


def log_proposal(proposals: Proposals, z: Floats) -> Floats:
    """The normalised log density of each coordinate, or -inf where they never reach."""
    values, logs = proposals.from_scores(_SCORES[:, None])
    logs = logs - np.log(proposals.scale * np.sqrt(2 * np.pi))
    columns = zip(z.T, values.T, logs.T, strict=True)
    return np.transpose([np.interp(*each, left=-np.inf, right=-np.inf) for each in columns])


def _covering(
    log_density: LogDensity, sample: Weighted, centre: Floats, root: Floats
) -> tuple[Proposals, float] | None:
    """The best proposals among those that leave out next to no mass, and their evaluations."""
    sample = Weighted(*(each[sample.weights > 1e-12] for each in sample))
    whitened = sample._replace(points=np.linalg.solve(root, (sample.points - centre).T).T)
    fitted = Proposals.fitted(
        lambda z: log_density(centre + z @ root.T), len(centre), whitened.resampled(4000)
    )
    tails = least_tail(len(centre)), 0.03, 0.07, 0.13
    choices = [replace(fitted, tail=np.maximum(fitted.tail, tail)) for tail in tails]
    choices += [Proposals.symmetric(fitted.sizes, tail) for tail in tails]
    logs, found = sample.log_densities + np.linalg.slogdet(root).logabsdet, []
    for each in choices:
        ratios = np.exp(logs - log_proposal(each, whitened.points).sum(axis=1))
        if sample.weights @ (ratios > _RARELY_PROPOSED * len(each.sizes)) < _MOST_UNCOVERED:
            evaluations = _evaluations(ratios, sample.weights)
            sticking = sample.weights @ np.clip(ratios - TRIES / 4, 0, _RARELY_PROPOSED)
            found.append((evaluations * (1 + sticking / 2), each, evaluations))
    return min(found, key=lambda each: each[0])[1:] if found else None


def _evaluations(ratios: Floats, weights: Floats) -> float:
    """The slice sampler proposes until one clears its level, or about `TRIES` have failed."""
    order = np.argsort(-ratios)
    ratios = ratios[order].clip(1e-9, _RARELY_PROPOSED)
    clearing = (weights[order] / ratios).cumsum()
    return float(-np.diff(ratios, append=0) @ np.minimum(1, TRIES * clearing))


def _moments(sample: Weighted, root: Floats, trust: float) -> tuple[Floats, Floats]:
    """The mean, and a root of the covariance that leans on `root` as far as it lacks `trust`."""
    centre = sample.weights @ sample.points
    z = np.linalg.solve(root, (sample.points - centre).T)
    values, axes = np.linalg.eigh(trust * (z * sample.weights) @ z.T + (1 - trust) * np.eye(len(z)))
    return centre, root @ axes * np.sqrt(values)
