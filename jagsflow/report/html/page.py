"""The report's page."""

from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.codegen.forms import write_program
from jagsflow.core.errors import JagsflowError, listing
from jagsflow.core.weights import value_counts
from jagsflow.model.specification import Specification
from jagsflow.report import wording
from jagsflow.report.answer import Answer
from jagsflow.report.html.templates import templates
from jagsflow.report.plots import plot
from jagsflow.report.plots.style import picture
from jagsflow.report.plots.trend import axes_of
from jagsflow.report.question import Question
from jagsflow.report.sentences import places, sentences
from jagsflow.report.tables import parameter_table, worded_tables
from jagsflow.results.inference import Inference
from jagsflow.results.tables.estimates import MODEL
from jagsflow.results.tables.prediction_limit import occasions

_MOST_LIMITS = 12  # about two lines
_COLUMNS = {"q2.5": "2.5%", "q50": "median", "q97.5": "97.5%", "r_hat": "R-hat"}
_COLUMNS |= {"ess_bulk": "bulk ESS", "ess_tail": "tail ESS"}


def page(fit: Inference, answer: Answer | None, source: str | None = None) -> str:
    """`answer` is None for a hand-written model. `source` names the data's file."""
    spec, question = fit.program.spec, answer.question if answer else Question()
    drawn = replace(question, measure=None) if answer and "effects" in answer.refused else question
    parameters, footnotes = parameter_table(fit)
    context = {
        "fit": fit,
        "answer": answer,
        "source": source,
        "today": date.today(),
        "parameters": parameters.drop(columns="mcse_mean").rename(columns=_COLUMNS),
        "footnotes": footnotes,
        "pictures": {kind: picture(plot(fit, kind, drawn)) for kind in _kinds(answer)},
        "data": _counts(spec) if spec else _supplied(fit.program.data),
        "textbook": _textbook(fit),
    }
    if answer:
        context |= {"sentences": sentences(answer), "place": places(answer)[0]}
        context |= {"cards": _cards(answer), "tables": worded_tables(answer)}
    return templates().get_template("report.html").render(context)


def _kinds(answer: Answer | None) -> list[str]:
    """The plots that apply."""
    if answer is None:
        return ["coefficients", "trace"]
    spec, design = answer.spec, answer.spec.design
    times = spec.is_survival or "survival" in answer.tables
    applies = {
        "exposure": "exposure" in answer.tables,
        "survival": (curves := times and spec.family.support.on_logs),
        "trend": not times and axes_of(spec),
        "cdf": not curves,
        "coefficients": len(design.terms) > 1 or design.groupings,
    }
    return [*filter(applies.get, applies), "qq", "trace"]


def _cards(answer: Answer) -> list[tuple[str, str, str, str, Any]]:
    """The first place's headline figures: label, value, unit, detail and any verdict's row."""
    cards, place = [], places(answer)[0]
    level, unit = answer.question.level, answer.spec.unit or ""
    for name in answer.headlines:
        row, label = answer.estimates.row(place, name), wording.name(name)
        show, judged = wording.shown(name, row), answer.verdicts.row(place, name)
        side = "lower" if answer.spec.is_survival or wording.is_low(name) else "upper"
        limit = row[f"{side[0]}cl"]
        detail = f"{wording.limit(name, level, side)}: "
        detail += answer.amount(show(limit)) if np.isfinite(limit) else "none"
        detail += "" if judged["method"] == MODEL else f", by {judged['method']}"
        value, own = show(row["estimate"]) or "unknown", unit * bool(np.isfinite(row["estimate"]))
        verdict = answer.threshold is not None and judged
        cards.append((label.capitalize(), value, own, detail, verdict))
    if (table := answer.tables.get("prediction_limit")) and (plan := answer.question.plan):
        value = wording.number(table.row(place)["limit"])
        detail = f"at {wording.level(level)}, for {occasions(*plan)}"
        cards.append(("Upper prediction limit, UPL", value, unit, detail, False))
    return cards


def _counts(spec: Specification) -> pd.DataFrame:
    values = spec.response

    def limits(ends: np.ndarray, rows: np.ndarray) -> str:
        pairs = zip(*value_counts(ends[rows], spec.weights[rows]), strict=True)
        return listing([f"{limit:.6g} ({n:,})" for limit, n in pairs], _MOST_LIMITS)

    found = {}
    for kind, rows, ends in [
        ("measured", values.exact, None),
        ("below a limit", values.left, values.upper),
        ("above a limit", values.right, values.lower),
        ("in an interval", values.interval, None),
    ]:
        if rows.any():
            extent = f"{values.lower[rows].min():.6g} to {values.upper[rows].max():.6g}"
            found[kind] = spec.weights @ rows, extent if ends is None else limits(ends, rows)
    found |= {"left out": (spec.left_out, ""), "all": (spec.total_weight + spec.left_out, "")}
    cells = [(f"{rows:,}", shown) for rows, shown in found.values()]
    return pd.DataFrame(cells, list(found), ["rows", "range, or each limit (and its rows)"])


def _supplied(data: dict[str, Any]) -> pd.DataFrame:
    def cells(value: Any) -> list[str]:
        array = np.asarray(value, dtype=float)
        known = array[~np.isnan(array)]
        extent = wording.span(known.min(), known.max(), "{:.6g}".format) if known.size else ""
        return [" x ".join(map(str, array.shape)) or "1", f"{array.size - known.size:,}", extent]

    rows = [cells(value) for value in data.values()]
    return pd.DataFrame(rows, list(data), ["size", "missing (NA)", "range"])


def _textbook(fit: Inference) -> str | None:
    """The readable form of a model that ran in the fast one, unless it is too large to write."""
    if fit.program.spec and fit.program.form == "marginal":
        with suppress(JagsflowError):
            return write_program(fit.program.spec, "dinterval").code
    return None
