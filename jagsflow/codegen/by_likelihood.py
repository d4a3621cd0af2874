"""The response in the dinterval form, where JAGS has no distribution for it.

A spline's baseline and a share who are cured are written by hand with the zeros trick. So they are
here: each row enters by its log-likelihood, in the parameters' own names, and none is imputed.
"""

import numpy as np

from jagsflow.bugs.builder import Builder
from jagsflow.codegen.tables import Table, baseline_times
from jagsflow.core.arrays import distinct_rows
from jagsflow.model.likelihood import Observations
from jagsflow.model.specification import Specification

_CEILING_A_ROW = 1000  # a density would have to be over exp of this to make a cost negative

type Nodes = dict[str, str]  # by role


def write_likelihood(bugs: Builder, spec: Specification, nodes: Nodes) -> None:
    """`nodes` has each parameter by role: its text, or the name of a vector if it varies by row."""
    bugs.section("JAGS has no such distribution. A Poisson zero has log-probability -cost, and the")
    bugs.add("# ceiling keeps that positive. t is a row's residual.", "e <- exp(1)")
    ceiling = bugs.given("ceiling", _CEILING_A_ROW * len(spec.kept))
    # A batch for each group's rows, so that an effect's update recomputes only those.
    codes = [np.zeros(len(spec.kept)), *(group.codes for group in spec.layout.groups)]
    cell, seen, costs = distinct_rows(np.column_stack(codes))[1], spec.observations, [ceiling]
    varying = [*spec.layout.designs] if spec.layout.is_regression else []
    for suffix, bounds in {"": seen, "_window": seen.window}.items():
        for kind, places in bounds.kinds.items() if bounds else []:
            rows = places[np.argsort(cell[places], kind="stable")]
            table = Table(bugs, kind + suffix, np.unique(cell[rows], True)[1], len(rows))
            with table.loop():
                own = {role: table.picked(nodes[role], "row", rows) for role in varying}
                cost = _cost(table, kind, (bounds or seen)[rows], nodes, own)
                costs += table.pay(f"-({cost})" if suffix else cost, ceiling)
    bugs.add(f"{bugs.given('zero', 0)} ~ dpois({' + '.join(costs)})")


def _cost(table: Table, kind: str, seen: Observations, shared: Nodes, own: Nodes) -> str:
    """Minus the log-likelihood of a batch of rows, which are all of this kind."""
    family, ends = seen.family, {"t": seen.upper if kind == "left" else seen.lower}
    values = shared | own
    if (spread := family.spread) and spread.power != 1:  # its node is a shape
        values["spread"] = f"pow({values['spread']}, {1 / spread.power:g})"
    for name, bound in (ends | {"upper": seen.upper} if kind == "interval" else ends).items():
        if spline := family.baseline:
            rise = baseline_times(table, f"{name}_basis", spline.heights(bound), own)
            level = f"{table.bugs.given('middle', spline.middle)} + {rise}"
        else:
            level = table.column(f"{name}_bound", bound)
        residual = f"{level} - ({values['eta']})"
        scaled = f"({residual}) / {values['spread']}" if family.scaled else residual
        values[name] = table.define(name, scaled)
    cost = family.cost(kind, seen.upper, values, None, by_logs=True)
    if kind == "exact" and (normaliser := family.marginal.normaliser.format(gap=0, **values)):
        cost += f" + sum({table.column('ones', np.ones(len(seen.upper)))} * ({normaliser}))"
    if kind == "exact" and spline:
        cost += f" - sum(log({baseline_times(table, 'slopes', spline.slopes(bound), own)}))"
    return cost
