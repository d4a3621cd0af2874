"""Plausible values for the censored rows."""

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.errors import Caution
from jagsflow.model.draws import blocks
from jagsflow.model.simulation import draw_between
from jagsflow.results.inference import Inference
from jagsflow.results.tables import correlations


def impute(fit: Inference, copies: int, seed: int) -> pd.DataFrame:
    """Each copy uses a posterior draw of its own, so that copies differ as much as they should."""
    if found := fit._correlation:
        return correlations.impute(fit, found, copies, seed)
    spec, rng = fit.specification("impute"), np.random.default_rng(seed)
    limits.check_stored(len(spec.index) * copies, "Ask for fewer copies at a time.")
    once = np.unique(spec.kept, return_index=True)[1]
    hidden, values = once[~spec.response.exact[once]], np.full((copies, len(spec.index)), np.nan)
    values[:, spec.kept] = np.where(spec.response.exact, spec.response.lower, np.nan)
    notes = []
    if spec.all_censored and spec.one_sided:
        notes = ["Nothing is measured, so nothing is filled in: any value would be the prior's."]
    elif len(hidden):
        sample, support = fit.edges[-1] if spec.one_sided else fit.drawn, spec.family.support
        picks = rng.choice(len(sample.parts), copies, p=sample.shares)
        bounds = spec.response[hidden]
        # Rounding, or an underflow to 0, must not put a value on or outside its bounds.
        least = np.maximum(bounds.lower, support.floor)
        least = np.where(support.discrete, least, np.nextafter(least, np.inf))
        for k in np.unique(picks):
            own, draws = np.flatnonzero(picks == k), sample.parts[k]
            draws = draws[rng.choice(len(draws), len(own), replace=len(own) > len(draws))]
            for rows in blocks(np.arange(len(hidden)), len(own)):
                seen = draws.spec.observations[hidden[rows]]
                p = draws.values(spec.layout.rows[hidden[rows]], seed, seen=seen)
                drawn = draw_between(seen, p, rng)
                filled = np.clip(support.from_working(drawn), least[rows], bounds.upper[rows])
                places: np.ndarray = spec.kept[hidden[rows]]
                filled[drawn == -np.inf] = 0
                values[own[:, None], places] = filled
        notes = [
            f"{level} Its rows are filled in as near their limits as is plausible, so the true "
            f"values may be far {'lower' if level.below else 'higher'}."
            for level in spec.one_sided
        ]
    table = pd.DataFrame(values.T, spec.index, pd.RangeIndex(1, copies + 1, name="copy"))
    table.attrs["notes"] = tuple(Caution(text, "one-sided") for text in notes)
    return table
