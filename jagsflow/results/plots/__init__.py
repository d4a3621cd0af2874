"""The plots, as matplotlib figures that never touch pyplot's global state."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from jagsflow.core.errors import ModelError, suggest
from jagsflow.results.estimates import check_threshold
from jagsflow.results.plots.checks import cdf, qq
from jagsflow.results.plots.parameters import coefficients, trace
from jagsflow.results.plots.style import ALERT

if TYPE_CHECKING:
    from jagsflow.results.fit import Fit

KINDS = "cdf", "qq", "coefficients", "trace"


def plot(fit: "Fit", kind: str | None, threshold: float | None = None) -> Figure:
    match kind or ("cdf" if fit.program.spec else "trace"):
        case "cdf":
            draws = fit.draws_for("The cdf plot")
            check_threshold(threshold, draws.spec.family.positive)
            figure = cdf(draws, threshold)
        case "qq":
            figure = qq(fit.draws_for("The qq plot"))
        case "coefficients":
            figure = coefficients(fit)
        case "trace":
            figure = trace(fit)
        case _:
            raise ModelError(f"There is no plot {kind!r}. {suggest(str(kind), KINDS)}")
    if not fit.converged:
        figure.suptitle("NOT CONVERGED: do not rely on this plot", color=ALERT, weight="bold")
    return figure
