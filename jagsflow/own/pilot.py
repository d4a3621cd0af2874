"""Short runs of rival programs, to find the one with the most effective draws for its cost."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from jagsflow.bugs.program import Program, State
from jagsflow.core.arrays import Floats, is_constant
from jagsflow.jags.engine import Engine
from jagsflow.jags.library import JagsError

_WARM_UP, _FIRST_DRAWS = 120, 320  # for each chain, and for all together
_ROUNDS = 6
_CLOSE = 2.5  # a ratio of speeds that a longer run might overturn
_HOPELESS = 1e-12
_MOST_CELLS = 500  # that are judged


class Pilot:
    """Keeps `traces` of the `nodes`, and the `efficiency` of those that are `judged`.

    That is the least effective sample size for each draw, and is 1 until it has run. `cost` is
    that of an iteration. `code` may stand in for the program's. Once its engine fails
    `is_accurate`, it loses every race.
    """

    def __init__(
        self,
        program: Program,
        inits: Sequence[State],
        nodes: Collection[str],
        judged: Collection[str],
        code: str | None = None,
    ) -> None:
        self.program, self._nodes, self._judged = program, sorted({*nodes, *judged}), judged
        self.engine = Engine(code or program.code, program.data, len(inits), program.modules)
        self.engine.initialize(inits)
        self.traces: dict[str, Floats] = {}
        self.cost, self.efficiency, self.iterations = 1.0, 1.0, 0
        self.is_accurate: Callable[[Engine], bool] = lambda _: True

    @property
    def speed(self) -> float:
        return self.efficiency / self.cost

    def cost_of_run(self, iterations: int) -> float:
        """Of so many over all chains, or of converging if that takes more."""
        return self.cost * (
            4 * self.program.burnin + max(iterations, 2000 + 1200 / self.efficiency)
        )

    def advance(self) -> None:
        """Double the draws."""
        if not self.traces:
            self.engine.update(_WARM_UP if self.program.adapt else 0)
            self.engine.stop_adapting()
        draws = max(_FIRST_DRAWS, self.iterations)
        for name, trace in self.engine.sample(self._nodes, draws // self.engine.chains).items():
            earlier = self.traces.get(name, trace[..., :0, :])
            self.traces[name] = np.concatenate([earlier, trace], axis=-2)
        self.iterations += draws
        self.efficiency = _least_efficiency([self.traces[name] for name in self._judged])
        if not self.is_accurate(self.engine):
            self.efficiency = _HOPELESS


def race(pilots: Sequence[Pilot], iterations: int) -> Pilot:
    """The fastest. They run for as long as that might change, and costs little."""
    for _ in range(_ROUNDS if len(pilots) > 1 else 0):
        leader = max(pilots, key=lambda each: each.speed)
        close = [each for each in pilots if each.traces and each.speed * _CLOSE > leader.speed]
        spent = sum(each.cost * each.iterations for each in close)
        if leader.traces and (len(close) < 2 or spent > 0.02 * leader.cost_of_run(iterations)):
            break
        for each in close if leader.traces else [leader]:
            try:
                each.advance()
            except JagsError:
                each.efficiency = _HOPELESS
    return max(pilots, key=lambda each: (bool(each.traces), each.speed))


def _least_efficiency(traces: list[Floats]) -> float:
    """From the autocorrelations of ranks, in which chains that differ count as correlated."""
    length, chains = traces[0].shape[-2:]
    draws = np.concatenate([trace.reshape(-1, length * chains) for trace in traces])
    draws = draws[~is_constant(draws)]
    if not len(draws := draws[:: 1 + len(draws) // _MOST_CELLS]):
        return 1.0
    ranks = np.array([np.searchsorted(np.sort(each), each) for each in draws])
    centred = (ranks - ranks.mean(axis=1, keepdims=True)).reshape(-1, length, chains)
    power = (np.abs(np.fft.rfft(centred, 2 * length, axis=1)) ** 2).sum(axis=2)
    covariances = np.fft.irfft(power)[:, :length]
    rho = covariances / covariances[:, :1]
    # Lags count while they stand clear of the noise, and then fade at the rate seen so far.
    clear = np.logical_and.accumulate(rho > 2 / np.sqrt(length * chains), axis=1)
    lags = clear.sum(axis=1)
    last = rho[np.arange(len(rho)), lags - 1]
    rate = np.where(lags > 1, last ** (1 / np.maximum(lags - 1, 1)), 0).clip(max=0.999)
    times = 2 * ((rho * clear).sum(axis=1) + last * rate / (1 - rate)) - 1
    return float(1 / times.max())
