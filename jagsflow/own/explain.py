"""JAGS's errors in plain words."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from textwrap import indent
from typing import Any

import numpy as np

from jagsflow.bugs.distributions import CONSTRAINTS, DISTRIBUTIONS, SHAPED_LIKE_FIRST_ARGUMENT
from jagsflow.bugs.functions import FUNCTIONS
from jagsflow.bugs.syntax import ALIASES, Relation, parse
from jagsflow.core.errors import ModelError, suggest
from jagsflow.jags.library import JagsError

_NAME = r"(?P<name>[A-Za-z][\w.]*)"
_NODE = rf"Error in node (?P<node>{_NAME}\S*)\s+"
_KNOWN = {
    "distribution": {*DISTRIBUTIONS, *ALIASES, *CONSTRAINTS, *SHAPED_LIKE_FIRST_ARGUMENT},
    "function": {each for each in FUNCTIONS if each[0].isalpha()},
}

# The first pattern found in JAGS's text wins. Its groups, and the hints below, fill the message.
_MEANINGS = {
    r'syntax error on line \d+ near ""': (
        "The model ends too soon. Close every brace, and wrap the relations in model {{ }}."
    ),
    r'syntax error on line \d+ near "(?P<text>.*)"': "{syntax}",
    rf"Unknown variable {_NAME}|Cannot evaluate (upper|lower) index of counter": ("{unknown}"),
    rf"Unable to resolve the following parameters:\s+(?P<node>{_NAME}\S*)": (
        "{node} is used, but is NA or absent in the data and is not defined in the model. "
        "Supply it, drop its row, or give it a distribution."
    ),
    rf"Index out of range (taking subset of|for variable) +{_NAME}": (
        "An index of {name} is out of range{size}. Indices count from 1: check the loop's bounds, "
        "and add 1 to any index that counts from 0."
    ),
    rf"Dimension mismatch in values supplied for {_NAME}": (
        "The values given for {name} have the wrong shape. Give one a cell, with NA for any to "
        "leave out."
    ),
    rf"Dimension mismatch (in subset expression|taking subset) of {_NAME}": (
        "{name} has the wrong number of indices{size}. Use one index an axis, and flatten a "
        "one-column table to a vector."
    ),
    rf"Attempt to redefine node (?P<node>{_NAME}\S*)": (
        "{node} is defined more than once. Inside a loop, index it by the loop's counter; "
        "otherwise move it out of the loop or remove one definition."
    ),
    r"Unknown (?P<kind>distribution|function): (?P<text>\S+)": (
        "JAGS has no {kind} {text}, or its module is not loaded. {near}"
    ),
    r"Incorrect number of (parameters|arguments) in (distribution|function) (?P<text>\S+)": (
        "{text} has the wrong number of arguments. JAGS has no default arguments: give them all, "
        "as in dnorm(mean, precision) and pnorm(x, mean, precision)."
    ),
    r"BUGS I\(,\) notation": (
        "JAGS does not censor with I(,). Use dinterval for censoring, or T(,) for truncation. "
        "jagsflow.sample reads it as WinBUGS does, if the node is a single number."
    ),
    rf"(?P<node>{_NAME}\S*) is a logical node and cannot be observed": (
        "{node} is computed with <-, so it cannot be in the data too. Remove it from the data, or "
        "compute it in a data block."
    ),
    rf"Possible directed cycle involving( some or all\s+of the following nodes:)?\s+{_NAME}": (
        "{name} depends on itself. A relation is a definition and not an assignment: give the new "
        "value a name of its own."
    ),
    r"discrete-valued parameters in \w+ (?P<text>\S+)|Index expression evaluates to non-integer": (
        "An index, a loop's bound or a binomial's size must be a whole number. Correct the data, "
        "or wrap it in round()."
    ),
    rf"{_NODE}(Node inconsistent with parents|Current value is inconsistent with data)": (
        "{node} has probability zero at the current values. Either the data are impossible under "
        "its distribution, or an initial value is outside its range or far out in a tail. Check "
        "the data and the limits, then pass initial values that satisfy the model."
    ),
    rf"{_NODE}Invalid parent values": (
        "An argument of {node} is out of range, such as a precision that is not positive, a "
        "probability above 1, or limits that do not increase. Check the priors and the initial "
        "values of the nodes on its right-hand side. A monitored node must be valid at every draw, "
        "so guard its argument, as in log(max(x, 0))."
    ),
    rf"{_NODE}Cannot (overwrite value of observed|set value of non-variable) node": (
        "{node} has an initial value, but is observed or computed. Give initial values only to "
        "nodes defined with ~, with NA wherever the data have a value."
    ),
    rf"{_NODE}Invalid vector (parameter|argument)": (
        "{node} is an array where one number is needed. Add the missing index, as in {name}[i]."
    ),
    rf"{_NODE}Bad interval-censored node": (
        "The dinterval code for {node} is out of range. With k limits the codes run from 0 to k."
    ),
    rf"{_NODE}Slicer stuck at value with infinite density": (
        "{node} reached a value where the density is infinite, usually 0 under a gamma or beta "
        "with a shape below 1. Use a prior that stays away from it, or truncate it with T(,)."
    ),
    rf"{_NODE}(Failure to calculate|Error calcul\w+) log density": (
        "The density of {node} or of its children cannot be computed. Look for infinite values in "
        "the data, and for priors that let a power overflow: keep scales away from 0 and shapes "
        "below about 50."
    ),
    rf"(?P<node>{_NAME}\S*) is partly observed and partly missing": (
        "{node} is multivariate, and JAGS needs it wholly observed or wholly NA. Write it as a "
        "series of conditional univariate distributions."
    ),
    r"\.RNG\.seed supplied but RNG type not set|RNG name \S+ not found": (
        "The random number generator is missing or unknown. Set .RNG.name to one such as "
        "'base::Mersenne-Twister'."
    ),
    rf"Variable {_NAME} not found": "The model has no {name} to monitor. {near}",
    "": "JAGS could not run the model.",
}


@contextmanager
def explained(code: str, data: Mapping[str, Any] | None = None) -> Iterator[None]:
    """Reword any JAGS error raised inside, keeping the model's line and JAGS's own text."""
    try:
        yield
    except JagsError as error:
        raise ModelError(_explain(str(error), code, data if data is not None else {})) from None


def _explain(text: str, code: str, data: Mapping[str, Any]) -> str:
    match = next(filter(None, (re.search(pattern, text) for pattern in _MEANINGS)))
    meaning, found = _MEANINGS[match.re.pattern], match.groupdict()
    name, word = found.get("name") or "", found.get("text") or ""
    number = _line_number(text, code, name, word)
    lines = code.split("\n")
    line = lines[min(number, len(lines)) - 1].strip() if number else ""
    quoted = f"\nLine {number}: {line}" if line else ""
    message = meaning.format_map(found | _hints(found, line, code, data))
    return f"{message.strip()}{quoted}\nJAGS said:\n{indent(text, '  ')}"


def _line_number(text: str, code: str, name: str, word: str) -> int:
    """The line that JAGS names, or else the one that defines or uses the node."""
    relations = _relations(code)
    if match := re.search(r"line (\d+)", text):
        stated = int(match[1])
        # Having read ahead, JAGS may name a line after the relation at fault.
        fits = [r.line for r in relations if r.line <= stated and _involves(r, name, word)]
        return stated if "syntax error" in text else max(fits, default=stated)
    defining = [r.line for r in relations if r.target.name == name and "vector" not in text]
    return next(iter(defining or [r.line for r in relations if _involves(r, name, word)]), 0)


def _involves(relation: Relation, name: str, word: str) -> bool:
    calls = f" {relation.distribution}( {' '.join(map(str, relation.arguments))}"
    named = name == relation.target.name or name in relation.mentions
    return named or bool(word and re.search(rf"\b{re.escape(word)}\(", calls))


def _relations(code: str) -> tuple[Relation, ...]:
    return syntax.relations if (syntax := parse(code)) else ()


def _hints(found: dict[str, Any], line: str, code: str, data: Mapping[str, Any]) -> dict[str, str]:
    name, word, syntax = found.get("name") or "", found.get("text") or "", parse(code)
    known = sorted(_KNOWN.get(found.get("kind", "")) or (syntax.variables if syntax else ()))
    return {
        "size": f" (its shape in the data is {np.shape(data[name])})" if name in data else "",
        "unknown": _unknown_hint(name, code, [other for other in data if other not in known]),
        "near": suggest(word or name, known) if known else "",
        "syntax": _syntax_hint(word, line),
    }


def _unknown_hint(name: str, code: str, unused: list[str]) -> str:
    if not name or any(relation.target.name == name for relation in _relations(code)):
        return (
            f"{name or 'A bound of the loop'} must be known before the model is compiled. "
            "Pass it as data, or compute it from data in a data block that comes first."
        )
    spare = f" The data have unused names. {suggest(name, unused)}" if unused else ""
    return (
        f"{name} is used, but is neither in the data nor defined in the model. "
        f"Add it to the data, or give it a prior.{spare}"
    )


def _syntax_hint(word: str, line: str) -> str:
    if strange := re.search(r"[^\x00-\x7f]", line.partition("#")[0]):
        return f"JAGS cannot read the character {strange[0]!r}. Retype it in plain ASCII."
    if re.search(r"\)\s*C\s*\(", line):
        return "JAGS does not censor with C(,). Use dinterval."
    if re.search(r"\bif\s*\(", line):
        return "JAGS has no if statement. Use ifelse(), or split the loop in two."
    return (
        f"The model has a syntax error at or just before '{word}'. Look for a missing bracket, "
        "comma or operator, and check that the relations are inside model { }."
    )
