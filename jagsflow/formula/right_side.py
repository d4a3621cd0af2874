"""The text of a right side, taken apart into variables, offsets, group terms and smooths."""

import re
from functools import lru_cache

from jagsflow.core.errors import ModelError
from jagsflow.data.syntax import NAME, Node, Tokens, Unparsable, parse, tokenise
from jagsflow.formula.expressions import Expression
from jagsflow.formula.smooth import Smooth, read_options

type Term = tuple[str, ...]

# Most right sides need no algebra, and formulaic takes longer to load than they take to fit.
_PLAIN_SUM = re.compile(r"(1|[vg]\d+)( \+ (1|[vg]\d+))*")


class RightSide:
    """A term holds the keys of its `variables`, so no user's text reaches formulaic.

    The intercept is the term with none. `varying` has each group term's own terms, the columns
    that label its groups, and whether its effects are correlated.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.variables: dict[str, Expression] = {}
        self.offsets: list[str] = []
        self.varying: list[tuple[list[Term], tuple[str, ...], bool]] = []
        self.smooths: list[Smooth] = []
        # Offsets, group terms and smooths, which join no other term.
        self._alone: dict[str, str] = {}
        try:
            terms = self._terms(tokenise(self.text), self.variables)
        except Unparsable as error:
            raise self._error(str(error)) from None
        for key, shown in self._alone.items():
            if [term for term in terms if key in term] != [(key,)]:
                raise self._error(f"{shown} must be added with +, as a term of its own")
        self.fixed = [_keys(term) for term in terms if term[0] not in self._alone]
        # A smooth's levels have intercepts of their own, unless a group term gives them those.
        groupings = [names for _, names, _ in self.varying]
        for by in filter(None, (smooth.by for smooth in self.smooths)):
            if (by,) not in self.fixed and (self.variables[by].label,) not in groupings:
                self.fixed.insert(int(() in self.fixed), (by,))
        if not self.fixed:
            raise ModelError("The formula has no fixed term. Keep the intercept: remove 0 or -1.")

    def _terms(self, tokens: Tokens, variables: dict[str, Expression]) -> list[Term]:
        if _PLAIN_SUM.fullmatch(algebra := self._algebra(tokens, variables)):
            return [(key,) for key in dict.fromkeys(["1", *algebra.split(" + ")])]
        from formulaic import Formula
        from formulaic.errors import FormulaicError

        try:
            terms = [tuple(each.expr for each in term.factors) for term in Formula(algebra)]
        except FormulaicError:
            raise self._error(
                "an operator is missing or out of place. Join terms with +, and put a name that "
                "has spaces or signs in `backticks`"
            ) from None
        if any("0" in term for term in terms) or not tokens:
            raise self._error("a term is empty or 0")
        return terms

    def _algebra(self, tokens: Tokens, variables: dict[str, Expression]) -> str:
        parts, rest = [], tokens[::-1]
        while rest:
            token = rest.pop()
            if isinstance(token, list) and ("|" in token or "||" in token):
                parts.append(self._group(token))
            elif isinstance(token, list):
                parts.append(f"({self._algebra(token, variables)})")
            elif token == "s" and rest and isinstance(rest[-1], list):
                parts.append(self._smooth(parse([token, rest.pop()])))
            elif NAME.fullmatch(token):
                call = [rest.pop()] if rest and isinstance(rest[-1], list) else []
                parts.append(self._variable(Expression([token, *call]), variables))
            elif token in {"^", "**"}:
                if not (parts and parts[-1].startswith("(") and rest and rest[-1] in list("1234")):
                    raise self._error("write a power as I(x^2); (a + b)^2 means interactions")
                parts += ["^", str(rest.pop())]
            elif token == "%in%" and rest and not isinstance(rest[-1], list):
                parts.append(":")  # as in R; formulaic's would add the outer term
            elif token in {"+", "-", "*", ":", "/", "0", "1"}:
                parts.append(token)
            elif token in {"|", "||"}:
                raise self._error("a group term needs brackets, as in (1 | well)")
            else:
                raise self._error(
                    f"{token} cannot stand there. Name each column, in `backticks` if it has "
                    "spaces or signs, and put arithmetic inside I()"
                )
        return " ".join(parts)

    def _variable(self, new: Expression, variables: dict[str, Expression]) -> str:
        keys = {known.label: key for key, known in variables.items()}
        key = keys.get(new.label, f"v{len(variables)}")
        variables[key] = new
        if new.function == "offset" and key not in self._alone:
            self._alone[key] = new.label
            self.offsets.append(key)
        return key

    def _smooth(self, call: Node) -> str:
        """Its straight part joins the fixed terms. A season has none."""

        def key_of(node: Node) -> str:
            is_variable = node.column or NAME.fullmatch(node.function)
            tokens = node.tokens if is_variable else ["I", node.tokens]
            return self._variable(Expression(tokens), self.variables)

        (knots, period), by = read_options(call), call.keywords.get("by")
        smooth = Smooth(key_of(call.arguments[0]), key_of(by) if by else None, knots, period)
        self.smooths += [smooth] * (smooth not in self.smooths)
        self._alone[key := f"g{len(self._alone)}"] = call.text
        line = f"{smooth.key}:{smooth.by}" if by else smooth.key
        return key if period else f"{line} + {key}"

    def _group(self, tokens: Tokens) -> str:
        bar = tokens.index("|" if "|" in tokens else "||")
        alone, labels = len(self._alone), dict[str, Expression]()
        terms = [_keys(term) for term in self._terms(tokens[:bar], self.variables)]
        groupings = [t for t in self._terms(tokens[bar + 1 :], labels) if _keys(t)]
        if len(self._alone) > alone or not terms or not groupings:
            raise self._error("a group term looks like (1 | well) or (x | site / well)")
        for label in labels.values():
            if label.function:
                raise ModelError(f"Name the column alone after |, not {label.label}.")
        for grouping in groupings:
            names = tuple(labels[key].label for key in _keys(grouping))
            self.varying.append((terms, names, tokens[bar] == "|"))
        self._alone[key := f"g{alone}"] = "A group term"
        return key

    def _error(self, cause: str) -> ModelError:
        return ModelError(f"Cannot use the formula's right side, {self.text!r}: {cause}.")


def _keys(term: Term) -> Term:
    return tuple(key for key in term if key != "1")


read_right_side = lru_cache(maxsize=64)(RightSide)


def columns_of(text: str) -> tuple[str, ...]:
    """The columns that a right side uses."""
    side = read_right_side(text)
    names = {name for variable in side.variables.values() for name in variable.columns}
    return tuple(sorted(names.union(*(grouping for _, grouping, _ in side.varying))))


def label_columns(text: str) -> tuple[str, ...]:
    """The columns used only as groupings or inside factor()."""
    variables = read_right_side(text).variables.values()
    valued = {name for each in variables if not each.only_labels for name in each.columns}
    return tuple(name for name in columns_of(text) if name not in valued)
