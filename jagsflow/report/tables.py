"""Tables as people read them: rounded, with intervals in words."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.core.errors import count
from jagsflow.posterior.inference import Inference
from jagsflow.posterior.summary import parameter_summary
from jagsflow.posterior.table import Table
from jagsflow.report import wording
from jagsflow.report.answer import Answer
from jagsflow.report.wording import number, percent, shown, span
from jagsflow.results.effects import FLOORS

type Cells = Callable[[Any, dict[str, Any]], dict[str, str]]

_MOST_PARAMETERS = 60


def worded_tables(answer: Answer) -> dict[str, pd.DataFrame]:
    floor, level = answer.spec.family.support.floor, wording.level(answer.question.level)
    cells = {
        "estimates": _estimates(floor, level, answer.spec.is_survival),
        "effects": effect_cells(level),
        "kaplan_meier": _agreement(floor, answer.kaplan_meier),
        "comparison": _comparison,
    }
    return {name: worded(table, cells[name]) for name, table in answer.tables().items()}


def worded(table: Table, cells: Cells) -> pd.DataFrame:
    """Columns that are blank in every row are left out."""
    rows = [cells(key[-1], row) for key, row in zip(table.keys, table.rows(), strict=True)]
    found = pd.DataFrame(rows, table.frame().index)
    if table.names[-1] == "quantity":
        found = found.rename(index=wording.name, level=-1)
    return found.loc[:, (found != "").any()].rename_axis([None] * len(table.names))


def effect_cells(level: str) -> Cells:
    def cells(_: Any, row: dict[str, Any]) -> dict[str, str]:
        show, floor = shown("effect", row), FLOORS.get(row["measure"], -np.inf)
        return {
            "measure": row["measure"],
            "estimate": show(row["estimate"]) or "unknown",
            f"{level} interval": span(row["lower"], row["upper"], show, floor),
            "P(increase)": percent(row["prob_increase"]),
        }

    return cells


def parameter_table(fit: Inference) -> tuple[pd.DataFrame, list[str]]:
    """Each row to the third digit of its sd, and a line on those left out."""
    summary, spec = parameter_summary(fit.run), fit.program.spec
    rows = spec.layout.size if spec else _MOST_PARAMETERS

    def cells(row: dict[str, Any]) -> dict[str, str]:
        size = max(abs(row["mean"]), row["sd"])
        exponents = [int(f"{x:e}".partition("e")[2] or 0) for x in (size, row["sd"] or size)]
        digits = min(max(3 + exponents[0] - exponents[1], 4), 15)
        styles = {
            "sd": ".3g",
            "mcse_mean": ".2g",
            "ess_bulk": ".0f",
            "ess_tail": ".0f",
            "r_hat": ".3f",
        }
        return {name: format(v, styles.get(name, f".{digits}g")) for name, v in row.items()}

    table = pd.DataFrame(
        map(cells, summary.rows()[:rows]), [name for (name,) in summary.keys[:rows]]
    )
    what = count(hidden := len(summary) - len(table), "group effect" if spec else "more row")
    return table, [f"The full summary also has {what}."] if hidden else []


def _estimates(floor: float, level: str, lower_limits: bool) -> Cells:
    def cells(name: str, row: dict[str, Any]) -> dict[str, str]:
        show, unknown = shown(name, row), np.isnan(row["estimate"])
        least = {"exceedance": 0, "gsd": 1}.get(name, floor) if unknown else -np.inf
        texts = {
            "estimate": show(row["estimate"]) or "unknown",
            f"{level} interval": span(row["lower"], row["upper"], show, least),
            f"{level} lower limit": show(row["lcl"]) * lower_limits,
            f"{level} upper limit": "none"
            if unknown and np.isinf(row["ucl"])
            else show(row["ucl"]),
        }
        return texts | {
            "P(over threshold)": percent(row.get("prob_above", np.nan)),
            "method": row.get("method", ""),
        }

    return cells


def _agreement(floor: float, table: Table) -> Cells:
    method = " or ".join(dict.fromkeys(table.text["method"]))

    def cells(name: str, row: dict[str, Any]) -> dict[str, str]:
        share = name == "exceedance"
        counted = "{:.1%}".format if share else number
        return {
            "model": (percent if share else number)(row["model"]) or "unknown",
            method: span(row["least"], row["most"], counted, 0 if share else floor),
            "": "disagree" if row["disagrees"] else "",
        }

    return cells


def _comparison(_: str, row: dict[str, Any]) -> dict[str, str]:
    return {
        "score (elpd)": f"{row['elpd']:,.1f}",
        "behind the best": f"{abs(row['elpd_diff']):.1f} +/- {row['dse']:.1f}" * bool(row["rank"]),
        "weight": f"{row['weight']:.0%}",
        "mean": number(row["mean"]) or "unknown",
        "95% upper limit": number(row["mean_ucl"]),
        "": row["verdict"],
    }
