"""What the plots share."""

import base64
import warnings
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import rc_context, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import count
from jagsflow.data.censored import Censored
from jagsflow.model.specification import Specification
from jagsflow.report import wording

# Okabe and Ito's colours, which colour-blind readers can tell apart.
MODEL, CENSORED, ALERT, DATA = "#0072b2", "#d98b00", "#c23b00", "#1c2530"
CHAINS = MODEL, CENSORED, "#009e73", "#cc79a7"
LEVELS = *CHAINS, "#56b4e9", "#8a5a44"
WIDTH = 8.0  # in inches, as the page shows it
_LONGEST_LABEL = 48  # letters, past which a label would squeeze the axes
BAND_DRAWS = 400  # a band's edges are then steady to about 3% of its width
MOST_MARKS = 600  # more could not be told apart, and would swell the page
_EVENTS = "events", "events before a time", "censored", "events in an interval"
_KINDS = "measured", "below this limit", "above this limit", "in this range"
THRESHOLD: dict[str, Any] = {"color": ALERT, "linestyle": "--", "lw": 1.2, "label": "threshold"}
PERCENT = "{x:.0%}"  # the ticks of a share
_LEGEND_WIDTH, _HANDLE_WIDTH = 125, 8  # in letters


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """So that a notebook shows it even if pyplot was never imported."""
        image = BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def picture(figure: Figure) -> str:
    """The figure as a data URL. Its text stays text, so the browser's fonts cover any script."""
    image = BytesIO()
    repeatable = {"svg.fonttype": "none", "svg.hashsalt": "jagsflow"}
    with rc_context(repeatable), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        if engine := figure.get_layout_engine():  # or savefig would draw it all once more first
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def panels(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, np.ndarray]:
    """A figure and its grid of axes. The `options` are those of `subplots`."""
    figure = _Figure(figsize=(WIDTH, height), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, **options)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e6e9ed", linewidth=0.6)
        axes.set_axisbelow(True)
        axes.tick_params(labelsize=9)
    return figure, grid


def band(axes: Axes, x: Any, figures: Floats, colour: str, label: str) -> None:
    """A curve in its band. `figures` has a row for each x: the estimate, then the interval."""
    axes.plot(x, figures[:, 0], color=colour, linewidth=1.8, label=label)
    axes.fill_between(x, *figures[:, 1:3].T, color=colour, alpha=0.18, linewidth=0)


def marks(axes: Axes, x: Any, values: Censored, colour: Any = None, survival: bool = False) -> None:
    """A measured row is a dot, and a censored one an open triangle that points towards its value.

    The legend shows the marks of any one `colour` in black, since they stand for all colours.
    """
    names = _EVENTS if survival else _KINDS
    hollow: dict[str, Any] = {"color": colour or CENSORED, "mfc": "none", "markersize": 5.5}
    dot: dict[str, Any] = {"color": colour or DATA, "marker": "o", "markersize": 4}
    for rows, y, look, label in [
        (values.exact, values.lower, dot, names[0]),
        (values.left, values.upper, hollow | {"marker": "v"}, names[1]),
        (values.right, values.lower, hollow | {"marker": "^"}, names[2]),
    ]:
        if rows.any():
            axes.plot(x[rows], y[rows], linestyle="", label=label, alpha=0.8, **look)
        if rows.any() and colour:  # the legend keeps the last entry of each label
            axes.plot([], [], linestyle="", label=label, **look)[0].set_color(DATA)
    if (rows := values.interval).any():
        ends = values.lower[rows], values.upper[rows]
        axes.vlines(x[rows], *ends, colour or CENSORED, alpha=0.6, label=names[3])


def legend(figure: Figure, title: str = "", left_out: int = 0, noun: str = "curve") -> None:
    """One for all panels, under them. Its title says how many curves or levels are `left_out`."""
    entries: dict[Any, Any] = {}
    for axes in figure.axes:
        entries |= dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    widths = [len(label) + _HANDLE_WIDTH for label in entries]
    columns = len(entries) if sum(widths) <= _LEGEND_WIDTH else _LEGEND_WIDTH // max(widths) or 1
    missing = f"Not drawn: {count(left_out, f'more {noun}')}" if left_out > 0 else ""
    look: dict[str, Any] = {"frameon": False, "fontsize": 9, "title_fontsize": 9, "ncols": columns}
    look |= {"loc": "outside lower center", "title": ". ".join(filter(None, [title, missing]))}
    figure.legend(entries.values(), entries, columnspacing=1.4, **look)


def value_label(spec: Specification) -> str:
    """The response's name and unit, for an axis."""
    name = wording.subject(spec)
    return literal(f"{name} ({spec.unit})" if spec.unit and spec.unit not in name else name)


def literal(label: object) -> str:
    """A label that matplotlib draws as it is, not as mathematics."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    text = text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"
    return text.replace("$", r"\$")


def plain_log_ticks(axis: Axis, most: int) -> None:
    """0.5, 1, 2 in place of powers of ten. Call it once the limits are set."""
    decades = np.ptp(np.log10(axis.get_view_interval()))
    if decades < 1:
        axis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10]))
    else:
        steps = (1, 2, 5) if 3 * decades < most else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=most))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
    axis.set_minor_locator(ticker.NullLocator())
