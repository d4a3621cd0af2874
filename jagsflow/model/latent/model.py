"""What is sampled when several censored variables are modelled together."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.model.correlations import Correlated
from jagsflow.model.draws import Draws
from jagsflow.model.joint.conditional import Conditional
from jagsflow.model.joint.effects import LevelEffects
from jagsflow.model.joint.normal import Bounds, JointNormal
from jagsflow.model.priors import StatedPrior
from jagsflow.model.reported import Reported
from jagsflow.model.specification import Specification


@dataclass(frozen=True, eq=False)
class LatentModel:
    """The variables' `joint`, and the formula's `spec` if they are its predictors."""

    joint: JointNormal
    bounds: Bounds
    stated: list[StatedPrior]  # in the order of theta
    spec: Specification | None = None

    @classmethod
    def of(cls, spec: Specification) -> Self:
        assert spec.layout.joint and spec.layout.rows.bounds
        return cls(spec.layout.joint, spec.layout.rows.bounds, spec.stated, spec)

    @property
    def size(self) -> int:
        return len(self.stated)

    @cached_property
    def reported(self) -> list[Reported]:
        return self.spec.layout.reported if self.spec else self.joint.reported(np.eye(self.size))

    @property
    def correlated(self) -> list[Correlated]:
        return [*(self.spec.layout.groups if self.spec else []), self.joint]

    def without_response(self) -> Self:
        own = slice(-self.joint.size, None)
        return type(self)(self.joint, self.bounds, [each.cut(own) for each in self.stated[own]])

    @cached_property
    def effects(self) -> list[LevelEffects]:
        """For each grouping."""
        if not self.spec:
            return []
        layout, places = self.spec.layout, np.arange(self.size)
        more = {each.grouping: each.sds for each in layout.predictor_effects}
        return [
            LevelEffects(
                group,
                np.append(places[layout.sds[k]], more.get(k, places[:0])),
                places[layout.correlations[k]],
                len(self.joint.names),
            )
            for k, group in enumerate(layout.groups)
        ]

    def conditional(self, theta: Floats, shifts: Floats | None = None) -> Conditional:
        """For a row of theta each.

        `shifts` (shift, draw, row) is what the groups' effects add to eta and to each mean.
        """
        if not (spec := self.spec):
            return Conditional.of(self.joint, theta, self.bounds)
        draws, rows = Draws(spec, theta, []), spec.layout.rows
        eta = draws.beta @ rows.location.x.T + rows.location.offset
        p = draws.others(rows) | {"eta": eta if shifts is None else eta + shifts[0]}
        given = draws.conditional(rows, p, spec.observations)
        return given if shifts is None else given.moved(shifts[1:])
