"""Parsed BUGS as text again, with one relation a line and without its comments."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from jagsflow.bugs.syntax import Reference, Relation, show


def declaration(variables: Sequence[Reference]) -> str:
    """The `var` line that gives the variables their sizes, if there are any."""
    return f"var {', '.join(map(str, variables))};\n" if variables else ""


def statements(relations: Iterable[Relation], depth: int = 0) -> Iterator[str]:
    """Neighbours in the same loop share it."""
    for loop, inside in groupby(relations, lambda each: each.loops[depth : depth + 1]):
        if loop:
            header = f"for ({loop[0][0]} in {show(loop[0][1])})"
            yield from _braced(header, statements(inside, depth + 1))
        else:
            yield from map(_relation, inside)


def _braced(header: str, lines: Iterable[str]) -> list[str]:
    return [f"{header} {{", *(f"  {line}" for line in lines), "}"]


def _relation(relation: Relation) -> str:
    arguments = ", ".join(map(show, relation.arguments))
    if relation.distribution is None:
        return f"{relation.target} <- {arguments}"
    bounds = f" T({', '.join(map(show, relation.truncation))})" if relation.is_truncated else ""
    return f"{relation.target} ~ {relation.distribution}({arguments}){bounds}"
