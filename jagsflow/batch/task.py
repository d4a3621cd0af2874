"""What a worker does. It touches no file of the caller's, so it may be on another machine."""

import pickle
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd

from jagsflow.batch.groups import Group, Labels, digest
from jagsflow.batch.outcome import NOT_CONVERGED, OK, Block, Outcome
from jagsflow.codegen.forms import write_program
from jagsflow.core.errors import DataError, JagsflowError
from jagsflow.families.catalogue import Family
from jagsflow.model.specification import Specification, specify_rows
from jagsflow.results.answer import Answer
from jagsflow.results.fit import Fit
from jagsflow.sampling.runner import run
from jagsflow.sampling.settings import Settings


@dataclass(frozen=True)
class Recipe:
    """What every group shares. `pack` is the form in which a fit comes back, if at all."""

    formula: str
    family: Family
    priors: Mapping[str, str] | None
    form: str
    threshold: float | None
    settings: Settings
    pack: Literal["pickle", "file", None]

    def seed_for(self, labels: Labels) -> int:
        """48 bits: enough that no two groups share a seed, and few enough for a spreadsheet."""
        return int(digest(self.settings.seed, labels)[:12], 16)

    def specify(self, group: Group) -> Specification:
        if group.response is None:
            raise DataError(group.problem)
        response, table = group.response, group.predictors
        if table is None:
            table = pd.DataFrame(index=response.findings.labels)
            return specify_rows(self.formula, response, table, self.family, self.priors)
        levels = {name: c.cat.categories for name, c in table.items() if c.dtype == "category"}
        spec = specify_rows(self.formula, response, table, self.family, self.priors)
        return replace(spec, notes=(*spec.notes, *_other_baselines(spec, levels)))


def fit_chunk(recipe: Recipe, groups: list[Group]) -> tuple[list[Outcome], float]:
    """The groups' outcomes, and the seconds that they took."""
    began = time.perf_counter()
    return [_fit_group(recipe, group) for group in groups], time.perf_counter() - began


def _fit_group(recipe: Recipe, group: Group) -> Outcome:
    settings = replace(recipe.settings, seed=recipe.seed_for(group.labels), cores=1, progress=False)
    try:
        spec = recipe.specify(group)
        program = write_program(spec, recipe.form)
        fit = Fit(program, run(program, settings))
        outcome = _describe(group, spec, fit, recipe.threshold)
    except JagsflowError as error:
        return Outcome.failed(group, str(error))
    except Exception as error:  # such as MemoryError: no one group may end the run
        return Outcome.failed(group, f"{type(error).__name__}: {error}", final=False)
    if recipe.pack == "pickle":
        outcome.fit = pickle.dumps(fit)
    elif recipe.pack == "file":
        from jagsflow.results.storage import to_bytes  # loads xarray

        outcome.fit = to_bytes(fit)
    return outcome


def _describe(group: Group, spec: Specification, fit: Fit, threshold: float | None) -> Outcome:
    found: dict[str, Any] = {"notes": spec.notes, "cautions": fit.cautions}
    found |= {"summary": Block.of(fit.summary()), "draws": fit.run.settings.draws}
    if failure := fit.run.failure:
        return Outcome.of(group, NOT_CONVERGED, spec.response, reason=failure, **found)
    answer = Answer.of(fit, threshold)
    found["cautions"] = cautions = (*answer.cautions(), *found["cautions"])
    found["notes"] += tuple(n for n in answer.estimates.attrs["notes"] if n not in cautions)
    if spec.design.has_predictors and len(answer.effects):
        found["effects"] = Block.of(answer.effects.set_index("measure", append=True))
        found["notes"] += answer.effects.attrs["notes"]
    return Outcome.of(group, OK, spec.response, estimates=Block.of(answer.estimates), **found)


def _other_baselines(spec: Specification, levels: Mapping[Any, pd.Index]) -> list[str]:
    """A coefficient of one name would otherwise silently mean different things in two groups."""
    return [
        f"No row has {name} = {levels[name][0]}, so this group's coefficients compare with "
        f"{name} = {spec.design.table[name].min()}."
        for name in sorted(levels.keys() & set().union(*spec.design.factors))
        if spec.design.table[name].min() != levels[name][0]
    ]
