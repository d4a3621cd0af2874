"""New values for new rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from jagsflow.core import limits
from jagsflow.core.arrays import Floats, distinct_rows, quantiles, spaced
from jagsflow.core.errors import Caution
from jagsflow.families.base import Family
from jagsflow.model.draws import blocks
from jagsflow.model.parameters import Encoded
from jagsflow.results.forecast import forecast
from jagsflow.results.inference import Inference, Sample
from jagsflow.results.mixture import Mixture, mixture_quantile
from jagsflow.results.shortcuts import strata
from jagsflow.results.subsets import NewRows, rows_alike

_COLUMNS = ["median", "median_lower", "median_upper", "lower", "upper"]
_MOST_DRAWS = 8000  # a median's limits then have a simulation error of 0.03 sd
_MOST_WORK = 250_000  # rows times draws, past which figures come from strata of the draws
_MOST_FORECASTS = 4_000_000  # rows times draws, held at once
_STRATA = 400  # worth several thousand draws taken at random
_DRAWS_A_STRATUM = 25  # more would hardly move its middle one
_WELL_KNOWN = 0.03  # the sd of a log spread. With more, strata's means would bias the limits
_LEAST_DOUBT = 0.02  # in spreads, which leaves 8 strata


def predict(fit: Inference, data: Any, seed: int, summary: bool, level: float) -> pd.DataFrame:
    """The table of `Fit.predict`."""
    spec = fit.specification("predict")
    once = np.unique(spec.kept, return_index=True)[1]  # a row may be there as its copies
    new = NewRows.of(spec, spec.design.table.take(once) if data is None else data)
    rows, sides, table, notes = new.rows, new.sides, new.table, [*new.cautions]
    (bounded,) = np.nonzero(sides.any(axis=1))
    if not summary:
        limits.check_stored(len(rows) * len(fit.draws), "Predict fewer rows at a time.")
        values = _new_values(fit, rows, table, seed)
        values[bounded] = np.nan
        found = pd.DataFrame(values, table.index, copy=False).rename_axis(columns="draw")
    else:
        if spec.layout.series:
            values = _forecast_intervals(fit, rows, table, seed, level)
        else:
            values = _intervals(fit.drawn, rows, seed, level)
        for places, fitted in rows_alike(spec, table.take(bounded)):
            own = bounded[places]
            edges = [_intervals(each, rows[own], seed, level) for each in fit.edges_of(fitted)]
            (below, above), floor = sides[own].T[..., None], spec.family.support.floor
            values[own, 0] = np.nan
            values[own, 1::2] = np.where(below, floor, np.min(edges, axis=0)[:, 1::2])
            values[own, 2::2] = np.where(above, np.inf, np.max(edges, axis=0)[:, 2::2])
        found = pd.DataFrame(values, table.index, _COLUMNS)
    if len(bounded):
        what = "no values: they would be the prior's"
        what = "only a bound, as in estimates()" if summary else what
        notes.append(Caution(f"Rows like those that were all censored get {what}.", "one-sided"))
    found.attrs["notes"] = tuple(notes)
    return found


def _forecast_intervals(
    fit: Inference, rows: Encoded, table: pd.DataFrame, seed: int, level: float
) -> Floats:
    count = int(np.clip(_MOST_FORECASTS // len(rows), _STRATA, _MOST_DRAWS))
    medians, values = forecast(fit.drawn.spaced(count), rows, table, seed, jointly=False)
    ends = [(1 - level) / 2, (1 + level) / 2]
    return np.hstack([quantiles(medians.T, [0.5, *ends]), quantiles(values.T, ends)])


def _new_values(fit: Inference, rows: Encoded, table: pd.DataFrame, seed: int) -> Floats:
    (parts, order), rng = fit.picked(), np.random.default_rng(seed)
    if parts[0].spec.layout.series:
        return forecast(parts, rows, table, seed, jointly=True)[1, order].T
    values = np.empty((len(rows), len(order)))
    for block in blocks(np.arange(len(rows)), len(order)):
        each = [part.spec.family.simulate(part.values(rows[block], seed), rng) for part in parts]
        values[block] = np.vstack(each)[order].T
    return parts[0].spec.family.support.from_working(values)


@np.errstate(all="ignore")
def _intervals(sample: Sample, rows: Encoded, seed: int, level: float) -> Floats:
    sample = Sample([part.thinned(_MOST_DRAWS) for part in sample.parts], sample.shares)
    ends, (first, kinds) = [(1 - level) / 2, (1 + level) / 2], distinct_rows(rows.table)
    values, affordable = np.empty((len(first), len(_COLUMNS))), _MOST_WORK // len(first)
    for block in blocks(np.arange(len(first)), len(sample.parts[0])):
        each = []
        for part, weights in zip(sample.parts, sample.part_weights, strict=True):
            p = part.values(rows[first[block]], seed, jointly=False)
            each.append(Mixture(part.spec.family, {k: v.T for k, v in p.items()}, weights))
        values[block, :3] = _medians(each, max(affordable, _STRATA), [0.5, *ends])
        count = max(affordable, *map(_strata_needed, each))
        # Where each row's CDF, averaged over draws, reaches a share. Simulating is noisier.
        for column, share in enumerate(ends, start=3):
            chosen = (_in_strata(share, own, count) for own in each)
            values[block, column] = mixture_quantile(share, *chosen)
    return sample.parts[0].spec.family.support.from_working(values[kinds])


def _medians(each: list[Mixture], count: int, shares: list[float]) -> Floats:
    """These quantiles of each row's median. Where that is a search, strata serve for the draws."""
    medians, weights = [], []
    for own in each:
        family, p, weight = _in_strata(0.5, own, count) if _is_search(own.family) else own
        medians.append(family.quantile(0.5, p))
        weights.append(weight)
    together = np.concatenate(weights)
    return quantiles(np.hstack(medians), shares, together if np.ptp(together) else None)


def _is_search(family: Family) -> bool:
    return family.support.discrete or family.components > 1 or bool(family.baseline)


def _strata_needed(draws: Mixture) -> int:
    """Fewer as the doubt about a row's parameters is slighter, for an error of 0.003 spreads."""
    family, p, _ = draws
    if family.support.discrete or p.keys() - {"eta", "spread"}:
        return _STRATA
    doubt = (p["eta"].std(axis=1) / family.unit(p).min()).max()
    doubt = max(doubt, 2 * np.log(p.get("spread", [[1]])).std(axis=1).max())
    return int(_STRATA * np.clip(doubt, _LEAST_DOUBT, 1))


def _in_strata(share: float, draws: Mixture, count: int) -> Mixture:
    """For each row, at most `count` weighted draws, spread by a quantile of their own."""
    family, p, weights = draws
    if np.ptp(weights) or count >= len(weights):
        return Mixture(family, dict(zip(p, np.broadcast_arrays(*p.values()), strict=True)), weights)
    some = spaced(len(weights), count * _DRAWS_A_STRATUM)
    p = {role: value[:, some] for role, value in p.items()}
    present = np.maximum((share - p.get("zero", 0)) / (1 - p.get("zero", 0)), 1e-9)
    rough = p["eta"] + ndtri(present) * p.get("spread", 1)
    order = np.argsort(rough if _is_search(family) else family.quantile(share, p))
    middles, sizes = strata(len(some), count)
    # Where the CDF is nearly linear in the parameters, a stratum's mean has far less noise.
    if family.scaled and p.keys() == {"eta", "spread"} and np.log(p["spread"]).std() < _WELL_KNOWN:
        p = {role: np.take_along_axis(value, order, 1) for role, value in p.items()}
        p = {k: np.add.reduceat(v, sizes.cumsum() - sizes, axis=1) / sizes for k, v in p.items()}
    else:
        p = {role: np.take_along_axis(value, order[:, middles], 1) for role, value in p.items()}
    return Mixture(family, p, sizes * weights.sum() / len(some))
