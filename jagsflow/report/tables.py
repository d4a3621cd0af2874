"""Tables as people read them: rounded, with intervals in words."""

from collections import Counter
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.core.errors import count
from jagsflow.report import wording
from jagsflow.report.answer import Answer
from jagsflow.report.wording import DOUBT, Row, number, percent, shown, span
from jagsflow.results.inference import Inference
from jagsflow.results.tables.effects import FLOORS, TREND
from jagsflow.results.tables.estimates import MODEL
from jagsflow.results.tables.parameters import parameter_summary

_MOST_PARAMETERS = 60  # about a page
_STYLES = {"sd": ".3g", "mcse_mean": ".2g", "ess_bulk": ".0f", "ess_tail": ".0f", "r_hat": ".3f"}


def worded_tables(answer: Answer) -> dict[str, pd.DataFrame]:
    """The verdicts are left to the sentences, and what nobody asked for is kept short."""
    level, floor, found = answer.question.level, answer.spec.family.support.floor, {}
    unwanted = [] if answer.is_plain else ["gm", "gsd"]
    for name, table in answer.tables.items():
        if name != "verdicts":
            rows = [cells_of(name, key[-1], row, level, floor) for key, row in table.items()]
            worded = without_blanks(rows, table.frame().index)
            worded = worded[[name != "estimates" or each not in unwanted for each in table.labels]]
            worded = worded.rename(index=partial(row_label, table.names[-1]), level=-1)
            found[name] = worded.rename_axis([None] * len(table.names))
    return found


def without_blanks(rows: list[dict[str, str]], index: pd.Index | None = None) -> pd.DataFrame:
    """Rows of text as a table, less the columns that are blank in every row."""
    found = pd.DataFrame(rows, index).fillna("")
    return found.loc[:, (found != "").any()]


def row_label(level: str, label: Any) -> str:
    """A row's label in the index level of this name."""
    if level == "time":
        return f"at {wording.given(label)}"
    return wording.name(label) if level == "quantity" else str(label)


def cells_of(table: str, label: Any, row: Row, probability: float, floor: float) -> dict[str, str]:
    """A row of the answer's `table` of this name. `floor` is the least possible value."""
    level, plain = wording.level(probability), percent if label == "exceedance" else number
    match table:
        case "verdicts" | "current_levels":
            slope = [row.get(name, np.nan) for name in ("slope", "slope_lower", "slope_upper")]
            return {
                "date": row.get("date", ""),
                wording.name(row.get("quantity", "estimate")): number(row["estimate"]) or "unknown",
                **_limits(level, row, number),
                "verdict": row["verdict"] and row["verdict"] + DOUBT * row["doubted"],
                "method": row["method"] * (row["method"] != MODEL),
                row.get("measure", ""): number(slope[0]),
                f"its {level} interval": span(slope[1], slope[2]),
            }
        case "estimates":
            show, least = shown(label, row), {"exceedance": 0, "gsd": 1}.get(label, floor)
            method = {"method": row.get("method", "")}
            return _interval(level, row, show, least) | _limits(level, row, show) | method
        case "prediction_limit":
            return {f"{level} UPL": number(row["limit"])}
        case "exposure" | "survival" | "incidence":
            return _interval(level, row, "{:.2f}".format if label == "rho" else percent, 0)
        case "restricted_mean":
            return _interval(level, row, shown("mean", row), 0)
        case "effects" | "contrasts":
            least, chance = FLOORS.get(row["measure"], -np.inf), percent(row["prob_increase"])
            show = "{:+.1f}%".format if row["measure"] == TREND else shown("effect", row)
            interval = _interval(level, row, show, least)
            return {"measure": row["measure"], **interval, "P(increase)": chance}
        case "kaplan_meier":
            counted, least = ("{:.1%}".format, 0) if label == "exceedance" else (number, floor)
            free = span(row["least"], row["most"], counted, least)
            model = plain(row["model"]) or "unknown"
            return {"model": model, row["method"]: free, "": "disagree" * row["disagrees"]}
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
                f"{level} upper limit": plain(row["ucl"]),
                "weaker prior": plain(row["ucl_weaker"]),
                "stronger prior": plain(row["ucl_stronger"]),
                "change": "" if np.isnan(row["ucl_change"]) else f"{row['ucl_change']:.1%}",
                "": "rests on the prior" * row["rests_on_prior"],
            }
    return {"value": f"{row['value']:,.1f}"}  # of the DIC


def parameter_table(fit: Inference) -> tuple[pd.DataFrame, list[str]]:
    """Each row to the third digit of its sd, and lines on what the table leaves out."""
    summary, spec = parameter_summary(fit.run), fit.program.spec
    left_out = Counter({"more row": 0 if spec else len(summary) - _MOST_PARAMETERS})
    for block in spec.parameters.blocks if spec else []:
        left_out["smooth coefficient" if block.group.is_smooth else "group effect"] += block.size
    rows = len(summary) - (+left_out).total()

    def cells(row: dict[str, Any]) -> dict[str, str]:
        size = max(abs(row["mean"]), row["sd"])
        exponents = [int(f"{x:e}".partition("e")[2] or 0) for x in (size, row["sd"] or size)]
        digits = min(max(3 + exponents[0] - exponents[1], 4), 15)
        return {name: format(v, _STYLES.get(name, f".{digits}g")) for name, v in row.items()}

    first = [cells(row) for _, row in islice(summary.items(), rows)]
    more = " and ".join(count(size, noun) for noun, size in (+left_out).items())
    notes = [f"The full summary also has {more}."] if more else []
    if spec and any(not smooth.period for _, smooth in spec.design.smooths):
        notes.append("A smooth has no one slope. For the latest or any other, use effects(at=).")
    return pd.DataFrame(first, summary.labels[:rows]), notes


def _interval(level: str, row: Row, show: Any, floor: float) -> dict[str, str]:
    unknown = np.isnan(row["estimate"])
    ends = span(row["lower"], row["upper"], show, floor if unknown else -np.inf)
    return {"estimate": "unknown" if unknown else show(row["estimate"]), f"{level} interval": ends}


def _limits(level: str, row: Row, show: Any) -> dict[str, str]:
    unknown = np.isnan(row["estimate"])
    return {
        f"{level} lower limit": "" if unknown and row["lcl"] <= 0 else show(row["lcl"]),
        f"{level} upper limit": "none" if unknown and np.isinf(row["ucl"]) else show(row["ucl"]),
        "P(over threshold)": percent(row.get("prob_above", np.nan)),
    }
