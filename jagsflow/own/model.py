"""A user's own BUGS model: read, checked and made ready to run."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from jagsflow.bugs.program import Program, Source
from jagsflow.core.arrays import Floats, to_floats
from jagsflow.core.chains import Posterior
from jagsflow.core.errors import DataError, ModelError, listing, warn
from jagsflow.core.text import decode
from jagsflow.jags.engine import Engine
from jagsflow.own.data_block import freeze_random_data, has_random_data, read_graph
from jagsflow.own.explain import explained
from jagsflow.own.inits import GENERATOR_KEYS, OwnStart, inits_by_chain, node_values
from jagsflow.own.reading.checks import check_graph
from jagsflow.own.reading.deviance import CensoredDeviance, find_censored_deviance
from jagsflow.own.reading.parameters import parameter_names
from jagsflow.own.reading.syntax import parse
from jagsflow.own.tracer import Tracer

__all__ = ["censored_deviance", "check_model", "explained", "prepare", "read_code"]

MAX_MODEL_BYTES = 1_000_000
_UNREAD = "All checks skipped: the model's text could not be parsed."


def read_code(model: str | PathLike[str]) -> str:
    """BUGS text, or the text of a file, with plain spaces and line ends."""
    if not isinstance(model, str | PathLike):
        raise ModelError(f"The model must be BUGS text or a path, not {type(model).__name__}.")
    text = (
        model if isinstance(model, str) and re.search(r"[{\n]|\s~", model) else _read(Path(model))
    )
    _check_length(text)
    return re.sub(r"[^\S\n\t]", " ", re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))


def check_model(code: str, data: Any, inits: Any = None) -> list[str]:
    """Refuse data and initial values that are wrong for the model, and say how they were read.

    `inits` is None, a dict or a list of dicts.
    """
    if has_random_data(code):
        return ["All checks skipped: the data block is random, so JAGS draws the data afresh."]
    if not (graph := read_graph(code, _arrays(code, data))):
        return [_UNREAD]
    sets = inits if isinstance(inits, list | tuple) else [inits]
    return check_graph(graph, [node_values(one) for one in sets if isinstance(one, Mapping)])


def censored_deviance(code: str, data: Any) -> CensoredDeviance | None:
    """What JAGS's deviance lacks, or None if no row is censored with dinterval."""
    if "dinterval" not in code or not (graph := read_graph(code, _arrays(code, data))):
        return None
    if (missing := find_censored_deviance(graph)) and has_random_data(code):
        raise ModelError(
            "JAGS's deviance leaves out the censored rows, and they cannot be added while a "
            "random data block draws them. Simulate the data first, and pass them as data."
        )
    return missing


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
    code = read_code(model)
    supplied = _arrays(code, data)
    given = inits_by_chain(inits, chains)
    variables = _variables(code, supplied)
    used = {name: values for name, values in supplied.items() if name in variables}
    spare = {name: values for name, values in supplied.items() if name not in variables}
    code, used = freeze_random_data(code, used, seed)
    graph = read_graph(code, used | spare)
    if not check:
        notes = ["All checks skipped, as asked."]
    else:
        notes = check_graph(graph, [node_values(one) for one in given]) if graph else [_UNREAD]
    settable = {*variables, *GENERATOR_KEYS}
    _warn_unused("data", [] if data is None else data.keys(), variables)
    _warn_unused("initial values", [name for one in given for name in one], settable)
    given = [{name: one[name] for name in one if name in settable} for one in given]
    if monitor is None:
        monitor = parameter_names(graph) if graph else []
    if not (names := (monitor,) if isinstance(monitor, str) else tuple(dict.fromkeys(monitor))):
        raise ModelError("There is no parameter to monitor. Name the nodes to keep with monitor=.")
    source = OwnSource(code, used, names)
    source.tracer = Tracer(graph, names)  # refuses a bad name now, not after the warm-up
    return Program(code, used, names, OwnStart(code, used, given), source, tuple(notes))


class OwnSource(Source):
    def __init__(self, code: str, data: dict[str, Floats], monitor: tuple[str, ...]) -> None:
        self.code, self.data, self.monitor = code, data, monitor

    @cached_property
    def tracer(self) -> Tracer:
        return Tracer(read_graph(self.code, _arrays(self.code, self.data)), self.monitor)

    @property
    def nodes(self) -> list[str]:
        return self.tracer.nodes

    def collect(self, traces: Mapping[str, Floats]) -> Posterior:
        return self.tracer.collect(traces)

    def explained(self) -> AbstractContextManager[None]:
        return explained(self.code, self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnSource, (self.code, self.data, self.monitor)


def record(source: Source) -> dict[str, Any]:
    """What a saved fit needs of its source besides the program, as plain values and arrays."""
    return {}


def restore(code: str, data: dict[str, Floats], monitor: tuple[str, ...], saved: dict) -> Source:
    """The source of a saved program. `saved` is its `record`, which format 1 leaves empty."""
    return OwnSource(code, data, monitor)


def _variables(code: str, data: Mapping[str, Floats]) -> set[str]:
    """The names in the model. If it looks unfit to compile, JAGS is asked first and says why."""
    syntax = parse(code)
    if syntax and syntax.variables <= {each.target.name for each in syntax.relations} | {*data}:
        return syntax.variables
    with explained(code, data):
        compiled = set(Engine(code, data).variables)
    return syntax.variables if syntax else compiled


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_MODEL_BYTES + 1)
    except OSError as error:
        raise ModelError(
            f"Cannot read the model file {path}: {error.strerror}. "
            "Pass the path of a BUGS file, or the text itself as 'model { ... }'."
        ) from error
    _check_length(content)
    if (text := decode(content)) is None or "\0" in text:
        raise ModelError(f"The model file {path} is not text. Save it as UTF-8.")
    return text


def _check_length(content: str | bytes) -> None:
    if len(content) > MAX_MODEL_BYTES:
        raise ModelError(
            f"The model is longer than the limit of {MAX_MODEL_BYTES:,} bytes. "
            "Use loops, and pass numbers as data."
        )


def _arrays(code: str, data: Any) -> dict[str, Floats]:
    """The data as floats. An unused column may hold anything, such as text."""
    if data is None:
        return {}
    if not isinstance(data, Mapping | pd.DataFrame):
        raise DataError(
            f"data must be a dict or a DataFrame, not {type(data).__name__}. "
            "Read a file with read_data or read_table first."
        )
    syntax, arrays = parse(code), {}
    variables = syntax.variables if syntax else set()
    for name, values in data.items():
        try:
            arrays[str(name)] = to_floats(str(name), values)
        except DataError:
            if name in variables:
                raise
    return arrays


def _warn_unused(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    if unused := [name for name in dict.fromkeys(names) if name not in known]:
        warn(f"Unused {kind}: {listing(unused)}. The model has no variable of that name.")
