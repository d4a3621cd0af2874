"""Columns that tell kinds of result apart: analytes, fractions and media.

They leave no proof in the numbers, since sites differ as analytes do. So a small vocabulary is
weighed with whether the labels repeat, and whether the response could hold several kinds: a
`result` may, while a `density` says what it is.
"""

import re
from collections.abc import Collection

from jagsflow.data.columns import Distinct
from jagsflow.data.evidence.contents import Contents
from jagsflow.data.evidence.weights import GUESS, HINT, PROOF
from jagsflow.data.notation.flags import YES_NO
from jagsflow.data.notation.names import name_words, names_no_subject
from jagsflow.data.notation.numerals import BLANKS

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


def find_strata(
    contents: Contents, predictors: Collection[str], response: str, is_lab: bool
) -> list[tuple[Distinct, int]]:
    """The columns of several kinds that the predictors do not tell apart, each with its weight.

    `is_lab` says that the response has non-detects or the unit of a concentration.
    """
    found, is_lab = [], is_lab or names_no_subject(response)
    for name in contents.names:
        heading = _HEADING.fullmatch("".join(name_words(name)))
        # Analytes may go by their codes, but a number named fraction is a share.
        form = heading.lastgroup if heading else ""
        is_coded = form in ("sure", None) and contents.kinds[name] in "iu"
        column = contents.distinct(name) if is_coded else contents.labels.get(name)
        has_kinds = bool(column and _has_kinds(column, is_named=not names_no_subject(response)))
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
