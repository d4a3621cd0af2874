"""How each censored value's proposal should move with the parameters, found by least squares.

At a fixed quantile, a value's importance weight should change with the parameters just as at any
other. Then the quantiles say nothing about the parameters, and do not hold them back.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.model.joint.conditional import Conditional, Proposal, lattice

_STEP = 0.05  # in sds
_POINTS = 12  # for each number that is fitted to a row
_REFINEMENTS = 2


@dataclass(frozen=True, eq=False)
class Following:
    """A `Proposal`'s numbers as tables that multiply (1, z), and the means' slopes on shifts."""

    means: Floats  # (variable, row, 1 + z)
    log_sds: Floats
    slopes: Floats  # (variable, variable, row, 1 + z)
    by_shift: Floats  # (variable, row, shift)
    medians: Floats  # of the values, at z = 0

    @classmethod
    def of(
        cls, centre: Conditional, moved: Conditional, steps: Floats, shifts: Floats | None
    ) -> Self:
        """`moved` has a draw for each of `steps` ahead, then behind: in z, then in any `shifts`."""
        (count, rows), size = centre.bounds.lower.shape, 1 + len(steps)
        width = size - (0 if shifts is None else len(shifts))
        means, log_sds = np.zeros((2, count, rows, size))
        slopes, medians = np.zeros((count, count, rows, size)), centre.bounds.lower.copy()
        for hidden, own in moved.blocks(4 * _POINTS * count):
            if hidden:
                fitted = _Rows(centre[own], hidden)
                tables = fitted.tables(moved[own], steps, width - 1)
                means[:, own], log_sds[:, own], slopes[:, :, own] = tables
                medians[:, own] = fitted.medians
        means, by_shift = np.split(means, [width], axis=-1)
        if shifts is not None:
            means[..., 0] -= (by_shift * shifts[:, 0].T).sum(axis=-1)
        return cls(means, log_sds[..., :width], slopes[..., :width], by_shift, medians)

    def at(self, centre: Conditional, one_z: Floats, shifts: Floats | None) -> Proposal:
        tables = self.means, self.slopes, self.log_sds
        means, slopes, log_sds = (one_z @ each.swapaxes(-1, -2) for each in tables)
        if shifts is not None:
            means = means + np.einsum("krs,sdr->kdr", self.by_shift, shifts)
        return Proposal(centre.bounds, means, slopes, np.exp(log_sds))


class _Rows:
    """Rows with equally many censored values.

    A move changes each row's proposal: one of its values' means, one log sd, or one slope.
    """

    def __init__(self, given: Conditional, count: int) -> None:
        self.given, self.count, hidden = given, count, given.bounds.hidden
        self.nth = np.array([hidden & (hidden.cumsum(axis=0) == k + 1) for k in range(count)])
        self.pairs = list(combinations(range(count), 2))
        self.shares = lattice(hidden, _POINTS * (2 * count + len(self.pairs)))
        self.proposal = given.proposal()
        self.logs = self._log_weights(self.proposal)
        for _ in range(_REFINEMENTS):
            self._refine()
        self.medians = self.proposal.at(np.full(len(hidden), 0.5))[0][:, 0]

    def tables(self, moved: Conditional, steps: Floats, size: int) -> tuple[Floats, Floats, Floats]:
        """The means, log sds and slopes, each followed by its derivatives.

        In the steps after the first `size`, only the means move.
        """
        own, moves = self.proposal, self._moves()
        ahead, behind = np.split(moved.log_density(own.at(self.shares)[0]), 2, axis=1)
        targets = (behind - ahead) / (2 * steps[:, None])
        ahead, behind = (self._log_weights(self._moved(moves, side * _STEP)) for side in (1, -1))
        x, weights = (ahead - behind) / (2 * _STEP), _normalised(self.logs)
        amounts = _regress(x, targets, weights)
        amounts[:, size:] = 0
        amounts[: self.count, size:] = _regress(x[:, : self.count], targets[:, size:], weights)
        means, log_sds, slopes = (
            np.concatenate([at.swapaxes(-1, -2), np.einsum("...mr,mzr->...rz", move, amounts)], -1)
            for at, move in zip((own.centre, np.log(own.sd), own.slopes), moves, strict=True)
        )
        return means, log_sds, slopes

    def _moves(self) -> tuple[Floats, Floats, Floats]:
        """The changes to the centres, log sds and slopes, with a move in the place of a draw."""
        sd, count, size = self.proposal.sd[:, 0], self.count, 2 * self.count + len(self.pairs)
        means, log_sds = np.zeros((2, len(sd), size, len(sd.T)))
        slopes = np.zeros((len(sd), *means.shape))
        means[:, :count] = (self.nth * sd).swapaxes(0, 1)
        log_sds[:, count : 2 * count] = self.nth.swapaxes(0, 1)
        for place, (first, second) in enumerate(self.pairs, start=2 * count):
            slopes[:, :, place] = (self.nth[second] * sd)[:, None] * (self.nth[first] / sd)
            means[:, place] = -(slopes[:, :, place] * self.medians).sum(axis=1)
        return means, log_sds, slopes

    def _moved(self, moves: tuple[Floats, Floats, Floats], step: float) -> Proposal:
        own, (means, log_sds, slopes) = self.proposal, (step * each for each in moves)
        return Proposal(
            own.bounds, own.centre + means, own.slopes + slopes, own.sd * np.exp(log_sds)
        )

    def _log_weights(self, proposal: Proposal) -> Floats:
        values, proposed = proposal.at(self.shares)
        return np.fmax(self.given.log_density(values) - proposed, -1e100)

    def _refine(self) -> None:
        """Take in the quadratic that best fits the log weights (Richard and Zhang 2007).

        Expectation propagation counts two bounds twice where they say nearly the same.
        """
        own, weights = self.proposal, _normalised(self.logs)
        scores = own.scores(own.at(self.shares)[0])
        middle = (weights * scores).sum(axis=1)
        gaps = np.einsum("nkr,kpr->pnr", self.nth, (scores - middle[:, None])[:, :, 0])
        fitted = _regress(np.hstack([gaps, gaps**2]), self.logs, weights)
        slope, bend = ((self.nth * part).sum(axis=0)[:, None] for part in np.split(fitted, 2))
        precision = 1 - 2 * (bend := np.clip(bend, -1.5, 0.3))
        centre = own.centre + own.sd * (slope - 2 * bend * middle) / precision
        tilted = replace(own, centre=centre, sd=own.sd / np.sqrt(precision))
        logs = self._log_weights(tilted)
        better = (_normalised(logs) ** 2).sum(axis=0) < (weights**2).sum(axis=0)
        centre, sd = np.where(better, [tilted.centre, tilted.sd], [own.centre, own.sd])
        self.proposal = replace(own, centre=centre, sd=sd)
        self.logs = np.where(better, logs, self.logs)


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
