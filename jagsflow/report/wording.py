"""Numbers and names as people read them."""

import re
from typing import Any

import numpy as np

from jagsflow.core.weights import Weights, value_counts
from jagsflow.data.censored import Censored
from jagsflow.model.specification import Specification

VERDICTS = "above", "undecided", "below"
DOUBT = ", see caution"
_MOST_LIMITS = 8  # more are given as a range
_NAMES = {"gm": "geometric mean", "gsd": "geometric SD", "exceedance": "share over threshold"}
_NAMES |= {"restricted_mean": "restricted mean", "cure_share": "cured share"}

type Row = Any  # a mapping or a Series, by column


def is_percentile(quantity: str) -> bool:
    """Whether it is named as 'p95' is."""
    return bool(re.fullmatch(r"p[\d.e-]+", quantity))


def is_low(quantity: str) -> bool:
    """Whether it is a percentile whose lower limit is the one to quote."""
    return is_percentile(quantity) and float(quantity[1:]) < 50


def name(quantity: str) -> str:
    """'95th percentile' for 'p95'."""
    if not is_percentile(quantity):
        return _NAMES.get(quantity, quantity.replace("_", " "))
    teen = quantity[-2] == "1"
    ending = "th" if teen else {"1": "st", "2": "nd", "3": "rd"}.get(quantity[-1], "th")
    return f"{quantity[1:]}{ending} percentile"


def level(probability: float) -> str:
    """'95%' for 0.95."""
    return f"{100 * probability:.10g}%"


def limit(quantity: str, probability: float, side: str) -> str:
    """'95% upper limit, UCL95' for a mean, and '95% upper limit, UTL 95/90' for 'p90'."""
    letter, confidence = side[0].upper(), level(probability)[:-1]
    text = f"{confidence}% {side} limit"
    if is_percentile(quantity) and is_low(quantity) == (side == "lower"):
        coverage = max(float(quantity[1:]), 100 - float(quantity[1:]))
        return f"{text}, {letter}TL {confidence}/{coverage:.10g}"
    return f"{text}, {letter}CL{confidence}" if quantity == "mean" else text


def subject(spec: Specification) -> str:
    """What to call the response, which as two columns of bounds has no name."""
    return "the value" if spec.name.startswith("interval(") else spec.name


def limits(values: Censored, weights: Weights) -> str:
    """'<0.5 (3), <1 (2)': each limit, with its number of rows."""
    found = []
    for sign, ends, chosen in [("<", values.upper, values.left), (">", values.lower, values.right)]:
        distinct, rows = value_counts(ends[chosen], weights[chosen])
        if len(distinct) > _MOST_LIMITS:
            found += [f"{sign}{distinct[0]:.10g} to {sign}{distinct[-1]:.10g} ({rows.sum()})"]
        else:
            found += [f"{sign}{limit:.10g} ({n})" for limit, n in zip(distinct, rows, strict=True)]
    return ", ".join(found)


def number(value: float, digits: int = 3) -> str:
    """To `digits` significant digits, with an exponent only if very large or small."""
    if not np.isfinite(value):
        return "" if np.isnan(value) else "infinite" if value > 0 else "-infinite"
    if value == 0:
        return "0"
    text = f"{value:.{digits - 1}e}"
    exponent = int(text.partition("e")[2])
    return f"{float(text):,.{max(0, digits - 1 - exponent)}f}" if -6 < exponent < 9 else text


def given(value: float) -> str:
    """A number that the user gave, with no digit lost."""
    return f"{value:,.12g}"


def percent(share: float) -> str:
    """Never 0% or 100%, which no sample can show."""
    if np.isnan(share):
        return ""
    if not 0.001 <= share <= 0.999:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.0%}" if 0.1 <= share <= 0.9 else f"{share:.1%}"


def span(low: float, high: float, show: Any = number, floor: float = -np.inf) -> str:
    """'2 to 5', or 'at most 5' if `low` is the `floor`, or '5' if the ends read alike."""
    if show(low) == show(high):
        return show(low)
    if low <= floor:
        return "no bound" if np.isinf(high) else f"at most {show(high)}"
    return f"at least {show(low)}" if np.isinf(high) else f"{show(low)} to {show(high)}"


def shown(quantity: str, row: Row) -> Any:
    """What writes a row's numbers: to three digits, or enough to tell its interval's ends apart."""
    lower, upper = float(row["lower"]), float(row["upper"])  # which overflow without a warning
    size, width = max(abs(lower), abs(upper)), upper - lower
    digits = int(np.clip(np.log10(size / width) + 2.5, 3, 12)) if 0 < width < np.inf else 3
    return percent if quantity in ("exceedance", "cure_share") else lambda x: number(x, digits)
