"""Leave-one-out cross-validation, from the censored likelihood on the original scale."""

import warnings
from collections.abc import Mapping
from typing import Any

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats
from arviz_stats.utils import ELPDDataLOO
from scipy.special import logsumexp

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ConvergenceWarning, DataError, ModelError, count, name_rows, warn
from jagsflow.model.likelihood import log_likelihood
from jagsflow.model.specification import Specification
from jagsflow.results.fit import Fit
from jagsflow.results.subsets import take_rows

_BLOCK_VALUES = 1_000_000
_FEWEST_DRAWS = 100


def loo(fit: Fit) -> ELPDDataLOO:
    """ArviZ's result, without its rows x draws weights. Equal rows are worked out once."""
    result, spec = _loo(fit), fit.draws_for("loo").spec
    if failure := fit.run.failure:
        warn(failure, ConvergenceWarning)
    if result.warning:
        rows = spec.index[spec.kept[result.pareto_k.values > result.good_k]]
        warn(
            f"The {spec.family.name} fit leans so hard on {name_rows(rows)} that its leave-one-out "
            f"score is unreliable (Pareto k above {result.good_k:.2f}), and likely too good. "
            "Check those values, or try a family with a heavier tail."
        )
    return result


def compare(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """Rank fits of the same rows by how well they predict a row left out: ArviZ's LOO table.

    A higher `elpd` is better. An `elpd_diff` under 4, or under twice its `dse`, settles little.
    """
    if not isinstance(fits, Mapping) or not all(isinstance(f, Fit) for f in fits.values()):
        raise ModelError("compare takes names and fits, as in {'gamma': fit1, 'weibull': fit2}.")
    if len(fits) < 2:
        raise ModelError("compare needs at least two fits. For one, use its loo().")
    (first, spec), *others = [(name, fit.draws_for("compare").spec) for name, fit in fits.items()]
    for name, other in others:
        if difference := _difference(spec, other):
            raise DataError(
                f"{first!r} and {name!r} were fitted to different rows ({difference}), so their "
                "scores cannot be compared. Fit both to the same response and rows, first "
                "dropping any row that lacks one of the predictors."
            )
    scores = {name: loo(fit) for name, fit in fits.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # stacking a hopeless model underflows
        return az.compare(scores, round_to="none")


def _difference(one: Specification, other: Specification) -> str | None:
    if len(one.response) != len(other.response):
        return f"{count(len(one.response), 'row')} against {len(other.response):,}"
    # To a positive family, a lower bound of 0 is no bound.
    lows = [np.where(s.response.exact, 1, s.response.lower) for s in (one, other)]
    same = (one.response.lower == other.response.lower) | (
        (np.maximum(*lows) == 0) & (one.family.positive != other.family.positive)
    )
    same &= one.response.upper == other.response.upper
    if same.all():
        return None
    return f"the values differ in {name_rows(one.index[one.kept[~same]])}"


def _loo(fit: Fit) -> ELPDDataLOO:
    draws = fit.draws_for("loo")
    if len(draws) < _FEWEST_DRAWS:
        raise ModelError(f"loo needs at least {_FEWEST_DRAWS} draws. Sample more with extend().")
    spec, matrices = draws.spec, draws.spec.design.matrices
    columns = [spec.response.lower, spec.response.upper, matrices.x, matrices.offset]
    columns += [part for group in matrices.groups for part in (group.codes, group.values)]
    _, distinct, kind = np.unique(np.column_stack(columns), True, True, axis=0)
    efficiency = min(1.0, float(np.nanmean(fit.run.diagnostics.ess_bulk)) / len(draws))

    scores, step = [], max(1, _BLOCK_VALUES // len(draws))
    rng = np.random.default_rng(0)  # unused, as every group here was fitted
    for rows in np.split(distinct, range(step, len(distinct), step)):
        eta = draws.eta(take_rows(matrices, rows), rng)
        terms = log_likelihood(spec.family, spec.response[rows], eta, draws.spread)
        scores += [_score(row, efficiency) for row in np.ascontiguousarray(terms.T)]
    elpd, pareto_k, penalty = np.array(scores)[kind.ravel()].T

    good_k = min(1 - 1 / np.log10(len(draws)), 0.7)
    coords: dict[str, Any] = {"row": spec.kept}
    return ELPDDataLOO(
        elpd=float(elpd.sum()),
        se=float(np.sqrt(len(elpd) * elpd.var(ddof=min(1, len(elpd) - 1)))),
        p=float(penalty.sum()),
        n_samples=len(draws),
        n_data_points=len(elpd),
        scale="log",
        warning=bool((pareto_k > good_k).any()),
        good_k=good_k,
        elpd_i=xr.DataArray(elpd, coords, name="elpd_i"),
        pareto_k=xr.DataArray(pareto_k, coords, name="pareto_k"),
        approx_posterior=False,
    )


def _score(terms: Floats, efficiency: float) -> tuple[float, float, float]:
    """One row's elpd, Pareto k and effective number of parameters."""
    within = logsumexp(terms) - np.log(len(terms))
    if np.ptp(terms) < 1e-6:  # as under a very high limit, where ArviZ finds no tail to smooth
        return within, 0, 0
    try:
        with np.errstate(all="ignore"):
            elpd, pareto_k, penalty = array_stats.loo(terms[None], r_eff=efficiency)
    except ValueError:  # a stuck chain repeats one draw all through the tail
        elpd = np.log(len(terms)) - logsumexp(-terms)
        return elpd, np.inf, within - elpd
    return float(elpd), float(pareto_k), float(penalty)
