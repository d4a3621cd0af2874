"""Plummer's (2002, 2008) penalized deviance, and the difference between two models.

Under `dinterval` JAGS cannot compute it. There a censored row counts as a Bernoulli observation
that its value fell in its interval, so the results are those of the model written with `dbern`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from jagsflow.coda.arguments import whole_number
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, check_choice
from jagsflow.own.density.factors import Factors
from jagsflow.own.density.likelihood import likelihood
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.replay import Replay
from jagsflow.own.graph.terms import Term, Unresolved
from jagsflow.rjags.model import JagsModel

_PENALTIES = "pD", "popt"
_CHUNK = 200_000  # numbers handed to SciPy at once

# Log-likelihoods (draw, chain, row), and Kullback-Leibler divergences (draw, chain, chain, row).
type Terms = tuple[Floats, Floats]


@dataclass(frozen=True, eq=False)
class Dic:
    """The mean `deviance` and the `penalty` of each observed node. `a - b` is `diffdic(a, b)`."""

    deviance: Floats
    penalty: Floats
    type: str

    def __sub__(self, other: "Dic") -> "DiffDic":
        return diffdic(self, other)

    def __repr__(self) -> str:
        deviance, penalty = self.deviance.sum(), self.penalty.sum()
        return (
            f"Mean deviance:  {_digits(deviance)}\npenalty {_digits(penalty)}\n"
            f"Penalized deviance: {_digits(deviance + penalty)}"
        )


@dataclass(frozen=True, eq=False)
class DiffDic:
    """Differences in penalized deviance, node by node. A negative sum favours the first model."""

    values: Floats

    def __repr__(self) -> str:
        error = np.sqrt(self.values.size) * self.values.std(ddof=1)
        return f"Difference: {self.values.sum():.7g}\nSample standard error: {error:.7g}"


def dic_samples(
    model: JagsModel,
    n_iter: int,
    thin: int = 1,
    type: str = "pD",
    progress_bar: str | None = "text",
) -> Dic:
    """The DIC (`type="pD"`) or the penalized expected deviance (`"popt"`) of Plummer (2008).

    Rows censored with `dinterval` are included, after the measured ones.
    """
    check_choice("penalty", type, _PENALTIES)
    if model.nchain() < 2:
        raise ModelError("dic_samples needs at least two chains. Set n_chains in jags_model.")
    n_iter, thin = whole_number("n_iter", n_iter), whole_number("thin", thin)
    if model._completed_deviance():
        penalty = _CensoredPenalty(model._own.known_factors())
        traces = model._record({"trace": penalty.nodes}, n_iter, thin, progress_bar)["trace"]
        return Dic(*penalty.means(traces, type), type)
    means = model._record({"mean": ["deviance", type]}, n_iter, thin, progress_bar)["mean"]
    return Dic(means["deviance"], means[type], type)


def diffdic(dic1: Dic, dic2: Dic) -> DiffDic:
    """Compare two models of the same observations."""
    if dic1.type != dic2.type or dic1.deviance.shape != dic2.deviance.shape:
        raise ModelError(
            "Both models need the same penalty type and the same observed nodes, but these have "
            f"{dic1.type} for {dic1.deviance.size:,} and {dic2.type} for {dic2.deviance.size:,}."
        )
    return DiffDic(dic1.deviance + dic1.penalty - dic2.deviance - dic2.penalty)


class _CensoredPenalty:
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
            _refuse(f"{plate.name} has the distribution {plate.relation.distribution}")
        self.nodes = self._replay.nodes or self._graph.names(self._graph.free)[:1]

    @np.errstate(all="ignore")
    def means(self, traces: Mapping[str, Floats], kind: str) -> tuple[Floats, Floats]:
        """Each row's mean deviance and penalty: the measured rows, then the censored ones."""
        length, chains = traces[self.nodes[0]].shape[-2:]
        draws = self._replay.draws(traces).reshape(chains, length, -1).swapaxes(0, 1)
        rng = np.random.default_rng(0)  # fixed, so that the chains' seeds settle the result
        size, sums = max(1, _CHUNK // (len(self._graph.values) * chains**2)), np.zeros((3, 1))
        for part in np.split(draws, range(size, length, size)):
            log_likelihood, divergences = self._terms(part, rng)
            # popt reweights the draws to the posterior that lacks the row.
            each = np.exp(-log_likelihood) if kind == "popt" else np.ones_like(log_likelihood)
            pairs = each[:, :, None] * each[:, None] * (1 - np.eye(chains)[:, :, None])
            summed = log_likelihood[None], pairs * divergences, pairs
            sums = sums + [values.sum(axis=(0, 1, 2)) for values in summed]
        penalty = sums[1] / sums[2] * (2 if kind == "popt" else 1)
        if not np.isfinite(penalty).all():
            _refuse("it is infinite, as when the range of an observed node depends on parameters")
        return -2 * sums[0] / (length * chains), penalty

    def _terms(self, draws: Floats, rng: np.random.Generator) -> Terms:
        """Those of every row, at draws shaped (draw, chain, cell)."""
        states, parts = self._replay.states(np.concatenate(draws)), []

        def value(term: Term, rows: int) -> Floats:
            values = np.broadcast_to(term.value(states), (len(states.values), rows))
            return values.reshape(*draws.shape[:2], rows)

        for plate in self._measured:
            inputs = [value(term, len(plate.target)) for term in plate.truncation + plate.arguments]
            parts.append(_measured_terms(plate, self._graph.values[plate.target], inputs, rng))
        inside = np.dstack([value(*each) for each in self._censored.terms])
        parts.append(_censored_terms(inside[..., self._censored.rows[1]]))
        logs, divergences = zip(*parts, strict=True)
        return np.dstack(logs), np.concatenate(divergences, axis=-1)


def _measured_terms(
    plate: Plate, y: Floats, inputs: list[Floats], rng: np.random.Generator
) -> Terms:
    """Each divergence is estimated from one replicate, at the same quantile in every chain."""
    law, (least, most, *parameters) = plate.known_law, inputs
    least = least - law.discrete
    below, up_to, log_mass = np.zeros_like(least), np.ones_like(least), np.zeros_like(least)
    if plate.relation.is_truncated:
        below = np.exp(law.log_cdf(np.ceil(least) if law.discrete else least, *parameters))
        up_to = np.exp(law.log_cdf(most, *parameters))
        log_mass = law.log_mass(least, most, *parameters)  # JAGS rounds the lower bound down
    quantiles = rng.random((len(least), 1, len(y)))
    replicates = law.quantile(below + quantiles * (up_to - below), *parameters)[:, :, None]
    crossed = law.log_density(replicates, *(p[:, None] for p in parameters)) - log_mass[:, None]
    crossed[(replicates < least[:, None]) | (replicates > most[:, None])] = -np.inf
    own = np.einsum("daar->dar", crossed)[:, :, None]
    return law.log_density(y, *parameters) - log_mass, own - crossed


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


def _digits(value: float) -> str:
    """Four significant digits, but never fewer than the whole part has."""
    return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
