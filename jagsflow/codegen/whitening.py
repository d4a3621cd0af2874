"""The coordinates that the marginal form samples, and the parameters they stand for.

Each `z` is close to an independent standard normal under the posterior, and is set by a `dial`
close to uniform. A dial's range is far narrower than the first step of JAGS's slice sampler, which
therefore proposes from all of it and nearly always accepts: about one likelihood for each update,
in place of six. This is quantile slice sampling (Heiner et al. 2024, arXiv:2407.12608).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jagsflow.bugs.builder import Builder
from jagsflow.codegen.source import group_stems
from jagsflow.core.arrays import Floats
from jagsflow.families.catalogue import Parameter
from jagsflow.laplace.approximation import Sketch
from jagsflow.model.specification import Specification

_REACH = 0.001
_STRETCH = 1.3  # fits q / (1 - q^2)^(1/4) to the normal quantiles, leaving tails like a t's


@dataclass(frozen=True, eq=False)
class Dials:
    """In order: the coefficients, the spread, each group term's sd, the drifts, the effects."""

    spec: Specification
    sketch: Sketch

    def write(self, bugs: Builder) -> list[str]:
        """Define every parameter, and return the terms of the log Jacobian."""
        bugs.section(
            "JAGS turns dials, each nearly uniform and independent under the posterior.",
            "z is the dial on a normal scale, and dial_zero pays for that change of variable.",
        )
        size = self._first_effect + len(self.sketch.peak.effects)
        with bugs.loop("k", bugs.given("dials", size)):
            bugs.add(
                f"dial[k] ~ dunif(-{_REACH}, {_REACH})",
                f"slack[k] <- 1 - pow(dial[k] / {_REACH}, 2)",
                f"z[k] <- {_STRETCH / _REACH:g} * dial[k] * pow(slack[k], -0.25)",
                f"{bugs.given('dial_zero', np.zeros(size))}[k]"
                " ~ dpois(50 + 1.25 * log(slack[k]) - log(1 + slack[k]))",
            )
        jacobian = self._write_fixed(bugs)
        for term in range(len(self.sketch.groups)):
            jacobian += self._write_group(bugs, term)
        return jacobian

    def start(self, rng: np.random.Generator) -> dict[str, Any]:
        peak, groups = self.sketch.peak, self.sketch.groups
        width, (step, drift, root) = self._width, self._axes
        jump = self.sketch.dispersed(rng)[0] - peak.theta
        ratio = np.exp(jump[width:].sum())
        sds = [g.dispersed_sd(p, rng) for g, p in zip(groups, self.spec.group_priors, strict=True)]
        sd_ratios = np.divide(sds, [group.sd for group in groups])
        scales = np.sqrt(self._shares @ np.append(ratio, sd_ratios) ** 2)
        z = np.concatenate(
            [
                np.linalg.solve(root, jump[:width] - drift * (ratio - 1)) / scales,
                jump[width:] / step,
                np.log(sd_ratios) / [group.log_sd_width for group in groups],
                rng.uniform(-0.2, 0.2, self.sketch.drifts.shape[1] + len(peak.effects)),
            ]
        )
        fourth = (z / _STRETCH) ** 4
        return {
            "dial": _REACH * np.sign(z) * np.sqrt((np.sqrt(fourth * (fourth + 4)) - fourth) / 2)
        }

    @property
    def _width(self) -> int:
        return self.sketch.surface.width

    @property
    def _first_effect(self) -> int:
        return len(self.sketch.peak.theta) + len(self.sketch.groups) + self.sketch.drifts.shape[1]

    @cached_property
    def _axes(self) -> tuple[float, Floats, Floats]:
        """The log spread's sd, the coefficients' regression on it, and the root of what is left."""
        covariance, width = self.sketch.peak.covariance, self._width
        variance = covariance[-1, -1]
        drift = covariance[:width, -1] / variance if self.spec.family.spread else np.zeros(width)
        # Eigenvectors, so that a skewed, poorly known direction gets a dial to itself.
        axes, sizes, _ = np.linalg.svd(
            covariance[:width, :width] - variance * np.outer(drift, drift)
        )
        return np.sqrt(variance), drift, axes * np.sqrt(sizes)

    @cached_property
    def _shares(self) -> Floats:
        """How much of each axis's variance is due to the spread, and to each group term."""
        moves = self.sketch.peak.response[:, : self._width] @ self._axes[2]
        shares = [(moves[g.span] ** 2).sum(axis=0) / g.sd**2 for g in self.sketch.groups]
        own = np.maximum(np.ones(self._width) - sum(shares), 0.01)
        return np.column_stack([own, *shares])

    def _write_scales(self, bugs: Builder) -> tuple[str, list[str]]:
        """Write the spread and the groups' sds. Return the factor they set on the axes' lengths."""
        family, fixed, ratios = self.spec.family, len(self.sketch.peak.theta), []
        if family.spread:
            bugs.add(
                f"log_ratio <- {bugs.given('step', self._axes[0])} * z[{fixed}]",
                "ratio <- exp(log_ratio)",
                f"spread <- {bugs.given('peak_spread', self.sketch.spread)} * ratio",
                f"{family.spread.name} <- {_from_spread(family.spread)}",
            )
        for n, stem in enumerate(group_stems(self.spec), start=1):
            group = self.sketch.groups[n - 1]
            step, peak = bugs.given(f"step{n}", group.log_sd_width), f"peak_sd{n}"
            bugs.add(
                f"ratio{n} <- exp({step} * z[{fixed + n}])",
                f"sd_{stem} <- {bugs.given(peak, group.sd)} * ratio{n}",
            )
            ratios.append(f"ratio{n}")
        if not ratios:
            return (" * ratio", [f"{self._width} * log_ratio"]) if family.spread else ("", [])
        squares = f"pow(c({'ratio' if family.spread else 1}, {', '.join(ratios)}), 2)"
        bugs.add(f"stretch <- sqrt({bugs.given('shares', self._shares)} %*% {squares})")
        return " * stretch", ["sum(log(stretch))"]

    def _write_fixed(self, bugs: Builder) -> list[str]:
        family, basis, width = self.spec.family, self.sketch.rows.basis, self._width
        _, drift, root = self._axes
        bugs.section("The parameters, as moves from the peak of the posterior.")
        factor, jacobian = self._write_scales(bugs)
        bugs.given("root", root)
        move = f"root * z[1]{factor}" if width == 1 else f"root %*% (z[1:{width}]{factor})"
        if family.spread:
            move += f" + {bugs.given('drift', drift)} * (ratio - 1)"
        bugs.add(f"shift <- {move}")
        bugs.given("peak", basis @ self.sketch.peak.theta[:width])
        if self.spec.design.has_predictors:
            turn = f"{bugs.given('basis', basis)} {'*' if width == 1 else '%*%'} shift"
            bugs.add(f"beta[1:{width}] <- peak + {turn}")
        else:
            location = family.location
            value = "peak + shift" if location.on_eta > 0 else "-peak - shift"
            value = f"exp({value})" if location.positive else value
            factor = f" * {_from_spread(location)}" if location.on_spread else ""
            bugs.add(f"{location.name} <- {value}{factor}")
        return jacobian

    def _write_group(self, bugs: Builder, term: int) -> list[str]:
        """Each effect is measured from its conditional mean, in conditional sds."""
        stems, group, n = group_stems(self.spec), self.sketch.groups[term], term + 1
        stem, fixed, levels = stems[term], len(self.sketch.peak.theta), len(group.information)
        ratio = "ratio" if self.spec.family.spread else "1"
        drifts = range(fixed + len(stems) + 1, self._first_effect + 1)
        moves = ["1", "shift", *["log_ratio"] * (fixed - self._width), *(f"z[{k}]" for k in drifts)]
        bugs.section(f"Group effects: {stem}")
        if term == 0:
            bugs.add(f"moves <- c({', '.join(moves)})")
        bugs.add(
            f"weight{n} <- {bugs.given(f'information{n}', group.information)}"
            f" + pow({ratio} / sd_{stem}, 2)",
            f"centre{n} <- ({bugs.given(f'pull{n}', self._pull(term))} %*% moves) / weight{n}",
            f"width{n} <- {ratio} / sqrt(weight{n})",
        )
        parts = [f"centre{n}[j]", f"width{n}[j] * z[{self._first_effect + group.span.start} + j]"]
        for link in group.links:
            pair = f"{n}_{link.term + 1}"
            tie = bugs.given(f"tie{pair}", link.weight * (group.information + group.sd**-2))
            parent = f"{stems[link.term]}_effect[{bugs.given(f'within{pair}', link.level + 1)}[j]]"
            parts.append(f"{tie}[j] / weight{n}[j] * {parent}")
        with bugs.loop("j", levels):
            bugs.add(
                f"{stem}_effect[j] <- {' + '.join(parts)}",
                f"{bugs.given(f'origin{n}', np.zeros(levels))}[j]"
                f" ~ dnorm({stem}_effect[j], pow(sd_{stem}, -2))  # the effect's prior",
            )
        # A drift only re-expresses the effects, so any proper density will do for it.
        spare = [f"logdensity.norm(z[{k}], 0, 1)" for k in drifts if term == 0]
        return [f"sum(log(width{n}))", *spare]

    def _pull(self, term: int) -> Floats:
        """Times `moves`, an effect's conditional mean times its precision."""
        peak, groups = self.sketch.peak, self.sketch.groups
        group = groups[term]
        means = np.column_stack([peak.effects, peak.response, self.sketch.drifts])
        own = means[group.span].copy()
        for link in group.links:
            own -= link.weight[:, None] * means[groups[link.term].span][link.level]
        pull = own * (group.information + group.sd**-2)[:, None]
        if self.spec.family.spread:  # the weight already shrinks the effect as the spread grows
            pull[:, self._width + 1] += 2 * peak.effects[group.span] * group.sd**-2
        return pull


def _from_spread(parameter: Parameter) -> str:
    return "spread" if parameter.on_spread == 1 else f"pow(spread, {parameter.on_spread:g})"
