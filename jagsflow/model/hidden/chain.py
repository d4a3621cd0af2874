"""The normal scores of serially correlated rows: a Markov chain, with censored scores hidden.

A measured score cuts the chain, so all runs of hidden ones are worked through side by side. Along a
run, each hidden score is replaced by the normal with its mean and variance, given what the pass
before, in the other direction, found that the later rows say. That is expectation propagation
(Minka 2001, UAI 17:362). It is exact where no two censored rows are neighbours, and otherwise very
near. It serves the modes, the maps and the checks. JAGS samples the hidden scores themselves.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri_exp

from jagsflow.core.arrays import Floats
from jagsflow.families.base import Family, Values
from jagsflow.model.hidden import truncated
from jagsflow.model.likelihood import Observations

NEAR_ONE = 1e-15  # JAGS's probabilities come no nearer, so but for a normal a score ends at 7.9
PIECE = 12  # rows. A longer run is filtered twice in pieces, so that the steps are bounded
_SWEEPS = 8  # of Gibbs's sampler, from draws that are nearly right already


class Normal(NamedTuple):
    """For each point and row."""

    mean: Floats
    variance: Floats

    def onward(self, links: Floats) -> "Normal":
        """The law of a score that has these correlations with one of this law."""
        return Normal(links * self.mean, 1 - links**2 * (1 - self.variance))

    def overlap(self, other: "Normal") -> Floats:
        """The log of the mean of what the `other` adds to a standard normal, less that at 0."""
        precision, pull = 1 / other.variance - 1, other.mean / other.variance
        widened = 1 + self.variance * precision
        square = pull * (2 * self.mean + pull * self.variance) - precision * self.mean**2
        return (square / widened - np.log(widened)) / 2

    def of(self, rows: np.ndarray) -> "Normal":
        """Those of some rows."""
        return Normal(self.mean[..., rows], self.variance[..., rows])

    def times(self, other: "Normal", power: int = 1) -> "Normal":
        """With what the `other` adds to a standard normal, or for a `power` of -1 without it."""
        variance = 1 / (1 / self.variance + power * (1 / other.variance - 1))
        pull = self.mean / self.variance + power * other.mean / other.variance
        return Normal(pull * variance, variance)


@dataclass(frozen=True, eq=False)
class Chain:
    """Each row's bounds as scores, and its link to the row before: (point, row), in series' order.

    The first row's link is 0, so that the last row can serve as the one before it. With one of the
    `passes`, no row is judged by later ones, which suits a forecast.
    """

    lower: Floats
    upper: Floats
    links: Floats
    hidden: np.ndarray
    passes: int = 2

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, seen: Observations, p: Values, links: Floats) -> Self:
        family, is_open = seen.family, (np.isinf(seen.lower), np.isinf(seen.upper))
        first = _scores(family, np.where(is_open[0], seen.upper, seen.lower), p)
        last = first
        if "interval" in seen.kinds:  # both ends of a far one may be at the highest score
            last = np.maximum(
                _scores(family, seen.upper, p), first + 1e-9 * (seen.lower < seen.upper)
            )
        ends = np.where(is_open[0], -np.inf, first), np.where(is_open[1], np.inf, last)
        return cls(*ends, links, seen.lower < seen.upper)

    @property
    def bound(self) -> Floats:
        """Each row's value, or else its lower bound if it has one, or else its upper."""
        return np.where(np.isinf(self.lower), self.upper, self.lower)

    @cached_property
    def depths(self) -> np.ndarray:
        """Each hidden row's place in its run, from 1, and 0 for a measured row."""
        rows = np.arange(len(self.hidden))
        return rows - np.maximum.accumulate(np.where(self.hidden, -1, rows))

    @cached_property
    @np.errstate(all="ignore")
    def filtered(self) -> Normal:
        """Each score, given its own row and the earlier ones."""
        found = Normal(
            np.where(self.hidden, 0, self.upper), np.zeros_like(self.upper) + self.hidden
        )
        in_piece = np.where(self.hidden, (self.depths - 1) % PIECE, -1)
        layers = [np.flatnonzero(in_piece == k) for k in range(in_piece.max() + 1)]
        for rows in layers * (1 + (self.depths.max() > PIECE)):
            law, later = found.of(rows - 1).onward(self.links[..., rows]), self.later.of(rows)
            own = self._within(law.times(later), rows).times(later, -1)
            found.mean[..., rows], found.variance[..., rows] = own
        return found

    @cached_property
    def predicted(self) -> Normal:
        """Each score, given the earlier rows."""
        return Normal(*np.roll(self.filtered, 1, axis=-1)).onward(self.links)

    @cached_property
    def later(self) -> Normal:
        """Each score, given the later rows."""
        if self.passes == 1:
            return Normal(np.zeros_like(self.upper), np.ones_like(self.upper))
        ends = self.lower, self.upper, np.roll(self.links, -1, axis=-1), self.hidden
        lower, upper, links, hidden = (np.flip(each, -1) for each in ends)
        return Normal(*np.flip(Chain(lower, upper, links, hidden, self.passes - 1).predicted, -1))

    @cached_property
    def left_out(self) -> Normal:
        """Each score, given all the other rows."""
        return self.predicted.times(self.later)

    @property
    @np.errstate(all="ignore")
    def joint_gains(self) -> Floats:
        """Terms that add up to the log-likelihood, less that of independent rows.

        A hidden row's is the factor by which its normal must be scaled, to have the same integral
        against the later rows as the truncated one.
        """
        rows, later = self.hidden, self.later.of(self.hidden)
        found = self.gains(Normal(*np.where(rows, self.left_out, self.predicted)))
        found[..., rows] += self.predicted.of(rows).overlap(later)
        found[..., rows] -= self.filtered.of(rows).overlap(later)
        return found

    @np.errstate(all="ignore")
    def gains(self, law: Normal) -> Floats:
        """Each row's log-likelihood if its score has this law, less that for a standard normal."""
        found = (self.upper**2 - (self.upper - law.mean) ** 2 / law.variance) / 2
        found -= np.log(law.variance) / 2
        rows = self.hidden
        low, high, mean, variance = (each[..., rows] for each in (self.lower, self.upper, *law))
        found[..., rows] = truncated.log_mass(low, high, mean, np.sqrt(variance))
        found[..., rows] -= truncated.log_mass(low, high, np.zeros(()), np.ones(()))
        return found

    @cached_property
    @np.errstate(all="ignore")
    def from_ahead(self) -> Normal:
        """Each score, given its own row and the later ones."""
        both = self.filtered.times(self.later).times(self.predicted, -1)
        variance = np.nan_to_num(both.variance).clip(0, 1) * self.hidden
        return Normal(np.where(self.hidden, np.nan_to_num(both.mean), self.upper), variance)

    def proposed(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The scores with the hidden ones drawn in order, and each row's log importance weight.

        That is the simulator of Geweke, Hajivassiliou and Keane, with a look ahead as by Liesenfeld
        and Richard (2010, Journal of Econometrics 156:367). The marginal form does the same.
        """
        scores, logs = self.filtered.mean.copy(), np.zeros_like(self.upper)
        for depth in range(self.depths.max()):
            rows = np.flatnonzero(self.depths == depth + 1)
            scores[..., rows], logs[..., rows] = self._drawn(rows, scores, self.from_ahead, rng)
        mean, variance = Normal(np.roll(scores, 1, axis=-1), np.zeros(())).onward(self.links)
        return scores, -((scores - mean) ** 2) / (2 * variance) - logs

    def sample(self, rng: np.random.Generator) -> Floats:
        """The scores, with a draw of the hidden ones given all rows."""
        scores, hidden = self.proposed(rng)[0], np.flatnonzero(self.hidden)
        for rows in [hidden[hidden % 2 == 0], hidden[hidden % 2 == 1]] * _SWEEPS:
            scores[..., rows] = self._drawn(rows, scores, Normal(scores, 0 * scores), rng)[0]
        return scores

    def _within(self, law: Normal, rows: np.ndarray) -> Normal:
        ends = self.lower[..., rows], self.upper[..., rows]
        return Normal(*truncated.moments(*ends, law.mean, np.sqrt(law.variance)))

    @np.errstate(all="ignore")
    def _drawn(
        self, rows: np.ndarray, scores: Floats, ahead: Normal, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """With their log densities, given the `scores` before them and the laws `ahead`."""
        after = (rows + 1) % len(self.hidden)
        law = Normal(scores[..., rows - 1], np.zeros(())).onward(self.links[..., rows])
        law = law.times(ahead.of(after).onward(self.links[..., after]))
        ends, shares = (self.lower[..., rows], self.upper[..., rows]), rng.random(law.mean.shape)
        return truncated.quantile(shares, *ends, law.mean, np.sqrt(law.variance))


def values_of(family: Family, scores: Floats, p: Values) -> Floats:
    """Those that have these scores, on the working scale."""
    return family.quantile(ndtr(scores).clip(1e-300, 1 - NEAR_ONE), p)


def _scores(family: Family, values: Floats, p: Values) -> Floats:
    if family.normal:
        return family.residual(values, p)
    return ndtri_exp(family.logcdf(values, p) - NEAR_ONE)
