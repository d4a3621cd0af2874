"""What the plots share."""

from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from jagsflow.core.arrays import Floats, quantiles

# Okabe and Ito's colours, which colour-blind readers can tell apart.
MODEL, CENSORED, ALERT, DATA = "#0072b2", "#d98b00", "#c23b00", "#1c2530"
CHAINS = MODEL, CENSORED, "#009e73", "#cc79a7"
LEVELS = *CHAINS, "#56b4e9", "#8a5a44"
WIDTH = 8.0
_LONGEST_LABEL = 48
_LEGEND_WIDTH = 125  # in letters


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """So that a notebook shows it even if pyplot was never imported."""
        image = BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def panels(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, np.ndarray]:
    figure = _Figure(figsize=(WIDTH, height), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, **options)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e6e9ed", linewidth=0.6)
        axes.set_axisbelow(True)
        axes.tick_params(labelsize=9)
    return figure, grid


def band(axes: Axes, x: Any, draws: Floats, level: float, colour: str, label: str) -> None:
    """The median and the interval of `draws`, which has a row for each x."""
    middle, low, high = quantiles(draws, [0.5, (1 - level) / 2, (1 + level) / 2]).T
    axes.plot(x, middle, color=colour, linewidth=1.8, label=label)
    axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)


def legend(figure: Figure, title: str | None = None) -> None:
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    widths = [len(label) + 8 for label in entries]
    columns = len(entries) if sum(widths) <= _LEGEND_WIDTH else _LEGEND_WIDTH // max(widths) or 1
    look: dict[str, Any] = {
        "frameon": False,
        "fontsize": 9,
        "title_fontsize": 9,
        "columnspacing": 1.4,
    }
    look |= {"loc": "outside lower center", "ncols": columns}
    figure.legend(entries.values(), entries, title=title, **look)


def literal(label: object) -> str:
    """A label that matplotlib draws as it is, not as mathematics."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    text = text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"
    return text.replace("$", r"\$")


def plain_log_ticks(axis: Axis, most: int = 8) -> None:
    """0.5, 1, 2 in place of powers of ten. Call it once the limits are set."""
    decades = np.ptp(np.log10(axis.get_view_interval()))
    if decades < 1:
        axis.set_major_locator(ticker.MaxNLocator(most - 2))
    else:
        steps = (1, 2, 5) if 3 * decades < most else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=most))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
    axis.set_minor_locator(ticker.NullLocator())
