"""Valid, dispersed initial values for any model: draw them near the priors, then repair them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats, Mask
from jagsflow.own.density.factors import Factors
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.intervals import latent_bounds
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.terms import Unresolved
from jagsflow.own.inits.penalties import conditions
from jagsflow.own.inits.plateaus import Plateaus
from jagsflow.own.inits.repair import Repair

_MAX_GENERATIONS = 30  # nodes further down a long chain start without waiting for their parents
_ATTEMPTS, _OFFERS = 8, 4  # of the search, and of its results to JAGS
_REDRAWS = 500  # of a simplex: enough for a constraint that one draw in a hundred meets
_VAGUE = 3.0  # a prior with a larger standard deviation says nothing about where to start
_SHARES = 4.0 ** -np.arange(9)  # of the scatter, tried in turn: down to a leverage of 65,000


class InitialValues:
    """Initial values for the free cells on which data or conditions depend. JAGS starts the rest.

    `accepts` asks JAGS itself, which is done only where the search cannot tell.
    """

    @np.errstate(all="ignore")
    def __init__(self, factors: Factors, accepts: Callable[[Mapping[str, Floats]], bool]) -> None:
        self.graph = graph = factors.graph.with_conditions(conditions(factors.graph))
        self.accepts, self.is_followed = accepts, _is_followed(factors)
        self.intervals, self.plateaus = factors.intervals, None
        with suppress(Unresolved):
            self.plateaus = Plateaus(factors)
        self.latent = graph.marking(np.flatnonzero(factors.latent))
        self.bounds = latent_bounds(graph, self.intervals)
        self.centre, self.spread = self._where_the_data_lie()
        self.simplexes = graph.mask(b for b in graph.random if b.relation.distribution == "ddirch")
        self.wanted = graph.free & graph.informative & ~graph.unknown

    @np.errstate(all="ignore")
    def complete(self, given: Mapping[str, Floats], rng: np.random.Generator) -> dict[str, Floats]:
        """`given`, with values added where it has none."""
        graph = self.graph
        base, misshapen = given_state(graph, given)
        missing, start = self.wanted & np.isnan(base), np.where(graph.free, base, graph.values)
        for _ in range(_OFFERS):
            state, faults = self._searched(start, missing, rng)
            # A node whose parents only JAGS can start is left to JAGS too, unless it is censored.
            filled = missing & np.isfinite(state) & (self.latent | ~graph.children(graph.unknown))
            state, values = np.where(filled, state, base), dict(given)
            for name in (name for name in graph.names(filled) if name not in misshapen):
                values[name] = state[graph.cells[name]].reshape(graph.shape(name))
            if (self.is_followed and not faults) or not filled.any() or self.accepts(values):
                return values
            if faults:
                break
        return dict(given) if self.accepts(given) else values

    def _searched(
        self, base: Floats, missing: Mask, rng: np.random.Generator
    ) -> tuple[Floats, int]:
        """The best state found, and the number of missing cells still at fault."""
        confine = partial(self._confine, missing=missing, rng=rng)
        repair = Repair(self.graph, self.intervals, missing, ~np.isnan(self.centre), confine, rng)
        attempts: list[tuple[int, float, Floats]] = []
        for _ in range(_ATTEMPTS):
            state = self._draw_all(base.copy(), missing, rng)
            repair.improve(state)
            self._redraw_simplexes(state, missing, repair)
            faults = int((repair.suspects(state) & missing).sum())
            # The search is greedy: the wrong parameter, moved first, can strand it far in a tail.
            earlier = [misfit for faulty, misfit, _ in attempts if not faulty]
            attempts.append((faults, repair.misfit(state), state))
            if (not faults and repair.is_plausible(state, earlier)) or repair.exhausted:
                break
        faults, _, state = min(attempts, key=lambda attempt: attempt[:2])
        with suppress(Unresolved):
            moved, parameters = state.copy(), missing & ~self.latent
            if self.plateaus and not faults and self.plateaus.leave(moved, parameters, rng):
                confine(moved)
                state = state if repair.suspects(moved).any() else moved
        return state, faults

    def _draw_all(self, state: Floats, missing: Mask, rng: np.random.Generator) -> Floats:
        """Parents first, since they settle where their children may lie."""
        graph, pending, middle = self.graph, missing.copy(), np.full(len(state), np.nan)
        for generation in range(_MAX_GENERATIONS, -1, -1):
            graph.evaluate(state)
            ready = pending & ~graph.children(pending) if generation else pending
            if not pending.any():
                break
            middle = np.fmax(middle, self._draw(state, ready, self.bounds, rng))
            pending = pending & ~ready
        _limit_scatter(graph, state, np.where(self.latent, np.nan, middle))
        return state

    def _redraw_simplexes(self, state: Floats, missing: Mask, repair: Repair) -> None:
        """Their cells cannot move one at a time, so they are mended by trial and error."""
        graph, open_cells = self.graph, missing & self.simplexes
        for _ in range(_REDRAWS if open_cells.any() else 0):
            if not (suspects := repair.suspects(state) & open_cells).any() or repair.exhausted:
                break
            for plate in graph.rows_holding(suspects):
                if missing[cells := plate.target].all():
                    weights = (state[cells] > 0) * repair.rng.gamma(0.5, size=cells.shape)
                    state[cells] = weights / weights.sum(axis=-1, keepdims=True)
            graph.evaluate(state)

    def _confine(self, state: Floats, missing: Mask, rng: np.random.Generator) -> None:
        """Put censored cells back between limits that are themselves parameters."""
        lower, upper = bounds = latent_bounds(self.graph, self.intervals, state)
        outside = ((state <= lower) | (state > upper)) & (lower < upper)
        if (outside := outside & self.latent & ~self.simplexes & missing).any():
            self._draw(state, outside, bounds, rng)
            self.graph.evaluate(state)

    def _draw(
        self, state: Floats, chosen: Mask, bounds: tuple[Floats, Floats], rng: np.random.Generator
    ) -> Floats:
        """Fill the chosen cells, and return the point about which each continuous one was drawn."""
        middle = np.full(len(state), np.nan)
        for plate in self.graph.rows_holding(chosen):
            if plate.law:
                values, middle[plate.target] = self._scatter(plate, state, bounds, rng)
            else:
                values = _constrained_array(plate, state, rng)
            state[plate.target] = np.where(chosen[plate.target], values, state[plate.target])
        return np.where(chosen, middle, np.nan)

    def _scatter(
        self, plate: Plate, state: Floats, bounds: tuple[Floats, Floats], rng: np.random.Generator
    ) -> tuple[Floats, Any]:
        """Values spread over the part of each cell's range nearest its centre."""
        cells, (least, most) = plate.target, plate.support_at(state)
        centre, spread = _centre_and_spread(plate, state, least, most)
        from_data = ~np.isnan(self.centre[cells])
        centre = np.where(from_data, self.centre[cells], centre)
        spread = np.where(from_data, self.spread[cells], spread)
        low = np.maximum(least, np.nextafter(bounds[0][cells], np.inf))
        high = np.minimum(most, bounds[1][cells])
        # Where the two ranges do not meet, the data's limits hold and the parameters must give way.
        apart = low >= high + plate.known_law.discrete
        fixed = np.nextafter(self.bounds[0][cells], np.inf), self.bounds[1][cells]
        limited = np.isfinite(self.bounds[0][cells]) | np.isfinite(self.bounds[1][cells])
        low = np.where(apart, np.where(limited, fixed[0], least), low)
        high = np.where(apart, np.where(limited, fixed[1], most), high)
        anchor = np.clip(centre, low, high)
        reach = np.maximum(spread, np.abs(anchor) * 1e-9)
        first, last = np.maximum(low, anchor - reach), np.minimum(high, anchor + reach)
        values = first + (last - first) * rng.uniform(0.1, 0.9, cells.shape)
        if plate.known_law.discrete:
            return np.clip(np.round(values), np.ceil(low), np.floor(high)), np.nan
        return values, (first + last) / 2

    def _where_the_data_lie(self) -> tuple[Floats, Floats]:
        """A centre and a spread for censored cells, from the measured values and the limits."""
        graph, (lower, upper) = self.graph, self.bounds
        centre, spread = np.full((2, len(graph.values)), np.nan)
        # The limit nearer zero, as the other is often a huge number that stands for infinity.
        nearer = np.where(np.abs(lower) < np.abs(upper), lower, upper)
        for name in graph.names(self.latent):
            cells = graph.cells[name].ravel()
            marks = np.where(graph.fixed[cells], graph.values[cells], nearer[cells])
            marks = marks[np.isfinite(marks)]
            if len(marks) and (marks != marks[0]).any():
                middle, censored = np.median(marks), cells[self.latent[cells]]
                centre[censored] = middle
                spread[censored] = np.median(np.abs(marks[marks != middle] - middle))
        return centre, spread


def _limit_scatter(graph: Graph, state: Floats, middle: Floats) -> None:
    """Draw each variable towards `middle` until it changes its children's fit only moderately.

    So one with great leverage, such as the slope of an uncentred age, is scattered less. A chain
    that starts far along the ridge between an intercept and a slope takes longer to come back than
    any warm-up lasts. Cells whose `middle` is NaN stay where they are.
    """
    movable = np.isfinite(middle)
    scatter = state - middle
    state[movable] = middle[movable]
    graph.evaluate(state)
    for name in graph.names(movable):
        cells = graph.cells[name][movable[graph.cells[name]]]
        children = graph.children(graph.marking(cells)) & graph.informative
        plates = [plate for plate in graph.holding(children) if plate.law]
        before = _misfit(state, plates)
        counted = children & np.isfinite(before)
        for share in _SHARES:
            state[cells] = middle[cells] + share * scatter[cells]
            graph.evaluate(state)
            if np.abs(_misfit(state, plates) - before)[counted].sum() <= counted.sum():
                break


def _misfit(state: Floats, plates: list[Plate]) -> Floats:
    """Log densities, on a scale where 1 is a moderate change however poor the fit already is."""
    misfit = np.full(len(state), np.nan)
    for plate in plates:
        density = plate.known_law.log_density(state[plate.target], *plate.values(state))
        misfit[plate.target] = np.arcsinh(density)
    return misfit


def _is_followed(factors: Factors) -> bool:
    """Whether the search sees every way in which JAGS could refuse a start."""
    graph, coded = factors.graph, {each.plate for each in factors.intervals}
    others = (plate for plate in graph.random if not plate.law and plate not in coded)
    return not (graph.skipped or graph.unknown.any() or any(plate.reads for plate in others))


def given_state(graph: Graph, given: Mapping[str, Floats]) -> tuple[Floats, list[str]]:
    """Each cell's given value or NaN, and the variables left out for their wrong shape.

    Axes of length 1 do not count.
    """
    state, misshapen = np.full(len(graph.values), np.nan), []
    for name in sorted(given.keys() & graph.cells.keys()):
        if (values := given[name].squeeze()).shape == (cells := graph.cells[name].squeeze()).shape:
            state[cells] = values
        else:
            misshapen.append(name)
    return state, misshapen


def _centre_and_spread(plate: Plate, state: Floats, least: Floats, most: Floats) -> tuple[Any, Any]:
    """The mean and standard deviation; under a vague prior, a modest value and 1."""
    centre, spread = (law := plate.known_law).moments(*plate.values(state))
    modest = np.clip(0.0, least + 1, np.maximum(most - 1, least + 1))
    known = np.isfinite(centre) & np.isfinite(spread)
    vague = (spread > _VAGUE) & (np.abs(centre - modest) <= 2 * spread) & (not law.discrete)
    modest = np.where(np.isinf(least) & np.isinf(most) & np.isfinite(centre), centre, modest)
    return np.where(known & ~vague, centre, modest), np.where(known & ~vague, spread, 1.0)


def _constrained_array(plate: Plate, state: Floats, rng: np.random.Generator) -> Floats:
    """Probabilities that sum to 1, or a positive definite matrix."""
    shape = plate.target.shape
    weights = np.exp(rng.uniform(-1, 1, shape))
    if plate.relation.distribution == "ddirch" and len(shape) == 2:
        if plate.arguments[0].shape == shape[1:]:
            weights *= plate.values(state)[0] != 0  # structural zeros
        return weights / weights.sum(axis=1, keepdims=True)
    if len(shape) == 3:
        return weights * np.eye(*shape[1:])
    return np.full(shape, np.nan)
