"""A model's parameters as one unconstrained vector, theta, and under the names that users see.

Theta is the coefficients of each of the family's parameters in turn, the location's first, then
each group term's log sd, then the groupings' partial correlations on the scale of atanh, and
last the parameters of the censored predictors' own distribution: their groups' sds, then the rest.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Floats
from jagsflow.core.weights import Weights, copy_rows, weighted_mean
from jagsflow.families.base import Family, Parameter
from jagsflow.families.links import ATANH, IDENTITY, LOG
from jagsflow.formula.design import Design, Grouping, Matrices
from jagsflow.model.reported import Reported

if TYPE_CHECKING:
    from jagsflow.model.joint.effects import PredictorEffects
    from jagsflow.model.joint.normal import Bounds, JointNormal
    from jagsflow.model.joint.predictors import PredictorModel

_CENTRED = {"spread"}  # so that sigma or shape stays, as the typical row's


@dataclass(frozen=True, eq=False)
class Encoded:
    """Rows as the predictors see them: the location's matrices, and the others' by role.

    `bounds` are those of any censored predictors.
    """

    location: Matrices
    others: dict[str, Floats]
    bounds: "Bounds | None" = None

    def __len__(self) -> int:
        return len(self.location.x)

    def __getitem__(self, rows: np.ndarray | slice) -> "Encoded":
        others = {role: x[rows] for role, x in self.others.items()}
        return Encoded(self.location[rows], others, self.bounds and self.bounds[rows])

    def completed(self, values: Floats) -> "Encoded":
        """As if the censored predictors had been measured at these values: (variable, row)."""
        assert self.location.censored_x
        x = self.location.x + self.location.censored_x.change(values)
        return Encoded(replace(self.location, x=x, censored_x=None), self.others)

    @property
    def table(self) -> Floats:
        """Every number, so that equal rows can be found. The groups' codes come first."""
        groups, location = self.location.groups, self.location
        columns = [*(g.codes for g in groups), *self.others.values(), location.x, location.offset]
        columns += [self.bounds.table] if self.bounds else []
        return np.column_stack([*columns, *(g.values for g in groups)])


@dataclass(frozen=True, eq=False)
class Layout:
    """`designs` has the location's, as "eta", and that of any other parameter with predictors.

    `censored` models any censored predictors. With `filled` instead, they count as measured there.
    """

    family: Family
    designs: dict[str, Design]
    censored: "PredictorModel | None" = None
    filled: Floats | None = None

    @classmethod
    def of(
        cls,
        family: Family,
        sides: Mapping[str, str],
        table: pd.DataFrame,
        weights: Weights | None = None,
        renamed: Mapping[str, str] | None = None,
    ) -> Self:
        """`sides` are the formulas' right sides, by role."""
        designs = {role: Design(side, table, weights, renamed) for role, side in sides.items()}
        return cls(family, {k: d for k, d in designs.items() if k == "eta" or not d.is_constant})

    def repeated(self) -> Self:
        """With a row of weight 1 for each copy."""
        location = self.designs["eta"]
        rows = copy_rows(location.weights)
        sides = {role: design.right_side for role, design in self.designs.items()}
        plain = self.of(self.family, sides, location.table.take(rows), None, location.renamed)
        filled = None if self.filled is None else self.filled[:, rows]
        return replace(self, designs=plain.designs, filled=filled)

    @property
    def groups(self) -> list[Grouping]:
        return self.designs["eta"].matrices.groups

    @property
    def is_regression(self) -> bool:
        """Otherwise all rows have one distribution, and the location has the family's name."""
        return len(self.designs) > 1 or not self.designs["eta"].is_constant

    @cached_property
    def rows(self) -> Encoded:
        """The fitted rows."""
        rows = self._encoded({role: design.matrices for role, design in self.designs.items()})
        return rows if self.filled is None else rows.completed(self.filled)

    def encode(self, table: pd.DataFrame) -> Encoded:
        return self._encoded({role: design.encode(table) for role, design in self.designs.items()})

    @cached_property
    def coefficients(self) -> dict[str, slice]:
        """Each role's place in theta."""
        return dict(zip([each.role for each in self.family.parameters], self._spans, strict=False))

    @property
    def sds(self) -> list[slice]:
        """Each grouping's."""
        return self._spans[len(self.family.parameters) :][: len(self.groups)]

    @property
    def correlations(self) -> list[slice]:
        return self._spans[len(self.family.parameters) + len(self.groups) :]

    @property
    def joint(self) -> "JointNormal | None":
        return self.censored.joint if self.censored else None

    @cached_property
    def predictor_effects(self) -> "list[PredictorEffects]":
        """For each grouping that has a level of several rows."""
        if not self.joint:
            return []
        from jagsflow.model.joint.effects import PredictorEffects

        found, start = list[PredictorEffects](), self._spans[-1].stop
        for k, group in enumerate(self.groups):
            if len(group.levels) < self.designs["eta"].weights.sum():
                terms = [f"{stem}_by_{group.name}" for stem in self.joint.stems]
                found.append(PredictorEffects(k, terms, start + np.arange(len(terms))))
                start += len(terms)
        return found

    @property
    def size(self) -> int:
        if not self.joint:
            return self._spans[-1].stop
        sds = sum(len(each.sds) for each in self.predictor_effects)
        return self._spans[-1].stop + sds + self.joint.size

    @property
    def width(self) -> int:
        """The number of the location's coefficients."""
        return self._spans[0].stop

    @cached_property
    def scales(self) -> list[int]:
        """The places of the typical log spread and the log sds."""
        spread = [self.coefficients["spread"].start] if self.family.spread else []
        return [*spread, *(place for span in self.sds for place in range(span.start, span.stop))]

    @cached_property
    def hyper_scales(self) -> list[int]:
        """Their places among the hyperparameters: all of theta after the location's."""
        return [place - self.width for place in self.scales]

    @cached_property
    def reported(self) -> list[Reported]:
        """Their weights together are a square, invertible matrix."""
        axes = np.eye(self.size)
        found = [self._variables(parameter, axes) for parameter in self.family.parameters]
        if not (self.is_regression or self.family.location_first):
            found[:2] = found[1::-1]
        for group, span in zip(self.groups, self.sds, strict=True):
            terms = zip(group.terms, axes[span], strict=True)
            found.append([Reported(f"sd_{term}", LOG, axis[None]) for term, axis in terms])
        for group, span in zip(self.groups, self.correlations, strict=True):
            names = [slope or "Intercept" for slope in group.slopes]
            labels = [f"{names[a]}, {names[b]}" for a, b in group.pairs if len(group.pairs) > 1]
            cor = Reported(f"cor_{group.name}", ATANH, axes[span], labels, f"{group.name}_pair")
            found.append([cor] if group.pairs else [])
        found.append(self.joint.reported(axes) if self.joint else [])
        for each in self.predictor_effects:
            terms = zip(each.terms, axes[each.sds], strict=True)
            found.append([Reported(f"sd_{term}", LOG, axis[None]) for term, axis in terms])
        return [variable for variables in found for variable in variables]

    def _variables(self, parameter: Parameter, axes: Floats) -> list[Reported]:
        role, own = parameter.role, axes[self.coefficients[parameter.role]]
        weights = parameter.power * own[:1]
        if parameter.on_spread:
            weights = weights + parameter.on_spread * axes[self.coefficients["spread"].start]
        alone = Reported(parameter.name, parameter.link, weights)
        if role not in self.designs or not self.is_regression:
            return [alone]
        suffix, terms = "" if role == "eta" else f"_{role}", self.designs[role].terms
        if role in _CENTRED:
            return [alone, Reported(f"beta{suffix}", IDENTITY, own[1:], terms[1:], f"term{suffix}")]
        return [Reported(f"beta{suffix}", IDENTITY, own, terms, f"term{suffix}")]

    @cached_property
    def _spans(self) -> list[slice]:
        roles = [parameter.role for parameter in self.family.parameters]
        sizes = [len(self.designs[role].terms) if role in self.designs else 1 for role in roles]
        sizes += [len(g.slopes) for g in self.groups] + [len(g.pairs) for g in self.groups]
        return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]

    def _encoded(self, matrices: dict[str, Matrices]) -> Encoded:
        others = {role: each.x for role, each in matrices.items() if role != "eta"}
        for role in others.keys() & _CENTRED:
            means = weighted_mean(self.designs[role].matrices.x, self.designs[role].weights)
            others[role] = others[role] - np.append(0, means[1:])
        bounds = self.censored.bounds(matrices) if self.censored else None
        return Encoded(matrices["eta"], others, bounds)
