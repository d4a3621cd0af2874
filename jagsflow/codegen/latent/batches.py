"""Which coordinates move together. Importance weights decide, never a clock, so a seed repeats."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from jagsflow.bugs.builder import Builder
from jagsflow.codegen.blocking import EFFECT_REACH
from jagsflow.core.arrays import Floats
from jagsflow.core.weights import Weights
from jagsflow.laplace.latent.transport import LogDensity, Transport
from jagsflow.tuning.proposals import AXIS, Proposals

HEADROOM = 300  # how far below 0 one row's cost can go

_VARIANCE_A_BATCH = 0.6  # of the log weights
_BLOCK_WITH_GROUPS = 5
_TRIALS, _STRATA = 16, 3
_BLOCK_VALUES = 200_000
_EFFECT_TAIL = 0.01  # away from the centre their shapes fit less well


@dataclass(frozen=True, eq=False)
class Blocks:
    """The proposals of z and of each grouping's t, and each row's batch.

    The censored values of a batch move together. Rows without any are in batches of their own.
    """

    transport: Transport
    z: Proposals
    t: list[Proposals]
    batch: np.ndarray
    starts: Floats  # rows of z's u

    @classmethod
    def of(cls, transport: Transport, pilot: Floats | None = None) -> Self:
        """`pilot` holds draws of theta, to shape the proposals by."""
        rng, size = np.random.default_rng(0), len(transport.centre)
        variables, count = transport.values.medians.shape
        strata = np.arange(_STRATA)[:, None, None] + rng.random((variables, _STRATA, 1, count))
        u = rng.permuted(strata / _STRATA, axis=1)
        shapes = [_effect_shapes(transport, k, u) for k in range(len(transport.groups))]
        effects = np.hstack([np.empty((_TRIALS, 0)), *(s.trials()[0][:_TRIALS] for s in shapes)])
        t = effects[:1]
        transport = transport.stretched(partial(_height, transport, u, t))
        draws = None if pilot is None else transport.coordinates(pilot)
        shape = Proposals.fitted(partial(_height, transport, u, t), size, draws).split(1)
        height = partial(_height, transport, u[:, :1])
        z, typical = shape.split_for(partial(height, t)), shape.trials()[0][:_TRIALS]
        if shapes:  # effects that have settled about an unusual z would hold a large block there
            z = z.split(max(len(z.sizes), -(-size // _BLOCK_WITH_GROUPS)))
            z = replace(z, tail=z.tail + _EFFECT_TAIL)

        tried = rng.random((variables, 2, _TRIALS, count))
        one, other = transport.log_terms(typical, effects, tried)[1]
        variances = (np.minimum((one - other) ** 2, 8) / 2).mean(axis=0)
        somewhere = partial(height, z=0.8 * typical[:1])
        levels = [_effect_blocks(transport, k, each, somewhere, t) for k, each in enumerate(shapes)]

        def are_safe(z: Floats) -> np.ndarray:
            heights = height(
                np.hstack([t[0, :0], *(each.shift for each in shapes)])[None],
                np.vstack([0 * z[0], z]),
            )
            return heights[1:] > heights[0] - 20 - 5 * size

        return cls(transport, z, levels, _batches(transport, levels, variances), z.starts(are_safe))


def _height(transport: Transport, u: Floats, t: Floats, z: Floats) -> Floats:
    """The log density at each z or each t, with the rows' weights averaged over the sets of u."""
    points, found = max(len(z), len(t)), []
    z, t = (np.broadcast_to(each, (points, each.shape[1])) for each in (z, t))
    for part in np.array_split(
        np.arange(points), min(points, 1 + points * u.size // _BLOCK_VALUES)
    ):
        shared, rows = transport.log_terms(z[part], t[part], u)
        top = rows.max(axis=0)
        found.append(shared + (top + np.log(np.exp(rows - top).sum(axis=0))).sum(axis=1))
    return np.concatenate(found)


def _effect_shapes(transport: Transport, grouping: int, u: Floats) -> Proposals:
    """Given theta the levels are independent, so one pass serves them all."""
    span, terms, heights = transport.span(grouping), transport.groups[grouping].share.shape[1], []
    for term in range(terms):
        t = np.zeros((len(AXIS), len(transport.effects)))
        t[:, span.start + term : span.stop : terms] = AXIS[:, None]
        heights.append(transport.by_level(grouping, t, u))
    shape = Proposals.from_heights(np.transpose(heights, (2, 0, 1)).reshape(-1, len(AXIS)))
    return replace(shape, tail=shape.tail + _EFFECT_TAIL, reach=EFFECT_REACH)


def _effect_blocks(
    transport: Transport, grouping: int, shape: Proposals, height: LogDensity, t: Floats
) -> Proposals:
    """A level's terms stay in one block."""

    def given_others(own: Floats) -> Floats:
        every = np.tile(t, (len(own), 1))
        every[:, transport.span(grouping)] = own
        return height(every)

    levels, terms = transport.groups[grouping].share.shape
    parts = np.array_split(np.arange(levels), min(levels, len(shape.split_for(given_others).sizes)))
    return replace(shape, sizes=np.array([len(part) * terms for part in parts]))


def _batches(transport: Transport, t: list[Proposals], variances: Floats) -> np.ndarray:
    """A batch lies within one block of the finest grouping, so that its other blocks skip it."""
    groups, hidden = (
        transport.density.model.effects,
        transport.density.model.bounds.hidden.any(axis=0),
    )
    cell = np.zeros(len(hidden), dtype=int)
    if groups:
        k = int(np.argmax([len(each.sizes) for each in t]))
        cell = np.searchsorted(
            t[k].sizes.cumsum(), groups[k].group.codes * groups[k].shape[1], "right"
        )
    cell, batch = 2 * cell + hidden, np.empty_like(cell)
    done = 0
    for own in np.unique(cell):
        rows = np.flatnonzero(cell == own)
        rows = rows[np.argsort(variances[rows], kind="stable")]
        load = variances[rows].cumsum() / _VARIANCE_A_BATCH + 1e-9 * np.arange(1, len(rows) + 1)
        parts = (load * (np.ceil(load[-1]) / load[-1]) - 1e-12) // 1
        batch[rows] = done + np.unique(parts, return_inverse=True)[1]
        done = batch[rows].max() + 1
    return batch


class Pieces:
    """Some rows in the order of their batches, as a BUGS loop over those batches."""

    def __init__(self, bugs: Builder, name: str, rows: np.ndarray, batch: np.ndarray) -> None:
        order = np.argsort(batch, kind="stable")
        self.bugs, self.name, self.rows = bugs, name, rows[order]
        self.batches, firsts = np.unique(batch[order], return_index=True)
        first = bugs.given(f"{name}_from", firsts + 1)
        last = bugs.given(f"{name}_to", np.append(firsts[1:], len(rows)))
        self.span = f"{first}[b]:{last}[b]"

    def __len__(self) -> int:
        return len(self.batches)

    def column(self, part: str, cells: np.ndarray) -> str:
        """`cells` has one for each of these rows."""
        return f"{self.bugs.given(f'{self.name}_{part}', cells)}[{self.span}]"

    def weights(self, every: Weights) -> str | None:
        """These rows' column of the weights of `every` row, unless they are all 1."""
        return self.column("weight", every[self.rows]) if (every[self.rows] > 1).any() else None

    def times(self, part: str, matrix: Floats, vector: str) -> str:
        """JAGS drops a dimension of length 1, so a matrix gains a spare row."""
        if matrix.shape[1] == 1:
            return f"{self.column(part, matrix[:, 0])} * {vector}"
        name = self.bugs.given(f"{self.name}_{part}", np.pad(matrix, [(0, 1), (0, 0)]))
        return f"{name}[{self.span}, ] %*% {vector}"

    def define(self, part: str, value: str) -> str:
        return self.bugs.define(f"{self.name}_{part}[{self.span}]", value)

    def pay(self, cost: str) -> None:
        zero = self.bugs.given(f"{self.name}_zero", np.zeros(len(self)))
        self.bugs.add(f"{zero}[b] ~ dpois(ceiling + {cost})")
