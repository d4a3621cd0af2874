"""The plots, as matplotlib figures that never touch pyplot's global state."""

from matplotlib.figure import Figure

from jagsflow.core.errors import ModelError, suggest
from jagsflow.report.plots.checks import cdf
from jagsflow.report.plots.exposure import exposure_bars
from jagsflow.report.plots.parameters import coefficients, trace
from jagsflow.report.plots.qq import qq
from jagsflow.report.plots.style import ALERT
from jagsflow.report.plots.survival import survival_curves
from jagsflow.report.plots.trend import trend
from jagsflow.report.question import Question
from jagsflow.results.inference import Inference
from jagsflow.results.summary import check_level
from jagsflow.results.tables.estimates import in_data_units

KINDS = "cdf", "qq", "trend", "survival", "exposure", "coefficients", "trace"


def plot(fit: Inference, kind: str | None, question: Question, x: str | None = None) -> Figure:
    kind, level = kind or ("cdf" if fit.program.spec else "trace"), check_level(question.level)

    def threshold() -> float | None:
        return in_data_units(question.standard, fit.specification(f"The {kind} plot"))

    match kind:
        case "cdf":
            figure = cdf(fit, threshold(), level)
        case "qq":
            figure = qq(fit)
        case "trend":
            figure = trend(fit, threshold(), x, question.at, level)
        case "survival":
            figure = survival_curves(fit, question.at, level)
        case "exposure":
            oel = question.threshold if question.oel is None else question.oel
            figure = exposure_bars(fit, oel, question.at)
        case "coefficients":
            figure = coefficients(fit, question.measure, level)
        case "trace":
            figure = trace(fit)
        case _:
            raise ModelError(f"There is no plot {kind!r}. {suggest(str(kind), KINDS)}")
    if not fit.converged:
        figure.suptitle("NOT CONVERGED: do not rely on this plot", color=ALERT, weight="bold")
    return figure
