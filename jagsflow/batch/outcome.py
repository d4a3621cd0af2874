"""What a worker does with a group, and what is kept of it.

A worker touches no file of the caller's, so it may be on another machine. What it keeps is little,
and plain enough to write as JSON.
"""

import pickle
from collections.abc import Hashable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from math import nan
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from jagsflow.batch.groups import Group, Labels, digest
from jagsflow.core.errors import Caution, JagsflowError
from jagsflow.core.weights import unit_weights
from jagsflow.fitted import Fit
from jagsflow.fitting import fit_request
from jagsflow.model.request import Request
from jagsflow.model.specification import Specification
from jagsflow.report.account import Account, Figure
from jagsflow.report.answer import Answer
from jagsflow.report.question import Question
from jagsflow.report.text import plain_notes
from jagsflow.report.wording import limits
from jagsflow.results.summary import Table, parameter_summary
from jagsflow.sampling.settings import Settings

OK, NOT_CONVERGED, FAILED = "ok", "not converged", "failed"
COUNTS = "rows", "measured", "below", "above", "interval", "left_out"
_PLAIN = str, int, float
_NO_THRESHOLD = Caution("There is no threshold for it, and so no verdict.", "no threshold")


@dataclass(slots=True, eq=False)
class Outcome:
    """`tables` are the summary and the answer's, and `lacks` says why any is missing.

    `figures` are those that its sentences would quote. `fit` is the `Fit` as bytes. An outcome is
    `final` unless another try might change it.
    """

    number: int
    status: str
    counts: tuple[int, ...]
    limits: str
    unit: str | None
    notes: tuple[str, ...]
    reason: str = ""
    cautions: tuple[str, ...] = ()
    family: str = ""
    tables: dict[str, Table] = field(default_factory=dict)
    lacks: dict[str, str] = field(default_factory=dict)
    figures: list[Figure] = field(default_factory=list)
    draws: int | None = None
    r_hat: float = nan  # the largest
    ess: float = nan  # the smallest
    fit: bytes = b""
    final: bool = True

    @classmethod
    def of(cls, group: Group, status: str, spec: Specification | None, **rest: Any) -> Self:
        """Fitted rows count by their weights, and the group's others are reported as left out."""
        used = spec.response if spec else group.values
        weights = spec.weights if spec else unit_weights(len(used))
        kinds = [int(weights @ rows) for rows in (used.exact, used.left, used.right, used.interval)]
        left_out = spec.left_out if spec else int(used.missing.sum())
        counts = sum(kinds) + left_out, *kinds, left_out
        # The rows of a refused group may be in several units, and limits would then mislead.
        read = (limits(used, weights), group.response.unit) if group.response else ("", None)
        return cls(group.number, status, counts, *read, **rest)

    @classmethod
    def failed(cls, group: Group, reason: str, final: bool = True) -> Self:
        """Of a group that has no fit."""
        notes = group.response.notes if group.response else ()
        return cls.of(group, FAILED, None, notes=notes, reason=reason, final=final)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self | None:
        """From its fields but the fit, as JSON gives them back. None if it has others."""
        if record.keys() != {each.name for each in fields(cls)} - {"fit"}:
            return None
        tables = {name: Table.restored(saved) for name, saved in record["tables"].items()}
        figures = [Figure(**saved) for saved in record["figures"]]
        return replace(cls(**record), tables=tables, figures=figures)


def kept(table: Table) -> Table:
    """Without its notes, and with labels that JSON gives back as they were."""
    table = table.as_labelled()
    keys = [tuple(k if isinstance(k, _PLAIN) else str(k) for k in key) for key in table.keys]
    return replace(table, keys=keys, notes=[], corner=None)


@dataclass(frozen=True)
class Recipe:
    """What every group shares. `pack` is the form in which a fit comes back, if at all.

    The `question` lacks a threshold, which is each group's own.
    """

    request: Request
    form: str
    question: Question
    settings: Settings
    pack: Literal["pickle", "file", None]

    @property
    def family(self) -> str:
        """Its name, or 'auto'."""
        return self.request.family or self.request.distribution.name

    def seed_for(self, labels: Labels) -> int:
        """48 bits: enough that no two groups share a seed, and few enough for a spreadsheet."""
        return int(digest(self.settings.seed, labels)[:12], 16)

    def question_for(self, group: Group) -> Question:
        """The run's, with this group's limits."""
        return replace(self.question, **group.standards)

    def run(self, group: Group) -> Outcome:
        """Fit the group and answer the question. What goes wrong is part of the outcome."""
        question, seed = self.question_for(group), self.seed_for(group.labels)
        settings = replace(self.settings, seed=seed, cores=1, progress=False)
        try:
            question.check_model(spec := group.specify())
            fit = fit_request(group.request, spec, self.form, settings)
            outcome = _describe(group, fit, question)
        except JagsflowError as error:
            return Outcome.failed(group, str(error))
        except Exception as error:  # such as MemoryError: no one group may end the run
            return Outcome.failed(group, f"{type(error).__name__}: {error}", final=False)
        if group.standards and question.standard is None:
            outcome.cautions += (_NO_THRESHOLD,)
        if self.pack == "pickle":
            outcome.fit = pickle.dumps(fit)
        elif self.pack == "file":
            from jagsflow.storage.light import light_bytes  # loads h5py

            outcome.fit = light_bytes(fit)
        return outcome


@dataclass(eq=False, repr=False)
class Batch:
    """What was asked, and what came of each group. `labels` has each group's values of `by`."""

    formula: str
    recipe: Recipe
    by: list[str]
    labels: list[Labels]
    standards: dict[str, list[Any]]  # each group's `threshold` and `oel`, of those given
    by_key: dict[Hashable, Outcome]
    paths: list[Path] | None

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """In the groups' order."""
        return list(self.by_key.values())

    @cached_property
    def failures(self) -> dict[Hashable, str]:
        """The reason, for each key that has no result."""
        return {key: each.reason for key, each in self.by_key.items() if each.status != OK}

    @property
    def seed(self) -> int:
        """The run's, from which each group's own follows."""
        return self.recipe.settings.seed


def lacking(answer: Answer) -> dict[str, str]:
    """Why a group has no table of each name that other groups may have."""
    question = answer.question
    needs = {"verdicts": question.standard, "exposure": question.oel}
    return {**{name: _NO_THRESHOLD for name in needs if needs[name] is None}, **answer.refused}


def _describe(group: Group, fit: Fit, question: Question) -> Outcome:
    spec, run = fit.draws.spec, fit.run
    outcome = Outcome.of(group, OK, spec, notes=tuple(plain_notes(fit)), family=spec.family.name)
    outcome.tables["summary"], outcome.draws = parameter_summary(run), run.length
    outcome.r_hat = float(np.fmax.reduce(run.diagnostics.r_hat))
    outcome.ess = np.min([run.diagnostics.ess_bulk, run.diagnostics.ess_tail])
    if run.failure:
        return replace(outcome, status=NOT_CONVERGED, reason=run.failure)
    answer = Answer(fit, question)
    outcome.tables |= {k: kept(table) for k, table in answer.tables.items() if k != "kaplan_meier"}
    outcome.notes += tuple(note for each in answer.notes.values() for note in each)
    outcome.figures = Account(answer).figures
    return replace(outcome, cautions=answer.cautions, lacks=lacking(answer))
