"""Random effects and latent values, as standard scores given the other parameters.

Each has a normal approximation: the product of its prior's, which follows the hyperparameters
exactly, and of one for its data. So it is centred where the data are strong and non-centred where
they are weak (Papaspiliopoulos, Roberts and Skold 2007), and leaves no funnel.
"""

from collections.abc import Iterator
from copy import copy
from functools import partial
from typing import Self

import numpy as np

from jagsflow.bugs.distributions import NONNEGATIVE, REAL, UNIT
from jagsflow.core.arrays import Floats
from jagsflow.own.graph.compiler import formula
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.replay import Replay
from jagsflow.own.graph.terms import Ints, Term, by_row
from jagsflow.own.tuning.target import Target
from jagsflow.tuning.optimise import far_peaks

_FEW = 3  # cells that are better whitened together, unless their prior has parameters
_BLIND = 0.9  # the prior's share of the precision, past which the data's is lost in noise
_HERMITE = np.array([0, -(3**0.5), 3**0.5])
_SCORES = np.linspace(-4.5, 4.5, 13)
# On the unbounded scale: the support, and the mean and precision in the first two parameters.
_NORMAL_PRIORS = {
    "norm": (REAL, "a", "b"),
    "t": (REAL, "a", "b"),
    "logis": (REAL, "a", "b * b / 3"),
    "dexp": (REAL, "a", "b * b / 2"),
    "lnorm": (NONNEGATIVE, "a", "b"),
    "gamma": (NONNEGATIVE, "log(a / b)", "a"),
    "beta": (UNIT, "log(a / b)", "a * b / (a + b)"),
}


class Effects:
    """Cells of which no two share a factor. `columns` are their places among the target's.

    With t = (1, the shared parameters less `origin`), the data have the precision r^2, where
    r = exp(stretch @ t). With the prior's mean mu and precision tau, a cell then has the precision
    p = r^2 + tau, and the mean `centre + (r * (pull @ t) + tau * (mu - centre)) / p`.
    `owners` says which cell, from 1, each distinct row depends on.
    """

    SETTLING = 5  # refits that a `widened` map needs

    def __init__(self, target: Target, columns: Ints, owners: Ints, plate: Plate) -> None:
        self.target, self.columns, self.owners = target, columns, owners
        self._rows = np.flatnonzero(owners)[np.argsort(owners[owners > 0], kind="stable")]
        self._firsts = np.searchsorted(owners[self._rows], np.arange(1, len(columns) + 1))
        self.prior: list[Term] = []
        self.is_blind = True  # fitted where the prior hides the data, so wrong where it is wider
        support, *texts = _NORMAL_PRIORS.get(plate.law.name if plate.law else "", ((), "", ""))
        if {*zip(target.lower[columns], target.upper[columns], strict=True)} == {support}:
            a, b = map(target.graph.folded, plate.arguments[:2])
            self.prior = [formula(text, a=a, b=b) for text in texts]
        self.replay = Replay(target.graph, self.prior)

    def reset(self, u: Floats, shared: Ints) -> None:
        """A first guess, from draws."""
        self.origin, self.centre = u[:, shared].mean(axis=0), u[:, self.columns].mean(axis=0)
        sds = u[:, self.columns].std(axis=0) + 1e-6
        self.pull, self.stretch = np.zeros((2, len(self.columns), 1 + len(shared)))
        self.stretch[:, 0], self._extent = -np.log(sds), np.abs(self.centre).max() + sds.max()
        # Below it a score would be lost in rounding, and so the density is taken to be 0.
        self.least_log_sd = float(np.log(1e-10 * self._extent))

    def widened(self) -> Self:
        """A map that knows only how large the effects are, to be fitted about another mode."""
        wide = copy(self)
        wide.centre, (wide.pull, wide.stretch) = 0 * self.centre, np.zeros((2, *self.pull.shape))
        wide.stretch[:, 0] = -np.log(self._extent)
        return wide

    def normal(self, shared: Floats, u: Floats) -> tuple[Floats, Floats]:
        """The mean and the log sd at each point, where `u` holds what the prior depends on."""
        t = np.column_stack([np.ones(len(shared)), shared - self.origin])
        mu, tau = self._prior_at(u)
        root = np.exp(t @ self.stretch.T)
        precision = root * root + tau
        mean = self.centre + (root * (t @ self.pull.T) + tau * (mu - self.centre)) / precision
        return mean, -np.log(precision) / 2

    def conditional(self, u: Floats, mean: Floats, log_sd: Floats, scores: Floats) -> Floats:
        """Each cell's log density at the scores, up to a constant: (score, point, cell)."""
        trials = np.tile(u, (len(scores), 1, 1))
        scores = scores if scores.ndim > 1 else scores[:, None, None]
        trials[..., self.columns] = mean + np.exp(log_sd) * scores
        trials, density = trials.reshape(-1, u.shape[1]), self.target.density
        parts = [
            np.add.reduceat(rows[:, self._rows] * density.counts[self._rows], self._firsts, axis=1)
            for rows in density.chunks(self.target.values(trials))
        ]
        logs = np.concatenate(parts) + self.target.log_jacobians(trials)[:, self.columns]
        return np.where(np.isfinite(logs), logs, -np.inf).reshape(len(scores), len(u), -1)

    def log_integrals(self, u: Floats, mean: Floats, log_sd: Floats) -> Floats:
        """Each score's conditional density over that at 0, integrated by Gauss-Hermite's rule.

        A peak narrower than its three points would count for too much, and is scaled down.
        """
        middle, *sides = self.conditional(u, mean, log_sd, _HERMITE)
        falls = np.maximum(middle - sides, -20)  # far out, a greater rise is rounding error
        narrowness = 0.6 / (1 / np.maximum(falls, 0)).sum(axis=0)
        return np.log(4 + np.exp(1.5 - falls).sum(axis=0)) - np.log1p(narrowness**4) / 8

    def log_precisions(self, u: Floats) -> Floats:
        """The prior's, averaged over the cells."""
        return np.log(self._prior_at(u)[1] + np.zeros((len(u), 1))).mean(axis=1)

    def far_scores(self, u: Floats, log_sd: Floats) -> Floats:
        """At one point, how many sds away each cell has a second mode, or else 0."""
        mean = u[:, self.columns]
        mu, tau = self._prior_at(u) if self.prior else (0, self._extent**-2)
        middle, sd = (mu - mean) * np.exp(-log_sd), np.exp(-log_sd) / np.sqrt(tau)
        return far_peaks(partial(self.conditional, u, mean, log_sd), middle, sd)[0][0]

    def refit(self, shared: Floats, u: Floats) -> None:
        """Match the conditional moments at points about the first, which becomes the origin."""
        mean, log_sd = self.normal(shared, u)
        logs = self.conditional(u, mean, log_sd, _SCORES)
        weights = np.exp(logs - logs.max(axis=0))
        first, second = (np.tensordot(_SCORES**k, weights / weights.sum(0), 1) for k in (1, 2))
        mean = mean + np.exp(log_sd) * first
        log_sd = log_sd + np.log(np.maximum(second - first**2, 0.05)) / 2
        mu, tau = (np.broadcast_to(each, mean.shape) for each in self._prior_at(u))
        usable = np.isfinite(mean + log_sd).all(axis=1)
        is_blind = bool(np.median(tau[0] * np.exp(2 * log_sd[0])) > _BLIND)
        if not usable[0] or is_blind > self.is_blind:
            return
        self.is_blind = is_blind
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

    def _prior_at(self, u: Floats) -> list[Floats]:
        if not self.prior:
            return [np.zeros(1)] * 2
        places = np.searchsorted(self.target.cells, self.replay.cells)
        states = self.replay.states(self.target.values(u)[:, places])
        return [term.value(states) for term in self.prior]


def find_effects(target: Target) -> list[Effects]:
    """Each set comes after those that its prior depends on. Other parameters are shared."""
    pending, found = list(_candidates(target)), list[Effects]()
    while pending:
        waiting = target.cells[np.concatenate([each.columns for each in pending])]
        if not (ready := [e for e in pending if not np.isin(e.replay.cells, waiting).any()]):
            break
        found, pending = found + ready, [each for each in pending if each not in ready]
    return found


def _candidates(target: Target) -> Iterator[Effects]:
    graph, kinds = target.graph, 2 * target.between + target.sign * target.one_sided
    for whole in target.plates:
        is_hierarchical = graph.sources(whole.arguments).any()
        for cells in by_row(whole.target).T:
            columns = np.searchsorted(target.cells, cells).clip(max=len(target.cells) - 1)
            is_parameter = target.cells[columns] == cells
            if is_parameter.sum() > (1 if is_hierarchical else _FEW):
                for kind in np.unique(kinds[columns[is_parameter]]):
                    rows = is_parameter & (kinds[columns] == kind)
                    if (owners := _owners(target, cells[rows])) is not None:
                        yield Effects(target, columns[rows], owners, whole.take(rows))


def _owners(target: Target, cells: Ints) -> Ints | None:
    """Which of the cells, from 1, each distinct row depends on. None if one depends on two."""
    found = []
    for numbers in np.arange(1, len(cells) + 1), np.arange(len(cells), 0, -1):
        labels = np.zeros(len(target.graph.values), int)
        labels[cells] = numbers
        labels, largest = target.graph.downstream(labels), []
        for term, size in target.density.terms:
            largest.append(np.zeros(size, int))
            for read in term.reads:
                largest[-1] = np.maximum(largest[-1], labels[read].max(axis=1))
        found.append(np.concatenate(largest))
    return found[0] if np.isin(found[0] + found[1], (0, len(cells) + 1)).all() else None
