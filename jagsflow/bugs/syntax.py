"""BUGS text as a flat list of relations, each with the loops around it, and as text again."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

_INVERSE_LINKS = {"log": "exp", "logit": "ilogit", "probit": "phi", "cloglog": "icloglog"}
# They name a distribution after `~` only: JAGS has no pbinom or logdensity.weibull.
ALIASES = {
    "dbinom": "dbin",
    "dchisq": "dchisqr",
    "ddirich": "ddirch",
    "dggamma": "dgen.gamma",
    "dmultinom": "dmulti",
    "dnbinom": "dnegbin",
    "dnchisq": "dnchisqr",
    "dweibull": "dweib",
}

type Expression = float | Reference | Call


@dataclass(frozen=True)
class Reference:
    """`y`, or `y[i, ]` with None for the empty index."""

    name: str
    indices: tuple[Expression | None, ...] = ()

    def __str__(self) -> str:
        return f"{self.name}[{', '.join(map(show, self.indices))}]" if self.indices else self.name


@dataclass(frozen=True)
class Call:
    """A function or an operator."""

    function: str
    arguments: tuple[Expression, ...]

    @property
    def is_operator(self) -> bool:
        """Whether it is written with a sign, and not a name."""
        return not self.function[0].isalpha()

    def __str__(self) -> str:
        if not self.is_operator:
            return f"{self.function}({', '.join(map(show, self.arguments))})"
        *left, right = (
            f"({part})" if isinstance(part, Call) and part.is_operator else show(part)
            for part in self.arguments
        )
        return f"{left[0]} {self.function} {right}" if left else f"{self.function}{right}"


class Spans(NamedTuple):
    """The characters of a stochastic relation's parts. `bounds` is empty if it has none."""

    target: slice
    arguments: slice
    bounds: slice


@dataclass(frozen=True, eq=False)
class Relation:
    """`target ~ distribution(arguments)`, or with no distribution `target <- arguments[0]`."""

    target: Reference
    distribution: str | None
    arguments: tuple[Expression, ...]
    line: int
    truncation: tuple[Expression | None, Expression | None] = (None, None)
    loops: tuple[tuple[str, Expression], ...] = ()  # outermost first
    spans: Spans | None = None

    @property
    def is_truncated(self) -> bool:
        """Whether it has a bound, in `T(,)`, `I(,)` or `C(,)`."""
        return self.truncation != (None, None)

    @property
    def mentions(self) -> set[str]:
        """The variables that it reads."""
        ranges = [values for _, values in self.loops]
        found = names([*self.arguments, *self.truncation, *self.target.indices, *ranges])
        return found - {counter for counter, _ in self.loops}


@dataclass(frozen=True)
class Section:
    """A `data` or `model` block, and the characters that it spans."""

    relations: tuple[Relation, ...]
    span: slice


@dataclass(frozen=True)
class Syntax:
    """A whole text: its `var` declarations, any data block, and its model block."""

    declared: tuple[Reference, ...]
    data: Section | None
    model: Section

    @property
    def relations(self) -> tuple[Relation, ...]:
        """Those of both blocks, in the order of the text."""
        return (self.data.relations if self.data else ()) + self.model.relations

    @cached_property
    def variables(self) -> set[str]:
        """Every name but those of loop counters."""
        used = ({relation.target.name} | relation.mentions for relation in self.relations)
        return names(self.declared).union(*used)


@lru_cache(maxsize=16)
def parse(code: str) -> Syntax | None:
    """None if the text is not BUGS. JAGS has the last word on that, so the error is left to it."""
    try:
        syntax: Any = _parser().parse(code)
    except UnexpectedInput:
        return None
    return syntax


def names(expressions: Iterable[Expression | None]) -> set[str]:
    """Every variable and counter in the expressions."""
    found, pending = set(), list(expressions)
    while pending:
        match pending.pop():
            case Reference(name, indices):
                found.add(name)
                pending += indices
            case Call(_, arguments):
                pending += arguments
    return found


def show(expression: Expression | None) -> str:
    """As BUGS text. None is an empty index."""
    if isinstance(expression, float):
        return repr(expression).removesuffix(".0")
    return str(expression or "")


def declaration(variables: Sequence[Reference]) -> str:
    """The `var` line that gives the variables their sizes, if there are any."""
    return f"var {', '.join(map(str, variables))};\n" if variables else ""


def statements(relations: Iterable[Relation], depth: int = 0) -> Iterator[str]:
    """As text, one a line and without comments. Neighbours in the same loop share it."""
    for loop, inside in groupby(relations, lambda each: each.loops[depth : depth + 1]):
        if loop:
            yield f"for ({loop[0][0]} in {show(loop[0][1])}) {{"
            yield from (f"  {line}" for line in statements(inside, depth + 1))
            yield "}"
        else:
            yield from map(_relation, inside)


def _relation(relation: Relation) -> str:
    arguments = ", ".join(map(show, relation.arguments))
    if relation.distribution is None:
        return f"{relation.target} <- {arguments}"
    bounds = f" T({', '.join(map(show, relation.truncation))})" if relation.is_truncated else ""
    return f"{relation.target} ~ {relation.distribution}({arguments}){bounds}"


@cache
def _parser() -> Lark:
    return Lark.open("jags.lark", rel_to=__file__, parser="lalr", transformer=_Builder())


type _Target = tuple[Reference, Any]  # with the token of its name


@v_args(inline=True)
class _Builder(Transformer):
    def start(self, declared: Any, data: Section | None, model: Section) -> Syntax:
        return Syntax(declared or (), data, model)

    def block(self, keyword: Any, *rest: Any) -> Section:
        *statements, close = rest
        return Section(sum(statements, ()), slice(keyword.start_pos, close.end_pos))

    def loop(self, counter: Token, values: Expression, *rest: Any) -> tuple[Relation, ...]:
        loop = (str(counter), values)
        return tuple(replace(each, loops=(loop, *each.loops)) for each in sum(rest[:-1], ()))

    def stochastic(self, target: _Target, *parts: Any) -> tuple[Relation]:
        (node, first), (tilde, name, opening, arguments, closing, bounds) = target, parts
        letter, lower, upper, last = bounds or (None, None, None, closing)
        spans = Spans(
            slice(first.start_pos, tilde.start_pos),
            slice(opening.end_pos, closing.start_pos),
            slice(letter.start_pos if letter else last.end_pos, last.end_pos),
        )
        law = ALIASES.get(name, str(name))
        return (Relation(node, law, arguments, first.line, (lower, upper), spans=spans),)

    def deterministic(self, target: _Target, value: Expression) -> tuple[Relation]:
        return (Relation(target[0], None, (value,), target[1].line),)

    def linked(self, link: Token, target: _Target, value: Expression) -> tuple[Relation]:
        inverse = _INVERSE_LINKS.get(link, f"inverse of {link}")
        return self.deterministic(target, Call(inverse, (value,)))

    def target(self, name: Any, indices: Any) -> _Target:
        return self.reference(name, indices), name

    def reference(self, name: Token, indices: Any) -> Reference:
        return Reference(str(name), indices or ())

    def binary(self, left: Expression, operator: Token, right: Expression) -> Call:
        return Call(str(operator), (left, right))

    def negative(self, _: Token, value: Expression) -> Call:
        return Call("-", (value,))

    def call(self, name: Token, arguments: Any) -> Call:
        return Call(str(name), arguments)

    def number(self, text: Token) -> float:
        return float(text)

    def arguments(self, *items: Any) -> tuple[Any, ...]:
        return items

    declarations = indices = bounds = arguments
