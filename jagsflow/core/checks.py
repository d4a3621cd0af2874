"""Checks on the plain arguments of a call."""

from numbers import Real
from typing import Any

from jagsflow.core.errors import ModelError


def whole_number(name: str, value: object, least: int = 1, most: float = float("inf")) -> int:
    """A count, which may be written as a float such as 1e4."""
    number: Any = value if isinstance(value, Real) and not isinstance(value, bool) else least - 1
    if number % 1 == 0 and least <= number <= most:
        return int(number)
    span = f"of at least {least}" if most == float("inf") else f"from {least} to {most:,}"
    raise ModelError(f"{name} must be a whole number {span}, not {value!r}.")
