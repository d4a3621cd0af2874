"""The table of parameters, and the cautions that go with it."""

import numpy as np
import pandas as pd

from jagsflow.core.arrays import quantiles
from jagsflow.core.chains import Posterior, elements
from jagsflow.core.errors import listing
from jagsflow.model.specification import Specification
from jagsflow.sampling.diagnostics import mcse_mean
from jagsflow.sampling.runner import Run

SUMMARY = "mean", "sd", "q2.5", "q50", "q97.5", "mcse_mean", "ess_bulk", "ess_tail", "r_hat"
_COLUMNS = pd.Index(SUMMARY)
_PRIOR_SHARE = 0.25


def summarise(run: Run) -> pd.DataFrame:
    (names, draws), found = elements(run.posterior), run.diagnostics
    pooled = draws.reshape(len(names), -1)
    with np.errstate(all="ignore"):
        moments = pooled.mean(axis=1), pooled.std(axis=1, ddof=min(1, pooled.shape[1] - 1))
    checks = mcse_mean(draws), found.ess_bulk, found.ess_tail, found.r_hat
    values = np.column_stack([*moments, quantiles(pooled, [0.025, 0.5, 0.975]), *checks])
    return pd.DataFrame(values, names, _COLUMNS.copy())


def prior_cautions(spec: Specification, posterior: Posterior) -> list[str]:
    """Name the locations that the data have hardly narrowed from their wide default prior."""
    location, vague = spec.family.location, []
    width = len(spec.design.terms)
    if spec.design.has_predictors:
        weights = np.array([unknown.weights[:width] for unknown in spec.unknowns[:width]])
        values = posterior["beta"].pooled @ weights.T
    else:
        values = posterior[location.name].pooled[:, None]
        values = np.log(values) if location.positive else values
    for unknown, sd in zip(spec.unknowns, values.std(axis=0), strict=False):
        if unknown.prior.default and sd * np.sqrt(unknown.prior.arguments[1]) > _PRIOR_SHARE:
            vague.append(unknown.name)
    if not vague:
        return []
    return [f"The data say little about {listing(vague)}: the default prior shapes the answer."]
