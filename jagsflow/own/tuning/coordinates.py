"""The coordinates that JAGS moves: z for the shared parameters, then a score for each effect."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from jagsflow.bugs.proposals import RANGE, Proposals
from jagsflow.core.arrays import Floats
from jagsflow.own.density.modes import GraphMode, find_modes
from jagsflow.own.graph.terms import Unresolved
from jagsflow.own.tuning.effects import find_effects
from jagsflow.own.tuning.exploration import all_modes
from jagsflow.own.tuning.target import Target
from jagsflow.own.tuning.whitening import TRIES, least_tail, log_proposal, whiten

_MOST_SHARED, _MOST_EFFECTS = 40, 2000
_GRID = np.linspace(-12, 12, 49)
_CALL = 3e5  # of the density, at any number of points
_EFFORT = 3e7  # for each of the climbs and a round of sampling, where the least will not do


class Coordinates:
    """`shared` and `local` are places among the target's cells. `fit` settles the rest.

    `fitting_cost` is what that takes at best. `charge` is told the cost of each step of it, and
    may raise to stop it.
    """

    def __init__(self, target: Target, charge: Callable[[float], None]) -> None:
        self._charge = charge
        self.target, self.effects = target, find_effects(target)
        if sum(len(each.columns) for each in self.effects) == len(target.cells):
            self.effects = []
        self.local = np.concatenate([np.empty(0, int), *(each.columns for each in self.effects)])
        self.shared = np.setdiff1d(np.arange(len(target.cells)), self.local)
        if not 0 < len(self.shared) <= _MOST_SHARED or len(self.local) > _MOST_EFFECTS:
            raise Unresolved("its parameters do not suit a block update")
        self.modes: list[GraphMode] = []
        self.proposals: list[Proposals] = []  # for z, and for the scores if there are any
        density, size = target.density, len(self.shared)
        rows = len(density.counts) + sum(step.target.size for step in density.replay.steps) / 3
        each = (40 * rows + 300) * (1 + 4 * len(self.effects))  # a point, in nanoseconds
        self._point_cost = each + 600 * size  # with its share of the exploration's arithmetic
        climb = 10 * (size**2 / 2 + 2 * size + 14)
        self._climbs = int(np.clip(_EFFORT / (each * climb), 4, 12))
        self._points = int(np.clip(_EFFORT / each, 500, 1200))
        calls = 5e6 * (len(density.terms) + len(density.replay.steps)) * (1 + 3 * len(self.effects))
        self.fitting_cost = (
            each * (self._climbs * climb + 2 * self._points + 100 * size) + calls / 3
        )

    def fit(self, x: Floats, rng: np.random.Generator) -> None:
        """From dispersed values of the parameters, or with effects from a pilot's draws."""
        u = self.target.unbounded(x)
        if not len(u := u[np.isfinite(u).all(axis=1)]):
            raise Unresolved("its initial values lie on their bounds")
        given, root = u[:, self.shared], None
        if self.effects:
            given, root = given[:: max(1, len(u) // 3)], self._fit_effects(u)
        picked = given[rng.integers(len(given), size=max(0, self._climbs - len(given)))]
        others = rng.choice([-1, 1], picked.shape) * picked + rng.normal(0, 1.5, picked.shape)
        self.modes = all_modes(self.marginal, np.vstack([given, others]), root)
        if not (whitening := self.modes and whiten(self.marginal, self.modes, self._points, rng)):
            raise Unresolved("no block update covers its posterior")
        self.whitening, self.proposals = whitening, [whitening.proposals]
        if self.effects:
            self._refit_effects(whitening.centre, whitening.root)
            self.proposals.append(self._effect_proposals(whitening.sample.resampled(12), rng))
        u, _, log_sds = self._placed(whitening.sample.points)
        extreme = self.target.at_precision_limit(u)
        for each in self.effects:
            extreme |= ~(log_sds[:, each.columns].min(axis=1) > each.least_log_sd + 3)
        if whitening.sample.weights @ extreme > 1e-4:
            raise Unresolved("its posterior reaches the limits of floating point")

    def values(self, z: Floats) -> tuple[Floats, Floats]:
        """The parameters and the log density at each row of coordinates."""
        size = len(self.shared)
        shared = self.whitening.centre + z[:, :size] @ self.whitening.root.T
        u, _, log_sds = self._placed(shared, z[:, size:])
        logs = self.target.log_density(u) + log_sds.sum(axis=1)
        inside = np.abs(z[:, :size]).max(axis=1) < self.whitening.reach
        return self.target.values(u), np.where(np.isfinite(logs) & inside, logs, -np.inf)

    def centres(self, shared: Floats) -> Floats:
        """The parameters' values, with each effect at its conditional mean."""
        return self.target.values(self._placed(shared)[0])

    def marginal(self, shared: Floats) -> Floats:
        """The log density of the shared parameters, with the effects integrated out roughly."""
        self._charge(_CALL + len(shared) * self._point_cost)
        u, means, log_sds = self._placed(shared)
        logs = self.target.log_density(u) + log_sds.sum(axis=1)
        for each in self.effects:
            at = np.s_[:, each.columns]
            logs = logs + each.log_integrals(u, means[at], log_sds[at]).sum(axis=1)
        return np.where(np.isfinite(logs), logs, -np.inf)

    def proposed(self, count: int, rng: np.random.Generator) -> Floats:
        scores = (rng.standard_normal((count, len(each.shift))) for each in self.proposals)
        return np.hstack([p.from_scores(w)[0] for p, w in zip(self.proposals, scores, strict=True)])

    def typical(self, rng: np.random.Generator) -> Floats:
        """Values of the parameters from the bulk of the posterior, the likeliest first."""
        z = self.proposed(TRIES, rng)
        z[:, : len(self.shared)] = self.whitening.scores(self.whitening.sample.resampled(TRIES))
        x, logs = self.values(z)
        return x[np.argsort(-logs)[: max(1, np.isfinite(logs).sum())]]

    def starts(self, count: int, rng: np.random.Generator) -> tuple[list[list[Floats]], Floats]:
        """For each chain, the uniform nodes of each of the proposals. Also the first one's z."""
        nodes = [RANGE * rng.uniform(0.01, 0.99, (2 * TRIES, len(p.sizes))) for p in self.proposals]
        z = np.hstack([p.coordinates(u) for p, u in zip(self.proposals, nodes, strict=True)])
        logs = self.log_weights(z)
        likely = np.flatnonzero(np.isfinite(logs) & (logs >= np.sort(logs)[-4 * count] - 1))
        if not len(likely):
            raise Unresolved("no block update covers its posterior")
        return [[u[row] for u in nodes] for row in np.resize(likely, count)], z[likely[0]]

    def log_weights(self, z: Floats) -> Floats:
        """The log of the posterior's density over that of the proposals, up to a constant."""
        parts = zip(self.proposals, np.split(z, [len(self.shared)], axis=1), strict=False)
        return self.values(z)[1] - sum(log_proposal(*part).sum(axis=1) for part in parts)

    def covers(self, x: Floats, rng: np.random.Generator) -> bool:
        """Whether the proposals reach all the likely places among these values."""
        u = self.target.unbounded(x)
        z = [self.whitening.scores(u[:, self.shared])]
        for each in self.effects:
            mean, log_sd = each.normal(u[:, self.shared], u)
            z.append((u[:, each.columns] - mean) * np.exp(-log_sd))
        own = self.proposed(100, rng)
        likely = (
            self.values(np.hstack(z))[1] > np.median(self.values(own)[1]) - 10 - len(u.T) ** 0.5
        )
        usual, high = np.quantile(np.maximum(self.log_weights(own), -1e300), [0.7, 0.99])
        beyond = self.log_weights(np.hstack(z)) > high + 7 + 2 * (high - usual)
        return bool((likely & beyond).mean() < 0.02)

    def evaluations(self, rng: np.random.Generator) -> list[float]:
        """For each of the `proposals`, about how often an iteration evaluates the density."""
        if not self.effects and len(self.proposals[0].sizes) == 1:
            return [self.whitening.evaluations]
        counts, columns = [], np.split(np.arange(len(self.target.cells)), [len(self.shared)])
        for proposals, moving in zip(self.proposals, columns, strict=False):
            z = self.proposed(4 * TRIES, rng)
            held = z[np.argsort(-self.log_weights(z[:TRIES]))[:4]].repeat(TRIES, axis=0)
            block = moving[: proposals.sizes[0]]
            held[:, block] = z[:, block]
            logs = self.log_weights(held).reshape(4, -1)
            shares = np.exp(logs - logs.max(axis=1, keepdims=True)).mean(axis=1)
            counts.append(len(proposals.sizes) * float(np.nan_to_num(1 / shares, nan=TRIES).mean()))
        return counts

    def _placed(
        self, shared: Floats, scores: Floats | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """Every parameter on its unbounded scale, with the effects' means and log sds."""
        u, means, log_sds = np.zeros((3, len(shared), len(self.target.cells)))
        u[:, self.shared] = shared
        offsets = np.zeros_like(u)
        offsets[:, self.local] = 0 if scores is None else scores
        for each in self.effects:
            at = np.s_[:, each.columns]
            means[at], log_sds[at] = each.normal(shared, u)
            log_sds[at] = np.where(log_sds[at] > each.least_log_sd, log_sds[at], np.nan)
            u[at] = means[at] + np.exp(log_sds[at]) * offsets[at]
        return u, means, log_sds

    def _fit_effects(self, u: Floats) -> Floats:
        """Fit them and the mode of the shared parameters in turn. Returns that mode's root."""
        for each in self.effects:
            each.reset(u, self.shared)
        point, root = u[:, self.shared].mean(axis=0), np.diag(u[:, self.shared].std(axis=0) + 1e-9)
        self._refit_effects(point, root / 10)
        self._refit_effects(point, root / 10)
        for _ in range(2):
            if modes := find_modes(self.marginal, point[None], root):
                point, root = modes[0].point, modes[0].root
            self._refit_effects(point, root)
            self._refit_effects(point, root)
        return root

    def _refit_effects(self, point: Floats, root: Floats) -> None:
        shared = np.vstack([point, point + root.T, point - root.T])
        for each in self.effects:
            each.refit(shared, self._placed(shared)[0])

    def _effect_proposals(self, shared: Floats, rng: np.random.Generator) -> Proposals:
        """Shaped like each score's conditional density, averaged over these shared values."""
        (u, means, log_sds), fine = self._placed(shared), np.linspace(-12, 12, 481)
        between = np.array([np.interp(fine, _GRID, row) for row in np.eye(len(_GRID))])
        shares, draws = (np.arange(2000) + 0.5) / 2000, []
        for each in self.effects:
            logs = each.conditional(u, means[:, each.columns], log_sds[:, each.columns], _GRID)
            mass = np.exp(np.maximum(logs - logs.max(axis=0), -60).T @ between)
            mass = (mass / mass.sum(axis=-1, keepdims=True)).mean(axis=1)
            if not mass[:, np.abs(fine) > 11].sum(axis=1).max() < 1e-3:
                raise Unresolved("no block update covers the posterior of its effects")
            draws += [np.interp(shares, row.cumsum() - row / 2, fine) for row in mass]
        fixed = np.zeros((1, len(self.shared)))

        def log_density(scores: Floats) -> Floats:
            return self.values(np.hstack([fixed.repeat(len(scores), axis=0), scores]))[1]

        fitted = Proposals.fitted(log_density, len(draws), rng.permuted(draws, axis=1).T)
        return replace(fitted, tail=np.minimum(fitted.tail + least_tail(len(draws)), 0.2))
