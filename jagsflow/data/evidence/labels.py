"""What a table's labels say that each result is: its unit, and its analyte, fraction or medium.

Kinds leave no proof in the numbers, since sites differ as analytes do. So a small vocabulary is
weighed with whether the labels repeat, and whether the response could hold several kinds: a
`result` may, while a `density` says what it is.
"""

import re
from collections.abc import Collection

import numpy as np

from jagsflow.data.columns import Distinct
from jagsflow.data.evidence.contents import Contents
from jagsflow.data.evidence.weights import GUESS, HINT, PROOF
from jagsflow.data.notation.flags import YES_NO
from jagsflow.data.notation.names import name_words, names_limit, names_time, subject
from jagsflow.data.notation.numerals import BLANKS
from jagsflow.data.notation.units import heading_unit, is_concentration, is_unit

_AROUND = (
    r"(?:result|sample|activity|lab|test|standard|n[ao]{1,2}m[ein]?|nombre|co?de?|c[oó]di[gc][oe]"
    r"|label|text|type|id|no|nr|num[bm]er|lb|libell[eé]|d[eu]l?|long|short|court|desc\w*"
    r"|bezeichnung|omschrijving)*"
)
_HEADING = re.compile(
    rf"{_AROUND}(?:(?P<sure>anal[yi]t[eoi]?n?|par[aá]m(?:[eè]t+e?r[eoi]?)?|parm|constituent|cas"
    r"|casrn|characteristic|determinand|pollu[ta]+nt|contaminante?|congener|kenngröße|lbtest)"
    r"|compound|compos[ét]o?|chemical|su\w?stan[cz]\w*|sostanza|\w*stoff?|element|metal|pesticide"
    r"|mol[eé]cule|(?P<text>fra[ck]tion|medi(?:a|um)|matri(?:x|ce|z))"
    rf"|(?P<vague>variable|test|component|indicator|assay|marker|messgröße))s?{_AROUND}"
)
_KINDS = re.compile(
    r"(total(?: recoverable)?|dissolved|suspended|particulate|(?:un)?filtered|respirable|inhalable)"
    r"|((?:(?:ground|surface|drinking|waste|sea|pore) ?)?water|soil|sediment|sludge|air|biota)"
    r"|(alumini?um|arsenic|barium|cadmium|calcium|chromium|cobalt|copper|iron|lead|magnesium"
    r"|manganese|mercury|nickel|selenium|uranium|zinc|ammonia|nitrate|nitrite|phosphorus|chloride"
    r"|sulfate|benzene|toluene|atrazine|pfo[as]|blei|zink|plom[bo]"
    r"|(?-i:As|Cd|Cr|Cu|Fe|Hg|Mn|Ni|Pb|Zn)|\d{2,7}-\d\d-\d)",
    re.IGNORECASE,
)
_MEDIA = 2  # their group
_UNSTATED = BLANKS - {"na"} | {"not stated"}
_UNIT_WORD = re.compile(r"unit[sé]?|uom|einheit")
_REPORTED = "reported_unit"  # where read_wqp keeps the units before their conversion


def find_strata(
    contents: Contents, predictors: Collection[str], is_named: bool, is_lab: bool
) -> list[tuple[Distinct, int]]:
    """The columns of several kinds that the predictors do not tell apart, each with its weight.

    `is_named` says that the response's name tells what it is, and `is_lab` that it has non-detects
    or the unit of a concentration.
    """
    found, is_lab = [], is_lab or not is_named
    for name in contents.names:
        heading = _HEADING.fullmatch("".join(name_words(name)))
        # Analytes may go by their codes, but a number named fraction is a share.
        form = heading.lastgroup if heading else ""
        is_coded = form in ("sure", None) and contents.kinds[name] in "iu"
        column = contents.distinct(name) if is_coded else contents.labels.get(name)
        has_kinds = bool(column and _has_kinds(column, is_named))
        if column and (heading or has_kinds):
            column = _stated(column)
            kinds = {kind.lower() for kind in column.cells} - {""}
            weight = GUESS * (form == "sure") + HINT * has_kinds
            weight = max(weight, is_lab * (GUESS if form == "vague" and not has_kinds else PROOF))
            if len(kinds) >= len(column.places):  # it only names the rows
                weight -= HINT if form == "sure" else GUESS
            if weight >= GUESS and len(kinds) > 1 and not kinds <= YES_NO.keys():
                found.append((column, weight))
    modelled = [column for column, _ in found if column.name in predictors]
    return [each for each in found if not any(_determines(one, each[0]) for one in modelled)]


def _has_kinds(column: Distinct, is_named: bool) -> bool:
    """Whether it names two fractions, two media or two common analytes.

    Beside a response that `is_named`, such as `mic`, a medium says where a specimen came from.
    """
    found = {c.lower(): m.lastindex for c in map(str, column.cells) if (m := _KINDS.fullmatch(c))}
    groups = [group for group in found.values() if not (is_named and group == _MEDIA)]
    return len(set(groups)) < len(groups)


def _stated(column: Distinct) -> Distinct:
    """With one spelling for Lead and LEAD, and nothing where no kind is stated."""
    first: dict[str, str] = {}
    texts = [str(cell) for cell in column.cells]
    same = [first.setdefault(text.lower() if text[2:] else text, text) for text in texts]
    return column._replace(cells=["" if text.lower() in _UNSTATED else text for text in same])


def _determines(one: Distinct, other: Distinct) -> bool:
    """Whether `other` only repeats `one`, as an analyte's code does its name."""
    places = set(zip(one.places.tolist(), other.places.tolist(), strict=True))
    pairs = {(one.cells[a], other.cells[b]) for a, b in places if other.cells[b]}
    return len(pairs) == len(dict(pairs))


def unit_columns(contents: Contents) -> dict[str, Distinct]:
    """The unused columns that hold units, with nothing else in them.

    Under any name a column may hold concentrations. Other units need the name, since `m` and `h`
    could be anything, and the name alone does not do, since a "unit" may be a machine or a rock.
    """
    found, is_converted = {}, bool(reported_units(contents))
    for name, column in contents.labels.items():
        texts = [text for text in column.cells if text.lower() not in BLANKS]
        is_named = any(map(_UNIT_WORD.fullmatch, name_words(name)))
        is_free = name not in contents.used and not (is_converted and name == _REPORTED)
        if is_free and (is_named or any(map(is_concentration, texts))):
            units = {text for text in texts if is_unit(text) or is_concentration(text)}
            # Among units, a text that is none is one that is not known here.
            kept = set(texts) if is_named or 2 * len(units) >= len(texts) else units
            if units or (is_converted and name == "unit"):
                found[name] = column._replace(cells=[c if c in kept else "" for c in column.cells])
    return found


def units_of(
    name: str, is_limit: bool, found: dict[str, Distinct], contents: Contents
) -> list[Distinct]:
    """Each statement of the unit of a column of results or limits, given the `unit_columns`."""
    own, every_row = f"{name} unit", np.zeros(len(contents.table), dtype=np.intp)
    # read_table's copy serves if its column was left behind, or is still as it made it.
    unit = contents.attrs.get("units", {}).get(name)
    if unit and (own not in found or contents.table[own].dtype == "category"):
        return [Distinct(name, every_row, [unit, ""])]
    if own in found:
        return [found[own]]
    columns = [found[each] for each in _columns_for(name, is_limit, list(found), contents)]
    if unit := heading_unit(name):
        columns.append(Distinct(name, every_row, [unit, ""]))
    return columns


def reported_units(contents: Contents) -> list[Distinct]:
    """The units before `read_wqp` converted them, if the table came from it."""
    is_converted = {_REPORTED, "unit"} <= contents.labels.keys()
    return [contents.labels[_REPORTED]] if is_converted else []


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
