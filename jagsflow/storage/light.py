"""The NetCDF file of a batch's fit: the posterior and the record, from which the rest is rebuilt.

NetCDF-4 is HDF5 with dimension scales. Through xarray, writing takes longer than a small fit.
"""

from io import BytesIO
from typing import Any

import h5py
import numpy as np

from jagsflow.results.inference import Inference
from jagsflow.storage.record import GROUP, packed

_NO_COORDINATE = "This is a netCDF dimension but not a netCDF variable."  # the format's own words


def light_bytes(fit: Inference) -> bytes:
    """The file's content, which `jagsflow.load` and ArviZ open."""
    attrs, arrays = packed(fit)
    with h5py.File(content := BytesIO(), "w", libver="v108") as file:
        posterior, scales = file.create_group("posterior", track_order=True), dict[str, Any]()
        posterior.attrs.update(inference_library="jagsflow", sample_dims=["chain", "draw"])
        for name, variable in fit.run.posterior.items():
            chains, draws = map(np.arange, variable.values.shape[:2])
            coords = {"chain": chains, "draw": draws, **variable.coords}
            values = posterior.create_dataset(name, data=variable.values)
            for axis, (dimension, labels) in zip(values.dims, coords.items(), strict=True):
                if dimension not in scales:
                    scales[dimension] = posterior.create_dataset(dimension, data=labels)
                    scales[dimension].make_scale(dimension)
                axis.attach_scale(scales[dimension])
        group = file.create_group(GROUP)
        group.attrs.update(attrs)
        size = group.create_dataset("byte", arrays.shape, "f4")
        size.make_scale(f"{_NO_COORDINATE}{len(arrays):10}")
        group.create_dataset("arrays", data=arrays).dims[0].attach_scale(size)
    return content.getvalue()
