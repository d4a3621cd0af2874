"""A formula fit's tables and cautions, worked out once for Python, the terminal and batches."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from jagsflow.core.errors import Caution, ModelError, Note
from jagsflow.report import cautions, wording
from jagsflow.report.question import Question
from jagsflow.results.checks.loo import dic
from jagsflow.results.checks.nonparametric import kaplan_meier
from jagsflow.results.checks.sensitivity import prior_cautions, sensitivity
from jagsflow.results.checks.upper_tail import TOO_LARGE
from jagsflow.results.inference import Inference
from jagsflow.results.more_draws import for_level
from jagsflow.results.quantities import in_data_units
from jagsflow.results.subsets import OVERALL, Subsets, subsets
from jagsflow.results.summary import Table
from jagsflow.results.tables.contrasts import contrasts
from jagsflow.results.tables.current import current_levels, latest_of, times_of
from jagsflow.results.tables.effects import effects, slopes
from jagsflow.results.tables.estimates import MODEL, by_model
from jagsflow.results.tables.exposure import exposure
from jagsflow.results.tables.incidence import incidence, with_competing
from jagsflow.results.tables.prediction_limit import prediction_limit
from jagsflow.results.tables.survival import restricted_mean, survival

# By the names they have as files and in JSON, in the order in which people read them.
HEADINGS = {
    "current_levels": "At the latest date",
    "verdicts": "Verdicts",
    "estimates": "Estimates",
    "prediction_limit": "Upper prediction limit (UPL)",
    "exposure": "Exposure categories",
    "survival": "Survival",
    "incidence": "Cumulative incidence",
    "restricted_mean": "Restricted mean",
    "effects": "Effects",
    "contrasts": "Contrasts",
    "kaplan_meier": "Beside estimates that assume no family",
    "comparison": "Families, by leave-one-out cross-validation (a higher score is better)",
    "sensitivity": "Sensitivity to the prior",
    "dic": "Deviance information criterion",
}
VERDICT_COLUMNS = "threshold", "estimate", "lcl", "ucl", "prob_above"
_PRECISE = 0.02  # the simulation error of an upper limit that goes without saying


class Answer:
    """What a formula's fit says to a `question`.

    Attributes:
        fit: The given one, with any more draws that the question's level needs.
        threshold: In the data's units.
        latest: With a date and no `at`, the rows at the latest date, unless `whole_period`.
        leading: The estimates that the words are about: at those rows, or else the `estimates`.
        where: The sets of rows that they are for.
        slopes: Of each date at those rows, if they are given or the latest.
        headlines: The quantities that get a sentence and a verdict.
        refused: Why each table that was asked for, and that this fit cannot give, is missing.
    """

    def __init__(self, given: Inference, question: Question, whole_period: bool = False) -> None:
        self.spec = spec = given.specification("An answer")
        self.question, percentiles, level = question, question.percents, question.level
        self.fit, self.threshold = for_level(given, level), in_data_units(question.standard, spec)
        self.where = self._asked_of = subsets(spec)
        self.estimates = by_model(self.fit, self.where, self.threshold, percentiles, level)
        self.leading = self.estimates
        self.kaplan_meier = kaplan_meier(spec, self.estimates, self.threshold, level)
        self.latest = latest_of(spec) if question.at is None and not whole_period else None
        self.slopes: Table | None = None
        if (at := self.latest.rows if self.latest else question.at) is not None:
            self.where = subsets(spec, at)
            self.leading = by_model(self.fit, self.where, self.threshold, percentiles, level)
            self.slopes = slopes(self.fit, at, level) if times_of(spec.design) else None
        if question.at is not None:
            self._asked_of, self.estimates = self.where, self.leading
        self.headlines = ["median" if spec.is_survival else "mean"]
        if question.percentiles is not None or not spec.is_survival:
            self.headlines += filter(wording.is_percentile, dict.fromkeys(self.estimates.labels))
        self._asked, self.refused = self._on_request(given)

    @property
    def is_plain(self) -> bool:
        """Whether neither the question nor the formula calls for any one figure."""
        is_asked = self.question.leading or self.question.percentiles is not None
        return not (is_asked or self.latest or self.spec.is_survival)

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Those of `HEADINGS` that have rows, the ones that were asked for first."""
        found = {"estimates": self.estimates, "kaplan_meier": self.kaplan_meier}
        if self.threshold is not None:
            found["verdicts"] = self._verdicts(self.estimates, self._asked_of, self.headlines)
        found |= {"comparison": self.fit.comparison} if self.fit.comparison else {}
        if self.spec.layout.is_regression and "effects" not in self._asked:
            found["effects"] = effects(self.fit, level=self.question.level)
        if self.latest:
            name = self.headlines[0 if self.question.percentiles is None else -1]
            levels = self._verdicts(self.leading, self.where, [name])
            found["current_levels"] = current_levels(self.latest, levels, self.slopes)
        found |= self._asked
        return {name: table for name in [*self._asked, *HEADINGS] if (table := found.get(name))}

    @cached_property
    def verdicts(self) -> Table:
        """On the `leading` estimates. For the whole period, that is the table of `Fit.verdicts`."""
        return self._verdicts(self.leading, self.where, self.headlines)

    def amount(self, text: str) -> str:
        """A number's text with the data's unit."""
        return f"{text} {self.spec.unit}" if self.spec.unit else text

    @cached_property
    def cautions(self) -> tuple[Caution, ...]:
        """Every reason to doubt the answer."""
        fit, asked = self.fit, self._asked
        found = [
            *self._of_the_model,
            *cautions.disagreements(self.kaplan_meier, self.spec),
            *cautions.mostly_censored(self.spec, self.threshold),
            *(fit.comparison.notes if fit.comparison else []),
            *fit.program.notes,
            *prior_cautions(fit),
            *cautions.too_few_measured(self.spec),
            *(note for name in asked for note in asked[name].notes),
            *self.refused.values(),
        ]
        return tuple(dict.fromkeys(note for note in found if isinstance(note, Caution)))

    @cached_property
    def _of_the_model(self) -> list[str]:
        return [*self.leading.notes, *cautions.below_zero(self.fit)]

    @cached_property
    def notes(self) -> dict[str, list[str]]:
        """How to read each table. A note that several share stands under the first."""
        found, seen = dict[str, list[str]](), set[str]()
        for name, table in self.tables.items():
            found[name] = [n for n in table.notes if not isinstance(n, Caution) and n not in seen]
            seen.update(found[name])
        on_lattice = all(part.weights is not None for part in self.fit.sample.parts)
        if not on_lattice and (error := self.fit.simulation_error) > _PRECISE:
            text = f"Another seed would move an upper limit by up to about {error:.0%}."
            found["estimates"].append(Note(f"{text} Four times the draws halve that."))
        return found

    def _on_request(self, given: Inference) -> tuple[dict[str, Table], dict[str, Caution]]:
        """The tables that come on request. One that this fit cannot give costs no other."""
        fit, q, tables, refused = self.fit, self.question, {}, {}
        plan = q.plan or (1, None)
        at, level = q.at, q.level
        asked: Any = q  # each option is there if its table is wanted
        work: dict[str, Callable[[], Table]] = {
            "prediction_limit": lambda: prediction_limit(given, *plan, level, at),
            "exposure": lambda: exposure(fit, asked.oel, at, level),
            "survival": lambda: survival(fit, q.times, at, level),
            "incidence": lambda: incidence(with_competing(fit, q.competing), q.times, at, level),
            "restricted_mean": lambda: restricted_mean(fit, asked.horizon, at, level),
            "effects": lambda: effects(fit, q.measure, level),
            "contrasts": lambda: contrasts(fit, asked.contrasts, q.quantity, level, q.horizon),
            "sensitivity": lambda: sensitivity(fit, q.standard, at, q.percents, level),
            "dic": lambda: dic(given),
        }
        for name in filter(work.__contains__, q.tables):
            try:
                tables[name] = work[name]()
            except ModelError as error:
                what = "hazard ratios" if name == "effects" else name.replace("_", " ")
                refused[name] = Caution(f"This fit gives no {what}. {error}", "unanswered")
        return tables, refused

    def _verdicts(self, table: Table, where: Subsets, names: list[str]) -> Table:
        found = {key: row for key, row in table.items() if key[-1] in names}
        keys, rows = list(found), [row | {"threshold": self.threshold} for row in found.values()]
        values = np.array([[row.get(name) for name in VERDICT_COLUMNS] for row in rows], float)
        used = [str(row.get("method", MODEL)) for row in rows]
        words = [self._verdict(chance) for chance in values[:, -1]]
        doubted = list(self._doubted(keys, used, where))
        text: dict[str, list[Any]] = {"verdict": words, "method": used, "doubted": doubted}
        return Table(table.names, keys, VERDICT_COLUMNS, values, text, corner=table.corner)

    def _verdict(self, prob_above: float) -> str:
        """'above' or 'below' if that is at least as probable as the level, or else 'undecided'."""
        level, unsettled = self.question.level, "" if self.threshold is None else "undecided"
        return "above" if prob_above >= level else "below" if prob_above <= 1 - level else unsettled

    def _doubted(self, keys: list[tuple], methods: list[str], where: Subsets) -> Iterator[bool]:
        """Whether the sampler, thin data or a check of the family put each figure in doubt."""
        fit, checked = self.fit, self.kaplan_meier
        kinds = {getattr(note, "kind", "") for note in [*self._of_the_model, *fit.program.notes]}
        of_all = not fit.converged or self.spec.spread_problem or kinds & {"conflict", "below zero"}
        # A given row shares the doubts about its level, whatever the user has called it.
        described = {each.label: each.description for each in where.each if not self.latest}
        far = {each.label for each in where.each if each.extrapolated}
        for (*places, name), method in zip(keys, methods, strict=True):
            key = (*(described.get(place) or place for place in places), name)
            key = key if key in checked.keys else (OVERALL, name)
            disagrees = method == MODEL and checked.row(*key)["disagrees"]
            misfit = TOO_LARGE in kinds and not wording.is_low(name)
            yield bool(of_all or disagrees or misfit or far.intersection(places))
