"""Columns that tell kinds of result apart: analytes, fractions and media."""

import re
from collections.abc import Collection

from jagsflow.data.notation.cells import Distinct
from jagsflow.data.notation.flags import YES_NO
from jagsflow.data.notation.names import name_words
from jagsflow.data.notation.numerals import BLANKS
from jagsflow.data.related.contents import Contents

# No list holds every analyte, so a column's name counts as well as its cells.
_HEADING = re.compile(
    r"(?:result|sample|activity|lab|test|standard)*"
    r"(?:analyte|analyt|param(?:eter|ètre)?|parm|compound|chemical|constituent|characteristic"
    r"|determinand|substance|pollutant|contaminant|congener|element|metal|cas(?:rn)?"
    r"|(?P<kind>fraction|media|medium|matrix))s?(?:name|code|cd|label|text|type|id|no|number)?"
)
_FRACTIONS = r"total(?: recoverable)?|dissolved|suspended|particulate|(?:un)?filtered|respirable"
_MEDIA = (
    r"(?:(?:ground|surface|drinking|waste|sea|pore) ?)?water|soil|sediment|sludge|air|tissue|biota"
    r"|blood|serum|plasma|urine"
)
_ANALYTES = (
    "aluminium|aluminum|arsenic|barium|cadmium|calcium|chromium|cobalt|copper|iron|lead|magnesium"
    "|manganese|mercury|nickel|selenium|uranium|zinc|ammonia|nitrate|nitrite|phosphorus|chloride"
    "|sulfate|benzene|toluene|atrazine|(?-i:As|Cd|Cr|Cu|Fe|Hg|Mn|Ni|Pb|Zn)"
)
_KINDS = re.compile(f"({_FRACTIONS}|inhalable)|({_MEDIA})|({_ANALYTES})", re.IGNORECASE)
_UNSTATED = BLANKS - {"na"} | {"not stated"}


def find_strata(contents: Contents, predictors: Collection[str]) -> list[Distinct]:
    """Those with several kinds that the predictors do not tell apart."""
    named = {
        name: found
        for name in contents.names
        if (found := _HEADING.fullmatch("".join(name_words(name))))
    }
    columns = [each for name, each in contents.labels.items() if name in named or _has_kinds(each)]
    # Analytes may go by their codes, but a number named fraction is a share.
    coded = [n for n, found in named.items() if contents.kinds[n] in "iu" and not found["kind"]]
    columns = [_stated(each) for each in [*columns, *map(contents.distinct, coded)]]
    modelled = [each for each in columns if each.name in predictors]
    return [
        each
        for each in columns
        if len(kinds := set(each.cells) - {""}) > 1
        and not {kind.lower() for kind in kinds} <= YES_NO.keys()
        and not any(_determines(one, each) for one in modelled)
    ]


def _has_kinds(column: Distinct) -> bool:
    """Whether it names two fractions, two media or two common analytes."""
    found = {cell.lower(): m.lastindex for cell in column.cells if (m := _KINDS.fullmatch(cell))}
    return len(set(found.values())) < len(found)


def _stated(column: Distinct) -> Distinct:
    """With one spelling for Lead and LEAD, and nothing where no kind is stated."""
    first: dict[str, str] = {}
    texts = [str(cell) for cell in column.cells]
    same = [first.setdefault(text.lower() if text[2:] else text, text) for text in texts]
    return column._replace(cells=["" if text.lower() in _UNSTATED else text for text in same])


def _determines(one: Distinct, other: Distinct) -> bool:
    """Whether `other` only repeats `one`, as an analyte's code does its name."""
    pairs = {
        (one.cells[a], other.cells[b])
        for a, b in set(zip(one.places.tolist(), other.places.tolist(), strict=True))
        if other.cells[b]
    }
    return len(pairs) == len(dict(pairs))
