"""The distribution of values over a set of rows, for each draw.

It is a mixture. Each part has a centre for eta, normal scatter about it, and the family's other
parameters. The scatter holds the groups that are averaged over, and the differences between rows
that share a part.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats
from jagsflow.families.base import Family, Values
from jagsflow.families.catalogue import get_family
from jagsflow.families.counts import WithScatter
from jagsflow.families.zeros import WithZeros

_BLOCK_VALUES = 250_000
_MOST_WORK = 1_500_000  # draws times components, past which some draws stand for their neighbours
_FEWEST_DRAWS = 500
_RESIDUAL_NODES = 32
_SOLVED_DRAWS = 200
_REGRESSION_ERROR = 0.02  # of the quantile's posterior sd


@dataclass(frozen=True, eq=False)
class Distribution:
    """Values are on the working scale, but for the mean."""

    family: Family
    centre: Floats  # (draw, part)
    scatter: Floats  # (draw, part), as a variance
    others: Values  # (draw, part) or (draw, 1)
    share: Floats  # (part,)

    def __len__(self) -> int:
        return len(self.centre)

    def __getitem__(self, draws: slice | np.ndarray) -> Self:
        others = {role: value[draws] for role, value in self.others.items()}
        return replace(self, centre=self.centre[draws], scatter=self.scatter[draws], others=others)

    def mean(self) -> Floats:
        """In the data's units."""
        lift = self.scatter / 2 if self.family.support.floor == 0 else 0
        with np.errstate(all="ignore"):
            return self.family.mean(self.others | {"eta": self.centre + lift}) @ self.share

    @cached_property
    def residual_moments(self) -> tuple[Floats, Floats]:
        """The mean and sd of a value less its eta, in each part. Counts have no such thing.

        They come by quadrature, so that a family needs to supply neither. Over the spread they
        are constant or smooth, so a short table serves all draws.
        """
        family, spread = self.family.base, self.others.get("spread", np.ones((1, 1)))
        if family.normal:
            return 0 * spread, spread
        if self._centred:
            return self._centred.residual_moments
        nodes, weights = _normal_nodes(20)
        grid = np.geomspace(spread.min(), spread.max(), 48)
        p: Values = {role: np.median(value, keepdims=True) for role, value in self.others.items()}
        p |= {"eta": np.zeros(1), "spread": grid[:, None]}
        values = family.quantile(special.ndtr(nodes), p) / grid[:, None]
        mean = values @ weights
        sd = np.sqrt((values - mean[:, None]) ** 2 @ weights)
        return spread * np.interp(spread, grid, mean), spread * np.interp(spread, grid, sd)

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation, of the values that are not true zeros."""
        (shift, sd), share = self.residual_moments, self._present
        means = self.centre + shift
        mean = (means * share).sum(axis=1)
        variances = (means - mean[:, None]) ** 2 + self.scatter + sd**2
        return mean, np.sqrt((variances * share).sum(axis=1))

    def probability(self, value: float, above: bool = False) -> Floats:
        """The share of values at or below `value`, or else above it."""

        def share(family: Family, p: Values, weights: Floats) -> Floats:
            return (
                np.exp((family.logsf if above else family.logcdf)(np.asarray(value), p)) @ weights
            )

        return np.minimum(self._for_each_draw(share, passes=1), 1)

    def quantile(self, share: float) -> Floats:
        if self._centred:
            return self.centre[:, 0] + _remembered_quantile(self._centred, share)
        smooth = self.family.base is self.family and not self.family.support.discrete
        many = self._size > 1 and len(self) > 2 * _SOLVED_DRAWS
        found = self._regressed(share) if smooth and many else None
        return self._solved(share) if found is None else found

    @cached_property
    def _centred(self) -> "Distribution | None":
        """The same about an eta of 0, which is shared by all rows that differ only in eta."""
        shifts = len(self.share) == 1 and not self.family.support.discrete
        if not shifts or self.family.base.normal or not self.centre.any():
            return None
        others = {role: value.tobytes() for role, value in self.others.items()}
        return _about_zero(self.family, self.scatter.tobytes(), **others)

    def _regressed(self, share: float) -> Floats | None:
        """In sds from the mean, a quantile is smooth in the mixture's shape: solve a few draws."""
        (mean, sd), (shift, within) = self.moments, self.residual_moments
        offsets = (self.centre + shift - mean[:, None]) / sd[:, None]
        variances = (self.scatter + within**2) / sd[:, None] ** 2
        shape = [offsets**3, offsets**4, offsets * variances, within / sd[:, None]]
        shape += [np.log(value) for value in self.others.values()]
        features = [
            np.ones(len(self)),
            *(np.broadcast_to(f, offsets.shape) @ self.share for f in shape),
        ]
        x = np.column_stack([a * b for a, b in combinations_with_replacement(features, 2)])
        some = np.argsort(sd)[np.linspace(0, len(self) - 1, _SOLVED_DRAWS).astype(int)]
        solved = self[some]._solved(share)
        if not (np.isfinite(solved).all() and np.isfinite(x).all()):
            return None
        found = mean + sd * (
            x @ np.linalg.lstsq(x[some], (solved - mean[some]) / sd[some], 1e-9)[0]
        )
        return found if (found[some] - solved).std() < _REGRESSION_ERROR * solved.std() else None

    def _solved(self, share: float) -> Floats:
        return self._for_each_draw(
            partial(mixture_quantile, share), 12 if self.family.support.discrete else 3
        )

    def _for_each_draw(
        self, work: Callable[[Family, Values, Floats], Floats], passes: int
    ) -> Floats:
        """`work` takes the mixture without scatter, and its weights, for some draws at a time."""
        stride = min(passes * len(self) * self._size // _MOST_WORK, len(self) // _FEWEST_DRAWS)
        if stride > 1 and self._size > 1:
            return self[::stride]._for_each_draw(work, 0).repeat(stride)[: len(self)]
        found, step = np.empty(len(self)), max(1, _BLOCK_VALUES // self._size)
        for swapped in (False, True):
            chosen = np.flatnonzero(self._scatter_leads == swapped)
            for draws in np.split(chosen, range(step, len(chosen), step)) if len(chosen) else []:
                some = self if len(draws) == len(self) else self[draws]
                with np.errstate(all="ignore"):
                    found[draws] = work(
                        *(some._by_residual() if swapped else some._by_scatter(self._nodes))
                    )
        return found

    @property
    def _present(self) -> Floats:
        share = self.share * (1 - self.others.get("zero", np.zeros((1, 1))))
        return share / share.sum(axis=1, keepdims=True)

    @cached_property
    def _ratios(self) -> Floats:
        """Of the scatter to a row's own variance, or 0 if nothing is left to integrate."""
        if self.family.base.normal or not self.scatter.any():
            return np.zeros((len(self), 1))
        if self.family.support.discrete:
            return self.scatter / (
                np.exp(-self.centre - np.sqrt(self.scatter)) + self.others.get("spread", 0) ** 2
            )
        return self.scatter / self.family.unit(self.others) ** 2

    @cached_property
    def _scatter_leads(self) -> np.ndarray:
        """Quadrature needs few nodes if it is over the narrower of the scatter and the residual."""
        return self._ratios.min(axis=1) > 2

    @cached_property
    def _nodes(self) -> tuple[Floats, Floats]:
        ratios = self._ratios[~self._scatter_leads].max(axis=1)
        return _normal_nodes(int(min(3 + 8 * np.quantile(ratios, 0.9), 100)) if ratios.any() else 1)

    @property
    def _size(self) -> int:
        return len(self.share) * max(
            len(self._nodes[0]), _RESIDUAL_NODES * bool(self._scatter_leads.any())
        )

    def _by_scatter(self, rule: tuple[Floats, Floats]) -> tuple[Family, Values, Floats]:
        (nodes, weights), p = rule, dict(self.others)
        if self.family.base.normal:  # normals add
            p["spread"] = np.sqrt(p["spread"] ** 2 + self.scatter)
        eta = self.centre[..., None] + np.sqrt(self.scatter)[..., None] * nodes
        return self.family, *self._components(eta, p, weights)

    def _by_residual(self) -> tuple[Family, Values, Floats]:
        if self.family.support.discrete:
            counts: Family = WithScatter(self.family.base)
            counts = WithZeros(counts) if "zero" in self.others else counts
            return (
                counts,
                self.others | {"eta": self.centre, "scatter": np.sqrt(self.scatter)},
                self.share,
            )
        nodes, weights = _normal_nodes(_RESIDUAL_NODES)
        p = {role: value[..., None] for role, value in self.others.items()} | {"eta": np.zeros(1)}
        eta = self.centre[..., None] + self.family.base.quantile(special.ndtr(nodes), p)
        normal = get_family("lognormal" if self.family.support.on_logs else "normal", "zero" in p)
        return normal, *self._components(
            eta, self.others | {"spread": np.sqrt(self.scatter)}, weights
        )

    def _components(self, eta: Floats, others: Values, weights: Floats) -> tuple[Values, Floats]:
        p = {k: v if v.shape[1] == 1 else v.repeat(len(weights), 1) for k, v in others.items()}
        return p | {"eta": eta.reshape(len(self), -1)}, np.outer(self.share, weights).ravel()


@lru_cache(maxsize=8)
def _about_zero(family: Family, scatter: bytes, **others: bytes) -> Distribution:
    column = np.frombuffer(scatter)[:, None]
    values = {role: np.frombuffer(each)[:, None] for role, each in others.items()}
    return Distribution(family, np.zeros_like(column), column, values, np.ones(1))


_remembered_quantile = lru_cache(maxsize=16)(Distribution.quantile)


def mixture_quantile(share: float, family: Family, p: Values, weights: Floats) -> Floats:
    """For each row of `p`, that of the mixture of its columns."""
    if len(weights) == 1:
        return family.quantile(share, p)[:, 0]
    from scipy.optimize.elementwise import find_root

    zeros: Floats = np.broadcast_to(p.get("zero", 0), p["eta"].shape) @ weights
    rest = np.maximum((share - zeros) / (1 - zeros), 1e-12)[:, None]
    # The quantile lies between those of the components, once they have the same shape.
    ends = [
        family.base.quantile(rest, p | {"eta": end(p["eta"], axis=1, keepdims=True)})
        for end in (np.min, np.max)
    ]
    low, high, discrete = ends[0].min(axis=1), ends[1].max(axis=1), family.support.discrete
    unit = (family.unit(p) * np.ones_like(p["eta"])).min(axis=1, keepdims=True)[:, 0]

    def shortfall(steps: Floats, row: np.ndarray) -> Floats:
        value = (low[row] + steps * unit[row])[:, None]
        below = np.exp(family.logcdf(value, {role: v[row] for role, v in p.items()})) @ weights
        return special.ndtri(below.clip(1e-300, 1 - 1e-16)) - special.ndtri(
            share
        )  # nearly straight

    bracket = -0.6, (high - low) / unit + 0.1
    close = {"xatol": 0.4, "fatol": 0} if discrete else {"xatol": 1e-5, "fatol": 1e-7}
    found = (
        low + unit * find_root(shortfall, bracket, args=(np.arange(len(low)),), tolerances=close).x
    )
    return np.where(
        zeros >= share, family.support.to_working(0), found.round() if discrete else found
    )


@cache
def _normal_nodes(size: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(size)
    kept = weights > 1e-10
    return nodes[kept], weights[kept] / weights[kept].sum()
