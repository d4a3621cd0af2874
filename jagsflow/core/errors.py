"""What users are told: errors, warnings and notes, and the phrases that those share."""

import warnings
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import Any, Self


class JagsflowError(Exception):
    """Base of every error jagsflow raises. The message names the cause and the remedy."""


class DataError(JagsflowError, ValueError):
    """The data cannot be read, or cannot support the model."""


class ModelError(JagsflowError, ValueError):
    """The formula, priors, BUGS code or sampling options are at fault."""


class JagsflowWarning(UserWarning):
    """The run goes on, but something about it deserves a look."""


class ConvergenceWarning(JagsflowWarning):
    """The chains have not converged, so their summaries cannot be trusted."""


# Python shows a repeated warning once, but each unconverged fit must speak.
warnings.filterwarnings("always", category=ConvergenceWarning, append=True)


class Note(str):
    """How the data were read, or how to read a table. `kind` names it for code that asks.

    It prints, compares and joins as the text that it is.
    """

    kind: str

    def __new__(cls, text: str, kind: str = "") -> Self:
        note = super().__new__(cls, text)
        note.kind = kind
        return note


class Caution(Note):
    """A reason to doubt the answer."""


def warn(message: str, category: type[JagsflowWarning] = JagsflowWarning) -> None:
    """Warn at the user's own line of code."""
    warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parent.parent),))


def whole_number(name: str, value: Any, least: int = 1, most: float = float("inf")) -> int:
    """An argument that is a count, which may be written as a float such as 1e4."""
    if is_number(value) and value % 1 == 0 and least <= value <= most:
        return int(value)
    span = f"of at least {least}" if most == float("inf") else f"from {least} to {most:,}"
    raise ModelError(f"{name} must be a whole number {span}, not {value!r}.")


def listing(items: Collection[object], most: int = 8) -> str:
    """'a, b, c', cut short as 'a, b and 12 more'."""
    shown = ", ".join(str(item) for item in islice(items, most))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def name_rows(labels: Collection[object]) -> str:
    """'row 3' or 'rows 3, 5, 7'."""
    return f"{'row' if len(labels) == 1 else 'rows'} {listing(labels)}"


def count(number: int, noun: str) -> str:
    """'1 limit' or '9,691 rows'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def check_choice(kind: str, name: Any, choices: Collection[Any]) -> None:
    """Refuse a name that is not among the choices, and offer the nearest."""
    if name not in [*choices]:
        raise ModelError(f"There is no {kind} {name!r}. {suggest(str(name), choices)}")


def is_number(value: object) -> bool:
    """True and False are not."""
    return isinstance(value, Real) and not isinstance(value, bool)


def suggest(name: str, choices: Iterable[object]) -> str:
    """A sentence offering the choices nearest to a misspelt name, or else all of them."""
    names = [str(choice) for choice in choices]
    close = get_close_matches(name.lower(), [known.lower() for known in names])
    if near := [repr(known) for known in names if known.lower() in close]:
        return f"Did you mean {' or '.join(near)}?"
    return f"Choose from: {listing(names, 20)}."
