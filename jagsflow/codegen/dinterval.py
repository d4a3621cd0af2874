"""The dinterval form: the model a JAGS user would write by hand."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jagsflow.bugs.builder import Builder, remark
from jagsflow.codegen.source import group_stems
from jagsflow.core import limits
from jagsflow.core.errors import ModelError
from jagsflow.data.censored import Censored
from jagsflow.data.dinterval import Dinterval
from jagsflow.laplace.approximation import Sketch
from jagsflow.model.parameters import CENTRED_INTERCEPT
from jagsflow.model.specification import Specification

_FAR_TAIL = np.log(1e-6)


@dataclass(frozen=True, eq=False)
class _Start:
    spec: Specification
    sketch: Sketch
    censored: Dinterval

    def __call__(self, chain: int, rng: np.random.Generator) -> dict[str, Any]:
        spec, surface = self.spec, self.sketch.surface
        theta, effects = self.sketch.dispersed(rng)
        values = [
            float(np.exp(value) if unknown.positive else value)
            for unknown, value in zip(spec.unknowns, surface.weights @ theta, strict=True)
        ]
        inits: dict[str, Any] = dict(zip([u.name for u in spec.unknowns], values, strict=True))
        if spec.design.has_predictors:
            beta = np.array([inits.pop(u.name) for u in spec.unknowns[: surface.width]])
            if spec.unknowns[0].name == CENTRED_INTERCEPT:
                inits["alpha"], beta[0] = beta[0], np.nan
            inits["beta"] = beta
        for stem, group, prior in zip(
            group_stems(spec), self.sketch.groups, spec.group_priors, strict=True
        ):
            inits[f"sd_{stem}"] = group.dispersed_sd(prior, rng)
            inits[f"{stem}_effect"] = effects[group.span]
        return inits | (self.censored.start(rng) if not spec.response.exact.all() else {})


def write_dinterval(spec: Specification, sketch: Sketch) -> tuple[Builder, _Start]:
    limits.check_row_nodes(len(spec.response))
    family, response, regression = spec.family, spec.response, spec.design.has_predictors
    distribution = family.regression if regression else family.alone
    # JAGS has no loglogistic, and samples regressions faster as a normal than as a lognormal.
    on_logs = family.positive and distribution.startswith(("dnorm", "dlogis"))
    if on_logs:
        response = Censored(family.to_working(response.lower), family.to_working(response.upper))
    if distribution.startswith("dweib") and abs(sketch.eta).max() / sketch.spread > 300:
        raise ModelError(
            "At this shape, JAGS's dweib overflows. Use form='marginal', or units that put the "
            "values near 1."
        )
    indicator, limit, legend = _names(response)
    support = (0 if family.positive and not on_logs else -np.inf, np.inf)
    censored = response.dinterval("x", indicator, limit, support)

    bugs = Builder()
    scale = "the log of each value" if on_logs else "each value"
    bugs.section(f"{family.name.capitalize()} model. x holds {scale}, or NA if it is censored.")
    with bugs.loop("i", bugs.given("N", len(response))):
        if not response.exact.all():
            bugs.data |= censored.data
            cuts = f"{limit}[i, ]" if np.ndim(censored.data[limit]) == 2 else f"{limit}[i]"
            if len(response) == 1:
                cuts = limit  # JAGS drops the dimensions of a one-row matrix
            bugs.add(f"{indicator}[i] ~ dinterval(x[i], {cuts})  # {legend}")
        bugs.given("x", censored.data["x"])
        if support[0] == 0 and _has_far_upper_tail(sketch):
            distribution += " T(0, )  # T() brings a sampler that can reach far into the tail"
        bugs.add(f"x[i] ~ {distribution}")
        if regression:
            bugs.add(f"eta[i] <- {_linear_predictor(bugs, spec)}")
    for k, (stem, group) in enumerate(
        zip(group_stems(spec), spec.design.matrices.groups, strict=True)
    ):
        bugs.section("Group effects")
        with bugs.loop("j", len(group.levels)):
            bugs.add(f"{stem}_effect[j] ~ dnorm(0, pow(sd_{stem}, -2))")
        bugs.add(f"sd_{stem} ~ {spec.group_priors[k]}{remark(group.name)}")
    _write_priors(bugs, spec)
    return bugs, _Start(spec, sketch, censored)


def _names(response: Censored) -> tuple[str, str, str]:
    if response.interval.any():
        return "region", "limits", "0 below both limits, 1 between them, 2 above both"
    if response.right.any():
        return "isAboveLimit", "limit", "0 at or below the limit, 1 above it"
    return "isAboveLOD", "LOD", "0 at or below the limit, 1 above it"


def _has_far_upper_tail(sketch: Sketch) -> bool:
    """JAGS draws a censored value by inverting the CDF, which rounds to 1 far out."""
    rows = sketch.rows
    bounded = np.isfinite(rows.lower) & (rows.lower < rows.upper)
    return bool(
        (rows.residual.logsf((rows.lower - sketch.eta)[bounded], sketch.spread) < _FAR_TAIL).any()
    )


def _linear_predictor(bugs: Builder, spec: Specification) -> str:
    matrices = spec.design.matrices
    x = matrices.x
    if spec.unknowns[0].name == CENTRED_INTERCEPT:
        bugs.given("X", x[:, 1:])
        bugs.given("means", x[:, 1:].mean(axis=0))
        parts = [f"alpha + inprod(X[i, ] - means, beta[2:{x.shape[1]}])"]
    elif (x == 1).all():
        parts = ["beta[1]"]
    else:
        parts = [f"inprod({bugs.given('X', x)}[i, ], beta)"]
    if matrices.offset.any():
        parts.append(f"{bugs.given('offset', matrices.offset)}[i]")
    for stem, group in zip(group_stems(spec), matrices.groups, strict=True):
        effect = f"{stem}_effect[{bugs.given(f'{stem}_level', group.codes + 1)}[i]]"
        slope = "" if group.slope is None else f" * {bugs.given(f'{stem}_x', group.values)}[i]"
        parts.append(effect + slope)
    return " + ".join(parts)


def _write_priors(bugs: Builder, spec: Specification) -> None:
    bugs.section("Priors. dnorm and dlnorm take a precision, 1 / sd^2.")
    terms = spec.design.terms if spec.design.has_predictors else []
    for k, unknown in enumerate(spec.unknowns):
        if unknown.name == CENTRED_INTERCEPT:
            bugs.add(f"alpha ~ {unknown.prior}  # the intercept at the predictors' means")
            bugs.add(f"beta[1] <- alpha - inprod(means, beta[2:{len(terms)}]){remark(terms[0])}")
        elif k < len(terms):
            bugs.add(f"beta[{k + 1}] ~ {unknown.prior}{remark(terms[k])}")
        else:
            bugs.add(f"{unknown.name} ~ {unknown.prior}")
