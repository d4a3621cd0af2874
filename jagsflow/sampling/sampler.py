"""A program's chains in JAGS, their progress, and the draws that they have given so far."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Self

import numpy as np

from jagsflow.bugs.program import Program, Start, State, in_turn, nodes_of
from jagsflow.core import limits
from jagsflow.core.chains import join
from jagsflow.jags.engine import Engine, Tick, accepts
from jagsflow.jags.library import JagsError
from jagsflow.sampling.run import Run
from jagsflow.sampling.settings import Settings, usable_cores

_TRIES = 32  # starts. Each compiles the model, and if so many fail, more seldom help
_ADAPTATION_ROUNDS = 10  # of the program's own length, while JAGS says that it is not yet tuned
_STORE_LESS = "Ask for fewer draws, with thin= if the chains are slow, or monitor fewer nodes."


def is_shown(settings: Settings) -> bool:
    """By default, only if standard error is a terminal."""
    on_terminal = bool(sys.stderr and sys.stderr.isatty())
    return on_terminal if settings.progress is None else settings.progress


class Bar:
    """A progress bar on standard error."""

    def __init__(self, settings: Settings) -> None:
        self._chains, self._lock, self._tqdm = settings.chains, threading.Lock(), None
        if is_shown(settings):
            from tqdm import tqdm

            self._tqdm = tqdm(total=0, leave=False, delay=0.3 if settings.progress is None else 0)

    def expect(self, stage: str, iterations: int) -> None:
        """Name the stage, and add its iterations of each chain to the total."""
        if self._tqdm is not None:
            self._tqdm.set_description(stage, refresh=False)
            self._tqdm.total += iterations * self._chains

    def advance(self, iterations: int) -> None:
        """Count iterations as done. Any thread may call it."""
        if self._tqdm is not None:
            with self._lock:
                self._tqdm.update(iterations)

    def __enter__(self) -> "Bar":
        return self

    def __exit__(self, *_: object) -> None:
        if self._tqdm is not None:
            self._tqdm.close()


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
        for attempt, offer in enumerate(_offers(program, settings, states)):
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
        parts = self._on_each(lambda engine, tick: engine.sample(nodes, draws * thin, thin, tick))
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
            self._on_each(lambda engine, tick: engine.update(iterations, tick))

    def _on_each[T](self, work: Callable[[Engine, Tick], T]) -> list[T]:
        """Each engine's `work`, side by side in threads. A chain's draws owe nothing to others'."""
        stopped = threading.Event()

        def tick(engine: Engine, iterations: int) -> None:
            if stopped.is_set():
                raise CancelledError
            self.bar.advance(iterations * engine.chains)

        jobs = [partial(work, engine, partial(tick, engine)) for engine in self.engines]
        if len(jobs) == 1:
            return [jobs[0]()]
        with ThreadPoolExecutor(len(jobs)) as pool:
            try:
                futures = [pool.submit(job) for job in jobs]
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            finally:
                stopped.set()  # after Ctrl-C or one thread's error, the others end their chunk
        return [future.result() for future in futures]


def _offers(program: Program, settings: Settings, states: Sequence[State]) -> Iterator[Program]:
    """The program with each of these starts in turn.

    1. The `states` at which an earlier run ended, if any. A chain may end where an unmonitored node
       is invalid, but it may not start there.
    2. Its own, with the generators of any `states`, so that no random numbers repeat.
    3. If jagsflow wrote the model, those of many more that JAGS accepts singly. NumPy works in
       logs, so it can pick a start at which JAGS's probabilities underflow.
    """
    if states:
        yield replace(program, start=partial(in_turn, states))
        program = replace(program, start=partial(_continued, program.start, states))
    yield program
    tried = program.inits(_TRIES, settings.seed) if program.source.is_ours else []
    valid = filter(partial(accepts, program.code, program.data, program.modules), tried)
    if accepted := list(islice(valid, settings.chains)):
        start: Start = partial(in_turn, accepted)
        yield replace(program, start=partial(_continued, start, states) if states else start)


def _continued(
    start: Start, states: Sequence[State], chain: int, rng: np.random.Generator
) -> State:
    state = in_turn(states, chain, rng)
    return nodes_of(start(chain, rng)) | {key: state[key] for key in state.keys() - nodes_of(state)}
