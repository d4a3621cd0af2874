"""What the fit makes of the largest values: a second population, or values too large for it."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from jagsflow.core.notes import Caution, Note
from jagsflow.core.weights import row_of_copy
from jagsflow.model.draws import Draws
from jagsflow.results.inference import Inference

KIND = "upper tail"
_FEWEST_ROWS = 8  # with fewer, one large value widens the fit enough to hide
_UNLIKELY = 0.01  # for the largest value; the next two get a quarter and a ninth of it
_TOP = np.arange(1, 4)  # the largest values that are tested, one by one
_LIKELY = 0.95  # a probability of two populations that goes without saying


def notes_on_tail(fit: Inference) -> Iterator[Note]:
    """In plain words."""
    pairs = zip(fit.drawn.parts, fit.drawn.shares, strict=True)
    if two := [(draws, share) for draws, share in pairs if draws.spec.family.components > 1]:
        yield from _second_population(two[0][0], sum(share for _, share in two))
    if is_contradicted(fit):
        family = fit.draws.spec.family
        remedy = "the negbinomial, or more terms" if family.support.discrete else "components=2"
        yield Caution(
            f"The largest values are too large for the {family.name} model, so its limits on a "
            "mean or a high percentile are likely too low. Find out whether they are errors or hot "
            f"spots{'' if two else f'. To allow for them, use {remedy}'}.",
            KIND,
        )


def is_contradicted(fit: Inference) -> bool:
    """Whether the largest few values are too large for their number, in each of the models."""
    spec = fit.draws.spec
    if (rows := spec.total_weight) < _FEWEST_ROWS or spec.is_survival or spec.all_censored:
        return False
    for draws in fit.drawn.parts:
        chances = 1 - draws.spec.observations.shares_below(draws.central_values)[0]
        order = np.argsort(chances)[: len(_TOP)]
        smallest = chances[order[row_of_copy(spec.weights[order], _TOP - 1)]]
        if (special.betainc(_TOP, rows + 1 - _TOP, smallest) * _TOP**2).min() >= _UNLIKELY:
            return False
    return True


def _second_population(draws: Draws, chance: float) -> Iterator[Note]:
    spec, p = draws.spec, draws.central_values
    seen, share, ratio = spec.observations, p["high_share"].item(), p["high_ratio"].item()
    fewer, side = (share, "higher") if share < 0.5 else (1 - share, "lower")
    size = f"{_rounded(ratio)}{' times' * spec.family.support.on_logs} {side}"
    opening = "There" if chance > _LIKELY else f"With probability {chance:.0%} there"
    text = f"{opening} is a second population: about {_rounded(100 * fewer)}% of the values, about"
    text += f" {size} than the rest."
    if any(getattr(note, "kind", "") == KIND for note in spec.notes):  # nobody asked for it
        kinds = "hot spots" if share < 0.5 else "a sign of another family"
        advice = f"Find out whether those are errors, another kind of sample, or {kinds}."
        yield Caution(f"{text} Every figure allows for that. {advice}", KIND)
    else:
        yield Note(text, KIND)
    if (seen.chance_of_high(p) * spec.weights)[np.isfinite(seen.lower + seen.upper)].sum() < 0.5:
        text = "The high population has no measured value, so the mean's upper limit rests on the"
        yield Caution(f"{text} prior. Measure those over the range again, diluted.", "prior")


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.10g}"
