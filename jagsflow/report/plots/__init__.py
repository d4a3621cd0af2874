"""The plots, as matplotlib figures that never touch pyplot's global state."""

from matplotlib.figure import Figure

from jagsflow.core.errors import ModelError, suggest
from jagsflow.posterior.inference import Inference
from jagsflow.report.plots.checks import cdf
from jagsflow.report.plots.parameters import coefficients, trace
from jagsflow.report.plots.qq import qq
from jagsflow.report.plots.style import ALERT
from jagsflow.results.estimates import in_data_units

KINDS = "cdf", "qq", "coefficients", "trace"


def plot(fit: Inference, kind: str | None, threshold: float | str | None = None) -> Figure:
    match kind or ("cdf" if fit.program.spec else "trace"):
        case "cdf":
            figure = cdf(fit, in_data_units(threshold, fit.specification("The cdf plot")))
        case "qq":
            figure = qq(fit)
        case "coefficients":
            figure = coefficients(fit)
        case "trace":
            figure = trace(fit)
        case _:
            raise ModelError(f"There is no plot {kind!r}. {suggest(str(kind), KINDS)}")
    if not fit.converged:
        figure.suptitle("NOT CONVERGED: do not rely on this plot", color=ALERT, weight="bold")
    return figure
