"""What users call."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from jagsflow.bugs.program import Program
from jagsflow.codegen.forms import write_program
from jagsflow.core.errors import warn
from jagsflow.laplace.mle import MLE, maximise
from jagsflow.model.specification import specify
from jagsflow.results.fit import Fit, checked
from jagsflow.sampling.runner import run
from jagsflow.sampling.settings import Settings


def fit(
    formula: str,
    data: Any,
    family: str = "lognormal",
    priors: Mapping[str, str] | None = None,
    form: str = "auto",
    missing: str | None = None,
    **options: Any,
) -> Fit:
    """Fit `formula` to `data`, a DataFrame or a mapping of columns: `build`, then `sample`."""
    Settings.of(**options)  # a misspelt option is refused before any work
    return sample(build(formula, data, family, priors, form, missing), **options)


def build(
    formula: str,
    data: Any,
    family: str = "lognormal",
    priors: Mapping[str, str] | None = None,
    form: str = "dinterval",
    missing: str | None = None,
) -> Program:
    """Write the BUGS code, data and initial values for a formula, without sampling.

    `family` is lognormal, normal, exponential, weibull, loglogistic or gamma. `priors` maps
    parameter names to BUGS text. `form` is "dinterval" (to read and edit), "marginal" (for
    speed) or "auto" (the faster). `missing="drop"` leaves out rows whose response is blank.
    """
    return write_program(specify(formula, data, family, priors, missing), form)


def sample(
    model: Program | str | PathLike[str],
    data: Any = None,
    inits: Any = None,
    monitor: str | Sequence[str] | None = None,
    *,
    check: bool = True,
    **options: Any,
) -> Fit:
    """Run a `Program`, BUGS text or a model file in JAGS.

    The options are `chains=4`, `draws`, `burnin`, `adapt`, `thin=1`, `seed`, `cores`, `progress`
    and `max_iterations=100_000`. Without `draws`, sampling goes on until R-hat is at most 1.01
    and every ESS at least 1,000. `check=False` skips the checks on a hand-written model.
    """
    settings = Settings.of(**options)
    if isinstance(model, Program) and data is None and inits is None and monitor is None:
        program = model
    else:
        from jagsflow.own.model import prepare

        if isinstance(model, Program):
            inits = model.inits(settings.chains, settings.seed) if inits is data is None else inits
            data = model.data if data is None else {**model.data, **data}
            monitor = model.monitor if monitor is None else monitor
            model = model.code
        program = prepare(
            model, data, inits, monitor, chains=settings.chains, seed=settings.seed, check=check
        )
    result = checked(Fit(program, run(program, settings)))
    for caution in result.cautions:
        warn(caution)
    return result


def mle(formula: str, data: Any, family: str = "lognormal", missing: str | None = None) -> MLE:
    """The maximum-likelihood fit of fixed effects, with `.loglik` and `.summary()`."""
    return maximise(specify(formula, data, family, None, missing))


def load(path: str | PathLike[str]) -> Fit:
    """Open a fit written by `Fit.save`."""
    from jagsflow.results.storage import load as load_fit

    return load_fit(Path(path))
