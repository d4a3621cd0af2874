"""The normal distribution between two bounds, however far out in a tail they lie."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from jagsflow.core.arrays import Floats
from jagsflow.families.tails import log_difference

LOG_ROOT_2_PI = np.log(2 * np.pi) / 2
_FAR = 1e4  # sds


def moments(lower: Floats, upper: Floats, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance."""
    with np.errstate(all="ignore"):
        low, high, sign = _standardised(lower, upper, mean, sd)
        mass = log_difference(log_ndtr(high), log_ndtr(low)) + LOG_ROOT_2_PI
        low, high = np.maximum(low, -1e100), np.minimum(high, 1e100)
        first, last = np.exp(-low * low / 2 - mass), np.exp(-high * high / 2 - mass)
        # Differences lose their digits in a narrow interval or a far tail, where bounds are near.
        reach = 1 / np.maximum(-high, 1)
        shift = np.clip(np.fmax(first - last, low), np.minimum(high, 0) - reach, high)
        most = np.minimum((high - low) ** 2 / 12, reach**2)
        variance = np.fmin(np.fmax(1 + low * first - high * last - shift**2, most / 10), most)
    return mean + sign * sd * shift, sd * sd * variance


def log_mass(lower: Floats, upper: Floats, mean: Floats, sd: Floats) -> Floats:
    """The log probability of lying between the bounds."""
    low, high, _ = _standardised(lower, upper, mean, sd)
    return log_difference(log_ndtr(high), log_ndtr(low))


def quantile(
    share: Floats, lower: Floats, upper: Floats, mean: Floats, sd: Floats
) -> tuple[Floats, Floats]:
    """The values, and their log densities."""
    low, high, sign = _standardised(lower, upper, mean, sd)
    start, end = log_ndtr(low), log_ndtr(high)
    mass = log_difference(end, start)
    below = np.exp(start - end) + np.exp(mass - end) * np.where(sign > 0, share, 1 - share)
    score = ndtri_exp(end + np.log(np.minimum(below, 1 - 1e-16)))
    density = -score * score / 2 - (mass + LOG_ROOT_2_PI)
    # Far out, that difference is all rounding error, and the tail is exponential.
    if (is_far := high < -_FAR).any():
        density = np.where(is_far, np.log(below * np.maximum(-high, 1)) - (mass - end), density)
    return mean + sign * sd * score, density - np.log(sd)


def _standardised(
    lower: Floats, upper: Floats, mean: Floats, sd: Floats
) -> tuple[Floats, Floats, Floats]:
    """Mirrored, where the sign is -1, into the lower tail, which keeps its precision."""
    low, high = (lower - mean) / sd, (upper - mean) / sd
    mirrored = low > -high
    return np.where(mirrored, -high, low), np.where(mirrored, -low, high), 1 - 2.0 * mirrored
