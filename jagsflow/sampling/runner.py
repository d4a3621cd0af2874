"""Warm a program up, retune it if it mixes poorly, then sample until it has converged."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from math import ceil

import numpy as np

from jagsflow.bugs.program import Program, State
from jagsflow.core import limits
from jagsflow.core.chains import join
from jagsflow.jags.engine import with_generator_of
from jagsflow.jags.library import JagsError
from jagsflow.sampling.diagnostics import MIN_ESS
from jagsflow.sampling.parallel import ParallelChains
from jagsflow.sampling.progress import Bar
from jagsflow.sampling.run import Run
from jagsflow.sampling.settings import Settings
from jagsflow.sampling.starts import with_accepted_starts

type DrawsWanted = Callable[[Run], int]

_ADAPTATION_ROUNDS = 10
_PILOT_DRAWS = 1600  # over all chains
# Effective draws, for each try. A pilot with few flatters its program, but a slow one is dear.
_FEWEST_TO_TUNE_BY = 20, 100, 100
_CLEARLY_BETTER = 1.2
_COLLAPSE = 6  # the fall in efficiency, from the pilot's, at which a program is tuned again
_DRAWS_TO_MISS = 100  # effective ones that a region should have had, before its lack is no chance
_UNSETTLED_R_HAT = 1.1
_STORE_LESS = "Ask for fewer draws, with thin= if the chains are slow, or monitor fewer nodes."


def run(
    program: Program, settings: Settings, wanted: DrawsWanted | None = None
) -> tuple[Program, Run]:
    """The program that ran, and its draws. A converged run goes on to as many as are `wanted`."""
    most = settings.draws or max(1, settings.max_iterations // settings.thin)
    length = _pilot_length(settings)
    with program.source.explained(), Bar(settings) as bar:
        sampler = _Sampler.warmed_up(program, settings, bar)
        result = sampler.add(None, min(length, most), planned=settings.draws)
        if result.length == length:
            sampler, result = _retuned(sampler, result, settings)
        if result.length > most:
            sampler = _Sampler.warmed_up(sampler.program, settings, bar)
            result = sampler.add(None, length)
        if not settings.draws:
            sampler, result = _until_converged(sampler, result, settings, most, wanted)
        elif result.length < most:
            result = sampler.add(result, most - result.length)
        return sampler.program, result


def resume(program: Program, earlier: Run, draws: int) -> Run:
    """Go on from each chain's last state. Samplers that tune themselves do so again first."""

    def anew(chain: int, rng: np.random.Generator) -> State:
        return with_generator_of(earlier.states[chain], program.start(chain, rng))

    with program.source.explained(), Bar(earlier.settings) as bar:
        try:
            sampler = _Sampler(program, earlier.states, earlier.settings, bar)
            sampler.adapt()
        except JagsError:  # a chain may end where an unmonitored node is invalid, but not start
            sampler = _Sampler.warmed_up(replace(program, start=anew), earlier.settings, bar)
        return sampler.add(earlier, draws)


def _pilot_length(settings: Settings) -> int:
    return max(200, _PILOT_DRAWS // settings.chains)


def _until_converged(
    sampler: "_Sampler", result: Run, settings: Settings, most: int, wanted: DrawsWanted | None
) -> tuple["_Sampler", Run]:
    left, room = most - result.length, limits.MAX_STORED_VALUES // result.values_a_draw
    collapsed = result.efficiency / _COLLAPSE
    while left:
        length, found = result.length, result.diagnostics
        if result.failure and result.efficiency < collapsed and left > 4 * length:
            # A chain has stuck at a rare point that the pilot never met.
            earlier, (sampler, result), collapsed = sampler, _retuned(sampler, result, settings), 0
            step = result.length - length * (sampler is earlier)
        elif (found.r_hat > _UNSETTLED_R_HAT).any() and left >= 4 * length:
            burnin = (sampler.settings.burnin or 0) + length * settings.thin
            sampler.settings = replace(sampler.settings, burnin=burnin)
            result = sampler.add(None, step := min(2 * length, room))
        else:
            growth = np.clip(1.15 * MIN_ESS / np.nan_to_num(found.ess.min(), nan=1), 1.25, 4)
            step = ceil(length * (growth - 1))
            if not found.failing.any():
                step = wanted(result) - length if wanted else 0
                step *= step > length // 10
                if result.missed and found.ess.min() * result.missed[0].share < _DRAWS_TO_MISS:
                    step = length
            if not (step := min(step, left, room - length)):
                break
            result = sampler.add(result, step)
        left -= min(step, left)
    return sampler, result


def _retuned(sampler: "_Sampler", pilot: Run, settings: Settings) -> tuple["_Sampler", Run]:
    """Try the programs that the source offers, each on a pilot run, and keep the best."""
    source, length = sampler.program.source, _pilot_length(settings)
    for fewest in _FEWEST_TO_TUNE_BY:
        if pilot.efficiency >= source.poor_efficiency:
            break
        if pilot.diagnostics.ess.min() < fewest:
            pilot = sampler.add(pilot, 3 * length)
        if not (program := source.retuned(pilot.posterior)):
            break
        source = program.source
        with suppress(JagsError):  # the program in hand still runs
            rival = _Sampler.warmed_up(program, settings, sampler.bar)
            trial = rival.add(None, length)
            # Chains that keep to one part of the posterior only seem to mix well.
            if trial.efficiency > _CLEARLY_BETTER * pilot.efficiency and not trial.missed:
                sampler, pilot = rival, trial
    return sampler, pilot


class _Sampler:
    def __init__(self, program: Program, inits: list[State], settings: Settings, bar: Bar) -> None:
        self.program, self.settings, self.bar = program, settings, bar
        self.chains = ParallelChains(program, inits, settings.cores, bar.advance)

    @classmethod
    def warmed_up(cls, program: Program, settings: Settings, bar: Bar) -> "_Sampler":
        def started(each: Program) -> "_Sampler":
            return cls(each, each.seeded_inits(settings.chains, settings.seed), settings, bar)

        try:
            sampler = started(program)
        except JagsError:
            if not (other := program.source.is_ours and with_accepted_starts(program, settings)):
                raise
            sampler = started(other)
        sampler.adapt()
        burnin = program.burnin if settings.burnin is None else settings.burnin
        bar.expect("Burning in", burnin)
        sampler.chains.update(burnin)
        sampler.settings = replace(sampler.settings, burnin=burnin)
        return sampler

    def adapt(self) -> None:
        asked, done = self.settings.adapt, 0
        iterations = self.program.adapt if asked is None else asked
        for _ in range(_ADAPTATION_ROUNDS if asked is None else 1):
            if iterations and self.chains.adapting and not (done and self.chains.is_adapted()):
                self.bar.expect("Adapting", iterations)
                self.chains.update(iterations)
                done += iterations
        self.chains.stop_adapting()
        self.settings = replace(self.settings, adapt=done)

    def add(self, earlier: Run | None, draws: int, planned: int | None = None) -> Run:
        """Too many draws, now or `planned`, are refused as soon as their size is known."""
        source, thin = self.program.source, self.settings.thin
        if earlier is None and draws > 1 and source.size is None:  # one draw shows their size
            return self.add(self.add(None, 1), draws - 1, planned)
        total = draws + (earlier.length if earlier else 0)
        size = earlier.values_a_draw if earlier else (source.size or 0) * self.settings.chains
        limits.check_stored(size * max(total, planned or 0), _STORE_LESS)
        self.bar.expect("Sampling", draws * thin)
        posterior = source.collect(self.chains.sample(source.nodes, draws, thin))
        posterior = join(earlier.posterior, posterior) if earlier else posterior
        settings = replace(self.settings, draws=total)
        return Run(posterior, settings, self.chains.states(), self.program.regions)
