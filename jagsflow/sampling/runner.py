"""Warm a program up, then sample until it has converged."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np

from jagsflow.bugs.program import Program
from jagsflow.core import limits
from jagsflow.core.chains import Posterior, elements, join
from jagsflow.core.errors import listing
from jagsflow.sampling.diagnostics import MAX_R_HAT, MIN_ESS, Diagnostics, diagnose
from jagsflow.sampling.parallel import ParallelChains
from jagsflow.sampling.progress import Bar
from jagsflow.sampling.settings import Settings

_ADAPTATION_ROUNDS = 10
_FIRST_DRAWS = 1600
_UNSETTLED_R_HAT = 1.1
_STORE_LESS = "Ask for fewer draws, with thin= if the chains are slow, or monitor fewer nodes."


@dataclass(frozen=True, eq=False)
class Run:
    """Draws, the `settings` that repeat them, and each chain's last state."""

    posterior: Posterior
    settings: Settings
    states: list[dict[str, Any]]

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return diagnose(elements(self.posterior)[1])

    @cached_property
    def failure(self) -> str | None:
        """Why the draws cannot be trusted yet, if so."""
        found = self.diagnostics
        if not found.failing.any():
            return None
        names = np.array(elements(self.posterior)[0])[found.failing]
        return (
            f"NOT CONVERGED after {self.settings.draws:,} draws a chain: {listing(names, 5)} "
            f"(R-hat up to {np.fmax.reduce(found.r_hat):.3f}, effective draws down to "
            f"{found.ess.min():,.0f}; needed are {MAX_R_HAT} and {MIN_ESS:,}). Do not rely on "
            "these numbers. Sample on with extend(), more draws or a higher max_iterations, or use "
            "fewer terms or firmer priors."
        )


def run(program: Program, settings: Settings) -> Run:
    inits = program.seeded_inits(settings.chains, settings.seed)
    with _Sampler.started(program, inits, settings) as sampler:
        sampler.warm_up()
        if settings.draws is None:
            return sampler.until_converged()
        return sampler.add(None, settings.draws)


def resume(program: Program, earlier: Run, draws: int) -> Run:
    """Go on from each chain's last state. Samplers that tune themselves do so again first."""
    with _Sampler.started(program, earlier.states, earlier.settings) as sampler:
        sampler.adapt()
        return sampler.add(earlier, draws)


class _Sampler:
    def __init__(self, program: Program, inits: list, settings: Settings, bar: Bar) -> None:
        self.program, self.settings, self.bar = program, settings, bar
        self.chains = ParallelChains(program, inits, settings.cores, bar.advance)

    @classmethod
    @contextmanager
    def started(cls, program: Program, inits: list, settings: Settings) -> Iterator["_Sampler"]:
        with program.source.explained(), Bar(settings) as bar:
            yield cls(program, inits, settings, bar)

    def adapt(self) -> None:
        asked, done = self.settings.adapt, 0
        iterations = asked if asked is not None else self.program.adapt
        for _ in range(_ADAPTATION_ROUNDS if asked is None else 1):
            if iterations and self.chains.adapting and not (done and self.chains.is_adapted()):
                self.bar.expect("Adapting", iterations)
                self.chains.update(iterations)
                done += iterations
        self.chains.stop_adapting()
        self.settings = replace(self.settings, adapt=done)

    def warm_up(self) -> None:
        self.adapt()
        burnin = self.settings.burnin
        if burnin is None:
            burnin = self.program.burnin
        self.bar.expect("Burning in", burnin)
        self.chains.update(burnin)
        self.settings = replace(self.settings, burnin=burnin)

    def add(self, earlier: Run | None, draws: int) -> Run:
        small = self.program.spec and draws * self.settings.chains <= _FIRST_DRAWS
        if earlier is None and draws > 1 and not small:  # one draw first, to learn their size
            return self.add(self.add(None, 1), draws - 1)
        thin, total = self.settings.thin, draws + (_length(earlier) if earlier else 0)
        if earlier:
            limits.check_stored(_values_a_draw(earlier) * total, _STORE_LESS)
        self.bar.expect("Sampling", draws * thin)
        posterior = self.program.source.collect(
            self.chains.sample(self.program.source.nodes, draws, thin)
        )
        posterior = join(earlier.posterior, posterior) if earlier else posterior
        return Run(posterior, replace(self.settings, draws=total), self.chains.states())

    def until_converged(self) -> Run:
        thin = self.settings.thin
        left = max(1, self.settings.max_iterations // thin)
        step = min(left, max(200, _first_draws(self.program) // self.settings.chains))
        result = self.add(None, step)
        room = limits.MAX_STORED_VALUES // _values_a_draw(result)
        while (left := left - step) and result.diagnostics.failing.any():
            length, found = _length(result), result.diagnostics
            if (found.r_hat > _UNSETTLED_R_HAT).any() and left >= 4 * length:
                burnin = (self.settings.burnin or 0) + length * thin
                self.settings = replace(self.settings, burnin=burnin)
                result = self.add(None, step := min(2 * length, room))
                continue
            growth = np.clip(1.15 * MIN_ESS / np.nan_to_num(found.ess.min(), nan=1), 1.25, 4)
            if not (step := min(ceil(length * (growth - 1)), left, room - length)):
                break
            result = self.add(result, step)
        return result


def _first_draws(program: Program) -> int:
    """Over all chains. A few values give an upper limit far out in a tail, and cheap draws."""
    if program.spec and program.form == "marginal" and not program.spec.design.has_predictors:
        response = program.spec.response
        if len(response) <= 100 and (response.exact | response.interval).sum() < 15:
            return 10 * _FIRST_DRAWS
    return _FIRST_DRAWS


def _length(result: Run) -> int:
    return next(iter(result.posterior.values())).values.shape[1]


def _values_a_draw(result: Run) -> int:
    return sum(variable.values[:, 0].size for variable in result.posterior.values())
