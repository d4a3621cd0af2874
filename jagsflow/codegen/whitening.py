"""The map from z to theta, in BUGS.

About one mode it is the approximation's. With mixture proposals theta is z itself, and the group
effects and hidden values follow the approximation of whichever mode is nearest.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jagsflow.bugs.builder import Builder
from jagsflow.codegen.nodes import write_reported
from jagsflow.core.arrays import Floats
from jagsflow.laplace.approximation import Approximation
from jagsflow.laplace.basis import Basis
from jagsflow.tuning.mixture import Mixture, of_component


@dataclass(frozen=True)
class ModeData:
    """Supplies what each mode has its own value of."""

    bugs: Builder
    modes: list[Approximation]

    def __call__(self, name: str, values: list[Any]) -> str:
        """The node that holds the current mode's one of the `values`."""
        if len(values) == 1:
            return self.bugs.given(name, values[0])
        chosen = of_component(self.bugs.given, f"{name}_by_mode", values, "mode")
        return self.bugs.define(name, chosen)


def write_whitening(bugs: Builder, mode: Approximation) -> list[str]:
    """Define theta, the named parameters, and `shift`: the coefficients less their centre.

    Return the terms of the log Jacobian.
    """
    basis, width, size = mode.density.basis, len(mode.root), len(mode.centre)
    bugs.section("The parameters, from z. The coefficients follow the spread and the sds.")
    own, response, jacobian = _span(0, width), "", []
    if size > width:
        unbent = _times(bugs, "hyper_root", mode.hyper_root, _span(width, size))
        jacobian = basis.bend.write(bugs, unbent)
        _write_moves(bugs, basis)
        response = f" + {_times(bugs, 'regression', mode.regression, 'moves')}"
    if basis.scales == [width] and not basis.blocks and mode.shares[:, 1].min() == 1:
        own, jacobian = f"({own} * ratio)", [*jacobian, f"{width} * change[1]"]
    elif basis.scales:
        bugs.add("squares <- c(1, ratio * ratio)")
        bugs.add(f"stretch <- sqrt({bugs.given('shares', mode.shares)} %*% squares)")
        own, jacobian = f"({own} * stretch)", [*jacobian, "sum(log(stretch))"]
    bugs.add(f"shift <- {_times(bugs, 'root', mode.root, own)}{response}")
    changes = "c(shift, change)" if size > width else "shift"
    if basis.factors:
        changes = _times(bugs, "basis", basis.matrix, changes)
    bugs.add(f"theta[1:{size}] <- {bugs.given('centre', basis.matrix @ mode.centre)} + {changes}")
    write_reported(bugs, mode.density.model.parameters)
    return jacobian


def write_unwhitened(given: ModeData) -> None:
    """The same where z is theta. `move` is the coefficients less the first mode's."""
    bugs, first = given.bugs, given.modes[0]
    basis, width, size = first.density.basis, len(first.root), len(first.centre)
    bugs.section("The parameters, from z.")
    bugs.add(f"theta[1:{size}] <- {_times(bugs, 'basis', basis.matrix, _span(0, size))}")
    bugs.add(f"move <- {_span(0, width)} - {bugs.given('first_centre', first.centre[:width])}")
    write_reported(bugs, first.density.model.parameters)
    if not first.density.is_exact:
        nearest = Mixture.of([each.normal for each in given.modes])
        bugs.add(*nearest.nearest_in_bugs(bugs.given, _span(0, size), "mode"))
        centres = np.array([each.centre for each in given.modes])
        bugs.add(f"shift <- {_span(0, width)} - {given('centre', [*centres[:, :width]])}")
        bugs.add(f"change <- {_span(width, size)} - {given('hyper', [*centres[:, width:]])}")
        _write_moves(bugs, basis)
        bugs.add("squares <- c(1, ratio * ratio)")


def _times(bugs: Builder, name: str, matrix: Floats, vector: str) -> str:
    """JAGS drops a dimension of length 1, and then needs a plain product."""
    return f"{bugs.given(name, matrix)} {'*' if matrix.shape[1] == 1 else '%*%'} {vector}"


def _write_moves(bugs: Builder, basis: Basis) -> None:
    scales, size = basis.hyper_scales, len(basis.by_ratio)
    if len(scales) == size:
        bugs.add("ratio <- exp(change)" if size == 1 else "ratio <- pow(e, change)")
        return bugs.add("moves <- ratio - 1")
    if scales:
        bugs.add(f"ratio <- pow(e, change[{bugs.given('scales', np.add(scales, 1))}])")
    chosen = f"ifelse({bugs.given('by_ratio', basis.by_ratio)}, pow(e, change) - 1, change)"
    return bugs.add(f"moves <- {chosen}")


def _span(start: int, stop: int) -> str:
    return f"z[{stop}]" if stop == start + 1 else f"z[{start + 1}:{stop}]"
