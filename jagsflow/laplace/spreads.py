"""spread="auto": a factor gets its own spreads where the data clearly show that they differ."""

from dataclasses import replace
from typing import Any

import numpy as np

from jagsflow.core.errors import ModelError, listing
from jagsflow.core.notes import Note
from jagsflow.formula.design import Design
from jagsflow.laplace.approximation import Approximation
from jagsflow.laplace.modes import Modes, find_modes
from jagsflow.model.specification import Specification

_CLEARLY = np.log(20)  # a Bayes factor
_WORTH_A_FIT = 1.0  # the log Bayes factor that the score test expects
_MOST_LEVELS = 50


def choose_spreads(spec: Specification, modes: Modes, priors: Any) -> tuple[Specification, Modes]:
    """Factors join one at a time, the best supported first."""
    if not (spread := spec.family.spread) or spec.spread_problem or len(modes.each) > 1:
        return spec, modes
    chosen: list[str] = []
    names = [n for n in spec.design.level_columns if len(spec.design.cells((n,))) <= _MOST_LEVELS]
    evidence = {name: _expected_evidence(spec, modes.each[0], name) for name in names}
    for name in sorted(names, key=lambda name: -evidence[name]):
        if evidence[name] < _WORTH_A_FIT:
            break
        side = " + ".join(_term(spec, each) for each in [*chosen, name])
        design = Design(side, spec.design.table, spec.weights)
        if np.linalg.matrix_rank(design.matrices.x) < len(design.terms):
            continue
        layout = replace(spec.layout, designs=spec.layout.designs | {"spread": design})
        wider = replace(spec, layout=layout).with_priors(priors or {})
        try:
            found = find_modes(wider)
        except ModelError:  # as where a level's many values are all equal
            continue
        if _log_evidence(wider, found) - _log_evidence(spec, modes) > _CLEARLY:
            spec, modes, chosen = wider, found, [*chosen, name]
    if chosen:
        note = Note(
            f"The spread clearly differs with {listing(chosen)}, so each level has its own, and "
            f"{spread.name} is the typical row's. For one shared spread, pass "
            "spread='~ 1' (--spread '~ 1')."
        )
        spec = replace(spec, notes=(*spec.notes, note))
    return spec, modes


def _expected_evidence(spec: Specification, mode: Approximation, name: str) -> float:
    """From each level's score for its log spread, which costs no new fit."""
    density, cells = mode.calibrated, list(spec.design.cells((name,)).values())
    with np.errstate(all="ignore"):
        first, second = density.rows.differentiate(mode.central_predictors, ["eta", "spread"])
    each = (np.stack([first[1], -second[1, 1]]) / density.rows.count)[:, density.places]
    score, observed = np.transpose([each[:, rows] @ spec.weights[rows] for rows in cells])
    shares = np.array([spec.weights[rows].sum() for rows in cells]) / spec.total_weight
    # A level that is far too wide has a large observed information, and one too narrow a small one.
    pooled = max(observed.sum(), 1e-9) * shares
    information = np.minimum(np.maximum(observed, 0), pooled) + 1
    score -= score.sum() * pooled / pooled.sum()
    return float((score**2 / information).sum() - np.log(information)[1:].sum()) / 2


def _log_evidence(spec: Specification, modes: Modes) -> float:
    """With the constants that the spread's normal priors and coefficients add."""
    span = spec.layout.coefficients["spread"]
    precisions = [each.prior.arguments[1] for each in spec.stated[span][1:]]
    volume = np.linalg.slogdet(modes.each[0].density.basis.matrix).logabsdet
    return modes.each[0].log_mass + np.log(precisions).sum() / 2 + volume


def _term(spec: Specification, name: str) -> str:
    quoted = name if name.isidentifier() else f"`{name}`"
    return quoted if spec.design.table[name].dtype == "category" else f"factor({quoted})"
