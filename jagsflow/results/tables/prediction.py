"""New values for new rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from jagsflow.core import limits
from jagsflow.core.arrays import Floats, distinct_rows, quantiles
from jagsflow.core.errors import Caution
from jagsflow.families.base import Family, Values
from jagsflow.model.draws import blocks
from jagsflow.model.parameters import Encoded
from jagsflow.results.forecast import forecast
from jagsflow.results.inference import Inference, Sample
from jagsflow.results.mixture import Mixture, mixture_quantile
from jagsflow.results.shortcuts import strata
from jagsflow.results.subsets import NewRows, fitted_sides, rows_alike

_COLUMNS = ["median", "median_lower", "median_upper", "lower", "upper"]
_SLIGHT_DOUBT = 0.12  # in spreads
_MOST_DRAWS = 8000  # a median's limits then have a simulation error of 0.03 sd
_MOST_WORK = 100_000  # rows times draws, past which figures come from strata of the draws
_MOST_FORECASTS = 4_000_000  # rows times draws, held at once
_FEWEST_STRATA = 400  # worth several thousand draws taken at random


def predict(fit: Inference, data: Any, seed: int, summary: bool, level: float) -> pd.DataFrame:
    """The table of `Fit.predict`."""
    spec, notes = fit.specification("predict"), list[str]()
    if data is None:
        once = np.unique(spec.kept, return_index=True)[1]  # a row may be there as its copies
        rows, sides = spec.layout.rows[once], fitted_sides(spec)[once]
        table = spec.design.table.take(once)
    else:
        new = NewRows.of(spec, data)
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
    parts = fit.drawn.spaced(
        int(np.clip(_MOST_FORECASTS // len(rows), _FEWEST_STRATA, _MOST_DRAWS))
    )
    (medians, values), ends = (
        forecast(parts, rows, table, seed, False),
        [0.5 - level / 2, 0.5 + level / 2],
    )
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


def _intervals(sample: Sample, rows: Encoded, seed: int, level: float) -> Floats:
    sample = Sample([part.thinned(_MOST_DRAWS) for part in sample.parts], sample.shares)
    family, ends = sample.parts[0].spec.family, [(1 - level) / 2, (1 + level) / 2]
    first, kinds = distinct_rows(rows.table)
    values = np.empty((len(first), len(_COLUMNS)))
    count = max(_MOST_WORK // len(first), _FEWEST_STRATA)
    slight: list[tuple[np.ndarray, Values]] = []
    with np.errstate(all="ignore"):
        for block in blocks(np.arange(len(first)), len(sample.parts[0])):
            each = []
            for part, weights in zip(sample.parts, sample.part_weights, strict=True):
                p = part.values(rows[first[block]], seed, jointly=False)
                each.append(Mixture(part.spec.family, {k: v.T for k, v in p.items()}, weights))
            values[block, :3] = _medians(each, count, [0.5, *ends])
            if sample.weights is None and (points := _sigma_points(family, each[0].p)):
                slight.append((block, points))
            else:
                # Where each row's CDF, averaged over draws, reaches a share. Simulating is noisier.
                for column, share in enumerate(ends, start=3):
                    chosen = (_in_strata(share, own, count) for own in each)
                    values[block, column] = mixture_quantile(share, *chosen)
        if slight:
            block = np.concatenate([rows for rows, _ in slight])
            p = {role: np.vstack([points[role] for _, points in slight]) for role in slight[0][1]}
            even = Mixture(family, p, np.full(4, 0.25))
            values[block, 3:] = np.transpose([mixture_quantile(s, even) for s in ends])
    return family.support.from_working(values[kinds])


def _medians(each: list[Mixture], count: int, shares: list[float]) -> Floats:
    """These quantiles of each row's median. Where that is a search, strata serve for the draws."""
    medians, weights = [], []
    for own in each:
        is_search = own.family.support.discrete or own.family.components > 1
        is_search = is_search or bool(own.family.baseline)
        family, p, weight = _in_strata(0.5, own, count) if is_search else own
        if family.support.discrete:
            flat = {role: value.reshape(-1, 1) for role, value in p.items()}
            found = mixture_quantile(0.5, Mixture(family, flat, np.ones(1)))
        else:
            found = family.quantile(0.5, p)
        medians.append(found.reshape(p["eta"].shape))
        weights.append(weight)
    together = np.concatenate(weights)
    return quantiles(np.hstack(medians), shares, together if np.ptp(together) else None)


def _in_strata(share: float, draws: Mixture, count: int) -> Mixture:
    """For each row, at most `count` weighted draws, spread by a rough quantile of their own."""
    family, p, weights = draws
    p = {role: np.broadcast_to(value, p["eta"].shape) for role, value in p.items()}
    if np.ptp(weights) or count >= len(weights):
        return Mixture(family, p, weights)
    middles, sizes = strata(len(weights), count)
    present = np.maximum((share - p.get("zero", 0)) / (1 - p.get("zero", 0)), 1e-9)
    chosen = np.argsort(p["eta"] + ndtri(present) * p.get("spread", 1))[:, middles]
    p = {role: np.take_along_axis(value, chosen, 1) for role, value in p.items()}
    return Mixture(family, p, sizes * weights[0])


def _sigma_points(family: Family, p: Values) -> Values | None:
    """Four points with the draws' means and covariance, if the doubt is slight enough for that.

    Their error is then of the third order in the doubt, and under the draws' own.
    """
    if family.support.discrete or p.keys() - {"eta", "spread"}:
        return None
    eta, logs = p["eta"], np.log(p.get("spread", np.ones((1, p["eta"].shape[1]))))
    centre, log_spread = eta.mean(axis=1, keepdims=True), logs.mean(axis=1, keepdims=True)
    gaps, log_gaps, sd = eta - centre, logs - log_spread, logs.std(axis=1, keepdims=True)
    variance = np.vecdot(gaps, gaps)[:, None] / eta.shape[1]
    unit = family.unit({"spread": np.exp(log_spread)})
    if (np.maximum(np.sqrt(variance) / unit, 2 * sd) > _SLIGHT_DOUBT).any():
        return None
    along = np.vecdot(gaps, log_gaps)[:, None] / eta.shape[1] / np.maximum(sd, 1e-300)
    across = np.sqrt(np.maximum(variance - along**2, 0))
    first, second = np.array([1, 1, -1, -1]), np.array([1, -1, 1, -1])
    points = {"eta": centre + along * first + across * second}
    spread = np.broadcast_to(np.exp(log_spread + sd * first), points["eta"].shape)
    return points | ({"spread": spread} if "spread" in p else {})
