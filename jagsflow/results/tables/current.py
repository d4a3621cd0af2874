"""With a date in the formula, the question is about now: the level and slope at the latest date."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jagsflow.core.errors import Note, listing
from jagsflow.formula.design import Design
from jagsflow.formula.predictors import is_time, level_name
from jagsflow.model.request import split_formula
from jagsflow.model.specification import Specification
from jagsflow.results.subsets import OVERALL, factors_of, typical_values
from jagsflow.results.summary import Table
from jagsflow.results.tables.effects import EFFECTS

DIRECTIONS = "rising", "unclear", "falling"
_SLOPE = "slope", "slope_lower", "slope_upper", "prob_increase"


class Latest(NamedTuple):
    """The formula's `column` of time, its last `date` as text, and `rows` for `at=` there."""

    column: str
    date: str
    rows: pd.DataFrame
    held: list[str]  # the predictors that are at their medians


def times_of(design: Design) -> list[str]:
    """The dates and years that a trend runs along."""
    return [name for name in design.trends if is_time(name, design.table[name])]


def latest_of(spec: Specification) -> Latest | None:
    """A row for each combination of the factors' levels. Other numbers are at their medians.

    A season alone has no latest state, and nor have survival times by the date of entry.
    """
    design, has_no_terms = spec.design, spec.all_censored and spec.one_sided
    written = Design(split_formula(spec.formula)[1], design.table) if has_no_terms else design
    if not (times := times_of(written)) or spec.is_survival:
        return None
    column, last = times[0], design.table[times[0]].max()
    factors = tuple(name for name in factors_of(spec) if name != column)
    cells = design.cells(factors)
    held = {} if has_no_terms else typical_values(spec, {column, *factors})
    rows = design.table[[*factors]].take([places[0] for places in cells.values()])
    rows = rows.assign(**held, **{column: last})
    labels = [", ".join(map("{} = {}".format, factors, levels)) or OVERALL for levels in cells]
    return Latest(column, level_name(last), rows.set_axis(labels), [*held])


def current_levels(latest: Latest, verdicts: Table, slopes: Table | None) -> Table:
    """The `verdicts` on one quantity at the latest rows, with the slope there."""
    none: dict[str, Any] = dict.fromkeys(EFFECTS, np.nan) | {"measure": ""}
    rows = [slopes.row(label, latest.column) if slopes else none for label in latest.rows.index]
    values = np.hstack([verdicts.values, [[row[name] for name in EFFECTS] for row in rows]])
    text = {"date": [latest.date] * len(rows), "quantity": verdicts.labels, **verdicts.text}
    text["measure"] = [row["measure"] for row in rows]
    text["trend"] = [row["measure"] and direction(row) for row in rows]
    keys, columns = [key[:1] for key in verdicts.keys], (*verdicts.columns, *_SLOPE)
    note = Note(f"At the latest date, these are held at their medians: {listing(latest.held)}.")
    return Table(("where",), keys, columns, values, text, [note] if latest.held else [])


def direction(slope: dict[str, Any]) -> str:
    """'rising' or 'falling' if the interval leaves out 0, and otherwise 'unclear'."""
    return "rising" if slope["lower"] > 0 else "falling" if slope["upper"] < 0 else "unclear"
