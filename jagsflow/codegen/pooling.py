"""The rows of the marginal form: sorted by kind, and pooled into sufficient statistics."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from jagsflow.core import limits
from jagsflow.core.arrays import Floats, distinct_rows
from jagsflow.core.weights import copy_rows, root_weighted
from jagsflow.families.base import Family, Values
from jagsflow.families.counts import MOST_SUMMED
from jagsflow.laplace.approximation import Approximation
from jagsflow.laplace.density import LogPosterior
from jagsflow.model.likelihood import NARROW_INTERVAL, Observations

# JAGS's probabilities underflow at exp(-708). These leave room for the chains to move.
_LOWEST_LOG_PROBABILITY, _LOWEST_FOR_COUNTS = -200, -550
_MOST_POOLED_PROFILES = 100
_FEW_COPIES = 1.15  # of a row, on average: they cost less than the log that a count needs


@dataclass(frozen=True, eq=False)
class ResidualRows:
    """Rows of one kind. `residual` is the bound that they are compared with, less the fit.

    Rows of one `profile` share every parameter but eta. `slopes` has each block's terms in turn,
    and is 0 for those that do not enter. `hidden` is the place of a row's first copy among those
    with hidden values, or -1. Such a row's fit leaves the censored variables out.
    """

    residual: Floats
    lower: Floats
    upper: Floats
    x: Floats
    codes: np.ndarray  # (row, block)
    slopes: Floats
    profile: np.ndarray
    count: Floats
    log_probability: Floats
    hidden: np.ndarray

    @property
    def is_hidden(self) -> bool:
        return bool((self.hidden >= 0).any())

    def each_copy(self) -> Self:
        """With a row for each, in turn."""
        count = self.count.astype(np.int64)
        rows = self[copy_rows(count)]
        rank = np.arange(len(rows)) - np.repeat(count.cumsum() - count, count)
        hidden = rows.hidden + rank * (rows.hidden >= 0)
        return replace(rows, count=np.ones(len(rows)), hidden=hidden)

    def __len__(self) -> int:
        return len(self.count)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


@dataclass(frozen=True, eq=False)
class RowSet:
    """A table in batches, which begin at `firsts`. With `divides`, it is the truncation's.

    A batch depends on one block of each grouping's levels and one batch of hidden values, and the
    product of its probabilities is far from underflow.
    Its rows share their lower end with their window if `flush` is -1, and their
    upper end if it is 1.
    """

    name: str
    kind: str
    rows: ResidualRows
    firsts: np.ndarray
    divides: bool = False
    flush: int = 0


@dataclass(frozen=True, eq=False)
class Latent:
    """Rows whose value is `bound + step * excess`, with the excess between 0 and `room`.

    Their residuals are those of the bound. For a count, the product is cut to a whole number.
    """

    rows: ResidualRows
    bound: Floats
    step: Floats
    room: Floats


@dataclass(frozen=True, eq=False)
class Arrangement:
    """`profiles` is one distinct row of each. The last three have a number for each profile.

    `densities` counts the rows that enter by their density, and `zeros` the true zeros. `gap` is
    the former's mean log(arithmetic mean / geometric mean), which pooling by sums leaves out.
    With serial correlation the censored rows are in no set, since `every` row has its score.
    """

    sets: list[RowSet]
    latent: Latent | None
    profiles: np.ndarray
    densities: Floats
    zeros: Floats
    gap: Floats
    every: ResidualRows


@dataclass(frozen=True, eq=False)
class Batching:
    """Each Gaussian block's levels move `sizes` at a time. Rows' hidden values have a `batch`."""

    sizes: np.ndarray
    batch: np.ndarray

    def of(
        self, name: str, kind: str, rows: ResidualRows, divides: bool = False, flush: int = 0
    ) -> Iterator[RowSet]:
        """The complete rows, and those with hidden values."""
        copies = rows[rows.hidden >= 0].each_copy() if rows.is_hidden else rows[:0]
        for prefix, own in [("", rows[rows.hidden < 0]), ("hidden_", copies)]:
            if not len(own):
                continue
            if kind != "exact" and own.count.sum() < _FEW_COPIES * len(own):
                own = own.each_copy()
            cell = self.batch[own.hidden] if prefix else distinct_rows(own.codes // self.sizes)[1]
            logs = np.zeros(len(own)) if kind == "exact" else own.log_probability
            # In order of probability, the branches in JAGS's CDFs are predictable: a tenth faster.
            order = np.lexsort((logs, cell))
            batch = np.fmin(logs[order] / _LOWEST_LOG_PROBABILITY, 1).cumsum() // 1
            changes = np.append(True, (np.diff(cell[order]) != 0) | (np.diff(batch) != 0))
            yield RowSet(prefix + name, kind, own[order], np.flatnonzero(changes), divides, flush)


def arrange_joint(mode: Approximation, batching: Batching) -> list[RowSet]:
    """The censored variables' rows, which have a column of residuals for each."""
    density, bounds = mode.density, mode.density.rows.bounds
    means = [bounds.given @ mode.centre[density.basis.spans[role]] for role in density.basis.means]
    residuals = (np.where(density.rows.is_hidden, 0, bounds.lower) - means).T
    rows = _residual_rows(density, residuals, bounds.given, of_response=False)
    tables = _pool_squares(rows[rows.hidden < 0]) | {"rows": rows[rows.hidden >= 0]}
    return [s for name, own in tables.items() for s in batching.of(f"joint_{name}", "exact", own)]


def _residual_rows(
    density: LogPosterior, residual: Floats, x: Floats, of_response: bool
) -> ResidualRows:
    """As if they were measured, and of one profile."""
    rows, zeros = density.rows, np.zeros(len(x))
    codes, slopes = [np.empty((len(x), 0), dtype=int)], [np.empty((len(x), 0))]
    for block, group in zip(density.basis.blocks, rows.groups, strict=True):
        enters = block.of_response == of_response
        codes.append(group.codes[:, None] * enters)
        slopes.append(group.values * enters)
    copies = rows.count.astype(int) * rows.is_hidden
    hidden = np.where(rows.is_hidden, copies.cumsum() - copies, -1)
    columns = x, np.hstack(codes), np.hstack(slopes), zeros.astype(int), rows.count, zeros, hidden
    return ResidualRows(residual, zeros, zeros, *columns)


def arrange_response(mode: Approximation, values: list[Values], batching: Batching) -> Arrangement:
    """Residuals are from the `mode`. JAGS must compute the rows at all the typical `values`."""
    density, rows = mode.density, mode.density.rows
    seen, location, x = rows.seen, rows.encoded.location, rows.encoded.location.x
    assert seen
    family = seen.family
    profiles, profile = distinct_rows(np.hstack([x[:, :0], *rows.encoded.others.values()]))
    if columns := location.censored_x:
        x = x + columns.change(columns.stand_in * ~rows.is_hidden)
    fitted = x @ mode.centre[density.basis.spans["eta"]] + location.offset
    plain = replace(_residual_rows(density, -fitted, x, of_response=True), profile=profile)

    def table(bounds: Observations) -> ResidualRows:
        bound = np.where(bounds.lower == -np.inf, bounds.upper, bounds.lower)
        residual = -fitted if family.support.discrete else bound - fitted
        logs = np.min([bounds.log_probability(each) for each in values], axis=0)
        return replace(
            plain, residual=residual, lower=bounds.lower, upper=bounds.upper, log_probability=logs
        )

    if family.base is not family and family.support.discrete:  # a count of 0 is one below 1
        seen = replace(seen, lower=np.where(seen.upper == 0, -np.inf, seen.lower))
    seen = _narrow_as_measured(seen, rows.count, values)
    every, zero, exact = table(seen), seen.upper == -np.inf, seen.lower == seen.upper
    flush, logs = seen.flush * bool(seen.family.marginal.far_residuals), every.log_probability
    if flush.any():  # such a row and its window are held where neither underflows
        logs = np.where(flush, np.min([seen.log_likelihood(each) for each in values], axis=0), logs)
    beyond = ~exact & _beyond_jags(family, replace(every, log_probability=logs), values)
    kinds, beyond = ({}, beyond & exact) if density.series else (seen.kinds, beyond)
    densities = np.bincount(profile, rows.count * ((exact & ~zero) | beyond))
    zeros = np.bincount(profile, rows.count * zero)
    pooled, gap = _pooled(family, every[exact & ~zero & ~rows.is_hidden], len(profiles))
    sets = [each for name, own in pooled.items() for each in batching.of(name, "exact", own)]
    sets += batching.of("exact", "exact", every[exact & ~zero & rows.is_hidden])
    windows, flush = table(seen.window) if seen.window else every, flush * ~beyond
    for end, prefix in {0: "", -1: "lowest_", 1: "highest_"}.items():
        for kind, chosen in kinds.items():
            if kind != "exact" and len(own := chosen[~beyond[chosen] & (flush[chosen] == end)]):
                for name, same in _by_limit(family, kind, every[own]).items():
                    sets += batching.of(prefix + name, kind, same, False, end)
        for kind, chosen in seen.window.kinds.items() if seen.window else []:
            if len(own := chosen[flush[chosen] == end]):
                name = f"{prefix}{kind}_window"
                sets += batching.of(name, kind, _merged(windows[own]), True, end)
    latent = _latent(family, every, np.flatnonzero(beyond), values[0]) if beyond.any() else None
    gap = gap / np.maximum(densities, 1)
    return Arrangement(sets, latent, profiles, densities, zeros, gap, every)


def _by_limit(family: Family, kind: str, rows: ResidualRows) -> dict[str, ResidualRows]:
    """Counts under each small limit are apart, since they have a term of their own."""
    if kind != "left" or not family.support.discrete:
        return {kind: rows}
    small = np.unique(rows.upper[rows.upper <= MOST_SUMMED])
    tables = {f"to{limit:.0f}_left": rows[rows.upper == limit] for limit in small}
    return tables | {kind: rows[rows.upper > MOST_SUMMED]}


def _narrow_as_measured(seen: Observations, count: Floats, values: list[Values]) -> Observations:
    """A repeated row in a narrow interval counts by its density, so its copies need no nodes."""
    if seen.family.support.discrete:
        return seen
    lower, upper = seen.lower, seen.upper
    with np.errstate(invalid="ignore"):
        widths = [(upper - lower) / seen.family.unit(each) for each in values]
        narrow = (np.max(widths, axis=0) < NARROW_INTERVAL) & (count > 1)
        lower, upper = np.where(narrow, (lower + upper) / 2, [lower, upper])
    return replace(seen, lower=lower, upper=upper)


def _beyond_jags(family: Family, rows: ResidualRows, values: list[Values]) -> np.ndarray:
    """The censored rows whose probability JAGS cannot compute."""
    if family.baseline:  # a spline's terms are exact in logs
        return np.zeros(len(rows), dtype=bool)
    lowest = _LOWEST_FOR_COUNTS if family.support.discrete else _LOWEST_LOG_PROBABILITY
    beyond = rows.log_probability < lowest
    with np.errstate(all="ignore"):
        for each in values:
            beyond |= rows.upper - rows.lower < NARROW_INTERVAL * family.unit(each)
    return beyond & ~(family.has_cure & (rows.upper == np.inf))


def _latent(family: Family, every: ResidualRows, places: np.ndarray, values: Values) -> Latent:
    limits.check_latent_values(int(every.count[places].sum()))
    rows, places = every[places].each_copy(), np.repeat(places, every.count[places].astype(int))
    p = {role: np.broadcast_to(value, len(every))[places] for role, value in values.items()}
    discrete, width = family.support.discrete, rows.upper - rows.lower
    downward = (rows.lower == -np.inf) | (family.support.to_predictor(rows.upper) < p["eta"])
    bound = np.where(downward, rows.upper, rows.lower + discrete)
    if discrete:  # the residual is then that of eta alone
        unit, width = np.sqrt(bound + 1), np.minimum(width, rows.upper + 1)
    else:
        unit, far_end = family.unit(p), np.where(downward & np.isfinite(width), width, 0)
        rows = replace(rows, residual=rows.residual + far_end)
    decay = (family.logpdf(bound + unit / 1e3, p) - family.logpdf(bound - unit / 1e3, p)) * 500
    step = np.clip(2 * unit / np.hypot(decay, 1), discrete, width)
    return Latent(rows, bound, np.where(downward, -step, step), np.minimum(width / step, 1e6))


def _pooled(
    family: Family, rows: ResidualRows, profiles: int
) -> tuple[dict[str, ResidualRows], Floats]:
    """The measured rows' tables by name, and each profile's total gap."""
    gap, pooling = np.zeros(profiles), family.marginal.pooling
    if pooling == "squares" and profiles <= _MOST_POOLED_PROFILES:
        return _pool_squares(rows), gap
    if len(rows) and pooling == "sums":
        keys = np.column_stack([rows.codes, rows.profile, rows.x, rows.slopes])
        first, kind = distinct_rows(keys)
        count, top = np.bincount(kind, rows.count), np.full(len(first), -np.inf)
        np.maximum.at(top, kind, rows.residual)
        below = rows.residual - top[kind]
        lift = np.log1p(np.bincount(kind, rows.count * np.expm1(below)) / count)
        gap = np.bincount(rows.profile, rows.count * (lift[kind] - below), profiles)
        rows = replace(rows[first], residual=top + lift, count=count)
    return {"exact": rows}, gap


def _pool_squares(rows: ResidualRows) -> dict[str, ResidualRows]:
    """A sum of squared residuals is that of the few rows of the QR decomposition's R."""
    if not len(rows):
        return {}
    # Blocks with the same slopes share a column, and so need only one row of a triangle.
    same = (rows.slopes.T[:, None] == rows.slopes.T).all(axis=-1) & rows.slopes.any(axis=0)
    used = same.diagonal() & ~np.tril(same, -1).any(axis=1)
    terms, width = int(used.sum()), rows.x.shape[1]

    def table(cells: Floats, like: ResidualRows) -> ResidualRows:
        slopes, x, residual = np.hsplit(cells, [terms, terms + width])
        own = {"slopes": slopes @ same[used], "x": x, "codes": like.codes * slopes.any()}
        residual = residual.reshape(like.residual.shape)
        return replace(like, residual=residual, count=np.ones(len(x)), **own)

    cells = np.column_stack([rows.slopes[:, used], rows.x, rows.residual])
    keys = np.column_stack([rows.codes, rows.profile])
    cells, source = _triangles(root_weighted(cells, rows.count), keys)
    # Only a triangle's first rows involve its groups' effects. The rest pool across groups.
    own, tables = cells[:, :terms].any(axis=1), {}
    if own.any():
        tables["between"] = table(cells[own], rows[source[own]])
    if not own.all():
        rest, first = _triangles(cells[~own, terms:], rows.profile[source[~own], None])
        tables["exact"] = table(np.pad(rest, [(0, 0), (terms, 0)]), rows[source[~own][first]])
    return tables


def _triangles(cells: Floats, keys: np.ndarray) -> tuple[Floats, np.ndarray]:
    """The R of each key's rows, end to end, and for each of their rows one that it came from."""
    kind = distinct_rows(keys)[1]
    order, sizes, parts, sources = np.argsort(kind, kind="stable"), np.bincount(kind), [], []
    size_of_row: np.ndarray = sizes[kind]
    for size in np.unique(sizes):  # those of one size at once
        places = order[size_of_row[order] == size].reshape(-1, size)
        triangles = np.linalg.qr(cells[places], mode="r")
        parts.append(triangles.reshape(-1, cells.shape[1]))
        sources.append(places[:, 0].repeat(triangles.shape[1]))
    return np.vstack(parts), np.concatenate(sources)


def _merged(rows: ResidualRows) -> ResidualRows:
    columns = [rows.lower, rows.upper, rows.residual, rows.profile, rows.x, rows.codes, rows.slopes]
    first, kind = distinct_rows(np.column_stack([*columns, rows.hidden]))
    return replace(rows[first], count=np.bincount(kind, rows.count))
