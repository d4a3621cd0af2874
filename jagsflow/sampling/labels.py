"""The nodes of a program built from a formula, under the user's names."""

from collections.abc import Mapping
from typing import Any

from jagsflow.bugs.text import monitored_nodes
from jagsflow.data.arrays import Floats
from jagsflow.sampling.chains import Posterior, Variable
from jagsflow.spec.specification import Specification


class FormulaTracer:
    def __init__(self, spec: Specification) -> None:
        self.nodes = monitored_nodes(spec)
        groups = spec.design.matrices.groups
        fixed = self.nodes[: len(self.nodes) - 2 * len(groups)]
        self._names = [*fixed, *(f"sd_{g.name}" for g in groups)]
        self._names += [f"{g.name}_effect" for g in groups]
        self._coords: dict[str, Any] = {"beta": {"term": spec.design.terms}}
        for group in groups:
            dimension = group.grouping.replace("/", "_")
            if dimension in {"chain", "draw", "term", *self._names}:
                dimension += "_level"
            self._coords[f"{group.name}_effect"] = {dimension: group.levels}

    def collect(self, traces: Mapping[str, Floats]) -> Posterior:
        posterior = {}
        for node, name in zip(self.nodes, self._names, strict=True):
            values, coords = traces[node].T, self._coords.get(name, {})
            posterior[name] = Variable(values if coords else values[..., 0], coords)
        return posterior
