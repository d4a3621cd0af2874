"""Which coordinates of the marginal form move together, and the shape of their proposals.

A larger block spares JAGS likelihoods and small nodes, but fewer of its proposals are accepted.
The choice rests on importance weights and counted work, never on a clock, so a seed repeats.
"""

from dataclasses import dataclass, replace

import numpy as np

from jagsflow.core.arrays import Floats, distinct_rows
from jagsflow.formula.design import Grouping
from jagsflow.laplace.approximation import Approximation
from jagsflow.laplace.modes import Modes
from jagsflow.model.hidden.chain import PIECE
from jagsflow.tuning.proposals import AXIS, Proposals
from jagsflow.tuning.shear import sheared

TAIL_BETWEEN_MODES = 0.1
# An effect's prior bounds its tails, and among hundreds a wild proposal would spoil every block.
EFFECT_REACH = 5e-6
# In units of one row's term.
_BLOCK_WORK, _EFFECT_WORK = 60, 4
_LOSS = 3  # a block's efficiency is about exp(-this * the variance of its log weights)
_ALL_AT_ONCE = 0.5  # the variance of the log weights up to which one block beats two passes
_NEGLIGIBLE = 0.05  # the same variance
_MANY_ROWS = 1000  # with fewer, weights have heavy tails, and a block that only just fits sticks
_ROWS_FOR_SHEARS = 100  # with fewer, their nodes cost more than the tries that they save
_VARIANCE_A_BATCH = 0.2  # of hidden values' log weights, at which an update takes 2 or 3 tries
_TRIALS, _WILD = 16, 4  # to judge a row's variance by, and the most that one of them adds
# A mixture goes this far from the mode, where a large batch would keep theta from following it.
_MIXTURE_SDS = 3


@dataclass(frozen=True)
class LevelBlocks:
    """A grouping's levels, `size` to a block. Without `proposals` they are part of z."""

    group: Grouping
    size: int
    proposals: Proposals | None

    @property
    def starts(self) -> np.ndarray:
        return np.arange(0, len(self.group.levels), self.size)


@dataclass(frozen=True, eq=False)
class Batches:
    """The hidden values that move together. `with_z`, the one batch moves with z too."""

    of_copy: np.ndarray
    with_z: bool = False

    @property
    def count(self) -> int:
        return int(self.of_copy.max()) + 1


def choose_batches(
    mode: Approximation, shared: Proposals | None, levels: list[LevelBlocks]
) -> Batches | None:
    """Rows of like variance go together, within one block of each grouping's levels."""
    if mode.density.series:
        return _serial_batches(mode, shared, levels)
    if not (hidden := mode.hidden):
        return None
    rng, (variables, rows) = np.random.default_rng(0), hidden.medians.shape
    z = rng.standard_normal((_TRIALS, len(mode.centre) + mode.density.edges[-1]))
    z[:, : len(mode.centre)] *= 1 if shared else _MIXTURE_SDS
    with np.errstate(all="ignore"):
        at, shares = mode.parameters(z)[:2], rng.random((2, variables, 1, _TRIALS, rows))
        gaps = np.subtract(*(hidden.log_weights(*at, each) for each in shares))
        variances = np.fmin(gaps**2 / 2, _WILD).mean(axis=0)[hidden.copies]
    if _can_move_with_z(mode, shared, levels, variances.sum()):
        return Batches(np.zeros(len(variances), dtype=int), with_z=True)
    blocks = (g.codes // own.size for g, own in zip(hidden.rows.groups, levels, strict=True))
    cell = distinct_rows(np.column_stack([np.zeros(rows), *blocks])[hidden.copies])[1]
    part = np.zeros(len(cell))
    for own in np.split(np.lexsort((variances, cell)), np.bincount(cell).cumsum()[:-1]):
        load = (variances[own] / _VARIANCE_A_BATCH + 1e-9).cumsum()
        part[own] = np.ceil(load * (np.ceil(load[-1]) / load[-1]) - 1e-12)  # in even parts
    return Batches(distinct_rows(np.column_stack([cell, part]))[1])


@np.errstate(all="ignore")  # a wild trial counts as `_WILD`
def _serial_batches(
    mode: Approximation, shared: Proposals | None, levels: list[LevelBlocks]
) -> Batches:
    """Stretches of the series. One ends with a run of hidden scores, or with a block of levels."""
    density, rng = mode.density, np.random.default_rng(0)
    z = rng.standard_normal((_TRIALS, len(mode.centre) + density.edges[-1]))
    theta, effects, _ = mode.parameters(z)
    chain = density.chain(theta, density.predictors(theta, effects, density.rows))
    is_start = ~chain.links.any(axis=0)
    cuts = np.flatnonzero(is_start | (chain.depths % PIECE == 1))
    gaps = np.add.reduceat(chain.proposed(rng)[1] - chain.proposed(rng)[1], cuts, axis=1)
    variances = np.fmin(gaps**2 / 2, _WILD).mean(axis=0)
    with_mixture = not (shared or levels) and variances.sum() < _VARIANCE_A_BATCH
    if with_mixture or _can_move_with_z(mode, shared, levels, variances.sum()):
        return Batches(np.zeros(len(is_start), dtype=int), with_z=True)
    is_first = np.zeros(len(is_start), dtype=bool)
    is_first[cuts] = np.diff(variances.cumsum() // _ALL_AT_ONCE, prepend=-1)
    for group, own in zip(density.groups, levels, strict=True):
        is_first |= is_start & (np.diff(group.codes // own.size, prepend=-1) != 0)
    return Batches(is_first.cumsum() - 1)


def _can_move_with_z(
    mode: Approximation, shared: Proposals | None, levels: list[LevelBlocks], variance: float
) -> bool:
    """For hidden values whose log weights have this variance in all."""
    if not shared or len(shared.sizes) > 1 or any(each.proposals for each in levels):
        return False
    return shared.mismatch(mode.log_density) + variance < _ALL_AT_ONCE


def mixture_blocks(modes: Modes) -> list[LevelBlocks]:
    """Beside mixture proposals, each level moves alone, with tails that suit any mode."""
    mode = modes.each[0]
    levels = [LevelBlocks(group, len(group.levels), None) for group in mode.density.groups]
    for k in mode.local:
        shape = Proposals.symmetric(np.array([mode.places[k].size]), TAIL_BETWEEN_MODES)
        levels[k] = _one_level_a_block(modes, k, shape)
    return levels


def choose_blocks(modes: Modes, pilot: Floats | None) -> tuple[Proposals, list[LevelBlocks]]:
    mode = modes.each[0]
    levels = [LevelBlocks(group, len(group.levels), None) for group in mode.density.groups]
    if pilot is None:
        shared = Proposals.fitted(mode.log_density, mode.size)
        if mode.density.is_exact and len(mode.density.rows) >= _ROWS_FOR_SHEARS:
            shared = sheared(shared, mode.log_density)
    else:
        rotated = np.random.default_rng(0).standard_normal((len(pilot), mode.size - pilot.shape[1]))
        shared = Proposals.like(np.hstack([mode.coordinates(pilot), rotated]))
    shared = shared.allowing_for(mode.log_density)
    if not mode.local:
        return shared, levels
    shapes = [_effect_proposals(mode, k) for k in mode.local]
    if pilot is None and not modes.of_levels:
        together, mismatch = _all_at_once(mode, shared, shapes)
        if mismatch < _ALL_AT_ONCE:
            return together, levels
    for k, shape in zip(mode.local, shapes, strict=True):
        if _far_scores(modes, k).any():
            levels[k] = _one_level_a_block(modes, k, shape)
        else:
            levels[k] = _level_blocks(mode, shared, shape, k)
    # With the effects away from their means, where a poor approximation binds theta to them.
    effects = Proposals.joined(shapes).trials()[0]

    def given_effects(z: Floats) -> Floats:
        return mode.log_density(np.hstack([z, np.broadcast_to(effects[0], effects.shape)]))

    return shared.split_for(shared.mismatch(given_effects)), levels


def _all_at_once(
    mode: Approximation, shared: Proposals, shapes: list[Proposals]
) -> tuple[Proposals, float]:
    """One block for theta and every effect, and its mismatch.

    Many skewed effects together pull theta away from where it lies when they are at their modes.
    """

    def judged(shape: Proposals) -> tuple[Proposals, float]:
        together = Proposals.joined([shape, *shapes])
        return together, together.mismatch(mode.log_density)

    if (first := judged(shared))[1] < _NEGLIGIBLE or len(mode.density.rows) < _MANY_ROWS:
        return first
    every = Proposals.joined(shapes)
    scores = np.random.default_rng(1).standard_normal((2, len(every.shift))).clip(-3, 3)
    effects = every.from_scores(np.vstack([scores, -scores]))[0]

    def averaged(z: Floats) -> Floats:
        points = np.hstack([np.tile(z, (len(effects), 1)), effects.repeat(len(z), axis=0)])
        return mode.log_density(points).reshape(len(effects), -1).mean(axis=0)

    return min(first, judged(Proposals.fitted(averaged, mode.size)), key=lambda each: each[1])


def _effect_proposals(mode: Approximation, k: int) -> Proposals:
    heights = [mode.by_level(k, places, AXIS[:, None]) for places in mode.places[k].T]
    shape = Proposals.from_heights(np.transpose(heights, (2, 0, 1)).reshape(-1, len(AXIS)))
    return replace(shape, reach=EFFECT_REACH)


def _one_level_a_block(modes: Modes, k: int, shape: Proposals) -> LevelBlocks:
    """With proposals that reach any second mode of a level's effects."""
    group = modes.each[0].density.groups[k]
    sizes = np.full(len(group.levels), len(group.slopes))
    return LevelBlocks(group, 1, replace(shape, sizes=sizes).reaching(_far_scores(modes, k)))


def _far_scores(modes: Modes, k: int) -> Floats:
    """For each of a grouping's effects, the score of its second mode, or else 0."""
    scores = {each.place: each.score for each in modes.of_levels}
    return np.array([scores.get(place, 0) for place in modes.each[0].places[k].flat])


def _level_blocks(mode: Approximation, shared: Proposals, shape: Proposals, k: int) -> LevelBlocks:
    density, group, places = mode.density, mode.density.groups[k], mode.places[k]
    levels, terms = places.shape

    def log_weights(seed: int) -> Floats:
        z = np.pad(shared.trials()[0], [(0, 0), (0, places.max() + 1 - mode.size)])
        z[:, places.ravel()], proposed = shape.trials(seed)
        return np.fmax(mode.log_density(z), -1e100) - proposed

    # At the same theta, so that only the effects' own mismatch is left.
    variance = np.quantile((log_weights(1) - log_weights(2)) ** 2, 0.75) / 2.65 / levels
    work = len(density.rows) / levels + _EFFECT_WORK * terms
    sizes = np.arange(1, levels + 1)
    size = int(sizes[np.argmin(np.log(_BLOCK_WORK / sizes + work) + _LOSS * sizes * variance)])
    size = -(-levels // -(-levels // size))  # the same number of blocks, made even
    # Away from the centre the shapes fit less well, which heavier tails allow for.
    tail = shape.tail + min(variance / 4, 0.05)
    counts = np.bincount(np.arange(levels) // size) * terms
    return LevelBlocks(group, size, replace(shape, sizes=counts, tail=tail))
