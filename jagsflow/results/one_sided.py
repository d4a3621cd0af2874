"""Bounds for rows that are all censored on the same side: a factor's level, or all the data.

Their likelihood is flat as they move away from their limits, so the posterior spreads over all
that the prior allows. Even its 95% point then moves with the prior's width, and flatters them. The
bound here is the classical one instead: the point at which seeing every row censored has
probability 5%.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import Note
from jagsflow.core.quadrature import GOLDEN
from jagsflow.core.roots import increasing_roots
from jagsflow.model.draws import Draws
from jagsflow.model.identifiability import OneSided
from jagsflow.model.specification import Specification

_BLOCK_VALUES = 2_000_000  # rows times draws, held at once
_EDGE_DRAWS = 200, 4000  # the fewest and the most: being evenly spread, few are needed
_STRATA = (np.arange(40) + 0.5) / 40  # of a user's prior on the spread
_GRID = 400  # chances, about 0.06 apart in log odds
_LOG_ODDS = 13  # at the grid's ends: a chance of 1 in 400,000
_SPREADS = np.array([1e-3, 0.25, 0.5, 1])  # of the widest
_FARTHEST = 40  # in spreads


def direction(spec: Specification, level: OneSided) -> Floats:
    """The change of coefficients that takes this level alone one unit away from its limits."""
    x = spec.design.matrices.x
    return np.linalg.lstsq(x, np.isin(np.arange(len(x)), level.rows) * _away(level))[0]


def edges(draws: Draws) -> list[Draws]:
    """Draws in which such rows are moved to where their likelihood equals a uniform number.

    Their quantiles are therefore confidence bounds, with the other parameters' doubt included.
    Where nothing is known of the spread there is a set for each of several, the widest last.
    """
    spec = draws.spec
    if not spec.one_sided:
        return []
    if spec.all_censored:
        return [_all_censored(draws, spreads) for spreads in _spreads(draws)]
    most = np.clip(_BLOCK_VALUES // max(len(level.rows) for level in spec.one_sided), *_EDGE_DRAWS)
    draws = draws.thinned(int(most))
    # In order of the spread, an evenly spread sequence of chances leaves little simulation error.
    draws = draws[np.argsort(draws.theta[:, spec.layout.scales or [0]][:, 0])]
    for k, level in enumerate(spec.one_sided):
        chance = (np.arange(len(draws)) * GOLDEN * (k + 1) + 0.5 / len(draws)) % 1
        draws = _moved(draws, level, chance)
    return [draws]


def explanation(spec: Specification) -> list[Note]:
    """What a table with such bounds must say of them."""
    if not spec.one_sided:
        return []
    who = "With all rows censored there is" if spec.all_censored else "A wholly censored level has"
    text = (
        f"{who} no estimate. Its bound is the point at which seeing every row censored becomes "
        "unlikely, so it does not rest on the location's prior."
    )
    if spec.all_censored and _spread_unknown(spec):
        widest = "an sd as large as those rows' largest limit"
        if spec.family.support.floor == 0:
            widest = "a size of 0.16" if spec.family.support.discrete else "an sd of logs of 2.5"
        text += f" It holds for any spread up to {widest}."
    return [Note(text, "bound")]


def _spread_unknown(spec: Specification) -> bool:
    return bool(spec.layout.scales) and spec.stated[spec.layout.scales[0]].prior.default


def _widest(spec: Specification) -> float:
    if spec.family.support.floor == 0:
        return 1.25 * spec.family.widest_spread  # at which the sd of a log value is 2.5
    bounds = np.abs([spec.response.lower, spec.response.upper])
    return float(bounds[np.isfinite(bounds)].max()) or 1.0


def _spreads(draws: Draws) -> list[Floats]:
    """Sets of log spreads. A user's prior gives one to average over."""
    spec = draws.spec
    if _spread_unknown(spec):
        return list(np.log(_widest(spec) * _SPREADS[:, None]))
    if not spec.layout.scales:
        return [np.zeros(1)]
    return [np.quantile(draws.theta[:, spec.layout.scales[0]], _STRATA)]


def _all_censored(draws: Draws, log_spreads: Floats) -> Draws:
    """For each spread, a grid of chances, each weighted by the range that it stands for."""
    spec, (level,) = draws.spec, draws.spec.one_sided
    odds = np.linspace(-_LOG_ODDS, _LOG_ODDS, _GRID // int(np.sqrt(len(log_spreads))))
    chance = np.tile(expit(odds), len(log_spreads))
    theta = np.tile(np.median(draws.theta, axis=0), (len(chance), 1))
    theta[:, spec.layout.scales] = log_spreads.repeat(len(odds))[:, None]
    weights = chance * (1 - chance)
    return _moved(Draws(spec, theta, [], weights / weights.sum()), level, chance)


def _moved(draws: Draws, level: OneSided, chance: Floats) -> Draws:
    """With the level where, in each draw, its likelihood equals `chance`."""
    spec, (first, kinds) = draws.spec, draws.spec.distinct_rows
    counts = np.bincount(kinds[level.rows], spec.weights[level.rows], len(first))
    rows, counts = first[counts > 0], counts[counts > 0]
    seen, p = spec.observations[rows], draws.values(spec.layout.rows[rows])
    limits = spec.family.support.to_predictor(seen.upper if level.below else seen.lower)

    def surplus(steps: Floats, draw: np.ndarray) -> Floats:
        own = {role: value[draw] for role, value in p.items()}
        own["eta"] = own["eta"] + _away(level) * steps[:, None]
        total = seen.log_likelihood(own) @ counts
        return logit(np.nan_to_num(np.exp(total)).clip(1e-300, 1 - 1e-16)) - logit(chance[draw])

    gaps = np.nan_to_num(_away(level) * (limits - p["eta"]), posinf=0, neginf=0)
    unit = np.broadcast_to(p.get("spread", 1), gaps.shape).max(axis=1)
    reach = _FARTHEST * np.maximum(unit, not spec.family.scaled)
    # True zeros can explain such rows at any height, and then there is no root.
    found = increasing_roots(surplus, gaps.max(axis=1), unit / 2)
    steps = found.clip(gaps.min(axis=1) - reach, gaps.max(axis=1) + reach)
    change = np.pad(direction(spec, level), (0, draws.theta.shape[1] - spec.layout.width))
    return replace(draws, theta=draws.theta + np.outer(steps, change))


def _away(level: OneSided) -> float:
    return -1.0 if level.below else 1.0
