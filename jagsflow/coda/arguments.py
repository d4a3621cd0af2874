"""Arguments as R users write them."""

from collections.abc import Iterable
from functools import partial

from jagsflow.core import errors
from jagsflow.core.errors import ModelError

whole_number = partial(errors.whole_number, most=2**31 - 1)  # as R's integers hold


def strings(name: str, value: object) -> list[str]:
    """One string or several, as R's character vectors are."""
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not items or not all(isinstance(item, str) for item in items):
        raise ModelError(f"{name} must be a string or a list of strings, not {value!r}.")
    return [str(item) for item in items]


def run_length(n_iter: object, thin: object) -> tuple[int, int]:
    """`n_iter` and `thin`. As in rjags, the iterations that would keep no draw are not run."""
    thin = whole_number("thin", thin)
    n_iter = whole_number("n_iter", n_iter, least=thin)
    return n_iter - n_iter % thin, thin
