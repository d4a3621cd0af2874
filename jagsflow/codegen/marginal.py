"""The marginal form: censored rows enter by their probability, and nothing is imputed."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from jagsflow.bugs.builder import Builder, remark
from jagsflow.bugs.program import Start, State
from jagsflow.codegen import blocking
from jagsflow.codegen.group_effects import write_group_effects
from jagsflow.codegen.hidden_values import HiddenWriter
from jagsflow.codegen.likelihood import JointWriter, ResponseWriter
from jagsflow.codegen.nodes import linear
from jagsflow.codegen.pooling import Batching, arrange_joint, arrange_response
from jagsflow.codegen.serial import SerialWriter
from jagsflow.codegen.whitening import ModeData, write_unwhitened, write_whitening
from jagsflow.core import limits
from jagsflow.core.arrays import Floats
from jagsflow.families.base import Values
from jagsflow.laplace.mode import NO_EFFECTS
from jagsflow.laplace.modes import Modes
from jagsflow.model.priors import StatedPrior, number
from jagsflow.tuning.exploration import MOST_EXPLORED
from jagsflow.tuning.mixture import MixtureProposals
from jagsflow.tuning.proposals import RANGE, Proposals

_TYPICAL_POINTS = 32  # of a mixture, at which JAGS must be able to compute every row
# What keeps the cost positive: for the priors, and for each value and effect in any units.
_CEILING, _CEILING_A_VALUE = 1e6, 500
# In rows: any evaluation's small nodes, a block of levels', and an effect's or a hidden value's.
_FIXED_WORK, _BLOCK_WORK, _UNKNOWN_WORK = 50, 10, 4
_SERIAL_WORK = 4  # of a row with serial correlation, in plain ones


@dataclass(frozen=True, eq=False)
class MarginalForm:
    """About one mode, z has the `proposals`.

    Otherwise theta has the `mixture`, and they are only those of any rotated effects.
    """

    modes: Modes
    proposals: Proposals | None
    levels: list[blocking.LevelBlocks]
    mixture: MixtureProposals | None = None
    batches: blocking.Batches | None = None

    @classmethod
    def of(cls, modes: Modes, pilot: Floats | None = None, mixed: bool = False) -> Self:
        """About the first mode, if that covers all the mass that was found.

        `pilot` holds draws of theta, in the modes' coordinates, to shape the proposals by. If one
        shape has already failed, they are `mixed` even where it seems to cover that mass.
        """
        mode, found = modes.each[0], modes.exploration
        if found and not found.settled and len(mode.centre) > MOST_EXPLORED:
            found = None  # such a mixture would be slow and still miss; the regions will tell
        if not found or (mode.density.is_exact and not mixed):
            proposals, levels = blocking.choose_blocks(modes, pilot)
            if not found or modes.are_covered_by(proposals):
                batches = blocking.choose_batches(mode, proposals, levels)
                return cls(modes, proposals, levels, None, batches)
        blocks = np.ones(mode.size - len(mode.centre), dtype=int)
        rotated = Proposals.symmetric(blocks, blocking.TAIL_BETWEEN_MODES) if len(blocks) else None
        levels, mixture = blocking.mixture_blocks(modes), MixtureProposals.covering(found.mixture)
        return cls(modes, rotated, levels, mixture, blocking.choose_batches(mode, None, levels))

    @property
    def work(self) -> float:
        """Of an iteration. An update takes about two tries, unless one simple shape serves all."""
        density, mixture = self.modes.each[0].density, self.mixture
        blocks = sum(len(each.starts) for each in self.levels if each.proposals)
        updates = sum(len(each.sizes) for each in (mixture, self.proposals) if each)
        updates += bool(blocks) + bool(self.batches and not self.batches.with_z)
        rows = len(density.rows)
        if seen := density.rows.seen:  # an interval takes two probabilities, and a window more
            rows += len(seen.kinds.get("interval", ())) + rows * bool(seen.window)
        rows *= _SERIAL_WORK if density.series else 1
        work = _FIXED_WORK + rows * density.model.family.marginal.work + _BLOCK_WORK * blocks
        work += _UNKNOWN_WORK * (density.edges[-1] + density.rows.count @ density.rows.is_hidden)
        work += len(mixture) * mixture.size / 4 if mixture else 0
        return work * (2 * updates if updates > 1 or mixture else 1)

    def write(self) -> tuple[Builder, Start]:
        bugs, first = Builder(), self.modes.each[0]
        density, model = first.density, first.density.model
        follows_nearest = self.mixture and not density.is_exact
        given = ModeData(bugs, self.modes.each if follows_nearest else [first])
        bugs.section(f"{model.family.name.capitalize()} model, written for speed.")
        bugs.add("e <- exp(1)")
        gains = self._write_parameters(given)
        costs = write_group_effects(given, self.levels) if self.levels else []
        of_rows, latent_rows = self._write_rows(given)
        gains += write_priors(bugs, model.stated)

        bugs.section(
            "A Poisson zero has log-probability -cost. The ceiling keeps the cost positive."
        )
        values = len(density.basis.equations) * model.weights.sum() + density.edges[-1]
        ceiling = bugs.given("ceiling", _CEILING + _CEILING_A_VALUE * values)
        cost = " - ".join([" + ".join([ceiling, *costs, *of_rows]), *gains])
        bugs.add(f"{bugs.given('zero', 0)} ~ dpois({cost})")
        limits.check_constants(sum(np.size(value) for value in bugs.data.values()))
        return bugs, partial(self._start, latent_rows)

    def _write_rows(self, given: ModeData) -> tuple[list[str], int]:
        """Return the costs that no batch pays for itself, and the number of latent values."""
        mode, batches = given.modes[0], self.batches
        hidden = HiddenWriter(given, mode.hidden, batches) if mode.hidden and batches else None
        costs = hidden.write() if hidden else []
        shared = given.bugs, mode, "move" if self.mixture else "shift", hidden
        sizes = np.array([each.size for each in self.levels], dtype=int)
        batching = Batching(sizes, batches.of_copy if batches else sizes[:0])
        if joint := mode.density.joint:
            costs += JointWriter(*shared).write(joint, arrange_joint(mode, batching))
        if not (spec := mode.density.spec):
            return costs, 0
        rows = arrange_response(mode, self._typical_values(), batching)
        costs += (response := ResponseWriter(*shared)).write(spec, rows)
        if (series := spec.layout.series) and batches:
            chain = mode.density.chain(mode.centre, mode.central_predictors)
            costs += SerialWriter(response, series, chain, batches).write(rows.every)
        return costs, len(rows.latent.rows) if rows.latent else 0

    def _write_parameters(self, given: ModeData) -> list[str]:
        """Return the terms of the log Jacobian."""
        bugs = given.bugs
        if self.mixture:
            bugs.section("z is proposed from a mixture that covers all of the posterior.")
            self.mixture.write(bugs, "point" if self.proposals else "z")
            if self.proposals:
                self.proposals.write(bugs, "rotated")
                bugs.add("z <- c(point, rotated)")
            write_unwhitened(given)
            return []
        assert self.proposals
        bugs.section(
            "Under the posterior, z is near to independent standard normals. A z_u sets a block",
            "of them at once, and z_zero pays for that change of variable.",
        )
        self.proposals.write(bugs)
        return write_whitening(bugs, given.modes[0])

    def _typical_values(self) -> list[Values]:
        """The family's parameters at each place where the chains will be."""
        density, found = self.modes.each[0].density, self.modes.exploration
        if not (density.is_exact and self.mixture and found):
            return [mode.central_values for mode in self.modes.each]
        places = found.sample.resampled(_TYPICAL_POINTS)
        rows = density.rows
        return [rows.values(density.predictors(theta, NO_EFFECTS, rows)) for theta in places]

    def _start(self, latent_rows: int, chain: int, rng: np.random.Generator) -> State:
        """Chains start at draws of the proposals, with the effects at their conditional means."""
        own = self._points[chain % min(4, len(self._points)) :: 4]  # so that chains differ
        inits: State = {"z_u": own[rng.integers(len(own))]}
        if self.mixture and self.proposals:
            inits = {"point_u": inits["z_u"]} | self.proposals.centre("rotated")
        for k, blocks in enumerate(self.levels, start=1):
            inits |= blocks.proposals.centre(f"z{k}") if blocks.proposals else {}
        if self.batches and not self.batches.with_z:
            inits["u"] = RANGE * rng.random(self.batches.count)
        if latent_rows:
            inits["excess"] = rng.uniform(0.1, 0.9, latent_rows)
        return inits

    @cached_property
    def _points(self) -> Floats:
        if self.mixture:
            return self.mixture.starts(self.modes.log_marginal)
        assert self.proposals
        return self.proposals.starts(self.modes.each[0].are_safe)


def write_priors(bugs: Builder, priors: list[StatedPrior]) -> list[str]:
    """Return the terms of the log prior of theta."""
    bugs.section("Priors, with the Jacobians of their links. The normal ones are taken together.")
    bugs.add(*(f"#{remark(f'{each.name}: {each.prior}')[3:]}" for each in priors))
    terms = []
    if normal := [(each.weights, *each.as_normal) for each in priors if each.as_normal]:
        weights, means, precisions = map(np.array, zip(*normal, strict=True))
        rows = np.column_stack([-means, weights]) * np.sqrt(precisions / 2)[:, None]
        scores = bugs.define("prior_scores", f"{bugs.given('prior_rows', rows)} %*% c(1, theta)")
        terms.append(f"(-inprod({scores}, {scores}))")
    for k, each in enumerate(priors, start=1):
        if not each.as_normal:
            terms.append(bugs.define(f"log_prior{k}", _log_prior(each)))
    return terms


def _log_prior(stated: StatedPrior) -> str:
    prior, link, linked = stated.prior, stated.link, linear(stated.weights, "theta")
    value = link.bugs_inverse.format(linked)
    arguments = ", ".join([value, *map(number, prior.arguments)])
    density = f"logdensity.{prior.distribution[1:]}({arguments})"
    parts = [density, link.bugs_log_slope.format(linked)]
    if prior.lower > link.range[0]:
        parts.append(f"log({value} >= {number(prior.lower)})")
    if prior.upper < link.range[1]:
        parts.append(f"log({value} <= {number(prior.upper)})")
    return " + ".join(filter(None, parts))
