"""coda's convergence diagnostics. ArviZ's estimators of the same names give other numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import linalg, special

from jagsflow.coda.arguments import whole_number
from jagsflow.coda.mcmc import Draws, is_one_chain, window
from jagsflow.coda.summaries import (
    as_text,
    autocovariances,
    check_fraction,
    several_draws,
    spectrum_at_zero,
)
from jagsflow.core.arrays import Floats, rescaled
from jagsflow.core.errors import DataError, ModelError, warn


@dataclass(frozen=True, eq=False)
class GelmanDiag:
    """Potential scale reduction factors: `psrf` for each variable, `mpsrf` for all together."""

    psrf: pd.DataFrame
    mpsrf: float | None

    def __repr__(self) -> str:
        together = "" if self.mpsrf is None else f"\n\nMultivariate psrf\n\n{self.mpsrf:.4g}"
        return f"Potential scale reduction factors:\n\n{as_text(self.psrf)}{together}"


@dataclass(frozen=True, eq=False)
class GewekeDiag:
    """One chain's `z` scores, and the fractions of it that were compared."""

    z: pd.Series
    frac: tuple[float, float]

    def __repr__(self) -> str:
        return (
            f"Fraction in 1st window = {self.frac[0]}\n"
            f"Fraction in 2nd window = {self.frac[1]}\n\n{as_text(self.z)}"
        )


@np.errstate(divide="ignore", invalid="ignore")
def gelman_diag(
    x: Draws,
    confidence: float = 0.95,
    transform: bool = False,
    autoburnin: bool = True,
    multivariate: bool = True,
) -> GelmanDiag:
    """Gelman and Rubin's (1992) diagnostic, with Brooks and Gelman's (1998) corrections.

    `autoburnin` drops the first half of the iterations. `transform` takes the logit of variables
    between 0 and 1 and the log of other positive ones.
    """
    check_fraction("confidence", confidence)
    x = several_draws(x)
    if x.nchain < 2:
        raise DataError("gelman_diag needs at least two chains. Set n_chains in jags_model.")
    if autoburnin and x.start < x.end / 2:
        x = several_draws(window(x, start=x.end / 2 + 1))
    values = deviations(_transformed(x.values) if transform else x.values)
    psrf = pd.DataFrame(scale_reduction(values, confidence), x.varnames)
    together = multivariate and len(x.varnames) > 1
    return GelmanDiag(psrf, _joint_scale_reduction(values) if together else None)


@np.errstate(divide="ignore", invalid="ignore")
def effective_size(x: Draws) -> pd.Series:
    """The number of independent draws that would give as precise a mean, summed over chains."""
    x = several_draws(x)
    density = spectrum_at_zero(values := rescaled(x.values, (0, 1))[0])
    sizes = np.where(density == 0, 0, x.niter * values.var(axis=1, ddof=1) / density)
    return pd.Series(sizes.sum(axis=0), x.varnames)


@np.errstate(divide="ignore", invalid="ignore")
def geweke_diag(x: Draws, frac1: float = 0.1, frac2: float = 0.5) -> list[GewekeDiag] | GewekeDiag:
    """Geweke's (1992) z scores for the mean of each chain's start against that of its end.

    The result is a list with a `GewekeDiag` a chain, or one alone for a DataFrame.
    """
    if min(frac1, frac2) <= 0 or frac1 + frac2 > 1:
        raise ModelError("frac1 and frac2 must be positive and add up to 1 at most.")
    chains = several_draws(x)
    chains = replace(chains, values=rescaled(chains.values, (0, 1))[0])
    span = chains.end - chains.start
    early = window(chains, end=math.ceil(chains.start + frac1 * span)).values
    late = window(chains, start=math.floor(chains.end - frac2 * span)).values
    variance = sum(spectrum_at_zero(part) / part.shape[1] for part in (early, late))
    first = early[:, :1]  # so that a chain that stands still has no gap from rounding
    scores = ((early - first).mean(axis=1) - (late - first).mean(axis=1)) / np.sqrt(variance)
    results = [GewekeDiag(pd.Series(z, chains.varnames), (frac1, frac2)) for z in scores]
    return results[0] if is_one_chain(x) else results


@np.errstate(invalid="ignore")
def autocorr_diag(
    mcmc_obj: Draws, lags: Sequence[int] = (0, 1, 5, 10, 50), relative: bool = True
) -> pd.DataFrame:
    """The chains' mean autocorrelations. `lags` count draws, or iterations if not `relative`."""
    x = several_draws(mcmc_obj)
    apart = [whole_number("A lag", lag, 0) * (x.thin if relative else 1) for lag in np.ravel(lags)]
    if any(lag % x.thin for lag in apart):
        raise ModelError(f"With relative=False, lags must be multiples of the thinning, {x.thin}.")
    apart = [lag for lag in apart if lag < x.niter * x.thin]
    covariances = autocovariances(deviations(x.values), [0, *(lag // x.thin for lag in apart)])
    correlations = (covariances[1:] / covariances[0]).mean(axis=1)
    return pd.DataFrame(correlations, [f"Lag {lag}" for lag in apart], x.varnames)


def deviations(values: Floats) -> Floats:
    """From the first draw, and `rescaled`: the diagnostics are the same, but for their rounding.

    That would outweigh the variation of a node that is constant up to its last digit.
    """
    scaled = rescaled(values, (0, 1))[0]
    return scaled - scaled[:1, :1]


def _transformed(values: Floats) -> Floats:
    positive, under_one = values.min(axis=(0, 1)) > 0, values.max(axis=(0, 1)) < 1
    return np.where(positive, np.where(under_one, special.logit(values), np.log(values)), values)


def scale_reduction(
    values: Floats, confidence: float = 0.95, most_freedom: float | None = None
) -> dict[str, Floats]:
    """The root of the pooled variance over that within chains, and its upper confidence limit.

    The ratio is scaled by (d + 3) / (d + 1), where d is the pooled variance's degrees of freedom.
    """
    m, n, _ = values.shape
    moves = values - values[:, :1]  # exactly 0 in a chain that stands still
    means, variances = values.mean(axis=1), moves.var(axis=1, ddof=1)
    within, between = variances.mean(axis=0), n * means.var(axis=0, ddof=1)
    keep, add = (n - 1) / n, (1 + 1 / m) / n
    pooled = keep * within + add * between

    # The sampling variances of those three, by the method of moments.
    var_within = variances.var(axis=0, ddof=1) / m
    var_between = 2 * between**2 / (m - 1)
    offsets = (means - means.mean(axis=0)) ** 2
    covariance = n / m * ((variances - within) * offsets).sum(axis=0) / (m - 1)
    var_pooled = keep**2 * var_within + add**2 * var_between + 2 * keep * add * covariance

    if most_freedom:
        var_pooled = np.maximum(var_pooled, 2 * pooled**2 / most_freedom)
    freedom = 2 * pooled**2 / var_pooled
    correction = (freedom + 3) / (freedom + 1)
    worst = special.fdtri(m - 1, 2 * within**2 / var_within, (1 + confidence) / 2)
    return {
        "Point est.": np.sqrt(correction * pooled / within),
        "Upper C.I.": np.sqrt(correction * (keep + worst * add * between / within)),
    }


def _joint_scale_reduction(values: Floats) -> float:
    _, n, columns = values.shape
    within = np.mean([np.cov(chain, rowvar=False) for chain in values], axis=0)
    between = np.cov(values.mean(axis=1), rowvar=False)
    try:
        largest = linalg.eigh(between, within, eigvals_only=True)[-1]
    except (linalg.LinAlgError, ValueError):
        warn(
            "There is no multivariate psrf, because some columns are constant or follow from "
            "others. Leave those out, or pass multivariate=False."
        )
        return math.nan
    # Brooks and Gelman divide by the number of chains here; coda's numbers need the columns.
    return math.sqrt((n - 1) / n + (1 + 1 / columns) * largest)
