"""A form of a user's model as a rival in a race: a few short chains.

A rewrite's pilot is the start of the fit itself, which carries on from it if it wins. A written
form's is not: it needs a long warm-up, which would cost the losers more than the winner could save.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Self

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
    """Is judged by what the user monitors, which its cost begins with.

    A `trial` may run in place of the `program`.
    """

    def __init__(self, program: Program, settings: Settings, trial: Program | None = None) -> None:
        assert isinstance(source := program.source, OwnSource)
        graph, judged = source.model.known_factors().graph, source.varying

        def judge(run: Run) -> float:
            own = {name: run.posterior[name] for name in judged or run.posterior}
            return rough_efficiency(elements(own)[1])

        sampler = Sampler(trial or program, settings, Bar(replace(settings, progress=False)))
        cost = _KEPT_DRAW * sum(graph.cells[name].size for name in judged)
        super().__init__(sampler, _FIRST_DRAWS // settings.chains, judge, cost)
        self.program, self.engine = program, sampler.engines[0]

    @classmethod
    def written(cls, program: Program, inits: Sequence[State], code: str | None = None) -> Self:
        """With a short warm-up, and the parameters kept too. `code` may stand in for its own."""
        assert isinstance(source := program.source, OwnSource)
        factors = source.model.known_factors()
        wider = replace(source, monitor=(*factors.parameter_names, *source.varying))
        start = partial(in_turn, inits)
        trial = replace(program, code=code or program.code, source=wider, start=start)
        pilot = cls(program, Settings(0, len(inits), adapt=_WARM_UP, burnin=0, cores=1), trial)
        if not pilot.engine.adapting:
            pilot.sampler.settings = replace(pilot.sampler.settings, burnin=_WARM_UP)
        return pilot

    @property
    def traces(self) -> dict[str, Floats]:
        """The draws so far, as (*dims, draw, chain)."""
        return as_traces(self.sampler.run.posterior)
