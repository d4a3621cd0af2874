"""The log density of all the rows as one sum in BUGS.

Plain rows are pooled into their sufficient statistics. Rows that read discrete unknowns, or
labels, are summed over those labels' configurations, and the labels are drawn from that sum.
"""

import numpy as np

from jagsflow.core.arrays import Floats, Ints
from jagsflow.own.density.labels import Labels
from jagsflow.own.graph.compiler import by_kind
from jagsflow.own.graph.terms import IMPOSSIBLE, Apply, Constant, Summed, Term, distinct_rows
from jagsflow.own.rewrite.algebra import POWERS, Monomial, expand
from jagsflow.own.rewrite.inline import compact, row_count
from jagsflow.own.rewrite.laws import LawFormulas
from jagsflow.own.rewrite.vectors import VectorCode, product

_UNIT, _TERM = 200, 30  # nanoseconds for the nodes of a unit, and for each term of its sum


class LogDensitySum:
    """`parts` holds the coefficient of each scalar expression. Constants are left out."""

    def __init__(self, code: VectorCode, laws: LawFormulas) -> None:
        self.code, self.laws = code, laws
        self.parts: dict[str, float] = {}

    def add(self, term: Term, counts: Floats) -> None:
        """The log density of distinct rows, each of which stands for a count of them."""
        kinds = by_kind(lambda at, split: self.laws.spelt_out(term.take(at), split), len(counts))
        for rows, spelt in kinds:
            for each in expand(compact(spelt), self.code.ranges):
                self._add(Monomial(each.coefficient * counts[rows], each.factors))

    def texts(self) -> list[str]:
        """Each of the `parts`, times its coefficient."""
        number, parts = self.code.number, self.parts.items()
        return [product(number("weight", np.array([each])), text) for text, each in parts if each]

    def _add(self, whole: Monomial) -> None:
        if not (whole.factors and (rows := np.flatnonzero(whole.coefficient)).size):
            return
        monomial = whole.take(rows)
        weights, vectors = monomial.coefficient, monomial.vectors
        squares = [each for each in vectors if _is_square(each)]
        if len(squares) == 1 and ((weights > 0).all() or (weights < 0).all()):
            self._add_squares(monomial, squares[0])
        elif vectors:
            first, places = distinct_rows(vectors, len(weights), self.code.graph.twins)
            pooled = Monomial(np.ones(1), vectors).take(first)
            self._record(monomial, self.code.sum([pooled]), np.bincount(places, weights))
        else:
            self._record(monomial, "", weights.sum(keepdims=True))

    def _add_squares(self, monomial: Monomial, square: Term) -> None:
        """Rows that differ only in a constant c inside the square need its mean and scatter.

        With weights w and c's weighted mean m, sum w (c + f)^2 = sum w (c - m)^2 + (m + f)^2 sum w.
        """
        code, weights = self.code, monomial.coefficient
        others = tuple(each for each in monomial.vectors if each is not square)
        inner = expand(square.arguments[0], code.ranges)
        unknown = [each for each in inner if each.factors]
        constant = sum((each.coefficient for each in inner if not each.factors), 0 * weights)
        keys = [*others, *(t for m in unknown for t in (Constant(m.coefficient), *m.factors))]
        first, places = distinct_rows(keys, len(weights), code.graph.twins)
        totals = np.bincount(places, weights)
        mean = np.bincount(places, weights * constant) / totals
        self._add(Monomial(weights * (constant - mean[places]) ** 2, monomial.scalars + others))
        pooled = [Monomial(mean), *(each.take(first) for each in unknown)]
        if others or any(each.vectors for each in pooled) or len(first) <= len(pooled):
            residuals = code.sum(pooled)
        else:  # a regression, whose sum of squares is that of its triangular factor
            matrix, scalars = code.design(pooled)
            matrix = np.linalg.qr(np.sqrt(np.abs(totals))[:, None] * matrix, mode="r")
            residuals = code.matrix_product(matrix, scalars)
            totals = np.full(len(matrix), np.sign(totals[0]))
        weighting = [code.sum([Monomial(np.ones(1), others).take(first)])] if others else []
        self._record(monomial, " * ".join([*weighting, residuals, residuals]), totals)

    def _record(self, monomial: Monomial, vector: str, weights: Floats) -> None:
        """Add its scalars times the weighted sum of the `vector` of its other factors."""
        code, coefficient = self.code, float(weights[0])
        if len(weights) > 1 and (weights == coefficient).all():
            vector = f"sum({vector})"
        elif len(weights) > 1:
            vector, coefficient = f"inprod({code.given('weight', weights)}, {vector})", 1.0
        text = " * ".join([*sorted(map(code.atom, monomial.scalars)), *filter(None, [vector])])
        self.parts[text] = self.parts.get(text, 0.0) + coefficient


def _is_square(term: Term) -> bool:
    match term:
        case Apply(name, _, (_, Constant(power))) if name in POWERS:
            return bool((power == 2).all())
    return False


def write_sums(code: VectorCode, laws: LawFormulas, term: Summed) -> str:
    """The name of a vector with the term's value in each row.

    A row's terms are scaled by the largest, so that none underflows, and are kept as its odds.
    """
    (atoms, index), sizes, row = _atoms(code, laws, term), term.sizes, code.row
    span, sums = f"1:{code.given('size', sizes)}[{row}]", code.fresh("log_sum")
    logs, odds = (f"{code.prefix}{word}[{row}, {span}]" for word in ("log_terms", "odds"))
    weights = f"{code.given('weight', term.weights)}[{row}, , {span}]"
    code.loop(len(index), f"{logs} <- {atoms}[{code.given('index', index)}[{row}, ]] %*% {weights}")
    code.loop(len(index), f"{odds} <- pow(exp(1), {logs} - max({logs}))")
    code.loop(len(index), f"{sums}[{row}] <- max({logs}) + log(sum({odds}))")
    code.calls[sums] = len(index) * _UNIT + int(sizes.sum()) * _TERM
    return sums


def write_draws(code: VectorCode, labels: Labels, rows: Ints) -> None:
    """Define the labels, whose units have those `rows` of odds. JAGS draws them if monitored."""
    graph, at, pick = code.graph, f"[{code.row}]", code.fresh("pick")
    row, size = code.given("index", rows + 1), code.given("size", labels.summed.sizes)
    code.lines += ["", "# The discrete unknowns, given the parameters."]
    code.loop(len(rows), f"{pick}{at} ~ dcat({code.prefix}odds[{row}{at}, 1:{size}{at}])")
    for name in graph.names(graph.marking(labels.cells)):
        own = np.isin(labels.cells, graph.cells[name])
        picked = f"{pick}[{code.given('index', labels.unit[own] + 1)}{at}]"
        value = f"{code.given('values', labels.values[own])}[{code.row}, {picked}]"
        code.loop(int(own.sum()), f"{code.element(labels.cells[own])} <- {value}")


def _atoms(code: VectorCode, laws: LawFormulas, term: Summed) -> tuple[str, Ints]:
    """The name of a vector of them all, and the term's `index` as places in it, from 1."""
    texts, places, length = list[str](), np.zeros(term.index.max() + 1, int), 0
    for atom, numbers in term.atoms:
        kinds = by_kind(lambda at, split: laws.spelt_out(atom.take(at), split), len(numbers))  # noqa: B023
        for rows, spelt in kinds:
            texts.append(code.text(spelt))
            places[numbers[rows]] = length + 1 + np.arange(size := row_count(compact(spelt)))
            length += size
    values, floor = code.named("atoms", f"c({', '.join(texts)})"), f"{IMPOSSIBLE:.1E}"
    text = f"ifelse({values} > {floor}, {values}, {floor})"
    return code.named("atoms", text), places[term.index]
