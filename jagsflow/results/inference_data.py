"""A fit as ArviZ data."""

import json
import re
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from jagsflow.bugs.program import Program
from jagsflow.core.chains import to_datatree
from jagsflow.model.specification import Specification

if TYPE_CHECKING:
    from jagsflow.results.fit import Fit

_COMMENT = re.compile(r"#[^\n]*|/\*.*?\*/", re.DOTALL)
_SAMPLED = re.compile(r"([A-Za-z][\w.]*)\s*~")


def inference_data(fit: "Fit") -> xr.DataTree:
    tree, spec = to_datatree(fit.run.posterior), fit.program.spec
    observed, constant = _formula_data(spec) if spec else _model_data(fit.program)
    tree["observed_data"], tree["constant_data"] = observed, constant
    # As JSON text, because NetCDF holds no dict, None or bool.
    record = {"settings": asdict(fit.run.settings), "versions": fit.versions}
    tree["posterior"].attrs |= {name: json.dumps(value) for name, value in record.items()}
    return tree


def _formula_data(spec: Specification) -> tuple[xr.Dataset, xr.Dataset]:
    response, matrices = spec.response, spec.design.matrices
    value = np.where(response.exact, response.lower, np.nan)
    observed = {"value": value, "lower": response.lower, "upper": response.upper}
    codes = response.right + 2 * response.interval - response.left
    legend = {"codes": "-1 below a limit, 0 measured, 1 above a limit, 2 in an interval"}
    constant: dict[str, Any] = {"censoring": ("row", codes.astype(np.int8), legend)}
    coords: dict[str, Any] = {"row": spec.kept}
    if spec.design.has_predictors:
        constant |= {"X": (("row", "term"), matrices.x), "offset": ("row", matrices.offset)}
        constant |= {f"{group.name}_index": ("row", group.codes) for group in matrices.groups}
        coords["term"] = spec.design.terms
    return (
        xr.Dataset({name: ("row", cells) for name, cells in observed.items()}, {"row": spec.kept}),
        xr.Dataset(constant, coords),
    )


def _model_data(program: Program) -> tuple[xr.Dataset, xr.Dataset]:
    code = _COMMENT.sub(" ", program.code)
    while (bare := re.sub(r"\[[^\[\]]*\]", "", code)) != code:
        code = bare
    sampled, observed, constant = set(_SAMPLED.findall(code)), xr.Dataset(), xr.Dataset()
    for name, value in program.data.items():
        coords = {f"{name}_dim_{k}": np.arange(size) + 1 for k, size in enumerate(np.shape(value))}
        (observed if name in sampled else constant)[name] = xr.DataArray(
            value, coords, list(coords)
        )
    return observed, constant
