"""What a fit holds besides its draws, as plain values and arrays, and back.

This is the saved format. Change it only with a new `FORMAT` and a migration in `restore`.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.bugs.program import Program, Source
from jagsflow.codegen.source import FormulaSource
from jagsflow.core.chains import Variable
from jagsflow.data.censored import Censored
from jagsflow.families.catalogue import get_family
from jagsflow.formula.design import Design
from jagsflow.model.parameters import Unknown
from jagsflow.model.priors import Prior
from jagsflow.model.specification import Specification, split_formula
from jagsflow.sampling.runner import Run
from jagsflow.sampling.settings import Settings

FORMAT = 1


@dataclass(frozen=True, eq=False)
class _LastStates:
    """A loaded program starts where its chains stopped."""

    states: list[dict[str, Any]]

    def __call__(self, chain: int, rng: np.random.Generator) -> dict[str, Any]:
        state = self.states[chain % len(self.states)]
        return {name: value for name, value in state.items() if not name.startswith(".RNG.")}


def record(program: Program, run: Run) -> dict[str, Any]:
    plain = "code", "data", "monitor", "notes", "modules", "form"
    return {
        "program": {name: getattr(program, name) for name in plain},
        "spec": _record_spec(program.spec) if program.spec else None,
        "settings": asdict(run.settings),
        "states": run.states,
        "coords": {name: dict(variable.coords) for name, variable in run.posterior.items()},
    }


def restore(saved: dict[str, Any], draws: Any) -> tuple[Program, Run]:
    """`draws` maps each variable's name to its array."""
    plain = {k: tuple(v) if isinstance(v, list) else v for k, v in saved["program"].items()}
    spec = _restore_spec(saved["spec"]) if saved["spec"] else None
    posterior = {
        name: Variable(np.asarray(draws[name]), coords) for name, coords in saved["coords"].items()
    }
    if spec:
        source: Source = FormulaSource(spec)
    else:
        from jagsflow.own import model as own

        source = own.restore(plain["code"], plain["data"], plain["monitor"], {})  # type: ignore[arg-type]
    plain |= {"adapt": 0, "burnin": 25} if plain["form"] == "marginal" else {}
    program = Program(**plain, start=_LastStates(saved["states"]), source=source)  # type: ignore[arg-type]
    return program, Run(posterior, Settings(**saved["settings"]), saved["states"])


def _record_spec(spec: Specification) -> dict[str, Any]:
    levels = [spec.index.get_level_values(k) for k in range(spec.index.nlevels)]
    return {name: getattr(spec, name) for name in ["formula", "name", "unit", "kept", "notes"]} | {
        "family": spec.family.name,
        "lower": spec.response.lower,
        "upper": spec.response.upper,
        "predictors": {name: _record_column(c) for name, c in spec.design.table.items()},
        "index": [[level.name, _record_column(level)] for level in levels],
        "unknowns": [asdict(unknown) for unknown in spec.unknowns],
        "group_priors": [asdict(prior) for prior in spec.group_priors],
    }


def _restore_spec(saved: dict[str, Any]) -> Specification:
    def prior(fields: dict[str, Any]) -> Prior:
        return replace(Prior(**fields), arguments=tuple(fields["arguments"]))

    levels = [pd.Index(_restore_column(column), name=name) for name, column in saved["index"]]
    index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    columns = {name: _restore_column(column) for name, column in saved["predictors"].items()}
    table = pd.DataFrame(columns, index=index[saved["kept"]])
    return Specification(
        formula=saved["formula"],
        family=get_family(saved["family"]),
        response=Censored(saved["lower"], saved["upper"]),
        design=Design(split_formula(saved["formula"])[1], table),
        unknowns=[Unknown(**u | {"prior": prior(u["prior"])}) for u in saved["unknowns"]],
        group_priors=[prior(fields) for fields in saved["group_priors"]],
        name=saved["name"],
        unit=saved["unit"],
        index=index,
        kept=saved["kept"],
        notes=tuple(saved["notes"]),
    )


def _record_column(column: Any) -> dict[str, Any]:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        levels = _record_column(dtype.categories)
        return {"codes": column.array.codes, "levels": levels, "ordered": dtype.ordered}
    if dtype.kind == "M":
        zone = getattr(dtype, "tz", None)
        ticks = np.asarray(column.array.tz_convert(None) if zone else column)
        return {
            "ticks": ticks.view(np.int64),
            "dtype": str(ticks.dtype),
            "zone": zone and str(zone),
        }
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
        return {"values": column.to_numpy()}
    return {"values": column.tolist()}


def _restore_column(saved: dict[str, Any]) -> Any:
    if "codes" in saved:
        levels = _restore_column(saved["levels"])
        return pd.Categorical.from_codes(saved["codes"], levels, ordered=saved["ordered"])
    if "ticks" in saved:
        dates = pd.DatetimeIndex(saved["ticks"].view(saved["dtype"]))
        return dates.tz_localize("UTC").tz_convert(saved["zone"]) if saved["zone"] else dates
    return saved["values"]
