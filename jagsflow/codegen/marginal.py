"""The marginal form: censored rows enter by their probability, and nothing is imputed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jagsflow.bugs.builder import Builder, remark
from jagsflow.codegen.pooling import Block, Latent, arrange
from jagsflow.codegen.source import group_stems
from jagsflow.codegen.whitening import Dials
from jagsflow.core import limits
from jagsflow.laplace.approximation import Sketch
from jagsflow.laplace.rows import Rows
from jagsflow.model.parameters import CENTRED_INTERCEPT
from jagsflow.model.priors import Prior, number
from jagsflow.model.specification import Specification

_HEADINGS = {
    "exact": "Measured rows",
    "between": "What the measured rows say about each group",
    "left": "Rows below a limit",
    "right": "Rows above a limit",
    "interval": "Rows between two limits",
}


@dataclass(frozen=True, eq=False)
class _Start:
    dials: Dials
    latent_rows: int

    def __call__(self, chain: int, rng: np.random.Generator) -> dict[str, Any]:
        excess = {"excess": rng.uniform(0.1, 0.9, self.latent_rows)} if self.latent_rows else {}
        return self.dials.start(rng) | excess


def write_marginal(spec: Specification, sketch: Sketch) -> tuple[Builder, _Start]:
    bugs, dials, arranged = Builder(), Dials(spec, sketch), arrange(sketch)
    costs = spec.family.residual.costs
    bugs.section(f"{spec.family.name.capitalize()} model, written for speed.")
    gains = dials.write(bugs)

    bugs.section("Each table of rows, times to_residual, gives residuals. Equal rows are merged.")
    bugs.add(f"to_residual <- c(1, shift){_scaling(spec)}")
    if "pow(e," in costs.exact:
        bugs.add("e <- exp(1)")
    totals = [total for block in arranged.blocks for total in _write_block(bugs, spec, block)]
    if arranged.latent:
        _write_latent(bugs, spec, arranged.latent)
    if costs.normaliser and arranged.densities:
        totals.append(f"{bugs.given('densities', arranged.densities)} * {costs.normaliser}")
        if "gap" in costs.normaliser:
            bugs.given("gap", arranged.gap)

    priors = _write_priors(bugs, spec)
    bugs.section("A Poisson zero has log-probability -cost. The ceiling keeps the cost positive.")
    bugs.given("ceiling", 1e6 + 300 * (len(spec.response) + len(sketch.peak.effects)))
    cost = " - ".join([" + ".join(["ceiling", *totals]), priors, *gains])
    bugs.add(f"{bugs.given('zero', 0)} ~ dpois({cost})")
    limits.check_constants(sum(np.size(value) for value in bugs.data.values()))
    return bugs, _Start(dials, len(arranged.latent.rows) if arranged.latent else 0)


def _scaling(spec: Specification) -> str:
    return " / spread" if spec.family.residual.costs.scaled else ""


def _write_block(bugs: Builder, spec: Specification, block: Block) -> list[str]:
    """Write the rows' cost. Return its node, unless each batch pays its own."""
    name, rows = block.name, block.rows
    pooled = block.kind == "exact" and spec.family.residual.costs.pooling
    bugs.section(_HEADINGS[name] + (", as sufficient statistics" if pooled else ""))
    table = bugs.given(f"{name}_rows", np.column_stack([block.bound, -rows.x]))
    bugs.add(f"{name}_t <- {table} %*% to_residual")
    if len(block.firsts) == 1 and not rows.codes.shape[1]:
        bugs.add(f"{name}_cost <- {_cost(bugs, spec, block, f'{name}_t', '')}")
        return [f"{name}_cost"]

    # A node for each batch, so that a change in one effect recomputes that group's rows alone.
    bugs.given(f"{name}_from", block.firsts + 1)
    bugs.given(f"{name}_to", np.append(block.firsts[1:], len(rows)))
    span = f"[{name}_from[j]:{name}_to[j]]"
    residual, zero = f"{name}_t{span}", bugs.given(f"{name}_zero", np.zeros(len(block.firsts)))
    with bugs.loop("j", len(block.firsts)):
        if rows.codes.shape[1]:
            effects = _effects(bugs, spec, name, rows, rows.codes[block.firsts], span)
            bugs.add(f"{name}_r{span} <- {residual} - {effects}")
            residual = f"{name}_r{span}"
        bugs.add(f"{zero}[j] ~ dpois({_cost(bugs, spec, block, residual, span)})")
    return []


def _cost(bugs: Builder, spec: Specification, block: Block, residual: str, span: str) -> str:
    rows, upper = block.rows, ""
    if block.kind == "interval":
        width = bugs.given("interval_width", rows.upper - rows.lower)
        upper = f"({residual} + {width}{span}{_scaling(spec)})"
    each = getattr(spec.family.residual.costs, block.kind).format(t=residual, upper=upper)
    if (rows.count > 1).any():
        return f"inprod({bugs.given(f'{block.name}_count', rows.count)}{span}, {each})"
    if each.startswith("-log("):  # one logarithm for the whole batch
        return f"-log(prod{each.removeprefix('-log')})"
    return f"sum({each})"


def _effects(
    bugs: Builder, spec: Specification, name: str, rows: Rows, codes: np.ndarray, span: str
) -> str:
    parts = []
    for k, (stem, slope) in enumerate(zip(group_stems(spec), rows.slopes.T, strict=True)):
        level = bugs.given(f"{name}_level{k + 1}", codes[:, k] + 1)
        part = f"{stem}_effect[{level}[j]]{_scaling(spec)}"
        if (slope != 1).any():
            part += f" * {bugs.given(f'{name}_slope{k + 1}', slope)}{span}"
        parts.append(part)
    return " - ".join(parts)


def _write_latent(bugs: Builder, spec: Specification, latent: Latent) -> None:
    rows = latent.rows
    bugs.section("Rows whose probability JAGS cannot compute keep a latent value.")
    table = bugs.given("latent_rows", np.column_stack([latent.bound, -rows.x]))
    bugs.add(f"latent_t <- {table} %*% to_residual")
    residual = f"latent_t[j] + {bugs.given('latent_step', latent.step)}[j] * excess[j]"
    effects = _effects(bugs, spec, "latent", rows, rows.codes, "[j]")
    with bugs.loop("j", len(rows)):
        bugs.add(
            f"excess[j] ~ dunif(0, {bugs.given('latent_room', latent.room)}[j])",
            f"latent_r[j] <- {' - '.join(filter(None, [residual + _scaling(spec), effects]))}",
            f"{bugs.given('latent_zero', np.zeros(len(rows)))}[j]"
            f" ~ dpois({spec.family.residual.costs.exact.format(t='latent_r[j]')})",
        )


def _write_priors(bugs: Builder, spec: Specification) -> str:
    bugs.section("Priors. A positive parameter moves on the log scale, which adds its log.")
    terms, lines = spec.design.terms if spec.design.has_predictors else [], []
    for k, unknown in enumerate(spec.unknowns):
        node = f"beta[{k + 1}]" if k < len(terms) else unknown.name
        if unknown.name == CENTRED_INTERCEPT:
            node = f"inprod({bugs.given('means', spec.design.matrices.x.mean(axis=0))}, beta)"
        comment = remark(unknown.name) if k < len(terms) else ""
        lines.append(_log_density(node, unknown.prior, unknown.positive) + comment)
    for stem, prior in zip(group_stems(spec), spec.group_priors, strict=True):
        lines.append(_log_density(f"sd_{stem}", prior, positive=True))
    bugs.add(*(f"log_prior[{k}] <- {line}" for k, line in enumerate(lines, start=1)))
    return "sum(log_prior)"


def _log_density(node: str, prior: Prior, positive: bool) -> str:
    arguments = ", ".join([node, *map(number, prior.arguments)])
    parts = [f"logdensity.{prior.distribution[1:]}({arguments})", *[f"log({node})"] * positive]
    if prior.lower > (0 if positive else -np.inf):
        parts.append(f"log({node} >= {number(prior.lower)})")
    if prior.upper < np.inf:
        parts.append(f"log({node} <= {number(prior.upper)})")
    return " + ".join(parts)
