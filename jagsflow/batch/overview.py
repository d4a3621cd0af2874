"""The overview page."""

from typing import TYPE_CHECKING

from jagsflow.batch import display
from jagsflow.batch.tables import diagnostics
from jagsflow.results.report.html import templates
from jagsflow.sampling.diagnostics import MAX_R_HAT, MIN_ESS
from jagsflow.sampling.versions import versions

if TYPE_CHECKING:
    from jagsflow.batch.fits import Fits


def page(fits: "Fits") -> str:
    table, (r_hat, ess) = display.brief(fits), diagnostics(fits.outcomes)
    for heading, values, style in [("r_hat", r_hat, ".3f"), ("ess", ess, ",.0f")]:
        cells = [format(value, style).replace("nan", "") for value in values]
        table.insert(len(table.columns), heading, cells, allow_duplicates=True)
    context = {
        "fits": fits,
        "title": display.title(fits),
        "totals": display.totals(fits),
        "legend": display.legend(fits),
        "headings": table.columns,
        "rows": zip(fits.outcomes, table.to_numpy(), strict=True),
        "trends": display.trends(fits),
        "remarks": display.remarks(fits, None),
        "max_r_hat": MAX_R_HAT,
        "min_ess": f"{MIN_ESS:,}",
        "versions": versions(),
    }
    return templates("jagsflow.batch").get_template("overview.html").render(context)
