"""The left side of a formula, taken apart. Nothing in it is ever evaluated."""

import re
from collections.abc import Collection
from typing import NamedTuple

from jagsflow.core.errors import ModelError, listing, suggest

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PLAIN_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_ATOM = rf"""(?:{_NUMBER}|`[^`]+`|"[^"]*"|'[^']*'|{_PLAIN_NAME})"""
_CALL = re.compile(r"(?:survival::)?(\w+)\s*\((.*)\)", re.DOTALL)
_ARGUMENT = re.compile(
    rf"\s*(?:(?P<keyword>\w+)\s*=(?!=)\s*)?(?:(?P<negation>!|not\s|1\s*-)\s*)?(?P<atom>{_ATOM})"
    rf"\s*(?:(?P<relation>[=!<>]=|[<>])\s*(?P<operand>{_ATOM})\s*)?(?:,|\Z)"
)

# For each function: the arguments that may come by position, then those that need their name.
_SIGNATURES = {
    "censored": (["value"], ["limit", "left", "right", "detected", "cens", "qualifier"]),
    "interval": (["lower", "upper"], []),
    "Surv": (["time", "event"], ["time2", "status", "type"]),
}
_CONDITIONS = {"left", "right", "detected", "event", "status"}
_FORMS = "conc, censored(conc, limit=lod), interval(lower, upper) or Surv(time, status)"


class Term(NamedTuple):
    """One argument: a column, perhaps compared or negated, or else a number."""

    text: str
    column: str = ""
    number: float | None = None
    relation: str = ""
    operand: float | str = ""
    negated: bool = False


class Spelling(NamedTuple):
    """A response as written. `function` is "" for a bare column."""

    function: str
    terms: dict[str, Term]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(term.column for term in self.terms.values() if term.column))


def quote_name(column: str) -> str:
    """A column's name as a formula needs it."""
    return column if re.fullmatch(_PLAIN_NAME, column) else f"`{column}`"


def read_spelling(
    left_side: str, columns: Collection[str], above: Collection[str] = ()
) -> Spelling:
    """Parse a left side, and check that the columns it names exist.

    `above` holds the texts of a file's row over the header.
    """
    text = left_side.strip()
    if not text:
        raise ModelError(f"The formula has no response. Before the ~, write {_FORMS}.")
    call = _CALL.fullmatch(text)
    if text in columns or re.fullmatch(rf"`[^`]+`|{_PLAIN_NAME}", text):
        name = text if text in columns else text.strip("`")
        spelling = Spelling("", {"value": Term(name, name)})
    elif call and call[1] in _SIGNATURES:
        spelling = _settle(call[1], _arguments(call[1], call[2].strip()))
    elif call and call[1] in ("log", "log10", "log2", "ln"):
        raise ModelError(f'Write {call[2]} in place of {text}, and use family="lognormal".')
    else:
        raise ModelError(
            f"Cannot read the response {text!r}. Write {_FORMS}, with backticks around a name "
            f"that has spaces or signs. The columns are: {listing(columns, 20)}."
        )
    for column in spelling.columns:
        if column in above:
            raise ModelError(
                f"{column} stands over the column names ({listing(columns)}), so the file seems "
                "to have a header of two rows. Join them into one row of names."
            )
        if column not in columns:
            raise ModelError(f"The data have no column {column!r}. {suggest(column, columns)}")
    return spelling


def _arguments(function: str, text: str) -> dict[str, Term]:
    positional, named = _SIGNATURES[function]
    terms: dict[str, Term] = {}
    position = 0
    while position < len(text):
        if not (match := _ARGUMENT.match(text, position)):
            raise ModelError(
                f"Cannot read {text[position:].strip()!r} in {function}(). An argument is a "
                "column, a number or a comparison such as status == 2. Compute anything else "
                "as a column first, and put backticks around a name that has spaces or signs."
            )
        position = match.end()
        keyword = match["keyword"] or next((key for key in positional if key not in terms), None)
        if keyword is None:
            rest = f" Name the others: {listing([f'{key}=' for key in named])}." if named else ""
            raise ModelError(f"{function}() takes only {listing(positional)} by position.{rest}")
        if keyword not in positional + named:
            raise ModelError(f"{function}() has no argument {keyword}=. {suggest(keyword, named)}")
        if keyword in terms:
            raise ModelError(f"{function}() is given {keyword}= twice. Keep one.")
        terms[keyword] = _term(keyword, match)
    return terms


def _term(keyword: str, match: re.Match[str]) -> Term:
    atom, negated = _literal(match["atom"]), bool(match["negation"])
    text = match.string[match.start("negation" if negated else "atom") : match.end()].strip(" ,")
    if (negated or match["relation"]) and keyword not in _CONDITIONS:
        raise ModelError(f"The {keyword} must be a column, not {text}. Compute it as one first.")
    if isinstance(atom, float):
        if keyword != "limit":
            raise ModelError(f"The {keyword} must be a column. If {text} is one, write `{text}`.")
        return Term(text, number=atom)
    if not match["relation"]:
        return Term(text if negated else atom, atom, negated=negated)
    if not re.fullmatch(rf"{_NUMBER}|[\"'].*|TRUE|FALSE|True|False", match["operand"]):
        raise ModelError(f"In {text}, compare with a number or with text in quotes.")
    return Term(text, atom, None, match["relation"], _literal(match["operand"]), negated)


def _literal(atom: str) -> float | str:
    if re.fullmatch(_NUMBER, atom):
        return float(atom)
    if len(atom) == 2 and atom[0] in "\"'":
        return " "  # blank, but not mistaken for "no column"
    return atom[1:-1] if atom[0] in "`\"'" else atom


def _settle(function: str, terms: dict[str, Term]) -> Spelling:
    """Check which arguments go together, and give R's synonyms one name."""
    if function == "Surv":
        return _settle_surv(terms)
    if absent := [key for key in _SIGNATURES[function][0] if key not in terms]:
        raise ModelError(f"{function}() needs its {absent[0]} column. Write {_FORMS}.")
    flags = terms.keys() - {"value", "limit"}
    if function == "censored" and len(flags) > 1 and flags - {"right"} not in _WITH_RIGHT:
        raise ModelError(f"censored() cannot take {' and '.join(sorted(flags))} at once. Keep one.")
    return Spelling(function, terms)


_WITH_RIGHT = ({"left"}, {"detected"})


def _settle_surv(terms: dict[str, Term]) -> Spelling:
    side = terms.pop("type").column if "type" in terms else "right"
    time, others = terms.pop("time", None), list(terms.values())
    if time and not others and side == "right":
        return Spelling("censored", {"value": time})
    if time and len(others) == 1:
        (second,) = others
        if side in ("right", "left"):
            return Spelling("Surv", {"value": time, f"{side}_status": second})
        if side == "interval2" and not (second.relation or second.negated):
            return Spelling("interval", {"lower": time, "upper": second})
    raise ModelError(
        'Write Surv(time, status), with type="left" if need be, or interval(lower, upper). '
        "Delayed entry and other types are not supported."
    )
