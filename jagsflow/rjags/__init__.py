"""rjags, coda, R2jags and jagsUI in snake_case, with R's arguments and defaults."""

from os import PathLike
from typing import Any

from jagsflow.coda.convergence import autocorr_diag, effective_size, gelman_diag, geweke_diag
from jagsflow.coda.mcmc import McmcList, as_matrix, mcmc_list, window
from jagsflow.coda.summaries import hpd_interval, summary
from jagsflow.data.rdata.read import read_data
from jagsflow.jags.library import jags_version
from jagsflow.rjags.dic import dic_samples, diffdic
from jagsflow.rjags.model import JagsModel, adapt, coef, jags_model, list_samplers, variable_names
from jagsflow.rjags.modules import (
    list_factories,
    list_modules,
    load_module,
    parallel_seeds,
    set_factory,
    unload_module,
)
from jagsflow.rjags.output import JagsFit
from jagsflow.rjags.r2jags import autojags, jags, update
from jagsflow.rjags.samples import coda_samples, jags_samples

__all__ = [
    "JagsFit",
    "JagsModel",
    "McmcList",
    "adapt",
    "as_matrix",
    "autocorr_diag",
    "autojags",
    "coda_samples",
    "coef",
    "dic_samples",
    "diffdic",
    "effective_size",
    "gelman_diag",
    "geweke_diag",
    "hpd_interval",
    "jags",
    "jags_model",
    "jags_samples",
    "jags_version",
    "list_factories",
    "list_modules",
    "list_samplers",
    "load_module",
    "mcmc_list",
    "parallel_seeds",
    "read_bugsdata",
    "read_jagsdata",
    "set_factory",
    "summary",
    "unload_module",
    "update",
    "variable_names",
    "window",
]


def read_jagsdata(file: str | PathLike[str]) -> Any:
    """Read an R dump, whose arrays fill by column."""
    return read_data(file, dialect="r")


def read_bugsdata(file: str | PathLike[str]) -> Any:
    """Read a BUGS `list(...)` file, whose arrays fill by row."""
    return read_data(file, dialect="bugs")
