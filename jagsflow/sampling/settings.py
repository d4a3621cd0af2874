"""The sampling options, checked."""

import secrets
from dataclasses import dataclass, fields
from typing import Any

from jagsflow.core.checks import whole_number
from jagsflow.core.errors import ModelError, suggest

MAX_CHAINS = 256
_LEAST = {"burnin": 0, "adapt": 0, "seed": 0}
_ELSEWHERE = {"by": "Use fit_each.", "threshold": "Give it to the fit's estimates or report."}


@dataclass(frozen=True)
class Settings:
    """Counts are for each chain. None leaves the choice to the runner."""

    seed: int
    chains: int = 4
    draws: int | None = None
    burnin: int | None = None
    adapt: int | None = None
    thin: int = 1
    max_iterations: int = 100_000
    cores: int | None = None
    progress: bool | None = None

    @classmethod
    def of(cls, **options: Any) -> "Settings":
        """Without a seed, one is drawn and recorded, so that every run can be repeated."""
        known = [field.name for field in fields(cls)]
        for name in options.keys() - known:
            remedy = _ELSEWHERE.get(name) or suggest(name, known)
            raise ModelError(f"There is no option {name!r}. {remedy}")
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
