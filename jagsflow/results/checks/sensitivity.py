"""How far each reported figure moves with the prior, by power scaling (Kallioinen et al. 2024)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import Note
from jagsflow.results.inference import Inference, Sample
from jagsflow.results.quantities import Quantity
from jagsflow.results.subsets import Subset, Subsets
from jagsflow.results.summary import ESTIMATE, UCL, Table, summarise

COLUMNS = "prior", "estimate_change", "ucl", "ucl_weaker", "ucl_stronger", "ucl_change"
POWERS = 0.8, 1.25  # ArviZ's
_MATTERS = 0.1  # five times a limit's simulation error
_MOST_DRAWS = 4000  # for ArviZ's index, which sorts them for each figure


def sensitivity(
    fit: Inference, where: Subsets, quantities: Sequence[Quantity], level: float
) -> Table:
    """The table of `Fit.sensitivity`."""
    from arviz_stats.base import array_stats

    sample, parts = fit.sample, fit.drawn.spaced(_MOST_DRAWS)
    scaled = _scaled_weights(sample, _log_priors(sample))
    log_prior = np.concatenate([own - own.mean() for own in _log_priors(Sample(parts))])
    lower, upper = (softmax((power - 1) * log_prior)[None] for power in POWERS)
    keys, rows = [], []
    for subset in where.each:
        (own, weaker, stronger), change = _moved(sample, scaled, subset, quantities, level)
        with np.errstate(all="ignore"):
            index = [
                array_stats.power_scale_sense(values[None], lower, upper, *POWERS)
                for values in Sample(parts).evaluate(subset, quantities)
            ]
        limits = [each[:, UCL] for each in (own, weaker, stronger, change)]
        block = np.column_stack([index, change[:, ESTIMATE], *limits])
        # A bound does not come from the posterior, so it has no such figures.
        block[[any(each.open_ends(subset.below, subset.above)) for each in quantities]] = np.nan
        rows.append(block * (np.nan if fit.draws.spec.all_censored and fit.edges else 1))
        keys += [where.key(subset.label, each.name) for each in quantities]
    values = np.vstack(rows)
    rests = (values[:, -1] > _MATTERS).tolist()
    note = Note(
        f"The priors are raised to the powers {POWERS[0]} (weaker) and {POWERS[1]} (stronger). A "
        "change is the larger of the two, as a share. ArviZ flags a `prior` figure over 0.05."
    )
    names = where.key("where", "quantity")
    return Table(names, keys, COLUMNS, values, {"rests_on_prior": rests}, [note])


def _log_priors(sample: Sample) -> list[Floats]:
    return [np.sum([*part.log_priors().values()], axis=0) for part in sample.parts]


def _scaled_weights(sample: Sample, logs: list[Floats]) -> list[Floats]:
    """Of the draws, under the priors as they are, weaker and stronger."""
    parts = [*zip(sample.shares, map(np.log, sample.part_weights), logs, strict=True)]
    return [
        np.concatenate([share * softmax(own + (power - 1) * prior) for share, own, prior in parts])
        for power in (1, *POWERS)
    ]


def _moved(
    sample: Sample, scaled: list[Floats], subset: Subset, wanted: Sequence[Quantity], level: float
) -> tuple[list[Floats], Floats]:
    """The summaries under each set of weights, and the larger change in each figure, as a share."""
    values = sample.evaluate(subset, wanted)
    own, weaker, stronger = found = [summarise(values, each, level) for each in scaled]
    with np.errstate(all="ignore"):
        reach = (own[:, [UCL]] - own[:, [ESTIMATE]]) * (wanted[0].range[0] < 0)
        change = np.maximum(abs(weaker - own), abs(stronger - own)) / np.maximum(abs(own), reach)
    return found, change
