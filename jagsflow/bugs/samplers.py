"""JAGS's own samplers that would give a model the wrong posterior."""

from collections.abc import Collection

from jagsflow.bugs.syntax import parse

BINOMIAL_SLICER = "bugs::BinomSlice"
HOLMES_HELD, GLM_BLOCKS = "glm::Holmes-Held", "glm::Generic"
# Each is exact, and takes only the nodes of one of glm's own distributions.
GLM_PRIORS = "glm::ScaledGamma", "glm::ScaledWishart"
OFF = " off"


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
