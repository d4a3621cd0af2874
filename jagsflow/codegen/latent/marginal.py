"""The fast form: theta and each batch's censored values move as blocks, and rows are vectors."""

from dataclasses import dataclass

import numpy as np

from jagsflow.bugs.builder import Builder, remark
from jagsflow.bugs.program import State
from jagsflow.codegen.latent.batches import HEADROOM, Blocks, Pieces
from jagsflow.codegen.latent.response import effects_of, write_response
from jagsflow.codegen.marginal import write_priors
from jagsflow.codegen.nodes import (
    Triangle,
    group_stems,
    joint_nodes,
    monitored_nodes,
    predictor_stems,
    write_joint_root,
    write_precision_root,
    write_reported,
)
from jagsflow.core import limits
from jagsflow.core.weights import root_weighted, unit_weights
from jagsflow.laplace.latent.transport import Transport
from jagsflow.tuning.proposals import RANGE, WINDINGS

# Of the fractional parts. A share of exactly 0 would put a value absurdly far out, and hold it.
_HALF_STEP = WINDINGS * 2.0**-53


@dataclass(frozen=True, eq=False)
class LatentStart:
    blocks: Blocks
    batches: int

    def __call__(self, chain: int, rng: np.random.Generator) -> State:
        points = self.blocks.starts
        own = points[chain % min(4, len(points)) :: 4]  # so that chains differ
        inits: State = {"z_u": own[rng.integers(len(own))]}
        for k, each in enumerate(self.blocks.t, start=1):
            inits |= each.centre(f"t{k}")
        return inits | ({"u": RANGE * rng.random(self.batches)} if self.batches else {})


def write_marginal(blocks: Blocks) -> tuple[Builder, LatentStart]:
    bugs, transport, model = Builder(), blocks.transport, blocks.transport.density.model
    bugs.section("Censored variables that are modelled together, written for speed.")
    bugs.add("e <- exp(1)")
    bugs.section(
        "Under the posterior, z is near to independent standard normals. A z_u sets a block",
        "of them at once, and z_zero pays for that change of variable.",
    )
    blocks.z.write(bugs)
    gains = _write_parameters(bugs, transport)
    gains += [
        gain for k in range(len(blocks.t)) for gain in _write_effects(bugs, transport, blocks, k)
    ]
    values = _Values(bugs, transport, blocks.batch)
    gains += [*values.write(), *values.write_density()]
    costs = write_response(bugs, transport, blocks.batch, values.variable) if model.spec else []
    gains += write_priors(bugs, model.stated)
    bugs.section("A Poisson zero has log-probability -cost. The ceiling keeps the cost positive.")
    size = model.bounds.lower.size + len(transport.effects)
    ceilings = [bugs.given("ceiling", 1e6 + HEADROOM * size)]
    # Every batch pays the ceiling. If it grew with the weights, their sum would round coarsely.
    if more := len(model.joint.names) * (model.bounds.weights - 1).sum():
        ceilings.append(bugs.given("ceiling_of_weights", HEADROOM * more))
    cost = " - ".join([" + ".join([*ceilings, *costs]), *gains])
    bugs.add(f"{bugs.given('zero', 0)} ~ dpois({cost})")
    limits.check_constants(sum(np.size(value) for value in bugs.data.values()))
    return bugs, LatentStart(blocks, len(values.batches))


def _write_parameters(bugs: Builder, transport: Transport) -> list[str]:
    """Return the terms of the log Jacobian."""
    model = transport.density.model
    nodes = monitored_nodes(model.spec.layout) if model.spec else joint_nodes(model.joint)
    bugs.section("The parameters, from z.")
    rows = bugs.given("theta_rows", np.column_stack([transport.centre, transport.root]))
    z, gains = "z", []
    if transport.stretch.any():
        logs = bugs.define("log_stretch", f"{bugs.given('stretch', transport.stretch)} %*% z")
        z, gains = f"z * pow(e, {logs})", [f"sum({logs})"]
    bugs.add(f"one_z <- c(1, {z})", f"theta[1:{model.size}] <- {rows} %*% one_z")
    write_reported(bugs, model.reported, nodes)
    return gains


def _write_effects(bugs: Builder, transport: Transport, blocks: Blocks, k: int) -> list[str]:
    """Return the terms of the log density that no block pays for itself."""
    spec, each, name = transport.density.model.spec, transport.groups[k], f"t{k + 1}"
    assert spec
    described = transport.density.model.effects[k]
    stems = [*group_stems(spec.layout)[k], *predictor_stems(spec.layout)[k]]
    levels, terms = each.share.shape
    bugs.section(
        f"Group effects, from {name}. They shrink with their sd as far as the prior matters."
    )
    blocks.t[k].write(bugs, name)
    root = write_precision_root(bugs, described.group, stems, _partials(described.partials))
    gains = [f"{levels} * log({root[a, a]})" for a in range(terms)]
    for a, stem in enumerate(stems):
        rows = bugs.given(f"{stem}_rows", each.rows[:, a])
        own = bugs.given(f"{stem}_own", 1 - each.share[:, a])
        prior = bugs.given(f"{stem}_prior", each.share[:, a] * np.exp(2 * each.log_sds[a]))
        bugs.add(
            f"{stem}_keep <- 1 / ({own} + {prior} * pow(sd_{stem}, -2))",
            f"{stem}_mean[1:{levels}] <- {stem}_keep * ({rows} %*% one_z)",
            f"{stem}_scale[1:{levels}] <- sqrt({stem}_keep)",
        )
        gains.append(f"sum(log({stem}_scale))")
    sizes = blocks.t[k].sizes // terms
    pieces = Pieces(
        bugs, f"group{k + 1}", np.arange(levels), np.repeat(np.arange(len(sizes)), sizes)
    )
    with bugs.loop("b", len(pieces)):
        t = [
            f"{name}[{pieces.column(f'place{a + 1}', pieces.rows * terms + a + 1)}]"
            for a in range(terms)
        ]
        effects = [f"{stem}_effect[{pieces.span}]" for stem in stems]
        for a, stem in enumerate(stems):
            parts = [
                f"{pieces.column(f'root{a + 1}_{b + 1}', each.root[:, a, b])} * {t[b]}"
                for b in range(a + 1)
            ]
            scatter = f"{stem}_scale[{pieces.span}] * ({' + '.join(parts)})"
            bugs.add(f"{effects[a]} <- {stem}_mean[{pieces.span}] + {scatter}")
        pieces.pay(_half_squares(pieces, [_score(root, effects, a) for a in range(terms)]))
    return gains


class _Values:
    """The array x1 holds the first variable's censored values, then those that are data."""

    def __init__(self, bugs: Builder, transport: Transport, batch: np.ndarray) -> None:
        self.bugs, self.transport, self.batch = bugs, transport, batch
        self.model, bounds = transport.density.model, transport.density.model.bounds
        self.batches = np.unique(batch[bounds.hidden.any(axis=0)])
        # Without groups, rows with nothing censored count as the few of their QR decomposition's R.
        apart = bounds.hidden.any(axis=0) | bool(transport.groups)
        self.rows, whole = np.flatnonzero(apart), bounds[~apart]
        pooled = root_weighted(np.hstack([whole.lower.T, whole.given]), whole.weights)
        pooled = np.linalg.qr(pooled, mode="r") if len(pooled) else pooled
        count = len(bounds.lower)
        self.given = np.vstack([bounds.given, pooled[:, count:]])
        self.pooled = len(bounds) + np.arange(len(pooled))
        self.weights = np.append(bounds.weights, unit_weights(len(pooled)))
        self.places = np.zeros((count, len(self.given)), dtype=int)
        for k, hidden in enumerate(bounds.hidden):
            own = np.flatnonzero(hidden)
            own, rest = own[np.argsort(batch[own], kind="stable")], self.rows[~hidden[self.rows]]
            order = np.concatenate([own, rest, self.pooled])
            self.places[k, order] = 1 + np.arange(len(order))
            if len(order) > len(own):
                known = [np.full(len(own), np.nan), bounds.lower[k, rest], pooled[:, k]]
                bugs.given(f"x{k + 1}", np.concatenate(known))

    def value(self, pieces: Pieces, k: int) -> str:
        return f"x{k + 1}[{pieces.column(f'x{k + 1}', self.places[k, pieces.rows])}]"

    def variable(self, pieces: Pieces, k: int) -> str:
        """As the design takes it."""
        value = self.value(pieces, k)
        return f"pow(e, {value})" if self.model.joint.on_logs[k] else value

    def write(self) -> list[str]:
        """Define the censored values. Return the part of their log Jacobian that z alone sets."""
        bugs, hidden = self.bugs, self.model.bounds.hidden
        if not len(self.batches):
            return []
        bugs.section(
            "A u sets a batch of censored values at once, as quantiles inside their bounds."
        )
        with bugs.loop("b", len(self.batches)):
            bugs.add(f"u[b] ~ dunif(0, {RANGE})")
        for k in np.flatnonzero(hidden.any(axis=1)):
            rows = np.flatnonzero(hidden[k])
            pieces = Pieces(bugs, f"hidden{k + 1}", rows, self.batch[rows])
            with bugs.loop("b", len(pieces)):
                self._write_quantiles(pieces, int(k))
        total = bugs.given("log_sd_sums", self.transport.values.log_sds[hidden].sum(axis=0))
        return [f"inprod({total}, one_z)"]

    def _write_quantiles(self, pieces: Pieces, k: int) -> None:
        """Values are measured from one bound, in the direction that makes it an upper one."""
        bugs, transport, rows = self.bugs, self.transport, pieces.rows
        lower, upper = self.model.bounds.lower[k, rows], self.model.bounds.upper[k, rows]
        flipped = (
            transport.values.medians[k, rows] - lower < upper - transport.values.medians[k, rows]
        )
        sign, bound = 1 - 2.0 * flipped, np.where(flipped, lower, upper)
        table = -transport.values.means[k, rows]
        table[:, 0] += bound
        gaps = [pieces.times("gaps", sign[:, None] * table, "one_z")]
        for j, table in enumerate(transport.values.slopes[k, :k][:, rows]):
            if table.any():
                slopes = pieces.times(f"slopes{j + 1}", sign[:, None] * table, "one_z")
                gaps.append(f"({slopes}) * {self.value(pieces, j)}")
        for shift, slopes in enumerate(sign * transport.values.by_shift[k, rows].T):
            assert self.model.spec
            if effects := effects_of(pieces, self.model.spec, shift):
                gaps.append(
                    f"{pieces.column(f'by_shift{shift}', slopes)} * ({' + '.join(effects)})"
                )
        sd = pieces.define(
            "sd", f"pow(e, {pieces.times('log_sds', transport.values.log_sds[k, rows], 'one_z')})"
        )
        top = pieces.define("top", f"({' - '.join(gaps)}) / {sd}")

        rng = np.random.default_rng(k)
        own = bugs.given(f"{pieces.name}_batch", np.searchsorted(self.batches, pieces.batches) + 1)
        # A value that is alone in its batch is not wound, so that the slice can close in on it.
        alone = np.bincount(self.batch, self.model.bounds.hidden.sum(axis=0))[self.batch[rows]] == 1
        windings = np.where(alone, 1, WINDINGS * (1 + rng.random(len(rows))))
        speeds = pieces.column("multiplier", windings / RANGE)
        wound = pieces.define("wound", f"u[{own}[b]] * {speeds}")
        share = pieces.define("share", f"{wound} - trunc({wound}) + {_HALF_STEP:.2g}")
        if np.isfinite(upper - lower).any():
            width = pieces.column("width", np.minimum(upper - lower, 1e100))
            below = pieces.define("below", f"pnorm({top} - {width} / {sd}, 0, 1)")
            mass = pieces.define("mass", f"abs(pnorm({top}, 0, 1) - {below})")
            share = f"{below} + {share} * {mass}"
        else:
            mass = pieces.define("mass", f"pnorm({top}, 0, 1)")
            share = f"{share} * {mass}"
        score = pieces.define("score", f"qnorm({share}, 0, 1)")
        step = f"{pieces.column('sign', sign)} * {sd}" if flipped.any() else sd
        value = f"{pieces.column('bound', bound)} + {step} * ({score} - {top})"
        bugs.add(f"x{k + 1}[{pieces.span}] <- {value}{remark(self.model.joint.names[k])}")
        pieces.pay(f"(-sum(log({mass})) - inprod({score}, {score}) / 2)")

    def write_density(self) -> list[str]:
        """Return the joint normal's constant."""
        bugs, joint, size = self.bugs, self.model.joint, self.model.size
        bugs.section("Their joint normal density, as independent scores.")
        coefficients, _, partials = joint.split(np.arange(size))
        root = write_joint_root(bugs, joint, _partials(partials))
        own = [f"theta[{each[0] + 1}:{each[-1] + 1}]" for each in coefficients]
        means = [bugs.define(f"joint_mean{a + 1}", _score(root, own, a)) for a in range(len(own))]
        batch = np.append(self.batch[self.rows], np.full(len(self.pooled), -1))
        pieces = Pieces(bugs, "joint", np.append(self.rows, self.pooled), batch)
        with bugs.loop("b", len(pieces)):
            values = [self.value(pieces, k) for k in range(len(own))]
            for k, value in enumerate(values):
                if (spec := self.model.spec) and (effects := effects_of(pieces, spec, k + 1)):
                    values[k] = pieces.define(f"own{k + 1}", " - ".join([value, *effects]))
            given = [pieces.times("given", self.given[pieces.rows], mean) for mean in means]
            scores = [f"{_score(root, values, a)} - {given[a]}" for a in range(len(own))]
            pieces.pay(_half_squares(pieces, scores, pieces.weights(self.weights)))
        return [f"{self.model.bounds.weights.sum()} * log({root[a, a]})" for a in range(len(own))]


def _partials(places: np.ndarray) -> list[str]:
    return [f"tanh(theta[{place + 1}])" for place in places]


def _score(root: Triangle, values: list[str], row: int) -> str:
    return " + ".join(f"{root[row, b]} * {values[b]}" for b in range(row + 1) if (row, b) in root)


def _half_squares(pieces: Pieces, scores: list[str], weights: str | None = None) -> str:
    nodes = [pieces.define(f"score{a}", score) for a, score in enumerate(scores, start=1)]
    factor = f"{weights} * " if weights else ""
    return f"({' + '.join(f'inprod({factor}{node}, {node})' for node in nodes)}) / 2"
