"""The approximation's map from z to theta, in BUGS.

With several modes, the node `mode` picks the map. Each mode owns the points that it explains best,
so every point still has one set of coordinates, and a change of `mode` jumps between them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jagsflow.bugs.builder import Builder
from jagsflow.codegen.nodes import linear, monitored_nodes
from jagsflow.laplace.approximation import Approximation

_FREEDOM = 5  # of the t densities that share the space out


@dataclass(frozen=True)
class ModeData:
    """Supplies what each mode has its own value of."""

    bugs: Builder
    modes: list[Approximation]

    def __call__(self, name: str, value: Callable[[Approximation], Any]) -> str:
        if len(self.modes) == 1:
            return self.bugs.given(name, value(self.modes[0]))
        values = np.stack([value(mode) for mode in self.modes], axis=-1)
        each = self.bugs.given(f"{name}_by_mode", values)
        return self.bugs.define(name, f"{each}[{', ' * (values.ndim - 1)}mode]")

    def times(self, name: str, matrix: Callable[[Approximation], Any], vector: str) -> str:
        """JAGS drops a dimension of length 1, and then needs a plain product."""
        sign = "*" if matrix(self.modes[0]).shape[1] == 1 else "%*%"
        return f"{self(name, matrix)} {sign} {vector}"


def write_whitening(given: ModeData) -> list[str]:
    """Define theta, the named parameters, and `move`: the coefficients less the first centre's.

    Return the terms of the log Jacobian.
    """
    bugs, first = given.bugs, given.modes[0]
    layout, basis = first.density.layout, first.density.basis
    width, size, several = layout.width, layout.size, len(given.modes) > 1
    bugs.section("The parameters, from z. The coefficients follow the spread and the sds.")
    if several:
        bugs.add(f"mode ~ dcat({bugs.given('modes', np.ones(len(given.modes)))})")
    own, response, jacobian = _span(0, width), "", []
    if size > width:
        bugs.add(
            f"change <- {given.times('hyper_root', lambda m: m.hyper_root, _span(width, size))}"
        )
        _write_moves(bugs, layout.hyper_scales, size - width)
        response = f" + {given.times('regression', lambda m: m.regression, 'moves')}"
    if (
        layout.scales == [width]
        and not (several or layout.groups)
        and first.shares[:, 1].min() == 1
    ):
        own, jacobian = f"({own} * ratio)", [f"{width} * change[1]"]
    elif layout.scales:
        bugs.add("squares <- c(1, ratio * ratio)")
        bugs.add(f"stretch <- sqrt({given('shares', lambda m: m.shares)} %*% squares)")
        own, jacobian = f"({own} * stretch)", ["sum(log(stretch))"]
    bugs.add(f"shift <- {given.times('root', lambda m: m.root, own)}{response}")

    changes = "c(shift, change)" if size > width else "shift"
    if layout.is_regression:
        changes = ModeData(bugs, [first]).times("basis", lambda _: basis, changes)
    bugs.add(f"theta[1:{size}] <- {given('centre', lambda m: basis @ m.centre)} + {changes}")
    _write_reported(bugs, first)
    if not several:
        return jacobian
    bugs.add(f"move <- shift + {given('from_first', lambda m: (m.centre - first.centre)[:width])}")
    return [*jacobian, given("log_volume", _log_volume), _write_regions(given)]


def _write_moves(bugs: Builder, scales: list[int], size: int) -> None:
    if len(scales) == size:
        bugs.add(
            "ratio <- exp(change)" if size == 1 else "ratio <- pow(e, change)", "moves <- ratio - 1"
        )
    elif scales:
        bugs.add(f"ratio <- pow(e, change[{bugs.given('scales', np.add(scales, 1))}])")
        is_scale = bugs.given("is_scale", np.isin(range(size), scales))
        bugs.add(f"moves <- ifelse({is_scale}, pow(e, change) - 1, change)")
    else:
        bugs.add("moves <- change")


def _write_reported(bugs: Builder, mode: Approximation) -> None:
    layout = mode.density.layout
    nodes = monitored_nodes(layout)
    for variable in layout.reported:
        node, places = nodes[variable.name], np.flatnonzero(variable.weights.any(axis=0))
        if not variable.labels:
            value = variable.link.bugs_inverse.format(linear(variable.weights[0], "theta"))
            bugs.add(f"{node} <- {value}")
        elif variable.link.name == "identity":
            bugs.add(f"{node}[1:{len(places)}] <- theta[{places[0] + 1}:{places[-1] + 1}]")


def _write_regions(given: ModeData) -> str:
    bugs = given.bugs
    bugs.section("A point belongs to the mode whose t density is highest there.")
    for k, mode in enumerate(given.modes, start=1):
        basis = mode.density.basis
        inverse = np.linalg.inv(basis @ np.linalg.cholesky(mode.covariance))
        change = f"(theta - {bugs.given(f'centre{k}', basis @ mode.centre)})"
        scaled = ModeData(bugs, [mode]).times(f"inverse{k}", lambda _, a=inverse: a, change)  # type: ignore[misc]
        height = mode.log_mass - given.modes[0].log_mass - _log_volume(mode)
        bugs.add(
            f"height[{k}] <- {bugs.given(f'top{k}', height)} - {(_FREEDOM + len(basis)) / 2}"
            f" * log(1 + sum(pow({scaled}, 2)) / {_FREEDOM})"
        )
    return "log(height[mode] == max(height))"


def _log_volume(mode: Approximation) -> float:
    return sum(np.linalg.slogdet(root)[1] for root in (mode.root, mode.hyper_root))


def _span(start: int, stop: int) -> str:
    return f"z[{stop}]" if stop == start + 1 else f"z[{start + 1}:{stop}]"
