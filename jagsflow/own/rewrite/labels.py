"""The sum over the labels' configurations in BUGS, and the labels drawn from its terms."""

import numpy as np

from jagsflow.core.arrays import Ints
from jagsflow.own.density.labels import Labels
from jagsflow.own.graph.kinds import by_kind
from jagsflow.own.graph.terms import IMPOSSIBLE, Summed
from jagsflow.own.rewrite.inline import compact, row_count
from jagsflow.own.rewrite.laws import LawFormulas
from jagsflow.own.rewrite.vectors import VectorCode

_UNIT, _TERM = 200, 30  # nanoseconds for the nodes of a unit, and for each term of its sum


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
    code.calls[sums] = len(index) * _UNIT + sizes.sum() * _TERM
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
