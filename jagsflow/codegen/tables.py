"""Rows as BUGS vectors, which JAGS computes far faster than a node for each."""

from collections.abc import Mapping
from contextlib import AbstractContextManager

import numpy as np

from jagsflow.bugs.builder import Builder
from jagsflow.core.arrays import Floats
from jagsflow.families.flexible import BASELINE, ROLES
from jagsflow.formula.design import dense


class Table:
    """So many `rows` in batches, which begin at `firsts`. Its nodes begin with its `name`.

    Each batch has nodes of its own, so that an update recomputes only the batches that it touches.
    The methods give text for one batch, inside `loop`.
    """

    def __init__(self, bugs: Builder, name: str, firsts: np.ndarray, rows: int) -> None:
        self.bugs, self.name, self.firsts = bugs, name, firsts
        self.is_whole, self.index, self.span = len(firsts) == 1, "1", f"1:{rows}"
        if not self.is_whole:
            first, last = self.given("from", firsts + 1), self.given("to", [*firsts[1:], rows])
            self.index, self.span = "j", f"{first}[j]:{last}[j]"

    def loop(self) -> AbstractContextManager[None]:
        return self.bugs.loop("j", len(self.firsts), needed=not self.is_whole)

    def span_from(self, start: int) -> str:
        """Its `span` in an array that has so many other cells first."""
        return ":".join(f"({start} + {end})" if start else end for end in self.span.split(":"))

    def given(self, part: str, cells: Floats | list[int]) -> str:
        return self.bugs.given(f"{self.name}_{part}", np.asarray(cells))

    def cells(self, vector: str) -> str:
        return vector if self.is_whole else f"{vector}[{self.span}]"

    def rows(self, matrix: str) -> str:
        return matrix if self.is_whole else f"{matrix}[{self.span}, ]"

    def column(self, part: str, cells: np.ndarray) -> str:
        return self.cells(self.given(part, cells))

    def times(self, part: str, matrix: Floats, vector: str) -> str:
        """Rows that are all alike are written once."""
        if (matrix == matrix[0]).all():
            return f"inprod({self.given(part, matrix[0])}, {vector})"
        return f"{self.rows(self.given(part, matrix))} %*% {vector}"

    def picked(self, vector: str, part: str, places: np.ndarray) -> str:
        """The vector's element for each row, from 0. It is one node where a batch has only one."""
        if (places == np.repeat(places[self.firsts], np.diff([*self.firsts, len(places)]))).all():
            return f"{vector}[{self.given(part, places[self.firsts] + 1)}[{self.index}]]"
        return f"{vector}[{self.column(part, places + 1)}]"

    def define(self, part: str, value: str) -> str:
        return self.bugs.define(self.cells(f"{self.name}_{part}"), value)

    def pay(self, cost: str, room: str = "") -> list[str]:
        """By a Poisson zero for each batch, with `room` to keep its mean positive.

        The cost of a whole table is returned instead, for the model's one zero.
        """
        if self.is_whole:
            return [self.bugs.define(f"{self.name}_cost", cost)]
        mean = f"{room} + {cost}" if room else cost
        self.bugs.add(f"{self.given('zero', 0 * self.firsts)}[j] ~ dpois({mean})")
        return []

    def pay_for_scores(self, scores: list[str]) -> list[str]:
        """The same for the density of these independent standard normals."""
        nodes = [self.define(f"score{a}", text) for a, text in enumerate(scores, start=1)]
        return self.pay(f"({' + '.join(f'inprod({node}, {node})' for node in nodes)}) / 2")


def firsts_of(batch: np.ndarray) -> np.ndarray:
    """Where each run of rows in one batch begins."""
    return np.flatnonzero(np.diff(batch, prepend=-1))


def baseline_times(table: Table, part: str, basis: Floats, varying: Mapping[str, str]) -> str:
    """The flexible family's coefficients times a `basis`, which is (coefficient, row).

    `varying` has the rows' own nodes by role, of the parameters that have predictors.
    """
    if ROLES[0] not in varying:
        return f"{table.rows(table.given(part, basis.T))} %*% {BASELINE}"
    each = zip(ROLES, basis, strict=False)
    return " + ".join(f"{table.column(f'{part}_{k}', cells)} * {varying[k]}" for k, cells in each)


def effect_terms(table: Table, stems: list[str], codes: np.ndarray, slopes: Floats) -> list[str]:
    """What a Gaussian block's effects add to the rows, term by term. `slopes` is (row, term)."""
    if slopes.shape[1] > len(stems) and slopes.any():  # a smooth
        matrix = dense(codes, slopes, codes.max() + slopes.shape[1])
        return [table.times(f"of_{stems[0]}", matrix, f"{stems[0]}_effect[1:{matrix.shape[1]}]")]
    found = []
    for stem, slope in zip(stems, slopes.T, strict=False):
        if slope.any():
            effect = table.picked(f"{stem}_effect", f"level_of_{stems[0]}", codes)
            if (slope != 1).any():
                effect += f" * {table.column(f'slope_of_{stem}', slope)}"
            found.append(effect)
    return found
