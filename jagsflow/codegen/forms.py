"""From a specification to a program, in the form asked for."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np

from jagsflow.bugs.program import Program
from jagsflow.codegen import dinterval
from jagsflow.codegen.marginal import MarginalForm
from jagsflow.codegen.source import FormulaSource
from jagsflow.core.chains import Posterior
from jagsflow.core.errors import ModelError, suggest
from jagsflow.laplace.modes import Modes, find_modes
from jagsflow.laplace.spreads import choose_spreads
from jagsflow.model.draws import Draws
from jagsflow.model.request import AUTO, Request
from jagsflow.model.specification import Specification, check_identified

type Form = Literal["auto", "dinterval", "marginal"]

_BURNIN = 25  # the marginal form's chains start near the mode, and are nearly independent
# Under these effective draws for each draw: whiten again from a pilot, twice, then change form.
_POOR = 0.25, 0.2, 0.01
_MOST_COPIES = 30  # of a distinct row, on average. The dinterval form has nodes for each


def check_form(form: str) -> None:
    if form not in (forms := get_args(Form.__value__)):
        raise ModelError(f"There is no form {form!r}. {suggest(str(form), forms)}")


def write_program(spec: Specification, form: str, request: Request | None = None) -> Program:
    """With its `request`, a specification may gain the spreads that spread="auto" finds."""
    check_form(form)
    cautions, auto = check_identified(spec), bool(request and request.spread == AUTO)
    priors = (request and request.priors) or {}
    if spec.layout.joint:
        from jagsflow.codegen.latent.forms import write_regression

        return write_regression(spec, form, cautions, priors, auto)
    modes = find_modes(spec)
    if auto:
        spec, modes = choose_spreads(spec, modes, priors)
    writer = _Writer(spec, modes, (*spec.notes, *cautions, *modes.cautions), form == "auto")
    return writer.dinterval() if form == "dinterval" else writer.marginal(MarginalForm.of(modes))


@dataclass(frozen=True, eq=False)
class _Writer:
    spec: Specification
    modes: Modes
    notes: tuple[str, ...]
    any_form: bool

    def marginal(self, form: MarginalForm, attempts: int = 0) -> Program:
        # A mixture is fitted to the posterior itself. A pilot can teach it only about effects.
        attempts = len(_POOR) - 1 if form.mixture and not form.levels else attempts
        (bugs, start), source = form.write(), FormulaSource(self.spec)
        source.modes, source.poor_efficiency = self.modes, _POOR[attempts]
        source.tuner = partial(self._retuned, form.modes, attempts + 1)
        described = start, source, self.notes, (), "marginal", 0, _BURNIN
        return Program(bugs.code, bugs.data, source.nodes, *described, self.modes.regions)

    def dinterval(self) -> Program:
        if reason := dinterval.unsupported(self.modes.each):
            raise ModelError(reason)
        (bugs, start), source = dinterval.write_dinterval(self.modes.each), FormulaSource(self.spec)
        source.modes = self.modes
        modules = self.spec.family.regression.modules if self.spec.layout.is_regression else ()
        described = start, source, self.notes, modules, "dinterval"
        return Program(bugs.code, bugs.data, source.nodes, *described, regions=self.modes.regions)

    def _retuned(self, modes: Modes, attempts: int, pilot: Posterior) -> Program | None:
        if attempts < len(_POOR):
            theta = Draws.of(self.spec, pilot).theta
            theta = np.linalg.solve(modes.each[0].density.basis, theta.T).T
            # Chains that have not moved give a singular covariance.
            with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
                modes = modes.refitted(theta)
                if all(np.isfinite(m.log_density(np.zeros((1, m.size)))) for m in modes.each):
                    return self.marginal(MarginalForm.of(modes, theta), attempts)
        is_affordable = self.spec.total_weight <= _MOST_COPIES * len(modes.each[0].density.rows)
        with suppress(ModelError):
            return self.dinterval() if self.any_form and is_affordable else None
        return None
