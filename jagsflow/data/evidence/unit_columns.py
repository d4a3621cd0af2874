"""Where a table states the units of a response and its limits."""

import re
from collections.abc import Sequence

import numpy as np

from jagsflow.data.columns import Distinct
from jagsflow.data.evidence.contents import Contents
from jagsflow.data.notation.names import name_words, names_limit, names_time, subject
from jagsflow.data.notation.numerals import BLANKS
from jagsflow.data.notation.units import heading_unit, is_concentration, is_unit

_UNIT_WORD = re.compile(r"unit[sé]?|uom|einheit")
_REPORTED = "reported_unit"  # where read_wqp keeps the units before their conversion


def find_units(
    contents: Contents, amounts: Sequence[str], limits: Sequence[str]
) -> tuple[list[Distinct], list[Distinct]]:
    """Each statement of the units of the columns `amounts`, and of the columns `limits`."""
    is_converted = bool(reported_units(contents))
    found = {
        name: units
        for name, column in contents.labels.items()
        if name not in contents.used and not (is_converted and name == _REPORTED)
        if (units := _units(column, is_converted and name == "unit"))
    }

    def stated(name: str, is_limit: bool) -> list[Distinct]:
        own = f"{name} unit"
        # read_table's copy serves if its column was left behind, or is still as it made it.
        unit = contents.attrs.get("units", {}).get(name)
        if unit and (own not in found or contents.table[own].dtype == "category"):
            columns = [_throughout(name, unit, contents)]
        else:
            names = [own] if own in found else _columns_for(name, is_limit, list(found), contents)
            columns = [found[each] for each in names]
        if not unit and own not in found and (unit := heading_unit(name)):
            columns.append(_throughout(name, unit, contents))
        return columns

    own = [each for name in amounts for each in stated(name, False)]
    return own, [each for name in limits for each in stated(name, True)]


def reported_units(contents: Contents) -> list[Distinct]:
    """The units before `read_wqp` converted them, if the table came from it."""
    is_converted = {_REPORTED, "unit"} <= contents.labels.keys()
    return [contents.labels[_REPORTED]] if is_converted else []


def _throughout(name: str, unit: str, contents: Contents) -> Distinct:
    return Distinct(name, np.zeros(len(contents.table), dtype=np.intp), [unit, ""])


def _units(column: Distinct, is_converted: bool) -> Distinct | None:
    """The column with nothing but its units, if it has any.

    Under any name it may hold concentrations. Other units need the name, since `m` and `h` could
    be anything, and the name alone does not do, since a "unit" may be a machine or a rock.
    """
    texts = [text for text in column.cells if text.lower() not in BLANKS]
    is_named = any(map(_UNIT_WORD.fullmatch, name_words(column.name)))
    if not (is_named or any(map(is_concentration, texts))):
        return None
    units = {text for text in texts if is_unit(text) or is_concentration(text)}
    if not units and not is_converted:
        return None
    # Among units, a text that is none is one that is not known here.
    kept = set(texts) if is_named or 2 * len(units) >= len(texts) else units
    return column._replace(cells=[text if text in kept else "" for text in column.cells])


def _columns_for(name: str, is_limit: bool, units: list[str], contents: Contents) -> list[str]:
    """Those of the columns of units that have the closest tie to `name`."""
    words, ties = set(name_words(name)), {}
    for other in units:
        is_own, of_limit = contents.describes(other, name), names_limit(other)
        if is_limit:  # it shares the unit of the results, unless a column speaks of its own
            follows = contents.names.index(other) == contents.names.index(name) + 1
            suits = is_own is not False and (is_own or of_limit or follows)
        else:
            suits = of_limit == names_limit(name) and is_own is not False
        # `Flow unit` with L/s is some other quantity's, but `Units` or mg/L may be anyone's.
        is_general = not subject(other) - {"einheit", "unité", "time"}
        cells = contents.labels[other].cells
        is_amount = not names_time(name) and any(map(is_concentration, cells))
        if suits and (is_own or is_general or is_amount):
            theirs = set(name_words(other))
            ties[other] = bool(is_own), is_general, len(words & theirs) / len(words | theirs | {""})
    return [other for other, tie in ties.items() if tie == max(ties.values())]
