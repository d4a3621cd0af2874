"""Where a user's posterior has its mass, and so where its chains must go."""

from collections.abc import Collection
from contextlib import suppress
from functools import cached_property, partial

import numpy as np

from jagsflow.bugs.program import Region
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import listing
from jagsflow.core.notes import Caution
from jagsflow.own.graph.replay import Replay
from jagsflow.own.graph.terms import Selection, Unresolved
from jagsflow.own.tuning.concavity import has_one_mode
from jagsflow.own.tuning.marginal import Marginal
from jagsflow.own.tuning.starts import Searched, searched_starts
from jagsflow.tuning.exploration import Exploration, explore

_MOST_NAMED = 24  # monitored values that regions and cautions speak of


class Survey:
    """`states` are some chains' initial values of every cell, and `draws` a pilot's parameters.

    If it `is_awkward`, JAGS's own samplers may miss some of the posterior.
    """

    def __init__(self, marginal: Marginal, states: Floats, draws: Floats | None, seed: int) -> None:
        self.marginal, self._rng = marginal, np.random.default_rng([seed, 2])
        target, nothing = marginal.target, np.empty((0, len(marginal.shared)))
        u = target.unbounded(states[:, target.cells] if draws is None else draws)
        self._u = u = u[np.isfinite(u).all(axis=1)]
        if not len(u):
            raise Unresolved("its initial values lie on their bounds")
        self._searched, self._split = Searched(nothing, nothing, False), list[str]()
        bulk = None if draws is None else (np.median(u, axis=0), u.std(axis=0))
        if not marginal.effects:
            marginal.climb(u[:: -(-len(u) // 4)])
            bulk = next(((m.point, np.linalg.norm(m.root, axis=1)) for m in marginal.modes), None)
        if not (bulk and has_one_mode(target, states[0], *bulk)):
            self._searched = searched_starts(marginal, states, self._rng)
            self._split = [] if draws is None else self._split_effects()
            if not marginal.effects:
                marginal.climb(self._searched.starts)
            elif self._searched.scattered or self._split:  # only then, as it is dear
                self._climb_with_effects()

    @property
    def is_awkward(self) -> bool:
        """With effects, islands often scatter about one mode."""
        scattered = self._searched.scattered and not self.marginal.effects
        return self.marginal.peaks > 1 or scattered or bool(self._split)

    @cached_property
    def exploration(self) -> Exploration | None:
        marginal = self.marginal
        if marginal.effects and not marginal.modes:
            self._climb_with_effects()
        if not marginal.modes:
            return None
        witnesses = self._rng.permutation(self._searched.witnesses)[: marginal.points]
        return explore(marginal, marginal.mixture, witnesses, marginal.points, self._rng)

    def findings(self, monitored: Collection[str]) -> tuple[tuple[Region, ...], list[Caution]]:
        """Where chains must take the `monitored` variables, and cautions that name any modes."""
        regions, texts, marginal = list[Region](), list[str](), self.marginal
        with suppress(Unresolved):
            if found := self.exploration:
                values = partial(self._monitored_values, monitored)
                # With effects the density is rough, and only a whole mode's mass can be trusted.
                parts = marginal.mixture if marginal.effects else found.mixture
                regions += found.regions(parts, values)
                texts += filter(None, [found.described(marginal.mixture, values)])
        if self._split:
            texts.append(f"Given the rest, {listing(self._split, 5)} can lie at two modes.")
        remedy = "Rule one out with a prior or a constraint, unless both make sense."
        return tuple(regions), [Caution(f"{text} {remedy}", "modes") for text in texts]

    def _climb_with_effects(self) -> None:
        self.marginal.climb_with_effects(self._u, self._searched.starts, self._searched.mirrors)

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
