"""How well a model predicts, from its pointwise log-likelihood: LOO and DIC."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from jagsflow.checks.psis import leave_one_out
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError, ModelError, count, name_rows
from jagsflow.core.notes import Caution
from jagsflow.model.specification import Specification
from jagsflow.posterior.inference import Inference

if TYPE_CHECKING:
    from arviz_stats.utils import ELPDDataLOO

_FEWEST_DRAWS = 100


@dataclass(frozen=True, eq=False)
class Scores:
    """For each row."""

    labels: Any
    elpd: Floats
    pareto_k: Floats
    penalty: Floats
    draws: int

    @classmethod
    def of(cls, fit: Inference) -> Self:
        run = fit.run
        if (draws := run.settings.chains * (run.settings.draws or 0)) < _FEWEST_DRAWS:
            raise ModelError(
                f"loo needs at least {_FEWEST_DRAWS} draws. Sample more with extend()."
            )
        labels, distinct, blocks = fit.program.source.log_likelihood(run.posterior, run.states)
        efficiency = min(1.0, float(np.nanmean(run.diagnostics.ess_bulk)) / draws)
        elpd, k, penalty = np.vstack([leave_one_out(each, efficiency) for each in blocks])[
            distinct
        ].T
        return cls(labels, elpd, k, penalty, draws)

    @property
    def good_k(self) -> float:
        return min(1 - 1 / np.log10(self.draws), 0.7)

    def cautions(self, name: str) -> list[Caution]:
        if not len(shaky := np.flatnonzero(self.pareto_k > self.good_k)):
            return []
        rows = name_rows(dict.fromkeys(self.labels[k] for k in shaky))
        text = (
            f"The {name} fit leans so hard on {rows} "
            f"that its leave-one-out score is unreliable (Pareto k above {self.good_k:.2f}), and "
            "likely too good. Check those values, or try a family with a heavier tail."
        )
        return [Caution(text, "pareto")]

    def for_arviz(self, rows: Any) -> "ELPDDataLOO":
        """ArviZ's result, without its rows x draws weights."""
        import xarray as xr
        from arviz_stats.utils import ELPDDataLOO

        size = len(self.elpd)
        return ELPDDataLOO(
            elpd=float(self.elpd.sum()),
            se=float(np.sqrt(size * self.elpd.var(ddof=min(1, size - 1)))),
            p=float(self.penalty.sum()),
            n_samples=self.draws,
            n_data_points=size,
            scale="log",
            warning=bool((self.pareto_k > self.good_k).any()),
            good_k=self.good_k,
            elpd_i=xr.DataArray(self.elpd, {"row": rows}, name="elpd_i"),
            pareto_k=xr.DataArray(self.pareto_k, {"row": rows}, name="pareto_k"),
            approx_posterior=False,
        )


def dic(fit: Inference) -> pd.Series:
    """The penalty is half the deviance's variance (Gelman et al. 2004), as in R2jags."""
    _, distinct, blocks = fit.program.source.log_likelihood(fit.run.posterior, fit.run.states)
    counts, deviance, done = np.bincount(distinct), np.zeros(1), 0
    for block in blocks:
        deviance = deviance - 2 * counts[done : done + len(block)] @ block
        done += len(block)
    mean, penalty = deviance.mean(), deviance.var(ddof=min(1, len(deviance) - 1)) / 2
    return pd.Series({"deviance": mean, "pd": penalty, "dic": mean + penalty})


def check_same_rows(fits: Mapping[str, Inference], scores: Mapping[str, Scores]) -> None:
    """Hand-written models can be checked only for their number of rows, from their `scores`."""
    (first, one), *others = fits.items()
    for name, other in others:
        sizes = [len(scores[each].elpd) for each in (first, name)]
        difference = f"{count(sizes[0], 'row')} against {sizes[1]:,}" * (sizes[0] != sizes[1])
        if one.program.spec and other.program.spec:
            difference = _difference(one.program.spec, other.program.spec)
        if difference:
            raise DataError(
                f"{first!r} and {name!r} were fitted to different rows ({difference}), so their "
                "scores cannot be compared. Fit both to the same response and rows, first "
                "dropping any row that lacks one of the predictors."
            )


def _difference(one: Specification, other: Specification) -> str:
    if len(one.response) != len(other.response):
        return f"{count(len(one.response), 'row')} against {len(other.response):,}"
    zeros = [s.family.support.on_logs and (s.response.upper == 0).any() for s in (one, other)]
    if one.family.support.discrete != other.family.support.discrete or zeros[0] != zeros[1]:
        return "one gives probabilities to values that the other gives densities"
    # To a positive family, a lower bound of 0 is no bound.
    lows = [np.where(s.response.exact, 1, s.response.lower) for s in (one, other)]
    same = (one.response.lower == other.response.lower) | (
        (np.maximum(*lows) == 0) & (one.family.support != other.family.support)
    )
    same &= one.response.upper == other.response.upper
    return "" if same.all() else f"the values differ in {name_rows(one.index[one.kept[~same]])}"
