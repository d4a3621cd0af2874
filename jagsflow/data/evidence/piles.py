"""Rows piled on one value at an end of a column, as limits and their stand-ins are.

Rounding and repeated measurements tie values too. So the rows that join the first on a value are
taken as a Poisson count, whose mean is what the column's other values show to be usual. The pile's
weight follows from the tail probability of that count.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammainc

from jagsflow.core.arrays import Floats, Mask

type Counts = NDArray[np.intp]

_TAILS = np.array([0.25, 0.05, 1e-3])  # a pile gains a point for each that its tail is under
_HEAPING = 2  # people favour round numbers, which may get twice their share
_TIMES_USUAL = 3  # in a large table a slight excess is significant, yet no sign of a limit
_NEIGHBOURS = 3  # the next values, whose ties show what rounding does here
_OTHER_LIMITS = 2  # this many other piles may be limits too, and so explain nothing
_REPEATED = 0.75  # of the values
_MOST_LIMITS = 12  # the piles of one flag
_APART = 0.15  # two limits differ by more than this share
_STRAYS = 0.1  # of the rows may lie under a limit, as estimates or under a lower one
TOP_GRADE = 12  # among whole numbers up to this, as in scores and months, any tie is ordinary


def weigh_pile(size: int | np.integer, usual: float) -> int:
    """The points for `size` rows on a value, where `usual` would join the first by chance."""
    if size < max(3, _TIMES_USUAL * usual):
        return 0
    return int((gammainc(size - 1, _HEAPING * usual) < _TAILS).sum())


def are_tied(numbers: Floats) -> bool:
    """Whether they hold under half as many values as rows, as the limits of many rows do."""
    return 0 < 2 * len(np.unique(numbers)) < len(numbers)


class Piles:
    """The ties at the low end of some values, with NaN for none. Negate them for the high end.

    `under` counts the rows that are known to lie below the lowest value, which is then no end.
    """

    def __init__(self, values: Floats, under: int = 0) -> None:
        self.values, self.under = values, under
        self.levels, self.counts = np.unique(values[np.isfinite(values)], return_counts=True)
        self.before = self.counts.cumsum() - self.counts

    @property
    def is_grades(self) -> bool:
        """Whether they are scores or small counts, in which any tie is ordinary."""
        is_few = abs(self.levels).max() <= max(TOP_GRADE, len(self.levels))
        return bool(is_few and not (self.levels % 1).any())

    def fullest(self) -> int:
        """The place of the commonest value that has few rows under it."""
        is_low = self.before <= np.minimum(_STRAYS * self.counts.sum(), self.counts / 3)
        return int((self.counts * is_low).argmax())

    def usual(self, at: int, counts: Counts) -> float:
        """How many rows would join one on a value by chance, judging by `counts` of the next."""
        above = at + 1 + np.flatnonzero(counts[at + 1 :])[:_NEIGHBOURS]
        level, near = self.levels[at], counts[above]
        if not len(above) or level == 0:  # zeros are true zeros
            return np.inf
        step = _rounded_to(self.levels[[at, *above]])
        steps = np.maximum((self.levels[above] - level) / step, 1)
        ties = max(np.median(near), near[0] * (steps[0] < 1.5)) - 1
        usual = max(ties, near.sum() / steps[-1], self.under * step / abs(level))
        # The first steps above zero gather all that is smaller.
        return max(2 * usual, 1) if 0 < level < 2.5 * step else usual

    def weight(self, at: int) -> int:
        """Of a pile with nothing else to support it, which must stand out in the whole column."""
        usual = max(self.usual(at, self.counts), _usual_anywhere(np.delete(self.counts, at)))
        return weigh_pile(self.counts[at], usual)

    def weight_of_marked(self, marked: Mask) -> int:
        """Of the claim that the marked rows are limits: all on a few low values of their own.

        It is a point more than the weight of their fullest pile, less one for each stray row.
        """
        theirs = self.values[marked & np.isfinite(self.values)]
        mine = np.bincount(self.levels.searchsorted(theirs), minlength=len(self.levels))
        rest, at = self.counts - mine, int(mine.argmax())
        others = np.delete(rest, at)
        usual = max(self.usual(at, rest), _usual_anywhere(others[others > 0]))
        piles = np.argsort(-mine, kind="stable")[:_MOST_LIMITS]
        piles = piles[mine[piles] > np.maximum(rest[piles], 1 + usual)]
        under = rest.cumsum() - rest
        is_low = under[(mine > 0).argmax()] <= 1 + _STRAYS * rest.sum()
        # A large group has piles on every value, but then so have the other rows.
        if not is_low or 2 * max(under[at], rest[piles].sum()) > rest.sum():
            return 0
        # A group of like values spills onto the values next to its piles, which a limit does not.
        levels, counts = self.levels[mine > 0], mine[mine > 0]
        spill = np.minimum(counts[1:], counts[:-1]) @ (np.diff(levels) < _APART * abs(levels[1:]))
        strays = max(mine.sum() - mine[piles].sum() - mine.sum() // 4, spill)
        strays += max(rest[at] - min(np.floor(_HEAPING * usual), mine[at] // 3), 0)
        return max(weigh_pile(mine[at], usual) + 1 - int(strays), 0)


def _usual_anywhere(counts: Counts) -> int:
    """How many rows join the first on the commonest value, but for a few that may be limits.

    Where nearly every value is repeated, that is the design, and none is set aside.
    """
    spared = 0 if (counts > 1).sum() > _REPEATED * len(counts) else _OTHER_LIMITS
    return np.sort(np.r_[np.ones(spared + 1, int), counts])[-spared - 1] - 1


def _rounded_to(values: Floats) -> float:
    """The greatest step of which the values are multiples, to six digits."""
    unit = 10 ** (np.floor(np.log10(abs(values).max())) - 5)
    return float(unit * np.gcd.reduce(np.round(values / unit).astype(np.int64)))
