"""The ways to write a response, and which arguments go together."""

import math
import re
from collections.abc import Collection
from typing import NamedTuple

from jagsflow.core.errors import ModelError, listing, suggest
from jagsflow.data import syntax
from jagsflow.data.syntax import Node

LIMITS = ("limit", "lod", "loq")
FLAGS = ("left", "right", "detected", "cens", "qualifier")
# For each function: the arguments that may come by position, then those that need their name.
RESPONSES = {
    "censored": (["value"], [*LIMITS, *FLAGS]),
    "titre": (["value"], ["step", "limit", *FLAGS]),
    "mic": (["value"], ["step", "limit", *FLAGS]),
    "interval": (["lower", "upper"], []),
    "Surv": (["time", "time2", "event"], ["status", "type"]),
    "total": ([], ["weights"]),
}
_CONDITIONS = {"left", "right", "detected", "left_status", "right_status"}
_FORMS = "conc, censored(conc, limit=lod), interval(lower, upper) or Surv(time, status)"


class Spelling(NamedTuple):
    """A response as written. `function` is "" for a bare column.

    A total has `parts` and their `weights` in place of `terms`, and a titre or an MIC its `step`.
    """

    function: str
    terms: dict[str, Node]
    parts: tuple["Spelling", ...] = ()
    weights: tuple[float, ...] = ()
    step: float = 0

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that it uses, the results first."""
        terms = (term for part in self.parts or [self] for term in part.terms.values())
        return tuple(dict.fromkeys(name for term in terms for name in term.columns))

    @property
    def flags(self) -> list[str]:
        """The columns that say which rows are censored."""
        terms = [term for key, term in self.terms.items() if key in {*FLAGS, *_CONDITIONS}]
        # A condition on the value, such as `y < lod`, names no flag.
        return [name for term in terms if self.name not in term.columns for name in term.columns]

    @property
    def name(self) -> str:
        """What messages and tables call the response."""
        if self.parts:
            return f"total({', '.join(part.name for part in self.parts)})"
        if "value" in self.terms:
            return self.terms["value"].column
        return f"interval({', '.join(self.columns)})"


def is_survival(left_side: str) -> bool:
    """Whether a formula's left side is a Surv(...), of any type."""
    return re.match(r"\s*(?:survival::)?Surv\s*\(", left_side) is not None


def read_spelling(
    left_side: str, columns: Collection[str], above: Collection[str] = ()
) -> Spelling:
    """Parse a left side, and check that the columns it names exist.

    `above` holds the texts of a file's row over the header.
    """
    text = left_side.strip()
    if not text:
        raise ModelError(f"The formula has no response. Before the ~, write {_FORMS}.")
    try:
        tokens = [] if text in columns else syntax.tokenise(text.removeprefix("survival::"))
        spelling = spelling_of(syntax.parse(tokens) if tokens else Node([text], column=text))
    except syntax.Unparsable as error:
        raise ModelError(
            f"Cannot read the response {text!r}: {error}. Write {_FORMS}, with backticks around "
            f"a name that has spaces or signs. The columns are: {listing(columns, 20)}."
        ) from None
    for column in spelling.columns:
        if column in above:
            raise ModelError(
                f"{column} stands over the column names ({listing(columns)}), so the file seems "
                "to have a header of two rows. Join them into one row of names."
            )
        if column not in columns:
            raise ModelError(f"The data have no column {column!r}. {suggest(column, columns)}")
    return spelling


def spelling_of(node: Node) -> Spelling:
    """The response that an expression writes, on whichever side of the formula it stands."""
    if node.column:
        return Spelling("", {"value": node})
    if node.function in ("log", "log10", "log2", "ln") and node.arguments:
        inner = node.arguments[0].text
        raise ModelError(f'Write {inner} in place of {node.text}, and use family="lognormal".')
    if node.function not in RESPONSES:
        raise syntax.Unparsable(f"it must be a column, or one of {listing(RESPONSES)}")
    function, terms = node.function, _arguments(node)
    if function == "total":
        return _total(node)
    if function == "Surv":
        spelling = _surv(terms)
    elif absent := [key for key in RESPONSES[function][0] if key not in terms]:
        raise ModelError(f"{function}() needs its {absent[0]} column. Write {_FORMS}.")
    else:
        is_diluted = "step" in RESPONSES[function][1]
        step = _number(terms.pop("step")) if "step" in terms else 2.0 * is_diluted
        if is_diluted and not 1 < step < math.inf:
            raise ModelError(f"The step of {function}() is the ratio between dilutions, such as 2.")
        _check_together(function, terms)
        spelling = Spelling(function, terms, step=step)
    return spelling._replace(terms={key: _term(key, term) for key, term in spelling.terms.items()})


def _arguments(call: Node) -> dict[str, Node]:
    function, (positional, named) = call.function, RESPONSES[call.function]
    for keyword in call.keywords:
        if keyword not in positional + named:
            raise ModelError(f"{function}() has no argument {keyword}=. {suggest(keyword, named)}")
    free = [key for key in positional if key not in call.keywords]
    if len(call.arguments) > len(free) and positional:
        rest = f" Name the others: {listing([f'{key}=' for key in named], 9)}." if named else ""
        raise ModelError(f"{function}() takes only {listing(positional)} by position.{rest}")
    terms = dict(zip(free, call.arguments, strict=False)) | dict(call.keywords)
    return {key: terms[key] for key in positional + named if key in terms}


def _term(keyword: str, term: Node) -> Node:
    """A column; for a limit also a number, and for a flag also a condition on columns."""
    for node in term.walk():
        if syntax.NAME.fullmatch(node.function) and node.function != "c":
            raise syntax.Unparsable(f"{node.text} must be computed as a column first")
    if isinstance(term.constant, str) and term.constant:
        return Node([syntax.quote_name(term.constant)], column=term.constant)
    if term.column or (keyword in _CONDITIONS and term.columns):
        return term
    if keyword in LIMITS and not math.isnan(number := _number(term)):
        return Node(term.tokens, constant=number)
    raise ModelError(
        f"The {keyword.rpartition('_')[2]} must be a column, not {term.text}. Compute it as one "
        "first, or put backticks around a name that has spaces or signs."
    )


def _number(node: Node) -> float:
    """The value of arithmetic on numbers alone, or else NaN."""

    def call(node: Node, *given: float) -> float:
        return syntax.ARITHMETIC[node.function](*given)

    try:
        value = syntax.evaluate(node, lambda _: math.nan, call)
    except (ArithmeticError, KeyError, TypeError, RecursionError):
        return math.nan
    return value if isinstance(value, float) else math.nan


def _check_together(function: str, terms: dict[str, Node]) -> None:
    flags = terms.keys() & FLAGS
    if len(flags) > 1 and flags - {"right"} not in ({"left"}, {"detected"}):
        raise ModelError(
            f"{function}() cannot take {' and '.join(sorted(flags))} at once. Keep one."
        )
    if "limit" in terms and terms.keys() & {"lod", "loq"}:
        raise ModelError(f"{function}() takes limit=, or else lod= and loq=. Keep one way.")


def _total(call: Node) -> Spelling:
    parts = tuple(map(spelling_of, call.arguments))
    if not parts or any(part.function in ("Surv", "total") for part in parts):
        raise ModelError("total() adds up columns or censored(...), as in total(a, b, c).")
    if len({part.name for part in parts}) < len(parts):
        raise ModelError("total() names a column twice. Name it once, and give it a weight.")
    weights = (1.0,) * len(parts)
    if given := call.keywords.get("weights"):
        weights = tuple(map(_number, given.arguments if given.function == "c" else [given]))
    if len(weights) != len(parts) or not all(0 < weight < math.inf for weight in weights):
        raise ModelError(
            f"total() needs one positive weight for each of its {len(parts)} parts, as in "
            "weights=[1, 0.1, 0.03]."
        )
    return Spelling("total", {}, parts, weights)


def _surv(terms: dict[str, Node]) -> Spelling:
    kind = str(given.constant or given.column) if (given := terms.pop("type", None)) else ""
    match "time" in terms and list(terms.values()), kind:
        case [time], "" | "right":
            return Spelling("Surv", {"value": time})
        case [time, status], "" | "right" | "left":
            return Spelling("Surv", {"value": time, f"{kind or 'right'}_status": status})
        case [lower, upper], "interval2":
            return Spelling("Surv", {"lower": lower, "upper": upper})
        case [entry, time, status], "" | "counting":
            return Spelling("Surv", {"value": time, "right_status": status, "entry": entry})
    raise ModelError(
        'Write Surv(time, status), with type="left" if need be, Surv(entry, exit, status) or '
        'Surv(lower, upper, type="interval2"). Other types are not supported.'
    )
