"""A formula fit's tables and cautions, worked out once for Python, the terminal and batches."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from jagsflow.core.errors import Caution, ModelError
from jagsflow.model.specification import Specification
from jagsflow.report import cautions, wording
from jagsflow.report.question import Question
from jagsflow.results import precision
from jagsflow.results.checks.agreement import kaplan_meier
from jagsflow.results.checks.loo import dic
from jagsflow.results.checks.sensitivity import resting_on_prior, sensitivity
from jagsflow.results.checks.upper_tail import is_contradicted
from jagsflow.results.high_levels import for_level
from jagsflow.results.inference import Inference
from jagsflow.results.subsets import OVERALL, subsets
from jagsflow.results.summary import Table
from jagsflow.results.tables.contrasts import contrasts
from jagsflow.results.tables.effects import effects
from jagsflow.results.tables.estimates import MODEL, by_model, in_data_units, wanted
from jagsflow.results.tables.exposure import exposure
from jagsflow.results.tables.parameters import prior_cautions
from jagsflow.results.tables.prediction_limit import prediction_limit
from jagsflow.results.tables.survival import restricted_mean, survival

# By the names they have as files and in JSON, in the order in which people read them.
HEADINGS = {
    "verdicts": "Verdicts",
    "estimates": "Estimates",
    "prediction_limit": "Upper prediction limit (UPL)",
    "exposure": "Exposure categories",
    "survival": "Survival",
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
        where: The sets of rows that the `estimates` are for.
        headlines: The quantities that get a sentence and a verdict.
        refused: Why each table that was asked for, and that this fit cannot give, is missing.
    """

    def __init__(self, given: Inference, question: Question) -> None:
        self.spec = spec = given.specification("An answer")
        self.question, percentiles, level = question, question.percentiles, question.level
        self.fit, self.threshold = for_level(given, level), in_data_units(question.standard, spec)
        self.where = subsets(spec)
        self.estimates = by_model(self.fit, self.where, self.threshold, percentiles, level)
        self.kaplan_meier = kaplan_meier(spec, self.estimates, self.threshold)
        if question.at is not None:
            self.where = subsets(spec, question.at)
            self.estimates = by_model(self.fit, self.where, self.threshold, percentiles, level)
        self._quantities = wanted(spec, self.threshold, percentiles)
        self.headlines = _headlines(spec, self.estimates)
        self._below_zero = cautions.below_zero(self.fit)
        self._on_lattice = all(part.weights is not None for part in self.fit.sample.parts)
        self._asked, self.refused = self._on_request(given)

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Those of `HEADINGS` that have rows."""
        found = {"estimates": self.estimates, "kaplan_meier": self.kaplan_meier}
        found |= {"verdicts": self.verdicts} if self.threshold is not None else {}
        found |= {"comparison": self.fit.comparison} if self.fit.comparison else {}
        if self.spec.layout.is_regression and "effects" not in self._asked:
            found["effects"] = effects(self.fit, level=self.question.level)
        found |= self._asked
        return {name: table for name in HEADINGS if (table := found.get(name))}

    @cached_property
    def verdicts(self) -> Table:
        """The table of `Fit.verdicts`, without its notes."""
        table, level = self.estimates, self.question.level
        found = {key: row for key, row in table.items() if key[-1] in self.headlines}
        keys, rows = list(found), [row | {"threshold": self.threshold} for row in found.values()]
        values = np.array([[row.get(name) for name in VERDICT_COLUMNS] for row in rows], float)
        used = [str(row.get("method", MODEL)) for row in rows]
        text: dict[str, list[Any]] = {
            "verdict": [_verdict(chance, level) for chance in values[:, -1]],
            "method": used,
            "doubted": list(self._doubted(keys, used)),
        }
        return Table(table.names, keys, VERDICT_COLUMNS, values, text, corner=table.corner)

    def amount(self, text: str) -> str:
        """A number's text with the data's unit."""
        return f"{text} {self.spec.unit}" if self.spec.unit else text

    @cached_property
    def cautions(self) -> tuple[Caution, ...]:
        """Every reason to doubt the answer."""
        fit, asked = self.fit, self._asked
        found = [
            *self.estimates.notes,
            *self._below_zero,
            *cautions.disagreements(self.kaplan_meier, self.spec),
            *self._close_calls(),
            *cautions.mostly_censored(self.spec),
            *(fit.comparison.notes if fit.comparison else []),
            *fit.program.notes,
            *prior_cautions(fit),
            *self._resting_on_prior(),
            *(note for name in asked if name != "sensitivity" for note in asked[name].notes),
            *self.refused.values(),
        ]
        return tuple(dict.fromkeys(note for note in found if isinstance(note, Caution)))

    @cached_property
    def notes(self) -> dict[str, list[str]]:
        """How to read each table. A note that several share stands under the first."""
        found, seen = dict[str, list[str]](), set[str]()
        for name, table in self.tables.items():
            found[name] = [n for n in table.notes if not isinstance(n, Caution) and n not in seen]
            seen.update(found[name])
        return found

    @property
    def imprecision(self) -> list[str]:
        """How far simulation error moves the limits, if that matters."""
        if self._on_lattice or (error := self.fit.simulation_error) <= _PRECISE:
            return []
        text = f"Another seed would move an upper limit by up to about {error:.0%}."
        return [f"{text} Four times the draws halve that."]

    def _on_request(self, given: Inference) -> tuple[dict[str, Table], dict[str, Caution]]:
        """The tables that come on request. One that this fit cannot give costs no other."""
        fit, q, tables, refused = self.fit, self.question, {}, {}
        plan = q.plan or (1, None)
        asked: Any = q  # each option is there if its table is wanted
        work: dict[str, Callable[[], Table]] = {
            "prediction_limit": lambda: prediction_limit(given, *plan, q.level, q.at),
            "exposure": lambda: exposure(fit, asked.oel, q.at, q.level),
            "survival": lambda: survival(fit, q.times, q.at, q.level),
            "restricted_mean": lambda: restricted_mean(fit, asked.horizon, q.at, q.level),
            "effects": lambda: effects(fit, q.measure, q.level),
            "contrasts": lambda: contrasts(fit, asked.contrasts, q.quantity, q.level),
            "sensitivity": lambda: sensitivity(fit, self.where, self._quantities, q.level),
            "dic": lambda: dic(given),
        }
        for name in filter(work.__contains__, q.tables):
            try:
                tables[name] = work[name]()
            except ModelError as error:
                what = "hazard ratios" if name == "effects" else name.replace("_", " ")
                refused[name] = Caution(f"This fit gives no {what}. {error}", "unanswered")
        return tables, refused

    def _doubted(self, keys: list[tuple[Any, ...]], methods: list[str]) -> Iterator[bool]:
        """Whether the sampler, thin data or a check of the family put each figure in doubt."""
        fit, checked, tail_misfit = self.fit, self.kaplan_meier, is_contradicted(self.fit)
        conflict = any(getattr(note, "kind", "") == "conflict" for note in fit.program.notes)
        of_all = not fit.converged or self.spec.spread_problem or self._below_zero or conflict
        # A given row shares the doubts about its level, whatever the user has called it.
        described = {each.label: each.description or each.label for each in self.where.each}
        far = {each.label for each in self.where.each if each.extrapolated}
        for (*places, name), method in zip(keys, methods, strict=True):
            key = (*(described[place] for place in places), name)
            key = key if key in checked.keys else (OVERALL, name)
            disagrees = method == MODEL and checked.row(*key)["disagrees"]
            misfit = tail_misfit and not wording.is_low(name)
            yield bool(of_all or disagrees or misfit or far.intersection(places))

    def _resting_on_prior(self) -> list[Caution]:
        figures = [each for each in self._quantities if each.name in self.headlines]
        table = self.estimates
        if methods := table.text.get("method"):  # the other limits owe nothing to a prior
            own = np.array(methods)[:, None] == MODEL
            table = replace(table, values=np.where(own, table.values, np.nan))
        return resting_on_prior(self.fit, self.where, figures, self.question.level, table)

    def _close_calls(self) -> Iterator[Caution]:
        """Verdicts that another seed could change."""
        level, exact = self.question.level, self._on_lattice or self.spec.all_censored
        if self.threshold is None or exact or not self.fit.converged:
            return
        error = np.sqrt(level * (1 - level) / precision.effective_draws(self.spec, self.fit.run))
        for key, row in self.verdicts.items():
            if abs(abs(row["prob_above"] - 0.5) - (level - 0.5)) < 2 * error:
                yield Caution(
                    f"The verdict on the {wording.figure(key)} is so close to the "
                    f"{wording.level(level)} mark that another seed could change it. More draws "
                    "(--draws 20000) narrow that margin.",
                    "close call",
                )


def _headlines(spec: Specification, estimates: Table) -> list[str]:
    percentiles = [name for name in dict.fromkeys(estimates.labels) if wording.is_percentile(name)]
    if spec.is_survival:
        return ["median", *(percentiles if percentiles != ["p95"] else [])]
    return ["mean", *percentiles]


def _verdict(prob_above: float, level: float) -> str:
    """'above' or 'below' if that is at least as probable as `level`, and otherwise 'undecided'."""
    return "above" if prob_above >= level else "below" if prob_above <= 1 - level else "undecided"
