"""Where to climb from in a user's model: the search, on a few of its rows and effects."""

from collections.abc import Iterator, Sequence
from itertools import islice, permutations
from typing import NamedTuple

import numpy as np

from jagsflow.core.arrays import Floats, Mask, even_sample
from jagsflow.own.geometry.marginal import EffectSet, ModelMarginal
from jagsflow.own.geometry.target import Target
from jagsflow.own.graph.terms import Constant, walk
from jagsflow.tuning import search
from jagsflow.tuning.optimise import MOST_MODES, find_modes

_SHORT, _MOST_MARKS = 4, 32  # a longer constant is a column of data
_RIVAL = 25.0  # a fall in log density, within which an image of a point may be near another mode


class SearchedStarts(NamedTuple):
    """Values of the shared parameters. They are `scattered` if the mass may be in several parts.

    Times a row of `mirrors`, they fit the data just as well, with a set of effects negated.
    """

    starts: Floats
    witnesses: Floats
    scattered: bool
    mirrors: Sequence[Floats] = ()


def searched_starts(
    marginal: ModelMarginal, states: Floats, rng: np.random.Generator
) -> SearchedStarts:
    """`states` are some chains' initial values of every cell."""
    target, effects, shared = marginal.target, marginal.sets, marginal.shared
    few = target.of_rows(_fewer_rows(target, effects))
    centres, scales = _guesses(few, states)
    found = search.search(few.log_density, centres, scales, _marks(few), rng)
    own = np.isin(few.cells, target.cells[shared])
    islands, witnesses = found.islands[..., own], found.witnesses[:, own]
    if effects:  # the joint density has no useful peaks
        apart = search.clusters(islands, np.median(islands[0], axis=0))
        sets = [np.isin(few.cells, target.cells[each.columns]) for each in effects]
        mirrors = [signs[own] for signs in _mirrors(few, found.islands[0, 0], own, sets)]
        starts = np.median([islands[0], *apart], axis=1)
        return SearchedStarts(starts, witnesses, bool(len(apart) or mirrors), mirrors)
    peaks = find_modes(few.log_density, found.starts)
    heavy = search.high_peaks(peaks, few.density.counts.sum())
    scattered = len(heavy) != 1 or bool(len(search.clusters(islands, heavy[0])))
    return SearchedStarts(np.reshape(heavy, (-1, len(shared))), witnesses, scattered)


def relabelled(target: Target, points: Sequence[Floats]) -> Floats:
    """Other points that fit about as well as those given, with the labels' groups in another order.

    A mixture of K groups has K! such modes, too many for the search to be sure of them all. Every
    parameter that has an axis of length K is taken to list the groups along it.
    """
    u, graph = np.reshape(points, (-1, len(target.cells))), target.graph
    images, sizes = [u[:0]], target.labels.sizes if target.labels and len(u) else set()
    arrays = [graph.cells[name] for name in graph.names(graph.marking(target.cells))]
    for size in sizes & {n for cells in arrays for n in cells.shape}:
        for order in islice(permutations(range(size)), 1, MOST_MODES):
            source = np.arange(len(graph.values))
            for cells in (cells for cells in arrays if size in cells.shape):
                source[cells] = cells.take(order, axis=cells.shape.index(size))
            if np.isin(source[target.cells], target.cells).all():
                image = u[:, np.searchsorted(target.cells, source[target.cells])]
                images.append(image[target.log_density(image) > target.log_density(u) - _RIVAL])
    return np.vstack(images)


def _marks(few: Target) -> Floats:
    """The numbers in the model, as values of every parameter: NaN where one is out of bounds."""
    terms = [term for term, _ in few.density.terms]
    terms += [few.graph.folded(step.arguments[0]) for step in few.density.replay.steps]
    arrays = (each.values for each in walk(terms) if isinstance(each, Constant))
    found = list(dict.fromkeys([0.0, *(x for a in arrays if a.size <= _SHORT for x in a.flat)]))
    return few.unbounded(np.outer(found[:_MOST_MARKS], np.ones(len(few.cells))))


def _mirrors(few: Target, point: Floats, shared: Mask, sets: list[Mask]) -> Iterator[Floats]:
    """Signs that change only the priors' rows, as a factor's scores and its loadings do together.

    A few effects may not part such modes, where all of them would.
    """

    def changed(signs: Floats) -> Floats:
        rows = np.vstack([*few.density.chunks(few.values(np.vstack([point, signs * point])))])
        return (~np.isclose(rows[1:], rows[0], rtol=1e-9, atol=1e-9)).sum(axis=1)

    singly = 1 - 2 * np.eye(len(point))[shared]
    for signs in (1.0 - 2 * each for each in sets):
        mending = singly[changed(signs * singly) < changed(signs)]
        if len(mending) and changed(both := signs * mending.prod(axis=0)) <= len(mending):
            yield both


def _guesses(target: Target, states: Floats) -> tuple[Floats, Floats]:
    """Centres and scales, without bounds: the priors', the initial values', and about 0."""
    moments = np.full((2, states.shape[1]), np.nan)
    for plate in target.plates:
        mean, sd = plate.known_law.moments(*plate.values(states[0]))
        moments[0, plate.target], moments[1, plate.target] = mean, sd
    (mean, sd), given = moments[:, target.cells], target.unbounded(states[:, target.cells])
    centres = np.vstack([target.unbounded(np.array([mean, 0 * mean])), given[0]])
    centres = np.where(np.isfinite(centres), centres, 0)
    sd = np.where(target.between | target.one_sided, search.WIDEST_LOG, sd)
    scales = np.array([sd, np.ones_like(sd), np.maximum(np.ptp(given, axis=0), abs(given[0]) / 2)])
    return centres, np.where(np.isfinite(scales) & (scales > 0), scales, 1)


def _fewer_rows(target: Target, effects: list[EffectSet]) -> Floats:
    """A count for each distinct row: 0 unless all its effects are among a few of each set.

    Those of a smaller set are the ones that most rows share with those chosen before. An even
    sample of each term's rows then stands for them all.
    """
    counts = target.density.counts.astype(float)
    touched, levels = np.zeros(len(counts)), search.SEARCHED_LEVELS
    for each in sorted(effects, key=lambda each: -len(each.columns)):
        size = len(each.columns)
        votes = np.bincount(each.owners, touched, size + 1)[1:]
        votes[:: -(-size // levels)] += 0.5
        chosen = np.isin(each.owners, 1 + np.argsort(-votes, kind="stable")[:levels])
        counts[(each.owners > 0) & ~chosen] = 0
        touched += chosen
    by_term = target.density.by_term(counts)
    return np.concatenate([even_sample(own, search.SEARCHED_ROWS) for own in by_term])
