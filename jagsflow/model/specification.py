"""A formula, its data and its priors, settled and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.arrays import distinct_rows
from jagsflow.core.errors import Caution, DataError, ModelError, Note, count, name_rows
from jagsflow.core.weights import Weights, copy_rows
from jagsflow.data.censored import Censored, census
from jagsflow.data.response import Response, as_table, is_survival
from jagsflow.families.base import Family
from jagsflow.families.catalogue import get_family
from jagsflow.families.flexible import ROLES, Flexible, baseline_for
from jagsflow.formula.censored import measured_as_numbers
from jagsflow.formula.design import Design
from jagsflow.formula.predictors import without_unused_levels
from jagsflow.formula.right_side import label_columns
from jagsflow.model import identifiability
from jagsflow.model.causes import STATUS, competing_cautions
from jagsflow.model.default_priors import choose_priors, response_scales
from jagsflow.model.likelihood import Observations
from jagsflow.model.parameters import Encoded, Layout, Parameters
from jagsflow.model.priors import LognormalPrior, Prior, StatedPrior
from jagsflow.model.request import Request, split_formula
from jagsflow.model.rows import fitted_rows, truncate
from jagsflow.model.terms.base import RESPONSE
from jagsflow.model.terms.censored import PredictorModel
from jagsflow.model.terms.fixed import CENTRED_ROLES
from jagsflow.model.terms.serial import COPIES, Series


@dataclass(frozen=True, eq=False)
class Specification:
    """`response` and `layout` hold the fitted rows: those at positions `kept` of `index`.

    Each stands for as many as its weight. A row with a censored predictor is instead there that
    many times. Values outside a row's `window` could not have been in the data.
    """

    formula: str
    layout: Layout
    response: Censored
    window: Censored | None
    stated: list[StatedPrior]  # in the order of theta
    name: str
    unit: str | None
    converted_from: tuple[str, ...]  # the other units that values were given in
    index: pd.Index
    kept: np.ndarray
    notes: tuple[str, ...]
    predictor_units: Mapping[str, str | None] = field(default_factory=dict)  # of the censored ones
    status: list[str] | None = None  # the code of each row of `index`, if there may be other causes

    @property
    def family(self) -> Family:
        return self.layout.family

    @property
    def design(self) -> Design:
        """The location's. Its table has the columns of all."""
        return self.layout.designs["eta"]

    @property
    def parameters(self) -> Parameters:
        return self.layout.parameters

    @property
    def rows(self) -> Encoded:
        return self.layout.rows

    @property
    def weights(self) -> Weights:
        return self.design.weights

    @property
    def total_weight(self) -> int:
        """The number of values that the fitted rows stand for."""
        return int(self.weights.sum())

    @property
    def left_out(self) -> int:
        """The number of the data's rows that are not fitted."""
        return len(self.index) - len(np.unique(self.kept))

    @property
    def censoring(self) -> str:
        """'12 measured, 3 below 1 limit', or for survival times '12 events, 3 censored'."""
        if self.is_survival:
            censored = self.weights @ self.response.right
            return f"{count(self.total_weight - censored, 'event')}, {censored:,} censored"
        return census(self.response, self.weights)

    @property
    def priors(self) -> dict[str, Prior]:
        return {each.name: each.prior for each in self.stated}

    @cached_property
    def is_survival(self) -> bool:
        return is_survival(split_formula(self.formula)[0])

    @property
    def of_times(self) -> bool:
        """Whether the response is a time to an event, however it is written."""
        return self.is_survival or not self.family.has_law

    @cached_property
    def observations(self) -> Observations:
        return Observations.of(self.family, self.response, self.window)

    @cached_property
    def distinct_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The first row of each kind that the likelihood tells apart, and each row's kind."""
        seen = self.observations
        bounds = [b for each in filter(None, [seen, seen.window]) for b in (each.lower, each.upper)]
        bounds += [np.arange(len(self.kept), dtype=float)] if self.layout.series else []
        return distinct_rows(np.column_stack([*bounds, self.rows.table]))

    @cached_property
    def level_places(self) -> list[dict[str, int]]:
        return [{level: k for k, level in enumerate(g.levels)} for g in self.layout.groups]

    @cached_property
    def one_sided(self) -> list[identifiability.OneSided]:
        """The rows that are reported as a bound. A user's prior stands in for all-censored data."""
        return [] if self.all_censored and not self.stated[0].prior.default else self._one_sided

    @property
    def all_censored(self) -> bool:
        """Whether every row is beyond a limit on the same side."""
        return any(not each.level for each in self._one_sided)

    @cached_property
    def bounded_by(self) -> list[str]:
        """With nothing measured there are no terms, but these columns' levels get own bounds."""
        if not (self.all_censored and self.one_sided):
            return []
        labels = label_columns(split_formula(self.formula)[1])
        return [n for n in self.design.table if n in labels or self.design.has_levels(n)]

    def of_rows(self, rows: np.ndarray) -> Self:
        """Such a model, of some of its fitted rows alone."""
        table = self.design.table.take(rows)
        return self._taken(rows, Layout.of(self.family, {"eta": "1"}, table, self.weights[rows]))

    def window_at(self, rows: np.ndarray) -> Censored | None:
        """The limits of truncation of some fitted rows, if there are any."""
        return None if self.window is None else self.window[rows]

    def _taken(self, rows: np.ndarray, layout: Layout) -> Self:
        response, window = self.response[rows], self.window_at(rows)
        return replace(self, layout=layout, response=response, window=window, kept=self.kept[rows])

    @cached_property
    def spread_problem(self) -> str | None:
        if self.all_censored:
            return "Nothing is measured, so the data show no spread" if self.family.spread else None
        return identifiability.spread_problem(self.layout, self.observations)

    def with_priors(self, given: Mapping[str, str]) -> Self:
        """The same model with these priors, and the defaults for the rest."""
        seen = self.observations
        shown = not self.spread_problem and identifiability.rules_out_no_spread(self.layout, seen)
        scales = {RESPONSE: response_scales(self.rows.location, seen, shown)}
        if self.parameters.joint and self.rows.bounds:
            scales |= self.parameters.joint.scales(self.rows.bounds)
        chosen = replace(self, stated=choose_priors(self.parameters, scales, given))
        if self.family.name != "lognormal" and LognormalPrior in map(type, given.values()):
            raise ModelError(
                "WebExpo's prior is for the lognormal family, and not for the "
                f"{self.family.name}. Use the lognormal, or state priors in your data's units."
            )
        chosen.__dict__.update({name: getattr(self, name) for name in _SAME_FOR_ANY_PRIORS})
        return chosen

    def with_family(self, name: str, components: int, priors: Mapping[str, str] | None) -> Self:
        """The same rows and terms, so that the two models can be averaged."""
        family = self.family.around(get_family(name, components=components))
        return self.with_layout(replace(self.layout, family=family), priors)

    def with_layout(self, layout: Layout, priors: Mapping[str, str] | None) -> Self:
        """The same rows under another model."""
        return replace(self, layout=_with_baseline(layout, self.response)).with_priors(priors or {})

    @property
    def serial_problem(self) -> str:
        """Why this model cannot have serial correlation, and what to do instead, if so."""
        problems = {
            "counts": self.family.support.discrete,
            "Surv() or the flexible family": self.is_survival or self.family.baseline,
            "zeros= or cure=": self.family.base is not self.family,
            "truncation": self.window is not None,
            "weights=": self.total_weight > len(self.kept),
            "a censored predictor": self.layout.censored,
        }
        return (problem := next(filter(problems.get, problems), "")) and (
            f"serial= cannot be combined with {problem}. A group term such as (1 | year), or "
            "s(date), can stand in for slow changes."
        )

    def with_series(self, text: str, priors: Mapping[str, str]) -> Self:
        """The same model with serial correlation. `text` is as in "date | well"."""
        if self.serial_problem:
            raise ModelError(self.serial_problem)
        series = Series.of(text, self.design.table, self.response)
        if series.repeats_are_copies(self.response):
            raise ModelError(COPIES)
        return replace(self, layout=replace(self.layout, series=series)).with_priors(priors)

    def repeated(self) -> Self:
        """The same model with a row for each copy, for what knows no weights."""
        if self.total_weight == len(self.kept):
            return self
        rows = copy_rows(self.weights)
        table = self.design.table.take(rows)
        designs = {
            role: Design(each.right_side, table, None, each.renamed, each.apart)
            for role, each in self.layout.designs.items()
        }
        return self._taken(rows, replace(self.layout, designs=designs))

    @cached_property
    def _one_sided(self) -> list[identifiability.OneSided]:
        return list(identifiability.one_sided_levels(self.design, self.observations))


_AS_FACTOR = "Take it out of the formula, or use a factor of whether it was detected."
_SAME_FOR_ANY_PRIORS = "observations", "_one_sided", "spread_problem"


def specify(request: Request, data: Any) -> Specification:
    table = as_table(data)
    limits.check_rows(len(table))
    return specify_rows(request, *request.read(table))


def specify_rows(request: Request, response: Response, columns: pd.DataFrame) -> Specification:
    """Specify from what `Request.read` gave."""
    kept, weights, notes = fitted_rows(request, response, columns)
    values, window = truncate(request, response, columns, kept)
    family, table = request.distribution, pd.DataFrame(index=columns.index[kept])
    if names := request.predictors:
        table = measured_as_numbers(without_unused_levels(columns[names].take(kept)))
    if family.support.on_logs and not values.upper.any():
        raise DataError(f"Every {response.name} is 0, so there are no other values to describe.")
    layout = _with_baseline(Layout.of(family, request.sides, table, weights), values)
    limits.check_group_effects(sum(len(g.levels) * len(g.slopes) for g in layout.groups))
    units = {each.name: each.unit for each in response.predictors}
    if (location := layout.designs["eta"]).censored:
        layout = _with_censored_predictors(layout)
    for design in layout.designs.values():
        identifiability.check_terms(design)
    notes += layout.censored.notes(location, units) if layout.censored else []
    described = response.name, response.unit, response.converted_from, columns.index, kept
    notes += dict.fromkeys(note for design in layout.designs.values() for note in design.notes)
    spec = Specification(
        request.formula, layout, values, window, [], *described, tuple(notes), units
    )
    if (codes := columns.get(STATUS)) is not None:
        cautions = competing_cautions(codes.iloc[kept[values.right]])
        spec = replace(spec, status=[*map(str, codes)], notes=(*spec.notes, *cautions))
    priors = {} if request.priors is None else request.priors
    serial = request.series and str(request.serial)
    spec = spec.with_series(serial, priors) if serial else spec.with_priors(priors)
    if spec.spread_problem and all(spec.stated[k].prior.default for k in (0, layout.scales[0])):
        spec = _with_traces_censored(spec)
    plain = get_family(family.name)
    is_plain = family is plain and not (layout.is_regression or request.series)
    if spec.all_censored and spec.one_sided and not is_plain:
        note = Note("With all rows censored, the terms are left out. A level keeps its bound.")
        layout = Layout.of(plain, {"eta": "1"}, table, weights)
        return replace(spec, layout=layout, notes=(*spec.notes, note)).with_priors({})
    return spec


def _with_baseline(layout: Layout, values: Censored) -> Layout:
    """The flexible family's knots follow the events. spread= is for each of its coefficients."""
    family, shape, weights = layout.family, layout.shape_design, layout.designs["eta"].weights
    if not family.baseline:
        return layout
    bounds = family.support.bounds(values.lower, values.upper)
    spline = baseline_for(*bounds, weights, len(shape.terms) if shape else 1)
    designs = {role: each for role, each in layout.designs.items() if role not in CENTRED_ROLES}
    designs |= dict.fromkeys(ROLES[: len(spline.knots) - 1], shape) if shape else {}
    return replace(layout, family=family.around(Flexible(spline, family.has_cure)), designs=designs)


def _with_traces_censored(spec: Specification) -> Specification:
    """Values beyond the other rows' limits that show no spread still give those rows' bound."""
    if not (found := identifiability.censored_alike(spec.response, spec.weights)):
        return spec
    values, rows = found
    text = (
        f"The only values ({name_rows(spec.index[np.unique(spec.kept[rows])])}) lie beyond the "
        "other rows' limits and show no spread, so they count as censored at the nearest limit."
    )
    notes = *spec.notes, Caution(text, "one-sided")
    return replace(spec, response=values, notes=notes).with_priors({})


def _with_censored_predictors(layout: Layout) -> Layout:
    location = layout.designs["eta"]
    censored_x = location.matrices.censored_x
    assert censored_x
    ends = censored_x.lower, censored_x.upper
    identifiability.check_variables(list(location.censored), *ends, location.weights, _AS_FACTOR)
    layout = replace(layout, censored=PredictorModel.of(layout.designs))
    assert layout.rows.bounds
    identifiability.check_levels(location, layout.rows.bounds)
    identifiability.check_joint(list(location.censored), layout.rows.bounds, "Use fewer terms.")
    names = [variable.name for variable in layout.parameters.reported]
    for name in {name for name in names if names.count(name) > 1}:
        raise ModelError(f"Two parameters are both named {name}. Rename a column.")
    return layout


def check_identified(spec: Specification) -> list[Caution]:
    """Refuse what only a default prior would answer; return cautions about the rest."""
    cautions = [Caution(str(level), "one-sided") for level in spec.one_sided]
    if spec.all_censored and spec.one_sided:
        return cautions
    if spec.all_censored:
        text = f"Every value is beyond its limit ({spec.censoring}), so the data give only a bound"
        cautions.append(Caution(f"{text}: {spec.stated[0].name} rests on your prior.", "prior"))
    if (problem := spec.spread_problem) and (spread := spec.family.spread):
        if spec.stated[spec.layout.scales[0]].prior.default:
            raise DataError(
                f"{problem}, and a fit would only repeat the default prior. Report the values and "
                f"limits as they are, or state what you know about {spread.name} "
                "with priors=."
            )
        cautions.append(Caution(f"{problem}: {spread.name} rests on your prior.", "prior"))
    return cautions
