"""The model against the data, with the censored rows kept in."""

import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from jagsflow.core.arrays import Floats, spaced
from jagsflow.core.errors import count
from jagsflow.core.weights import row_of_copy
from jagsflow.data.censored import Censored
from jagsflow.model.draws import Draws
from jagsflow.model.specification import Specification
from jagsflow.report import wording
from jagsflow.report.plots import style
from jagsflow.report.plots.style import ALERT, CENSORED, DATA, MODEL, literal
from jagsflow.results.checks.nonparametric import Curve
from jagsflow.results.distribution import Distribution
from jagsflow.results.inference import Inference
from jagsflow.results.subsets import level_rows

_MOST_PANELS = 9  # three by three
_MOST_ROWS = 3000  # a sample of which gives the rows' mix to about 1%
_PARTS = 60  # rows that stand for those, with an error under 1% in a share
_POINTS = 80  # along the axis, enough for a smooth curve


def cdf(fit: Inference, threshold: float | None, level: float) -> Figure:
    """The model's band over the Kaplan-Meier or Turnbull curve, overall and for each level."""
    spec, parts = fit.draws.spec, fit.drawn.spaced(style.BAND_DRAWS)
    every, grid = level_rows(spec), _grid(spec, threshold)
    subsets = dict(list(every.items())[:_MOST_PANELS])
    columns = 2 if len(subsets) == 4 else min(len(subsets), 3)
    rows = -(-len(subsets) // columns)
    height = 4 if len(subsets) == 1 else 1 + 2.3 * rows
    figure, panels = style.panels(rows, columns, height, sharey=True)
    for axes, (label, positions) in zip(panels.flat, subsets.items(), strict=False):
        window = None if spec.window is None else spec.window[positions]
        if not (spec.all_censored and spec.one_sided):  # the band would be the prior's
            shares = np.hstack([_shares(_as_fitted(p, positions), grid, window) for p in parts])
            band = f"{wording.model(fit)}, {wording.level(level)} band"
            style.band(axes, grid, shares, level, MODEL, band)
        weights = spec.weights[positions]
        curve = Curve.of(spec.response[positions], window=window, weights=weights)
        x, y, boxes = steps(curve, grid)
        axes.plot(x, y, color=DATA, linewidth=1.3, label=f"data ({curve.method})")
        if len(boxes[0]):
            axes.bar(*boxes, align="edge", color=CENSORED, alpha=0.2, label="hidden by censoring")
        if threshold is not None:
            axes.axvline(threshold, color=ALERT, linestyle="--", linewidth=1.2, label="threshold")
        axes.set(xlim=grid[[0, -1]], ylim=(-0.02, 1.02), xlabel=style.value_label(spec))
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
        if spec.family.support.on_logs:
            axes.set_xscale("log")
            style.plain_log_ticks(axes.xaxis, 10 if columns == 1 else 6)
        if len(subsets) > 1:
            axes.set_title(f"{literal(label)}\n{count(weights.sum(), 'row')}", fontsize=9.5)
    for axes in panels[:, 0]:
        axes.set_ylabel("share at or below")
    for axes in panels.flat[len(subsets) :]:
        axes.remove()
    style.legend(figure, left_out=len(every) - len(subsets), noun="level")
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
    return Distribution.of(
        draws.spec.family, others | {"eta": centre}, 0 * centre, np.full(parts, 1 / parts)
    )


def _shares(values: Distribution, grid: Floats, window: Censored | None) -> Floats:
    """(point, draw), at or below each point."""
    support = values.family.support
    shares = np.array([values.probability(value) for value in support.to_working(grid)])
    if window is not None:  # the data show only the values that some row could have had
        ends = support.bounds(window.lower.min(keepdims=True), window.upper.max(keepdims=True))
        least, most = (values.probability(e) if np.isfinite(e) else e > 0 for e in np.ravel(ends))
        shares = np.clip((shares - least) / np.maximum(most * 1.0 - least, 1e-300), 0, 1)
    return shares


def steps(curve: Curve, grid: Floats) -> tuple[Floats, Floats, tuple[Floats, ...]]:
    """The x and y of steps where the data fix the curve, and bars where they only bound it."""
    kept = spaced(len(curve.mass), style.MOST_MARKS)
    top = curve.mass.cumsum()[kept]
    bottom = np.append(0, top[:-1])
    left, right = np.clip([curve.lower[kept], curve.upper[kept]], grid[0], grid[-1])
    gap, box = np.where(left < right, np.nan, left), left < right
    x = np.r_[grid[0], np.column_stack([left, gap, right]).ravel(), grid[-1]]
    y = np.r_[0, np.column_stack([bottom, top, top]).ravel(), 1]
    return x, y, (left[box], (top - bottom)[box], (right - left)[box], bottom[box])
