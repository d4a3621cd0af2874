"""The priors in the dinterval form, where each is the distribution of a node."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from jagsflow.bugs.builder import Builder, remark
from jagsflow.bugs.program import State
from jagsflow.codegen.nodes import monitored_nodes
from jagsflow.core.arrays import Floats
from jagsflow.families.links import LOG
from jagsflow.model.correlation import Model
from jagsflow.model.priors import Prior, StatedPrior, number
from jagsflow.model.terms.base import Reported, Term

_TIMES_SPREAD = {1.0: " * {}", -1.0: " / {}", -2.0: " / sqrt({})"}  # by the power that has the name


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
    model: Model

    def partials(self, term: Term) -> list[str]:
        """The nodes of its partial correlations."""
        names, axes = monitored_nodes(self.model.parameters), np.eye(self.model.parameters.size)
        return [
            _partial(variable, names[variable.name], place)
            for variable in term.reported(axes)
            for place in range(len(variable.pairs))
        ]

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
        names = monitored_nodes(self.model.parameters)
        for variable in self.model.parameters.reported:
            name, places = names[variable.name], range(len(variable.weights))
            yield [self._node(variable, name, place) for place in places]

    def _node(self, variable: Reported, name: str, place: int) -> _Node:
        weights = variable.weights[place]
        stated = self.model.stated[(weights != 0).argmax()]
        same = np.array_equal(stated.weights, weights) and stated.link == variable.link
        if not variable.labels:
            if same:
                return _Node(name, None, stated, remark(variable.name) * (name != variable.name))
            is_shape = np.count_nonzero(stated.weights) == 1 and stated.link == variable.link
            return _shape(name, stated, weights) if is_shape else self._gap(variable, stated)
        comment = remark(variable.labels[place])
        if same:
            return _Node("partial_" * (len(variable.pairs) > 1) + name, place, stated, comment)
        if variable.pairs:  # the prior is on the share of the way from -1 to 1
            line = f"{_partial(variable, name, place)} <- 2 * {name}_share[{place + 1}] - 1"
            return _Node(f"{name}_share", place, stated, remark(stated.name), line)
        alpha, means = name.replace("beta", "alpha"), name.replace("beta", "means")
        line = f"{name}[1] <- {alpha} - inprod({means}, {name}[2:{len(variable.labels)}]){comment}"
        data = {means: variable.weights[1:] @ stated.weights}
        return _Node(alpha, None, stated, "  # the intercept at the predictors' means", line, data)

    def _gap(self, variable: Reported, stated: StatedPrior) -> _Node:
        """How far the high population lies above the main one, in spreads."""
        spread = self.model.family.spread
        gap = "high_gap" + (_TIMES_SPREAD[spread.power].format(spread.name) if spread else "")
        line = f"{variable.name} <- {gap if variable.link == LOG else f'exp({gap})'}"
        return _Node("high_gap", None, stated, "  # in spreads", line)


def _partial(variable: Reported, name: str, place: int) -> str:
    """With one pair, it is the correlation itself."""
    if len(variable.pairs) > 1:
        return f"partial_{name}[{place + 1}]"
    return name + "[1]" * len(variable.labels)


def _shape(name: str, stated: StatedPrior, weights: Floats) -> _Node:
    """The spread's generalised gamma, as a prior on the shape: a Pareto, times a Poisson zero.

    Sampled as the spread, the shape would try values at which JAGS overflows.
    """
    (shape, rate, power), exponent = stated.prior.arguments, weights.sum()
    least = float(f"{(4 / rate) ** exponent:.1g}")  # where the zero's probability is nil
    most = stated.prior.lower**exponent if stated.prior.lower > 0 else np.inf
    prior = Prior("dpar", (-shape * power / exponent, least), upper=most)
    pareto = replace(stated, prior=prior, weights=weights)
    line = f"prior_zero ~ dpois(pow({number(rate)} * pow({name}, {1 / exponent:g}), {power:g}))"
    comment = f"  # with the next line, {stated.name} ~ {stated.prior}"
    return _Node(name, None, pareto, comment, line, {"prior_zero": 0})
