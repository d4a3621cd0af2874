"""Coefficients as people quote them: ratios, differences and percent a year.

A date or a smooth also has its slope at given rows: is it rising now?
"""

from collections import Counter
from collections.abc import Callable
from itertools import chain, product
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, Note, check_choice, listing
from jagsflow.families.base import Family
from jagsflow.families.links import LOG, Link
from jagsflow.formula.columns import INTERCEPT, Column
from jagsflow.formula.design import Design
from jagsflow.formula.predictors import YEAR, is_time, select
from jagsflow.model.draws import Draws
from jagsflow.model.specification import Specification
from jagsflow.results.inference import Inference, Sample
from jagsflow.results.one_sided import direction
from jagsflow.results.subsets import NewRows, given_table, only_groupings, row_labels
from jagsflow.results.summary import LEVEL, PROBABILITY, Table, check_level, summarise, widen

type Ends = list[tuple[bool, bool] | None]

EFFECTS = "estimate", "lower", "upper", "prob_increase"
TREND, CHANGE, HAZARD = "percent a year", "change a year", "hazard"
FLOORS = {"ratio": 0, "time ratio": 0, "hazard ratio": 0, TREND: -100}
_STEP = 1e-5  # of the fitted range, over which a difference is the derivative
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

    ends: Ends = []
    if spec.one_sided and spec.layout.is_regression:
        ends = [(a, b) if a or b else None for a, b in _open_ends(spec)[:, :: -1 if measure else 1]]
    entangled = _entangled(design)
    trends = [_time(design, column) not in [None, *entangled] for column in design.columns]
    values, measures = _measured(spec, changes(fit, fit.drawn, rows, ends, link), trends, measure)
    # Without an intercept, a factor's first columns are its levels' own values, not contrasts.
    if INTERCEPT not in design.terms:
        levels = _levels(design)
        is_rate = measure and not spec.family.baseline
        values[levels, 3], measures[levels] = np.nan, "hazard at time 1" if is_rate else "level"
    keys, text = [(design.terms[k],) for k in kept], {"measure": list(measures[kept])}
    return Table(("term",), keys, EFFECTS, values[kept], text, _notes(spec, entangled, measure))


def slopes(fit: Inference, at: Any, level: float) -> Table:
    """The table of `Fit.effects(at=)`. Seasons are left out, so that each slope is the trend's."""
    spec, given = fit.specification("effects"), given_table(at)
    design, link = spec.design, spec.family.support.link
    if not (names := [name for name in design.trends if name in given]):
        remedy = f"Give {listing(design.trends)}" if design.trends else "Leave it out, or fit s(x)"
        raise ModelError(f"at= gives the slope of a date or a smooth, and names none. {remedy}.")
    # Only a predictor that shares a term with those can change their slopes.
    needed = {name for term in design.factors if {*term} & {*names} for name in term}
    idle = {*design.table} - {*given, *needed, *only_groupings(spec)}
    new = NewRows.of(spec, given.assign(**{name: design.table[name].iloc[0] for name in idle}))
    each = [_derivatives(spec, new, name) for name in names]
    columns = np.stack([own for own, _ in each], axis=1)  # (row, name, column)
    sign = -1 if spec.family.baseline else 1  # the flexible family's are of the hazard

    def rows(sample: Sample) -> Floats:
        found = []
        for part in sample.parts:
            found.append(columns @ part.coefficients.T)
            for row, own in enumerate(found[-1]):
                for k, place in new.known(spec, row).items():
                    own += [part.effects[k][:, place] @ groups[k][row] for _, groups in each]
        values = np.vstack([*np.dstack(found)]) * sign
        return summarise(values, sample.weights, level, np.zeros(len(values)))

    ends: Ends = []
    if spec.one_sided:  # a wholly censored level's own slope has no bound
        is_open = columns[..., : spec.layout.width] @ _open_ends(spec).any(axis=1) != 0
        ends = [(True, True) if own else None for own in is_open.flat]
    trends = [is_time(name, design.table[name]) for name in names] * len(given)
    values, measures = _measured(spec, changes(fit, fit.drawn, rows, ends, link), trends, None)
    keys = list(product(row_labels(spec, given)[0], names))
    notes: list[str] = [*new.cautions, Note("Each row is the slope there, without any season.")]
    return Table(("where", "term"), keys, EFFECTS, values, {"measure": list(measures)}, notes)


@np.errstate(all="ignore")
def changes(
    fit: Inference, sample: Sample, rows: Callable[[Sample], Floats], ends: Ends, link: Link
) -> Floats:
    """`EFFECTS`, from the `rows` that summarise changes on the scale of the `link`.

    A change that involves a wholly censored level has `ends`, which say where it is open.
    """
    values = rows(sample)
    if any(ends):
        for row, edge, own in zip(values, rows(fit.edges[-1]), ends, strict=True):
            if own:
                widen(row, edge[None], own, (-np.inf, np.inf))
    return np.column_stack([link.inverse(values[:, :3]), values[:, PROBABILITY]])


def _measured(
    spec: Specification, values: Floats, trends: list[bool], measure: str | None
) -> tuple[Floats, np.ndarray]:
    """The values, with the `trends` in percent, and the name of each one's measure."""
    names = TREND, "time ratio" if spec.is_survival else "ratio"
    names = names if spec.family.support.link == LOG else (CHANGE, "difference")
    names = ("hazard ratio",) * 2 if measure or spec.family.baseline else names
    measures = np.where(trends, *names).astype(object)
    values[measures == TREND, :3] = 100 * (values[measures == TREND, :3] - 1)
    return values, measures


def check_measure(measure: str | None, family: Family) -> None:
    """Refuse hazard ratios for a family whose hazards are not proportional."""
    check_choice("measure", HAZARD if measure is None else measure, [HAZARD])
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


def _open_ends(spec: Specification) -> np.ndarray:
    """Whether each coefficient can fall, and rise, without end as a wholly censored level moves."""
    from scipy.linalg import null_space

    x = spec.design.matrices.x
    moves = np.array([direction(spec, level) for level in spec.one_sided]) * abs(x).max(axis=0)
    # With an interaction, such a level has slopes of its own, which nothing bounds.
    others = np.delete(x / abs(x).max(axis=0), np.hstack([s.rows for s in spec.one_sided]), 0)
    free = null_space(np.linalg.qr(others, mode="r"), rcond=1e-10)
    if free.shape[1] > len(spec.one_sided):
        return np.transpose([abs(free).max(axis=1) > 1e-6] * 2)
    return np.transpose([(moves < -1e-6).any(axis=0), (moves > 1e-6).any(axis=0)])


def _derivatives(spec: Specification, new: NewRows, name: str) -> tuple[Floats, list[Floats]]:
    """Those of `Matrices.columns`, and of each grouping's values, for a unit or a year of `name`.

    The step is towards the middle of the fitted values, since a term may end where they do.
    """
    design, fitted = spec.design, spec.design.table[name]
    here = select(new.table, [name], (), design.zones)[name]
    inwards = (here > fitted.median()).map({True: -_STEP, False: _STEP})
    there = here + inwards * (fitted.max() - fitted.min())
    steps = ((there - here) / (YEAR if name in design.origins else 1)).to_numpy()[:, None]
    start = new.rows.location
    end = NewRows.of(spec, new.table.assign(**{name: there})).rows.location
    is_trend = [not any(each.periodic for each in column.variables) for column in design.columns]
    for (_, smooth), bend in zip(design.smooths, start.smooths, strict=True):
        is_trend += [not smooth.period] * len(bend.levels)
    groups = [(a.values - b.values) / steps for a, b in zip(end.groups, start.groups, strict=True)]
    return (end.columns - start.columns) / steps * is_trend, groups
