"""The check of each rewrite, in two links that NumPy's reading of the model joins.

JAGS must give every node of the user's own text the log density that NumPy does. And it must give
the rewritten program NumPy's log density of the parameters, in the bulk and in the tails.
"""

from collections.abc import Mapping

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.jags.engine import Engine
from jagsflow.own.geometry.target import Target
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.terms import Unresolved, by_row
from jagsflow.own.rewrite.writer import Rewrite, unused_prefix
from jagsflow.tuning.proposals import RANGE

_POINTS = 96
_TOLERANCE = 1e-5  # about the Hellinger distance between the two posteriors
_DIFFERS = "its rewritten density differs in JAGS"


class Reading:
    """`code` is the user's text with a node beside each relation that computes its log density."""

    def __init__(self, code: str, target: Target) -> None:
        self._target, graph = target, target.graph
        self._plates = [plate for plate in graph.random if graph.informative[plate.target].any()]
        relations = sorted({p.relation for p in self._plates}, key=lambda r: r.spans or ())
        prefix = unused_prefix(graph.syntax.variables)
        self._names = {relation: f"{prefix}check{k}" for k, relation in enumerate(relations)}
        counters = [values for plate in self._plates for values in plate.rows.counters.values()]
        self._shift = int(max([0, *(1 - values.min() for values in counters)]))
        for plate in sorted({p.relation: p for p in self._plates}.values(), key=_end, reverse=True):
            relation = plate.relation
            assert relation.spans
            node, arguments = code[relation.spans.target], code[relation.spans.arguments]
            value = f"sum({arguments})"
            if relation.distribution not in ("dinterval", "dround"):
                law = plate.law.name if plate.law else str(relation.distribution)[1:]
                value = f"logdensity.{law}({node}, {arguments})"
            indices = [
                f"{counter} + {self._shift}" if self._shift else counter
                for counter, _ in relation.loops
            ]
            added = f" {self._names[relation]}[{', '.join(indices) or 1}] <- {value}"
            code = code[: _end(plate)] + added + code[_end(plate) :]
        self.code = code

    def verify(self, engine: Engine) -> None:
        """At the next draw of each chain of `code`."""
        factors, graph = self._target.factors, self._target.graph
        engine.stop_adapting()
        traces = engine.sample(list(self._names.values()), 1)
        for chain in range(engine.chains):
            state = graph.values.copy()
            for name, values in engine.state(chain).items():
                if name in graph.cells:
                    state[graph.cells[name]] = np.fmax(values, state[graph.cells[name]])
            graph.evaluate(state)
            for plate in self._plates:
                plate = plate.take(by_row(graph.informative[plate.target])[:, 0])
                at = [
                    plate.rows.counters[c].astype(int) + self._shift - 1
                    for c, _ in plate.relation.loops
                ]
                theirs = traces[self._names[plate.relation]][*at or [[0]], 0, chain]
                if plate.relation.distribution in ("dinterval", "dround"):
                    ours = sum(by_row(values).sum(axis=1) for values in plate.values(state))
                else:
                    ours = factors.untruncated(plate).value(state)
                if not np.isclose(ours, theirs, rtol=1e-7, atol=1e-7, equal_nan=True).all():
                    raise Unresolved(f"line {plate.relation.line} has another density in JAGS")
            for factor in factors.censored:
                assert factor.limits
                lower, upper = (limit.value(state) for limit in factor.limits)
                if not (
                    (lower <= state[factor.plate.target]) & (state[factor.plate.target] <= upper)
                ).all():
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
    return _compare(
        rewrite, z[rows], {name: trace[..., first, :] for name, trace in traces.items()}
    )


def verify_draws(rewrite: Rewrite, traces: Mapping[str, Floats]) -> None:
    """At some draws of the program itself."""
    last = {name: trace[..., -4:, :] for name, trace in traces.items()}
    z = [last[name].T.reshape(-1, len(last[name])) for name in rewrite.names]
    _compare(rewrite, np.hstack(z), last)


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
    same_values = (
        gaps <= _TOLERANCE * np.ptp(x[matters], axis=0) + 1e-12 * np.abs(x[matters])
    ).all()
    if not (same_values and (np.abs(roots[0] - roots[1]) < _TOLERANCE).all()):
        raise Unresolved(_DIFFERS)
    return float(theirs[best])


def _allowance(logs: Floats) -> float:
    """Half the fall from the highest point to typical ones, which grows with the dimension."""
    return (logs.max() - np.sort(logs)[-1 - len(logs) // 10]) / 2


def _end(plate: Plate) -> int:
    assert plate.relation.spans
    return plate.relation.spans.bounds.stop
