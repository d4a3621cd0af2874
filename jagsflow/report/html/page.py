"""The report's page, from templates that escape what they are given."""

from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from jagsflow.codegen.dinterval import write_dinterval
from jagsflow.codegen.source import FormulaSource
from jagsflow.core.errors import JagsflowError
from jagsflow.report import text, wording
from jagsflow.report.account import Account
from jagsflow.report.answer import HEADINGS, Answer
from jagsflow.results.inference import Inference
from jagsflow.sampling.diagnostics import MAX_R_HAT, MIN_ESS

_COLUMNS = {"q2.5": "2.5%", "q50": "median", "q97.5": "97.5%", "r_hat": "R-hat"}
_COLUMNS |= {"ess_bulk": "bulk ESS", "ess_tail": "tail ESS"}


def page(fit: Inference, answer: Answer | None, source: str | None = None) -> str:
    """`answer` is None for a hand-written model. `source` names the data's file."""
    from jagsflow.report.plots import pictures  # a batch's page has no use for matplotlib

    parameters, footnotes = text.parameter_table(fit)
    context: dict[str, Any] = {"fit": fit, "answer": answer, "source": source}
    context["parameters"] = parameters.drop(columns="mcse_mean").rename(columns=_COLUMNS)
    context |= {"footnotes": footnotes, "pictures": pictures(fit, answer), "today": date.today()}
    if answer:
        context |= {"account": Account(answer), "tables": text.worded_tables(answer)}
    context["data"] = None if fit.program.spec else _supplied(fit.program.data)
    if isinstance(fit.program.source, FormulaSource) and fit.program.form == "marginal":
        with suppress(JagsflowError):  # the readable form may be too large to write
            context["textbook"] = write_dinterval(fit.program.source.modes.each)[0].code
    return render("jagsflow.report.html", "report.html", **context)


def render(package: str, template: str, **context: Any) -> str:
    """Fill in a `package`'s template, which can extend base.html."""
    loader = ChoiceLoader([PackageLoader(name, ".") for name in (package, "jagsflow.report.html")])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.filters["table"] = _table
    pages.globals |= {"text": text, "wording": wording, "headings": HEADINGS}
    return pages.get_template(template).render(context, max_r_hat=MAX_R_HAT, min_ess=f"{MIN_ESS:,}")


def _table(table: pd.DataFrame) -> Markup:
    with pd.option_context("display.max_colwidth", None):
        return Markup('<div class="scroll">%s</div>') % Markup(table.to_html(border=0, escape=True))


def _supplied(data: dict[str, Any]) -> pd.DataFrame:
    def cells(value: Any) -> list[str]:
        array = np.asarray(value, dtype=float)
        known = array[~np.isnan(array)]
        extent = wording.span(known.min(), known.max(), "{:.6g}".format) if known.size else ""
        return [" x ".join(map(str, array.shape)) or "1", f"{array.size - known.size:,}", extent]

    rows = [cells(value) for value in data.values()]
    return pd.DataFrame(rows, list(data), ["size", "missing (NA)", "range"])
