"""A model's parameters as one unconstrained vector, theta, and under the names that users see.

Theta is the coefficients of each of the family's parameters in turn, the location's first, then
each group term's and smooth's log sd, then the groupings' partial correlations on the scale of
atanh. Last come the serial correlations, or else the parameters of the censored predictors' own
distribution: their groups' sds, then the rest.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, count, pairwise
from typing import Self

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Floats
from jagsflow.core.chains import Posterior
from jagsflow.core.weights import Weights, weighted_mean
from jagsflow.families.base import Family
from jagsflow.families.flexible import ROLES
from jagsflow.formula.design import Design, Grouping, Matrices
from jagsflow.model.covariance import partials
from jagsflow.model.hidden.bounds import Bounds
from jagsflow.model.priors import StatedPrior
from jagsflow.model.terms.base import RESPONSE, Reported, Term
from jagsflow.model.terms.censored import PredictorModel
from jagsflow.model.terms.fixed import CENTRED_ROLES, FixedTerms, Shrinkage
from jagsflow.model.terms.groups import GroupEffects
from jagsflow.model.terms.joint import JointNormal
from jagsflow.model.terms.serial import Series


@dataclass(frozen=True, eq=False)
class Encoded:
    """Rows as the predictors see them: the location's matrices, and the others' by role.

    `bounds` are those of any censored predictors.
    """

    location: Matrices
    others: dict[str, Floats]
    bounds: Bounds | None = None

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
        groups, location = [*self.location.groups, *self.location.smooths], self.location
        columns = [*(g.codes for g in groups), *self.others.values(), location.x, location.offset]
        columns += [self.bounds.table] if self.bounds else []
        return np.column_stack([*columns, *(g.values for g in groups)])


@dataclass(frozen=True, eq=False)
class Parameters:
    """The `size` elements of theta, as the terms that they belong to."""

    terms: list[Term]
    size: int

    @cached_property
    def reported(self) -> list[Reported]:
        """Their weights together are a square, invertible matrix."""
        return [variable for term in self.terms for variable in term.reported(np.eye(self.size))]

    @cached_property
    def blocks(self) -> list[GroupEffects]:
        """The Gaussian blocks: the groupings, the smooths, then any censored predictors'."""
        return [term for term in self.terms if isinstance(term, GroupEffects)]

    @cached_property
    def joint(self) -> JointNormal | None:
        return next((term for term in self.terms if isinstance(term, JointNormal)), None)

    def theta_of(self, posterior: Posterior) -> Floats:
        """From the draws of the reported variables: (draw, theta), with the chains end to end."""
        linked = []
        for variable in self.reported:
            values = posterior[variable.name].pooled.reshape(-1, len(variable.weights))
            if variable.pairs:
                values = np.clip(partials(variable.pairs, values), 1e-16 - 1, 1 - 1e-16)
            with np.errstate(divide="ignore"):
                linked.append(np.clip(variable.link.apply(values), -1e300, 1e300))
        weights = np.vstack([variable.weights for variable in self.reported])
        return np.hstack(linked) @ np.linalg.inv(weights).T

    def log_priors(self, theta: Floats, stated: list[StatedPrior]) -> dict[str, Floats]:
        """Up to a constant, by variable."""
        found = {}
        for variable in self.reported:
            own = [stated[(weights != 0).argmax()] for weights in variable.weights]
            terms = [each.prior.log_kernel(each.link.inverse(theta @ each.weights)) for each in own]
            found[variable.name] = np.sum(terms, axis=0)
        return found


@dataclass(frozen=True, eq=False)
class Layout:
    """`designs` has the location's, as "eta", and that of any other parameter with predictors.

    `censored` models any censored predictors. `shrinkage` is what spread="auto" has chosen.
    With serial correlation, the rows are a `series`.
    """

    family: Family
    designs: dict[str, Design]
    censored: PredictorModel | None = None
    shrinkage: Shrinkage = Shrinkage()
    series: Series | None = None

    @classmethod
    def of(
        cls,
        family: Family,
        sides: Mapping[str, str],
        table: pd.DataFrame,
        weights: Weights | None,
        renamed: Mapping[str, str] | None = None,
        apart: Sequence[Sequence[int]] = (),
    ) -> Self:
        """`sides` are the formulas' right sides, by role. `apart` is for the spread's design."""
        designs = {
            role: Design(side, table, weights, renamed, apart if role == "spread" else ())
            for role, side in sides.items()
        }
        return cls(family, {k: d for k, d in designs.items() if k == "eta" or not d.is_constant})

    @property
    def apart(self) -> Sequence[Sequence[int]]:
        """The levels that spread="auto" has given spreads of their own."""
        return self.designs["spread"].apart if "spread" in self.designs else ()

    @property
    def shape_design(self) -> Design | None:
        """That of the spread, or of the flexible family's baseline, if it has predictors."""
        return self.designs.get("spread") or self.designs.get(ROLES[0])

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
        return self._encoded({role: design.matrices for role, design in self.designs.items()})

    def encode(self, table: pd.DataFrame) -> Encoded:
        return self._encoded({role: design.encode(table) for role, design in self.designs.items()})

    @cached_property
    def coefficients(self) -> dict[str, slice]:
        """Each role's place in theta."""
        roles = [parameter.role for parameter in self.family.parameters]
        sizes = [len(self.designs[role].terms) if role in self.designs else 1 for role in roles]
        spans = (slice(*ends) for ends in pairwise(accumulate(sizes, initial=0)))
        return dict(zip(roles, spans, strict=True))

    @cached_property
    def parameters(self) -> Parameters:
        designs, location = self.designs if self.is_regression else {}, self.designs["eta"]
        terms: list[Term] = [FixedTerms(self.family, designs, self.coefficients, self.shrinkage)]
        free = count(max(span.stop for span in self.coefficients.values()))  # places in theta
        random = [*self.groups, *location.matrices.smooths]
        sds = [np.fromiter(free, int, len(group.slopes)) for group in random]
        cors = [np.fromiter(free, int, len(group.pairs)) for group in random]
        blocks = [
            GroupEffects(group, location.weights, k, RESPONSE, group.terms, sds[k], cors[k])
            for k, group in enumerate(random)
        ]
        if self.series:
            return Parameters([*terms, *blocks, self.series], next(free) + self.series.size)
        if not self.censored:
            return Parameters([*terms, *blocks], next(free))
        terms += [*blocks, joint := self.censored.joint]
        for block in blocks[: len(self.groups)]:
            if len(block.group.levels) < location.weights.sum():
                each = enumerate(joint.stems, start=1)
                terms += [block.of_predictor(equation, stem, next(free)) for equation, stem in each]
        return Parameters(terms, next(free) + joint.size)

    @property
    def width(self) -> int:
        """The number of the location's coefficients."""
        return self.coefficients["eta"].stop

    @cached_property
    def scales(self) -> list[int]:
        """The places of the response's typical log spread and log sds."""
        spread = [self.coefficients["spread"].start] if self.family.spread else []
        own = [block for block in self.parameters.blocks if block.of_response]
        return [*spread, *(int(place) for block in own for place in block.sds)]

    def _encoded(self, matrices: dict[str, Matrices]) -> Encoded:
        others = {role: each.x for role, each in matrices.items() if role != "eta"}
        for role in others.keys() & CENTRED_ROLES:
            means = weighted_mean(self.designs[role].matrices.x, self.designs[role].weights)
            others[role] = others[role] - np.append(0, means[1:])
        bounds = self.censored.bounds(matrices) if self.censored else None
        return Encoded(matrices["eta"], others, bounds)
