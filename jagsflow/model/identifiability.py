"""Whether the data can speak about each parameter, or only the prior would."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError, ModelError, count, listing
from jagsflow.data.censored import Censored
from jagsflow.families.catalogue import Family
from jagsflow.formula.design import Design
from jagsflow.formula.predictors import as_factor


@dataclass(frozen=True, eq=False)
class OneSided:
    """A factor level, or cell of levels, whose rows are all censored on the same side."""

    level: dict[str, str]
    rows: np.ndarray  # positions among the fitted rows
    below: bool  # every row is below its limit, so the level is bounded above only

    def __str__(self) -> str:
        level = ", ".join(f"{name} = {value}" for name, value in self.level.items())
        side, bound = ("below", "above") if self.below else ("above", "below")
        return (
            f"Every row with {level} ({count(len(self.rows), 'row')}) is {side} its limit, so that "
            f"level is bounded {bound} only: the data set no limit on its other side."
        )


def check_terms(design: Design) -> None:
    """Refuse collinear terms, and group terms with nothing to vary over."""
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
    names = [group.name for group in design.matrices.groups]
    for group in design.matrices.groups:
        if names.count(group.name) > 1:
            raise ModelError(f"Two group terms are both named {group.name}. Rename a column.")
        if len(group.levels) < 2 or not group.values.any():
            raise DataError(f"{group.name} has nothing to vary over. Take it out of the formula.")


def location_problem(response: Censored) -> str | None:
    for side, rows in [("below", response.left), ("above", response.right)]:
        if rows.all():
            return f"Every value is {side} its limit ({response}), so the data give only a bound"
    return None


def spread_problem(family: Family, design: Design, lower: Floats, upper: Floats) -> str | None:
    """Why the likelihood has no peak in the spread. The bounds are on the working scale."""
    if family.spread is None:
        return None
    x = design.matrices.x
    if lower.max() <= upper.min() or (x.shape[1] > 1 and _fits_exactly(x, lower, upper)):
        if x.shape[1] > 1:
            cause = "The terms fit every row exactly"
        elif len(x) == 1:
            cause = "There is only one value"
        elif (lower == upper).all():
            cause = "All values are equal"
        else:
            cause = "One and the same value fits every row"
        return f"{cause}, so the data show no spread"
    left, right = lower == -np.inf, upper == np.inf
    if (left | right).all() and x.shape[1] == 1 and upper[left].mean() <= lower[right].mean():
        return "Every value is beyond a limit and none lies between, so the spread has no bound"
    for group in design.matrices.groups:
        if group.slope is None and len(group.levels) == len(x):
            return f"Each {group.grouping} has one row, so its sd cannot be told from the spread"
    return None


def _fits_exactly(x: Floats, lower: Floats, upper: Floats) -> bool:
    exact = lower == upper
    if not exact.any():
        return False
    fitted = x @ np.linalg.lstsq(x[exact], upper[exact])[0]
    slack = 1e-10 * abs(upper[exact]).max()
    return bool(((lower - slack <= fitted) & (fitted <= upper + slack)).all())


def one_sided_levels(design: Design, response: Censored) -> Iterator[OneSided]:
    table, x = design.table, design.matrices.x
    reported = np.zeros(len(table), dtype=bool)
    for columns in sorted(filter(None, set(design.factors)), key=lambda c: (len(c), c)):
        if not all(map(design.has_levels, columns)):
            continue
        cells = table[list(columns)].apply(as_factor).groupby(list(columns), observed=True)
        for key, rows in cells.indices.items():
            below = response.left[rows].all()
            if (below or response.right[rows].all()) and not reported[rows].all():
                member = np.isin(np.arange(len(x)), rows)
                if np.allclose(x @ np.linalg.lstsq(x, member)[0], member):  # free to move alone
                    reported[rows] = True
                    values = key if isinstance(key, tuple) else (key,)
                    yield OneSided(dict(zip(columns, values, strict=True)), rows, bool(below))
