"""JAGS's own log density of a formula's program, at any values of its unknowns."""

import re
from dataclasses import replace

import numpy as np

from jagsflow import rjags as rj
from jagsflow.bugs.syntax import declaration, parse, statements
from jagsflow.core.chains import elements
from jagsflow.jags.engine import Engine
from jagsflow.jags.library import JagsError, bindings

GENERATOR = {".RNG.name": "base::Mersenne-Twister", ".RNG.seed": 1}


def log_density(program, unknowns):
    """With the unknowns as data, JAGS's deviance counts their densities too."""
    rj.load_module("dic", quiet=True)
    pinned = {name: np.fmax(program.data.get(name, np.nan), v) for name, v in unknowns.items()}
    try:
        engine = Engine(program.code, program.data | pinned, modules=())
        engine.initialize([GENERATOR])
    except JagsError as error:
        if not re.search("Invalid parent values|inconsistent with parents", str(error)):
            raise
        return -np.inf  # as it is to a sampler
    engine.stop_adapting()
    return -engine.sample(["deviance"], 1)["deviance"].item() / 2


def values_at(program, points, others=()):
    """The parameters by their names in the summary, and any `others` nodes: (point, cell).

    One chain starts at each point. It need not be a possible one, as the likelihood is left out.
    """
    syntax, wanted = parse(program.code), [*program.monitor, *others]
    needed = set(wanted)
    kept = ()
    while kept != (found := tuple(r for r in syntax.relations if r.target.name in needed)):
        kept, needed = found, needed.union(*(relation.mentions for relation in found))
    code = to_bugs(replace(syntax, model=replace(syntax.model, relations=kept)))
    engine = Engine(code, program.data, len(points), modules=())
    engine.initialize([{n: p[n] for n in needed & p.keys()} | GENERATOR for p in points])
    states = [engine._call("dumpState", bindings().DUMP_ALL, k + 1) for k in range(len(points))]
    nodes = {name: np.array([state[name] for state in states]) for name in wanted}
    names, draws = elements(program.source.collect({n: v.T[:, None] for n, v in nodes.items()}))
    return dict(zip(names, draws, strict=True)) | {name: nodes[name] for name in others}


def log_jacobians(coordinates_at, points, free, steps):
    """By central differences in the `free` columns. `coordinates_at` takes rows like `points`."""
    steps = np.broadcast_to(steps, points.shape)[:, free, None]
    moves = steps * np.eye(len(free))[free]
    around = np.stack([points[:, None] + moves, points[:, None] - moves])
    ahead, behind = coordinates_at(around.reshape(-1, len(free))).reshape(*around.shape[:3], -1)
    return np.linalg.slogdet((ahead - behind) / (2 * steps))[1]


def to_bugs(syntax):
    sections = [("data", syntax.data), ("model", syntax.model)]
    blocks = [[f"{word} {{", *statements(each.relations), "}"] for word, each in sections if each]
    return declaration(syntax.declared) + "\n".join(line for block in blocks for line in block)
