"""Which variables of a model are its parameters."""

from jagsflow.bugs.reading.graph import Graph
from jagsflow.bugs.reading.intervals import find_intervals


def parameter_names(graph: Graph) -> list[str]:
    """The unobserved stochastic variables, less the responses with censored or missing rows."""
    relations = [relation for relation in graph.syntax.model.relations if relation.distribution]
    unsized = [
        r.target.name for r in relations if r in graph.skipped and r.target.name not in graph.data
    ]
    free = {*graph.names(graph.free), *unsized}
    unobserved = [name for name in dict.fromkeys(r.target.name for r in relations) if name in free]
    censored = graph.sources(each.block.arguments[0] for each in find_intervals(graph))
    codes = {relation.target.name for relation in relations if relation.distribution == "dinterval"}

    def is_response(name: str) -> bool:
        if name not in graph.cells:
            return False
        cells = graph.cells[name]
        others = [
            block for block in graph.random if block.relation.target.name not in {name, *codes}
        ]
        has_children = graph.parents(graph.informative, others)[cells].any()
        if graph.observed[cells].any():
            return bool(censored[cells].any() or not has_children)
        return bool(censored[cells].any() and not has_children and cells.size > 1)

    return [
        name for name in unobserved if name not in codes and not is_response(name)
    ] or unobserved
