"""The posterior's modes, and how its mass lies about them.

Outliers can give it more than one, and so can a user's prior that conflicts with the data: one
lies at the data, and at another the prior has its way and a wide spread or sd explains the gap.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from jagsflow.bugs.program import Region
from jagsflow.core.arrays import Floats, quantiles
from jagsflow.core.errors import Caution, ModelError, listing, name_rows
from jagsflow.families.links import ATANH
from jagsflow.laplace.approximation import Approximation, approximate
from jagsflow.laplace.density import LogPosterior
from jagsflow.laplace.level_modes import LevelMode, level_modes
from jagsflow.laplace.starts import (
    is_log_concave,
    prior_centre,
    searched_starts,
    starts_along_sds,
    starts_at_outliers,
)
from jagsflow.model.correlation import Model
from jagsflow.model.priors import StatedPrior
from jagsflow.model.specification import Specification
from jagsflow.tuning.exploration import MOST_EXPLORED, Exploration, explore
from jagsflow.tuning.mixture import Mixture
from jagsflow.tuning.optimise import heavy_modes
from jagsflow.tuning.proposals import Proposals
from jagsflow.tuning.search import is_weak

_CONFLICT = 2.6  # in sds of the prior and the likelihood together: 1 fair prior in 100 is so far
_APART = 1.5  # sds
_MOST_CONFLICTS = 6
_MOST_STARTS = 8  # from the search
_MOST_PARTS, _DRAWS_A_COORDINATE = 8, 3  # that get an approximation, and distinct ones to fit it to
_SPLIT = 0.05  # the least share, at each of a level's modes, that is worth a caution
_EXPLORED_TERMS, _EXPLORED_POINTS = 300_000, (400, 1500)  # in a round
_NODES = 5  # of an effect's quadrature at each of those points
# The sd of a serial correlation's log odds, past which the tail towards 1 is explored. There the
# spread and the intercept run wide together, which no one shape of proposals covers.
_VAGUE_SERIAL = 0.15
_NO_SPREAD = 1e-6  # of the values' middle half. A little further, and rounding stops the chains
_EXACTLY = (
    "exactly, so the data show no spread. If those values were rounded, give each as an interval. "
    "Otherwise use fewer terms or groups, or one spread for all rows."
)
_GRID = np.linspace(0, 1, 2001)


@dataclass(frozen=True, eq=False)
class Modes:
    """The heaviest first. `witnesses` are from the search, if there was one."""

    each: list[Approximation]
    conflicts: list[Caution] = field(default_factory=list)
    witnesses: Floats = field(default_factory=lambda: np.empty(0))

    @cached_property
    def mixture(self) -> Mixture:
        """A component for each."""
        return Mixture.of([each.normal for each in self.each])

    def refitted(self, theta: Floats, held: bool) -> "Modes":
        """With one approximation, which suits these draws. It is not explored again."""
        moved = Modes([self.each[0].refitted(theta, held)], self.conflicts)
        vars(moved)["exploration"] = self.exploration
        return moved

    def witnessing(self, theta: Floats) -> "Modes":
        """To be explored again, so that the mixture reaches these draws too.

        A mode's map of the effects and hidden values fails far from it, as on a plateau. So the
        components that hold most draws each get an approximation of their own.
        """
        each = []
        if not self.each[0].density.is_exact and self.exploration:
            parts = self.exploration.mixture
            parts = parts[np.argsort(-np.bincount(parts.nearest(theta)))[:_MOST_PARTS]]
            nearest = parts.nearest(theta)
            for own in (theta[nearest == k] for k in np.argsort(-np.bincount(nearest))):
                if len(np.unique(own, axis=0)) > _DRAWS_A_COORDINATE * parts.size:
                    mode = self.each[self.mixture.nearest(own[:1])[0]].refitted(own, held=True)
                    each.append(replace(mode, log_mass=np.log(len(own)), narrowness=0))
        return replace(self, each=each or self.each, witnesses=theta)

    @np.errstate(all="ignore")
    def log_marginal(self, theta: Floats) -> Floats:
        """With any effects and hidden values integrated out by the map of the nearest mode."""
        if (density := self.each[0].density).is_exact:
            return density(theta, theta[:, :0])
        heights, nearest = np.empty(len(theta)), self.mixture.nearest(theta)
        for k in np.unique(nearest):
            mode, own = self.each[k], theta[nearest == k]
            # The quadrature of hidden values holds only near the centre.
            gain = 0 if density.has_hidden else mode.skew_gain(mode.coordinates(own), _NODES)
            heights[nearest == k] = np.fmax(mode.log_marginal(own) + gain, -np.inf)
        return heights

    @cached_property
    def exploration(self) -> Exploration | None:
        """None where the first mode's proposals are taken to be enough."""
        density = self.each[0].density
        witnesses = self.witnesses.reshape(-1, density.basis.size)
        if len(self.each) == 1 and not (len(witnesses) and density.basis.size <= MOST_EXPLORED):
            return None
        count = int(np.clip(_EXPLORED_TERMS // len(density.rows), *_EXPLORED_POINTS))
        rng = np.random.default_rng(0)
        return explore(self.log_marginal, self.mixture, witnesses, count, rng)

    @cached_property
    def is_simple(self) -> bool:
        """Whether proposals about the first mode cover all the mass, in a model without groups."""
        height, size = self.each[0].log_density, self.each[0].size
        return not self.exploration or self.are_covered_by(Proposals.fitted(height, size))

    @np.errstate(all="ignore")
    def are_covered_by(self, proposals: Proposals) -> bool:
        """Those of the first mode's z."""
        if not (found := self.exploration):
            return True
        mode, theta = self.each[0], found.sample.points
        return found.is_covered_by(proposals, mode.coordinates(theta), mode.log_jacobian(theta))

    @cached_property
    def regions(self) -> tuple[Region, ...]:
        found = self.exploration
        if found and self.each[0].density.is_exact:
            return tuple(found.regions(found.mixture, self._reported))
        # Where the density is rough, only a whole mode's mass can be trusted.
        whole = found.regions(self.mixture, self._reported) if found and self.each[1:] else []
        return *whole, *(region for each in self._split_levels for region in each.regions)

    @cached_property
    def of_levels(self) -> list[LevelMode]:
        with np.errstate(all="ignore"):
            return list(level_modes(self.each[0]))

    @property
    def _split_levels(self) -> list[LevelMode]:
        return [each for each in self.of_levels if _SPLIT < each.share < 1 - _SPLIT]

    @property
    def cautions(self) -> list[Caution]:
        cautions, found = [*self.conflicts], len(self.each) > 1 and self.exploration
        if found and (modes := found.described(self.mixture, self._reported)):
            remedy = "Settle the conflict" if cautions else "Look for outliers or mixed populations"
            text = f"{modes} Its median and intervals may describe none. {remedy} before using it."
            cautions.append(Caution(text, "conflict"))
        if split := self._split_levels:
            places = listing([f"{s.element} (near {s.near:.4g} and {s.far:.4g})" for s in split], 3)
            cause = f"Some levels' rows disagree, which gives two modes to {places}."
            cautions.append(Caution(f"{cause} Check those rows.", "modes"))
        return cautions

    def _reported(self, theta: Floats) -> dict[str, Floats]:
        density, found = self.each[0].density, dict[str, Floats]()
        for each in (each for each in density.model.parameters.reported if each.link != ATANH):
            values = each.link.inverse(each.weights @ density.basis.matrix @ theta.T)
            found |= zip(each.elements, values, strict=True)
        return found


def find_modes(model: Model) -> Modes:
    density, data = LogPosterior(model, model.stated), _by_default_priors(model)
    starts, conflicts = [density.rough_theta()], list(_conflicts(density, data)) if data else []
    if data and conflicts:
        places = [place for place, _ in conflicts][:_MOST_CONFLICTS]
        starts += [density.inside(data.centre), *_prior_starts(density, data, places)]
    found, witnesses = _climbed(density, starts, []), np.empty(0)
    if (spec := density.spec) and not (is_log_concave(spec) and _has_weak_priors(density, data)):
        known = found[0].centre if found else starts[0]
        effects = found[0].central_effects if found else np.zeros(density.edges[-1])
        complete = density.near(known, effects).calibrated(known, effects)
        peaks, witnesses = searched_starts(complete, known, np.random.default_rng(0))
        found = _climbed(density, list(peaks), found, _MOST_STARTS)
    if not found and all(each.prior.default for each in density.priors):
        raise ModelError(
            f"The posterior has no mode, as when the terms fit repeated values {_EXACTLY}"
        )
    if not found:
        raise ModelError(
            "The posterior has no mode: the priors rule out these data, or are too vague to make "
            "up for them. Check the priors' units, and that dnorm and dlnorm are given a precision."
        )
    starts = [*starts_along_sds(found[0])]
    starts += [] if model.family.log_concave else [*starts_at_outliers(found[0])]
    found = _climbed(density, starts, found)
    if spec and not spec.family.support.discrete:
        _check_spread(found[0], spec)
    doubts = np.sqrt(found[0].covariance.diagonal()[density.basis.serial])
    if density.is_exact and (doubts > _VAGUE_SERIAL).any():
        witnesses = np.append(witnesses, found[0].centre)
    cautions = [_caution(density.priors[place], value) for place, value in conflicts]
    return Modes(found, cautions, witnesses)


def _check_spread(mode: Approximation, spec: Specification) -> None:
    """Refuse a spread that has run to 0, as it does where the terms can fit repeated values."""
    rows, at_mode = mode.density.rows, mode.central_values
    if not (rows.seen and "spread" in at_mode and spec.stated[spec.layout.scales[0]].prior.default):
        return
    ends = np.array([rows.seen.lower, rows.seen.upper])
    tiny = _NO_SPREAD * np.ptp(quantiles(np.unique(ends[np.isfinite(ends)])[None], [0.25, 0.75]))
    is_fitted = (at_mode["spread"] < tiny) & (abs(ends - at_mode["eta"]).max(axis=0) < 10 * tiny)
    # Precise data have more distinct values than the terms could fit.
    distinct, terms = len(np.unique(ends[0, is_fitted])), len(mode.root) + mode.density.edges[-1]
    if rows.count @ is_fitted > distinct and distinct <= terms:
        tied = name_rows(spec.index[spec.kept[is_fitted[mode.density.places]]])
        raise ModelError(f"The terms fit the repeated values of {tied} {_EXACTLY}")


def _climbed(
    density: LogPosterior, starts: list[Floats], known: list[Approximation], most: int | None = None
) -> list[Approximation]:
    """The distinct modes that hold any mass, of those `known` and those uphill from the starts.

    So that `most` climbs are not all spent on one mode, a start beside an earlier one is left.
    """
    found, starts = [*known], _unexplained(starts, known)
    for _ in range(most or len(starts)):
        if not starts:
            break
        start, *starts = starts
        if mode := approximate(density, start):
            found.append(mode)
            starts = _unexplained(_unexplained(starts, [mode]), [mode], start)
    kept: list[Approximation] = []
    for mode in [found[k] for k in heavy_modes([each.normal for each in found])] if found else []:
        others = [each.centre for each in kept]
        if _unexplained([mode.centre], kept) and len(_unexplained(others, [mode])) == len(kept):
            kept.append(mode)
    return kept


@np.errstate(all="ignore")
def _unexplained(
    points: list[Floats], modes: list[Approximation], place: Floats | None = None
) -> list[Floats]:
    """Those that lie at none of the modes, or else not at a `place`, as those measure it."""
    for mode in modes:
        z = mode.coordinates(np.array([mode.centre if place is None else place, *points]))
        is_near = np.linalg.norm(z[1:] - z[0], axis=1) <= _APART
        points = [point for point, near in zip(points, is_near, strict=True) if not near]
    return points


def _by_default_priors(model: Model) -> Approximation | None:
    """What the data say by themselves, if the user has stated a prior."""
    says_nothing = isinstance(model, Specification) and model.all_censored
    if says_nothing or all(each.prior.default for each in model.stated):
        return None
    density = LogPosterior(model, model.with_priors({}).stated)
    return approximate(density, density.rough_theta())


def _stated_quantities(
    density: LogPosterior, data: Approximation
) -> Iterator[tuple[int, float, float, Floats]]:
    """Each user's prior's place, the data's value and sd for it, and a path on to its centre."""
    sds = np.sqrt((density.weights @ data.covariance * density.weights).sum(axis=1))
    for place, value in enumerate(density.weights @ data.centre):
        if not (stated := density.priors[place]).prior.default:
            yield place, value, sds[place], value + (prior_centre(stated) - value) * _GRID**2


@np.errstate(all="ignore")
def _has_weak_priors(density: LogPosterior, data: Approximation | None) -> bool:
    """Whether no prior is much higher anywhere than it is across the likelihood's peak."""
    if not data:
        return all(each.prior.default for each in density.priors)
    for place, value, sd, path in _stated_quantities(density, data):
        prior, (low, high) = density.priors[place].log_density, density.priors[place].walls
        near = np.clip(value + np.array([-2, 2]) * sd, low + sd / 100, high - sd / 100)
        is_flat = density.priors[place].prior.distribution == "dunif"
        if not (is_flat or is_weak(np.nanmax(prior(path)), prior(near))):
            return False
    return True


def _conflicts(density: LogPosterior, data: Approximation) -> Iterator[tuple[int, float]]:
    """The priors that no value can share with the data, with where the data put their quantity."""
    for place, value, sd, path in _stated_quantities(density, data):
        with np.errstate(all="ignore"):
            prior = np.fmax(density.priors[place].log_density(path), -np.inf)
        joint = prior - ((path - value) / sd) ** 2 / 2
        if prior.max() - joint.max() > _CONFLICT**2 / 2:
            yield place, float(value)


def _prior_starts(
    density: LogPosterior, data: Approximation, places: list[int]
) -> Iterator[Floats]:
    """Each conflicting prior has its way, alone and with the others. Each scale takes the gap."""
    basis = density.basis
    for chosen in [places, *([place] for place in places if len(places) > 1)]:
        weights = density.weights[chosen]
        centres = [prior_centre(density.priors[k]) for k in chosen]
        pull = data.covariance @ weights.T
        move = pull @ np.linalg.lstsq(weights @ pull, centres - weights @ data.centre)[0]
        move[basis.width :] *= weights[:, basis.width :].any(axis=0)
        gap = np.log(np.linalg.norm(move[: basis.width]) + 1e-300)
        for scale in [*basis.scales] or [-1]:
            start = data.centre + move
            if scale >= 0:
                start[scale] = max(start[scale], gap)
            yield density.inside(start)


def _caution(stated: StatedPrior, linked: float) -> Caution:
    return Caution(
        f"The prior for {stated.name}, {stated.prior}, conflicts with the data, which put it near "
        f"{float(stated.link.inverse(linked)):.4g}. The answer depends on that conflict. Check the "
        "prior's units and scale, and that dnorm and dlnorm are given a precision, 1 / sd^2.",
        "conflict",
    )
