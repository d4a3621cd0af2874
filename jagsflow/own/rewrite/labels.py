"""The sum over the labels' configurations in BUGS, and the labels drawn from its terms."""

import numpy as np

from jagsflow.own.costs import NODE, function_cost
from jagsflow.own.density.labels import Labels
from jagsflow.own.graph.terms import IMPOSSIBLE, Ints, Summed, Term, by_kind
from jagsflow.own.rewrite.inline import compact, row_count
from jagsflow.own.rewrite.laws import LawFormulas
from jagsflow.own.rewrite.vectors import VectorCode, product

_ELEMENT = 3  # nanoseconds for an operation on one element of a vector
_TERM = function_cost("exp") + 4 * _ELEMENT  # for each term of the sum
_UNIT = 40 * NODE  # for the nodes of a unit in a loop


class LabelSum:
    """Writes the vector `log_sums`, with an element for each row of the term.

    Each row's terms are scaled by the largest, so that none underflows, and are kept as its `odds`.
    """

    def __init__(self, code: VectorCode, laws: LawFormulas, term: Summed) -> None:
        self._code, self._laws, self._term = code, laws, term
        self._odds, self.log_sums = code.fresh("odds"), code.fresh("log_sum")
        units, width, size = term.weights.shape
        self._sizes = np.maximum(2, (term.weights[:, 0] > IMPOSSIBLE).sum(axis=1))
        costs = {
            self._by_configuration: size * (2 * width + 8) * (NODE + units * _ELEMENT),
            self._by_unit: units * _UNIT + self._sizes.sum() * width,
        }
        write = min(costs, key=costs.__getitem__)
        write(*self._atoms())
        code.charged(self.log_sums, costs[write] + self._sizes.sum() * _TERM, [term])

    def draw(self, labels: Labels, rows: Ints) -> None:
        """Define the labels, whose units have those `rows`. JAGS draws them only if monitored."""
        code, graph, at = self._code, self._code.graph, f"[{self._code.row}]"
        pick, row, size = (
            code.fresh("pick"),
            code.given("index", rows + 1),
            code.given("size", self._sizes[rows]),
        )
        code.lines += ["", "# The discrete unknowns, given the parameters."]
        code.loop(len(rows), f"{pick}{at} ~ dcat({self._odds}[{row}{at}, 1:{size}{at}])")
        for name in graph.names(graph.marking(labels.cells)):
            own = np.isin(labels.cells, graph.cells[name])
            values, unit = (
                code.given("values", labels.values[own]),
                code.given("index", labels.unit[own] + 1),
            )
            value = f"{values}[{code.row}, {pick}[{unit}{at}]]"
            code.loop(own.sum(), f"{code.element(labels.cells[own])} <- {value}")

    def _atoms(self) -> tuple[str, Ints]:
        """The name of a vector of them all, and the term's `index` as places in it, from 1."""
        code, texts, places, length = self._code, list[str](), list[Ints](), 0
        for atom, count in self._term.atoms:
            places.append(np.empty(count, int))
            for rows, spelt in self._spelt_out(atom, count):
                texts.append(code.text(spelt))
                places[-1][rows] = length + 1 + np.arange(size := row_count(spelt))
                length += size
        values = code.named("atoms", f"c({', '.join(texts)})")
        floor = f"{IMPOSSIBLE:.1E}"
        text = code.charged(
            f"ifelse({values} > {floor}, {values}, {floor})", 20 * length, [self._term]
        )
        return code.named("atoms", text), np.concatenate(places)[self._term.index]

    def _spelt_out(self, atom: Term, count: int) -> list[tuple[Ints, Term]]:
        return by_kind(
            lambda rows, split: compact(self._laws.spelt_out(atom.take(rows), split)), count
        )

    def _by_configuration(self, atoms: str, index: Ints) -> None:
        """A vector over the units for each, which suits many units with few."""
        code, logs = self._code, []
        columns = [f"{atoms}[{code.given('index', each)}]" for each in index.T]
        for weights in self._term.weights.T:
            pairs = zip(weights, columns, strict=True)
            parts = [product(code.number("weight", w), atom) for w, atom in pairs if w.any()]
            logs.append(code.named("log_term", " + ".join(parts or [f"0 * {columns[0]}"])))
        top = logs[0]
        for each in logs[1:]:
            top = code.named("top", f"ifelse({each} > {top}, {each}, {top})")
        terms = [code.named("term", f"pow(exp(1), {each} - {top})") for each in logs]
        code.lines += [f"{self._odds}[1:{len(index)}, {k}] <- {t}" for k, t in enumerate(terms, 1)]
        code.lines.append(f"{self.log_sums} <- {top} + log({' + '.join(terms)})")

    def _by_unit(self, atoms: str, index: Ints) -> None:
        """A vector over the configurations for each."""
        code, row = self._code, self._code.row
        span = f"1:{code.given('size', self._sizes)}[{row}]"
        logs, odds = (f"{name}[{row}, {span}]" for name in (code.fresh("log_term"), self._odds))
        weights = f"{code.given('weight', self._term.weights)}[{row}, , {span}]"
        code.loop(
            len(index), f"{logs} <- {atoms}[{code.given('index', index)}[{row}, ]] %*% {weights}"
        )
        code.loop(len(index), f"{odds} <- pow(exp(1), {logs} - max({logs}))")
        code.loop(len(index), f"{self.log_sums}[{row}] <- max({logs}) + log(sum({odds}))")
