"""Each hidden value as a quantile of a normal that follows the parameters and the effects.

At a fixed quantile, a value's importance weight should change with the parameters just as at any
other. Then the quantiles say nothing about the parameters, and do not hold them back. How the
normal must move for that is found by least squares.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats, stand_in
from jagsflow.core.weights import copy_rows
from jagsflow.laplace.density import BLOCK_VALUES, LogPosterior
from jagsflow.laplace.distinct_rows import DistinctRows
from jagsflow.model.hidden.conditional import Conditional, Proposal, lattice, log_sum

type Parameters = Callable[[Floats], tuple[Floats, Floats]]  # z -> theta and the effects

_STEP = 0.05  # in sds
_POINTS = 12  # for each number that is fitted to a row
# A tail can grow where the median is so many sds from the bound, and by so much in a full step.
_NEAR, _TAIL_UNIT = 3, 0.2
_NUDGE = 1e-4  # of a move, for a derivative
_REFINEMENTS, _LENGTHS = 3, np.array([0, 1, 0.5, 0.15])  # of each step, of which the best is taken
# Of shares, to average over. The weights hardly vary, but a row's copies multiply its error.
_STRATA = 3, 48


@dataclass(frozen=True, eq=False)
class HiddenValues:
    """For the `rows` that have any, the numbers of a `Proposal`.

    They are tables that multiply (1, theta - centre). The means also follow what the effects add
    to each equation, `by_shift`.
    """

    density: LogPosterior
    rows: DistinctRows
    centre: Floats
    means: Floats  # (variable, row, 1 + theta)
    log_sds: Floats
    slopes: Floats  # (variable, variable, row, 1 + theta)
    by_shift: Floats  # (variable, row, equation)
    tail: Floats  # (variable, row), which stays as it is
    medians: Floats  # of the values, at the centre

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, density: LogPosterior, parameters: Parameters) -> Self:
        """By steps along each axis of z, and then in each equation's shift."""
        rows, size = density.rows[density.rows.is_hidden], density.basis.size
        equations = len(density.basis.equations) if density.groups else 0
        steps = _STEP * np.eye(size + equations)
        steps = np.vstack([0 * steps[0], steps, -steps])
        theta, effects = parameters(steps[:, :size])
        # In the units of each equation's spread.
        units = density.basis.units(theta[0])
        units = units[[each.coefficients.start for each in density.basis.equations.values()]]
        shifts = (steps[:, size:] * units[:equations]).T[..., None]
        moved = density.conditional(theta[1:], effects[1:], rows).shifted(shifts[:, 1:])
        centre = density.conditional(theta[:1], effects[:1], rows)

        count = len(rows.on_logs)
        tail, medians = np.zeros((2, count, len(rows)))
        means, log_sds = np.zeros((2, count, len(rows), 1 + size + equations))
        slopes = np.zeros((count, *means.shape))
        for hidden, own in moved.blocks(4 * _POINTS * count):
            fitted = _Rows(centre[own], hidden)
            means[:, own], log_sds[:, own], slopes[:, :, own] = fitted.tables(moved[own], size)
            tail[:, own], medians[:, own] = fitted.proposal.tail[:, 0], fitted.medians

        def with_slopes(cells: Floats) -> Floats:
            """Their value at the centre, then their derivatives in z, along the first axis."""
            ahead, behind = np.split(cells[1:], 2)
            return np.concatenate([cells[:1], (ahead - behind)[:size] / (2 * _STEP)])

        by_shift = means[..., 1 + size :] / units[:equations]
        added = with_slopes(_shifts(density, effects, rows).swapaxes(0, 1))
        means[..., : 1 + size] -= np.einsum("kre,zer->krz", by_shift, added)
        from_z = np.eye(1 + size)
        from_z[1:, 1:] = np.linalg.pinv(with_slopes(theta)[1:]).T
        means, log_sds, slopes = (t[..., : 1 + size] @ from_z for t in (means, log_sds, slopes))
        return cls(density, rows, theta[0], means, log_sds, slopes, by_shift, tail, medians)

    @cached_property
    def copies(self) -> np.ndarray:
        """The row of each copy. In JAGS, each has values of its own."""
        return copy_rows(self.rows.count.astype(np.int64))

    def log_weights(self, theta: Floats, effects: Floats, shares: Floats | None = None) -> Floats:
        """Each row's importance weight, averaged over the sets of `shares`: (point, row).

        Those are (variable, set, 1 or point, row), and by default a few that are evenly spread.
        """
        shares = self._strata if shares is None else shares
        step = max(1, BLOCK_VALUES // shares[:, :, 0].size)
        shares = np.broadcast_to(shares, (*shares.shape[:2], len(theta), len(self.rows)))
        parts = [slice(start, start + step) for start in range(0, len(theta), step)]
        return np.vstack([self._weighed(theta[p], effects[p], shares[:, :, p]) for p in parts])

    @cached_property
    def _strata(self) -> Floats:
        rng, (count, rows) = np.random.default_rng(0), self.tail.shape
        size = int(np.clip(self.rows.count.max(), *_STRATA))
        strata = np.arange(size)[:, None, None] + rng.random((count, size, 1, rows))
        return rng.permuted(strata / size, axis=1)

    def _weighed(self, theta: Floats, effects: Floats, shares: Floats) -> Floats:
        given = self.density.conditional(theta, effects, self.rows)
        changes = np.hstack([np.ones((len(theta), 1)), theta - self.centre])
        means, slopes, log_sds = (changes @ t.mT for t in (self.means, self.slopes, self.log_sds))
        means += np.einsum("kre,edr->kdr", self.by_shift, _shifts(self.density, effects, self.rows))
        proposal = Proposal(given.bounds, means, slopes, np.exp(log_sds), self.tail)
        values, proposed = proposal.at(shares)
        return log_sum(given.log_terms(values, -proposed)) - np.log(shares.shape[1])


def _shifts(density: LogPosterior, effects: Floats, rows: DistinctRows) -> Floats:
    """What the effects add to each equation, if there are any: (equation, point, row)."""
    shifts = density.shifts(effects, rows)
    found = np.zeros((len(density.basis.equations) * bool(shifts), len(effects), len(rows)))
    for equation, cells in shifts.items():
        found[equation] = cells
    return found


class _Rows:
    """Rows with equally many hidden values, and their proposals.

    A move changes each row's proposal in one way: a value's tail, its mean, its log sd, or its
    slope on an earlier value. Arrays of moves have them in the place of the draws.
    """

    def __init__(self, given: Conditional, count: int) -> None:
        self.given, self.count, hidden = given, count, given.bounds.hidden
        self.nth = np.array([hidden & (hidden.cumsum(axis=0) == k + 1) for k in range(count)])
        self.pairs = list(combinations(range(count), 2))
        self.shares = lattice(hidden, _POINTS * (3 * count + len(self.pairs)))
        self.proposal, bounds = given.proposal(), given.bounds
        self.medians = self.proposal.at(np.full(len(hidden), 0.5))[0][:, 0]
        gaps = abs(self.medians - stand_in(bounds.lower, bounds.upper))
        can_grow = (gaps < _NEAR * self.proposal.sd[:, 0]) & np.isinf(bounds.upper - bounds.lower)
        self.tail_unit = _TAIL_UNIT * can_grow[:, None]
        for _ in range(_REFINEMENTS):
            self._refine()

    def tables(self, moved: Conditional, size: int) -> list[Floats]:
        """The means, log sds and slopes, each followed by its derivatives.

        `moved` has a draw for each step ahead, then behind. After the first `size` of those, only
        the means move.
        """
        own, count = self.proposal, self.count
        ahead, behind = np.split(moved.log_density(own.at(self.shares)[0]), 2, axis=1)
        targets = (behind - ahead) / (2 * _STEP)
        logs, x = self._log_weights_and_slopes(slice(count, None))
        amounts, weights = np.zeros((count + x.shape[1], *targets.shape[1:])), _normalised(logs)
        amounts[count:, :size] = _regress(x, targets[:, :size], weights)
        amounts[count : 2 * count, size:] = _regress(x[:, :count], targets[:, size:], weights)
        each = zip((own.centre, np.log(own.sd), own.slopes), self._changes(amounts), strict=False)
        return [np.concatenate([at, change], axis=-2).mT for at, change in each]

    def _changes(self, amounts: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """To the centres, log sds, slopes and tails, for amounts (move, trial, row)."""
        sd = self.proposal.sd
        tails, means, log_sds = (
            np.einsum("nkr,ntr->ktr", self.nth, each)
            for each in np.split(amounts[: 3 * self.count], 3)
        )
        slopes = np.zeros((len(sd), *means.shape))
        for (first, second), amount in zip(self.pairs, amounts[3 * self.count :], strict=False):
            later, earlier = self.nth[second, :, None] * sd, self.nth[first, :, None] / sd
            slopes += later[:, None] * earlier * amount
        means = means * sd - (slopes * self.medians[:, None]).sum(axis=1)
        return means, log_sds, slopes, tails

    def _moved(self, amounts: Floats) -> Proposal:
        own, (means, log_sds, slopes, tails) = self.proposal, self._changes(amounts)
        sd, tail = own.sd * np.exp(log_sds), np.maximum(own.tail + tails * self.tail_unit, 0)
        return Proposal(own.bounds, own.centre + means, own.slopes + slopes, sd, tail)

    def _log_weights(self, amounts: Floats) -> Floats:
        values, proposed = self._moved(amounts).at(self.shares)
        return np.fmax(self.given.log_density(values) - proposed, -1e100)

    def _log_weights_and_slopes(self, moves: slice) -> tuple[Floats, Floats]:
        """At each share, (point, 1, row), and their derivatives along these moves."""
        steps = _NUDGE * np.eye(3 * self.count + len(self.pairs))[:, moves]
        steps = np.pad(steps, [(0, 0), (1, 0)])[..., None] + np.zeros(len(self.given.bounds))
        logs, ahead = np.split(self._log_weights(steps), [1], axis=1)
        return logs, (ahead - logs) / _NUDGE

    def _refine(self) -> None:
        """A Gauss-Newton step towards equal weights, as by Richard and Zhang (2007).

        Expectation propagation counts two bounds twice where they say nearly the same, and a
        normal is too thin where a censored response cuts one side only.
        """
        logs, x = self._log_weights_and_slopes(slice(3 * self.count))
        step = -_regress(x, logs, _normalised(logs))
        trials = step / np.maximum(abs(step).max(axis=0), 1) * _LENGTHS[:, None]
        unevenness = (_normalised(self._log_weights(trials)) ** 2).sum(axis=0)
        best = np.nan_to_num(unevenness, nan=np.inf).argmin(axis=0)
        self.proposal = self._moved(np.take_along_axis(trials, best[None, None], axis=1))


def _normalised(logs: Floats) -> Floats:
    weights = np.exp(logs - logs.max(axis=0))
    return weights / weights.sum(axis=0)


def _regress(x: Floats, y: Floats, weights: Floats) -> Floats:
    """With an intercept, for each row. `x` and `y` are (point, column, row)."""

    def prepared(columns: Floats) -> Floats:
        columns = np.where((weights > 1e-12) & np.isfinite(columns), columns, 0)
        columns = (columns - (weights * columns).sum(axis=0)) * np.sqrt(weights)
        return columns.transpose(2, 1, 0)

    x, y = prepared(x), prepared(y)
    squares = x @ x.swapaxes(1, 2) + 1e-5 * np.eye(x.shape[1])
    return np.linalg.solve(squares, x @ y.swapaxes(1, 2)).transpose(1, 2, 0)
