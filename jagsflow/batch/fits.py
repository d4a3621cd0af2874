"""The result of `fit_each`."""

import pickle
from collections.abc import Hashable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from jagsflow.api import load
from jagsflow.batch import display, tables
from jagsflow.batch.groups import Groups
from jagsflow.batch.outcome import NOT_CONVERGED, OK, Block, Outcome
from jagsflow.batch.task import Recipe
from jagsflow.core.errors import JagsflowError
from jagsflow.core.files import refuse_existing, write_text
from jagsflow.fitted import Fit
from jagsflow.posterior.summary import SUMMARY
from jagsflow.results.effects import EFFECTS
from jagsflow.results.estimates import check_threshold, estimates


class Fits(Mapping[Hashable, Fit]):
    """A mapping from each converged group's key to its `Fit`. Print it for an overview.

    A key is the value of the `by` column, or a tuple for several. `failures` maps every other
    group's key to the reason. The tables hold all groups, failed ones too.
    """

    def __init__(
        self, recipe: Recipe, groups: Groups, outcomes: list[Outcome], paths: list[Path] | None
    ) -> None:
        self.recipe, self.by, self.seed = recipe, groups.by, recipe.settings.seed
        self.labels, self.outcomes, self._paths = groups.labels, outcomes, paths
        self._index = tables.key_index(groups.keys, groups.by)
        self._all = dict(zip(groups.keys, outcomes, strict=True))
        self.failures = {key: each.reason for key, each in self._all.items() if each.status != OK}

    def table(self) -> pd.DataFrame:
        """A row for each group: status, counts, limits, estimates, diagnostics and notes."""
        seeds = [self.recipe.seed_for(labels) for labels in self.labels]
        return tables.group_table(self._index, self.outcomes, seeds, self.recipe.threshold)

    def summary(self) -> pd.DataFrame:
        """Each group's `Fit.summary()`, one under another, with the `reason` for a failure."""
        blocks = [each.summary for each in self.outcomes]
        return tables.stack(self._index, self.outcomes, blocks, ["parameter"], SUMMARY)

    def estimates(self, threshold: float | str | None = None) -> pd.DataFrame:
        """Each group's `Fit.estimates()`, one under another, with the `reason` for a failure.

        The run's own `threshold` is the default. Another has to open every fit again.
        """
        check_threshold(threshold, self.recipe.request.distribution)
        if threshold in (None, self.recipe.threshold):
            threshold, blocks = self.recipe.threshold, [each.estimates for each in self.outcomes]
        else:
            blocks = [
                Block.of(estimates(self[key], threshold), self.recipe.is_regression)
                if key in self
                else None
                for key in self._all
            ]
        nested = self.recipe.is_regression
        nested = next((isinstance(block.labels[0], tuple) for block in blocks if block), nested)
        levels = ["where", "quantity"] if nested else ["quantity"]
        columns = tables.estimate_columns(threshold)
        return tables.stack(self._index, self.outcomes, blocks, levels, columns)

    def effects(self) -> pd.DataFrame:
        """Each group's `Fit.effects()`, one under another, with the `reason` for a failure.

        It is empty if no group has an effect, as with `y ~ 1`.
        """
        blocks = [each.effects for each in self.outcomes]
        levels = ["term", "measure"]
        table = tables.stack(self._index, self.outcomes, blocks, levels, EFFECTS)
        return table.reset_index(level=-1)[: None if any(blocks) else 0]

    def report(self, path: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write the overview of all groups as one self-contained HTML page."""
        from jagsflow.batch.overview import page  # workers have no use for Jinja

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

    def _open(self, outcome: Outcome) -> Fit:
        if self._paths:
            return load(self._paths[outcome.number])
        if not outcome.fit:
            raise JagsflowError("Only the tables were kept. Run again without keep_draws=False.")
        return pickle.loads(outcome.fit)
