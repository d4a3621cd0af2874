"""How much the answer rests on the prior, chiefly by power scaling (Kallioinen et al. 2024)."""

from typing import Any

import numpy as np
from scipy.special import softmax

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import Caution, Note, listing
from jagsflow.results.inference import Inference, Sample
from jagsflow.results.quantities import in_data_units, wanted
from jagsflow.results.subsets import subsets
from jagsflow.results.summary import ESTIMATE, UCL, Table, summarise

COLUMNS = "prior", "estimate_change", "ucl", "ucl_weaker", "ucl_stronger", "ucl_change"
POWERS = 0.8, 1.25  # ArviZ's
_PRIOR_SHARE = 0.25  # of the prior's sd, at which the prior gives 6% of the information
_MATTERS = 0.1  # five times a limit's simulation error
_MOST_DRAWS = 4000  # for ArviZ's index, which sorts them for each figure


@np.errstate(all="ignore")
def sensitivity(fit: Inference, threshold: Any, at: Any, percentiles: Any, level: float) -> Table:
    """The table of `Fit.sensitivity`."""
    from arviz_stats.base import array_stats

    spec = fit.specification("sensitivity")
    where, quantities = subsets(spec, at), wanted(spec, in_data_units(threshold, spec), percentiles)
    sample, parts = fit.sample, fit.drawn.spaced(_MOST_DRAWS)
    few = Sample(parts, [len(part) for part in parts])
    scaled = [_reweighted(sample, power) for power in (1, *POWERS)]
    lower, upper = (_reweighted(few, power)[None] for power in POWERS)
    keys, rows = [], []
    for subset in where.each:
        values = sample.evaluate(subset, quantities)
        own, weaker, stronger = (summarise(values, each, level) for each in scaled)
        reach = (own[:, [UCL]] - own[:, [ESTIMATE]]) * (quantities[0].range[0] < 0)
        change = np.maximum(abs(weaker - own), abs(stronger - own)) / np.maximum(abs(own), reach)
        index = [
            array_stats.power_scale_sense(each[None], lower, upper, *POWERS)
            for each in few.evaluate(subset, quantities)
        ]
        limits = [each[:, UCL] for each in (own, weaker, stronger, change)]
        block = np.column_stack([index, change[:, ESTIMATE], *limits])
        # A bound does not come from the posterior, so it has no such figures.
        block[[any(each.open_ends(subset.below, subset.above)) for each in quantities]] = np.nan
        rows.append(block * (np.nan if spec.all_censored and fit.edges else 1))
        keys += [where.key(subset.label, each.name) for each in quantities]
    values = np.vstack(rows)
    rests = (values[:, -1] > _MATTERS).tolist()
    note = Note(
        f"The priors are raised to the powers {POWERS[0]} (weaker) and {POWERS[1]} (stronger). A "
        "change is the larger of the two, as a share. ArviZ flags a `prior` figure over 0.05."
    )
    names = where.key("where", "quantity")
    return Table(names, keys, COLUMNS, values, {"rests_on_prior": rests}, [note])


def _reweighted(sample: Sample, power: float) -> Floats:
    """The draws' weights under the priors to this power. Each model keeps its share."""
    found = []
    for part, weights in zip(sample.parts, sample.part_weights, strict=True):
        log_prior = np.sum([*part.log_priors().values()], axis=0)
        found.append(weights.sum() * softmax(np.log(weights) + (power - 1) * log_prior))
    return np.concatenate(found) / sum(sample.shares)


def prior_cautions(fit: Inference) -> list[Caution]:
    """Name the coefficients that the data have hardly narrowed from their wide default prior."""
    if not (spec := fit.program.spec):
        return []
    vague = [
        each.name
        for each in spec.stated[: 0 if spec.all_censored else spec.layout.width]
        if each.prior.default
        and (fit.draws.theta @ each.weights).std() * np.sqrt(each.prior.arguments[1]) > _PRIOR_SHARE
    ]
    text = f"The data say little about {listing(vague)}: the default prior shapes the answer."
    return [Caution(f"{text} Drop that term, or state a prior.", "prior")] if vague else []
