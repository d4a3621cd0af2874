"""The fastest program for a model: as written, with JAGS's glm module, or rewritten."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from jagsflow.bugs.program import Program, State
from jagsflow.core.arrays import Floats, Ints
from jagsflow.core.errors import Note, count
from jagsflow.own import glm
from jagsflow.own.costs import iteration_cost
from jagsflow.own.geometry.coordinates import UNCOVERED, Coordinates
from jagsflow.own.geometry.marginal import ModelMarginal
from jagsflow.own.geometry.survey import Survey
from jagsflow.own.geometry.target import Target
from jagsflow.own.graph.replay import Replay
from jagsflow.own.graph.terms import Selection, Unresolved
from jagsflow.own.inits.given import OwnStart, graph_state
from jagsflow.own.pilot import FormPilot
from jagsflow.own.rewrite.laws import check_writable
from jagsflow.own.rewrite.verify import AnnotatedModel, verify_density, verify_draws
from jagsflow.own.rewrite.writer import Rewrite
from jagsflow.own.source import OwnSource
from jagsflow.sampling.race import race
from jagsflow.sampling.settings import Settings
from jagsflow.tuning.proposals import has_block_update

_BURNIN = 30  # of a rewritten program, whose draws are nearly independent
_LEAST_EFFICIENCY = 0.2  # below it, proposals fit too poorly for a short pilot to judge
_CLEAR_LEAD = 5  # a ratio of efficiencies that even such a pilot can be believed about
# Nanoseconds of preparation that are always allowed: as foreseen, and once it has begun.
_UNNOTICED, _PATIENCE = 5e7, 1.5e8
_CEILING = 2, 12  # times a count's highest draw, plus so many: a pilot mixes too slowly for less
_GLM_HANDICAP = 1.2  # its chains cannot run side by side, so it must not win a tie
# Of the cost of a run as written, that may be risked on a rewrite. Without effects that nearly
# always wins. Sets too large to be tied are fitted as if independent, and often lose.
_SHARE, _SHARE_WITH_EFFECTS, _SHARE_WITH_SETS = 0.4, 0.25, 0.05
# A rewrite is never worth a failed run. JAGS's errors and NumPy's are ValueErrors.
FAILURES = Unresolved, ValueError, LookupError, RecursionError


@np.errstate(all="ignore")
def choose(written: Program, form: str, seed: int, settings: Settings, try_glm: bool) -> Program:
    """With `form="auto"` the fastest program, and in any form what its chains must not miss.

    `settings` are the fit's: a longer run repays more preparation. A model that JAGS refuses
    stays as written, for the real run to explain.
    """
    assert isinstance(written.source, OwnSource)
    graph = written.source.model.graph
    if graph and (graph.free & graph.informative).any() and not has_block_update(written.code):
        with suppress(*FAILURES):
            choice = _Choice(written, seed, settings)
            return choice.fastest(try_glm) if form == "auto" else choice.unchanged()
    return written


class _TooDear(Exception):
    """Fitting the block update has cost more than it could save."""


class _Choice:
    """A race, which the rewrite enters only if preparing it is cheap beside a run of its rivals."""

    def __init__(self, written: Program, seed: int, settings: Settings) -> None:
        source, start = written.source, written.start
        assert isinstance(source, OwnSource) and isinstance(start, OwnStart)
        self.written, self.source, self.start = written, source, start
        self.factors = source.model.known_factors()
        self.graph = self.factors.graph
        self.seed, self.rng, self.settings = seed, np.random.default_rng([seed, 1]), settings
        self.iterations = settings.chains * (settings.draws or 0) * settings.thin
        self.inits: list[State] = []
        self.rivals: list[FormPilot] = []  # as written, and with glm
        self.survey: Survey | None = None
        self.spent = 0.0

    def unchanged(self) -> Program:
        self._draw_inits(marginal := ModelMarginal(Target(self.factors)))
        self.rivals = [self._as_written(self.written)] if marginal.effects else []
        self._survey(marginal)
        return self._with_findings(self.written)

    def fastest(self, try_glm: bool) -> Program:
        marginal, annotated, reason = None, None, ""
        try:
            marginal = ModelMarginal(target := Target(self.factors, self._ceilings))
            marginal.check_blocks()
            check_writable(self.graph, (term for term, _ in target.density.terms))
            annotated = AnnotatedModel(self.written.code, target)
        except FAILURES as failure:
            reason = _reason(failure)
        self._draw_inits(marginal)
        self.rivals = [self._as_written(self.written, annotated)]
        self.rivals += self._with_glm() if try_glm else []
        try:
            if marginal and marginal.target.labels:  # whose search serves only the rewrite
                self._charge(marginal.fitting_cost)
            survey = marginal and self._survey(marginal)
            if survey and annotated and (best := self._rewritten(survey, annotated)):
                return self._with_findings(best)
        except _TooDear:
            pass
        except FAILURES as failure:
            reason = _reason(failure)
        program = race(self.rivals, self.iterations).program
        how = ", with JAGS's glm module for speed" * (program is not self.written)
        why = f"It was not rewritten, because {reason}." if reason else "A rewrite would not pay."
        why += " Nor was it searched for other modes." * (not self.survey)
        note = Note(f"The model ran as written{how}. {why}", "form")
        return self._with_findings(replace(program, notes=(*program.notes, note)))

    def _ceilings(self, cells: Ints) -> Floats:
        """For counts, well above all that they reach in a pilot."""
        replay = Replay(self.graph, [Selection(cells)])
        pilot = FormPilot.written(self.written, self.written.seeded_inits(1, self.seed))
        pilot.advance()
        return _CEILING[0] * replay.draws(pilot.traces).max(axis=0) + _CEILING[1]

    def _draw_inits(self, marginal: ModelMarginal | None) -> None:
        """Effects are fitted to a pilot's draws, and two chains show more of their posterior."""
        chains = max(2 if marginal and marginal.effects else 1, self.start.distinct_sets)
        self.inits = self.written.seeded_inits(chains, self.seed)

    def _survey(self, marginal: ModelMarginal) -> Survey:
        states = np.array([graph_state(self.graph, each) for each in self.inits])
        draws = states[:, marginal.target.cells]
        if marginal.effects:
            draws = marginal.target.density.replay.draws(self._best_rival().traces)
        self.survey = Survey(marginal, states, draws, self.seed)
        return self.survey

    def _with_findings(self, program: Program) -> Program:
        if not self.survey:
            return program
        self.survey.marginal.charge = lambda _: None
        regions, cautions = self.survey.findings(self.source.monitors.keys() & self.graph.cells)
        return replace(program, regions=regions, notes=(*program.notes, *cautions))

    def _as_written(self, program: Program, annotated: AnnotatedModel | None = None) -> FormPilot:
        code = annotated.code if annotated else None
        pilot = FormPilot.written(program, self.inits[:2], code)
        pilot.cost += iteration_cost(self.graph, pilot.engine.samplers())
        return pilot

    def _with_glm(self) -> list[FormPilot]:
        """Its samplers take only normal nodes."""
        graph = self.graph
        normal = (p for p in graph.random if p.law and p.law.name in ("norm", "mnorm"))
        if (graph.mask(normal) & graph.free & self.factors.has_children).any():
            with suppress(*FAILURES):
                pilot = self._as_written(glm.with_blocks(self.written))
                plates = glm.outcomes(graph, glm.block_samplers(pilot.engine))
                if plates and not glm.objection(graph, pilot.engine):
                    judge, is_accurate = pilot.judge, partial(glm.fits_counts, graph, plates)
                    pilot.judge = lambda run: judge(run) * is_accurate(run.states[0])
                    pilot.cost *= _GLM_HANDICAP
                    return [pilot]
        return []

    def _rewritten(self, survey: Survey, annotated: AnnotatedModel) -> Program | None:
        """None if one of the rivals is faster."""
        marginal, rivals = survey.marginal, self.rivals
        if not survey.is_awkward:
            share = _SHARE_WITH_EFFECTS if marginal.effects else _SHARE
            share = _SHARE_WITH_SETS if marginal.effects[1:] and not marginal.is_tied else share
            if self._is_dear(marginal.fitting_cost - _UNNOTICED, share):
                return None
            marginal.charge = self._charge
        coordinates, replay = Coordinates(survey), marginal.target.density.replay
        monitored = self.source.monitors.keys() & self.graph.cells.keys()
        rewrite = Rewrite(coordinates, monitored, coordinates.typical(self.rng))
        pilot = self._written_anew(rewrite)
        if not coordinates.is_needed and not self._wins(pilot):
            return None
        for traces in (each.traces for each in rivals if each.iterations):
            if not coordinates.covers(replay.draws(traces), self.rng):
                raise Unresolved(UNCOVERED)
        annotated.verify(rivals[0].engine)
        return replace(pilot.program, pilot=pilot.sampler)

    def _wins(self, pilot: FormPilot) -> bool:
        """Proposals that fit poorly may replace only rivals that mix far worse."""
        is_poor = pilot.efficiency <= _LEAST_EFFICIENCY
        if is_poor and pilot.efficiency < _CLEAR_LEAD * self._best_rival().efficiency:
            return False
        return race([*self.rivals, pilot], self.iterations) is pilot

    def _written_anew(self, rewrite: Rewrite) -> FormPilot:
        starts, z = rewrite.coordinates.starts(self.rng)
        code, data = rewrite.program(verify_density(rewrite, z, self.rng))
        states = [dict(zip(rewrite.start_names, u, strict=True)) for u in zip(*starts, strict=True)]
        program = replace(
            self.written,
            code=code,
            data=data,
            start=replace(self.start, states=states),
            source=replace(self.source, rewritten=(code, data)),
            notes=(*self.written.notes, _described(rewrite.coordinates.target)),
            form="rewritten",
            adapt=0,
            burnin=_BURNIN,
        )
        program = glm.without_blocks(program)
        verify_draws(rewrite, program, self.seed)
        pilot = FormPilot(program, Settings(self.settings.seed, adapt=0, cores=self.settings.cores))
        pilot.advance()
        pilot.cost += rewrite.cost
        return pilot

    def _is_dear(self, cost: float, share: float) -> bool:
        """Beside a rival's run. One that has not run is taken at its best, which may settle it."""
        if cost < share * min(each.cost_of_run(self.iterations) for each in self.rivals):
            return False
        return cost > share * self._best_rival().cost_of_run(self.iterations)

    def _best_rival(self) -> FormPilot:
        if not (best := race(self.rivals, self.iterations)).iterations:
            best.advance()
        return best

    def _charge(self, cost: float) -> None:
        """Give up an exploration that drags on."""
        self.spent += cost
        if self._is_dear(self.spent - _PATIENCE, _SHARE):
            raise _TooDear


def _reason(failure: Exception) -> str:
    return str(failure) if isinstance(failure, Unresolved) else "that form of it failed a trial"


def _described(target: Target) -> Note:
    integrated, labels = int(target.factors.integrated.sum()), target.labels
    done = f"{count(integrated, 'censored value')} integrated out, " if integrated else ""
    done += f"{count(len(labels.cells), 'discrete unknown')} summed out, " if labels else ""
    return Note(
        f"The model was rewritten for speed, with {done}{'and ' * bool(done)}"
        f"{count(len(target.cells), 'unknown')} updated in blocks. JAGS confirmed that its density "
        "is the same. Pass form='written' (--form written) to run the text as given.",
        "form",
    )
