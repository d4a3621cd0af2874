"""Rows as a `Distribution`. Those that are alike share a part, so memory is not rows x draws."""

from collections.abc import Mapping

import numpy as np

from jagsflow.core.arrays import Floats, distinct_rows
from jagsflow.core.weights import root_weighted
from jagsflow.model.draws import Draws
from jagsflow.model.hidden.conditional import design_values
from jagsflow.model.parameters import Encoded
from jagsflow.results.distribution import Distribution

_MOST_DISTINCT = 12  # kinds of row, up to which each is its own part
_MOST_PARTS = 64  # which changes results by under 0.1%
_JUDGING_DRAWS = 200  # enough to tell which rows are alike
_COUNT_UNIT = 0.5  # a change in the log mean that matters to a count
_PART_WIDTH = 0.25  # of the spread within a row
_OTHER_WIDTH = 0.1  # of a log spread or log odds
_POINTS = 400  # in all, for the rows that have a censored value
_MOST_ROWS = 20_000  # with their copies; so many rows fill the strata unaided
_EFFECT_DRAWS = 200  # enough for the means and variances of the groups' effects


def distribution_over(draws: Draws, rows: Encoded, known: Mapping[int, int]) -> Distribution:
    """`known` gives the fitted level of some groupings. The others are averaged over."""
    changes, follows = np.empty((len(draws), 0)), np.empty((len(rows), 0))
    if rows.bounds and rows.bounds.hidden.any():
        rows, changes, follows = _spread_out(draws, rows)
    location, weights, family = rows.location, rows.location.weights, draws.spec.family
    if not draws.spec.layout.is_regression:  # which saves a third of a small fit's estimates
        p = draws.others(rows) | {"eta": draws.beta}
        return Distribution.of(family, p, 0 * draws.beta, np.ones(1))
    own = [(draws.effects[k][:, level], location.groups[k].values) for k, level in known.items()]
    own += [(draws.coefficients, location.columns), (np.ones(len(draws)), location.offset)]
    coefficients, x = map(np.column_stack, zip(*own, (changes, follows), strict=True))
    covariances, loadings = [np.empty((len(draws), 0))], [np.empty((len(x), 0))]
    for k, group in enumerate(location.groups):
        if k not in known:
            covariances.append(draws.covariances[k].reshape(len(draws), -1))
            loadings.append((group.values[:, :, None] * group.values[:, None]).reshape(len(x), -1))
    covariance, loading = np.hstack(covariances), np.hstack(loadings)

    first, labels = distinct_rows(np.column_stack([x, loading, *rows.others.values()]))
    if len(first) <= _MOST_DISTINCT:
        centre, scatter = coefficients @ x[first].T, np.maximum(covariance @ loading[first].T, 0)
        p = draws.others(rows[first]) | {"eta": centre}
        return Distribution.of(family, p, scatter, np.bincount(labels, weights) / weights.sum())

    some = slice(None, None, max(1, len(draws) // _JUDGING_DRAWS))
    # An upper limit comes from the draws with the widest scatter, so rows must be alike in those.
    wide = covariance[np.argsort(covariance @ (weights @ loading))[-len(draws) // 10 :]]
    scatter = np.sqrt(np.maximum(loading @ wide.mean(axis=0), 0))
    labels = _alike(draws[some], rows, coefficients[some], x, scatter)
    sizes = np.bincount(labels, weights)
    members = (labels == np.arange(len(sizes))[:, None]) * (weights / sizes[labels])
    means, scatter = members @ x, np.maximum(covariance @ (members @ loading).T, 0)
    for part, mean in enumerate(means):
        gaps = root_weighted(x[labels == part] - mean, weights[labels == part])
        root = np.linalg.qr(gaps, mode="r") / np.sqrt(sizes[part])
        scatter[:, part] += np.einsum("dc,dc->d", *[coefficients @ root.T] * 2)
    others = draws.others(Encoded(location, {role: members @ x for role, x in rows.others.items()}))
    p = others | {"eta": coefficients @ means.T}
    return Distribution.of(family, p, scatter, sizes / sizes.sum())


def _alike(
    draws: Draws, rows: Encoded, coefficients: Floats, x: Floats, scatter: Floats
) -> np.ndarray:
    """Number the cells of rows that the fit finds alike."""
    mean, family = coefficients.mean(axis=0), draws.spec.family
    root = np.linalg.qr(coefficients - mean, mode="r") / np.sqrt(len(coefficients))
    typical = Draws(draws.spec, np.median(draws.theta, axis=0, keepdims=True), [])
    unit = _COUNT_UNIT if family.support.discrete else family.unit(typical.others(rows)).min()
    keys = np.column_stack([x @ mean, np.linalg.norm(x @ root.T, axis=1), scatter])
    keys = keys / (_PART_WIDTH * np.hypot(unit, scatter.min()))
    if family.support.floor == 0:  # half the variance adds to the log of the mean
        keys = np.column_stack([keys, scatter**2 / 2 / _PART_WIDTH])
    for role, own in rows.others.items():
        slopes = typical.theta[0, draws.spec.layout.coefficients[role]]
        keys = np.column_stack([keys, own @ slopes / _OTHER_WIDTH])
    keys -= keys.min(axis=0)
    for width in 1.5 ** np.arange(1000):
        if (labels := distinct_rows(keys // width)[1]).max() < _MOST_PARTS:
            break
    return labels


def _spread_out(draws: Draws, rows: Encoded) -> tuple[Encoded, Floats, Floats]:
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
