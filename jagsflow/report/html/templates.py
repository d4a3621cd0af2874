"""The pieces of a page: templates that escape what they are given, and tables."""

from functools import cache

import pandas as pd
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from jagsflow.report import text, wording
from jagsflow.report.answer import HEADINGS
from jagsflow.sampling.diagnostics import MAX_R_HAT, MIN_ESS


@cache
def templates(*packages: str) -> Environment:
    """The templates here and in `packages`. Any of them can extend base.html."""
    loader = ChoiceLoader([PackageLoader(name, ".") for name in (__package__, *packages)])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["table"] = _table
    needed = {"max_r_hat": MAX_R_HAT, "min_ess": f"{MIN_ESS:,}"}
    environment.globals |= {"text": text, "wording": wording, "headings": HEADINGS, **needed}
    return environment


def _table(table: pd.DataFrame) -> Markup:
    with pd.option_context("display.max_colwidth", None):
        return Markup('<div class="scroll">%s</div>') % Markup(table.to_html(border=0, escape=True))
