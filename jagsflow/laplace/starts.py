"""Where to climb from, for a formula whose posterior may have more than one mode.

A log-concave family's likelihood has one peak in (coefficients / spread, 1 / spread), under any
censoring (Pratt 1981, JASA 76:103), and a prior that is nearly level across that peak adds none.
Any other model is searched.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jagsflow.core.arrays import Floats, distinct_rows, even_sample
from jagsflow.laplace.approximation import Approximation
from jagsflow.laplace.density import LogPosterior
from jagsflow.model.default_priors import typical_values
from jagsflow.model.priors import StatedPrior
from jagsflow.model.specification import Specification
from jagsflow.model.terms.base import RESPONSE
from jagsflow.tuning.optimise import find_modes
from jagsflow.tuning.search import (
    SEARCHED_LEVELS,
    SEARCHED_ROWS,
    WIDEST_LOG,
    clusters,
    high_peaks,
    search,
)

_MOST_PROFILES = 50  # of the spread's predictors, that are worth examining
_MOST_COEFFICIENTS = 8  # of each predictor, that the search moves
_MOST_OUTLIERS, _LOWEST_START = 24, 12.0  # the second in log density, under the mode's
_ALONG_AN_SD = np.linspace(-8, 6, 15)  # changes in its log


def is_log_concave(spec: Specification) -> bool:
    """Whether the likelihood is. For groups and counts, that holds given their sds."""
    if not spec.family.log_concave or spec.window is not None:
        return False
    if (spreads := spec.layout.rows.others.get("spread")) is None:
        return True
    # Rows with different spreads can disagree about a coefficient that they share.
    x, (first, profile) = spec.layout.rows.location.x, distinct_rows(spreads)
    if spec.layout.groups or len(first) > min(_MOST_PROFILES, x.shape[1]):
        return False
    return sum(np.linalg.matrix_rank(x[profile == k]) for k in range(len(first))) == x.shape[1]


def searched_starts(
    density: LogPosterior, known: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Values of theta to climb from, and ones that proposals must reach.

    The response's parameters are searched: in a large model on some of the rows and levels, and in
    the first coefficients. The rest of theta stays as it is in `known`.
    """
    few, basis = _with_fewer_rows(density), density.basis
    response = basis.equations[RESPONSE]
    moving = np.isin(np.arange(basis.size), np.r_[response.coefficients, *response.hyperparameters])
    for span in basis.spans.values():
        moving[span][_MOST_COEFFICIENTS:] = False
    size, used = moving.sum(), np.zeros(density.edges[-1], dtype=bool)
    for block, group, own in zip(basis.blocks, few.groups, few.split(used), strict=True):
        own.flat[group.places] = block.of_response

    def completed(points: Floats) -> Floats:
        theta = np.tile(known, (len(points), 1))
        theta[:, moving] = points[:, :size]
        return theta

    def log_density(points: Floats) -> Floats:
        theta, effects = completed(points), np.zeros((len(points), len(used)))
        effects[:, used] = points[:, size:]
        heights = few(theta, effects)
        for k, own in enumerate(few.split(used)):  # take back the priors of the other levels
            root = few.precision_root(theta, k).diagonal(0, -1, -2)
            heights -= (~own[:, 0]).sum() * np.log(root).sum(axis=-1)
        return np.fmax(heights, -np.inf)

    centres, scales = (each[:, moving] for each in _guesses(density))
    effects = np.zeros((len(centres), used.sum()))
    centres, widths = np.hstack([centres, effects]), np.hstack([scales, effects + scales[0, 0]])
    with np.errstate(all="ignore"):
        found = search(log_density, centres, widths, centres, rng)
        if used.any():  # the joint density has no useful peaks
            apart = clusters(found.islands[..., :size], known[moving])
            return completed(np.median(apart, axis=1)), np.empty((0, basis.size))
        peaks = find_modes(log_density, found.starts, np.diag(scales[0] / 10))
    heavy = high_peaks(peaks, few.rows.count.sum())
    return completed(np.reshape(heavy, (-1, size))), completed(found.witnesses)


def starts_along_sds(mode: Approximation) -> Iterator[Floats]:
    """Where the density rises again along a group's sd, as it does if one group is an outlier.

    A count's extra spread is such an sd, of an effect for each row. A serial correlation is too.
    """
    basis = mode.density.basis
    sds = [[place] for block in basis.blocks for place in block.sds]
    if mode.density.model.family.support.discrete:
        sds.append([*basis.spreads])
    for places in filter(None, [*sds, [*basis.serial[:1]]]):
        theta = mode.centre + np.outer(_ALONG_AN_SD, np.isin(np.arange(basis.size), places))
        heights, middle = mode.log_marginal(theta), int(abs(_ALONG_AN_SD).argmin())
        for k in range(1, len(theta) - 1):
            if abs(k - middle) > 1 and heights[k] > max(heights[k - 1], heights[k + 1]):
                yield mode.density.inside(theta[k])


def starts_at_outliers(mode: Approximation) -> Floats:
    """The least changes of the coefficients that fit the worst rows, where those are likely too.

    Under heavy tails, a level of a factor can side with its outliers.
    """
    width, rows = mode.density.basis.spans["eta"].stop, mode.calibrated.rows
    assert rows.seen
    gaps = np.nan_to_num(typical_values(rows.seen) - mode.central_values["eta"], posinf=0, neginf=0)
    worst = np.argsort(-abs(gaps))[:_MOST_OUTLIERS]
    pulls = (x := rows.encoded.location.x[worst]) @ mode.covariance[:width, :width]
    starts = np.tile(mode.centre, (len(worst), 1))
    starts[:, :width] += pulls * (gaps[worst] / ((pulls * x).sum(axis=1) + 1e-300))[:, None]
    heights = mode.log_marginal(np.vstack([mode.centre, starts]))
    return starts[heights[1:] > heights[0] - _LOWEST_START]


def prior_centre(stated: StatedPrior) -> float:
    """On the scale of the link, and inside the support."""
    low, high = stated.walls
    with np.errstate(all="ignore"):
        centre = float(np.fmax(stated.link.apply(np.float64(stated.prior.centre)), low))
    margin = min((high - low) / 100, 1e-3 * max(abs(centre), 1e-3) if np.isfinite(centre) else 1)
    return float(np.clip(centre if np.isfinite(centre) else 0, low + margin, high - margin))


def _guesses(density: LogPosterior) -> tuple[Floats, Floats]:
    """Centres and scales: near the data, near them with small spreads, and at any user's priors."""
    basis, rough = density.basis, density.rough_theta()
    own = np.intersect1d(basis.scales, basis.equations[RESPONSE].hyperparameters).astype(int)
    scales = np.full(basis.size, WIDEST_LOG / 2)
    scales[basis.spans["eta"]] = np.exp(rough[own]).max() if len(own) else 1
    tight = rough - WIDEST_LOG * np.isin(np.arange(basis.size), own)
    stated = [
        value if each.prior.default else prior_centre(each)
        for each, value in zip(density.priors, density.weights @ rough, strict=True)
    ]
    at_priors = np.linalg.solve(density.weights, stated)
    centres = np.array([rough, density.inside(tight), at_priors])
    return centres, np.array([scales, scales, np.maximum(scales, abs(at_priors - rough) / 2)])


def _with_fewer_rows(density: LogPosterior) -> LogPosterior:
    """A few levels of each grouping, and an even sample of their rows that stands for them all."""
    rows = density.rows
    for k in range(len(density.groups)):
        codes = rows.groups[k].codes
        levels = np.unique(codes)
        rows = rows[np.isin(codes, levels[:: -(-len(levels) // SEARCHED_LEVELS)])]
    counts = even_sample(rows.count, SEARCHED_ROWS)
    return density.of_rows(replace(rows[counts > 0], count=counts[counts > 0]))
