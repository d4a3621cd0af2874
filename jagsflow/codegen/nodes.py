"""The names of a formula's nodes, and the BUGS that both forms write alike."""

import re
from collections.abc import Iterable

import numpy as np

from jagsflow.bugs.builder import Builder
from jagsflow.core.arrays import Floats
from jagsflow.model.covariance import Pairs
from jagsflow.model.parameters import Parameters
from jagsflow.model.priors import number
from jagsflow.model.terms.joint import JointNormal

_PLAIN = re.compile(r"(?!group\d|sd$|sd_)[A-Za-z][A-Za-z0-9_]{0,30}")
_PLAIN_VARIABLE = re.compile(
    r"(?!variable\d|.*(?:effect|level|_x|root\d+)$)[A-Za-z]\w{0,30}", re.ASCII
)

type Triangle = dict[tuple[int, int], str]  # the lower cells that are not 0


def block_stems(parameters: Parameters) -> list[list[str]]:
    """For each Gaussian block's terms, the stem of their node names: their own if that is plain."""
    stems: list[list[str]] = []
    for block in parameters.blocks:
        if parameters.joint and not block.of_response:
            variable = joint_stems(parameters.joint)[block.equation - 1]
            stems.append([f"{variable}_by_{stems[block.grouping][0]}"])
        else:
            numbered = enumerate(block.names, start=1 + sum(map(len, stems)))
            stems.append([name if _PLAIN.fullmatch(name) else f"group{k}" for k, name in numbered])
    return stems


def joint_stems(joint: JointNormal) -> list[str]:
    numbered = enumerate(joint.names, start=1)
    return [name if _PLAIN_VARIABLE.fullmatch(name) else f"variable{k}" for k, name in numbered]


def monitored_nodes(parameters: Parameters) -> dict[str, str]:
    """The node of each variable of the posterior."""
    nodes = {variable.name: variable.name for variable in parameters.reported}
    for block, stems in zip(parameters.blocks, block_stems(parameters), strict=True):
        for name, stem in zip(block.names, stems, strict=True):
            nodes |= {f"sd_{name}": f"sd_{stem}", f"{name}_effect": f"{stem}_effect"}
        if block.group.pairs:
            nodes[f"cor_{block.group.name}"] = f"cor_{stems[0]}"
    if joint := parameters.joint:
        kinds = ["mu", *["beta"] * bool(joint.terms), "sigma"]
        each = zip(joint.stems, joint_stems(joint), strict=True)
        nodes |= {f"{kind}_{name}": f"{kind}_{stem}" for name, stem in each for kind in kinds}
    return nodes


def linear(weights: Floats, name: str) -> str:
    """A short sum of the elements of the vector `name`."""
    terms = [
        {1: "", -1: "-"}.get(weights[k], f"{number(weights[k])} * ") + f"{name}[{k + 1}]"
        for k in np.flatnonzero(weights)
    ]
    return " + ".join(terms).replace("+ -", "- ")


def total(first: str, less: Iterable[str]) -> str:
    return f"({' - '.join([first, *terms])})" if (terms := list(less)) else first


def triangle_times(root: Triangle, values: list[str], row: int) -> str:
    """One element of the product, as far as there are `values`."""
    return " + ".join(f"{root[row, b]} * {x}" for b, x in enumerate(values) if (row, b) in root)


def normal_given_earlier(root: Triangle, residuals: list[str], mean: str, sd: str) -> str:
    """The law of the next of some jointly normal nodes. `root` is that of their precision."""
    if not (known := triangle_times(root, residuals, a := len(residuals))):
        return f"dnorm({mean}, pow({sd}, -2))"
    return f"dnorm({mean} - ({known}) / {root[a, a]}, pow({root[a, a]}, 2))"


def write_reported(bugs: Builder, parameters: Parameters) -> None:
    """The named parameters, from theta. Several correlations come with their precision's root."""
    nodes = monitored_nodes(parameters)
    for variable in parameters.reported:
        node, places = nodes[variable.name], np.flatnonzero(variable.weights.any(axis=0))
        if len(variable.weights) == 1:
            value = variable.link.bugs_inverse.format(linear(variable.weights[0], "theta"))
            bugs.add(f"{node} <- {value}")
        elif variable.link.name == "identity":
            bugs.add(f"{node}[1:{len(places)}] <- theta[{places[0] + 1}:{places[-1] + 1}]")
        elif not variable.pairs:
            bugs.add(f"{node} <- pow(e, theta[c({', '.join(map(str, places + 1))})])")


def write_precision_root(
    bugs: Builder, pairs: Pairs, stems: list[str], partials: list[str]
) -> Triangle:
    """The triangle that turns a level's effects into independent standard normals."""
    sds = [f"sd_{stem}" for stem in stems]
    return _write_root(bugs, pairs, stems, sds, partials, f"cor_{stems[0]}")


def write_joint_root(bugs: Builder, joint: JointNormal, partials: list[str]) -> Triangle:
    """The same for jointly normal variables."""
    sds = [f"sigma_{stem}" for stem in joint_stems(joint)]
    return _write_root(bugs, joint.pairs, sds, sds, partials, "cor")


def _write_root(
    bugs: Builder, pairs: Pairs, stems: list[str], sds: list[str], partials: list[str], cor: str
) -> Triangle:
    """With several pairs, this also defines their correlations from the `partials`."""
    left = list(sds)
    root: Triangle = {}
    for place, ((first, second), partial) in enumerate(zip(pairs, partials, strict=True)):
        root[second, first] = f"{left[second]} * {partial}"
        left[second] += f" * sqrt(1 - pow({partial}, 2))"
        if len(partials) > 1:
            earlier = [k for k in range(first) if (first, k) in root]
            shared = [f"{root[first, k]} * {root[second, k]}" for k in earlier]
            covariance = " + ".join([*shared, f"{left[first]} * {root[second, first]}"])
            bugs.add(f"{cor}[{place + 1}] <- ({covariance}) / ({sds[first]} * {sds[second]})")
    inverse: Triangle = {}
    for a, stem in enumerate(stems):
        inverse[a, a] = bugs.define(f"{stem}_precision_root{a + 1}", f"1 / ({left[a]})")
        for b in (b for b in range(a) if (a, b) in root):
            terms = (f"{root[a, k]} * {inverse[k, b]}" for k in range(b, a) if (a, k) in root)
            value = f"-({' + '.join(terms)}) * {inverse[a, a]}"
            inverse[a, b] = bugs.define(f"{stem}_precision_root{b + 1}", value)
    return inverse
