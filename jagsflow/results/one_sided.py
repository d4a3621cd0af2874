"""Bounds for factor levels whose rows are all censored on the same side.

The likelihood of such a level is flat as the level drifts away from its limits, so the posterior
spreads over all that the prior allows. Even its 95% point then moves with the prior's width, and
flatters the level. The bound here is the classical one instead: the point at which seeing every
row censored has probability 5%.
"""

from dataclasses import replace

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.model.identifiability import OneSided
from jagsflow.model.likelihood import log_likelihood
from jagsflow.model.specification import Specification
from jagsflow.results.draws import Draws
from jagsflow.results.subsets import take_rows

_BLOCK_VALUES = 2_000_000


def drift(spec: Specification, level: OneSided) -> Floats:
    """The change of coefficients that takes this level alone one unit away from its limits."""
    x = spec.design.matrices.x
    return np.linalg.lstsq(x, np.isin(np.arange(len(x)), level.rows) * _away(level))[0]


def at_the_edge(draws: Draws) -> Draws:
    """Draws in which each such level is moved to where its likelihood equals a uniform number.

    Their quantiles are therefore confidence bounds, with the other parameters' doubt included.
    """
    spec, rng = draws.spec, np.random.default_rng(0)
    most = np.clip(_BLOCK_VALUES // max(len(level.rows) for level in spec.one_sided), 200, 4000)
    draws = draws[:: -(-len(draws) // most)]
    for level in spec.one_sided:
        steps = _steps_to_edge(draws, level, rng)
        draws = replace(draws, beta=draws.beta + steps[:, None] * drift(spec, level))
    return draws


def _steps_to_edge(draws: Draws, level: OneSided, rng: np.random.Generator) -> Floats:
    from scipy.optimize.elementwise import bracket_root, find_root

    spec, response = draws.spec, draws.spec.response[level.rows]
    eta = draws.eta(take_rows(spec.design.matrices, level.rows), rng)
    chance = (rng.permutation(len(draws)) + 0.5) / len(draws)

    def surplus(steps: Floats, draw: np.ndarray) -> Floats:
        moved = eta[draw] + _away(level) * steps[..., None]
        terms = log_likelihood(spec.family, response, moved, draws.spread[draw])
        return np.exp(terms.sum(axis=-1)) - chance[draw]

    each, unit = (np.arange(len(draws)),), draws.spread[:, 0]
    bracket = bracket_root(surplus, -unit, unit, args=each).bracket
    return find_root(surplus, bracket, args=each, tolerances={"fatol": 1e-7}).x


def _away(level: OneSided) -> float:
    return -1.0 if level.below else 1.0
