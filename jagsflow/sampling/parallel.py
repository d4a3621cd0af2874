"""Engines run side by side, in threads. Each chain's draws depend on its own seed alone."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait

from jagsflow.jags.engine import Engine

type Report = Callable[[int], object]


def side_by_side[T](
    engines: Sequence[Engine], work: Callable[[Engine, Report], T], report: Report
) -> list[T]:
    """The result of each engine's `work`, which must tell its second argument of its iterations.

    `report` hears of those, summed over chains.
    """
    stopped = threading.Event()

    def run(engine: Engine) -> T:
        def tick(iterations: int) -> None:
            if stopped.is_set():
                raise CancelledError
            report(iterations * engine.chains)

        return work(engine, tick)

    if len(engines) == 1:
        return [run(engines[0])]
    with ThreadPoolExecutor(len(engines)) as pool:
        try:
            futures = [pool.submit(run, engine) for engine in engines]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        finally:
            stopped.set()  # after Ctrl-C or one thread's error, the others end their chunk
    return [future.result() for future in futures]


def usable_cores() -> int:
    """Those that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
