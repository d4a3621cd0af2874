"""The folder of a run: what was run, each finished group, and the reports."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd

from jagsflow.batch.groups import Labels, digest
from jagsflow.batch.outcome import Outcome
from jagsflow.core.errors import JagsflowError, listing
from jagsflow.core.files import check_writable, refuse_existing, replacing, write_text
from jagsflow.model.request import AUTO
from jagsflow.report.answer import HEADINGS
from jagsflow.report.question import Question

_USUAL = "groups", "current_levels", "summary", "estimates", "effects"
_FORMAT = 1
_OURS = re.compile(r"[\w-]+-[0-9a-f]{16}\.(nc|json)")
_SCRATCH = f".{'[0-9a-f]' * 16}.partial"  # what kill -9 leaves of a write


class Folder:
    """A group's files are named for the run and the key, so no other run can take them up.

    A run holds the folder `locked` before it makes one of these.
    """

    def __init__(self, path: Path, question: Question, family: str | None) -> None:
        self.path, self._groups, self._manifest = path, path / "groups", path / "run.json"
        found = _read_json(self._manifest)
        self._earlier = found if found.get("jagsflow_run") == _FORMAT else {}
        self.seed: int | None = self._earlier.get("run", {}).get("seed")  # of the run that is here
        # A file such as survival.csv may be the user's own, unless this run or the last writes it.
        names = [*_USUAL, *question.tables, *["comparison"] * (family == AUTO)]
        ours = self._earlier.get("reports", [])
        names += [name for name in HEADINGS if _file_digest(path / f"{name}.csv") in ours]
        self._reports = [*{path / f"{name}.csv": None for name in names}, path / "overview.html"]

    def files(self) -> list[Path]:
        """All that a run may replace or remove."""
        groups = [path for path in self._groups.glob("*") if _OURS.fullmatch(path.name)]
        return [self._manifest, *self._reports, *groups]

    def begin(self, run: dict[str, Any], overwrite: bool) -> None:
        """Go on with `run` if the folder holds it. Anything else goes only with `overwrite`."""
        self._run = json.loads(json.dumps(run, default=float))
        self._salt = json.dumps(self._run, sort_keys=True)
        earlier = self._earlier.get("run", {})
        same = earlier == self._run
        self._written: list[str] = self._earlier.get("reports", []) if same else []
        if not overwrite:
            if earlier and not same:
                changed = [name for name in self._run if earlier.get(name) != self._run[name]]
                changed = ["versions"] if "versions" in changed else changed
                raise JagsflowError(
                    f"{self.path} holds a run that differs in: {listing(changed)}. Choose another "
                    "folder, or pass overwrite=True (--overwrite on the command line)."
                )
            strange = [p for p in self._reports if _is_strange(p, self._written)]
            refuse_existing(strange if earlier else [self._manifest, *strange])
        check_writable(self._groups)
        stale = [*self.path.glob(_SCRATCH), *self._groups.glob(_SCRATCH)]
        if earlier and not same:
            stale += [path for path in self._groups.iterdir() if _OURS.fullmatch(path.name)]
        for path in filter(Path.is_file, stale):
            path.unlink()
        # Emptied, not removed, so that the new ones keep their permissions.
        for path in filter(Path.is_file, [] if same else self._reports):
            write_text(path, "")
        self._write_manifest()

    def fit_path(self, labels: Labels) -> Path:
        """A readable stem of plain characters, made unique by a digest even where case is lost."""
        words = re.findall(r"[a-z0-9]+", " ".join(filter(None, labels)).lower())
        stem = "-".join(words)[:60] or "group"
        return self._groups / f"{stem}-{digest(self._salt, labels)[:16]}.nc"

    def save(self, labels: Labels, outcome: Outcome) -> None:
        """The record goes last, and marks the group as finished."""
        path = self.fit_path(labels)
        if outcome.fit:
            with replacing(path) as scratch:
                scratch.write_bytes(outcome.fit)
        record = {"group": labels, "bytes": len(outcome.fit), **asdict(outcome)}
        del record["fit"]
        write_text(path.with_suffix(".json"), json.dumps(record, default=lambda a: a.tolist()))

    def finished(self, labels: Labels) -> Outcome | None:
        """What an earlier attempt saved for this group, unless it is absent or cut short."""
        path = self.fit_path(labels)
        record = _read_json(path.with_suffix(".json"))
        if record.pop("bytes", None) != (path.stat().st_size if path.exists() else 0):
            return None
        del record["group"]
        return Outcome.from_record(record)

    def report(self, name: str, write: Callable[[Path], object]) -> None:
        """Write a report. Its digest later tells it from one that the user has edited."""
        with replacing(self.path / name) as scratch:
            write(scratch)
            if (written := _file_digest(scratch)) not in self._written:
                self._written.append(written)
                self._write_manifest()

    def end(self) -> None:
        """Remove an earlier run's reports that this one has not replaced."""
        for path in self._reports:
            if path.is_file() and not path.stat().st_size:
                path.unlink()

    def _write_manifest(self) -> None:
        manifest = {"jagsflow_run": _FORMAT, "run": self._run, "reports": self._written}
        write_text(self._manifest, json.dumps(manifest, indent=1))


def table_digest(table: pd.DataFrame) -> str:
    """Changes with any cell, label, type or order of levels, and with the file reader's notes."""
    kinds = [[str(kind), *map(str, getattr(kind, "categories", []))] for kind in table.dtypes]
    found = sha256(repr([kinds, table.attrs]).encode())
    for start in range(0, len(table), step := 100_000):
        found.update(table.iloc[start : start + step].to_csv().encode(errors="backslashreplace"))
    return found.hexdigest()


def _is_strange(path: Path, ours: list[str]) -> bool:
    return path.exists() and _file_digest(path) not in [*ours, sha256().hexdigest()]


def _file_digest(path: Path) -> str:
    with suppress(OSError):
        return sha256(path.read_bytes()).hexdigest()
    return ""


def _read_json(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return {**json.loads(path.read_bytes())}
    return {}
