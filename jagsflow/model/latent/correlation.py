"""Censored variables to be correlated, read and checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.errors import ModelError, count, name_rows
from jagsflow.core.notes import Note
from jagsflow.core.weights import unit_weights
from jagsflow.data.censored import Censored
from jagsflow.data.response import as_table, read_beside
from jagsflow.families.base import Family
from jagsflow.families.catalogue import get_family
from jagsflow.model.default_priors import check_prior_names
from jagsflow.model.identifiability.joint import check_joint, check_variables
from jagsflow.model.joint.normal import Bounds, JointNormal
from jagsflow.model.joint.priors import joint_priors
from jagsflow.model.latent.model import LatentModel
from jagsflow.model.priors import Prior, StatedPrior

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
        options = {"positive": chosen.support.on_logs, "missing": missing, "pool": pool}
        read = [read_beside(table, texts, (), text, **options) for text in texts]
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
        return found._with_priors({} if priors is None else priors)

    @property
    def title(self) -> str:
        return f"Correlation of {', '.join(self.values)} ({self.family.name})"

    @property
    def priors(self) -> dict[str, Prior]:
        return {each.name: each.prior for each in self.stated}

    @cached_property
    def model(self) -> LatentModel:
        support, names = self.family.support, list(self.values)
        ends = [support.bounds(each.lower, each.upper) for each in self.values.values()]
        lower, upper = np.swapaxes(ends, 0, 1)
        bounds = Bounds(lower, upper, np.ones((len(self.kept), 1)), unit_weights(len(self.kept)))
        joint = JointNormal(names, [support.on_logs] * len(names), [])
        return LatentModel(joint, bounds, self.stated)

    @property
    def log_jacobian(self) -> np.ndarray:
        """Added to each row's log-likelihood, it puts the densities on the original scale."""
        bounds = self.model.bounds
        return -np.where(bounds.hidden, 0, bounds.upper).sum(axis=0) * self.family.support.on_logs

    def _with_priors(self, given: Mapping[str, str]) -> Self:
        joint, bounds = self.model.joint, self.model.bounds
        if not len(bounds):
            raise ModelError(f"No row has all the variables. {' '.join(self.notes)}")
        check_variables(joint.names, bounds.lower, bounds.upper, bounds.weights, _REMEDY)
        check_joint(joint.names, bounds, "Use fewer variables, or more rows.")
        check_prior_names(given, joint.reported(np.eye(joint.size)))
        stated = joint_priors(joint, bounds, joint.size, given)
        return type(self)(self.family, self.values, stated, self.index, self.kept, self.notes)
