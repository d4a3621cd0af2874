"""A formula fit's tables and cautions, worked out once for Python, the terminal and the report."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from jagsflow.checks.agreement import kaplan_meier
from jagsflow.core.notes import Caution
from jagsflow.model.specification import Specification
from jagsflow.posterior import precision
from jagsflow.posterior.inference import Inference
from jagsflow.posterior.subsets import OVERALL, subsets
from jagsflow.posterior.summary import prior_cautions
from jagsflow.posterior.table import Table
from jagsflow.report import wording
from jagsflow.report.question import Question
from jagsflow.report.wording import number, percent, span
from jagsflow.results.effects import effects
from jagsflow.results.estimates import MODEL, by_model, in_data_units, safeguarded

_MOSTLY_CENSORED = 0.8
_MUCH_BELOW_ZERO = 0.1
_MOST_CASES = 3
_PRECISE = 0.02


@dataclass(frozen=True, eq=False)
class Answer:
    fit: Inference
    question: Question
    threshold: float | None  # in the data's units
    estimates: Table
    kaplan_meier: Table

    @classmethod
    def of(cls, fit: Inference, question: Question) -> Self:
        spec, level = fit.specification("An answer"), question.level
        where, threshold = subsets(spec), in_data_units(question.threshold, spec)
        model = by_model(fit, where, threshold, question.percentiles, level)
        estimates = safeguarded(fit, where, model, threshold, level)
        return cls(fit, question, threshold, estimates, kaplan_meier(spec, model, threshold))

    @property
    def spec(self) -> Specification:
        return self.fit.draws.spec

    @cached_property
    def effects(self) -> Table:
        return effects(self.fit, level=self.question.level)

    def tables(self) -> dict[str, Table]:
        """Those with rows, by the names they have as files and in JSON."""
        found = {"estimates": self.estimates, "effects": self.effects}
        rest = {"kaplan_meier": self.kaplan_meier, "comparison": self.fit.comparison}
        return {name: table for name, table in (found | rest).items() if table}

    @cached_property
    def headlines(self) -> list[str]:
        """The quantities that get a sentence and a verdict."""
        names = dict.fromkeys(key[-1] for key in self.estimates.keys)
        percentiles = [name for name in names if wording.is_percentile(name)]
        if self.spec.is_survival:
            return [
                "median",
                *(percentiles if self.question.percentiles != Question.percentiles else []),
            ]
        return ["mean", *percentiles]

    def overall(self, quantity: str) -> dict[str, Any]:
        return self.estimates.row(OVERALL, quantity)

    def verdicts(self, quantity: str) -> dict[str, str]:
        """For all rows, then for each level."""
        keys = [key for key in self.estimates.keys if key[-1] == quantity]
        chances = {
            key[0] if key[:-1] else OVERALL: self.estimates.row(*key)["prob_above"] for key in keys
        }
        return {where: verdict(chance, self.question.level) for where, chance in chances.items()}

    def doubted(self, quantity: str) -> bool:
        """Whether the sampler, thin data or a check of the family put a figure in doubt."""
        assumed = self.overall(quantity).get("method", MODEL) == MODEL
        misfit = (
            assumed and self.kaplan_meier.row(OVERALL, quantity)["disagrees"]
        ) or self._below_zero
        conflict = any(getattr(note, "kind", "") == "conflict" for note in self.fit.program.notes)
        return bool(not self.fit.converged or self.spec.spread_problem or misfit or conflict)

    def amount(self, text: str) -> str:
        return f"{text} {self.spec.unit}" if self.spec.unit else text

    @cached_property
    def cautions(self) -> tuple[Caution, ...]:
        """Every reason to doubt the answer."""
        fit, comparison = self.fit, self.fit.comparison.notes if self.fit.comparison else []
        found = [
            *self.estimates.notes,
            *self._below_zero,
            *self._disagreements(),
            *self._close_calls(),
        ]
        found += [
            *self._mostly_censored(),
            *comparison,
            *fit.program.notes,
            *prior_cautions(fit.draws),
        ]
        return tuple(note for note in found if isinstance(note, Caution))

    def scope(self) -> list[str]:
        """What the estimates are estimates of, and how far simulation error moves them."""
        notes = [note for note in self.estimates.notes if not isinstance(note, Caution)]
        if not self._on_lattice and (error := self.fit.simulation_error) > _PRECISE:
            notes.append(
                f"Another seed would move an upper limit by up to about {error:.0%}. Four times "
                "the draws halve that."
            )
        return notes

    @property
    def _on_lattice(self) -> bool:
        return self.fit.sample.parts[0].weights is not None

    @cached_property
    def _below_zero(self) -> list[Caution]:
        """A caution if the data are all positive and much of the model is not."""
        family, values = self.spec.family, self.spec.response
        negative = (values.upper <= 0).any() or (values.lower[~values.left] < 0).any()
        if family.support.floor == 0 or negative or self.spec.all_censored:
            return []
        overall = subsets(self.spec).each[0].distribution(self.fit.draws.thinned(1000))
        text = (
            f"Every value and limit is positive, but the {family.name} model puts "
            f"{percent(share := np.median(overall.probability(0)))} of values below 0. If they "
            "cannot be negative, do not rely on its estimates or verdicts: use a positive family, "
            "such as the lognormal."
        )
        return [Caution(text, "below zero")] if share > _MUCH_BELOW_ZERO else []

    def _disagreements(self) -> Iterator[Caution]:
        table, family, cases = self.kaplan_meier, self.spec.family, []
        keys = [
            key for key, differs in zip(table.keys, table.text["disagrees"], strict=True) if differs
        ]
        for *where, name in keys:
            if np.isfinite((row := table.row(*where, name))["model"]):
                level = "" if where in ([], [OVERALL]) else f" for {where[0]}"
                free = span(row["least"], row["most"], floor=family.support.floor)
                model = number(row["model"])
                cases.append(
                    f"the {wording.name(name)}{level} ({free} against the model's {model})"
                )
        if cases:
            more = " and more" * (len(cases) > _MOST_CASES)
            yield Caution(
                f"{table.text['method'][0]}, which assumes no family, disagrees with the model on "
                f"{' and '.join(cases[:_MOST_CASES])}{more}. A few extreme values or a poor fit of "
                f"the {family.name} can do that. Look at the plots, and compare families, before "
                "relying on either.",
                "disagreement",
            )

    def _mostly_censored(self) -> Iterator[Caution]:
        spec = self.spec
        beyond = (spec.response.left | spec.response.right).mean()
        if beyond > _MOSTLY_CENSORED and not spec.all_censored:
            what = "values are beyond a limit, so estimates in that range"
            if spec.is_survival:
                what = "times are censored, so estimates past the end of follow-up"
            yield Caution(
                f"{percent(beyond).capitalize()} of the {what} rest on the {spec.family.name} "
                "shape, which the data cannot check there.",
                "mostly censored",
            )

    def _close_calls(self) -> Iterator[Caution]:
        """Verdicts that another seed could change."""
        level, exact = self.question.level, self._on_lattice or self.spec.all_censored
        if self.threshold is None or exact or not self.fit.converged:
            return
        error = np.sqrt(level * (1 - level) / precision.effective_draws(self.spec, self.fit.run))
        for name in self.headlines:
            if abs(abs(self.overall(name)["prob_above"] - 0.5) - (level - 0.5)) < 2 * error:
                yield Caution(
                    f"The verdict on the {wording.name(name)} is so close to the "
                    f"{wording.level(level)} mark that another seed could change it. More draws "
                    "(--draws 20000) narrow that margin.",
                    "close call",
                )


def verdict(prob_above: float, level: float) -> str:
    """'above' or 'below' if that is at least as probable as `level`, and otherwise 'undecided'."""
    return "above" if prob_above >= level else "below" if prob_above <= 1 - level else "undecided"
