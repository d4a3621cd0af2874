"""The model's estimates beside those that assume no family.

Kaplan-Meier's curve is biased where limits or follow-up depend on the predictors, as when hotter
units fail sooner and their test ends sooner. So a disagreement is judged by the rows' own bounds,
which hold under any censoring (Peterson 1976, PNAS 73:11), and which contain that curve.
"""

from typing import Any

import numpy as np
from scipy.special import ndtri

from jagsflow.core.arrays import Floats
from jagsflow.core.weights import Weights, row_of_copy, weighted_mean
from jagsflow.data.censored import Censored
from jagsflow.model.specification import Specification
from jagsflow.results.checks.nonparametric import Curve
from jagsflow.results.subsets import level_rows
from jagsflow.results.summary import Table

COLUMNS = "estimate", "least", "most", "model"
_MODELS_OWN = "gm", "gsd", "cure_share"
_FEWEST_BEYOND = 5  # rows, on either side of a quantile, for it to be judged
_MARGIN = 0.25  # a smaller gap changes few decisions, however many rows make it certain
# The gap that counts, in the posterior's sds. With no predictors the model's mean moves with the
# sample's, and is 1.6 sds above it in at most 3 sound samples of 100 (benchmarks/cautions.py).
_SDS, _SDS_OF_MEAN = 2, 1.6


def kaplan_meier(spec: Specification, model: Table, threshold: float | None, level: float) -> Table:
    """The table of `Fit.kaplan_meier`, given the family's own estimates for the fitted rows."""
    keys, values, disagrees, methods = [], [], [], []
    fitted, floor = dict(zip(model.keys, model.values, strict=True)), spec.family.support.floor
    for where, rows in level_rows(spec).items():
        window, weights = None if spec.window is None else spec.window[rows], spec.weights[rows]
        curve = Curve.of(response := spec.response[rows], floor, window, weights)
        for name in dict.fromkeys(key[-1] for key in model.keys if key[-1] not in _MODELS_OWN):
            key = (where, name)[-len(model.names) :]
            share = 0.5 if name == "median" else float(name[1:]) / 100 if name[0] == "p" else None
            least, most = curve.quantile(share) if share else curve.exceedance(threshold or 0)
            estimate = most if least == most else np.nan
            if name == "mean":  # by convention, what lies beyond the last limit is put on it
                least, most = curve.mean()
                estimate = np.where(np.isinf(curve.upper), curve.lower, curve.upper) @ curve.mass
            is_whole = name == "mean" and not spec.layout.is_regression
            sds = np.array([_SDS_OF_MEAN if is_whole else _SDS, _SDS]) / ndtri((1 + level) / 2)
            # The data say nothing of values that truncation kept out, so there a gap is no fault.
            judged = name != "exceedance" and spec.window is None
            allowed = _allowed(response, weights, share, floor) if judged else (-np.inf, np.inf)
            keys.append(key)
            values.append([estimate, least, most, fitted[key][0]])
            disagrees.append(_disagrees(fitted[key], *allowed, sds, floor == 0))
            methods.append(curve.method)
    text: dict[str, list] = {"disagrees": disagrees, "method": methods}
    return Table(model.names, keys, COLUMNS, np.array(values), text)


def _allowed(values: Censored, weights: Weights, share: float | None, floor: float) -> Any:
    """The least and the most that the rows' mean can be, or their quantile within its error."""
    size, ends = weights.sum(), np.maximum([values.lower, values.upper], floor)
    if size * min(share or 1, 1 - (share or 0)) < _FEWEST_BEYOND - 1e-9:
        return -np.inf, np.inf
    if share is None:
        return weighted_mean(ends.T, weights)
    ranks = size * share + np.array([-1, 1]) * np.sqrt(size * share * (1 - share))
    low, high = np.argsort(ends)
    least = ends[0, low[row_of_copy(weights[low], ranks[0])]]
    return least, ends[1, high[row_of_copy(weights[high], ranks[1])]]


@np.errstate(all="ignore")
def _disagrees(fitted: Floats, least: float, most: float, reach: Floats, on_logs: bool) -> bool:
    """`reach` is the gap that counts below and above, in units of the interval's own."""
    centre, interval = fitted[0], fitted[1:3]
    if not np.isfinite(centre):
        return bool(np.isinf(centre) and np.isfinite(most))
    ends = (
        centre * (interval / centre) ** reach if on_logs else centre + (interval - centre) * reach
    )
    is_large = abs(np.clip(centre, least, most) - centre) > _MARGIN * abs(centre)
    return bool(is_large and (most < ends[0] or least > ends[1]))
