"""WinBUGS's `I(,)` and OpenBUGS's `C(,)`, which JAGS refuses, as censoring by `dinterval`.

There the bounds hold for the nodes that are NA, and leave the density unscaled. JAGS does accept
`I(,)` where every parameter is fixed, as truncation, and that is left as it is.
"""

import numpy as np

from jagsflow.bugs.syntax import Call, Reference, Relation, statements
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import Note
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.plates import Plate, for_rows
from jagsflow.own.parsed import OwnModel

_ROW = "censored.row"


def with_censoring(model: OwnModel) -> tuple[OwnModel, list[Note]]:
    """The model with `dinterval` for such bounds, and a note on each.

    Its lines keep their numbers. The new relations share the last one.
    """
    code, graph = model.code, model.graph
    if not graph or not (found := _censoring_relations(code, graph)):
        return model, []
    data, added, notes = dict(model.data), list[Relation](), list[Note]()
    for relation in found:
        blank = [plate for plate in graph.rows_holding(graph.free) if plate.relation is relation]
        if blank and relation.is_truncated:
            added.append(_interval(blank, {*graph.syntax.variables, *data}, data))
        bounds = f"{_letter(code, relation)}(,) on line {relation.line}"
        idle = "" if blank else ", and has no effect, since no value there is NA"
        notes.append(Note(f"As in WinBUGS, {bounds} is censoring{idle}."))
    end = graph.syntax.model.span.stop - 1
    code = code[:end] + " ".join(line.strip() for line in statements(added)) + " " + code[end:]
    for span in reversed([each.spans.bounds for each in found if each.spans]):
        code = code[: span.start] + "\n" * code[span].count("\n") + code[span.stop :]
    return OwnModel(code, data), notes


def _censoring_relations(code: str, graph: Graph) -> list[Relation]:
    """In the order of the text."""
    found = []
    for plate in (plate for plate in graph.random if plate.arguments):
        letter = _letter(code, plate.relation)
        if letter == "C" or (letter == "I" and any(graph.folded(t).reads for t in plate.arguments)):
            found.append(plate.relation)
    return list(dict.fromkeys(found))


def _letter(code: str, relation: Relation) -> str:
    return code[relation.spans.bounds][:1] if relation.spans else ""


def _interval(blank: list[Plate], taken: set[str], data: dict[str, Floats]) -> Relation:
    """A `dinterval` for the rows that are NA. Its codes and indices are added to the `data`."""
    names = (f"{blank[0].name}.censored{k or ''}" for k in range(len(taken) + 1))
    name = next(n for n in names if not any(f"{each}.".startswith(f"{n}.") for each in taken))

    def given(counter: str, values: Floats) -> str:
        data[f"{name}.{counter}"] = values
        return f"{name}.{counter}"

    rows = for_rows(blank, _ROW, given)
    lower, upper = rows.truncation
    data[name] = np.full(sum(len(plate.target) for plate in blank), float(lower is not None))
    if lower is not None and blank[0].law and blank[0].law.discrete:
        lower = Call("-", (lower, 0.5))  # the bound itself is included
    limits = tuple(limit for limit in (lower, upper) if limit is not None)
    arguments = rows.target, limits[0] if len(limits) == 1 else Call("c", limits)
    codes = Reference(name, (Reference(_ROW),))
    return Relation(codes, "dinterval", arguments, 0, loops=rows.loops)
