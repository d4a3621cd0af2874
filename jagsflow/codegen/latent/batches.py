"""Which coordinates move together. Importance weights decide, never a clock, so a seed repeats."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from jagsflow.bugs.builder import Builder
from jagsflow.bugs.proposals import Proposals
from jagsflow.core.arrays import Floats
from jagsflow.laplace.latent.transport import LogDensity, Transport

_VARIANCE_A_BATCH = 0.6  # of the log weights
_TRIALS, _STRATA = 16, 3
_BLOCK_VALUES = 200_000
_EFFECT_TAIL = 0.02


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
        (variables, count), effects = transport.values.by_eta.shape, len(transport.effects)
        strata = np.arange(_STRATA)[:, None, None] + rng.random((variables, _STRATA, 1, count))
        u, t = rng.permuted(strata / _STRATA, axis=1), rng.standard_normal((1, effects))
        transport = transport.stretched(partial(_height, transport, u, t))
        draws = None if pilot is None else transport.coordinates(pilot)
        shape = Proposals.fitted(partial(_height, transport, u, t), size, draws).split(1)
        height = partial(_height, transport, u[:, :1])
        z, typical = shape.split_for(partial(height, t)), shape.trials()[0][:_TRIALS]

        tried = rng.standard_normal((_TRIALS, effects)), rng.random((variables, 2, _TRIALS, count))
        one, other = transport.log_terms(typical, *tried)[1]
        variances = (np.minimum((one - other) ** 2, 8) / 2).mean(axis=0)
        levels = list(_effect_blocks(transport, partial(height, z=0.8 * typical[:1]), t))

        def are_safe(z: Floats) -> np.ndarray:
            heights = height(0 * t, np.vstack([0 * z[0], z]))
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


def _effect_blocks(transport: Transport, height: LogDensity, t: Floats) -> Iterator[Proposals]:
    """A level's terms stay in one block."""
    first = 0
    for each in transport.groups:
        (levels, terms), span = each.share.shape, slice(first, first + each.share.size)

        def given_others(own: Floats, span: slice = span) -> Floats:
            every = np.tile(t, (len(own), 1))
            every[:, span] = own
            return height(every)

        whole = Proposals.symmetric(np.array([each.share.size]), _EFFECT_TAIL)
        blocks, first = min(levels, len(whole.split_for(given_others).sizes)), span.stop
        parts = np.array_split(np.arange(levels), blocks)
        yield replace(whole, sizes=np.array([len(part) * terms for part in parts]))


def _batches(transport: Transport, t: list[Proposals], variances: Floats) -> np.ndarray:
    """A batch lies within one block of the finest grouping, so that its other blocks skip it."""
    groups, hidden = transport.density.groups, transport.density.model.bounds.hidden.any(axis=0)
    cell = np.zeros(len(hidden), dtype=int)
    if groups:
        k = int(np.argmax([len(each.sizes) for each in t]))
        cell = np.searchsorted(
            t[k].sizes.cumsum(), groups[k].codes * len(groups[k].slopes), "right"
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
