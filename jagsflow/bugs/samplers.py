"""JAGS's own samplers that would give a model the wrong posterior."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from jagsflow.bugs.syntax import parse

BINOMIAL_SLICER = "bugs::BinomSlice"
HOLMES_HELD, GLM_BLOCKS = "glm::Holmes-Held", "glm::Generic"
# Each is exact, and takes only the nodes of one of glm's own distributions.
GLM_PRIORS = "glm::ScaledGamma", "glm::ScaledWishart"
OFF = " off"
# JAGS draws these from uniform, normal and exponential numbers alone.
_REENTRANT = {"dnorm", "dlnorm", "dmnorm", "dunif", "dexp", "ddexp", "dweib", "dlogis", "dpar"}
_REENTRANT |= {"dbern", "dcat", "dinterval", "dround"}


def module_of(name: str) -> str:
    """A program's `modules` may name a single factory, which then runs without its fellows.

    A name that ends in `OFF` is of a factory that does not run. Those of basemod start "base::".
    """
    module = name.partition("::")[0]
    return "basemod" if module == "base" else module


def has_truncated_binomial(code: str) -> bool:
    """The binomial slice sampler ignores its `T(,)`."""
    syntax = parse(code) if "dbin" in code else None
    relations = syntax.model.relations if syntax else ()
    return any(each.distribution == "dbin" and each.is_truncated for each in relations)


def samplers_off(code: str, modules: Collection[str]) -> list[str]:
    """The factories to switch off, among those that loading the `modules` brings.

    Holmes and Held's sampler adds 0.001 to the precision of each logistic error. `glm::Generic`
    takes the same models, and is exact for them.
    """
    off = [BINOMIAL_SLICER] if has_truncated_binomial(code) else []
    off += [name.removesuffix(OFF) for name in modules if name.endswith(OFF)]
    if "glm" in map(module_of, modules):
        off += [HOLMES_HELD] if "glm" in modules else [HOLMES_HELD, GLM_BLOCKS]
    return off


def must_take_turns(code: str, samplers: Sequence[Sequence[str]], free: Mapping[str, int]) -> bool:
    """Whether chains in other threads would spoil this model's draws.

    JAGS's generators of gamma, beta, Poisson, binomial and hypergeometric numbers keep their
    constants in static variables, and glm's samplers share one workspace. `samplers` has each one's
    name and then its nodes, and `free` counts each variable's unobserved cells.
    """
    if any(re.search("glm::|Gamma|Beta|Dirich|Wishart", name) for name, *_ in samplers):
        return True
    nodes = (node for name, *own in samplers if "Slicer" in name for node in own)
    if not (drawn := Counter(free) - Counter(node.partition("[")[0] for node in nodes)):
        return False
    return not (syntax := parse(code)) or any(
        each.target.name in drawn and each.distribution not in {None, *_REENTRANT}
        for each in syntax.model.relations
    )
