"""The model's estimates beside those that assume no family."""

import numpy as np
import pandas as pd

from jagsflow.results.estimates import quantity_index
from jagsflow.results.nonparametric import Curve
from jagsflow.results.subsets import level_rows
from jagsflow.spec.specification import Specification

_MARGIN = 0.25  # a smaller gap changes few decisions, however many rows make it certain
_FEWEST_ROWS = {"mean": 5, "median": 10, "p95": 100}  # below these, a gap is mostly chance


def agreement(spec: Specification, model: pd.DataFrame, threshold: float | None) -> pd.DataFrame:
    """The table of `Fit.kaplan_meier`, given that of `Fit.estimates`."""
    keys, rows = [], []
    for where, positions in level_rows(spec).items():
        curve = Curve.of(spec.response[positions], 0 if spec.family.positive else -np.inf)
        ranges = {"mean": curve.mean(), "median": curve.quantile(0.5), "p95": curve.quantile(0.95)}
        if threshold is not None:
            ranges["exceedance"] = curve.exceedance(threshold)
        for name, (least, most) in ranges.items():
            fitted = model.loc[(where, name) if spec.design.has_predictors else name]
            judged = len(positions) >= _FEWEST_ROWS.get(name, np.inf)
            # A mean over unseen groups too is rightly higher than that of the groups sampled.
            twofold = name == "mean" and spec.family.positive and not spec.design.groupings
            disagrees = judged and _disagrees(fitted, least, most, twofold)
            estimate = most if least == most else np.nan
            if name == "mean":  # by convention, what lies beyond the last limit is put on it
                estimate = np.where(np.isinf(curve.upper), curve.lower, curve.upper) @ curve.mass
            keys.append((where, name))
            rows.append((estimate, least, most, fitted["estimate"], disagrees, curve.method))
    columns = ["estimate", "least", "most", "model", "disagrees", "method"]
    return pd.DataFrame(rows, quantity_index(keys, spec.design.has_predictors), columns)


def _disagrees(fitted: pd.Series, least: float, most: float, twofold: bool) -> bool:
    centre = fitted["estimate"]
    if np.isnan(centre):
        return False
    if np.isinf(centre):
        return bool(np.isfinite(most))
    nearest = np.clip(centre, least, most)
    outside = most < fitted["lower"] or least > fitted["upper"]
    if outside and abs(nearest - centre) > _MARGIN * abs(centre):
        return True
    return bool(twofold and not centre / 2 <= nearest <= centre * 2)
