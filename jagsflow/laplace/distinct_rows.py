"""The fitted rows in the shape that optimisation and the marginal form share."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats, distinct_rows, stand_in
from jagsflow.families.base import Values
from jagsflow.formula.design import Grouping
from jagsflow.laplace.basis import Basis
from jagsflow.model.correlation import Model
from jagsflow.model.hidden.bounds import Bounds
from jagsflow.model.hidden.conditional import Conditional, design_values
from jagsflow.model.likelihood import Observations
from jagsflow.model.parameters import Encoded
from jagsflow.model.specification import Specification

_STEP = 5e-4  # in units that matter to a row: about the fourth root of a double's precision


@dataclass(frozen=True, eq=False)
class DistinctRows:
    """Each stands for `count` equal ones, whose hidden values are integrated out alike.

    They are in order of their number of those, and then of the kind of censoring of the response,
    which is `seen`. The rows of a series are all there, in its order. `on_logs` is that of any
    censored variables.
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
            open_ends = np.isinf(seen.lower) + 2 * np.isinf(seen.upper)
            keys.append(open_ends + 4 * (seen.lower < seen.upper))
            keys += [end for b in filter(None, [seen, seen.window]) for end in (b.lower, b.upper)]
        keys += [rows.table] if basis.factors else []
        if isinstance(model, Specification) and model.layout.series:
            keys = [np.argsort(model.layout.series.order)]
        first, places = distinct_rows(np.column_stack(keys))
        location = replace(rows.location, groups=[each.group for each in basis.blocks], smooths=())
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

    @property
    def bounds(self) -> Bounds:
        """Of the censored variables, in a model that has some."""
        assert self.encoded.bounds is not None  # with no rows, they are false
        return self.encoded.bounds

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
        return self.bounds.given if role.startswith("mean") else np.ones((len(self), 1))

    def completed(self, values: Floats) -> Self:
        """As if the censored variables had been measured at these values: (variable, row)."""
        encoded, bounds = self.encoded, replace(self.bounds, lower=values, upper=values)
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


@dataclass(frozen=True, eq=False)
class Completions:
    """Hidden values, integrated out by a quadrature whose points are held fixed.

    A row with hidden values becomes several complete `rows`, one for each point, and its likelihood
    is a weighted sum of theirs. Each completes the row numbered `source`, and a complete row is
    there once. The points are laid for one value of the parameters, and serve near it.
    """

    rows: DistinctRows
    source: np.ndarray
    values: Floats  # (variable, point)
    log_weights: Floats

    @classmethod
    def of(cls, rows: DistinctRows, given: Conditional, points: int) -> Self:
        """`given` is the law of the rows' values, at one draw."""
        parts = []
        for own, values, logs in given.quadrature(points):
            by_row = values[:, :, 0].mT.reshape(len(values), -1)
            parts.append((own.repeat(len(logs)), by_row, logs[:, 0].T.ravel()))
        source, values, logs = (np.hstack(each) for each in zip(*parts, strict=True))
        usable = np.isfinite(values).all(axis=0) & np.isfinite(logs)
        values = np.where(usable, values, stand_in(rows.bounds.lower, rows.bounds.upper)[:, source])
        return cls(rows[source].completed(values), source, values, np.where(usable, logs, -1e100))

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each row's points begin."""
        return np.flatnonzero(np.diff(self.source, prepend=-1))

    def total(self, cells: Floats) -> Floats:
        """Over each row's points, which are the last axis."""
        return np.add.reduceat(cells, self.starts, axis=-1)

    def integrated(self, terms: Floats) -> Floats:
        """Each row's log-likelihood, from those of its points."""
        logs = np.fmax(terms + self.log_weights, -np.inf)
        top = np.maximum.reduceat(logs, self.starts, axis=-1)
        return top + np.log(self.total(np.exp(logs - top[..., self.source])))

    def shares(self, terms: Floats) -> Floats:
        """Each point's part in its row's likelihood."""
        logs = terms + self.log_weights - self.integrated(terms)[..., self.source]
        return np.nan_to_num(np.exp(logs))
