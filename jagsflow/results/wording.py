"""Numbers and tables as people read them."""

from typing import Any

import numpy as np
import pandas as pd

from jagsflow.model.specification import Specification
from jagsflow.results.subsets import OVERALL

NAMES = {
    "mean": "mean",
    "median": "median",
    "gm": "geometric mean",
    "gsd": "geometric SD",
    "p95": "95th percentile",
    "exceedance": "share over threshold",
}


def subject(spec: Specification) -> str:
    """What to call the response, which as two columns of bounds has no name."""
    return "the value" if spec.name.startswith("interval(") else spec.name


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


def digits_for(row: pd.Series) -> int:
    """Three, or as many as it takes to tell the interval's ends apart."""
    size, width = max(abs(row["lower"]), abs(row["upper"])), row["upper"] - row["lower"]
    return int(np.clip(np.log10(size / width) + 2.5, 3, 12)) if 0 < width < np.inf else 3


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


def shown(name: str, row: pd.Series) -> Any:
    """The function that writes the numbers of a row of estimates."""
    return percent if name == "exceedance" else lambda value: number(value, digits_for(row))


def split_key(key: Any) -> tuple[Any, str]:
    return key if isinstance(key, tuple) else (OVERALL, key)


def estimates_table(table: pd.DataFrame, floor: float) -> pd.DataFrame:
    def cells(key: Any, row: pd.Series) -> dict[str, str]:
        name = split_key(key)[1]
        show, unbounded = shown(name, row), np.isnan(row["estimate"]) and np.isinf(row["ucl"])
        least = floor if np.isnan(row["estimate"]) else -np.inf
        texts = {
            "estimate": show(row["estimate"]) or "unknown",
            "95% interval": span(row["lower"], row["upper"], show, least),
            "95% upper limit": "none" if unbounded else show(row["ucl"]),
        }
        if "prob_above" in row:
            texts["P(over threshold)"] = percent(row["prob_above"])
        return texts

    return _worded(table, cells)


def effects_table(table: pd.DataFrame) -> pd.DataFrame:
    def cells(_: Any, row: pd.Series) -> dict[str, str]:
        show = shown("effect", row)
        floor = {"ratio": 0, "percent a year": -100}.get(row["measure"], -np.inf)
        return {
            "measure": row["measure"],
            "estimate": show(row["estimate"]) or "unknown",
            "95% interval": span(row["lower"], row["upper"], show, floor),
            "P(increase)": percent(row["prob_increase"]),
        }

    return pd.DataFrame([cells(*item) for item in table.iterrows()], table.index.rename(None))


def agreement_table(table: pd.DataFrame, floor: float) -> pd.DataFrame:
    method = " or ".join(table["method"].unique())

    def cells(key: Any, row: pd.Series) -> dict[str, str]:
        share = split_key(key)[1] == "exceedance"
        counted = (lambda value: f"{value:.1%}") if share else number
        return {
            "model": (percent if share else number)(row["model"]) or "unknown",
            method: span(row["least"], row["most"], counted, 0 if share else floor),
            "": "disagree" if row["disagrees"] else "",
        }

    worded = _worded(table, cells)
    return worded if table["disagrees"].any() else worded.drop(columns="")


def comparison_table(table: pd.DataFrame) -> pd.DataFrame:
    def cells(row: pd.Series) -> dict[str, str]:
        behind = f"{abs(row['elpd_diff']):.1f} +/- {row['dse']:.1f}" if row["rank"] else ""
        return {
            "score (elpd)": f"{row['elpd']:,.1f}",
            "behind the best": behind,
            "mean": number(row["mean"]) or "unknown",
            "95% upper limit": number(row["mean_ucl"]),
            "": row["verdict"],
        }

    return pd.DataFrame([cells(row) for _, row in table.iterrows()], table.index.rename(None))


def _worded(table: pd.DataFrame, cells: Any) -> pd.DataFrame:
    worded = pd.DataFrame([cells(*item) for item in table.iterrows()], table.index)
    return worded.rename(index=NAMES, level=-1).rename_axis([None] * table.index.nlevels)
