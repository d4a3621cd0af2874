"""Every pair of a factor's levels, compared in a mean, a median or a percentile."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, Note, suggest
from jagsflow.core.weights import weighted_mean
from jagsflow.families.base import Family
from jagsflow.families.links import IDENTITY, LOG
from jagsflow.model.specification import Specification
from jagsflow.results import quantities
from jagsflow.results.inference import Inference, Sample
from jagsflow.results.subsets import NewRows, Subset
from jagsflow.results.summary import LEVEL, PROBABILITY, Table, check_level, summarise, widen
from jagsflow.results.tables.effects import EFFECTS
from jagsflow.results.tables.survival import RESTRICTED, extrapolation, time_survived

MAX_LEVELS = 100  # about 5,000 pairs
_DIFFERENCES = RESTRICTED, "cure_share"  # as trials report them


def contrasts(
    fit: Inference, factor: str, quantity: str = "median", level: float = LEVEL, horizon: Any = None
) -> Table:
    """The table of `Fit.contrasts`."""
    spec, level = fit.specification("contrasts"), check_level(level)
    wanted = read_quantity(spec.family, quantity, horizon)
    link = IDENTITY if quantity in _DIFFERENCES else spec.family.support.link
    levels = _at_each_level(spec, factor)
    pairs = [(later, earlier) for earlier, later in combinations(range(len(levels)), 2)]

    def rows(sample: Sample) -> Floats:
        values = np.vstack([sample.evaluate(each, [wanted], paired=True) for each in levels])
        found = []
        for a, b in (values[[*pair]] for pair in pairs):
            with np.errstate(all="ignore"):  # two zeros, or two infinite means, do not differ
                gap = np.where(a == b, 0, link.apply(a) - link.apply(b))
            known = ~np.isnan(a) & ~np.isnan(b)
            found.append(summarise(gap[None, known], sample.weights_among(known), level, 0.0))
        return np.vstack(found)

    values = rows(fit.sample)
    if fit.edges:
        ends = [wanted.open_ends(each.below, each.above) for each in levels]
        for row, edge, (a, b) in zip(values, rows(fit.edges[-1]), pairs, strict=True):
            if levels[a].below + levels[a].above + levels[b].below + levels[b].above:
                own = ends[a][0] or ends[b][1], ends[a][1] or ends[b][0]
                widen(row, edge[None], own, (-np.inf, np.inf))
    sign, measure = ("/", "ratio") if link == LOG else ("-", "difference")
    keys = [(f"{levels[a].label} {sign} {levels[b].label}",) for a, b in pairs]
    with np.errstate(over="ignore"):
        values = np.column_stack([link.inverse(values[:, :3]), values[:, PROBABILITY]])
    note = Note(
        f"Each row is a {measure} of {quantity.replace('_', ' ')}s, with every level of {factor} "
        "given the same mix of the other predictors. Each interval holds for its own pair."
    )
    notes = [note, *extrapolation(spec, levels, [wanted.range[1]] * (quantity == RESTRICTED))]
    return Table((factor,), keys, EFFECTS, values, {"measure": [measure] * len(keys)}, [*notes])


def read_quantity(family: Family, name: str, horizon: Any) -> quantities.Quantity:
    """One of the estimates, or the restricted mean up to the `horizon`."""
    return (
        time_survived(horizon, family) if name == RESTRICTED else quantities.by_name(family, name)
    )


def check_factor(spec: Specification, factor: str) -> None:
    """Refuse a name that is no factor of the model, or one with too many levels."""
    design = spec.design
    known = [name for each in spec.layout.designs.values() for name in each.level_columns]
    if factor not in (known := list(dict.fromkeys([*known, *design.groupings]))):
        advice = suggest(str(factor), known) if known else "Add one, as in 'conc ~ zone'."
        raise ModelError(f"The model has no factor {factor!r} to compare the levels of. {advice}")
    if len(cells := design.cells((factor,))) > MAX_LEVELS:
        raise ModelError(
            f"{factor} has {len(cells):,} levels, and the limit for all pairs is {MAX_LEVELS}. "
            "Use estimates(at=) for the levels that matter."
        )


def _at_each_level(spec: Specification, factor: str) -> list[Subset]:
    """All fitted rows, as if at each level in turn."""
    check_factor(spec, factor)
    design = spec.design
    others = set(design.groupings) - {factor, *design.level_columns}
    table, found = design.table.drop(columns=[*others]), []
    for (label,), rows in design.cells((factor,)).items():
        new = NewRows.of(spec, table.assign(**{factor: table[factor].iloc[rows[0]]}))
        known, groups = new.known(spec, 0), spec.layout.groups
        own = {k: place for k, place in known.items() if groups[k].columns == (factor,)}
        below, above = weighted_mean(new.sides, spec.weights)
        weighted = replace(new.rows, location=replace(new.rows.location, weights=spec.weights))
        found.append(Subset(label, weighted, None, below, above, own))
    return found
