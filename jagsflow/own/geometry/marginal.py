"""Which of a model's parameters are effects, and what its marginal posterior costs to explore."""

from collections.abc import Callable, Iterator

import numpy as np

from jagsflow.bugs.distributions import NONNEGATIVE, REAL, UNIT
from jagsflow.core.arrays import Floats, Ints
from jagsflow.own.geometry.concavity import has_concave_effects
from jagsflow.own.geometry.target import Target
from jagsflow.own.graph.compiler import formula
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.replay import Replay
from jagsflow.own.graph.terms import Term, Unresolved, by_row, largest_read
from jagsflow.tuning.effects import Effects, LinkedEffects
from jagsflow.tuning.marginal import Maps, Marginal

_FEW = 3  # cells that are better whitened together, unless their prior has parameters
_MOST_SHARED = 40  # a climb costs their square, and one block of more is seldom accepted
_MOST_EFFECTS = 2000  # past which a pilot and the maps cost more than most runs
_CALL = 3e5  # nanoseconds for the density, at any number of points
_EFFORT = 3e7  # the same for a round of exploration, where the least will not do
_POINTS = 500, 1500  # in a round: fewer miss small modes, and more add little
# On the unbounded scale: the support, and the mean and precision in the first two parameters.
_NORMAL_PRIORS = {
    "norm": (REAL, "a", "b"),
    "t": (REAL, "a", "b"),
    "logis": (REAL, "a", "b * b / 3"),
    "dexp": (REAL, "a", "b * b / 2"),
    "lnorm": (NONNEGATIVE, "a", "b"),
    "gamma": (NONNEGATIVE, "log(a / b)", "a"),
    "beta": (UNIT, "log(a / b)", "a * b / (a + b)"),
}


class EffectSet:
    """Cells of one plate, of which no two share a factor. `columns` are their places in the target.

    `owners` says which cell, from 1, each distinct row depends on. `prior` holds the mean and the
    precision of a normal that stands for their distribution, if one does. A walk's waves share
    every factor, and own none.
    """

    def __init__(self, target: Target, columns: Ints, owners: Ints, prior: list[Term]) -> None:
        self._target, self.columns, self.owners = target, columns, owners
        self._rows = np.flatnonzero(owners)[np.argsort(owners[owners > 0], kind="stable")]
        self._firsts = np.searchsorted(owners[self._rows], np.arange(1, len(columns) + 1))
        self.prior, self.replay = prior, Replay(target.graph, prior)
        self.effects = Effects(columns, self.heights, self.prior_at)
        if not owners.any():
            self.effects = LinkedEffects(columns, target.log_density, self.prior_at)

    def heights(self, u: Floats) -> Floats:
        """The log density of the rows that each cell owns: (point, cell)."""
        density = self._target.density
        parts = [
            np.add.reduceat(rows[:, self._rows] * density.counts[self._rows], self._firsts, axis=1)
            for rows in density.chunks(self._target.values(u))
        ]
        return np.concatenate(parts) + self._target.log_jacobians(u)[:, self.columns]

    def prior_at(self, u: Floats) -> list[Floats]:
        """The values of `prior` at the points, or else 0 and 0."""
        places = np.searchsorted(self._target.cells, self.replay.cells)
        states = self.replay.states(self._target.values(u)[:, places])
        return [term.value(states) for term in self.prior] or [np.zeros(1)] * 2


class ModelMarginal(Marginal):
    """That of a `target`, whose `sets` are its effects.

    `fitting_cost` is what exploring it takes at best, with so many `points` a round. `charge` is
    told the cost of each step, and may raise to stop it. Costs are in nanoseconds, roughly.
    """

    def __init__(self, target: Target) -> None:
        self.target, sets = target, _in_order(target, list(_candidates(target)))
        self.sets = sets if sum(len(each.columns) for each in sets) < len(target.cells) else []
        effects = [each.effects for each in self.sets]
        in_priors = target.graph.marking(*(each.replay.cells for each in self.sets))[target.cells]
        scales = (target.one_sided | target.between) & ~in_priors
        super().__init__(target.log_density, len(target.cells), effects, scales)
        if len(self.shared) > _MOST_SHARED:
            raise Unresolved("its parameters do not suit a block update")
        self.charge: Callable[[float], None] = lambda _: None
        density, size = target.density, len(self.shared)
        rows = density.work + sum(step.target.size for step in density.replay.steps) / 3
        each = (40 * rows + 300) * (1 + 4 * bool(effects))  # a point
        self._point_cost = each + 600 * size  # with its share of the exploration's arithmetic
        self.points = int(np.clip(_EFFORT / each, *_POINTS))
        climb = 10 * (size**2 / 2 + 2 * size + 14)  # ten steps, each a stencil and its trials
        calls = 5e6 * (len(density.terms) + len(density.replay.steps)) * (1 + 3 * bool(effects))
        self.fitting_cost = each * (4 * climb + 2 * self.points + 100 * size) + calls / 3

    def check_blocks(self) -> None:
        """Raise Unresolved if the block update should not be tried."""
        if len(self.local) > _MOST_EFFECTS:
            raise Unresolved("its parameters do not suit a block update")
        # As the inner set's sd shrinks, so would the outer set's map, and hide a funnel's neck.
        if any(np.isin(s.replay.cells, self.target.cells[self.local]).any() for s in self.sets):
            raise Unresolved("one set of its effects is centred on another")
        if self.target.walks and not has_concave_effects(self.target, self.local):
            raise Unresolved("its random walk may have several modes")

    def __call__(self, shared: Floats, maps: Maps | None = None) -> Floats:
        self.charge(_CALL + len(shared) * self._point_cost)
        return super().__call__(shared, maps)


def _in_order(target: Target, pending: list[EffectSet]) -> list[EffectSet]:
    """Each set after those that its prior depends on. Any that depend on each other are dropped."""
    waiting = target.graph.marking(*(target.cells[each.columns] for each in pending))
    ready = [each for each in pending if not waiting[each.replay.cells].any()]
    return ready and ready + _in_order(target, [each for each in pending if each not in ready])


def _candidates(target: Target) -> Iterator[EffectSet]:
    graph, kinds = target.graph, 2 * target.between + target.sign * target.one_sided
    for cells, _, prior in target.walks:
        nobody = np.zeros_like(target.density.counts)
        yield EffectSet(target, np.searchsorted(target.cells, cells), nobody, prior)
    for whole in target.plates:
        is_hierarchical = graph.sources(whole.arguments).any()
        for cells in by_row(whole.target).T:
            columns = np.searchsorted(target.cells, cells).clip(max=len(target.cells) - 1)
            is_parameter = target.cells[columns] == cells
            if is_parameter.sum() > (1 if is_hierarchical else _FEW):
                for kind in np.unique(kinds[columns[is_parameter]]):
                    rows = is_parameter & (kinds[columns] == kind)
                    if (owners := _owners(target, cells[rows])) is not None:
                        prior = _normal_prior(target, columns[rows], whole.take(rows))
                        yield EffectSet(target, columns[rows], owners, prior)


def _normal_prior(target: Target, columns: Ints, plate: Plate) -> list[Term]:
    support, *texts = _NORMAL_PRIORS.get(plate.known_law.name, ((), "", ""))
    is_labelled = (target.graph.sources(plate.arguments) & target.graph.discrete).any()
    bounds = {*zip(target.lower[columns], target.upper[columns], strict=True)}
    if is_labelled or bounds != {support}:
        return []
    a, b = map(target.graph.folded, plate.arguments[:2])
    return [formula(text, a=a, b=b) for text in texts]


def _owners(target: Target, cells: Ints) -> Ints | None:
    """Which of the cells, from 1, each distinct row depends on. None if one depends on two.

    The largest number that a row reads is found with the cells numbered up, and then down.
    """
    found, terms = [], target.density.terms
    for numbers in np.arange(1, len(cells) + 1), np.arange(len(cells), 0, -1):
        labels = np.zeros(len(target.graph.values), int)
        labels[cells] = numbers
        labels = target.graph.downstream(labels)
        found.append(np.concatenate([largest_read(t.reads, labels, rows) for t, rows in terms]))
    return found[0] if np.isin(found[0] + found[1], (0, len(cells) + 1)).all() else None
