"""Checks on the plain arguments of a call."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from numbers import Real
from typing import Any, cast

from jagsflow.core.errors import ModelError, suggest


def whole_number(name: str, value: object, least: int = 1, most: float = float("inf")) -> int:
    """A count, which may be written as a float such as 1e4."""
    number: Any = value if isinstance(value, Real) and not isinstance(value, bool) else least - 1
    if number % 1 == 0 and least <= number <= most:
        return int(number)
    span = f"of at least {least}" if most == float("inf") else f"from {least} to {most:,}"
    raise ModelError(f"{name} must be a whole number {span}, not {value!r}.")


def known_options[F: Callable[..., Any]](**remedies: str) -> Callable[[F], F]:
    """Refuse a keyword that the function lacks with the nearest that it has, or with a remedy."""

    def decorate(function: F) -> F:
        known = signature(function).parameters

        @wraps(function)
        def checked(*arguments: Any, **options: Any) -> Any:
            for name in options.keys() - known:
                remedy = remedies.get(name) or suggest(name, known)
                raise ModelError(f"There is no option {name!r}. {remedy}")
            return function(*arguments, **options)

        return cast(F, checked)

    return decorate
