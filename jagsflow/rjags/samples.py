"""Monitored runs: `jags_samples` for arrays and `coda_samples` for flat chains."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, suggest, warn
from jagsflow.rjags.arguments import run_length, strings
from jagsflow.rjags.deviance import DEVIANCE_MONITORS, record
from jagsflow.rjags.mcmc import McmcList
from jagsflow.rjags.model import JagsModel
from jagsflow.rjags.monitors import Monitor


def jags_samples(
    model: JagsModel,
    variable_names: str | Iterable[str],
    n_iter: int,
    thin: int = 1,
    type: str | Iterable[str] = "trace",
    force_list: bool = False,
    progress_bar: str | None = "text",
) -> dict[str, Any]:
    """Arrays by name: (*dims, iteration, chain) for a trace, (*dims, chain) for a mean or variance.

    With several types, one for each name, or with `force_list`, there is such a dict for each type.
    """
    names, kinds = strings("variable_names", variable_names), strings("type", type)
    if len(kinds) not in (1, len(names)):
        raise ModelError("Give one type, or one type for each of the variable_names.")
    wanted: dict[str, list[str]] = {}
    for name, kind in zip(names, kinds * len(names), strict=False):
        wanted.setdefault(kind, []).append(name)
    found = {
        kind: {monitor.name: monitor.cut(values) for monitor, values in arrays.items()}
        for kind, arrays in _sample(model, wanted, *run_length(n_iter, thin), progress_bar).items()
    }
    return found if force_list or len(found) > 1 else found.popitem()[1]


def coda_samples(
    model: JagsModel,
    variable_names: str | Iterable[str],
    n_iter: int,
    thin: int = 1,
    na_rm: bool = True,
    progress_bar: str | None = "text",
) -> McmcList:
    """Run `n_iter` iterations and keep one in `thin`, with coda's column names and order.

    `na_rm` leaves out the cells that the model never defines.
    """
    names = strings("variable_names", variable_names)
    if "pD" in names and "pD" not in model._engine.variables:
        raise ModelError("pD compares the chains, so no chain has it. Use dic_samples.")
    n_iter, thin = run_length(n_iter, thin)
    start = model.iter() + thin  # rjags's label; the draw is that of the first iteration
    traces = _sample(model, {"trace": names}, n_iter, thin, progress_bar)["trace"]
    columns = np.array([column for monitor in traces for column in monitor.columns])
    blocks = [
        monitor.cut(trace).T.reshape(model.nchain(), n_iter // thin, -1)
        for monitor, trace in traces.items()
    ]
    values = np.concatenate(blocks, axis=2)
    kept = ~np.isnan(values).any(axis=(0, 1)) if na_rm else np.full(len(columns), True)
    return McmcList(values[:, :, kept], columns[kept].tolist(), start, thin)


def _sample(
    model: JagsModel,
    wanted: Mapping[str, Sequence[str]],
    n_iter: int,
    thin: int,
    progress_bar: str | None,
) -> dict[str, dict[Monitor, Floats]]:
    """For each kind, the whole variable behind each monitor, in rjags's order."""
    shapes = dict.fromkeys(DEVIANCE_MONITORS, (1,)) | model._engine.shapes()
    monitors = {kind: _monitors(names, shapes) for kind, names in wanted.items()}
    variables = {kind: sorted({m.variable for m in chosen}) for kind, chosen in monitors.items()}
    arrays = record(model, variables, n_iter, thin, progress_bar)
    for name, values in arrays.get("trace", {}).items():
        undefined = np.isnan(values).all(axis=(-2, -1))
        if undefined.all() or not np.isfinite(values[~undefined]).all():
            warn(f"Draws of {name} are NaN or infinite. Check the data for impossible values.")
    return {
        kind: {m: arrays[kind][m.variable] for m in chosen} for kind, chosen in monitors.items()
    }


def _monitors(names: Sequence[str], shapes: Mapping[str, tuple[int, ...]]) -> list[Monitor]:
    parsed = {name: Monitor.parse(name, shapes) for name in names}
    problems = [
        f"Cannot monitor {name}: the model has no such variable. {suggest(name, shapes)}"
        for name, monitor in parsed.items()
        if monitor is None
    ]
    if len(problems) == len(parsed):
        raise ModelError(" ".join(problems))
    for problem in problems:
        warn(problem)
    return sorted({m for m in parsed.values() if m}, key=lambda monitor: monitor.name)
