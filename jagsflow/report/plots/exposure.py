"""AIHA's decision chart: the probability of each exposure category."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from jagsflow.core.errors import count
from jagsflow.report.plots import style
from jagsflow.report.plots.style import literal
from jagsflow.report.wording import given, percent
from jagsflow.results.inference import Inference
from jagsflow.results.tables.estimates import in_data_units
from jagsflow.results.tables.exposure import CATEGORIES, exposure

_MOST_PANELS = 6  # which fill a page
_RANGES = "under 1%", "1% to 10%", "10% to 50%", "50% to 100%", "over 100%"
_COLOURS = "#0072b2", "#56b4e9", "#009e73", "#e6b800", "#c23b00"


def exposure_bars(fit: Inference, oel: Any, at: Any) -> Figure:
    """A panel for all fitted rows, or for each of `at`."""
    table, spec = exposure(fit, oel, at), fit.draws.spec
    every = list(dict.fromkeys(key[:-1] for key in table.keys))
    places = every[:_MOST_PANELS]
    figure, panels = style.panels(len(places), 1, 1.4 + 1.8 * len(places), sharex=True)
    for axes, place in zip(panels.flat, places, strict=True):
        chances = [table.row(*place, name)["estimate"] for name in CATEGORIES]
        bars = axes.bar(range(len(chances)), chances, color=_COLOURS, width=0.7)
        axes.bar_label(bars, [percent(chance) for chance in chances], padding=2, fontsize=10)
        axes.set(ylim=(0, 1.15), yticks=np.linspace(0, 1, 5), ylabel="probability")
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
        axes.grid(False, axis="x")
        axes.set_title(literal(place[0]) if place else "", loc="left", fontsize=10)
    labels = [f"{name}\n{shares}" for name, shares in zip(CATEGORIES, _RANGES, strict=True)]
    axes.set_xticks(range(len(labels)), labels)
    limit = literal(f"{given(in_data_units(oel, spec) or 0)} {spec.unit or ''}".strip())
    more = f" (not drawn: {count(len(every) - len(places), 'more row')})" * (every != places)
    axes.set_xlabel(f"the 95th percentile as a share of the exposure limit, {limit}{more}")
    return figure
