"""The progress of a run."""

import sys
import threading

from jagsflow.sampling.settings import Settings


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
