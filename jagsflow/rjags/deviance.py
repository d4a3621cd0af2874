"""Monitoring with a deviance that counts the censored rows, which JAGS's own leaves out."""

import re
from collections.abc import Mapping, Sequence

from jagsflow.bugs.distributions import CONSTRAINTS
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError
from jagsflow.own.density.likelihood import Deviance
from jagsflow.rjags.model import JagsModel
from jagsflow.rjags.modules import load_module

PENALTIES = ("pD", "popt")
DEVIANCE_MONITORS = ("deviance", "WAIC", *PENALTIES)


def record(
    model: JagsModel,
    variables: Mapping[str, Sequence[str]],
    n_iter: int,
    thin: int,
    progress_bar: str | None,
) -> dict[str, dict[str, Floats]]:
    """Run with monitors on whole variables, listed by kind. Any deviance among them is complete."""
    monitors = {(name, kind) for kind, names in variables.items() for name in names}
    derived = {(name, kind) for name, kind in monitors if name not in model._engine.variables}
    if not (deviance := completed_deviance(model) if derived else None):
        return model._record(variables, n_iter, thin, progress_bar)
    for name, kind in derived - {("deviance", "trace")}:
        raise ModelError(
            f"JAGS's {kind} monitor of {name} leaves out the censored rows. "
            "Use dic_samples, or a trace of deviance: both include them."
        )
    traced = sorted({*variables["trace"], *deviance.nodes})
    arrays = model._record({**variables, "trace": traced}, n_iter, thin, progress_bar)
    arrays["trace"]["deviance"] = deviance.total(arrays["trace"])[None]
    return arrays


def completed_deviance(model: JagsModel) -> Deviance | None:
    """Get ready to monitor the deviance. None if JAGS's own lacks nothing."""
    load_module("dic", quiet=True)
    if not re.search(rf"~\s*({'|'.join(CONSTRAINTS)})\b", model.model()):
        return None
    deviance = Deviance(model._own.known_factors())
    return deviance if deviance.differs_from_jags else None
