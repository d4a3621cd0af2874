"""Monitoring with a deviance that counts the censored rows, which JAGS's own leaves out."""

from collections.abc import Mapping, Sequence

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError
from jagsflow.own.model import censored_deviance
from jagsflow.own.reading.deviance import CensoredDeviance
from jagsflow.own.reading.syntax import parse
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
    derived = {
        (name, kind)
        for kind, names in variables.items()
        for name in names
        if name not in model._engine.variables
    }
    censored = left_out(model) if derived else None
    if censored is None:
        return model._record(variables, n_iter, thin, progress_bar)
    for name, kind in derived - {("deviance", "trace")}:
        raise ModelError(
            f"JAGS's {kind} monitor of {name} leaves out the censored rows. "
            "Use dic_samples, or a trace of deviance: both include them."
        )
    traced = sorted({*variables["trace"], *censored.nodes})
    arrays = model._record({**variables, "trace": traced}, n_iter, thin, progress_bar)
    arrays["trace"]["deviance"] += censored.total(arrays["trace"])
    return arrays


def left_out(model: JagsModel) -> CensoredDeviance | None:
    """Get ready to monitor the deviance, and find what it will lack."""
    if "dinterval" in model.model() and parse(model.model()) is None:
        raise ModelError(
            "JAGS's deviance leaves out rows censored with dinterval, and they cannot be added "
            "because the model's text could not be analysed. Write those rows with dbern instead."
        )
    load_module("dic", quiet=True)
    return censored_deviance(model.model(), model._data)
