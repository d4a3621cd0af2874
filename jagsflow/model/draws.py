"""A formula's draws in the one shape that every family shares: theta, and the groups' effects."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.chains import Posterior
from jagsflow.families.base import Values
from jagsflow.model.hidden.chain import Chain
from jagsflow.model.hidden.conditional import Conditional, ResponsePart, design_values
from jagsflow.model.likelihood import Observations
from jagsflow.model.parameters import Encoded
from jagsflow.model.specification import Specification

_BLOCK_VALUES = 250_000  # small enough to stay in the processor's cache
_CENTRAL_DRAWS = 400
_PASSES = 3  # along a series, so that each row has been judged from both sides


def blocks(rows: np.ndarray, draws: int) -> Iterator[np.ndarray]:
    """These rows, a few at a time, for anything of the size of rows x draws."""
    step = max(1, _BLOCK_VALUES // draws)
    return (rows[start : start + step] for start in range(0, len(rows), step))


@dataclass(frozen=True, eq=False)
class Draws:
    """The chains end to end. Points of a quadrature have `weights`, which sum to 1."""

    spec: Specification
    theta: Floats  # (draw, theta)
    effects: list[Floats]  # (draw, level, term), for each Gaussian block
    weights: Floats | None = None

    @classmethod
    def of(cls, spec: Specification, posterior: Posterior) -> Self:
        effects = [
            np.stack([posterior[f"{name}_effect"].pooled for name in block.names], axis=-1)
            for block in spec.parameters.blocks
        ]
        return cls(spec, spec.parameters.theta_of(posterior), effects)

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

    @cached_property
    def coefficients(self) -> Floats:
        """Those of `Matrices.columns`: beta, then the smooths'."""
        each = zip(self.spec.parameters.blocks, self.effects, strict=False)
        return np.hstack(
            [self.beta, *(own[..., 0] for block, own in each if block.group.is_smooth)]
        )

    @cached_property
    def covariances(self) -> list[Floats]:
        """Each grouping's: (draw, term, term)."""
        roots = (each.root(self.theta) for each in self.spec.parameters.blocks if each.of_response)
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
        hidden = self._conditional(rows, p, seen)
        assert hidden.outcome
        rng = np.random.default_rng([seed, zlib.crc32(rows.table.tobytes())])
        return p | {"eta": hidden.outcome.eta(hidden.sample(rng))}

    def predictors(self, rows: Encoded, seen: Observations, rng: np.random.Generator) -> Floats:
        """The censored predictors' terms, drawn given the responses: (variable, draw, row)."""
        hidden = self._conditional(rows, self._at_stand_ins(rows), seen)
        assert hidden.outcome
        return design_values(hidden.sample(rng), hidden.outcome.on_logs)

    def predictor_shifts(self, rows: Encoded) -> tuple[Floats, Floats]:
        """The means and variances of what groups add to those predictors: (variable, draw, row).

        A fitted group adds its effects, and an unseen one its variance.
        """
        assert rows.bounds
        means, variances = np.zeros((2, len(rows.bounds.lower), len(self), len(rows)))
        for block, effects in zip(self.spec.parameters.blocks, self.effects, strict=True):
            if not block.of_response:
                group = rows.location.groups[block.grouping]
                fitted = self.spec.level_places[block.grouping]
                places = np.array([fitted.get(group.levels[code], -1) for code in group.codes])
                means[block.equation - 1] += effects[:, places, 0] * (places >= 0)
                variances[block.equation - 1] += np.exp(2 * self.theta[:, block.sds]) * (places < 0)
        return means, variances

    def _conditional(self, rows: Encoded, p: Values, seen: Observations | None) -> Conditional:
        """The censored predictors' law. `p` holds the parameters at their stand-ins."""
        joint, columns = self.spec.parameters.joint, rows.location.censored_x
        assert joint and columns and rows.bounds
        response = ResponsePart.of(p, self.beta, columns, joint.on_logs, seen)
        given = joint.conditional(self.theta, rows.bounds, response)
        return given.moved(*self.predictor_shifts(rows))

    def _at_stand_ins(self, rows: Encoded, seed: int = 0, jointly: bool = True) -> Values:
        eta = self.coefficients @ rows.location.columns.T
        eta += rows.location.offset
        for k, group in enumerate(rows.location.groups):
            used, codes = np.unique(group.codes, return_inverse=True)
            effects = self._effects(k, [group.levels[code] for code in used], seed, jointly)
            for term, column in enumerate(group.values.T):
                eta += effects[:, codes, term] * column
        return {"eta": eta} | self.others(rows)

    def log_priors(self) -> dict[str, Floats]:
        """Up to a constant, by variable. Group effects belong to the model, not to its priors."""
        return self.spec.parameters.log_priors(self.theta, self.spec.stated)

    @cached_property
    def central_values(self) -> Values:
        """The fitted rows' parameters, at the median of theta and the mean of the effects."""
        some = self.thinned(_CENTRAL_DRAWS)
        effects = [each.mean(axis=0, keepdims=True) for each in some.effects]
        centre = Draws(self.spec, np.median(some.theta, axis=0, keepdims=True), effects)
        p = centre.values(self.spec.layout.rows, seen=self.spec.observations)
        return {role: value[0] for role, value in p.items()}

    def log_likelihood(self, rows: np.ndarray) -> Floats:
        """Of some fitted rows, each taken alone: (draw, row)."""
        seen, encoded = self.spec.observations[rows], self.spec.layout.rows[rows]
        p = self._at_stand_ins(encoded)
        if encoded.bounds is None:
            return seen.log_likelihood(p) + seen.log_jacobian
        # Given the predictors' bounds, so that it compares with other models of the response.
        both = self._conditional(encoded, p, seen)
        alone = replace(both, outcome=None)
        return both.log_likelihood() - alone.log_likelihood() + seen.log_jacobian

    def chains(self, passes: int = _PASSES) -> Iterator[Chain]:
        """The fitted rows' scores in the order of their series, for a few draws at a time."""
        series = self.spec.layout.series
        assert series
        seen, rows = self.spec.observations[series.order], self.spec.rows[series.order]
        for some in map(self.__getitem__, blocks(np.arange(len(self)), len(rows))):
            links = series.links(some.theta, series.gaps)
            yield replace(Chain.of(seen, some.values(rows), links), passes=passes)

    def along_series(self, work: Callable[[Chain], Floats]) -> Floats:
        """What it gives for those, in the fitted rows' own order: (draw, row)."""
        assert self.spec.layout.series
        return np.vstack([*map(work, self.chains())])[:, np.argsort(self.spec.layout.series.order)]

    def _effects(self, grouping: int, levels: list[str], seed: int, jointly: bool) -> Floats:
        places = self.spec.level_places[grouping]
        effects = self.effects[grouping][:, [places.get(level, 0) for level in levels]]
        if unseen := [k for k, level in enumerate(levels) if level not in places]:
            root = self.spec.parameters.blocks[grouping].root(self.theta)
            for k in unseen:
                label = levels[k].encode(errors="replace") if jointly else b""
                rng = np.random.default_rng([seed, grouping, *label])
                effects[:, k] = (root * rng.standard_normal(root[:, :1].shape)).sum(axis=-1)
        return effects
