"""Whether the data can speak about each parameter, or only the prior would."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jagsflow.core import limits
from jagsflow.core.arrays import Floats, distinct_rows
from jagsflow.core.errors import DataError, ModelError, count, listing
from jagsflow.core.weights import Weights, weighted_mean
from jagsflow.data.censored import Censored
from jagsflow.families.catalogue import get_family
from jagsflow.formula.design import Design
from jagsflow.model.hidden.bounds import Bounds
from jagsflow.model.likelihood import Observations
from jagsflow.model.parameters import Encoded, Layout

MOST_VARIABLES = 12  # that are censored, in one model


@dataclass(frozen=True, eq=False)
class OneSided:
    """Rows that are all censored on the same side: a factor's level, a cell of levels, or all."""

    level: dict[str, str]
    rows: np.ndarray  # positions among the fitted rows
    weight: int  # theirs together
    below: bool  # every row is below its limit, so the level is bounded above only

    def __str__(self) -> str:
        side, bound = ("below", "above") if self.below else ("above", "below")
        rows = count(self.weight, "row")
        if not self.level:
            return f"Every value ({rows}) is {side} its limit, so the data give only a bound."
        level = ", ".join(f"{name} = {value}" for name, value in self.level.items())
        return (
            f"Every row with {level} ({rows}) is {side} its limit, so that level is bounded "
            f"{bound} only: the data set no limit on its other side."
        )


def check_terms(design: Design) -> None:
    """Refuse collinear terms, and group terms with nothing to vary over."""
    if design.is_constant:
        return
    x = design.matrices.x
    norms = np.linalg.norm(x, axis=0)
    r = np.linalg.qr(x / np.where(norms > 0, norms, 1), mode="r")
    for k, term in enumerate(design.terms):
        if k >= len(r):
            raise DataError(
                f"{count(len(x), 'row')} cannot fit {x.shape[1]} coefficients. Use fewer terms."
            )
        if abs(r[k, k]) < 1e-10:
            shares = np.linalg.solve(r[:k, :k], r[:k, k])
            others = [design.terms[j] for j in np.flatnonzero(abs(shares) > 1e-7)]
            cause = f"is collinear with {listing(others)}" if others else "is 0 in every row"
            raise ModelError(f"The term {term} {cause}. Take one such term out of the formula.")
    names = [name for group in design.matrices.groups for name in group.terms]
    for group in design.matrices.groups:
        for name, values in zip(group.terms, group.values.T, strict=True):
            if names.count(name) > 1:
                raise ModelError(f"Two group terms are both named {name}. Rename a column.")
            if len(group.levels) < 2 or not values.any():
                raise DataError(f"{name} has nothing to vary over. Take it out of the formula.")


def spread_problem(layout: Layout, seen: Observations) -> str | None:
    """Why the likelihood has no mode in the spread."""
    if layout.family.spread is None or layout.family.support.discrete:
        return None
    rows, kept = layout.rows.location, seen.upper > -np.inf  # true zeros say nothing about it
    x, weights = rows.x[kept], rows.weights[kept]
    lower, upper = (seen.lower - rows.offset)[kept], (seen.upper - rows.offset)[kept]
    if lower.max() <= upper.min() or (x.shape[1] > 1 and _fits_exactly(x, lower, upper)):
        if x.shape[1] > 1:
            cause = "The terms fit every row exactly"
        elif weights.sum() == 1:
            cause = "There is only one value"
        elif (lower == upper).all():
            cause = "All values are equal"
        else:
            cause = "One and the same value fits every row"
        return f"{cause}, so the data show no spread"
    left, right = lower == -np.inf, upper == np.inf
    if (
        (left | right).all()
        and x.shape[1] == 1
        and weighted_mean(upper[left], weights[left]) <= weighted_mean(lower[right], weights[right])
    ):
        return "Every value is beyond a limit and none lies between, so the spread has no bound"
    for group in layout.groups:
        if None in group.slopes and len(group.levels) == rows.weights.sum():
            return f"Each {group.label} has one row, so its sd cannot be told from the spread"
    if _can_fit_repeats(layout.rows[kept], lower, upper):
        return "The terms can fit all rows and their repeats exactly, so the data show no spread"
    return None


def rules_out_no_spread(layout: Layout, seen: Observations) -> bool:
    """Whether the likelihood surely vanishes with the spread, given that it has a mode."""
    family = layout.family
    if layout.groups or family.support.discrete:
        return False
    width = layout.rows.location.columns.shape[1]
    if width == 1 and family.base is family:
        return True
    whole = ~bounds.hidden.any(axis=0) if (bounds := layout.rows.bounds) else True
    measured = seen.upper[(seen.lower == seen.upper) & np.isfinite(seen.upper) & whole]
    return len(np.unique(measured)) > width


def one_sided_levels(design: Design, seen: Observations) -> Iterator[OneSided]:
    """A count of 0 and a true zero are as low as a value can be, so they too are below."""
    table, x, weights = design.table, design.matrices.x, design.weights
    below = (seen.lower == -np.inf) | ((seen.upper == 0) & seen.family.support.discrete)
    above = seen.upper == np.inf
    if below.all() or above.all():
        yield OneSided({}, np.arange(len(x)), int(weights.sum()), bool(below.all()))
        return
    reported = np.zeros(len(table), dtype=bool)
    for columns in sorted(set(design.factors), key=lambda c: (len(c), c)):
        if not all(map(design.has_levels, columns)):
            continue
        for key, rows in design.cells(columns).items():
            if (below[rows].all() or above[rows].all()) and not reported[rows].all():
                member = np.isin(np.arange(len(x)), rows)
                if np.allclose(x @ np.linalg.lstsq(x, member)[0], member):  # free to move alone
                    reported[rows] = True
                    level = dict(zip(columns, key, strict=True))
                    yield OneSided(level, rows, int(weights[rows].sum()), bool(below[rows].all()))


def censored_alike(values: Censored, weights: Weights) -> tuple[Censored, np.ndarray] | None:
    """With the other rows censored too, and those rows, if they are few and beyond a limit.

    A trace of 0.5 among non-detects of <1 is <1 as well, which is true, and says only less.
    """
    for is_open, ends, sign in (values.left, values.upper, 1), (values.right, values.lower, -1):
        limits = np.unique(sign * ends[is_open])
        if 0 < weights @ ~is_open <= weights @ is_open and (sign * ends).max() <= limits[-1]:
            nearest = sign * limits[np.searchsorted(limits, sign * ends)]
            bounds = [np.full(len(ends), -sign * np.inf), nearest][::sign]
            return Censored(*bounds), ~is_open
    return None


def check_variables(
    names: list[str], lower: np.ndarray, upper: np.ndarray, weights: Weights, remedy: str
) -> None:
    """Each censored variable needs values that show its spread."""
    if len(names) > MOST_VARIABLES:
        raise ModelError(
            f"There are {len(names)} censored variables, and the limit is {MOST_VARIABLES}. "
            "Use fewer, or add some up with total()."
        )
    hidden = int((lower < upper).sum())
    limits.check_censored_values(names, hidden, "Fit a random sample of the rows.")
    for name, low, high in zip(names, lower, upper, strict=True):
        if low.max() <= high.min() or (np.isinf(low) | np.isinf(high)).all():
            raise DataError(
                f"{name} has too few distinct measured values to show its spread "
                f"({count(weights[low == high].sum(), 'row')} measured). {remedy}"
            )


def check_joint(names: list[str], bounds: Bounds, remedy: str) -> None:
    """None may follow exactly from the measured columns, or from those and the other variables."""
    if (rows := int(bounds.weights.sum())) < len(names) + bounds.given.shape[1]:
        raise DataError(f"{count(rows, 'row')} cannot fit {listing(names)}. {remedy}")
    for name, low, high in zip(names, bounds.lower, bounds.upper, strict=True):
        if bounds.given.shape[1] > 1 and _fits_exactly(bounds.given, low, high):
            raise DataError(f"The other predictors fit every {name} exactly. {remedy}")
    whole = bounds[~bounds.hidden.any(axis=0)]
    columns = np.unique(np.hstack([whole.given, whole.lower.T]), axis=0)
    if len(names) > 1 and len(columns) > len(columns.T):
        lengths = np.linalg.norm(columns, axis=0) + 1e-300
        ranks = [
            np.linalg.matrix_rank(m, 1e-10) for m in np.split(columns / lengths, [-len(names)], 1)
        ]
        if np.linalg.matrix_rank(columns / lengths, 1e-10) < sum(ranks) or ranks[1] < len(names):
            raise DataError(
                f"Where all are measured, one of {listing(names)} follows exactly from the rest. "
                "Leave it out."
            )


def check_levels(design: Design, bounds: Bounds) -> None:
    """A censored predictor must vary within groups, and have a bound in each level of a factor."""
    for name, low, high in zip(design.censored, bounds.lower, bounds.upper, strict=True):
        for group in design.matrices.groups:
            if _equal_within(group.codes, low, high, bounds.weights):
                raise DataError(
                    f"The censored predictor {name} is the same in all rows of each {group.label}, "
                    "and jagsflow would give each row a hidden value of its own. Fit one row for "
                    f"each {group.label}, or use a factor of whether {name} was detected."
                )
        for found in one_sided_levels(design, Observations(get_family("normal"), low, high)):
            level = ", ".join(f"{factor} = {value}" for factor, value in found.level.items())
            raise DataError(
                f"Every {name} with {level} ({count(found.weight, 'row')}) is "
                f"{'below' if found.below else 'above'} its limit, so that level's effect cannot "
                f"be told from {name}'s. Merge the level with another, or take out one of the two."
            )


def _equal_within(codes: np.ndarray, lower: Floats, upper: Floats, weights: Weights) -> bool:
    """Whether one value fits all of a group's rows, in every group, and some rows repeat it."""
    highest, lowest = np.full((2, codes.max() + 1), [[-np.inf], [np.inf]])
    np.maximum.at(highest, codes, lower)
    np.minimum.at(lowest, codes, upper)
    measured = np.bincount(codes, weights * (lower == upper))
    return bool((highest <= lowest).all() and measured.max() > 1)


def _fits_exactly(x: Floats, lower: Floats, upper: Floats) -> bool:
    exact = lower == upper
    if not exact.any():
        return False
    fitted = x @ np.linalg.lstsq(x[exact], upper[exact])[0]
    slack = 1e-10 * abs(upper[exact]).max()
    return bool(((lower - slack <= fitted) & (fitted <= upper + slack)).all())


def _can_fit_repeats(rows: Encoded, lower: Floats, upper: Floats) -> bool:
    """Whether some coefficients and effects fit every row, and a measured one is repeated.

    The likelihood then rises without bound as the spread falls, whatever local mode it has, and no
    default prior has a posterior. Whether they exist is a linear programme, which few data reach.
    """
    location, random = rows.location, [*rows.location.groups, *rows.location.smooths]
    measured = (lower == upper) & (~rows.bounds.hidden.any(axis=0) if rows.bounds else True)
    columns = location.x.shape[1] + sum(len(g.levels) * len(g.slopes) for g in random)
    if columns == 1 or len(np.unique(upper[measured])) > columns:  # one value has its own test
        return False
    first, _ = distinct_rows(np.column_stack([rows.table, lower, upper]))
    if not measured[first].sum() < min(location.weights @ measured, columns + 1):
        return False
    from scipy import optimize, sparse

    at = np.arange(len(first))[:, None]
    cells = [(g.values[first], np.broadcast_arrays(at, g.places[first])) for g in random]
    effects = (sparse.coo_array((v.ravel(), np.reshape(places, (2, -1)))) for v, places in cells)
    x = sparse.hstack([sparse.coo_array(location.x[first]), *effects])
    ends = np.array([lower, upper])[:, first]
    ends /= abs(ends[np.isfinite(ends)]).max()
    fits = x * (1 / (sparse.linalg.norm(x, axis=0) + 1e-300)), *ends
    return optimize.milp(np.zeros(x.shape[1]), bounds=(-np.inf, np.inf), constraints=fits).success
