"""Second modes of group effects. Under heavy tails, a level can side with its outliers."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from jagsflow.bugs.program import Region
from jagsflow.core.arrays import Floats
from jagsflow.laplace.approximation import Approximation
from jagsflow.tuning.optimise import far_peaks


class LevelMode(NamedTuple):
    """The effect at `place` among the standardised ones has a mode `near` a value, and one `far`.

    That has the `score`, and about the `share` of the posterior.
    """

    element: str
    place: int
    near: float
    far: float
    score: float
    share: float

    @property
    def regions(self) -> list[Region]:
        """Each side of the gap. The share is known only at the central theta, and so is halved."""
        sides = (-np.inf, (self.near + self.far) / 2), ((self.near + self.far) / 2, np.inf)
        below = self.share if self.far < self.near else 1 - self.share
        shares = below / 2, (1 - below) / 2
        return [Region(self.element, *s, share) for s, share in zip(sides, shares, strict=True)]


def level_modes(mode: Approximation) -> Iterator[LevelMode]:
    """Each effect is scanned over its prior's range, given the central theta."""
    density = mode.density
    for k in [] if density.model.family.log_concave else mode.local:
        if not (block := density.basis.blocks[k]).of_response:
            continue
        prior_sds = np.linalg.norm(block.root(mode.centre), axis=1)
        for term, places in enumerate(mode.places[k].T):
            z = np.outer([0, 1], np.isin(np.arange(places.max() + 1), places)).astype(float)
            centre, ahead = density.split(mode.parameters(z)[1])[k][..., term]
            sd: Floats = ahead - centre
            scores, gains = far_peaks(
                partial(mode.by_level, k, places), -centre / sd, prior_sds[term] / sd
            )
            for at in np.flatnonzero(scores):
                values = centre[at], centre[at] + sd[at] * scores[at], scores[at], expit(gains[at])
                element = f"{block.names[term]}_effect[{block.group.levels[at]}]"
                yield LevelMode(element, places[at], *map(float, values))
