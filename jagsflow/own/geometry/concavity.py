"""Users' models that need no search: generalised linear ones, with priors that say little.

Given its spreads, such a likelihood is log-concave under any censoring. With one spread it has one
peak (Pratt 1981, JASA 76:103), and a prior that is nearly level across that peak adds none.
"""

import numpy as np

from jagsflow.core.arrays import Floats, Ints, Mask
from jagsflow.own.geometry.target import Target
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.terms import Apply, Lookup, Term
from jagsflow.tuning.search import is_weak

# The forms that a value can have, as a function of the parameters.
_CONSTANT, _LINEAR, _LOG_LINEAR, _LINKED_SHARE, _OTHER = range(5)
# The place of each law's location among its arguments, and the forms in which it is log-concave.
_LOCATIONS = {
    **dict.fromkeys(["norm", "lnorm", "logis", "dexp"], (0, {_LINEAR})),
    **dict.fromkeys(["pois", "exp"], (0, {_LINEAR, _LOG_LINEAR})),
    **dict.fromkeys(["weib", "gamma"], (1, {_LINEAR, _LOG_LINEAR})),
    **dict.fromkeys(["bern", "bin"], (0, {_LINEAR, _LINKED_SHARE})),
}
# Each function's form, by that of its arguments that are not constant.
_RESULTS = {
    ("exp", _LINEAR): _LOG_LINEAR,
    ("log", _LOG_LINEAR): _LINEAR,
    **{(name, _LINEAR): _LINKED_SHARE for name in ("ilogit", "phi", "icloglog")},
    **{(name, _LINEAR): _LINEAR for name in ("+", "-", "*", "inprod", "%*%", "sum", "mean")},
    **{(name, _LOG_LINEAR): _LOG_LINEAR for name in ("*", "/", "sqrt")},
}
_OF_SEVERAL = {_LINEAR: ("+", "-"), _LOG_LINEAR: ("*", "/")}  # which take more than one such
# The same, where the constant must come second.
_BY_A_CONSTANT = {("/", _LINEAR), ("pow", _LOG_LINEAR), ("^", _LOG_LINEAR)}
_ACROSS = np.array([-4, 4])[:, None]  # the posterior's sds


def has_one_mode(target: Target, state: Floats, centre: Floats, sd: Floats) -> bool:
    """Given the sds of any effects. `centre` and `sd` are those of a mode, without bounds."""
    if target.labels or (spreads := _spreads_if_log_concave(target, state)) is None:
        return False
    graph, ends = target.graph, np.tile(state, (2, 1))
    ends[:, target.cells] = target.values(centre + _ACROSS * sd)
    for plate in (plate for plate in target.plates if not graph.sources(plate.arguments).any()):
        law, arguments = plate.known_law, plate.values(state)
        peak = law.log_density(law.moments(*arguments)[0], *arguments)
        across = np.array([law.log_density(each[plate.target], *arguments) for each in ends])
        checked = graph.marking(target.cells)[plate.target] & ~spreads[plate.target]
        if not is_weak(peak, across)[checked].all():
            return False
    return True


def has_concave_effects(target: Target, local: Ints) -> bool:
    """Whether the `local` cells are log-concave given the rest, and so nearly normal."""
    graph, held = target.graph, ~np.isin(np.arange(len(target.cells)), local)
    effects = graph.marking(target.cells[local])
    plates = [factor.plate for factor in target.factors.measured + target.factors.censored]
    touched = effects | graph.children(effects)
    plates = [plate for plate in plates + target.plates if touched[plate.target].any()]
    is_known = not target.labels and all(map(_is_known, plates))
    return is_known and _is_concave_given(target, plates, held)


def _spreads_if_log_concave(target: Target, state: Floats) -> Mask | None:
    graph, factors = target.graph, target.factors
    rows = [factor.plate for factor in factors.measured + factors.censored]
    rows = [plate for plate in rows if graph.sources(plate.arguments).any()]
    plates = rows + [plate for plate in target.plates if graph.sources(plate.arguments).any()]
    limits = [limit for factor in factors.censored for limit in factor.limits]
    is_free = not (factors.constraints or target.simplexes or graph.sources(limits).any())
    if not (is_free and all(map(_is_known, plates))):
        return None
    # Rows with different spreads can disagree about a coefficient that they share.
    own = [term for plate in rows for term in _spread(plate) if graph.sources([term]).any()]
    values = {value for term in own for value in term.value(state).flat}
    if own and (len(own) < len(rows) or len(values) > 1 or graph.sources(own).sum() > 1):
        return None
    terms = [term for plate in plates for term in _spread(plate)]
    forms = _forms(target, np.where(target.lower == 0, _LOG_LINEAR, _LINEAR))
    are_monotone = {_form(term, forms) for term in terms} <= {_CONSTANT, _LOG_LINEAR}
    spreads = graph.sources(terms)
    is_concave = are_monotone and _is_concave_given(target, plates, spreads[target.cells])
    return spreads if is_concave else None


def _is_concave_given(target: Target, plates: list[Plate], held: Mask) -> bool:
    is_positive = target.lower == 0
    kinds = held, is_positive & (target.upper == 1), is_positive & target.one_sided
    forms = _forms(target, np.select(kinds, [_CONSTANT, _LINKED_SHARE, _LOG_LINEAR], _LINEAR))
    for plate in plates:
        place, allowed = _LOCATIONS[plate.known_law.name]
        own = [_form(term, forms) for term in plate.arguments]
        if own.pop(place) not in {_CONSTANT, *allowed} or any(own):
            return False
    return True


def _is_known(plate: Plate) -> bool:
    return bool(plate.law and plate.law.name in _LOCATIONS and not plate.relation.is_truncated)


def _spread(plate: Plate) -> list[Term]:
    location = _LOCATIONS[plate.known_law.name][0]
    return [term for k, term in enumerate(plate.arguments) if k != location]


def _forms(target: Target, of_parameters: Ints) -> Ints:
    """Of every cell."""
    forms = np.zeros(len(target.graph.values), int)
    forms[target.cells] = of_parameters
    for step in target.graph.steps:
        forms[step.target] = _form(step.arguments[0], forms) if step.arguments else _OTHER
    return forms


def _form(term: Term, forms: Ints) -> int:
    if not isinstance(term, Apply):
        found = {*(form for cells in term.reads for form in np.unique(forms[cells]))} - {_CONSTANT}
        is_mixed = len(found) > 1 or isinstance(term, Lookup)
        return _OTHER if is_mixed else int(max(found, default=_CONSTANT))
    own = [_form(argument, forms) for argument in term.arguments]
    if not any(own) or ((term.name, own[0]) in _BY_A_CONSTANT and not own[1]):
        return own[0]
    varying = [form for form in own if form]
    if len(set(varying)) > 1 or (varying[1:] and term.name not in _OF_SEVERAL.get(varying[0], ())):
        return _OTHER
    return _RESULTS.get((term.name, varying[0]), _OTHER)
