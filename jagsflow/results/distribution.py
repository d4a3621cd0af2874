"""The distribution of values over a set of rows, for each draw.

It is a mixture. Each part has a centre for eta, normal scatter about it, and the family's other
parameters. The scatter holds the groups that are averaged over, and the differences between rows
that share a part. It is integrated out by Gauss-Hermite quadrature, or exactly for the normal.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats
from jagsflow.core.quadrature import normal_nodes
from jagsflow.families.base import Family, Values
from jagsflow.families.catalogue import get_family
from jagsflow.families.counts import WithScatter
from jagsflow.results import mixture, shortcuts
from jagsflow.results.mixture import Mixture

type Work = Callable[[Mixture], Floats]
type Map = Callable[[Floats], Floats]

_BLOCK_VALUES = 100_000  # small enough to stay in the processor's cache
_MOST_WORK = 100_000  # CDFs for one figure: 3 ms for the normal, and 100 ms for the slowest
_FEWEST_DRAWS = 400  # as strata, worth several thousand draws taken at random
_MOST_STRATA = 2500  # more add little to the draws' own precision
_SECOND_TRY = 4  # times that work, for strata, once the regression alone has failed
_ALONE = 10  # times that work for a single component, which keeps plain models exact
_ROOT_PASSES = 5  # the CDFs that a quantile usually takes
_REGRESSION_ERROR = 0.01  # of the figure's posterior sd, as is a limit's simulation error
_RESIDUAL_NODES = 32  # over a row's own scatter, where that is the narrower
_MOMENT_NODES = 20  # for five digits of a residual's mean and sd
_TABLED_SPREADS = 48  # between which a residual's moments are interpolated
_SCATTER_LEADS = 2  # the ratio of variances past which it is cheaper to integrate the other way
_NODES_A_RATIO, _MOST_NODES = 8, 100  # over the scatter, for an error under 0.2% in a probability


@dataclass(frozen=True, eq=False)
class Distribution:
    """Values are on the working scale, but for the mean.

    Where a figure is too dear to work out for every draw, draws take that of one like them (see
    `shortcuts`). If they must stay `paired` with another distribution's, they get NaN instead.
    """

    family: Family
    centre: Floats  # (draw, part)
    scatter: Floats  # (draw, part), as a variance
    others: Values  # (draw, part) or (draw, 1)
    share: Floats  # (draw, part)
    populations: int = 1  # each has a run of the parts
    paired: bool = False

    @classmethod
    def of(cls, family: Family, p: Values, scatter: Floats, share: Floats) -> Self:
        """`p` has the centres as eta, and `share` is (part,). Each population has its own."""
        shape, each = p["eta"].shape, family.populations(p)

        def joined(values: Iterable[Floats]) -> Floats:
            return np.hstack([np.broadcast_to(own, shape) for own in values])

        if len(each) > 1:
            p = {role: joined(own[role] for _, own in each) for role in each[0][1]}
            share, scatter = joined(w * share for w, _ in each), joined(scatter for _ in each)
        others = {role: value for role, value in p.items() if role != "eta"}
        family, share = family.main, np.broadcast_to(share, scatter.shape)
        return cls(family, p["eta"], scatter, others, share, len(each))

    def __len__(self) -> int:
        return len(self.centre)

    def __getitem__(self, draws: slice | np.ndarray) -> Self:
        others = {role: value[draws] for role, value in self.others.items()}
        centre, scatter, share = self.centre[draws], self.scatter[draws], self.share[draws]
        return replace(self, centre=centre, scatter=scatter, others=others, share=share)

    def mean(self) -> Floats:
        """In the data's units."""
        if self.family.baseline:
            return self.exactly(lambda each: np.vecdot(each.family.mean(each.p), each.weights))
        lift = self.scatter / 2 if self.family.support.floor == 0 else 0
        with np.errstate(all="ignore"):
            means = self.family.mean(self.others | {"eta": self.centre + lift})
            return np.vecdot(means, self.share)

    @cached_property
    def residual_moments(self) -> tuple[Floats, Floats]:
        """The mean and sd of a value less its eta, in each part. For counts, roughly, of its log.

        They come by quadrature, so that a family needs to supply neither. Over the spread they
        are constant or smooth, so a short table serves all draws.
        """
        family, spread = self.family.base, self.others.get("spread", np.ones((1, 1)))
        if family.normal or family.baseline:  # the second only roughly, to guide the shortcuts
            return 0 * spread, spread
        if family.support.discrete:
            return 0 * spread, mixture.log_count_variance(self.others | {"eta": self.centre}) ** 0.5
        nodes, weights = normal_nodes(_MOMENT_NODES)
        grid = np.geomspace(spread.min(), spread.max(), _TABLED_SPREADS)
        p: Values = {role: np.median(value, keepdims=True) for role, value in self.others.items()}
        p |= {"eta": np.zeros(1), "spread": grid[:, None]}
        values = family.quantile(special.ndtr(nodes), p) / grid[:, None]
        mean = values @ weights
        sd = np.sqrt((values - mean[:, None]) ** 2 @ weights)
        return spread * np.interp(spread, grid, mean), spread * np.interp(spread, grid, sd)

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation, of the values that are not true zeros."""
        shift, sd = self.residual_moments
        mean = self._average(means := self.centre + shift)
        return mean, np.sqrt(self._average((means - mean[:, None]) ** 2 + self.scatter + sd**2))

    @property
    def row_variance(self) -> Floats:
        """That of the values of one row in one group, on average."""
        shift, sd = self.residual_moments
        means, shares = (
            each.reshape(len(self), self.populations, -1)
            for each in (self.centre + shift, self.share)
        )
        gaps = means - np.average(means, 1, shares, keepdims=True)
        return np.vecdot(sd**2 + gaps.reshape(self.share.shape) ** 2, self.share)

    def probability(self, value: float, above: bool = False) -> Floats:
        """The share of values at or below `value`, or else above it."""
        return self.share_at(value, partial(mixture.mixture_probability, value, above))

    def share_at(self, value: float, work: Work, passes: int = 1) -> Floats:
        """A figure from 0 to 1 that follows where `value` lies, and takes `passes` CDFs."""
        if self.affordable(passes / (_ALONE if self._size == 1 else 1)) >= len(self):
            return self.exactly(work)
        (mean, sd), place = self.moments, self.family.support.to_predictor(np.asarray(value))
        score = np.arcsinh((place - mean) / sd)
        return self._estimated(work, passes, score, mixture.probit, special.ndtr, (0, 1))

    def quantile(self, share: float) -> Floats:
        """The least value that has this share at or below it."""
        work, support = partial(mixture.mixture_quantile, share), self.family.support
        if self.affordable(_ROOT_PASSES) >= len(self) or (self._size == 1 and not support.discrete):
            return self.exactly(work)
        zeros, cured = mixture.shares_at_ends(self.others, self.share)
        with np.errstate(all="ignore"):  # in some draws, all may be zero or cured
            among = (share - zeros) / (1 - zeros - cured)
        # Draws whose quantile is a true zero, or never comes, would waste the strata.
        if not self.paired and not (inside := (among > 0) & (among < 1)).all():
            found = np.where(among > 0, np.inf, support.to_working(0.0))
            if inside.any():
                found[inside] = self[inside].quantile(share)
            return found
        score = special.ndtri(among.clip(1e-9, 1 - 1e-9))
        back: Any = _as_count if support.discrete else np.asarray
        return self._estimated(work, _ROOT_PASSES, score, support.to_predictor, back, self.moments)

    def affordable(self, passes: float) -> int:
        """The number of draws for which to work out a figure that takes `passes` CDFs."""
        return max(int(_MOST_WORK / passes / self._size), _FEWEST_DRAWS)

    @np.errstate(all="ignore")
    def exactly(self, work: Work) -> Floats:
        """For every draw, a few at a time. `work` takes the mixture without scatter."""
        found, step = np.empty(len(self)), max(1, _BLOCK_VALUES // self._size)
        rule = self._nodes
        for swapped in (False, True):
            chosen = np.flatnonzero(self._scatter_leads == swapped)
            for draws in (chosen[start : start + step] for start in range(0, len(chosen), step)):
                some = self if len(draws) == len(self) else self[draws]
                found[draws] = work(some._by_residual() if swapped else some._by_scatter(*rule))
        return found

    @np.errstate(all="ignore")
    def _estimated(
        self, work: Work, passes: int, score: Floats, straighten: Map, back: Map, standard: Any
    ) -> Floats:
        """Once straightened and put on the `standard` scale, a figure follows shape and `score`."""
        features = np.nan_to_num(np.vstack([self._shape, score]), posinf=0, neginf=0)
        origin, unit = (np.broadcast_to(each, len(self)) for each in standard)
        pilot = shortcuts.pilot_draws(features)
        exact = straighten(self[pilot].exactly(work))
        fitted = shortcuts.regressed(features, pilot, (exact - origin[pilot]) / unit[pilot])
        guide = origin + unit * fitted
        sd = np.ptp(np.quantile(exact, special.ndtr([-0.5, 0.5])))  # which no far draw inflates
        if (guide[pilot] - exact).std() < _REGRESSION_ERROR * sd and np.isfinite(guide).all():
            return back(guide)
        count = min(self.affordable(passes / _SECOND_TRY), _MOST_STRATA)
        if count >= len(self):
            return self.exactly(work)
        found = np.full(len(self), np.nan)
        if self.paired:  # in steps of a power of 2, so that any two have draws in common
            some = slice(None, None, 2 ** int(np.log2(max(len(self) / 2 / count, 1))))
            found[some] = self[some].exactly(work)
        else:
            order, (middles, sizes) = np.argsort(guide), shortcuts.strata(len(self), count)
            found[order] = self[order[middles]].exactly(work).repeat(sizes)
        return found

    @cached_property
    def _shape(self) -> Floats:
        """(feature, draw): the log sd, and moments that do not change with location or scale."""
        (mean, sd), (shift, within) = self.moments, self.residual_moments
        gaps, variances = self.centre + (shift - mean[:, None]), self.scatter + within**2
        squares, average = gaps**2, self._average
        third = [average(gaps * each) / sd**3 for each in (squares, variances)]
        fourth = [average(each**2) / sd**4 for each in (squares, variances)]
        others = [average(np.log(value)) for value in self.others.values()]
        others += [mean] if self.family.baseline else []  # where it lies on the spline matters
        return np.array([np.log(sd), *np.arcsinh([*third, *fourth]), average(within) / sd, *others])

    def _average(self, values: Floats) -> Floats:
        """Over the parts, by their shares of the values that are not true zeros."""
        present = self.share * (1 - self.others["zero"]) if "zero" in self.others else self.share
        return np.einsum("dp,dp->d", values, present) / present.sum(axis=1)

    @cached_property
    def _ratios(self) -> Floats:
        """Of the scatter to a row's own variance, or 0 if nothing is left to integrate."""
        if self.family.base.normal or not self.scatter.any():
            return np.zeros((len(self), 1))
        if self.family.support.discrete:
            own = np.exp(-np.maximum(self.centre + np.sqrt(self.scatter), 0))
            return self.scatter / (own + self.others.get("spread", 0) ** 2)
        return self.scatter / self.family.unit(self.others) ** 2

    @cached_property
    def _scatter_leads(self) -> np.ndarray:
        """Quadrature needs few nodes if it is over the narrower of the scatter and the residual."""
        return (self._ratios.min(axis=1) > _SCATTER_LEADS) & (not self.family.baseline)

    @cached_property
    def _nodes(self) -> tuple[Floats, Floats]:
        ratios = self._ratios.max(axis=1)[~self._scatter_leads]
        wanted = 3 + _NODES_A_RATIO * np.quantile(ratios, 0.9) if ratios.any() else 1
        return normal_nodes(int(min(wanted, _MOST_NODES)))

    @cached_property
    def _size(self) -> int:
        """The components of a draw, on average."""
        swapped = self._scatter_leads.mean()
        nodes = swapped * _RESIDUAL_NODES + (1 - swapped) * len(self._nodes[0])
        return round(self.share.shape[1] * nodes)

    def _by_scatter(self, nodes: Floats, weights: Floats) -> Mixture:
        p = dict(self.others)
        if self.family.base.normal:  # normals add
            p["spread"] = np.sqrt(p["spread"] ** 2 + self.scatter)
        eta = self.centre[..., None] + np.sqrt(self.scatter)[..., None] * nodes
        return self._components(self.family, eta, p, weights)

    def _by_residual(self) -> Mixture:
        sd, around = np.sqrt(self.scatter), self.family.around
        if self.family.support.discrete:
            counts, p = WithScatter(self.family.base), {"eta": self.centre, "scatter": sd}
            return Mixture(around(counts), self.others | p, self.share)
        nodes, weights = normal_nodes(_RESIDUAL_NODES)
        p = {role: value[..., None] for role, value in self.others.items()} | {"eta": np.zeros(1)}
        eta = self.centre[..., None] + self.family.base.quantile(special.ndtr(nodes), p)
        normal = around(get_family("lognormal" if self.family.support.on_logs else "normal"))
        return self._components(normal, eta, self.others | {"spread": sd}, weights)

    def _components(self, family: Family, eta: Floats, others: Values, weights: Floats) -> Mixture:
        p = {k: v if v.shape[1] == 1 else v.repeat(len(weights), 1) for k, v in others.items()}
        shares = (self.share[..., None] * weights).reshape(len(self), -1)
        return Mixture(family, p | {"eta": eta.reshape(shares.shape)}, shares)


def _as_count(log: Floats) -> Floats:
    """The inverse of `Support.to_predictor`."""
    return np.floor(np.exp(log))
