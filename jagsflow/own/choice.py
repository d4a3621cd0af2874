"""The fastest program for a model: as written, with JAGS's glm module, or rewritten."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from jagsflow.bugs.program import Program, State
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import count
from jagsflow.core.notes import Note
from jagsflow.jags.library import JagsError
from jagsflow.own import glm
from jagsflow.own.costs import KEPT_DRAW, iteration_cost
from jagsflow.own.graph.terms import Unresolved
from jagsflow.own.inits.given import OwnStart, graph_state
from jagsflow.own.pilot import Pilot, race
from jagsflow.own.rewrite.laws import check_writable
from jagsflow.own.rewrite.verify import Reading, verify_density, verify_draws
from jagsflow.own.rewrite.writer import Rewrite
from jagsflow.own.source import OwnSource
from jagsflow.own.tuning.coordinates import MOST_EFFECTS, Coordinates
from jagsflow.own.tuning.marginal import Marginal
from jagsflow.own.tuning.target import Target
from jagsflow.tuning.mixture import MixtureProposals

_STARTS, _BURNIN = 4, 30  # of a rewritten program, whose draws are nearly independent
_LEAST_EFFICIENCY = 0.2  # below it, proposals fit too poorly for a short pilot to judge
_UNNOTICED, _PATIENCE = 5e7, 1.5e8  # nanoseconds
_GLM_HANDICAP = 1.2  # its chains cannot run side by side, so it must not win a tie
_SHARE = 0.3  # of the cost of a run as written, that may be risked on a rewrite
# A rewrite is never worth a failed run. JAGS's errors and NumPy's are ValueErrors.
FAILURES = Unresolved, ValueError, LookupError, RecursionError


@np.errstate(all="ignore")
def fastest(written: Program, seed: int, iterations: int, try_glm: bool) -> Program:
    """`iterations` are those asked for, over all chains: a longer run repays more preparation.

    A model that JAGS refuses stays as written, for the real run to explain.
    """
    assert isinstance(written.source, OwnSource)
    if (graph := written.source.model.graph) and (graph.free & graph.informative).any():
        with suppress(JagsError):
            return _Choice(written, seed, iterations).make(try_glm)
    return written


@np.errstate(all="ignore")
def searched(written: Program, seed: int) -> Program:
    """The same program, with what the search finds that its chains might miss."""
    assert isinstance(written.source, OwnSource)
    if (graph := written.source.model.graph) and (graph.free & graph.informative).any():
        with suppress(*FAILURES):
            return _Choice(written, seed, 0).unchanged()
    return written


class _TooDear(Exception):
    """Fitting the block update has cost more than it could save."""


class _Choice:
    def __init__(self, written: Program, seed: int, iterations: int) -> None:
        source, start = written.source, written.start
        assert isinstance(source, OwnSource) and isinstance(start, OwnStart)
        self.written, self.source, self.start = written, source, start
        self.factors = source.model.known_factors()
        self.graph = graph = self.factors.graph
        self.seed, self.rng, self.iterations = seed, np.random.default_rng([seed, 1]), iterations
        self.inits: list[State] = []
        self.judged = [
            name for name in graph.names(graph.defined & ~graph.fixed) if name in source.monitors
        ]
        self.overhead = KEPT_DRAW * sum(graph.cells[name].size for name in self.judged)
        self.judged = self.judged or graph.names(
            graph.free & graph.informative & ~self.factors.integrated
        )
        self.parameters: list[str] = []
        self.rivals: list[Pilot] = []  # as written, and with glm
        self.marginal: Marginal | None = None
        self.spent = 0.0

    def unchanged(self) -> Program:
        marginal = self._search(Target(self.factors))
        if marginal.must_climb:
            marginal.climb(self._initial_values(marginal))
        return self._with_findings(self.written)

    def make(self, try_glm: bool) -> Program:
        reading, reason = None, ""
        try:
            target = Target(self.factors)
            self.parameters = target.density.replay.nodes
            if len(self._search(target).local) > MOST_EFFECTS:
                raise Unresolved("its parameters do not suit a block update")
            check_writable(term for term, _ in target.density.terms)
            reading = Reading(self.written.code, target)
        except FAILURES as failure:
            reason = _reason(failure)
        self.inits = self.inits or self.written.seeded_inits(self.start.distinct_sets, self.seed)
        self.rivals = [self._as_written(self.written, reading)]
        self.rivals += self._with_glm() if try_glm else []
        try:
            if self.marginal and (best := self._rewritten(self.marginal, reading)):
                return self._with_findings(best)
        except _TooDear:
            pass
        except FAILURES as failure:
            reason = _reason(failure)
        program = race(self.rivals, self.iterations).program
        how = ", with JAGS's glm module for speed" * (program is not self.written)
        why = f"It was not rewritten, because {reason}." if reason else "A rewrite would not pay."
        note = Note(f"The model ran as written{how}. {why}", "form")
        return self._with_findings(replace(program, notes=(*program.notes, note)))

    def _search(self, target: Target) -> Marginal:
        marginal = Marginal(target, self.seed)
        # Effects are fitted to a pilot's draws, and two chains show more of their posterior.
        chains = max(2 if marginal.effects else 1, self.start.distinct_sets)
        self.inits = self.written.seeded_inits(chains, self.seed)
        states = np.array([graph_state(self.graph, each) for each in self.inits])
        self.graph.evaluate(states[0])
        marginal.search(states)
        self.marginal = marginal
        return marginal

    def _initial_values(self, marginal: Marginal) -> Floats:
        return np.array(
            [graph_state(self.graph, each)[marginal.target.cells] for each in self.inits]
        )

    def _with_findings(self, program: Program) -> Program:
        marginal = self.marginal
        if not (
            marginal and marginal.modes and (marginal.is_awkward or program.form == "rewritten")
        ):
            return program
        marginal.charge = lambda _: None
        regions, cautions = marginal.findings([*self.source.monitors.keys() & self.graph.cells])
        return replace(program, regions=regions, notes=(*program.notes, *cautions))

    def _as_written(self, program: Program, reading: Reading | None = None) -> Pilot:
        code = reading.code if reading else None
        pilot = Pilot(program, self.inits[:2], self.parameters, self.judged, code)
        pilot.cost = iteration_cost(self.graph, pilot.engine.samplers()) + self.overhead
        return pilot

    def _with_glm(self) -> list[Pilot]:
        """Its samplers take only normal nodes."""
        graph = self.graph
        normal = (p for p in graph.random if p.law and p.law.name in ("norm", "mnorm"))
        if (graph.mask(normal) & graph.free & self.factors.has_children).any():
            with suppress(*FAILURES):
                pilot = self._as_written(glm.with_blocks(self.written))
                plates = glm.outcomes(graph, glm.block_samplers(pilot.engine))
                if plates and not glm.objection(graph, pilot.engine):
                    pilot.is_accurate = lambda ran: glm.fits_counts(graph, plates, ran.state(0))
                    pilot.cost *= _GLM_HANDICAP
                    return [pilot]
        return []

    def _rewritten(self, marginal: Marginal, reading: Reading | None) -> Program | None:
        """None if one of the rivals is faster, or there is no `reading` to verify it by."""
        replay, rivals = marginal.target.density.replay, self.rivals
        best = max(rivals, key=lambda each: each.speed)
        if reading and (marginal.effects or not self._is_worth_trying(marginal, best)):
            best = self._best_rival()
        is_worth_trying = reading and self._is_worth_trying(marginal, best)
        if is_worth_trying or marginal.must_climb:
            draws = marginal.effects and best.traces
            marginal.climb(replay.draws(best.traces) if draws else self._initial_values(marginal))
        if not (reading and (is_worth_trying or marginal.is_awkward)):
            return None
        if not marginal.is_awkward:
            marginal.charge = self._charge
        coordinates = Coordinates(marginal, self.rng)
        pilot = self._written_anew(coordinates)
        # Where one shape does not cover the posterior, only this form is known to reach it all.
        needed = len(marginal.modes) > 1 or isinstance(coordinates.proposals[0], MixtureProposals)
        mixes = pilot.efficiency > _LEAST_EFFICIENCY
        if not needed and not (mixes and race([*rivals, pilot], self.iterations) is pilot):
            return None
        for traces in (each.traces for each in rivals if each.traces):
            if not coordinates.covers(replay.draws(traces), self.rng):
                raise Unresolved("no block update covers its posterior")
        reading.verify(rivals[0].engine)
        return pilot.program

    def _written_anew(self, coordinates: Coordinates) -> Pilot:
        starts, z = coordinates.starts(_STARTS, self.rng)
        monitored = self.source.monitors.keys() & self.graph.cells.keys()
        rewrite = Rewrite(coordinates, monitored, coordinates.typical(self.rng))
        code, data = rewrite.program(verify_density(rewrite, z, self.rng))
        states = [dict(zip(rewrite.start_names, each, strict=True)) for each in starts]
        program = replace(
            self.written,
            code=code,
            data=data,
            start=replace(self.start, states=states),
            source=replace(self.source, rewritten=(code, data)),
            notes=(*self.written.notes, _described(coordinates.target)),
            form="rewritten",
            adapt=0,
            burnin=_BURNIN,
        )
        program = glm.without_blocks(program)
        nodes = [*self.parameters, *rewrite.names, rewrite.log_density]
        pilot = Pilot(program, program.seeded_inits(_STARTS, self.seed), nodes, self.judged)
        pilot.advance()
        verify_draws(rewrite, pilot.traces)
        pilot.cost = rewrite.cost(coordinates.evaluations(self.rng)) + self.overhead
        return pilot

    def _is_worth_trying(self, marginal: Marginal, rival: Pilot) -> bool:
        """Several sets of effects are fitted as if independent, and so the rewrite often loses."""
        share = 0.05 if len(marginal.effects) > 1 else _SHARE
        return marginal.fitting_cost < _UNNOTICED + share * rival.cost_of_run(self.iterations)

    def _best_rival(self) -> Pilot:
        if not (best := race(self.rivals, self.iterations)).traces:
            best.advance()
        return best

    def _charge(self, cost: float) -> None:
        """Give up an exploration that drags on."""
        self.spent += cost

        def is_beyond(rival: Pilot) -> bool:
            return self.spent > _PATIENCE + _SHARE * rival.cost_of_run(self.iterations)

        # A rival that has not run yet is taken at its best, which often saves running it.
        if is_beyond(max(self.rivals, key=lambda each: each.speed)) and is_beyond(
            self._best_rival()
        ):
            raise _TooDear


def _reason(failure: Exception) -> str:
    return str(failure) if isinstance(failure, Unresolved) else "that form of it failed a trial"


def _described(target: Target) -> Note:
    integrated = int(target.factors.integrated.sum())
    censored = f"{count(integrated, 'censored value')} integrated out, and " if integrated else ""
    return Note(
        f"The model was rewritten for speed, with {censored}{count(len(target.cells), 'unknown')} "
        "updated in blocks. JAGS confirmed that its density is the same. Pass form='written' "
        "(--form written) to run the text as given.",
        "form",
    )
