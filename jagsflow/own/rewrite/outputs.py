"""The user's own relations that a rewritten program keeps: steps, predictions and censored values.

No data depend on those that are stochastic, so JAGS simulates them only when they are monitored.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from jagsflow.bugs.builder import Builder
from jagsflow.bugs.printer import declaration, statements
from jagsflow.bugs.syntax import Call, Expression, Reference, Relation
from jagsflow.own.costs import NODE
from jagsflow.own.density.factors import Factor, is_open
from jagsflow.own.geometry.target import Target
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.replay import States
from jagsflow.own.graph.terms import Constant, Term, Unresolved, by_row
from jagsflow.own.rewrite.inline import inlined, row_count
from jagsflow.own.rewrite.vectors import Vectors

_FAR_TAIL = -18.0  # the log probability beyond which JAGS cannot invert most CDFs


class Outputs:
    """The `relations` that the `wanted` variables need. `typical` is a sample of the posterior."""

    def __init__(
        self, code: Vectors, target: Target, wanted: Collection[str], typical: States
    ) -> None:
        self._code, self._target, self._wanted = code, target, wanted
        graph, self.relations, self.cost = target.graph, list[Relation](), 0.0
        computed, spare = ~graph.fixed & ~graph.stochastic, graph.free & ~graph.informative
        parts = [(step, computed) for step in graph.steps] + [(p, spare) for p in graph.random]
        pending, done = sorted({*wanted, *graph.names(code.read & computed)}), set()
        while pending:
            if (name := pending.pop()) in done:
                continue
            done.add(name)
            plates = [
                plate.take(by_row(kept[plate.target]).any(axis=1))
                for plate, kept in parts
                if plate.relation.target.name == name and kept[plate.target].any()
            ]
            for relation in dict.fromkeys(plate.relation for plate in plates):
                self._keep([plate for plate in plates if plate.relation is relation])
            for factor in target.factors.censored:
                if factor.plate.relation.target.name == name:
                    self._keep_censored(factor, typical)
                    plates.append(factor.plate)
            reads = graph.marking(*(cells for plate in plates for cells in plate.reads))
            pending += graph.names((reads & ~graph.fixed) | (code.read & computed))
            self.cost += 3 * NODE * sum(plate.target.size for plate in plates)
        self.relations.sort(key=lambda relation: relation.line)

    def complete(self, bugs: Builder, data: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        """The code with these relations, and the data with what they need of the user's."""
        graph = self._target.graph
        if self.relations:
            bugs.section("The rest of the model, as far as it is needed.")
            bugs.add(*statements(self.relations))
        parameters = graph.marking(self._target.cells)
        used = {*graph.names(self._code.read | parameters)}
        used |= {name for each in self.relations for name in (each.target.name, *each.mentions)}
        # With NA for the rest, the data give each array its size.
        own = {
            name: graph.values[cells].reshape(() if graph.is_scalar(name) else cells.shape)
            for name, cells in graph.cells.items()
            if name in {*used, *self._wanted}
            and not (graph.defined & ~graph.fixed if graph.is_scalar(name) else parameters)[
                cells
            ].all()
        }
        idle = [Reference(n, tuple(map(float, graph.cells[n].shape))) for n in own if n not in used]
        return declaration(idle) + bugs.code, own | bugs.data | {**data, **self._data}

    @property
    def _data(self) -> dict[str, Any]:
        mentioned = {name for relation in self.relations for name in relation.mentions}
        return {name: values for name, values in self._code.data.items() if name in mentioned}

    def _keep(self, plates: list[Plate]) -> None:
        relation, graph = plates[0].relation, self._target.graph
        whole = graph.row_counts[relation] == sum(len(plate.target) for plate in plates)
        self.relations.append(relation if whole else self._in_rows(plates))

    def _in_rows(self, plates: list[Plate]) -> Relation:
        """The relation for just these rows, each counter looping over its one value in a row."""
        relation, row = plates[0].relation, Reference(f"{self._code.prefix}i")
        rows = float(sum(len(plate.target) for plate in plates))
        loops: list[tuple[str, Expression]] = [(row.name, Call(":", (1.0, rows)))]
        for counter in dict(relation.loops):
            values = np.concatenate([plate.rows.counters[counter] for plate in plates])
            loops.append((counter, Reference(self._code.given("index", values), (row,))))
        return replace(relation, loops=tuple(loops))

    def _keep_censored(self, factor: Factor, typical: States) -> None:
        law, code = factor.plate.law, self._code
        assert law and factor.limits
        if law.name != "norm" and not factor.log_density.value(typical).min() > _FAR_TAIL:
            raise Unresolved("a censored value that it must deliver lies far in a tail")
        bounds: list[Expression | None] = []
        for limit, step in zip(factor.limits, (1, 0), strict=True):
            term: Term = inlined(code.graph, limit, split=False)
            if law.discrete and isinstance(term, Constant):
                term = Constant(np.floor(term.values) + step)
            if is_open(term):
                bounds.append(None)
            else:
                name = (
                    code.given("limit", term.values)
                    if isinstance(term, Constant)
                    else code.named("limit", code.text(term))
                )
                bounds.append(
                    Reference(name, (Reference(f"{code.prefix}i"),) * (row_count(term) > 1))
                )
        self.relations.append(
            replace(self._in_rows([factor.plate]), truncation=(bounds[0], bounds[1]))
        )
