"""A formula's draws in the one shape that every family shares: theta, and the groups' effects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats, distinct_rows
from jagsflow.core.chains import Posterior
from jagsflow.families.base import Values
from jagsflow.families.links import ATANH
from jagsflow.model.correlations import covariance_root, partials
from jagsflow.model.parameters import Encoded
from jagsflow.model.specification import Specification

_BLOCK_VALUES = 250_000  # small enough to stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Draws:
    """The chains end to end. Points of a quadrature have `weights`, which sum to 1."""

    spec: Specification
    theta: Floats  # (draw, theta)
    effects: list[Floats]  # for each grouping, (draw, level, term)
    weights: Floats | None = None

    @classmethod
    def of(cls, spec: Specification, posterior: Posterior) -> Self:
        layout, linked = spec.layout, []
        correlated = (group for group in layout.groups if group.pairs)
        for variable in layout.reported:
            values = posterior[variable.name].pooled.reshape(-1, len(variable.weights))
            if variable.link == ATANH:
                values = np.clip(partials(next(correlated), values), 1e-16 - 1, 1 - 1e-16)
            with np.errstate(divide="ignore"):
                linked.append(np.clip(variable.link.apply(values), -1e300, 1e300))
        weights = np.vstack([variable.weights for variable in layout.reported])
        effects = [
            np.stack([posterior[f"{term}_effect"].pooled for term in group.terms], axis=-1)
            for group in layout.groups
        ]
        return cls(spec, np.hstack(linked) @ np.linalg.inv(weights).T, effects)

    def __len__(self) -> int:
        return len(self.theta)

    def __getitem__(self, draws: slice | np.ndarray) -> Self:
        weights = None if self.weights is None else self.weights[draws] / self.weights[draws].sum()
        effects = [each[draws] for each in self.effects]
        return replace(self, theta=self.theta[draws], effects=effects, weights=weights)

    def thinned(self, most: int) -> Self:
        return self[:: -(-len(self) // most)]

    @property
    def beta(self) -> Floats:
        return self.theta[:, : self.spec.layout.width]

    def covariance_root(self, grouping: int) -> Floats:
        layout = self.spec.layout
        spans = layout.sds[grouping], layout.correlations[grouping]
        return covariance_root(layout.groups[grouping], *(self.theta[:, span] for span in spans))

    @cached_property
    def covariances(self) -> list[Floats]:
        """Each grouping's: (draw, term, term)."""
        roots = map(self.covariance_root, range(len(self.spec.layout.groups)))
        return [root @ root.swapaxes(1, 2) for root in roots]

    def others(self, rows: Encoded) -> Values:
        """Every parameter but eta: (draw, row), or (draw, 1) if it has no predictors."""
        found = {}
        for parameter in self.spec.family.parameters[1:]:
            predictor = self.theta[:, self.spec.layout.coefficients[parameter.role]]
            if parameter.role in rows.others:
                predictor = predictor @ rows.others[parameter.role].T
            found[parameter.role] = parameter.value(predictor)
        return found

    def values(self, rows: Encoded, seed: int = 0, jointly: bool = True) -> Values:
        """Every parameter. An unseen group's effects are drawn from the `seed`.

        They are drawn from its label too, if it matters how rows vary `jointly`.
        """
        eta = self.beta @ rows.location.x.T
        eta += rows.location.offset
        for k, group in enumerate(rows.location.groups):
            used, codes = np.unique(group.codes, return_inverse=True)
            effects = self._effects(k, [group.levels[code] for code in used], seed, jointly)
            for term, column in enumerate(group.values.T):
                eta += effects[:, codes, term] * column
        return {"eta": eta} | self.others(rows)

    def log_priors(self) -> dict[str, Floats]:
        """Up to a constant, by variable. Group effects belong to the model, not to its priors."""
        found = {}
        for variable in self.spec.layout.reported:
            stated = [self.spec.stated[(weights != 0).argmax()] for weights in variable.weights]
            terms = [s.prior.log_kernel(s.link.inverse(self.theta @ s.weights)) for s in stated]
            found[variable.name] = np.sum(terms, axis=0)
        return found

    def blocks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """These rows, a few at a time, for anything of the size of rows x draws."""
        step = max(1, _BLOCK_VALUES // len(self))
        return (rows[start : start + step] for start in range(0, len(rows), step))

    def log_likelihood(self) -> tuple[np.ndarray, Iterator[Floats]]:
        """Each row's place among the distinct ones, and blocks of those: (row, draw)."""
        spec, seen = self.spec, self.spec.observations
        bounds = [b for each in filter(None, [seen, seen.window]) for b in (each.lower, each.upper)]
        first, kinds = distinct_rows(np.column_stack([*bounds, spec.layout.rows.table]))

        def terms(rows: np.ndarray) -> Floats:
            block = seen[rows]
            return (
                block.log_likelihood(self.values(spec.layout.rows[rows])) + block.log_jacobian
            ).T

        return kinds, map(terms, self.blocks(first))

    def _effects(self, grouping: int, levels: list[str], seed: int, jointly: bool) -> Floats:
        places = self.spec.level_places[grouping]
        effects = self.effects[grouping][:, [places.get(level, 0) for level in levels]]
        if unseen := [k for k, level in enumerate(levels) if level not in places]:
            root = self.covariance_root(grouping)
            for k in unseen:
                rng = np.random.default_rng(
                    [seed, grouping, *levels[k].encode(errors="replace") * jointly]
                )
                effects[:, k] = (root * rng.standard_normal(root[:, :1].shape)).sum(axis=-1)
        return effects
