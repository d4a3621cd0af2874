"""The sets of rows that results are given for: all, each factor level, or each given row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.core.errors import Caution, DataError, Note, listing, suggest
from jagsflow.core.weights import weighted_mean, weighted_quantile
from jagsflow.data.censored import Censored, as_bounds
from jagsflow.data.response import as_table
from jagsflow.formula.censored import bounds_of_new
from jagsflow.formula.design import cells_of
from jagsflow.formula.predictors import as_factor, level_name, select
from jagsflow.formula.right_side import label_columns, read_right_side
from jagsflow.model.draws import Draws
from jagsflow.model.parameters import Encoded
from jagsflow.model.request import split_formula
from jagsflow.model.specification import Specification
from jagsflow.results.distribution import Distribution
from jagsflow.results.mixing import distribution_over
from jagsflow.results.summary import told_apart

OVERALL = "overall"
EXTRAPOLATED = "extrapolation"
_REACH = 0.25  # of a trend's fitted range, past which nothing in the data shows that it goes on
_MOST_SUGGESTIONS = 3  # unseen labels whose nearest fitted ones a caution names


@dataclass(frozen=True, eq=False)
class Subset:
    """`below` and `above` are the shares of its rows in levels wholly censored on that side.

    `fitted` holds the positions of the fitted rows that it describes, if any. `known` has the
    fitted level of each grouping that it names. No two subsets share a `label`, which for a given
    row may be the user's own. `description` then says what its predictors are.
    """

    label: Any
    rows: Encoded
    fitted: np.ndarray | None = None
    below: float = 0
    above: float = 0
    known: Mapping[int, int] = field(default_factory=dict)
    description: str = ""
    extrapolated: bool = False  # far along a trend, past the fitted rows

    def distribution(self, draws: Draws, paired: bool = False) -> Distribution:
        """Of the values in these rows, for each draw."""
        return replace(distribution_over(draws, self.rows, self.known), paired=paired)


@dataclass(frozen=True, eq=False)
class Subsets:
    """With what a reader must know of them. A table of `nested` ones has a level for `where`."""

    each: list[Subset]
    nested: bool
    averaged: list[str]
    notes: list[Note]
    are_given: bool  # by the user, and so not the fitted rows

    def key(self, where: Any, name: Any) -> tuple[Any, ...]:
        """A row's key in such a table, or the names of its levels."""
        return (where, name)[not self.nested :]


def subsets(spec: Specification, at: Any = None) -> Subsets:
    """Those of `at`, or else the fitted ones."""
    groupings, cautions, texts = spec.design.groupings, [], []
    if at is None:
        each, averaged = _fitted_subsets(spec), groupings
        if len(spec.design.terms) > 1:
            texts = ["Each estimate covers its own rows, with the mix of predictors they have."]
    else:
        new = NewRows.of(spec, at)
        each, averaged, cautions = _given_subsets(spec, new), new.unnamed, new.cautions
    if averaged:
        texts.append(
            f"Estimates are averaged over {listing(averaged)}: they describe the population "
            "that the sampled groups came from, and include the variation between groups."
        )
    if named := [name for name in groupings if name not in averaged]:
        text = f"Estimates are for the {listing(named)} that each row names."
        texts.append(f"{text} A group that was not fitted is averaged over.")
    if spec.window is not None:
        texts.append("Estimates describe all values, with those that truncation left out.")
    notes = [*cautions, *map(Note, texts)]
    nested = spec.layout.is_regression or at is not None or len(each) > 1
    return Subsets(each, nested, averaged, notes, at is not None)


def level_rows(spec: Specification) -> dict[str, np.ndarray]:
    """The positions of all fitted rows, then of those at each level of each factor."""
    rows = {OVERALL: np.arange(len(spec.response))}
    for name in factors_of(spec):
        rows |= {f"{name} = {level}": at for (level,), at in spec.design.cells((name,)).items()}
    return rows


def factors_of(spec: Specification) -> list[str]:
    """The columns whose levels get estimates of their own."""
    names = [name for design in spec.layout.designs.values() for name in design.level_columns]
    return [*dict.fromkeys(names)] or [n for n in spec.bounded_by if n not in _groupings(spec)]


def typical_values(spec: Specification, given: set[str]) -> dict[str, Any]:
    """The predictors but those `given`, each at its median or its commonest level."""
    design = spec.design
    held = design.plain_table.drop(columns=[*given, *only_groupings(spec)], errors="ignore")

    def typical(name: str, column: pd.Series) -> Any:
        if design.has_levels(name):
            return pd.Series(spec.weights).groupby(column.array, observed=True).sum().idxmax()
        return pd.Series(weighted_quantile(column.to_numpy(), spec.weights, [0.5])).iloc[0]

    return {name: typical(name, column) for name, column in held.items()}


def rows_alike(spec: Specification, table: pd.DataFrame) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The places of some of a table's rows, and of the fitted rows that their bound comes from.

    With nothing measured those are at the same levels. An unseen group is like all groups, and a
    number between two fitted ones like both.
    """
    names = [name for name in spec.bounded_by if name in table]
    for levels, places in cells_of(select(table, names, names), names).items():
        rows: np.ndarray = np.arange(len(spec.kept))
        for name, level in zip(names, levels, strict=True):
            own = spec.design.cells((name,)).get((level,))
            is_factor = spec.design.table[name].dtype == "category" and name not in _groupings(spec)
            if own is not None or is_factor:
                rows = np.intersect1d(rows, [] if own is None else own)
        if not len(rows):
            where = listing([*map("{} = {}".format, names, levels)])
            raise DataError(
                f"Nothing is measured, and no fitted row has {where}, so the data give no bound "
                "there. Give levels that occur together."
            )
        yield places, rows


def _groupings(spec: Specification) -> set[str]:
    """The columns that label the formula's groups, even if the model has left them out."""
    side = read_right_side(split_formula(spec.formula)[1])
    return {name for _, names, _ in side.varying for name in names}


@dataclass(frozen=True, eq=False)
class NewRows:
    """`unnamed` are the groupings that the `table` leaves out, and `cautions` name unseen groups
    and the rows that are `extrapolated`.

    `sides` says whether each row's level is wholly below its limits, and whether wholly above.
    """

    table: pd.DataFrame
    rows: Encoded
    sides: np.ndarray
    unnamed: list[str]
    cautions: list[Caution]
    extrapolated: np.ndarray

    @classmethod
    def of(cls, spec: Specification, data: Any) -> "NewRows":
        """A grouping that is left out is one new group."""
        design, table = spec.design, given_table(data)
        unnamed = [name for name in only_groupings(spec) if name not in table.columns]
        filled = table.assign(**{name: design.table[name].iloc[0] for name in unnamed})
        left_side = split_formula(spec.formula)[0]
        filled = bounds_of_new(filled, left_side, design.right_side, spec.predictor_units)
        rows, groups, cautions = spec.layout.encode(filled), [], []
        for group, fitted in zip(rows.location.groups, spec.layout.groups, strict=True):
            if set(unnamed) & set(group.columns):
                group = replace(group, levels=[""] * len(group.levels))  # no label is blank
            elif unseen := sorted(set(group.levels) - set(fitted.levels)):
                nearest = (suggest(label, fitted.levels) for label in unseen[:_MOST_SUGGESTIONS])
                text = (
                    f"No fitted {group.label} is called {listing([*map(repr, unseen)])}, "
                    "so those rows describe a new group from the population, and use no data of "
                    f"their own. {' '.join(dict.fromkeys(nearest))}"
                )
                cautions.append(Caution(text, "unseen"))
            groups.append(group)
        sides = np.zeros((len(table), 2), dtype=bool)
        for found in spec.one_sided:
            typed = select(filled, [*found.level], label_columns(design.right_side), design.zones)
            matches = [as_factor(typed[name]) == level for name, level in found.level.items()]
            sides[np.all([np.ones(len(table)), *matches], axis=0), int(not found.below)] = True
        rows = replace(rows, location=replace(rows.location, groups=groups))
        extrapolated = np.zeros(len(table), dtype=bool)
        for name, given in select(filled, design.trends, (), design.zones).items():
            first, last = design.table[name].min(), design.table[name].max()
            reach = (last - first) * _REACH
            if (far := ((given < first - reach) | (given > last + reach)).to_numpy()).any():
                text = (
                    f"{name} = {_shown(given[far].iloc[0])} is far outside the data, which run "
                    f"from {_shown(first)} to {_shown(last)}. Figures there assume that the trend "
                    "goes on unchanged, which no data show. Rely only on those nearer the data."
                )
                cautions.append(Caution(text, EXTRAPOLATED))
                extrapolated |= far
        return cls(table, rows, sides, unnamed, cautions, extrapolated)

    def known(self, spec: Specification, row: int) -> dict[int, int]:
        """The fitted level of each grouping that this row names."""
        levels = [group.levels[group.codes[row]] for group in self.rows.location.groups]
        places = zip(levels, spec.level_places, strict=True)
        return {k: fitted[level] for k, (level, fitted) in enumerate(places) if level in fitted}


def only_groupings(spec: Specification) -> list[str]:
    """The columns that label groups, and are in no fixed term."""
    fixed = {name for each in spec.layout.designs.values() for name in chain(*each.factors)}
    return [name for name in spec.design.groupings if name not in fixed]


def _fitted_subsets(spec: Specification) -> list[Subset]:
    """Each keeps its own rows' other predictors, and is averaged over the population of groups."""
    sides, every, found = np.zeros((len(spec.response), 2)), spec.layout.rows, []
    for level in spec.one_sided:
        sides[level.rows, int(not level.below)] = 1
    for label, at in level_rows(spec).items():
        below, above = weighted_mean(sides[at], spec.weights[at])
        found.append(Subset(label, every if label == OVERALL else every[at], at, below, above))
    return found


def _given_subsets(spec: Specification, new: NewRows) -> list[Subset]:
    """A row gets the effects of a fitted group that it names. Other groups are averaged over."""
    table, fitted, found = new.table, spec.layout.rows.location.x, []
    labels, described = row_labels(spec, table)
    only_levels = all(map(spec.design.has_levels, set(chain(*spec.design.factors))))
    bounded = rows_alike(spec, table) if spec.bounded_by else ()
    alike = {row: own for places, own in bounded for row in places}
    for row, label in enumerate(labels):
        rows, known, same = new.rows[row : row + 1], new.known(spec, row), alike.get(row)
        if only_levels and not (alike or known or spec.layout.rows.location.offset.any()):
            same = np.flatnonzero((fitted == rows.location.x).all(axis=1))
        (below, above), far = new.sides[row].astype(float), new.extrapolated[row]
        found.append(Subset(label, rows, same, below, above, known, str(described[row]), far))
    return found


def row_labels(spec: Specification, table: pd.DataFrame) -> tuple[list[Any], list[Any]]:
    """Each given row's label, which is its index's if it has its own, and what it holds."""
    labels = list(table.index.to_flat_index())
    used = table[[name for name in table if name in spec.design.table] or list(table)]
    cells = zip(*([f"{name} = {_shown(v)}" for v in c] for name, c in used.items()), strict=True)
    described = [", ".join(row) for row in cells] or labels
    is_plain = table.index.equals(pd.RangeIndex(len(table))) and table.index.name is None
    return told_apart(described if is_plain else labels), described


def given_table(at: Any) -> pd.DataFrame:
    """In a mapping, a single value stands for every row."""
    if isinstance(at, dict):
        at = {name: as_bounds(v) if isinstance(v, Censored) else v for name, v in at.items()}
        size = max((len(cells) for cells in at.values() if np.ndim(cells)), default=1)
        at = {name: cells if np.ndim(cells) else [cells] * size for name, cells in at.items()}
    if not len(table := as_table(at)):
        raise DataError("There are no rows. Give the predictors' values, as in {'depth': [5, 10]}.")
    return table


def _shown(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else level_name(value)
