"""A fit as ArviZ data."""

import json
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import xarray as xr

from jagsflow.core import limits
from jagsflow.core.arrays import Floats
from jagsflow.core.chains import to_datatree
from jagsflow.core.errors import ModelError
from jagsflow.model.specification import Specification
from jagsflow.results.averaging import merged, model_name
from jagsflow.results.checks.replicates import as_reported, replicates
from jagsflow.results.inference import Inference

DERIVED = "log_prior", "log_likelihood", "posterior_predictive"
MODEST = 4_000_000  # rows times draws
REPORTED = "reported"


def stored_groups(fit: Inference) -> xr.DataTree:
    """The posterior, with settings and versions, and the observed and constant data."""
    tree, spec, source = to_datatree(fit.run.posterior), fit.program.spec, fit.program.source
    groups = _formula_data(spec) if spec else map(_model_data, source.observed())  # type: ignore[attr-defined]
    tree["observed_data"], tree["constant_data"] = groups
    if fit.run.picks is not None:
        names = np.array([model_name(model) for _, model in fit.models], dtype=object)
        picks = {"model": (("chain", "draw"), names[fit.run.picks])}
        coords = {name: tree["posterior"][name] for name in ("chain", "draw")}
        tree["sample_stats"] = xr.Dataset(picks, coords)
    # As JSON text, because NetCDF holds no dict, None or bool.
    record = {"settings": asdict(fit.run.settings), "versions": fit.versions}
    tree["posterior"].attrs |= {name: json.dumps(value) for name, value in record.items()}
    return tree


def with_derived_groups(fit: Inference, stored: xr.DataTree, always: bool) -> xr.DataTree:
    """Those of `DERIVED` that the model has. Unless `always`, only if they are of modest size."""
    tree = stored.copy()
    # A user's own model may have a likelihood that only JAGS can compute.
    with suppress(*[] if always or fit.program.spec else [ModelError]):
        if always or fit.program.source.has_parameters(fit.run.posterior):
            _add_derived_groups(fit, tree, always)
    return tree


def _add_derived_groups(fit: Inference, tree: xr.DataTree, always: bool) -> None:
    run, spec, source = fit.run, fit.program.spec, fit.program.source
    if (posterior := source.with_parameters(run.posterior, run.states)) is not run.posterior:
        # ArviZ pairs the groups draw by draw.
        attributes = tree["posterior"].attrs
        tree["posterior"] = to_datatree(posterior)["posterior"]
        tree["posterior"].attrs |= attributes
    coords = {name: np.asarray(tree["posterior"][name]) for name in ("chain", "draw")}
    shape = tuple(map(len, coords.values()))

    def group(arrays: dict[str, Floats], **more: Any) -> xr.Dataset:
        dims = [*coords, *more]
        sizes = *shape, *map(len, more.values())
        cells = {name: (dims, values.reshape(sizes)) for name, values in arrays.items()}
        return xr.Dataset(cells, coords | more, {"sample_dims": [*coords]})

    fit = replace(fit, run=replace(run, posterior=posterior))
    tree["log_prior"] = group(_log_prior(fit))
    labels, distinct, blocks = fit.log_likelihood()
    if len(labels) * np.prod(shape) > MODEST and not always:
        return
    limits.check_stored(len(labels) * int(np.prod(shape)), "Use fit.loo(), which works in blocks.")
    terms = np.vstack(list(blocks))[distinct].T
    if spec and spec.total_weight > len(spec.kept):
        # ArviZ knows no weights, so it gets every copy, unless those are too many.
        if spec.total_weight * np.prod(shape) <= MODEST:
            spec, terms = spec.repeated(), terms.repeat(spec.weights, axis=1)
        tree["observed_data"], tree["constant_data"] = _formula_data(spec)
        terms *= spec.weights
    rows = spec.kept if spec else list(labels)
    tree["log_likelihood"] = group({REPORTED: terms}, row=rows)
    if spec:
        # ArviZ's plots want replicates of every observed variable, so the rest are coordinates.
        observed = tree["observed_data"].to_dataset().set_coords(["value", "lower", "upper"])
        tree["observed_data"] = observed.assign({REPORTED: ("row", as_reported(spec.response))})
        # plot_ppc_censored reads a status of 0 as right-censored, knows no delayed entry, and sets
        # the Kaplan-Meier curve against uncensored replicates. Other data get no status.
        if has_status := (spec.response.exact | spec.response.right).all() and spec.window is None:
            tree["constant_data"][REPORTED] = xr.DataArray(1 * spec.response.exact, dims="row")
        (parts, order), seed = fit.picked(), run.settings.seed
        if spec is not fit.program.spec:
            parts = [replace(part, spec=part.spec.repeated()) for part in parts]
        simulated = [replicates(part, seed + k, not has_status) for k, part in enumerate(parts)]
        tree["posterior_predictive"] = group({REPORTED: np.vstack(simulated)[order]}, row=rows)


def _log_prior(fit: Inference) -> dict[str, Floats]:
    """In an average, each variable's goes with its draw."""
    models = [model for _, model in fit.parts]
    each = [m.program.source.log_prior(m.run.posterior, m.run.states) for m in models]
    return each[0] if fit.run.picks is None else merged(models, each, fit.run.picks)


def _formula_data(spec: Specification) -> tuple[xr.Dataset, xr.Dataset]:
    response, matrices = spec.response, spec.design.matrices
    value = np.where(response.exact, response.lower, np.nan)
    observed = {"value": value, "lower": response.lower, "upper": response.upper}
    codes = response.right + 2 * response.interval - response.left
    legend = {"codes": "-1 below a limit, 0 measured, 1 above a limit, 2 in an interval"}
    constant: dict[str, Any] = {"censoring": ("row", codes.astype(np.int8), legend)}
    coords: dict[str, Any] = {"row": spec.kept}
    if spec.layout.is_regression:
        constant |= {"X": (("row", "term"), matrices.x), "offset": ("row", matrices.offset)}
        constant |= {f"{t}_index": ("row", g.codes) for g in matrices.groups for t in g.terms}
        coords["term"] = spec.design.terms
    if spec.total_weight > len(spec.kept):
        constant["weight"] = "row", spec.weights
    if spec.window is not None:
        constant["truncated_lower"] = "row", spec.window.lower
        constant["truncated_upper"] = "row", spec.window.upper
    by_row = {name: ("row", cells) for name, cells in observed.items()}
    return xr.Dataset(by_row, {"row": spec.kept}), xr.Dataset(constant, coords)


def _model_data(data: dict[str, Floats]) -> xr.Dataset:
    found = xr.Dataset()
    for name, value in data.items():
        coords = {f"{name}_dim_{k}": np.arange(size) + 1 for k, size in enumerate(np.shape(value))}
        found[name] = xr.DataArray(value, coords, list(coords))
    return found
