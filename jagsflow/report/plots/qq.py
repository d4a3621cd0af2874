"""Each row against what the model expects at its rank, with the censored rows kept in."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import betaincinv, ndtri

from jagsflow.core.arrays import Floats, spaced, stand_in
from jagsflow.core.weights import Weights, row_of_copy
from jagsflow.data.censored import Censored
from jagsflow.families.base import Values
from jagsflow.model.draws import Draws
from jagsflow.model.likelihood import Observations
from jagsflow.report.plots import style
from jagsflow.report.wording import subject
from jagsflow.results.averaging import model_name
from jagsflow.results.checks.nonparametric import Curve
from jagsflow.results.inference import Inference, Sample

_TAIL_MARKS = 50  # at each end, all of which are drawn


def qq(fit: Inference) -> Figure:
    """With predictors, rows are compared as residuals: ratios to, or differences from, the fit.

    Where rows differ in shape too, are counts or have several models or populations, they
    are compared as normal scores.
    """
    spec = fit.specification("The qq plot")
    family, seen = spec.family, spec.observations
    # Left where the prior puts it, a wholly censored level would stretch the axis by decades.
    sample = fit.edges[-1] if fit.edges and not spec.all_censored else fit.drawn
    p, *_ = each = [_typical_fit(part) for part in sample.parts]
    scored = len(spec.layout.designs) > 1 or family.support.discrete or family.base is not family
    scored = scored or not family.has_law
    scored = scored or seen.window is not None or family.components > 1 or len(each) > 1
    on_logs, label = family.support.on_logs and not scored, style.value_label(spec)
    centre = family.quantile(0.5, p) if spec.layout.is_regression else 0 * p["eta"]
    lower, upper = _scores(sample, each) if scored else (seen.lower - centre, seen.upper - centre)
    values, first = Censored(lower, upper), {role: value[:1] for role, value in p.items()}
    if scored or spec.layout.is_regression:
        relation = "as a normal score" if scored else f"{'/' if on_logs else '-'} its fitted median"
        label = f"{style.literal(subject(spec))} {relation}"

    def shown(working: Floats) -> Floats:
        return np.exp(working) if on_logs else working

    def expected(rank: Floats) -> Floats:
        return ndtri(rank) if scored else shown(family.quantile(rank, first) - centre[0])

    figure, ((axes,),) = style.panels(1, 1, 4.4)
    size = spec.total_weight
    order = _with_tails(size) + 1
    line = expected((order - 0.5) / size)
    band = [expected(betaincinv(order, size + 1 - order, p)) for p in (0.025, 0.975)]
    axes.fill_between(line, *band, color=style.MODEL, alpha=0.15, linewidth=0, label="95% range")
    axes.plot(line, line, color=style.MODEL, label=model_name(fit, "model"))

    spans, low = _rank_spans(values, spec.weights), np.where(values.left, -np.inf, shown(lower))
    drawn = Censored.unchecked(low, shown(upper))
    for kind in filter(np.any, [values.left, values.right, values.exact, values.interval]):
        rows, ranks = _some(spans, spec.weights, kind)
        style.marks(axes, expected(ranks), drawn[rows], survival=spec.is_survival)

    if on_logs:
        axes.set(xscale="log", yscale="log")
    axes.set(xlabel="what the model expects at that rank", ylabel=label)
    style.legend(figure)
    return figure


def _typical_fit(draws: Draws) -> Values:
    """Groups need one whole draw: their average effects fit too closely."""
    layout = draws.spec.layout
    middle = Draws(draws.spec, np.median(draws.theta, axis=0, keepdims=True), [])
    if draws.effects:
        middle = draws[np.argsort(draws.theta[:, layout.scales[0]])[[len(draws) // 2]]]
    p = middle.values(layout.rows, seen=draws.spec.observations)
    return {role: value[0] for role, value in p.items()}


def _scores(sample: Sample, each: list[Values]) -> Floats:
    """The bounds as the normal quantiles of their probabilities, under all the models."""
    seen = [part.spec.observations for part in sample.parts]
    shares = np.average([*map(Observations.shares_below, seen, each)], 0, sample.shares)
    is_open = [
        (shares[0] == 0) & (seen[0].lower <= (0 if seen[0].family.support.discrete else -np.inf)),
        seen[0].upper == np.inf,
    ]
    return np.where(is_open, [[-np.inf], [np.inf]], ndtri(shares.clip(1e-15, 1 - 1e-15)))


def _rank_spans(values: Censored, weights: Weights) -> Floats:
    """Where each row's ranks start, and a copy's width. Rows that share a range divide it."""
    curve = Curve.of(values, weights=weights)
    rows = pd.DataFrame({"before": curve.before, "through": curve.through, "weight": weights})
    rows = rows.take(np.argsort(stand_in(values.lower, values.upper), kind="stable"))
    alike = rows.groupby(["before", "through"])["weight"]
    width = (curve.through - curve.before) / alike.transform("sum").sort_index().to_numpy()
    earlier = alike.cumsum().sort_index().to_numpy() - weights
    return np.array([curve.before + earlier * width, width])


def _with_tails(size: int) -> np.ndarray:
    """Positions thinned in the middle only, since outliers are what the plot is for."""
    tail = np.arange(min(size, _TAIL_MARKS))
    return np.unique(np.concatenate([tail, spaced(size, style.MOST_MARKS), size - 1 - tail]))


def _some(spans: Floats, weights: Weights, chosen: np.ndarray) -> tuple[np.ndarray, Floats]:
    """The rows of the copies that get a mark, and their plotting positions."""
    (start, width), edge = spans, 0.5 / weights.sum()
    rows = np.flatnonzero(chosen)[np.argsort((start + width / 2)[chosen])]
    own = weights[rows]
    at = row_of_copy(own, places := _with_tails(own.sum()))
    within, rows = places - (own.cumsum() - own)[at] + 0.5, rows[at]
    return rows, np.clip(start[rows] + within * width[rows], edge, 1 - edge)
