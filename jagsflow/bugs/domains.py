"""The arguments for which JAGS refuses to start a node, with "Invalid parent values"."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jagsflow.bugs.distributions import DISTRIBUTIONS, NONNEGATIVE, POSITIVE, REAL, UNIT, Range
from jagsflow.bugs.multivariate import least_eigenvalue
from jagsflow.core.arrays import Floats


class Restriction(NamedTuple):
    """`margin` takes the arguments at `positions`, and is negative by as much as they are wrong."""

    positions: tuple[int, ...]
    margin: Callable[..., Floats]


def _within(domain: Range, position: int = 0) -> Restriction:
    return Restriction((position,), lambda x: np.fmin(x - domain[0], domain[1] - x))


def _positive_definite(position: int) -> Restriction:
    def margin(matrix: Floats) -> Floats:
        return (least_eigenvalue(matrix) if matrix.ndim == 3 else matrix) - POSITIVE[0]

    return Restriction((position,), margin)


def _power_margin(base: Floats, power: Floats) -> Floats:
    """A negative base needs a whole power, and 0 one that is not negative."""
    whole = (power == np.trunc(power)) & np.isfinite(power)
    return np.select([whole & (power >= 0), base == 0, whole], [0, power, np.abs(base)], base)


def _of_parameters(name: str, first: int = 0) -> list[Restriction]:
    """Those of a distribution, as arguments from the position `first` on."""
    law = DISTRIBUTIONS[name]
    places = tuple(range(first, first + len(law.domains)))
    found = [_within(domain, at) for at, domain in enumerate(law.domains, first) if domain != REAL]
    found += [Restriction(places, law.margin)] if law.margin else []
    return [*found, _positive_definite(first + 1)] if law.joint else found


OF_DISTRIBUTIONS = {name: _of_parameters(name) for name in DISTRIBUTIONS} | {
    "ddirch": [_within(NONNEGATIVE)],
    "dmulti": [_within(NONNEGATIVE)],
    "dwish": [_positive_definite(0), Restriction((0, 1), lambda scale, k: k - scale.shape[-1])],
}
OF_FUNCTIONS = {
    **{name: [_within(NONNEGATIVE)] for name in ("log", "sqrt")},
    **{name: [_within(UNIT)] for name in ("logit", "probit", "cloglog")},
    **{a + name: [_within((-1, 1))] for a in ("a", "arc") for name in ("sin", "cos", "tanh")},
    **{name: [_within((1, np.inf))] for name in ("acosh", "arccosh")},
    **{name: [Restriction((0, 1), _power_margin)] for name in ("^", "**", "pow")},
    **{name: [_positive_definite(0)] for name in ("inverse", "logdet")},
    "loggam": [_within(POSITIVE)],
    "logfact": [_within((np.nextafter(-1, 0), np.inf))],
    "/": [Restriction((1,), lambda divisor: np.abs(divisor) - POSITIVE[0])],
    "interp.lin": [Restriction((1,), lambda knots: np.diff(knots) - POSITIVE[0])],
    **{
        kind + name[1:]: _of_parameters(name, first=1)
        for name in DISTRIBUTIONS
        for kind in ("d", "p", "q", "logdensity.")
    },
}
