"""The sampling options, checked."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from jagsflow.core.checks import whole_number
from jagsflow.core.errors import ModelError

MAX_CHAINS = 256  # each is a copy of the model in memory
MAX_ITERATIONS = 100_000  # in each chain, before a run gives up converging
_LEAST = {"burnin": 0, "adapt": 0, "seed": 0}


@dataclass(frozen=True)
class Settings:
    """Counts are for each chain. None leaves the choice to the runner."""

    seed: int
    chains: int = 4
    draws: int | None = None
    burnin: int | None = None
    adapt: int | None = None
    thin: int = 1
    max_iterations: int = MAX_ITERATIONS
    cores: int | None = None
    progress: bool | None = None

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Settings":
        """From those of a call's arguments that are fields. A missing seed is drawn."""
        options = {field.name: arguments.get(field.name) for field in fields(cls)}
        given = {
            name: bool(value)
            if name == "progress"
            else whole_number(name, value, _LEAST.get(name, 1))
            for name, value in options.items()
            if value is not None
        }
        if given.get("chains", 1) > MAX_CHAINS:
            raise ModelError(f"The limit is {MAX_CHAINS} chains. Run fewer, longer ones.")
        chosen: dict[str, Any] = {"seed": secrets.randbits(31)} | given
        return cls(**chosen)
