"""The fitted rows in the shape that optimisation and the marginal form share."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats, distinct_rows
from jagsflow.core.weights import root_weighted
from jagsflow.families.base import Values
from jagsflow.model.likelihood import Observations
from jagsflow.model.parameters import Encoded, Layout
from jagsflow.model.specification import Specification

_STEP = 5e-4


@dataclass(frozen=True, eq=False)
class DistinctRows:
    """Each stands for `count` equal ones. Rows of one kind of censoring are together."""

    seen: Observations
    encoded: Encoded
    count: Floats

    @classmethod
    def of(cls, spec: Specification) -> tuple[Self, np.ndarray, Floats]:
        """Their columns are orthogonal.

        Also returned are each fitted row's place here, and the basis that turns theta for these
        columns into the model's.
        """
        seen, layout = spec.observations, spec.layout
        kind = np.isinf(seen.lower) + 2.0 * np.isinf(seen.upper) + 4 * (seen.lower != seen.upper)
        window = [seen.window.lower, seen.window.upper] if seen.window else []
        keys = [kind, seen.lower, seen.upper, *window]
        keys += [layout.rows.table] if layout.is_regression else []
        first, places = distinct_rows(np.column_stack(keys))
        rows, basis = layout.rows[first], _orthogonal_basis(layout)
        own = {role: basis[span, span] for role, span in layout.coefficients.items()}
        location = replace(rows.location, x=rows.location.x @ own["eta"])
        encoded = Encoded(location, {role: x @ own[role] for role, x in rows.others.items()})
        return cls(seen[first], encoded, np.bincount(places, spec.weights)), places, basis

    def __len__(self) -> int:
        return len(self.count)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.seen[rows], self.encoded[rows], self.count[rows])

    def differentiate(self, predictors: Values, roles: list[str]) -> tuple[Floats, Floats]:
        """The rows' first and second derivatives in these linear predictors, by role and row.

        They are central differences, so that a family needs to supply none.
        """
        family, size = self.seen.family, len(roles)
        pairs, axes = list(combinations(range(size), 2)), np.eye(size)
        ahead = np.vstack([axes, *(axes[a] + axes[b] for a, b in pairs)])
        stencil = np.vstack([np.zeros(size), ahead, -ahead]) * _STEP
        units = np.ones((size, len(self)))
        units[0] = family.unit(self.values(predictors))
        moved = {role: predictors[role] + stencil[:, [k]] for k, role in enumerate(roles)}
        moved["eta"] = predictors["eta"] + stencil[:, :1] * units[0]
        terms = self.count * self.seen.log_likelihood(self.values(predictors | moved))
        up, down = terms[1 : len(ahead) + 1], terms[len(ahead) + 1 :]
        bends = (up + down - 2 * terms[0]) / _STEP**2
        second = np.empty((size, size, len(self)))
        second[range(size), range(size)] = bends[:size]
        for both, (a, b) in zip(bends[size:], pairs, strict=True):
            second[a, b] = second[b, a] = (both - bends[a] - bends[b]) / 2
        return (up - down)[:size] / (2 * _STEP * units), second / units / units[:, None]

    def values(self, predictors: Values) -> Values:
        parameters = self.seen.family.parameters
        return {each.role: each.value(predictors[each.role]) for each in parameters}


def _orthogonal_basis(layout: Layout) -> Floats:
    basis, weights = np.eye(layout.size), layout.rows.location.weights
    if layout.is_regression:
        for role, x in {"eta": layout.rows.location.x, **layout.rows.others}.items():
            r = np.linalg.qr(root_weighted(x, weights), mode="r") / np.sqrt(weights.sum())
            span = layout.coefficients[role]
            basis[span, span] = np.linalg.inv(r * np.sign(np.diag(r))[:, None])
    return basis
