"""The result of sampling."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from jagsflow.bugs.program import Program
from jagsflow.core.checks import whole_number
from jagsflow.core.errors import ConvergenceWarning, ModelError, warn
from jagsflow.core.files import refuse_existing, write_text
from jagsflow.jags.versions import versions as current_versions
from jagsflow.results import display
from jagsflow.results.agreement import as_frame, compare_freely
from jagsflow.results.answer import Answer
from jagsflow.results.draws import Draws
from jagsflow.results.effects import effects
from jagsflow.results.estimates import INFINITE_MEAN, estimates
from jagsflow.results.prediction import predict
from jagsflow.results.subsets import given_rows
from jagsflow.results.summary import prior_cautions, summarise
from jagsflow.results.unseen import encode_new
from jagsflow.sampling.runner import Run, resume

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

# Methods import what they need when called: xarray, ArviZ and matplotlib take longer to load
# than most models take to fit.


class Fit:
    """Posterior draws, with the `program` that gave them. Print it for an overview."""

    def __init__(self, program: Program, run: Run, versions: dict[str, str] | None = None) -> None:
        self.program, self.run = program, run
        self.versions = versions or dict(current_versions())

    @cached_property
    def idata(self) -> "xr.DataTree":
        """ArviZ data: the posterior, with settings and versions, and observed and constant data."""
        from jagsflow.results.inference_data import inference_data

        return inference_data(self)

    @property
    def converged(self) -> bool:
        """Whether every R-hat is at most 1.01, and every bulk and tail ESS at least 1,000."""
        return self.run.failure is None

    @property
    def notes(self) -> tuple[str, ...]:
        """How the data were read, the rows left out, and cautions about the answer."""
        spec = self.program.spec
        return (*self.program.notes, *(prior_cautions(spec, self.run.posterior) if spec else []))

    @property
    def cautions(self) -> tuple[str, ...]:
        """Those of the `notes` that say where a prior, not the data, shapes the answer."""
        spec = self.program.spec
        return tuple(note for note in self.notes if note not in spec.notes) if spec else ()

    def summary(self) -> pd.DataFrame:
        """A row for each parameter: its mean, sd, quantiles and diagnostics, unrounded."""
        return summarise(self.run)

    def estimates(self, threshold: float | None = None, at: Any = None) -> pd.DataFrame:
        """The `mean`, `median`, `gm`, `gsd` and `p95` of the values, in the data's units.

        The columns are the posterior median (`estimate`), the 95% interval (`lower`, `upper`) and
        the one-sided 95% upper limit (`ucl`). A `threshold` adds the row `exceedance`, the share
        of values above it, and the column `prob_above`, the probability that a quantity is.

        With predictors there is a block for all rows, "overall", and one for each factor level,
        or else one for each row of `at`. Groups are averaged over unless `at` names them.
        `attrs["notes"]` says so, and holds any cautions.
        """
        draws = self.draws_for("estimates")
        table = estimates(draws, threshold, at)
        unseen = [] if at is None else encode_new(draws.spec, given_rows(at))[1]
        table.attrs["notes"] += tuple(unseen)
        for note in table.attrs["notes"]:
            if note.startswith(INFINITE_MEAN) or note in unseen:
                warn(note)
        return self._marked(table)

    def effects(self) -> pd.DataFrame:
        """Each term's effect as a ratio, or for a date as percent a year, with its 95% interval.

        A normal model gives differences. `prob_increase` is the probability of an upward effect.
        """
        return self._marked(effects(self.draws_for("effects")))

    def kaplan_meier(self, threshold: float | None = None) -> pd.DataFrame:
        """The mean, median and `p95` with no family assumed, beside the `model`'s estimates.

        They are Kaplan-Meier's, or Turnbull's for intervals or both kinds of limit. Censoring can
        leave one anywhere from `least` to `most`. `disagrees` marks a gap that deserves a look.
        """
        draws = self.draws_for("kaplan_meier")
        checks = compare_freely(draws.spec, estimates(draws, threshold), threshold)
        return self._marked(as_frame(draws.spec, checks))

    def predict(
        self, data: Any = None, summary: bool = True, seed: int | None = None
    ) -> pd.DataFrame:
        """Predict new rows, or by default the fitted ones, in the data's units and uncensored.

        The columns are the row's `median` with its 95% interval, and `lower` and `upper`, which
        hold 95% of new values. `summary=False` gives new values, a column for each draw. An
        unseen group, which `attrs["notes"]` names, gets its effects from the fitted spread of
        groups. Rows without a grouping's column are in one new group.
        """
        return predict(self.draws_for("predict"), data, self._seed(seed), summary)

    def impute(self, n: int = 20, seed: int | None = None) -> pd.DataFrame:
        """`n` completed copies of the response, a column each, aligned with the input's index.

        A censored row gets values inside its bounds. A row left out of the fit stays blank.
        """
        from jagsflow.results.imputation import impute

        return impute(self.draws_for("impute"), whole_number("n", n), self._seed(seed))

    def loo(self) -> Any:
        """ArviZ's leave-one-out estimate, from the censored likelihood on the original scale."""
        from jagsflow.results.comparison import loo

        return loo(self)

    def plot(self, kind: str | None = None, threshold: float | None = None) -> "Figure":
        """A matplotlib figure: 'cdf' (with any `threshold`), 'qq', 'coefficients' or 'trace'.

        A hand-written model has only the last two. The default is 'cdf', or for it 'trace'.
        """
        from jagsflow.results.plots import plot

        return plot(self, kind, threshold)

    def report(
        self, path: str | PathLike[str], threshold: float | None = None, overwrite: bool = False
    ) -> Path:
        """Write one self-contained HTML page, answer first, and return its path.

        A `path` that ends in .html gets the page alone. Any other is a folder, which also gets
        the tables as CSV, the saved fit and the runnable model.
        """
        from jagsflow.results.report.folder import write_folder
        from jagsflow.results.report.page import page

        path, has_answer = Path(path), self.program.spec or threshold is not None
        answer = Answer.of(self, threshold) if has_answer else None
        if path.suffix.lower() not in {".html", ".htm"}:
            return write_folder(self, answer, path, overwrite)
        refuse_existing([] if overwrite else [path])
        write_text(path, page(self, answer))
        return path

    def extend(self, draws: int) -> "Fit":
        """A new fit with `draws` more draws in each chain. This one stays as it is."""
        return checked(
            Fit(self.program, resume(self.program, self.run, whole_number("draws", draws)))
        )

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write one NetCDF file, whole or not at all, that `jagsflow.load` and ArviZ open.

        It replaces an earlier fit at `path`, but any other file only with `overwrite`.
        """
        from jagsflow.results.storage import save

        save(self, Path(path), overwrite)
        return Path(path)

    def draws_for(self, purpose: str) -> Draws:
        """The draws as a family's eta and spread, which a hand-written model does not have."""
        if self.program.spec is None:
            raise ModelError(
                f"{purpose} needs a fit from a formula, because a hand-written model does not say "
                "which nodes are its response and family. Use jagsflow.fit, or work from idata."
            )
        return Draws.of(self.program.spec, self.run.posterior)

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """An unconverged fit's tables say so in their top left corner."""
        if failure := self.run.failure:
            table.columns.name = "NOT CONVERGED"
            table.attrs["notes"] = (failure, *table.attrs.get("notes", ()))
        return table

    def _seed(self, seed: int | None) -> int:
        return self.run.settings.seed if seed is None else whole_number("seed", seed, 0)

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)


def checked(fit: Fit) -> Fit:
    if failure := fit.run.failure:
        warn(failure, ConvergenceWarning)
    return fit
