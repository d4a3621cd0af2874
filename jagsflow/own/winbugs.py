"""WinBUGS's `I(,)` and OpenBUGS's `C(,)`, which JAGS refuses, as censoring by `dinterval`.

There the bounds hold for the nodes that are NA, and leave the density unscaled. JAGS does accept
`I(,)` where every parameter is fixed, as truncation, and that is left as it is.
"""

import numpy as np

from jagsflow.bugs.printer import statements
from jagsflow.bugs.syntax import Call, Expression, Reference, Relation
from jagsflow.core.notes import Note
from jagsflow.own.graph.plates import Plate
from jagsflow.own.parsed import OwnModel

_ROW = Reference("censored.row")


def with_censoring(model: OwnModel) -> tuple[OwnModel, list[Note]]:
    """Its lines keep their numbers. The new relations share the last one."""
    code, graph = model.code, model.graph
    if not graph:
        return model, []
    found: dict[Relation, list[Plate]] = {}
    for plate in graph.random:
        relation = plate.relation
        letter = _letter(code, relation)
        unknown = any(graph.folded(term).reads for term in plate.arguments)
        if plate.arguments and (letter == "C" or (letter == "I" and unknown)):
            found[relation] = [each for each in graph.random if each.relation is relation]
    if not found:
        return model, []
    data, added, notes = dict(model.data), list[str](), list[Note]()
    for relation, plates in found.items():
        blank = [plate.take(graph.free[plate.target]) for plate in plates]
        if (rows := sum(len(plate.target) for plate in blank)) and relation.is_truncated:
            taken = {*graph.syntax.variables, *data}
            names = (f"{relation.target.name}.censored{k or ''}" for k in range(len(taken) + 1))
            name = next(
                each
                for each in names
                if not any(t.startswith(each + ".") or t == each for t in taken)
            )
            data[name] = np.full(rows, float(relation.truncation[0] is not None))
            for counter, _ in relation.loops:
                data[f"{name}.{counter}"] = np.concatenate(
                    [p.rows.counters[counter] for p in blank]
                )
            added += statements([_interval(plates[0], name, rows)])
        effect = "censoring" if rows else "censoring, and has no effect, since no value there is NA"
        notes.append(
            Note(
                f"As in WinBUGS, {_letter(code, relation)}(,) on line {relation.line} is {effect}."
            )
        )
    end = graph.syntax.model.span.stop - 1
    code = code[:end] + " ".join(line.strip() for line in added) + " " + code[end:]
    for span in sorted(
        (each.spans.bounds for each in found if each.spans), key=lambda span: -span.start
    ):
        code = code[: span.start] + "\n" * code[span].count("\n") + code[span.stop :]
    return OwnModel(code, data), notes


def _letter(code: str, relation: Relation) -> str:
    return code[relation.spans.bounds][:1] if relation.spans else ""


def _interval(plate: Plate, name: str, rows: int) -> Relation:
    """For the NA rows alone, each counter looping over its one value in a row."""
    relation, (lower, upper) = plate.relation, plate.relation.truncation
    if lower is not None and plate.law and plate.law.discrete:
        lower = Call("-", (lower, 0.5))  # the bound itself is included
    limits = tuple(limit for limit in (lower, upper) if limit is not None)
    loops: list[tuple[str, Expression]] = [(_ROW.name, Call(":", (1.0, float(rows))))]
    loops += [(counter, Reference(f"{name}.{counter}", (_ROW,))) for counter, _ in relation.loops]
    arguments = relation.target, limits[0] if len(limits) == 1 else Call("c", limits)
    return Relation(Reference(name, (_ROW,)), "dinterval", arguments, 0, loops=tuple(loops))
