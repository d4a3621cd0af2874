"""JAGS's modules and factories, which the whole process shares."""

from typing import Any

import pandas as pd

from jagsflow.bugs.samplers import module_of
from jagsflow.coda.arguments import whole_number
from jagsflow.core.errors import ModelError, suggest, warn
from jagsflow.jags import library
from jagsflow.own.modules import loaded_by_user


def load_module(name: str, quiet: bool = False) -> None:
    """Load a module. Models compiled from now on prefer its samplers."""
    if name in loaded_by_user:
        return
    library.reload_module(name)
    loaded_by_user.append(name)
    if not quiet:
        print(f"module {name} loaded")


def unload_module(name: str, quiet: bool = False) -> None:
    """Unload a module. Models that are already compiled keep working."""
    if name not in loaded_by_user:
        warn(f"Module {name} is not loaded.")
        return
    library.unload_module(name)
    loaded_by_user.remove(name)
    if not quiet:
        print(f"Module {name} unloaded")


def list_modules() -> list[str]:
    """The modules in use, in the order they were loaded."""
    return list(loaded_by_user)


def list_factories(type: str) -> pd.DataFrame:
    """The 'sampler', 'monitor' or 'rng' factories by priority, with `status` True if active."""
    return pd.DataFrame(_factories(type).items(), columns=["factory", "status"])


def set_factory(name: str, type: str, state: bool) -> None:
    """Switch a factory on or off for models compiled from now on."""
    _check_factory(name, type)
    library.set_factory(name, type, bool(state))


def parallel_seeds(factory: str, nchain: int) -> list[dict[str, Any]]:
    """`.RNG.name` and `.RNG.state` for each of `nchain` independent chains."""
    _check_factory(factory, "rng")
    return library.call("parallel_rngs", factory, whole_number("nchain", nchain))


def _factories(kind: str) -> dict[str, bool]:
    found = library.factories(kind)
    return {name: on for name, on in found.items() if module_of(name) in loaded_by_user}


def _check_factory(name: str, kind: str) -> None:
    if name not in (known := _factories(kind)):
        raise ModelError(
            f"No loaded module has the {kind} factory {name!r}. {suggest(name, known)} "
            "Other factories need load_module() first."
        )
