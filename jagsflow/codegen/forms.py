"""From a model to a program, in the form asked for."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, Self, get_args

import numpy as np

from jagsflow.bugs.program import Program
from jagsflow.codegen.dinterval import write_dinterval
from jagsflow.codegen.marginal import MarginalForm
from jagsflow.codegen.source import CorrelationSource, FormulaSource, WrittenSource
from jagsflow.core.chains import Posterior
from jagsflow.core.errors import Caution, ModelError, check_choice
from jagsflow.laplace.hazards import choose_shapes
from jagsflow.laplace.low_values import low_value_cautions
from jagsflow.laplace.modes import Modes, find_modes
from jagsflow.laplace.time_terms import choose_time_terms
from jagsflow.model.correlation import Model
from jagsflow.model.request import Request
from jagsflow.model.specification import Specification, check_identified

type Form = Literal["auto", "dinterval", "marginal"]

_BURNIN = 25  # the marginal form's chains start near the mode, and are nearly independent
# Under these effective draws for each draw: whiten again from a pilot, twice, then explore from it
# for a mixture, twice, then change form.
_POOR, _WHITENINGS = (0.25, 0.2, 0.05, 0.03, 0.01), 2
_ROW_WORK = 3  # in the dinterval form, for each parameter that is updated
_MOST_COPIES = 30  # of a distinct row, on average. The dinterval form has nodes for each


def check_form(form: str) -> None:
    check_choice("form", form, get_args(Form.__value__))


def write_program(model: Model, form: str, request: Request | None = None) -> Program:
    """With its `request`, a specification may gain the terms that each "auto" finds."""
    return ProgramWriter.of(model, form, request).program()


@dataclass(frozen=True, eq=False)
class ProgramWriter:
    """A model with its modes. The dear part, exploring about them, waits for a program."""

    model: Model
    modes: Modes
    cautions: list[Caution]
    form: str

    @classmethod
    def of(cls, model: Model, form: str, request: Request | None = None) -> Self:
        check_form(form)
        cautions = check_identified(model) if isinstance(model, Specification) else []
        modes = find_modes(model)
        if request and isinstance(model, Specification):
            model, modes = choose_time_terms(model, modes, request)
        cautions += low_value_cautions(modes.each[0])
        if isinstance(model, Specification):
            model, modes, doubts = choose_shapes(model, modes, request)
            cautions += doubts
        return cls(model, modes, cautions, form)

    def program(self) -> Program:
        if self.form == "dinterval":
            return self.dinterval()
        return self.marginal(MarginalForm.of(self.modes))

    @cached_property
    def notes(self) -> tuple[str, ...]:
        return *self.model.notes, *self.cautions, *self.modes.cautions

    def marginal(self, form: MarginalForm, attempts: int = 0) -> Program:
        attempts = max(attempts, _WHITENINGS) if form.mixture else attempts
        (bugs, start), source = form.write(), self._source()
        source.poor_efficiency, source.work = _POOR[attempts], form.work
        source.tuner = partial(self._retuned, form.modes, attempts + 1)
        described = start, source, self.notes, (), "marginal", 0, _BURNIN
        return Program(bugs.code, bugs.data, source.nodes, *described, self.modes.regions)

    def dinterval(self) -> Program:
        (bugs, start), source = write_dinterval(self.modes.each), self._source()
        source.work = _ROW_WORK * self.model.parameters.size * int(self.model.weights.sum())
        is_regression = isinstance(self.model, Specification) and self.model.layout.is_regression
        modules = self.model.family.regression.modules if is_regression else ()
        described = start, source, self.notes, modules, "dinterval"
        return Program(bugs.code, bugs.data, source.nodes, *described, regions=self.modes.regions)

    def _source(self) -> WrittenSource:
        model = self.model
        source = (
            FormulaSource(model) if isinstance(model, Specification) else CorrelationSource(model)
        )
        source.modes = self.modes
        return source

    def _retuned(self, modes: Modes, attempts: int, pilot: Posterior) -> Program | None:
        density = modes.each[0].density
        if attempts < len(_POOR):
            theta = self.model.parameters.theta_of(pilot)
            theta = np.linalg.solve(density.basis.matrix, theta.T).T
            # Chains that have not moved give a singular covariance.
            with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
                explores, held = attempts > _WHITENINGS, attempts > 1  # either may suit better
                modes = modes.witnessing(theta) if explores else modes.refitted(theta, held)
                if all(np.isfinite(m.log_density(np.zeros((1, m.size)))) for m in modes.each):
                    return self.marginal(MarginalForm.of(modes, theta, explores), attempts)
        is_affordable = self.model.weights.sum() <= _MOST_COPIES * len(density.rows)
        with suppress(ModelError):
            return self.dinterval() if self.form == "auto" and is_affordable else None
        return None
