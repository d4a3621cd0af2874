"""From a specification to a program, in the form asked for."""

from jagsflow.bugs.program import Program
from jagsflow.codegen.dinterval import write_dinterval
from jagsflow.codegen.marginal import write_marginal
from jagsflow.codegen.source import FormulaSource
from jagsflow.core.errors import ModelError, suggest
from jagsflow.laplace.approximation import sketch
from jagsflow.model.specification import Specification, check_identified

FORMS = ("auto", "dinterval", "marginal")


def check_form(form: str) -> None:
    if form not in FORMS:
        raise ModelError(f"There is no form {form!r}. {suggest(str(form), FORMS)}")


def write_program(spec: Specification, form: str) -> Program:
    check_form(form)
    notes = (*spec.notes, *check_identified(spec))
    form = "marginal" if form == "auto" else form
    bugs, start = (write_marginal if form == "marginal" else write_dinterval)(spec, sketch(spec))
    linear = spec.design.has_predictors and spec.family.regression.startswith("dnorm")
    modules = ("glm",) if linear and form == "dinterval" else ()
    source, warm_up = FormulaSource(spec), (0, 25) if form == "marginal" else (500, 500)
    return Program(
        bugs.code, bugs.data, source.nodes, start, source, notes, modules, form, *warm_up
    )
