"""The columns that terms expand to. formulaic decides which contrasts keep them of full rank."""

from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jagsflow.formula.expressions import Expression

INTERCEPT = "Intercept"

type Parts = tuple[tuple[str, int], ...]


class Column(NamedTuple):
    """One coefficient's label, and the variables whose product it multiplies."""

    label: str
    variables: tuple[Expression, ...]


@lru_cache(maxsize=256)
def term_columns(
    terms: tuple[tuple[str, ...], ...], sizes: tuple[tuple[str, int], ...], factors: frozenset[str]
) -> list[Parts]:
    """For each column, each variable's key with its level or its own column's place.

    `sizes` has each variable's number of levels or columns, so the data themselves are not needed.
    """
    size = dict(sizes)
    if terms[0] == () and all(len(term) == 1 for term in terms[1:]):  # main effects alone
        own = [((key, k),) for (key,) in terms[1:] for k in range(key in factors, size[key])]
        return [(), *own]
    from formulaic import Formula

    context: dict[str, Any] = {key: dict.fromkeys(range(n), np.ones(1)) for key, n in sizes}
    context |= {key: pd.Categorical([0], range(n)) for key, n in sizes if key in factors}
    matrix = Formula([":".join(term) or "1" for term in terms]).get_model_matrix(
        pd.DataFrame(index=[0]), context=context, na_action="ignore"
    )
    columns = []
    for term in matrix.model_spec.structure:
        for scoped in term.scoped_terms:
            places = [
                [(part.factor.expr, k) for k in range(part.reduced, size[part.factor.expr])]
                for part in scoped.factors
            ]
            columns += [parts[::-1] for parts in product(*places[::-1])]  # the first varies fastest
    return columns
