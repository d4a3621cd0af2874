"""Ways to rewrite a response so that it heeds some evidence, the plainest first, unchecked."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from jagsflow.core.arrays import Mask
from jagsflow.data.evidence.contents import Contents
from jagsflow.data.evidence.weights import Evidence, Kinds, Results
from jagsflow.data.notation.flags import is_among
from jagsflow.data.notation.names import names_limit, names_no_subject
from jagsflow.data.notation.results import Kind
from jagsflow.data.response.spelling import FLAGS, LIMITS, Spelling
from jagsflow.data.syntax import quote_name

_MOST_CODES = 6  # that a condition spells out


def rewritings(
    spelling: Spelling, results: Results, evidence: Evidence, wanted: Kinds, contents: Contents
) -> Iterator[str]:
    """Responses that may give each row the kind that is `wanted`."""
    value, flag, terms = quote_name(results.name), quote_name(evidence.flag), spelling.terms
    flags = [name for name in [evidence.flag, *spelling.columns] if name not in ("", results.name)]
    left, right, measured = (
        _condition(results, flags, evidence.limit, wanted == kind, contents)
        for kind in (Kind.BELOW, Kind.ABOVE, Kind.MEASURED)
    )
    if contents.has_results(evidence.flag):
        yield flag
    is_status = results.is_time or (names_no_subject(results.name) and evidence.reading.all())
    if is_status and flags and not left and spelling.function in ("", "Surv"):
        times = f"{terms['entry'].text}, {value}" if "entry" in terms else value
        yield from (f"Surv({times}, {status})" for status in (flag, measured, f"!({right})"))
    ways = [[f"{key}={term.text}" for key, term in terms.items() if key in FLAGS]]
    ways += [[f"{key}={flag}"] for key in ("qualifier", *FLAGS) if evidence.flag]
    ways.append([f"{key}={text}" for key, text in (("left", left), ("right", right)) if text])
    limits = [[f"{key}={term.text}" for key, term in terms.items() if key in LIMITS]]
    if not limits[0]:
        names = [n for n in contents.unused if n == evidence.limit or names_limit(n)]
        ours = [name for name in names if contents.describes(name, results.name) is not False]
        limits += [[f"limit={quote_name(name)}"] for name in ours[:3]]
        if "of " in evidence.equal:
            limits = [[f"limit={quote_name(evidence.limit)}"]]
    function = spelling.function if spelling.step else "censored"
    step = [f"step={spelling.step:g}"] if spelling.step else []
    for limit, way in product(limits, filter(None, ways)):
        yield f"{function}({', '.join([value, *way, *step, *limit])})"


def _condition(
    results: Results, flags: list[str], limit: str, rows: Mask, contents: Contents
) -> str:
    """One that picks out these rows by the codes of some flags, or else by their numbers."""
    value, parts = quote_name(results.name), []
    rest = rows & (results.measured | results.flagged | (results.kinds == Kind.BLANK))
    is_comparable = limit in contents.kinds and contents.kinds[results.name] != "O"
    for name in dict.fromkeys(flags if is_comparable else [*flags, results.name]):
        _, places, cells = contents.distinct(name)
        codes = np.setdiff1d(places[rest], places[~rows & (results.measured | results.flagged)])
        if 0 < len(codes) <= _MOST_CODES:
            parts.append(is_among(name, [cells[code] for code in codes]))
            rest = rest & ~np.isin(places, codes)
    if rest.any() and is_comparable:
        limits = contents.numbers(limit)
        is_under = (results.numbers < limits)[rest].all()
        sign = "<" if is_under else "<=" if rows[results.numbers < limits].all() else "=="
        parts.append(f"{value} {sign} {quote_name(limit)}")
    return " | ".join(parts)
