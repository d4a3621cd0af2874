"""Monitored runs: `jags_samples` for arrays and `coda_samples` for flat chains."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from jagsflow.coda.arguments import run_length, strings
from jagsflow.coda.mcmc import McmcList, from_variables
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, suggest, warn
from jagsflow.jags.engine import Monitors
from jagsflow.own.source import Monitor, monitored
from jagsflow.rjags.model import JagsModel

_OF_DEVIANCE = "deviance", "WAIC", "pD", "popt"  # the dic module's monitors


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
        kind: {name: _subset(monitor, values) for name, (monitor, values) in arrays.items()}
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

    `variable_names` may hold subsets such as "b[2:3]", and "deviance". `na_rm` leaves out the
    cells that the model never defines. `progress_bar="none"` hides the bar.

    >>> samples = coda_samples(model, ["mu", "b[2:3]"], n_iter=5000, thin=5)
    >>> summary(samples).statistics
    """
    names = strings("variable_names", variable_names)
    if "pD" in names and "pD" not in model._engine.variables:
        raise ModelError("pD compares the chains, so no chain has it. Use dic_samples.")
    n_iter, thin = run_length(n_iter, thin)
    start = model.iter() + thin  # rjags's label; the draw is that of the first iteration
    traces = _sample(model, {"trace": names}, n_iter, thin, progress_bar)["trace"]
    parts = [(m.variable, monitored([m], trace, not m.indices)) for m, trace in traces.values()]
    chains = from_variables(parts, start, thin)
    kept = ~np.isnan(chains.values).any(axis=(0, 1)) | (not na_rm)
    return McmcList(chains.values[..., kept], list(compress(chains.varnames, kept)), start, thin)


def _sample(
    model: JagsModel, wanted: Monitors, n_iter: int, thin: int, progress_bar: str | None
) -> dict[str, dict[str, tuple[Monitor, Floats]]]:
    """For each kind, the whole variable behind each monitor's name, in rjags's order.

    The deviance counts the censored rows, which JAGS's own leaves out.
    """
    shapes = dict.fromkeys(_OF_DEVIANCE, (1,)) | model._engine.shapes()
    monitors = {kind: _monitors(names, shapes) for kind, names in wanted.items()}
    variables = {kind: sorted({m.variable for m in own.values()}) for kind, own in monitors.items()}
    derived = {(n, k) for k in variables for n in variables[k] if n not in model._engine.variables}
    if deviance := model._completed_deviance() if derived else None:
        for name, kind in derived - {("deviance", "trace")}:
            raise ModelError(
                f"JAGS's {kind} monitor of {name} leaves out the censored rows. "
                "Use dic_samples, or a trace of deviance: both include them."
            )
        variables["trace"] = sorted({*variables["trace"], *deviance.nodes})
    arrays = model._record(variables, n_iter, thin, progress_bar)
    if deviance:
        arrays["trace"]["deviance"] = deviance.total(arrays["trace"])[None]
    for name, values in arrays.get("trace", {}).items():
        undefined = np.isnan(values).all(axis=(-2, -1))
        if undefined.all() or not np.isfinite(values[~undefined]).all():
            warn(f"Draws of {name} are NaN or infinite. Check the data for impossible values.")
    return {
        kind: {name: (m, arrays[kind][m.variable]) for name, m in chosen.items()}
        for kind, chosen in monitors.items()
    }


def _monitors(names: Sequence[str], shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Monitor]:
    found, problems = {}, []
    for name, monitor in zip(names, map(Monitor.parse, names), strict=True):
        if shape := shapes.get(monitor.variable):
            spans = [f"{r[0]}:{r[-1]}" if len(r) > 1 else str(r[0]) for r in monitor.ranges(shape)]
            found[monitor.variable + (f"[{','.join(spans)}]" if monitor.indices else "")] = monitor
        else:
            advice = suggest(name, shapes)
            problems.append(f"Cannot monitor {name}: the model has no such variable. {advice}")
    if not found:
        raise ModelError(" ".join(problems))
    for problem in problems:
        warn(problem)
    return dict(sorted(found.items()))


def _subset(monitor: Monitor, values: Floats) -> Floats:
    """Of an array (*dims, ...). As in R, dimensions of one element are dropped."""
    if not (rank := len(monitor.indices)):
        return values
    part = values[monitor.slices(values.shape[:rank])]
    return part.reshape(*[n for n in part.shape[:rank] if n > 1] or [1], *part.shape[rank:]).copy()
