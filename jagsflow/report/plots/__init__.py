"""The plots, as matplotlib figures that never touch pyplot's global state."""

from dataclasses import replace

from matplotlib.figure import Figure

from jagsflow.core.errors import check_choice
from jagsflow.report.answer import Answer
from jagsflow.report.plots.curves import cdf, incidence_curves, survival_curves
from jagsflow.report.plots.posterior import coefficients, exposure_bars, trace
from jagsflow.report.plots.qq import qq
from jagsflow.report.plots.style import ALERT, picture, plain_log_ticks
from jagsflow.report.plots.trend import axes_of, trend
from jagsflow.report.question import Question
from jagsflow.results.inference import Inference
from jagsflow.results.quantities import in_data_units
from jagsflow.results.summary import check_level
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
    check_choice("plot", kind, kinds)
    figure = kinds[kind]()
    for axes in figure.axes:
        for axis in (each for each in (axes.xaxis, axes.yaxis) if each.get_scale() == "log"):
            plain_log_ticks(axis, 6 if kind == "cdf" and len(figure.axes) > 1 else 10)
    if not fit.converged:
        figure.suptitle("NOT CONVERGED: do not rely on this plot", color=ALERT, weight="bold")
    return figure


def pictures(fit: Inference, answer: Answer | None) -> dict[str, str]:
    """The plots that apply, by kind, for the report's page. A user's own model has no `answer`."""
    if answer is None:
        return {kind: picture(plot(fit, kind, Question())) for kind in ("coefficients", "trace")}
    spec, design, question = answer.spec, answer.spec.design, answer.question
    question = replace(question, measure=None) if "effects" in answer.refused else question
    times = spec.is_survival or "survival" in answer.tables
    applies = {
        "survival": (curves := times and spec.family.support.on_logs),
        "trend": not times and axes_of(spec),
        "cdf": not curves,
        "coefficients": len(design.terms) > 1 or design.groupings,
    }
    kinds = [*filter(applies.get, applies), *{"exposure", "incidence"} & {*answer.tables}]
    return {kind: picture(plot(fit, kind, question)) for kind in [*kinds, "qq", "trace"]}
