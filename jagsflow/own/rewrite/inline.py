"""Terms as elementwise functions of the parameters, with the model's own steps written out."""

from contextlib import suppress
from dataclasses import replace
from functools import reduce

import numpy as np

from jagsflow.own.graph.compiler import MixedRows, elements, formula
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.terms import Apply, Constant, Selection, Term, Unresolved, added, apply

_MOST_STEPS = 8  # between a factor and the parameters: the rest stay as the user wrote them
_MOST_KINDS = 6  # of row in one selection, each of which gets a formula of its own
_MOST_ELEMENTS = 60  # of a vector whose sum or inner product is written out


def inlined(graph: Graph, term: Term, split: bool, steps: int = 0) -> Term:
    """A cell that cannot be written out stays, by name. With `split`, raises MixedRows."""
    if isinstance(term := compact(graph.folded(term)), Constant):
        return term
    if isinstance(term, Selection) and not term.shape:
        found = list(graph.definitions(term.cells)) if steps < _MOST_STEPS else []
        kinds = graph.fixed[term.cells] + sum(here * k for k, (here, _) in enumerate(found, 2))
        if split and 1 < len(np.unique(kinds)) <= _MOST_KINDS:
            raise MixedRows(kinds)
        with suppress(Unresolved):
            if found and found[0][0].all():
                return inlined(graph, found[0][1], split, steps + 1)
        return term
    if isinstance(term, Apply) and not term.shape:
        call = term if term.elementwise else _written_out(term)
        if not (isinstance(call, Apply) and call.elementwise):
            return inlined(graph, call, split, steps)
        arguments = tuple(inlined(graph, each, split, steps) for each in call.arguments)
        return replace(call, arguments=arguments)
    raise Unresolved("a distribution's argument is not elementwise")


def compact(term: Term) -> Term:
    """With one row for each part that is the same in all."""
    match term:
        case Constant(array) | Selection(array) if (array == array[0]).all():
            return term.take([0])
        case Apply():
            return replace(term, arguments=tuple(map(compact, term.arguments)))
    return term


def row_count(term: Term) -> int:
    """The rows of an inlined term: 1 if it is the same in all."""
    match term:
        case Constant(array) | Selection(array):
            return len(array)
    return max(map(row_count, term.arguments))


def _written_out(call: Apply) -> Term:
    """A function from arrays to a number, in terms of their elements."""
    if sum(np.prod(each.shape) for each in call.arguments) <= 2 * _MOST_ELEMENTS:
        columns = [elements(each) for each in call.arguments] if call.name != "[" else []
        every = [element for column in columns for element in column]
        match call.name:
            case "inprod" | "%*%":
                return added([apply("*", a, b) for a, b in zip(*columns, strict=True)])
            case "sum" | "c":
                return added(every)
            case "mean":
                return apply("/", added(every), Constant(np.array([float(len(every))])))
            case "prod":
                return reduce(lambda a, b: apply("*", a, b), every)
            case "max" | "min" if len(every) == 2:
                beats = ">" if call.name == "max" else "<"
                return formula(f"ifelse(a {beats} b, a, b)", a=every[0], b=every[1])
    raise Unresolved(f"a distribution's argument uses {call.name}")
