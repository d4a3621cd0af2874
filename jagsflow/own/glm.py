"""Where the samplers of JAGS's glm module give the right posterior.

They take more models than they get right, and then converge with no sign of trouble.

- `Generic` updates blocks of coefficients, and is exact for the outcomes in `_EXACT`. It gets the
  scale of `dlogis` wrong, and stands normal mixtures in for Poisson and binomial likelihoods,
  which fail in the tails.
- `REGamma2` and its kin come with it. They change a precision as if they had rescaled its random
  effects, but leave those as they were. They also ignore `T(,)`.
- `Holmes-Held` is slightly biased, and `samplers_off` always lists it.
- `ScaledGamma` and `ScaledWishart` are exact.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from jagsflow.bugs.program import Program, State
from jagsflow.bugs.samplers import GLM_PRIORS
from jagsflow.bugs.syntax import Reference, parse
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import Note
from jagsflow.jags.engine import Engine
from jagsflow.jags.library import JagsError
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.plates import Plate
from jagsflow.own.inits.given import graph_state
from jagsflow.own.parsed import OwnModel
from jagsflow.own.source import Monitor, OwnSource

type Samplers = Sequence[Sequence[str]]  # each one's name, and then its nodes

_EXACT = {"dnorm", "dmnorm", "dbern", "dordered.probit"}
# The deviance residuals up to which the posterior matches quadrature. Beyond them, its bias in
# standard deviations is about their total excess over the root of the number of rows.
_RESIDUALS = {"dpois": 3.3, "dbin": 5.0}
_MOST_BIAS = 0.05  # about the Monte Carlo error of 400 effective draws
_SETTLING = 120  # iterations before the residuals are judged
_DISTRIBUTIONS = {"dscaled.gamma", "dscaled.wishart", "dordered.logit", "dordered.probit"}


def vetted(program: Program, seed: int) -> Program:
    """A program that asks for glm, with only those of its samplers that are right for its data."""
    trial = with_blocks(program)
    assert isinstance(program.source, OwnSource)
    with suppress(JagsError):  # the real run explains it
        engine = Engine.started(trial.code, trial.data, trial.modules, trial.seeded_inits(1, seed))
        if not (reason := objection(program.source.model.graph, engine, lambda: engine)):
            return trial
        note = Note(f"JAGS's glm module was not used to update coefficients, because {reason}.")
        program = replace(program, notes=(*program.notes, note))
    return without_blocks(program)


def with_blocks(program: Program) -> Program:
    """With glm's block updates, but not the samplers of precisions that they bring along.

    Those have no factory to switch off. They take a precision only if its random effects read it
    directly, so the effects are given `tau * 1`, and JAGS's conjugate sampler takes `tau`.
    """
    source, code = program.source, program.code
    assert isinstance(source, OwnSource)
    graph = source.model.graph
    for end in sorted(_direct_precisions(graph), reverse=True) if graph else []:
        code = f"{code[:end]} * 1{code[end:]}"
    if code != program.code:
        source = replace(source, model=OwnModel(code, source.model.data))
    modules = program.modules if "glm" in program.modules else (*program.modules, "glm")
    return replace(program, code=code, modules=modules, source=replace(source, modules=modules))


def without_blocks(program: Program) -> Program:
    """With no more of glm than its distributions, and their samplers, if the model has any."""
    assert isinstance(program.source, OwnSource)
    if "glm" not in program.modules:
        return program
    syntax = parse(program.code)
    is_needed = not syntax or any(each.distribution in _DISTRIBUTIONS for each in syntax.relations)
    modules = (*(name for name in program.modules if name != "glm"), *GLM_PRIORS * is_needed)
    return replace(program, modules=modules, source=replace(program.source, modules=modules))


def objection(
    graph: Graph | None, engine: Engine, spare: Callable[[], Engine] | None = None
) -> str | None:
    """Why the engine's glm samplers would be wrong, if so.

    Counts are judged too, given a `spare` engine of the same model that may be run on.
    """
    if not (samplers := block_samplers(engine)):
        return None
    if graph is None or any(each.distribution for each in graph.skipped):
        return "the model could not be analysed, and glm gets some models wrong"
    for name, node, *_ in samplers:
        if name.startswith("glm::RE"):
            return f"{name} leaves {node} out of step with its random effects"
    plates = outcomes(graph, samplers)
    for plate in plates:
        if not _is_trusted(graph, plate):
            return f"its samplers mishandle {plate.relation.target} ~ {plate.relation.distribution}"
    if spare and any(plate.relation.distribution in _RESIDUALS for plate in plates):
        (settled := spare()).update(_SETTLING)
        if not fits_counts(graph, plates, settled.state(0)):
            return "its samplers are biased for counts that lie this far from their fitted means"
    return None


def block_samplers(engine: Engine) -> Samplers:
    """The engine's samplers from glm, but for the exact ones of its own priors."""
    return [s for s in engine.samplers() if s[0].startswith("glm::") and s[0] not in GLM_PRIORS]


def outcomes(graph: Graph, samplers: Samplers) -> list[Plate]:
    """The nodes whose likelihood the samplers read."""
    nodes = (Monitor.parse(node) for _, *own in samplers for node in own)
    parts = ((graph.cells[each.variable], each) for each in nodes)
    moved = graph.marking(*(cells[each.slices(cells.shape)] for cells, each in parts))
    return graph.rows_holding(graph.children(moved) & graph.informative)


@np.errstate(all="ignore")
def fits_counts(graph: Graph, plates: list[Plate], values: State) -> bool:
    """Whether any counts lie near enough to their means, at these values of the unknowns."""
    state = graph_state(graph, values)
    return all(_is_near(p, state) for p in plates if p.relation.distribution in _RESIDUALS)


def _is_near(plate: Plate, state: Floats) -> bool:
    x, (mean, *size), law = state[plate.target], plate.values(state), plate.known_law
    best = law.log_density(x, x / np.maximum(size[0], 1) if size else x, *size)
    residuals = np.sqrt(2 * np.abs(best - law.log_density(x, mean, *size)))
    excess = np.maximum(residuals - _RESIDUALS[str(plate.relation.distribution)], 0)
    return bool(excess.sum() <= _MOST_BIAS * np.sqrt(len(x)))


def _is_trusted(graph: Graph, plate: Plate) -> bool:
    """A binomial of no trials makes it divide by 0, and it overlooks a `dmnorm` of length 1."""
    name = plate.relation.distribution
    if name in _RESIDUALS:
        return bool(plate.law) and all((graph.constant(n) != 0).all() for n in plate.arguments[1:])
    return name in _EXACT and (name != "dmnorm" or plate.target.ndim > 1)


def _direct_precisions(graph: Graph) -> set[int]:
    """Where, in the text, random effects name a precision with a gamma prior: each name's end."""
    gammas = (p for p in graph.random if p.relation.distribution in ("dgamma", "dscaled.gamma"))
    precisions, effects = graph.mask(gammas), graph.free & graph.informative
    return {
        relation.spans.arguments.stop
        for plate in graph.random
        if (relation := plate.relation).distribution == "dnorm"
        and relation.spans
        and isinstance(relation.arguments[-1], Reference)
        and effects[plate.target].all()
        and (graph.sources(plate.arguments[1:]) & precisions).any()
    }
