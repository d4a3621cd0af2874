"""Every pair of a factor's levels, compared in a mean, a median or a percentile."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, Note, check_choice, suggest
from jagsflow.core.weights import weighted_mean
from jagsflow.families.base import Family
from jagsflow.families.links import IDENTITY, LOG
from jagsflow.model.specification import Specification
from jagsflow.results.inference import Inference, Sample
from jagsflow.results.quantities import Quantity, percentile, usual
from jagsflow.results.subsets import NewRows, Subset
from jagsflow.results.summary import Table, check_level, summarise
from jagsflow.results.tables.effects import EFFECTS, changes
from jagsflow.results.tables.survival import RESTRICTED, extrapolation, time_survived

MAX_LEVELS = 100  # about 5,000 pairs
_DIFFERENCES = RESTRICTED, "cure_share"  # as trials report them


def contrasts(fit: Inference, factor: str, quantity: str, level: float, horizon: Any) -> Table:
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
            # Two zeros, or two infinite means, do not differ.
            gap = np.where(a == b, 0, link.apply(a) - link.apply(b))
            known = ~np.isnan(a) & ~np.isnan(b)
            found.append(summarise(gap[None, known], sample.weights_among(known), level, 0.0))
        return np.vstack(found)

    def open_ends(a: Subset, b: Subset) -> tuple[bool, bool] | None:
        (a_low, a_high), (b_low, b_high) = (wanted.open_ends(s.below, s.above) for s in (a, b))
        is_bounded = a.below or a.above or b.below or b.above
        return (a_low or b_high, a_high or b_low) if is_bounded else None

    ends = [open_ends(levels[a], levels[b]) for a, b in pairs]
    values = changes(fit, fit.sample, rows, ends, link)
    sign, measure = ("/", "ratio") if link == LOG else ("-", "difference")
    keys = [(f"{levels[a].label} {sign} {levels[b].label}",) for a, b in pairs]
    note = Note(
        f"Each row is a {measure} of {quantity.replace('_', ' ')}s, with every level of {factor} "
        "given the same mix of the other predictors. Each interval holds for its own pair."
    )
    notes = [note, *extrapolation(spec, levels, [wanted.range[1]] * (quantity == RESTRICTED))]
    return Table((factor,), keys, EFFECTS, values, {"measure": [measure] * len(keys)}, [*notes])


def read_quantity(family: Family, name: str, horizon: Any) -> Quantity:
    """One of the estimates, such as 'mean' or 'p95', or the restricted mean up to the `horizon`."""
    if name == RESTRICTED:
        return time_survived(horizon, family)
    if isinstance(name, str) and name[:1] == "p" and name[1:].replace(".", "", 1).isdecimal():
        return percentile(family, float(name[1:]))
    known = {each.name: each for each in usual(family, [])}
    check_choice("quantity", name, [*known, "p95"])
    return known[name]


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
