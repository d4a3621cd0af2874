"""What the writer hands to the runner."""

from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jagsflow.bugs.rfiles import write_for_rjags

if TYPE_CHECKING:
    from jagsflow.spec.specification import Specification

type Start = Callable[[int, np.random.Generator], dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Program:
    """A BUGS model ready to run: its `code`, its `data` (NaN is NA) and the nodes to `monitor`.

    `notes` says how the data were read. A program built from a formula also has its `spec`.
    """

    code: str
    data: dict[str, Any]
    monitor: tuple[str, ...]
    start: Start = field(repr=False)  # (chain from 0, generator) -> initial values; must pickle
    notes: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    form: str | None = None
    spec: "Specification | None" = None

    def inits(self, chains: int = 4, seed: int | None = None) -> list[dict[str, Any]]:
        """Valid, dispersed initial values: one dict a chain, with NaN on observed cells."""
        generators = np.random.default_rng(seed).spawn(chains)
        return [self.start(chain, generator) for chain, generator in enumerate(generators)]

    def seeded_inits(self, chains: int = 4, seed: int | None = None) -> list[dict[str, Any]]:
        """`inits`, with a JAGS generator and a seed of its own for each chain that lacks them."""
        seeds = np.random.SeedSequence(seed).generate_state(chains) >> 1
        generator = {".RNG.name": "base::Mersenne-Twister"}
        return [
            generator | ({} if ".RNG.state" in values else {".RNG.seed": int(chain_seed)}) | values
            for values, chain_seed in zip(self.inits(chains, seed), seeds, strict=True)
        ]

    def write(
        self,
        folder: str | PathLike[str],
        chains: int = 4,
        seed: int | None = None,
        overwrite: bool = False,
    ) -> Path:
        """Write model.bug, data.R, inits1.R, ... and run.R, which runs them in rjags."""
        return write_for_rjags(self, self.seeded_inits(chains, seed), Path(folder), overwrite)

    def __repr__(self) -> str:
        return self.code
