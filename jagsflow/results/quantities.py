"""A quantity takes each draw's distribution of values to a number."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from math import isfinite
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, is_number, listing
from jagsflow.data.notation.units import read_threshold
from jagsflow.families.base import Family
from jagsflow.model.specification import Specification
from jagsflow.results.distribution import Distribution
from jagsflow.results.mixture import shares_at_ends

type OpenEnds = Callable[[float, float], tuple[bool, bool]]

PERCENTILES = (95,)


@dataclass(frozen=True)
class Quantity:
    """`open_ends` says whether only the prior bounds it from below, and from above.

    That is so if it follows wholly censored levels all the way down or up, given the shares of the
    rows in such levels. One `in_units` of the data can be compared with a threshold.
    """

    name: Any
    of: Callable[[Distribution], Floats]
    open_ends: OpenEnds
    range: tuple[float, float]
    in_units: bool = True


def mean(family: Family) -> Quantity:
    """In the data's units, true zeros included."""
    floor = family.support.floor

    def open_ends(below: float, above: float) -> tuple[bool, bool]:
        return below == 1 if floor == 0 else below > 0, above > 0

    return Quantity("mean", Distribution.mean, open_ends, (floor, np.inf))


def percentile(family: Family, percent: float) -> Quantity:
    """Named as in 'p95'."""
    if not (is_number(percent) and 0 < percent < 100):
        raise ModelError(
            f"A percentile is a number between 0 and 100, such as 95, not {percent!r}."
        )
    share, support = percent / 100, family.support
    return Quantity(
        f"p{percent:.10g}",
        lambda values: support.from_working(values.quantile(share)),
        lambda below, above: (below >= share, above >= 1 - share - 1e-12),
        (support.floor, np.inf),
    )


def geometric(family: Family) -> list[Quantity]:
    """The geometric mean and sd, of the values that are not true zeros.

    Under cure they are infinite, and a flexible baseline's would be all extrapolation.
    """
    if not (family.support.on_logs and family.has_law):
        return []

    def moment(which: int) -> Callable[[Distribution], Floats]:
        return lambda values: family.support.from_working(values.moments[which])

    return [
        Quantity("gm", moment(0), lambda below, above: (below > 0, above > 0), (0, np.inf)),
        Quantity("gsd", moment(1), _widening, (1, np.inf), in_units=False),
    ]


def share_above(family: Family, value: float, name: Any = "exceedance") -> Quantity:
    """Of single values, over one in the data's units."""
    working = float(family.support.to_working(value))
    share = partial(Distribution.probability, value=working, above=True)
    return Quantity(name, share, if_wholly_censored, (0, 1), in_units=False)


def if_wholly_censored(below: float, above: float) -> tuple[bool, bool]:
    """The open ends of a bounded quantity, which any measured rows hold in."""
    return below == 1, above == 1


def usual(family: Family, percentiles: Any) -> list[Quantity]:
    """The mean, the median, any geometric mean and sd, and these percentiles."""
    asked = [percentile(family, each) for each in numbers("percentiles", percentiles)]
    median = replace(percentile(family, 50), name="median")
    cured = Quantity("cure_share", _cured, if_wholly_censored, (0, 1), in_units=False)
    return [mean(family), median, *geometric(family), *asked, *[cured] * family.has_cure]


def wanted(spec: Specification, threshold: float | None, percentiles: Any) -> list[Quantity]:
    """The rows of the estimates. Survival times lead with their median."""
    found = usual(spec.family, percentiles)
    found[:2] = found[1::-1] if spec.is_survival else found[:2]
    return found if threshold is None else [*found, share_above(spec.family, threshold)]


def check_threshold(threshold: Any, family: Family) -> None:
    """All that can be known of it before the data are read."""
    if threshold is None:
        return
    value = read_threshold(threshold).value
    if family.support.on_logs and value <= 0 and (value < 0 or family.base is family):
        raise ModelError(
            f"The threshold is {value:g}, but this family's values are all above 0. "
            "Give it in the data's units, not as a logarithm."
        )


def in_data_units(threshold: Any, spec: Specification) -> float | None:
    """A number, or a text such as "15 ug/L", as a number in the unit of the fitted values."""
    check_threshold(threshold, spec.family)
    if threshold is None:
        return None
    if (given := read_threshold(threshold)).unit is None and spec.converted_from:
        raise ModelError(
            f"The values came in {listing([*spec.converted_from, spec.unit])}, so a threshold of "
            f'{given} could be in either. Give its unit, as in "{given} {spec.unit}".'
        )
    return given.in_unit(spec.unit)


def numbers(name: str, values: Any) -> list[float]:
    """One number or several, without repeats."""
    several = isinstance(values, Iterable) and not isinstance(values, str)
    cells: list[Any] = list(values) if several else [values]
    if not all(is_number(v) and isfinite(v) for v in cells):
        raise ModelError(f"{name} must be a number or a list of numbers, not {values!r}.")
    return list(dict.fromkeys(map(float, cells)))


def _cured(values: Distribution) -> Floats:
    return shares_at_ends(values.others, values.share)[1]


def _widening(below: float, above: float) -> tuple[bool, bool]:
    return False, 0 < below < 1 or 0 < above < 1
