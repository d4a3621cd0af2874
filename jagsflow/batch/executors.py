"""Where the fits run: on this machine's cores, on a Dask cluster or on the user's own executor.

Groups are handed out a few at a time, and those whose worker was lost are tried again.
"""

import gc
import os
import pickle
import shutil
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile, mkdtemp
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from jagsflow.batch.groups import Group, Groups
from jagsflow.batch.outcome import Outcome, Recipe
from jagsflow.core.errors import JagsflowError, ModelError

_BLAS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
_UNKNOWN_WORKERS = 64  # assumed of an executor that does not say, so that a large one is kept busy
_EMPTY_CLUSTER = "120s"  # long enough for a nanny or a job queue to replace a worker
_CHUNK_SECONDS = 0.15  # long against the cost of a task, and short against a person's patience
_LARGEST_CHUNK = 32  # groups, which bounds the work that is lost with a worker
_CHECK_SECONDS = 2  # between looks at whether a cluster still has workers
_MOST_SETBACKS = 5  # for each task in hand: workers that never start must not be tried for ever


class Pool:
    """An executor that someone else starts and stops. `loss` is why work was last lost."""

    loss: BaseException

    def __init__(self, executor: Executor, workers: int) -> None:
        self._executor, self.workers = executor, workers

    def fit_all(self, recipe: Recipe, groups: Groups, left: set[int]) -> Generator[Outcome]:
        """One outcome for each group whose number is `left`, as they finish."""
        # A dying worker takes other tasks with it. The last round runs each group alone, so that
        # one that kills its worker every time costs no other group its result.
        for largest, alone in [(_LARGEST_CHUNK, False), (1, False), (1, True)]:
            if (yield from self._round(recipe, groups, left, largest, alone)):
                break
        for number in sorted(left):
            said = str(self.loss).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
            cause = f"{type(self.loss).__name__}: {said}".removesuffix(": ")
            reason = (
                f"No worker finished this group ({cause}). Check that the workers are running, "
                "with jagsflow installed and enough memory, and run again."
            )
            yield Outcome.failed(groups.take(number), reason, final=False)

    def _round(
        self, recipe: Recipe, groups: Groups, left: set[int], largest: int, alone: bool
    ) -> Generator[Outcome, None, bool]:
        """Try once each group that is `left`. Returns whether there are no workers any more.

        Two chunks are in hand for each worker, so that memory stays flat.
        """
        waiting, running, size = deque(sorted(left)), set[Future](), 1
        setbacks = 0  # since the last success
        try:
            while True:
                room = 1 if alone else 2 * self.workers
                while waiting and len(running) < room and setbacks < _MOST_SETBACKS * room:
                    size = max(1, min(size, largest, len(waiting) // room))
                    chunk = [groups.take(waiting.popleft()) for _ in range(size)]
                    try:
                        running.add(self.submit(partial(_run, recipe, chunk)))
                    except Exception as error:  # each executor refuses work in its own way
                        self.loss, setbacks = error, setbacks + 1
                if not running:
                    return False
                done = wait(running, _CHECK_SECONDS, FIRST_COMPLETED).done
                done |= set(filter(Future.cancelled, running))  # `wait` overlooks these
                if not done and self.is_stranded():
                    return True
                running -= done
                for future in done:
                    try:
                        outcomes, pace = self.result(future)
                    except JagsflowError:  # no fault of a group or a worker: no use to try again
                        raise
                    except Exception as error:
                        self.loss, setbacks = error, setbacks + 1
                    else:
                        size, setbacks = min(2 * size, round(_CHUNK_SECONDS / max(pace, 1e-6))), 0
                        left -= {each.number for each in outcomes}
                        yield from outcomes
        finally:
            for future in running:
                self.cancel(future)

    def submit(self, work: Callable[[], Any]) -> Future:
        """Start some work."""
        return self._executor.submit(work)

    def result(self, future: Future) -> Any:
        """What a finished piece of work returned."""
        return future.result()

    def cancel(self, future: Future) -> None:
        """Give up some work, if it has not begun."""
        future.cancel()

    def is_stranded(self) -> bool:
        """Whether nothing that was submitted will ever finish. `loss` then says why."""
        return False

    def close(self) -> None:
        """Release what this pool itself started."""


def open_pool(executor: Any, cores: int) -> Pool:
    """On the user's executor, or else on processes of its own."""
    if executor is None:
        return _Local(cores)
    if isinstance(executor, Executor):
        return Pool(executor, getattr(executor, "_max_workers", _UNKNOWN_WORKERS))
    if isinstance(executor, getattr(sys.modules.get("distributed"), "Client", ())):
        return _Cluster(executor)
    raise ModelError(
        f"executor must be a concurrent.futures executor or a Dask Client, not {executor!r}. "
        "Leave it out to use this machine's cores."
    )


def connected(address: str) -> Any:
    """A client of the Dask scheduler at `address`, to use in a `with`."""
    try:
        from distributed import Client
    except ImportError:
        raise JagsflowError(
            "--scheduler needs Dask, which is not installed. Run: pip install 'dask[distributed]'"
        ) from None
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise JagsflowError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Give the address that "
            "`dask scheduler` prints, in the form tcp://HOST:PORT."
        ) from None


class _Cluster(Pool):
    def __init__(self, client: Any) -> None:
        self._client = client
        super().__init__(client.get_executor(pure=False), self._threads())

    def is_stranded(self) -> bool:
        # Dask itself would wait for ever for a dead worker to be replaced.
        from dask import config

        patience = config.get("distributed.scheduler.no-workers-timeout", None) or _EMPTY_CLUSTER
        try:
            self._client.wait_for_workers(1, timeout=patience)
            self.workers = self._threads()
            return False
        except TimeoutError:
            self.loss = TimeoutError(f"no Dask worker for {patience}")
        except Exception as error:  # the scheduler is lost too
            self.loss = error
        return True

    def _threads(self) -> int:
        return max(1, sum(self._client.nthreads().values()))


class _Local(Pool):
    """loky's processes, which need no main guard. They are replaced if one of them dies.

    Results come back through files. A worker killed halfway through writing a long message to
    loky's pipe would leave the reader waiting for the rest, and a file name goes in one piece.
    """

    def __init__(self, cores: int) -> None:
        self.workers, self._spool = cores, mkdtemp(prefix="jagsflow-")
        self._processes = self._start()

    def submit(self, work: Callable[[], Any]) -> Future:
        try:
            return self._processes.submit(_spooled, self._spool, work)
        except BrokenProcessPool:
            self._processes.shutdown(kill_workers=True)
            self._processes = self._start()
            return self._processes.submit(_spooled, self._spool, work)

    def result(self, future: Future) -> Any:
        path = Path(future.result())
        content = path.read_bytes()
        path.unlink()
        return pickle.loads(content)

    def cancel(self, future: Future) -> None:
        """Left to `close`: loky hangs if it kills its workers with a cancelled future queued."""

    def close(self) -> None:
        self._processes.shutdown(kill_workers=True)
        shutil.rmtree(self._spool, ignore_errors=True)

    def _start(self) -> Any:
        start = {"initializer": _follow, "initargs": (os.getpid(), self._spool)}
        return ProcessPoolExecutor(self.workers, env=dict.fromkeys(_BLAS, "1"), **start)


def _run(recipe: Recipe, chunk: list[Group]) -> tuple[list[Outcome], float]:
    """The groups' outcomes, and the seconds that each took."""
    began = time.perf_counter()
    return [*map(recipe.run, chunk)], (time.perf_counter() - began) / len(chunk)


def _spooled(spool: str, work: Callable[[], Any]) -> str:
    result = work()
    try:
        with NamedTemporaryFile(dir=spool, delete=False) as file:
            pickle.dump(result, file)
    except OSError as error:
        raise JagsflowError(
            f"Cannot write a worker's results in {spool}: {error.strerror}. Raise any limit on the "
            "size of files (ulimit -f), or set TMPDIR to a folder that has free space."
        ) from error
    return file.name


def _follow(parent: int, spool: str) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it even if it is killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        shutil.rmtree(spool, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(50_000)  # sweeps of the libraries' objects cost a small fit 4%
    threading.Thread(target=watch, daemon=True).start()
