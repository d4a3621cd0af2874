"""What can be proved of a term's values by interval arithmetic, such as that they are positive."""

from typing import Any

import numpy as np

from jagsflow.bugs.distributions import DISTRIBUTIONS
from jagsflow.bugs.functions import FUNCTIONS
from jagsflow.core.arrays import Floats
from jagsflow.own.graph.terms import Apply, Constant, Selection, Term

type Range = tuple[Floats, Floats]

_RISING = {"exp", "ilogit", "phi", "icloglog", "sqrt", "log"}
_COMPARISONS = {"<", "<=", ">", ">=", "==", "!=", "&&", "||", "step", "equals"}
_UNIT = _COMPARISONS | {f"p{name[1:]}" for name in DISTRIBUTIONS}
_NEVER_NEGATIVE = {"abs", *DISTRIBUTIONS}


class Ranges:
    """`lower` and `upper` bound every cell."""

    def __init__(self, lower: Floats, upper: Floats) -> None:
        self._lower, self._upper = lower, upper

    def never_negative(self, term: Term) -> bool:
        """Whether that is sure in every row."""
        return bool((self.of(term)[0] >= 0).all())

    def at_least(self, term: Term, other: Term) -> bool:
        """Whether the term is sure to be at least the other, in every row."""
        return bool((self.of(term)[0] >= self.of(other)[1]).all())

    def of(self, term: Term) -> Range:
        """For each row, the least and the greatest value that is not NaN."""
        match term:
            case Constant(values):
                return values, values
            case Selection(cells):
                return self._lower[cells], self._upper[cells]
            case Apply(elementwise=True):
                low, high = _of_call(term, [self.of(argument) for argument in term.arguments])
                return np.fmax(np.atleast_1d(low), -np.inf), np.fmin(np.atleast_1d(high), np.inf)
        return np.array([-np.inf]), np.array([np.inf])


def _of_call(call: Apply, ranges: list[Range]) -> tuple[Floats | float, Floats | float]:
    match call.name, ranges:
        case "+", [(a, b), (c, d)]:
            return a + c, b + d
        case "-", [(a, b), (c, d)]:
            return a - d, b - c
        case "-", [(a, b)]:
            return -b, -a
        case "*", _:
            return _product(*ranges)
        case "/", [_, (c, d)] if (c >= 0).all():
            return _product(ranges[0], (1 / d, 1 / np.abs(c)))
        case "^" | "**" | "pow", [(a, _), (c, d)] if ((a >= 0) | ((c == d) & (c % 2 == 0))).all():
            return 0, np.inf
        case "ifelse", [_, (a, b), (c, d)]:
            return np.minimum(a, c), np.maximum(b, d)
        case name, [(a, b)] if name in _RISING:
            return np.fmax(call.function(a), 0 if name == "sqrt" else -np.inf), call.function(b)
        case name, _ if name in _UNIT | _NEVER_NEGATIVE:
            return 0, 1 if name in _UNIT else np.inf
    return -np.inf, np.inf


def _product(first: Range, second: Range) -> Range:
    corners: Any = np.broadcast_arrays(*(FUNCTIONS["*"](a, b) for a in first for b in second))
    return np.min(corners, axis=0), np.max(corners, axis=0)
