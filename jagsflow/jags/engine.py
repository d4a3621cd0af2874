"""One model in pyjags's console, with NaN for NA and jagsflow's errors."""

import sys
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from tempfile import NamedTemporaryFile
from typing import Any, Self

import numpy as np

from jagsflow.bugs.samplers import must_take_turns, samplers_off
from jagsflow.core.arrays import Floats, to_floats
from jagsflow.jags import library
from jagsflow.jags.library import JagsError, bindings, process_lock, with_our_errors

type Values = Mapping[str, Any]  # data or initial values, by name
type Modules = Collection[str] | None  # whose samplers to use. None leaves them as they are
type Monitors = Mapping[str, Sequence[str]]  # variables, by kind of monitor
type Tick = Callable[[int], object] | None  # is told the iterations of each chunk

_NA = -sys.float_info.max * (1 - 1e-15)  # JAGS's own code for a missing value
_CHUNK_SECONDS = 0.1  # between chances for Ctrl-C and the progress bar


class Engine:
    """One compiled model and its chains, which JAGS updates one after another.

    Data and initial values may hold NaN for NA. Data for names the model lacks are left out and
    listed in `unused`. With `modules`, only the samplers of those and of the base modules are
    used, whatever else the process has loaded or switched off, and none that is unsound for it.
    """

    def __init__(self, code: str, data: Values, chains: int = 1, modules: Modules = None) -> None:
        self.chains, self._code = chains, code
        self._modules, self._off = modules, samplers_off(code, modules or ())
        self._lock = threading.RLock()  # two threads in one console abort the process
        self._console = bindings().Console()
        self._chunk = 1
        self._update_lock = self._lock
        with process_lock, NamedTemporaryFile(suffix=".bug", buffering=0) as file:
            file.write(f"{code}\n".encode())
            self._call("checkModel", file.name)
            self.variables: list[str] = list(self._call("variableNames"))
            self.unused = [name for name in data if name not in self.variables]
            used = {name: data[name] for name in self.variables if name in data}
            self._call("compile", _to_jags(used), chains, True)

    @classmethod
    def started(cls, code: str, data: Values, modules: Modules, inits: Sequence[Values]) -> Self:
        """Compiled and initialized, with a chain for each of the `inits`."""
        engine = cls(code, data, len(inits), modules)
        engine.initialize(inits)
        return engine

    def initialize(self, inits: Sequence[Values]) -> None:
        """Set each chain's values and generator (`.RNG.name`, `.RNG.seed`), and choose samplers."""
        with process_lock, library.only_samplers_of(self._modules, self._off):
            for chain, given in enumerate(inits, start=1):
                values = dict(given)
                if generator := values.pop(".RNG.name", None):
                    self._call("setRNGname", generator, chain)
                self._call("setParameters", _to_jags(values), chain)
            self._call("initialize")
            state = self.state(0)
            free = {k: int(np.isfinite(v).sum()) for k, v in state.items() if k[0] != "."}
            if must_take_turns(self._code, self.samplers(), free):
                self._update_lock = process_lock

    def update(self, iterations: int, after_chunk: Tick = None) -> None:
        """Advance every chain, in chunks short enough for Ctrl-C. Chunks never change the draws."""
        while iterations > 0:
            step = min(self._chunk, iterations)
            with self._update_lock:
                began = time.perf_counter()
                self._call("update", step)
            pace = (time.perf_counter() - began) / step
            self._chunk = max(1, min(16 * self._chunk, int(_CHUNK_SECONDS / max(pace, 1e-9))))
            iterations -= step
            if after_chunk:
                after_chunk(step)

    def sample(
        self, names: Sequence[str], iterations: int, thin: int = 1, after_chunk: Tick = None
    ) -> dict[str, Floats]:
        """Update while monitoring whole variables. A trace has shape (*dims, draw, chain)."""
        return self.record({"trace": names}, iterations, thin, after_chunk)["trace"]

    def record(
        self, monitors: Monitors, iterations: int, thin: int = 1, after_chunk: Tick = None
    ) -> dict[str, dict[str, Floats]]:
        """`sample` with several kinds of monitor at once: names by kind in, values by kind out."""
        with self._lock:
            monitored = []
            try:
                for kind, names in monitors.items():
                    for name in names:
                        self._call("setMonitor", name, thin, kind)
                        monitored.append((name, kind))
                self.update(iterations, after_chunk)
                return {k: _from_jags(self._call("dumpMonitors", k, False)) for k in monitors}
            finally:
                # JAGS discards the model, monitors and all, when an update fails.
                for name, kind in monitored if self._console.nchain() else []:
                    self._call("clearMonitor", name, kind)

    @property
    def iteration(self) -> int:
        """The iterations so far, adaptation included."""
        return self._call("iter")

    @property
    def adapting(self) -> bool:
        """Whether any sampler is still tuning itself."""
        return self._call("isAdapting")

    def is_adapted(self) -> bool:
        """Whether every sampler passes JAGS's test of its tuning."""
        return self._call("checkAdaptation")

    def stop_adapting(self) -> None:
        """Fix the tuning for good. Only later draws are valid."""
        self._call("adaptOff")

    def state(self, chain: int) -> dict[str, Any]:
        """The unobserved nodes and generator of a chain (from 0), fit to be initial values."""
        return _from_jags(self._call("dumpState", bindings().DUMP_PARAMETERS, chain + 1))

    def data(self) -> dict[str, Floats]:
        """The observed and constant nodes, those of a data block included."""
        return _from_jags(self._call("dumpState", bindings().DUMP_DATA, 1))

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of every variable of an initialized model. A scalar's is (1,)."""
        values = self._call("dumpState", bindings().DUMP_ALL, 1)
        return {name: values[name].shape for name in self.variables if name in values}

    def samplers(self) -> list[list[str]]:
        """For each sampler, its name and then its nodes."""
        return self._call("dumpSamplers")

    def _call(self, method: str, *arguments: object) -> Any:
        with self._lock:
            return with_our_errors(getattr(self._console, method), *arguments)


def accepts(code: str, data: Values, modules: Modules, values: Values) -> bool:
    """Whether JAGS can start a chain of the model at these values."""
    try:
        Engine.started(code, data, modules, [values])
    except JagsError:
        return False
    return True


def _to_jags(values: Values) -> dict[str, Floats]:
    arrays = {name: np.atleast_1d(to_floats(name, value)) for name, value in values.items()}
    return {name: np.where(np.isnan(a), _NA, a) for name, a in arrays.items() if a.size}


def _from_jags(values: dict[str, Any]) -> dict[str, Any]:
    for value in values.values():
        if isinstance(value, np.ndarray):
            value[value == _NA] = np.nan
    return values
