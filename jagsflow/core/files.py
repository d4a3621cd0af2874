"""Writing files so that a failure leaves what was there whole."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from jagsflow.core.errors import JagsflowError, listing


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is completely written."""
    scratch = path.parent / f".{secrets.token_hex(8)}.partial"
    try:
        with _explained(path):
            if path.is_dir():
                raise JagsflowError(f"{path} is a folder. Give the name of a file to write in it.")
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists():
                scratch.touch(0o600)  # until it has the permissions of `path`
            yield scratch
            move_over(scratch, path)
    finally:
        with suppress(OSError):
            scratch.unlink()


def move_over(new: Path, path: Path) -> None:
    """Put `new` at `path`, with the permissions and the group of any file that it replaces."""
    if path.exists():
        with suppress(OSError):  # only a member may give a file to a group
            shutil.chown(new, group=path.stat().st_gid)
        shutil.copymode(path, new)
    new.replace(path)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of `folder`, and clear away what a killed one left half written."""
    from filelock import FileLock, Timeout

    check_writable(folder)
    with _explained(folder):
        try:
            held = FileLock(folder / ".lock", blocking=False).acquire()
        except Timeout:
            raise JagsflowError(
                f"Another run is writing to {folder}. Wait for it to end, or choose another folder."
            ) from None
    with held:
        for path in folder.glob(f".partial-{'[a-z0-9_]' * 8}"):
            shutil.rmtree(path, ignore_errors=True)
        yield


@contextmanager
def scratch_folder(folder: Path) -> Iterator[Path]:
    """A private folder inside one that is `locked` meanwhile."""
    with locked(folder), TemporaryDirectory(prefix=".partial-", dir=folder) as name:
        yield Path(name)


def write_text(path: Path, text: str) -> None:
    """As UTF-8, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def refuse_existing(paths: Iterable[Path]) -> None:
    """A path that cannot be looked at passes: writing it then fails, with the reason."""
    if existing := list(filter(os.path.exists, paths)):
        raise JagsflowError(
            f"Already there: {listing(existing)}. Choose another place, "
            "or pass overwrite=True (--overwrite on the command line)."
        )


def refuse_inputs(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """No option lets a command replace or remove a file that it reads, by whatever name."""
    for output, given in product(filter(os.path.exists, outputs), filter(os.path.exists, inputs)):
        if given.samefile(output):
            raise JagsflowError(
                f"{given} is an input, and the results would replace or remove it. "
                "Choose another folder for --out."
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
