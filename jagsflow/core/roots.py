"""Roots of many increasing functions at once.

SciPy's solvers need a bracket, which for a mixture costs more than its root, and take longer to
load than a small model takes to fit.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats

_MOST_STEPS = 200  # enough to go as far as a root may be, and to bisect the last step
_FARTHEST = 1e18  # in scales from the start, past which a root counts as infinite
_SECANT_STEPS = 8  # a smooth function is solved by then; any other is bisected every other step
_LOG_MANY = 9  # of a count so large that being 1 out is no matter
_LOG_LARGEST = 300  # of a count that is not taken as infinite
_GROWTH = 4  # the most by which a step may exceed the last, until the root is bracketed
_CLOSE = 1e-6  # in scales, and in the function's own units


@np.errstate(all="ignore")
def increasing_roots(
    function: Callable[[Floats, np.ndarray], Floats],
    start: Floats,
    scale: Any,
    counts: bool = False,
) -> Floats:
    """The secant method, kept inside the bracket that it has found so far (Dekker 1969).

    Args:
        function: Takes points, and the places in `start` of the problems that they belong to.
        start: A guess at each root.
        scale: About the change in a point that changes its function by 1.
        counts: Whether to find the least count at which the function is not negative. The search,
            with its `start` and `scale`, is then on log(1 + count).

    Returns:
        The roots: infinite where a function never changes sign, and NaN where it is undefined.
    """
    found, places, onward = np.empty(len(start)), np.arange(len(start)), start
    low, high, last_x, last_y = np.full((4, len(start)), [[-np.inf], [np.inf], [np.nan], [np.nan]])
    scale = np.broadcast_to(scale, start.shape)
    for step in range(_MOST_STEPS):
        x = onward
        if counts:
            x = np.log1p(np.clip(_count(onward), _count(low) + 1, _count(high) - 1))
        y = function(_count(x) if counts else x, places)
        (low, high), toward = np.where(y < 0, [x, high], [low, x]), np.where(y < 0, 1, -1)
        secant = -y * ((x - last_x) / (y - last_y) if step else scale)
        reach = _GROWTH * np.fmax(abs(x - last_x), scale)
        onward = x + toward * np.where(secant * toward >= 0, np.minimum(abs(secant), reach), reach)
        trusted = (low <= onward) & (onward <= high) & (step < _SECANT_STEPS or step % 2 == 0)
        onward = np.where(trusted | np.isinf(high - low), onward, low / 2 + high / 2)
        # The secant's error is about the product of its last two.
        earlier = np.fmax(abs(last_y), abs(y) ** 0.5)
        near = trusted & (abs(y) * np.fmin(earlier, 1) < _CLOSE)
        if counts:
            near = (near & (x > _LOG_MANY)) | (_count(high) - _count(low) <= 1)
            root = _count(np.where(x > _LOG_MANY, onward, high))
        lost = abs(x - start[places]) > _FARTHEST * scale
        lost |= counts & (low >= _LOG_LARGEST)
        ends = [np.nan, toward * np.inf]
        found[places] = np.select([np.isnan(y), lost], ends, root if counts else onward)
        if not (left := ~(near | lost | np.isnan(y) | (high - low < _CLOSE * scale))).any():
            break
        state = places, onward, x, y, low, high, scale
        places, onward, last_x, last_y, low, high, scale = (each[left] for each in state)
    return found


def _count(log: Floats) -> Floats:
    return np.round(np.expm1(np.minimum(log, _LOG_LARGEST + 1)))
