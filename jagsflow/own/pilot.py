"""A form of a user's model as a rival in a race: a few short chains.

Its draws are not kept for the fit. They follow a far shorter warm-up than was asked for, and a
real one would cost the losers many times what the winner could save.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from jagsflow.bugs.program import Program, State, in_turn
from jagsflow.core.arrays import Floats
from jagsflow.core.chains import elements
from jagsflow.own.source import OwnSource, as_traces
from jagsflow.sampling.diagnostics import rough_efficiency
from jagsflow.sampling.race import Pilot
from jagsflow.sampling.run import Run
from jagsflow.sampling.sampler import Bar, Sampler
from jagsflow.sampling.settings import Settings

_WARM_UP = 120  # iterations of each chain: JAGS's slice samplers tune themselves in about 50
_FIRST_DRAWS = 320  # of all chains together: enough to tell efficiencies apart down to about 0.02
_KEPT_DRAW = 250  # nanoseconds to monitor and diagnose one value


class FormPilot(Pilot):
    """Keeps the parameters, but is judged by what the user monitors, which its cost begins with.

    `code` may stand in for that of the `program`.
    """

    def __init__(self, program: Program, inits: Sequence[State], code: str | None = None) -> None:
        assert isinstance(source := program.source, OwnSource)
        graph, parameters = (factors := source.model.known_factors()).graph, factors.parameter_names
        judged = [n for n in graph.names(graph.defined & ~graph.fixed) if n in source.monitors]

        def judge(run: Run) -> float:
            own = {name: run.posterior[name] for name in judged or parameters}
            return rough_efficiency(elements(own)[1])

        wider, start = replace(source, monitor=(*parameters, *judged)), partial(in_turn, inits)
        trial = replace(program, code=code or program.code, source=wider, start=start)
        warm_up = _WARM_UP if program.adapt else 0
        settings = Settings(0, len(inits), adapt=warm_up, burnin=0, cores=1, progress=False)
        sampler = Sampler(trial, settings, Bar(settings))
        cost = _KEPT_DRAW * sum(graph.cells[name].size for name in judged)
        super().__init__(sampler, _FIRST_DRAWS // len(inits), judge, cost)
        self.program, self.engine = program, sampler.engines[0]
        if not self.engine.adapting:
            sampler.settings = replace(settings, burnin=warm_up)

    @property
    def traces(self) -> dict[str, Floats]:
        """The draws so far, as (*dims, draw, chain)."""
        return as_traces(self.sampler.run.posterior)
