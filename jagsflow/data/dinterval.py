"""Bounds as the data and initial values of JAGS's `dinterval`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.checks import whole_number


class Dinterval:
    """The data for `indicator[i] ~ dinterval(x[i], limit[i])`, and starts for the censored `x`.

    NaN stands for NA. `window` holds the two ends of the range that each row starts in.
    """

    def __init__(
        self, lower: Floats, upper: Floats, names: Sequence[str], support: tuple[float, float]
    ) -> None:
        """`names` are the value's, the indicator's and the limit's."""
        cells = np.where(lower == upper, lower, np.nan), *_code_rows(lower, upper)
        self.data: dict[str, Any] = {"N": len(lower)} | dict(zip(names, cells, strict=True))
        # An unmeasured row starts in the part of its interval that is nearest the bulk of the data.
        centre, spread = _centre_and_spread(lower, upper)
        low, high = np.maximum(lower, support[0]), np.minimum(upper, support[1])
        anchor = np.where(lower == upper, np.nan, np.clip(centre, low, high))
        reach = np.maximum(spread, np.abs(anchor) * 1e-9)  # never lost to rounding
        self.name = names[0]
        self.window = np.maximum(low, anchor - reach), np.minimum(high, anchor + reach)

    def start(self, rng: np.random.Generator) -> dict[str, Floats]:
        """One chain's initial values: inside the bounds, and NaN on measured rows."""
        low, high = self.window
        share = rng.uniform(0.1, 0.9, len(low))
        inside = np.minimum(low * (1 - share) + high * share, np.nextafter(high, -np.inf))
        return {self.name: np.maximum(inside, np.nextafter(low, np.inf))}

    def inits(self, chains: int = 4, seed: int | None = None) -> list[dict[str, Floats]]:
        """Initial values for each chain, all different."""
        streams = np.random.default_rng(seed).spawn(whole_number("chains", chains))
        return [self.start(rng) for rng in streams]


def _code_rows(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Each row's code, NaN if it is missing, and its finite cut point or pair of them."""
    has_lower, has_upper, exact = np.isfinite(lower), np.isfinite(upper), lower == upper
    known = np.where(has_upper, upper, np.where(has_lower, lower, 0.0))
    left, right = has_upper & ~has_lower, has_lower & ~has_upper
    if (between := has_lower & has_upper & ~exact).any():
        # Only a true bound decides the code, so any finite number will do for the other cut.
        margin = np.maximum(np.abs(known) / 2, _centre_and_spread(lower, upper)[1])
        first = np.select([left, between], [upper, lower], known - margin)
        second = np.select([right, between], [lower, upper], known + margin)
        cuts = np.column_stack([first, second])
        codes = 1.0 - left + right
    else:
        cuts = np.where(left | right, known, _nearest_limits(known, upper[left], lower[right]))
        codes = np.where(exact, known > cuts, right).astype(float)
    return np.where(has_lower | has_upper, codes, np.nan), cuts


def _nearest_limits(values: Floats, detection: Floats, follow_up: Floats) -> Floats:
    """Limits for measured rows. Any would do; these read as a person would have written them."""
    if len(detection):
        limits = np.unique(detection)
        return limits[np.maximum(np.searchsorted(limits, values) - 1, 0)]
    limits = np.unique(np.append(follow_up, values.max(initial=-np.inf)))
    return limits[np.searchsorted(limits, values)]


def _centre_and_spread(lower: Floats, upper: Floats) -> tuple[float, float]:
    """The median of the finite bounds and their typical distance from it, in the data's units."""
    bounds = np.concatenate([lower, upper])
    bounds = bounds[np.isfinite(bounds)]
    if not len(bounds):
        return 0.0, 1.0
    centre = float(np.median(bounds))
    distances = np.abs(bounds[bounds != centre] - centre)
    return centre, float(np.median(distances)) if len(distances) else abs(centre) / 2 or 1.0
