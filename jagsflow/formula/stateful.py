"""formulaic's transforms that remember the fitted data: center, scale, poly and bs."""

from typing import Any

import numpy as np

from jagsflow.core import limits
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError
from jagsflow.core.weights import Weights, weighted_mean, weighted_quantile

type State = dict[str, Any]


def transform(
    name: str, state: State, weights: Weights, /, x: Any, *arguments: Any, **named: Any
) -> np.ndarray:
    """The first call fills `state`, as the copies of the weighted rows would."""
    from formulaic.transforms import TRANSFORMS

    if name in {"poly", "bs"}:
        arguments = tuple(map(_size, arguments))
        named = {key: _size(v) if key in {"df", "degree"} else v for key, v in named.items()}
        sizes = *arguments, named.get("df", 0), named.get("degree", 0)
        limits.check_design(len(x), max(0, *sizes))
    if any(key.startswith("_") for key in named):
        raise TypeError("an argument's name cannot start with _")
    x = np.asarray(x * 1.0)
    is_bounded = name == "bs" and state and "extrapolation" not in named
    if is_bounded and (x.min() < state["lower_bound"] or x.max() > state["upper_bound"]):
        raise DataError("bs() ends with the fitted values. To go past them, fit s() instead.")
    if not state and weights.max() > 1:  # formulaic knows no weights, so its state is corrected
        TRANSFORMS[name](x, *arguments, _state=state, **named)
        STATEFUL[name](state, x, weights, *arguments, **named)
    values = TRANSFORMS[name](x, *arguments, _state=state, **named)
    return np.column_stack([*values.values()]) if isinstance(values, dict) else np.asarray(values)


def _size(value: Any) -> int:
    if np.ndim(value) or value % 1:
        raise ValueError("it takes one column, and a whole number as its size")
    return int(value)


def _center(state: State, x: Floats, weights: Weights) -> None:
    state["center"] = weighted_mean(x, weights)


def _scale(
    state: State, x: Floats, weights: Weights, center: Any = True, scale: Any = True, ddof: Any = 1
) -> None:
    if center is True:
        _center(state, x, weights)
    if scale is True:
        gaps = x if center is False else x - state["center"]
        state["scale"] = np.sqrt(weights @ gaps**2 / (weights.sum() - ddof))


def _poly(state: State, x: Floats, weights: Weights, degree: int = 1, raw: Any = False) -> None:
    """The three-term recurrence of orthogonal polynomials."""
    before, values = np.zeros(len(x)), np.ones(len(x))
    for k in range(0 if raw else degree + 1):
        norm = state["norms2"][k] = weights @ values**2
        shift = state["alpha"][k] = weights @ (x * values**2) / norm
        ratio = norm / state["norms2"].get(k - 1, 1)
        before, values = values, (x - shift) * values - ratio * before


def _bs(state: State, x: Floats, weights: Weights, df: Any = None, *_: Any, **named: Any) -> None:
    """With `df`, the inner knots are quantiles."""
    if df:
        knots, ends = state["knots"], named.get("degree", 3) + 1
        inside = (x >= knots[0]) & (x <= knots[-1]) | (named.get("extrapolation") == "extend")
        shares = np.linspace(0, 1, len(knots) - 2 * ends + 2)[1:-1]
        knots[ends:-ends] = weighted_quantile(x[inside], weights[inside], shares)


STATEFUL: dict[str, Any] = {"center": _center, "scale": _scale, "poly": _poly, "bs": _bs}
