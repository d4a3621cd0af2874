"""The Bayes factor for two populations against one, from the draws of both.

It is bridge sampling (Bennett 1976; Meng and Wong 1996, Statistica Sinica 6:831). The smaller model
is given the larger one's extra parameters, from a normal q that is fitted to their draws. The two
densities then share a space, and the ratio of their masses is the exp(c) at which

    sum over the larger's draws of expit(c - l) = sum over the smaller's of expit(l - c),

where l is the log ratio of the densities. That holds whatever q is, and under any shift of the
shared parameters. Shifts that make the two sets of draws overlap only lessen its error.
"""

import numpy as np
from scipy.special import expit, log_expit

from jagsflow.codegen.source import FormulaSource
from jagsflow.core.arrays import Floats, spaced
from jagsflow.core.roots import increasing_roots
from jagsflow.laplace.populations import LOG_PRIOR_ODDS, extra_priors
from jagsflow.model.draws import Draws
from jagsflow.results.inference import Inference

_DRAWS = 1600  # of each, for an error of about 0.03
_FEWEST_DRAWS = 100  # ten for each term of the shifts, which would otherwise fit the draws' noise
_LEAST_OVERLAP = 4  # either sum, at which the error is about 0.7


def bridged_odds(*fits: Inference) -> float | None:
    """The log odds of the second fit's two populations, or None if too few draws overlap."""
    draws, seed = [fit.draws for fit in fits], fits[0].run.settings.seed
    if (count := min(_DRAWS, *map(len, draws))) < _FEWEST_DRAWS:
        return None
    one, two = (_as_rows(each[spaced(len(each), count)]) for each in draws)
    priors, size = extra_priors(draws[1].spec), draws[0].theta.shape[1]
    places = [*priors]
    extra, shared = two[:, places], np.delete(two, places, axis=1)
    centre = extra.mean(axis=0)
    root = np.linalg.cholesky(np.cov(extra.T) + 1e-9 * np.eye(len(places)))
    drawn = np.random.default_rng(seed).standard_normal(extra.shape)
    scores = np.vstack([drawn, np.linalg.solve(root, (extra - centre).T).T])

    # Theta follows a quadratic in the extra parameters, and the effects move by a constant.
    linear = np.column_stack([np.ones(len(scores)), scores])
    terms = (linear[:, None] * linear[..., None]).reshape(len(scores), -1)
    gaps = shared - one.mean(axis=0)
    shifts = np.tile(gaps.mean(axis=0), (len(scores), 1))
    shifts[:, :size] = terms @ np.linalg.lstsq(terms[count:], gaps[:, :size])[0]
    smaller = np.vstack([one, shared - shifts[count:]])
    extras = centre + scores @ root.T
    larger = np.insert(smaller + shifts, [places[0]] * len(places), extras, axis=1)

    log_q = -(scores**2 + np.log(2 * np.pi * root.diagonal() ** 2)).sum(axis=1) / 2
    constant = sum(each.log_mass for each in priors.values())
    with np.errstate(invalid="ignore"):
        logs = _heights(fits[1], larger) - constant - _heights(fits[0], smaller) - log_q

    def surplus(c: Floats, _: np.ndarray) -> Floats:
        sides = log_expit([c - logs[count:], logs[:count] - c])
        return -np.diff(np.logaddexp.reduce(sides, axis=1))

    (c,) = increasing_roots(surplus, np.zeros(1), 1)
    return float(LOG_PRIOR_ODDS + c) if expit(logs[:count] - c).sum() > _LEAST_OVERLAP else None


def _as_rows(draws: Draws) -> Floats:
    """Theta, then all the effects."""
    return np.hstack([draws.theta, *(each.reshape(len(draws), -1) for each in draws.effects)])


def _heights(fit: Inference, rows: Floats) -> Floats:
    assert isinstance(fit.program.source, FormulaSource)
    density = fit.program.source.modes.each[0].density
    theta, effects = np.hsplit(rows, [density.basis.size])
    return density(np.linalg.solve(density.basis.matrix, theta.T).T, effects)
