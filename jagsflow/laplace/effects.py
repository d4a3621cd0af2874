"""Each group effect's distribution given theta, as a normal that follows theta.

A level's own rows act as one normal observation of its effects. That observation's variance is
linear in the squared spread and sds, and its value is linear in the `moves` of theta and in the
effects of coarser groupings. For measured normal rows in one grouping both are exact. This serves
well-measured and barely measured groups alike.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.laplace.conditional import ConditionalMode
from jagsflow.laplace.density import LogPosterior
from jagsflow.laplace.elimination import BlockInformation, eliminate
from jagsflow.laplace.marginal import Stencil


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
        inverse = _inverse_root(
            block.information + variance * (root.swapaxes(1, 2) @ root)[:, None]
        )
        half = (inverse * score[..., None, :]).sum(axis=-1) + np.sqrt(variance[..., 0]) * z
        effects = (inverse * half[..., None]).sum(axis=-2)
        widths = np.sqrt(variance[..., 0]) * inverse.diagonal(0, -1, -2)
        turned = effects if block.rotation is None else block.rotation @ effects
        return turned, np.log(widths).sum(axis=(1, 2))


def conditional_effects(
    density: LogPosterior, stencil: Stencil, centre: Floats, moves: Callable[[Floats], Floats]
) -> list[ConditionalEffects]:
    """Fitted through the stencil's modes. `moves` turns changes of hyperparameters into theirs.

    The moves are 1, the coefficients' change from `centre`, then those.
    """
    basis, mode, scales = density.basis, stencil.centre, density.basis.hyper_scales
    blocks = eliminate(density, mode)
    sides = [
        [eliminate(density, m[h], blocks) for h in scales] for m in (stencil.ahead, stencil.behind)
    ]
    steps, found = moves(stencil.steps) - moves(-stencil.steps), []
    for k, block in enumerate(blocks):
        prior = (root := basis.blocks[k].root(mode.theta)) @ root.T  # makes the terms comparable
        sizes = np.tensordot([[each[k].information for each in side] for side in sides], prior)
        shares = variance_shares(1 / np.maximum(sizes, 1e-200), stencil.steps[scales])

        def score(
            effects: Floats, at: ConditionalMode, k: int = k, shares: Floats = shares
        ) -> Floats:
            """That which puts the means at each row of `effects`: (level, term, row)."""
            split, block = dict(enumerate(density.split(effects))), blocks[k]
            own = split[k] if block.rotation is None else block.rotation.T @ split[k]
            variance = shares @ np.append(1, np.exp(2 * (at.theta - mode.theta)[basis.scales]))
            root = density.precision_root(at.theta, k)
            precision = block.information + variance[:, None, None] * (root.T @ root)
            return precision @ np.moveaxis(own, 0, -1) + np.moveaxis(block.tied(split), 0, -1)

        along = score(mode.response.T, mode)
        changes = [
            score(up.effects[None], up)
            - score(down.effects[None], down)
            - along @ (up.theta - down.theta)[: basis.width, None]
            for up, down in zip(stencil.ahead, stencil.behind, strict=True)
        ]
        at_centre = mode.effects + mode.response @ (centre - mode.theta)[: basis.width]
        columns = [score(at_centre[None], mode), along, np.dstack(changes) / steps]
        found.append(ConditionalEffects(block, shares, np.dstack(columns)))
    return found


def variance_shares(variances: Floats, steps: Floats) -> Floats:
    """The parts of each variance that are constant and due to each scale: (variance, 1 + scale).

    `variances` are those a step ahead and behind along each log scale: (side, scale, variance).
    """
    slopes = np.log(variances[0] / variances[1]).T / (4 * steps)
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
