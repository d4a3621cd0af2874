"""Hand groups to an executor a few at a time, and try again those whose worker was lost."""

import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial

from jagsflow.batch.executors import Pool
from jagsflow.batch.outcome import Outcome
from jagsflow.batch.task import Task
from jagsflow.core.errors import JagsflowError

type Tasks = Callable[[int], Task]  # by a group's number

_CHUNK_SECONDS = 0.15  # long against the cost of a task, and short against a person's patience
_LARGEST_CHUNK = 32  # groups, which bounds the work that is lost with a worker
_CHECK_SECONDS = 2  # between looks at whether a cluster still has workers
_MOST_SETBACKS = 5  # for each task in hand: workers that never start must not be tried for ever


def fit_all(pool: Pool, task: Tasks, numbers: list[int]) -> Generator[Outcome, None, None]:
    """One outcome for each of `numbers`, as they finish."""
    left, errors = set(numbers), deque[Exception](maxlen=1)
    # A dying worker takes other tasks with it. The last round runs each group alone, so that
    # one that kills its worker every time costs no other group its result.
    for largest, alone in [(_LARGEST_CHUNK, False), (1, False), (1, True)]:
        if (yield from _round(pool, task, left, errors, largest, alone)):
            break
    for number in sorted(left):
        said = str(errors[0]).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        cause = f"{type(errors[0]).__name__}: {said}".removesuffix(": ")
        reason = (
            f"No worker finished this group ({cause}). Check that the workers are running, with "
            "jagsflow installed and enough memory, and run again."
        )
        yield Outcome.failed(task(number).group, reason, final=False)


def _round(
    pool: Pool, task: Tasks, left: set[int], errors: deque[Exception], largest: int, alone: bool
) -> Generator[Outcome, None, bool]:
    """Try once each group that is `left`. Returns whether the pool has no workers any more.

    Two chunks are in hand for each worker, so that memory stays flat.
    """
    waiting, running, size = deque(sorted(left)), set[Future](), 1
    setbacks = 0  # since the last success
    try:
        while True:
            room = 1 if alone else 2 * pool.workers
            while waiting and len(running) < room and setbacks < _MOST_SETBACKS * room:
                size = max(1, min(size, largest, len(waiting) // room))
                running.add(_submitted(pool, [task(waiting.popleft()) for _ in range(size)]))
            if not running:
                return False
            done = wait(running, _CHECK_SECONDS, FIRST_COMPLETED).done
            done |= set(filter(Future.cancelled, running))  # `wait` overlooks these
            if not done and (stranded := pool.check()):
                errors.append(stranded)
                return True
            running -= done
            for future in done:
                try:
                    outcomes, pace = pool.result(future)
                except JagsflowError:  # no fault of a group or a worker, so another try is no use
                    raise
                except Exception as error:
                    errors.append(error)
                    setbacks += 1
                else:
                    size, setbacks = min(2 * size, round(_CHUNK_SECONDS / max(pace, 1e-6))), 0
                    left -= {each.number for each in outcomes}
                    yield from outcomes
    finally:
        for future in running:
            pool.cancel(future)


def _submitted(pool: Pool, chunk: list[Task]) -> Future:
    """A chunk that the executor refuses has failed, as one whose worker was lost has."""
    try:
        return pool.submit(partial(_run, chunk))
    except Exception as error:  # each executor has its own errors
        refused: Future = Future()
        refused.set_exception(error)
        return refused


def _run(chunk: list[Task]) -> tuple[list[Outcome], float]:
    """The groups' outcomes, and the seconds that each took."""
    began = time.perf_counter()
    return [task.run() for task in chunk], (time.perf_counter() - began) / len(chunk)
