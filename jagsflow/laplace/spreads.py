"""spread="auto": a level's spread is shrunk towards the shared one, as far as its data allow.

A small level cannot prove that it is wider, so a test of that leaves its upper limits far too low.
Own spreads for all make every limit far too wide, and the fit slow. Here each level's log ratio to
the shared spread has a normal prior, whose variance follows the Bayes factor B for a wider spread:

    variance = max(0, 1 - (0.55 / B)^4)

A level that looks no wider drops out of the model, as in sparse Bayesian learning (Tipping 2001,
JMLR 1:211). Otherwise its limits grow with the evidence, up to those of a spread of its own.

B costs no new fit. In the log ratio u, a level's log-likelihood is taken to be that of a normal
sample with f degrees of freedom and a sum of squares S, and the other rows' to be that of f' and
S'. With the shared spread integrated out, that is

    -f u - (f + f') / 2 * log(S' + S exp(-2 u))

The plain fit's posterior variance of the log spread gives f + f', and its score in u gives S - f.
That is exact for normal values in a one-way layout, and near enough for any family and censoring.

Setting apart the levels that are widest by chance would leave the shared spread too narrow, and the
other levels' 95% limits would cover 90%. So the shared spread's prior keeps such a level's score,
times the probability that the level shares it after all. benchmarks/spreads.py has the coverage.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, Note, listing
from jagsflow.data.syntax import quote_name
from jagsflow.formula.design import Design
from jagsflow.formula.right_side import label_columns
from jagsflow.laplace.approximation import Approximation
from jagsflow.laplace.modes import Modes, find_modes
from jagsflow.model.specification import Specification
from jagsflow.model.terms.fixed import Shrinkage

# Log Bayes factors. The first trades width for coverage: six rows that are 2.5 times as wide are
# covered nine times in ten. Under the second, the prior would be too narrow to matter.
_NO_HINT, _WORTH_A_PARAMETER, _CLEARLY = np.log([0.55, 0.57, 20])
_LEAST_SCORE = 0.4  # of a hint. A level whose rows show nothing has a B near 1, but no score
_STEEPNESS = 4  # the power of B. With less, sound data would need a parameter more often
_LOG_ODDS_SHARED = np.log(10)  # before the data. With these, equal spreads are covered 95%
# B supposes a ratio that matters: the size of its log has a Rayleigh distribution with this mode.
# So a large level is not set apart for a slight difference (Johnson and Rossell 2010, JRSS B 72).
_USUAL_LOG_RATIO = np.log(2)
_LOG_RATIOS = np.linspace(-3, 3, 600)[:, None]  # the narrower half, then the wider
_MOST_LEVELS = 50
_PRIOR_ROWS = 0.25  # added to f and S, so that a level with next to no rows shows nothing
_ONE_SIDED = 1e-3  # what a row beyond a limit adds to f, which counts only if none is bounded
_LEAST_SQUARES = 0.1  # of f. Other families' scores can go lower than a normal sample's


class _Level(NamedTuple):
    """The places of a factor and of its level, log B, and the score S - f if it is in doubt."""

    factor: int
    place: int
    evidence: float
    score: float


def choose_spreads(spec: Specification, modes: Modes, priors: Any) -> tuple[Specification, Modes]:
    """The model in which some levels have spreads of their own, or else the plain one."""
    names = [n for n in spec.design.level_columns if len(spec.design.cells((n,))) <= _MOST_LEVELS]
    if not (names and spec.family.spread) or spec.spread_problem or len(modes.each) > 1:
        return spec, modes
    if not (levels := sorted(_levels_apart(spec, modes.each[0], names))):
        return spec, modes
    side = " + ".join(level_term(spec, name) for name in names)
    design = Design(side, spec.design.table, spec.weights, apart=[each[:2] for each in levels])
    evidence, scores = np.transpose(levels)[2:]
    variances = -np.expm1(_STEEPNESS * (_NO_HINT - evidence))
    pull = float(scores @ expit(_LOG_ODDS_SHARED - evidence))
    designs = spec.layout.designs | {"spread": design}
    layout = replace(spec.layout, designs=designs, shrinkage=Shrinkage(np.sqrt(variances), pull))
    notes = *spec.notes, _note(spec, names, levels)
    wider = replace(spec, notes=notes).with_layout(layout, priors)
    try:
        return wider, find_modes(wider)
    except ModelError:  # as where a level's many values are all equal
        return spec, modes


def _levels_apart(spec: Specification, mode: Approximation, names: list[str]) -> Iterator[_Level]:
    """The best supported first. Later ones are judged with the clear differences taken out."""
    cells = [[*spec.design.cells((name,)).values()] for name in names]
    left = [(k, j) for k, own in enumerate(cells) for j in range(len(own))]
    # A clear difference is one among as many as there are, so that sound data seldom show one.
    clearly, on_a_hint = _CLEARLY + np.log(sum(map(len, cells)) / 2), _heeds_hints(spec)
    sums, columns = _as_normal_sample(spec, mode), [np.ones(len(spec.kept), int)]
    while left:
        own = np.transpose([sums[:, cells[k][j]].sum(axis=1) for k, j in left])
        narrower, wider, ratios = _evidence(own, sums.sum(axis=1, keepdims=True) - own)
        is_clear = np.logaddexp(narrower, wider) - np.log(2) > clearly
        scores = own[1] - own[0]
        hints = np.where((scores > _LEAST_SCORE) & on_a_hint, wider, -np.inf)
        evidence = np.where(is_clear, np.maximum(narrower, wider), hints)
        factor, place = left.pop(best := int(evidence.argmax()))
        if evidence[best] < _WORTH_A_PARAMETER:
            return
        column = np.bincount(rows := cells[factor][place], minlength=len(spec.kept))
        if np.linalg.matrix_rank([*columns, column]) > len(columns):
            columns.append(column.astype(float))
            sums[1, rows] /= ratios[best] if is_clear[best] else 1
            # Of two levels either will do, and the second is the one that a formula would name.
            place = 1 if len(cells[factor]) == 2 else place
            yield _Level(factor, place, evidence[best], 0 if is_clear[best] else scores[best])


def _as_normal_sample(spec: Specification, mode: Approximation) -> Floats:
    """Each row's part of f and of S: (2, row). One that a coefficient fits alone has neither."""
    density, seen = mode.calibrated, spec.observations
    with np.errstate(all="ignore"):
        first, _ = density.rows.differentiate(mode.central_predictors, ["eta", "spread"])
    is_bounded = np.isfinite(seen.lower) & np.isfinite(seen.upper)
    counts = spec.weights * np.where(is_bounded, 1, _ONE_SIDED)
    axes = np.linalg.qr(spec.design.matrices.x * np.sqrt(counts)[:, None]).Q
    leverage = (axes**2).sum(axis=1) * is_bounded
    scores = (first[1] / density.rows.count)[density.places] * spec.weights + leverage
    shares, place = (counts - leverage) / (counts - leverage).sum(), density.basis.spans["spread"]
    freedom = shares / (2 * mode.covariance[place.start, place.start])
    return np.array([freedom, freedom + scores - shares * scores.sum()])


def _evidence(own: Floats, rest: Floats) -> tuple[Floats, Floats, Floats]:
    """From (f, S) of each level and of the rest: log B for narrower and wider, and exp(2 u)."""
    (f, s), (rest_f, rest_s) = (
        np.maximum(each, _LEAST_SQUARES * each[0]) + _PRIOR_ROWS for each in (own, rest)
    )
    totals = (rest_s + s * np.exp(-2 * _LOG_RATIOS)) / (rest_s + s)
    heights = -f * _LOG_RATIOS - (f + rest_f) / 2 * np.log(totals)
    prior = abs(_LOG_RATIOS) * np.exp(-((_LOG_RATIOS / _USUAL_LOG_RATIO) ** 2) / 2)
    halves = np.split(heights + np.log(2 * prior / prior.sum()), 2)
    narrower, wider = np.logaddexp.reduce(halves, axis=1)
    return narrower, wider, (s / f) / (rest_s / rest_f)


def _heeds_hints(spec: Specification) -> bool:
    """Not under a user's prior on the spread, nor for times, whose hazard ratios need one shape.

    A Weibull with no non-detects may be of times, even without Surv(). Nor in a series, whose
    likelihood is level as the spread and the correlation rise together: a pull would move both.
    """
    are_times = spec.is_survival or (spec.family.name == "weibull" and not spec.response.left.any())
    is_default = spec.stated[spec.layout.scales[0]].prior.default
    return is_default and not (are_times or spec.layout.series)


def _note(spec: Specification, names: list[str], levels: list[_Level]) -> Note:
    """Which levels have a spread of their own, how sure that is, and how to do without."""
    clear, doubtful = list[str](), list[str]()
    for factor, place, evidence, _ in levels:
        (level,) = [*spec.design.cells((names[factor],))][place]
        (clear if evidence > _CLEARLY else doubtful).append(f"{names[factor]} = {level}")
    text = f"The spread clearly differs with {listing(clear)}. " * bool(clear)
    if doubtful:
        text += f"The spread may differ with {listing(doubtful)}, and the limits allow for that. "
    return Note(
        f"{text}beta_spread is the log of the ratio to the other rows' spread. For one shared "
        "spread, pass spread='~ 1' (--spread '~ 1')."
    )


def level_term(spec: Specification, name: str) -> str:
    """As the formula has it, so that new rows are read alike."""
    is_bare = spec.design.table[name].dtype == "category" or name not in spec.design.level_columns
    is_bare &= name not in label_columns(spec.design.right_side)
    return quote_name(name) if is_bare else f"factor({quote_name(name)})"
