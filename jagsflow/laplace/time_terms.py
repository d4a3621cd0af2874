"""smooth="auto" and serial="auto": a bend along a date, and correlated samples, weighed together.

Each can pass for the other, so the evidence is worked out for all four models: neither, either and
both. That costs no new fit. Each row's normal score under the plain fit, or its expectation between
the row's bounds, is the response of a linear mixed model. Its restricted likelihood (Harville 1977,
JASA 72:320) is averaged over grids of the bend's size and of the correlations. The model gains what
is probable enough. It holds the plain one as a case, so a needless term costs only time and width.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, product

import numpy as np
from scipy.special import logit, logsumexp, ndtri, softmax

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import Caution, DataError, JagsflowError, Note
from jagsflow.core.weights import weighted_fit
from jagsflow.data.syntax import quote_name
from jagsflow.formula.design import Design
from jagsflow.formula.predictors import is_time
from jagsflow.formula.right_side import label_columns
from jagsflow.laplace.approximation import Approximation
from jagsflow.laplace.modes import Modes, find_modes
from jagsflow.model.hidden import truncated
from jagsflow.model.request import AUTO, Request
from jagsflow.model.specification import Specification
from jagsflow.model.terms.serial import COPIES, Series

KIND = "time"
_FEWEST_TIMES = 8  # with fewer, neither can be told from noise
_MOST_COLUMNS = 100  # of the levels' own bends. With more, they share one
_MOST_SERIES = 3  # ways to tell series apart, that are tried
# Before the data: (no bend, a bend) by (independent, correlated). benchmarks/trends.py has the
# rates that these give. A correlation is the likelier, as a bend in its place leaves false trends.
_LOG_PRIOR = np.log([[0.5, 0.25], [0.15, 0.1]])
# Probabilities. A missed bend misstates the latest level, and a needless one costs little.
_WORTH_A_BEND, _WORTH_A_SERIES, _CLEARLY = 0.25, 0.5, 0.95
_CORRELATIONS, _REPEATS = (np.arange(10) + 0.5) / 10, (0.1, 0.5, 0.8, 0.95)
_SHORT_GAP = 0.25  # of the usual one
_BEND_SIZES = np.geomspace(0.25, 32, 8)  # in the sd of the scores about it
_FARTHEST = 7  # a score whose probability a double still holds
_NARROW = 1e-3  # a measured score, as an interval
_LEAST_TOLD = 0.05  # of a measured row's information, for one far beyond its limit
_RIDGE = 1e-9  # of a column's squares, for one that the series' own levels explain, or of zeros


def choose_time_terms(
    spec: Specification, modes: Modes, request: Request
) -> tuple[Specification, Modes]:
    """The model with any smooth and serial correlation that "auto" finds, and notes on those."""
    design, named, priors = spec.design, spec.layout.series, request.priors or {}
    times = (name for name in design.names if is_time(name, design.table[name]))
    time = next((name for name in times if name not in label_columns(design.right_side)), None)
    if not time or spec.spread_problem or design.table[time].nunique() < _FEWEST_TIMES:
        return spec, modes
    bent, tried = _with_bend(design, time), [named] if named else _series_along(spec, time)
    found = [(each, _log_evidence(spec, modes.each[0], each, bent)) for each in tried]
    series, logs = max(found, key=lambda each: np.diff(logsumexp(each[1], axis=0)))
    logs += _LOG_PRIOR + np.where(np.outer([True, bool(bent)], [not named, True]), 0, -np.inf)
    problem = spec.serial_problem or COPIES * series.repeats_are_copies(spec.response)
    may_correlate = bool(named) or (request.serial == AUTO and not problem)
    # A bend is weighed beside any correlation, and a correlation beside the curve that is kept.
    bend = softmax(logs[:, : 1 + may_correlate])[1].sum()
    is_bent = request.smooth == AUTO and bend > _WORTH_A_BEND
    serial = softmax(logs[int(is_bent)])[1]

    larger, notes = spec, list[Note]()
    if bent and is_bent:
        layout = replace(spec.layout, designs=spec.layout.designs | {"eta": bent})
        larger = replace(spec, layout=layout).with_priors(priors)
        text = f"The trend {'bends' if bend > _CLEARLY else 'may bend'}, so {time} is"
        notes.append(Note(f"{text} a smooth. For a line, pass smooth=False (--smooth no).", KIND))
    elif bend > _CLEARLY:
        text = f"The trend bends, so a straight line misstates the level at any one {time}."
        notes.append(Caution(f"{text} Leave smooth=False out, or write s({time}).", KIND))
    if may_correlate and not named and serial > _WORTH_A_SERIES:
        larger = larger.with_series(series.text, priors)
        text = (
            f"Neighbouring samples {'are' if serial > _CLEARLY else 'may be'} "
            f"correlated, and every figure allows for that, as with serial={series.text!r}. To "
            "take them as independent, pass serial=False (--serial no)."
        )
        notes.append(Note(text, KIND))
    elif not named and serial > _CLEARLY:
        remedy = problem or "Leave serial=False out."
        text = "Neighbouring samples are correlated, so the intervals are too narrow."
        notes.append(Caution(f"{text} {remedy}", KIND))
    noted = replace(larger, notes=(*spec.notes, *notes)) if notes else spec
    return noted, modes if larger is spec else find_modes(noted)


def _series_along(spec: Specification, time: str) -> list[Series]:
    """Within each grouping, or if none has series, across all rows and within each factor."""

    def within(choices: list[tuple[str, ...]]) -> Iterator[Series]:
        for by in choices[:_MOST_SERIES]:
            text = " | ".join(filter(None, [quote_name(time), ":".join(map(quote_name, by))]))
            with suppress(DataError):  # each level has one time
                yield Series.of(text, spec.design.table, spec.response)

    in_groups = [*within([group.columns for group in spec.layout.groups])]
    return in_groups or [*within([(), *zip(spec.design.level_columns)])]


def _with_bend(design: Design, time: str) -> Design | None:
    """If `time` is in straight lines alone: one, or one for each level of a factor."""
    lines = {v for v in chain(*design.fixed) if time in v.columns and not v.periodic}
    is_smooth = any(time in each.columns and not own.period for each, own in design.smooths)
    if is_smooth or len(lines) != 1 or not (line := lines.pop()).shifted:
        return None
    others = {v for term in design.fixed if line in term for v in term} - {line}
    x, *by = (each.label if each.function else quote_name(each.label) for each in (line, *others))
    for call in [f"s({x}, by = {by[0]})", f"s({x})"] if len(by) == 1 else [f"s({x})"]:
        with suppress(JagsflowError):
            bent = Design(f"{design.right_side} + {call}", design.table, design.weights)
            is_small = len(bent.matrices.smooths[-1].levels) <= _MOST_COLUMNS
            if is_small and bent.terms == design.terms:
                return bent
    return None


@np.errstate(all="ignore")
def _log_evidence(
    spec: Specification, mode: Approximation, series: Series, bent: Design | None
) -> Floats:
    """As `_LOG_PRIOR`. A censored row counts by the share of its score's variance that it tells."""
    rows, values = mode.calibrated.rows, mode.central_values
    assert rows.seen
    lower, upper = ndtri(rows.seen.shares_below(values)).clip(-_FARTHEST, _FARTHEST)
    mean, variance = truncated.moments(
        lower, np.maximum(upper, lower + _NARROW), np.zeros(()), np.ones(())
    )
    # That share is the one expected at the row's location, since its own depends on its value.
    ranks = np.vander(np.unique(values["eta"], return_inverse=True)[1] / len(rows), 3)
    told = np.maximum(
        ranks @ weighted_fit(ranks, 1 - variance, rows.count.astype(int)), _LEAST_TOLD
    )
    factors = np.array([np.sqrt(told) / spec.family.unit(values), mean / np.sqrt(told)])
    factor, score = factors[:, mode.density.places] * np.sqrt(spec.weights)
    factor /= np.sqrt(factor @ factor / spec.total_weight)
    width, x = spec.design.matrices.columns.shape[1], (bent or spec.design).matrices.columns
    cells = np.column_stack([factor, x * factor[:, None], score])[series.order]

    # Censoring and the lab's noise loosen the links across short gaps most, so those are free.
    series = replace(series, gaps=np.where(series.gaps < _SHORT_GAP, 0, series.gaps))
    starts, is_bend = np.flatnonzero(series.gaps == np.inf), np.arange(len(x.T) + 1) >= width
    is_bend[-1], ridge = False, _RIDGE * (_RIDGE + (cells[:, 1:] ** 2).sum(axis=0))
    sizes = np.append(1e-6, _BEND_SIZES)[:, None]
    penalties = (ridge + is_bend / sizes**2)[..., None] * np.eye(len(is_bend))
    freedom, logs = spec.total_weight - width - len(starts) + 1, []
    grid = product(_CORRELATIONS, *[_REPEATS] * (series.size - 1))
    for correlations in [(0,) * series.size, *grid]:
        links = series.links(logit(correlations), series.gaps)[:, None]
        news = (cells - links * np.roll(cells, 1, axis=0)) / np.sqrt(1 - links**2)
        # Each series has a level of its own, which the first column multiplies.
        sums = np.add.reduceat(news * news[:, :1], starts)
        squares = news[:, 1:].T @ news[:, 1:] - sums[:, 1:].T @ (sums[:, 1:] / sums[:, :1])
        roots = np.log(np.linalg.cholesky(squares + penalties).diagonal(0, 1, 2))
        volume = np.log1p(-(links**2)).sum() + np.log(sums[:, 0]).sum()
        own = roots[:, :-1].sum(axis=1) + is_bend.sum() * np.log(sizes[:, 0])
        logs.append(-own - freedom * roots[:, -1] - volume / 2)
    parts = [np.hsplit(each, [1]) for each in np.vsplit(np.transpose(logs), [1])]
    return np.array([[logsumexp(each) - np.log(each.size) for each in row] for row in parts])
