"""The deviance of censored rows, which JAGS leaves out under `dinterval`."""

from collections.abc import Iterator, Mapping
from typing import NoReturn

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, listing
from jagsflow.core.limits import check_stored
from jagsflow.families.tails import log_difference
from jagsflow.own.reading.blocks import Block, evaluate
from jagsflow.own.reading.graph import Graph
from jagsflow.own.reading.intervals import Intervals, find_intervals, latent_bounds
from jagsflow.own.reading.terms import Mask

_CHUNK = 200_000  # rows times draws handed to SciPy at once


class CensoredDeviance:
    """-2 log P(the row's interval | parameters), for each censored row and each draw.

    Monitor `nodes`, and pass their traces, shaped (*dims, draw, chain), to `total` or `terms`.
    """

    def __init__(self, graph: Graph, intervals: list[Intervals]) -> None:
        self._graph, self._intervals = graph, intervals
        latent = graph.marking(*(each.cells for i in intervals for each in i.latents))
        self._blocks = [b.take(latent[b.target]) for b in graph.random if latent[b.target].any()]
        terms = [term for block in self._blocks for term in block.arguments + block.truncation]
        cuts = [each.block.arguments[1] for each in intervals]
        self._moving_limits = graph.sources(cuts).any()
        read = graph.upstream(graph.marking(*(c for term in terms + cuts for c in term.reads)))
        self._steps = [step for step in graph.steps if read[step.target].any()]
        if opaque := [step for step in self._steps if not step.arguments]:
            _refuse(f"line {opaque[0].relation.line} of the model cannot be evaluated outside JAGS")
        # With no unknown parameter, any node will do to tell how many draws there are.
        self.nodes = graph.names(read & graph.free) or graph.names(latent)[:1]

    @property
    def rows(self) -> list[str]:
        """The censored nodes, such as 'y[3]', in the order of `terms`."""
        return [
            f"{block.relation.target.name}[{position.strip('[]')}]"
            for block in self._blocks
            for position in self._graph.positions(block.target)
        ]

    def terms(self, traces: Mapping[str, Floats]) -> Floats:
        """Shape (row, draw, chain)."""
        draws, chains = traces[self.nodes[0]].shape[-2:]
        rows = sum(len(block.target) for block in self._blocks)
        check_stored(rows * draws * chains, "Thin the draws, or use their total.")
        return np.concatenate(list(self._chunks(traces))).T.reshape(rows, draws, chains)

    def total(self, traces: Mapping[str, Floats]) -> Floats:
        """What to add to JAGS's deviance. Shape (draw, chain)."""
        sums = np.concatenate([chunk.sum(axis=1) for chunk in self._chunks(traces)])
        return sums.reshape(traces[self.nodes[0]].shape[-2:])

    def _chunks(self, traces: Mapping[str, Floats]) -> Iterator[Floats]:
        cells = np.concatenate([self._graph.cells[name].ravel() for name in self.nodes])
        flat = [traces[name].reshape(self._graph.cells[name].size, -1) for name in self.nodes]
        draws = np.concatenate(flat).T
        size = max(1, _CHUNK // sum(len(block.target) for block in self._blocks))
        for first in range(0, len(draws), size):
            yield self._deviances(cells, draws[first : first + size])

    @np.errstate(all="ignore")
    def _deviances(self, cells: np.ndarray, draws: Floats) -> Floats:
        """Shape (draw, row)."""
        state = self._graph.values.copy()
        lower, upper = latent_bounds(self._graph, self._intervals)
        inputs: dict[Block, list[list[Floats]]] = {block: [] for block in self._blocks}
        for draw in draws:
            state[cells] = draw
            evaluate(self._steps, state)
            if self._moving_limits:
                lower, upper = latent_bounds(self._graph, self._intervals, state)
            for block, rows in inputs.items():
                values = [term.value(state) for term in block.truncation + block.arguments]
                rows.append([lower[block.target], upper[block.target], *values])
        return -2 * np.hstack([_log_probability(block, rows) for block, rows in inputs.items()])


@np.errstate(all="ignore")
def find_censored_deviance(graph: Graph) -> CensoredDeviance | None:
    intervals = find_intervals(graph)
    followed = {each.block.relation for each in intervals}
    for relation in graph.syntax.model.relations:
        unread = relation in graph.skipped or any(b.relation is relation for b in graph.random)
        if relation.distribution == "dinterval" and unread and relation not in followed:
            _refuse(f"the dinterval on line {relation.line} cannot be followed")
    others = [block for block in graph.random if block.relation.distribution != "dinterval"]
    has_children = graph.parents(graph.informative, others)
    has_children |= graph.sources(each.block.arguments[1] for each in intervals)
    censoring = []
    for each in intervals:
        lower, upper = each.limits(each.cuts)
        if (wrong := (each.values <= lower) | (each.values > upper)).any():
            raise ModelError(
                f"The deviance is infinite: the measured {each.subject} in {each.name_rows(wrong)} "
                f"is not in the interval that {each.indicator} gives it. Move the limit there "
                "slightly, or apply dinterval to the censored rows only."
            )
        if each.censored.any() and not _only_constrains_parameters(each, has_children):
            _require_cdf(each, has_children)
            censoring.append(each)
    return CensoredDeviance(graph, censoring) if censoring else None


def _only_constrains_parameters(intervals: Intervals, has_children: Mask) -> bool:
    """Such a dinterval is part of the prior, and JAGS is right to leave it out."""
    graph = intervals.graph
    sources = graph.sources([intervals.block.arguments[0].take(intervals.censored)])
    is_response = any(graph.observed[graph.cells[name]].any() for name in graph.names(sources))
    codes = intervals.codes[intervals.censored]
    one_sided = len(codes) == 1 or (intervals.cuts.shape[1] == 1 and (codes == codes[0]).all())
    return bool(one_sided and has_children[sources].all()) and not is_response


def _require_cdf(intervals: Intervals, has_children: Mask) -> None:
    graph, subject = intervals.graph, intervals.subject
    if sum(len(latent.rows) for latent in intervals.latents) < intervals.censored.sum():
        _refuse(f"{subject} is not a monotone function of one stochastic node, so it has no CDF")
    cells = graph.marking(*(latent.cells for latent in intervals.latents))
    if (cells & has_children).any():
        names = listing(graph.names(cells & has_children))
        _refuse(
            f"other nodes depend on the censored values of {names}, so no CDF accounts for them"
        )
    transformed = any(latent.undo for latent in intervals.latents)
    for block in (block for block in graph.random if cells[block.target].any()):
        name, distribution = block.relation.target.name, block.relation.distribution
        if block.relation in graph.skipped:
            _refuse(f"line {block.relation.line} is not followed: {graph.skipped[block.relation]}")
        if not block.law or block.law.joint:
            _refuse(f"{name} has the distribution {distribution}, for which there is no CDF")
        if block.law.discrete and transformed:
            _refuse(f"{subject} is a function of the discrete node {name}")


def _refuse(reason: str) -> NoReturn:
    raise ModelError(
        f"JAGS's deviance leaves out the censored rows, and they cannot be added: {reason}. "
        "For a deviance or DIC, write each censored row's probability p[i] in the model, and "
        "observe ones[i] ~ dbern(p[i]) in place of dinterval."
    )


def _log_probability(block: Block, inputs: list[list[Floats]]) -> Floats:
    """Shape (draw, row), from each draw's limits, truncation and parameters."""
    assert block.law
    shape = len(inputs), len(block.target)
    lower, upper, least, most, *parameters = (
        np.broadcast_to(stack, shape + stack.shape[2:]).reshape(-1, *stack.shape[2:])
        for stack in map(np.array, zip(*inputs, strict=True))
    )
    if not block.relation.is_truncated:
        return _log_mass(block, lower, upper, parameters).reshape(shape)
    least = np.fmax(np.ceil(least) - 1 if block.law.discrete else least, -np.inf)
    most = np.fmin(most, np.inf)
    inside = _log_mass(block, np.maximum(lower, least), np.minimum(upper, most), parameters)
    return (inside - _log_mass(block, least, most, parameters)).reshape(shape)


def _log_mass(block: Block, lower: Floats, upper: Floats, parameters: list[Floats]) -> Floats:
    """log P(lower < x <= upper), from whichever tail keeps precision."""
    assert block.law
    if block.law.discrete:
        lower, upper = np.floor(lower), np.floor(upper)
    below, up_to = (block.law.call("logcdf", parameters, end) for end in (lower, upper))
    above, beyond = (block.law.call("logsf", parameters, end) for end in (lower, upper))
    return np.where(up_to < above, log_difference(up_to, below), log_difference(above, beyond))
