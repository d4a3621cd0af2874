"""Groups in new rows that the fit has not seen: new ones, or misspelt ones."""

from dataclasses import replace

import pandas as pd

from jagsflow.core.errors import listing, suggest
from jagsflow.formula.design import Matrices
from jagsflow.model.specification import Specification
from jagsflow.results.subsets import unnamed_groupings

_MOST_SUGGESTIONS = 3


def encode_new(spec: Specification, table: pd.DataFrame) -> tuple[Matrices, list[str]]:
    """The rows, and notes that name their unseen groups. A grouping left out is a new group."""
    design, unnamed = spec.design, unnamed_groupings(spec, table)
    rows = design.encode(table.assign(**{name: design.table[name].iloc[0] for name in unnamed}))
    groups, notes = [], {}
    for group, fitted in zip(rows.groups, design.matrices.groups, strict=True):
        if set(unnamed) & {group.grouping, *group.grouping.split(":")}:
            groups.append(replace(group, levels=[""] * len(group.levels)))  # no label is blank
            continue
        groups.append(group)
        if unseen := sorted(set(group.levels) - set(fitted.levels)):
            nearest = (suggest(label, fitted.levels) for label in unseen[:_MOST_SUGGESTIONS])
            notes[group.grouping] = (
                f"No fitted {group.grouping} is called {listing([repr(each) for each in unseen])}, "
                "so those rows describe a new group from the population, and use no data of "
                f"their own. {' '.join(dict.fromkeys(nearest))}"
            )
    return replace(rows, groups=groups), list(notes.values())
