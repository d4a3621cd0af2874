"""Draws with their labels, and their conversion to ArviZ data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, product
from typing import TYPE_CHECKING, Any

import numpy as np

from jagsflow.core.arrays import Floats

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class Variable:
    """Draws of shape (chain, draw, *dims), and the labels along each of the dims."""

    values: Floats
    coords: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    @classmethod
    def numbered(
        cls, name: str, values: Floats, labels: Sequence[Sequence[int]] | None = None
    ) -> "Variable":
        """A BUGS array, whose elements count from 1."""
        labels = labels or [range(1, size + 1) for size in values.shape[2:]]
        return cls(values, {f"{name}_dim_{axis}": list(ns) for axis, ns in enumerate(labels)})

    @property
    def pooled(self) -> Floats:
        """The chains end to end: (draw, *dims)."""
        return self.values.reshape(-1, *self.values.shape[2:])


type Posterior = dict[str, Variable]


def join(first: Posterior, then: Posterior) -> Posterior:
    """Each chain's draws, and then its later ones."""
    return {
        name: replace(later, values=np.concatenate([first[name].values, later.values], axis=1))
        for name, later in then.items()
    }


def elements(posterior: Posterior) -> tuple[list[str], Floats]:
    """Every scalar's name, such as `B[2,3]`, and the draws as (scalar, chain, draw).

    An array's cells that the model never defines are left out.
    """
    names, blocks = list[str](), []
    for name, variable in posterior.items():
        cells = product(*variable.coords.values())
        labels = [f"{name}[{','.join(map(str, cell))}]" if cell else name for cell in cells]
        draws = variable.values.reshape(*variable.values.shape[:2], -1).transpose(2, 0, 1)
        undefined = np.isnan(draws).all(axis=(1, 2))
        kept = ~undefined | undefined.all()
        names += compress(labels, kept)
        blocks.append(draws[kept])
    return names, np.ascontiguousarray(np.concatenate(blocks))


def to_datatree(posterior: Mapping[str, Variable | Floats]) -> "xr.DataTree":
    """ArviZ data with a posterior group. A bare array is (chain, draw, *dims)."""
    import xarray as xr

    arrays = {}
    for name, draws in posterior.items():
        variable = draws if isinstance(draws, Variable) else Variable.numbered(name, draws)
        chains, length = variable.values.shape[:2]
        coords = {"chain": np.arange(chains), "draw": np.arange(length), **variable.coords}
        arrays[name] = xr.DataArray(variable.values, coords=coords, dims=list(coords))
    attrs = {"inference_library": "jagsflow", "sample_dims": ["chain", "draw"]}
    return xr.DataTree.from_dict({"posterior": xr.Dataset(arrays, attrs=attrs)})
