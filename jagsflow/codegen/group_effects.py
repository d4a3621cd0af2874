"""The group effects in the marginal form, each measured from its mean given theta, in its sds."""

import numpy as np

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


def write_group_effects(given: ModeData, blocks: list[LevelBlocks]) -> list[str]:
    """Return the costs that no block pays for itself."""
    given.bugs.add("all_moves <- c(1, shift, moves)")
    return [cost for k, each in enumerate(blocks) for cost in _write_grouping(given, k, each)]


def _write_grouping(given: ModeData, k: int, blocks: LevelBlocks) -> list[str]:
    bugs, parameters = given.bugs, given.modes[0].density.model.parameters
    stems, group, n = block_stems(parameters)[k], blocks.group, k + 1
    terms, places = range(len(stems)), parameters.blocks[k].partials
    by_mode = [mode.groups[k] for mode in given.modes]
    bugs.section(f"Group effects: {', '.join(stems)}")
    partials = [f"tanh(theta[{place + 1}])" for place in places]
    prior = write_precision_root(bugs, group.pairs, stems, partials)
    shares = given(f"shares{n}", [each.shares for each in by_mode])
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
    for other, (parents, _) in by_mode[0].block.nested.items():
        for c, parent in enumerate(block_stems(parameters)[other]):
            name = f"{n}_{other + 1}_{c + 1}"
            within = table.picked(f"{parent}_effect", f"within{other + 1}", parents)
            cells = np.array([each.block.nested[other][1] for each in by_mode])
            ties = [given(f"tie{name}_{a + 1}", [*cells[..., a, c]]) for a in terms]
            for a, slope in enumerate(solver.solve(f"slope{name}", ties)):
                effects[a] += f" - {table.cells(slope)} * {within}"

    own = [f"{stem}_effect" for stem in stems]
    if by_mode[0].block.rotation is not None and len(stems) == 1:
        rotation = given(f"rotation{n}", [each.block.rotation for each in by_mode])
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
    by_mode, name, less = [mode.groups[k] for mode in given.modes], f"{k + 1}_{a + 1}", []
    for other in by_mode[0].block.crossed:
        stems = block_stems(given.modes[0].density.model.parameters)[other]
        for c, stem in enumerate(stems):
            ties = [each.block.crossed[other][:, a, c :: len(stems)] for each in by_mode]
            less.append(f"{given(f'cross{name}_{other + 1}_{c + 1}', ties)} %*% {stem}_effect")
    score = given(f"score{name}", [each.score[:, a] for each in by_mode])
    return total(f"({score} %*% all_moves)", less)


def _precision(given: ModeData, k: int, prior: Triangle, variance: str) -> Triangle:
    """The effects' precision, times the variance of their rows."""
    information = np.array([mode.groups[k].block.information for mode in given.modes])
    size, cells = information.shape[-1], {}
    for a, b in [(row, column) for row in range(size) for column in range(row + 1)]:
        cells[a, b] = given(f"information{k + 1}_{a + 1}_{b + 1}", [*information[..., a, b]])
        if shared := [c for c in range(size) if {(c, a), (c, b)} <= {*prior}]:
            products = " + ".join(f"{prior[c, a]} * {prior[c, b]}" for c in shared)
            cells[a, b] += f" + {variance} * ({products})"
    return cells


class _Cholesky:
    """Linear algebra on one small matrix for each level, written cell by cell as vectors."""

    def __init__(self, bugs: Builder, matrix: Triangle, suffix: str) -> None:
        self._bugs = bugs
        self._root: Triangle = {}
        for (a, b), cell in matrix.items():
            known = (f"{self._root[a, c]} * {self._root[b, c]}" for c in range(b))
            rest = total(f"({cell})", known)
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
