"""The posterior's modes. A user's prior that conflicts with the data can give it more than one.

One lies at the data. At another the prior has its way, and a wide spread or sd explains the gap.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError
from jagsflow.core.notes import Caution
from jagsflow.laplace.approximation import Approximation, approximate
from jagsflow.laplace.density import LogPosterior
from jagsflow.model.priors import StatedPrior
from jagsflow.model.specification import Specification

_CONFLICT = 3.5  # in sds of the prior and the likelihood together
_NEGLIGIBLE = np.log(1e-5)  # of the mass; the approximations can be far out
_MOST_CONFLICTS = 6
_GRID = np.linspace(0, 1, 2001)


@dataclass(frozen=True, eq=False)
class Modes:
    """The heaviest first."""

    each: list[Approximation]
    cautions: list[Caution]


def find_modes(spec: Specification) -> Modes:
    density = LogPosterior(spec, spec.stated)
    starts, cautions = [density.rough_theta()], []
    if (data := _by_default_priors(spec)) and (conflicts := list(_conflicts(density, data))):
        cautions = [_caution(density.priors[place], value) for place, value in conflicts]
        places = [place for place, _ in conflicts][:_MOST_CONFLICTS]
        starts += [density.inside(data.centre), *_prior_starts(density, data, places)]
    found = sorted(
        filter(None, (approximate(density, s) for s in starts)), key=lambda m: -m.log_mass
    )
    if not found:
        raise ModelError(
            "The posterior has no mode: the priors rule out these data, or are too vague to make "
            "up for them. Check the priors' units, and that dnorm and dlnorm are given a precision."
        )
    kept: list[Approximation] = []
    for mode in found:
        if mode.log_mass > found[0].log_mass + _NEGLIGIBLE and all(_apart(mode, k) for k in kept):
            kept.append(mode)
    if len(kept) > 1:
        text = (
            f"The conflict gives the posterior {len(kept)} separate modes, so its median and its "
            "intervals may describe none of them. Settle the conflict before using this fit."
        )
        cautions.append(Caution(text, "conflict"))
    return Modes(kept, cautions)


def _by_default_priors(spec: Specification) -> Approximation | None:
    """What the data say by themselves, if the user has stated a prior."""
    if all(each.prior.default for each in spec.stated) or spec.all_censored:
        return None
    density = LogPosterior(spec, spec.with_priors({}).stated)
    return approximate(density, density.rough_theta())


def _conflicts(density: LogPosterior, data: Approximation) -> Iterator[tuple[int, float]]:
    """The priors that no value can share with the data, with where the data put their quantity."""
    variances = (density.weights @ data.covariance * density.weights).sum(axis=1)
    for place, (stated, value) in enumerate(
        zip(density.priors, density.weights @ data.centre, strict=True)
    ):
        if not stated.prior.default:
            between = value + (_centre(stated) - value) * _GRID**2
            with np.errstate(all="ignore"):
                prior = np.fmax(stated.log_density(between), -np.inf)
            joint = prior - (between - value) ** 2 / (2 * variances[place])
            if prior.max() - joint.max() > _CONFLICT**2 / 2:
                yield place, float(value)


def _prior_starts(
    density: LogPosterior, data: Approximation, places: list[int]
) -> Iterator[Floats]:
    """Each conflicting prior has its way, alone and with the others. Each scale takes the gap."""
    layout = density.layout
    for chosen in [places, *([place] for place in places if len(places) > 1)]:
        weights, centres = density.weights[chosen], [_centre(density.priors[k]) for k in chosen]
        pull = data.covariance @ weights.T
        move = pull @ np.linalg.lstsq(weights @ pull, centres - weights @ data.centre)[0]
        move[layout.width :] *= weights[:, layout.width :].any(axis=0)
        gap = np.log(np.linalg.norm(move[: layout.width]) + 1e-300)
        for scale in [*layout.scales] or [-1]:
            start = data.centre + move
            if scale >= 0:
                start[scale] = max(start[scale], gap)
            yield density.inside(start)


def _centre(stated: StatedPrior) -> float:
    """On the scale of the link, and inside the support."""
    low, high = stated.walls
    with np.errstate(all="ignore"):
        centre = float(np.fmax(stated.link.apply(np.float64(stated.prior.centre)), low))
    margin = min((high - low) / 100, 1e-3 * max(abs(centre), 1e-3) if np.isfinite(centre) else 1)
    return float(np.clip(centre if np.isfinite(centre) else 0, low + margin, high - margin))


def _apart(one: Approximation, other: Approximation) -> bool:
    distances = [
        np.linalg.norm(a.coordinates(b.centre[None])) for a, b in [(one, other), (other, one)]
    ]
    return bool(min(distances) > 1.5)


def _caution(stated: StatedPrior, linked: float) -> Caution:
    return Caution(
        f"The prior for {stated.name}, {stated.prior}, conflicts with the data, which put it near "
        f"{float(stated.link.inverse(linked)):.4g}. The answer depends on that conflict. Check the "
        "prior's units and scale, and that dnorm and dlnorm are given a precision, 1 / sd^2.",
        "conflict",
    )
