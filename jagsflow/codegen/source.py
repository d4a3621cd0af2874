"""A formula's model as the source of a program: its nodes under the user's names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from jagsflow.bugs.program import Pointwise, Program, Source, State
from jagsflow.codegen.nodes import monitored_nodes
from jagsflow.core.arrays import Floats, distinct_rows
from jagsflow.core.chains import Posterior, Variable
from jagsflow.core.errors import ModelError
from jagsflow.jags.library import JagsError
from jagsflow.laplace.modes import Modes, find_modes
from jagsflow.model.correlation import Correlation, Model
from jagsflow.model.draws import blocks
from jagsflow.model.specification import Specification


class WrittenSource(Source):
    """Of BUGS that jagsflow wrote. `_nodes` and `_coords` are by the posterior's variables."""

    is_ours = True
    tuner: Callable[[Posterior], Program | None] | None = None

    def __init__(self, model: Model) -> None:
        self.model, self._nodes = model, monitored_nodes(model.parameters)
        reported, effects = model.parameters.reported, model.parameters.blocks
        self.size = model.parameters.size + sum(block.size for block in effects)
        self._coords = {v.name: {v.dimension: v.labels} for v in reported if v.labels}
        taken = {"chain", "draw", "term", *self._nodes, *(each.dimension for each in reported)}
        for block in effects:
            dimension = block.group.name + "_level" * (block.group.name in taken)
            levels = {dimension: block.group.levels}
            self._coords |= {f"{name}_effect": levels for name in block.names}

    @cached_property
    def modes(self) -> Modes:
        """The same for a loaded fit as for a new one."""
        return find_modes(self.model)

    def log_prior(self, posterior: Posterior, states: Sequence[State]) -> dict[str, Floats]:
        parameters = self.model.parameters
        terms = parameters.log_priors(parameters.theta_of(posterior), self.model.stated)
        return {name: values.reshape(len(states), -1) for name, values in terms.items()}

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(self._nodes.values())

    def collect(self, traces: Mapping[str, Floats]) -> Posterior:
        posterior = {}
        for name, node in self._nodes.items():
            values, coords = traces[node].T, self._coords.get(name, {})
            posterior[name] = Variable(values if coords else values[..., 0], coords)
        return posterior

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except JagsError as error:
            raise ModelError(
                "JAGS cannot compute this model's probabilities where its posterior lies. That "
                "happens when a spread can shrink to 0, or limits lie far out in a tail. Use a "
                "family with longer tails, such as negbinomial, fewer terms, or firmer priors."
            ) from error

    def retuned(self, pilot: Posterior) -> Program | None:
        return self.tuner(pilot) if self.tuner else None


class FormulaSource(WrittenSource):
    def __init__(self, spec: Specification) -> None:
        super().__init__(spec)
        self.spec = spec


class CorrelationSource(WrittenSource):
    def __init__(self, correlation: Correlation) -> None:
        super().__init__(correlation)
        self.correlation = correlation

    def log_likelihood(self, posterior: Posterior, states: Sequence[State]) -> Pointwise:
        """Of all of a row's variables together."""
        found, theta = self.correlation, self.model.parameters.theta_of(posterior)
        first, kinds = distinct_rows(found.bounds.table)

        def terms(rows: np.ndarray) -> Floats:
            logs = found.joint.conditional(theta, own := found.bounds[rows]).log_likelihood()
            return (logs + found.joint.log_jacobian(own)).T

        return Pointwise(found.index[found.kept], kinds, map(terms, blocks(first, len(theta))))

    def observed(self) -> tuple[Mapping[str, Floats], Mapping[str, Floats]]:
        """The observed and the constant data, for ArviZ."""
        each = zip(self.correlation.joint.stems, self.correlation.values.values(), strict=True)
        ends = {f"{stem}_{end}": getattr(v, end) for stem, v in each for end in ("lower", "upper")}
        return ends, {"row": self.correlation.kept}
