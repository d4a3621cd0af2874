"""The R expressions in a formula, on either side of the ~. They are parsed, never executed."""

import ast
import operator
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, cast

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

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
        """As R would print it."""
        return spelt(self.tokens)

    @property
    def children(self) -> tuple["Node", ...]:
        """Its arguments, by position and then by name."""
        return (*self.arguments, *self.keywords.values())

    @property
    def columns(self) -> list[str]:
        """Each use of a column, from left to right."""
        return [node.column for node in self.walk() if node.column]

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
    if len(tokens) == 1 and NAME.fullmatch(str(tokens[0])):  # a plain fit builds no parser
        return _Builder().word(tokens[0])
    try:
        return cast(Node, _parser().parse(_spaced(tokens)))
    except UnexpectedInput as error:
        found = getattr(error, "token", None) or getattr(error, "char", "")
        hint = ", and comparisons are joined with &" * (found in COMPARISONS)
        raise Unparsable(
            f"{found} is out of place{hint}" if found else "a value is missing"
        ) from None


def evaluate(node: Node, column: Callable[[str], Any], call: Callable[..., Any]) -> Any:
    """A node's value, given each column's and `call(node, *arguments, **keywords)`."""
    if not node.function:
        return column(node.column) if node.column else node.constant
    arguments = [evaluate(each, column, call) for each in node.arguments]
    keywords = {key: evaluate(each, column, call) for key, each in node.keywords.items()}
    return arguments[0] if node.function == "(" else call(node, *arguments, **keywords)


def _spaced(tokens: Tokens) -> str:
    return " ".join(f"( {_spaced(each)} )" if isinstance(each, list) else each for each in tokens)


@cache
def _parser() -> Lark:
    return Lark.open("syntax.lark", rel_to=__file__, parser="lalr", transformer=_Builder())


@v_args(inline=True)
class _Builder(Transformer):
    """Makes a `Node` of each rule in syntax.lark."""

    def word(self, token: str) -> Node:
        if (token := str(token)) in _LOGICAL:
            return Node([token], constant=_LOGICAL[token])
        if NAME.fullmatch(token):
            return Node([token], column=token.strip("`"))
        try:
            with warnings.catch_warnings(action="ignore"):  # about a backslash that escapes nothing
                constant = ast.literal_eval(token) if token[0] in "'\"" else float(token)
                return Node([token], constant=constant)
        except (SyntaxError, ValueError):
            raise Unparsable(f"{token} is out of place") from None

    def operator(self, *parts: Node | Token) -> Node:
        pieces = [part.tokens if isinstance(part, Node) else [str(part)] for part in parts]
        tokens = [token for piece in pieces for token in piece]
        operands = tuple(part for part in parts if isinstance(part, Node))
        return Node(tokens, function=str(parts[-2]), arguments=operands)

    def brackets(self, inner: Node) -> Node:
        return Node([inner.tokens], function="(", arguments=(inner,))

    def argument(self, *parts: Any) -> tuple[str, Node]:
        return "".join(parts[:-1]), parts[-1]

    def call(self, function: Token, *given: tuple[str, Node]) -> Node:
        keys = [key for key, _ in given if key]
        if twice := [key for key in keys if keys.count(key) > 1]:
            raise Unparsable(f"{function}() is given {twice[0]}= twice")
        inside = [t for key, node in given for t in (",", *[key, "="] * bool(key), *node.tokens)]
        arguments = tuple(node for key, node in given if not key)
        keywords = {key: node for key, node in given if key}
        return Node([str(function), inside[1:]], "", None, str(function), arguments, keywords)
