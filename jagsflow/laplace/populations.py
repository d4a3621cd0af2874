"""components="auto": a cheap guess at the evidence for a second population, before it is fitted.

If one population suits them, the rows' normal scores under that fit are standard normal, whatever
the family, the terms and the truncation. The guess is the Bayes factor for two normal populations
of those scores against one. It averages over a lattice of the prior of the high one's share, gap
and spread, and at each point fits the main one's mean and sd by Fisher's scoring. Scores are put in
bins, so its cost does not grow with the rows.
"""

from functools import cache
from typing import cast

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from jagsflow.core.arrays import Floats
from jagsflow.core.quadrature import PLASTIC
from jagsflow.families import high
from jagsflow.laplace.approximation import Approximation
from jagsflow.laplace.modes import Modes
from jagsflow.model.priors import Prior, StatedPrior
from jagsflow.model.specification import Specification

LOG_PRIOR_ODDS = np.log(0.2)
# Lognormal data reach these log odds 1 time in 50, and pay for a second fit only then. It is
# Occam's window (Madigan and Raftery 1994, JASA 89:1535).
WORTH_A_FIT = LOG_PRIOR_ODDS + np.log(4)
_POINTS = 89  # a Fibonacci number, which spreads best
_LARGEST_SHARE = 0.85
_BIN, _NARROW = 0.2, 0.002  # widths
_FARTHEST, _OPEN = 7, 1000  # a score whose probability a double still holds, and one for no bound
_LEAST_CHANCE, _STEEPEST = 1e-100, 50  # of a row that a point cannot explain
_CHANCE_GAIN = 2  # in log-likelihood, from fitting those two to scores that are standard
_STEPS, _LONGEST_STEP = 3, 0.7  # in the mean and the log sd


def guessed_odds(mode: Approximation) -> float:
    """The log odds of two. Hazard ratios and users' priors speak of one, so they allow no more."""
    spec = mode.density.spec
    assert spec
    if spec.layout.series:  # a long high stretch would pass for a population
        return -np.inf
    spans = [spec.layout.coefficients.get(role, slice(0)) for role in ("eta", "spread")]
    is_stated = any(not each.prior.default for span in spans for each in spec.stated[span])
    has_long_tail = spec.family.name == "student" or spec.family.support.discrete
    # Two populations would then fit every row.
    is_coarse = len(mode.density.rows) <= spec.parameters.size + len(high.ROLES)
    if spec.of_times or spec.all_censored or is_stated or has_long_tail or is_coarse:
        return -np.inf
    return LOG_PRIOR_ODDS + _log_bayes_factor(mode)


def laplace_odds(one: Modes, two: Modes) -> float:
    """The log odds again, by Laplace's method, once both models' modes are known."""
    each = ([mode.log_mass + mode.narrowness for mode in own.each] for own in (one, two))
    masses = [*map(np.logaddexp.reduce, each)]
    extra = extra_priors(cast(Specification, two.each[0].density.spec))
    constant = sum(np.log(2 * np.pi) / 2 - each.log_mass for each in extra.values())
    return float(LOG_PRIOR_ODDS + masses[1] - masses[0] + constant)


def extra_priors(spec: Specification) -> dict[int, StatedPrior]:
    """Those of the high population, by their places in theta."""
    places = (span.start for role, span in spec.layout.coefficients.items() if role in high.ROLES)
    return {place: spec.stated[place] for place in places}


def _log_bayes_factor(mode: Approximation) -> float:
    ends, counts = _binned_scores(mode)
    log_weights, share, gap, spread = _lattice(int(counts.sum()))
    # With one population, the scores' mean and variance are about 0 and 1. Two begin with the same.
    sd = (1 + share * ((1 - share) * gap**2 + spread**2 - 1)) ** -0.5
    mean = -share * gap * sd
    side, heights = np.where(ends.sum(axis=0) < 0, 1, -1), []  # the nearer tail is precise
    for _ in range(_STEPS):
        main = (ends[:, None] - mean) / sd
        other = (main - gap) / spread
        below = side * ((1 - share) * ndtr(side * main) + share * ndtr(side * other))
        density = (1 - share) * np.exp(-(main**2) / 2) + share / spread * np.exp(-(other**2) / 2)
        chance, *slopes = (upper - lower for lower, upper in (below, density, density * main))
        chance = np.maximum(chance, _LEAST_CHANCE)
        heights.append(np.log(chance) @ counts)
        scores = -np.stack(slopes, axis=1) / (np.sqrt(2 * np.pi) * chance[:, None])
        scores = scores.clip(-_STEEPEST, _STEEPEST)
        gradient, information = scores @ counts, scores * counts @ scores.mT + np.eye(2)
        step = np.linalg.solve(information, gradient[..., None])
        step /= np.maximum(abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
        mean, sd = mean + sd * step[:, 0], sd * np.exp(step[:, 1])
    best = np.max(heights, axis=0)
    # Scores that are normal, but far from standard, speak against the family's one population too.
    one = min(best[0], heights[0][0] + _CHANCE_GAIN)
    return float(np.logaddexp.reduce(best[1:] + log_weights) - one)


def _binned_scores(mode: Approximation) -> tuple[Floats, Floats]:
    """Each bin's mean lower and upper score, and its count. A measured value is a narrow bin."""
    rows = mode.calibrated.rows
    assert rows.seen
    shares = rows.seen.shares_below(mode.values_at_a_draw)
    lower, upper = ndtri(shares).clip(-_FARTHEST, _FARTHEST)
    upper = np.maximum(upper, lower + _NARROW)
    lower[shares[0] == 0], upper[rows.seen.upper == np.inf] = -_OPEN, _OPEN
    kind = np.unique(lower // _BIN + 1j * (upper // _BIN), return_inverse=True)[1]
    counts, *sums = (np.bincount(kind, rows.count * each) for each in (1, lower, upper))
    return np.array(sums) / counts, counts


@cache
def _lattice(rows: int) -> tuple[Floats, Floats, Floats, Floats]:
    """The points' log weights, and their columns of parameters, after a row for one population."""
    steps = np.arange(_POINTS) + 0.5
    first, last = logit([min(0.3 / rows, 0.01), _LARGEST_SHARE])
    odds = first + (last - first) * steps / _POINTS
    logs = Prior("dt", high.SHARE_T).log_kernel(expit(odds)) + high.SHARE.link.log_slope(odds)
    laws = zip([high.LOG_GAP, high.LOG_SPREAD], PLASTIC, strict=True)
    gap, spread = (np.exp(mean + ndtri(steps * k % 1) / tau**0.5) for (mean, tau), k in laws)
    share, gap, spread = np.column_stack([[0, 0, 1], [expit(odds), gap, spread]])[..., None]
    return logs - np.logaddexp.reduce(logs), share, gap, spread
