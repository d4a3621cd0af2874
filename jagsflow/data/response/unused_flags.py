"""Flags that a formula leaves out, which would let limits be fitted as measurements."""

from collections.abc import Iterator

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.data.findings import Findings, Mask
from jagsflow.data.notation.names import flag_role, name_words, names_limit, subject
from jagsflow.data.related.contents import Contents
from jagsflow.data.related.flag_columns import Flag, by_codes, by_copy, by_piles
from jagsflow.data.related.worded_flags import by_name, by_words
from jagsflow.data.response.spelling import FLAGS, LIMITS, Spelling
from jagsflow.data.syntax import quote_name


def check_response(
    spelling: Spelling,
    contents: Contents,
    values: Floats,
    bounds: tuple[Floats, Floats],
    counts: bool,
    findings: Findings,
) -> None:
    """Refuse the rows that an unused flag calls censored or rejected, if they are not read so.

    `values` holds the numbers that are read as measured, and NaN elsewhere.
    """
    name, terms, measured = spelling.name, spelling.terms, ~np.isnan(values)
    usable = np.isfinite(bounds[0]) | np.isfinite(bounds[1])
    censored, has_flag = usable & ~measured, bool(terms.keys() & FLAGS)
    non_detects = int((censored & np.isinf(bounds[0])).sum())

    def candidates() -> Iterator[Flag | None]:
        labels = [each for other, each in contents.labels.items() if other not in contents.used]
        yield from (
            by_codes(name, each, contents, 0 if has_flag else non_detects) for each in labels
        )
        if has_flag:
            return
        yield from (by_words(name, each, contents) for each in labels)
        yield from (by_name(name, other, contents, non_detects) for other in contents.unused)
        yield from by_copy(name, values, contents)
        for high in () if counts else (False, True):
            yield from by_piles(name, values, contents, contents.unused, high)

    unsure = []
    for flag in filter(None, candidates()):
        rows = flag.marked & measured
        if flag.rejected is not None:
            rows |= flag.rejected & usable
        elif censored.sum() and np.array_equal(flag.marked, measured):
            # It agrees the other way round, if its name lets it.
            rows &= flag_role(flag.name, name) not in ("qualifier", "event", "cens")
        if flag.short > 1 or not rows.any():
            continue
        if contents.describes(flag.name, name, flag.marked) is False:
            continue
        fix = "Correct or delete those rows." if has_flag else _advice(spelling, flag)
        is_time = flag.uses[0].keyword == "status"
        every = "event was seen" if is_time else "value is measured"
        escape = f"If every {every}, write censored({quote_name(name)})."
        if censored.any() or spelling.step:
            escape = f"If {flag.name} means something else, remove that column."
        if flag.short:
            what = f"fitted as measured, though {flag.name} may be the censoring flag of {name}"
            unsure.append((rows, what, f"{fix} {escape}"))
            continue
        harm = "limits or rejected values would be fitted as results"
        findings.refuse(
            rows,
            f"{flag.name} looks like the censoring flag of {name}, but the formula does not use "
            f"it, so {'censored times would be fitted as events' if is_time else harm}",
            f"{fix} {escape}",
            contents.table[flag.name],
        )
        if not censored.any():  # then the formula is at fault, not a group's rows
            findings.raise_problems()
    for caution in unsure[:1]:
        findings.caution(*caution)


def check_predictor(name: str, contents: Contents, usable: Mask, findings: Findings) -> None:
    """Refuse the rows in which a flag of its own says that a predictor is only a limit."""
    if contents.kinds.get(name, "O") not in "iuf" or not contents.unused or names_limit(name):
        return
    values = contents.table[name].to_numpy(dtype=float, na_value=np.nan)
    near, stem = contents.near(name), "".join(name_words(name)[:1])

    def is_its_own(flag: Flag | None) -> bool:
        """A flag that nothing ties to the predictor is the response's."""
        if not flag or flag.short > 1 or not flag.marked.any():
            return False
        tie = contents.describes(flag.name, name, flag.marked)
        is_named = flag_role(flag.name, name) and not flag_role(flag.name, "another column")
        return bool(tie or (tie is None and is_named))

    def candidates() -> Iterator[Flag | None]:
        for other in contents.unused:
            if other in near or subject(other) & subject(name) or stem in other.lower():
                labels = contents.labels.get(other)
                found = [labels and by_codes(name, labels, contents, 0)]
                if flag_role(other, name) not in ("event", "alive"):
                    found.append(by_name(name, other, contents, 0))
                yield from filter(is_its_own, found)
        yield from by_copy(name, values, contents)
        # Designs tie predictors, as all surface samples share a depth, so more must show.
        for flag in by_piles(name, values, contents, [n for n in near if contents.kinds[n] != "O"]):
            yield flag if contents.describes(flag.name, name) is not False else None

    for flag in filter(None, candidates()):
        rows = flag.marked & usable & ~np.isnan(values)
        remedy = (
            f"Write censored({quote_name(name)}, ...) with its flag in the formula, as for a "
            f"response. If {flag.name} means something else, remove that column."
        )
        if flag.short:
            what = f"fitted with {name} as measured, though {flag.name} may be its censoring flag"
            findings.caution(rows, what, remedy)
        else:
            what = f"{flag.name} looks like the censoring flag of the predictor {name}, whose "
            what += "limits would be used as values"
            findings.refuse(rows, what, remedy, contents.table[flag.name])
        if rows.any():
            return


def _advice(spelling: Spelling, flag: Flag) -> str:
    value, function = quote_name(spelling.name), spelling.function or "censored"
    limits = [f", {key}={term.text}" for key, term in spelling.terms.items() if key in LIMITS]

    def response(keyword: str, argument: str) -> str:
        if keyword == "status":
            return f"Surv({value}, {argument})"
        return (
            f"{function}({value}, {keyword}={argument}{''.join(limits)})" if keyword else argument
        )

    ways = [response(key, argument) + (when and f" if {when}") for key, argument, when in flag.uses]
    is_low = flag.uses[0].keyword in ("left", "detected", "qualifier") and not limits
    filled = ", adding limit= if those numbers were filled in for the limit" * is_low
    return f"Write {', or '.join(ways)}{filled}."
