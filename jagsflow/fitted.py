"""`Fit`: the result of sampling, and everything that can be asked of it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

import pandas as pd

from jagsflow.core.errors import Caution, ConvergenceWarning, ModelError, warn, whole_number
from jagsflow.core.files import refuse_existing, write_text
from jagsflow.core.options import Numbers, ReportOptions, known_options, picked
from jagsflow.report import text
from jagsflow.report.answer import Answer
from jagsflow.report.question import Question
from jagsflow.results.averaging import extended
from jagsflow.results.checks import loo as scoring
from jagsflow.results.checks.sensitivity import sensitivity
from jagsflow.results.inference import Inference
from jagsflow.results.more_draws import for_level
from jagsflow.results.quantities import PERCENTILES
from jagsflow.results.summary import LEVEL, Table, check_level, parameter_summary
from jagsflow.results.tables import contrasts, effects, exposure, imputation, prediction, survival
from jagsflow.results.tables.estimates import estimates
from jagsflow.results.tables.prediction_limit import prediction_limit

if TYPE_CHECKING:
    import xarray as xr
    from arviz_stats.utils import ELPDDataLOO
    from matplotlib.figure import Figure

    from jagsflow.coda.mcmc import McmcList

type Rows = pd.DataFrame | Mapping[str, Any]

# Methods import what they need when called: xarray, ArviZ and matplotlib take longer to load
# than most models take to fit.


class Fit(Inference):
    """Posterior draws, with the `program` that gave them. Print it for an overview.

    Tables are DataFrames whose `attrs["notes"]` say how to read them. Their `estimate` is the
    posterior median, and `lower` and `upper` the equal-tailed interval at `level`. `at` gives
    rows of predictors, as a DataFrame or a mapping such as `{"depth": [5, 10]}`. A grouping that
    it leaves out is averaged over.
    """

    @cached_property
    def idata(self) -> "xr.DataTree":
        """ArviZ data: the posterior, and the observed and constant data.

        It also has the log prior and, up to 4 million rows times draws, the log-likelihood and a
        formula's replicates. Your own model has them if all its parameters were monitored.
        `to_arviz` always gives them.
        """
        from jagsflow.storage.idata import with_derived_groups

        return with_derived_groups(self, self._stored, always=False)

    def to_arviz(self) -> "xr.DataTree":
        """`idata` with all that `az.loo`, `az.psense_summary` and predictive checks need.

        If your own model left a parameter unmonitored, every group holds new draws, as many.
        """
        from jagsflow.storage.idata import with_derived_groups

        return with_derived_groups(self, self._stored, always=True)

    def to_coda(self) -> "McmcList":
        """The draws as coda's `mcmc.list`, for the functions of `jagsflow.rjags`."""
        from jagsflow.coda.mcmc import from_posterior

        settings = self.run.settings
        start = (settings.adapt or 0) + (settings.burnin or 0) + settings.thin
        return from_posterior(self.run.posterior, start, settings.thin)

    @property
    def notes(self) -> tuple[str, ...]:
        """How the data were read and the rows left out, then the `cautions`."""
        return *text.plain_notes(self), *self.cautions

    @cached_property
    def cautions(self) -> tuple[Caution, ...]:
        """Reasons to doubt the answer, as the command line and batches give them."""
        return text.cautions_of(self)

    def summary(self) -> pd.DataFrame:
        """A row for each parameter: its mean, sd, quantiles and diagnostics, unrounded."""
        table = parameter_summary(self.run)
        return pd.DataFrame(table.values, table.labels, list(table.columns))

    def estimates(
        self,
        threshold: float | str | None = None,
        at: Rows | None = None,
        percentiles: Numbers = PERCENTILES,
        level: float = LEVEL,
    ) -> pd.DataFrame:
        """The `mean`, `median`, `gm`, `gsd` and percentiles of the values, in the data's units.

        `ucl` and `lcl` are the one-sided limits. The mean's `ucl` is the "UCL95", and a
        percentile's the tolerance limit, "UTL". With predictors there is a block for all rows,
        "overall", and one for each factor level, or else one for each row of `at`.

        Args:
            threshold: A number in the data's units, or text such as "15 ug/L". It adds the row
                `exceedance`, the share of values above it, and the column `prob_above`, the
                probability that a quantity is.
            at: Rows of predictors.
            percentiles: Each gives a row, such as `p10` or `p97.5`.
            level: Of the interval and of each limit.

        Example:
            ```python
            fit.estimates(threshold=10, percentiles=[90, 99]).loc["mean", "ucl"]
            ```
        """
        return self._frame(estimates(for_level(self, level), threshold, at, percentiles, level))

    def verdicts(
        self,
        threshold: float | str,
        at: Rows | None = None,
        percentiles: Numbers | None = None,
        level: float = LEVEL,
    ) -> pd.DataFrame:
        """Whether the mean, and the 95th or other `percentiles`, are over the `threshold`.

        A `verdict` is "above" or "below" if that is as probable as `level`, and else "undecided".
        `method` says where the limits come from. `doubted` marks a verdict that a caution in
        `attrs["notes"]` bears on.
        """
        if threshold is None:
            raise ModelError("A verdict needs a threshold, such as 10 or '15 ug/L'.")
        answer = Answer(self, Question(threshold, at, percentiles, level), whole_period=True)
        notes: list[str] = [*answer.cautions, *answer.notes["estimates"]]
        return self._frame(replace(answer.verdicts, notes=notes))

    def effects(
        self,
        measure: Literal["hazard"] | None = None,
        level: float = LEVEL,
        at: Rows | None = None,
    ) -> pd.DataFrame:
        """Each term's effect as a ratio, or for a date as percent a year, with its interval.

        A normal model gives differences. `prob_increase` is the probability of an upward effect.
        `measure="hazard"` gives hazard ratios, where hazards are proportional. The flexible
        family always does. With `at`, the rows are instead the slope of each date or smooth at
        those rows, such as the latest date.
        """
        if at is not None and measure:
            raise ModelError("at= gives slopes, and no hazard ratios. Leave out one of the two.")
        if at is not None:
            return self._frame(effects.slopes(for_level(self, level), at, level))
        return self._frame(effects.effects(for_level(self, level), measure, level))

    def contrasts(
        self,
        factor: str,
        quantity: str = "median",
        level: float = LEVEL,
        horizon: float | None = None,
    ) -> pd.DataFrame:
        """Every pair of a factor's levels: a quantity's ratio, or for the normal its difference.

        `quantity` is "mean", "median" or a percentile such as "p95". For "restricted_mean", up to
        `horizon`, and for "cure_share", it is the difference. Each level is given the same mix of
        the other predictors.
        """
        return self._frame(
            contrasts.contrasts(for_level(self, level), factor, quantity, level, horizon)
        )

    def prediction_limit(
        self,
        future: int = 1,
        retest: str | None = None,
        level: float = LEVEL,
        at: Rows | None = None,
    ) -> "float | pd.Series":
        """The upper prediction limit, "UPL", that all of `future` occasions stay under.

        With `retest="1-of-3"`, an occasion passes if one of three values does. The result is a
        number, or with `at` a Series.
        """
        table = self._frame(prediction_limit(self, future, retest, level, at))
        self._warn()
        return float(table["limit"].iloc[0]) if at is None else table["limit"]

    def exposure(
        self, oel: float | str, at: Rows | None = None, level: float = LEVEL
    ) -> pd.DataFrame:
        """AIHA's exposure categories for the limit `oel`, each with its probability as `estimate`.

        With a grouping, such as the worker, there are also `rho`, the correlation within a worker,
        and `individual_overexposure`, the share of workers whose own 95th percentile is over `oel`.
        """
        return self._frame(exposure.exposure(for_level(self, level), oel, at, level))

    def survival(
        self, times: Numbers, at: Rows | None = None, level: float = LEVEL
    ) -> pd.DataFrame:
        """The share that survives past each of `times`, in blocks as for `estimates`."""
        return self._frame(survival.survival(for_level(self, level), times, at, level))

    def restricted_mean(
        self, horizon: float, at: Rows | None = None, level: float = LEVEL
    ) -> pd.DataFrame:
        """The mean time survived up to `horizon`: overall and by level, or for each of `at`."""
        return self._frame(survival.restricted_mean(for_level(self, level), horizon, at, level))

    def kaplan_meier(self, threshold: float | str | None = None) -> pd.DataFrame:
        """The mean, median and `p95` with no family assumed, beside the `model`'s estimates.

        They are Kaplan-Meier's, or Turnbull's for intervals or both kinds of limit. Censoring can
        leave one anywhere from `least` to `most`. `disagrees` marks a gap that deserves a look.
        """
        return self._frame(Answer(self, Question(threshold), whole_period=True).kaplan_meier)

    def sensitivity(
        self,
        threshold: float | str | None = None,
        at: Rows | None = None,
        percentiles: Numbers = PERCENTILES,
        level: float = LEVEL,
    ) -> pd.DataFrame:
        """How far each row of `estimates` moves when the priors are made weaker or stronger.

        `rests_on_prior` marks an upper limit that moves by over 10%.
        """
        return self._frame(sensitivity(for_level(self, level), threshold, at, percentiles, level))

    def predict(
        self,
        data: Rows | None = None,
        summary: bool = True,
        seed: int | None = None,
        level: float = LEVEL,
    ) -> pd.DataFrame:
        """Predict new rows, or by default the fitted ones, in the data's units and uncensored.

        The columns are the row's `median` with its interval, and `lower` and `upper`, which hold
        that share of new values. `summary=False` gives new values, a column for each draw. An
        unseen group, which `attrs["notes"]` names, gets its effects from the fitted spread of
        groups. Rows without a grouping's column are in one new group.
        """
        table = prediction.predict(self, data, self._seed(seed), summary, check_level(level))
        return _warned(table, "unseen")

    def impute(
        self, n: int = 20, seed: int | None = None, predictors: bool = False
    ) -> pd.DataFrame:
        """`n` completed copies of the response, a column each, aligned with the input's index.

        A censored row gets values inside its bounds. A row left out of the fit stays blank.

        With `predictors`, the censored predictors are filled in too, in their own units and given
        the response, and the columns are by variable and copy. Values for a later regression must
        be imputed in this way, with its outcome as the response, or its slope is biased towards 0.

        Example:
            ```python
            copies = jf.fit("iq ~ log(lead) + age", data).impute(predictors=True)
            completed = data.assign(lead=copies["lead", 1])
            ```
        """
        return _warned(imputation.impute(self, whole_number("n", n), self._seed(seed), predictors))

    def loo(self) -> "ELPDDataLOO":
        """ArviZ's leave-one-out estimate, from the censored likelihood on the original scale."""
        scores, spec = scoring.Scores.of(self), self.program.spec
        self._warn(scores.cautions)
        return scores.for_arviz(spec.kept if spec else list(scores.labels))

    def dic(self) -> pd.Series:
        """The mean `deviance`, censored rows included, the penalty `pd`, and their sum `dic`."""
        table = scoring.dic(self)
        return pd.Series(table.values[:, 0], table.labels)

    def plot(
        self,
        kind: str | None = None,
        threshold: float | str | None = None,
        *,
        x: str | None = None,
        at: Rows | None = None,
        oel: float | str | None = None,
        level: float = LEVEL,
    ) -> "Figure":
        """A matplotlib figure. A hand-written model has only "coefficients" and "trace".

        Args:
            kind: "cdf" (the default), "qq", "trend", "survival", "exposure", "coefficients" or
                "trace" (the default for a hand-written model).
            threshold: A line on the "cdf" and "trend" plots.
            x: For "trend", the date or number on the axis. By default the first in the formula.
            at: For "trend", "survival" and "exposure", rows of predictors to draw each for.
            oel: For "exposure", the exposure limit.
            level: Of the bands and intervals.
        """
        from jagsflow.report.plots import plot

        return plot(self, kind, Question(threshold, at, level=level, oel=oel), x)

    @known_options(Question)
    def report(
        self,
        path: str | PathLike[str],
        threshold: float | str | None = None,
        overwrite: bool = False,
        *,
        oel: float | str | None = None,
        **options: Unpack[ReportOptions],
    ) -> Path:
        """Write one self-contained HTML page, answer first, and return its path.

        Args:
            path: One that ends in .html gets the page alone. Any other is a folder, which also
                gets the tables as CSV, the saved fit and the runnable model.
            threshold: As for `estimates`, like `at`, `percentiles` and `level`.
            overwrite: Whether to replace results that are already there.
            oel: Adds `exposure`, and is the default threshold.

        Keyword Args:
            contrasts: A factor, whose levels are compared in `quantity`.
            future: This or `retest` adds the `prediction_limit`.
            times: Adds `survival`.
            horizon: Adds the `restricted_mean`.
            competing: The status's codes for competing causes. Each is fitted with the same terms,
                and `times` then gives the table of `jagsflow.incidence`.
            measure: As for `effects`.
            sensitivity: Whether to add that table.
            dic: Whether to add `dic`.
        """
        from jagsflow.report.folder import write_folder
        from jagsflow.report.html.page import page

        question = Question(threshold, oel=oel, **picked(ReportOptions, options))
        path, answer = Path(path), None
        if self.program.spec or question.asks_anything:
            spec = self.specification("A report with such results")
            question.check(spec.family)
            question.check_model(spec)
            answer = Answer(self, question)
        if path.suffix.lower() not in {".html", ".htm"}:
            return write_folder(self, self.save, answer, path, overwrite)
        refuse_existing([] if overwrite else [path])
        write_text(path, page(self, answer))
        return path

    def extend(self, draws: int) -> Self:
        """A new fit with `draws` more draws in each chain. This one stays as it is."""
        longer = extended(self, whole_number("draws", draws))
        longer._warn()
        return longer

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write one NetCDF file, whole or not at all, that `jagsflow.load` and ArviZ open.

        It replaces an earlier fit at `path`, but any other file only with `overwrite`.
        """
        from jagsflow.storage.netcdf import save

        save(self, vars(self).get("idata", self._stored), Path(path), overwrite)
        return Path(path)

    @cached_property
    def _stored(self) -> "xr.DataTree":
        from jagsflow.storage.idata import stored_groups

        return stored_groups(self)

    def _warn(self, notes: Sequence[str] = ()) -> None:
        """Of chains that have not converged, and of the cautions among `notes`."""
        if self.run.failure:
            warn(self.run.failure, ConvergenceWarning)
        for note in notes:
            if isinstance(note, Caution):
                warn(note)

    def _frame(self, table: Table) -> pd.DataFrame:
        """An unconverged fit's tables say so in their top left corner."""
        if failure := self.run.failure:
            table = replace(table, corner="NOT CONVERGED", notes=[failure, *table.notes])
        return _warned(table.as_labelled().frame())

    def _seed(self, seed: int | None) -> int:
        return self.run.settings.seed if seed is None else whole_number("seed", seed, 0)

    def __repr__(self) -> str:
        return text.as_text(text.paragraphs(self, self.cautions))

    def _repr_html_(self) -> str:
        return text.as_html(text.paragraphs(self, self.cautions), not self.converged)


def _warned(table: pd.DataFrame, *quiet: str) -> pd.DataFrame:
    for note in table.attrs["notes"]:
        if isinstance(note, Caution) and note.kind not in quiet:
            warn(note)
    return table
