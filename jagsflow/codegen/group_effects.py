"""The group effects in the marginal form, each measured from its mean given theta, in its sds."""

from functools import partial

from jagsflow.bugs.builder import Builder
from jagsflow.codegen.blocking import LevelBlocks
from jagsflow.codegen.nodes import (
    Triangle,
    block_stems,
    total,
    triangle_times,
    write_precision_root,
)
from jagsflow.codegen.tables import Table
from jagsflow.codegen.whitening import ModeData
from jagsflow.core.arrays import Floats
from jagsflow.laplace.approximation import Approximation


def write_group_effects(given: ModeData, blocks: list[LevelBlocks]) -> list[str]:
    """Return the costs that no block pays for itself."""
    given.bugs.add("all_moves <- c(1, shift, moves)")
    return [cost for k, each in enumerate(blocks) for cost in _write_grouping(given, k, each)]


def _write_grouping(given: ModeData, k: int, blocks: LevelBlocks) -> list[str]:
    bugs, parameters = given.bugs, given.modes[0].density.model.parameters
    stems, group, n = block_stems(parameters)[k], blocks.group, k + 1
    terms, places = range(len(stems)), parameters.blocks[k].partials
    bugs.section(f"Group effects: {', '.join(stems)}")
    partials = [f"tanh(theta[{place + 1}])" for place in places]
    prior = write_precision_root(bugs, group.pairs, stems, partials)
    shares = given(f"shares{n}", lambda m: m.groups[k].shares)
    variance = bugs.define(f"variance{n}", f"{shares} %*% squares")
    solver = _Cholesky(bugs, _precision(given, k, prior, variance), f"{n}")

    table = Table(bugs, f"levels{n}", blocks.starts, len(group.levels))
    means = solver.solve(f"mean{n}", [_score(given, k, a) for a in terms])
    effects, places_in_z = [*map(table.cells, means)], given.modes[0].places[k]
    name, first = (f"z{n}", places_in_z.min()) if blocks.proposals else ("z", 0)
    for b in terms:
        z = table.picked(name, f"place{b + 1}", places_in_z[:, b] - first)
        widths = solver.backward(f"width{n}_{b + 1}", ["0"] * b + [f"sqrt({variance})"])
        for a, width in enumerate(widths):
            effects[a] += f" + {table.cells(width)} * {z}"
    for other, (parents, _) in given.modes[0].groups[k].block.nested.items():
        for c, parent in enumerate(block_stems(parameters)[other]):
            name = f"{n}_{other + 1}_{c + 1}"
            within = table.picked(f"{parent}_effect", f"within{other + 1}", parents)
            ties = [
                given(f"tie{name}_{a + 1}", partial(_nested_tie, k=k, other=other, cell=(a, c)))
                for a in terms
            ]
            for a, slope in enumerate(solver.solve(f"slope{name}", ties)):
                effects[a] += f" - {table.cells(slope)} * {within}"

    own = [f"{stem}_effect" for stem in stems]
    if given.modes[0].groups[k].block.rotation is not None and len(stems) == 1:
        rotation = given(f"rotation{n}", lambda m: m.groups[k].block.rotation)
        own = [f"rotated{n}"]
        bugs.add(f"{stems[0]}_effect[1:{len(group.levels)}] <- {rotation} %*% {own[0]}")
    if blocks.proposals:
        blocks.proposals.write(bugs, f"z{n}")
    own = [f"{node}[{table.span}]" for node in own]
    with table.loop():
        bugs.add(*(f"{node} <- {text}" for node, text in zip(own, effects, strict=True)))
        costs = table.pay_for_scores([triangle_times(prior, own, a) for a in terms])
    ratios = [f"width{n}_{a + 1}_{a + 1} * {prior[a, a]}" for a in terms]
    return [*costs, f"-sum(log({' * '.join(ratios)}))"]


def _score(given: ModeData, k: int, a: int) -> str:
    """The precision times the mean of term `a`, before the ties to the levels it is nested in."""
    first, name = given.modes[0], f"{k + 1}_{a + 1}"
    less = []
    for other in first.groups[k].block.crossed:
        stems = block_stems(first.density.model.parameters)[other]
        for c, stem in enumerate(stems):
            cells = partial(_crossed_tie, k=k, other=other, cell=(a, slice(c, None, len(stems))))
            less.append(f"{given(f'cross{name}_{other + 1}_{c + 1}', cells)} %*% {stem}_effect")
    return total(
        f"({given(f'score{name}', lambda m: m.groups[k].score[:, a])} %*% all_moves)", less
    )


def _nested_tie(mode: Approximation, k: int, other: int, cell: tuple[int, int]) -> Floats:
    return mode.groups[k].block.nested[other][1][:, *cell]


def _crossed_tie(mode: Approximation, k: int, other: int, cell: tuple[int, slice]) -> Floats:
    return mode.groups[k].block.crossed[other][:, *cell]


def _precision(given: ModeData, k: int, prior: Triangle, variance: str) -> Triangle:
    """The effects' precision, times the variance of their rows."""
    size, cells = len(given.modes[0].density.groups[k].slopes), {}
    for a, b in [(row, column) for row in range(size) for column in range(row + 1)]:
        name = f"information{k + 1}_{a + 1}_{b + 1}"
        cells[a, b] = given(name, lambda m, a=a, b=b: m.groups[k].block.information[:, a, b])  # type: ignore[misc]
        if shared := [
            f"{prior[c, a]} * {prior[c, b]}" for c in range(size) if {(c, a), (c, b)} <= {*prior}
        ]:
            cells[a, b] += f" + {variance} * ({' + '.join(shared)})"
    return cells


class _Cholesky:
    """Linear algebra on one small matrix for each level, written cell by cell as vectors."""

    def __init__(self, bugs: Builder, matrix: Triangle, suffix: str) -> None:
        self._bugs = bugs
        self._root: Triangle = {}
        for (a, b), cell in matrix.items():
            rest = total(
                f"({cell})", (f"{self._root[a, c]} * {self._root[b, c]}" for c in range(b))
            )
            value = f"sqrt{rest}" if a == b else f"{rest} / {self._root[b, b]}"
            self._root[a, b] = bugs.define(f"cholesky{suffix}_{a + 1}_{b + 1}", value)

    def solve(self, name: str, right: list[str]) -> list[str]:
        half: list[str] = []
        for a, cell in enumerate(right):
            known = (f"{self._root[a, b]} * {half[b]}" for b in range(a))
            half.append(f"({total(cell, known)} / {self._root[a, a]})")
        return self.backward(name, half)

    def backward(self, name: str, right: list[str]) -> list[str]:
        """Solve by the transposed root. Cells past the end of `right` are 0."""
        found: dict[int, str] = {}
        for a in reversed(range(len(right))):
            known = (f"{self._root[b, a]} * {node}" for b, node in found.items())
            value = f"{total(right[a], known)} / {self._root[a, a]}"
            found[a] = self._bugs.define(f"{name}_{a + 1}", value)
        return [found[a] for a in range(len(right))]
