"""What the plots share."""

from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axis import Axis
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
MODEL, CENSORED, ALERT, DATA = "#0072b2", "#d98b00", "#c23b00", "#1c2530"
CHAINS = MODEL, CENSORED, "#009e73", "#cc79a7"
WIDTH = 8.0
_LONGEST_LABEL = 48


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


def spaced(size: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced positions, the first and last among them."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(int)
