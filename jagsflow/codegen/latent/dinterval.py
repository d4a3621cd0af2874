"""The censored variables as a JAGS user would write them: each normal, given the earlier ones."""

from dataclasses import dataclass

import numpy as np

from jagsflow.bugs.builder import Builder, remark
from jagsflow.bugs.program import Start, State
from jagsflow.codegen.nodes import joint_nodes, joint_stems, write_joint_root
from jagsflow.core import limits
from jagsflow.core.arrays import Floats
from jagsflow.data.censored import Censored
from jagsflow.families.links import ATANH, LOGIT
from jagsflow.laplace.latent.mode import Mode
from jagsflow.model.latent.model import LatentModel
from jagsflow.model.priors import StatedPrior


@dataclass(frozen=True, eq=False)
class JointStart:
    """After the `response`'s initial values, if there is one."""

    model: LatentModel
    mode: Mode
    response: Start | None

    def __call__(self, chain: int, rng: np.random.Generator) -> State:
        model, mode = self.model, self.mode
        inits = self.response(chain, rng) if self.response else {}
        jump = np.sqrt(mode.covariance.diagonal()) * rng.uniform(-1, 1, model.size)
        theta = mode.theta + np.where(np.isfinite(jump), jump, 0)
        for node, stated in _prior_nodes(model).items():
            values = [_inside(each, theta, mode.theta) for each in stated]
            inits[node] = np.array(values) if len(values) > 1 else values[0]
        values = model.conditional(mode.theta[None]).sample(rng)[:, 0]
        for stem, own, hidden in zip(
            joint_stems(model.joint), values, model.bounds.hidden, strict=True
        ):
            inits |= {f"x_{stem}": np.where(hidden, own, np.nan)} if hidden.any() else {}
        return inits


def write_joint(bugs: Builder, model: LatentModel) -> None:
    """`model` is one without a response."""
    joint, bounds, stems = model.joint, model.bounds, joint_stems(model.joint)
    limits.check_row_nodes(bounds.lower.size)
    scale = " or its log" * any(joint.on_logs) if not all(joint.on_logs) else "'s log"
    bugs.section(f"Jointly normal variables. Each x_ holds one variable{scale}, or NA if censored.")
    nodes, pairs = _prior_nodes(model), range(1, len(joint.pairs) + 1)
    partials = ["cor"] if len(pairs) == 1 else [f"partial_cor[{k}]" for k in pairs]
    root = write_joint_root(bugs, joint, partials) if joint.pairs else {}
    with bugs.loop("i", bugs.given("N", len(bounds))):
        means = [f"mu_{stem}" for stem in stems]
        for a, stem in enumerate(stems):
            if joint.terms:
                given = bugs.given("centred", bounds.given[:, 1:])
                means[a] = bugs.define(
                    f"mean_{stem}[i]", f"mu_{stem} + inprod({given}[i, ], beta_{stem})"
                )
            law = f"{means[a]}, pow(sigma_{stem}, -2)"
            if a:
                parts = [f"{root[a, b]} * (x_{stems[b]}[i] - {means[b]})" for b in range(a)]
                law = f"{means[a]} - ({' + '.join(parts)}) / {root[a, a]}, pow({root[a, a]}, 2)"
            _write_variable(bugs, stem, Censored(bounds.lower[a], bounds.upper[a]))
            bugs.add(
                f"x_{stem}[i] ~ dnorm({law}){remark(joint.names[a]) * (joint.names[a] != stem)}"
            )
    bugs.section("Their priors")
    for node, stated in nodes.items():
        for k, each in enumerate(stated):
            own = f"{node}[{k + 1}]" if len(stated) > 1 else node
            bugs.add(f"{own} ~ {each.prior}{remark(each.name) * (each.name != own)}")
            if each.link == LOGIT:
                bugs.add(f"{partials[k]} <- 2 * {own} - 1")


def write_columns(bugs: Builder, model: LatentModel) -> None:
    """Turn the censored predictors' columns of the data `X` into nodes."""
    assert model.spec and (unknowns := model.spec.layout.rows.location.unknowns)
    x = np.array(bugs.data["X"])
    skipped = unknowns.loadings.shape[2] - x.shape[1]  # the intercept, if it is written apart
    bugs.section("The columns of X that are censored")
    with bugs.loop("i", "N"):
        for stem, on_logs, loadings in zip(
            joint_stems(model.joint), model.joint.on_logs, unknowns.loadings, strict=True
        ):
            value = f"exp(x_{stem}[i])" if on_logs else f"x_{stem}[i]"
            for column in np.flatnonzero(loadings.any(axis=0)):
                place, factor = column - skipped + 1, ""
                if (loadings[:, column] != 1).any():
                    factor = f" * {bugs.given(f'X_factor{place}', loadings[:, column])}[i]"
                bugs.add(
                    f"X[i, {place}] <- {value}{factor}{remark(model.spec.design.terms[column])}"
                )
                x[:, place - 1] = np.nan
    bugs.data["X"] = x
    if np.isnan(x).all():
        del bugs.data["X"]


def _write_variable(bugs: Builder, stem: str, values: Censored) -> None:
    name, region, limit = f"x_{stem}", f"region_{stem}", f"limit_{stem}"
    data = values.dinterval(name, region, limit, (-np.inf, np.inf)).data
    bugs.data |= {name: data[name]} if values.exact.all() else data
    if not values.exact.all():
        cuts = f"{limit}[i, ]" if np.ndim(data[limit]) == 2 else f"{limit}[i]"
        bugs.add(f"{region}[i] ~ dinterval({name}[i], {cuts})  # the number of limits below it")


def _prior_nodes(model: LatentModel) -> dict[str, list[StatedPrior]]:
    """A correlation's default prior is a beta on its share of the way from -1 to 1."""
    names, found = joint_nodes(model.joint), {}
    for variable in model.reported:
        stated = [model.stated[weights.argmax()] for weights in variable.weights]
        is_share = variable.link == ATANH and stated[0].link == LOGIT
        found["cor_share" if is_share else names[variable.name]] = stated
    return found


def _inside(stated: StatedPrior, theta: Floats, centre: Floats) -> float:
    low, high = stated.walls
    linked = stated.weights @ (theta if low < stated.weights @ theta < high else centre)
    return float(stated.link.inverse(linked))
