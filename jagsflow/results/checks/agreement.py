"""The model's estimates beside those that assume no family."""

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.model.specification import Specification
from jagsflow.results.checks.nonparametric import Curve
from jagsflow.results.subsets import level_rows
from jagsflow.results.summary import Table

COLUMNS = "estimate", "least", "most", "model"
_FEWEST_BEYOND = 5  # rows, on either side of a quantile, for it to be judged
_MARGIN = 0.25  # a smaller gap changes few decisions, however many rows make it certain


def kaplan_meier(spec: Specification, model: Table, threshold: float | None) -> Table:
    """The table of `Fit.kaplan_meier`, given the family's own estimates for the fitted rows."""
    keys, values, disagrees, methods = [], [], [], []
    fitted, floor = dict(zip(model.keys, model.values, strict=True)), spec.family.support.floor
    for where, rows in level_rows(spec).items():
        window, weights = None if spec.window is None else spec.window[rows], spec.weights[rows]
        curve = Curve.of(spec.response[rows], floor, window, weights)
        for name in dict.fromkeys(key[-1] for key in model.keys if key[-1] not in {"gm", "gsd"}):
            key = (where, name)[-len(model.names) :]
            (least, most), fewest_rows = _range(curve, name, threshold)
            estimate = most if least == most else np.nan
            if name == "mean":  # by convention, what lies beyond the last limit is put on it
                estimate = np.where(np.isinf(curve.upper), curve.lower, curve.upper) @ curve.mass
            # A mean over unseen groups too is rightly higher than that of the groups sampled.
            twofold = name == "mean" and floor == 0 and not spec.design.groupings
            # The data say nothing of values that truncation kept out, so there a gap is no fault.
            judged = weights.sum() >= fewest_rows and spec.window is None
            keys.append(key)
            values.append([estimate, least, most, fitted[key][0]])
            disagrees.append(judged and _disagrees(fitted[key], least, most, twofold))
            methods.append(curve.method)
    text: dict[str, list] = {"disagrees": disagrees, "method": methods}
    return Table(model.names, keys, COLUMNS, np.array(values), text)


def _range(curve: Curve, name: str, threshold: float | None) -> tuple[tuple[float, float], float]:
    """What the data allow, and the number of rows below which a gap is mostly chance."""
    if name == "mean":
        return curve.mean(), _FEWEST_BEYOND
    if name == "exceedance":
        return curve.exceedance(threshold or 0), np.inf
    share = 0.5 if name == "median" else float(name[1:]) / 100
    return curve.quantile(share), round(_FEWEST_BEYOND / min(share, 1 - share))


def _disagrees(fitted: Floats, least: float, most: float, twofold: bool) -> bool:
    centre, lower, upper = fitted[:3]
    if np.isnan(centre):
        return False
    if np.isinf(centre):
        return bool(np.isfinite(most))
    nearest = min(max(centre, least), most)
    outside = most < lower or least > upper
    if outside and abs(nearest - centre) > _MARGIN * abs(centre):
        return True
    return bool(twofold and not centre / 2 <= nearest <= centre * 2)
