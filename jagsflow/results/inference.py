"""A program with its run, and the draws in each shape that results are worked out from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from jagsflow.bugs.program import Pointwise, Program
from jagsflow.codegen.source import FormulaSource
from jagsflow.core import limits
from jagsflow.core.arrays import Floats, spaced
from jagsflow.core.errors import ModelError
from jagsflow.jags.versions import versions as current_versions
from jagsflow.model.correlation import Correlation
from jagsflow.model.draws import Draws, blocks
from jagsflow.model.hidden.chain import Chain
from jagsflow.model.specification import Specification
from jagsflow.results import one_sided, precision
from jagsflow.results.quantities import Quantity
from jagsflow.results.subsets import Subset, Subsets
from jagsflow.results.summary import COLUMNS, Table, summarise, widen
from jagsflow.sampling.run import Run


@dataclass(frozen=True, eq=False)
class Sample:
    """The draws of one model, or of several with their `shares`."""

    parts: list[Draws]
    shares: Sequence[float] = (1.0,)

    @cached_property
    def weights(self) -> Floats | None:
        """Of all parts' draws end to end, or None if they are equal."""
        if len(self.parts) == 1:
            return self.parts[0].weights
        return np.concatenate(self.part_weights)

    @property
    def part_weights(self) -> list[Floats]:
        """Of each part's draws, which sum to its share."""
        each = [np.full(len(p), 1 / len(p)) if p.weights is None else p.weights for p in self.parts]
        return [share * own for share, own in zip(self.shares, each, strict=True)]

    def spaced(self, count: int) -> list[Draws]:
        """At most `count` of the draws, of equal weight: from each model as many as its share."""
        most = min(len(p) / w for p, w in zip(self.parts, self.shares, strict=True))
        sizes = np.diff(np.round(min(count, most) * np.cumsum([0, *self.shares]))).astype(int)
        return [p[spaced(len(p), n)] for p, n in zip(self.parts, sizes, strict=True) if n]

    def weights_among(self, known: np.ndarray) -> Floats | None:
        """Of some of the draws, such that each model keeps its share."""
        if known.all():
            return self.weights
        each = np.split(known, np.cumsum([len(part) for part in self.parts])[:-1])
        pairs = zip(self.part_weights, each, strict=True)
        return np.concatenate([own[kept] * own.sum() / own[kept].sum() for own, kept in pairs])

    def evaluate(
        self, subset: Subset, quantities: Sequence[Quantity], paired: bool = False
    ) -> Floats:
        """(quantity, draw)."""
        values = [subset.distribution(part, paired) for part in self.parts]
        return np.array([np.concatenate([*map(each.of, values)]) for each in quantities])


@dataclass(frozen=True, eq=False, repr=False)
class Inference:
    """An average has its `models` with their shares, and the program of the first and weightiest.

    Without `lattice`, estimates are quantiles of the draws as they are.
    """

    program: Program
    run: Run
    versions: dict[str, str] = field(default_factory=lambda: dict(current_versions()))
    models: tuple[tuple[float, Self], ...] = ()
    comparison: Table | None = None
    lattice: bool = True

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, each.name) for each in fields(self))

    @property
    def converged(self) -> bool:
        """Whether every R-hat is at most 1.01, and every bulk and tail ESS at least 1,000."""
        return self.run.failure is None

    @property
    def _correlation(self) -> Correlation | None:
        return getattr(self.program.source, "correlation", None)

    def specification(self, purpose: str) -> Specification:
        """The formula's model, or an error that says that this `purpose` needs one."""
        if self._correlation:
            raise ModelError(
                f"{purpose} needs a response, and correlated variables have none. Use jagsflow.fit "
                "on one of them, with the others as its predictors."
            )
        if self.program.spec is None:
            raise ModelError(
                f"{purpose} needs a fit from a formula, because a hand-written model does not say "
                "which nodes are its response and family. Use jagsflow.fit, or work from idata."
            )
        return self.program.spec

    @property
    def parts(self) -> tuple[tuple[float, Self], ...]:
        """Its `models`, or else itself."""
        return self.models or ((1.0, self),)

    @cached_property
    def draws(self) -> Draws:
        """Those of the weightiest model, as JAGS gave them."""
        if self.models:
            return self.models[0][1].draws
        return Draws.of(self.specification("That"), self.run.posterior)

    @cached_property
    def drawn(self) -> Sample:
        """Those of every model."""
        return Sample([each.draws for _, each in self.parts], [share for share, _ in self.parts])

    def picked(self, step: int = 1) -> tuple[list[Draws], np.ndarray]:
        """Every `step`th draw of `run`, by model, and the order that undoes that sorting."""
        shape, parts = (self.run.settings.chains, self.run.length), self.drawn.parts
        places = np.arange(np.prod(shape)).reshape(shape)[:, ::step].ravel()
        picks = 0 * places if self.run.picks is None else self.run.picks.ravel()[places]
        found = [parts[k][places[picks == k]] for k in np.unique(picks)]
        return found, np.argsort(np.argsort(picks, kind="stable"))

    def log_likelihood(self, step: int = 1, in_turn: bool = False) -> Pointwise:
        """For every `step`th draw of `run`.

        A row of a series is taken given all the others, as LOO needs (Bürkner, Gabry and Vehtari
        2021, Computational Statistics 36:1243). `in_turn`, it is given the earlier ones.
        """
        if not (spec := self.program.spec):
            return self.program.source.log_likelihood(self.run.posterior, self.run.states)
        (parts, order), (first, kinds) = self.picked(step), spec.distinct_rows

        def gains(chain: Chain) -> Floats:
            return chain.joint_gains if in_turn else chain.gains(chain.left_out)

        added = np.zeros((1, len(kinds)))
        if spec.layout.series:
            limits.check_stored(len(kinds) * len(order), "Fit fewer rows, or with fewer draws.")
            added = np.vstack([part.along_series(gains) for part in parts])

        def terms(rows: np.ndarray) -> Floats:
            alone = np.vstack([part.log_likelihood(rows) for part in parts])
            return (alone + added[:, rows])[order].T

        return Pointwise(spec.index[spec.kept], kinds, map(terms, blocks(first, len(order))))

    @cached_property
    def sample(self) -> Sample:
        """What estimates are taken from."""
        return self.sample_for(0)

    def sample_for(self, error: float) -> Sample:
        """The same, for a figure whose simulation error would be at least `error`."""
        return Sample([each._refined(error) for _, each in self.parts], self.drawn.shares)

    @cached_property
    def edges(self) -> list[Sample]:
        """For the bounds of rows that are all censored on one side."""
        each = zip(*map(one_sided.edges, self.drawn.parts), strict=True)
        return [Sample([*parts], self.drawn.shares) for parts in each]

    def edges_of(self, rows: np.ndarray | None) -> list[Sample]:
        """The same. With nothing at all measured, they come from these fitted rows alone."""
        if rows is None or not (spec := self.draws.spec).bounded_by:
            return self.edges
        own = replace(self.draws, spec=spec.of_rows(rows))
        return [Sample([each]) for each in one_sided.edges(own)]

    @cached_property
    def simulation_error(self) -> float:
        """Of the upper limits, if they were taken from the draws."""
        effective = precision.effective_draws(self.draws.spec, self.run)
        return precision.simulation_error(self.drawn.spaced(precision.JUDGING_DRAWS), effective)

    def summarise(
        self, subset: Subset, quantities: Sequence[Quantity], level: float, mark: float = np.nan
    ) -> Floats:
        """A row of `COLUMNS` for each quantity. `mark` is a threshold in the data's units."""
        marks = np.array([mark if each.in_units else np.nan for each in quantities])

        def rows(sample: Sample) -> Floats:
            return summarise(sample.evaluate(subset, quantities), sample.weights, level, marks)

        found = rows(self.sample)
        if subset.below or subset.above:
            edges = np.stack([rows(each) for each in self.edges_of(subset.fitted)], axis=1)
            for row, own, each in zip(found, edges, quantities, strict=True):
                ends = each.open_ends(subset.below, subset.above)
                unknown = self.draws.spec.all_censored and not any(ends)
                widen(row, own, (True, True) if unknown else ends, each.range)
        return found

    def table(
        self, where: Subsets, quantities: Sequence[Quantity], level: float, threshold: float | None
    ) -> Table:
        """Each quantity for each subset."""
        mark, width = (np.nan, -1) if threshold is None else (threshold, None)
        values = np.vstack([self.summarise(each, quantities, level, mark) for each in where.each])
        keys = [where.key(each.label, q.name) for each in where.each for q in quantities]
        table = Table(where.key("where", "quantity"), keys, COLUMNS[:width], values[:, :width])
        table.notes = [*one_sided.explanation(self.draws.spec), *where.notes]
        table.corner = f"averaged over {', '.join(where.averaged)}" if where.averaged else None
        return table

    @cached_property
    def _known(self) -> dict[tuple[Any, ...], Table]:
        """The fitted rows' estimates so far, on which printing, verdicts and reports all draw."""
        return {}

    def _refined(self, error: float) -> Draws:
        source = self.program.source
        if self.lattice and isinstance(source, FormulaSource) and precision.has_lattice(source):
            error = 0 if source.spec.one_sided else max(error, self.simulation_error)
            if error > precision.TARGET:
                return precision.on_lattice(self.draws, source.modes, error, self.run) or self.draws
        return self.draws
