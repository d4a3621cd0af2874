"""Each group effect's distribution given theta, as a normal that follows theta.

A level's own rows act as one normal observation of its effects. That observation's variance is
linear in the squared spread and sds, and its value is linear in the `moves` of theta and in the
effects of coarser groupings. For measured normal rows in one grouping both are exact. This serves
well-measured and barely measured groups alike.

That observation is what the rows say once the finer groupings are integrated out. Groupings go from
fine to coarse, as in a Cholesky factorisation. A level is tied to the one level that it is nested
in, and to every level of a grouping that it is crossed with. That leaves the latter's levels
dependent, so they are rotated to be independent again. A smooth's coefficients share their rows, so
they come last and are always rotated, which gives the basis of Demmler and Reinsch (1975).
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.formula.design import Grouping
from jagsflow.laplace.density import LogPosterior
from jagsflow.laplace.marginal import Stencil
from jagsflow.laplace.mode import ConditionalMode
from jagsflow.model.terms.groups import GroupEffects

# Past these, crossed groupings are taken to be independent, which only slows the chains.
_MOST_CROSSED_EFFECTS = 300
_MOST_TIES = 300_000
_MOST_DENSE = 200  # effects. With so few, sparse arrays spend their time on checks


@dataclass(frozen=True, eq=False)
class BlockInformation:
    """With a `rotation`, the levels here are its columns: combinations of the real ones."""

    information: Floats  # (level, term, term)
    rotation: Floats | None
    # By coarser grouping: each level's parent with (level, term, its term), or all its effects.
    nested: dict[int, tuple[np.ndarray, Floats]] = field(default_factory=dict)
    crossed: dict[int, Floats] = field(default_factory=dict)  # (level, term, effect)

    def tied(self, effects: dict[int, Floats]) -> Floats:
        """What the coarser effects, (point, level, term), take from the score."""
        total = np.zeros((1, *self.information.shape[:2]))
        for k, (parent, ties) in self.nested.items():
            total = total + (ties * effects[k][:, parent, None]).sum(axis=-1)
        for k, ties in self.crossed.items():
            total = total + np.moveaxis(ties @ effects[k].reshape(len(effects[k]), -1).T, -1, 0)
        return total


def fine_to_coarse(blocks: list[GroupEffects]) -> list[int]:
    """The censored predictors' come first, as moving those leaves most responses as they were."""
    ranks = [(each.of_response, each.group.is_smooth, -len(each.group.levels)) for each in blocks]
    return sorted(range(len(blocks)), key=lambda k: (ranks[k], -k))


def _eliminate(
    density: LogPosterior, mode: ConditionalMode, like: list[BlockInformation] | None = None
) -> list[BlockInformation]:
    """For each block, with the rotations of `like` if that is given."""
    from scipy.sparse import bsr_array, csr_array

    groups, edges, blocks = density.groups, density.edges, density.basis.blocks
    places, order = density.split(np.arange(edges[-1])), fine_to_coarse(blocks)
    stored = _dense if edges[-1] <= _MOST_DENSE else csr_array
    matrix, found = stored(mode.information()), {}
    rotated = {k for k, group in enumerate(groups) if group.is_smooth}
    for k in order:
        (levels, terms), rotation = places[k].shape, None
        rows, local = matrix[edges[k] : edges[k + 1]], places[k] - edges[k]
        own = rows[:, edges[k] : edges[k + 1]]
        if k in rotated:
            rotation = np.linalg.eigh(_dense(own))[1] if terms == 1 else np.eye(levels)
            rotation = like[k].rotation if like else rotation
            if terms == 1 and rotation is not None:
                rows, own = stored(rotation.T @ rows), rotation.T @ (own @ rotation)
        block = found[k] = BlockInformation(_positive(_cells(own, local, local)), rotation)
        kept = np.zeros(edges[-1])
        for other in order[order.index(k) + 1 :]:
            parent, size = _parents(groups[k], groups[other]), places[other].size
            if parent is not None and rotation is None:
                block.nested[other] = parent, _cells(rows, local, places[other][parent])
            elif blocks[k].of_response != blocks[other].of_response:
                continue  # only hidden values tie them
            elif size <= _MOST_CROSSED_EFFECTS and size * local.size <= _MOST_TIES:
                ties = _dense(rows[:, edges[other] : edges[other + 1]])
                block.crossed[other] = ties.reshape(levels, terms, size)
                rotated.add(other)
            else:
                continue
            kept[places[other]] = 1
        if kept.any():
            root, ties = density.precision_root(mode.theta, k), stored(rows * kept)
            inverses = np.linalg.inv(block.information + root.T @ root)
            inverse = bsr_array((inverses, np.arange(levels), np.arange(levels + 1)))
            matrix = matrix - ties.T @ (inverse @ ties)
    return [found[k] for k in sorted(found)]


def _dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _parents(fine: Grouping, coarse: Grouping) -> np.ndarray | None:
    """The coarse level that each fine one lies within, if there is just one."""
    parent = np.zeros(len(fine.levels), dtype=int)
    parent[fine.codes] = coarse.codes
    return None if coarse.is_smooth or (parent[fine.codes] != coarse.codes).any() else parent


def _cells(matrix: Any, rows: np.ndarray, columns: np.ndarray) -> Floats:
    """For each level, the block of the matrix at its `rows` and `columns`."""
    at = np.broadcast_arrays(rows[:, :, None], columns[:, None, :])
    return matrix[at[0].ravel(), at[1].ravel()].reshape(at[0].shape)


def _positive(information: Floats) -> Floats:
    """Rounding can leave a singular matrix slightly negative, which has no Cholesky factor."""
    information = np.nan_to_num(information)
    units = np.sqrt(abs(information.diagonal(0, 1, 2)) + 1e-200)  # each term has its own
    units = units[:, None] * units[..., None]
    sizes, axes = np.linalg.eigh(information / units)
    return axes * np.maximum(sizes, 1e-10)[:, None] @ axes.mT * units


@dataclass(frozen=True, eq=False)
class ConditionalEffects:
    """With v = `shares` @ (1, squared ratios) and the prior precision Q, a level's effects have
    precision information / v + Q. That times their mean is (`score` @ moves - the ties) / v.
    """

    block: BlockInformation
    shares: Floats  # (level, 1 + scale)
    score: Floats  # (level, term, move)

    def at(
        self, z: Floats, moves: Floats, squares: Floats, root: Floats, coarser: dict[int, Floats]
    ) -> tuple[Floats, Floats]:
        """The effects for these standardised ones, (point, level, term), and the log Jacobian."""
        block, variance = self.block, (squares @ self.shares.T)[..., None, None]
        score = np.moveaxis(self.score @ moves.T, -1, 0) - block.tied(coarser)
        inverse = _inverse_root(block.information + variance * (root.mT @ root)[:, None])
        half = (inverse * score[..., None, :]).sum(axis=-1) + np.sqrt(variance[..., 0]) * z
        effects = (inverse * half[..., None]).sum(axis=-2)
        widths = np.sqrt(variance[..., 0]) * inverse.diagonal(0, -1, -2)
        turned = effects if block.rotation is None else block.rotation @ effects
        return turned, np.log(widths).sum(axis=(1, 2))


def conditional_effects(
    density: LogPosterior, stencil: Stencil, centre: Floats
) -> list[ConditionalEffects]:
    """Fitted through the stencil's modes.

    The moves are 1, the coefficients' change from `centre`, then those of the hyperparameters.
    """
    basis, mode, scales = density.basis, stencil.centre, density.basis.hyper_scales
    blocks = _eliminate(density, mode)
    pairs = [[_eliminate(density, side, blocks) for side in stencil.pairs[h]] for h in scales]
    steps, found = basis.moves(stencil.steps) - basis.moves(-stencil.steps), []

    def score(k: int, shares: Floats, effects: Floats, at: ConditionalMode) -> Floats:
        """That which puts block k's means at each row of `effects`: (level, term, row)."""
        split, block = dict(enumerate(density.split(effects))), blocks[k]
        own = split[k] if block.rotation is None else block.rotation.T @ split[k]
        variance = shares @ np.append(1, np.exp(2 * (at.theta - mode.theta)[basis.scales]))
        root = density.precision_root(at.theta, k)
        precision = block.information + variance[:, None, None] * (root.T @ root)
        return precision @ np.moveaxis(own, 0, -1) + np.moveaxis(block.tied(split), 0, -1)

    at_centre = mode.effects + mode.response @ (centre - mode.theta)[: basis.width]
    for k, block in enumerate(blocks):
        prior = (root := basis.blocks[k].root(mode.theta)) @ root.T  # makes the terms comparable
        sizes = np.tensordot([[side[k].information for side in pair] for pair in pairs], prior)
        shares = variance_shares(1 / np.maximum(sizes, 1e-200), stencil.steps[scales])
        along = score(k, shares, mode.response.T, mode)
        changes = [
            score(k, shares, up.effects[None], up)
            - score(k, shares, down.effects[None], down)
            - along @ (up.theta - down.theta)[: basis.width, None]
            for up, down in stencil.pairs
        ]
        columns = [score(k, shares, at_centre[None], mode), along, np.dstack(changes) / steps]
        found.append(ConditionalEffects(block, shares, np.dstack(columns)))
    return found


def variance_shares(variances: Floats, steps: Floats) -> Floats:
    """The parts of each variance that are constant and due to each scale: (variance, 1 + scale).

    `variances` are those a step ahead and behind along each log scale: (scale, side, variance).
    """
    slopes = np.log(variances[:, 0] / variances[:, 1]).T / (4 * steps)
    shares = np.clip(np.nan_to_num(slopes), 0, 1)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1)
    return np.column_stack([np.maximum(1 - shares.sum(axis=1), 0), shares])


def _inverse_root(precision: Floats) -> Floats:
    """The inverse of the lower Cholesky factor, and NaN where there is none."""
    size = precision.shape[-1]
    if size == 1:
        return precision**-0.5
    root, inverse = np.zeros((2, *precision.shape))
    for a in range(size):
        rest = precision[..., a:, a] - (root[..., a:, :a] * root[..., a : a + 1, :a]).sum(axis=-1)
        root[..., a:, a] = rest / np.sqrt(rest[..., :1])
        known = (root[..., a, :a, None] * inverse[..., :a, :]).sum(axis=-2)
        inverse[..., a, :] = (np.eye(size)[a] - known) / root[..., a, a, None]
    return inverse
