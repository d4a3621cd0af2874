"""What a fit holds besides its draws, as plain values and arrays, and back.

This is the saved format. Change it only with a new `FORMAT` and a step in `migrations`.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.bugs.program import Program, Source, State
from jagsflow.codegen.source import FormulaSource
from jagsflow.core.chains import Variable
from jagsflow.core.notes import Caution, Note
from jagsflow.data.censored import Censored
from jagsflow.families.catalogue import get_family
from jagsflow.families.links import LINKS
from jagsflow.model.parameters import Layout
from jagsflow.model.priors import Prior, StatedPrior
from jagsflow.model.specification import Specification
from jagsflow.posterior.inference import Inference
from jagsflow.posterior.table import Table
from jagsflow.sampling.run import Run
from jagsflow.sampling.settings import Settings
from jagsflow.storage.columns import record_column, restore_column
from jagsflow.storage.migrations import MIGRATIONS

FORMAT = 2

type Record = dict[str, Any]


@dataclass(frozen=True, eq=False)
class _LastStates:
    """A loaded program starts where its chains stopped."""

    states: list[State]

    def __call__(self, chain: int, rng: np.random.Generator) -> State:
        state = self.states[chain % len(self.states)]
        return {name: value for name, value in state.items() if not name.startswith(".RNG.")}


def record(fit: Inference) -> Record:
    program, run, table = fit.program, fit.run, fit.comparison
    plain = "code", "data", "monitor", "modules", "form", "adapt", "burnin"
    rivals = [
        [share, record(rival), {name: each.values for name, each in rival.run.posterior.items()}]
        for share, rival in fit.rivals
    ]
    return {
        "program": {name: getattr(program, name) for name in plain},
        "notes": _record_notes(program.notes),
        "spec": _record_spec(program.spec) if program.spec else None,
        "source": None if program.spec else _own().record(program.source),
        "settings": asdict(run.settings),
        "states": run.states,
        "coords": {name: dict(variable.coords) for name, variable in run.posterior.items()},
        "versions": fit.versions,
        "lattice": fit.lattice,
        "rivals": rivals,
        "comparison": vars(table) | {"notes": _record_notes(table.notes)} if table else None,
    }


def restore(saved: Record, version: int, draws: Any) -> dict[str, Any]:
    """The fields of an `Inference`. `draws` maps each variable's name to its array."""
    for migrate in MIGRATIONS[version - 1 :]:
        saved = migrate(saved)
    plain: Record = {k: tuple(v) if isinstance(v, list) else v for k, v in saved["program"].items()}
    if saved["spec"]:
        source: Source = FormulaSource(_restore_spec(saved["spec"]))
    else:
        source = _own().restore(plain["code"], plain["data"], plain["monitor"], saved["source"])
    notes, states, table = _restore_notes(saved["notes"]), saved["states"], saved["comparison"]
    posterior = {name: Variable(np.asarray(draws[name]), c) for name, c in saved["coords"].items()}
    if table:
        labels = {"names": tuple(table["names"]), "keys": list(map(tuple, table["keys"]))}
        table = Table(**table | labels | {"notes": list(_restore_notes(table["notes"]))})
    return {
        "program": Program(**plain, start=_LastStates(states), source=source, notes=notes),
        "run": Run(posterior, Settings(**saved["settings"]), states),
        "versions": saved["versions"],
        "rivals": tuple(
            (share, Inference(**restore(r, version, d))) for share, r, d in saved["rivals"]
        ),
        "comparison": table,
        "lattice": saved["lattice"],
    }


def _record_spec(spec: Specification) -> Record:
    levels = [spec.index.get_level_values(k) for k in range(spec.index.nlevels)]
    return {
        name: getattr(spec, name) for name in ["formula", "name", "unit", "converted_from", "kept"]
    } | {
        "notes": _record_notes(spec.notes),
        "family": [spec.family.name, spec.family.base is not spec.family],
        "sides": {role: design.right_side for role, design in spec.layout.designs.items()},
        "format_1": spec.design.format_1,
        "response": [spec.response.lower, spec.response.upper],
        "window": None if spec.window is None else [spec.window.lower, spec.window.upper],
        "predictors": {name: record_column(c) for name, c in spec.design.table.items()},
        "index": [[level.name, record_column(level)] for level in levels],
        "priors": [[s.name, asdict(s.prior), s.link.name, s.weights] for s in spec.stated],
    }


def _restore_spec(saved: Record) -> Specification:
    levels = [pd.Index(restore_column(column), name=name) for name, column in saved["index"]]
    index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    columns = {name: restore_column(column) for name, column in saved["predictors"].items()}
    table = pd.DataFrame(columns, index=index[saved["kept"]])
    return Specification(
        formula=saved["formula"],
        layout=Layout.of(get_family(*saved["family"]), saved["sides"], table, saved["format_1"]),
        response=Censored(*saved["response"]),
        window=saved["window"] and Censored(*saved["window"]),
        stated=[
            StatedPrior(
                name, Prior(**p | {"arguments": tuple(p["arguments"])}), LINKS[link], weights
            )
            for name, p, link, weights in saved["priors"]
        ],
        name=saved["name"],
        unit=saved["unit"],
        converted_from=tuple(saved["converted_from"]),
        index=index,
        kept=saved["kept"],
        notes=_restore_notes(saved["notes"]),
    )


def _record_notes(notes: Any) -> list[list[Any]]:
    return [[note, getattr(note, "kind", ""), isinstance(note, Caution)] for note in notes]


def _restore_notes(saved: list[list[Any]]) -> tuple[Note, ...]:
    return tuple((Caution if caution else Note)(text, kind) for text, kind, caution in saved)


def _own() -> Any:
    from jagsflow.own import model  # its grammar is slow to load

    return model
