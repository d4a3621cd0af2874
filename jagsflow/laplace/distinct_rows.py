"""The fitted rows in the shape that optimisation and the marginal form share."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats, distinct_rows
from jagsflow.families.base import Values
from jagsflow.formula.design import Grouping
from jagsflow.laplace.basis import Basis
from jagsflow.model.correlation import Model
from jagsflow.model.hidden.conditional import design_values
from jagsflow.model.likelihood import Observations
from jagsflow.model.parameters import Encoded
from jagsflow.model.specification import Specification

_STEP = 5e-4  # in units that matter to a row: about the fourth root of a double's precision


@dataclass(frozen=True, eq=False)
class DistinctRows:
    """Each stands for `count` equal ones, whose hidden values are integrated out alike.

    They are in order of their number of those, and then of the kind of censoring of the response,
    which is `seen`. `on_logs` is that of any censored variables.
    """

    seen: Observations | None
    encoded: Encoded
    count: Floats
    on_logs: list[bool]

    @classmethod
    def of(cls, model: Model, basis: Basis) -> tuple[Self, np.ndarray]:
        """With each fitted row's place here. They have a grouping for each Gaussian block."""
        rows, joint = model.rows, model.parameters.joint
        seen, keys = model.observations if isinstance(model, Specification) else None, []
        keys += [rows.bounds.hidden.sum(axis=0)] if rows.bounds else []
        if seen:
            keys += [
                np.isinf(seen.lower) + 2 * np.isinf(seen.upper) + 4 * (seen.lower < seen.upper)
            ]
            keys += [end for b in filter(None, [seen, seen.window]) for end in (b.lower, b.upper)]
        keys += [rows.table] if basis.factors else []
        first, places = distinct_rows(np.column_stack(keys))
        location = replace(rows.location, groups=[block.group for block in basis.blocks])
        encoded = basis.turned(replace(rows, location=location)[first])
        count = np.bincount(places, model.weights)
        return cls(seen and seen[first], encoded, count, joint.on_logs if joint else []), places

    def __len__(self) -> int:
        return len(self.count)

    def __getitem__(self, rows: np.ndarray) -> Self:
        seen = self.seen and self.seen[rows]
        return type(self)(seen, self.encoded[rows], self.count[rows], self.on_logs)

    @property
    def groups(self) -> list[Grouping]:
        return self.encoded.location.groups

    @cached_property
    def is_hidden(self) -> np.ndarray:
        """Which have hidden values."""
        bounds = self.encoded.bounds
        return bounds.hidden.any(axis=0) if bounds else np.zeros(len(self), dtype=bool)

    def columns(self, role: str) -> Floats:
        """Those that the role's coefficients multiply."""
        encoded = self.encoded
        if role in encoded.others or role == "eta":
            return encoded.others.get(role, encoded.location.x)
        if role.startswith("mean") and encoded.bounds is not None:
            return encoded.bounds.given
        return np.ones((len(self), 1))

    def completed(self, values: Floats) -> Self:
        """As if the censored variables had been measured at these values: (variable, row)."""
        encoded = self.encoded
        assert encoded.bounds
        bounds = replace(encoded.bounds, lower=values, upper=values)
        if encoded.location.censored_x:
            encoded = encoded.completed(design_values(values, self.on_logs))
        return replace(self, encoded=replace(encoded, bounds=bounds))

    def differentiate(self, predictors: Values, roles: list[str]) -> tuple[Floats, Floats]:
        """The response's derivatives in these predictors: (role, ..., row), (role, role, ..., row).

        They are central differences, so that a family needs to supply none.
        """
        assert self.seen
        family, size = self.seen.family, len(roles)
        pairs, axes = list(combinations(range(size), 2)), np.eye(size)
        ahead = np.vstack([axes, *(axes[a] + axes[b] for a, b in pairs)])
        stencil = np.vstack([np.zeros(size), ahead, -ahead]).T * _STEP
        stencil = stencil.reshape(size, -1, *[1] * predictors["eta"].ndim)
        units = np.ones((size, *predictors["eta"].shape[:-1], len(self)))
        units[0] = family.unit(self.values(predictors))
        moved = {role: predictors[role] + stencil[k] for k, role in enumerate(roles)}
        moved["eta"] = predictors["eta"] + stencil[0] * units[0]
        terms = self.count * self.seen.log_likelihood(self.values(predictors | moved))
        up, down = terms[1 : len(ahead) + 1], terms[len(ahead) + 1 :]
        bends = (up + down - 2 * terms[0]) / _STEP**2
        second = np.empty((size, *units.shape))
        second[range(size), range(size)] = bends[:size]
        for both, (a, b) in zip(bends[size:], pairs, strict=True):
            second[a, b] = second[b, a] = (both - bends[a] - bends[b]) / 2
        return (up - down)[:size] / (2 * _STEP * units), second / units / units[:, None]

    def values(self, predictors: Values) -> Values:
        """The family's parameters."""
        parameters = self.seen.family.parameters if self.seen else ()
        return {each.role: each.value(predictors[each.role]) for each in parameters}
