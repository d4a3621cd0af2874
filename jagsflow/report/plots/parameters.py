"""The parameters' intervals, and the chains behind them."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jagsflow.core.arrays import Floats, describe, is_constant, spaced
from jagsflow.core.chains import elements
from jagsflow.core.errors import count
from jagsflow.families.links import LOG
from jagsflow.report import wording
from jagsflow.report.plots import style
from jagsflow.report.plots.style import CHAINS, DATA, MODEL, literal
from jagsflow.report.wording import shown, span
from jagsflow.results.inference import Inference
from jagsflow.results.tables.effects import TREND, effects

_MOST_INTERVALS = 40  # in a panel, which then fills a page
_MOST_TRACES = 8  # likewise
_MOST_POINTS = 400  # of a chain, about one for each dot across
_BINS = 30  # enough to show a second mode
_LARGEST = 1e100  # past which an axis's own arithmetic may overflow


def coefficients(fit: Inference, measure: str | None, level: float) -> Figure:
    """A regression's effects and group effects, or else the parameters as they are."""
    spec, forests = fit.program.spec, {}
    names, draws = elements(fit.run.posterior)
    shares = 0.5, (1 - level) / 2, (1 + level) / 2
    intervals = describe(draws.reshape(len(names), -1), shares)[2]
    summary = pd.DataFrame(intervals, names, ["estimate", "lower", "upper"])
    ratios = bool(spec and spec.family.support.link == LOG)
    scale = "ratio" if ratios else "difference"
    if spec and len(found := effects(fit, measure, level).frame()):
        table, trends = found[summary.columns].copy(), found["measure"] == TREND
        table[trends] = 1 + table[trends] / 100
        table = table.rename({term: f"{term}, a year" for term in table.index[trends]})
        named = (
            "hazard ratio"
            if measure or spec.family.baseline
            else "time ratio"
            if spec.is_survival
            else scale
        )
        forests[f"Effects, each as a {named if ratios else scale}"] = table
    for group, term in [(g, t) for g in spec.layout.groups for t in g.terms] if spec else []:
        table = summary.loc[[f"{term}_effect[{name}]" for name in group.levels]]
        table = table.set_axis(group.levels).sort_values("estimate", ascending=False)
        scale = "inverse hazard ratio" if spec and spec.family.baseline else scale
        title = f"{literal(term)}: each group's {scale} to the typical group"
        forests[title] = np.exp(table) if ratios else table
    neutral = float(ratios) if forests else None
    forests = forests or {"Parameters": summary}

    heights = [1 + 0.22 * min(len(table), _MOST_INTERVALS) for table in forests.values()]
    figure, panels = style.panels(len(forests), 1, sum(heights), height_ratios=heights)
    for axes, (title, table) in zip(panels.flat, forests.items(), strict=True):
        kept = spaced(len(table), _MOST_INTERVALS)
        some = f" ({len(kept)} of {len(table):,})" if len(kept) < len(table) else ""
        axes.set_title(f"{title}{some}", loc="left", fontsize=10)
        _forest(axes, table.iloc[kept], neutral)
    panels[-1, 0].set_xlabel(f"median and {wording.level(level)} interval")
    return figure


def trace(fit: Inference) -> Figure:
    """Each chain's path and histogram. Parameters that have not converged come first."""
    (names, draws), found = elements(fit.run.posterior), fit.run.diagnostics
    constant = is_constant(draws, (1, 2))
    chosen = np.lexsort((constant, ~found.failing))[:_MOST_TRACES]
    height = 0.6 + 1.05 * len(chosen)
    figure, panels = style.panels(len(chosen), 2, height, width_ratios=[5, 1], sharey="row")
    points = spaced(draws.shape[2], _MOST_POINTS)
    for (path, histogram), k in zip(panels, chosen, strict=True):
        values, bins, remark = _drawable(draws[k])
        for chain, colour in zip(values, cycle(CHAINS)):
            path.plot(points + 1, chain[points], color=colour, linewidth=0.5, alpha=0.8)
            counts = np.histogram(chain, bins)[0]
            histogram.stairs(counts, bins, orientation="horizontal", color=colour)
        path.set_title(literal(names[k]) + remark, loc="left", fontsize=9.5)
        path.margins(x=0)
        path.tick_params(labelbottom=k == chosen[-1])
        histogram.set_title("" if constant[k] else f"R-hat {found.r_hat[k]:.3f}", fontsize=9)
        histogram.set_axis_off()
    some = f" ({len(chosen)} of {len(names):,} parameters)" if len(chosen) < len(names) else ""
    panels[-1, 0].set_xlabel(f"draw, one colour a chain{some}")
    return figure


def _drawable(draws: Floats) -> tuple[Floats, Floats, str]:
    """The draws in a unit that an axis can hold, their bins, and what the title must add."""
    finite = np.isfinite(draws)
    size = abs(draws[finite]).max(initial=0)
    unit = 10 ** np.floor(np.log10(size)) if size > _LARGEST else 1
    values = np.where(finite, draws / unit, np.nan)
    low, high = (values[finite].min(), values[finite].max()) if finite.any() else (0, 0)
    margin = 0 if high > low else max(abs(low), 1) / 2
    remark = f", in units of {unit:.0e}" if unit > 1 else ""
    if not finite.all():
        remark += f" (not drawn: {count(int((~finite).sum()), 'infinite or undefined draw')})"
    return values, np.linspace(low - margin, high + margin, _BINS + 1), remark


def _forest(axes: Axes, table: pd.DataFrame, neutral: float | None) -> None:
    """`neutral` is the value of no effect. An end with no bound, or off any axis, gets an arrow."""
    places, floor = np.arange(len(table)), 0 if neutral == 1 else -np.inf
    ends = table[["lower", "upper"]].to_numpy()
    drawn = table.where((abs(table) < _LARGEST) & (table > floor + 1 / _LARGEST))
    bounded = drawn[["lower", "upper"]].notna().to_numpy()
    if neutral == 1:
        axes.set_xscale("log")
    if neutral is not None:
        axes.axvline(neutral, color=DATA, linewidth=0.8)
    axes.plot(ends[bounded], np.column_stack([places, places])[bounded], "|", color=MODEL)
    axes.plot(drawn["estimate"], places, "o", color=MODEL, markersize=5)
    axes.margins(x=0.05 if bounded.all() else 0.4)
    edges = axes.get_xlim()
    axes.hlines(places, *ends.clip(*edges).T, color=MODEL)
    beyond = ends[:, 0] < edges[0], ends[:, 1] > edges[1]
    for edge, arrow, is_open in zip(edges, "<>", beyond, strict=True):
        if is_open.any():
            axes.plot([edge] * is_open.sum(), places[is_open], arrow, color=MODEL, clip_on=False)
    axes.set(xlim=edges, ylim=(len(table) - 0.4, -0.6))
    axes.set_yticks(places, [literal(label) for label in table.index])
    if neutral == 1:
        style.plain_log_ticks(axes.xaxis)
    for place, (_, row) in enumerate(table.iterrows()):
        show = shown("effect", row)
        text = f"{show(row['estimate'])} ({span(row['lower'], row['upper'], show, floor)})"
        text = "undefined" if row.isna().all() else text
        axes.text(1.02, place, text, transform=axes.get_yaxis_transform(), va="center", fontsize=9)
