"""What every kind of term supplies. Priors, summaries and saved fits need nothing more."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

from jagsflow.core.arrays import Floats
from jagsflow.families.links import Link
from jagsflow.model.covariance import Pairs
from jagsflow.model.priors import Prior, StatedPrior

# An equation is a linear predictor of a location: the response's, or a censored variable's from 1.
RESPONSE = 0
# The sds of the default priors, in `Scales.unit`. They are wide enough to decide nothing.
LOCATION_WIDTH, SLOPE_WIDTH = 10, 5

type Defaults = Iterator[Prior | StatedPrior]


@dataclass(frozen=True, eq=False)
class Reported:
    """A variable of the posterior, whose `link` is `weights @ theta`. A vector has `labels`.

    For the correlations of some `pairs`, that holds of the partial ones.
    """

    name: str
    link: Link
    weights: Floats  # (element, theta)
    labels: list[str] = field(default_factory=list)
    dimension: str = ""
    pairs: Pairs = field(default_factory=list)

    @property
    def elements(self) -> list[str]:
        return [f"{self.name}[{label}]" for label in self.labels] or [self.name]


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
    def default_priors(self, axes: Floats, scales: Mapping[int, Scales]) -> Defaults:
        """One for each element of those in turn. `scales` are by equation.

        A `Prior` is the element's own. A `StatedPrior` is that of some other quantity in its place.
        """
