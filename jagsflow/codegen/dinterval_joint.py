"""The censored variables as a JAGS user would write them: each normal, given the earlier ones."""

import numpy as np

from jagsflow.bugs.builder import Builder, remark
from jagsflow.bugs.program import State
from jagsflow.codegen.nodes import block_stems, joint_stems, normal_given_earlier, write_joint_root
from jagsflow.core.arrays import Floats
from jagsflow.core.weights import copy_rows
from jagsflow.data.censored import Censored
from jagsflow.laplace.density import LogPosterior
from jagsflow.model.correlation import Model
from jagsflow.model.specification import Specification
from jagsflow.model.terms.joint import JointNormal


def write_joint(bugs: Builder, model: Model, joint: JointNormal, partials: list[str]) -> None:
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


def write_columns(bugs: Builder, spec: Specification, joint: JointNormal) -> None:
    """Turn the censored predictors' columns of the data `X` into nodes."""
    censored_x, x = spec.rows.location.censored_x, np.array(bugs.data["X"])
    assert censored_x
    skipped = censored_x.loadings.shape[2] - x.shape[1]  # the intercept, if it is written apart
    bugs.section("The columns of X that are censored")
    with bugs.loop("i", "N"):
        for stem, on_logs, loadings in zip(
            joint_stems(joint), joint.on_logs, censored_x.loadings, strict=True
        ):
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


def hidden_start(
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
