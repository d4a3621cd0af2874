"""The coordinates that the engine works in.

Theta is reordered so that the coefficients of every equation come first, and the rest, the
hyperparameters, after them. Each predictor's columns are made orthogonal, with a mean square of 1.
With groups, the spread's coefficients are instead the log spreads of as many rows: one for each
level of a factor. Each is then a scale, so a level's coefficients and effects follow their own.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.weights import Weights, root_weighted
from jagsflow.families.flexible import ROLES
from jagsflow.laplace.bend import Bend
from jagsflow.model.correlation import Model
from jagsflow.model.parameters import Encoded
from jagsflow.model.specification import Specification
from jagsflow.model.terms.base import RESPONSE
from jagsflow.model.terms.groups import GroupEffects


class Equation(NamedTuple):
    """The places of a location's coefficients, its log spread, and all its hyperparameters."""

    coefficients: slice
    spread: int | None
    hyperparameters: list[int]


@dataclass(frozen=True, eq=False)
class Basis:
    """`matrix` turns theta here into the model's, and all places are those here.

    `spans` has the coefficients of each linear predictor, by role: eta, each censored variable's
    mean, then the family's other parameters. `factors` makes the columns of those orthogonal.
    """

    matrix: Floats
    spans: dict[str, slice]
    factors: dict[str, Floats]
    equations: dict[int, Equation]
    blocks: list[GroupEffects]
    serial: range  # the places of any serial correlations
    spreads: np.ndarray  # those that must move together to change the response's spread in all rows

    @classmethod
    def of(cls, model: Model) -> Self:
        size, joint, rows = model.parameters.size, model.parameters.joint, model.rows
        places, columns, spreads = dict[str, np.ndarray](), dict[str, Floats](), dict[int, int]()
        if isinstance(model, Specification):
            places = {k: np.arange(size)[span] for k, span in model.layout.coefficients.items()}
            columns = {"eta": rows.location.x, **rows.others} if model.layout.is_regression else {}
            spreads = {RESPONSE: places["spread"][0]} if "spread" in places else {}
        locations = {RESPONSE: "eta"} if places else {}
        others = [place for role, own in places.items() if role != "eta" for place in own]
        series = model.layout.series if isinstance(model, Specification) else None
        others += (serial := range(size - (series.size if series else 0), size))
        if joint and rows.bounds:
            means, log_sds, _ = joint.split(np.arange(size))
            for k, (own, log_sd) in enumerate(zip(means, log_sds, strict=True), start=1):
                role = locations[k] = f"mean{k}"
                places[role], columns[role], spreads[k] = own, rows.bounds.given, log_sd

        first = np.concatenate([places[role] for role in locations.values()])
        order = np.append(first, np.delete(np.arange(size), first))
        here, matrix = np.argsort(order), np.eye(size)
        factors = {role: _orthogonaliser(x, model.weights) for role, x in columns.items()}
        own_spreads = places.get("spread", order[:0])[: None if model.parameters.blocks else 1]
        if len(own_spreads) > 1:
            factors["spread"] = _at_rows(columns["spread"], factors["spread"])
        for role, factor in factors.items():
            matrix[np.ix_(places[role], places[role])] = factor
        spans = {
            role: slice(int(here[own[0]]), int(here[own[-1]]) + 1)
            for role, own in sorted(places.items(), key=lambda each: here[each[1][0]])
        }
        blocks = model.parameters.blocks
        equations = {}
        for k, role in locations.items():
            own = [p for b in blocks if b.equation == k for p in (*b.sds, *b.partials)]
            own += others if k == RESPONSE else [spreads[k]]
            spread = int(here[spreads[k]]) if k in spreads else None
            equations[k] = Equation(spans[role], spread, sorted(int(here[p]) for p in own))
        blocks = [replace(b, sds=here[b.sds], partials=here[b.partials]) for b in blocks]
        return cls(matrix[:, order], spans, factors, equations, blocks, serial, here[own_spreads])

    @property
    def size(self) -> int:
        return len(self.matrix)

    @cached_property
    def width(self) -> int:
        """The number of the equations' coefficients."""
        return max(each.coefficients.stop for each in self.equations.values())

    @cached_property
    def means(self) -> list[str]:
        """The censored variables' roles."""
        return [f"mean{k}" for k in self.equations if k != RESPONSE]

    @cached_property
    def scales(self) -> list[int]:
        """The places of the log spreads and the log sds.

        To effects, a serial correlation's odds are a scale too: of the errors of the rows' sums.
        """
        spreads = [each.spread for each in self.equations.values() if each.spread is not None]
        sds = [int(place) for block in self.blocks for place in block.sds]
        return sorted({*spreads, *self.spreads.tolist(), *sds, *self.serial[: bool(sds)]})

    @cached_property
    def hyper_scales(self) -> list[int]:
        """Their places among the hyperparameters."""
        return [place - self.width for place in self.scales]

    @cached_property
    def bend(self) -> Bend:
        """Of the typical row's baseline."""
        slopes = [span.start for role, span in self.spans.items() if role in ROLES]
        return Bend(np.isin(np.arange(self.width, self.size), slopes))

    @cached_property
    def by_ratio(self) -> np.ndarray:
        """The hyperparameters whose exp the coefficients follow: the scales, and those slopes."""
        return np.isin(np.arange(self.size - self.width), self.hyper_scales) | self.bend.bent

    def units(self, theta: Floats) -> Floats:
        """For each element, a change that matters."""
        units = np.ones_like(theta)
        for span, spread, _ in self.equations.values():
            units[..., span] = 1 if spread is None else np.exp(theta[..., [spread]])
        return units

    def moves(self, change: Floats) -> Floats:
        """From changes of the hyperparameters: a ratio less 1, or else the change itself."""
        moves = change.copy()
        moves[..., self.by_ratio] = np.expm1(change[..., self.by_ratio])
        return moves

    def turned(self, rows: Encoded) -> Encoded:
        """The model's rows, with the columns that these coefficients multiply."""
        location, bounds = rows.location, rows.bounds
        if (factor := self.factors.get("eta")) is not None:
            own = location.censored_x
            own = own and replace(own, loadings=own.loadings @ factor)
            location = replace(location, x=location.x @ factor, censored_x=own)
        bounds = bounds and replace(bounds, given=bounds.given @ self.factors["mean1"])
        return Encoded(location, {k: x @ self.factors[k] for k, x in rows.others.items()}, bounds)


def _orthogonaliser(x: Floats, weights: Weights) -> Floats:
    r = np.linalg.qr(root_weighted(x, weights), mode="r") / np.sqrt(weights.sum())
    return np.linalg.inv(r * np.sign(np.diag(r))[:, None])


def _at_rows(x: Floats, orthogonaliser: Floats) -> Floats:
    """Makes the coefficients the predictor's values at the rows that span it best.

    The one with the least leverage comes first, as the most typical.
    """
    from scipy.linalg import qr

    pivots = qr((x @ orthogonaliser).T, mode="r", pivoting=True)[1]
    return np.linalg.inv(x[pivots[: x.shape[1]][::-1]])
