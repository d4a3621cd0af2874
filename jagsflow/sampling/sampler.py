"""A program's chains in JAGS, and the draws that they have given so far."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from jagsflow.bugs.program import Program, State
from jagsflow.core import limits
from jagsflow.core.chains import join
from jagsflow.jags.engine import Engine
from jagsflow.jags.library import JagsError
from jagsflow.sampling.parallel import side_by_side, usable_cores
from jagsflow.sampling.progress import Bar
from jagsflow.sampling.run import Run
from jagsflow.sampling.settings import Settings
from jagsflow.sampling.starts import offers

_ADAPTATION_ROUNDS = 10  # of the program's own length, while JAGS says that it is not yet tuned
_STORE_LESS = "Ask for fewer draws, with thin= if the chains are slow, or monitor fewer nodes."


class Sampler:
    """Compiles the program, with an engine for each core, and starts it.

    The chains go on from any `states`, and then need no burn-in, unless JAGS refuses those.
    `settings` come to hold the warm-up that was done, and `run` the draws.
    """

    run: Run

    def __init__(
        self, program: Program, settings: Settings, bar: Bar, states: Sequence[State] = ()
    ) -> None:
        self.settings, self.bar, self.length = settings, bar, 0
        cores = min(settings.chains, settings.cores or usable_cores())
        for attempt, offer in enumerate(offers(program, settings, states)):
            inits = offer.seeded_inits(settings.chains, settings.seed)
            try:
                self.engines = [
                    Engine.started(offer.code, offer.data, offer.modules, [inits[k] for k in share])
                    for share in np.array_split(range(settings.chains), cores)
                ]
            except JagsError as error:
                refusal = error
            else:
                self.program, self._is_burnt_in = offer, bool(states) and not attempt
                return
        raise refusal

    def warmed_up(self) -> Self:
        """Itself, after adapting and burning in for as long as the settings or the program say."""
        asked, done = self.settings.adapt, 0
        iterations = self.program.adapt if asked is None else asked
        for _ in range(_ADAPTATION_ROUNDS if asked is None else 1):
            if iterations and self.engines[0].adapting and not (done and self._is_adapted()):
                self._update("Adapting", iterations)
                done += iterations
        for engine in self.engines:
            engine.stop_adapting()
        burnin = self.program.burnin if self.settings.burnin is None else self.settings.burnin
        self._update("Burning in", 0 if self._is_burnt_in else burnin)
        self.settings = replace(self.settings, adapt=done, burnin=burnin)
        return self

    def add(self, draws: int, planned: int | None = None) -> Run:
        """The run, with so many more draws in each chain.

        Too many draws, now or `planned`, are refused as soon as their size is known.
        """
        source, thin = self.program.source, self.settings.thin
        if not self.length and draws > 1 and source.size is None:  # one draw shows their size
            self.add(1)
            draws -= 1
        size = self.run.values_a_draw if self.length else (source.size or 0) * self.settings.chains
        limits.check_stored(size * max(self.length + draws, planned or 0), _STORE_LESS)
        self.bar.expect("Sampling", draws * thin)
        nodes = source.nodes
        parts = side_by_side(
            self.engines,
            lambda engine, tick: engine.sample(nodes, draws * thin, thin, after_chunk=tick),
            self.bar.advance,
        )
        posterior = source.collect({n: np.concatenate([p[n] for p in parts], -1) for n in nodes})
        posterior = join(self.run.posterior, posterior) if self.length else posterior
        self.length += draws
        states = [engine.state(chain) for engine in self.engines for chain in range(engine.chains)]
        settings = replace(self.settings, draws=self.length)
        self.run = Run(posterior, settings, states, self.program.regions)
        return self.run

    def discard(self) -> None:
        """Count the draws so far as burn-in."""
        burnin = (self.settings.burnin or 0) + self.length * self.settings.thin
        self.settings, self.length = replace(self.settings, burnin=burnin), 0

    def _is_adapted(self) -> bool:
        return all(engine.is_adapted() for engine in self.engines)

    def _update(self, stage: str, iterations: int) -> None:
        if iterations:
            self.bar.expect(stage, iterations)
            side_by_side(self.engines, lambda e, tick: e.update(iterations, tick), self.bar.advance)
