"""What a user wants to know of a fit."""

from dataclasses import dataclass
from typing import Any

from jagsflow.posterior.table import LEVEL
from jagsflow.results.estimates import PERCENTILES


@dataclass(frozen=True)
class Question:
    """The fields are the arguments of `Fit.estimates`."""

    threshold: float | str | None = None
    percentiles: Any = PERCENTILES
    level: float = LEVEL
