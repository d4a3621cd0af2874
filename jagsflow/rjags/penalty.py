"""Plummer's (2002, 2008) penalized deviance under `dinterval`, where JAGS cannot compute it.

A censored row counts as a Bernoulli observation that its value fell in its interval, so the
results are those of the same model written with `dbern`.
"""

from collections.abc import Iterator, Mapping
from typing import NoReturn

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError
from jagsflow.own.reading.blocks import Block, evaluate
from jagsflow.own.reading.deviance import CensoredDeviance
from jagsflow.own.reading.graph import Graph

_CHUNK = 200_000  # numbers handed to SciPy at once

# Log-likelihoods (draw, chain, row), and Kullback-Leibler divergences (draw, chain, chain, row).
type Terms = tuple[Floats, Floats]


class CensoredPenalty:
    """Monitor `nodes`, and pass their traces, shaped (*dims, draw, chain), to `means`."""

    def __init__(self, graph: Graph, censored: CensoredDeviance) -> None:
        self._graph, self._censored = graph, censored
        self._measured = [
            block.take(graph.observed[block.target])
            for block in graph.random
            if block.relation.distribution != "dinterval" and _is_observed(graph, block)
        ]
        terms = [term for block in self._measured for term in block.truncation + block.arguments]
        read = graph.upstream(graph.marking(*(cells for term in terms for cells in term.reads)))
        self._steps = [step for step in graph.steps if read[step.target].any()]
        for relation in [*graph.skipped, *(s.relation for s in self._steps if not s.arguments)]:
            _refuse(f"line {relation.line} of the model cannot be evaluated outside JAGS")
        self.nodes = sorted({*graph.names(read & graph.free), *censored.nodes})

    @np.errstate(all="ignore")
    def means(self, traces: Mapping[str, Floats], kind: str) -> tuple[Floats, Floats]:
        """Each row's mean deviance and penalty: the measured rows, then the censored ones."""
        draws, chains = traces[self.nodes[0]].shape[-2:]
        others = 1 - np.eye(chains)[:, :, None]
        deviance = divergence = weight = np.zeros(1)
        for log_likelihood, divergences in self._chunks(traces, draws, chains):
            # popt reweights the draws to the posterior that lacks the row.
            each = np.exp(-log_likelihood) if kind == "popt" else np.ones_like(log_likelihood)
            pairs = each[:, :, None] * each[:, None] * others
            deviance = deviance - 2 * log_likelihood.sum(axis=(0, 1)) / (draws * chains)
            divergence = divergence + (pairs * divergences).sum(axis=(0, 1, 2))
            weight = weight + pairs.sum(axis=(0, 1, 2))
        penalty = divergence / weight * (2 if kind == "popt" else 1)
        if not np.isfinite(penalty).all():
            _refuse("it is infinite, as when the range of an observed node depends on parameters")
        return deviance, penalty

    def _chunks(self, traces: Mapping[str, Floats], draws: int, chains: int) -> Iterator[Terms]:
        rng = np.random.default_rng(0)  # fixed, so that the chains' seeds settle the result
        rows = len(self._censored.rows) + sum(len(block.target) for block in self._measured)
        size = max(1, _CHUNK // (rows * chains**2))
        for first in range(0, draws, size):
            part = {name: traces[name][..., first : first + size, :] for name in self.nodes}
            parts = [
                _measured_terms(block, self._graph.values[block.target], inputs, rng)
                for block, inputs in zip(self._measured, self._inputs(part), strict=True)
            ]
            parts.append(_censored_terms(np.moveaxis(self._censored.terms(part), 0, -1) / -2))
            log_likelihoods, divergences = zip(*parts, strict=True)
            yield np.concatenate(log_likelihoods, axis=-1), np.concatenate(divergences, axis=-1)

    def _inputs(self, traces: Mapping[str, Floats]) -> list[Floats]:
        """For each measured block, its truncation and parameters as (input, draw, chain, row)."""
        shape, state = traces[self.nodes[0]].shape[-2:], self._graph.values.copy()
        inputs = [
            np.empty((len(block.truncation + block.arguments), *shape, len(block.target)))
            for block in self._measured
        ]
        for at in np.ndindex(shape):
            for name, trace in traces.items():
                state[self._graph.cells[name].ravel()] = trace[..., *at].ravel()
            evaluate(self._steps, state)
            for block, values in zip(self._measured, inputs, strict=True):
                for place, term in enumerate(block.truncation + block.arguments):
                    values[place, *at] = term.value(state)
        return inputs


def _is_observed(graph: Graph, block: Block) -> bool:
    observed = bool(graph.observed[block.target].any())
    if observed and (block.law is None or any(block.law.ranks)):
        relation = block.relation
        _refuse(f"{relation.target.name} has the distribution {relation.distribution}")
    return observed


def _measured_terms(block: Block, y: Floats, inputs: Floats, rng: np.random.Generator) -> Terms:
    """Each divergence is estimated from one replicate, at the same quantile in every chain."""
    law = block.law
    assert law
    least, most, *parameters = inputs
    below, mass = np.zeros_like(least), np.ones_like(least)
    if block.relation.is_truncated:
        least = np.fmax(np.ceil(least) - 1 if law.discrete else least, -np.inf)
        below = law.call("cdf", parameters, least)
        mass = law.call("cdf", parameters, np.fmin(most, np.inf)) - below
    quantiles = rng.random((len(least), 1, len(y)))
    replicates = law.call("ppf", parameters, below + quantiles * mass)[:, :, None]
    crossed = law.log_density(replicates, [p[:, None] for p in parameters]) - np.log(mass[:, None])
    crossed[(replicates < least[:, None]) | (replicates > most[:, None])] = -np.inf
    own = np.einsum("daar->dar", crossed)[:, :, None]
    return law.log_density(y, parameters) - np.log(mass), own - crossed


def _censored_terms(inside: Floats) -> Terms:
    outside = np.log(np.maximum(-np.expm1(inside), np.finfo(float).eps))
    both = np.array([inside, outside])
    own, other = both[:, :, :, None], both[:, :, None]
    return inside, (np.exp(own) * (own - other)).sum(axis=0)


def _refuse(reason: str) -> NoReturn:
    raise ModelError(
        f"JAGS has no DIC under dinterval, and its penalty cannot be computed here: {reason}. "
        "Monitor 'deviance', which includes the censored rows, or write each censored row's "
        "probability p[i] in the model and observe ones[i] ~ dbern(p[i]) in place of dinterval."
    )
