"""The JAGS library that the whole process shares: its modules, factories and errors."""

import ctypes
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from jagsflow.bugs.samplers import module_of
from jagsflow.core.errors import JagsflowError, ModelError, check_choice, suggest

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
    return sorted(path.stem for path in _modules_folder().glob("*.so"))


def load_module(name: str) -> None:
    """Load a JAGS module for the whole process."""
    if name not in available_modules():
        raise ModelError(f"JAGS has no module {name!r}. {suggest(name, available_modules())}")
    with process_lock, jags_errors():
        _load(bindings(), name)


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
    with process_lock, jags_errors():
        return getattr(bindings().Console, function)(*arguments)


@cache
def bindings() -> ModuleType:
    """pyjags's compiled console, with the base modules loaded."""
    # pyjags's __init__ imports ArviZ and matplotlib, which takes longer than most fits.
    # Its compiled console needs neither, so that is loaded alone.
    spec = PathFinder.find_spec("pyjags.console", [str(_pyjags_folder())])
    if spec is None or spec.loader is None:
        raise JagsflowError("pyjags has no compiled console. Reinstall it, or run jagsflow doctor.")
    with process_lock:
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


@contextmanager
def jags_errors() -> Iterator[None]:
    """A context in which pyjags's errors become a `JagsError`, which pickles."""
    try:
        yield
    except UnicodeDecodeError as error:  # JAGS quoted one byte of a character it cannot read
        raise JagsError(error.object.decode(errors="replace").strip()) from None
    except bindings().JagsError as error:
        ours = JagsError(str(error).strip())
        try:
            raise ours
        finally:
            ours.__context__ = None  # Dask pickles that too, and pyjags's error does not pickle
