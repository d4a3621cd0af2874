"""New values of a serially correlated series, each given the fitted samples before its time.

They are worked out as normal scores. A row with no time follows its series' last sample by the
usual gap. One whose series is unnamed or unseen begins a new series, which no sample foretells.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError, listing
from jagsflow.data.notation.dates import zone_of
from jagsflow.formula.design import cells_of
from jagsflow.formula.predictors import select
from jagsflow.model.draws import Draws
from jagsflow.model.hidden.chain import Normal, values_of
from jagsflow.model.parameters import Encoded
from jagsflow.model.specification import Specification
from jagsflow.model.terms.serial import ONE_OCCASION, Series, as_times, read_serial


@dataclass(frozen=True, eq=False)
class Forecast:
    """New rows: each one's series as a code, its time in usual gaps, and the `last` fitted row
    before it, in the order of the `series`, with the gap since that. With none, the gap is inf.
    """

    series: Series
    codes: np.ndarray
    times: Floats
    last: np.ndarray
    gaps: Floats

    @classmethod
    def of(cls, spec: Specification, table: pd.DataFrame) -> Self:
        series = spec.layout.series
        assert series
        (time, *by), fitted = read_serial(series.text), spec.design.table
        zones = {time: zone_of(fitted[time].min())} if fitted[time].dtype.kind == "M" else {}
        given = select(table, [name for name in (time, *by) if name in table], by, zones)
        is_alike = time not in given or given[time].dtype.kind == fitted[time].dtype.kind
        if given.isna().any(axis=None) or not is_alike:
            raise DataError(f"Give {listing([*given])} in every new row, as in the fitted ones.")
        codes, last = np.zeros((2, len(table)), dtype=int)
        times = as_times(given[time]) if time in given else np.full(len(table), series.times.max())
        gaps, cells = np.full(len(table), np.inf), cells_of(given, [n for n in by if n in given])
        known = {label: k for k, label in enumerate(series.labels)}
        for code, (label, rows) in enumerate(cells.items()):
            codes[rows], own = code, np.flatnonzero(series.codes == known.get(label, -1))
            if time not in given and len(own) and time not in spec.design.names:
                last[rows], gaps[rows] = own[-1], 1
            elif time in given and len(own):
                places = np.searchsorted(series.times[own], times[rows]) - 1
                last[rows] = own[places]
                since = (times[rows] - series.times[last[rows]]) / series.usual
                gaps[rows] = np.where(places < 0, np.inf, since)
        times = times / series.usual if time in given else np.arange(len(table), dtype=float)
        return cls(series, codes, times, last, gaps)

    def law(self, draws: Draws) -> Normal:
        """Of each row's score: (draw, row)."""
        filtered = [np.array(chain.filtered)[..., self.last] for chain in draws.chains(1)]
        return Normal(*np.hstack(filtered)).onward(self._links(draws, self.gaps))

    def scores(self, draws: Draws, law: Normal, rng: np.random.Generator, jointly: bool) -> Floats:
        """One for each draw and row. Drawn `jointly`, new rows are correlated too."""
        strata = ndtri((np.arange(len(draws)) + rng.random(len(draws))) / len(draws))
        noise = rng.permuted(np.broadcast_to(strata[:, None], law.mean.shape), axis=0)
        scores = law.mean + np.sqrt(law.variance) * noise
        order = np.lexsort((self.times, self.codes))
        keys = np.column_stack([self.codes, self.last, np.isinf(self.gaps)])
        for before, row in pairwise(order if jointly else []):
            if (keys[before] == keys[row]).all():
                link = self._links(draws, self.times[[row]] - self.times[before])[:, 0]
                scores[:, row] = link * scores[:, before] + np.sqrt(1 - link**2) * noise[:, row]
        return scores

    def deciding_scores(self, draws: Draws, plan: tuple[int, ...], count: int) -> Floats:
        """The highest score that decides any of a plan's occasions, which begin at the one new row.

        There are `count` for each draw: (draw, count). Samples and retests are a usual gap apart.
        """
        (future, needed, tests), rng = plan, np.random.default_rng(0)
        law, link = self.law(draws), self._links(draws, np.ones(1))
        highest = np.full((len(draws), count), -np.inf)
        for _ in range(future):
            scores = rng.standard_normal((tests, *highest.shape))
            for score in scores:
                score[:] = law.mean + np.sqrt(law.variance) * score
                law = Normal(score, np.zeros(())).onward(link)
            highest = np.maximum(highest, np.sort(scores, axis=0)[needed - 1])
        return highest

    def _links(self, draws: Draws, gaps: Floats) -> Floats:
        return self.series.links(draws.theta, np.where(gaps < ONE_OCCASION, 0, gaps))


def forecast(
    parts: list[Draws], rows: Encoded, table: pd.DataFrame, seed: int, jointly: bool
) -> Floats:
    """The rows' medians, and their new values, in the data's units: (2, draw, row)."""
    new, rng, found = Forecast.of(parts[0].spec, table), np.random.default_rng(seed), []
    for draws in parts:
        law, family, p = new.law(draws), draws.spec.family, draws.values(rows, seed, jointly)
        scores = law.mean, new.scores(draws, law, rng, jointly)
        found.append([values_of(family, each, p) for each in scores])
    return family.support.from_working(np.hstack(found))
