"""Rows with censored predictors as ordinary rows, for the distribution of values over them."""

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.model.draws import Draws
from jagsflow.model.hidden.conditional import design_values
from jagsflow.model.parameters import Encoded

_POINTS = 400  # in all, for the rows that have a censored value
_MOST_ROWS = 20_000  # with their copies; so many rows fill the strata unaided
_EFFECT_DRAWS = 200  # enough for the means and variances of the groups' effects


def spread_out(draws: Draws, rows: Encoded) -> tuple[Encoded, Floats, Floats]:
    """Copies of the rows, whose censored values lie at evenly spread quantiles.

    The values are those at the central parameters. In a draw, each copy's eta gains the product
    of the other two results, (draw, move) and (copy, move), as the values follow the parameters.
    """
    joint, censored_x = draws.spec.parameters.joint, rows.location.censored_x
    assert joint and censored_x and rows.bounds
    hidden = rows.bounds.hidden
    copies = max(1, min(-(-_POINTS // hidden.any(axis=0).sum()), _MOST_ROWS // len(rows)))
    own = draws.theta[:, -joint.size :]
    centre, sds = np.median(own, axis=0), np.maximum(own.std(axis=0), 1e-12)
    thetas = centre + np.vstack([0 * sds, np.diag(sds), -np.diag(sds)])
    given = joint.conditional(thetas, rows.bounds)
    if draws.spec.layout.groups:
        means, variances = draws.thinned(_EFFECT_DRAWS).predictor_shifts(rows)
        variances = means.var(axis=1) + np.median(variances, axis=1)
        given = given.moved(means.mean(axis=1)[:, None], variances[:, None])

    # A row's copies are a stratum apart, and rows are offset so that together they fill the strata.
    rng, shares = np.random.default_rng(0), np.full((len(hidden), copies, 1, len(rows)), 0.5)
    for k, chosen in enumerate(hidden):
        offsets = (rng.permutation(chosen.sum()) + 0.5) / max(chosen.sum(), 1)
        strata = rng.permuted(np.tile(np.arange(copies)[:, None], len(offsets)), axis=0)
        shares[k][:, 0, chosen] = (strata + offsets) / copies
    with np.errstate(all="ignore"):
        values = design_values(given.proposal().at(shares)[0], joint.on_logs)

    # A move to either side of each parameter, times each coefficient that carries it to eta.
    used, scores = censored_x.loadings.any(axis=(0, 1)), (own - centre) / sds
    moves = np.maximum(np.hstack([scores, -scores]), 0)
    steps = values[:, :, 1:] - values[:, :, :1]
    follows = np.einsum("kcmr,krb->crbm", steps, censored_x.loadings[..., used])
    repeated = rows[np.tile(np.arange(len(rows)), copies)]
    return (
        repeated.completed(values[:, :, 0].reshape(len(hidden), -1)),
        (draws.beta[:, used, None] * moves[:, None]).reshape(len(draws), -1),
        follows.reshape(len(repeated), -1),
    )
