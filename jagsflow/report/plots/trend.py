"""The fitted median against a date or a number, over the data."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jagsflow.core.arrays import Floats, spaced
from jagsflow.core.errors import ModelError, listing, suggest
from jagsflow.data.censored import Censored
from jagsflow.model.draws import Draws
from jagsflow.model.specification import Specification
from jagsflow.report import wording
from jagsflow.report.plots import style
from jagsflow.report.plots.style import CENSORED, LEVELS, literal
from jagsflow.results.averaging import model_name
from jagsflow.results.checks.replicates import as_reported
from jagsflow.results.inference import Inference
from jagsflow.results.subsets import NewRows, given_table, typical_values
from jagsflow.results.summary import summarise, told_apart

_POINTS = 300  # enough for the seasons of twenty years
_MOST_MARKS = 2000  # of each colour: a scatter has room for more than a curve


def axes_of(spec: Specification) -> list[str]:
    """The predictors that are dates or numbers, dates first."""
    design = spec.design
    names = [name for term in design.factors for name in term if not design.has_levels(name)]
    kinds = {name: design.plain_table[name].dtype.kind for name in names}
    return [name for wanted in "Mf" for name, kind in kinds.items() if kind == wanted]


def trend(fit: Inference, threshold: float | None, x: str | None, at: Any, level: float) -> Figure:
    """A curve for each level of the first factor, or for each row of `at`."""
    spec, known = fit.draws.spec, axes_of(fit.draws.spec)
    if (x := x or next(iter(known), "")) not in known:
        advice = suggest(str(x), known) if known else "Add one, as in 'conc ~ date'."
        raise ModelError(f"A trend plot needs a predictor that is a date or a number. {advice}")
    table, parts = spec.design.plain_table, fit.drawn.spaced(style.BAND_DRAWS)
    on_logs = _on_logs(spec, x)
    low, high = table[x].min(), table[x].max()
    grid = low + (high - low) * pd.Series(np.linspace(0, 1, _POINTS))
    grid = pd.Series(np.geomspace(low, high, _POINTS)) if on_logs else grid
    curves, factor = _curves(spec, x, at)
    held = typical_values(spec, {x, *next(iter(curves.values()))})

    figure, ((axes,),) = style.panels(1, 1, 4.6)
    drawn = list(zip(curves.items(), LEVELS, strict=False))
    for (label, values), colour in drawn:
        new = NewRows.of(spec, pd.DataFrame({x: grid} | held | values))
        if new.sides.any():
            axes.plot([], [], color=colour, label=f"{label}: nothing measured, so no curve")
        else:
            medians = np.hstack([_medians(draws, new) for draws in parts])
            style.band(axes, grid.to_numpy(), summarise(medians, None, level), colour, label)
    owners = np.full(len(table), "", dtype=object)  # each row's colour, if its level has a curve
    for (_, values), colour in drawn if factor else []:
        owners[table[factor] == values[factor]] = colour
    for colour in dict.fromkeys(owners):
        rows = np.flatnonzero(owners == colour)[spaced((owners == colour).sum(), _MOST_MARKS)]
        style.marks(axes, table[x].to_numpy()[rows], spec.response[rows], colour)
    if x in spec.design.censored:
        _mark_censored(axes, spec, x)
    if threshold is not None:
        axes.axhline(threshold, **style.THRESHOLD)

    if spec.family.support.on_logs and spec.response.upper.all():
        axes.set_yscale("log", nonpositive="mask")
    if on_logs:
        axes.set_xscale("log")
    if table[x].dtype.kind == "M":
        ticks = dates.ConciseDateFormatter(axes.xaxis.get_major_locator(), table[x].dt.tz)
        axes.xaxis.set_major_formatter(ticks)
    axes.set(xlabel=literal(x), ylabel=style.value_label(spec))
    title = f"The median of the {model_name(fit, 'model')}, with its {wording.level(level)} band"
    if fixed := [literal(f"{name} = {_shown(value)}") for name, value in held.items()]:
        title += f", at {listing(fixed, 2)}"
    style.legend(figure, title, len(curves) - len(LEVELS))
    return figure


def _on_logs(spec: Specification, x: str) -> bool:
    """Whether the formula takes the logarithm of `x`."""
    used = [each for term in spec.design.fixed for each in term if x in each.columns]
    logged = any(each.function in ("log", "log2", "log10") for each in used)
    column = spec.design.plain_table[x]
    return logged and column.dtype.kind == "f" and column.min() > 0


def _curves(spec: Specification, x: str, at: Any) -> tuple[dict[str, dict], str | None]:
    """Each curve's label and its predictors, and the factor that they are the levels of."""
    table, factor, rows = spec.design.plain_table, None, list[dict]()
    if at is not None:
        given = given_table(at)
        rows = given[[name for name in given if name in table and name != x]].to_dict("records")
    if not any(rows) and (factors := spec.design.level_columns):
        factor = factors[0]
        rows = [{factor: table[factor].iloc[at[0]]} for at in spec.design.cells((factor,)).values()]
    rows = list({repr(row): row for row in rows}.values()) or [{}]
    labels = [", ".join(f"{k} = {_shown(v)}" for k, v in row.items()) or "median" for row in rows]
    return dict(zip(told_apart([*map(literal, labels)]), rows, strict=True)), factor


def _medians(draws: Draws, new: NewRows) -> Floats:
    """(point, draw), in a typical group unless the rows name one."""
    family, location = draws.spec.family, new.rows.location
    eta = draws.coefficients @ location.columns.T + location.offset
    for k, place in new.known(draws.spec, 0).items():
        eta += draws.effects[k][:, place] @ location.groups[k].values.T
    with np.errstate(all="ignore"):
        medians = family.quantile(0.5, {"eta": eta} | draws.others(new.rows))
        return family.support.from_working(medians).T


def _mark_censored(axes: Axes, spec: Specification, x: str) -> None:
    """A row whose predictor is censored gains an arrow that points towards that value."""
    kept, ends = spaced(len(spec.response), _MOST_MARKS), spec.design.table[x].array
    values, y = Censored(ends.left, ends.right)[kept], as_reported(spec.response[kept])
    for rows, marker, side in (values.left, 8, "below"), (values.right, 9, "above"):
        if rows.any():
            at, label = as_reported(values), f"{literal(x)} {side} this limit"
            axes.plot(at[rows], y[rows], linestyle="", marker=marker, color=CENSORED, label=label)
    if (rows := values.interval).any():
        axes.hlines(y[rows], values.lower[rows], values.upper[rows], CENSORED, alpha=0.6)


def _shown(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    return f"{value:,.6g}" if isinstance(value, float) else str(value)
