"""rjags's three ways to give initial values, as one dict a chain with a generator of its own."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from jagsflow.coda.arguments import whole_number
from jagsflow.core.arrays import to_floats
from jagsflow.core.errors import ModelError, listing, suggest, warn
from jagsflow.jags.engine import Values
from jagsflow.own.inits.given import inits_by_chain

type Inits = Values | Sequence[Values] | Callable[..., Values] | None

NAME, SEED, STATE = ".RNG.name", ".RNG.seed", ".RNG.state"
_KINDS = "Wichmann-Hill", "Marsaglia-Multicarry", "Super-Duper", "Mersenne-Twister"
GENERATORS = tuple(f"base::{name}" for name in _KINDS)


def for_each_chain(inits: Inits, chains: int) -> list[dict[str, Any]]:
    """Expand one dict, a list of dicts, or a function that may take `chain`, counted from 1."""
    return [_converted(values) for values in inits_by_chain(inits, chains, "n_chains")]


def ready_to_start(inits: list[dict[str, Any]], variables: Collection[str]) -> list[dict[str, Any]]:
    """Without the names that the model lacks, and with a seed of its own for each chain.

    JAGS seeds from the clock, which gives chains and forked processes the same numbers.
    """
    known = [*variables, NAME, SEED, STATE]
    for name in dict.fromkeys(name for values in inits for name in values if name not in known):
        warn(f'Unused initial value for "{name}". {suggest(name, known)}')
    seeded: list[dict[str, Any]] = []
    copies, coupled = [], []
    for chain, given in enumerate(inits):
        values = {name: value for name, value in given.items() if name in known}
        values.setdefault(NAME, GENERATORS[chain % len(GENERATORS)])
        if SEED not in values and STATE not in values:
            values[SEED] = _seed(None)
        elif any(_agree(values, other, {*values, *other}) for other in seeded):
            stream = np.ravel(values.pop(STATE, values.get(SEED))) % 2**32
            values[SEED] = _seed([chain, *map(int, stream)])
            copies.append(chain + 1)
        elif any(_agree(values, other, (NAME, SEED, STATE)) for other in seeded):
            coupled.append(chain + 1)
        seeded.append(values)
    remedy = f"Give each chain its own {SEED}."
    if copies:
        warn(
            f"The same seed and initial values would make identical chains, so chain "
            f"{listing(copies)} got a different seed and will not match rjags. {remedy}"
        )
    if coupled:
        warn(
            f"Chain {listing(coupled)} has the generator and seed of an earlier chain. They can "
            f"become identical, which makes any convergence check pass. {remedy}"
        )
    return seeded


def _converted(given: Values) -> dict[str, Any]:
    values = {name: v if name == NAME else to_floats(name, v) for name, v in given.items()}
    if values.keys() & {NAME, SEED, STATE} and not isinstance(values.get(NAME), str):
        raise ModelError(
            f"A seed or a state needs the name of one generator in {NAME}. "
            f"Choose from: {listing(GENERATORS)}."
        )
    if SEED in values:
        values[SEED] = whole_number(SEED, values[SEED].squeeze().tolist(), 0, most=2**32 - 1)
    return values


def _agree(one: Values, other: Values, names: Collection[str]) -> bool:
    """Whether both have the same values, or none, under those names."""
    own = one.keys() & names
    are_same = (np.array_equal(one[name], other[name], equal_nan=name != NAME) for name in own)
    return own == other.keys() & names and all(are_same)


def _seed(entropy: Sequence[int] | None) -> int:
    return int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 1)
