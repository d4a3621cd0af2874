"""The one unit that the rows of a response must share."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import pandas as pd

from jagsflow.core.errors import DataError, listing, name_rows
from jagsflow.data.notation.cells import Distinct
from jagsflow.data.notation.units import dimension


def one_unit(name: str, columns: Sequence[Distinct], labels: pd.Index) -> str | None:
    """The unit that these columns of unit names agree on, if they name any. Several are refused."""
    spellings: dict[tuple[str, int], list[str]] = {}
    for column in columns:
        for spelling in column.present():
            spellings.setdefault(dimension(spelling), []).append(spelling)
    if len(spellings) < 2:
        return next((same[0] for same in spellings.values()), None)

    def where(same: list[str]) -> str:
        found = [(column.name, column.each(same.__contains__)) for column in columns]
        sources = dict.fromkeys(source for source, rows in found if rows.any())
        rows = name_rows(labels[np.any([rows for _, rows in found], axis=0)])
        several = len({source for source, _ in found}) > 1
        return f"{same[0]} in {f'the column {listing(sources)}, ' * several}{rows}"

    raise DataError(
        f"{name} mixes {len(spellings)} units: "
        f"{'; '.join(map(where, islice(spellings.values(), 6)))}. Convert them to one unit and "
        "correct what states it, keep only the rows of one, or fit each apart with by= (--by)."
    )
