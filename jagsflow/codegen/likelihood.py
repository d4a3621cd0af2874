"""The rows in the marginal form. Censoring and truncation wrap any family's terms here."""

from dataclasses import dataclass

import numpy as np

from jagsflow.bugs.builder import Builder
from jagsflow.codegen.hidden_values import HiddenWriter
from jagsflow.codegen.nodes import block_stems, triangle_times, write_joint_root
from jagsflow.codegen.pooling import Arrangement, Latent, ResidualRows, RowSet
from jagsflow.codegen.tables import Table, baseline_times, effect_terms
from jagsflow.core.arrays import distinct_rows
from jagsflow.families.spline import Spline
from jagsflow.laplace.approximation import Approximation
from jagsflow.model.specification import Specification
from jagsflow.model.terms.base import RESPONSE
from jagsflow.model.terms.joint import JointNormal

_HEADINGS = {
    "exact": "Measured rows",
    "between": "What the measured rows say about each group",
    "left": "Rows below a limit",
    "right": "Rows above a limit",
    "interval": "Rows between two limits",
    "window": "The probability of being in the data",
}


@dataclass(eq=False)
class _RowWriter:
    """Tables hold residuals from the `mode`. `move` is the node with the coefficients' change."""

    bugs: Builder
    mode: Approximation
    move: str
    hidden: HiddenWriter | None

    def _one_and_move(self, equation: int) -> str:
        equations = self.mode.density.basis.equations
        span, whole = equations[equation].coefficients, len(equations) == 1
        return f"c(1, {self.move}{'' if whole else f'[{span.start + 1}:{span.stop}]'})"

    def _effects(self, table: Table, rows: ResidualRows, equation: int) -> list[str]:
        stems = block_stems(self.mode.density.model.parameters)
        widths = [group.values.shape[1] for group in self.mode.density.groups]
        slopes = np.hsplit(rows.slopes, np.cumsum(widths))
        return [
            term
            for k, block in enumerate(self.mode.density.basis.blocks)
            if block.equation == equation
            for term in effect_terms(table, stems[k], rows.codes[:, k], slopes[k])
        ]


class JointWriter(_RowWriter):
    """The censored variables' joint normal density, as that of independent scores."""

    def write(self, joint: JointNormal, row_sets: list[RowSet]) -> list[str]:
        """Return the costs that no batch of rows pays for itself."""
        bugs, count = self.bugs, len(joint.names)
        bugs.section("The censored variables' residuals, and their scores.")
        partials = joint.split(np.arange(self.mode.density.basis.size))[2]
        root = write_joint_root(bugs, joint, [f"tanh(theta[{place + 1}])" for place in partials])
        bugs.add(*(f"to_residual{k} <- {self._one_and_move(k)}" for k in range(1, count + 1)))
        logs = " + ".join(f"log({root[a, a]})" for a in range(count))
        costs = [f"-{self.mode.density.model.weights.sum()} * ({logs})"]
        for each in row_sets:
            table = Table(bugs, each.name, each.firsts, len(each.rows))
            with table.loop():
                residuals = [self._residual(table, each.rows, k) for k in range(count)]
                scores = [triangle_times(root, residuals, a) for a in range(count)]
                costs += table.pay_for_scores(scores)
        return costs

    def _residual(self, table: Table, rows: ResidualRows, k: int) -> str:
        cells = table.given(f"rows{k + 1}", np.column_stack([rows.residual[:, k], -rows.x]))
        parts = [f"{table.rows(cells)} %*% to_residual{k + 1}", *self._effects(table, rows, k + 1)]
        value = [self.hidden.value(table, k, rows.hidden)] if self.hidden and rows.is_hidden else []
        return table.define(f"residual{k + 1}", " + ".join([*value, " - ".join(parts)]))


@dataclass(eq=False)
class ResponseWriter(_RowWriter):
    """The response's rows, a table for each kind of censoring."""

    def __post_init__(self) -> None:
        model = self.mode.density.model
        self.family, self.varying = model.family, [*model.rows.others]
        # One spread for all rows is cheapest applied before they are multiplied out.
        is_early = self.family.scaled and "spread" not in self.varying
        self.early = " / spread_value" if is_early else ""

    def write(self, spec: Specification, rows: Arrangement) -> list[str]:
        """Return the costs that no batch of rows pays for itself."""
        bugs = self.bugs
        bugs.section(
            "Each table of rows, times to_residual, gives residuals. Equal rows are merged."
        )
        values = self._write_other_parameters(spec, rows.profiles)
        bugs.add(f"to_residual <- {self._one_and_move(RESPONSE)}{self.early}")
        costs = [cost for each in rows.sets for cost in self._write_set(each, spec)]
        if spline := self.family.baseline:
            costs += [
                self._write_slopes(each, spline) for each in rows.sets if each.kind == "exact"
            ]
        costs += self._write_latent(rows.latent) if rows.latent else []
        gap = bugs.given("gap", rows.gap) if rows.gap.any() else "0"
        for name, count, text in [
            ("densities", rows.densities, self.family.marginal.normaliser),
            ("true_zeros", rows.zeros, "-log({zero})"),
        ]:
            if text and count.any():
                cost = f"{bugs.given(name, count)} * ({text.format(gap=gap, **values)})"
                costs.append(f"sum({cost})" if len(count) > 1 else cost)
        return costs

    def _write_other_parameters(self, spec: Specification, profiles: np.ndarray) -> dict[str, str]:
        """The node of each but eta: one value, or one for each of the `profiles`."""
        first, nodes = np.unique(self.mode.density.places, return_index=True)[1][profiles], {}
        for parameter in self.family.parameters[1:]:
            role, span = parameter.role, spec.layout.coefficients[parameter.role]
            value = parameter.link.bugs_inverse.format(f"theta[{span.stop}]")
            if role in self.varying:
                x = self.bugs.given(f"{role}_profiles", spec.rows.others[role][first])
                coefficients = f"theta[{span.start + 1}:{span.stop}]"
                value = parameter.link.bugs_each.format(f"{x} %*% {coefficients}")
            nodes[role] = self.bugs.define(f"{role}_value", value)
        return nodes

    def _write_set(self, each: RowSet, spec: Specification) -> list[str]:
        rows, family = each.rows, self.family
        pooled = each.kind == "exact" and family.marginal.pooling and not rows.is_hidden
        heading = _HEADINGS[each.name.rpartition("_")[2]] + ", with hidden values" * rows.is_hidden
        self.bugs.section(heading + ", as sufficient statistics" * bool(pooled))
        table = Table(self.bugs, each.name, each.firsts, len(rows))
        values = self._by_count(table, rows) if each.kind == "exact" else {}
        with table.loop():
            counts = table.column("count", rows.count) if (rows.count > 1).any() else None
            values |= self._bounds(table, each)
            # Under truncation, rows and windows can both be improbable where the posterior is high.
            cost = family.cost(each.kind, rows.upper, values, counts, bool(spec.window))
            return table.pay(f"-({cost})", "ceiling") if each.divides else table.pay(cost)

    def _write_slopes(self, each: RowSet, spline: Spline) -> str:
        """The baseline's part of the events' density. No effect changes it, so it is one batch."""
        rows = each.rows
        table = Table(self.bugs, f"{each.name}_slope", each.firsts[:1], len(rows))
        slopes = baseline_times(table, "basis", spline.slopes(rows.upper), self._own(table, rows))
        return table.define("cost", f"-inprod({table.column('count', rows.count)}, log({slopes}))")

    def _by_count(self, table: Table, rows: ResidualRows) -> dict[str, str]:
        if not (text := self.family.marginal.by_count):
            return {}
        first, place = distinct_rows(np.column_stack([rows.upper, rows.profile]))
        values = {"t": table.given("values", rows.upper[first]), "spread": "spread_value"}
        if "spread" in self.varying:
            values["spread"] += f"[{table.given('profiles', rows.profile[first] + 1)}]"
        node = self.bugs.define(f"{table.name}_by_count", text.format(**values))
        return {"by_count": table.picked(node, "value", place)}

    def _bounds(self, table: Table, each: RowSet) -> dict[str, str]:
        """The nodes that the family's text takes."""
        rows, values = each.rows, self.values(table, each.rows)
        if self.family.support.discrete:
            values["eta"] = f"(-{values['t']})"
            if "{t}" in self.family.term(each.kind, rows.upper).text:  # rjags warns of unused data
                values["t"] = table.column("y", rows.upper if each.kind == "left" else rows.lower)
            if each.kind == "interval":
                values["upper"] = table.column("upper", rows.upper)
            return values
        width = "0"
        if each.kind == "interval" and (spline := self.family.baseline):
            rise = spline.heights(rows.upper) - spline.heights(rows.lower)
            width = table.define(
                "rise", baseline_times(table, "width", rise, self._own(table, rows))
            )
        elif each.kind == "interval":
            width = f"{table.column('width', rows.upper - rows.lower)}{self._scale(values)}"
        if each.flush and (reach := self.family.marginal.far_residuals):
            # Held where the end that a row shares with its window would underflow.
            bound, sign = (reach[1], ">") if each.flush < 0 else (f"{reach[0]} - {width}", "<")
            held = f"ifelse({{t}} {sign} {bound}, {bound}, {{t}})".format(**values)
            values["t"] = table.define("held", held)
        return values | {"upper": f"({values['t']} + {width})"}

    def _own(self, table: Table, rows: ResidualRows) -> dict[str, str]:
        """These rows' node of each parameter that has predictors, by role."""
        return {k: table.picked(f"{k}_value", "profile", rows.profile) for k in self.varying}

    def values(self, table: Table, rows: ResidualRows) -> dict[str, str]:
        """Define these rows' residuals, `t`. Return that node and the other parameters' by role."""
        own, at_mode, rise = self._own(table, rows), rows.residual, ""
        values = {each.role: f"{each.role}_value" for each in self.family.parameters[1:]} | own
        if spline := self.family.baseline:  # the spline of a bound takes the place of the bound
            heights = spline.heights(np.where(rows.lower == -np.inf, rows.upper, rows.lower))
            at_mode = at_mode - heights.sum(axis=0)
            rise = f" + {baseline_times(table, 'basis', heights, own)}"
        cells = table.given("rows", np.column_stack([at_mode, -rows.x]))
        parts = [f"{table.rows(cells)} %*% to_residual{rise}"]
        if effects := self._effects(table, rows, RESPONSE):
            parts.append(f"({' + '.join(effects)}){self.early}")
        parts += self._censored_terms(table, self.hidden, rows) if self.hidden else []
        residual = " - ".join(parts)
        if self.family.scaled and not self.early:
            residual = f"({residual}) / {values['spread']}"
        return values | {"t": table.define("t", residual)}

    def _censored_terms(self, table: Table, writer: HiddenWriter, rows: ResidualRows) -> list[str]:
        """Each censored predictor times its slope, which the tables of hidden rows leave out."""
        found, own = [], writer.hidden.rows
        assert own.encoded.location.censored_x
        # Among rows with a latent value, some may be complete.
        loadings = own.encoded.location.censored_x.loadings[:, writer.hidden.copies[rows.hidden]]
        loadings = loadings * (rows.hidden >= 0)[:, None]
        for k, x in enumerate(loadings if rows.is_hidden else []):
            cells = np.column_stack([x @ self.mode.centre[self.mode.density.basis.spans["eta"]], x])
            value = writer.value(table, k, rows.hidden)
            value = f"pow(e, {value})" if own.on_logs[k] else value
            found.append(f"({table.times(f'slope{k + 1}', cells, 'to_residual')}) * {value}")
        return found

    def _scale(self, values: dict[str, str]) -> str:
        return f" / {values['spread']}" if self.family.scaled else ""

    def _write_latent(self, latent: Latent) -> list[str]:
        bugs, size, marginal = self.bugs, len(latent.rows), self.family.marginal
        bugs.section("Rows whose probability JAGS cannot compute keep a latent value.")
        table = Table(bugs, "latent", np.arange(size), size)
        with table.loop():
            values, excess = self.values(table, latent.rows), f"excess[{table.index}]"
            bugs.add(f"{excess} ~ dunif(0, {table.column('room', latent.room)})")
            step = f"{table.column('step', latent.step)} * {excess}{self._scale(values)}"
            t = f"({values['t']} + {step})"
            if self.family.support.discrete:
                t = f"({table.column('bound', latent.bound)} + trunc({step}))"
                values["eta"] = f"(-{values['t']})"
                values["by_count"] = marginal.by_count.format(**values | {"t": t})
            cost = marginal.exact.format(**values | {"t": t})
            return table.pay(cost + f" - {t}" * marginal.less_t)
