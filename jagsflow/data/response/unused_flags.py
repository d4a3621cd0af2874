"""Flags that a formula leaves out, which would let limits be fitted as measurements."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Floats
from jagsflow.data.findings import Findings, Mask
from jagsflow.data.notation import flags
from jagsflow.data.notation.cells import distinct
from jagsflow.data.notation.names import name_words
from jagsflow.data.notation.numerals import BLANKS
from jagsflow.data.notation.results import Kind
from jagsflow.data.response.related_columns import describes_another, few_texts, is_named
from jagsflow.data.response.spelling import Spelling, quote_name

# Names are matched in lower case with only letters and digits, after any part that is the
# response's own name: for TCEConc, both TCECen and Censored are "censored" names.
_ROLES = {
    "censored": r"(?:is)?(?:left|right)?cen(?:s|sor|sored|soring)?(?:flag|ind|indicator|code)?",
    "below": r"(?:is)?(?:nd|nondetect(?:ed|s)?|bdl|blq|blo[dq]|below(?:lo[dq]|dl|limit)?)(?:flag)?",
    "detected": r"(?:is)?(?:det|detect(?:ed|ion)?|above(?:lod|loq|dl))(?:flag|yn)?",
    "qualifier": r"(?:lab|data|result|measure|interpreted|validator)?"
    r"(?:q|dq|qual(?:ifier)?s?|flags?|remarks?|rmk|sign|operator|prefix)(?:code|cd)?\d?",
    "status": r"status|event|dead|death|died|failed|failure|fustat|delta|observed",
}
_TIME = re.compile(r"time|day|week|month|year|hour|cycle|surv|duration|life|^t$")


def refuse_unused_flags(
    spelling: Spelling,
    table: pd.DataFrame,
    used: Collection[str],
    bounds: tuple[Floats, Floats],
    findings: Findings,
) -> None:
    """Refuse the rows that an unused flag calls censored or rejected, if they are not read so."""
    terms = spelling.terms
    insists = spelling.function == "censored" and len(terms) == 1
    # A reader that gives reasons has already applied the file's codes.
    applied = "qualifier" in terms or table.attrs.get("reasons") in table
    if insists or applied or spelling.function not in ("", "censored"):
        return
    lower, upper = bounds
    measured, usable = lower == upper, np.isfinite(lower) | np.isfinite(upper)
    censored, name = usable & ~measured, terms["value"].column
    limit = ""
    if given := terms.get("limit"):
        limit = f", limit={quote_name(given.column) if given.column else given.text}"
    has_flag = bool(terms.keys() - {"value", "limit"})

    for other in table.columns:
        if other in used or not (role := _role(other, name, table[other])):
            continue
        places, cells = distinct(other, table[other].to_numpy())
        words = [flags.word(cell) for cell in cells]
        kinds = np.array([flags.qualifier_kind(each) for each in words])[places]
        if role != "status" and np.isin(kinds, [Kind.BELOW, Kind.ABOVE, Kind.ABSENT]).any():
            form = f"censored({quote_name(name)}, qualifier={quote_name(other)}{limit})"
            rows = measured & np.isin(kinds, [Kind.BELOW, Kind.ABOVE])
            rows |= usable & (kinds == Kind.ABSENT)
        elif has_flag or (role == "status" and (limit or (censored & np.isinf(lower)).any())):
            continue
        else:
            form, marks = _form(role, name, other, set(words) - BLANKS, limit)
            marked: Mask = np.array([each in marks for each in words])[places]
            # A flag that marks exactly the measured rows agrees too, the other way round.
            if censored.any() and np.array_equal(marked, measured):
                continue
            rows = marked & measured
        if not rows.any() or describes_another(other, name, table):
            continue
        fix = "Correct or delete those rows." if has_flag else f"Write {form}."
        escape = f"If every value is measured, write censored({quote_name(name)})."
        if censored.any():
            escape = f"If {other} means something else, remove that column."
        findings.refuse(
            rows,
            f"{other} looks like the censoring flag of {name}, but the formula does not use it, "
            "so limits or rejected values would be fitted as results",
            f"{fix} {escape}",
            table[other].to_numpy(),
        )
        if not censored.any():  # then the formula is at fault, not a group's rows
            findings.raise_problems()


def _role(other: str, name: str, column: pd.Series) -> str | None:
    if name_words(other) == ["d", *name_words(name)]:  # as ProUCL names it
        return "detected"
    if other.startswith("<") and not re.search(r"\d", other):
        return "below"
    heading = re.sub(r"_\d+$", "", other)  # without the position that a repeated name is given
    named = (role for role, pattern in _ROLES.items() if is_named(heading, name, pattern))
    return next(named, None) or ("qualifier" if _holds_codes(column) else None)


def _holds_codes(column: pd.Series) -> bool:
    texts = few_texts(column)
    kinds = {flags.qualifier_kind(text) for text in texts}
    if Kind.UNREADABLE in kinds or not kinds & {Kind.BELOW, Kind.ABOVE}:
        return False
    # U and R with no blank may be urban and rural, and a column of ND an analyte never found.
    if {"ND", "BDL", "N.D.", "<LOD", "<LOQ"} & {text.upper() for text in texts}:
        return bool((column.isna() | column.eq("")).mean() >= 0.25)
    return bool(texts & {"", "=", "<", ">"})


def _form(role: str, name: str, other: str, words: set[str], limit: str) -> tuple[str, set[str]]:
    """The response to write, and the words that censor a row: none if they ill suit the role."""
    value, flag = quote_name(name), quote_name(other)
    codes = {flags.STATUS.get(each) for each in words}
    yes, no = ({each for each in words if flags.STATUS.get(each) == code} for code in (1, 0))
    is_time = _TIME.search(name.lower()) is not None

    def call(keyword: str) -> str:
        return f"censored({value}, {keyword}={flag}{limit})"

    if role == "status":
        # "Event" may number the sampling rounds, so 1 and 2 count only beside a time.
        plain = codes <= {0, 1} and (is_time or flag.lower() == "status")
        marks = no if plain else yes if is_time and codes == {1, 2} else set()
        return f"Surv({value}, {flag})", marks
    if words & {"-1", "left", "right"} and words <= flags.CENS.keys():
        return call("cens"), {each for each in words if flags.CENS[each]}
    if role == "detected":
        return call("detected"), no
    if 2 in codes or (role == "qualifier" and (None in codes or "x" in words)):
        return "", set()
    left, right = call("left"), call("right")
    if role == "below":
        return left, yes
    if is_time or "right" in flag.lower():
        return f"{right} if it marks values above a limit, or {left} if below", yes
    return f"{left} if it marks non-detects, or {right} if values above a limit", yes
