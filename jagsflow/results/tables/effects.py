"""Coefficients as people quote them: ratios, differences and percent a year."""

from collections import Counter
from itertools import chain

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, Note, suggest
from jagsflow.families.base import Family
from jagsflow.families.links import LOG
from jagsflow.formula.columns import INTERCEPT, Column
from jagsflow.formula.design import Design
from jagsflow.formula.predictors import is_time
from jagsflow.model.draws import Draws
from jagsflow.model.specification import Specification
from jagsflow.results.inference import Inference, Sample
from jagsflow.results.one_sided import direction
from jagsflow.results.summary import LEVEL, PROBABILITY, Table, check_level, summarise, widen

EFFECTS = "estimate", "lower", "upper", "prob_increase"
TREND, CHANGE, HAZARD = "percent a year", "change a year", "hazard"
FLOORS = {"ratio": 0, "time ratio": 0, "hazard ratio": 0, TREND: -100}
_NOT_PROPORTIONAL = (
    "Hazards are not proportional in this model, so no one ratio holds at all times. Use the "
    "weibull or flexible family, with one shape (spread='~ 1') and one population "
    "(components=1). Or report effects(), or contrasts() of the restricted means."
)


def effects(fit: Inference, measure: str | None = None, level: float = LEVEL) -> Table:
    """The table of `Fit.effects`, which is empty if the formula has only an intercept."""
    spec, level = fit.specification("effects"), check_level(level)
    design, link = spec.design, spec.family.support.link
    check_measure(measure, spec.family)
    # A term with baselines of its own has no one ratio. The others' hold within its levels.
    shape = spec.family.baseline and spec.layout.shape_design
    shaped = {*chain(*shape.factors)} if shape else set()
    constant = [not any(shaped & {*v.columns} for v in each.variables) for each in design.columns]
    kept = [k for k, term in enumerate(design.terms) if term != INTERCEPT and constant[k]]
    if measure and shaped and not kept:
        raise ModelError(_NOT_PROPORTIONAL)
    measure = HAZARD if spec.family.baseline else measure

    def rows(sample: Sample) -> Floats:
        each = [_log_hazard_ratios(part) if measure else part.beta for part in sample.parts]
        return summarise(np.vstack(each).T, sample.weights, level, np.zeros(len(design.terms)))

    values = rows(fit.drawn)
    if spec.one_sided and spec.layout.is_regression:
        ends = open_ends(spec)[:: -1 if measure else 1]
        for row, edge, *own in zip(values, rows(fit.edges[-1]), *ends, strict=True):
            if any(own):
                widen(row, edge[None], (own[0], own[1]), (-np.inf, np.inf))
    with np.errstate(over="ignore"):
        values = np.column_stack([link.inverse(values[:, :3]), values[:, PROBABILITY]])

    entangled = _entangled(design)
    trends = [_time(design, column) not in [None, *entangled] for column in design.columns]
    plain = "hazard ratio" if measure else "time ratio" if spec.is_survival else "ratio"
    names = (plain if measure else TREND, plain) if link == LOG else (CHANGE, "difference")
    measures = np.where(trends, *names).astype(object)
    values[measures == TREND, :3] = 100 * (values[measures == TREND, :3] - 1)
    # Without an intercept, a factor's first columns are its levels' own values, not contrasts.
    if INTERCEPT not in design.terms:
        levels = _levels(design)
        is_rate = measure and not spec.family.baseline
        values[levels, 3], measures[levels] = np.nan, "hazard at time 1" if is_rate else "level"
    keys, text = [(design.terms[k],) for k in kept], {"measure": list(measures[kept])}
    return Table(("term",), keys, EFFECTS, values[kept], text, _notes(spec, entangled, measure))


def check_measure(measure: str | None, family: Family) -> None:
    """Refuse hazard ratios for a family whose hazards are not proportional."""
    if measure not in (None, HAZARD):
        raise ModelError(f"There is no measure {measure!r}. {suggest(str(measure), [HAZARD])}")
    ones = {parameter.role: np.ones(1) for parameter in family.parameters}
    if measure and family.log_hazard_ratio(np.ones(1), ones) is None:
        raise ModelError(_NOT_PROPORTIONAL)


def _log_hazard_ratios(draws: Draws) -> Floats:
    spec = draws.spec
    if "spread" not in spec.layout.designs:
        found = spec.family.log_hazard_ratio(draws.beta, draws.others(spec.layout.rows))
        if found is not None:
            return found
    raise ModelError(_NOT_PROPORTIONAL)


def _time(design: Design, column: Column) -> str | None:
    """The table's column of time that this coefficient multiplies as it is, or shifted."""
    if len(column.variables) != 1 or not (name := column.variables[0].shifted):
        return None
    return name if is_time(name, design.table[name]) else None


def _entangled(design: Design) -> list[str]:
    """The table's columns that are in more than one term. A season's waves leave a trend whole."""
    terms = ({name for v in term if not v.periodic for name in v.columns} for term in design.fixed)
    return sorted(name for name, times in Counter(chain(*terms)).items() if times > 1)


def _notes(spec: Specification, entangled: list[str], measure: str | None) -> list[str]:
    design = spec.design
    times = {_time(design, column) for column in design.columns}
    texts = [f"Each level of {k} is compared with {k} = {v}." for k, v in design.baselines.items()]
    texts += [
        f"{name} is in several terms, as in a curve or an interaction, so no one row is its "
        f"{'trend' if name in times else 'effect'}. Compare estimates(at=) at chosen values."
        for name in entangled
    ]
    texts += [
        f"{each.label} bends, so its row is the straight line through the whole curve. "
        "effects(at=) gives the slope at any point."
        for each, smooth in design.smooths
        if not smooth.period
    ]
    if spec.family.has_cure:
        texts.append("These effects are on those who are not cured. beta_cure has any log odds.")
    if spec.family.baseline and spec.layout.shape_design:
        texts.append("A term that the baseline varies with has no one hazard ratio, and no row.")
    elif {"spread", "zero"} & {*spec.layout.designs} and len(design.terms) > 1:
        texts.append(
            "The spread or the share of zeros varies too, so these effects are on the location "
            "alone. contrasts() compares means or percentiles."
        )
    if measure and design.groupings:
        texts.append("Each hazard ratio compares rows of the same group.")
    return [Note(text) for text in texts]


def _levels(design: Design) -> np.ndarray:
    """The columns that add up to an intercept."""
    x = design.matrices.x
    weights = np.linalg.lstsq(x, np.ones(len(x)))[0]
    return np.isclose(weights, 1) & np.allclose(x @ weights, 1)


def open_ends(spec: Specification) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients that can fall, and rise, without end as a wholly censored level moves."""
    from scipy.linalg import null_space

    x = spec.design.matrices.x
    moves = np.array([direction(spec, level) for level in spec.one_sided]) * abs(x).max(axis=0)
    # With an interaction, such a level has slopes of its own, which nothing bounds.
    others = np.delete(x / abs(x).max(axis=0), np.hstack([s.rows for s in spec.one_sided]), 0)
    free = null_space(np.linalg.qr(others, mode="r"), rcond=1e-10)
    if free.shape[1] > len(spec.one_sided):
        return (abs(free).max(axis=1) > 1e-6,) * 2
    return (moves < -1e-6).any(axis=0), (moves > 1e-6).any(axis=0)
