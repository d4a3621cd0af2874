"""Plummer's (2002, 2008) penalized deviance under `dinterval`, where JAGS cannot compute it.

A censored row counts as a Bernoulli observation that its value fell in its interval, so the
results are those of the same model written with `dbern`.
"""

from collections.abc import Iterator, Mapping
from typing import NoReturn

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError
from jagsflow.own.density.factors import Factors
from jagsflow.own.density.likelihood import likelihood
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.replay import Replay
from jagsflow.own.graph.terms import Unresolved

_CHUNK = 200_000  # numbers handed to SciPy at once

# Log-likelihoods (draw, chain, row), and Kullback-Leibler divergences (draw, chain, chain, row).
type Terms = tuple[Floats, Floats]


class CensoredPenalty:
    """Monitor `nodes`, and pass their traces, shaped (*dims, draw, chain), to `means`."""

    def __init__(self, factors: Factors) -> None:
        self._graph, self._censored = factors.graph, likelihood(factors, measured=False)
        try:
            self._measured = [factor.plate for factor in factors.measured]
            terms = [term for each in self._measured for term in each.truncation + each.arguments]
            self._replay = Replay(self._graph, terms + [term for term, _ in self._censored.terms])
        except Unresolved as reason:
            _refuse(str(reason))
        for relation in self._graph.skipped:
            _refuse(f"line {relation.line} of the model cannot be evaluated outside JAGS")
        for plate in (each for each in self._measured if not each.law or any(each.law.ranks)):
            relation = plate.relation
            _refuse(f"{relation.target.name} has the distribution {relation.distribution}")
        self.nodes = self._replay.nodes or self._graph.names(self._graph.free)[:1]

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
        places = self._censored.rows[1] if self._censored.terms else np.empty(0, int)
        rows = len(places) + sum(len(plate.target) for plate in self._measured)
        size = max(1, _CHUNK // (rows * chains**2))
        for first in range(0, draws, size):
            part = {name: traces[name][..., first : first + size, :] for name in self.nodes}
            states, parts = self._replay.states(self._replay.draws(part)), []
            for plate in self._measured:
                shape = len(states.values), len(plate.target)
                terms = plate.truncation + plate.arguments
                inputs = [_by_chain(np.broadcast_to(t.value(states), shape), chains) for t in terms]
                parts.append(_measured_terms(plate, self._graph.values[plate.target], inputs, rng))
            inside = np.concatenate([*self._censored.chunks(self._censored.replay.draws(part))])
            parts.append(_censored_terms(_by_chain(inside[:, places], chains)))
            log_likelihoods, divergences = zip(*parts, strict=True)
            yield np.concatenate(log_likelihoods, axis=-1), np.concatenate(divergences, axis=-1)


def _by_chain(values: Floats, chains: int) -> Floats:
    """From chains end to end to (draw, chain, row)."""
    return values.reshape(chains, len(values) // chains, -1).swapaxes(0, 1)


def _measured_terms(
    plate: Plate, y: Floats, inputs: list[Floats], rng: np.random.Generator
) -> Terms:
    """Each divergence is estimated from one replicate, at the same quantile in every chain."""
    law = plate.law
    assert law
    least, most, *parameters = inputs
    below, up_to, mass = np.zeros_like(least), np.ones_like(least), np.ones_like(least)
    if plate.relation.is_truncated:
        least = np.fmax(least - law.discrete, -np.inf)
        below = np.exp(law.log_cdf(np.ceil(least) if law.discrete else least, *parameters))
        up_to = np.exp(law.log_cdf(np.fmin(most, np.inf), *parameters))
        mass = up_to - np.exp(law.log_cdf(least, *parameters))  # JAGS rounds this bound down
    quantiles = rng.random((len(least), 1, len(y)))
    replicates = law.quantile(below + quantiles * (up_to - below), *parameters)[:, :, None]
    crossed = law.log_density(replicates, *(p[:, None] for p in parameters)) - np.log(mass[:, None])
    crossed[(replicates < least[:, None]) | (replicates > most[:, None])] = -np.inf
    own = np.einsum("daar->dar", crossed)[:, :, None]
    return law.log_density(y, *parameters) - np.log(mass), own - crossed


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
