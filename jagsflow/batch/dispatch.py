"""Hand groups to an executor a few at a time, and try again those whose worker was lost."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field

from jagsflow.batch.executors import Pool
from jagsflow.batch.outcome import Outcome
from jagsflow.batch.task import Recipe, Task, fit_chunk
from jagsflow.core.errors import JagsflowError

_CHUNK_SECONDS = 0.15  # long against the cost of a task, and short against a person's patience
_LARGEST_CHUNK = 32  # groups, which bounds the work that is lost with a worker
_CHECK_SECONDS = 2  # between looks at whether a cluster still has workers
_MOST_SETBACKS = 5  # for each task in hand: workers that never start must not be tried for ever


def fit_all(
    pool: Pool, recipe: Recipe, task: Callable[[int], Task], numbers: list[int]
) -> Generator[Outcome, None, None]:
    """One outcome for each of `numbers`, as they finish."""
    # A dying worker takes other tasks with it. The last round runs each group alone, so that
    # one that kills its worker every time costs no other group its result.
    cause = ""
    for largest, alone in [(_LARGEST_CHUNK, False), (1, False), (1, True)]:
        attempt = _Round(pool, recipe, task, deque(numbers), largest, alone)
        yield from attempt.run()
        numbers, cause = attempt.lost, attempt.cause or cause
        if attempt.stranded:
            break
    reason = (
        f"No worker finished this group ({cause}). Check that the workers are running, with "
        "jagsflow installed and enough memory, and run again."
    )
    for number in numbers:
        yield Outcome.failed(task(number).group, reason, final=False)


@dataclass
class _Round:
    pool: Pool
    recipe: Recipe
    task: Callable[[int], Task]
    waiting: deque[int]
    largest: int
    alone: bool
    lost: list[int] = field(default_factory=list)
    cause: str = ""
    stranded: bool = False
    _running: dict[Future, list[int]] = field(default_factory=dict)
    _size: int = 1
    _setbacks: int = 0  # since the last success

    def run(self) -> Generator[Outcome, None, None]:
        try:
            while self._top_up():
                done = wait(self._running, _CHECK_SECONDS, FIRST_COMPLETED).done
                done |= set(filter(Future.cancelled, self._running))  # `wait` overlooks these
                yield from self._collect(done)
                if not done:
                    self._check()
        finally:
            for future, numbers in self._running.items():
                self.pool.cancel(future)
                self.lost += numbers
            self.lost += self.waiting

    def _top_up(self) -> bool:
        """Keep two tasks in hand for each worker, so that memory stays flat. Is any running?"""
        room = 1 if self.alone else 2 * self.pool.workers
        while self.waiting and len(self._running) < room and self._setbacks < _MOST_SETBACKS * room:
            size = max(1, min(self._size, self.largest, len(self.waiting) // room))
            numbers = [self.waiting.popleft() for _ in range(size)]
            chunk = [self.task(number) for number in numbers]
            try:
                self._running[self.pool.submit(fit_chunk, self.recipe, chunk)] = numbers
            except Exception as error:  # each executor has its own errors
                self._lose(numbers, error)
        return bool(self._running) and not self.stranded

    def _collect(self, done: set[Future]) -> Generator[Outcome, None, None]:
        for future in done:
            numbers = self._running.pop(future)
            try:
                outcomes, seconds = self.pool.result(future)
            except JagsflowError:  # no fault of a group or a worker, so another try is no use
                raise
            except Exception as error:
                self._lose(numbers, error)
            else:
                self._setbacks = 0
                pace = max(seconds / len(numbers), 1e-6)
                self._size = min(2 * self._size, round(_CHUNK_SECONDS / pace)) or 1
                yield from outcomes

    def _check(self) -> None:
        try:
            self.pool.check()
        except Exception as error:
            self._lose([], error)
            self.stranded = True

    def _lose(self, numbers: list[int], error: Exception) -> None:
        self.lost += numbers
        self._setbacks += 1
        first_line = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        self.cause = f"{type(error).__name__}: {first_line}".removesuffix(": ")
