"""The model's curve over the data's steps, censored rows kept in: a CDF, survival or incidence."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jagsflow.core.arrays import Floats, spaced
from jagsflow.core.errors import ModelError, count
from jagsflow.core.weights import row_of_copy
from jagsflow.data.censored import Censored
from jagsflow.model.draws import Draws
from jagsflow.model.specification import Specification
from jagsflow.report import wording
from jagsflow.report.plots import style
from jagsflow.report.plots.style import CENSORED, DATA, LEVELS, MODEL, literal
from jagsflow.results.averaging import model_name
from jagsflow.results.checks.nonparametric import Curve
from jagsflow.results.distribution import Distribution
from jagsflow.results.inference import Inference
from jagsflow.results.subsets import level_rows, subsets
from jagsflow.results.summary import summarise, told_apart
from jagsflow.results.tables.incidence import Causes, check_causes, incidence, with_most_predictors

_MOST_PANELS = 9  # three by three
_MOST_ROWS = 3000  # a sample of which gives the rows' mix to about 1%
_PARTS = 60  # rows that stand for those, with an error under 1% in a share
_POINTS = 80  # along the axis, enough for a smooth curve
_MOST_TICKS = 200  # more would merge into a bar
_ENOUGH_AT_RISK = 10  # one event then costs the curve a tenth at most


def cdf(fit: Inference, threshold: float | None, level: float) -> Figure:
    """The model's band over the Kaplan-Meier or Turnbull curve, overall and for each level."""
    spec, parts = fit.draws.spec, fit.drawn.spaced(style.BAND_DRAWS)
    every, grid = level_rows(spec), _grid(spec, threshold)
    titles = [f"{literal(k)}\n{count(spec.weights[at].sum(), 'row')}" for k, at in every.items()]
    figure = _panels(titles if len(every) > 1 else [""], spec, grid, "share at or below")
    for axes, rows in zip(figure.axes, every.values(), strict=False):
        window = spec.window_at(rows)
        if not (spec.all_censored and spec.one_sided):  # the band would be the prior's
            shares = np.hstack([_shares(_as_fitted(p, rows), grid, window) for p in parts])
            band = f"{model_name(fit, 'model')}, {wording.level(level)} band"
            style.band(axes, grid, summarise(shares, None, level), MODEL, band)
        curve = Curve.of(spec.response[rows], window=window, weights=spec.weights[rows])
        x, y, boxes = _steps(curve, grid)
        axes.plot(x, y, color=DATA, linewidth=1.3, label=f"data ({curve.method})")
        if len(boxes[0]):
            axes.bar(*boxes, align="edge", color=CENSORED, alpha=0.2, label="hidden by censoring")
        if threshold is not None:
            axes.axvline(threshold, **style.THRESHOLD)
        axes.set(ylim=(-0.02, 1.02), xscale="log" if spec.family.support.on_logs else "linear")
    style.legend(figure, left_out=len(every) - len(figure.axes), noun="level")
    return figure


def _panels(titles: list[str], spec: Specification, grid: Floats, share: str) -> Figure:
    """A panel for each of the first few titles, of a `share` against the response."""
    size = min(len(titles), _MOST_PANELS)
    columns = 2 if size == 4 else min(size, 3)
    rows = -(-size // columns)
    figure, panels = style.panels(rows, columns, 4 if size == 1 else 1 + 2.3 * rows, sharey=True)
    for axes in panels.flat[size:]:
        axes.remove()
    for place, (axes, title) in enumerate(zip(figure.axes, titles, strict=False)):
        axes.set_title(title, fontsize=9.5)
        axes.set(xlim=grid[[0, -1]], xlabel=style.value_label(spec))
        axes.set_ylabel("" if place % columns else share)
        axes.yaxis.set_major_formatter(style.PERCENT)
    return figure


def _grid(spec: Specification, threshold: float | None) -> Floats:
    ends = spec.response.lower, spec.response.upper, [np.nan if threshold is None else threshold]
    bounds = spec.family.support.to_working(np.concatenate(ends))
    low, high = (end(bounds[np.isfinite(bounds)]) for end in (np.min, np.max))
    margin = 0.1 * (high - low) or 1
    return spec.family.support.from_working(np.linspace(low - margin, high + margin, _POINTS))


def _as_fitted(draws: Draws, rows: np.ndarray) -> Distribution:
    """The values at `rows` in their own groups, since those are what the data show."""
    weights, rng = draws.spec.weights[rows], np.random.default_rng(0)
    copies = rng.choice(weights.sum(), min(weights.sum(), _MOST_ROWS), replace=False)
    sample = rows[row_of_copy(weights, copies)]
    p = draws.values(draws.spec.layout.rows[sample])
    eta = p.pop("eta")
    # Evenly spaced in rank, a few rows stand for all.
    parts = min(len(sample), _PARTS if draws.spec.layout.is_regression else 1)
    chosen = np.argsort(eta)[:, ((np.arange(parts) + 0.5) * len(sample) / parts).astype(int)]
    others = {k: np.take_along_axis(v, chosen, 1) if v.shape[1] > 1 else v for k, v in p.items()}
    centre = np.take_along_axis(eta, chosen, 1)
    shares = np.full(parts, 1 / parts)
    return Distribution.of(draws.spec.family, others | {"eta": centre}, 0 * centre, shares)


def _shares(values: Distribution, grid: Floats, window: Censored | None) -> Floats:
    """(point, draw), at or below each point."""
    support = values.family.support
    shares = np.array([values.probability(value) for value in support.to_working(grid)])
    if window is not None:  # the data show only the values that some row could have had
        ends = support.bounds(window.lower.min(keepdims=True), window.upper.max(keepdims=True))
        least, most = (values.probability(e) if np.isfinite(e) else e > 0 for e in np.ravel(ends))
        shares = np.clip((shares - least) / np.maximum(most * 1.0 - least, 1e-300), 0, 1)
    return shares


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
    grid = np.linspace(start, 1.02 * bounds[np.isfinite(bounds)].max(), _POINTS)
    heights = 4.4, 0.25 * (len(shown) + 1)
    figure, ((axes,), (under,)) = style.panels(2, 1, sum(heights), height_ratios=heights)
    parts = fit.drawn.spaced(style.BAND_DRAWS)
    by_level = spec.layout.is_regression or spec.bounded_by
    labels = [literal(s.label) if by_level else "model" for s, _ in chosen]
    for (subset, colour), label in zip(chosen, told_apart(labels), strict=True):
        if 1 in (subset.below, subset.above):
            axes.plot([], [], color=colour, label=f"{label}: all censored, so no curve")
        else:
            shares = np.hstack([_surviving(spec, subset.distribution(p), grid) for p in parts])
            style.band(axes, grid, summarise(shares, None, level), colour, label)
    methods = {_draw_data(axes, spec, rows, grid, colour): None for rows, colour in shown}

    of_whom = f", of those that reached {start:,.6g}" if start else ""
    axes.set(xlim=grid[[0, -1]], ylim=(0, 1.02), ylabel=f"share surviving{of_whom}")
    axes.set_xlabel(style.value_label(spec))
    axes.yaxis.set_major_formatter(style.PERCENT)
    _at_risk(under, axes, spec, shown)
    title = f"Curves: the {model_name(fit, 'model')}, with {wording.level(level)} bands. Steps: "
    title += f"{' or '.join(filter(None, methods))}{'' if shown is matched else ' for all rows'}"
    style.legend(figure, title, len(every) - len(chosen))
    return figure


def _at_risk(under: Axes, axes: Axes, spec: Specification, curves: list[tuple[Any, str]]) -> None:
    """At each tick, those that have entered and are known to have had no event before it."""
    first, last = axes.get_xlim()
    entry = np.zeros(len(spec.kept)) if spec.window is None else spec.window.lower
    for line, (rows, colour) in enumerate(curves):
        for time in (each for each in axes.get_xticks() if first <= each <= last):
            is_in = (entry[rows] <= time) & (time <= spec.response.lower[rows].clip(0))
            under.text(time, line, f"{spec.weights[rows] @ is_in:,}", color=colour, ha="center")
    under.set(xlim=(first, last), ylim=(len(curves) - 0.8, -0.8))
    under.set_title("Number at risk", loc="left", fontsize=9)
    under.set_axis_off()


def _start(spec: Specification, rows: np.ndarray) -> float:
    """With delayed entry, when enough have entered. Before that, one event can end the curve."""
    if spec.window is None:
        return 0
    rows = rows[np.argsort(spec.window.lower[rows])]
    place = min(_ENOUGH_AT_RISK - 1, spec.weights[rows].sum() // 4)
    return max(float(spec.window.lower[rows[row_of_copy(spec.weights[rows], place)]]), 0)


def _surviving(spec: Specification, values: Distribution, grid: Floats) -> Floats:
    """(time, draw), among those that the data could show."""
    times = np.maximum(grid, 1e-300)
    last = np.inf if spec.window is None else spec.window.upper.max()
    return 1 - _shares(values, times, Censored.unchecked(times[:1], np.array([last])))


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
    x, y, boxes = _steps(curve, grid)
    if np.isinf(curve.upper[-1]):  # the steps end with the follow-up
        x, y, boxes = x[:-3], y[:-3], boxes[:, :-1]
    left, height, width, bottom = boxes
    axes.plot(x, 1 - y, color=colour, linewidth=1, label="_steps")
    axes.bar(left, -height, width, 1 - bottom, align="edge", color=colour, ec=colour, alpha=0.35)
    if (values.exact | values.right).all():
        times = np.unique(values.lower[values.right])
        times = times[spaced(len(times), _MOST_TICKS)]
        passed = np.append(0, curve.mass.cumsum())[np.searchsorted(curve.upper, times, "right")]
        axes.plot(times, 1 - passed, "|", color=colour, markersize=6)
    return curve.method


def incidence_curves(fits: Causes, at: Any, level: float) -> Figure:
    """Each cause's, over its steps: a panel for all rows and each level, or each row of `at`."""
    specs = check_causes(fits)
    grid = np.linspace(0, specs[0].response.lower.max(), _POINTS // 2)
    places = subsets(with_most_predictors(specs), at).each
    bands = incidence(fits, grid, at, level).values.reshape(len(places), len(fits), len(grid), -1)
    titles = [literal(place.label) for place in places]
    figure = _panels(titles, specs[0], grid, "share who have had it first")
    for axes, place, own in zip(figure.axes, places, bands, strict=False):
        for name, band, colour in zip(fits, own, LEVELS, strict=False):
            style.band(axes, grid, band, colour, literal(name))
        if place.fitted is not None and len(place.fitted):
            times, steps = _aalen_johansen(specs, place.fitted)
            for step, colour in zip(steps, LEVELS, strict=False):
                axes.step(times, step, where="post", color=colour, linewidth=1)
    axes.set_ylim(bottom=0)
    title = f"Curves: the model, with {wording.level(level)} bands. Steps: Aalen-Johansen"
    style.legend(figure, title, len(places) - len(figure.axes), "level")
    return figure


def _aalen_johansen(specs: list[Specification], rows: np.ndarray) -> tuple[Floats, Floats]:
    """Times, and (cause, time): each fall in Kaplan-Meier's curve goes to its events' causes.

    See Aalen and Johansen (1978), Scandinavian Journal of Statistics 5:141.
    """
    spec, events = specs[0], np.array([each.response.exact[rows] for each in specs])
    times, weights = spec.response.lower[rows], spec.weights[rows]
    values = Censored(times, np.where(events.any(axis=0), times, np.inf))
    curve = Curve.of(values, 0, spec.window_at(rows), weights)
    place = np.searchsorted(curve.upper, times).clip(max=len(curve.mass) - 1)
    counts = np.array([np.bincount(place, own * weights, len(curve.mass)) for own in events])
    steps = (counts / np.maximum(counts.sum(axis=0), 1) * curve.mass).cumsum(axis=1)
    return np.minimum(curve.upper, times.max()), steps


def _steps(curve: Curve, grid: Floats) -> tuple[Floats, Floats, Floats]:
    """The x and y of steps where the data fix the curve, and bars where they only bound it."""
    kept = spaced(len(curve.mass), style.MOST_MARKS)
    top = curve.mass.cumsum()[kept]
    bottom = np.append(0, top[:-1])
    left, right = np.clip([curve.lower[kept], curve.upper[kept]], grid[0], grid[-1])
    gap, box = np.where(left < right, np.nan, left), left < right
    x = np.r_[grid[0], np.column_stack([left, gap, right]).ravel(), grid[-1]]
    y = np.r_[0, np.column_stack([bottom, top, top]).ravel(), 1]
    return x, y, np.array([left, top - bottom, right - left, bottom])[:, box]
