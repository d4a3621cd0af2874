"""Penalized deviance, and the difference between two models."""

from dataclasses import dataclass

import numpy as np

from jagsflow.coda.arguments import whole_number
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, suggest
from jagsflow.rjags.model import JagsModel
from jagsflow.rjags.penalty import CensoredPenalty

_PENALTIES = "pD", "popt"


@dataclass(frozen=True, eq=False)
class Dic:
    """The mean `deviance` and the `penalty` of each observed node. `a - b` is `diffdic(a, b)`."""

    deviance: Floats
    penalty: Floats
    type: str

    def __sub__(self, other: "Dic") -> "DiffDic":
        return diffdic(self, other)

    def __repr__(self) -> str:
        deviance, penalty = self.deviance.sum(), self.penalty.sum()
        return (
            f"Mean deviance:  {_digits(deviance)}\npenalty {_digits(penalty)}\n"
            f"Penalized deviance: {_digits(deviance + penalty)}"
        )


@dataclass(frozen=True, eq=False)
class DiffDic:
    """Differences in penalized deviance, node by node. A negative sum favours the first model."""

    values: Floats

    def __repr__(self) -> str:
        error = np.sqrt(self.values.size) * self.values.std(ddof=1)
        return f"Difference: {self.values.sum():.7g}\nSample standard error: {error:.7g}"


def dic_samples(
    model: JagsModel,
    n_iter: int,
    thin: int = 1,
    type: str = "pD",
    progress_bar: str | None = "text",
) -> Dic:
    """The DIC (`type="pD"`) or the penalized expected deviance (`"popt"`) of Plummer (2008).

    Rows censored with `dinterval` are included, after the measured ones.
    """
    if type not in _PENALTIES:
        raise ModelError(f"There is no penalty {type!r}. {suggest(str(type), _PENALTIES)}")
    if model.nchain() < 2:
        raise ModelError("dic_samples needs at least two chains. Set n_chains in jags_model.")
    n_iter, thin = whole_number("n_iter", n_iter), whole_number("thin", thin)
    if model._completed_deviance():
        penalty = CensoredPenalty(model._own.known_factors())
        traces = model._record({"trace": penalty.nodes}, n_iter, thin, progress_bar)["trace"]
        return Dic(*penalty.means(traces, type), type)
    means = model._record({"mean": ["deviance", type]}, n_iter, thin, progress_bar)["mean"]
    return Dic(means["deviance"], means[type], type)


def diffdic(dic1: Dic, dic2: Dic) -> DiffDic:
    """Compare two models of the same observations."""
    if dic1.type != dic2.type or dic1.deviance.shape != dic2.deviance.shape:
        raise ModelError(
            "Both models need the same penalty type and the same observed nodes, but these have "
            f"{dic1.type} for {dic1.deviance.size:,} and {dic2.type} for {dic2.deviance.size:,}."
        )
    return DiffDic(dic1.deviance + dic1.penalty - dic2.deviance - dic2.penalty)


def _digits(value: float) -> str:
    """Four significant digits, but never fewer than the whole part has."""
    return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
