"""Serial correlation: the rows of each series in order of time, and the links between them.

A row's normal score, ndtri(F(y)), has the correlation `serial_cor`^(gap / median gap) with that of
the row before it, and none with earlier ones given that. For a normal or lognormal family those
scores are the residuals, and this is the AR(1) process in continuous time (Jones and Boadi-Boateng
1991, Biometrics 47:161). For any other it is a Gaussian copula, so that each row keeps the family's
distribution (Masarotto and Varin 2012, Electronic Journal of Statistics 6:1517).

Samples of one occasion have no gap, and would have to be equal. Their link is `serial_repeat`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError, ModelError
from jagsflow.core.quadrature import GOLDEN
from jagsflow.data.censored import Censored
from jagsflow.data.syntax import NAME, TOKEN
from jagsflow.families.links import LOGIT
from jagsflow.formula.design import cells_of
from jagsflow.formula.predictors import YEAR
from jagsflow.model.priors import Prior
from jagsflow.model.terms.base import Defaults, Reported, Scales, Term

NAMES = "serial_cor", "serial_repeat"
COPIES = (
    "Serial correlation cannot be fitted where the samples of one occasion are copies of each "
    "other. Keep one row of each."
)
ONE_OCCASION = 0.02  # of the gaps' upper quartile: for monthly samples, about half a day
_MOST_COPIES = 0.8  # of the measured repeats


@dataclass(frozen=True, eq=False)
class Series(Term):
    """The fitted rows in `order`: series by series, and each in time. Other arrays are in it too.

    `text` is the option, as in "date | well". `codes` number the series, whose levels are `labels`.
    `gaps` are from the row before, in units of the `usual` one: inf at a start, and 0 for a repeat.
    Its parameters, the log odds of its correlations, are the end of theta.
    """

    text: str
    order: np.ndarray
    labels: list[tuple[str, ...]]
    codes: np.ndarray
    times: Floats
    gaps: Floats
    usual: float

    @classmethod
    def of(cls, text: str, table: pd.DataFrame, response: Censored) -> Self:
        time, *by = read_serial(text)
        cells, codes = cells_of(table, by), np.zeros(len(table), dtype=int)
        for code, rows in enumerate(cells.values()):
            codes[rows] = code
        times = as_times(table[time])
        # Repeats are shuffled by their ranks, so that neither their values nor the file order them.
        ranks = np.argsort(np.lexsort((times, codes, response.lower, response.upper)))
        order = np.lexsort((ranks * GOLDEN % 1, times, codes))
        gaps = np.where(np.diff(codes[order], prepend=-1), np.inf, np.diff(times[order], prepend=0))
        if not len(steps := gaps[(gaps > 0) & (gaps < np.inf)]):
            raise DataError(f"No series has two values of {time}, so leave serial={text!r} out.")
        gaps[gaps < ONE_OCCASION * np.quantile(steps, 0.75)] = 0
        usual = float(np.median(gaps[(gaps > 0) & (gaps < np.inf)]))
        return cls(text, order, [*cells], codes[order], times[order], gaps / usual, usual)

    @property
    def size(self) -> int:
        """The number of its parameters."""
        return 1 + int((self.gaps == 0).any())

    def repeats_are_copies(self, response: Censored) -> bool:
        """Such repeats would drive their link to 1, where the likelihood has no bound."""
        values = np.where(response.exact, response.lower, np.nan)[self.order]
        steps = np.diff(values)[self.gaps[1:] == 0]
        return bool((steps == 0).sum() > max(1, _MOST_COPIES * np.isfinite(steps).sum()))

    def links(self, theta: Floats, gaps: Floats) -> Floats:
        """The correlations across these gaps, for each row of theta."""
        own = LOGIT.inverse(theta[..., -self.size :])
        return np.where(gaps == 0, own[..., -1:], own[..., :1] ** gaps)

    def reported(self, axes: Floats) -> list[Reported]:
        each = zip(NAMES, axes[-self.size :], strict=False)
        return [Reported(name, LOGIT, axis[None]) for name, axis in each]

    def default_priors(self, axes: Floats, scales: Mapping[int, Scales]) -> Defaults:
        yield from [Prior("dbeta", (1, 1), default=True)] * self.size


def read_serial(text: object) -> list[str]:
    """The column of time, then any that tell the series apart."""
    tokens = TOKEN.findall(text) if isinstance(text, str) else []
    names, signs = tokens[::2], "".join(tokens[1::2])
    if len(tokens) % 2 and all(map(NAME.fullmatch, names)) and signs.rstrip(":") in ("", "|"):
        return [name.strip("`") for name in names]
    raise ModelError(
        f"serial is 'auto', False, or a column of dates or numbers, not {text!r}. For several "
        "series, write 'date | well' or 'date | site:well'."
    )


def as_times(column: pd.Series) -> Floats:
    """Numbers as they are, and dates in years."""
    if column.dtype.kind == "M":
        return ((column - pd.Timestamp(2000, 1, 1, tz=column.dt.tz)) / YEAR).to_numpy()
    if column.dtype.kind != "f" or not np.isfinite(column).all():
        raise DataError(f"{column.name} must hold dates or finite numbers, to order a series.")
    return column.to_numpy()
