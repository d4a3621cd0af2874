"""The one representation of a response, two bounds a row, and its form for JAGS's `dinterval`."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jagsflow.core.arrays import Floats, Mask, to_floats
from jagsflow.core.errors import Caution, ModelError, count, name_rows, warn, whole_number
from jagsflow.core.weights import Weights, unit_weights
from jagsflow.data.columns import aligned, aligned_floats
from jagsflow.data.findings import Findings, raise_doubts
from jagsflow.data.notation.cells import Limit, read_cells, read_numbers
from jagsflow.data.notation.flags import read_flag
from jagsflow.data.notation.numerals import check_mark
from jagsflow.data.notation.results import Kind
from jagsflow.data.notation.units import one_unit


class Censored:
    """Values known to lie between `lower` and `upper`.

    Equal bounds are a measured value. An open side is infinite, and may be given as NaN or
    None. A row open on both sides is missing. In a mapping given to `fit`, it is a column.

    Args:
        lower: The lower bound of each row, or one for all.
        upper: The upper bound of each row, or one for all.

    Example:
        >>> print(jf.Censored(lower=[None, 1.2, 10], upper=[0.5, 1.2, None]))
        1 measured, 1 below 1 limit, 1 above 1 limit
    """

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        labels, (low, high) = aligned_floats(lower=lower, upper=upper)
        self.lower: Floats = np.where(np.isnan(low), -np.inf, low)
        self.upper: Floats = np.where(np.isnan(high), np.inf, high)
        findings = Findings(labels)
        check_bounds(self.lower, self.upper, findings, "The value")
        findings.raise_problems()

    @classmethod
    def below(cls, values: ArrayLike, limit: ArrayLike) -> Self:
        """NaN, or a value under its limit, is a non-detect.

        Args:
            values: The numbers, with NaN or None for a non-detect.
            limit: The detection limit, as one number or one a row.

        Example:
            >>> print(jf.Censored.below([0.2, None, 3.1], limit=0.5))
            1 measured, 2 below 1 limit
        """
        labels, (numbers, limits) = aligned_floats(values=values, limit=limit)
        hidden = np.isnan(numbers) | (numbers < limits)
        return cls.from_flags(pd.Series(np.where(hidden, limits, numbers), labels), left=hidden)

    @classmethod
    def from_flags(
        cls, values: ArrayLike, left: ArrayLike | None = None, right: ArrayLike | None = None
    ) -> Self:
        """A flagged row's value is its limit.

        Args:
            values: The measurements and limits.
            left: True, 1 or "yes" where the truth is below the value.
            right: The same where it is above.

        Example:
            >>> print(jf.Censored.from_flags([0.5, 1.2, 3.1], left=[True, False, False]))
            2 measured, 1 below 1 limit
        """
        labels, columns = aligned({"values": values, "left": left, "right": right})
        numbers = to_floats("values", columns["values"])
        findings, blank = Findings(labels), np.isnan(numbers)

        def flagged(name: str, flags: ArrayLike | None) -> Mask:
            if flags is None:
                return np.zeros(len(numbers), dtype=bool)
            flag = read_flag(pd.Series(columns[name], name=name), findings)
            findings.refuse(np.isnan(flag) & ~blank, f"{name} is blank", "Give True or False.")
            return flag == 1

        below, above = flagged("left", left), flagged("right", right)
        findings.refuse(below & above, "Both left and right are set", "Keep one of them.")
        unbounded = (below | above) & ~np.isfinite(numbers)
        findings.refuse(unbounded, "A censored value has no finite limit", "Give the limit.")
        findings.raise_problems()
        lower = pd.Series(np.where(below, -np.inf, numbers), labels)
        return cls(lower, np.where(above, np.inf, numbers))

    @classmethod
    def parse(cls, texts: Any, limit: ArrayLike | None = None, decimal: str | None = None) -> Self:
        """Read results as a lab writes them: `<0.5`, `>2419.6`, `ND`, `1.2 J`, `[2.3-5]`.

        Args:
            texts: The results, as text or numbers.
            limit: One number, or one a row. With it, a blank or `ND` is below the limit.
                Without, a blank is missing.
            decimal: "." or ",", for numbers such as 1,234 when no other settles the matter.

        Example:
            >>> print(jf.Censored.parse(["<0.5", "1.2", "ND"], limit=1))
            1 measured, 2 below 2 limits
        """
        check_mark(decimal)
        labels, columns = aligned({"texts": texts, "limit": limit})
        column = pd.Series(columns["texts"], labels, columns["texts"].dtype, "The value")
        raise_doubts(column.to_frame(), [] if decimal else ["The value"])
        cells = read_cells(column, findings := Findings(labels), decimal)
        cells.refuse_unreadable()
        if limit is not None:
            limits = read_numbers(pd.Series(columns["limit"], name="limit"), findings, Kind.BELOW)
            cells.units += limits.units
            cells.blanks_as_non_detects(limits.number, False)
            cells.apply_limit(Limit(limits.number, "limit="), ~cells.censored)
        lower, upper = cells.bounds()
        findings.raise_problems()
        one_unit("The value", cells.units, labels)
        for caution in (note for note in findings.as_notes() if isinstance(note, Caution)):
            warn(caution)
        return cls.unchecked(lower, upper)

    @classmethod
    def unchecked(cls, lower: Floats, upper: Floats) -> Self:
        """Wrap arrays of bounds that are known to be sound, without a copy. They may be empty."""
        values = object.__new__(cls)
        values.lower, values.upper = lower, upper
        return values

    @property
    def exact(self) -> Mask:
        """The measured rows."""
        return self.lower == self.upper

    @property
    def left(self) -> Mask:
        """The rows known only to be at or below `upper`."""
        return np.isinf(self.lower) & np.isfinite(self.upper)

    @property
    def right(self) -> Mask:
        """The rows known only to be above `lower`."""
        return np.isfinite(self.lower) & np.isinf(self.upper)

    @property
    def interval(self) -> Mask:
        """The rows between two different finite bounds."""
        return np.isfinite(self.lower) & np.isfinite(self.upper) & ~self.exact

    @property
    def missing(self) -> Mask:
        """The rows of which nothing is known."""
        return np.isinf(self.lower) & np.isinf(self.upper)

    def dinterval(
        self,
        name: str = "x",
        indicator: str = "isAboveLOD",
        limit: str = "LOD",
        support: tuple[float, float] = (0, np.inf),
    ) -> "Dinterval":
        """Data and initial values for `isAboveLOD[i] ~ dinterval(x[i], LOD[i])`.

        The indicator is 0 at or under the limit and 1 above. With interval rows the limit has
        two columns (write `LOD[i, ]`) and the codes are 0 to 2. A missing row keeps its place,
        with NA for both value and indicator, so that covariates stay aligned.
        """
        if len({"N", name, indicator, limit}) < 4:
            raise ModelError("name, indicator and limit must differ from each other and from N.")
        findings = Findings(pd.RangeIndex(len(self)))
        findings.refuse(
            (self.upper <= support[0]) | (self.lower >= support[1]),
            f"{name} is outside the support ({support[0]:g}, {support[1]:g})",
            "Correct the data, or pass the distribution's range, as in support=(-np.inf, np.inf).",
            np.where(self.right, self.lower, self.upper),
        )
        findings.raise_problems()
        if self.missing.any():
            rows = name_rows(np.flatnonzero(self.missing))
            warn(f"{name} is missing in {rows}. JAGS will predict it there and learn nothing.")
        return Dinterval(self.lower, self.upper, (name, indicator, limit), support)

    def __len__(self) -> int:
        return len(self.lower)

    def __getitem__(self, rows: Any) -> Self:
        return self.unchecked(*np.atleast_1d(self.lower[rows], self.upper[rows]))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Censored):
            return NotImplemented
        return np.array_equal(self.lower, other.lower) and np.array_equal(self.upper, other.upper)

    def __str__(self) -> str:
        return census(self, unit_weights(len(self)))

    def __repr__(self) -> str:
        return f"Censored({self})"


def as_bounds(values: Censored) -> pd.arrays.IntervalArray:
    """As a table's column."""
    ends = (np.where(values.missing, np.nan, end) for end in (values.lower, values.upper))
    return pd.arrays.IntervalArray.from_arrays(*ends, closed="both")


def census(values: Censored, weights: Weights) -> str:
    """'12 measured, 3 below 1 limit'."""
    parts = [f"{weights @ values.exact:,} measured"]
    sides = ("below", values.left, values.upper), ("above", values.right, values.lower)
    for side, rows, ends in sides:
        if rows.any():
            parts.append(f"{weights @ rows:,} {side} {count(len(np.unique(ends[rows])), 'limit')}")
    if between := weights @ values.interval:
        parts.append(f"{between:,} in {'an interval' if between == 1 else 'intervals'}")
    if missing := weights @ values.missing:
        parts.append(f"{missing:,} missing")
    return ", ".join(parts)


def check_bounds(lower: Floats, upper: Floats, findings: Findings, name: str) -> None:
    """Refuse the rows whose bounds enclose no number."""
    for rows, what, remedy in (
        (lower > upper, "has its bounds reversed", "Put the lower bound first."),
        ((lower == np.inf) | (upper == -np.inf), "is infinite", "Give a finite value or limit."),
    ):
        if rows.any():
            pairs = np.empty(len(rows), dtype=object)
            pairs[rows] = [f"{a:g} to {b:g}" for a, b in zip(lower[rows], upper[rows], strict=True)]
            findings.refuse(rows, f"{name} {what}", remedy, pairs)


class Dinterval:
    """The data for `indicator[i] ~ dinterval(x[i], limit[i])`, and starts for the censored `x`.

    NaN stands for NA. `window` holds the two ends of the range that each row starts in.
    """

    def __init__(
        self, lower: Floats, upper: Floats, names: Sequence[str], support: tuple[float, float]
    ) -> None:
        """`names` are the value's, the indicator's and the limit's."""
        cells = np.where(lower == upper, lower, np.nan), *_code_rows(lower, upper)
        self.data: dict[str, Any] = {"N": len(lower)} | dict(zip(names, cells, strict=True))
        # An unmeasured row starts in the part of its interval that is nearest the bulk of the data.
        centre, spread = _centre_and_spread(lower, upper)
        low, high = np.maximum(lower, support[0]), np.minimum(upper, support[1])
        anchor = np.where(lower == upper, np.nan, np.clip(centre, low, high))
        reach = np.maximum(spread, np.abs(anchor) * 1e-9)  # never lost to rounding
        self.name = names[0]
        self.window = np.maximum(low, anchor - reach), np.minimum(high, anchor + reach)

    def start(self, rng: np.random.Generator) -> dict[str, Floats]:
        """One chain's initial values: inside the bounds, and NaN on measured rows."""
        low, high = self.window
        share = rng.uniform(0.1, 0.9, len(low))
        inside = np.minimum(low * (1 - share) + high * share, np.nextafter(high, -np.inf))
        return {self.name: np.maximum(inside, np.nextafter(low, np.inf))}

    def inits(self, chains: int = 4, seed: int | None = None) -> list[dict[str, Floats]]:
        """Initial values for each chain, all different."""
        streams = np.random.default_rng(seed).spawn(whole_number("chains", chains))
        return [self.start(rng) for rng in streams]


def _code_rows(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Each row's code, NaN if it is missing, and its finite cut point or pair of them."""
    has_lower, has_upper, exact = np.isfinite(lower), np.isfinite(upper), lower == upper
    known = np.where(has_upper, upper, np.where(has_lower, lower, 0.0))
    left, right = has_upper & ~has_lower, has_lower & ~has_upper
    if (between := has_lower & has_upper & ~exact).any():
        # Only a true bound decides the code, so any finite number will do for the other cut.
        margin = np.maximum(np.abs(known) / 2, _centre_and_spread(lower, upper)[1])
        first = np.select([left, between], [upper, lower], known - margin)
        second = np.select([right, between], [lower, upper], known + margin)
        cuts = np.column_stack([first, second])
        codes = 1.0 - left + right
    else:
        cuts = np.where(left | right, known, _nearest_limits(known, upper[left], lower[right]))
        codes = np.where(exact, known > cuts, right).astype(float)
    return np.where(has_lower | has_upper, codes, np.nan), cuts


def _nearest_limits(values: Floats, detection: Floats, follow_up: Floats) -> Floats:
    """Limits for measured rows. Any would do; these read as a person would have written them."""
    if len(detection):
        limits = np.unique(detection)
        return limits[np.maximum(np.searchsorted(limits, values) - 1, 0)]
    limits = np.unique(np.append(follow_up, values.max(initial=-np.inf)))
    return limits[np.searchsorted(limits, values)]


def _centre_and_spread(lower: Floats, upper: Floats) -> tuple[float, float]:
    """The median of the finite bounds and their typical distance from it, in the data's units."""
    bounds = np.concatenate([lower, upper])
    bounds = bounds[np.isfinite(bounds)]
    if not len(bounds):
        return 0.0, 1.0
    centre = float(np.median(bounds))
    distances = np.abs(bounds[bounds != centre] - centre)
    return centre, float(np.median(distances)) if len(distances) else abs(centre) / 2 or 1.0
