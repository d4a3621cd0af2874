"""Short runs of rival programs, to find the one with the most effective draws for its cost.

It is a racing algorithm (Maron and Moore 1997, Artificial Intelligence Review 11:193): only the
rivals that might still win are run on. A rival that has not run is taken at its best, an effective
draw an iteration, so one that would lose even then never runs. Costs are counted and never timed,
so that a seed repeats.
"""

from collections.abc import Callable, Sequence

from jagsflow.jags.library import JagsError
from jagsflow.sampling.diagnostics import MIN_ESS
from jagsflow.sampling.run import Run
from jagsflow.sampling.sampler import Sampler
from jagsflow.sampling.settings import MAX_ITERATIONS, Settings

_ROUNDS = 6  # each of which doubles the draws
_CLOSE = 2.5  # a ratio of speeds that a longer run might overturn
_BUDGET = 0.02  # of the winner's run, that may go on telling close rivals apart
_HOPELESS = 1e-12  # an efficiency that loses to any other, and can still be divided by
_LEAST_RUN = 2000  # iterations over all chains, that a run takes however well it mixes
_OVERSHOOT = 1.2  # a run's effective draws, over those that it needs


class Pilot:
    """A rival, whose iterations each have a `cost`, and which begins with so many `draws` a chain.

    `judge` gives a run's effective draws for each draw, or 0 if the run is not to be trusted.
    """

    def __init__(
        self, sampler: Sampler, draws: int, judge: Callable[[Run], float], cost: float = 1.0
    ) -> None:
        self.sampler, self._draws, self.judge, self.cost = sampler, draws, judge, cost
        self.efficiency = max(judge(sampler.run), _HOPELESS) if sampler.length else 1.0

    @property
    def iterations(self) -> int:
        """Those kept so far, over all chains."""
        return self.sampler.length * self.sampler.settings.chains

    @property
    def speed(self) -> float:
        """Effective draws for a unit of cost."""
        return self.efficiency / self.cost

    def cost_of_run(self, iterations: int) -> float:
        """Of so many over all chains, or of converging if that takes more."""
        needed = _LEAST_RUN + _OVERSHOOT * MIN_ESS / self.efficiency
        return self.cost * (Settings.chains * self.sampler.program.burnin + max(iterations, needed))

    def advance(self) -> None:
        """Warm up and take the first draws, or else double them."""
        sampler = self.sampler if self.iterations else self.sampler.warmed_up()
        self.efficiency = max(self.judge(sampler.add(sampler.length or self._draws)), _HOPELESS)


def race[P: Pilot](pilots: Sequence[P], iterations: int = 0, rounds: int = _ROUNDS) -> P:
    """The fastest, for a run of so many `iterations` over all chains. A lone pilot is not run.

    With one of the `rounds`, no close race is run on.
    """
    for _ in range(rounds if len(pilots) > 1 else 0):
        leader = max(pilots, key=lambda each: each.speed)
        close = [each for each in pilots if each.iterations and each.speed * _CLOSE > leader.speed]
        longest = leader.cost * max(iterations, Settings.chains * MAX_ITERATIONS)
        budget = _BUDGET * min(leader.cost_of_run(iterations), longest)
        spent = sum(each.cost * each.iterations for each in close)
        if leader.iterations and (len(close) < 2 or spent > budget):
            break
        for each in close if leader.iterations else [leader]:
            try:
                each.advance()
            except JagsError:
                each.efficiency = _HOPELESS
    return max(pilots, key=lambda each: (bool(each.iterations), each.speed))
