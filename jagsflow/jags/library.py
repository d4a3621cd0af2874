"""The JAGS library that the whole process shares: its modules, factories and errors."""

import ctypes
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from jagsflow.bugs.samplers import module_of
from jagsflow.core.errors import JagsflowError, ModelError, check_choice

BASE_MODULES = ("basemod", "bugs")

# JAGS's parser, modules and factories are shared by the whole process.
process_lock = threading.RLock()


class JagsError(ModelError):
    """An error in JAGS's own words."""


def jags_version() -> str:
    """The version of the JAGS library in use, such as '4.3.2'."""
    return bindings().Console.version()


def available_modules() -> list[str]:
    """The modules that can be loaded."""
    return sorted(path.stem for path in _modules_folder(bindings()).glob("*.so"))


def load_module(name: str) -> None:
    """Load a JAGS module for the whole process."""
    check_choice("JAGS module", name, available_modules())
    with process_lock:
        with_our_errors(_load, bindings(), name)


def unload_module(name: str) -> None:
    """Hide a module from new models. Its library stays in memory, so live models keep working."""
    if name in BASE_MODULES:
        raise ModelError(f"Every model needs {name}. Switch off one of its factories instead.")
    with process_lock:
        if name in call("listModules"):
            call("unloadModule", name)


def reload_module(name: str) -> None:
    """Load a module afresh: all its factories are active, and outrank those of other modules."""
    with process_lock:
        unload_module(name)
        load_module(name)


def factories(kind: str) -> dict[str, bool]:
    """Whether each 'sampler', 'monitor' or 'rng' factory is active, in order of priority."""
    return dict(call("listFactories", _factory_type(kind)))


def set_factory(name: str, kind: str, active: bool) -> None:
    """Switch a factory on or off for the whole process."""
    call("setFactoryActive", name, _factory_type(kind), active)


def call(function: str, *arguments: object) -> Any:
    """One of the console's functions that act on the whole process."""
    with process_lock:
        return with_our_errors(getattr(bindings().Console, function), *arguments)


@cache
def bindings() -> ModuleType:
    """pyjags's compiled console, with the base modules loaded."""
    # pyjags's __init__ imports ArviZ and matplotlib, which takes longer than most fits.
    # Its compiled console needs neither, so that is loaded alone.
    package = find_spec("pyjags")
    spec = package and PathFinder.find_spec("pyjags.console", package.submodule_search_locations)
    if spec is None or spec.loader is None:
        raise JagsflowError("pyjags is missing, or has no compiled console. Run: jagsflow doctor")
    with process_lock:
        if (jags := sys.modules.get(spec.name)) is None:
            jags = module_from_spec(spec)
            spec.loader.exec_module(jags)
        for name in BASE_MODULES:  # first, so that later modules outrank them as in rjags
            _load(jags, name)
    return jags


@cache
def _modules_folder(jags: ModuleType) -> Path:
    bundled = Path(str(jags.__file__)).with_name("jags_modules")
    if any(bundled.glob("*.so")):
        return bundled
    import pyjags  # built from source, against a JAGS that only pyjags knows how to find

    return Path(pyjags.get_modules_dir())


def _load(jags: ModuleType, name: str) -> None:
    if name not in jags.Console.listModules():
        ctypes.CDLL(str(_modules_folder(jags) / f"{name}.so"))
        jags.Console.loadModule(name)


def _factory_type(kind: str) -> object:
    kinds = ("sampler", "monitor", "rng")
    check_choice("factory type", kind, kinds)
    return getattr(bindings(), f"{kind.upper()}_FACTORY")


@contextmanager
def only_samplers_of(modules: Collection[str] | None, but: Collection[str] = ()) -> Iterator[None]:
    """A context in which just those modules' samplers and the base ones are on, `but` for some.

    The modules stay loaded afterwards. With None, nothing changes.
    """
    if modules is None:
        yield
        return
    before = factories("sampler")
    wanted = {*BASE_MODULES, *map(module_of, modules)}
    for module in modules:
        load_module(module_of(module))
    try:
        for name in factories("sampler"):
            set_factory(name, "sampler", module_of(name) in wanted and name not in but)
        yield
    finally:
        for name in factories("sampler"):
            set_factory(name, "sampler", before.get(name, False))


def with_our_errors(function: Callable[..., Any], *arguments: object) -> Any:
    """Call into pyjags. Its errors become a `JagsError`, which pickles."""
    try:
        return function(*arguments)
    except UnicodeDecodeError as error:  # JAGS quoted one byte of a character it cannot read
        message = error.object.decode(errors="replace")
    except bindings().JagsError as error:
        message = str(error)
    # Out here it has no context. Dask would pickle that too, and pyjags's error does not pickle.
    raise JagsError(message.strip())
