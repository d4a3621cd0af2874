"""The result of `fit_each`."""

import pickle
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from jagsflow.api import load
from jagsflow.batch.outcome import NOT_CONVERGED, OK, Batch, Outcome, kept, lacking
from jagsflow.batch.output import display, tables
from jagsflow.batch.thresholds import Thresholds, for_each_group
from jagsflow.core.errors import JagsflowError, ModelError
from jagsflow.core.files import refuse_existing, write_text
from jagsflow.core.options import Numbers
from jagsflow.fitted import Fit, Rows
from jagsflow.jags.versions import versions
from jagsflow.report.answer import HEADINGS, Answer
from jagsflow.report.question import ASKED_BY, Question
from jagsflow.report.text import as_html
from jagsflow.results.summary import Table


class Fits(Batch, Mapping[Hashable, Fit]):
    """A mapping from each converged group's key to its `Fit`. Print it for an overview.

    A key is the value of the `by` column, or a tuple for several, after the column's name if there
    is `each`. `failures` maps every other group's key to the reason.

    The tables are those of `Fit`, one group under another. They hold all groups, with the `reason`
    for a failure. Their arguments default to the run's own. Any other opens every fit again.
    """

    def table(self) -> pd.DataFrame:
        """A row for each group: status, counts, verdicts, estimates, diagnostics and notes."""
        return tables.group_table(self)

    def tables(self) -> dict[str, pd.DataFrame]:
        """`table()` as "groups", and each other table that the run has, by name."""
        present = {"summary", "estimates"}.union(*(each.tables for each in self.outcomes))
        present |= {"verdicts"} if self.standards else set()
        names = [name for name in [*HEADINGS, "summary"] if name in present]
        return {"groups": self.table()} | {name: self._stacked(name) for name in names}

    def summary(self) -> pd.DataFrame:
        """Each group's `Fit.summary`."""
        return self._stacked("summary")

    def estimates(
        self,
        threshold: Thresholds = None,
        at: Rows | None = None,
        percentiles: Numbers | None = None,
        level: float | None = None,
    ) -> pd.DataFrame:
        """Each group's `Fit.estimates`, with the `method` behind each row's limits."""
        return self._stacked("estimates", threshold, at=at, percentiles=percentiles, level=level)

    def verdicts(
        self,
        threshold: Thresholds = None,
        at: Rows | None = None,
        percentiles: Numbers | None = None,
        level: float | None = None,
    ) -> pd.DataFrame:
        """Each group's `Fit.verdicts`, with its `unit`. A group with no threshold has blanks."""
        return self._stacked("verdicts", threshold, at=at, percentiles=percentiles, level=level)

    def current_levels(self, threshold: Thresholds = None) -> pd.DataFrame:
        """With a date in the formula, each group's level, verdict and slope at its latest `date`.

        The level is the mean, or the last percentile that the run asked for. Each level of the
        formula's factors has a row. `trend` is "rising" or "falling" if the slope's interval leaves
        out 0, and otherwise "unclear".
        """
        if self and not any("current_levels" in each.tables for each in self.outcomes):
            raise ModelError("This table needs a fit of a date, as in 'conc ~ date', and no at=.")
        return self._stacked("current_levels", threshold)

    def effects(
        self, measure: Literal["hazard"] | None = None, level: float | None = None
    ) -> pd.DataFrame:
        """Each group's `Fit.effects`. It is empty if no group has an effect, as with `y ~ 1`."""
        table = self._stacked("effects", measure=measure, level=level)
        return table[: None if any("effects" in each.tables for each in self.outcomes) else 0]

    def contrasts(
        self,
        factor: str | None = None,
        quantity: str | None = None,
        level: float | None = None,
        horizon: float | None = None,
    ) -> pd.DataFrame:
        """Each group's `Fit.contrasts`."""
        return self._stacked(
            "contrasts", contrasts=factor, quantity=quantity, level=level, horizon=horizon
        )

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
        self, times: Numbers | None = None, at: Rows | None = None, level: float | None = None
    ) -> pd.DataFrame:
        """Each group's `Fit.survival`."""
        return self._stacked("survival", times=times, at=at, level=level)

    def incidence(
        self, times: Numbers | None = None, at: Rows | None = None, level: float | None = None
    ) -> pd.DataFrame:
        """Each group's `jagsflow.incidence`, with the `competing` that `fit_each` was given."""
        return self._stacked("incidence", times=times, at=at, level=level)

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
        from jagsflow.report.html.page import render  # workers have no use for Jinja

        refuse_existing([] if overwrite else [Path(path)])
        context = {"fits": self, "display": display, "versions": versions()}
        write_text(Path(path), render("jagsflow.batch.output", "overview.html", **context))
        return Path(path)

    def unconverged(self, key: Hashable) -> Fit:
        """The fit of a group that did not converge, to plot or to extend."""
        if self.by_key[key].status != NOT_CONVERGED:
            raise KeyError(f"The status of {key!r} is {self.by_key[key].status!r}.")
        return self._open(self.by_key[key])

    def __getitem__(self, key: Hashable) -> Fit:
        if key in self.failures:
            raise KeyError(f"{key!r} failed: {self.failures[key]}")
        return self._open(self.by_key[key])

    def __contains__(self, key: Any) -> bool:
        return key in self.by_key and key not in self.failures

    def __iter__(self) -> Iterator[Hashable]:
        return (key for key in self.by_key if key not in self.failures)

    def __len__(self) -> int:
        return len(self.by_key) - len(self.failures)

    def __repr__(self) -> str:
        return display.overview(self)

    def _repr_html_(self) -> str:
        return display.overview(self, show=as_html)

    def _stacked(self, name: str, threshold: Thresholds = None, **given: Any) -> pd.DataFrame:
        """The groups' tables of this name. What is `given` replaces the run's own option."""
        every: dict[str, Any] = {**given, "threshold": threshold}
        asked = {key: value for key, value in every.items() if value is not None}
        own, units = self.recipe.question, [each.unit for each in self.outcomes]
        standards: dict[str, Any] = self.standards | {
            key: for_each_group(asked.pop(key), self.labels, units)
            for key in asked.keys() & {"threshold", "oel"}
        }
        question = replace(own, **asked)
        option = (ASKED_BY | {"verdicts": "threshold"}).get(name)
        if option and name not in ["effects", *replace(question, **standards).tables]:
            raise ModelError(f"This table needs {option}=, here or in the call of fit_each.")
        found = [(o.tables.get(name), o.reason or o.lacks.get(name, "")) for o in self.outcomes]
        same = (np.array_equal(v, getattr(own, k)) and np.isscalar(v) for k, v in asked.items())
        if not all(same) or standards != self.standards:
            fitted = [each.number for each in self.outcomes if each.status == OK]
            for k in fitted:
                mine = replace(question, **{key: values[k] for key, values in standards.items()})
                mine.check(self.recipe.request.distribution)
                found[k] = _table_of(self._open(self.outcomes[k]), mine, name)
            if not any(table for table, _ in found):
                for reason in filter(None, (found[k][1] for k in fitted)):
                    raise ModelError(reason)
        return tables.stack(self, name, found)

    def _open(self, outcome: Outcome) -> Fit:
        if self.paths:
            return load(self.paths[outcome.number])
        if not outcome.fit:
            raise JagsflowError("Only the tables were kept. Run again without keep_draws=False.")
        return pickle.loads(outcome.fit)


def _table_of(fit: Fit, question: Question, name: str) -> tuple[Table | None, str]:
    """A table, or the reason that there is none."""
    try:
        answer = Answer(fit, question, whole_period=name != "current_levels")
        table = answer.tables.get(name)
    except JagsflowError as error:
        return None, str(error)
    return kept(table) if table else None, lacking(answer).get(name, "")
