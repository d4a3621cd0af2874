"""The report's page."""

from contextlib import suppress
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jagsflow.codegen.forms import write_program
from jagsflow.core.errors import JagsflowError, listing
from jagsflow.model.specification import Specification
from jagsflow.results import display, wording
from jagsflow.results.answer import Answer, verdict
from jagsflow.results.plots import KINDS, plot
from jagsflow.results.report.html import picture, templates
from jagsflow.sampling.diagnostics import MAX_R_HAT, MIN_ESS

if TYPE_CHECKING:
    from jagsflow.results.fit import Fit

_MOST_ROWS = 120
_HEADINGS = {"q2.5": "2.5%", "q50": "median", "q97.5": "97.5%", "r_hat": "R-hat"}
_HEADINGS |= {"ess_bulk": "bulk ESS", "ess_tail": "tail ESS"}


def page(fit: "Fit", answer: Answer | None, source: str | None = None) -> str:
    """`answer` is None for a hand-written model. `source` names the data's file."""
    spec, threshold = fit.program.spec, answer.threshold if answer else None
    kinds = list(KINDS if spec else ["coefficients", "trace"])
    if spec and len(spec.design.terms) == 1 and not spec.design.groupings:
        kinds.remove("coefficients")
    tables = answer.worded_tables() if answer else {}
    parameters, footnotes = display.parameter_table(fit)
    context = {
        "fit": fit,
        "spec": spec,
        "answer": answer,
        "source": source,
        "today": date.today(),
        "threshold": answer.amount(wording.given(threshold))
        if answer and threshold is not None
        else None,
        "cards": _cards(answer) if answer else [],
        "tables": {name: table[:_MOST_ROWS] for name, table in tables.items()},
        "cut": {name: len(table) - _MOST_ROWS for name, table in tables.items()},
        "parameters": parameters.drop(columns="mcse_mean").rename(columns=_HEADINGS),
        "footnotes": footnotes,
        "pictures": {kind: picture(plot(fit, kind, threshold)) for kind in kinds},
        "data": _counts(spec) if spec else _supplied(fit.program.data),
        "textbook": _textbook(fit),
        "run": display.run_lines(fit)[0],
        "needed": f"R-hat at most {MAX_R_HAT} and at least {MIN_ESS:,} effective draws (ESS)",
    }
    return templates().get_template("report.html").render(context)


def _cards(answer: Answer) -> list[dict[str, str]]:
    cards = []
    for name in ["mean", "p95"]:
        row, label = answer.overall(name), wording.NAMES[name]
        show = wording.shown(name, row)
        card = {
            "label": label.capitalize(),
            "value": show(row["estimate"]) or "unknown",
            "unit": (answer.spec.unit or "") if np.isfinite(row["estimate"]) else "",
            "limit": answer.amount(show(row["ucl"])) if np.isfinite(row["ucl"]) else "none",
            "verdict": "" if answer.threshold is None else verdict(row["prob_above"]),
            "doubted": "doubted" if answer.doubted(name) else "",
        }
        cards.append(card)
    return cards


def _counts(spec: Specification) -> pd.DataFrame:
    values = spec.response

    def limits(numbers: np.ndarray) -> str:
        distinct, counts = np.unique(numbers, return_counts=True)
        return listing([f"{a:.6g} ({n:,})" for a, n in zip(distinct, counts, strict=True)], 12)

    def extent(rows: np.ndarray) -> str:
        return f"{values.lower[rows].min():.6g} to {values.upper[rows].max():.6g}"

    kinds = {
        "measured": (values.exact, extent),
        "below a limit": (values.left, lambda rows: limits(values.upper[rows])),
        "above a limit": (values.right, lambda rows: limits(values.lower[rows])),
        "in an interval": (values.interval, extent),
    }
    found = {kind: (rows.sum(), show(rows)) for kind, (rows, show) in kinds.items() if rows.any()}
    found |= {"left out": (len(spec.index) - len(values), ""), "all": (len(spec.index), "")}
    cells = {kind: (f"{rows:,}", text) for kind, (rows, text) in found.items()}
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


def _textbook(fit: "Fit") -> str | None:
    """The readable form of a model that ran in the fast one, unless it is too large to write."""
    if fit.program.spec and fit.program.form == "marginal":
        with suppress(JagsflowError):
            return write_program(fit.program.spec, "dinterval").code
    return None
