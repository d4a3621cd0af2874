"""The dinterval form: the model a JAGS user would write by hand."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from jagsflow.bugs.builder import Builder, remark
from jagsflow.bugs.program import State
from jagsflow.codegen.dinterval_joint import hidden_start, write_columns, write_joint
from jagsflow.codegen.dinterval_priors import PriorNodes
from jagsflow.codegen.nodes import block_stems, normal_given_earlier, write_precision_root
from jagsflow.core import limits
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError
from jagsflow.data.censored import Censored
from jagsflow.data.dinterval import Dinterval
from jagsflow.families.base import DintervalLaw
from jagsflow.laplace.approximation import Approximation
from jagsflow.model.specification import Specification

_FAR_TAIL = np.log(1e-6)
_BELOW_ALL = "-1e300"  # the log of a true zero


def write_dinterval(modes: list[Approximation]) -> tuple[Builder, "DintervalStart"]:
    """A row of weight n is there n times, as by hand."""
    model, bugs, latent = modes[0].density.model, Builder(), None
    limits.check_row_nodes(len(modes[0].density.basis.equations) * int(model.weights.sum()))
    priors, joint = PriorNodes(model), model.parameters.joint
    if isinstance(model, Specification):
        model = model.repeated()
        scale = "the log of each value" if _distribution(model).on_logs else "each value"
        name = model.family.name.capitalize()
        bugs.section(f"{name} model. x holds {scale}, or NA if it is censored.")
        with bugs.loop("i", bugs.given("N", len(model.response))):
            latent = _write_response(bugs, model, modes[0])
            _write_predictors(bugs, model)
        if joint:
            write_columns(bugs, model, joint)
    if joint:
        write_joint(bugs, model, joint, priors.partials(joint))
    for block, stems in zip(model.parameters.blocks, block_stems(model.parameters), strict=True):
        bugs.section("Group effects")
        pairs, effects = block.group.pairs, [f"{stem}_effect[j]" for stem in stems]
        root = write_precision_root(bugs, pairs, stems, priors.partials(block)) if pairs else {}
        with bugs.loop("j", len(block.group.levels)):
            for a, (stem, name) in enumerate(zip(stems, block.names, strict=True)):
                law = normal_given_earlier(root, effects[:a], "0", f"sd_{stem}")
                bugs.add(f"{effects[a]} ~ {law}{remark(name) * (name != stem)}")
    priors.write(bugs)
    return bugs, DintervalStart(modes, priors, latent)


@dataclass(frozen=True, eq=False)
class LatentValues:
    """The ranges that the unmeasured `x` start in, and the rows that may be true zeros.

    With two populations, each row has its `chance_of_high`.
    """

    low: Floats
    high: Floats
    discrete: bool
    maybe_zero: np.ndarray | None
    chance_of_high: Floats | None

    def start(self, rng: np.random.Generator) -> State:
        share = rng.uniform(0.1, 0.9, len(self.low))
        x = np.minimum(self.low * (1 - share) + self.high * share, np.nextafter(self.high, -np.inf))
        x = np.maximum(x, np.nextafter(self.low, np.inf))
        inits = {"x": np.clip(np.ceil(x), 0, np.floor(self.high)) if self.discrete else x}
        if self.maybe_zero is not None:
            inits["present"] = np.where(self.maybe_zero, 1, np.nan)
        if self.chance_of_high is not None:
            inits["high"] = 1.0 * (rng.random(len(x)) < self.chance_of_high)
        return {name: cells for name, cells in inits.items() if not np.isnan(cells).all()}


@dataclass(frozen=True, eq=False)
class DintervalStart:
    modes: list[Approximation]
    priors: PriorNodes
    latent: LatentValues | None

    def __call__(self, chain: int, rng: np.random.Generator) -> State:
        mode = self.modes[chain % len(self.modes)]
        density, (theta, effects) = mode.density, mode.dispersed(rng)
        inits = self.priors.values(density.basis.matrix @ theta)
        blocks = block_stems(density.model.parameters), density.split(effects)
        for stems, own in zip(*blocks, strict=True):
            inits |= {f"{stem}_effect": column for stem, column in zip(stems, own.T, strict=True)}
        inits |= self.latent.start(rng) if self.latent else {}
        return inits | hidden_start(density, theta, effects, rng)


def _distribution(spec: Specification) -> DintervalLaw:
    return spec.family.regression if spec.layout.is_regression else spec.family.alone


def _write_response(bugs: Builder, spec: Specification, mode: Approximation) -> LatentValues:
    family, distribution, seen = spec.family, _distribution(spec), spec.observations
    support, has_zeros, values = family.support, family.base is not family, mode.central_values
    if (abs(values["eta"]) / values.get("spread", 1)).max() > distribution.most_eta:
        raise ModelError(
            f"At this shape, JAGS's {family.name} overflows. Use form='marginal', or units "
            "that put the values near 1."
        )

    def on_scale(working: Floats) -> Floats:
        scaled = working if distribution.on_logs else support.from_working(working)
        return np.where(np.isinf(working), working, scaled)

    zero = has_zeros & (spec.response.upper == 0)
    lower, upper = (spec.response.lower, spec.response.upper)
    if distribution.on_logs or support.discrete:
        lower, upper = seen.lower, seen.upper
    # A count of 0 may or may not be a true zero, so it is a value below 1. Another 0 is missing.
    response = Censored(
        np.where(zero, -np.inf, lower), np.where(zero & support.on_logs, np.inf, upper)
    )
    floor = -np.inf if distribution.on_logs else support.floor - support.discrete
    indicator, limit, legend = _names(response)
    censored = Dinterval.of(
        response.lower, response.upper, ("x", indicator, limit), (floor, np.inf)
    )
    value, maybe_zero = "x[i]", None
    if has_zeros:
        maybe_zero, share = response.left, _row_value(spec, "zero")
        present = np.where(maybe_zero, np.nan, ~zero)
        bugs.add(f"{bugs.given('present', present)}[i] ~ dbern(1 - {share})  # 0 for a true zero")
        value = f"ifelse(present[i], x[i], {_BELOW_ALL if distribution.on_logs else 0})"
    if not (response.exact | response.missing).all():
        bugs.data |= censored.data
        own = f"{limit}[i, ]" if np.ndim(censored.data[limit]) == 2 else f"{limit}[i]"
        if len(response) == 1:
            own = limit  # JAGS drops the dimensions of a one-row matrix
        bugs.add(f"{indicator}[i] ~ dinterval({value}, {own})  # {legend}")

    names = {each.name: _row_value(spec, each.role) for each in family.parameters[1:]}
    law_of = partial(distribution.text.format, eta="eta[i]", **names)
    law, cuts = law_of(high="high[i]"), ["", ""]
    if spec.window is not None and seen.window:
        ends = [on_scale(seen.window.lower) + support.discrete, on_scale(seen.window.upper)]
        ends[0] = np.maximum(ends[0], floor + support.discrete)
        cuts = [
            f"{bugs.given(name, end)}[i]" if np.isfinite(end).any() else ""
            for name, end in zip(["least", "most"], ends, strict=True)
        ]
        law += f" T({', '.join(cuts)})"
    elif floor == 0 and _has_far_upper_tail(mode):
        law += " T(0, )  # T() brings a sampler that can reach far into the tail"
    bugs.add(f"{bugs.given('x', censored.data['x'])}[i] ~ {law}")
    high = None
    if family.components > 1:
        _write_population(bugs, [law_of(high=k) for k in (0, 1)], *cuts)
        rows = np.repeat(mode.density.places, mode.density.model.weights)
        assert mode.density.rows.seen
        high = mode.density.rows.seen.chance_of_high(values)[rows]
    return LatentValues(*censored.window, support.discrete, maybe_zero, high)


def _write_population(bugs: Builder, laws: list[str], least: str, most: str) -> None:
    """T() cuts each population alone, so their shares become those of what the cut leaves."""
    share = "high_share"
    if least or most:
        for name, law in zip(["main_left[i]", "high_left[i]"], laws, strict=True):
            cdf = "p" + law[1:].replace("(", "({}, ", 1)
            bugs.add(
                f"{name} <- {cdf.format(most) if most else 1} - {least and cdf.format(least) or 0}"
            )
        share = "high_left[i] / (high_left[i] + main_left[i] * (1 / high_share - 1))"
    bugs.add(f"high[i] ~ dbern({share})  # 1 for the high population")


def _names(response: Censored) -> tuple[str, str, str]:
    if response.interval.any():
        return "region", "limits", "0 below both limits, 1 between them, 2 above both"
    if response.right.any():
        return "isAboveLimit", "limit", "0 at or below the limit, 1 above it"
    return "isAboveLOD", "LOD", "0 at or below the limit, 1 above it"


def _has_far_upper_tail(mode: Approximation) -> bool:
    """JAGS draws a censored value by inverting the CDF, which rounds to 1 far out."""
    seen, values = mode.density.rows.seen, mode.central_values
    assert seen
    with np.errstate(all="ignore"):
        above = seen.family.base.logsf(seen.lower, values)
    return bool(((above < _FAR_TAIL) & (seen.lower < seen.upper)).any())


def _row_value(spec: Specification, role: str) -> str:
    name = next(each.name for each in spec.family.parameters if each.role == role)
    return f"row_{name}[i]" if role in spec.layout.designs else name


def _write_predictors(bugs: Builder, spec: Specification) -> None:
    layout, rows = spec.layout, spec.layout.rows
    for parameter in spec.family.parameters[1:]:
        if (x := rows.others.get(role := parameter.role)) is None:
            continue
        own = parameter.name in {each.name for each in layout.parameters.reported}
        terms = f"inprod({bugs.given(f'X_{role}', x[:, 1:] if own else x)}[i, ], beta_{role})"
        value = parameter.link.bugs_inverse.format(terms)
        if own:
            value = value if parameter.power == 1 else f"pow({value}, {parameter.power})"
            value = f"{parameter.name} * {value}"
        bugs.add(f"{_row_value(spec, role)} <- {value}")
    if not layout.is_regression:
        return
    x = rows.location.x
    if spec.stated[0].weights[1 : layout.width].any():  # a prior at the predictors' means
        bugs.given("X", x[:, 1:])
        parts = [f"alpha + inprod(X[i, ] - means, beta[2:{x.shape[1]}])"]
    elif (x == 1).all():
        parts = ["beta[1]"]
    else:
        parts = [f"inprod({bugs.given('X', x)}[i, ], beta)"]
    if rows.location.offset.any():
        parts.append(f"{bugs.given('offset', rows.location.offset)}[i]")
    for stems, group in zip(block_stems(layout.parameters), layout.groups, strict=False):
        level = bugs.given(f"{stems[0]}_level", group.codes + 1)
        for stem, slope, values in zip(stems, group.slopes, group.values.T, strict=True):
            factor = "" if slope is None else f" * {bugs.given(f'{stem}_x', values)}[i]"
            parts.append(f"{stem}_effect[{level}[i]]{factor}")
    bugs.add(f"eta[i] <- {' + '.join(parts)}")
