"""The one scale on which every sign of censoring is weighed.

A weight is a whole number of points, each roughly a tenfold change in the odds (Good 1950,
Probability and the Weighing of Evidence). Signs about one column add up. `PROOF` refuses a fit and
`GUESS` cautions, so the loss of one point never turns a refusal into silence.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from jagsflow.core.arrays import Floats, Mask, Positions
from jagsflow.data.evidence.piles import Piles
from jagsflow.data.notation.cells import Limit
from jagsflow.data.notation.results import Kind

type Kinds = NDArray[np.integer]

HINT, GUESS, PROOF = 1, 2, 3
# The `lowness` of non-detects. Under several limits, some lie above measured values.
LOW = 0.7


@dataclass(eq=False)
class Results:
    """A column of results as a formula reads it.

    `kinds` has each row's `Kind`: MEASURED, BELOW, ABOVE, BLANK, or ABSENT if it is unusable.
    `numbers` has its value or its bound, and `flagged` the rows that a flag censors.
    """

    name: str
    numbers: Floats
    kinds: Kinds
    flagged: Mask
    limit: Limit | None
    is_time: bool

    def __post_init__(self) -> None:
        self.measured, self.low = self.kinds == Kind.MEASURED, self.kinds == Kind.BELOW
        self.has_status = self.is_time and (self.flagged & ~self.low).any()

    def take(self, rows: Positions, unusable: Mask) -> Self:
        """Those of some rows, without the `unusable` ones among them."""
        kinds = np.where(unusable, Kind.ABSENT, self.kinds[rows])
        limit = self.limit and Limit(self.limit.values[rows], self.limit.text)
        numbers, flagged = self.numbers[rows], self.flagged[rows] & ~unusable
        return replace(self, numbers=numbers, kinds=kinds, flagged=flagged, limit=limit)

    @cached_property
    def ends(self) -> dict[Kind, Piles]:
        """The ties among the measured values, at each end that could be censored."""
        values = np.where(self.measured, self.numbers, np.nan)
        low = Piles(values, int(self.low.sum()))
        if low.counts.max(initial=0) < 3:
            return {}
        ends = {} if low.is_grades or self.has_status else {Kind.BELOW: low}
        return ends if low.is_grades and not self.is_time else ends | {Kind.ABOVE: Piles(-values)}


class Evidence(NamedTuple):
    """What the table says of some results, and with what `weight`.

    `readings` has the `Kind` of each row, BLANK where nothing is said, under the words for when it
    holds. There are several if the direction cannot be told. `flag` is the column that marks the
    rows, `limit` the one that they lie on, and `equal` says in words what they equal.
    """

    weight: int
    readings: dict[str, Kinds]
    flag: str = ""
    limit: str = ""
    equal: str = ""

    @property
    def reading(self) -> Kinds:
        """The first."""
        return next(iter(self.readings.values()), np.zeros(1, int))


def lowness(numbers: Floats, marked: Mask) -> float:
    """The chance that a marked row lies under an unmarked one, with ties as half.

    This is the statistic of Mann and Whitney (1947), as a share. A marked blank counts as lowest.
    """
    mine = np.nan_to_num(numbers[marked], nan=-np.inf)
    rest = np.sort(numbers[~marked & ~np.isnan(numbers)])
    if not len(mine) or not len(rest):
        return 0.5
    under = rest.searchsorted(mine, "left") + rest.searchsorted(mine, "right")
    return 1 - float(under.mean()) / (2 * len(rest))
