"""The report's page."""

from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.codegen.forms import write_program
from jagsflow.core.errors import JagsflowError
from jagsflow.report import wording
from jagsflow.report.account import Account
from jagsflow.report.answer import Answer
from jagsflow.report.html.templates import templates
from jagsflow.report.plots import plot
from jagsflow.report.plots.style import picture
from jagsflow.report.plots.trend import axes_of
from jagsflow.report.question import Question
from jagsflow.report.tables import parameter_table, worded_tables
from jagsflow.results.inference import Inference

_COLUMNS = {"q2.5": "2.5%", "q50": "median", "q97.5": "97.5%", "r_hat": "R-hat"}
_COLUMNS |= {"ess_bulk": "bulk ESS", "ess_tail": "tail ESS"}


def page(fit: Inference, answer: Answer | None, source: str | None = None) -> str:
    """`answer` is None for a hand-written model. `source` names the data's file."""
    question = answer.question if answer else Question()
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
        "data": None if fit.program.spec else _supplied(fit.program.data),
        "textbook": _textbook(fit),
    }
    if answer:
        context |= {"account": Account(answer), "tables": worded_tables(answer)}
    return templates().get_template("report.html").render(context)


def _kinds(answer: Answer | None) -> list[str]:
    """The plots that apply."""
    if answer is None:
        return ["coefficients", "trace"]
    spec, design = answer.spec, answer.spec.design
    times = spec.is_survival or "survival" in answer.tables
    applies = {
        "exposure": "exposure" in answer.tables,
        "incidence": "incidence" in answer.tables,
        "survival": (curves := times and spec.family.support.on_logs),
        "trend": not times and axes_of(spec),
        "cdf": not curves,
        "coefficients": len(design.terms) > 1 or design.groupings,
    }
    return [*filter(applies.get, applies), "qq", "trace"]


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
