"""The model's estimates beside those that assume no family."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Floats
from jagsflow.model.specification import Specification
from jagsflow.results.estimates import quantity_index
from jagsflow.results.nonparametric import Curve
from jagsflow.results.subsets import OVERALL, level_rows
from jagsflow.results.wording import NAMES, number, span, split_key

_MOST_CASES = 3
_MARGIN = 0.25  # a smaller gap changes few decisions, however many rows make it certain
_FEWEST_ROWS = {"mean": 5, "median": 10, "p95": 100}  # below these, a gap is mostly chance


class Check(NamedTuple):
    """One figure without a family, beside the model's. A DataFrame would slow many small fits."""

    estimate: float
    least: float
    most: float
    model: float
    disagrees: bool
    method: str


type Checks = dict[tuple[str, str], Check]  # by (where, quantity)


def compare_freely(spec: Specification, model: pd.DataFrame, threshold: float | None) -> Checks:
    """The rows of `Fit.kaplan_meier`, given the table of `Fit.estimates`."""
    checks, intervals = {}, dict(zip(map(split_key, model.index), model.values[:, :3], strict=True))
    for where, positions in level_rows(spec).items():
        curve = Curve.of(spec.response[positions], 0 if spec.family.positive else -np.inf)
        ranges = {"mean": curve.mean(), "median": curve.quantile(0.5), "p95": curve.quantile(0.95)}
        if threshold is not None:
            ranges["exceedance"] = curve.exceedance(threshold)
        for name, (least, most) in ranges.items():
            fitted = intervals[where, name]
            judged = len(positions) >= _FEWEST_ROWS.get(name, np.inf)
            # A mean over unseen groups too is rightly higher than that of the groups sampled.
            twofold = name == "mean" and spec.family.positive and not spec.design.groupings
            disagrees = judged and _disagrees(fitted, least, most, twofold)
            estimate = most if least == most else np.nan
            if name == "mean":  # by convention, what lies beyond the last limit is put on it
                estimate = np.where(np.isinf(curve.upper), curve.lower, curve.upper) @ curve.mass
            checks[where, name] = Check(estimate, least, most, fitted[0], disagrees, curve.method)
    return checks


def as_frame(spec: Specification, checks: Checks) -> pd.DataFrame:
    index = quantity_index(list(checks), spec.design.has_predictors)
    return pd.DataFrame(list(checks.values()), index)


def disagreements(spec: Specification, checks: Checks) -> Iterator[str]:
    """The caution, if one is due."""
    found = [item for item in checks.items() if item[1].disagrees and np.isfinite(item[1].model)]
    cases = []
    for (where, name), check in found[:_MOST_CASES]:
        subject = f"the {NAMES[name]}{'' if where == OVERALL else f' for {where}'}"
        free = span(check.least, check.most, floor=0 if spec.family.positive else -np.inf)
        cases.append(f"{subject} ({free} against the model's {number(check.model)})")
    if found:
        yield (
            f"{found[0][1].method}, which assumes no family, disagrees with the model on "
            f"{' and '.join(cases)}{' and more' if len(found) > len(cases) else ''}. A few extreme "
            f"values or a poor fit of the {spec.family.name} can do that. Look at the plots, "
            "and compare families, before relying on either."
        )


def _disagrees(fitted: Floats, least: float, most: float, twofold: bool) -> bool:
    centre, lower, upper = fitted
    if np.isnan(centre):
        return False
    if np.isinf(centre):
        return bool(np.isfinite(most))
    nearest = min(max(centre, least), most)
    outside = most < lower or least > upper
    if outside and abs(nearest - centre) > _MARGIN * abs(centre):
        return True
    return bool(twofold and not centre / 2 <= nearest <= centre * 2)
