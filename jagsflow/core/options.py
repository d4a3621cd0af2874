"""The keyword options that several calls share, each declared once for type checkers.

Their defaults are those of the classes that hold them: `Request`, `Settings` and `Question`.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from inspect import signature
from typing import Any, Literal, TypedDict, cast, get_args

from jagsflow.core.errors import ModelError, suggest

type Limit = float | str | None
type Numbers = float | Sequence[float]


class ModelOptions(TypedDict, total=False):
    """What a formula's model has beside its family and priors. See `jagsflow.fit`."""

    spread: str
    zeros: bool | str
    cure: bool | str
    weights: str | None
    truncated: tuple[Limit, Limit] | None
    pool: bool
    components: Literal["auto", 1, 2]
    smooth: Literal["auto", False]
    serial: str | Literal[False]


class SamplingOptions(TypedDict, total=False):
    """How the chains run. See `jagsflow.fit`."""

    seed: int | None
    chains: int
    draws: int | None
    burnin: int | None
    adapt: int | None
    thin: int
    max_iterations: int
    cores: int | None
    progress: bool | None


class ReportOptions(TypedDict, total=False):
    """What to report, but for the limits, of which a batch has one a group. See `Fit.report`."""

    at: Any
    percentiles: Numbers
    level: float
    contrasts: str | None
    quantity: str
    future: int | None
    retest: str | None
    times: Numbers | None
    horizon: float | None
    competing: str | int | Sequence[str | int] | None
    measure: Literal["hazard"] | None
    sensitivity: bool
    dic: bool


class FitOptions(ModelOptions, SamplingOptions, total=False):
    """The keywords of `jagsflow.fit`."""


class BatchOptions(FitOptions, ReportOptions, total=False):
    """The keywords that `jagsflow.fit_each` shares with `fit` and `Fit.report`."""


def picked[T](kind: type[T], options: Mapping[str, Any]) -> T:
    """Those of `options` that are of this kind. None stands for the default."""
    return cast(T, {k: options[k] for k in kind.__annotations__ if options.get(k) is not None})


def known_options[F: Callable[..., Any]](*holders: Any, **remedies: str) -> Callable[[F], F]:
    """Spell out a function's `**options: Unpack[...]` for `help`, with the `holders`' defaults.

    Any other keyword is refused, with its remedy or else with the nearest that there is.
    """

    def decorate(function: F) -> F:
        *known, rest = signature(function).parameters.values()
        held = {name: p for each in holders for name, p in signature(each).parameters.items()}
        for name, kind in get_args(rest.annotation)[0].__annotations__.items():
            default = None if held[name].default is rest.empty else held[name].default
            keyword = held[name].replace(kind=rest.KEYWORD_ONLY, default=default, annotation=kind)
            known.append(keyword)
        whole = signature(function).replace(parameters=known)

        @wraps(function)
        def checked(*arguments: Any, **options: Any) -> Any:
            for name in options.keys() - whole.parameters:
                remedy = remedies.get(name) or suggest(name, whole.parameters)
                raise ModelError(f"There is no option {name!r}. {remedy}")
            return function(*arguments, **options)

        vars(checked)["__signature__"] = whole
        return cast(F, checked)

    return decorate
