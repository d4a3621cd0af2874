"""The choice of a family by leave-one-out cross-validation."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from jagsflow.core.errors import JagsflowError, JagsflowWarning, listing
from jagsflow.families.catalogue import FAMILIES
from jagsflow.results.comparison import compare
from jagsflow.results.estimates import estimates
from jagsflow.results.fit import Fit
from jagsflow.results.wording import number

_CLOSE = 4  # in elpd: the usual mark below which a difference means little


def choose_family(fit_with: Callable[[str], Fit]) -> tuple[Fit, pd.DataFrame]:
    """The best converged fit among the positive families, and the comparison.

    The table is `compare`'s, with each family's mean, and with `attrs["cautions"]`.
    """
    default, *others = [name for name, family in FAMILIES.items() if family.positive]
    cautions = []
    with warnings.catch_warnings():
        # The chosen fit's notes, and the table's verdicts, hold all that these would say.
        warnings.simplefilter("ignore", JagsflowWarning)
        fits = {default: fit_with(default)}
        for name in others:
            try:
                fits[name] = fit_with(name)
            except JagsflowError as error:
                cautions.append(f"The {name} family is not compared: {error}")
        table = compare(fits).rename_axis("family")

    means = [estimates(fits[name].draws_for("compare")).iloc[0] for name in table.index]
    table["mean"], table["mean_ucl"] = np.array([row[["estimate", "ucl"]] for row in means]).T
    converged = np.array([fits[name].converged for name in table.index])
    close = table["elpd_diff"].abs() < np.maximum(_CLOSE, 2 * table["dse"])
    table["verdict"] = np.where(close, "not clearly worse", "worse")
    best = table.index[converged.argmax()]
    # An infinite mean answers nothing, so it yields to a family that is not clearly worse.
    if len(usable := table.index[converged & close & np.isfinite(table["mean_ucl"])]):
        if usable[0] != best:
            cautions.append(
                f"The {best} scores best but is passed over, because its tail may be too heavy "
                "to have a finite mean."
            )
        best = usable[0]
    table.loc[best, "verdict"] = "chosen"
    table.loc[(table["rank"] == 0) & (table.index != best), "verdict"] = "no finite mean"
    table.loc[~converged, "verdict"] = "NOT CONVERGED"

    if len(shaky := table.index[table["diag_elpd"] != ""]):
        cautions.append(
            f"The scores of {listing(shaky)} hang on a few extreme rows (high Pareto k), so they "
            "are rough and likely too good."
        )
    rivals = table.loc[close & converged, "mean_ucl"]
    if rivals.max() > 2 * rivals.min():
        cautions.append(
            "Families that the data cannot tell apart put the mean's upper limit anywhere from "
            f"{number(rivals.min())} ({rivals.idxmin()}) to {number(rivals.max())} "
            f"({rivals.idxmax()}). The intervals here leave that doubt out."
        )
    table.attrs["cautions"] = cautions
    return fits[best], table
