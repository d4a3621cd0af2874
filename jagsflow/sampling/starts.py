"""The sets of initial values to offer JAGS, one after another until it accepts one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from jagsflow.bugs.program import Program, Start, State
from jagsflow.jags.engine import accepts
from jagsflow.sampling.settings import Settings

_TRIES = 32  # each compiles the model, and if so many fail, more seldom help


def offers(program: Program, settings: Settings, states: Sequence[State] = ()) -> Iterator[Program]:
    """The program with each of these starts in turn.

    1. The `states` at which an earlier run ended, if any. A chain may end where an unmonitored node
       is invalid, but it may not start there.
    2. Its own, with the generators of any `states`, so that no random numbers repeat.
    3. If jagsflow wrote the model, those of many more that JAGS accepts singly. NumPy works in
       logs, so it can pick a start at which JAGS's probabilities underflow.
    """
    if states:
        yield starting_at(program, states)
        program = replace(program, start=partial(_continued, program.start, states))
    yield program
    tried = program.inits(_TRIES, settings.seed) if program.source.is_ours else []
    valid = filter(partial(accepts, program.code, program.data, program.modules), tried)
    if accepted := list(islice(valid, settings.chains)):
        start: Start = partial(_in_turn, accepted)
        yield replace(program, start=partial(_continued, start, states) if states else start)


def starting_at(program: Program, starts: Sequence[State]) -> Program:
    """With chains that take these initial values in turn."""
    return replace(program, start=partial(_in_turn, starts))


def _in_turn(starts: Sequence[State], chain: int, rng: np.random.Generator) -> State:
    return starts[chain % len(starts)]


def _continued(
    start: Start, states: Sequence[State], chain: int, rng: np.random.Generator
) -> State:
    values, state = start(chain, rng), _in_turn(states, chain, rng)
    nodes = {name: value for name, value in values.items() if not name.startswith(".RNG.")}
    return nodes | {name: value for name, value in state.items() if name.startswith(".RNG.")}
