"""Workplace exposure against a limit: AIHA's categories, and the variation between workers."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, Note
from jagsflow.families.base import Family
from jagsflow.results.checks.upper_tail import notes_on_tail
from jagsflow.results.inference import Inference, Sample
from jagsflow.results.one_sided import explanation
from jagsflow.results.quantities import check_threshold, in_data_units, percentile
from jagsflow.results.subsets import Subset, subsets
from jagsflow.results.summary import COLUMNS, LEVEL, Table, check_level, summarise

CATEGORIES = [f"category {k}" for k in range(5)]
EDGES = np.array([0.01, 0.1, 0.5, 1])  # of the 95th percentile, as shares of the limit
_TOP_SHARE = 0.05  # with as many rows above their limits, the 95th percentile has no bound


def exposure(fit: Inference, oel: float | str, at: Any = None, level: float = LEVEL) -> Table:
    """The table of `Fit.exposure`."""
    spec, level = fit.specification("exposure"), check_level(level)
    check_oel(oel, spec.family)
    limit = in_data_units(oel, spec) or 0
    where, p95 = subsets(spec, at), percentile(spec.family, 95)
    keys, blocks = [], []
    for subset in where.each[: 1 if at is None else None]:
        # Where only a bound is known, the case that is worst for the workers.
        samples = fit.edges_of(subset.fitted) if subset.below and not subset.above else [fit.sample]
        under = ((s.evaluate(subset, [p95]) < limit * EDGES[:, None], s.weights) for s in samples)
        below = np.min([np.average(each, 1, weights) for each, weights in under], axis=0)
        block = np.full((len(CATEGORIES), 3), np.nan)
        block[:, 0] = np.diff(below * (subset.above < _TOP_SHARE), prepend=0, append=1)
        names = CATEGORIES
        if len(subset.known) < len(spec.layout.groups):
            between = _between_workers(samples[-1], subset, float(np.log(limit)))
            block = np.vstack([block, summarise(between, samples[-1].weights, level)[:, :3]])
            names = [*names, "rho", "individual_overexposure"]
        keys += [(subset.label, name)[at is None :] for name in names]
        blocks.append(block)
    note = Note(
        "A category's estimate is the probability that the 95th percentile lies in its range: "
        "under 1% of the limit, up to 10%, up to 50%, up to the limit, and over it."
    )
    notes: list[str] = [note, *explanation(spec), *where.notes, *notes_on_tail(fit)]
    if any(key[-1] == "rho" for key in keys):
        text = "rho is the correlation within a worker, and individual_overexposure the share of"
        notes.insert(1, Note(f"{text} workers whose own 95th percentile is over the limit."))
    levels = ("where", "quantity")[at is None :]
    return Table(levels, keys, COLUMNS[:3], np.vstack(blocks), notes=notes)


def check_oel(oel: Any, family: Family) -> None:
    """Refuse a limit that has no categories under this family."""
    if not family.support.on_logs or oel is None:
        raise ModelError(
            "Exposure categories are shares of a limit, so they need that limit and a positive "
            "family, such as the lognormal. For decibels, use estimates(threshold=)."
        )
    check_threshold(oel, family)


def _between_workers(sample: Sample, subset: Subset, log_limit: float) -> Floats:
    """The correlation within a worker, and the share of workers whose own P95 is over the limit."""
    found = []
    for draws in sample.parts:
        whole = subset.distribution(draws)
        averaged = [k for k in range(len(draws.spec.layout.groups)) if k not in subset.known]
        fixed = [0 * own[:, :1] if k in averaged else own for k, own in enumerate(draws.effects)]
        typical = replace(subset, known=dict.fromkeys(averaged, 0) | dict(subset.known))
        own = typical.distribution(replace(draws, effects=fixed))
        between = np.maximum(whole.moments[1] ** 2 - own.moments[1] ** 2, 1e-300)
        over = ndtr((own.quantile(0.95) - log_limit) / np.sqrt(between))
        found.append([between / (between + own.row_variance), over])
    return np.hstack(found)
