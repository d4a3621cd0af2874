"""The overview page."""

from jagsflow.batch.outcome import Batch
from jagsflow.batch.output import display
from jagsflow.jags.versions import versions
from jagsflow.report.html.templates import templates


def page(fits: Batch) -> str:
    """The overview as one self-contained page."""
    context = {"fits": fits, "display": display, "versions": versions()}
    return templates("jagsflow.batch.output").get_template("overview.html").render(context)
