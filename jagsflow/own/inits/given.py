"""A user's initial values: one set a chain, completed, and never giving two chains one stream."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats, to_floats
from jagsflow.core.errors import ModelError, count
from jagsflow.jags.engine import accepts
from jagsflow.own.graph.graph import Graph
from jagsflow.own.inits.draw import InitialValues, given_state
from jagsflow.own.parsed import OwnModel

_SEEDS = (".RNG.seed", ".RNG.state")
GENERATOR_KEYS = (".RNG.name", *_SEEDS)


@dataclass(frozen=True, eq=False)
class OwnStart:
    """The `start` of a user's model. A rewritten one starts from its `states` in turn."""

    model: OwnModel
    given: Sequence[Mapping[str, Any]]
    states: Sequence[Mapping[str, Any]] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnStart, (self.model, self.given, self.states)

    @property
    def distinct_sets(self) -> int:
        """How many chains it takes to use all the values given."""
        return len(self.given) if any(map(node_values, self.given)) else 1

    def pilot_seed(self, seed: int | None) -> int:
        """From the chains' own seeds if all have them, so that those alone repeat a run."""
        streams = [_stream(each) for each in self.given]
        return int(np.random.default_rng(streams[0] if all(streams) else seed).integers(2**31))

    def __call__(self, chain: int, rng: np.random.Generator) -> dict[str, Any]:
        given = self.given[chain % len(self.given)]
        generator = {key: given[key] for key in GENERATOR_KEYS if key in given}
        if stream := _stream(given):
            rng = np.random.default_rng([chain, *stream])  # so that .RNG.seed alone fixes the draws
            earlier = (self.given[other % len(self.given)] for other in range(chain))
            name = given.get(".RNG.name")
            if any((each.get(".RNG.name"), _stream(each)) == (name, stream) for each in earlier):
                generator.pop(".RNG.state", None)
                generator[".RNG.seed"] = int(rng.integers(2**31))
        if self.states:
            return {**self.states[chain % len(self.states)], **generator}
        values = node_values(given)
        return (self._starts.complete(values, rng) if self._starts else values) | generator

    @cached_property
    def _starts(self) -> InitialValues | None:
        is_accepted = partial(accepts, self.model.code, self.model.data, ())
        return InitialValues(self.model.factors, is_accepted) if self.model.factors else None


def inits_by_chain(inits: Any, chains: int, option: str = "chains") -> list[dict[str, Any]]:
    """From None, one dict, a list of them, or a function that may take `chain`, counted from 1."""
    if callable(inits):
        numbered = "chain" in inspect.signature(inits).parameters
        inits = [inits(chain=chain + 1) if numbered else inits() for chain in range(chains)]
    elif inits is None or isinstance(inits, Mapping):
        inits = [inits or {}] * chains
    if not isinstance(inits, list | tuple) or not all(isinstance(one, Mapping) for one in inits):
        raise ModelError(
            "inits must be a dict of initial values, a list with one dict a chain, "
            "or a function that returns a dict."
        )
    if len(inits) != chains:
        raise ModelError(
            f"inits has {count(len(inits), 'set')} of values for {count(chains, 'chain')}. "
            f"Give one a chain, or pass {option}={len(inits)}."
        )
    return [dict(one) for one in inits]


def node_values(given: Mapping[str, Any]) -> dict[str, Floats]:
    """A chain's initial values as arrays, without its generator."""
    return {name: to_floats(name, given[name]) for name in given if name not in GENERATOR_KEYS}


def graph_state(graph: Graph, inits: Mapping[str, Any]) -> Floats:
    """The value of each cell, as far as the data and the initial values settle it."""
    state = np.fmax(graph.values, given_state(graph, node_values(inits))[0])
    graph.evaluate(state)
    return state


def _stream(given: Mapping[str, Any]) -> list[int]:
    numbers = [n for key in _SEEDS if key in given for n in to_floats(key, given[key]).flat]
    if not np.isfinite(numbers).all():
        raise ModelError(".RNG.seed and .RNG.state must be whole numbers, with no NA.")
    return [int(number) % 2**32 for number in numbers]
