"""The slope of each date or smooth at given rows: is it rising now?"""

from typing import Any

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, Note, listing
from jagsflow.families.links import LOG
from jagsflow.formula.design import Matrices
from jagsflow.formula.predictors import YEAR, is_time, select
from jagsflow.model.specification import Specification
from jagsflow.results.inference import Inference
from jagsflow.results.subsets import NewRows, given_table, only_groupings, row_labels
from jagsflow.results.summary import PROBABILITY, Table, summarise
from jagsflow.results.tables.effects import CHANGE, EFFECTS, TREND, open_ends

_STEP = 1e-5  # of the fitted range, over which a difference is the derivative


def slopes(fit: Inference, at: Any, level: float) -> Table:
    """The table of `Fit.effects(at=)`. Seasons are left out, so that each slope is the trend's."""
    spec, given = fit.specification("effects"), given_table(at)
    design, link = spec.design, spec.family.support.link
    if not (names := [name for name in design.trends if name in given]):
        remedy = f"Give {listing(design.trends)}" if design.trends else "Leave it out, or fit s(x)"
        raise ModelError(f"at= gives the slope of a date or a smooth, and names none. {remedy}.")
    # Only a predictor that shares a term with those can change their slopes.
    needed = {name for term in design.factors if {*term} & {*names} for name in term}
    idle = {*design.table} - {*given, *needed, *only_groupings(spec)}
    new = NewRows.of(spec, given.assign(**{name: design.table[name].iloc[0] for name in idle}))

    figures, measures = [], []
    for name in names:
        columns, groups = _derivatives(spec, new, name)
        each = []
        for draws in fit.drawn.parts:
            each.append(columns @ draws.coefficients.T)
            for row, own in enumerate(each[-1]):
                for k, place in new.known(spec, row).items():
                    own += draws.effects[k][:, place] @ groups[k][row]
        sign = -1 if spec.family.baseline else 1  # its eta lowers the hazard
        values = summarise(sign * np.hstack(each), fit.drawn.weights, level, np.zeros(len(given)))
        if spec.one_sided:  # a wholly censored level's own slope has no bound
            is_open = columns[:, : spec.layout.width] @ np.any(open_ends(spec), axis=0) != 0
            values[is_open] = np.nan, -np.inf, np.inf, np.nan, np.nan, np.nan
        with np.errstate(over="ignore"):
            found = link.inverse(values[:, :3])
        choices = (TREND, "ratio") if link == LOG else (CHANGE, "difference")
        choices = ("hazard ratio",) * 2 if spec.family.baseline else choices
        measures.append(choices[not is_time(name, design.table[name])])
        found = 100 * (found - 1) if measures[-1] == TREND else found
        figures.append(np.column_stack([found, values[:, PROBABILITY]]))
    keys = [(label, name) for label in row_labels(spec, given)[0] for name in names]
    notes: list[str] = [*new.cautions, Note("Each row is the slope there, without any season.")]
    values, text = np.hstack(figures).reshape(len(keys), -1), {"measure": measures * len(given)}
    return Table(("where", "term"), keys, EFFECTS, values, text, notes)


def _derivatives(spec: Specification, new: NewRows, name: str) -> tuple[Floats, list[Floats]]:
    """Those of `Matrices.columns`, and of each grouping's values, for a unit or a year of `name`.

    The step is towards the middle of the fitted values, since a term may end where they do.
    """
    design, fitted = spec.design, spec.design.table[name]
    here: pd.Series = select(new.table, [name], (), design.zones)[name]
    inwards = np.where(here > fitted.median(), -_STEP, _STEP)
    there = here + pd.Series(inwards, here.index) * (fitted.max() - fitted.min())
    steps = ((there - here) / (YEAR if name in design.origins else 1)).to_numpy()[:, None]
    start: Matrices = new.rows.location
    end = NewRows.of(spec, new.table.assign(**{name: there})).rows.location
    is_trend = [not any(each.periodic for each in column.variables) for column in design.columns]
    for (_, smooth), bend in zip(design.smooths, start.smooths, strict=True):
        is_trend += [not smooth.period] * len(bend.levels)
    groups = [(a.values - b.values) / steps for a, b in zip(end.groups, start.groups, strict=True)]
    return (end.columns - start.columns) / steps * is_trend, groups
