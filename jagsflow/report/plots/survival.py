"""The model's survival curves over Kaplan-Meier's."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jagsflow.core.arrays import Floats, spaced
from jagsflow.core.errors import ModelError
from jagsflow.core.weights import row_of_copy
from jagsflow.data.censored import Censored
from jagsflow.model.specification import Specification
from jagsflow.report import wording
from jagsflow.report.plots import style
from jagsflow.report.plots.cdf import steps
from jagsflow.report.plots.style import DATA, LEVELS, literal
from jagsflow.results.checks.nonparametric import Curve
from jagsflow.results.distribution import Distribution
from jagsflow.results.inference import Inference
from jagsflow.results.subsets import subsets
from jagsflow.results.summary import told_apart

_MOST_TICKS = 200  # more would merge into a bar
_ENOUGH_AT_RISK = 10  # one event then costs the curve a tenth at most


def survival_curves(fit: Inference, at: Any, level: float) -> Figure:
    """For each level of the first factor, or for each row of `at`."""
    spec = fit.specification("The survival plot")
    if not spec.family.support.on_logs:
        raise ModelError("Survival curves need a family of times, such as the weibull.")
    every = subsets(spec, at).each
    if at is None and (factors := spec.design.level_columns):
        every = every[1 : 1 + len(spec.design.cells((factors[0],)))]
    chosen = list(zip(every, LEVELS, strict=False))
    matched = [(s.fitted, c) for s, c in chosen if s.fitted is not None and len(s.fitted)]
    shown = matched if len(matched) == len(chosen) else [(np.arange(len(spec.kept)), DATA)]

    start = max(_start(spec, rows) for rows, _ in shown)
    bounds = np.append(spec.response.lower, spec.response.upper)
    grid = np.linspace(start, 1.02 * bounds[np.isfinite(bounds)].max(), 80)
    figure, ((axes,),) = style.panels(1, 1, 4.6)
    parts = fit.drawn.spaced(style.BAND_DRAWS)
    labels = [
        literal(s.label) if spec.layout.is_regression or spec.bounded_by else "model"
        for s, _ in chosen
    ]
    for (subset, colour), label in zip(chosen, told_apart(labels), strict=True):
        if 1 in (subset.below, subset.above):
            axes.plot([], [], color=colour, label=f"{label}: nothing measured, so no curve")
        else:
            shares = np.hstack([_surviving(spec, subset.distribution(p), grid) for p in parts])
            style.band(axes, grid, shares, level, colour, label)
    methods = {_draw_data(axes, spec, rows, grid, colour): None for rows, colour in shown}

    of_whom = f", of those that reached {start:,.6g}" if start else ""
    axes.set(xlim=grid[[0, -1]], ylim=(0, 1.02), ylabel=f"share surviving{of_whom}")
    axes.set_xlabel(style.value_label(spec))
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    title = f"Curves: the {wording.model(fit)}, with {wording.level(level)} bands. Steps: "
    title += f"{' or '.join(filter(None, methods))}{'' if shown is matched else ' for all rows'}"
    style.legend(figure, title, len(every) - len(chosen))
    return figure


def _start(spec: Specification, rows: np.ndarray) -> float:
    """With delayed entry, when enough have entered. Before that, one event can end the curve."""
    if spec.window is None:
        return 0
    rows = rows[np.argsort(spec.window.lower[rows])]
    place = min(_ENOUGH_AT_RISK - 1, spec.weights[rows].sum() // 4)
    return max(float(spec.window.lower[rows[row_of_copy(spec.weights[rows], place)]]), 0)


def _surviving(spec: Specification, values: Distribution, grid: Floats) -> Floats:
    """(time, draw), among those that the data could show."""
    working = np.log(np.maximum(grid, 1e-300))
    shares = np.array([values.probability(each, above=True) for each in working])
    last = np.inf if spec.window is None else spec.window.upper.max()
    unseen = values.probability(np.log(last), above=True) if np.isfinite(last) else 0
    return np.clip((shares - unseen) / np.maximum(shares[0] - unseen, 1e-300), 0, 1)


def _draw_data(axes: Axes, spec: Specification, rows: np.ndarray, grid: Floats, colour: str) -> str:
    """Steps, with a tick for each censored time, and boxes where they are only bounded."""
    values, window, weights = spec.response[rows], None, spec.weights[rows]
    if spec.window is not None:
        later = np.where(values.right, values.lower, values.upper) > grid[0]
        values, window, weights = values[later], spec.window[rows][later], weights[later]
        values = Censored.unchecked(np.maximum(values.lower, grid[0]), values.upper)
        window = Censored.unchecked(np.maximum(window.lower, grid[0]), window.upper)
    if not len(values):
        return ""
    curve = Curve.of(values, 0, window, weights)
    x, y, (left, height, width, bottom) = steps(curve, grid)
    if np.isinf(curve.upper[-1]):  # the steps end with the follow-up
        x, y = x[:-3], y[:-3]
        left, height, width, bottom = left[:-1], height[:-1], width[:-1], bottom[:-1]
    axes.plot(x, 1 - y, color=colour, linewidth=1, label="_steps")
    axes.bar(left, -height, width, 1 - bottom, align="edge", color=colour, ec=colour, alpha=0.35)
    if (values.exact | values.right).all():
        times = np.unique(values.lower[values.right])
        times = times[spaced(len(times), _MOST_TICKS)]
        passed = np.append(0, curve.mass.cumsum())[np.searchsorted(curve.upper, times, "right")]
        axes.plot(times, 1 - passed, "|", color=colour, markersize=6)
    return curve.method
