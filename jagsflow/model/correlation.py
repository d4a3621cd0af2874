"""Censored variables to be correlated: a model with no response."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.errors import ModelError, Note, count, name_rows
from jagsflow.core.weights import Weights, unit_weights
from jagsflow.data.censored import Censored
from jagsflow.data.response import as_table, read_response
from jagsflow.families.base import Family
from jagsflow.families.catalogue import get_family
from jagsflow.formula.design import Matrices
from jagsflow.model.default_priors import choose_priors
from jagsflow.model.hidden.bounds import Bounds
from jagsflow.model.identifiability import check_joint, check_variables
from jagsflow.model.parameters import Encoded, Parameters
from jagsflow.model.priors import Prior, StatedPrior
from jagsflow.model.specification import Specification
from jagsflow.model.terms.joint import JointNormal

_REMEDY = "Leave it out, or use more rows."


@dataclass(frozen=True, eq=False)
class Correlation:
    """`values` has each variable's fitted rows: those at positions `kept` of `index`."""

    family: Family
    values: dict[str, Censored]
    stated: list[StatedPrior]
    index: pd.Index
    kept: np.ndarray
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        variables: Sequence[str],
        data: Any,
        family: str | None,
        priors: Mapping[str, str] | None,
        missing: str | None,
        pool: bool,
    ) -> Self:
        if family not in (None, "lognormal", "normal"):
            raise ModelError(
                f"Correlations are those of a joint normal or lognormal, not of {family!r}. For "
                "another family, fit one variable with the other as its predictor."
            )
        texts = list(variables) if isinstance(variables, list | tuple | pd.Index) else []
        if len(texts) < 2 or not all(isinstance(text, str) for text in texts):
            raise ModelError(
                "Name two or more variables to correlate, as in ['censored(a, left=a_nd)', 'b']."
            )
        chosen, table = get_family(family or "lognormal"), as_table(data)
        limits.check_rows(len(table))
        options: dict[str, Any] = {"missing": missing, "pool": pool, "beside": texts}
        read = [read_response(t, table, positive=chosen.support.on_logs, **options) for t in texts]
        if len({each.name for each in read}) < len(read) or any(e.entry is not None for e in read):
            raise ModelError("Name each variable once, and with no time of entry.")
        lacking = np.any([each.values.missing for each in read], axis=0)
        kept, notes = np.flatnonzero(~lacking), [note for each in read for note in each.notes]
        values = {each.name: each.values[kept] for each in read}
        for each in read:
            unit = f", in {each.unit}" if each.unit else ""
            notes.append(Note(f"{each.name}{unit}: {values[each.name]}."))
        if lacking.any():
            rows = count(int(lacking.sum()), "row"), name_rows(table.index[lacking])
            notes.append(Note(f"{rows[0]} dropped for a missing variable: {rows[1]}."))
        if chosen.support.on_logs:
            notes.append(Note("mu, sigma and cor are those of the logs."))
        found = cls(chosen, values, [], table.index, kept, tuple(dict.fromkeys(notes)))
        if not len(bounds := found.bounds):
            raise ModelError(f"No row has all the variables. {' '.join(found.notes)}")
        check_variables([*values], bounds.lower, bounds.upper, bounds.weights, _REMEDY)
        check_joint([*values], bounds, "Use fewer variables, or more rows.")
        return found.with_priors({} if priors is None else priors)

    @property
    def title(self) -> str:
        return f"Correlation of {', '.join(self.values)} ({self.family.name})"

    @property
    def priors(self) -> dict[str, Prior]:
        return {each.name: each.prior for each in self.stated}

    @property
    def weights(self) -> Weights:
        return unit_weights(len(self.kept))

    @cached_property
    def joint(self) -> JointNormal:
        return JointNormal([*self.values], [self.family.support.on_logs] * len(self.values), [])

    @cached_property
    def bounds(self) -> Bounds:
        ends = [self.family.support.bounds(each.lower, each.upper) for each in self.values.values()]
        lower, upper = np.swapaxes(ends, 0, 1)
        return Bounds(lower, upper, np.ones((len(self.kept), 1)), self.weights)

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters([self.joint], self.joint.size)

    @property
    def rows(self) -> Encoded:
        nothing = np.zeros((len(self.kept), 0))
        return Encoded(Matrices(nothing, nothing.sum(axis=1), [], self.weights), {}, self.bounds)

    def with_priors(self, given: Mapping[str, str]) -> Self:
        """The same model with these priors, and the defaults for the rest."""
        scales = self.joint.scales(self.bounds)
        return replace(self, stated=choose_priors(self.parameters, scales, given))


# What the engine takes. Both have `parameters`, `stated` priors, `rows` and their `weights`.
type Model = Specification | Correlation
