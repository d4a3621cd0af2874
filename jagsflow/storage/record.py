"""What a fit holds besides its draws, as plain values and arrays, and back.

In a file, that is JSON text and one array of bytes, because each variable is slow to write.
This is the saved format. Change it only with a new `FORMAT` and a step in `migrations`.
"""

import json
from dataclasses import asdict, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.bugs.program import Program, Region, Source, in_turn, nodes_of
from jagsflow.codegen.source import CorrelationSource, FormulaSource
from jagsflow.core.chains import Variable
from jagsflow.core.errors import Caution, Note
from jagsflow.data.censored import Censored
from jagsflow.families.atoms import WithZeros
from jagsflow.families.catalogue import get_family
from jagsflow.families.links import LINKS
from jagsflow.model.correlation import Correlation, Model
from jagsflow.model.parameters import Layout
from jagsflow.model.priors import Prior, StatedPrior
from jagsflow.model.specification import Specification
from jagsflow.model.terms.censored import PredictorModel
from jagsflow.model.terms.serial import Series
from jagsflow.results.inference import Inference
from jagsflow.results.summary import Table
from jagsflow.sampling.run import Run
from jagsflow.sampling.settings import Settings
from jagsflow.storage.columns import record_column, restore_column
from jagsflow.storage.migrations import migrated

FORMAT = 5
GROUP = "jagsflow"  # of a NetCDF file
_ARRAY = "$array"  # marks an array's place among the bytes
_AS_THEY_ARE = "formula", "name", "unit", "status"  # of a specification

type Record = dict[str, Any]


def packed(fit: Inference) -> tuple[dict[str, Any], np.ndarray]:
    """The attributes of the file's `GROUP`, and the bytes of all the arrays."""
    arrays = bytearray()

    def set_aside(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value.item() if isinstance(value, np.generic) else str(value)
        place = {_ARRAY: len(arrays), "dtype": value.dtype.str, "shape": value.shape}
        arrays.extend(value.tobytes())
        return place

    text = json.dumps(_record(fit), default=set_aside)
    return {"format": FORMAT, "record": text}, np.frombuffer(arrays, np.uint8)


def unpacked(text: str, arrays: np.ndarray) -> Record:
    """The record, from what `packed` gave."""

    def fetch(value: dict[str, Any]) -> Any:
        if value.keys() != {_ARRAY, "dtype", "shape"}:
            return value
        cells = np.frombuffer(arrays, value["dtype"], prod(value["shape"]), value[_ARRAY])
        return cells.reshape(value["shape"]).copy()

    return json.loads(text, object_hook=fetch)


def _record(fit: Inference) -> Record:
    """Of a fit, with any models that it averages and their draws."""
    program, run, table = fit.program, fit.run, fit.comparison
    plain = "code", "data", "monitor", "modules", "form", "adapt", "burnin"
    correlation = fit._correlation
    models = [
        [share, _record(model), {name: each.values for name, each in model.run.posterior.items()}]
        for share, model in fit.models
    ]
    return {
        "program": {name: getattr(program, name) for name in plain},
        "regions": program.regions,
        "notes": _record_notes(program.notes),
        "spec": _record_spec(program.spec) if program.spec else None,
        "correlation": _record_correlation(correlation) if correlation else None,
        "source": None if program.spec or correlation else _own().record(program.source),
        "settings": asdict(run.settings),
        "states": run.states,
        "coords": {name: dict(variable.coords) for name, variable in run.posterior.items()},
        "versions": fit.versions,
        "lattice": fit.lattice,
        "models": models,
        "picks": run.picks,
        "comparison": vars(table) | {"notes": _record_notes(table.notes)} if table else None,
    }


def restore(saved: Record, version: int, draws: Any) -> dict[str, Any]:
    """The fields of an `Inference`. `draws` maps each variable's name to its array."""
    saved = migrated(saved, version)
    plain: Record = {k: tuple(v) if isinstance(v, list) else v for k, v in saved["program"].items()}
    plain["regions"] = tuple(Region(*each) for each in saved["regions"])
    if saved["spec"]:
        source: Source = FormulaSource(_restore_spec(saved["spec"]))
    elif saved.get("correlation"):
        source = CorrelationSource(_restore_correlation(saved["correlation"]))
    else:
        source = _own().restore(plain["code"], plain["data"], plain["monitor"], saved["source"])
    notes, states, table = _restore_notes(saved["notes"]), saved["states"], saved["comparison"]
    posterior = {name: Variable(np.asarray(draws[name]), c) for name, c in saved["coords"].items()}
    if table:
        table = Table.restored(table | {"notes": list(_restore_notes(table["notes"]))})
    models = [(w, Inference(**restore(m, version, d or draws))) for w, m, d in saved["models"]]
    averaged = tuple(model.run for _, model in models), saved["picks"]
    start = partial(in_turn, [nodes_of(each) for each in states])  # where its chains stopped
    return {
        "program": Program(**plain, start=start, source=source, notes=notes),
        "run": Run(posterior, Settings(**saved["settings"]), states, plain["regions"], *averaged),
        "versions": saved["versions"],
        "models": tuple(models),
        "comparison": table,
        "lattice": saved["lattice"],
    }


def _record_spec(spec: Specification) -> Record:
    family = spec.family
    more = family.components, family.has_cure, family.baseline and family.baseline.knots
    return {name: getattr(spec, name) for name in [*_AS_THEY_ARE, "converted_from"]} | {
        **_record_shared(spec),
        "family": [family.name, isinstance(family, WithZeros), *more],  # for `get_family`
        "sides": {role: design.right_side for role, design in spec.layout.designs.items()},
        "renamed": spec.design.renamed,
        "apart": spec.layout.apart,
        "serial": spec.layout.series and spec.layout.series.text,
        "weights": spec.weights if spec.total_weight > len(spec.kept) else None,
        "response": [spec.response.lower, spec.response.upper],
        "window": None if spec.window is None else [spec.window.lower, spec.window.upper],
        "predictors": {name: record_column(c) for name, c in spec.design.table.items()},
        "predictor_units": dict(spec.predictor_units),
        "censored": (own := spec.layout.censored) and [own.joint.on_logs, own.places],
    }


def _restore_spec(saved: Record) -> Specification:
    shared = _restore_shared(saved)
    columns = {name: restore_column(column) for name, column in saved["predictors"].items()}
    table = pd.DataFrame(columns, index=shared["index"][saved["kept"]])
    family = get_family(*saved["family"])
    coding = saved.get("renamed"), saved.get("apart", ())
    layout = Layout.of(family, saved["sides"], table, saved["weights"], *coding)
    if censored := saved.get("censored"):
        layout = replace(layout, censored=PredictorModel.of(layout.designs, *censored))
    response = Censored(*saved["response"])
    if serial := saved.get("serial"):
        layout = replace(layout, series=Series.of(serial, table, response))
    return Specification(
        **{name: saved[name] for name in _AS_THEY_ARE},
        **shared,
        layout=layout,
        response=response,
        window=saved["window"] and Censored(*saved["window"]),
        converted_from=tuple(saved["converted_from"]),
        predictor_units=saved.get("predictor_units", {}),
    )


def _record_correlation(correlation: Correlation) -> Record:
    values = [[name, each.lower, each.upper] for name, each in correlation.values.items()]
    return _record_shared(correlation) | {"family": correlation.family.name, "values": values}


def _restore_correlation(saved: Record) -> Correlation:
    values = {name: Censored(*bounds) for name, *bounds in saved["values"]}
    return Correlation(get_family(saved["family"]), values, **_restore_shared(saved))


def _record_shared(model: Model) -> Record:
    """What a formula's model and a correlation both have."""
    levels = map(model.index.get_level_values, range(model.index.nlevels))
    return {
        "index": [[level.name, record_column(level)] for level in levels],
        "kept": model.kept,
        "priors": [[p.name, asdict(p.prior), p.link.name, p.weights] for p in model.stated],
        "notes": _record_notes(model.notes),
    }


def _restore_shared(saved: Record) -> dict[str, Any]:
    """Those fields of either."""
    levels = [pd.Index(restore_column(column), name=name) for name, column in saved["index"]]
    index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    stated = [
        StatedPrior(name, Prior(**p | {"arguments": tuple(p["arguments"])}), LINKS[link], weights)
        for name, p, link, weights in saved["priors"]
    ]
    notes = _restore_notes(saved["notes"])
    return {"index": index, "kept": saved["kept"], "stated": stated, "notes": notes}


def _record_notes(notes: Any) -> list[list[Any]]:
    return [[note, getattr(note, "kind", ""), isinstance(note, Caution)] for note in notes]


def _restore_notes(saved: list[list[Any]]) -> tuple[Note, ...]:
    return tuple((Caution if caution else Note)(text, kind) for text, kind, caution in saved)


def _own() -> Any:
    from jagsflow.own import model  # its grammar is slow to load

    return model
