"""The model against the data, with the censored rows kept in."""

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import betaincinv

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import count
from jagsflow.data.censored import Censored
from jagsflow.model.parameters import typical_values
from jagsflow.model.specification import Specification
from jagsflow.results.draws import Draws
from jagsflow.results.nonparametric import Curve
from jagsflow.results.one_sided import at_the_edge
from jagsflow.results.plots import style
from jagsflow.results.plots.style import ALERT, CENSORED, DATA, MODEL, literal, spaced
from jagsflow.results.population import Population
from jagsflow.results.subsets import level_rows, take_rows
from jagsflow.results.wording import subject

_MOST_PANELS = 9
_MOST_DRAWS = 400
_MOST_ROWS = 3000
_MOST_MARKS = 600
_PARTS = 60


def cdf(draws: Draws, threshold: float | None) -> Figure:
    """The model's band over the Kaplan-Meier or Turnbull curve, overall and for each level."""
    spec, draws = draws.spec, draws[spaced(len(draws), _MOST_DRAWS)]
    every, grid = level_rows(spec), _grid(spec, threshold)
    subsets = dict(list(every.items())[:_MOST_PANELS])
    columns = 2 if len(subsets) == 4 else min(len(subsets), 3)
    rows = -(-len(subsets) // columns)
    height = 4 if len(subsets) == 1 else 1 + 2.3 * rows
    figure, panels = style.panels(rows, columns, height, sharey=True)
    for axes, (label, positions) in zip(panels.flat, subsets.items(), strict=False):
        _draw_model(axes, _as_fitted(draws, positions), grid)
        _draw_data(axes, spec.response[positions], grid)
        if threshold is not None:
            axes.axvline(threshold, color=ALERT, linestyle="--", linewidth=1.2, label="threshold")
        axes.set(xlim=grid[[0, -1]], ylim=(-0.02, 1.02))
        axes.set_xlabel(_value_label(spec))
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
        if spec.family.positive:
            axes.set_xscale("log")
            style.plain_log_ticks(axes.xaxis, 10 if columns == 1 else 6)
        if len(subsets) > 1:
            axes.set_title(f"{literal(label)}\n{count(len(positions), 'row')}", fontsize=9.5)
    for axes in panels[:, 0]:
        axes.set_ylabel("share at or below")
    for axes in panels.flat[len(subsets) :]:
        axes.remove()
    left_out = len(every) - len(subsets)
    _legend(figure, f"Not drawn: {count(left_out, 'more level')}" if left_out else None)
    return figure


def qq(draws: Draws) -> Figure:
    """Each row against the model's quantile at its rank, which counts the censored rows too."""
    spec, family = draws.spec, draws.spec.family
    # Left where the prior puts it, a wholly censored level would stretch the axis by decades.
    edge = spec.design.has_predictors and spec.one_sided
    eta, spread = _typical_fit(at_the_edge(draws) if edge else draws)
    # With predictors, rows are compared as residuals: ratios to, or differences from, the fit.
    centre = eta + family.residual.quantile(0.5, spread) if spec.design.has_predictors else 0 * eta
    lower, upper = (
        family.to_working(b) - centre for b in (spec.response.lower, spec.response.upper)
    )
    values = Censored(lower, upper)

    def expected(rank: Floats) -> Floats:
        return family.from_working(eta[0] - centre[0] + family.residual.quantile(rank, spread))

    figure, ((axes,),) = style.panels(1, 1, 4.4)
    size = len(values)
    order = _with_tails(size) + 1
    line = expected((order - 0.5) / size)
    band = [expected(betaincinv(order, size + 1 - order, p)) for p in (0.025, 0.975)]
    axes.fill_between(line, *band, color=MODEL, alpha=0.15, linewidth=0, label="95% range")
    axes.plot(line, line, color=MODEL, label=f"{family.name} model")

    x, low, high = expected(_ranks(values)), family.from_working(lower), family.from_working(upper)
    open_mark = {"color": CENSORED, "markerfacecolor": "none"}
    for rows, y, look, label in [
        (values.left, high, open_mark | {"marker": "v"}, "below this limit"),
        (values.right, low, open_mark | {"marker": "^"}, "above this limit"),
        (values.exact, low, {"color": DATA, "marker": "o"}, "measured"),
    ]:
        if len(marks := _some(x, rows)):
            axes.plot(x[marks], y[marks], linestyle="", markersize=4.5, label=label, **look)
    if len(marks := _some(x, values.interval)):
        axes.vlines(x[marks], low[marks], high[marks], CENSORED, alpha=0.6, label="in this range")

    if family.positive:
        axes.set(xscale="log", yscale="log")
        style.plain_log_ticks(axes.xaxis, 10)
        style.plain_log_ticks(axes.yaxis, 10)
    relative = f"{literal(subject(spec))} {'/' if family.positive else '-'} its fitted median"
    axes.set_ylabel(relative if spec.design.has_predictors else _value_label(spec))
    axes.set_xlabel("what the model expects at that rank")
    _legend(figure)
    return figure


def _grid(spec: Specification, threshold: float | None) -> Floats:
    bounds = spec.family.to_working(
        np.concatenate(
            [spec.response.lower, spec.response.upper, [np.nan if threshold is None else threshold]]
        )
    )
    low, high = (end(bounds[np.isfinite(bounds)]) for end in (np.min, np.max))
    margin = 0.1 * (high - low) or 1
    return spec.family.from_working(np.linspace(low - margin, high + margin, 80))


def _as_fitted(draws: Draws, rows: np.ndarray) -> Population:
    """The values at `rows` in their own groups, since those are what the data show."""
    rng = np.random.default_rng(0)
    sample = rng.choice(rows, min(len(rows), _MOST_ROWS), replace=False)
    eta = np.sort(draws.eta(take_rows(draws.spec.design.matrices, sample), rng))
    parts = np.array_split(eta, min(len(sample), _PARTS if np.ptp(eta[0]) else 1), axis=1)
    centre = np.column_stack([part.mean(axis=1) for part in parts])
    share = np.array([part.shape[1] for part in parts]) / len(sample)
    return Population(draws.spec.family, draws.spread, centre, np.zeros_like(centre), share)


def _draw_model(axes: Axes, population: Population, grid: Floats) -> None:
    shares = [population.probability(value) for value in population.family.to_working(grid)]
    middle, low, high = np.quantile(shares, [0.5, 0.025, 0.975], axis=1)
    axes.plot(grid, middle, color=MODEL, label=f"{population.family.name} model")
    axes.fill_between(grid, low, high, color=MODEL, alpha=0.18, linewidth=0, label="95% band")


def _draw_data(axes: Axes, values: Censored, grid: Floats) -> None:
    """Steps where the data fix the curve, and boxes where they only bound it."""
    curve = Curve.of(values)
    kept = spaced(len(curve.mass), _MOST_MARKS)
    top = curve.mass.cumsum()[kept]
    bottom = np.append(0, top[:-1])
    left, right = np.clip([curve.lower[kept], curve.upper[kept]], grid[0], grid[-1])
    gap = np.where(left < right, np.nan, left)
    x = [grid[0], *np.column_stack([left, gap, right]).ravel(), grid[-1]]
    y = [0, *np.column_stack([bottom, top, top]).ravel(), 1]
    axes.plot(x, y, color=DATA, linewidth=1.3, label=f"data ({curve.method})")
    if (box := left < right).any():
        sizes = left[box], (top - bottom)[box], (right - left)[box], bottom[box]
        axes.bar(*sizes, align="edge", color=CENSORED, alpha=0.2, label="hidden by censoring")


def _typical_fit(draws: Draws) -> tuple[Floats, float]:
    """Eta and the spread. Groups need one whole draw: their average effects fit too closely."""
    matrices = draws.spec.design.matrices
    if not matrices.groups:
        eta = matrices.x @ np.median(draws.beta, axis=0) + matrices.offset
        return eta, float(np.median(draws.spread))
    middle = draws[np.argsort(draws.spread[:, 0])[[len(draws) // 2]]]
    return middle.eta(matrices, np.random.default_rng(0))[0], middle.spread.item()


def _ranks(values: Censored) -> Floats:
    """Plotting positions: rows that share a range of ranks are spread evenly over it."""
    curve = Curve.of(values)
    rows = pd.DataFrame({"before": curve.before, "through": curve.through})
    rows["value"] = typical_values(values.lower, values.upper)
    alike = rows.groupby(["before", "through"])["value"]
    within = ((alike.rank(method="first") - 0.5) / alike.transform("size")).to_numpy()
    edge = 0.5 / len(values)
    return np.clip(curve.before + within * (curve.through - curve.before), edge, 1 - edge)


def _with_tails(size: int) -> np.ndarray:
    """Positions thinned in the middle only, since outliers are what the plot is for."""
    tail = np.arange(min(size, 50))
    return np.unique(np.concatenate([tail, spaced(size, _MOST_MARKS), size - 1 - tail]))


def _some(x: Floats, rows: np.ndarray) -> np.ndarray:
    return np.flatnonzero(rows)[np.argsort(x[rows])][_with_tails(rows.sum())]


def _value_label(spec: Specification) -> str:
    name = subject(spec)
    return literal(f"{name} ({spec.unit})" if spec.unit and spec.unit not in name else name)


def _legend(figure: Figure, title: str | None = None) -> None:
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    columns = len(entries) if len(entries) <= 5 else 3
    look = {"frameon": False, "fontsize": 9, "ncols": columns, "columnspacing": 1.4}
    figure.legend(entries.values(), entries, loc="outside lower center", title=title, **look)
