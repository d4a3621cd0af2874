"""Each form's log density in JAGS beside a `formula_density.Model`'s, in the bulk and the tails.

This alone knows how the forms are written, and only by the names of their unknowns.
"""

import re
from dataclasses import replace

import numpy as np
from formula_density import COUNTS
from jags_density import log_density, log_jacobians, values_at
from scipy import optimize, special, stats

from jagsflow.tuning.proposals import RANGE

POINTS = 6  # half in the bulk
STEP = 1e-4


def marginal(program, model, rng):
    """JAGS's log densities and the model's, as densities of the shares' normal scores."""
    start = program.inits(1, 1)[0]
    program, sizes = _unwound(program, start)
    hidden = {name: f"x{[*model.censored].index(name) + 1}" for name in model.hidden}
    is_hidden = np.repeat([name.startswith("hidden") for name in sizes], [*sizes.values()])
    edges = np.cumsum([*sizes.values()])[:-1]

    def unknowns(scores):
        shares = dict(zip(sizes, np.split(special.ndtr(scores), edges), strict=True))
        return shares | {name: start[name] for name in start.keys() & {"excess"}}

    def named(points):
        ends = np.outer([-6, 6], is_hidden)
        values = values_at(program, [*map(unknowns, [*ends, *points])], hidden.values())
        for name, node in hidden.items():
            values[name] = _in_row_order(values.pop(node), *model.censored[name])
        return {name: cells[len(ends) :] for name, cells in values.items()}

    points = rng.normal(size=(POINTS, len(is_hidden)))
    for point in points[POINTS // 2 :]:
        point[rng.integers(len(point))] = rng.choice([-1, 1]) * rng.uniform(3.3, 4.3)
    theirs = [_without_excess(program, unknowns(point)) for point in points]
    free, ours = np.ones(len(is_hidden), dtype=bool), model.log_density(named(points))
    for name in (name.removesuffix("_cuts") for name in program.data if name.endswith("_cuts")):
        free[np.append(0, edges)[[*sizes].index(f"{name}_score_multiplier_share")]] = False
        ours += _log_component_share(program, name, [*map(unknowns, points)])
    ours += log_jacobians(lambda rows: model.coordinates(named(rows)), points, free, STEP)
    return theirs + stats.norm.logpdf(points[:, free]).sum(axis=1), ours


def _log_component_share(program, name, points):
    """A mixture's first share picks a component, which has only its part of a point's density."""
    distances, picked = f"{name}_distance", f"{name}_component"
    values = values_at(program, points, [distances, picked])
    power = float(re.search(rf"/ {distances}, ([\d.]+)\)", program.code)[1])
    chances = np.diff(special.ndtr(program.data[f"{name}_cuts"]), prepend=0, append=1)
    parts = special.log_softmax(-power * np.log(values[distances]), axis=1) - np.log(chances)
    return np.take_along_axis(parts, values[picked].astype(int) - 1, axis=1)[:, 0]


def _unwound(program, start):
    """The program with a free share in (0, 1) for each coordinate of a block, and their numbers.

    A block's u winds through the unit cube as the fractional parts of u * multiplier + phase, and
    the chain samples the density on that cube. With u held, the multipliers reach all of it.
    """
    code, data, sizes = program.code.rstrip().removesuffix("}"), dict(program.data), {}
    # JAGS would merge constant nodes that differ by under 4e-15, as small probabilities do.
    code += "idle ~ dunif(0, 1)\n"
    for name, value in start.items():
        if re.search(rf"\b{name}(\[\w+\])? ~ dunif\(0, {RANGE}\)", code):
            data[name] = np.full(np.shape(value), RANGE / 2)
    for name, value in program.data.items():
        if name.endswith("phase"):
            data[name] = 0 * value
        elif name.endswith("multiplier"):
            passes, share = data.pop(name) * RANGE, f"{name}_share"
            assert ((passes == 1) | (passes > 1e8)).all(), "a part of a pass would count"
            sizes[share] = len(value)
            code += f"for (k in 1:{len(value)}) {{ {share}[k] ~ dunif(0, 1) }}\n"
            code += f"{name} <- {share} * {2 / RANGE} * step(idle)\n"
    return replace(program, code=code + "}", data=data), sizes


def _in_row_order(cells, lower, upper):
    """Hidden values come first, each known by the bounds that it reaches at two extreme points."""
    rows = np.flatnonzero(lower < upper)
    bounds, reached = np.array([lower, upper])[:, rows, None], np.sort(cells[:2, : len(rows)], 0)
    gaps = np.where(np.isinf(bounds), 0, abs(bounds - reached[:, None])).sum(axis=0)
    places = optimize.linear_sum_assignment(gaps)[1]
    assert gaps[range(len(rows)), places].max() < 1e-4, "hidden values must fill their bounds"
    values = np.tile(lower, (len(cells), 1))
    values[:, rows] = cells[:, places]
    return values


def _without_excess(program, unknowns):
    """Rows that keep a latent `excess` are independent, so each is integrated out alone."""
    found = here = log_density(program, unknowns)
    s = np.arange(-3, 7, 0.25)
    t = np.exp(s - np.exp(-s))  # a double-exponential rule
    for row, room in enumerate(program.data.get("latent_room", []) if here > -np.inf else []):
        moved = np.tile(unknowns["excess"], (len(s), 1))
        moved[:, row] = -room * np.expm1(-t / room)
        heights = [log_density(program, unknowns | {"excess": each}) for each in moved]
        found += special.logsumexp(heights - t / room, b=t * (1 + np.exp(-s))) - here
    return found


def dinterval(program, model, rng):
    """JAGS's log densities and the model's, of the parameters and the censored cells' values."""
    starts, hidden = program.inits(POINTS, 1), {name: f"x_{name}" for name in model.hidden}
    names = [name for name in starts[0] if name not in ("x", "present", "high", *hidden.values())]
    for start in starts[POINTS // 2 :]:
        for name in names:
            factor = rng.lognormal(0, 0.5, np.shape(start[name]))
            is_bounded = "cor" in name or "share" in name
            start[name] = start[name] * (np.minimum(factor, 1 / factor) if is_bounded else factor)
    for start in starts[1:] * ("present" in starts[0]):
        start["present"] *= rng.integers(2, size=len(model.table))

    for start in starts[1:] * ("high" in starts[0]):
        start["high"] = np.where(
            rng.random(len(model.table)) < 0.1, 1 - start["high"], start["high"]
        )

    on_logs = "the log of each value" in program.code
    bounds = {node: (*model.censored[name], False) for name, node in hidden.items()}
    if has_values := "x" in program.data:
        bounds["x"] = *(np.log if on_logs else np.array)(model.bounds), model.family in COUNTS
    probes = [
        starts[0] | {node: cells}
        for node in bounds.keys() & starts[0].keys()
        for cells in _about_bounds(starts[0][node], *bounds[node])
    ]
    points = [*starts, *probes]
    theirs = np.array([log_density(program, point) for point in points])

    def cells(node):
        return np.array([np.fmax(program.data[node], each.get(node, np.nan)) for each in points])

    values = values_at(program, points) | {name: cells(node) for name, node in hidden.items()}
    ours, y = _log_jacobians(program, model, starts, names), None
    ours = np.append(ours, [ours[0]] * len(probes))
    if has_values:
        y = cells("x")
    if on_logs:
        ours += y.sum(axis=1)
        y = np.where(np.isnan(program.data["x"]), np.exp(y), model.bounds[1])  # without rounding
    present = cells("present") if "present" in program.data else True
    high = np.array([each.get("high", [0]) for each in points])
    return theirs, ours + model.log_density(values, y, present, high)


def _about_bounds(cells, lower, upper, discrete):
    """Every hidden value just within one side's bounds, then a few in turn just past them."""
    within, past = (0, 1) if discrete else (1e-6, 1e-6)
    for bound, other, outwards in [(lower, upper, -1), (upper, lower, 1)]:
        movable = ~np.isnan(cells) & np.isfinite(bound)
        yield np.where(movable, bound - outwards * within, cells)
        for kind in np.isinf(other), np.isfinite(other):
            for row in np.flatnonzero(movable & kind)[:1]:
                yield np.where(np.arange(len(cells)) == row, bound + outwards * past, cells)


def _log_jacobians(program, model, starts, names):
    """From the nodes that have priors to the model's coordinates."""
    points = np.array([np.hstack([start[name] for name in names]) for start in starts])
    free, edges = ~np.isnan(points[0]), np.cumsum([np.size(starts[0][n]) for n in names])[:-1]

    def coordinates_at(rows):
        moved = [dict(zip(names, np.split(row, edges), strict=True)) for row in rows]
        return model.coordinates(values_at(program, moved))

    return log_jacobians(coordinates_at, points, free, STEP * abs(points))
