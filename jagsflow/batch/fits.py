"""The result of `fit_each`."""

import pickle
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from jagsflow.api import load
from jagsflow.batch.groups import Groups, apart
from jagsflow.batch.outcome import NOT_CONVERGED, OK, Outcome, kept
from jagsflow.batch.output import display, tables
from jagsflow.batch.task import Batch, Recipe, lacking
from jagsflow.batch.thresholds import Thresholds, Value, for_each_group
from jagsflow.core.errors import JagsflowError, ModelError
from jagsflow.core.files import refuse_existing, write_text
from jagsflow.fitted import Fit, Rows
from jagsflow.report.answer import HEADINGS, VERDICT_COLUMNS, Answer
from jagsflow.report.question import Question
from jagsflow.results.summary import COLUMNS, Table
from jagsflow.results.tables.effects import EFFECTS
from jagsflow.results.tables.parameters import SUMMARY

type Numbers = float | Sequence[float] | None

# What a table has even if no group has it: its last level, its numbers and its text.
_SHAPES: dict[str, tuple[str, Sequence[str], Sequence[str]]] = {
    "summary": ("parameter", SUMMARY, []),
    "estimates": ("quantity", COLUMNS[:-1], ["method"]),
    "verdicts": ("quantity", VERDICT_COLUMNS, ["verdict", "method", "doubted"]),
    "effects": ("term", EFFECTS, ["measure"]),
}
_NEEDS = {"verdicts": "threshold", "contrasts": "contrasts", "exposure": "oel"}
_NEEDS |= {"survival": "times", "restricted_mean": "horizon"}


class Fits(Batch, Mapping[Hashable, Fit]):
    """A mapping from each converged group's key to its `Fit`. Print it for an overview.

    A key is the value of the `by` column, or a tuple for several, after the column's name if there
    is `each`. `failures` maps every other group's key to the reason.

    The tables are those of `Fit`, one group under another. They hold all groups, with the `reason`
    for a failure. Their arguments default to the run's own. Any other opens every fit again.
    """

    def __init__(
        self,
        formula: str,
        recipe: Recipe,
        groups: Groups,
        standards: dict[str, list[Value]],
        outcomes: list[Outcome],
        paths: list[Path] | None,
    ) -> None:
        self._standards, self._paths = standards, paths
        self._index = tables.key_index(groups.keys, groups.by)
        self._all = dict(zip(groups.keys, outcomes, strict=True))
        failures = {key: each.reason for key, each in self._all.items() if each.status != OK}
        super().__init__(formula, recipe, groups.by, groups.labels, outcomes, failures)

    def table(self) -> pd.DataFrame:
        """A row for each group: status, counts, verdicts, estimates, diagnostics and notes."""
        seeds = [self.recipe.seed_for(labels) for labels in self.labels]
        return tables.group_table(self._index, self.outcomes, seeds, self.recipe)

    def tables(self) -> dict[str, pd.DataFrame]:
        """`table()` as "groups", and each other table that the run has, by name."""
        present = {"summary", "estimates"}.union(*(each.tables for each in self.outcomes))
        present |= {"verdicts"} if self._standards else set()
        names = [name for name in [*HEADINGS, "summary"] if name in present]
        return {"groups": self.table()} | {name: self._stacked(name) for name in names}

    def summary(self) -> pd.DataFrame:
        """Each group's `Fit.summary`."""
        return self._stacked("summary")

    def estimates(
        self,
        threshold: Thresholds = None,
        at: Rows | None = None,
        percentiles: Numbers = None,
        level: float | None = None,
    ) -> pd.DataFrame:
        """Each group's `Fit.estimates`, with the `method` behind each row's limits."""
        return self._stacked(
            "estimates", threshold=threshold, at=at, percentiles=percentiles, level=level
        )

    def verdicts(
        self,
        threshold: Thresholds = None,
        at: Rows | None = None,
        percentiles: Numbers = None,
        level: float | None = None,
    ) -> pd.DataFrame:
        """Each group's `Fit.verdicts`, with its `unit`. A group with no threshold has blanks."""
        return self._stacked(
            "verdicts", threshold=threshold, at=at, percentiles=percentiles, level=level
        )

    def effects(
        self, measure: Literal["hazard"] | None = None, level: float | None = None
    ) -> pd.DataFrame:
        """Each group's `Fit.effects`. It is empty if no group has an effect, as with `y ~ 1`."""
        table = self._stacked("effects", measure=measure, level=level)
        return table[: None if any("effects" in each.tables for each in self.outcomes) else 0]

    def contrasts(
        self, factor: str | None = None, quantity: str | None = None, level: float | None = None
    ) -> pd.DataFrame:
        """Each group's `Fit.contrasts`."""
        return self._stacked("contrasts", contrasts=factor, quantity=quantity, level=level)

    def prediction_limit(
        self,
        future: int | None = None,
        retest: str | None = None,
        level: float | None = None,
        at: Rows | None = None,
    ) -> pd.DataFrame:
        """Each group's `Fit.prediction_limit`, in the column `limit`."""
        future = 1 if future is None and not self.recipe.question.plan else future
        return self._stacked("prediction_limit", future=future, retest=retest, level=level, at=at)

    def exposure(
        self, oel: Thresholds = None, at: Rows | None = None, level: float | None = None
    ) -> pd.DataFrame:
        """Each group's `Fit.exposure`."""
        return self._stacked("exposure", oel=oel, at=at, level=level)

    def survival(
        self, times: Numbers = None, at: Rows | None = None, level: float | None = None
    ) -> pd.DataFrame:
        """Each group's `Fit.survival`."""
        return self._stacked("survival", times=times, at=at, level=level)

    def restricted_mean(
        self, horizon: float | None = None, at: Rows | None = None, level: float | None = None
    ) -> pd.DataFrame:
        """Each group's `Fit.restricted_mean`."""
        return self._stacked("restricted_mean", horizon=horizon, at=at, level=level)

    def sensitivity(self) -> pd.DataFrame:
        """Each group's `Fit.sensitivity`, for the run's estimates."""
        return self._stacked("sensitivity", sensitivity=True)

    def dic(self) -> pd.DataFrame:
        """Each group's `Fit.dic`, in the column `value`."""
        return self._stacked("dic", dic=True)

    def report(self, path: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write the overview of all groups as one self-contained HTML page."""
        from jagsflow.batch.output.overview import page  # workers have no use for Jinja

        refuse_existing([] if overwrite else [Path(path)])
        write_text(Path(path), page(self))
        return Path(path)

    def unconverged(self, key: Hashable) -> Fit:
        """The fit of a group that did not converge, to plot or to extend."""
        if self._all[key].status != NOT_CONVERGED:
            raise KeyError(f"The status of {key!r} is {self._all[key].status!r}.")
        return self._open(self._all[key])

    def __getitem__(self, key: Hashable) -> Fit:
        if key in self.failures:
            raise KeyError(f"{key!r} failed: {self.failures[key]}")
        return self._open(self._all[key])

    def __contains__(self, key: Any) -> bool:
        return key in self._all and key not in self.failures

    def __iter__(self) -> Iterator[Hashable]:
        return (key for key in self._all if key not in self.failures)

    def __len__(self) -> int:
        return len(self._all) - len(self.failures)

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)

    def _stacked(self, name: str, **asked: Any) -> pd.DataFrame:
        found, outcomes = self._tables(name, {k: v for k, v in asked.items() if v is not None})
        last, columns, text = _SHAPES.get(name, ("row", [], []))
        nested = name in ("estimates", "verdicts") and self.recipe.is_regression
        empty = Table(
            ("where", last)[not nested :], [], columns, np.empty(0), {k: [] for k in text}
        )
        table = tables.stack(self._index, outcomes, found, empty)
        if name == "verdicts" and "unit" not in self.by:
            units = pd.Series([each.unit or "" for each in outcomes], self._index)
            owners = table.index.droplevel([*range(len(self.by), table.index.nlevels)])
            table.insert(0, apart("unit", self.by), units.reindex(owners).to_numpy())
        return table

    def _tables(self, name: str, asked: dict[str, Any]) -> tuple[list[Table | None], list[Outcome]]:
        """Each group's table, and its outcome with the reason for having none."""
        units = [each.unit for each in self.outcomes]
        standards = self._standards | {
            key: for_each_group(asked.pop(key), self.labels, lambda: units)
            for key in asked.keys() & {"threshold", "oel"}
        }
        question = replace(self.recipe.question, **asked)
        if name in _NEEDS and name not in Question.of(vars(question) | standards).tables:
            raise ModelError(f"This table needs {_NEEDS[name]}=, here or in the call of fit_each.")
        own = self.recipe.question
        same = [
            bool(np.isscalar(v)) and np.array_equal(v, getattr(own, k)) for k, v in asked.items()
        ]
        again = not all(same) or standards != self._standards
        found, outcomes = list[Table | None](), []
        for k, outcome in enumerate(self.outcomes):
            table, reason = outcome.tables.get(name), outcome.reason or outcome.lacks.get(name, "")
            if again and outcome.status == OK:
                limits: dict[str, Any] = {key: values[k] for key, values in standards.items()}
                mine = replace(question, **limits)
                mine.check(self.recipe.request.distribution)
                table, reason = _table_of(self._open(outcome), mine, name)
            found.append(table)
            outcomes.append(
                replace(outcome, reason=reason) if reason != outcome.reason else outcome
            )
        if again and not any(found):
            for reason in (each.reason for each in outcomes if each.status == OK and each.reason):
                raise ModelError(reason)
        return found, outcomes

    def _open(self, outcome: Outcome) -> Fit:
        if self._paths:
            return load(self._paths[outcome.number])
        if not outcome.fit:
            raise JagsflowError("Only the tables were kept. Run again without keep_draws=False.")
        return pickle.loads(outcome.fit)


def _table_of(fit: Fit, question: Question, name: str) -> tuple[Table | None, str]:
    """A table, or the reason that there is none."""
    try:
        answer = Answer.of(fit, question)
        table = answer.tables.get(name)
    except JagsflowError as error:
        return None, str(error)
    return kept(table) if table else None, lacking(answer).get(name, "")
