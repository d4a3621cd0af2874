"""The results of `correlate` that concern each of its variables."""

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.errors import Note
from jagsflow.model.correlation import Correlation
from jagsflow.results.distribution import Distribution
from jagsflow.results.inference import Inference
from jagsflow.results.quantities import Quantity
from jagsflow.results.summary import COLUMNS, Table, check_level, summarise


def estimates(fit: Inference, found: Correlation, wanted: list[Quantity], level: float) -> Table:
    """A block for each variable."""
    means, log_sds, _ = found.joint.split(_theta(fit, found))
    values = []
    for mean, sd in zip(means.swapaxes(0, 1), np.exp(log_sds.T), strict=True):
        p = {"eta": mean, "spread": sd[:, None]}
        own = Distribution.of(found.family, p, 0 * mean, np.ones(1))
        values += [each.of(own) for each in wanted]
    rows = summarise(np.array(values), None, check_level(level))[:, :-1]
    keys = [(name, each.name) for name in found.values for each in wanted]
    note = Note("Each variable's estimates use what the others say about its censored values.")
    return Table(("where", "quantity"), keys, COLUMNS[:-1], rows, notes=[note])


def impute(fit: Inference, found: Correlation, copies: int, seed: int) -> pd.DataFrame:
    """The columns are by variable and copy. A copy's variables belong together."""
    limits.check_stored(len(found.index) * len(found.values) * copies, "Ask for fewer copies.")
    rng, theta = np.random.default_rng(seed), _theta(fit, found)
    theta = theta[rng.choice(len(theta), copies, replace=copies > len(theta))]
    drawn = found.joint.conditional(theta, found.bounds).sample(rng)
    drawn = found.family.support.from_working(drawn)
    values = np.full((*drawn.shape[:2], len(found.index)), np.nan)
    for own, cells, bounds in zip(values, drawn, found.values.values(), strict=True):
        own[:, found.kept] = np.clip(cells, bounds.lower, bounds.upper)
    names = [list(found.values), range(1, copies + 1)]
    columns = pd.MultiIndex.from_product(names, names=["variable", "copy"])
    table = pd.DataFrame(values.reshape(len(columns), -1).T, found.index, columns)
    table.attrs["notes"] = ()
    return table


def _theta(fit: Inference, found: Correlation) -> np.ndarray:
    return found.parameters.theta_of(fit.run.posterior)
