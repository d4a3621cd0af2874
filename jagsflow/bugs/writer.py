"""From a specification to a program, in the form asked for."""

from jagsflow.bugs.marginal import write_marginal
from jagsflow.bugs.program import Program
from jagsflow.bugs.text import monitored_nodes
from jagsflow.bugs.textbook import write_dinterval
from jagsflow.errors import ModelError, suggest
from jagsflow.spec.laplace import sketch
from jagsflow.spec.specification import Specification, check_identified

FORMS = ("auto", "dinterval", "marginal")


def check_form(form: str) -> None:
    if form not in FORMS:
        raise ModelError(f"There is no form {form!r}. {suggest(str(form), FORMS)}")


def write_program(spec: Specification, form: str) -> Program:
    check_form(form)
    notes = (*spec.notes, *check_identified(spec))
    form = "marginal" if form == "auto" else form
    draft, start = (write_marginal if form == "marginal" else write_dinterval)(spec, sketch(spec))
    linear = spec.design.has_predictors and spec.family.regression.startswith("dnorm")
    modules = ("glm",) if linear and form == "dinterval" else ()
    return Program(draft.code, draft.data, monitored_nodes(spec), start, notes, modules, form, spec)
