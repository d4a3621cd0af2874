"""Coefficients as people quote them: ratios, differences and percent a year."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from jagsflow.core.arrays import quantiles
from jagsflow.formula.design import INTERCEPT
from jagsflow.formula.predictors import as_factor
from jagsflow.model.specification import Specification
from jagsflow.results.draws import Draws
from jagsflow.results.estimates import least_decisive
from jagsflow.results.one_sided import at_the_edge, drift

RATIO, TREND, CHANGE = "ratio", "percent a year", "change a year"


def effects(draws: Draws) -> pd.DataFrame:
    """The table of `Fit.effects`, which is empty if the formula has only an intercept."""
    spec, terms = draws.spec, draws.spec.design.terms
    values = quantiles(draws.beta.T, [0.5, 0.025, 0.975])
    no_floor, no_ceiling = _open_ends(spec)
    chance = (draws.beta > 0).mean(axis=0)
    if spec.one_sided:
        edge = at_the_edge(draws).beta
        ends = quantiles(edge.T, [0.025, 0.975])
        values[no_floor, 2], values[no_ceiling, 1] = ends[no_floor, 1], ends[no_ceiling, 0]
        chance = np.where(no_floor | no_ceiling, (edge > 0).mean(axis=0), chance)
    values[no_floor, :2] = np.nan, -np.inf
    values[no_ceiling, ::2] = np.nan, np.inf
    table = pd.DataFrame(
        spec.family.from_working(values),
        pd.Index(terms, name="term"),
        ["estimate", "lower", "upper"],
    )
    times = [term for term in terms if term in spec.design.origins or term.lower() == "year"]
    entangled = _entangled(spec)
    trends = [term in times and term not in entangled for term in terms]
    if spec.family.positive:
        table.loc[trends] = 100 * (table.loc[trends] - 1)
    table["prob_increase"] = least_decisive(chance * ~no_floor, np.maximum(chance, no_ceiling))
    measures = (TREND, RATIO) if spec.family.positive else (CHANGE, "difference")
    table["measure"] = np.where(trends, *measures)
    # Without an intercept, a factor's first columns are its levels' own values, not contrasts.
    if INTERCEPT not in terms:
        table.loc[_levels(spec), ["prob_increase", "measure"]] = np.nan, "level"
    table = table.drop(index=INTERCEPT, errors="ignore")
    table.attrs["notes"] = (
        *_references(spec),
        *(
            f"{name} is in several terms, as in a curve or an interaction, so no one row is its "
            f"{'trend' if name in times else 'effect'}. Compare estimates(at=) at chosen values."
            for name in entangled
        ),
    )
    return table


def _entangled(spec: Specification) -> list[str]:
    """The columns that are in more than one term."""
    names = [name for columns in spec.design.factors for name in columns]
    return [name for name in dict.fromkeys(names) if names.count(name) > 1]


def _references(spec: Specification) -> Iterator[str]:
    """For each factor, name the one level that has no term."""
    for name, column in spec.design.table.items():
        quoted = f"`?{re.escape(str(name))}`?"
        pattern = rf"(?:{quoted}|(?:C|relevel|(?:as\.)?factor)\({quoted}(?:,.*)?\))\[(.*)\]"
        if named := {m[1] for term in spec.design.terms if (m := re.fullmatch(pattern, term))}:
            for level in set(as_factor(column).cat.categories) - named:
                yield f"Each level of {name} is compared with {name} = {level}."


def _levels(spec: Specification) -> np.ndarray:
    """The columns that add up to an intercept."""
    x = spec.design.matrices.x
    weights = np.linalg.lstsq(x, np.ones(len(x)))[0]
    return np.isclose(weights, 1) & np.allclose(x @ weights, 1)


def _open_ends(spec: Specification) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients that can fall, and rise, without end as a wholly censored level drifts."""
    x = spec.design.matrices.x
    falls, rises = np.zeros((2, x.shape[1]), dtype=bool)
    for level in spec.one_sided:
        direction = drift(spec, level) * abs(x).max(axis=0)
        falls, rises = falls | (direction < -1e-6), rises | (direction > 1e-6)
    if spec.one_sided:
        from scipy.linalg import null_space

        # With an interaction, such a level has slopes of its own, which nothing bounds.
        others = np.delete(x / abs(x).max(axis=0), np.hstack([s.rows for s in spec.one_sided]), 0)
        free = null_space(np.linalg.qr(others, mode="r"), rcond=1e-10)
        if free.shape[1] > len(spec.one_sided):
            falls = rises = abs(free).max(axis=1) > 1e-6
    return falls, rises
