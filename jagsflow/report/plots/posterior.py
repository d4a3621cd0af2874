"""The posterior alone, without the data: intervals, exposure categories and the chains."""

from itertools import cycle
from typing import Any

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
from jagsflow.results.inference import Inference
from jagsflow.results.quantities import in_data_units
from jagsflow.results.tables.effects import TREND, effects
from jagsflow.results.tables.exposure import CATEGORIES, exposure

_MOST_INTERVALS = 40  # in a panel, which then fills a page
_MOST_TRACES = 8  # likewise
_MOST_PANELS = 6  # of exposure categories, likewise
_MOST_POINTS = 400  # of a chain, about one for each dot across
_LARGEST = 1e100  # past which an axis's own arithmetic may overflow
_RANGES = "under 1%", "1% to 10%", "10% to 50%", "50% to 100%", "over 100%"  # of the categories
_COLOURS = "#0072b2", "#56b4e9", "#009e73", "#e6b800", "#c23b00"


@np.errstate(over="ignore")  # a ratio too large to hold gets an arrow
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
        named = next((each for each in found["measure"] if each.endswith(" ratio")), scale)
        forests[f"Effects, each as a {named}"] = table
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


def exposure_bars(fit: Inference, oel: Any, at: Any) -> Figure:
    """AIHA's decision chart, with a panel for all fitted rows, or for each of `at`."""
    table, spec = exposure(fit, oel, at), fit.draws.spec
    every = list(dict.fromkeys(key[:-1] for key in table.keys))
    places = every[:_MOST_PANELS]
    figure, panels = style.panels(len(places), 1, 1.4 + 1.8 * len(places), sharex=True)
    for axes, place in zip(panels.flat, places, strict=True):
        chances = [table.row(*place, name)["estimate"] for name in CATEGORIES]
        bars = axes.bar(range(len(chances)), chances, color=_COLOURS, width=0.7)
        axes.bar_label(bars, [*map(wording.percent, chances)], padding=2, fontsize=10)
        axes.set(ylim=(0, 1.15), yticks=np.linspace(0, 1, 5), ylabel="probability")
        axes.yaxis.set_major_formatter(style.PERCENT)
        axes.grid(False, axis="x")
        axes.set_title(literal(place[0]) if place else "", loc="left", fontsize=10)
    labels = [f"{name}\n{shares}" for name, shares in zip(CATEGORIES, _RANGES, strict=True)]
    axes.set_xticks(range(len(labels)), labels)
    limit = literal(f"{wording.given(in_data_units(oel, spec) or 0)} {spec.unit or ''}".strip())
    more = f" (not drawn: {count(len(every) - len(places), 'more row')})" * (every != places)
    axes.set_xlabel(f"the 95th percentile as a share of the exposure limit, {limit}{more}")
    return figure


def trace(fit: Inference) -> Figure:
    """Each chain's path. Parameters that have not converged come first."""
    (names, draws), found = elements(fit.run.posterior), fit.run.diagnostics
    constant = is_constant(draws, (1, 2))
    chosen = np.lexsort((constant, ~found.failing))[:_MOST_TRACES]
    figure, panels = style.panels(len(chosen), 1, 0.6 + 1.05 * len(chosen), sharex=True)
    points = spaced(draws.shape[2], _MOST_POINTS)
    for axes, k in zip(panels.flat, chosen, strict=True):
        values, remark = _drawable(draws[k])
        for chain, colour in zip(values, cycle(CHAINS)):
            axes.plot(points + 1, chain[points], color=colour, linewidth=0.5, alpha=0.8)
        axes.set_title(literal(names[k]) + remark, loc="left", fontsize=9.5)
        axes.set_title("" if constant[k] else f"R-hat {found.r_hat[k]:.3f}", loc="right", size=9)
    some = f" ({len(chosen)} of {len(names):,} parameters)" if len(chosen) < len(names) else ""
    axes.set(xlim=(0, draws.shape[2]), xlabel=f"draw, one colour a chain{some}")
    return figure


def _drawable(draws: Floats) -> tuple[Floats, str]:
    """The draws in a unit that an axis can hold, and what the title must add."""
    finite = np.isfinite(draws)
    size = abs(draws[finite]).max(initial=0)
    unit = 10 ** np.floor(np.log10(size)) if size > _LARGEST else 1
    remark = f", in units of {unit:.0e}" if unit > 1 else ""
    if not finite.all():
        remark += f" (not drawn: {count(int((~finite).sum()), 'infinite or undefined draw')})"
    return np.where(finite, draws / unit, np.nan), remark


def _forest(axes: Axes, table: pd.DataFrame, neutral: float | None) -> None:
    """`neutral` is the value of no effect. An end with no bound, or off any axis, gets an arrow."""
    places, floor = np.arange(len(table)), 0 if neutral == 1 else -np.inf
    ends = table[["lower", "upper"]].to_numpy()
    drawn = table.where((abs(table) < _LARGEST) & (table > floor + 1 / _LARGEST))
    axes.set_xscale("log" if neutral == 1 else "linear")
    if neutral is not None:
        axes.axvline(neutral, color=DATA, linewidth=0.8)
    axes.plot(drawn[["lower", "upper"]].to_numpy(), places, "|", color=MODEL)
    axes.plot(drawn["estimate"], places, "o", color=MODEL, markersize=5)
    axes.margins(x=0.4 if drawn.isna().any(axis=None) else 0.05)
    edges = axes.get_xlim()
    axes.hlines(places, *ends.clip(*edges).T, color=MODEL)
    beyond = ends[:, 0] < edges[0], ends[:, 1] > edges[1]
    for edge, arrow, is_open in zip(edges, "<>", beyond, strict=True):
        if is_open.any():
            axes.plot([edge] * is_open.sum(), places[is_open], arrow, color=MODEL, clip_on=False)
    axes.set(xlim=edges, ylim=(len(table) - 0.4, -0.6))
    axes.set_yticks(places, [literal(label) for label in table.index])
    for place, (_, row) in enumerate(table.iterrows()):
        show = wording.shown("effect", row)
        text = f"{show(row['estimate'])} ({wording.span(row['lower'], row['upper'], show, floor)})"
        text = "undefined" if row.isna().all() else text
        axes.text(1.02, place, text, transform=axes.get_yaxis_transform(), va="center", fontsize=9)
