"""The user's own relations that a rewritten program keeps: steps, predictions and censored values.

No data depend on those that are stochastic, so JAGS simulates them only when they are monitored.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from jagsflow.bugs.builder import Builder
from jagsflow.bugs.syntax import Reference, Relation, declaration, statements
from jagsflow.own.density.factors import Factor, is_open
from jagsflow.own.geometry.target import Target
from jagsflow.own.graph.plates import Plate, for_rows
from jagsflow.own.graph.replay import States
from jagsflow.own.graph.terms import Constant, Term, Unresolved
from jagsflow.own.rewrite.inline import inlined, row_count
from jagsflow.own.rewrite.vectors import VectorCode

_FAR_TAIL = -18.0  # the log probability beyond which JAGS cannot invert most CDFs


class KeptRelations:
    """The `relations` that the `wanted` variables need. `typical` is a sample of the posterior."""

    def __init__(
        self, code: VectorCode, target: Target, wanted: Collection[str], typical: States
    ) -> None:
        self._code, self._target, self._wanted = code, target, wanted
        graph, self.relations = target.graph, list[Relation]()
        computed = ~graph.fixed & ~graph.stochastic
        kept = [step.within(computed) for step in graph.steps if computed[step.target].any()]
        kept += graph.rows_holding(graph.free & ~graph.informative)
        pending, done = sorted({*wanted, *graph.names(code.read & computed)}), set()
        while pending:
            if (name := pending.pop()) in done:
                continue
            done.add(name)
            plates = [plate for plate in kept if plate.name == name]
            for relation in dict.fromkeys(plate.relation for plate in plates):
                self._keep([plate for plate in plates if plate.relation is relation])
            for factor in (each for each in target.factors.censored if each.plate.name == name):
                self._keep_censored(factor, typical)
                plates.append(factor.plate)
            reads = graph.marking(*(cells for plate in plates for cells in plate.reads))
            pending += graph.names((reads & ~graph.fixed) | (code.read & computed))
        self.relations.sort(key=lambda relation: relation.line)

    def complete(self, bugs: Builder) -> tuple[str, dict[str, Any]]:
        """The code with these relations, and the data with what they need of the user's."""
        graph = self._target.graph
        if self.relations:
            bugs.section("The rest of the model, as far as it is needed.")
            bugs.add(*statements(self.relations))
        parameters = self._target.factors.parameters
        used = {*graph.names(self._code.read | parameters)}
        used |= {name for each in self.relations for name in (each.target.name, *each.mentions)}
        # With NA for the rest, the data give each array its size.
        own, unknown = dict[str, Any](), graph.defined & ~graph.fixed
        for name in (name for name in graph.cells if name in used or name in self._wanted):
            if not (unknown if graph.is_scalar(name) else parameters)[graph.cells[name]].all():
                own[name] = graph.values[graph.cells[name]].reshape(graph.shape(name))
        idle = [Reference(n, tuple(map(float, graph.cells[n].shape))) for n in own if n not in used]
        return declaration(idle) + bugs.code, own | bugs.data | self._code.data

    def _keep(self, plates: list[Plate]) -> None:
        relation = plates[0].relation
        rows = sum(len(p.target) for p in self._target.graph.plates if p.relation is relation)
        is_whole = rows == sum(len(plate.target) for plate in plates)
        self.relations.append(relation if is_whole else self._for_rows(plates))

    def _for_rows(self, plates: list[Plate]) -> Relation:
        return for_rows(plates, self._code.row, lambda _, at: self._code.given("index", at))

    def _keep_censored(self, factor: Factor, typical: States) -> None:
        """As its distribution truncated to its limits, from which JAGS then simulates it."""
        law, code = factor.plate.known_law, self._code
        # A row that reads a label has no typical probability.
        is_plain = not (code.graph.sources([factor.log_density]) & code.graph.discrete).any()
        is_near = is_plain and factor.log_density.value(typical).min() > _FAR_TAIL
        if law.name != "norm" and not is_near:
            raise Unresolved("a censored value that it must deliver may lie far in a tail")
        lower, upper = (inlined(code.graph, limit, split=False) for limit in factor.limits)
        if law.discrete:  # its limits are constants, and T(,) includes the lower
            lower = Constant(np.floor(lower.value(None)) + 1)
            upper = Constant(np.floor(upper.value(None)))
        bounds = self._bound(lower), self._bound(upper)
        self.relations.append(replace(self._for_rows([factor.plate]), truncation=bounds))

    def _bound(self, limit: Term) -> Reference | None:
        if is_open(limit):
            return None
        if isinstance(limit, Constant):
            name = self._code.given("limit", limit.values)
        else:
            name = self._code.named("limit", self._code.text(limit))
        return Reference(name, (Reference(self._code.row),) * (row_count(limit) > 1))
