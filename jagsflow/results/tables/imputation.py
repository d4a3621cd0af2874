"""Plausible values for the censored rows."""

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import Caution, Note
from jagsflow.data.censored import Censored
from jagsflow.model.correlation import Correlation
from jagsflow.model.draws import Draws, blocks
from jagsflow.model.hidden.chain import values_of
from jagsflow.model.likelihood import Observations
from jagsflow.results.inference import Inference

_WITHOUT_OUTCOME = Note(
    "These copies follow only the variables in the formula, so a later regression on them has its "
    "slope pulled towards 0. Fit that regression here, as in 'outcome ~ log(x)' with x censored, "
    "and use impute(predictors=True)."
)


def impute(fit: Inference, copies: int, seed: int, predictors: bool) -> pd.DataFrame:
    """Each copy uses a posterior draw of its own, so that copies differ as much as they should."""
    model, notes = fit._correlation or fit.specification("impute"), []
    if isinstance(model, Correlation):
        names = [*model.values]
    else:
        names = [model.name, *(model.design.censored if predictors else ())]
    limits.check_stored(len(model.index) * len(names) * copies, "Ask for fewer copies at a time.")
    values = np.full((len(names), copies, len(model.index)), np.nan)
    if isinstance(model, Correlation):
        _fill_correlated(values, model, model.parameters.theta_of(fit.run.posterior), seed)
    else:
        notes = [Caution(text, "one-sided") for text in _fill(values, fit, seed)]
    columns: pd.Index = pd.RangeIndex(1, copies + 1, name="copy")
    if predictors or len(names) > 1:
        columns = pd.MultiIndex.from_product([names, columns], names=["variable", "copy"])
    table = pd.DataFrame(values.reshape(len(columns), -1).T, model.index, columns)
    table.attrs["notes"] = *notes, *[_WITHOUT_OUTCOME] * (len(names) == 1)
    return table


def _fill_correlated(values: Floats, model: Correlation, theta: Floats, seed: int) -> None:
    """`values` is (variable, copy, row). A copy's variables belong together."""
    rng, copies = np.random.default_rng(seed), values.shape[1]
    theta = theta[rng.choice(len(theta), copies, replace=copies > len(theta))]
    drawn = model.joint.conditional(theta, model.bounds).sample(rng)
    drawn = model.family.support.from_working(drawn)
    for own, cells, bounds in zip(values, drawn, model.values.values(), strict=True):
        own[:, model.kept] = np.clip(cells, bounds.lower, bounds.upper)


def _fill(values: Floats, fit: Inference, seed: int) -> list[str]:
    """The same for the response and any predictors. It returns the reasons to doubt them."""
    spec, rng, response = fit.draws.spec, np.random.default_rng(seed), values[0]
    response[:, spec.kept] = np.where(spec.response.exact, spec.response.lower, np.nan)
    if spec.all_censored and spec.one_sided:
        return ["Nothing is measured, so nothing is filled in: any value would be the prior's."]
    once, support = np.unique(spec.kept, return_index=True)[1], spec.family.support
    hidden, sample = once[~spec.response.exact[once]], fit.edges[-1] if fit.edges else fit.drawn
    picks = rng.choice(len(sample.parts), len(response), p=sample.shares)
    # Rounding, or an underflow to 0, must not put a value on or outside its bounds.
    least, most = np.maximum(spec.response.lower, support.floor), spec.response.upper
    least = np.where(support.discrete, least, np.nextafter(least, np.inf))
    for k in np.unique(picks):
        own, draws = np.flatnonzero(picks == k), sample.parts[k]
        draws = draws[rng.choice(len(draws), len(own), replace=len(own) > len(draws))]
        scores = draws.along_series(lambda c: c.sample(rng)) if spec.layout.series else None
        for rows in blocks(hidden, len(own)):
            seen = draws.spec.observations[rows]
            p = draws.values(spec.layout.rows[rows], seed, seen=seen)
            drawn = seen.simulate(p, rng)
            if scores is not None:
                drawn = values_of(seen.family, scores[:, rows], p)
            filled = np.clip(support.from_working(drawn), least[rows], most[rows])
            response[np.ix_(own, spec.kept[rows])] = np.where(drawn == -np.inf, 0, filled)
        if len(values) > 1:
            values[1:, own[:, None], spec.kept[once]] = _predictors(draws, once, response[own], rng)
    return [
        f"{level} Its rows are filled in as near their limits as is plausible, so the true "
        f"values may be far {'lower' if level.below else 'higher'}."
        for level in spec.one_sided
    ]


def _predictors(draws: Draws, rows: np.ndarray, copies: Floats, rng: np.random.Generator) -> Floats:
    """(variable, copy, row). Each is drawn given its own copy of the response, so they agree."""
    spec, window, found = draws.spec, draws.spec.window_at(rows), []
    for k, response in enumerate(copies[:, spec.kept[rows]]):
        seen = Observations.of(spec.family, Censored.unchecked(response, response), window)
        found.append(draws[k : k + 1].predictors(spec.rows[rows], seen, rng)[:, 0])
    columns = spec.design.censored_columns(np.tile(rows, len(copies)), np.hstack(found))
    return np.reshape([*columns], (-1, len(copies), len(rows)))
