"""The rewritten program: the parameters from their coordinates, then the log density."""

from collections.abc import Collection
from typing import Any

import numpy as np

from jagsflow.bugs.builder import Builder
from jagsflow.core.arrays import Floats, Ints
from jagsflow.own.geometry.coordinates import Coordinates
from jagsflow.own.graph.terms import Summed
from jagsflow.own.rewrite.algebra import Ranges
from jagsflow.own.rewrite.inline import inlined
from jagsflow.own.rewrite.laws import LawFormulas
from jagsflow.own.rewrite.outputs import KeptRelations
from jagsflow.own.rewrite.sums import LogDensitySum, write_draws, write_sums
from jagsflow.own.rewrite.vectors import VectorCode
from jagsflow.tuning.mixture import of_component
from jagsflow.tuning.proposals import RANGE

_HEADROOM = 1e6  # a Poisson mean must stay positive, however high the density climbs
# A block's update, fitted to the times of fifty models: it costs so many times the density's
# calls, and so many nanoseconds for each number of its data and for each unknown.
_CALL, _NUMBER, _UNKNOWN = 1.4, 0.5, 650


def unused_prefix(variables: Collection[str]) -> str:
    """One that no variable of the user's begins with."""
    prefixes = ("jf" + "_" * length for length in range(1, 2 + max(map(len, variables))))
    return next(each for each in prefixes if not any(name.startswith(each) for name in variables))


class Rewrite:
    """`monitored` names the variables to deliver. Raises Unresolved for what it cannot write."""

    def __init__(
        self, coordinates: Coordinates, monitored: Collection[str], typical: Floats
    ) -> None:
        """`typical` holds values of the parameters from the bulk of the posterior."""
        self.coordinates, graph = coordinates, (target := coordinates.target).graph
        lower, upper = (np.where(graph.fixed, graph.values, end) for end in (-np.inf, np.inf))
        lower[target.cells], upper[target.cells] = target.lower, target.upper
        self.prefix = prefix = unused_prefix(graph.syntax.variables)
        self.code = code = VectorCode(graph, Ranges(lower, upper), prefix)
        self.names = [f"{prefix}z", f"{prefix}score"][: len(coordinates.proposals)]
        self.start_names = [f"{name}_u" for name in self.names]
        self.log_density = f"{prefix}log_density"
        states = target.density.replay.states(typical)
        self._sum = LogDensitySum(code, LawFormulas(graph, code.ranges, states))
        self._write_shared()
        first, scores = 0, self.names[-1]
        if coordinates.ties is not None:
            scores = code.named("scores", f"{code.given('ties', coordinates.ties)} %*% {scores}")
        for k, each in enumerate(coordinates.marginal.sets):
            self._write_effects(k, f"{scores}[{first + 1}:{(first := first + len(each.columns))}]")
        code.lines += ["", "# The log density. A censored row counts by its probability."]
        counts = target.density.by_term(target.density.counts.astype(float))
        for (term, _), own in zip(target.density.terms, counts, strict=True):
            if isinstance(term, Summed):
                sums = write_sums(code, self._sum.laws, term)
                self._sum.parts[f"inprod({code.given('weight', own)}, {sums})"] = 1.0
            else:
                self._sum.add(term, own)
        parts = self._sum.texts()
        code.lines.append(f"{self.log_density} <- " + " +\n    ".join(parts or ["0"]))
        self._lines = list(code.lines)
        if labels := target.labels:
            write_draws(code, labels, target.density.places[: len(labels.summed.index)])
        self._steps = KeptRelations(code, target, (), states)
        self.outputs = KeptRelations(code, target, monitored, states)

    def program(self, highest: float) -> tuple[str, dict[str, Any]]:
        """Its code and data. `highest` is about the most that the log density reaches."""
        bugs = Builder()
        bugs.section("Written by jagsflow, for the same posterior as the model that it was given.")
        bugs.section("The block update: one uniform node moves many coordinates. Do not adapt it.")
        for proposals, name in zip(self.coordinates.proposals, self.names, strict=True):
            proposals.write(bugs, name)
        bugs.add(*self.code.lines)
        bugs.section("A Poisson zero has minus its mean as log probability.")
        ceiling = bugs.given(f"{self.prefix}ceiling", np.round(highest + _HEADROOM))
        bugs.add(f"{bugs.given(f'{self.prefix}zero', 0)} ~ dpois({ceiling} - {self.log_density})")
        return self.outputs.complete(bugs)

    def probe(self, points: Floats) -> tuple[str, dict[str, Any]]:
        """The same log density at a random row of `points` in each iteration, whatever it is."""
        bugs, prefix, last = Builder(), self.prefix, 0
        table = bugs.given(f"{prefix}points", np.column_stack([points, points[:, 0]]))
        bugs.add(f"{prefix}pick ~ dunif(0, {RANGE})")
        bugs.add(f"{prefix}row <- trunc({prefix}pick * {(len(points) - 0.001) / RANGE}) + 1")
        for proposals, name in zip(self.coordinates.proposals, self.names, strict=True):
            first, last = last + 1, last + proposals.size
            bugs.add(f"{name}[1:{proposals.size}] <- {table}[{prefix}row, {first}:{last}]")
        bugs.add(*self._lines)
        zero = bugs.given(f"{prefix}zero", 0)
        bugs.add(f"{zero} ~ dpois(ifelse({self.log_density} > 0, 1, 1))")
        return self._steps.complete(bugs)

    @property
    def cost(self) -> float:
        """Of an iteration, in which each block evaluates the density two or three times."""
        code, coordinates = self.code, self.coordinates
        each = _CALL * sum(code.calls.values()) + _UNKNOWN * len(coordinates.target.cells)
        each += _NUMBER * sum(values.size for values in code.data.values())
        return each * sum(len(proposals.sizes) for proposals in coordinates.proposals)

    def _write_shared(self) -> None:
        code, target, whitening = self.code, self.coordinates.target, self.coordinates.whitening
        shared, u = self.coordinates.shared, f"{self.prefix}u"
        centre, root = code.given("centre", whitening.centre), code.given("root", whitening.root)
        code.lines += ["", "# The parameters, from a scale without bounds on which z is whitened."]
        inside = code.named("inside", f"abs({self.names[0]}) < {whitening.reach:g}")
        times = "%*%" if len(shared) > 1 else "*"
        code.lines.append(f"{u} <- {centre} + {root} {times} ({inside} * {self.names[0]})")
        self._sum.parts[f"log(prod({inside}))"] = 1.0
        values = {}
        for place, column in enumerate(shared, start=1):
            values[target.cells[column]] = self._bounded(f"{u}[{place}]", np.array([column]))
        for cells in (node for nodes in target.simplexes for node in nodes):
            logs = code.named("logs", f"c({', '.join(values[cell] for cell in cells)})")
            odds = code.named("odds", f"pow(exp(1), {logs} - max({logs}))")
            shares = code.named("shares", f"{odds} / sum({odds})")
            values |= {cell: f"{shares}[{k}]" for k, cell in enumerate(cells, 1)}
            self._sum.parts |= {f"sum(log({shares}))": 1.0, f"sum({logs})^2": -0.5}
        code.lines += [f"{target.graph.label(cell)} <- {value}" for cell, value in values.items()]
        if len((marginal := self.coordinates.marginal).maps) > 1:
            code.lines += marginal.mixture.nearest_in_bugs(code.given, u, f"{self.prefix}mode")

    def _write_effects(self, k: int, scores: str) -> None:
        """The kth set, from its scores, as `tuning.effects` has it."""
        code, target, marginal = self.code, self.coordinates.target, self.coordinates.marginal
        effects, size = marginal.maps[0][k], len(marginal.sets[k].columns)

        def given(name: str) -> str:
            values = [getattr(maps[k], name) for maps in marginal.maps]
            return of_component(code.given, name, values, f"{self.prefix}mode")

        shared = [f"{self.prefix}u[{place + 1}]" for place in range(len(marginal.shared))]
        for place, (knots, warp) in marginal.warps.items():
            table = f"{code.given('knots', knots)}, {code.given('warp', warp)}"
            shared[place] = f"interp.lin({shared[place]}, {table})"
        warped = f"c({', '.join(shared)})" if marginal.warps else f"{self.prefix}u"
        t = code.named("offsets", f"c(1, {warped} - {given('origin')})")
        centre, pull = given("centre"), f"{given('pull')} %*% {t}"
        root = code.named("weight", f"pow(exp(1), {given('stretch')} %*% {t})")
        precision, pull = f"{root} * {root}", f"{root} * ({pull})"
        if prior := marginal.sets[k].prior:
            mu, tau = (code.text(inlined(target.graph, term, split=False)) for term in prior)
            precision, pull = f"{precision} + {tau}", f"{pull} + {tau} * ({mu} - {centre})"
        precision = code.named("precision", precision)
        mean = code.named("mean", f"{centre} + ({pull}) / {precision}")
        sd = code.named("sd", f"1 / sqrt({precision})")
        u = code.named("effect", f"{mean} + {sd} * {scores}")
        least = code.number("bound", np.exp([effects.least_log_sd]))
        self._sum.parts |= {f"sum(log({sd}))": 1.0, f"log(min({sd}) > {least})": 1.0}
        for basis in (own for columns, own in target.waves if columns[0] == effects.columns[0]):
            u = f"{code.given('basis', basis)} %*% {u}"
        values = code.named("effect", self._bounded(u, effects.columns))
        code.loop(size, f"{code.element(target.cells[effects.columns])} <- {values}[{code.row}]")

    def _bounded(self, u: str, columns: Ints) -> str:
        """The values of cells with the same kind of bounds. Adds the Jacobian to the density."""
        code, target, many = self.code, self.coordinates.target, len(columns) > 1
        if not (target.between | target.one_sided)[columns[0]]:
            return u
        total, end = ("sum({})" if many else "{}").format, code.number("bound", target.end[columns])
        if target.between[columns[0]]:
            share = code.named("share", f"1 / (1 + pow(exp(1), -{u}))" if many else f"ilogit({u})")
            self._sum.parts |= {total(f"log({share})"): 2.0, total(u): -1.0}
            width = code.number("bound", (target.upper - target.lower)[columns])
            return f"{end} + {width} * {share}".removeprefix("0 + ")
        self._sum.parts[total(u)] = 1.0
        distance = f"pow(exp(1), {u})" if many else f"exp({u})"
        sign = "+" if target.sign[columns[0]] > 0 else "-"
        return f"{end} {sign} {distance}".removeprefix("0 + ")
