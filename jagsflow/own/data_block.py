"""A model's `data` block, run once so that every chain and every check sees the same values."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.jags.engine import Engine
from jagsflow.own.explain import explained
from jagsflow.own.reading.graph import Graph
from jagsflow.own.reading.syntax import parse


def read_graph(code: str, data: Mapping[str, Floats]) -> Graph | None:
    """The model with its data, those of a data block included. None if the text does not parse."""
    syntax = parse(code)
    return Graph(syntax, {**data, **_generate(code, data, seed=0)}) if syntax else None


def has_random_data(code: str) -> bool:
    syntax = parse(code)
    return bool(syntax and syntax.data and any(r.distribution for r in syntax.data.relations))


def freeze_random_data(
    code: str, data: Mapping[str, Floats], seed: int | None
) -> tuple[str, dict[str, Floats]]:
    """Replace a random data block by its values. JAGS would redraw it, unseeded, for each chain."""
    syntax = parse(code)
    if not (syntax and syntax.data and has_random_data(code)):
        return code, dict(data)
    span = syntax.data.span
    line_ends = "\n" * code[span].count("\n")  # error messages must still name the right line
    frozen = f"{code[: span.start]}/* data block: now in the data */{line_ends}{code[span.stop :]}"
    values, rest = {**data, **_generate(code, data, seed)}, parse(frozen)
    return frozen, {name: values[name] for name in values if rest and name in rest.variables}


def _generate(code: str, data: Mapping[str, Floats], seed: int | None) -> dict[str, Floats]:
    syntax = parse(code)
    if not syntax or not syntax.data:
        return {}
    span = syntax.data.span
    as_model = f"{code[: span.start]}model{code[span].removeprefix('data')}"
    graph = Graph(replace(syntax, data=None, model=syntax.data), data)
    # A variable defined only in an empty loop does not exist, and cannot be monitored.
    names = sorted({*graph.names(graph.defined), *(each.target.name for each in graph.skipped)})
    jags_seed = np.random.default_rng(seed).integers(2**31)
    with explained(code, data):
        engine = Engine(as_model, data)
        engine.initialize([{".RNG.name": "base::Mersenne-Twister", ".RNG.seed": jags_seed}])
        traces = engine.sample(names, 1)
    return {name: trace[..., 0, 0] for name, trace in traces.items()}
