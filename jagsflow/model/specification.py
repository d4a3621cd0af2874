"""A formula, its data and its priors, settled and checked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError, ModelError, count, listing, name_rows
from jagsflow.data.censored import Censored
from jagsflow.data.response import Response, as_table, raise_doubts, read_response
from jagsflow.families.catalogue import Family, get_family
from jagsflow.formula.design import Design
from jagsflow.formula.predictors import select, without_unused_levels
from jagsflow.formula.right_side import columns_of, label_columns
from jagsflow.model import identifiability
from jagsflow.model.parameters import CENTRED_INTERCEPT, Unknown, choose_priors
from jagsflow.model.priors import Prior

_FORMULA = re.compile(r"((?:`[^`]*`|[^~`])+)~((?:`[^`]*`|[^~`])+)")


@dataclass(frozen=True, eq=False)
class Specification:
    """`response` and `design` hold the fitted rows: those at positions `kept` of `index`."""

    formula: str
    family: Family
    response: Censored
    design: Design
    unknowns: list[Unknown]
    group_priors: list[Prior]
    name: str
    unit: str | None
    index: pd.Index
    kept: np.ndarray
    notes: tuple[str, ...]

    @property
    def priors(self) -> dict[str, Prior]:
        groups = zip(self.design.matrices.groups, self.group_priors, strict=True)
        return {u.name: u.prior for u in self.unknowns} | {f"sd_{g.name}": p for g, p in groups}

    @cached_property
    def one_sided(self) -> list[identifiability.OneSided]:
        return list(identifiability.one_sided_levels(self.design, self.response))

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The response on the working scale, less any offset."""
        return _bounds(self.family, self.response, self.design)

    @cached_property
    def problems(self) -> dict[str, str]:
        """For each unknown that the data cannot identify, the reason."""
        location = identifiability.location_problem(self.response)
        spread = identifiability.spread_problem(self.family, self.design, *self.bounds)
        found = [(self.unknowns[0], location), (self.unknowns[-1], spread)]
        return {unknown.name: problem for unknown, problem in found if problem}


def split_formula(formula: str) -> tuple[str, str]:
    match = _FORMULA.fullmatch(formula) if isinstance(formula, str) else None
    if not match or not all(side.strip() for side in match.groups()):
        raise ModelError(
            f"A formula is a response, one ~ and predictors, as in 'conc ~ 1', not {formula!r}."
        )
    return match[1].strip(), match[2].strip()


def specify(
    formula: str,
    data: Any,
    family: str,
    priors: Mapping[str, str] | None = None,
    missing: str | None = None,
) -> Specification:
    left, right = split_formula(formula)
    table, chosen = as_table(data), get_family(family)
    limits.check_rows(len(table))
    raise_doubts(table, columns_of(right))
    predictors = select(table, columns_of(right), label_columns(right))
    response = read_response(
        left, table, positive=chosen.positive, missing=missing, predictors=list(predictors)
    )
    return specify_rows(formula, response, predictors, chosen, priors)


def specify_rows(
    formula: str,
    response: Response,
    predictors: pd.DataFrame,
    family: Family,
    priors: Mapping[str, str] | None,
) -> Specification:
    """Specify from columns already read: the predictors as `select` returns them."""
    if not isinstance(priors, Mapping | None):
        raise ModelError("priors maps names to BUGS text, such as {'mu': 'dnorm(0, 0.01)'}.")
    usable, notes = ~response.values.missing, list(response.notes)
    if len(predictors.columns) and (gaps := predictors.isna()[usable]).any(axis=None):
        dropped = gaps.index[gaps.any(axis=1)]
        notes.append(
            f"{count(len(dropped), 'row')} dropped for a missing predictor "
            f"({listing(gaps.columns[gaps.any()])}): {name_rows(dropped)}."
        )
        usable = usable & predictors.notna().all(axis=1).to_numpy()
    if not usable.any():
        raise DataError(f"No row is left to fit. {' '.join(notes)}")

    kept = np.flatnonzero(usable)
    table = without_unused_levels(predictors.take(kept))
    values, design = response.values[kept], Design(split_formula(formula)[1], table)
    limits.check_group_effects(sum(len(group.levels) for group in design.matrices.groups))
    identifiability.check_terms(design)
    notes += design.notes
    lower, upper = _bounds(family, values, design)
    unknowns, group_priors = choose_priors(family, design, lower, upper, priors or {})
    return Specification(
        formula=formula,
        family=family,
        response=values,
        design=design,
        unknowns=unknowns,
        group_priors=group_priors,
        name=response.name,
        unit=response.unit,
        index=predictors.index,
        kept=kept,
        notes=tuple(notes),
    )


def check_identified(spec: Specification) -> list[str]:
    """Refuse what only a default prior would answer; return cautions about the rest."""
    if defaults := [name for name in spec.problems if spec.priors[name].default]:
        names = [name.replace(CENTRED_INTERCEPT, "beta[Intercept]") for name in defaults]
        raise DataError(
            f"{spec.problems[defaults[0]]}, and a fit would only repeat the default prior. Report "
            f"the values and limits as they are, or state what you know about {listing(names)} "
            "with priors=."
        )
    cautions = [f"{why}: {name} rests on your prior." for name, why in spec.problems.items()]
    return cautions + [str(level) for level in spec.one_sided]


def _bounds(family: Family, response: Censored, design: Design) -> tuple[Floats, Floats]:
    offset = design.matrices.offset
    return family.to_working(response.lower) - offset, family.to_working(response.upper) - offset
