"""What the fit makes of the largest values: a second population, or values too large for it."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import Caution, Note
from jagsflow.core.weights import row_of_copy
from jagsflow.model.draws import Draws
from jagsflow.results.inference import Inference
from jagsflow.results.subsets import subsets

KIND, TOO_LARGE = "upper tail", "too large"
_FEWEST_ROWS = 8  # with fewer, one large value widens the fit enough to hide
_UNLIKELY = 0.01  # for the largest value; the next two get a quarter and a ninth of it
_TOP = np.arange(1, 4)  # the largest values that are tested, one by one
_LIKELY = 0.95  # a probability of two populations that goes without saying


def notes_on_tail(fit: Inference) -> Iterator[Note]:
    """In plain words."""
    if two := [(share, m.draws) for share, m in fit.parts if m.draws.spec.family.components > 1]:
        yield from _second_population(two)
    if _is_contradicted(fit):
        family = fit.draws.spec.family
        remedy = "the negbinomial, or more terms" if family.support.discrete else "components=2"
        yield Caution(
            f"The largest values are too large for the {family.name} model, so its limits on a "
            "mean or a high percentile are likely too low. Find out whether they are errors or hot "
            f"spots{'' if two else f'. To allow for them, use {remedy}'}.",
            TOO_LARGE,
        )


def _is_contradicted(fit: Inference) -> bool:
    """Whether the largest few values are too large for their number, on average over the models."""
    spec = fit.draws.spec
    if spec.total_weight < _FEWEST_ROWS or spec.of_times or spec.all_censored:
        return False
    chances = np.average([*map(_chances_of_largest, fit.drawn.parts)], 0, fit.drawn.shares)
    return bool((chances * _TOP**2).min() < _UNLIKELY)


def chance_of_infinite_mean(fit: Inference) -> float:
    """Of the values of all fitted rows."""
    overall = subsets(fit.draws.spec).each[0]
    each = [np.isinf(overall.distribution(draws).mean()).mean() for draws in fit.drawn.parts]
    return float(np.dot(each, fit.drawn.shares))


def _chances_of_largest(draws: Draws) -> Floats:
    """For each of the `_TOP` ranks, that the value of that rank lies as far out as it does.

    Rows' chances of a higher value are uniform, so the kth least of n is beta(k, n + 1 - k).
    """
    spec = draws.spec
    chances = 1 - spec.observations.shares_below(draws.central_values)[0]
    order = np.argsort(chances)[: len(_TOP)]
    least = chances[order[row_of_copy(spec.weights[order], _TOP - 1)]]
    return special.betainc(_TOP, spec.total_weight + 1 - _TOP, least)


def _high_population(draws: Draws) -> tuple[float, float, float]:
    """Its share, its ratio, and the number of its values that are bounded on both sides."""
    seen, p = draws.spec.observations, draws.central_values
    bounded = (seen.chance_of_high(p) * draws.spec.weights)[np.isfinite(seen.lower + seen.upper)]
    return p["high_share"].item(), p["high_ratio"].item(), bounded.sum()


def _second_population(models: list[tuple[float, Draws]]) -> Iterator[Note]:
    """From the models that have one, with their shares."""
    weights, parts = zip(*models, strict=True)
    spec, chance = parts[0].spec, sum(weights)
    share, ratio, measured = np.average([*map(_high_population, parts)], 0, weights)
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
    if measured < 0.5:
        text = "The high population has no measured value, so the mean's upper limit rests on the"
        yield Caution(f"{text} prior. Measure those over the range again, diluted.", "prior")


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.10g}"
