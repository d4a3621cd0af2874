"""The nodes of a program built from a formula, under the user's names."""

import re
from collections.abc import Mapping
from typing import Any

from jagsflow.bugs.program import Source
from jagsflow.core.arrays import Floats
from jagsflow.core.chains import Posterior, Variable
from jagsflow.model.specification import Specification


class FormulaSource(Source):
    def __init__(self, spec: Specification) -> None:
        self.spec = spec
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

    @property
    def nodes(self) -> tuple[str, ...]:
        return monitored_nodes(self.spec)

    def collect(self, traces: Mapping[str, Floats]) -> Posterior:
        posterior = {}
        for node, name in zip(self.nodes, self._names, strict=True):
            values, coords = traces[node].T, self._coords.get(name, {})
            posterior[name] = Variable(values if coords else values[..., 0], coords)
        return posterior


def group_stems(spec: Specification) -> list[str]:
    """For each group term, the stem of its node names: its own name if that is plain."""
    names = [group.name for group in spec.design.matrices.groups]
    plain = re.compile(r"(?!group\d|sd$|sd_)[A-Za-z][A-Za-z0-9_]{0,30}")
    return [name if plain.fullmatch(name) else f"group{k}" for k, name in enumerate(names, 1)]


def monitored_nodes(spec: Specification) -> tuple[str, ...]:
    if not spec.design.has_predictors:
        return tuple(parameter.name for parameter in spec.family.parameters)
    spread, stems = [spec.family.spread.name] if spec.family.spread else [], group_stems(spec)
    return ("beta", *spread, *(f"sd_{s}" for s in stems), *(f"{s}_effect" for s in stems))
