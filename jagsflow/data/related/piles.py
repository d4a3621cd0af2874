"""Rows piled on a few values at one end of a column, as limits and their stand-ins are."""

from functools import cached_property

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.data.findings import Mask


class Piles:
    """The ties at the low end of some values, with NaN for none. Negate them for the high end.

    Rounding ties values too, so a tie counts only if the next values make it very unlikely.
    """

    def __init__(self, values: Floats) -> None:
        self.values = values
        ordered = np.sort(values)
        ordered = ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf)]
        self.size = len(ordered)
        self.has_ties = bool((ordered[2:] == ordered[:-2]).any()) and ordered[0] < ordered[-1]
        self.levels, self.counts = np.unique(
            ordered[: self.size * self.has_ties], return_counts=True
        )

    @cached_property
    def is_whole(self) -> bool:
        return not (self.levels % 1).any()

    @property
    def is_grades(self) -> bool:
        """Whether they are scores or small counts, in which any tie is ordinary."""
        return self.is_whole and bool(abs(self.levels).max() <= 12)

    def lowest(self) -> tuple[float, int] | None:
        """A value at the bottom that far too many rows share, and their number."""
        if not self.has_ties or self.is_grades:
            return None
        found = (self.counts >= max(4, self.size / 20)) & (self._under <= max(1, self.size / 10))
        if self.is_whole and self.levels[1] <= 3:  # counts, of which 1 is often the commonest
            found &= self.levels != 1
        if found.any() and (found := found & self._stands_out(1e-4)).any():
            return self.levels[found][0], int(self.counts[found][0])
        return None

    @cached_property
    def anchor(self) -> tuple[float, int] | None:
        """The lowest value that a flag might mark as a limit, and how many rows short it is."""
        if len(self.levels) < 3:
            return None
        rest = self.size - self.counts
        allowed = (rest // 4 + self.counts - 3).clip(max=rest // 2)
        short = (self._under - allowed).clip(min=0)
        short[(self.counts < 3) | (self.levels == 0)] = 2
        if short.min() > 1:
            return None
        tie = np.where(self._stands_out(1e-3), 0, 2 - self._stands_out(1e-3, spare=1))
        if len(self.levels) >= 20 and not self.is_whole:  # few rows may be under a low limit
            tie[:2] = 0
        best = int((short := short + tie).argmin())
        return (self.levels[best], int(short[best])) if short[best] <= 1 else None

    def mismatch(self, marked: Mask) -> tuple[int, int]:
        """By how many rows `marked` fails to pick out the piles, and how many rows disagree."""
        assert self.anchor
        theirs = self.values[marked & np.isfinite(self.values)]
        mine = np.bincount(np.searchsorted(self.levels, theirs), minlength=len(self.levels))
        is_anchor = self.levels == self.anchor[0]
        piled = (mine > 1) & (2 * mine > self.counts) & (self._stands_out(0.05, 1) | is_anchor)
        if mine[is_anchor & piled].sum() < 3:
            return self.size, self.size
        support = int(mine[piled].sum())
        against = len(theirs) - support + int((self.counts - mine)[piled].sum())
        # A group of like values spills onto the next steps, which a limit does not.
        at = int(is_anchor.argmax())
        step = _rounded_to(self.levels[None, at : at + 6])[0]
        spill = mine[~piled & (abs(self.levels - self.anchor[0]) < 2.5 * step)].sum()
        return max(against - support // 4, spill - support // 10, 0) + self.anchor[1], against

    @cached_property
    def _under(self) -> np.ndarray:
        return self.counts.cumsum() - self.counts

    def _stands_out(self, chance: float, spare: int = 0) -> Mask:
        """The values that rounding would tie so often with less than this `chance`.

        `spare` rows nearby are disregarded.
        """
        levels, counts, last = self.levels, self.counts, len(self.levels) - 1
        tied = np.flatnonzero((counts[:-1] > 1) & (levels[:-1] != 0))
        near = np.minimum(tied[:, None] + [1, 2, 3], last)
        far = np.minimum(tied + 3 + spare, last)
        step = _rounded_to(levels[np.minimum(tied[:, None] + np.arange(6), last)])
        steps = np.maximum((levels[far] - levels[tied]) / step, 1)
        usual = np.maximum(np.sort(counts[near])[:, 1] - spare, 1) * (near[:, 2] - tied) / steps
        is_next = levels[tied + 1] - levels[tied] < 1.5 * step
        usual = np.maximum(usual, is_next * (counts[tied + 1] - 1 - spare))
        # The first step above zero gathers all that is smaller.
        is_first = (levels[tied] > 0) & (levels[tied] < 2.5 * step)
        usual = np.where(is_first, np.maximum(2 * usual, 1), usual)
        # Stirling's form of a Poisson probability, which is most of its tail.
        rows = counts[tied]
        log_chance = rows * (1 + np.log(usual / rows)) - usual - np.log(2 * np.pi * rows) / 2
        found = np.zeros(len(levels), dtype=bool)
        found[tied] = (rows >= 3 * usual) & (log_chance < np.log(chance))
        return found


def _rounded_to(rows: Floats) -> Floats:
    """The greatest step of which each row's values are multiples, to six digits."""
    unit = 10 ** (np.floor(np.log10(abs(rows).max(axis=1, initial=1e-300))) - 5)
    return unit * np.gcd.reduce(np.round(rows / unit[:, None]).astype(np.int64), axis=1)
