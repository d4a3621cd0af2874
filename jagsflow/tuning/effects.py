"""Random effects and latent values, as standard scores given the other, shared parameters.

Each has a normal approximation: the product of its prior's, which follows the hyperparameters
exactly, and of one for its data. So it is centred where the data are strong and non-centred where
they are weak, and leaves no funnel (Papaspiliopoulos, Roberts and Skold 2007, Statistical Science
22:59).

With t = (1, the shared parameters less `origin`), the data have the precision r^2, where
r = exp(stretch @ t). With the prior's mean mu and precision tau, an effect then has

    precision  p = r^2 + tau
    mean       centre + (r * (pull @ t) + tau * (mu - centre)) / p

The map is fitted to conditional moments found by quadrature, so it needs no derivatives.
"""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.tuning.optimise import far_peaks

_BLIND = 0.9  # the prior's share of the precision, past which the data's is lost in noise
_HERMITE = np.array([0, -(3**0.5), 3**0.5])  # the three-point rule, whose weights are 4, 1 and 1
_SCORES = np.linspace(-4.5, 4.5, 13)  # a grid that finds a normal's moments to 1e-3
_MOST_NARROWING = 0.05  # of a variance in one refit, since the grid cannot resolve a narrower peak
_RESOLUTION = 1e-10  # of the effects' size: under this sd, a score would be lost in rounding


class Effects:
    """The `columns` of points u that are independent given the other columns.

    `heights` gives the terms of the log density that hold each, as (point, effect). `prior` gives
    the mean and the precision of a normal that stands for their prior, or 0 and 0.
    """

    def __init__(
        self,
        columns: np.ndarray,
        heights: Callable[[Floats], Floats],
        prior: Callable[[Floats], list[Floats]],
    ) -> None:
        self.columns, self._heights, self._prior = columns, heights, prior
        # Whether the prior hid the data at the last refit, and whether any refit has seen them.
        self.is_blind, self._has_seen = True, False

    def reset(self, u: Floats, shared: np.ndarray) -> None:
        """A first guess, from draws. Under `least_log_sd` the density is taken to be 0."""
        self.origin, self.centre = u[:, shared].mean(axis=0), u[:, self.columns].mean(axis=0)
        sds = u[:, self.columns].std(axis=0) + 1e-6
        self.pull, self.stretch = np.zeros((2, len(self.columns), 1 + len(shared)))
        self.stretch[:, 0], self._extent = -np.log(sds), np.abs(self.centre).max() + sds.max()
        self.least_log_sd = float(np.log(_RESOLUTION * self._extent))

    def widened(self) -> Self:
        """A map that knows only how large the effects are, to be fitted about another mode."""
        wide = copy(self)
        wide.centre, (wide.pull, wide.stretch) = 0 * self.centre, np.zeros((2, *self.pull.shape))
        wide.stretch[:, 0] = -np.log(self._extent)
        return wide

    def normal(self, shared: Floats, u: Floats) -> tuple[Floats, Floats]:
        """The mean and the log sd at each point, where `u` holds what the prior depends on."""
        t = np.column_stack([np.ones(len(shared)), shared - self.origin])
        mu, tau = self._prior(u)
        root = np.exp(t @ self.stretch.T)
        precision = root * root + tau
        mean = self.centre + (root * (t @ self.pull.T) + tau * (mu - self.centre)) / precision
        return mean, -np.log(precision) / 2

    def conditional(self, u: Floats, mean: Floats, log_sd: Floats, scores: Floats) -> Floats:
        """Each effect's log density at the scores, up to a constant: (score, point, effect)."""
        trials = np.tile(u, (len(scores), 1, 1))
        scores = scores if scores.ndim > 1 else scores[:, None, None]
        trials[..., self.columns] = mean + np.exp(log_sd) * scores
        logs = self._heights(trials.reshape(-1, u.shape[1]))
        return np.where(np.isfinite(logs), logs, -np.inf).reshape(len(scores), len(u), -1)

    def log_integrals(self, u: Floats, mean: Floats, log_sd: Floats) -> Floats:
        """Each score's conditional density over that at 0, integrated by Gauss-Hermite's rule.

        A peak narrower than its three points would count for too much, and is scaled down.
        """
        middle, *sides = self.conditional(u, mean, log_sd, _HERMITE)
        falls = np.maximum(middle - sides, -20)  # far out, a greater rise is rounding error
        narrowness = 0.6 / (1 / np.maximum(falls, 0)).sum(axis=0)
        return np.log(4 + np.exp(1.5 - falls).sum(axis=0)) - np.log1p(narrowness**4) / 8

    def information(self, u: Floats, log_sd: Floats) -> Floats:
        """The data's part of each effect's precision, times its sd squared, summed over them."""
        middle, *sides = self.conditional(u, u[:, self.columns], log_sd, _HERMITE)
        return ((2 * middle - sum(sides)) / 3 - self._prior(u)[1] * np.exp(2 * log_sd)).sum(axis=1)

    def log_precisions(self, u: Floats) -> Floats:
        """The prior's, averaged over the effects."""
        return np.log(self._prior(u)[1] + np.zeros((len(u), 1))).mean(axis=1)

    def far_scores(self, u: Floats, log_sd: Floats) -> Floats:
        """At one point, how many sds away each effect has a second mode, or else 0."""
        mean, (mu, tau) = u[:, self.columns], self._prior(u)
        tau = tau if tau.any() else tau + self._extent**-2
        middle, sd = (mu - mean) * np.exp(-log_sd), np.exp(-log_sd) / np.sqrt(tau)
        return far_peaks(partial(self.conditional, u, mean, log_sd), middle, sd)[0][0]

    def refit(self, shared: Floats, u: Floats) -> None:
        """Match the conditional moments at points about the first, which becomes the origin.

        The moments at each point give r and the pull there, and least squares gives their slopes.
        """
        mean, log_sd = u[:, self.columns], self.normal(shared, u)[1]
        logs = self.conditional(u, mean, log_sd, _SCORES)
        weights = np.exp(logs - logs.max(axis=0))
        first, second = (np.tensordot(_SCORES**k, weights / weights.sum(0), 1) for k in (1, 2))
        mean = mean + np.exp(log_sd) * first
        log_sd = log_sd + np.log(np.maximum(second - first**2, _MOST_NARROWING)) / 2
        mu, tau = (np.broadcast_to(each, mean.shape) for each in self._prior(u))
        usable = np.isfinite(mean + log_sd).all(axis=1)
        self.is_blind = bool(np.median(tau[0] * np.exp(2 * log_sd[0])) > _BLIND)
        if not usable[0] or (self.is_blind and self._has_seen):
            return
        self._has_seen = not self.is_blind
        self.origin, self.centre, precision = shared[0], mean[0], np.exp(-2 * log_sd)
        information = np.maximum(precision - tau, precision[0] / 100)
        # Where the data say little beside the prior, changes in that little are mostly noise.
        steadied = np.log(information + tau[0] / 10)
        stretch = (np.log(information[0]) + steadied - steadied[0]) / 2
        pull = (mean - self.centre) * (np.exp(2 * stretch) + tau) - tau * (mu - self.centre)
        pull /= np.exp(stretch)
        offsets = np.linalg.pinv(shared[usable] - self.origin)
        self.pull, self.stretch = (
            np.column_stack([each[0], (offsets @ (each[usable] - each[0])).T])
            for each in (pull, stretch)
        )


class LinkedEffects(Effects):
    """Those that are only nearly independent. `heights` is the whole log density, of each point."""

    def conditional(self, u: Floats, mean: Floats, log_sd: Floats, scores: Floats) -> Floats:
        """With each effect moved in turn."""
        values = mean + np.exp(log_sd) * (scores if scores.ndim > 1 else scores[:, None, None])
        logs = np.empty((len(scores), len(u), len(self.columns)))
        for k, column in enumerate(self.columns):
            trials = np.tile(u, (len(scores), 1, 1))
            trials[..., column] = values[..., k]
            logs[..., k] = self._heights(trials.reshape(-1, u.shape[1])).reshape(-1, len(u))
        return logs

    def far_scores(self, u: Floats, log_sd: Floats) -> Floats:
        """None: moving one alone could not show a second mode, so they must be log-concave."""
        return np.zeros(len(self.columns))
