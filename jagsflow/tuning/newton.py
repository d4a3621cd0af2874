"""Newton's method with a line search, for a density whose derivatives are given.

`optimise` serves one that has none.
"""

from collections.abc import Callable

import numpy as np

from jagsflow.core.arrays import Floats

_MAX_STEPS = 200  # most climbs take under ten
_HALVINGS = 40  # after which a step is lost in rounding


@np.errstate(all="ignore")
def climb[T](
    height: Callable[[Floats], Floats],
    newton: Callable[[Floats], tuple[Floats, Floats, list[T]]],
    starts: Floats,
    tolerance: float,
) -> list[tuple[Floats, float, float, T]]:
    """Step uphill from each row of `starts`, until `newton` promises under `tolerance`.

    That gives each point's step, its promise and any findings. The results are each climb's end,
    its height, and the last promise and findings.
    """
    points, tops, active = starts.copy(), height(starts), np.arange(len(starts))
    last: dict[int, tuple[float, T]] = {}
    for steps_left in reversed(range(_MAX_STEPS)):
        steps, promises, found = newton(points[active])
        last |= zip(active, zip(promises, found, strict=True), strict=True)
        going = (promises > tolerance) & bool(steps_left)
        active = low = active[going]
        steps, promises = steps[going], promises[going]
        for _ in range(_HALVINGS):
            if not (promises > tolerance).any():  # a step gains no more than it promises
                break
            rose = (heights := height(trials := points[low] + steps)) > tops[low]
            points[low[rose]], tops[low[rose]] = trials[rose], heights[rose]
            low, steps, promises = low[~rose], steps[~rose] / 2, promises[~rose] / 2
        if not len(active := np.setdiff1d(active, low) if len(low) else active):
            break
    return [(points[k], tops[k], *last[k]) for k in range(len(starts))]


def positive_inverse(bends: Floats) -> Floats:
    """Each one's inverse, made positive definite where the surface is not concave, or NaN."""
    usable = np.isfinite(bends).all(axis=(-2, -1), keepdims=True)
    bends = np.where(usable, bends, 0)
    scale = np.sqrt(abs(bends.diagonal(0, -2, -1)))[..., None] + 1e-150
    values, vectors = np.linalg.eigh(bends / scale / scale.mT)
    vectors = vectors / scale
    inverses = vectors / np.maximum(abs(values), 1e-12)[..., None, :] @ vectors.mT
    return np.where(usable, inverses, np.nan)
