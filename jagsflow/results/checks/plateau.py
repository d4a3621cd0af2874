"""What a fit with cure must say: why figures are infinite, and whether the data show a plateau.

A share who are cured can be told from a long tail only if the curve levels off within follow-up
(Maller and Zhou 1996, Survival Analysis with Long-Term Survivors). The model would find a plateau
in any case, so the check is on Kaplan-Meier's curve.
"""

from collections.abc import Iterator

import numpy as np

from jagsflow.core.errors import Caution, Note
from jagsflow.core.weights import weighted_quantile
from jagsflow.model.specification import Specification
from jagsflow.results.checks.nonparametric import Curve

_END = 0.95  # the quantile of the censored times past which too few are at risk to show anything
# Of the curve's fall, in the last third of follow-up. At a constant hazard, this much means that
# about 6% of the events are still to come.
_LATE_FALL = 0.1


def notes_on_cure(spec: Specification) -> Iterator[Note]:
    """In plain words."""
    yield Note(
        "cure_share never have the event. So the mean is infinite, as is any percentile that the "
        "others do not reach. The restricted mean is finite."
    )
    if not (censored := spec.response.right).any():
        return
    (end,) = weighted_quantile(spec.response.lower[censored], spec.weights[censored], [_END])
    curve = Curve.of(spec.response, spec.family.support.floor, spec.window, spec.weights)
    times, fall = curve.upper[curve.upper <= end], curve.mass[curve.upper <= end]
    if not len(times) or np.average(times > (times[0] + 2 * end) / 3, weights=fall) > _LATE_FALL:
        yield Caution(
            f"The curve is still falling as follow-up ends, near {end:.4g}, so the data show no "
            "plateau, and the share who are cured rests on the family. Report survival at times "
            "within follow-up, or follow up for longer.",
            "no plateau",
        )
