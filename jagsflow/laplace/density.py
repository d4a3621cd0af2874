"""The log posterior of a model, in the coordinates of its `Basis`.

`effects` holds those of every Gaussian block, level by level.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.families.base import Values
from jagsflow.formula.design import Grouping
from jagsflow.laplace.basis import Basis
from jagsflow.laplace.distinct_rows import Completions, DistinctRows
from jagsflow.model.correlation import Model
from jagsflow.model.covariance import precision_root
from jagsflow.model.default_priors import typical_values
from jagsflow.model.hidden.chain import Chain
from jagsflow.model.hidden.conditional import POINTS, Conditional, ResponsePart
from jagsflow.model.hidden.truncated import LOG_ROOT_2_PI
from jagsflow.model.likelihood import Observations
from jagsflow.model.priors import StatedPrior
from jagsflow.model.specification import Specification
from jagsflow.model.terms.base import RESPONSE

BLOCK_VALUES = 200_000  # in one array, so that it stays in the processor's cache
# Each point of the hidden values has a derivative for each parameter. This bounds their memory.
_MOST_SCORES, _FEWEST_POINTS = 5_000_000, 8


class LogPosterior:
    """Up to a constant. With no `priors` it is the log-likelihood.

    Hidden values are integrated out by `completions` of so many `points`, which `near` lays.
    """

    completions: Completions | None = None

    def __init__(self, model: Model, priors: Sequence[StatedPrior], points: int = POINTS) -> None:
        self.model, self.priors, self.points = model, priors, points
        self.spec = model if isinstance(model, Specification) else None
        self.series = self.spec and self.spec.layout.series
        self.basis, self.joint = Basis.of(model), model.parameters.joint
        self.rows, self.places = DistinctRows.of(model, self.basis)
        self.weights = np.reshape([each.weights for each in priors], (-1, self.basis.size))
        self.weights = self.weights @ self.basis.matrix
        self.walls = np.reshape([each.walls for each in priors], (-1, 2)).T
        self.has_walls = bool(np.isfinite(self.walls).any())
        self.edges = np.cumsum([0, *(block.size for block in self.basis.blocks)])

    def __call__(self, theta: Floats, effects: Floats) -> Floats:
        """For one point or a row for each. It is -inf where it cannot be computed."""
        if theta.ndim > 1 and len(parts := self._parts(len(theta))) > 1:
            return np.concatenate([self(theta[part], effects[part]) for part in parts])
        with np.errstate(all="ignore"):
            total = self._log_likelihood(theta, effects) @ self.rows.count
            linked = theta @ self.weights.T
            for place, prior in enumerate(self.priors):
                total = total + prior.log_density(linked[..., place])
            for terms in self._log_effect_priors(theta, effects):
                total = total + terms.sum(axis=-1)
        return np.where(np.isfinite(total), total, -np.inf)

    @property
    def groups(self) -> list[Grouping]:
        return self.rows.groups

    @cached_property
    def has_hidden(self) -> bool:
        return bool(self.rows.is_hidden.any())

    @property
    def is_exact(self) -> bool:
        """Whether theta is all that is unknown, so that nothing need be integrated out."""
        return not (self.groups or self.has_hidden)

    @property
    def complete_rows(self) -> DistinctRows:
        return self.completions.rows if self.completions else self.rows

    def of_rows(self, rows: DistinctRows) -> Self:
        """The same with other rows, which are independent and have no hidden values."""
        part = copy(self)
        part.series = None
        part.rows, part.completions, part.has_hidden = rows, None, False
        return part

    def near(self, theta: Floats, effects: Floats) -> Self:
        """The same, with the hidden values' quadrature laid for these parameters."""
        if not self.has_hidden:
            return self
        most = max(_MOST_SCORES // (self.rows.is_hidden.sum() * len(theta)), _FEWEST_POINTS)
        given, moved = self.conditional(theta[None], effects[None], self.rows), copy(self)
        moved.completions = Completions.of(self.rows, given, min(self.points, most))
        return moved

    def calibrated(self, theta: Floats, effects: Floats) -> Self:
        """With each hidden value at its expectation there, which keeps nearly the same slopes."""
        if not (own := self.completions):
            return self
        terms = self.log_terms(theta, self.predictors(theta, effects, own.rows), own.rows)
        return self.of_rows(self.rows.completed(own.total(own.values * own.shares(terms))))

    @np.errstate(all="ignore")
    def by_level(self, theta: Floats, effects: Floats, block: int) -> Floats:
        """(point, level): the terms that its effects touch, with those of any levels within it."""
        if len(parts := self._parts(len(theta))) > 1:
            return np.vstack([self.by_level(theta[part], effects[part], block) for part in parts])
        terms = self._log_likelihood(theta, effects) * self.rows.count
        for group, own in zip(self.groups, self._log_effect_priors(theta, effects), strict=True):
            first = np.unique(group.codes, return_index=True)[1]
            terms[:, first] += 0 if group.is_smooth else own
        codes = self.groups[block].codes
        return np.array([np.bincount(codes, each) for each in np.fmax(terms, -1e100)])

    def predictors(self, theta: Floats, effects: Floats, rows: DistinctRows) -> Values:
        """The linear predictors of these rows, by role. One that has no columns has one cell."""
        found, basis = {}, self.basis
        for role, span in basis.spans.items():
            found[role] = theta[..., span]
            if role in basis.factors:
                found[role] = found[role] @ rows.columns(role).T
        if "eta" in basis.factors:
            found["eta"] += rows.encoded.location.offset
        for equation, shift in self.shifts(effects, rows).items():
            found[[*found][equation]] += shift
        return found

    def shifts(self, effects: Floats, rows: DistinctRows) -> dict[int, Floats]:
        """What the effects add to these rows, by equation."""
        found: dict[int, Floats] = {}
        for block, group, start in zip(self.basis.blocks, rows.groups, self.edges, strict=False):
            for places, column in zip(group.places.T, group.values.T, strict=True):
                shift = effects.take(start + places, axis=-1) * column
                found[block.equation] = shift + found.get(block.equation, 0)
        return found

    def residuals(self, predictors: Values, rows: DistinctRows) -> Floats:
        """Of complete rows' censored variables: (..., variable, row)."""
        means = np.stack([predictors[role] for role in self.basis.means], axis=-2)
        return rows.bounds.lower - means

    def log_terms(self, theta: Floats, predictors: Values, rows: DistinctRows) -> Floats:
        """Of one copy of each complete row."""
        terms = rows.seen.log_likelihood(rows.values(predictors)) if rows.seen else np.zeros(())
        if not self.joint:
            return terms
        root = precision_root(self.joint.root(theta))
        scores = root @ self.residuals(predictors, rows)
        heights = np.log(root.diagonal(0, -1, -2)) - LOG_ROOT_2_PI
        return terms + (heights[..., None] - scores * scores / 2).sum(axis=-2)

    def conditional(self, theta: Floats, effects: Floats, rows: DistinctRows) -> Conditional:
        """The law of these rows' hidden values, for each row of theta and the effects."""
        assert self.joint
        predictors, response = self.predictors(theta, effects, rows), None
        if columns := rows.encoded.location.censored_x:
            beta, p = theta[:, self.basis.spans["eta"]], rows.values(predictors)
            response = ResponsePart.of(p, beta, columns, rows.on_logs, rows.seen)
        mean = np.array([predictors[role] for role in self.basis.means])
        return Conditional.of(rows.bounds, mean, self.joint.root(theta), response)

    def chain(self, theta: Floats, predictors: Values) -> Chain:
        """The scores of a series' rows."""
        assert self.series and self.rows.seen
        links = self.series.links(theta, self.series.gaps)
        return Chain.of(self.rows.seen, self.rows.values(predictors), links)

    def serial_gains(self, theta: Floats, predictors: Values) -> Floats:
        """What the other rows of its series add to each row's log-likelihood."""
        return self.chain(theta, predictors).joint_gains

    def split(self, effects: np.ndarray) -> list[np.ndarray]:
        """Each block's effects: (..., level, term)."""
        return [
            effects[..., start:stop].reshape(*effects.shape[:-1], -1, len(group.slopes))
            for group, start, stop in zip(self.groups, self.edges, self.edges[1:], strict=False)
        ]

    def precision_root(self, theta: Floats, block: int) -> Floats:
        """The lower triangle that turns a level's effects into independent standard normals."""
        return precision_root(self.basis.blocks[block].root(theta))

    def barrier(self, theta: Floats) -> Floats | float:
        """Added to the density, it keeps a mode off the ends of the priors' support."""
        return self._barriers(theta @ self.weights.T).sum(axis=-1) if self.has_walls else 0.0

    def prior_derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        """The gradient of the log prior with its barrier, and minus its Hessian, kept positive."""
        values, (low, high) = theta @ self.weights.T, self.walls
        steps = np.min([self._sizes(theta), values - low, high - values], axis=0) / 1000
        points = np.array([values - steps, values, values + steps])
        terms = self._barriers(points) if self.has_walls else np.zeros_like(points)
        for place, prior in enumerate(self.priors):
            terms[..., place] += prior.log_density(points[..., place])
        left, at, right = terms
        bend = np.maximum(2 * at - left - right, 0)[..., None, :] / steps[..., None, :] ** 2
        return (right - left) / (2 * steps) @ self.weights, self.weights.T * bend @ self.weights

    def rough_theta(self) -> Floats:
        """Least squares on typical values, moved inside the priors' support."""
        basis, theta, scatters = self.basis, np.zeros(self.basis.size), {}
        if seen := self.rows.seen:
            theta[basis.spans["eta"]], scatters[RESPONSE] = self._least_squares(seen)
            for parameter in seen.family.parameters[1:]:
                unit = scatters[RESPONSE] if parameter.in_spreads else 1
                theta[basis.spans[parameter.role].start] = parameter.start + np.log(unit)
            theta[basis.spreads] = np.log(scatters[RESPONSE])
        if bounds := self.rows.encoded.bounds:
            margins = replace(bounds, weights=self.rows.count.astype(np.int64)).margins
            for k, (coefficients, sd) in enumerate(zip(*margins, strict=True), start=1):
                own, scatters[k] = basis.equations[k], sd
                theta[own.coefficients], theta[own.spread] = coefficients, np.log(sd)
        for block, group in zip(basis.blocks, self.groups, strict=True):
            squares = (group.values**2).mean(axis=0).reshape(len(block.sds), -1)
            sizes = np.sqrt(2 * squares.sum(axis=1))
            theta[block.sds] = np.log(scatters[block.equation] / sizes)
        return self.inside(theta)

    def inside(self, theta: Floats) -> Floats:
        if not self.has_walls:
            return theta
        low, high = self.walls
        margin = np.minimum((high - low) / 4, self._sizes(theta) / 10)
        clipped = np.clip(self.weights @ theta, low + margin, high - margin)
        return np.linalg.solve(self.weights, clipped)

    def _parts(self, points: int) -> list[slice]:
        step = max(1, BLOCK_VALUES // (1 + len(self.complete_rows)))
        return [slice(start, start + step) for start in range(0, points, step)]

    def _least_squares(self, seen: Observations) -> tuple[Floats, float]:
        """The response's coefficients, and its scatter about them."""
        count, location = self.rows.count, self.rows.encoded.location
        typical = typical_values(seen) - location.offset
        known = np.isfinite(typical)
        shares = count * known / (count @ known)
        typical = np.where(known, typical, shares[known] @ typical[known])
        beta = location.x.T @ (count * typical) / count.sum()
        scatter = np.sqrt(shares @ (typical - location.x @ beta) ** 2)
        if not scatter > 1e-9 * abs(beta[0]):
            scatter = abs(beta[0]) or 1.0 if seen.family.support.floor < 0 else 1.0
        return beta, scatter

    def _log_likelihood(self, theta: Floats, effects: Floats) -> Floats:
        rows = self.complete_rows
        terms = self.log_terms(theta, predictors := self.predictors(theta, effects, rows), rows)
        terms = terms + self.serial_gains(theta, predictors) if self.series else terms
        return self.completions.integrated(terms) if self.completions else terms

    def _log_effect_priors(self, theta: Floats, effects: Floats) -> Iterator[Floats]:
        for k, own in enumerate(self.split(effects)):
            root = self.precision_root(theta, k)
            constant = np.log(root.diagonal(0, -1, -2)).sum(axis=-1, keepdims=True)
            yield constant - ((own @ root.swapaxes(-1, -2)) ** 2).sum(axis=-1) / 2

    def _barriers(self, values: Floats) -> Floats:
        distances = np.stack([values - self.walls[0], self.walls[1] - values])
        return np.log(np.where(distances < np.inf, np.maximum(distances, 1e-300), 1)).sum(axis=0)

    def _sizes(self, theta: Floats) -> Floats:
        """For each prior, a change in its quantity that matters."""
        return self.basis.units(theta) @ abs(self.weights).T
