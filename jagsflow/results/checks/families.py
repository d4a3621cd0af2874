"""family="auto": an average over the positive families, by how well each predicts left-out rows.

Choosing one would ignore the doubt about the family, which is most of the doubt about a mean.
"""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import softmax

from jagsflow.core.errors import Caution, listing
from jagsflow.results import quantities
from jagsflow.results.averaging import LEAST_SHARE
from jagsflow.results.checks.loo import Scores, differences
from jagsflow.results.checks.upper_tail import chance_of_infinite_mean
from jagsflow.results.inference import Inference
from jagsflow.results.subsets import subsets
from jagsflow.results.summary import ESTIMATE, LEVEL, UCL, Table

# The weights before the data. The exponential is a Weibull and a gamma, and so counts for little.
PRIOR_WEIGHTS = {"lognormal": 6, "weibull": 1, "gamma": 1, "loglogistic": 1, "exponential": 0.1}
COLUMNS = "rank", "elpd", "elpd_diff", "dse", "weight", "mean", "mean_ucl"
_CLOSE = 4  # in elpd: the usual mark below which a difference means little
_NO_FINITE_MEAN = 0.995  # a family whose mean is infinite at this quantile answers nothing


def weigh_families(
    fits: Mapping[str, Inference], remarks: Sequence[str]
) -> tuple[dict[str, float], Table]:
    """Each one's share, and the table of their comparison, which has the `remarks` as cautions."""
    spec = next(iter(fits.values())).draws.spec
    notes: list[str] = [Caution(each, "family") for each in remarks]
    scores = {name: Scores.of(fit) for name, fit in fits.items()}
    names = sorted(fits, key=lambda name: -scores[name].total)
    behind, dse = differences(np.transpose([scores[name].elpd for name in names]), spec.weights)
    overall, mean = subsets(spec).each[0], [quantities.mean(spec.family)]
    means = np.vstack([fits[name].summarise(overall, mean, LEVEL) for name in names])

    converged = np.array([fits[name].converged for name in names])
    close = -behind < np.maximum(_CLOSE, 2 * dse)
    infinite = np.array([chance_of_infinite_mean(fits[name]) for name in names])
    finite = (infinite < 1 - _NO_FINITE_MEAN) | spec.is_survival
    usable = converged & finite if (converged & finite & close).any() else converged
    usable |= not usable.any()
    priors = np.minimum([PRIOR_WEIGHTS[name] for name in names], 1 if spec.is_survival else np.inf)
    weights = softmax(np.where(usable, behind + np.log(priors), -np.inf))
    weights *= weights >= LEAST_SHARE
    weights /= weights.sum()

    verdicts = np.where(close, "not clearly worse", "worse").astype(object)
    verdicts[~usable], verdicts[~converged] = "no finite mean", "NOT CONVERGED"
    verdicts[weights.argmax()] = "chosen" if converged.any() else "NOT CONVERGED"
    if converged[0] and not usable[0]:
        notes.append(
            f"The {names[0]} scores best but is passed over, because its tail may be too heavy to "
            "have a finite mean."
        )
    if shaky := [name for name in compress(names, weights) if scores[name].cautions]:
        notes.append(
            f"The scores of {listing(shaky)} hang on a few extreme rows (high Pareto k), so they "
            "are rough and likely too good."
        )
    totals = [scores[name].total for name in names]
    values: list[Any] = [range(len(names)), totals, behind, dse, weights, means[:, [ESTIMATE, UCL]]]
    keys, text = [(name,) for name in names], {"verdict": list(verdicts)}
    table = Table(("family",), keys, COLUMNS, np.column_stack(values), text, notes)
    return dict(zip(names, weights.tolist(), strict=True)), table
