"""Writing files so that a failure leaves what was there whole."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from jagsflow.errors import JagsflowError, listing


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is completely written."""
    scratch = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with _explained(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            scratch.replace(path)
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def refuse_existing(paths: Iterable[Path]) -> None:
    if existing := [path for path in paths if path.exists()]:
        raise JagsflowError(
            f"Already there: {listing(existing)}. Choose another place, "
            "or pass overwrite=True (--overwrite on the command line)."
        )


def check_writable(folder: Path) -> None:
    """Find out now, not after sampling, whether results can go into `folder`."""
    with _explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"probe")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise JagsflowError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose a folder that you can write to and that has free space."
        ) from error
