"""The check of each rewrite, in two links that NumPy's reading of the model joins.

JAGS must give every node of the user's own text the log density that NumPy does. And it must give
the rewritten program NumPy's log density of the parameters, in the bulk and in the tails.
"""

from collections.abc import Mapping

import numpy as np

from jagsflow.bugs.distributions import COARSENING
from jagsflow.bugs.program import Program
from jagsflow.bugs.syntax import Relation
from jagsflow.core.arrays import Floats
from jagsflow.jags.engine import Engine
from jagsflow.own.geometry.target import Target
from jagsflow.own.graph.terms import Unresolved, by_row
from jagsflow.own.inits.given import graph_state
from jagsflow.own.rewrite.writer import Rewrite, unused_prefix
from jagsflow.tuning.proposals import RANGE

_POINTS = 96  # of which JAGS, picking at random three times as often, visits about 90
_DRAWS = 16  # to show that the block update gives the same coordinates
_TOLERANCE = 1e-5  # about the Hellinger distance between the two posteriors


class AnnotatedModel:
    """`code` is the user's text with a node beside each relation that computes its log density.

    For a relation that has none, the node sums its arguments.
    """

    def __init__(self, code: str, target: Target) -> None:
        self._factors, self._labels, graph = target.factors, target.labels, target.graph
        self._plates, self._names = graph.rows_holding(graph.informative), dict[Relation, str]()
        prefix = unused_prefix(graph.syntax.variables)
        counters = [values for plate in self._plates for values in plate.rows.counters.values()]
        self._shift = int(max([0, *(1 - values.min() for values in counters)]))
        shift = f" + {self._shift}" if self._shift else ""  # a counter may start below 1
        # From the end, so that the spans still hold.
        for relation, plate in reversed({plate.relation: plate for plate in self._plates}.items()):
            assert relation.spans
            node, arguments, bounds = relation.spans
            law = plate.law.name if plate.law else str(relation.distribution)[1:]
            value = f"logdensity.{law}({code[node]}, {code[arguments]})"
            value = f"sum({code[arguments]})" if relation.distribution in COARSENING else value
            self._names[relation] = name = f"{prefix}check{len(self._names)}"
            indices = ", ".join(counter + shift for counter, _ in relation.loops)
            code = f"{code[: bounds.stop]} {name}[{indices or 1}] <- {value}{code[bounds.stop :]}"
        self.code = code

    def verify(self, engine: Engine) -> None:
        """Raise Unresolved unless the two agree at the next draw of each chain of `code`."""
        engine.stop_adapting()
        traces = engine.sample(list(self._names.values()), 1)
        for chain in range(engine.chains):
            state = graph_state(self._factors.graph, engine.state(chain))
            for plate in self._plates:
                counters = (plate.rows.counters[counter] for counter, _ in plate.relation.loops)
                at = [values.astype(int) + self._shift - 1 for values in counters]
                theirs = traces[self._names[plate.relation]][*at or [[0]], 0, chain]
                if plate.relation.distribution in COARSENING:
                    ours = sum(by_row(values).sum(axis=1) for values in plate.values(state))
                else:
                    ours = self._factors.untruncated(plate).value(state)
                if not np.isclose(ours, theirs, rtol=1e-7, atol=1e-7, equal_nan=True).all():
                    raise Unresolved(f"line {plate.relation.line} has another density in JAGS")
            if self._labels:
                self._labels.verify(state)
            for factor in self._factors.censored:
                x, (lower, upper) = state[factor.plate.target], factor.limits
                if not ((lower.value(state) <= x) & (x <= upper.value(state))).all():
                    raise Unresolved(f"line {factor.plate.relation.line} has other limits in JAGS")


def verify_density(rewrite: Rewrite, start: Floats, rng: np.random.Generator) -> float:
    """Compare at the `start` and at points far wider than the posterior. Returns JAGS's highest."""
    coordinates, target = rewrite.coordinates, rewrite.coordinates.target
    shared = coordinates.whitening.scores(coordinates.whitening.sample.points)
    order = np.argsort(np.abs(shared).max(axis=1))
    shared = shared[order[(np.linspace(0, 0.999, _POINTS) ** 0.5 * len(order)).astype(int)]]
    z = coordinates.proposed(_POINTS, rng) * rng.choice([1, 1, 1, 2], (_POINTS, 1))
    z[_POINTS // 8 :, : shared.shape[1]] = shared[_POINTS // 8 :]
    z[0] = start
    engine, prefix = Engine(*rewrite.probe(z), modules=()), rewrite.prefix
    generator = {".RNG.name": "base::Mersenne-Twister", ".RNG.seed": rng.integers(2**31)}
    engine.initialize([{f"{prefix}pick": RANGE / _POINTS / 2} | generator])
    engine.stop_adapting()
    nodes = [f"{prefix}row", rewrite.log_density, *target.density.replay.nodes]
    traces = engine.sample(nodes, 3 * _POINTS)
    rows, first = np.unique(traces[nodes[0]].ravel().astype(int) - 1, return_index=True)
    return _compare(rewrite, z[rows], {name: traces[name][..., first, :] for name in nodes})


def verify_draws(rewrite: Rewrite, program: Program, seed: int) -> None:
    """At a few draws of the program itself."""
    inits = program.seeded_inits(1, seed)
    engine = Engine.started(program.code, program.data, program.modules, inits)
    engine.stop_adapting()
    nodes = rewrite.coordinates.target.density.replay.nodes
    traces = engine.sample([*nodes, *rewrite.names, rewrite.log_density], _DRAWS)
    z = [traces[name].T.reshape(-1, len(traces[name])) for name in rewrite.names]
    _compare(rewrite, np.hstack(z), traces)


def _compare(rewrite: Rewrite, z: Floats, traces: Mapping[str, Floats]) -> float:
    """JAGS's parameters and log density at the coordinates, against NumPy's. Returns its highest.

    Roots of the densities are compared, so a gap counts as far as either program goes there.
    """
    x, ours = rewrite.coordinates.values(z)
    theirs = traces[rewrite.log_density].T.ravel()
    theirs, best = np.where(np.isfinite(theirs), theirs, -np.inf), ours.argmax()
    roots = [np.exp((logs - logs[best]) / 2 + _allowance(ours)) for logs in (ours, theirs)]
    matters = roots[0] > _TOLERANCE
    gaps = np.abs(rewrite.coordinates.target.density.replay.draws(traces) - x)[matters]
    allowed = _TOLERANCE * np.ptp(x[matters], axis=0) + 1e-12 * np.abs(x[matters])
    if not ((gaps <= allowed).all() and (np.abs(roots[0] - roots[1]) < _TOLERANCE).all()):
        raise Unresolved("its rewritten density differs in JAGS")
    return float(theirs[best])


def _allowance(logs: Floats) -> float:
    """Half the fall from the highest point to typical ones, which grows with the dimension."""
    return (logs.max() - np.sort(logs)[-1 - len(logs) // 10]) / 2
