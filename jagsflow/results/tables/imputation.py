"""Plausible values for the censored rows."""

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import Caution, Note
from jagsflow.data.censored import Censored
from jagsflow.model.draws import Draws, blocks
from jagsflow.model.hidden.chain import values_of
from jagsflow.model.likelihood import Observations
from jagsflow.model.simulation import draw_between
from jagsflow.results.inference import Inference
from jagsflow.results.tables import correlations

_WITHOUT_OUTCOME = Note(
    "These copies follow only the variables in the formula, so a later regression on them has its "
    "slope pulled towards 0. Fit that regression here, as in 'outcome ~ log(x)' with x censored, "
    "and use impute(predictors=True)."
)


def impute(fit: Inference, copies: int, seed: int, predictors: bool) -> pd.DataFrame:
    """Each copy uses a posterior draw of its own, so that copies differ as much as they should."""
    if found := fit._correlation:
        return correlations.impute(fit, found, copies, seed)
    spec, rng = fit.specification("impute"), np.random.default_rng(seed)
    names = [spec.name, *(spec.design.censored if predictors else ())]
    limits.check_stored(len(spec.index) * len(names) * copies, "Ask for fewer copies at a time.")
    once = np.unique(spec.kept, return_index=True)[1]
    hidden, values = once[~spec.response.exact[once]], np.full((copies, len(spec.index)), np.nan)
    values[:, spec.kept] = np.where(spec.response.exact, spec.response.lower, np.nan)
    notes, others = [], np.full((len(names) - 1, *values.shape), np.nan)
    if spec.all_censored and spec.one_sided:
        notes = ["Nothing is measured, so nothing is filled in: any value would be the prior's."]
    elif len(hidden) or len(others):
        sample, support = fit.edges[-1] if spec.one_sided else fit.drawn, spec.family.support
        picks = rng.choice(len(sample.parts), copies, p=sample.shares)
        bounds = spec.response[hidden]
        # Rounding, or an underflow to 0, must not put a value on or outside its bounds.
        least = np.maximum(bounds.lower, support.floor)
        least = np.where(support.discrete, least, np.nextafter(least, np.inf))
        for k in np.unique(picks):
            own, draws = np.flatnonzero(picks == k), sample.parts[k]
            draws = draws[rng.choice(len(draws), len(own), replace=len(own) > len(draws))]
            scores = draws.along_series(lambda c: c.sample(rng)) if spec.layout.series else None
            for rows in blocks(np.arange(len(hidden)), len(own)):
                seen = draws.spec.observations[hidden[rows]]
                p = draws.values(spec.layout.rows[hidden[rows]], seed, seen=seen)
                drawn = draw_between(seen, p, rng)
                if scores is not None:
                    drawn = values_of(seen.family, scores[:, hidden[rows]], p)
                filled = np.clip(support.from_working(drawn), least[rows], bounds.upper[rows])
                places: np.ndarray = spec.kept[hidden[rows]]
                filled[drawn == -np.inf] = 0
                values[own[:, None], places] = filled
            if len(others):
                others[:, own[:, None], spec.kept[once]] = _predictors(
                    draws, once, values[own], rng
                )
        notes = [
            f"{level} Its rows are filled in as near their limits as is plausible, so the true "
            f"values may be far {'lower' if level.below else 'higher'}."
            for level in spec.one_sided
        ]
    columns: pd.Index = pd.RangeIndex(1, copies + 1, name="copy")
    if predictors:
        columns = pd.MultiIndex.from_product([names, columns], names=["variable", "copy"])
    table = pd.DataFrame(np.vstack([values, *others]).T, spec.index, columns)
    advice = [] if len(others) else [_WITHOUT_OUTCOME]
    table.attrs["notes"] = *(Caution(text, "one-sided") for text in notes), *advice
    return table


def _predictors(draws: Draws, rows: np.ndarray, copies: Floats, rng: np.random.Generator) -> Floats:
    """(variable, copy, row). Each is drawn given its own copy of the response, so they agree."""
    spec, found = draws.spec, []
    for k, response in enumerate(copies[:, spec.kept[rows]]):
        window = None if spec.window is None else spec.window[rows]
        seen = Observations.of(spec.family, Censored.unchecked(response, response), window)
        found.append(draws[k : k + 1].predictors(spec.rows[rows], seen, rng)[:, 0])
    columns = spec.design.censored_columns(np.tile(rows, len(copies)), np.hstack(found))
    return np.reshape([*columns], (-1, len(copies), len(rows)))
