"""The censored variables as a JAGS user would write them: each normal, given the earlier ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jagsflow.bugs.builder import Builder, remark
from jagsflow.bugs.program import State
from jagsflow.codegen.nodes import (
    group_stems,
    joint_nodes,
    joint_stems,
    monitored_nodes,
    predictor_stems,
    write_joint_root,
)
from jagsflow.core import limits
from jagsflow.core.arrays import Floats
from jagsflow.core.weights import copy_rows
from jagsflow.data.censored import Censored
from jagsflow.families.links import ATANH, LOGIT
from jagsflow.laplace.latent.start import Start
from jagsflow.model.latent.model import LatentModel
from jagsflow.model.priors import StatedPrior


@dataclass(frozen=True, eq=False)
class JointStart:
    """After the `response`'s initial values, if there is one."""

    start: Start
    response: Callable[[int, np.random.Generator], State] | None

    def __call__(self, chain: int, rng: np.random.Generator) -> State:
        model, start = self.start.model, self.start
        inits = self.response(chain, rng) if self.response else {}
        jump = np.nan_to_num(np.sqrt(start.variances)) * rng.uniform(-1, 1, len(start.theta))
        centre, theta = (
            np.pad(start.theta + each, (model.size - len(jump), 0)) for each in (0, jump)
        )
        for node, stated in _prior_nodes(model).items():
            values = [_inside(each, theta, centre) for each in stated]
            inits[node] = np.array(values) if len(values) > 1 else values[0]
        for k, effects in start.effects.items():
            inits |= {
                f"{stem}_effect": own for stem, own in zip(_stems(model)[k], effects.T, strict=True)
            }
        each = joint_stems(model.joint), start.values().sample(rng)[:, 0], model.bounds.hidden
        for stem, own, hidden in zip(*each, strict=True):
            cells = np.where(hidden, own, np.nan)[copy_rows(model.bounds.weights)]
            inits |= {f"x_{stem}": cells} if hidden.any() else {}
        return inits


def write_joint(bugs: Builder, model: LatentModel) -> None:
    joint, bounds, stems = model.joint, model.bounds, joint_stems(model.joint)
    limits.check_row_nodes(len(stems) * int(bounds.weights.sum()))
    bounds = bounds[copy_rows(bounds.weights)]
    scale = " or its log" * any(joint.on_logs) if not all(joint.on_logs) else "'s log"
    bugs.section(f"Jointly normal variables. Each x_ holds one variable{scale}, or NA if censored.")
    nodes, pairs = _prior_nodes(model), range(1, len(joint.pairs) + 1)
    partials = ["cor"] if len(pairs) == 1 else [f"partial_cor[{k}]" for k in pairs]
    root = write_joint_root(bugs, joint, partials) if joint.pairs else {}
    groupings = (
        list(zip(group_stems(model.spec.layout), _stems(model), strict=True)) if model.spec else []
    )
    with bugs.loop("i", bugs.given("N", len(bounds))):
        means = [f"mu_{stem}" for stem in stems]
        for a, stem in enumerate(stems):
            parts = [f"{own[a]}_effect[{level}_level[i]]" for (level, *_), own in groupings if own]
            if joint.terms:
                given = bugs.given("centred", bounds.given[:, 1:])
                parts.insert(0, f"inprod({given}[i, ], beta_{stem})")
            if parts:
                means[a] = bugs.define(f"mean_{stem}[i]", " + ".join([means[a], *parts]))
            law = f"{means[a]}, pow(sigma_{stem}, -2)"
            if a:
                parts = [f"{root[a, b]} * (x_{stems[b]}[i] - {means[b]})" for b in range(a)]
                law = f"{means[a]} - ({' + '.join(parts)}) / {root[a, a]}, pow({root[a, a]}, 2)"
            _write_variable(bugs, stem, Censored(bounds.lower[a], bounds.upper[a]))
            bugs.add(
                f"x_{stem}[i] ~ dnorm({law}){remark(joint.names[a]) * (joint.names[a] != stem)}"
            )
    for described, terms in zip(model.effects, _stems(model), strict=True):
        with bugs.loop("j", described.shape[0], needed=bool(terms)):
            bugs.add(*(f"{stem}_effect[j] ~ dnorm(0, pow(sd_{stem}, -2))" for stem in terms))
    bugs.section("Their priors")
    for node, stated in nodes.items():
        for k, each in enumerate(stated):
            own = f"{node}[{k + 1}]" if len(stated) > 1 else node
            bugs.add(f"{own} ~ {each.prior}{remark(each.name) * (each.name != own)}")
            if each.link == LOGIT:
                bugs.add(f"{partials[k]} <- 2 * {own} - 1")


def write_columns(bugs: Builder, model: LatentModel) -> None:
    """Turn the censored predictors' columns of the data `X` into nodes."""
    assert model.spec
    censored_x = model.spec.layout.rows.location[copy_rows(model.spec.weights)].censored_x
    assert censored_x
    x = np.array(bugs.data["X"])
    skipped = censored_x.loadings.shape[2] - x.shape[1]  # the intercept, if it is written apart
    bugs.section("The columns of X that are censored")
    with bugs.loop("i", "N"):
        for stem, on_logs, loadings in zip(
            joint_stems(model.joint), model.joint.on_logs, censored_x.loadings, strict=True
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


def _stems(model: LatentModel) -> list[list[str]]:
    return predictor_stems(model.spec.layout) if model.spec else []


def _prior_nodes(model: LatentModel) -> dict[str, list[StatedPrior]]:
    """A correlation's default prior is a beta on its share of the way from -1 to 1."""
    names = monitored_nodes(model.spec.layout) if model.spec else joint_nodes(model.joint)
    found, first = {}, [each.name.startswith("mu_") for each in model.reported].index(True)
    for variable in model.reported[first:]:
        stated = [model.stated[weights.argmax()] for weights in variable.weights]
        is_share = variable.link == ATANH and stated[0].link == LOGIT
        found["cor_share" if is_share else names[variable.name]] = stated
    return found


def _inside(stated: StatedPrior, theta: Floats, centre: Floats) -> float:
    low, high = stated.walls
    linked = stated.weights @ (theta if low < stated.weights @ theta < high else centre)
    return float(stated.link.inverse(linked))
