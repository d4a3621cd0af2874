"""The answers in the data's units: the mean, the 95th percentile, the share over a threshold."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.arrays import Floats, quantiles
from jagsflow.core.errors import ModelError, listing
from jagsflow.model.specification import Specification
from jagsflow.results.draws import Draws
from jagsflow.results.one_sided import at_the_edge
from jagsflow.results.subsets import (
    Subset,
    fitted_subsets,
    given_rows,
    given_subsets,
    unnamed_groupings,
)

COLUMNS = {"estimate": 0.5, "lower": 0.025, "upper": 0.975, "ucl": 0.95}
INFINITE_MEAN = "The mean is infinite"
UNITLESS = "gsd", "exceedance"


def estimates(draws: Draws, threshold: float | None = None, at: Any = None) -> pd.DataFrame:
    """The table of `Fit.estimates`. `attrs["notes"]` says how to read it."""
    spec = draws.spec
    check_threshold(threshold, spec.family.positive)
    if at is not None:
        at = given_rows(at)
        limits.check_stored(len(at) * len(draws), "Give at= fewer rows at a time.")
    keys, blocks, infinite = [], [], 0.0
    subsets = fitted_subsets if at is None else partial(given_subsets, at=at)
    edges = subsets(at_the_edge(draws)) if spec.design.has_predictors and spec.one_sided else None
    for subset in subsets(draws):
        values = _quantities(subset, threshold)
        keys += [(subset.label, name) for name in values]
        blocks.append(_summarise(values, threshold))
        if edges and ((edge := next(edges)).below or edge.above):
            _widen(blocks[-1], edge, threshold)
        infinite = max(infinite, np.isinf(values["mean"]).mean())

    index = quantity_index(keys, spec.design.has_predictors or at is not None)
    table = pd.DataFrame(np.vstack(blocks), index, estimate_columns(threshold))
    averaged = spec.design.groupings if at is None else unnamed_groupings(spec, at)
    if averaged:
        table.columns.name = f"averaged over {listing(averaged)}"
    table.attrs["notes"] = (*_scope(spec, at, averaged), *_infinite_mean(spec, infinite))
    return table


def estimate_columns(threshold: float | None) -> list[str]:
    return [*COLUMNS, *([] if threshold is None else ["prob_above"])]


def quantity_index(keys: list[tuple[Any, str]], nested: bool) -> pd.Index:
    """The index for (where, quantity) pairs."""
    where, names = zip(*keys, strict=True)
    if not nested:
        return pd.Index(names, name="quantity")
    # Levels in the order given let pandas look rows up without a warning about sorting.
    codes, levels = zip(pd.Series(where).factorize(), pd.Series(names).factorize(), strict=True)
    return pd.MultiIndex(levels, codes, names=["where", "quantity"])


def check_threshold(threshold: Any, positive: bool) -> None:
    if threshold is None:
        return
    if isinstance(threshold, bool) or not isinstance(threshold, Real) or not np.isfinite(threshold):
        raise ModelError(f"The threshold must be a number in the data's units, not {threshold!r}.")
    if positive and threshold <= 0:
        raise ModelError(
            f"The threshold is {threshold:g}, but this family's values are all above 0. "
            "Give it in the data's units, not as a logarithm."
        )


def _quantities(subset: Subset, threshold: float | None) -> dict[str, Floats]:
    population, family = subset.population, subset.population.family
    values = {"mean": population.mean(), "median": family.from_working(population.quantile(0.5))}
    if family.positive:
        values["gm"], values["gsd"] = map(family.from_working, population.moments())
    values["p95"] = family.from_working(population.quantile(0.95))
    if threshold is not None:
        values["exceedance"] = population.probability(float(family.to_working(threshold)), True)
    return values


def _summarise(values: dict[str, Floats], threshold: float | None) -> Floats:
    stacked = np.array(list(values.values()))
    table = quantiles(stacked, list(COLUMNS.values()))
    if threshold is None:
        return table
    unitless = [name in UNITLESS for name in values]
    return np.column_stack([table, np.where(unitless, np.nan, (stacked > threshold).mean(axis=1))])


def _widen(table: Floats, edge: Subset, threshold: float | None) -> None:
    """Stretch rows that cover a wholly censored level to all that the data allow it."""
    values, positive = _quantities(edge, threshold), edge.population.family.positive
    for name, row, other in zip(values, table, _summarise(values, threshold), strict=True):
        row[1], row[2:4] = min(row[1], other[1]), np.maximum(row[2:4], other[2:4])
        least, most = np.sort([row[4:], other[4:]], axis=0)  # prob_above, if there is one
        no_floor, no_ceiling = _open_ends(name, edge.below, edge.above, positive)
        if no_floor:
            row[:2], least = (np.nan, 0 if positive or name == "exceedance" else -np.inf), 0 * least
        if no_ceiling:
            row[0], row[2:4], most = np.nan, 1 if name == "exceedance" else np.inf, 0 * most + 1
        row[4:] = least_decisive(least, most)


def least_decisive(least: Floats, most: Floats) -> Floats:
    """Of a range of probabilities, the end nearer to even odds, or NaN if it spans them."""
    return np.where(most < 0.5, most, np.where(least >= 0.5, least, np.nan))


def _open_ends(name: str, below: float, above: float, positive: bool) -> tuple[bool, bool]:
    """Whether only the prior bounds a quantity from below, and from above.

    That is so if it follows a wholly censored level all the way down, or up.
    """
    return {
        "mean": (below == 1 if positive else below > 0, above > 0),
        "median": (below >= 0.5, above >= 0.5),
        "gm": (below > 0, above > 0),
        "gsd": (False, 0 < below < 1 or 0 < above < 1),
        "p95": (below >= 0.95, above >= 0.05),
        "exceedance": (below == 1, above == 1),
    }[name]


def _scope(spec: Specification, at: pd.DataFrame | None, averaged: list[str]) -> list[str]:
    notes = []
    if at is None and len(spec.design.terms) > 1:
        notes.append("Each estimate covers its own rows, with the mix of predictors they have.")
    if spec.design.has_predictors and spec.one_sided:
        notes.append(
            "A wholly censored level has no estimate. Its bound is the point at which seeing "
            "every row censored becomes unlikely, so it does not rest on the level's prior."
        )
    if averaged:
        notes.append(
            f"Estimates are averaged over {listing(averaged)}: they describe the population that "
            "the sampled groups came from, and include the variation between groups."
        )
    if named := [name for name in spec.design.groupings if name not in averaged]:
        notes.append(
            f"Estimates are for the {listing(named)} that each row names. "
            "A group that was not fitted is averaged over."
        )
    return notes


def _infinite_mean(spec: Specification, share: float) -> list[str]:
    if share < COLUMNS["lower"]:
        return []
    reason = "the spread is too wide for a number to hold it"
    if np.isinf(spec.family.residual.log_mean_exp(np.ones(1))).any():
        reason = f"a {spec.family.name} with a shape of 1 or less has no finite mean"
    return [
        f"{INFINITE_MEAN} with probability {share:.0%}, because {reason}. "
        "Use the median or the 95th percentile, or another family."
    ]
