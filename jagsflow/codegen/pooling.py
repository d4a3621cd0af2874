"""The rows of the marginal form: sorted by kind, and pooled into sufficient statistics."""

from dataclasses import dataclass, replace

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.laplace.approximation import Sketch
from jagsflow.laplace.rows import Rows
from jagsflow.model.likelihood import NARROW_INTERVAL

_LOWEST_LOG_PROBABILITY = -200  # JAGS's probabilities underflow at exp(-708)


@dataclass(frozen=True, eq=False)
class Block:
    """Rows of one `kind`: exact, left, right or interval. Bounds are less the peak's x @ theta.

    The rows fall into batches, which begin at `firsts`. A batch lies in one cell of groups, and
    the product of its probabilities is far from underflow.
    """

    name: str
    kind: str
    rows: Rows
    firsts: np.ndarray

    @classmethod
    def by_cell(cls, name: str, rows: Rows) -> "Block":
        return cls(name, "exact", rows, _firsts(rows.cell))

    @property
    def bound(self) -> Floats:
        return self.rows.upper if self.kind == "left" else self.rows.lower


@dataclass(frozen=True, eq=False)
class Latent:
    """Rows whose value is `bound + step * excess`, with the excess between 0 and `room`."""

    rows: Rows
    bound: Floats
    step: Floats
    room: Floats


@dataclass(frozen=True, eq=False)
class Blocks:
    """`densities` counts the rows that enter by their density.

    `gap` is their mean of log(arithmetic mean / geometric mean), which pooling by sums leaves out.
    """

    blocks: list[Block]
    latent: Latent | None
    densities: float
    gap: float


def arrange(sketch: Sketch) -> Blocks:
    rows, costs = sketch.rows, sketch.rows.residual.costs
    exact = rows.lower == rows.upper
    log_probability = rows.log_likelihood(sketch.eta, sketch.spread)
    beyond = ~exact & _beyond_jags(sketch, log_probability)
    fitted = rows.x @ sketch.peak.theta[: rows.x.shape[1]]
    latent = None
    if beyond.any():
        latent = _latent(rows[beyond], sketch.eta[beyond], fitted[beyond], sketch.spread)
    rows = replace(rows, lower=rows.lower - fitted, upper=rows.upper - fitted)
    densities = rows.count[exact | beyond].sum()

    blocks, gap = [Block.by_cell("exact", rows[exact])], 0.0
    if exact.any() and costs.pooling == "squares":
        blocks = _pool_squares(rows[exact])
    elif exact.any() and costs.pooling == "sums":
        pooled = _pool_sums(rows[exact])
        gap = (pooled.count @ pooled.lower - rows.count[exact] @ rows.lower[exact]) / densities
        blocks = [Block.by_cell("exact", pooled)]
    left, right = rows.lower == -np.inf, rows.upper == np.inf
    for kind, chosen in [("left", left), ("right", right), ("interval", ~(exact | left | right))]:
        if (chosen := chosen & ~beyond).any():
            blocks.append(_censored(kind, rows[chosen], log_probability[chosen]))
    return Blocks([block for block in blocks if len(block.rows)], latent, densities, gap)


def _censored(kind: str, rows: Rows, log_probability: Floats) -> Block:
    # In order of probability, the branches inside JAGS's CDFs are predictable: a tenth faster.
    order = np.lexsort((log_probability, rows.cell))
    rows, batch = rows[order], log_probability[order].cumsum() // _LOWEST_LOG_PROBABILITY
    return Block(kind, kind, rows, np.union1d(_firsts(rows.cell), _firsts(batch)))


def _firsts(labels: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(labels, prepend=np.nan) != 0)


def _beyond_jags(sketch: Sketch, log_probability: Floats) -> np.ndarray:
    rows, eta, spread = sketch.rows, sketch.eta, sketch.spread
    with np.errstate(all="ignore"):
        above = rows.residual.logsf(rows.lower - eta, spread)
    return (
        (log_probability < _LOWEST_LOG_PROBABILITY)
        | (above < rows.residual.costs.upper_tail_floor)
        | (rows.upper - rows.lower < NARROW_INTERVAL * spread)
    )


def _latent(rows: Rows, eta: Floats, fitted: Floats, spread: float) -> Latent:
    each = np.repeat(np.arange(len(rows)), rows.count.astype(int))
    rows, eta = replace(rows[each], count=np.ones(len(each))), eta[each]
    downward = (rows.lower == -np.inf) | (rows.upper < eta)
    bound, width = np.where(downward, rows.upper, rows.lower), rows.upper - rows.lower
    decay = replace(rows, lower=bound, upper=bound).differentiate(eta, spread).e
    step = np.minimum(2 / np.hypot(decay, 1 / spread), width)
    room = np.minimum(width / step, 1e6)
    return Latent(rows, bound - fitted[each], np.where(downward, -step, step), room)


def _pool_squares(rows: Rows) -> list[Block]:
    """A sum of squared residuals is that of the few rows of the QR decomposition's R."""
    terms = rows.slopes.shape[1]
    table = np.column_stack([rows.slopes, rows.x, rows.lower]) * np.sqrt(rows.count)[:, None]
    firsts = _firsts(rows.cell)
    triangles = [np.linalg.qr(cell, mode="r") for cell in np.split(table, firsts[1:])]

    def block(name: str, table: Floats, like: Rows) -> Block:
        slopes, x, values = table[:, : like.slopes.shape[1]], table[:, terms:-1], table[:, -1]
        count = np.ones(len(table))
        return Block.by_cell(
            name,
            replace(like, lower=values, upper=values, x=x, slopes=slopes, count=count),
        )

    # Only a triangle's first rows involve its cell's effects. The rest pool across cells.
    own = [triangle[:terms] for triangle in triangles]
    rest = np.vstack([triangle[terms:] for triangle in triangles])
    rest = np.pad(np.linalg.qr(rest[:, terms:], mode="r"), [(0, 0), (terms, 0)])
    ungrouped = rows[np.zeros(len(rest), dtype=int)]
    ungrouped = replace(ungrouped, codes=ungrouped.codes[:, :0], slopes=ungrouped.slopes[:, :0])
    return [
        block("exact", rest, ungrouped),
        block("between", np.vstack(own), rows[np.repeat(firsts, [len(part) for part in own])]),
    ]


def _pool_sums(rows: Rows) -> Rows:
    """Rows with the same predictors become one, at the log of their mean."""
    keys = np.column_stack([rows.cell, rows.x, rows.slopes])
    order = np.lexsort(keys.T[::-1])
    rows, keys = rows[order], keys[order]
    firsts = np.flatnonzero(np.append(True, (keys[1:] != keys[:-1]).any(axis=1)))
    count = np.add.reduceat(rows.count, firsts)
    values = np.logaddexp.reduceat(rows.lower + np.log(rows.count), firsts) - np.log(count)
    return replace(rows[firsts], lower=values, upper=values, count=count)
