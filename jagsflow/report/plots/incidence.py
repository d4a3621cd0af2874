"""Each cause's cumulative incidence, over the steps of Aalen and Johansen (1978)."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from jagsflow.core.arrays import Floats
from jagsflow.data.censored import Censored
from jagsflow.model.specification import Specification
from jagsflow.report import wording
from jagsflow.report.plots import style
from jagsflow.results.checks.nonparametric import Curve
from jagsflow.results.subsets import subsets
from jagsflow.results.tables.incidence import Causes, check_causes, incidence, with_most_predictors

_POINTS = 40  # along the axis, enough for a smooth curve
_MOST_PANELS = 3  # side by side


def incidence_curves(fits: Causes, at: Any, level: float) -> Figure:
    """A panel for all rows and each level, or for each row of `at`."""
    specs = check_causes(fits)
    grid = np.linspace(0, specs[0].response.lower.max(), _POINTS)
    places = subsets(with_most_predictors(specs), at).each
    bands = incidence(fits, grid, at, level).values.reshape(len(places), len(fits), _POINTS, -1)
    figure, (panels,) = style.panels(1, min(len(places), _MOST_PANELS), 4.4, sharey=True)
    for axes, place, own in zip(panels, places, bands, strict=False):
        for name, band, colour in zip(fits, own, style.LEVELS, strict=False):
            axes.fill_between(grid, band[:, 1], band[:, 2], color=colour, alpha=0.2, linewidth=0)
            axes.plot(grid, band[:, 0], color=colour, label=style.literal(name))
        if place.fitted is not None and len(place.fitted):
            times, steps = aalen_johansen(specs, place.fitted)
            for step, colour in zip(steps, style.LEVELS, strict=False):
                axes.step(times, step, where="post", color=colour, linewidth=1)
        axes.set(xlim=grid[[0, -1]], xlabel=style.value_label(specs[0]))
        axes.set_title(style.literal(place.label), fontsize=9.5)
    panels[0].set(ylim=(0, None), ylabel="share who have had it first")
    panels[0].yaxis.set_major_formatter(ticker.PercentFormatter(1))
    title = f"Curves: the model, with {wording.level(level)} bands. Steps: Aalen-Johansen"
    style.legend(figure, title, len(places) - len(panels), "level")
    return figure


def aalen_johansen(specs: list[Specification], rows: np.ndarray) -> tuple[Floats, Floats]:
    """Times, and (cause, time): each fall in Kaplan-Meier's curve goes to its events' causes."""
    spec, events = specs[0], np.array([each.response.exact[rows] for each in specs])
    times, weights = spec.response.lower[rows], spec.weights[rows]
    values = Censored(times, np.where(events.any(axis=0), times, np.inf))
    curve = Curve.of(values, 0, None if spec.window is None else spec.window[rows], weights)
    place = np.searchsorted(curve.upper, times).clip(max=len(curve.mass) - 1)
    counts = np.array([np.bincount(place, own * weights, len(curve.mass)) for own in events])
    steps = (counts / np.maximum(counts.sum(axis=0), 1) * curve.mass).cumsum(axis=1)
    return np.minimum(curve.upper, times.max()), steps
