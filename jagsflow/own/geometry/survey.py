"""Where a user's posterior has its mass, and so where its chains must go."""

from collections.abc import Collection
from contextlib import suppress
from functools import cached_property, partial

import numpy as np

from jagsflow.bugs.program import Region
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import Caution, listing
from jagsflow.own.geometry.concavity import has_concave_effects, has_one_mode
from jagsflow.own.geometry.marginal import ModelMarginal
from jagsflow.own.geometry.starts import SearchedStarts, relabelled, searched_starts
from jagsflow.own.graph.replay import Replay
from jagsflow.own.graph.terms import Selection, Unresolved
from jagsflow.tuning.exploration import MOST_EXPLORED, Exploration, explore
from jagsflow.tuning.optimise import MOST_MODES

_RAY_POINTS = 12  # out to 80 sds
_CLEAR = 25.0  # a fall in the log-likelihood, as the effects' sd goes to 0, that rules 0 out
_FAR, _FAR_SHARE = 7, 0.005  # sds from the mode, and the mass beyond them that is awkward
_MOST_NAMED = 24  # monitored values that regions and cautions speak of


class Survey:
    """`states` are some chains' initial values of every cell, and `draws` of the parameters.

    With effects, those must be a pilot's. If it `is_awkward`, JAGS's own samplers are likely to
    miss some of the posterior.
    """

    def __init__(self, marginal: ModelMarginal, states: Floats, draws: Floats, seed: int) -> None:
        self.marginal, self._rng = marginal, np.random.default_rng([seed, 2])
        target, nothing = marginal.target, np.empty((0, len(marginal.shared)))
        u = target.unbounded(draws)
        self._u = u = u[np.isfinite(u).all(axis=1)]
        if not len(u):
            raise Unresolved("its initial values lie on their bounds")
        self._searched, self._split = SearchedStarts(nothing, nothing, False), list[str]()
        self._images = relabelled(target, [u[-1]])[:, marginal.shared]
        bulk: tuple[Floats, Floats] | None = np.median(u, axis=0), u.std(axis=0)
        if not marginal.effects:
            marginal.climb(u[:: -(-len(u) // 4)])
            bulk = next(((m.point, np.linalg.norm(m.root, axis=1)) for m in marginal.modes), None)
        # The effects are integrated out as if they were normal.
        self._is_sound = not marginal.effects or has_concave_effects(target, marginal.local)
        is_plain = bulk and has_one_mode(target, states[0], *bulk)
        may_vanish = len(marginal.effects) == 1 and self._may_vanish()
        self._is_doubtful = may_vanish or not (is_plain or marginal.effects)
        self._is_doubtful &= self._is_sound and len(marginal.shared) <= MOST_EXPLORED
        if not is_plain:
            self._searched = searched_starts(marginal, states, self._rng)
            self._split = self._split_effects()
            if not marginal.effects:
                marginal.climb(self._searched.starts)
                self._images = relabelled(target, [mode.point for mode in marginal.modes])
                if len(self._images):
                    marginal.climb(self._images[:MOST_MODES])
            elif self._searched.scattered or self._split or len(self._images):  # as it is dear
                self._climb_with_effects()

    @cached_property
    def is_awkward(self) -> bool:
        """With effects, islands often scatter about one mode."""
        marginal = self.marginal
        has_peaks = marginal.peaks > 1 and (self._is_sound or len(self._searched.mirrors))
        if has_peaks or self._split or (self._searched.scattered and not marginal.effects):
            return True
        if not (found := self._is_doubtful and self.exploration):
            return False
        mode, (points, weights, _) = marginal.modes[0], found.sample
        distances = abs(points - mode.point) / np.linalg.norm(mode.root, axis=1)
        return bool(weights @ (distances.max(axis=1) > _FAR) > _FAR_SHARE)

    @cached_property
    def exploration(self) -> Exploration | None:
        """The shared parameters' mass, weighed from the modes and the search. None with no mode."""
        marginal = self.marginal
        if marginal.effects and not marginal.modes:
            self._climb_with_effects()
        if not marginal.modes:
            return None
        witnesses = self._searched.witnesses
        if marginal.effects:  # a few of them say little of a plateau where their sd is near 0
            witnesses = np.vstack([witnesses, *marginal.modes[0].rays[:, 2:_RAY_POINTS:2]])
        return explore(marginal, marginal.mixture, witnesses, marginal.points, self._rng)

    def findings(self, monitored: Collection[str]) -> tuple[tuple[Region, ...], list[Caution]]:
        """Where chains must take the `monitored` variables, and cautions that name any modes."""
        regions, texts, marginal = list[Region](), list[str](), self.marginal
        with suppress(Unresolved, np.linalg.LinAlgError):
            is_wanted = self.is_awkward or self._is_doubtful or marginal.peaks > 1
            if is_wanted and self._is_sound and (found := self.exploration):
                values = partial(self._monitored_values, monitored)
                # Effects that are tied to each other are integrated out more roughly.
                is_rough = marginal.is_tied or len(marginal.effects) > 1
                parts = marginal.mixture if is_rough else found.mixture
                smooth = np.array([m.smooth or not k for k, m in enumerate(marginal.modes)])
                regions += found.regions(parts, values)
                texts += filter(None, [found.described(marginal.mixture[smooth], values)])
        if self._split:
            texts.append(f"Given the rest, {listing(self._split, 5)} can lie at two modes.")
        remedy = "Rule one out with a prior or a constraint, unless both make sense."
        if len(self._images):
            remedy = "The groups can swap their labels. To tell them apart, order their parameters."
        return tuple(regions), [Caution(f"{text} {remedy}", "modes") for text in texts]

    def _climb_with_effects(self) -> None:
        last_chain = self._u[len(self._u) // 2 :]  # the two may be at different modes
        starts = np.vstack([self._images, self._searched.starts])
        self.marginal.climb_with_effects(last_chain, starts, self._searched.mirrors)

    def _may_vanish(self) -> bool:
        """Whether the effects' sd may be near 0, where a vague prior can hold much of the mass.

        With n effects whose variance is r times that of their errors, the log-likelihood falls by
        about n (r - log(1 + r)) / 2 on the way there.
        """
        own = self._u[:, (effects := self.marginal.sets[0]).columns]
        ratio = own.mean(axis=0).var() / own.var(axis=0).mean()
        fall = len(own.T) * (ratio - np.log1p(ratio)) / 2
        return bool(effects.replay.cells.size and fall < _CLEAR)

    def _split_effects(self) -> list[str]:
        """Those that have a second mode, beside the pilot's last draw."""
        target, found = self.marginal.target, list[str]()
        for each in self.marginal.effects:
            each.reset(self._u, self.marginal.shared)
            far = each.far_scores(self._u[-1:], -each.stretch[None, :, 0])
            found += map(target.graph.label, target.cells[each.columns[far != 0]])
        return found

    def _monitored_values(self, monitored: Collection[str], shared: Floats) -> dict[str, Floats]:
        """Of some cells that the parameters settle: first the small variables with no effects."""
        marginal, target, graph = self.marginal, self.marginal.target, self.marginal.target.graph
        others = graph.downstream(graph.free & ~graph.marking(target.cells)) | graph.unknown
        sizes = np.zeros(len(others))
        for name in monitored:
            sizes[graph.cells[name]] = graph.cells[name].size
        cells = np.flatnonzero((sizes > 0) & ~others & ~graph.fixed)
        is_local = graph.downstream(graph.marking(target.cells[marginal.local]))[cells]
        cells = cells[np.lexsort([sizes[cells], is_local])][:_MOST_NAMED]
        replay = Replay(graph, [Selection(cells)])
        scores = np.random.default_rng(0).standard_normal((len(shared), len(marginal.local)))
        x = target.values(marginal.placed(shared, scores)[0])
        chunks = replay.chunks(x[:, np.isin(target.cells, replay.cells)], 0)
        values = np.vstack([states[cells] for states in chunks])
        return dict(zip(map(graph.label, cells), values.T, strict=True))
