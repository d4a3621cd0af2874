"""The one door to JAGS: pyjags's compiled console, with NaN for NA and jagsflow's errors."""

import ctypes
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import numpy as np

from jagsflow.data.arrays import Floats, to_floats
from jagsflow.errors import JagsflowError, ModelError, suggest

BASE_MODULES = ("basemod", "bugs")
_NA = -sys.float_info.max * (1 - 1e-15)
_CHUNK_SECONDS = 0.1

# JAGS's parser, modules and factories are shared by the whole process.
_process_lock = threading.RLock()


class JagsError(ModelError):
    """An error in JAGS's own words."""


class Engine:
    """One compiled model and its chains, which JAGS updates one after another.

    Data and initial values may hold NaN for NA. Data for names the model lacks are left out and
    listed in `unused`. With `modules`, only the samplers of those and of the base modules are
    used, whatever else the process has loaded or switched off.
    """

    def __init__(
        self,
        code: str,
        data: Mapping[str, Any],
        chains: int = 1,
        modules: Collection[str] | None = None,
    ) -> None:
        self.chains = chains
        self._modules = modules
        self._lock = threading.RLock()  # two threads in one console abort the process
        self._console = _jags().Console()
        self._chunk = 1
        self._update_lock = self._lock
        with _process_lock, TemporaryDirectory() as folder:
            path = Path(folder, "model.bug")
            path.write_text(code + "\n", encoding="utf-8")
            self._call("checkModel", str(path))
            self.variables: list[str] = list(self._call("variableNames"))
            self.unused = [name for name in data if name not in self.variables]
            used = {name: data[name] for name in self.variables if name in data}
            self._call("compile", _to_jags(used), chains, True)

    def initialize(self, inits: Sequence[Mapping[str, Any]]) -> None:
        """Set each chain's values and generator (`.RNG.name`, `.RNG.seed`), and choose samplers."""
        with _process_lock, _only_samplers_of(self._modules):
            for chain, given in enumerate(inits, start=1):
                values = dict(given)
                if generator := values.pop(".RNG.name", None):
                    self._call("setRNGname", generator, chain)
                self._call("setParameters", _to_jags(values), chain)
            self._call("initialize")
            if any(on and name.startswith("glm::") for name, on in factories("sampler").items()):
                self._update_lock = _process_lock  # all glm samplers share one workspace

    def update(self, iterations: int, after_chunk: Callable[[int], object] | None = None) -> None:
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
        self,
        names: Sequence[str],
        iterations: int,
        thin: int = 1,
        kind: str = "trace",
        after_chunk: Callable[[int], object] | None = None,
    ) -> dict[str, Floats]:
        """Update while monitoring whole variables. A trace has shape (*dims, draw, chain)."""
        return self.record({kind: names}, iterations, thin, after_chunk)[kind]

    def record(
        self,
        monitors: Mapping[str, Sequence[str]],
        iterations: int,
        thin: int = 1,
        after_chunk: Callable[[int], object] | None = None,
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
        return self._call("iter")

    @property
    def adapting(self) -> bool:
        return self._call("isAdapting")

    def is_adapted(self) -> bool:
        return self._call("checkAdaptation")

    def stop_adapting(self) -> None:
        self._call("adaptOff")

    def state(self, chain: int) -> dict[str, Any]:
        """The unobserved nodes and generator of a chain (from 0), fit to be initial values."""
        return _from_jags(self._call("dumpState", _jags().DUMP_PARAMETERS, chain + 1))

    def data(self) -> dict[str, Floats]:
        """The observed and constant nodes, those of a data block included."""
        return _from_jags(self._call("dumpState", _jags().DUMP_DATA, 1))

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of every variable of an initialized model. A scalar's is (1,)."""
        values = self._call("dumpState", _jags().DUMP_ALL, 1)
        return {name: values[name].shape for name in self.variables if name in values}

    def samplers(self) -> list[list[str]]:
        """For each sampler, its name and then its nodes."""
        return self._call("dumpSamplers")

    def _call(self, method: str, *arguments: object) -> Any:
        with self._lock, _jags_errors():
            return getattr(self._console, method)(*arguments)


def jags_version() -> str:
    return _jags().Console.version()


def available_modules() -> list[str]:
    return sorted(path.stem for path in _modules_folder().glob("*.so"))


def loaded_modules() -> list[str]:
    return _jags().Console.listModules()


def load_module(name: str) -> None:
    """Load a JAGS module for the whole process."""
    if name not in available_modules():
        raise ModelError(f"JAGS has no module {name!r}. {suggest(name, available_modules())}")
    with _process_lock, _jags_errors():
        _load(_jags(), name)


def unload_module(name: str) -> None:
    """Hide a module from new models. Its library stays in memory, so live models keep working."""
    if name in BASE_MODULES:
        raise ModelError(f"Every model needs {name}. Switch off one of its factories instead.")
    with _process_lock, _jags_errors():
        if name in loaded_modules():
            _jags().Console.unloadModule(name)


def reload_module(name: str) -> None:
    """Load a module afresh: all its factories are active, and outrank those of other modules."""
    with _process_lock:
        unload_module(name)
        load_module(name)


def factories(kind: str) -> dict[str, bool]:
    """Whether each 'sampler', 'monitor' or 'rng' factory is active, in order of priority."""
    return dict(_jags().Console.listFactories(_factory_type(kind)))


def set_factory(name: str, kind: str, active: bool) -> None:
    with _process_lock, _jags_errors():
        _jags().Console.setFactoryActive(name, _factory_type(kind), active)


def parallel_generators(factory: str, chains: int) -> list[dict[str, Any]]:
    """Independent `.RNG.name` and `.RNG.state` values from one of JAGS's factories."""
    with _process_lock, _jags_errors():
        return _jags().Console.parallel_rngs(factory, chains)


@cache
def _jags() -> ModuleType:
    # pyjags's __init__ imports ArviZ and matplotlib, which takes longer than most fits.
    # Its compiled console needs neither, so that is loaded alone.
    spec = PathFinder.find_spec("pyjags.console", [str(_pyjags_folder())])
    if spec is None or spec.loader is None:
        raise JagsflowError("pyjags has no compiled console. Reinstall it, or run jagsflow doctor.")
    with _process_lock:
        if (jags := sys.modules.get(spec.name)) is None:
            jags = module_from_spec(spec)
            spec.loader.exec_module(jags)
        for name in BASE_MODULES:  # first, so that later modules outrank them as in rjags
            _load(jags, name)
    return jags


def _pyjags_folder() -> Path:
    spec = find_spec("pyjags")
    if spec is None or spec.origin is None:
        raise JagsflowError("pyjags is not installed. Run: pip install pyjags")
    return Path(spec.origin).parent


@cache
def _modules_folder() -> Path:
    bundled = _pyjags_folder() / "jags_modules"
    if any(bundled.glob("*.so")):
        return bundled
    import pyjags  # built from source, against a JAGS that only pyjags knows how to find

    return Path(pyjags.get_modules_dir())


def _load(jags: ModuleType, name: str) -> None:
    if name not in jags.Console.listModules():
        ctypes.CDLL(str(_modules_folder() / f"{name}.so"))
        jags.Console.loadModule(name)


def _factory_type(kind: str) -> object:
    kinds = ("sampler", "monitor", "rng")
    if kind not in kinds:
        raise ModelError(f"There is no factory type {kind!r}. {suggest(kind, kinds)}")
    return getattr(_jags(), f"{kind.upper()}_FACTORY")


@contextmanager
def _only_samplers_of(modules: Collection[str] | None) -> Iterator[None]:
    if modules is None:
        yield
        return
    before = factories("sampler")
    for module in modules:
        load_module(module)
    for name in factories("sampler"):
        set_factory(name, "sampler", name.partition("::")[0] in {"base", "bugs", *modules})
    try:
        yield
    finally:
        for name in factories("sampler"):
            set_factory(name, "sampler", before.get(name, False))


@contextmanager
def _jags_errors() -> Iterator[None]:
    try:
        yield
    except _jags().JagsError as error:
        raise JagsError(str(error).strip()) from None
    except UnicodeDecodeError as error:  # JAGS quoted one byte of a character it cannot read
        raise JagsError(error.object.decode(errors="replace").strip()) from None


def _to_jags(values: Mapping[str, Any]) -> dict[str, Floats]:
    arrays = {name: np.atleast_1d(to_floats(name, value)) for name, value in values.items()}
    return {name: np.where(np.isnan(a), _NA, a) for name, a in arrays.items() if a.size}


def _from_jags(values: dict[str, Any]) -> dict[str, Any]:
    for value in values.values():
        if isinstance(value, np.ndarray):
            value[value == _NA] = np.nan
    return values
