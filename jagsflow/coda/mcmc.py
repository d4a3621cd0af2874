"""coda's `mcmc.list`: chains of flat, named columns with iteration numbers."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jagsflow.coda.arguments import strings, whole_number
from jagsflow.core.arrays import Floats, to_floats
from jagsflow.core.chains import Posterior, Variable, elements, to_datatree
from jagsflow.core.errors import DataError, ModelError, count, listing, suggest, warn

if TYPE_CHECKING:
    import xarray as xr

_ELEMENT = re.compile(r"(.+)\[(\d+(?:,\d+)*)\]")


@dataclass(frozen=True, eq=False)
class McmcList:
    """Draws of shape (chain, draw, column), from iteration `start` in steps of `thin`.

    `samples[0]` is the first chain as a DataFrame. `samples["mu"]`, `samples[["a", "b[1]"]]` and
    R's `samples[:, "mu"]` keep some columns of every chain, as do positions from 0, such as
    `samples[:, 0:2]`.
    """

    values: Floats
    varnames: list[str]
    start: int = 1
    thin: int = 1

    @property
    def nchain(self) -> int:
        """The number of chains."""
        return self.values.shape[0]

    @property
    def niter(self) -> int:
        """The draws in each chain."""
        return self.values.shape[1]

    @property
    def end(self) -> int:
        """The number of the last iteration kept."""
        return self.iterations[-1]

    @property
    def iterations(self) -> range:
        """The numbers of the iterations kept."""
        return range(self.start, self.start + self.niter * self.thin, self.thin)

    def to_idata(self) -> "xr.DataTree":
        """ArviZ data, with the columns put back into arrays whose elements count from 1."""
        arrays: dict[str, dict[tuple[int, ...], Floats]] = {}
        for label, draws in zip(self.varnames, np.moveaxis(self.values, 2, 0), strict=True):
            name, cell = label, tuple[int, ...]()
            if (element := _ELEMENT.fullmatch(label)) and element[1] not in self.varnames:
                name, cell = element[1], tuple(map(int, element[2].split(",")))
            arrays.setdefault(name, {})[cell] = draws
        return to_datatree({name: _assemble(name, cells) for name, cells in arrays.items()})

    def __len__(self) -> int:
        return self.nchain

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return (self[chain] for chain in range(self.nchain))

    def __getitem__(self, key: Any) -> Any:
        match key:
            case int() | np.integer():
                index = pd.RangeIndex.from_range(self.iterations, name="iteration")
                return pd.DataFrame(self.values[key], index, self.varnames, copy=True)
            case slice():
                return replace(self, values=self.values[key])
            case (slice(start=None, stop=None, step=None), chosen):
                return self[self._names_at(chosen)]
        names = strings("The columns", key)
        places = {name: place for place, name in enumerate(self.varnames)}
        if unknown := [name for name in names if name not in places]:
            raise ModelError(f"No column is {unknown[0]!r}. {suggest(unknown[0], self.varnames)}")
        columns = [places[name] for name in names]
        return replace(self, values=self.values[:, :, columns], varnames=names)

    def _names_at(self, chosen: Any) -> Any:
        """Positions, a slice or a mask as column names. Anything else is left as it is."""
        if not isinstance(chosen, slice) and np.asarray(chosen).dtype.kind not in "iub":
            return chosen
        try:
            names = np.ravel(np.array(self.varnames)[chosen]).tolist()
        except (IndexError, TypeError):
            names = []
        if not names:
            raise ModelError(
                f"{chosen!r} does not select from the {count(len(self.varnames), 'column')}. "
                f"Give names, or positions from 0 to {len(self.varnames) - 1}."
            )
        return names

    def __repr__(self) -> str:
        return (
            f"McmcList: {count(self.nchain, 'chain')} of {count(self.niter, 'draw')} "
            f"(iterations {self.start}:{self.end}, thin {self.thin}) of {listing(self.varnames)}"
        )


type Draws = McmcList | pd.DataFrame | pd.Series | Iterable[pd.DataFrame | pd.Series]


def mcmc_list(x: Draws, *more: pd.DataFrame | pd.Series) -> McmcList:
    """Chains from tables, listed or as arguments. An index named 'iteration' numbers the draws."""
    x = [x, *more] if more else x
    if isinstance(x, McmcList):
        return x
    chains = list(x) if isinstance(x, Iterable) and not is_one_chain(x) else [x]
    if not chains or not all(map(is_one_chain, chains)):
        raise DataError("Pass what coda_samples returns, or a DataFrame of draws for each chain.")
    tables = [pd.DataFrame(chain) for chain in chains]
    first = tables[0]
    if first.empty or any(len(t) != len(first) or list(t) != list(first) for t in tables):
        raise DataError("Every chain needs the same columns and the same number of draws, not 0.")
    values = np.stack([to_floats("The chain", table) for table in tables])
    numbers = first.index if first.index.name == "iteration" else np.arange(1, len(first) + 1)
    steps = np.unique(np.diff(numbers)).tolist() or [1]
    if len(steps) > 1 or steps[0] < 1:
        raise DataError("The iterations must rise in equal steps. Use window() to select draws.")
    return McmcList(values, [str(name) for name in first], int(numbers[0]), int(steps[0]))


def from_posterior(posterior: Posterior, start: int = 1, thin: int = 1) -> McmcList:
    """A fit's draws as coda's chains, the first of them numbered `start`."""
    chains, defined = from_variables(posterior.items(), start, thin), set(elements(posterior)[0])
    return chains[[name for name in chains.varnames if name in defined]]


def from_variables(variables: Iterable[tuple[str, Variable]], start: int, thin: int) -> McmcList:
    """A column for each element of the named variables. As in R, the first index runs fastest."""
    columns, blocks = list[str](), []
    for name, variable in variables:
        cells = product(*reversed([*variable.coords.values()]))
        columns += [f"{name}[{','.join(map(str, cell[::-1]))}]" if cell else name for cell in cells]
        blocks.append(variable.values.reshape(*variable.values.shape[:2], -1, order="F"))
    return McmcList(np.dstack(blocks), columns, start, thin)


def is_one_chain(x: object) -> bool:
    """Whether it is a single table of draws, and not a list of them."""
    return isinstance(x, pd.DataFrame | pd.Series)


def window(
    x: Draws, start: float | None = None, end: float | None = None, thin: int | None = None
) -> McmcList:
    """The draws from iteration `start` to `end`. `thin` counts iterations, not draws."""
    x = mcmc_list(x)
    thin = x.thin if thin is None else whole_number("thin", thin)
    if thin % x.thin:
        warn(f"Thin value not changed: {thin} is not a multiple of {x.thin}.")
        thin = x.thin
    start, end = x.start if start is None else start, x.end if end is None else end
    if start < x.start or end > x.end:
        warn(f"The window is cut to the iterations that were kept, {x.start} to {x.end}.")
    first = math.ceil((max(start, x.start) - x.start) / x.thin)
    last = math.floor((min(end, x.end) - x.start) / x.thin)
    if first > last:
        raise ModelError(
            f"No draw lies between iterations {start} and {end}. Choose from {x.start} to {x.end}."
        )
    kept = x.values[:, first : last + 1 : thin // x.thin]
    return McmcList(kept, x.varnames, x.iterations[first], thin)


def as_matrix(x: Draws, iters: bool = False, chains: bool = False) -> pd.DataFrame:
    """The chains end to end, optionally with the columns CHAIN (from 1) and ITER."""
    x = mcmc_list(x)
    table = pd.DataFrame(np.concatenate(x.values), columns=x.varnames)
    if iters:
        table.insert(0, "ITER", np.tile(x.iterations, x.nchain))
    if chains:
        table.insert(0, "CHAIN", np.repeat(np.arange(1, x.nchain + 1), x.niter))
    return table


def _assemble(name: str, cells: dict[tuple[int, ...], Floats]) -> Variable:
    labels = [sorted(set(axis)) for axis in zip(*cells, strict=True)]
    absent = np.full_like(next(iter(cells.values())), np.nan, dtype=float)
    values = np.dstack([cells.get(cell, absent) for cell in product(*labels)])
    return Variable.numbered(name, values.reshape(*absent.shape, *map(len, labels)), labels)
