"""Each parameter's prior: the user's, or a default that follows the data's scale."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from jagsflow.core.arrays import Floats, stand_in
from jagsflow.core.errors import ModelError, check_choice
from jagsflow.core.weights import Weights, unexplained_sds, weighted_fit, weighted_mean, weighted_sd
from jagsflow.families.links import LOG
from jagsflow.formula.design import Matrices
from jagsflow.model.likelihood import Observations
from jagsflow.model.parameters import Parameters
from jagsflow.model.priors import Prior, StatedPrior, read_prior
from jagsflow.model.terms.base import Reported, Scales

_LEAST_CEILING = 1.95  # in the family's widest spreads, for logs whose own scatter is less
_COARSE_SHARE = 0.9  # of the measured values, whose rounding is finer than the one that counts


def choose_priors(
    parameters: Parameters, scales: Mapping[int, Scales], given: Mapping[str, str]
) -> list[StatedPrior]:
    """One for each element of theta, in its order. `scales` are by equation."""
    _check_names(given, parameters.reported)
    chosen, axes = {}, np.eye(parameters.size)
    defaults = (prior for term in parameters.terms for prior in term.default_priors(axes, scales))
    for variable in parameters.reported:
        for name, weights in zip(variable.elements, variable.weights, strict=True):
            prior = next(defaults)
            if (text := given.get(name, given.get(variable.name))) is not None:
                if variable.name == "cor" and len(variable.pairs) > 1:
                    raise ModelError(
                        "The correlations of three or more variables constrain each other, so they "
                        "take no priors of their own. Leave cor out of priors, or use two "
                        "variables."
                    )
                prior = read_prior(name, text, variable.link)
            if isinstance(prior, Prior):
                prior = StatedPrior(name, prior, variable.link, weights)
            chosen[int(np.flatnonzero(weights)[0])] = prior
    return [chosen[place] for place in sorted(chosen)]


def _check_names(given: Mapping[str, str], reported: list[Reported]) -> None:
    if not isinstance(given, Mapping):
        raise ModelError("priors maps names to BUGS text, such as {'mu': 'dnorm(0, 0.01)'}.")
    known = [*dict.fromkeys(name for each in reported for name in (*each.elements, each.name))]
    for name in given:
        check_choice("parameter", name, known)


def response_scales(rows: Matrices, seen: Observations, spread_shown: bool) -> Scales:
    """On the scale of eta."""
    typical, columns = typical_values(seen) - rows.offset, unexplained_sds(rows.x, rows.weights)
    known = np.isfinite(typical)
    x, counts, typical = rows.x[known], rows.weights[known], typical[known]
    # Distinct values, because a pile of rows on one limit says little about scatter.
    centre, scatter = float(weighted_mean(typical, counts)), float(np.unique(typical).std())
    noise = scatter
    if scatter and x.shape[1] > 1:
        residuals = typical - x @ weighted_fit(x, typical, counts)
        noise *= float(weighted_sd(residuals, counts)) / float(weighted_sd(typical, counts))
    floor = _least_spread(seen, rows.weights) if seen.family.components > 1 else 0
    if seen.family.support.link == LOG:
        ceiling = seen.family.widest_spread * max(_LEAST_CEILING, noise)
        scales = Scales(centre, max(1.0, scatter), min(noise or 1, 1), ceiling, columns)
    else:
        scatter = scatter or abs(centre) or 1.0
        scales = Scales.of_real_values(centre, scatter, noise or scatter, columns)
    return replace(scales, spread_shown=spread_shown, floor=floor)


def _least_spread(seen: Observations, weights: Weights) -> float:
    """A population much narrower than the rounding would pass one tied value off as a peak."""
    measured = (seen.lower == seen.upper) & np.isfinite(seen.upper)
    values, kind = np.unique(seen.upper[measured], return_inverse=True)
    if len(values) < 2:
        return 0
    counts, gaps = np.bincount(kind, weights[measured]), np.diff(values)
    nearest = np.minimum(np.append(np.inf, gaps), np.append(gaps, 0)) * (counts > 1)
    step = np.quantile(nearest, _COARSE_SHARE, weights=counts, method="inverted_cdf")
    return float(f"{step / np.sqrt(2 * np.pi):.2g}")  # at which a normal's peak is 1 / step


def typical_values(seen: Observations) -> Floats:
    """A rough eta for each row: its finite bound, or the middle of two. A true zero has none."""
    return seen.family.support.to_predictor(stand_in(seen.lower, seen.upper))
