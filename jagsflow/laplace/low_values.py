"""A very low value widens the spread, and so raises the upper limits. A caution names its row.

Each row's upper bound becomes a normal score under the fitted model, whatever the family. Outliers
widen that model enough to hide in it, so the rows under the widest gap are left out, and judged by
the fit of the rest. That is the t test of a studentised deleted residual, with Bonferroni's bound.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from jagsflow.core.errors import Caution, name_rows
from jagsflow.laplace.approximation import Approximation, approximate

LOWER_TAIL = "lower tail"
_MOST_ROWS, _MOST_SHARE = 10, 0.25  # that are tested. More are a population, and no outliers
_LEAST_GAP = 0.7  # in scores. Most sound data have none, and need no second fit
_UNLIKELY = 0.02  # for one row of sound data. For k rows it is this over k
_MATTERS = 1.05  # the least ratio of the spreads with and without them
_LOPSIDED = 1.4  # times as far out as the highest row. Else both tails are long, or a level is wide


@np.errstate(all="ignore")
def low_value_cautions(mode: Approximation) -> list[Caution]:
    """One, if the lowest rows lie far under the rest."""
    spec, density, rows = mode.density.spec, mode.calibrated, mode.calibrated.rows
    if not (spec and (seen := rows.seen)) or spec.of_times or spec.window or spec.all_censored:
        return []
    if spec.layout.series:  # a low run is then one event, and no row can be left out alone
        return []
    family, n = spec.family, spec.total_weight
    scores = special.ndtri_exp(family.logcdf(seen.upper, mode.central_values))
    order = np.argsort(scores)[: _MOST_ROWS + 1]
    gaps = np.diff(scores[order]) * (rows.count[order].cumsum()[:-1] <= _MOST_SHARE * n)
    if not family.spread or spec.spread_problem or not gaps.max(initial=0) > _LEAST_GAP:
        return []
    low = order[: gaps.argmax() + 1]
    rest = replace(rows, count=rows.count * ~np.isin(np.arange(len(rows)), low))
    if not (without := approximate(density.of_rows(rest), mode.centre)):
        return []
    places, p = density.basis.spreads, without.central_values
    depth = -special.ndtri_exp(family.logcdf(seen.upper, p)[low].max())
    height = -special.ndtri_exp(family.logsf(seen.lower, p).min())
    freedom = 1 / (2 * without.covariance[np.ix_(places, places)].mean())
    chance = n * special.stdtr(freedom, -depth / np.sqrt(1 + spec.layout.width / rest.count.sum()))
    ratio = np.exp((mode.centre - without.centre)[places].mean())
    if not (chance * len(low) < _UNLIKELY and ratio > _MATTERS and depth > _LOPSIDED * height):
        return []
    named = name_rows(spec.index[np.unique(spec.kept[np.isin(mode.density.places, low)])])
    text = (
        f"{spec.name} is far lower in {named} than in the rest. That makes the spread {ratio:.1f} "
        "times as wide, and so raises the upper limits. Check it. If it is right and only high "
        "values matter, write it as a non-detect whose limit is the lowest of the rest."
    )
    return [Caution(text, LOWER_TAIL)]
