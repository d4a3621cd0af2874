"""The JAGS modules that a user's model runs with."""

from collections.abc import Collection, Iterable

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError
from jagsflow.jags.engine import Engine
from jagsflow.jags.library import BASE_MODULES, only_samplers_of
from jagsflow.own.graph.graph import Graph
from jagsflow.own.text import tagged

# The deviance residuals up to which glm's posterior matches quadrature. Beyond them, its bias in
# posterior standard deviations is about their total excess over the root of the number of rows.
_GLM_RESIDUALS = {"pois": 3.3, "bin": 5.0}
_GLM_BIAS = 0.05

# Through `rjags.load_module`. Fits load modules too, but leave their samplers off for others.
loaded_by_user = list(BASE_MODULES)


def chosen_modules(code: str, asked: str | Iterable[str] | None) -> tuple[str, ...]:
    """Those asked for, or else those of the model's `#modules#` tags and those already loaded."""
    if asked is None:
        words = [word.strip("()").lower() for word in tagged(code, "module")]
        pairs = zip(words, [*words[1:], "on"], strict=False)
        off = {name for name, status in pairs if status == "off"}
        # runjags's own module does not come with JAGS, and dic has no samplers.
        asked = [
            name
            for name in [*loaded_by_user, *words]
            if name not in {"on", "off", "runjags", "dic", *off}
        ]
    names = list(asked) if isinstance(asked, Iterable) and not isinstance(asked, str) else [asked]
    if not all(isinstance(name, str) for name in names):
        raise ModelError(f"modules must be a list of names, such as ['glm'], not {asked!r}.")
    modules = tuple(name for name in dict.fromkeys(names) if name not in BASE_MODULES)
    make_known(modules)
    return modules


def glm_is_accurate(graph: Graph, engine: Engine, state: Floats) -> bool:
    """Whether the counts that glm's samplers read lie near their means in this state.

    They stand a normal mixture in for a Poisson or binomial likelihood, with no correction. It
    fails in the tails, so that overdispersed counts get a wrong posterior that converges well.
    """
    taken = (nodes for name, *nodes in engine.samplers() if name.startswith("glm::"))
    names = {node.partition("[")[0] for nodes in taken for node in nodes} & graph.cells.keys()
    read = graph.children(graph.marking(*(graph.cells[name] for name in names)) & graph.free)
    for plate in graph.random:
        if plate.law and plate.law.name in _GLM_RESIDUALS:
            rows = plate.take((read & graph.informative)[plate.target])
            x, (mean, *size) = state[rows.target], rows.values(state)
            best = plate.law.log_density(x, x / np.maximum(size[0], 1) if size else x, *size)
            residuals = np.sqrt(2 * np.abs(best - plate.law.log_density(x, mean, *size)))
            excess = np.fmax(residuals - _GLM_RESIDUALS[plate.law.name], 0).sum()
            if excess > _GLM_BIAS * np.sqrt(len(x)):
                return False
    return True


def make_known(modules: Collection[str]) -> None:
    """Load their distributions, functions and monitors, and leave their samplers as they were."""
    with only_samplers_of(modules or None):
        pass
