"""Whether "converged" is true: default fits of awkward posteriors, against quadrature."""

import argparse
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from harness import print_table
from posteriors import FORMULAS, OWN_MODELS, Axis, Case
from scipy import special

import jagsflow as jf
from jagsflow.core.chains import elements

KINDS = [*FORMULAS, *OWN_MODELS]
SHARES = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
ERRORS = 4.5  # a right fit has a gap of more Monte Carlo errors about once in a thousand
GRID_POINTS = 3e6


class Outcome(NamedTuple):
    """`gap` is the largest, in Monte Carlo errors, and `blur` the quadrature's error in a share."""

    converged: bool
    seconds: float
    gap: float = 0
    blur: float = 0


def first_edges(axis: Axis) -> np.ndarray:
    """Even, and in equal measure ever finer towards each mark."""
    low, high = axis.span
    near = np.sinh(np.linspace(-1, 1, 4001) * np.arcsinh(1e4 * (high - low))) / 1e4
    edges = np.concatenate([np.linspace(low, high, 4001), *(mark + near for mark in axis.marks)])
    return np.unique(edges.clip(low, high))


@np.errstate(all="ignore")
def marginals(case: Case, points: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each axis's cell edges and the mass below them. The cells gather where the mass is."""
    finest = [first_edges(axis) for axis in case.axes]
    weights = [np.ones(len(each) - 1) for each in finest]
    for share in 0.1, 0.1, 0.1, 1:
        marks = np.linspace(0, 1, 1 + int((share * points) ** (1 / len(finest))))
        edges = [np.interp(marks, cumulative(w), e) for w, e in zip(weights, finest, strict=True)]
        logs = case.log_density(*np.ix_(*map(middles, edges)))
        logs = logs + sum(np.ix_(*(np.log(np.diff(each)) for each in edges)))
        mass = special.softmax(np.fmax(logs, -np.inf))
        masses = [mass.sum(axis=tuple({*range(mass.ndim)} - {k})) for k in range(mass.ndim)]
        for k, (own, ends, fine) in enumerate(zip(masses, edges, finest, strict=True)):
            logs = np.interp(middles(fine), middles(ends), np.log(own / np.diff(ends) + 1e-12))
            weights[k] = (np.exp(logs) * np.diff(fine)) ** 0.3
            weights[k] += weights[k].mean() / 20
    return list(zip(edges, map(cumulative, masses), strict=True))


def middles(edges: np.ndarray) -> np.ndarray:
    return (edges[1:] + edges[:-1]) / 2


def cumulative(weights: np.ndarray) -> np.ndarray:
    return np.append(0, weights.cumsum()) / weights.sum()


def largest_gap(case: Case, fit: jf.Fit, points: float = GRID_POINTS) -> tuple[float, float]:
    """In the share under a quantile, beyond the quadrature's error, which a coarser grid shows."""
    draws, gaps, blurs = dict(zip(*elements(fit.run.posterior), strict=True)), [], []
    fine, coarse = marginals(case, points), marginals(case, points / 3)
    for axis, (edges, below), rough in zip(case.axes, fine, coarse, strict=True):
        values, marks = axis.link(draws[axis.element]), edges[np.searchsorted(below, SHARES)]
        ess = array_stats.ess(values, method="bulk")
        found = [(mark, (values <= mark).astype(float)) for mark in marks]
        found = [
            (m, u.mean(), array_stats.ess(u, method="mean") if u.std() else ess) for m, u in found
        ]
        if case.median and axis is case.axes[0]:
            figures = fit.estimates().loc["median", ["lcl", "estimate", "ucl"]].to_numpy(float)
            found += zip(
                case.median(figures), [0.05, 0.5, 0.95], [min(ess, found[0][2])] * 3, strict=True
            )
        for mark, share, effective in found:
            right = np.interp(mark, edges, below)
            error = np.sqrt(max(right * (1 - right), share * (1 - share)) / effective)
            blurs.append(abs(np.interp(mark, *rough) - right))
            gaps.append((abs(share - right) - blurs[-1]) / (error + 1e-12))
    return float(np.max(gaps)), float(np.max(blurs))


def attempt(options: dict[str, Any], job: tuple[Callable[..., Case], int]) -> Outcome:
    warnings.simplefilter("ignore", jf.JagsflowWarning)
    kind, seed = job
    case, began = kind(np.random.default_rng(seed)), time.process_time()
    try:
        fit = case.run(seed=seed, cores=1, progress=False, **options)
    except jf.JagsflowError as error:
        print(f"{kind.__name__} {seed}: {error}", flush=True)
        return Outcome(False, time.process_time() - began)
    seconds = time.process_time() - began
    outcome = (
        Outcome(True, seconds, *largest_gap(case, fit))
        if fit.converged
        else Outcome(False, seconds)
    )
    if not outcome.converged or outcome.gap > ERRORS or seconds > 5:
        print(f"{kind.__name__} {seed}: {outcome}", flush=True)
    return outcome


def row(name: str, outcomes: list[Outcome]) -> dict[str, object]:
    converged, seconds, gaps, blurs = np.transpose(outcomes)
    return {
        "Kind": name,
        "Fits": len(outcomes),
        "Converged": int(converged.sum()),
        "Converged and wrong": int((gaps > ERRORS).sum()),
        "Largest error of quadrature": float(blurs.max()),
        "Median CPU seconds": float(np.median(seconds)),
        "Most": float(seconds.max()),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=20, help="posteriors of each kind")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--kinds", default="", help="only those with this in their names")
    parser.add_argument("--form", default="auto")
    given = parser.parse_args()
    kinds = [kind for kind in KINDS if given.kinds in kind.__name__]
    jobs = [(kind, given.first + k) for kind in kinds for k in range(given.each)]
    with ProcessPoolExecutor() as pool:
        found = list(pool.map(partial(attempt, {"form": given.form}), jobs))
    rows = [
        row(kind.__name__, found[k * given.each :][: given.each]) for k, kind in enumerate(kinds)
    ]
    print_table([*rows, row("all", found)])
