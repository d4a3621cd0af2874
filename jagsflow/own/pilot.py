"""A form of a user's model as a rival in a race: a few chains that keep the nodes asked for."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from jagsflow.bugs.program import Program, State
from jagsflow.core.arrays import Floats
from jagsflow.core.chains import elements
from jagsflow.own.monitors import as_traces
from jagsflow.own.source import OwnSource
from jagsflow.sampling.diagnostics import rough_efficiency
from jagsflow.sampling.progress import Bar
from jagsflow.sampling.race import Pilot
from jagsflow.sampling.run import Run
from jagsflow.sampling.sampler import Sampler, starting_at
from jagsflow.sampling.settings import Settings

_WARM_UP = 120  # iterations of each chain: JAGS's slice samplers tune themselves in about 50
_FIRST_DRAWS = 320  # of all chains together: enough to tell efficiencies apart down to about 0.02


class FormPilot(Pilot):
    """Keeps the `nodes`, and takes its efficiency from those that are `judged`.

    `code` may stand in for that of the `program`.
    """

    def __init__(
        self,
        program: Program,
        inits: Sequence[State],
        nodes: Collection[str],
        judged: Collection[str],
        code: str | None = None,
    ) -> None:
        def judge(run: Run) -> float:
            return rough_efficiency(elements({name: run.posterior[name] for name in judged})[1])

        assert isinstance(program.source, OwnSource)
        source = replace(program.source, monitor=(*nodes, *judged))
        trial = replace(program, code=code or program.code, source=source)
        warm_up = _WARM_UP if program.adapt else 0
        settings = Settings(0, len(inits), adapt=warm_up, burnin=0, cores=1, progress=False)
        sampler = Sampler(starting_at(trial, inits), settings, Bar(settings))
        super().__init__(sampler, _FIRST_DRAWS // len(inits), judge)
        self.program, self.engine = program, sampler.engines[0]
        if not self.engine.adapting:
            sampler.settings = replace(settings, burnin=warm_up)

    @property
    def traces(self) -> dict[str, Floats]:
        """The draws so far, as (*dims, draw, chain)."""
        return as_traces(self.sampler.run.posterior)
