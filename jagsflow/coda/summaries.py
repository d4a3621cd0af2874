"""coda's posterior summaries, and the spectral density behind their standard errors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.coda.mcmc import Draws, McmcList, is_one_chain, mcmc_list
from jagsflow.core.arrays import Floats, describe, rescaled
from jagsflow.core.errors import DataError, ModelError


@dataclass(frozen=True, eq=False)
class Summary:
    """Two tables with a row a variable, and the iterations they cover."""

    statistics: pd.DataFrame
    quantiles: pd.DataFrame
    start: int
    end: int
    thin: int
    nchain: int

    def __repr__(self) -> str:
        return (
            f"Iterations = {self.start}:{self.end}\n"
            f"Thinning interval = {self.thin}\n"
            f"Number of chains = {self.nchain}\n"
            f"Sample size per chain = {(self.end - self.start) // self.thin + 1}\n\n"
            "1. Empirical mean and standard deviation for each variable,\n"
            f"   plus standard error of the mean:\n\n{as_text(self.statistics)}\n\n"
            f"2. Quantiles for each variable:\n\n{as_text(self.quantiles)}"
        )


@np.errstate(all="ignore")
def summary(object: Draws, quantiles: Sequence[float] = (0.025, 0.25, 0.5, 0.75, 0.975)) -> Summary:
    """Means, standard deviations, standard errors and quantiles of the pooled chains."""
    x = several_draws(object)
    levels = np.atleast_1d(quantiles)
    if not ((levels >= 0) & (levels <= 1)).all():
        raise ModelError(f"quantiles must lie between 0 and 1, not {quantiles}.")
    pooled, (scaled, unit) = np.concatenate(x.values), rescaled(x.values, (0, 1))
    mean, sd, points = describe(pooled.T, levels)
    error = np.sqrt(spectrum_at_zero(scaled).mean(axis=0) / len(pooled))
    statistics = {
        "Mean": mean,
        "SD": sd,
        "Naive SE": sd / np.sqrt(len(pooled)),
        "Time-series SE": np.where(error == 0, 0, error * unit),
    }
    percents = [f"{100 * level:g}%" for level in levels]
    tables = pd.DataFrame(statistics, x.varnames), pd.DataFrame(points, x.varnames, percents)
    return Summary(*tables, x.start, x.end, x.thin, x.nchain)


@np.errstate(invalid="ignore")
def hpd_interval(obj: Draws, prob: float = 0.95) -> list[pd.DataFrame] | pd.DataFrame:
    """The shortest intervals that hold `prob` of the draws: a table for each chain.

    One DataFrame, such as `as_matrix(samples)`, gives one table.
    """
    check_fraction("prob", prob)
    x = several_draws(obj)
    span = min(max(round(x.niter * prob), 1), x.niter - 1)
    columns = np.arange(len(x.varnames))
    tables = []
    for ordered in np.sort(x.values, axis=1):
        low, high = ordered[:-span] / 2, ordered[span:] / 2  # a whole width may overflow
        first = np.argmin(np.where(low == high, 0, high - low), axis=0)
        ends = {"lower": ordered[first, columns], "upper": ordered[first + span, columns]}
        tables.append(pd.DataFrame(ends, x.varnames).mask(np.isnan(ordered[[-1, -1]].T)))
    return tables[0] if is_one_chain(obj) else tables


def autocovariances(values: Floats, lags: Iterable[int]) -> Floats:
    """From (chain, draw, column) to (lag, chain, column), always dividing by the chain's length."""
    length = values.shape[1]
    moves = values - values[:, :1]  # exactly 0 in a chain that stands still
    centred = moves - moves.mean(axis=1, keepdims=True)
    sums = [np.einsum("cdv,cdv->cv", centred[:, lag:], centred[:, : length - lag]) for lag in lags]
    return np.array(sums) / length


@np.errstate(divide="ignore", invalid="ignore")
def spectrum_at_zero(values: Floats) -> Floats:
    """For each chain and column, the variance of the mean times the number of draws.

    Yule-Walker autoregressions are fitted by the Durbin-Levinson recursion, and AIC picks the
    order, as R's `ar` does by default. A constant or a straight line gives 0.
    """
    length = values.shape[1]
    highest = min(length - 1, int(10 * np.log10(length)))
    covariances = autocovariances(values, range(highest + 1))
    weights, noise = covariances[:0], covariances[0]
    criteria, densities = [], []
    for order in range(highest + 1):
        if order:
            predicted = (weights * covariances[order - 1 : 0 : -1]).sum(axis=0)
            partial = (covariances[order] - predicted) / noise
            weights = np.concatenate([weights - partial * weights[::-1], [partial]])
            noise = noise * (1 - partial**2)
        criteria.append(length * np.log(noise) + 2 * order)
        densities.append(noise * length / (length - order - 1) / (1 - weights.sum(axis=0)) ** 2)
    best = np.argmin(criteria, axis=0, keepdims=True)
    density = np.take_along_axis(np.array(densities), best, axis=0)[0]
    return np.where(_is_straight(values), 0.0, density)


def _is_straight(values: Floats) -> NDArray[np.bool_]:
    bends = np.abs(np.diff(values, n=2, axis=1)).max(axis=1, initial=0)
    return bends <= 8 * np.spacing(np.abs(values).max(axis=1))


def several_draws(draws: Draws) -> McmcList:
    """As chains, refused unless each has the two draws that a variance needs."""
    x = mcmc_list(draws)
    if x.niter < 2:
        raise DataError("That needs at least two draws a chain. Sample for longer, or thin less.")
    return x


def check_fraction(name: str, value: float) -> None:
    """Refuse an argument that is not strictly between 0 and 1."""
    if not 0 < value < 1:
        raise ModelError(f"{name} must lie between 0 and 1, not {value}.")


def as_text(table: pd.DataFrame | pd.Series) -> str:
    """To four significant digits."""
    return table.to_string(float_format="{:.4g}".format)
