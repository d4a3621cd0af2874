"""Numbers, names and the rows of tables as people read them."""

import re
from typing import Any

import numpy as np

from jagsflow.core.weights import Weights, value_counts
from jagsflow.data.censored import Censored
from jagsflow.model.specification import Specification
from jagsflow.results.tables.effects import FLOORS, TREND
from jagsflow.results.tables.estimates import MODEL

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


def row_label(part: str, label: Any) -> str:
    """A row's label in this `part` of its key."""
    if part == "time":
        return f"at {given(label)}"
    return name(label) if part == "quantity" else str(label)


def cells_of(table: str, label: Any, row: Row, probability: float, floor: float) -> dict[str, str]:
    """A row of the answer's `table` of this name. `floor` is the least possible value."""
    stated, plain = level(probability), percent if label == "exceedance" else number
    match table:
        case "verdicts" | "current_levels":
            slope = [row.get(each, np.nan) for each in ("slope", "slope_lower", "slope_upper")]
            return {
                "date": row.get("date", ""),
                name(row.get("quantity", "estimate")): number(row["estimate"]) or "unknown",
                **_limits(stated, row, number),
                "verdict": row["verdict"] and row["verdict"] + DOUBT * row["doubted"],
                "method": row["method"] * (row["method"] != MODEL),
                row.get("measure", ""): number(slope[0]),
                f"its {stated} interval": span(slope[1], slope[2]),
            }
        case "estimates":
            show, least = shown(label, row), {"exceedance": 0, "gsd": 1}.get(label, floor)
            method = {"method": row.get("method", "")}
            return _interval(stated, row, show, least) | _limits(stated, row, show) | method
        case "prediction_limit":
            return {f"{stated} UPL": number(row["limit"])}
        case "exposure" | "survival" | "incidence":
            return _interval(stated, row, "{:.2f}".format if label == "rho" else percent, 0)
        case "restricted_mean":
            return _interval(stated, row, shown("mean", row), 0)
        case "effects" | "contrasts":
            least, chance = FLOORS.get(row["measure"], -np.inf), percent(row["prob_increase"])
            show = "{:+.1f}%".format if row["measure"] == TREND else shown("effect", row)
            interval = _interval(stated, row, show, least)
            return {"measure": row["measure"], **interval, "P(increase)": chance}
        case "kaplan_meier":
            counted, least = ("{:.1%}".format, 0) if label == "exceedance" else (number, floor)
            free = span(row["least"], row["most"], counted, least)
            model = plain(row["model"]) or "unknown"
            return {"model": model, row["method"]: free, "": "disagree" * bool(row["disagrees"])}
        case "comparison":
            gap = f"{abs(row['elpd_diff']):.1f} +/- {row['dse']:.1f}"
            return {
                "score (elpd)": f"{row['elpd']:,.1f}",
                "behind the best": gap * bool(row["rank"]),
                "weight": f"{row['weight']:.0%}",
                "mean": number(row["mean"]) or "unknown",
                "UCL95": number(row["mean_ucl"]),
                "": row["verdict"],
            }
        case "sensitivity":
            return {
                f"{stated} upper limit": plain(row["ucl"]),
                "weaker prior": plain(row["ucl_weaker"]),
                "stronger prior": plain(row["ucl_stronger"]),
                "change": "" if np.isnan(row["ucl_change"]) else f"{row['ucl_change']:.1%}",
                "": "rests on the prior" * row["rests_on_prior"],
            }
    return {"value": f"{row['value']:,.1f}"}  # of the DIC


def _interval(stated: str, row: Row, show: Any, floor: float) -> dict[str, str]:
    unknown = np.isnan(row["estimate"])
    ends = span(row["lower"], row["upper"], show, floor if unknown else -np.inf)
    return {"estimate": "unknown" if unknown else show(row["estimate"]), f"{stated} interval": ends}


def _limits(stated: str, row: Row, show: Any) -> dict[str, str]:
    unknown = np.isnan(row["estimate"])
    return {
        f"{stated} lower limit": "" if unknown and row["lcl"] <= 0 else show(row["lcl"]),
        f"{stated} upper limit": "none" if unknown and np.isinf(row["ucl"]) else show(row["ucl"]),
        "P(over threshold)": percent(row.get("prob_above", np.nan)),
    }
