"""The likelihood and the deviance, in which a censored row counts by its probability."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from jagsflow.bugs.distributions import CONSTRAINTS
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, listing
from jagsflow.own.density.factors import Factors
from jagsflow.own.density.pointwise import LogDensities
from jagsflow.own.graph.intervals import Intervals
from jagsflow.own.graph.terms import Unresolved


class NoLikelihood(ModelError):
    """The model runs, but its density cannot be computed row by row."""


class Deviance:
    """Monitor `nodes`, and pass their traces, shaped (*dims, draw, chain), to `total`.

    JAGS's own deviance gives the measured rows, unless `by_jags` is off or it would be infinite.
    """

    def __init__(self, factors: Factors, by_jags: bool = True) -> None:
        self._by_jags = by_jags and not any(map(_contradicts_its_code, factors.intervals))
        self._rows = likelihood(factors, measured=not self._by_jags)
        # With no unknown parameter, any node will do to tell how many draws there are.
        others = ["deviance"] if self._by_jags else factors.graph.names(factors.graph.free)[:1]
        needed = self._rows.replay.nodes
        self.nodes = needed + others if self._by_jags else needed or others
        self.differs_from_jags = bool(self._rows.terms)

    def total(self, traces: Mapping[str, Floats]) -> Floats:
        """Shape (draw, chain)."""
        length, chains = traces[self.nodes[0]].shape[-2:]
        draws = self._rows.replay.draws({name: traces[name] for name in self.nodes})
        added = -2 * self._rows.total(draws).reshape(chains, length).T
        return added + traces["deviance"][0] if self._by_jags else added


def likelihood(factors: Factors, measured: bool = True) -> LogDensities:
    """That of the censored rows, and of the `measured` ones."""
    graph = factors.graph
    with _refusing(
        "JAGS's deviance leaves out the censored rows, and they cannot be added: {}. For a "
        "deviance, DIC or LOO, write each censored row's probability p[i] in the model, and "
        "observe ones[i] ~ dbern(p[i]) in place of dinterval."
    ):
        _require_cdfs(factors)
        rows = LogDensities(graph, factors.censored)
    with _refusing("The likelihood of each row cannot be computed outside JAGS: {}."):
        for relation, why in graph.skipped.items() if measured else []:
            if relation.distribution and relation.target.name in graph.data:
                raise Unresolved(f"line {relation.line} is not followed: {why}")
        return LogDensities(graph, factors.measured + factors.censored) if measured else rows


def top_level_priors(factors: Factors) -> dict[str, LogDensities]:
    """By variable, the densities of the parameters whose distribution the data fix."""
    graph, parameters = factors.graph, factors.parameters.copy()
    for plate in graph.random:
        for cells in (cells for term in plate.arguments for cells in term.reads):
            parameters[plate.target.T] &= graph.fixed[cells].all(axis=1)
    with _refusing("The prior density cannot be computed outside JAGS: {}."):
        own = {n: parameters & graph.marking(graph.cells[n]) for n in graph.names(parameters)}
        return {name: LogDensities(graph, factors.densities(own[name])) for name in own}


@contextmanager
def _refusing(message: str) -> Iterator[None]:
    try:
        yield
    except Unresolved as reason:
        raise NoLikelihood(message.format(reason)) from None


def _contradicts_its_code(intervals: Intervals) -> bool:
    """As a value does that equals the limit that it is coded above."""
    lower, upper = intervals.limits(intervals.cuts)
    return bool(((intervals.values <= lower) | (intervals.values > upper)).any())


@np.errstate(all="ignore")
def _require_cdfs(factors: Factors) -> None:
    graph, followed = factors.graph, {each.plate.relation for each in factors.intervals}
    observed = [plate.relation for plate in graph.holding(graph.observed)]
    for relation in [*graph.skipped, *observed]:
        if relation.distribution in CONSTRAINTS and relation not in followed:
            raise Unresolved(f"the {relation.distribution} on line {relation.line} has no CDF")
    for each in factors.intervals:
        rest = each.censored & ~each.covered(factors.integrated)
        if rest.any() and not _only_constrains_parameters(each, factors):
            raise Unresolved(_why_not_integrated(each, factors))


def _only_constrains_parameters(intervals: Intervals, factors: Factors) -> bool:
    """Such a dinterval is part of the prior, and JAGS is right to leave it out."""
    graph = intervals.graph
    sources = graph.sources([intervals.plate.arguments[0].take(intervals.censored)])
    is_response = any(graph.observed[graph.cells[name]].any() for name in graph.names(sources))
    codes = intervals.codes[intervals.censored]
    one_sided = len(codes) == 1 or (intervals.cuts.shape[1] == 1 and (codes == codes[0]).all())
    return bool(one_sided and factors.has_children[sources].all()) and not is_response


def _why_not_integrated(intervals: Intervals, factors: Factors) -> str:
    graph, subject = intervals.graph, intervals.subject
    cells = graph.marking(*(latent.cells for latent in intervals.latents)) & ~factors.integrated
    if names := graph.names(cells & factors.has_children):
        return f"other nodes depend on the censored values of {listing(names)}"
    for plate in graph.holding(cells):
        name, distribution = plate.name, plate.relation.distribution
        if plate.relation in graph.skipped:
            return f"line {plate.relation.line} is not followed: {graph.skipped[plate.relation]}"
        if not plate.law or plate.law.joint:
            return f"{name} has the distribution {distribution}, for which there is no CDF"
    return f"{subject} is not a monotone function of one continuous node, so it has no CDF"
