"""Random-walk priors, turned so that their elements are independent.

Normal cells x whose means are linear in each other have D x = A c + noise of precision tau, where
c are the other cells that they read. With the singular value decomposition D = U S V', the elements
of w = V' x are independent normals, with the means S^-1 U' A c and the precisions tau S^2. These
are the walk's waves, from the slowest to the fastest (Rue and Held 2005, Gaussian Markov Random
Fields, chapter 3). They then move as any other effects do.
"""

from typing import NamedTuple

import numpy as np

from jagsflow.core.arrays import Floats, Ints
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.replay import Replay
from jagsflow.own.graph.terms import Constant, Selection, Term, added, apply, distinct_rows
from jagsflow.tuning.marginal import MOST_TIED


class Walk(NamedTuple):
    """The `cells` are `basis @ w`, and `prior` holds the means and the precisions of w."""

    cells: Ints
    basis: Floats
    prior: list[Term]


def as_walk(graph: Graph, plate: Plate) -> Walk | None:
    """If the plate, of unbounded parameters, is one with a single unknown precision."""
    cells = plate.target
    if plate.relation.distribution != "dnorm" or not 1 < len(cells) <= MOST_TIED:
        return None
    mean, tau = plate.arguments
    scales, replay = graph.sources([tau]), Replay(graph, [mean])
    own, size = np.isin(replay.cells, cells), len(replay.cells)
    is_single = len(distinct_rows([tau], len(cells), graph.twins)[0]) == 1
    if not (own.any() and is_single and scales.any()) or scales[cells].any():
        return None
    trial = np.random.default_rng(0).normal(0, 10, size)
    states = replay.states(np.vstack([0 * trial, trial, np.eye(size)]))
    at_0, at_trial, *at_axes = mean.value(states)
    slopes = (at_axes - at_0).T
    if not np.allclose(at_trial, at_0 + slopes @ trial):
        return None
    differences = np.eye(len(cells)) - slopes @ (replay.cells[:, None] == cells)
    left, stretch, right = np.linalg.svd(differences)
    first, *pulls = np.vstack([at_0, slopes.T[~own]]) @ left / stretch
    pairs = zip(pulls, replay.cells[~own, None], strict=True)
    mean = added([Constant(first), *(apply("*", Constant(a), Selection(c)) for a, c in pairs)])
    return Walk(cells, right.T, [mean, apply("*", Constant(stretch**2), tau.take([0]))])
