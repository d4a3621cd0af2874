"""Terms as BUGS code on whole vectors, with each distinct row computed once."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from jagsflow.bugs.syntax import show
from jagsflow.core.arrays import Floats, Ints
from jagsflow.own.costs import function_cost
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.terms import Apply, Selection, Term, distinct_rows
from jagsflow.own.rewrite.algebra import POWERS, Monomial, Ranges, expand
from jagsflow.own.rewrite.inline import compact, row_count

# JAGS's link functions take no vectors.
_FOR_VECTORS = {
    "exp": "pow(exp(1), {})",
    "ilogit": "(1 / (1 + pow(exp(1), -{})))",
    "phi": "pnorm({}, 0, 1)",
    "icloglog": "pexp(pow(exp(1), {}), 1)",
}
_ARITHMETIC = 8  # nanoseconds a row for the sums and products about each call
_LONG = 60  # characters, beyond which an expression gets a name
_WORTH_POOLING = 0.7  # the share of distinct rows under which looking them up saves work


class VectorCode:
    """Collects `lines` and `data`, under names that begin with `prefix`.

    `row` is the counter of its loops. `read` marks the model's cells that the code names.
    `calls` holds the nanoseconds of each dear expression: JAGS makes one node of equal ones.
    """

    def __init__(self, graph: Graph, ranges: Ranges, prefix: str) -> None:
        self.graph, self.ranges, self.prefix, self.row = graph, ranges, prefix, f"{prefix}i"
        self.lines: list[str] = []
        self.data: dict[str, Any] = {}
        self.read, self.calls, self._counts = graph.marking(), dict[str, float](), Counter[str]()
        self._names: dict[Any, str] = {}

    def fresh(self, word: str) -> str:
        """A new name that has the word in it."""
        word = word.removeprefix(self.prefix)
        self._counts[word] += 1
        return f"{self.prefix}{word}{self._counts[word]}"

    def given(self, word: str, values: np.ndarray) -> str:
        """A name for data."""
        if (key := (values.shape, values.astype(float).tobytes())) not in self._names:
            self._names[key] = self.fresh(word)
            self.data[self._names[key]] = values.astype(float)
        return self._names[key]

    def number(self, word: str, values: Floats) -> str:
        """A literal if the values are all the same, and otherwise their name."""
        first = float(values[0])
        if not ((values == first).all() and np.isfinite(first)):
            return self.given(word, values)
        return f"({show(first)})" if first < 0 else show(first)

    def named(self, word: str, text: str) -> str:
        """The name of a node with that definition, which is written once."""
        if text not in self._names:
            self._names[text] = self.fresh(word)
            self.lines.append(f"{self._names[text]} <- {text}")
        return self._names[text]

    def text(self, term: Term) -> str:
        """A vector with a value for each row, or a number if they are all the same."""
        return self.sum(expand(compact(term), self.ranges))

    def sum(self, monomials: Sequence[Monomial]) -> str:
        """Their sum, with those that share their vector factors taken together."""
        groups: dict[tuple[str, ...], list[Monomial]] = {}
        for each in monomials:
            groups.setdefault(tuple(map(self.atom, each.vectors)), []).append(each)
        parts = [product(self._linear(group), *vectors) for vectors, group in groups.items()]
        if len(text := " + ".join(parts) or "0") > _LONG:
            return self.named("value", text)
        return f"({text})" if " " in text else text

    def atom(self, term: Term) -> str:
        """One factor. If few of its rows differ, those are computed and then looked up."""
        if isinstance(term, Selection):
            return self.reference(term.cells)
        rows = row_count(term)
        if not isinstance(term, Apply) or term.name in ("+", "-", "*"):
            return self.text(term)
        if rows > 1:
            first, places = distinct_rows([term], rows, self.graph.twins)
            if len(first) < _WORTH_POOLING * rows:
                pooled = self.named("value", self.atom(compact(term.take(first))))
                return f"{pooled}[{self.given('index', places + 1)}]"
        arguments, name = [self.text(each) for each in term.arguments], term.name
        if name in POWERS and arguments[1] == "2":
            name, arguments = "*", arguments[:1] * 2
        if rows > 1 and name in _FOR_VECTORS:
            text = _FOR_VECTORS[name].format(*arguments)
        elif name[0].isalpha():
            text = f"{name}({', '.join(arguments)})"
        else:
            text = f"({f' {name} '.join(arguments)})"
        self.calls[text] = rows * (function_cost(name) + _ARITHMETIC)
        return text

    def reference(self, cells: Ints) -> str:
        """Cells of one variable, as a vector or a number."""
        self.read[cells] = True
        if len(cells) == 1:
            return self.graph.label(cells[0])
        name, indices = self.graph.name(cells[0]), self.graph.indices(cells)
        if sum((each != each[0]).any() for each in indices) == 1:
            return f"{name}[{', '.join(self._index(each) for each in indices)}]"
        if (key := ("cells", cells.tobytes())) not in self._names:
            self._names[key] = self.fresh("value")
            self.loop(len(cells), f"{self._names[key]}[{self.row}] <- {self.element(cells)}")
        return self._names[key]

    def element(self, cells: Ints) -> str:
        """The cell of each pass through a `loop`."""
        at_row = (f"{self.given('index', at)}[{self.row}]" for at in self.graph.indices(cells))
        return f"{self.graph.name(cells[0])}[{', '.join(at_row)}]"

    def loop(self, count: int, line: str) -> None:
        """Write the line in a loop over `row`."""
        self.lines.append(f"for ({self.row} in 1:{count}) {{ {line} }}")

    def _index(self, at: Ints) -> str:
        if (at == at[0]).all():
            return str(at[0])
        return f"{at[0]}:{at[-1]}" if (np.diff(at) == 1).all() else self.given("index", at)

    def design(self, monomials: Sequence[Monomial]) -> tuple[Floats, list[str]]:
        """The coefficients as a matrix, and the product of scalars that goes with each column."""
        columns: dict[str, Floats] = {}
        for each in monomials:
            text = " * ".join(sorted(map(self.atom, each.scalars))) or "1"
            columns[text] = columns.get(text, np.zeros(1)) + each.coefficient
        return np.column_stack(np.broadcast_arrays(*columns.values())), list(columns)

    def matrix_product(self, matrix: Floats, scalars: list[str]) -> str:
        """The matrix times the vector of scalars."""
        return f"({self.given('design', matrix)} %*% c({', '.join(scalars)}))"

    def _linear(self, monomials: Sequence[Monomial]) -> str:
        matrix, scalars = self.design(monomials)
        if len(scalars) > 1 and (matrix != matrix[0]).any():
            return self.matrix_product(matrix, scalars)
        pairs = zip(matrix.T, scalars, strict=True)
        parts = [product(self.number("data", column), scalar) for column, scalar in pairs]
        return f"({' + '.join(parts)})" if parts[1:] else parts[0]


def product(*factors: str) -> str:
    """In BUGS, without the factors that are 1."""
    return " * ".join(each for each in factors if each != "1") or "1"
