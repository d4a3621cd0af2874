"""The overview page."""

import numpy as np
import pandas as pd
from markupsafe import Markup

from jagsflow.batch.outcome import COUNTS
from jagsflow.batch.output import display
from jagsflow.batch.task import Batch
from jagsflow.jags.versions import versions
from jagsflow.report import wording
from jagsflow.report.html.templates import templates
from jagsflow.report.tables import DOUBT

_BADGE = Markup('<span class="verdict {0}">{0}{1}</span>')
_BADGES = {"": ""} | {
    word + doubt: _BADGE.format(word, doubt) for word in wording.VERDICTS for doubt in ("", DOUBT)
}


def page(fits: Batch) -> str:
    """The overview as one self-contained page."""
    table = display.brief(fits)
    # Two tables, because one is wider than a laptop's screen.
    labels = np.arange(table.shape[1]) < len(fits.by)
    counts = table.columns.isin(COUNTS) & ~labels
    checks = table.loc[:, labels | counts].copy()
    for heading, style in [("r_hat", ".3f"), ("ess", ",.0f")]:
        cells = [format(getattr(each, heading), style).replace("nan", "") for each in fits.outcomes]
        checks.insert(len(checks.columns), heading, cells, allow_duplicates=True)
    context = {"fits": fits, "results": table.loc[:, ~counts], "checks": checks, "badges": _BADGES}
    context |= {"display": display, "verdict_columns": _verdict_columns, "versions": versions()}
    return templates("jagsflow.batch.output").get_template("overview.html").render(context)


def _verdict_columns(table: pd.DataFrame, labels: int = 0) -> list[bool]:
    """The first few columns are the user's own `labels`, whatever their names."""
    return [k >= labels and name.endswith("verdict") for k, name in enumerate(table.columns)]
