"""A user's own BUGS model as a program: read, checked and made ready to run."""

from collections.abc import Collection, Iterable
from os import PathLike
from typing import Any

from jagsflow.bugs.program import Program, Source
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, listing, warn
from jagsflow.core.notes import Note
from jagsflow.own.checks.data import check_model
from jagsflow.own.graph.parameters import parameter_names
from jagsflow.own.inits.given import GENERATOR_KEYS, OwnStart, inits_by_chain
from jagsflow.own.parsed import OwnModel
from jagsflow.own.source import OwnSource
from jagsflow.own.text import read_code


def prepare(
    model: str | PathLike[str],
    data: Any = None,
    inits: Any = None,
    monitor: str | Iterable[str] | None = None,
    *,
    chains: int,
    seed: int | None,
    check: bool = True,
) -> Program:
    """Settle a hand-written model's text, data, initial values and monitors for the runner."""
    written = OwnModel(read_code(model), data)
    given, settable = inits_by_chain(inits, chains), {*written.variables, *GENERATOR_KEYS}
    own = written.with_data_drawn(seed)
    notes = check_model(own, given) if check else [Note("All checks skipped, as asked.")]
    _warn_unused("data", [] if data is None else data.keys(), written.variables)
    _warn_unused("initial values", [name for one in given for name in one], settable)
    given = [{name: one[name] for name in one if name in settable} for one in given]
    if monitor is None:
        monitor = parameter_names(own.graph) if own.graph else []
    if not (names := (monitor,) if isinstance(monitor, str) else tuple(dict.fromkeys(monitor))):
        raise ModelError("There is no parameter to monitor. Name the nodes to keep with monitor=.")
    source = OwnSource(written.code, own, names)
    _ = source.nodes  # refuses a bad name now, not after the warm-up
    return Program(own.code, own.used_data, names, OwnStart(own, given), source, tuple(notes))


def record(source: Source) -> dict[str, Any]:
    """What a saved fit needs of its source besides the program, as plain values and arrays."""
    assert isinstance(source, OwnSource)
    return {"written": source.written}


def restore(code: str, data: dict[str, Floats], monitor: tuple[str, ...], saved: dict) -> Source:
    """The source of a saved program. `saved` is its `record`, which format 1 leaves empty."""
    return OwnSource(saved.get("written", code), OwnModel(code, data), monitor)


def _warn_unused(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    if unused := [name for name in dict.fromkeys(names) if name not in known]:
        warn(f"Unused {kind}: {listing(unused)}. The model has no variable of that name.")
