"""What a worker does. It touches no file of the caller's, so it may be on another machine."""

import pickle
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import pandas as pd

from jagsflow.batch.groups import Group, Labels, digest
from jagsflow.batch.outcome import NOT_CONVERGED, OK, Block, Outcome
from jagsflow.core.errors import DataError, JagsflowError
from jagsflow.fitted import Fit
from jagsflow.fitting import fit_request
from jagsflow.model.request import Request
from jagsflow.model.specification import Specification, specify_rows
from jagsflow.posterior.summary import parameter_summary
from jagsflow.report.answer import Answer
from jagsflow.report.question import Question
from jagsflow.report.text import plain_notes
from jagsflow.sampling.settings import Settings


@dataclass(frozen=True)
class Recipe:
    """What every group shares. `pack` is the form in which a fit comes back, if at all."""

    request: Request
    form: str
    threshold: float | str | None
    settings: Settings
    pack: Literal["pickle", "file", None]

    @property
    def is_regression(self) -> bool:
        return self.request.sides != {"eta": "1"}

    def seed_for(self, labels: Labels) -> int:
        """48 bits: enough that no two groups share a seed, and few enough for a spreadsheet."""
        return int(digest(self.settings.seed, labels)[:12], 16)

    def specify(self, request: Request, group: Group) -> Specification:
        if group.response is None:
            raise DataError(group.problem)
        response, table = group.response, group.predictors
        if table is None:
            table = pd.DataFrame(index=response.findings.labels)
            return specify_rows(request, response, table)
        levels = {name: c.cat.categories for name, c in table.items() if c.dtype == "category"}
        spec = specify_rows(request, response, table)
        return replace(spec, notes=(*spec.notes, *_other_baselines(spec, levels)))


def fit_chunk(recipe: Recipe, groups: list[Group]) -> tuple[list[Outcome], float]:
    """The groups' outcomes, and the seconds that they took."""
    began = time.perf_counter()
    return [_fit_group(recipe, group) for group in groups], time.perf_counter() - began


def _fit_group(recipe: Recipe, group: Group) -> Outcome:
    settings = replace(recipe.settings, seed=recipe.seed_for(group.labels), cores=1, progress=False)
    try:
        fit = fit_request(
            recipe.request, partial(recipe.specify, group=group), recipe.form, settings
        )
        outcome = _describe(group, fit, recipe)
    except JagsflowError as error:
        return Outcome.failed(group, str(error))
    except Exception as error:  # such as MemoryError: no one group may end the run
        return Outcome.failed(group, f"{type(error).__name__}: {error}", final=False)
    if recipe.pack == "pickle":
        outcome.fit = pickle.dumps(fit)
    elif recipe.pack == "file":
        from jagsflow.storage.idata import stored_groups  # loads xarray
        from jagsflow.storage.netcdf import to_bytes

        outcome.fit = to_bytes(fit, stored_groups(fit))
    return outcome


def _describe(group: Group, fit: Fit, recipe: Recipe) -> Outcome:
    spec, found = fit.draws.spec, dict[str, Any](notes=tuple(plain_notes(fit)))
    found |= {"summary": Block.of(parameter_summary(fit.run)), "draws": fit.run.length}
    if failure := fit.run.failure:
        return Outcome.of(group, NOT_CONVERGED, spec.response, reason=failure, **found)
    answer = Answer.of(fit, Question(recipe.threshold))
    found["cautions"] = answer.cautions
    found["notes"] += tuple(note for note in answer.estimates.notes if note not in answer.cautions)
    if spec.layout.is_regression and (effects := answer.effects):
        labels = [
            (*key, each) for key, each in zip(effects.keys, effects.text["measure"], strict=True)
        ]
        found["effects"] = Block(labels, effects.values)
        found["notes"] += tuple(effects.notes)
    estimates = Block.of(answer.estimates, recipe.is_regression)
    return Outcome.of(group, OK, spec.response, estimates=estimates, **found)


def _other_baselines(spec: Specification, levels: Mapping[Any, pd.Index]) -> list[str]:
    """A coefficient of one name would otherwise silently mean different things in two groups."""
    return [
        f"No row has {name} = {levels[name][0]}, so this group's coefficients compare with "
        f"{name} = {spec.design.table[name].min()}."
        for name in sorted(levels.keys() & set().union(*spec.design.factors))
        if spec.design.table[name].min() != levels[name][0]
    ]
