"""A bend in the map from z, for the logs of a flexible baseline's slopes.

The likelihood is nearly normal in the slopes themselves, and neighbours are correlated, so in their
logs its ridges curve. The block update then takes three tries for a draw. Here a change u that is
linear in z becomes

    change in the log slope = m (asinh(b + c u) - asinh(b)),    c = sqrt(1 + b^2) / m

It is u near 0. Over the bulk, a power of the slope is linear in u, and yet no slope reaches 0.
"""

from dataclasses import dataclass

import numpy as np

from jagsflow.bugs.builder import Builder
from jagsflow.core.arrays import Floats

_M, _B = 1.5, 3.0  # the power is 0.6, down to a fifteenth of the slope at the mode
_C, _ORIGIN = float(np.hypot(1, _B) / _M), float(np.arcsinh(_B))


@dataclass(frozen=True, eq=False)
class Bend:
    """Of the hyperparameters that are marked in `bent`. Arrays have a column for each of all."""

    bent: np.ndarray

    def applied(self, u: Floats) -> Floats:
        return np.where(self.bent, _M * (np.arcsinh(_B + _C * u) - _ORIGIN), u)

    def undone(self, change: Floats) -> Floats:
        return np.where(self.bent, (np.sinh(change * self.bent / _M + _ORIGIN) - _B) / _C, change)

    def log_jacobian(self, change: Floats) -> Floats:
        return np.log(_M * _C / np.cosh(change[:, self.bent] / _M + _ORIGIN)).sum(axis=1)

    def write(self, bugs: Builder, u: str) -> list[str]:
        """Define `change` from this text. Return the terms of the log Jacobian."""
        if not self.bent.any():
            bugs.add(f"change <- {u}")
            return []
        bent, u = bugs.given("is_bent", self.bent), bugs.define("unbent", u)
        bugs.add(f"angle <- arcsinh({_B} + {_C} * {bent} * {u})")
        bugs.add(f"change <- ifelse({bent}, {_M} * (angle - {_ORIGIN}), {u})")
        return ["(-sum(log(cosh(angle))))"]
