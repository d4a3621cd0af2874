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
from jagsflow.report import text, wording
from jagsflow.report.answer import HEADINGS, Answer
from jagsflow.report.html.templates import picture, templates
from jagsflow.report.plots import KINDS, plot
from jagsflow.report.plots.trend import axes_of
from jagsflow.report.question import Question
from jagsflow.report.sentences import places, sentences
from jagsflow.report.tables import parameter_table, worded_tables
from jagsflow.results.inference import Inference
from jagsflow.results.tables.estimates import MODEL
from jagsflow.results.tables.prediction_limit import occasions
from jagsflow.sampling.diagnostics import MAX_R_HAT, MIN_ESS

_MOST_ROWS = 120
_COLUMNS = {"q2.5": "2.5%", "q50": "median", "q97.5": "97.5%", "r_hat": "R-hat"}
_COLUMNS |= {"ess_bulk": "bulk ESS", "ess_tail": "tail ESS"}


def page(fit: Inference, answer: Answer | None, source: str | None = None) -> str:
    """`answer` is None for a hand-written model. `source` names the data's file."""
    spec, threshold = fit.program.spec, answer.threshold if answer else None
    question = answer.question if answer else Question()
    drawn = replace(question, measure=None) if answer and "effects" in answer.refused else question
    tables = worded_tables(answer) if answer else {}
    parameters, footnotes = parameter_table(fit)
    context = {
        "fit": fit,
        "spec": spec,
        "answer": answer,
        "sentences": sentences(answer) if answer else [],
        "cautions": text.cautions_of(fit, answer),
        "notes": text.plain_notes(fit),
        "subject": wording.subject(spec) if spec else None,
        "source": source,
        "today": date.today(),
        "threshold": answer.amount(wording.given(threshold))
        if answer and threshold is not None
        else None,
        "place": places(answer)[0] if answer and question.at is not None else None,
        "cards": _cards(answer) if answer else [],
        "tables": {name: table[:_MOST_ROWS] for name, table in tables.items()},
        "cut": {name: len(table) - _MOST_ROWS for name, table in tables.items()},
        "parameters": parameters.drop(columns="mcse_mean").rename(columns=_COLUMNS),
        "footnotes": footnotes,
        "pictures": {kind: picture(plot(fit, kind, drawn)) for kind in _kinds(answer)},
        "headings": HEADINGS,
        "table_notes": text.table_notes(answer) if answer else {},
        "level": wording.level(question.level),
        "data": _counts(spec) if spec else _supplied(fit.program.data),
        "textbook": _textbook(fit),
        "run": text.run_lines(fit)[0],
        "needed": f"R-hat at most {MAX_R_HAT} and at least {MIN_ESS:,} effective draws (ESS)",
    }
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
    return [kind for kind in KINDS if applies.get(kind, True)]


def _cards(answer: Answer) -> list[dict[str, Any]]:
    """The headline figures of the first place that has sentences."""
    cards, place, level = [], places(answer)[0], answer.question.level
    for name in answer.headlines:
        row, label = answer.estimates.row(place, name), wording.name(name)
        show, judged = wording.shown(name, row), answer.verdicts.row(place, name)
        side = "lower" if answer.spec.is_survival or wording.is_low(name) else "upper"
        limit = row[f"{side[0]}cl"]
        card = {
            "label": label[0].upper() + label[1:],
            "value": show(row["estimate"]) or "unknown",
            "unit": (answer.spec.unit or "") if np.isfinite(row["estimate"]) else "",
            "detail": f"{wording.limit(name, level, side)}: "
            + (answer.amount(show(limit)) if np.isfinite(limit) else "none")
            + ("" if judged["method"] == MODEL else f", by {judged['method']}"),
            "verdict": "" if answer.threshold is None else judged["verdict"],
            "doubted": judged["doubted"],
        }
        cards.append(card)
    if (table := answer.tables.get("prediction_limit")) and (plan := answer.question.plan):
        card = {
            "label": "Upper prediction limit, UPL",
            "value": wording.number(table.row(place)["limit"]),
            "unit": answer.spec.unit or "",
            "detail": f"at {wording.level(level)}, for {occasions(*plan)}",
            "verdict": "",
        }
        cards.append(card)
    return cards


def _counts(spec: Specification) -> pd.DataFrame:
    values = spec.response

    def limits(ends: np.ndarray, rows: np.ndarray) -> str:
        distinct, counts = value_counts(ends[rows], spec.weights[rows])
        return listing([f"{a:.6g} ({n:,})" for a, n in zip(distinct, counts, strict=True)], 12)

    def extent(rows: np.ndarray) -> str:
        return f"{values.lower[rows].min():.6g} to {values.upper[rows].max():.6g}"

    kinds = {
        "measured": (values.exact, extent),
        "below a limit": (values.left, lambda rows: limits(values.upper, rows)),
        "above a limit": (values.right, lambda rows: limits(values.lower, rows)),
        "in an interval": (values.interval, extent),
    }
    found = {
        kind: (spec.weights @ rows, show(rows))
        for kind, (rows, show) in kinds.items()
        if rows.any()
    }
    found |= {"left out": (spec.left_out, ""), "all": (spec.total_weight + spec.left_out, "")}
    cells = {kind: (f"{rows:,}", shown) for kind, (rows, shown) in found.items()}
    return pd.DataFrame.from_dict(
        cells, "index", columns=["rows", "range, or each limit (and its rows)"]
    )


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
