"""What the rows say about each grouping's effects, once the finer groupings are integrated out.

Groupings go from fine to coarse, as in a Cholesky factorisation. A level is tied to the one level
that it is nested in, and to every level of a grouping that it is crossed with. That leaves the
latter's levels dependent, so they are rotated to be independent again.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.formula.design import Grouping
from jagsflow.laplace.conditional import ConditionalMode
from jagsflow.laplace.density import LogPosterior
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
    ranks = [(each.of_response, -len(each.group.levels), -k) for k, each in enumerate(blocks)]
    return sorted(range(len(blocks)), key=ranks.__getitem__)


def eliminate(
    density: LogPosterior, mode: ConditionalMode, like: list[BlockInformation] | None = None
) -> list[BlockInformation]:
    """For each block, with the rotations of `like` if that is given."""
    from scipy.sparse import bsr_array, csr_array

    groups, edges, blocks = density.groups, density.edges, density.basis.blocks
    places, order = density.split(np.arange(edges[-1])), fine_to_coarse(blocks)
    stored = _dense if edges[-1] <= _MOST_DENSE else csr_array
    matrix, found, rotated = stored(mode.information()), {}, set[int]()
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
    return parent if (parent[fine.codes] == coarse.codes).all() else None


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
