"""What a family declares: its parameters, its support, its NumPy functions and its BUGS text."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import ndtri_exp

from jagsflow.core.arrays import Floats
from jagsflow.core.roots import increasing_roots
from jagsflow.families.links import IDENTITY, LOG, Link, Support
from jagsflow.families.spline import Spline

type Values = dict[str, Floats]  # by role: the linear predictor "eta", then "spread" and others
type Curve = Callable[[Floats, Values], Floats]  # of a value, given the parameters


@dataclass(frozen=True)
class Parameter:
    """The family's functions know it by its `role`, and users by its `name`.

    Under its name, `link(value)` is `power` times its linear predictor, plus `on_spread` times
    the spread's. `prior` is the default's BUGS text, unless that follows the data's scale.
    With `in_spreads`, that is the prior of exp(predictor) / spread. A search for the mode begins
    with the predictor at `start`, in the same terms.
    """

    role: str
    name: str
    link: Link = LOG
    power: float = 1
    on_spread: float = 0
    prior: str | None = None
    start: float = 0
    in_spreads: bool = False

    def value(self, predictor: Floats) -> Floats:
        """What the family's functions take."""
        return predictor if self.role == "eta" else self.link.inverse(predictor)


MU = Parameter("eta", "mu", IDENTITY)
SIGMA = Parameter("spread", "sigma")
SCALE = Parameter("eta", "scale")
SHAPE = Parameter("spread", "shape", power=-1)


class Term(NamedTuple):
    """A row's part in the likelihood, in BUGS: a probability, or else minus its log.

    The text takes each parameter's role in braces. `{t}` is the row's bound less eta, over the
    spread if the family is `scaled`, and an interval runs from `{t}` to `{upper}`. For counts they
    are the bounds themselves. JAGS's `exp` takes no vectors, so write `pow(e, ...)`.
    """

    text: str
    is_probability: bool = True

    @property
    def probability(self) -> str:
        return self.text if self.is_probability else f"pow(1 / e, {self.text})"


@dataclass(frozen=True)
class Marginal:
    """The family in the marginal form. No cost, which is minus a log, may be negative.

    A measured row costs `exact` plus `normaliser`, and with `less_t` less its residual, which
    is cheaper summed apart. `pooling` names the sufficient statistics. `by_count` is a part of a
    count's cost that eta leaves alone. It is worked out once for each value, for `exact` to take.
    """

    exact: str
    left: Term
    right: Term
    interval: Term
    normaliser: str = "log({spread})"
    less_t: bool = False
    by_count: str = ""
    work: float = 1  # of a censored row in JAGS, beside a normal one's
    pooling: Literal["squares", "sums", None] = None
    # The residuals whose tails hold exp(-450). Further out, a tail's shape is settled: a row that
    # shares an end with its truncation window has a probability that no longer changes.
    far_residuals: tuple[str, str] | None = None


class DintervalLaw(NamedTuple):
    """The family in the dinterval form. The text takes `{eta}` and the parameters' names."""

    text: str
    on_logs: bool = False
    modules: tuple[str, ...] = ()
    most_eta: float = np.inf  # in spreads, past which JAGS overflows
    eta: str = "mu"  # without predictors, from the parameters' names


class Family(ABC):
    """A distribution of the response. Values are on the support's working scale throughout."""

    name: str
    support: Support
    parameters: tuple[Parameter, ...]  # the location first
    marginal: Marginal
    regression: DintervalLaw
    alone: DintervalLaw  # without predictors
    location_first = True  # in the summary
    scaled = True  # a value is eta plus the spread times a residual
    normal = False  # on the working scale, so that normal group effects add to the spread
    log_concave = True  # whether the density is, in eta
    components = 1  # its populations
    has_cure = False
    has_law = True  # whether JAGS has a distribution for it
    baseline: Spline | None = None  # of the values, which eta shifts in place of them
    widest_spread = 2.0  # at which the sd of a log value is 2

    @abstractmethod
    def logpdf(self, y: Floats, p: Values) -> Floats: ...

    @abstractmethod
    def logcdf(self, y: Floats, p: Values) -> Floats: ...

    @abstractmethod
    def logsf(self, y: Floats, p: Values) -> Floats: ...

    @abstractmethod
    def quantile(self, share: Floats | float, p: Values) -> Floats: ...

    def term(self, kind: str, upper: Floats) -> Term:
        """For rows of this kind of censoring, which have these `upper` bounds."""
        return Term(self.marginal.exact, False) if kind == "exact" else getattr(self.marginal, kind)

    def cost(
        self, kind: str, upper: Floats, values: dict[str, str], counts: str | None, by_logs: bool
    ) -> str:
        """Of some rows of one kind together. One log of their product is faster, if it is safe."""
        term, total = self.term(kind, upper), f"inprod({counts}, " if counts else "sum("
        text = term.text.format(**values)
        if term.is_probability:
            return f"-{total}log({text}))" if counts or by_logs else f"-log(prod({text}))"
        less_t = kind == "exact" and self.marginal.less_t
        return f"{total}{text})" + f" - {total}{values['t']})" * less_t

    def mean(self, p: Values) -> Floats:
        """In the data's units."""
        return self.support.link.inverse(p["eta"])

    def populations(self, p: Values) -> list[tuple[Floats, Values]]:
        """Each one's share, and its parameters in the family of one population."""
        return [(np.ones(()), p)]

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        """A random value for each eta. A family whose quantiles are slow has its own way."""
        return self.quantile(rng.random(p["eta"].shape), p)

    def log_hazard_ratio(self, change: Floats, p: Values) -> Floats | None:
        """What a change in eta does to the hazard, if that is the same at all times."""
        return None

    @property
    def spread(self) -> Parameter | None:
        return next((each for each in self.parameters if each.role == "spread"), None)

    @property
    def base(self) -> "Family":
        """The family of the values that are neither true zeros nor cured."""
        return self

    def around(self, base: "Family") -> "Family":
        """Another family, with any share of true zeros or of the cured that this one has."""
        return base

    @property
    def main(self) -> "Family":
        """The same with one population."""
        return self

    def unit(self, p: Values) -> Floats:
        """A change in eta that matters to one row."""
        spread = p.get("spread", np.ones(()))
        return spread if self.scaled else np.minimum(spread, 1)

    def residual(self, y: Floats, p: Values) -> Floats:
        """A value less eta, over the spread if there is one."""
        return (y - p["eta"]) / p.get("spread", 1.0)

    def score(self, y: Floats, p: Values) -> Floats:
        """The normal quantile of the CDF, which is nearly straight, and so quick to invert."""
        return ndtri_exp(np.minimum(self.logcdf(y, p), -1e-17))

    def solved(self, curve: Curve, target: Any, start: Floats, p: Values) -> Floats:
        """Where a rising `curve`, with a slope of about 1 a `unit`, reaches the `target`."""
        start, target, unit, *cells = np.broadcast_arrays(start, target, self.unit(p), *p.values())
        flat = {role: each.ravel() for role, each in zip(p, cells, strict=True)}

        def surplus(y: Floats, places: np.ndarray) -> Floats:
            return curve(y, {k: each[places] for k, each in flat.items()}) - target.flat[places]

        found = increasing_roots(surplus, start.ravel(), unit.ravel(), self.support.discrete)
        return np.where(np.isinf(target), target, found.reshape(start.shape))


class Wrapper(Family):
    """An `inner` family with `more` parameters, and otherwise with its names and its traits."""

    log_concave = False

    def __init__(self, inner: Family, *more: Parameter) -> None:
        self.inner, self.parameters = inner, (*inner.parameters, *more)
        self.name, self.support, self.scaled = inner.name, inner.support, inner.scaled
        self.location_first, self.widest_spread = inner.location_first, inner.widest_spread
        self.alone, self.regression, self.marginal = inner.alone, inner.regression, inner.marginal
        self.components, self.baseline = inner.components, inner.baseline

    def unit(self, p: Values) -> Floats:
        return self.inner.unit(p)
