"""A formula's model as the source of a program: its nodes under the user's names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from jagsflow.bugs.program import Pointwise, Program, Source, State
from jagsflow.codegen.nodes import monitored_nodes
from jagsflow.core.arrays import Floats
from jagsflow.core.chains import Posterior, Variable
from jagsflow.core.errors import ModelError
from jagsflow.jags.library import JagsError
from jagsflow.laplace.modes import Modes, find_modes
from jagsflow.model.draws import Draws
from jagsflow.model.specification import Specification


class WrittenSource(Source):
    """Of BUGS that jagsflow wrote. `_nodes` and `_coords` are by the posterior's variables."""

    is_ours = True
    tuner: Callable[[Posterior], Program | None] | None = None
    _nodes: dict[str, str]
    _coords: dict[str, Any]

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
        self.spec, self._nodes = spec, monitored_nodes(spec.layout)
        effects = sum(len(group.levels) * len(group.slopes) for group in spec.layout.groups)
        for each in spec.layout.predictor_effects:
            effects += len(spec.layout.groups[each.grouping].levels) * len(each.terms)
        self.size = spec.layout.size + effects
        self._coords = self._labels()

    def log_likelihood(self, posterior: Posterior, states: Sequence[State]) -> Pointwise:
        labels = self.spec.index[self.spec.kept]
        return Pointwise(labels, *Draws.of(self.spec, posterior).log_likelihood())

    def log_prior(self, posterior: Posterior, states: Sequence[State]) -> dict[str, Floats]:
        terms = Draws.of(self.spec, posterior).log_priors()
        return {name: values.reshape(len(states), -1) for name, values in terms.items()}

    @cached_property
    def modes(self) -> Modes:
        """The same for a loaded fit as for a new one."""
        return find_modes(self.spec)

    def _labels(self) -> dict[str, Any]:
        layout = self.spec.layout
        coords = {
            each.name: {each.dimension: each.labels} for each in layout.reported if each.labels
        }
        taken = {
            "chain",
            "draw",
            "term",
            *self._nodes,
            *(each.dimension for each in layout.reported),
        }
        more = {each.grouping: each.terms for each in layout.predictor_effects}
        for k, group in enumerate(layout.groups):
            dimension = f"{group.name}_level" if group.name in taken else group.name
            terms = [*group.terms, *more.get(k, ())]
            coords |= {f"{term}_effect": {dimension: group.levels} for term in terms}
        return coords
