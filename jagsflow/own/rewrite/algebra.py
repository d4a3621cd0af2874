"""Terms as sums of products, with the data gathered into each product's coefficient.

A sum over rows then needs each distinct product only once, which is what makes sufficient
statistics. Interval arithmetic proves what a step needs, such as that a factor is positive.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jagsflow.bugs.distributions import DISTRIBUTIONS
from jagsflow.bugs.functions import FUNCTIONS
from jagsflow.core.arrays import Floats
from jagsflow.own.graph.terms import Apply, Constant, Selection, Term, added, apply, take
from jagsflow.own.rewrite.inline import compact, row_count

POWERS = ("^", "**", "pow")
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
            return _of_product(*ranges)
        case "/", [_, (c, d)] if (c >= 0).all():
            return _of_product(ranges[0], (1 / d, 1 / np.abs(c)))
        case "^" | "**" | "pow", [(a, _), (c, d)] if ((a >= 0) | ((c == d) & (c % 2 == 0))).all():
            return 0, np.inf
        case "ifelse", [_, (a, b), (c, d)]:
            return np.minimum(a, c), np.maximum(b, d)
        case name, [(a, b)] if name in _RISING:
            return np.fmax(call.function(a), 0 if name == "sqrt" else -np.inf), call.function(b)
        case name, _ if name in _UNIT | _NEVER_NEGATIVE:
            return 0, 1 if name in _UNIT else np.inf
    return -np.inf, np.inf


def _of_product(first: Range, second: Range) -> Range:
    corners: Any = np.broadcast_arrays(*(FUNCTIONS["*"](a, b) for a in first for b in second))
    return np.min(corners, axis=0), np.max(corners, axis=0)


@dataclass(frozen=True, eq=False)
class Monomial:
    """The `coefficient` has a value for each row, or one for all."""

    coefficient: Floats
    factors: tuple[Term, ...] = ()

    @property
    def scalars(self) -> tuple[Term, ...]:
        """The factors that are the same in every row."""
        return tuple(each for each in self.factors if row_count(each) == 1)

    @property
    def vectors(self) -> tuple[Term, ...]:
        """The factors that differ from row to row."""
        return tuple(each for each in self.factors if row_count(each) > 1)

    def times(self, other: "Monomial") -> "Monomial":
        """Their product."""
        factors = self.factors + other.factors
        calls = (each for each in factors if isinstance(each, Apply))
        powers = [each for each in calls if each.name == "exp" and row_count(each) > 1]
        if len(powers) > 1:  # one exponential a row, in place of several
            exponent = added([each.arguments[0] for each in powers])
            factors = (*(each for each in factors if each not in powers), apply("exp", exponent))
        return Monomial(self.coefficient * other.coefficient, factors)

    def take(self, rows: np.ndarray) -> "Monomial":
        """Only those rows, in which some factors may turn out to be scalars."""
        factors = tuple(compact(each.take(rows)) for each in self.factors)
        return Monomial(take(self.coefficient, rows), factors)


def expand(term: Term, ranges: Ranges) -> list[Monomial]:
    """Rows where a coefficient is 0 are taken to add nothing, as in x * log(p) at 0."""
    if isinstance(term, Constant):
        return [Monomial(term.values)] if term.values.any() else []
    match term:
        case Apply("+", arguments=(a, b)):
            return expand(a, ranges) + expand(b, ranges)
        case Apply("-", arguments=(*first, b)):
            return [m for a in first for m in expand(a, ranges)] + _scaled(-1, expand(b, ranges))
        case Apply("*", arguments=(a, b)):
            return _product(a, b, ranges)
        case Apply("/", arguments=(a, Constant(divisor))):
            return _scaled(1 / divisor, expand(a, ranges))
        case Apply("/", arguments=(a, b)) if a.reads or (a.value(None) != 1).any():
            return _product(a, apply("/", Constant(np.ones(1)), b), ranges)
        case Apply("/", arguments=(_, Apply("exp", arguments=(a,)))):
            return _atom(apply("exp", apply("-", a)))
        case Apply(name, arguments=(base, power)) if name in POWERS and _is_exponential(base):
            return _atom(apply("exp", apply("*", power, apply("log", base))))
        case Apply("log", arguments=(a,)):
            return _logarithm(a, ranges)
    return _atom(term)


def _product(a: Term, b: Term, ranges: Ranges) -> list[Monomial]:
    first, second = expand(a, ranges), expand(b, ranges)
    if len(first) > 1 and len(second) > 1:
        if row_count(a) > 1 and row_count(b) > 1:
            return [Monomial(np.ones(1), (a, b))]
        first, second = (_atom(a), second) if row_count(a) == 1 else (first, _atom(b))
    return [one.times(other) for one in first for other in second]


def _logarithm(term: Term, ranges: Ranges) -> list[Monomial]:
    match term:
        case Apply("exp", arguments=(a,)):
            return expand(a, ranges)
        case Apply(">" | ">=", arguments=(a, b)) if ranges.at_least(a, b):
            return []
        case Apply("*" | "/", arguments=(a, b)) if all(_is_positive(x, ranges) for x in (a, b)):
            sign = "+" if term.name == "*" else "-"
            return expand(apply(sign, apply("log", a), apply("log", b)), ranges)
        case Apply(name, arguments=(base, power)) if name in POWERS and _is_positive(base, ranges):
            return _product(power, apply("log", base), ranges)
    return _atom(apply("log", term))


def _is_positive(term: Term, ranges: Ranges) -> bool:
    """But for values of no probability. A constant must be, or its log would spoil a sum."""
    if isinstance(term, Constant):
        return bool((term.values > 0).all())
    return ranges.never_negative(term)


def _is_exponential(base: Term) -> bool:
    if isinstance(base, Constant):
        return bool((base.values > 0).all())
    return isinstance(base, Apply) and base.name == "exp"


def _atom(term: Term) -> list[Monomial]:
    return [Monomial(np.ones(1), (term,))]


def _scaled(by: Floats | float, monomials: list[Monomial]) -> list[Monomial]:
    return [Monomial(by * each.coefficient, each.factors) for each in monomials]
