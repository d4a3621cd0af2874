"""The R expressions in a formula, on either side of the ~. They are parsed, never executed."""

import ast
import operator
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

type Tokens = list[Any]  # text, or a list for what stands in brackets

_PLAIN_NAME = r"(?:[^\W\d]|\.(?=[^\W\d]|\.))[\w.]*"
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
NAME = re.compile(rf"`[^`]+`|{_PLAIN_NAME}")
TOKEN = re.compile(
    rf"""%in%|%/?%|{_NUMBER}|{NAME.pattern}|'[^']*'|"[^"]*"|\*\*|\|\||[<>=!]=|\S""",
)

ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": lambda *x: x[0] + x[1] if x[1:] else x[0],
    "-": lambda *x: x[0] - x[1] if x[1:] else -x[0],
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
    "%%": operator.mod,
    "%/%": operator.floordiv,
    "^": operator.pow,
    "**": operator.pow,
}
COMPARISONS: dict[str, Callable[..., Any]] = {"==": operator.eq, "!=": operator.ne}
COMPARISONS |= {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

# From the loosest to the tightest, as in R's ?Syntax. A lone % is Python's, and binds as there.
_LEVELS = ["|", "&", "not", " ".join(COMPARISONS), "+ -", "* / %", "%% %/% %in%", "sign", "^ **"]
_POWER = {sign: power for power, signs in enumerate(_LEVELS, 1) for sign in signs.split()}
_PREFIX = {"!": _POWER.pop("not"), **dict.fromkeys("+-", _POWER.pop("sign"))}
_LOGICAL = {"TRUE": True, "True": True, "FALSE": False, "False": False}
_MAX_DEPTH = 20


class Unparsable(ValueError):
    """The text is no expression. The message is a clause that says why."""


@dataclass(frozen=True, eq=False)
class Node:
    """A column, a constant or a call. As in R, operators and brackets are calls too."""

    tokens: Tokens
    column: str = ""
    constant: float | str | bool | None = None
    function: str = ""
    arguments: tuple["Node", ...] = ()
    keywords: Mapping[str, "Node"] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return spelt(self.tokens)

    @property
    def children(self) -> tuple["Node", ...]:
        return (*self.arguments, *self.keywords.values())

    def walk(self) -> Iterator["Node"]:
        """This node and all under it, from left to right."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children)


def quote_name(column: str) -> str:
    """A column's name as a formula needs it."""
    return column if re.fullmatch(_PLAIN_NAME, column) else f"`{column}`"


def tokenise(text: str) -> Tokens:
    """The tokens, nested by their brackets. Python's [1, 2] becomes R's c(1, 2)."""
    stack: list[Tokens] = [[]]
    closing = []
    for token in TOKEN.findall(text):
        if token in "([" and len(stack) < _MAX_DEPTH:
            stack[-1] += ["c", []] if token == "[" else [[]]
            stack.append(stack[-1][-1])
            closing.append(")" if token == "(" else "]")
        elif token in "([])":
            if not closing or closing.pop() != token:
                raise Unparsable("its brackets do not pair up, or nest too deeply")
            stack.pop()
        else:
            stack[-1].append(token)
    if closing:
        raise Unparsable("a bracket is not closed")
    return stack[0]


def spelt(tokens: Tokens) -> str:
    """Spaced as R prints it, whatever was typed."""
    text = ""
    for token in tokens:
        if isinstance(token, list):
            text += f"({spelt(token)})"
        elif token in {"+", "-"} and (not text or text[-1] in " ^/"):
            text += token
        elif token in {"+", "-", "*", "&", "|", "<", ">", "%in%"} or token.endswith("="):
            text += f" {token} "
        else:
            text += token.replace("**", "^") + " " * (token == ",")
    return text


def parse(tokens: Tokens) -> Node:
    """The one expression that the tokens make."""
    try:
        node, end = _expression(tokens, 0, 0)
    except RecursionError:
        raise Unparsable("it has too many operators") from None
    if end < len(tokens):
        raise Unparsable(f"{spelt(tokens[end:]).strip()} is out of place")
    return node


def evaluate(node: Node, column: Callable[[Node], Any], call: Callable[..., Any]) -> Any:
    """A node's value, given each column's and `call(node, *arguments, **keywords)`."""
    if not node.function:
        return column(node) if node.column else node.constant
    arguments = [evaluate(each, column, call) for each in node.arguments]
    keywords = {key: evaluate(each, column, call) for key, each in node.keywords.items()}
    return arguments[0] if node.function == "(" else call(node, *arguments, **keywords)


def _expression(tokens: Tokens, start: int, floor: int) -> tuple[Node, int]:
    """The longest expression from `start` whose operators bind tighter than `floor`."""
    node, end = _operand(tokens, start)
    while end < len(tokens) and (power := _POWER.get(sign := str(tokens[end]), 0)) > floor:
        if sign in COMPARISONS and node.function in COMPARISONS:
            raise Unparsable("comparisons cannot be chained, so join them with &")
        right, end = _expression(tokens, end + 1, power - (sign in ("^", "**")))
        node = Node(tokens[start:end], function=sign, arguments=(node, right))
    return node, end


def _operand(tokens: Tokens, start: int) -> tuple[Node, int]:
    if start == len(tokens):
        raise Unparsable("a value is missing")
    token, *following = tokens[start : start + 2]
    if isinstance(token, list):
        return Node([token], function="(", arguments=(parse(token),)), start + 1
    if token in _PREFIX:
        inner, end = _expression(tokens, start + 1, _PREFIX[token])
        return Node(tokens[start:end], function=token, arguments=(inner,)), end
    if token in _LOGICAL or not NAME.fullmatch(token):
        return Node([token], constant=_constant(token)), start + 1
    if following and isinstance(following[0], list):
        return _call(token, following[0]), start + 2
    return Node([token], column=token.strip("`")), start + 1


def _constant(token: str) -> float | str | bool:
    if re.fullmatch(_NUMBER, token):
        return float(token)
    if token in _LOGICAL:
        return _LOGICAL[token]
    try:
        with warnings.catch_warnings(action="ignore"):  # about a backslash that escapes nothing
            return str(ast.literal_eval(token))
    except (SyntaxError, ValueError):
        raise Unparsable(f"{token} is out of place") from None


def _call(function: str, inside: Tokens) -> Node:
    commas = [place for place, token in enumerate(inside) if token == ","]
    parts = [inside[a + 1 : b] for a, b in zip([-1, *commas], [*commas, None], strict=True)]
    arguments, keywords = [], {}
    for part in parts if parts[-1] else parts[:-1]:
        if part[1:2] != ["="]:
            arguments.append(parse(part))
        elif (keyword := str(part[0])) in keywords:
            raise Unparsable(f"{function}() is given {keyword}= twice")
        else:
            keywords[keyword] = parse(part[2:])
    return Node([function, inside], "", None, function, tuple(arguments), keywords)
