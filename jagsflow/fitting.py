"""From a request or a program to a `Fit`: one path for Python, the command line and batches."""

from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import cast

from scipy.special import expit

from jagsflow.bugs.program import Program
from jagsflow.codegen.forms import ProgramWriter, write_program
from jagsflow.codegen.source import FormulaSource
from jagsflow.core.errors import JagsflowError, ModelError, Note
from jagsflow.families.catalogue import FAMILIES
from jagsflow.fitted import Fit
from jagsflow.laplace.low_values import LOWER_TAIL
from jagsflow.laplace.populations import WORTH_A_FIT, guessed_odds, laplace_odds
from jagsflow.model.request import AUTO, Request
from jagsflow.model.specification import Specification
from jagsflow.results.averaging import PRIOR_WEIGHTS, averaged, bridged_odds, weigh_families
from jagsflow.results.checks.upper_tail import KIND
from jagsflow.results.more_draws import steadied, steady_length
from jagsflow.sampling.run import Run
from jagsflow.sampling.runner import converge, run
from jagsflow.sampling.settings import Settings

# Of log odds by Laplace's method: where one population is not worth sampling, and their error.
_DECISIVE, _LAPLACE_ERROR = 10, 1
_NEARLY_SURE = 3  # log odds: 95%
_MOST_RETURNS = 2  # to an average, whose other models must match the draws that one of them adds


def likeliest_program(request: Request, spec: Specification, form: str) -> Program:
    """One program, in which each "auto" takes its likelier choice."""
    program = write_program(spec, form, request)
    with suppress(ModelError):
        two, odds = _with_two(request, program, form)
        program = two.program() if two and odds > 0 else program
    return program


def fit_request(request: Request, spec: Specification, form: str, settings: Settings) -> Fit:
    """The fit of the model, or the average of those that an "auto" weighs."""
    program = write_program(spec, form, request)
    if request.family == AUTO and not spec.all_censored:
        fit, is_steady = _over_families(request, program, form, settings), False
    else:
        fit, odds = _over_populations(request, program, form, settings)
        if odds == -inf:
            return fit
        is_steady = odds < _NEARLY_SURE and bool(fit.models)  # that doubt dwarfs the error
    return fit if settings.draws else converged_again(fit if is_steady else steadied(fit), settings)


def fit_program(program: Program, settings: Settings) -> Fit:
    """Sample until converged, and for a formula until its upper limits are steady."""
    wanted = (lambda so_far: steady_length(Fit(program, so_far))) if program.spec else None
    return Fit(*run(program, settings, wanted))


def converged_again(fit: Fit, settings: Settings) -> Fit:
    """Draws that were added for other ends can meet a rare place, which then needs more."""

    def has_room(run: Run) -> bool:
        iterations = (run.settings.burnin or 0) + 2 * run.length * settings.thin
        return bool(run.diagnostics.failing.any()) and iterations <= settings.max_iterations

    for _ in range(_MOST_RETURNS):
        shares, models = zip(*fit.parts, strict=True)
        each = [
            Fit(*converge(m.program, m.run, settings)) if has_room(m.run) else m for m in models
        ]
        if each != [*models]:
            fit = replace(averaged(each, shares), comparison=fit.comparison)
    return fit


def _over_families(request: Request, first: Program, form: str, settings: Settings) -> Fit:
    """All have the terms of the `first`. One with no weight is not worth a second population."""
    spec, cautions = first.spec, []
    fits = {spec.family.name: Fit(*run(first, settings))}
    for name in [name for name in PRIOR_WEIGHTS if name not in fits]:
        try:
            if FAMILIES[name].spread or "spread" not in spec.layout.designs:
                other = spec.with_family(name, spec.family.components, request.priors)
                fits[name] = Fit(*run(write_program(other, form), settings))
        except JagsflowError as error:
            cautions.append(f"The {name} family is not compared: {error}")
    shares, table = weigh_families(fits, cautions)
    plain = dict(fits)
    for name in filter(shares.get, plain):
        fits[name] = _over_populations(request, plain[name].program, form, settings, plain[name])[0]
    if fits != plain:
        shares, table = weigh_families(fits, cautions)
    return replace(averaged([*fits.values()], [shares[name] for name in fits]), comparison=table)


def _over_populations(
    request: Request, program: Program, form: str, settings: Settings, one: Fit | None = None
) -> tuple[Fit, float]:
    """The program's fit, which may be at hand as `one`, or two populations', or their average.

    With it come the log odds of two. If those cannot be fitted, the check of the tail has its say.
    """
    with suppress(ModelError):
        larger, odds = _with_two(request, program, form)
        if larger and odds > WORTH_A_FIT - _LAPLACE_ERROR:
            two = Fit(*run(larger.program(), settings))
            # With many barely measured groups, Laplace's odds can be out by more than that.
            if odds > _DECISIVE and not program.spec.layout.groups:
                return two, odds
            one = one or Fit(*run(program, settings))
            odds = bridged_odds(one, two) or odds
            return averaged([one, two], expit([-odds, odds]).tolist()), odds
    return one or fit_program(program, settings), -inf


def _with_two(request: Request, one: Program, form: str) -> tuple[ProgramWriter | None, float]:
    """The model of two populations, and its log odds, if "auto" finds it worth a search."""
    modes = cast(FormulaSource, one.source).modes
    # A few very low values would become the main population. Their own caution serves better.
    has_low = any(getattr(note, "kind", "") == LOWER_TAIL for note in one.notes)
    if request.components != AUTO or has_low or not guessed_odds(modes.each[0]) > WORTH_A_FIT:
        return None, -inf
    spec = one.spec.with_family(one.spec.family.name, 2, request.priors)
    note = Note("For one population only, pass components=1 (--components 1).", KIND)
    two = ProgramWriter.of(replace(spec, notes=(*spec.notes, note)), form)
    return two, laplace_odds(modes, two.modes)
