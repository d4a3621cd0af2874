"""What the runner takes, and what rjags can: BUGS code with its data, starts and monitors."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jagsflow.bugs.samplers import module_of, samplers_off
from jagsflow.core.arrays import Floats
from jagsflow.core.chains import Posterior
from jagsflow.core.files import refuse_existing, write_text

type State = dict[str, Any]
type Start = Callable[[int, np.random.Generator], State]
_SCRIPT = """\
# Run from this folder: Rscript run.R
library(rjags)
{modules}read <- function(file) {{
  values <- new.env()
  sys.source(file, values)
  as.list(values, all.names = TRUE)
}}
inits <- lapply(sprintf("inits%d.R", 1:{chains}), read)
model <- jags.model("model.bug", read("data.R"), inits, n.chains = {chains}, n.adapt = 0)
invisible(adapt(model, {adapt}, end.adaptation = TRUE))
update(model, 1000)
samples <- coda.samples(model, c({monitor}), n.iter = 5000)
print(summary(samples))
"""


def in_turn(starts: Sequence[State], chain: int, rng: np.random.Generator) -> State:
    """A `Start`, once it is given the initial values that the chains take in turn."""
    return starts[chain % len(starts)]


def nodes_of(state: Mapping[str, Any]) -> State:
    """A chain's values, without its random number generator."""
    return {name: value for name, value in state.items() if not name.startswith(".RNG.")}


class Pointwise(NamedTuple):
    """A log-likelihood for each row and draw. Equal rows are worked out once, a block at a time."""

    labels: Sequence[Any]  # of the rows
    distinct: np.ndarray  # for each row, its place among the rows of all blocks
    blocks: Iterator[Floats]  # (distinct row, draw), with the chains end to end


class Region(NamedTuple):
    """A `share` of the posterior has the monitored `element` between `low` and `high`.

    It is known without the chains, which have not converged until they have been there.
    """

    element: str
    low: float
    high: float
    share: float


class Source:
    """The model that a program was written from: a formula's, or a user's own. It must pickle."""

    size: int | None = None  # the numbers in one draw, if that is known before sampling
    poor_efficiency = 0.0  # a pilot's effective draws for each draw, under which to try `retuned`
    work = 1.0  # of an iteration, if that is counted: about so many normal CDFs
    is_ours = False  # whether jagsflow wrote the model, and so chose every initial value

    @property
    def nodes(self) -> Sequence[str]:
        """The variables for JAGS to monitor."""
        raise NotImplementedError

    def collect(self, traces: Mapping[str, Floats]) -> Posterior:
        """The traces of `nodes`, shaped (*dims, draw, chain), under the user's names."""
        raise NotImplementedError

    def log_likelihood(self, posterior: Posterior, states: Sequence[State]) -> Pointwise:
        """A censored row counts by its probability. `states` are the chains' last ones."""
        raise NotImplementedError

    def log_prior(self, posterior: Posterior, states: Sequence[State]) -> dict[str, Floats]:
        """For each parameter with a prior of its own, its log density: (chain, draw)."""
        raise NotImplementedError

    def has_parameters(self, posterior: Posterior) -> bool:
        """Whether it holds every node that the likelihood and the prior read."""
        return True

    def with_parameters(self, posterior: Posterior, states: Sequence[State]) -> Posterior:
        """The same draws if they hold those nodes, and otherwise as many new ones that do."""
        return posterior

    def explained(self) -> AbstractContextManager[None]:
        """A context in which JAGS's errors gain their cause and remedy."""
        return nullcontext()

    def retuned(self, pilot: Posterior) -> "Program | None":
        """Another program for the same posterior, which the pilot's draws suggest is faster."""
        return None


@dataclass(frozen=True, eq=False)
class Program:
    """A BUGS model ready to run: its `code`, its `data` (NaN is NA) and the nodes to `monitor`.

    `notes` says how the data were read, and `form` how the model is written. `adapt` and `burnin`
    are the iterations of each that it needs by default. Its chains must visit the `regions`.
    """

    code: str
    data: dict[str, Any]
    monitor: tuple[str, ...]
    start: Start = field(repr=False)  # (chain from 0, generator) -> initial values; must pickle
    source: Source = field(repr=False)
    notes: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    form: str | None = None
    adapt: int = 500
    burnin: int = 500
    regions: tuple[Region, ...] = ()
    pilot: Any = field(default=None, repr=False)  # a `Sampler` that the next run may carry on

    @property
    def spec(self) -> Any:
        """The `Specification` of a program built from a formula, or None."""
        return getattr(self.source, "spec", None)

    def inits(self, chains: int = 4, seed: int | None = None) -> list[State]:
        """Valid, dispersed initial values: one dict a chain, with NaN on observed cells."""
        generators = np.random.default_rng(seed).spawn(chains)
        return [self.start(chain, generator) for chain, generator in enumerate(generators)]

    def seeded_inits(self, chains: int = 4, seed: int | None = None) -> list[State]:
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
        script = _rjags_script(self.code, self.modules, self.monitor, chains, self.adapt)
        texts = {"model.bug": self.code, "data.R": r_dump(self.data), "run.R": script}
        for chain, values in enumerate(self.seeded_inits(chains, seed), start=1):
            texts[f"inits{chain}.R"] = r_dump(values)
        if not overwrite:
            refuse_existing(Path(folder, name) for name in texts)
        for name, text in texts.items():
            write_text(Path(folder, name), text)
        return Path(folder)

    def __repr__(self) -> str:
        return self.code


def _rjags_script(
    code: str, modules: Sequence[str], monitor: Sequence[str], chains: int, adapt: int
) -> str:
    """R code that runs the exported files, with the same modules and samplers."""
    loaded = dict.fromkeys(map(module_of, modules))
    lines = [f"load.module({json.dumps(name)})\n" for name in loaded]
    lines += [f'set.factory("{name}", "sampler", FALSE)\n' for name in samplers_off(code, modules)]
    names = ", ".join(map(json.dumps, monitor))
    return _SCRIPT.format(modules="".join(lines), chains=chains, adapt=adapt, monitor=names)


def r_dump(values: Mapping[str, Any]) -> str:
    """R's dump format, in the dialect that JAGS reads too."""
    return "".join(f"{json.dumps(name)} <- {_literal(value)}\n" for name, value in values.items())


def _literal(value: Any) -> str:
    if isinstance(value, str):
        return json.dumps(value)
    array = np.asarray(value, dtype=float)
    cells = ", ".join(_number(cell) for cell in array.ravel(order="F").tolist())
    if array.ndim > 1:
        return f"structure(c({cells}), .Dim = c({', '.join(map(str, array.shape))}))"
    return f"c({cells})" if array.ndim else cells


def _number(value: float) -> str:
    text = repr(value).removesuffix(".0")
    return {"nan": "NA", "inf": "Inf", "-inf": "-Inf"}.get(text, text)
