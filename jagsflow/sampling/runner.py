"""Warm a program up, retune it if it mixes poorly, then sample until it has converged."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from math import ceil

import numpy as np

from jagsflow.bugs.program import Program, State
from jagsflow.core import limits
from jagsflow.jags.library import JagsError
from jagsflow.sampling.diagnostics import MIN_ESS
from jagsflow.sampling.race import Pilot, race
from jagsflow.sampling.run import Run
from jagsflow.sampling.sampler import Bar, Sampler
from jagsflow.sampling.settings import Settings

type DrawsWanted = Callable[[Run], int]

_PILOT_DRAWS = 1600  # over all chains: nearly independent draws have then converged already
_LEAST_PILOT = 200  # in each chain, for R-hat's sake
# Effective draws, for each try. A pilot with few flatters its program, but a slow one is dear.
_FEWEST_TO_TUNE_BY = 0, 100, 100, 100
_ROOM_TO_TUNE = 9  # pilots' lengths, the most that those tries add to a run
_CLEARLY_BETTER = 1.2  # a ratio of efficiencies that is more than a pilot's noise
_COLLAPSE = 6  # the fall in efficiency, from the pilot's, at which a program is tuned again
_DRAWS_TO_MISS = 100  # effective ones that a region should have had, before its lack is no chance
_UNSETTLED_R_HAT = 1.1  # past it the chains have not met, and their draws count as burn-in
_MARGIN = 1.15  # over the effective draws needed, since their estimate is noisy
_GROWTH = 1.25, 4  # of a run in one step: less repeats the diagnostics, and more overshoots


def run(
    program: Program, settings: Settings, wanted: DrawsWanted | None = None
) -> tuple[Program, Run]:
    """The program that ran, and its draws. A converged run goes on to as many as are `wanted`."""
    most, length = settings.most_draws, _pilot_length(settings)
    with program.source.explained(), Bar(settings) as bar:
        sampler = _begun(program, settings, bar, min(length, most))
        if sampler.length == length:
            sampler = _retuned(sampler, settings)
        if sampler.length > most:
            sampler = Sampler(sampler.program, settings, bar).warmed_up()
            sampler.add(length)
        if not settings.draws:
            sampler = _until_converged(sampler, settings, wanted)
        elif sampler.length < most:
            sampler.add(most - sampler.length)
        return sampler.program, sampler.run


def resume(program: Program, earlier: Run, draws: int) -> Run:
    """Go on from each chain's last state. Samplers that tune themselves do so again first."""
    with program.source.explained(), Bar(earlier.settings) as bar:
        return _resumed(program, earlier, bar).add(draws)


def converge(program: Program, earlier: Run, settings: Settings) -> tuple[Program, Run]:
    """The same until it has converged. A retuned program takes over if its chains have stuck."""
    with program.source.explained(), Bar(settings) as bar:
        sampler = _resumed(program, earlier, bar)
        if settings.most_draws - earlier.length > _ROOM_TO_TUNE * _pilot_length(settings):
            sampler = _retuned(sampler, settings)
        sampler = _until_converged(sampler, settings, lambda _: earlier.length)
        return sampler.program, sampler.run


def sample_on(program: Program, settings: Settings, states: Sequence[State], draws: int) -> Run:
    """A run of further draws alone, from each chain's state."""
    with program.source.explained(), Bar(settings) as bar:
        return Sampler(program, settings, bar, states).warmed_up().add(draws)


def _resumed(program: Program, earlier: Run, bar: Bar) -> Sampler:
    sampler = Sampler(program, earlier.settings, bar, earlier.states).warmed_up()
    sampler.run, sampler.length = earlier, earlier.length
    return sampler


def _begun(program: Program, settings: Settings, bar: Bar, first: int) -> Sampler:
    """With its `first` draws. Any pilot is carried on, if it began just as a new sampler would."""
    sampler, program = program.pilot, replace(program, pilot=None)
    is_usual = (settings.chains, settings.thin, settings.burnin) == (Settings.chains, 1, None)
    if sampler and is_usual and sampler.length < first:
        sampler.program, sampler.bar = program, bar
        sampler.settings = replace(settings, burnin=program.burnin)
    else:
        sampler = Sampler(program, settings, bar).warmed_up()
    sampler.add(first - sampler.length, planned=settings.draws)
    return sampler


def _pilot_length(settings: Settings) -> int:
    return max(_LEAST_PILOT, _PILOT_DRAWS // settings.chains)


def _until_converged(sampler: Sampler, settings: Settings, wanted: DrawsWanted | None) -> Sampler:
    """Each step takes at least one of the draws that are left."""
    left = max(settings.most_draws - sampler.length, 0)
    room = limits.MAX_STORED_VALUES // sampler.run.values_a_draw
    collapsed = sampler.run.efficiency / _COLLAPSE
    while left:
        result, length = sampler.run, sampler.length
        if result.failure and result.efficiency < collapsed and left > 4 * length:
            # A chain has stuck at a rare point that the pilot never met.
            earlier, sampler = sampler, _retuned(sampler, settings)
            collapsed = 0 if sampler is earlier else sampler.run.efficiency / _COLLAPSE
            step = sampler.length - length * (sampler is earlier)
        elif (result.diagnostics.r_hat > _UNSETTLED_R_HAT).any() and left >= 4 * length:
            sampler.discard()
            sampler.add(step := min(2 * length, room))
        elif step := min(_draws_lacking(result, wanted), left, room - length):
            sampler.add(step)
        else:
            break
        left -= min(step, left)
    return sampler


def _draws_lacking(result: Run, wanted: DrawsWanted | None) -> int:
    """In each chain: to converge, then to visit every region, then to have those `wanted`."""
    length, ess = result.length, result.diagnostics.ess.min()
    if result.diagnostics.failing.any():
        return ceil(length * (np.clip(_MARGIN * MIN_ESS / np.nan_to_num(ess, nan=1), *_GROWTH) - 1))
    if result.missed and ess * result.missed[0].share < _DRAWS_TO_MISS:
        return length
    lacking = wanted(result) - length if wanted else 0
    # In steps, since a chain that sticks is slow too, and only the diagnostics can show it.
    return min(lacking, length * (_GROWTH[1] - 1)) if lacking > length // 10 else 0


def _retuned(sampler: Sampler, settings: Settings) -> Sampler:
    """Race each program that the source offers against the best so far.

    Of two that are close, either will do, or else both are poor and the next offer may beat them.
    """
    source, length = sampler.program.source, _pilot_length(settings)
    for fewest in _FEWEST_TO_TUNE_BY:
        if sampler.run.efficiency >= source.poor_efficiency:
            break
        if sampler.run.diagnostics.ess.min() < fewest:
            sampler.add(3 * length)
        if not (program := source.retuned(sampler.run.posterior)):
            break
        held = Pilot(sampler, length, lambda run: run.efficiency, sampler.program.source.work)
        source, cost = program.source, _CLEARLY_BETTER * program.source.work
        with suppress(JagsError):  # the program in hand still runs
            rival = Sampler(program, settings, sampler.bar)
            sampler = race([held, Pilot(rival, length, _if_complete, cost)], rounds=1).sampler
    return sampler


def _if_complete(trial: Run) -> float:
    """Its efficiency. Chains that keep to one part of the posterior only seem to mix well."""
    return 0 if trial.missed else trial.efficiency
