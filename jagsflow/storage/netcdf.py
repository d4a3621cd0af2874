"""A fit as one NetCDF file: its ArviZ data, and a group with the rest as JSON and arrays."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from jagsflow.core.errors import DataError
from jagsflow.core.files import refuse_existing, replacing
from jagsflow.results.inference import Inference
from jagsflow.storage.idata import DERIVED
from jagsflow.storage.record import FORMAT, GROUP, packed, restore, unpacked


def save(fit: Inference, idata: xr.DataTree, path: Path, overwrite: bool) -> None:
    """Whatever a user has added to `idata` stays, but not the groups that can be derived."""
    if not overwrite and not _holds_a_fit(path):
        refuse_existing([path])
    (attrs, arrays), tree = packed(fit), idata.drop_nodes(DERIVED, errors="ignore")
    tree[GROUP] = xr.Dataset({"arrays": ("byte", arrays)}, attrs=attrs)
    # In memory, because HDF5 meets a full disk with a crash, as Python does a view in a traceback.
    content = bytes(tree.to_netcdf(engine="h5netcdf"))
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def load(path: Path) -> tuple[dict[str, Any], xr.DataTree]:
    """The fields of an `Inference`, and its ArviZ data."""
    _check_readable(path)
    try:
        with h5py.File(path) as probe:  # h5netcdf prints a traceback if it cannot read these
            probe.attrs.get("_nc3_strict")
        with xr.open_datatree(path, engine="h5netcdf", phony_dims="sort") as opened:
            kept, version = opened[GROUP], int(opened[GROUP].attrs["format"])
            if version <= FORMAT:
                tree = opened.load()
                saved = unpacked(kept.attrs["record"], np.asarray(kept["arrays"]))
                return restore(saved, version, tree["posterior"]), tree.drop_nodes(GROUP)
    except (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError) as error:
        raise DataError(
            f"{path} is not a whole jagsflow fit: it is cut short, damaged or of another kind. "
            "Copy it again from where Fit.save wrote it, or repeat the fit."
        ) from error
    raise DataError(f"{path} was saved by a later jagsflow (format {version}). Upgrade jagsflow.")


def _check_readable(path: Path) -> None:
    try:
        if (path / "fit.nc").is_file():
            raise DataError(f"{path} is a folder of results. Load its fit: {path / 'fit.nc'}.")
        if not path.is_file():
            raise DataError(f"There is no file {path}. Give the path of a fit written by Fit.save.")
        path.open("rb").close()
    except OSError as error:
        raise DataError(
            f"Cannot read {path}: {error.strerror}. Check the path, and that you may read the file "
            "and its folders."
        ) from error


def _holds_a_fit(path: Path) -> bool:
    try:
        with h5py.File(path) as file:
            return "format" in file[GROUP].attrs
    except (OSError, LookupError):
        return False
