"""The priors in the dinterval form, where each is the distribution of a node."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from jagsflow.bugs.builder import Builder, remark
from jagsflow.bugs.program import State
from jagsflow.codegen.nodes import monitored_nodes
from jagsflow.core.arrays import Floats
from jagsflow.families.links import ATANH
from jagsflow.model.priors import Prior, StatedPrior, number
from jagsflow.model.reported import Reported
from jagsflow.model.specification import Specification


@dataclass(frozen=True, eq=False)
class _Node:
    """The node that has a prior, any line that goes with it, and the data of that line."""

    name: str
    place: int | None
    stated: StatedPrior
    comment: str = ""
    line: str = ""
    data: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.name if self.place is None else f"{self.name}[{self.place + 1}]"


@dataclass(frozen=True, eq=False)
class PriorNodes:
    spec: Specification

    def is_centred(self, role: str) -> bool:
        """Whether the intercept's prior is stated at the means of the predictors."""
        span = self.spec.layout.coefficients[role]
        return bool(self.spec.stated[span.start].weights[span][1:].any())

    def partials(self, grouping: int) -> list[str]:
        wanted = self.spec.stated[self.spec.layout.correlations[grouping]]
        nodes = [node for nodes in self._nodes() for node in nodes]
        return [str(node) for node in nodes if node.stated in wanted]

    def write(self, bugs: Builder) -> None:
        bugs.section("Priors. dnorm and dlnorm take a precision, 1 / sd^2.")
        for node in [node for nodes in self._nodes() for node in nodes]:
            bugs.add(f"{node} ~ {node.stated.prior}{node.comment}", *filter(None, [node.line]))
            bugs.data |= node.data

    def values(self, theta: Floats) -> State:
        inits: State = {}
        for nodes in self._nodes():
            for node in nodes:
                value = float(node.stated.link.inverse(node.stated.weights @ theta))
                if node.place is None:
                    inits[node.name] = value
                else:
                    cells = inits[node.name] = inits.get(node.name, np.full(len(nodes), np.nan))
                    cells[node.place] = value
        return inits

    def _nodes(self) -> Iterator[list[_Node]]:
        names = monitored_nodes(self.spec.layout)
        for variable in self.spec.layout.reported:
            name, places = names[variable.name], range(len(variable.weights))
            yield [self._node(variable, name, place) for place in places]

    def _node(self, variable: Reported, name: str, place: int) -> _Node:
        weights = variable.weights[place]
        stated = self.spec.stated[(weights != 0).argmax()]
        same = np.array_equal(stated.weights, weights)
        if not variable.labels:
            if same:
                return _Node(name, None, stated, remark(variable.name) * (name != variable.name))
            return _shape(name, stated, weights)
        comment = remark(variable.labels[place])
        if same:
            return _Node(
                f"partial_{name}" if variable.link == ATANH else name, place, stated, comment
            )
        alpha, means = name.replace("beta", "alpha"), name.replace("beta", "means")
        line = f"{name}[1] <- {alpha} - inprod({means}, {name}[2:{len(variable.labels)}]){comment}"
        data = {means: variable.weights[1:] @ stated.weights}
        return _Node(alpha, None, stated, "  # the intercept at the predictors' means", line, data)


def _shape(name: str, stated: StatedPrior, weights: Floats) -> _Node:
    """The spread's generalised gamma, as a prior on the shape: a Pareto, times a Poisson zero.

    Sampled as the spread, the shape would try values at which JAGS overflows.
    """
    (shape, rate, power), exponent = stated.prior.arguments, weights.sum()
    least = float(f"{(4 / rate) ** exponent:.1g}")  # where the zero's probability is nil
    pareto = replace(
        stated, prior=Prior("dpar", (-shape * power / exponent, least)), weights=weights
    )
    line = f"prior_zero ~ dpois(pow({number(rate)} * pow({name}, {1 / exponent:g}), {power:g}))"
    comment = f"  # with the next line, {stated.name} ~ {stated.prior}"
    return _Node(name, None, pareto, comment, line, {"prior_zero": 0})
