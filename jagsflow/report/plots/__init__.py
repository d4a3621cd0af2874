"""The plots, as matplotlib figures that never touch pyplot's global state."""

from matplotlib.figure import Figure

from jagsflow.core.errors import ModelError, suggest
from jagsflow.report.plots.curves import cdf, survival_curves
from jagsflow.report.plots.exposure import exposure_bars
from jagsflow.report.plots.incidence import incidence_curves
from jagsflow.report.plots.parameters import coefficients, trace
from jagsflow.report.plots.qq import qq
from jagsflow.report.plots.style import ALERT
from jagsflow.report.plots.trend import trend
from jagsflow.report.question import Question
from jagsflow.results.inference import Inference
from jagsflow.results.summary import check_level
from jagsflow.results.tables.estimates import in_data_units
from jagsflow.results.tables.incidence import with_competing


def plot(fit: Inference, kind: str | None, question: Question, x: str | None = None) -> Figure:
    """The figure of `Fit.plot`."""
    kind, level = kind or ("cdf" if fit.program.spec else "trace"), check_level(question.level)

    def threshold() -> float | None:
        return in_data_units(question.standard, fit.specification(f"The {kind} plot"))

    at, oel = question.at, question.threshold if question.oel is None else question.oel
    kinds = {
        "cdf": lambda: cdf(fit, threshold(), level),
        "qq": lambda: qq(fit),
        "trend": lambda: trend(fit, threshold(), x, at, level),
        "survival": lambda: survival_curves(fit, at, level),
        "incidence": lambda: incidence_curves(with_competing(fit, question.competing), at, level),
        "exposure": lambda: exposure_bars(fit, oel, at),
        "coefficients": lambda: coefficients(fit, question.measure, level),
        "trace": lambda: trace(fit),
    }
    if str(kind) not in kinds:
        raise ModelError(f"There is no plot {kind!r}. {suggest(str(kind), kinds)}")
    figure = kinds[kind]()
    if not fit.converged:
        figure.suptitle("NOT CONVERGED: do not rely on this plot", color=ALERT, weight="bold")
    return figure
