"""A fit's record as JSON text and one array, because each variable in a file is slow to write."""

import json
from math import prod
from typing import Any

import numpy as np

from jagsflow.results.inference import Inference
from jagsflow.storage.record import FORMAT, Record, record

GROUP = "jagsflow"
_ARRAY = "$array"


def packed(fit: Inference) -> tuple[dict[str, Any], np.ndarray]:
    """The attributes of the file's `GROUP`, and the bytes of all the arrays."""
    arrays = bytearray()

    def set_aside(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value.item() if isinstance(value, np.generic) else str(value)
        place = {_ARRAY: len(arrays), "dtype": value.dtype.str, "shape": value.shape}
        arrays.extend(value.tobytes())
        return place

    text = json.dumps(record(fit), default=set_aside)
    return {"format": FORMAT, "record": text}, np.frombuffer(arrays, np.uint8)


def unpacked(text: str, arrays: np.ndarray) -> Record:
    """The record, from what `packed` gave."""

    def fetch(value: dict[str, Any]) -> Any:
        if value.keys() != {_ARRAY, "dtype", "shape"}:
            return value
        cells = np.frombuffer(arrays, value["dtype"], prod(value["shape"]), value[_ARRAY])
        return cells.reshape(value["shape"]).copy()

    return json.loads(text, object_hook=fetch)
