"""What every kind of term supplies. Priors, summaries and saved fits need nothing more."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

from jagsflow.core.arrays import Floats
from jagsflow.model.priors import StatedPrior
from jagsflow.model.reported import Reported

# An equation is a linear predictor of a location: the response's, or a censored variable's from 1.
RESPONSE = 0
# The sds of the default priors, in `Scales.unit`. They are wide enough to decide nothing.
LOCATION_WIDTH, SLOPE_WIDTH = 10, 5


@dataclass(frozen=True, eq=False)
class Scales:
    """Of one equation's data. Default priors follow them, so that units change no conclusion."""

    centre: float
    unit: float  # a generous size for their scatter
    noise: float  # a guess at the spread
    ceiling: float  # of the spread
    columns: Floats  # the sd of each predictor, given the others
    spread_shown: bool = True  # whether they rule out a spread of 0
    floor: float = 0  # of the spread

    @classmethod
    def of_real_values(cls, centre: float, scatter: float, noise: float, columns: Floats) -> Self:
        """Unlike logs, these have no natural unit, so their scatter alone must serve."""
        return cls(centre, 3 * scatter, noise, 10 * scatter, columns)


class Term(ABC):
    """Some of a model's parameters. `axes` is the identity matrix of the whole of theta."""

    @abstractmethod
    def reported(self, axes: Floats) -> list[Reported]:
        """Its variables, under the names that users see."""

    @abstractmethod
    def default_priors(self, axes: Floats, scales: Mapping[int, Scales]) -> Iterator[StatedPrior]:
        """One for each element of those in turn. `scales` are by equation."""
