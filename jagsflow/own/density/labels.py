"""Discrete unknowns, or labels, summed out of the posterior density.

Labels that share a factor form a unit: a site's occupancy, or an animal's states over the years.
Given the continuous parameters, units are independent. So each gives one factor, the sum of its
rows' joint density over all its configurations, and its labels can be drawn afterwards in
proportion to the terms of that sum (Rao-Blackwellisation: Casella and Robert 1996, Biometrika
83:81).

Configurations are listed one label at a time, and dropped as soon as the data rule them out. An
animal that stays dead therefore has one for each year in which it may have died, and not 2^years.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from jagsflow.core.arrays import Floats, Ints, Mask
from jagsflow.own.density.factors import Factor
from jagsflow.own.density.tables import MOST_ENTRIES, TOO_MANY, Table, Tabulator
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.replay import States
from jagsflow.own.graph.terms import IMPOSSIBLE, Summed, Unresolved, largest_read

type Ceilings = Callable[[Ints], Floats]  # for counts, values that they should never come near

_MOST_LINKED = 64  # labels in a unit
_MOST_CONFIGURATIONS = 2048  # of a unit: those of 11 binary labels that the data leave open
_WIDE = 50  # values of a count, past which it is summed only up to a ceiling
_EDGE = 0.8  # of a ceiling: the values above must have no mass, as a sign that none lies beyond


class Labels:
    """`factors` are the given ones, where the first now stands for all rows that read a label.

    Its term is `summed`, with a row for each unit. Each of the label `cells` has its `unit`, and
    its `values` in that unit's configurations: (cell, configuration). `sizes` has each number
    of values that a label can take. `at_edge` marks each unit's configurations near a ceiling.
    """

    def __init__(
        self, graph: Graph, labels: Mask, factors: Sequence[Factor], ceilings: Ceilings
    ) -> None:
        self.cells, moved = np.flatnonzero(labels), graph.downstream(labels)
        least, most, edge = _supports(graph, labels, ceilings)
        tabulator, self._rows, others = Tabulator(graph, labels, least, most), [], []
        for factor in factors:
            reading = largest_read(factor.log_density.reads, moved, len(factor.plate.target))
            self._rows += [factor.take(reading)] if reading.any() else []
            others += [] if reading.all() else [factor.take(~reading)]
        self._tables = [table for factor in self._rows for table in tabulator.tables(factor)]
        self._unit, self._slot = _units(self.cells, self._tables, len(labels))
        self.unit, sizes = self._unit[self.cells], (most - least + 1)[self.cells].astype(int)
        self.sizes, (owner, chosen) = {*sizes}, self._configurations(sizes)
        place = np.arange(len(owner)) - np.searchsorted(owner, owner)
        spare = int(graph.fixed.argmax())
        self.summed = Summed(tuple(tabulator.atoms), *self._weights(owner, place, chosen), spare)
        listed = np.zeros((owner[-1] + 1, self.summed.weights.shape[2], chosen.shape[1]))
        listed[owner, place] = chosen
        self.values = least[self.cells, None] + listed[self.unit, :, self._slot[self.cells]]
        self.at_edge = self._in_unit(self.values > edge[self.cells, None])
        units = replace(self._rows[0].plate, target=self.cells[np.unique(self.unit, True)[1]])
        self.factors = [Factor(units, self.summed), *others]

    def near_ceilings(self, states: States) -> Floats:
        """For each state, how many units are expected to have a count near its ceiling."""
        return np.tensordot(self.at_edge, softmax(self.summed.log_terms(states), axis=1))

    def verify(self, state: Floats) -> None:
        """Raise Unresolved unless the terms for a state's labels are its rows' own density."""
        differ = self._in_unit(self.values != state[self.cells, None])
        ours = self.summed.log_terms(state)[np.arange(len(differ)), differ.argmin(axis=1)].sum()
        rows = (f.log_density.value(state) * np.ones(len(f.plate.target)) for f in self._rows)
        if differ.all(axis=1).any() or not np.isclose(ours, sum(map(np.sum, rows)), rtol=1e-9):
            raise Unresolved("the sum over its discrete unknowns misses a state of JAGS's")

    def _in_unit(self, truths: Mask) -> Mask:
        """From (cell, configuration) to whether it is true of any cell of each unit."""
        found = np.zeros((len(self.summed.index), truths.shape[1]), bool)
        np.logical_or.at(found, self.unit, truths)
        return found

    def _configurations(self, sizes: Ints) -> tuple[Ints, Ints]:
        """Each one's unit, in order, and its labels' values counted from 0: (one, slot)."""
        slots = self._slot[self.cells]
        choices = np.ones((self.unit.max() + 1, slots.max() + 1), int)
        choices[self.unit, slots] = sizes
        owner, chosen = np.arange(len(choices)), np.zeros((len(choices), 0), int)
        for slot in range(choices.shape[1]):
            earlier, value = _runs(choices[owner, slot])
            owner, chosen = owner[earlier], np.column_stack([chosen[earlier], value])
            possible = np.ones(len(owner), bool)
            for table, configuration, entry in self._entries(owner, chosen, [slot]):
                possible[configuration[np.isneginf(table.weights[:, entry]).any(axis=0)]] = False
            owner, chosen = owner[possible], chosen[possible]
            if np.bincount(owner, minlength=1).max() > _MOST_CONFIGURATIONS:
                raise Unresolved(TOO_MANY)
        return owner, chosen

    def _entries(
        self, owner: Ints, chosen: Ints, slots: Sequence[int]
    ) -> Iterator[tuple[Table, Ints, Ints]]:
        """Configurations, paired with the entry of each row whose last label is in the `slots`."""
        for table in self._tables:
            rows = np.flatnonzero(np.isin(self._slot[table.cells].max(axis=1), slots))
            unit = self._unit[table.cells[rows, 0]]
            first, last = (np.searchsorted(owner, unit + side) for side in (0, 1))
            pair, further = _runs(last - first)
            row, configuration = rows[pair], first[pair] + further
            values = chosen[configuration, self._slot[table.cells[row].T]]
            shape = len(table.cells), *table.sizes
            yield table, configuration, np.ravel_multi_index((row, *values), shape)

    def _weights(self, owner: Ints, place: Ints, chosen: Ints) -> tuple[Ints, Floats]:
        """Each unit's atoms and their weights, as `Summed` has them."""
        found = [(np.arange(len(owner)), 0 * owner, np.full(len(owner), 0.0))]
        for table, configuration, entry in self._entries(owner, chosen, range(chosen.shape[1])):
            for atoms, weights in zip(table.atoms[:, entry], table.weights[:, entry], strict=True):
                found.append((configuration[used := weights != 0], atoms[used], weights[used]))
        configuration, atom, weight = map(np.concatenate, zip(*found, strict=True))
        count = atom.max() + 1
        pairs, pair = np.unique(owner[configuration] * count + atom, return_inverse=True)
        unit = pairs // count
        column = np.arange(len(unit)) - np.searchsorted(unit, unit)
        # At least 2 of each, since JAGS drops an axis of length 1.
        shape = [int(owner[-1]) + 1, max(2, int(column.max()) + 1), max(2, int(place.max()) + 1)]
        if np.prod(shape) > MOST_ENTRIES:
            raise Unresolved(TOO_MANY)
        index, weights = np.zeros(shape[:2], int), np.zeros(shape)
        index[unit, column], weights[:, 0] = pairs % count, IMPOSSIBLE
        weights[owner, 0, place] = 0
        np.add.at(weights, (unit[pair], column[pair], place[configuration]), weight)
        return index, weights


def _supports(graph: Graph, labels: Mask, ceilings: Ceilings) -> tuple[Floats, Floats, Floats]:
    """For every cell, the least and the greatest value to sum over, and where a ceiling is near."""
    (least, most), is_count = np.zeros((2, len(labels))), labels.copy()
    for plate in graph.rows_holding(labels):
        low, high = graph.constant_support(plate)
        least[plate.target], most[plate.target] = np.ceil(low), np.floor(high)
        is_count[plate.target] = plate.known_law.name != "cat"
    whole = most.copy()
    if len(wide := np.flatnonzero(is_count & (most - least > _WIDE))):
        most[wide] = np.minimum(most[wide], ceilings(wide))
    return least, most, np.where(most < whole, _EDGE * most, np.inf)


def _units(cells: Ints, tables: Sequence[Table], size: int) -> tuple[Ints, Ints]:
    """For every cell that is a label, its unit and its slot in that unit, both from 0."""
    unit, slot = np.arange(size), np.zeros(size, int)
    for _ in range(_MOST_LINKED):  # each pass takes the least number one link further
        for table in tables:
            np.minimum.at(unit, table.cells, unit[table.cells].min(axis=1, keepdims=True))
    _, unit[cells], sizes = np.unique(unit[cells], return_inverse=True, return_counts=True)
    if sizes.max() > _MOST_LINKED:  # as the first unit has, too, if any links are left to follow
        raise Unresolved(TOO_MANY)
    slot[cells[np.argsort(unit[cells], kind="stable")]] = _runs(sizes)[1]
    return unit, slot


def _runs(lengths: Ints) -> tuple[Ints, Ints]:
    """For runs of those lengths laid end to end: each element's run, and its place in it."""
    if lengths.sum() > MOST_ENTRIES:
        raise Unresolved(TOO_MANY)
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) - (lengths.cumsum() - lengths)[run]
