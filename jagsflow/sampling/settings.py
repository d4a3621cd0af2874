"""The sampling options, checked."""

import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jagsflow.core.errors import ModelError, whole_number
from jagsflow.core.options import SamplingOptions, picked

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

    @property
    def most_draws(self) -> int:
        """That a run may take."""
        return self.draws or max(1, self.max_iterations // self.thin)

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Settings":
        """From those of a call's arguments that are fields. A missing seed is drawn."""
        given: dict[str, Any] = {"seed": secrets.randbits(31)}
        for name, value in picked(SamplingOptions, arguments).items():
            least = _LEAST.get(name, 1)
            given[name] = bool(value) if name == "progress" else whole_number(name, value, least)
        if given.get("chains", 1) > MAX_CHAINS:
            raise ModelError(f"The limit is {MAX_CHAINS} chains. Run fewer, longer ones.")
        return cls(**given)


def usable_cores() -> int:
    """Those that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
