"""A program's chains, shared out over threads. Each chain's draws depend on its own seed alone."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from jagsflow.bugs.program import Program
from jagsflow.core.arrays import Floats
from jagsflow.jags.engine import Engine

type Report = Callable[[int], object]


class ParallelChains:
    """`report` hears of iterations done, summed over chains."""

    def __init__(
        self,
        program: Program,
        inits: Sequence[Mapping[str, Any]],
        cores: int | None,
        report: Report,
    ) -> None:
        self._report = report
        self._engines = []
        for share in np.array_split(range(len(inits)), min(len(inits), cores or usable_cores())):
            engine = Engine(program.code, program.data, len(share), program.modules)
            engine.initialize([inits[chain] for chain in share])
            self._engines.append(engine)

    @property
    def adapting(self) -> bool:
        return self._engines[0].adapting

    def is_adapted(self) -> bool:
        return all(engine.is_adapted() for engine in self._engines)

    def stop_adapting(self) -> None:
        for engine in self._engines:
            engine.stop_adapting()

    def update(self, iterations: int) -> None:
        self._each(lambda engine, tick: engine.update(iterations, tick))

    def sample(self, nodes: Sequence[str], draws: int, thin: int) -> dict[str, Floats]:
        """Traces of shape (*dims, draw, chain)."""
        parts = self._each(
            lambda engine, tick: engine.sample(nodes, draws * thin, thin, after_chunk=tick)
        )
        return {node: np.concatenate([part[node] for part in parts], axis=-1) for node in nodes}

    def states(self) -> list[dict[str, Any]]:
        return [engine.state(chain) for engine in self._engines for chain in range(engine.chains)]

    def _each[T](self, work: Callable[[Engine, Report], T]) -> list[T]:
        stopped = threading.Event()

        def run(engine: Engine) -> T:
            def tick(iterations: int) -> None:
                if stopped.is_set():
                    raise CancelledError
                self._report(iterations * engine.chains)

            return work(engine, tick)

        if len(self._engines) == 1:
            return [run(self._engines[0])]
        with ThreadPoolExecutor(len(self._engines)) as pool:
            try:
                futures = [pool.submit(run, engine) for engine in self._engines]
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            finally:
                stopped.set()  # after Ctrl-C or one thread's error, the others end their chunk
        return [future.result() for future in futures]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
