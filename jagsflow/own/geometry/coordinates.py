"""The coordinates that JAGS moves: z for the shared parameters, then a score for each effect."""

from dataclasses import replace

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.own.geometry.survey import Survey
from jagsflow.own.graph.terms import Unresolved
from jagsflow.tuning.mixture import MixtureProposals, likely_starts, log_weights
from jagsflow.tuning.optimise import MOST_MODES, local_roots
from jagsflow.tuning.proposals import AXIS, Proposals
from jagsflow.tuning.whitening import TRIES, least_tail, whiten

UNCOVERED = "no block update covers its posterior"
_MOST_SPLIT = 20  # effects with two modes, each of which costs a block
_MOST_MISSED = 0.02  # of a pilot's draws, which may still be warming up
_GRID = np.array([-11.5, *AXIS, 11.5])  # an effect's scores: those that shape it, and two far out
_MOST_BEYOND = 1e-3  # its density at those two, which proposals hardly ever reach
_AVERAGED = 12  # values of the shared parameters, over which its shape is averaged
_MOST_TAIL = 0.2  # heavier tails waste most proposals
_MOST_EXTREME = 1e-4  # of the mass, that may lie where floating point fails
# Of the mass. So low since a ridge on which counts grow as detection falls can run on a long way.
_MOST_NEAR_CEILINGS = 1e-5


class Coordinates:
    """`proposals` are those of z, and of the scores if there are any. In a Gaussian block, the
    effects' own scores are those times the matrix `ties`.

    Raises Unresolved unless they cover the posterior. If one shape does not, then `is_needed`:
    JAGS's own samplers are not known to reach all of it, however well they seem to mix.
    """

    def __init__(self, survey: Survey) -> None:
        marginal = survey.marginal
        self.marginal, self.target, self.effects = marginal, marginal.target, marginal.effects
        self.shared, self.local, found = marginal.shared, marginal.local, survey.exploration
        if self.target.labels and len(marginal.modes) >= MOST_MODES:
            raise Unresolved("its labels can switch in too many ways")
        if not (whitening := found and whiten(marginal, found, marginal.modes[0].root)):
            raise Unresolved(UNCOVERED)
        self.whitening, self.proposals = whitening, [whitening.proposals]
        is_mixture = isinstance(whitening.proposals, MixtureProposals)
        self.is_needed = is_mixture or len(marginal.modes) > 1
        if len(marginal.maps) == 1:
            marginal.refit(marginal.maps[0], whitening.centre, whitening.root)
        self.ties = self._ties() if marginal.is_tied and len(marginal.maps) == 1 else None
        if self.effects:
            u, _, log_sds = marginal.placed(marginal.modes[0].point[None])
            far = [each.far_scores(u, log_sds[:, each.columns]) for each in self.effects]
            if (split := np.count_nonzero(np.hstack(far))) > _MOST_SPLIT:
                raise Unresolved("many of its effects have more than one mode")
            self.proposals.append(self._effect_proposals(far).reaching(np.hstack(far)))
            self.is_needed |= bool(split)
        held = whitening.sample.weights > 1e-12
        u, _, log_sds = marginal.placed(whitening.sample.points[held])
        extreme = self.target.at_precision_limit(u)
        for each in self.effects:
            extreme |= ~(log_sds[:, each.columns].min(axis=1) > each.least_log_sd + 3)
        if whitening.sample.weights[held] @ extreme > _MOST_EXTREME:
            raise Unresolved("its posterior reaches the limits of floating point")
        if (labels := self.target.labels) and labels.at_edge.any():
            chunks = self.target.density.replay.chunks(self.target.values(u), labels.at_edge.size)
            near = np.concatenate([labels.near_ceilings(states) for states in chunks])
            if not whitening.sample.weights[held] @ near < _MOST_NEAR_CEILINGS:
                raise Unresolved("an unknown count has a tail too long to sum over")

    def values(self, z: Floats) -> tuple[Floats, Floats]:
        """The parameters and the log density at each row of coordinates."""
        size = len(self.shared)
        shared = self.whitening.centre + z[:, :size] @ self.whitening.root.T
        scores = z[:, size:] if self.ties is None else z[:, size:] @ self.ties
        u, _, log_sds = self.marginal.placed(shared, scores)
        logs = self.target.log_density(u) + log_sds.sum(axis=1)
        inside = np.abs(z[:, :size]).max(axis=1) < self.whitening.reach
        return self.target.values(u), np.where(np.isfinite(logs) & inside, logs, -np.inf)

    def proposed(self, count: int, rng: np.random.Generator) -> Floats:
        """So many rows of coordinates, drawn from the proposals."""
        return np.hstack([each.draw(count, rng) for each in self.proposals])

    def typical(self, rng: np.random.Generator) -> Floats:
        """Values of the parameters from the bulk of the posterior, the likeliest first."""
        z = self.proposed(TRIES, rng)
        z[:, : len(self.shared)] = self.whitening.scores(self.whitening.sample.resampled(TRIES))
        x, logs = self.values(z)
        return x[np.argsort(-logs)[: max(1, np.isfinite(logs).sum())]]

    def starts(self, rng: np.random.Generator) -> tuple[list[Floats], Floats]:
        """For each of the proposals, rows of its uniform nodes. Also the first row's z."""
        nodes, z = likely_starts(self.proposals, self.log_density, rng)
        if not np.isfinite(self.log_weights(z[:1])):
            raise Unresolved(UNCOVERED)
        return nodes, z[0]

    def log_density(self, z: Floats) -> Floats:
        """The second part of `values`."""
        return self.values(z)[1]

    def log_weights(self, z: Floats) -> Floats:
        """The log of the posterior's density over that of the proposals, up to a constant."""
        return log_weights(self.proposals, self.log_density, z)

    def covers(self, x: Floats, rng: np.random.Generator) -> bool:
        """Whether the proposals reach all the likely places among these values.

        A place is likely unless its log density is far under that of typical proposals. It is out
        of reach if its importance weight is far above all of theirs.
        """
        u = self.target.unbounded(x)
        z = [self.whitening.scores(u[:, self.shared])]
        for k, each in enumerate(self.effects):
            mean, log_sd = self.marginal.normal(k, u)
            z.append((u[:, each.columns] - mean) * np.exp(-log_sd))
        if self.ties is not None:
            z[1:] = [np.linalg.solve(self.ties, np.hstack(z[1:]).T).T]
        theirs, own = np.hstack(z), self.proposed(100, rng)
        floor = np.median(self.log_density(own)) - 10 - len(u.T) ** 0.5
        usual, high = np.quantile(np.maximum(self.log_weights(own), -1e300), [0.7, 0.99])
        beyond = self.log_weights(theirs) > high + 7 + 2 * (high - usual)
        return bool((beyond & (self.log_density(theirs) > floor)).mean() < _MOST_MISSED)

    def _ties(self) -> Floats:
        """The symmetric root of the scores' covariance, which of all roots changes them least."""

        def log_density(scores: Floats) -> Floats:
            shared = np.tile(self.whitening.centre, (len(scores), 1))
            return self.target.log_density(self.marginal.placed(shared, scores)[0])

        root = local_roots(log_density, np.zeros((1, len(self.local))), np.eye(len(self.local)))
        axes, lengths, _ = np.linalg.svd(root[0])
        return axes * lengths @ axes.T

    def _effect_proposals(self, far: list[Floats]) -> Proposals:
        """Shaped like each score's conditional density, averaged over the shared parameters."""
        u, means, log_sds = self.marginal.placed(self.whitening.sample.resampled(_AVERAGED))
        heights = []
        for each, others in zip(self.effects, far, strict=True):
            logs = each.conditional(u, means[:, each.columns], log_sds[:, each.columns], _GRID)
            mass = np.exp(logs - logs.max(axis=0))
            mass = (mass / np.trapezoid(mass, _GRID, axis=0)).mean(axis=1)
            if not mass[[0, -1]].sum(axis=0)[others == 0].max(initial=0) < _MOST_BEYOND:
                raise Unresolved("no block update covers the posterior of its effects")
            heights.append(np.log(mass[1:-1].T))
        fixed = self.whitening.scores(self.marginal.modes[0].point[None])

        def log_density(scores: Floats) -> Floats:
            return self.log_density(np.hstack([fixed.repeat(len(scores), axis=0), scores]))

        shape = Proposals.from_heights(np.vstack(heights)).allowing_for(log_density)
        return replace(shape, tail=np.minimum(shape.tail + least_tail(shape.size), _MOST_TAIL))
