"""A formula's draws in the one shape that every family shares: theta, and the groups' effects."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from jagsflow.core.arrays import Floats, distinct_rows
from jagsflow.core.chains import Posterior
from jagsflow.families.base import Values
from jagsflow.model.correlations import covariance_root
from jagsflow.model.likelihood import Observations
from jagsflow.model.parameters import Encoded
from jagsflow.model.reported import log_priors, theta_of
from jagsflow.model.specification import Specification

if TYPE_CHECKING:
    from jagsflow.model.joint.conditional import Conditional

_BLOCK_VALUES = 250_000  # small enough to stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Draws:
    """The chains end to end. Points of a quadrature have `weights`, which sum to 1."""

    spec: Specification
    theta: Floats  # (draw, theta)
    effects: list[Floats]  # (draw, level, term), for each grouping and then `predictor_effects`
    weights: Floats | None = None

    @classmethod
    def of(cls, spec: Specification, posterior: Posterior) -> Self:
        layout = spec.layout
        theta = theta_of(
            posterior, layout.reported, [*layout.groups, *filter(None, [layout.joint])]
        )
        terms = [each.terms for each in layout.groups] + [e.terms for e in layout.predictor_effects]
        effects = [
            np.stack([posterior[f"{term}_effect"].pooled for term in own], axis=-1) for own in terms
        ]
        return cls(spec, theta, effects)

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

    def values(
        self, rows: Encoded, seed: int = 0, jointly: bool = True, seen: Observations | None = None
    ) -> Values:
        """Every parameter. An unseen group's effects are drawn from the `seed`.

        They are drawn from its label too, if it matters how rows vary `jointly`. A censored
        predictor is drawn inside its bounds, and given the rows' responses if those are `seen`.
        """
        p = self._at_stand_ins(rows, seed, jointly)
        if rows.bounds is None:
            return p
        hidden = self.conditional(rows, p, seen).moved(*self.predictor_shifts(rows))
        rng = np.random.default_rng([seed, zlib.crc32(rows.table.tobytes())])
        return p | {"eta": hidden.eta(hidden.sample(rng))}

    def conditional(self, rows: Encoded, p: Values, seen: Observations | None) -> "Conditional":
        """Of the censored predictors. `p` holds the parameters at their stand-ins."""
        from jagsflow.model.joint.conditional import Conditional, ResponsePart

        joint, censored_x = self.spec.layout.joint, rows.location.censored_x
        assert joint and censored_x and rows.bounds
        slopes = self.beta @ censored_x.loadings.swapaxes(1, 2)
        base = p["eta"] - (slopes * censored_x.stand_in[:, None]).sum(axis=0)
        outcome = ResponsePart(p | {"eta": base}, slopes, seen)
        return Conditional.of(joint, self.theta, rows.bounds, outcome)

    def predictor_shifts(self, rows: Encoded) -> tuple[Floats, Floats]:
        """The means and variances of what groups add to them: (variable, draw, row).

        A fitted group adds its effects, and an unseen one its variance.
        """
        layout = self.spec.layout
        assert rows.bounds
        means, variances = np.zeros((2, len(rows.bounds.lower), len(self), len(rows)))
        own = self.effects[len(layout.groups) :]
        for each, effects in zip(layout.predictor_effects, own, strict=True):
            group, fitted = (
                rows.location.groups[each.grouping],
                self.spec.level_places[each.grouping],
            )
            places = np.array([fitted.get(group.levels[code], -1) for code in group.codes])
            means += effects.transpose(2, 0, 1)[..., places] * (places >= 0)
            variances += np.exp(2 * self.theta[:, each.sds]).T[..., None] * (places < 0)
        return means, variances

    def _at_stand_ins(self, rows: Encoded, seed: int = 0, jointly: bool = True) -> Values:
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
        return log_priors(self.theta, self.spec.layout.reported, self.spec.stated)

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
            block, encoded = seen[rows], spec.layout.rows[rows]
            p = self._at_stand_ins(encoded)
            if encoded.bounds is None:
                return (block.log_likelihood(p) + block.log_jacobian).T
            # Given the predictors' bounds, so that it compares with other models of the response.
            shifts = self.predictor_shifts(encoded)
            both, alone = (self.conditional(encoded, p, s).moved(*shifts) for s in (block, None))
            return (both.log_likelihood() - alone.log_likelihood() + block.log_jacobian).T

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
