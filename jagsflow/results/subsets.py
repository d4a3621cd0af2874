"""The sets of rows that estimates are given for: all, each factor level, or each given row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.core.errors import DataError
from jagsflow.data.response import as_table
from jagsflow.formula.design import Matrices
from jagsflow.formula.predictors import as_factor, select
from jagsflow.formula.right_side import columns_of, label_columns
from jagsflow.model.specification import Specification
from jagsflow.results.draws import Draws
from jagsflow.results.population import Linear, Population

OVERALL = "overall"


@dataclass(frozen=True, eq=False)
class Subset:
    """`below` and `above` are the shares of its rows in levels wholly censored on that side."""

    label: Any
    population: Population
    below: float = 0
    above: float = 0


def _factors(spec: Specification) -> dict[str, pd.Series]:
    """The fixed predictors that sort the rows into levels."""
    names = dict.fromkeys(name for term in spec.design.factors for name in term)
    return {
        name: as_factor(spec.design.table[name]) for name in filter(spec.design.has_levels, names)
    }


def level_rows(spec: Specification) -> dict[str, np.ndarray]:
    """The positions of all fitted rows, then of those at each level of each factor."""
    rows = {OVERALL: np.arange(len(spec.response))}
    for name, column in _factors(spec).items():
        for code, level in enumerate(column.cat.categories):
            rows[f"{name} = {level}"] = np.flatnonzero(column.cat.codes == code)
    return rows


def fitted_subsets(draws: Draws) -> Iterator[Subset]:
    """Each keeps its own rows' other predictors, and is averaged over the population of groups."""
    spec = draws.spec
    if not spec.design.has_predictors:
        yield Subset(OVERALL, Population.single(spec.family, draws.spread, draws.beta))
        return
    sides = _sides(spec, spec.design.table)
    for label, rows in level_rows(spec).items():
        linear = _linear(draws, take_rows(spec.design.matrices, rows))
        population = Population.over(spec.family, draws.spread, linear)
        yield Subset(label, population, *sides[rows].mean(axis=0))


def given_subsets(draws: Draws, at: Any) -> Iterator[Subset]:
    """A row gets the effects of a fitted group that it names. Other groups are averaged over."""
    spec, design = draws.spec, draws.spec.design
    table = given_rows(at)
    unnamed = unnamed_groupings(spec, table)
    filled = table.assign(**{name: design.table[name].iloc[0] for name in unnamed})
    matrices = design.encode(filled)
    names, labels = columns_of(design.right_side), label_columns(design.right_side)
    sides = _sides(spec, select(filled, names, labels))
    for row, label in enumerate(table.index.to_flat_index()):
        centre = draws.beta @ matrices.x[row, :, None] + matrices.offset[row]
        scatter = np.zeros_like(centre)
        for k, group in enumerate(matrices.groups):
            level, seen = group.levels[group.codes[row]], design.matrices.groups[k].levels
            if level in seen and not set(unnamed) & {group.grouping, *group.grouping.split(":")}:
                centre += group.values[row] * draws.effects[k][:, [seen.index(level)]]
            else:
                scatter += (group.values[row] * draws.sds[k]) ** 2
        population = Population(spec.family, draws.spread, centre, scatter, np.ones(1))
        yield Subset(label, population, *sides[row])


def take_rows(matrices: Matrices, rows: np.ndarray) -> Matrices:
    groups = [replace(g, codes=g.codes[rows], values=g.values[rows]) for g in matrices.groups]
    return Matrices(matrices.x[rows], matrices.offset[rows], groups)


def given_rows(at: Any) -> pd.DataFrame:
    """`at` as a table. In a mapping, a single value stands for every row."""
    if isinstance(at, dict):
        size = max((len(cells) for cells in at.values() if np.ndim(cells)), default=1)
        at = {name: cells if np.ndim(cells) else [cells] * size for name, cells in at.items()}
    if not len(table := as_table(at)):
        raise DataError("There are no rows. Give the predictors' values, as in {'depth': [5, 10]}.")
    return table


def unnamed_groupings(spec: Specification, table: pd.DataFrame) -> list[str]:
    fixed = {name for term in spec.design.factors for name in term}
    return [name for name in spec.design.groupings if name not in {*table.columns, *fixed}]


def _linear(draws: Draws, rows: Matrices) -> Linear:
    slopes = np.array([group.values for group in rows.groups]).reshape(-1, len(rows.x)).T
    return Linear(
        coefficients=np.column_stack([draws.beta, np.ones(len(draws))]),
        x=np.column_stack([rows.x, rows.offset]),
        variances=np.hstack([np.empty((len(draws), 0)), *draws.sds]) ** 2,
        loadings=slopes**2,
    )


def _sides(spec: Specification, table: pd.DataFrame) -> np.ndarray:
    """For each row, whether its level is wholly below its limits, and whether wholly above."""
    sides = np.zeros((len(table), 2), dtype=bool)
    for found in spec.one_sided:
        matches = [as_factor(table[name]) == level for name, level in found.level.items()]
        sides[np.all(matches, axis=0), 0 if found.below else 1] = True
    return sides
