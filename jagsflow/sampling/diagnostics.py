"""Rank-normalised R-hat and effective sample sizes (Vehtari et al. 2021, Bayesian Analysis 16:667).

These are ArviZ's estimators, for all parameters at once: importing and calling ArviZ costs more
than sampling a small model. Draws have the shape (parameter, chain, draw) throughout.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from jagsflow.core.arrays import Floats, is_constant, quantiles, rescaled

MAX_R_HAT = 1.01  # as Vehtari et al. advise
MIN_ESS = 1000  # a mean is then known to 3% of its sd
_BLOCK_VALUES = 500_000  # diagnosed at once, which bounds the memory
_FIRST_LAGS = 16  # so few are faster by direct products than by FFT
_MOST_JUDGED = 500  # values of a short run; the slowest of so many stands for the rest
_TAILS = 0.11, 0.89  # those of az.summary, so that the two tables agree


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """One value a parameter. A constant has no R-hat, and counts as converged.

    They rest on ranks, so infinite draws are like any others. NaN ranks as infinity does.
    """

    ess_bulk: Floats
    ess_tail: Floats
    r_hat: Floats

    @property
    def ess(self) -> Floats:
        """The smaller of the bulk and the tail effective sample sizes."""
        return np.minimum(self.ess_bulk, self.ess_tail)

    @property
    def failing(self) -> np.ndarray:
        """The parameters that have not converged."""
        return (self.r_hat > MAX_R_HAT) | ~(self.ess >= MIN_ESS)


def diagnose(draws: Floats) -> Diagnostics:
    """Of chains split in half. With under four draws a chain, all is NaN."""
    if draws.shape[2] < 4:
        return Diagnostics(*np.full((3, len(draws)), np.nan))
    blocks = np.array_split(draws, min(len(draws), 1 + draws.size // _BLOCK_VALUES))
    with np.errstate(all="ignore"):
        return Diagnostics(*np.concatenate([_diagnose(block) for block in blocks], axis=1))


def mcse_mean(draws: Floats) -> Floats:
    """The Monte Carlo standard error of each parameter's mean: its sd over the root of its ESS."""
    if draws.shape[2] < 4:
        return np.full(len(draws), np.nan)
    with np.errstate(all="ignore"):
        scaled, unit = rescaled(draws, (1, 2))
        error = scaled.std(axis=(1, 2), ddof=1) / np.sqrt(_ess(_split(scaled)))
        return np.where(error == 0, 0, error * unit)


def rough_efficiency(draws: Floats) -> float:
    """The least effective sample size for each draw, from too few draws for `diagnose`.

    The least of many noisy estimates is too low. So the autocorrelations of the ranks count only
    while they stand clear of their noise, 2 / sqrt(draws), and are then taken to fade at the rate
    seen so far. Chains that differ count as correlated.
    """
    _, chains, length = draws.shape
    draws = draws[~is_constant(draws, (1, 2))].reshape(-1, chains * length)
    if not len(draws := draws[:: 1 + len(draws) // _MOST_JUDGED]):
        return 1.0
    ranks = np.array([np.searchsorted(np.sort(each), each) for each in draws])
    centred = (ranks - ranks.mean(axis=1, keepdims=True)).reshape(-1, chains, length)
    covariances = _autocovariance(centred, length)
    rho = covariances / covariances[:, :1]
    clear = np.logical_and.accumulate(rho > 2 / np.sqrt(length * chains), axis=1)
    lags = clear.sum(axis=1)
    last = rho[np.arange(len(rho)), lags - 1]
    rate = np.where(lags > 1, last ** (1 / np.maximum(lags - 1, 1)), 0).clip(max=0.999)
    times = 2 * ((rho * clear).sum(axis=1) + last * rate / (1 - rate)) - 1
    return float(1 / times.max())


def _diagnose(draws: Floats) -> Floats:
    draws = np.fmin(draws, np.inf)  # NaN is unequal to itself, so its ranks would not tie
    low, high = quantiles(draws.reshape(len(draws), -1), _TAILS).T[..., None, None]
    halves = _split(draws)
    median = quantiles(halves.reshape(len(draws), -1), [0.5])[..., None]
    folded = np.where(halves == median, 0, abs(halves - median))  # the median may be infinite
    scores = _normal_scores(np.concatenate([halves, folded]))
    series = np.concatenate([scores[: len(draws)], halves <= low, halves <= high])
    bulk, *tails = _ess(series).reshape(3, -1)
    return np.stack([bulk, np.minimum(*tails), np.fmax(*_r_hat(scores).reshape(2, -1))])


def _split(draws: Floats) -> Floats:
    half = draws.shape[2] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)


def _normal_scores(draws: Floats) -> Floats:
    flat = draws.reshape(len(draws), -1)
    size = flat.shape[1]
    scores = np.empty_like(flat)
    for values, out in zip(flat, scores, strict=True):
        order = values.argsort()
        ordered = values[order]
        edges = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
        out[order] = _score_table(size)[edges[:-1] + edges[1:] - 1].repeat(edges[1:] - edges[:-1])
    return scores.reshape(draws.shape)


@lru_cache(maxsize=4)
def _score_table(size: int) -> Floats:
    """Blom's scores for the ranks 1, 1.5, 2, ...: ties share the mean of their ranks."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


def _r_hat(draws: Floats) -> Floats:
    """Of normal scores."""
    length = draws.shape[2]
    means = draws.mean(axis=2)
    within = (np.vecdot(draws, draws) - length * means**2).mean(axis=1) / (length - 1)
    within[is_constant(draws).all(axis=1)] = 0  # and not its rounding error
    ratio = means.var(axis=1, ddof=1) / within
    return np.where(is_constant(draws, (1, 2)), np.nan, np.sqrt(ratio + (length - 1) / length))


def _ess(draws: Floats, lags: int = _FIRST_LAGS) -> Floats:
    """Nearly independent draws need only the first `lags`. The others get a second pass."""
    parameters, chains, length = draws.shape
    means, lags = draws.mean(axis=2, keepdims=True), min(lags, length)
    covariance = _autocovariance(draws - means, lags)
    within = covariance[:, :1] * length / (length - 1)
    rho = 1 - (within - covariance) / (covariance[:, :1] + means.var(axis=1, ddof=1))
    rho[:, 0] = 1

    # Geyer's rule: sum pairs of lags while they stay positive, forcing them to fall.
    usable = max(1, (lags - 1) // 2)
    pairs = rho[:, 0 : 2 * usable : 2] + rho[:, 1 : 2 * usable : 2]
    kept = np.logical_and.accumulate(pairs > 0, axis=1)
    unfinished, kept[:, -1] = kept[:, -1] & (lags < length), False
    stop = np.arange(parameters), kept.sum(axis=1)
    last = rho[:, ::2][stop]
    tau = 2 * (np.minimum.accumulate(pairs, axis=1) * kept).sum(axis=1) - 1
    tau += np.where(pairs[stop] >= 0, last, np.maximum(last, 0))
    total = chains * length
    found = total / np.maximum(tau, 1 / np.log10(total))
    found[is_constant(draws, (1, 2))] = total
    if unfinished.any():
        found[unfinished] = _ess(draws[unfinished], length)
    return found


def _autocovariance(centred: Floats, lags: int) -> Floats:
    """The mean over the chains: (parameter, lag)."""
    parameters, chains, length = centred.shape
    if lags > _FIRST_LAGS:
        spectrum = np.fft.rfft(centred, 1 << (2 * length - 1).bit_length())
        return np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1))[:, :lags] / length
    # With zeros between the chains, one product serves them all.
    line = np.zeros((parameters, chains + 1, length + lags))
    line[:, :chains, :length] = centred
    size, line = chains * (length + lags), line.reshape(parameters, -1)
    shifted = np.lib.stride_tricks.sliding_window_view(line, size, axis=1)[:, :lags]
    return np.vecdot(line[:, None, :size], shifted) / (chains * length)
