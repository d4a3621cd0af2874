"""Initial values that JAGS accepts, for a program that jagsflow wrote."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from jagsflow.bugs.program import Program, State
from jagsflow.jags.engine import Engine
from jagsflow.jags.library import JagsError
from jagsflow.sampling.settings import Settings

_TRIES = 32


def with_accepted_starts(program: Program, settings: Settings) -> Program | None:
    """NumPy works in logs, so it can pick a start at which JAGS's probabilities underflow."""
    accepted: list[State] = []
    for values in program.inits(_TRIES, settings.seed):
        engine = Engine(program.code, program.data, 1, program.modules)
        with suppress(JagsError):
            engine.initialize([values])
            accepted.append(values)
        if len(accepted) == settings.chains:
            break
    return replace(program, start=partial(_in_turn, accepted)) if accepted else None


def _in_turn(starts: list[State], chain: int, rng: np.random.Generator) -> State:
    return starts[chain % len(starts)]
