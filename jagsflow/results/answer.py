"""What is the mean, how high could it be, and are we over the limit? In plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from jagsflow.core.errors import listing
from jagsflow.model.specification import Specification
from jagsflow.results import wording
from jagsflow.results.agreement import Checks, as_frame, compare_freely, disagreements
from jagsflow.results.draws import Draws
from jagsflow.results.effects import TREND, effects
from jagsflow.results.estimates import INFINITE_MEAN, estimates
from jagsflow.results.subsets import OVERALL, fitted_subsets
from jagsflow.results.wording import NAMES, percent, shown, span

if TYPE_CHECKING:
    from jagsflow.results.fit import Fit

SURE = 0.95
_MOSTLY_CENSORED = 0.8
_MUCH_BELOW_ZERO = 0.1


@dataclass(frozen=True, eq=False)
class Answer:
    """A formula fit's tables and sentences, worked out once for the terminal, JSON and report."""

    draws: Draws
    threshold: float | None
    estimates: pd.DataFrame
    checks: Checks
    converged: bool
    effective_draws: float
    comparison: pd.DataFrame | None  # of families, if this one was chosen from several

    @classmethod
    def of(
        cls, fit: "Fit", threshold: float | None, comparison: pd.DataFrame | None = None
    ) -> Self:
        draws = fit.draws_for("A threshold")
        table = estimates(draws, threshold)
        checks = compare_freely(draws.spec, table, threshold)
        run = fit.converged, float(fit.run.diagnostics.ess.min())
        return cls(draws, threshold, table, checks, *run, comparison)

    @property
    def spec(self) -> Specification:
        return self.draws.spec

    @cached_property
    def effects(self) -> pd.DataFrame:
        return effects(self.draws)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Unrounded, by the names they have as files and in JSON."""
        found = {"estimates": self.estimates, "effects": self.effects}
        found |= {"kaplan_meier": as_frame(self.spec, self.checks), "comparison": self.comparison}
        return {name: table for name, table in found.items() if table is not None and len(table)}

    def worded_tables(self) -> dict[str, pd.DataFrame]:
        """The same, as text."""
        floor = 0 if self.spec.family.positive else -np.inf
        writers: dict[str, Any] = {
            "estimates": lambda table: wording.estimates_table(table, floor),
            "effects": wording.effects_table,
            "kaplan_meier": lambda table: wording.agreement_table(table, floor),
            "comparison": wording.comparison_table,
        }
        return {name: writers[name](table) for name, table in self.tables().items()}

    @property
    def subject(self) -> str:
        return wording.subject(self.spec)

    def overall(self, quantity: str) -> pd.Series:
        nested = self.spec.design.has_predictors
        return self.estimates.loc[(OVERALL, quantity) if nested else quantity]

    def doubted(self, quantity: str) -> bool:
        """Whether the sampler, thin data or a check of the family put a figure in doubt."""
        misfit = self.checks[OVERALL, quantity].disagrees or self._below_zero
        return bool(not self.converged or self.spec.problems or misfit)

    def amount(self, text: str) -> str:
        return f"{text} {self.spec.unit}" if self.spec.unit else text

    def sentences(self) -> list[str]:
        """The answer, most important first."""
        scope = "Overall, the" if self.spec.design.has_predictors else "The"
        mean = [self._size("mean", f"{scope} mean of {self.subject}")]
        tail = [self._size("p95", "The 95th percentile, which 1 value in 20 exceeds,")]
        if self.threshold is not None:
            mean += [self._verdict("mean"), *self._levels_over()]
            tail += [self._verdict("p95"), *self._exceedance()]
        return [*mean, *tail, *self._trends()]

    def cautions(self) -> list[str]:
        """Reasons to doubt the answer."""
        found = [note for note in self.estimates.attrs["notes"] if note.startswith(INFINITE_MEAN)]
        found += [*self._below_zero, *disagreements(self.spec, self.checks), *self._close_calls()]
        beyond = (self.spec.response.left | self.spec.response.right).mean()
        if beyond > _MOSTLY_CENSORED:
            found.append(
                f"{percent(beyond).capitalize()} of the values are beyond a limit, so estimates "
                f"in that range rest on the {self.spec.family.name} shape, which the data cannot "
                "check there."
            )
        return found + ([] if self.comparison is None else [*self.comparison.attrs["cautions"]])

    def scope(self) -> list[str]:
        """What the estimates are estimates of, and how far simulation error moves them."""
        notes = [n for n in self.estimates.attrs["notes"] if not n.startswith(INFINITE_MEAN)]
        ucl, upper = self.overall("mean")[["ucl", "upper"]]
        if self.spec.family.positive and 0 < ucl <= upper < np.inf:
            # The tail's slope times a probability's error. In an exponential tail, the step
            # from 95% to 97.5% is 0.05 log(2) times the slope at 95%.
            error = np.log(upper / ucl) * self._probability_error / (0.05 * np.log(2))
            if error > 0.03:
                notes.append(
                    f"Another seed would move the mean's upper limit by roughly {error:.0%}. "
                    "Four times the draws halve that."
                )
        return notes

    @property
    def _probability_error(self) -> float:
        return np.sqrt(SURE * (1 - SURE) / self.effective_draws)

    def _size(self, name: str, subject: str) -> str:
        row = self.overall(name)
        show = shown(name, row)
        estimate, lower, upper, ucl = (show(row[k]) for k in ("estimate", "lower", "upper", "ucl"))
        if np.isinf(row["estimate"]):
            return f"{subject} has no finite estimate in the {self.spec.family.name} family."
        if np.isnan(row["estimate"]):
            if np.isfinite(row["ucl"]):
                return f"{subject} is at most {self.amount(ucl)} (95% upper limit)."
            floor = f" is at least {self.amount(lower)}, and" if np.isfinite(row["lower"]) else ""
            return f"{subject}{floor} has no upper limit in these data."
        interval = f"{lower} to {upper}" if np.isfinite(row["upper"]) else f"from {lower} up"
        height = f"could be as high as {self.amount(ucl)} (95% upper limit)"
        height = height if np.isfinite(row["ucl"]) else "has no finite upper limit"
        return f"{subject} is about {self.amount(estimate)} (95% interval {interval}) and {height}."

    def _verdict(self, name: str) -> str:
        chance, subject = self.overall(name)["prob_above"], f"the {NAMES[name]}"
        limit = f"the threshold of {self.amount(wording.given(self.threshold or 0))}"
        firm = f"If the fit holds, {subject}" if self.doubted(name) else subject.capitalize()
        opening = {
            "below": f"{firm} is below {limit}",
            "above": f"{firm} is above {limit}",
            "undecided": f"The data do not settle whether {subject} is above {limit}",
        }[verdict(chance)]
        odds = (
            "" if np.isnan(chance) else f": the probability that it is above is {percent(chance)}"
        )
        return f"{opening}{odds}."

    def _levels_over(self) -> Iterator[str]:
        """An overall mean below the threshold must not hide a level that is not."""
        if self.spec.design.has_predictors:
            chances = self.estimates.xs("mean", level="quantity")["prob_above"]
            verdicts = chances.map(verdict)
            if verdicts.nunique() > 1:
                levels = verdicts.drop(OVERALL)
                parts = [
                    f"{word} for {listing(levels.index[levels == word], 5)}"
                    for word in ("above", "undecided", "below")
                    if (levels == word).any()
                ]
                yield f"Level by level, the mean is {'; '.join(parts)}."

    def _exceedance(self) -> Iterator[str]:
        row = self.overall("exceedance")
        if row["upper"] < 0.001:
            yield "Under 0.1% of single values exceed the threshold."
        elif not np.isnan(row["estimate"]):
            yield (
                f"The share of single values over the threshold is {percent(row['estimate'])} "
                f"(95% interval {span(row['lower'], row['upper'], percent)})."
            )

    def _trends(self) -> Iterator[str]:
        for term, row in self.effects[self.effects["measure"] == TREND].iterrows():
            change, low, high = (f"{row[k]:+.1f}%" for k in ("estimate", "lower", "upper"))
            yield f"The trend with {term} is {change} a year (95% interval {low} to {high})."

    @cached_property
    def _below_zero(self) -> list[str]:
        """A caution if the data are all positive and much of the model is not."""
        family, values = self.spec.family, self.spec.response
        if family.positive or (values.upper <= 0).any() or (values.lower[~values.left] < 0).any():
            return []
        share = np.median(next(fitted_subsets(self.draws)).population.probability(0))
        caution = (
            f"Every value and limit is positive, but the {family.name} model puts {percent(share)} "
            "of values below 0. If they cannot be negative, do not rely on its estimates or "
            "verdicts: use a positive family, such as the lognormal."
        )
        return [caution] if share > _MUCH_BELOW_ZERO else []

    def _close_calls(self) -> Iterator[str]:
        """Verdicts that another seed could change."""
        error = self._probability_error
        for name in ["mean", "p95"] if self.threshold is not None and self.converged else []:
            if abs(abs(self.overall(name)["prob_above"] - 0.5) - (SURE - 0.5)) < 2 * error:
                yield (
                    f"The verdict on the {NAMES[name]} is so close to the 95% mark that another "
                    "seed could change it. More draws (--draws 20000) narrow that margin."
                )


def verdict(prob_above: float) -> str:
    """'above' or 'below' if that is at least 95% probable, and otherwise 'undecided'."""
    return "above" if prob_above >= SURE else "below" if prob_above <= 1 - SURE else "undecided"
