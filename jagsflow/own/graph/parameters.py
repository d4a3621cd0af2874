"""Which variables of a model are its parameters."""

from jagsflow.bugs.distributions import COARSENING
from jagsflow.own.graph.graph import Graph


def parameter_names(graph: Graph) -> list[str]:
    """The unobserved stochastic variables, less the responses with censored or missing rows."""
    relations = [relation for relation in graph.syntax.model.relations if relation.distribution]
    unread = {relation.target.name for relation in graph.skipped} - graph.data.keys()
    free = {*graph.names(graph.free), *unread}
    unobserved = [name for name in dict.fromkeys(r.target.name for r in relations) if name in free]
    coarse = [plate for plate in graph.random if plate.relation.distribution in COARSENING]
    codes = {plate.name for plate in coarse}
    censored = graph.sources(term for plate in coarse for term in plate.arguments[:1])

    def is_response(name: str) -> bool:
        if name not in graph.cells:
            return False
        cells, own = graph.cells[name], {name, *codes}
        others = [plate for plate in graph.random if plate.name not in own]
        has_children = graph.parents(graph.informative, others)[cells].any()
        if graph.observed[cells].any():
            return bool(censored[cells].any() or not has_children)
        return bool(censored[cells].any() and not has_children and cells.size > 1)

    parameters = [name for name in unobserved if name not in codes and not is_response(name)]
    return parameters or unobserved
