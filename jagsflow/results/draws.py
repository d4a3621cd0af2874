"""A formula fit's draws in the one shape that every family shares: eta and the spread."""

from dataclasses import dataclass

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.chains import Posterior
from jagsflow.formula.design import Matrices
from jagsflow.model.specification import Specification


@dataclass(frozen=True, eq=False)
class Draws:
    """The chains end to end. `sds` and `effects` have an entry for each group term."""

    spec: Specification
    beta: Floats  # (draw, term)
    spread: Floats  # (draw, 1)
    sds: list[Floats]  # (draw, 1)
    effects: list[Floats]  # (draw, level)

    @classmethod
    def of(cls, spec: Specification, posterior: Posterior) -> "Draws":
        def column(name: str) -> Floats:
            return posterior[name].pooled[:, None]

        family, groups = spec.family, spec.design.matrices.groups
        spread = np.ones((len(next(iter(posterior.values())).pooled), 1))
        if family.spread:
            spread = column(family.spread.name) ** (1 / family.spread.on_spread)
        if spec.design.has_predictors:
            beta = posterior["beta"].pooled
        else:
            location, value = family.location, column(family.location.name)
            value = np.log(value) if location.positive else value
            beta = (value - location.on_spread * np.log(spread)) / location.on_eta
        sds = [column(f"sd_{group.name}") for group in groups]
        return cls(spec, beta, spread, sds, [posterior[f"{g.name}_effect"].pooled for g in groups])

    def __len__(self) -> int:
        return len(self.beta)

    def __getitem__(self, draws: slice | np.ndarray) -> "Draws":
        sds, effects = ([each[draws] for each in part] for part in (self.sds, self.effects))
        return Draws(self.spec, self.beta[draws], self.spread[draws], sds, effects)

    def fixed_eta(self, rows: Matrices) -> Floats:
        """The linear predictor without group effects: (draw, row)."""
        return self.beta @ rows.x.T + rows.offset

    def eta(self, rows: Matrices, rng: np.random.Generator) -> Floats:
        """The linear predictor, (draw, row). An unseen group gets effects drawn with `rng`."""
        eta, fitted = self.fixed_eta(rows), self.spec.design.matrices.groups
        for group, seen, sd, known in zip(rows.groups, fitted, self.sds, self.effects, strict=True):
            places = {level: place for place, level in enumerate(seen.levels)}
            place = np.array([places.get(level, -1) for level in group.levels])
            effects = known[:, place]
            effects[:, place < 0] = sd * rng.standard_normal((len(self), (place < 0).sum()))
            eta += effects[:, group.codes] * group.values
        return eta
