"""From a request or a program to a `Fit`: one path for Python, the command line and batches."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from jagsflow.bugs.program import Program
from jagsflow.codegen.forms import write_program
from jagsflow.codegen.source import FormulaSource
from jagsflow.core.errors import ModelError
from jagsflow.fitted import Fit
from jagsflow.model.request import AUTO, Request
from jagsflow.model.specification import Specification
from jagsflow.results.checks.families import average_families
from jagsflow.results.precision import draws_wanted
from jagsflow.sampling.runner import run
from jagsflow.sampling.settings import Settings


def fit_request(
    request: Request, specify: Callable[[Request], Specification], form: str, settings: Settings
) -> Fit:
    """The fit of one family, or the average of several. `specify` joins a request to the data."""

    def fit_with(family: str | None) -> Fit:
        chosen = request if family == request.family else replace(request, family=family)
        return fit_program(write_program(specify(chosen), form, chosen), settings)

    if request.family != AUTO:
        return fit_with(request.family)
    if not all(name.startswith(("beta", "sd_", "cor_")) for name in request.priors or {}):
        raise ModelError(
            "Families name their parameters differently, so family='auto' takes priors only for "
            "beta, sd_ and cor_ parameters. Name the family."
        )
    return average_families(fit_with, request.distribution.name)


def fit_program(program: Program, settings: Settings) -> Fit:
    """Sample until converged, and for a formula until its upper limits are steady."""
    source = program.source
    wanted = partial(draws_wanted, source) if isinstance(source, FormulaSource) else None
    return Fit(*run(program, settings, wanted))
