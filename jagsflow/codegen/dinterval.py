"""The dinterval form: the model a JAGS user would write by hand."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from jagsflow.bugs.builder import Builder, remark
from jagsflow.bugs.program import Start, State
from jagsflow.codegen.by_likelihood import write_likelihood
from jagsflow.codegen.dinterval_priors import PriorNodes
from jagsflow.codegen.nodes import (
    block_stems,
    joint_stems,
    normal_given_earlier,
    write_joint_root,
    write_precision_root,
)
from jagsflow.core import limits
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError
from jagsflow.core.weights import copy_rows
from jagsflow.data.censored import Censored, Dinterval
from jagsflow.families.base import DintervalLaw
from jagsflow.formula.design import dense
from jagsflow.laplace.approximation import Approximation
from jagsflow.laplace.density import LogPosterior
from jagsflow.model.correlation import Model
from jagsflow.model.hidden.chain import NEAR_ONE
from jagsflow.model.specification import Specification
from jagsflow.model.terms.fixed import CENTRED_ROLES
from jagsflow.model.terms.joint import JointNormal
from jagsflow.model.terms.serial import Series

_FAR_TAIL = np.log(1e-6)
_BELOW_ALL = "-1e300"  # the log of a true zero


def write_dinterval(modes: list[Approximation]) -> tuple[Builder, Start]:
    """A row of weight n is there n times, as by hand."""
    model, bugs, latent = modes[0].density.model, Builder(), None
    limits.check_row_nodes(len(modes[0].density.basis.equations) * int(model.weights.sum()))
    priors, joint = PriorNodes(model), model.parameters.joint
    if isinstance(model, Specification):
        model = model.repeated()
        scale = "the log of each value" if _distribution(model).on_logs else "each value"
        name = model.family.name.capitalize()
        has_law, nodes = model.family.has_law, _nodes_by_role(model)
        bugs.section(f"{name} model." + f" x holds {scale}, or NA if it is censored." * has_law)
        if has_law or model.layout.is_regression:
            with bugs.loop("i", bugs.given("N", len(model.response))):
                latent = _write_response(bugs, model, modes[0]) if has_law else None
                _write_predictors(bugs, model)
        if not has_law:
            write_likelihood(bugs, model, nodes)
        if joint:
            _write_columns(bugs, model, joint)
    if joint:
        _write_joint(bugs, model, joint, priors.partials(joint))
    for block, stems in zip(model.parameters.blocks, block_stems(model.parameters), strict=True):
        bugs.section("A smooth's coefficients" if block.group.is_smooth else "Group effects")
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

    censored: Dinterval
    discrete: bool
    maybe_zero: np.ndarray | None
    chance_of_high: Floats | None

    def start(self, rng: np.random.Generator) -> State:
        x, highest = self.censored.start(rng)["x"], self.censored.window[1]
        inits = {"x": np.clip(np.ceil(x), 0, np.floor(highest)) if self.discrete else x}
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
        return inits | _hidden_start(density, theta, effects, rng)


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
    lower, upper = np.where(zero, -np.inf, lower), np.where(zero & support.on_logs, np.inf, upper)
    response = Censored(lower, upper)
    floor = -np.inf if distribution.on_logs else support.floor - support.discrete
    indicator, limit, legend = _names(response)
    censored = Dinterval(lower, upper, ("x", indicator, limit), (floor, np.inf))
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
    if series := spec.layout.series:
        cdfs = [_cdf(law_of(high=k)).format("x[i]") for k in range(family.components)]
        mixed = "(1 - high_share) * {} + high_share * {}" if cdfs[1:] else "{}"
        _write_serial(bugs, series, mixed.format(*cdfs))
    high = None
    if family.components > 1:
        _write_population(bugs, [law_of(high=k) for k in (0, 1)], *cuts)
        rows = np.repeat(mode.density.places, mode.density.model.weights)
        assert mode.density.rows.seen
        high = mode.density.rows.seen.chance_of_high(values)[rows]
    return LatentValues(censored, support.discrete, maybe_zero, high)


def _cdf(law: str) -> str:
    """Its distribution function, with braces for the value."""
    return "p" + law[1:].replace("(", "({}, ", 1)


def _write_serial(bugs: Builder, series: Series, cdf: str) -> None:
    """The Gaussian copula's density, by a Poisson zero."""
    rows = np.argsort(series.order)
    gaps, before = series.gaps[rows], np.roll(series.order, 1)[rows] + 1
    link = f"pow(serial_cor, {bugs.given('gap', np.nan_to_num(gaps, posinf=0))}[i])"
    link = f"ifelse(gap[i] > 0, {link}, serial_repeat)" if series.size > 1 else link
    bugs.add(
        f"score[i] <- qnorm(({cdf}) * {1 - NEAR_ONE} + 1e-300, 0, 1)  # the row's normal score",
        f"link[i] <- {bugs.given('follows', gaps < np.inf)}[i] * {link}",
        f"expected[i] <- link[i] * score[{bugs.given('before', before)}[i]]",
        "gain[i] <- logdensity.norm(score[i], expected[i], 1 / (1 - link[i]^2)) + score[i]^2 / 2",
        f"{bugs.given('zero', 0 * before)}[i] ~ dpois(1000 - gain[i])",
    )


def _write_population(bugs: Builder, laws: list[str], least: str, most: str) -> None:
    """T() cuts each population alone, so their shares become those of what the cut leaves."""
    share = "high_share"
    if least or most:
        for name, law in zip(["main_left[i]", "high_left[i]"], laws, strict=True):
            below = _cdf(law).format(least) if least else 0
            bugs.add(f"{name} <- {_cdf(law).format(most) if most else 1} - {below}")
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
    return f"row_{re.sub(r'\W', '', name)}[i]" if role in spec.layout.designs else name


def _nodes_by_role(spec: Specification) -> dict[str, str]:
    """What the family's terms take: a vector where it varies by row, and otherwise its text."""
    nodes = {"eta": "eta" if spec.layout.is_regression else spec.family.alone.eta}
    for each in spec.family.parameters[1:]:
        nodes[each.role] = _row_value(spec, each.role).removesuffix("[i]")
    return nodes


def _write_predictors(bugs: Builder, spec: Specification) -> None:
    layout, rows = spec.layout, spec.layout.rows
    for parameter in spec.family.parameters[1:]:
        if (x := rows.others.get(role := parameter.role)) is None:
            continue
        own = role in CENTRED_ROLES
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
    of_smooths = block_stems(layout.parameters)[len(layout.groups) :]
    for (stem, *_), smooth in zip(of_smooths, rows.location.smooths, strict=False):
        basis = bugs.given(f"{stem}_basis", dense(smooth.codes, smooth.values, len(smooth.levels)))
        parts.append(f"inprod({basis}[i, ], {stem}_effect)")
    bugs.add(f"eta[i] <- {' + '.join(parts)}")


def _write_joint(bugs: Builder, model: Model, joint: JointNormal, partials: list[str]) -> None:
    """The censored variables: each is normal, given the earlier ones."""
    bounds, stems = model.rows.bounds, joint_stems(joint)
    assert bounds
    scale = " or its log" * any(joint.on_logs) if not all(joint.on_logs) else "'s log"
    bugs.section(f"Jointly normal variables. Each x_ holds one variable{scale}, or NA if censored.")
    root = write_joint_root(bugs, joint, partials) if joint.pairs else {}
    means, effects = [[f"mu_{stem}"] for stem in stems], block_stems(model.parameters)
    for stem, parts in zip(stems if joint.terms else [], means, strict=False):
        parts.append(f"inprod({bugs.given('centred', bounds.given[:, 1:])}[i, ], beta_{stem})")
    for block, (own, *_) in zip(model.parameters.blocks, effects, strict=True):
        if not block.of_response:
            means[block.equation - 1].append(f"{own}_effect[{effects[block.grouping][0]}_level[i]]")
    with bugs.loop("i", bugs.given("N", len(bounds))):
        residuals: list[str] = []
        for a, (stem, parts) in enumerate(zip(stems, means, strict=True)):
            mean = bugs.define(f"mean_{stem}[i]", " + ".join(parts)) if parts[1:] else parts[0]
            law = normal_given_earlier(root, residuals, mean, f"sigma_{stem}")
            residuals.append(f"(x_{stem}[i] - {mean})")
            _write_bounds(bugs, stem, Censored(bounds.lower[a], bounds.upper[a]))
            bugs.add(f"x_{stem}[i] ~ {law}{remark(joint.names[a]) * (joint.names[a] != stem)}")


def _write_columns(bugs: Builder, spec: Specification, joint: JointNormal) -> None:
    """Turn the censored predictors' columns of the data `X` into nodes."""
    censored_x, x = spec.rows.location.censored_x, np.array(bugs.data["X"])
    assert censored_x
    skipped = censored_x.loadings.shape[2] - x.shape[1]  # the intercept, if it is written apart
    bugs.section("The columns of X that are censored")
    with bugs.loop("i", "N"):
        each = zip(joint_stems(joint), joint.on_logs, censored_x.loadings, strict=True)
        for stem, on_logs, loadings in each:
            value = f"exp(x_{stem}[i])" if on_logs else f"x_{stem}[i]"
            for column in np.flatnonzero(loadings.any(axis=0)):
                place, factor = column - skipped + 1, ""
                if (loadings[:, column] != 1).any():
                    factor = f" * {bugs.given(f'X_factor{place}', loadings[:, column])}[i]"
                bugs.add(f"X[i, {place}] <- {value}{factor}{remark(spec.design.terms[column])}")
                x[:, place - 1] = np.nan
    bugs.data["X"] = x
    if np.isnan(x).all():
        del bugs.data["X"]


def _hidden_start(
    density: LogPosterior, theta: Floats, effects: Floats, rng: np.random.Generator
) -> State:
    """A draw of the hidden values, given these parameters."""
    if not (density.joint and density.has_hidden):
        return {}
    given = density.conditional(theta[None], effects[None], density.rows)
    values = np.where(given.bounds.hidden, given.sample(rng)[:, 0], np.nan)
    values = values[:, density.places[copy_rows(density.model.weights)]]
    each = zip(joint_stems(density.joint), values, strict=True)
    return {f"x_{stem}": cells for stem, cells in each if not np.isnan(cells).all()}


def _write_bounds(bugs: Builder, stem: str, values: Censored) -> None:
    name, region, limit = f"x_{stem}", f"region_{stem}", f"limit_{stem}"
    data = values.dinterval(name, region, limit, (-np.inf, np.inf)).data
    bugs.data |= {name: data[name]} if values.exact.all() else data
    if not values.exact.all():
        cuts = f"{limit}[i, ]" if np.ndim(data[limit]) == 2 else f"{limit}[i]"
        bugs.add(f"{region}[i] ~ dinterval({name}[i], {cuts})  # the number of limits below it")
