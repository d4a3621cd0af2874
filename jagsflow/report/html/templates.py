"""The pieces of a page: templates that escape what they are given, tables and pictures."""

import base64
import warnings
from functools import cache
from io import BytesIO
from typing import TYPE_CHECKING

import pandas as pd
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from jagsflow.report import text, wording
from jagsflow.report.answer import HEADINGS
from jagsflow.sampling.diagnostics import MAX_R_HAT, MIN_ESS

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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


def picture(figure: "Figure") -> str:
    """The figure as a data URL. Its text stays text, so the browser's fonts cover any script."""
    from matplotlib import rc_context

    image = BytesIO()
    repeatable = {"svg.fonttype": "none", "svg.hashsalt": "jagsflow"}
    with rc_context(repeatable), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        if engine := figure.get_layout_engine():  # or savefig would draw it all once more first
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def _table(table: pd.DataFrame) -> Markup:
    with pd.option_context("display.max_colwidth", None):
        return Markup('<div class="scroll">%s</div>') % Markup(table.to_html(border=0, escape=True))
