"""Bayesian analysis of censored data on JAGS."""

from importlib import import_module
from typing import Any

from jagsflow.core.errors import (
    ConvergenceWarning,
    DataError,
    JagsflowError,
    JagsflowWarning,
    ModelError,
)
from jagsflow.core.version import __version__ as __version__

# Imported on first use, so that `jagsflow --help` loads no numerical library.
_HOMES = {
    "Censored": "data.censored",
    "Fit": "fitted",
    "Program": "bugs.program",
    "build": "api",
    "compare": "api",
    "correlate": "api",
    "fit": "api",
    "fit_each": "batch.each",
    "incidence": "api",
    "load": "api",
    "mle": "api",
    "plot_incidence": "api",
    "read_data": "data.rdata.read",
    "read_table": "data.tables.read",
    "read_wqp": "data.wqp",
    "sample": "api",
    "webexpo": "model.priors",
}

__all__ = ["ConvergenceWarning", "DataError", "JagsflowError", "JagsflowWarning", "ModelError"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name == "rjags":
        return import_module("jagsflow.rjags")
    if name not in _HOMES:
        raise AttributeError(f"module 'jagsflow' has no attribute {name!r}")
    return getattr(import_module(f"jagsflow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
