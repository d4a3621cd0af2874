"""The censored values of each row, given the parameters and all that the row shows.

Expectation propagation (Minka 2001) gives a normal approximation. From it the values are proposed
one after another, each inside its bounds (Geweke, Hajivassiliou and Keane). Importance weights
then make integrals and draws right, so a poor approximation only costs precision.

Arrays have the variables first, and end with (draw, row).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from scipy.special import ndtr

from jagsflow.core.arrays import Floats, stand_in
from jagsflow.core.quadrature import normal_nodes
from jagsflow.families.base import Values
from jagsflow.formula.censored import CensoredColumns
from jagsflow.model.hidden import truncated
from jagsflow.model.hidden.bounds import Bounds
from jagsflow.model.likelihood import Observations

POINTS = 32  # of a row's integral, by default
_SWEEPS = 3
_CANDIDATES = 24
_BLOCK_VALUES = 300_000


@dataclass(frozen=True, eq=False)
class ResponsePart:
    """The response's parameters, whose eta gains `slopes` times the variables, and its rows.

    A variable that is `on_logs` enters eta as itself, though its log is what is normal.
    """

    p: Values
    slopes: Floats
    on_logs: list[bool]
    seen: Observations | None

    @classmethod
    def of(
        cls,
        p: Values,
        beta: Floats,
        columns: CensoredColumns,
        on_logs: list[bool],
        seen: Observations | None,
    ) -> Self:
        """`p` holds the parameters at the variables' stand-ins."""
        slopes = beta @ columns.loadings.swapaxes(1, 2)
        base = p["eta"] - (slopes * columns.stand_in[:, None]).sum(axis=0)
        return cls(p | {"eta": base}, slopes, on_logs, seen)

    def eta(self, values: Floats) -> Floats:
        parts = zip(self.slopes, design_values(values, self.on_logs), strict=True)
        return sum((slope * own for slope, own in parts), self.p["eta"])

    def __getitem__(self, rows: np.ndarray) -> Self:
        p = {role: v if v.shape[-1] == 1 else v[..., rows] for role, v in self.p.items()}
        return type(self)(p, self.slopes[..., rows], self.on_logs, self.seen and self.seen[rows])


@dataclass(frozen=True, eq=False)
class Proposal:
    """Value k is normal inside its bounds, about `centre[k] + sum(slopes[k, j] * value[j])`.

    A value with one bound may have a longer tail: d sds from that bound become d + `tail` d^2.
    """

    bounds: Bounds
    centre: Floats
    slopes: Floats  # 0 unless j < k
    sd: Floats
    tail: Floats

    def at(self, shares: Floats) -> tuple[Floats, Floats]:
        """The values at these quantiles, and each row's log density."""
        values, total = list[Floats](), np.zeros(())
        for k, (lower, upper) in enumerate(zip(self.bounds.lower, self.bounds.upper, strict=True)):
            mean = sum((self.slopes[k, j] * values[j] for j in range(k)), self.centre[k])
            value, density = truncated.quantile(shares[k], lower, upper, mean, self.sd[k])
            if self.tail[k].any():
                gap = value - stand_in(lower, upper)
                growth = self.tail[k] * abs(gap) / self.sd[k]
                value, density = value + gap * growth, density - np.log1p(2 * growth)
            values.append(np.where(lower < upper, value, lower))
            total = total + np.where(lower < upper, density, 0)
        return np.array(values), total


@dataclass(frozen=True, eq=False)
class Conditional:
    """The variables are normal about `mean` with the Cholesky factor `root`, inside `bounds`."""

    bounds: Bounds
    mean: Floats  # (variable, draw, row)
    root: Floats  # (variable, variable, draw, 1 or row)
    outcome: ResponsePart | None

    @classmethod
    def of(cls, bounds: Bounds, mean: Floats, root: Floats, outcome: ResponsePart | None) -> Self:
        """`root` is (draw, variable, variable)."""
        return cls(bounds, mean, root.transpose(1, 2, 0)[..., None], outcome)

    def __getitem__(self, rows: np.ndarray) -> Self:
        outcome = self.outcome and self.outcome[rows]
        root = self.root if self.root.shape[-1] == 1 else self.root[..., rows]
        return type(self)(self.bounds[rows], self.mean[..., rows], root, outcome)

    def moved(self, means: Floats, variances: Floats) -> Self:
        """With independent normal effects of these means and variances added to the variables."""
        if not variances.any():
            return replace(self, mean=self.mean + means)
        covariance = np.einsum("ac...,bc...->...ab", self.root, self.root)
        covariance = covariance + np.moveaxis(variances, 0, -1)[..., None] * np.eye(len(means))
        root = np.linalg.cholesky(covariance).transpose(2, 3, 0, 1)
        return replace(self, mean=self.mean + means, root=root)

    def shifted(self, shifts: Floats) -> Self:
        """With the first of these, if there are any, added to eta, and the rest to the means."""
        if not (self.outcome and len(shifts)):
            return self
        p = self.outcome.p | {"eta": self.outcome.p["eta"] + shifts[0]}
        return replace(self, mean=self.mean + shifts[1:], outcome=replace(self.outcome, p=p))

    def log_density(self, values: Floats) -> Floats:
        """Of each row's values, and of its response if that is seen."""
        scores, total = list[Floats](), self._log_response(values)
        for k, row in enumerate(self.root):
            known = sum((row[j] * scores[j] for j in range(k)), self.mean[k])
            scores.append((values[k] - known) / row[k])
            total = total - scores[k] ** 2 / 2 - (np.log(row[k]) + truncated.LOG_ROOT_2_PI)
        return total

    def log_likelihood(self) -> Floats:
        """Of all that each row shows, with the hidden values integrated out."""
        found = np.empty(self.mean.shape[1:])
        for rows, values, log_weights in self.quadrature(POINTS):
            found[:, rows] = log_sum(self[rows].log_terms(values, log_weights))
        return found

    def quadrature(self, points: int) -> Iterator[tuple[np.ndarray, Floats, Floats]]:
        """Some rows at a time: values (variable, point, draw, row), and their log weights."""
        for _, rows in self.blocks(points):
            shares, log_weights = _rule(self.bounds.hidden[:, rows], points)
            values, proposed = self[rows]._proposed(shares)
            yield rows, values, log_weights - proposed

    @np.errstate(all="ignore")
    def log_terms(self, values: Floats, log_weights: Floats) -> Floats:
        """Each point's part in its row's integral. It is never NaN or infinite."""
        return np.fmax(self.log_density(values) + log_weights, -1e300)

    def sample(self, rng: np.random.Generator) -> Floats:
        """One set of values for each draw and row."""
        found = np.empty(self.mean.shape)
        for count, rows in self.blocks(_CANDIDATES):
            some, exact = self[rows], count < 1 + (self._seen is None)
            size = 1 if exact else _CANDIDATES
            shares = rng.random((len(found), size, *some.mean.shape[1:]))
            shares[0] = (shares[0] + np.arange(size)[:, None, None]) / size
            values, proposed = some._proposed(shares)
            logs = some.log_terms(values, -proposed)
            chances = np.exp(logs - log_sum(logs))
            chosen = (chances.cumsum(axis=0)[:-1] < rng.random(chances.shape[1:])).sum(axis=0)
            found[..., rows] = np.take_along_axis(values, chosen[None, None], axis=1)[:, 0]
        return found

    def proposal(self) -> Proposal:
        with np.errstate(all="ignore"):
            return _Propagation(self).proposal()

    @property
    def _seen(self) -> Observations | None:
        return self.outcome.seen if self.outcome else None

    def _log_response(self, values: Floats) -> Floats:
        if not (self.outcome and self.outcome.seen):
            return np.zeros(())
        return self.outcome.seen.log_likelihood(self.outcome.p | {"eta": self.outcome.eta(values)})

    @np.errstate(all="ignore")
    def _proposed(self, shares: Floats) -> tuple[Floats, Floats]:
        if self.bounds.hidden.any():
            return self.proposal().at(shares)
        values = np.broadcast_to(self.bounds.lower[:, None], self.mean.shape)[:, None]
        return values, np.zeros(values.shape[1:])

    def blocks(self, points: int) -> Iterator[tuple[int, np.ndarray]]:
        """Rows with the same number of censored values, and few enough to bound the memory."""
        counts = self.bounds.hidden.sum(axis=0)
        for count in np.unique(counts):
            rows = np.flatnonzero(counts == count)
            size = (points if count else 1) * len(self.mean) * self.mean.shape[1]
            step = max(1, _BLOCK_VALUES // size)
            yield from ((count, rows[start : start + step]) for start in range(0, len(rows), step))


class _Propagation:
    """A normal for the values less their means, in which sites stand for bounds and the response.

    A site is a precision and a precision-weighted mean, along one direction.
    """

    def __init__(self, given: Conditional) -> None:
        self.given, self.hidden = given, given.bounds.hidden[:, None]
        self.lower = given.bounds.lower[:, None] - given.mean
        self.upper = given.bounds.upper[:, None] - given.mean
        self.mean = np.zeros(given.mean.shape)
        self.covariance = np.einsum("ac...,bc...->ab...", given.root, given.root) + self.mean
        self.sites = np.zeros((len(self.mean) + 1, 2, *self.mean.shape[1:]))
        for k, hidden in enumerate(self.hidden):
            if not hidden.all():
                shift = np.where(hidden, 0, self.lower[k] - self.mean[k])
                self._move(self.covariance[k], self.covariance[k, k], shift, hidden * 1.0)

    def proposal(self) -> Proposal:
        given, direction = self.given, None
        several = self.hidden.sum(axis=0).max() > 1
        for _ in range(_SWEEPS if several or given._seen else 0):
            for k in reversed(range(len(self.mean))):
                self._fit_bounds(k)
            if given._seen:
                direction = self._start_response() if direction is None else direction
                self._fit_response(direction)
        # Each value loses its own site, and the later ones are conditioned on it.
        slopes, parts = np.zeros(self.covariance.shape), []
        follows = np.zeros(self.covariance.shape)
        for k, hidden in enumerate(self.hidden):
            mean, variance = self._without_site(k)
            own = np.where(hidden, self.covariance[k, k], 1)
            slopes[k] = follows[k] * variance / own * hidden
            parts.append((mean + given.mean[k] - (slopes[k] * given.mean).sum(axis=0), variance))
            gain = self.covariance[k] / own * hidden
            surprise = -follows[k]
            surprise[k] += 1
            follows = follows + gain[:, None] * surprise
            self._move(self.covariance[k] * hidden, own, -self.mean[k], np.zeros(()))
        centre, variances = np.swapaxes(parts, 0, 1)
        return Proposal(given.bounds, centre, slopes, np.sqrt(variances), np.zeros_like(variances))

    def _move(self, along: Floats, variance: Floats, shift: Floats, ratio: Floats) -> None:
        """Shift the mean of one direction and scale its variance. `along` is its covariance."""
        gain = along / variance
        self.mean = self.mean + gain * shift
        self.covariance = self.covariance - gain[:, None] * along * (1 - ratio)

    def _refit(
        self, site: int, along: Floats, mean: Floats, variance: Floats, shift: Floats, ratio: Floats
    ) -> None:
        # A site never widens the normal, and a row that cannot be computed keeps the one it has.
        ratio = np.minimum(ratio, 1 / np.maximum(1 - self.sites[site, 0] * variance, 1e-8))
        usable = np.isfinite(shift) & np.isfinite(ratio)
        shift, ratio = np.where(usable, shift, 0), np.where(usable, ratio, 1)
        self.sites[site] += np.array([1 / ratio - 1, (mean + shift) / ratio - mean]) / variance
        self._move(along, variance, shift, ratio)

    def _without_site(self, k: int) -> tuple[Floats, Floats]:
        own = np.where(self.hidden[k], self.covariance[k, k], 1)
        variance = own / np.maximum(1 - self.sites[k, 0] * own, 1e-10)
        return variance * (self.mean[k] / own - self.sites[k, 1]), variance

    def _fit_bounds(self, k: int) -> None:
        mean, variance = self._without_site(k)
        new, spread = truncated.moments(self.lower[k], self.upper[k], mean, np.sqrt(variance))
        own = np.where(self.hidden[k], self.covariance[k, k], 1)
        shift = np.where(self.hidden[k], new - self.mean[k], np.nan)
        ratio = np.maximum(spread, 1e-6 * variance) / own
        self._refit(k, self.covariance[k], self.mean[k], own, shift, ratio)

    def _along(self, direction: Floats) -> tuple[Floats, Floats, Floats]:
        along = (self.covariance * direction).sum(axis=1)
        variance = (along * direction).sum(axis=0) + 1e-200
        return along, (self.mean * direction).sum(axis=0), variance

    def _start_response(self) -> Floats:
        """Return eta's direction. A response with two bounds may fix eta too finely to search."""
        given, values = self.given, self.given.mean + self.mean
        seen = given._seen
        assert given.outcome and seen
        logs = np.array(given.outcome.on_logs)[:, None, None]
        direction = given.outcome.slopes * np.where(logs, np.exp(values), 1) * self.hidden
        along, mean, variance = self._along(direction)
        noise = seen.family.unit(given.outcome.p) ** 2
        typical = seen.family.support.to_predictor((seen.lower + seen.upper) / 2)
        typical = np.where((logs & self.hidden).any(axis=0), np.nan, typical)
        ratio = 1 / (1 + variance / (noise + (seen.upper - seen.lower) ** 2 / 12))
        shift = (1 - ratio) * (typical - given.outcome.eta(values))
        self._refit(-1, along, mean, variance, shift, ratio)
        return direction

    def _fit_response(self, direction: Floats) -> None:
        nodes, weights = (each[:, None, None] for each in normal_nodes(7))
        along, mean, variance = self._along(direction)
        sd, (precision, pull) = np.sqrt(variance), self.sites[-1]
        values = (self.given.mean + self.mean)[:, None] + (along / sd)[:, None] * nodes
        step = sd * nodes
        logs = self.given._log_response(values) - step * (pull - precision * (mean + step / 2))
        logs = np.fmax(logs, -1e300)
        shares = weights * np.exp(logs - logs.max(axis=0))
        first, second = ((shares * nodes**k).sum(axis=0) / shares.sum(axis=0) for k in (1, 2))
        self._refit(-1, along, mean, variance, sd * first, np.maximum(second - first**2, 0.1))


def design_values(values: Floats, on_logs: list[bool]) -> Floats:
    """The variables as the design takes them, from the scale on which they are normal."""
    each = zip(values, on_logs, strict=True)
    return np.array([np.exp(own) if is_log else own for own, is_log in each])


def log_sum(logs: Floats) -> Floats:
    """The log of the sum along the first axis. SciPy's takes longer to check its arguments."""
    top = logs.max(axis=0)
    return top + np.log(np.exp(logs - top).sum(axis=0))


def lattice(hidden: np.ndarray, points: int) -> Floats:
    """Evenly spread shares (variable, point, 1, row), for rows with equally many `hidden` values.

    It is Kronecker's, from the generalised golden ratio, and shifted so that rows' errors differ.
    """
    rest = hidden[:, 0].sum() - 1
    ratio = max(np.roots([1, *[0] * (rest - 1), -1, -1]).real)
    steps = np.append(1 / points, ratio ** -np.arange(1.0, rest + 1))
    shares = _by_rank(np.outer(steps, np.arange(points)), hidden)
    return (shares + np.random.default_rng(0).random(shares[:, :1].shape)) % 1


def _rule(hidden: np.ndarray, points: int) -> tuple[Floats, Floats]:
    """Shares and their log weights: Gauss-Hermite's, or a lattice where too few of those fit."""
    count = int(hidden[:, 0].sum())
    each = min(int(points ** (1 / count) + 1e-9), int(2 * np.sqrt(points))) if count else 1
    if count and each < 3:
        return lattice(hidden, points), np.array(-np.log(points))
    nodes, weights = normal_nodes(each)
    places = np.array(list(product(range(len(nodes)), repeat=max(count, 1)))).T
    return _by_rank(ndtr(nodes[places]), hidden), np.log(weights[places]).sum(axis=0)[:, None, None]


def _by_rank(nodes: Floats, hidden: np.ndarray) -> Floats:
    return nodes[np.maximum(hidden.cumsum(axis=0) - 1, 0)].swapaxes(1, 2)[:, :, None]
