"""Cumulative incidence under competing risks, from a fit of each cause's hazard.

    F_k(t) = integral from 0 to t of S(u) dH_k(u),    S = exp(-sum of every cause's H)

The likelihood factorises by cause (Prentice et al. 1978, Biometrics 34:541), so the fits'
posteriors are independent, and their draws are paired at random. Over each step of a grid, a row's
fall in S is shared among the causes by the rises in their H. That is exact if the hazards keep
their ratio within the step, and the incidences and S always add up to 1. Rows are averaged last, as
the causes share their predictors.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jagsflow.codegen.forms import write_program
from jagsflow.core.arrays import Floats, distinct_rows, even_sample
from jagsflow.core.errors import Caution, ModelError, Note, listing, suggest
from jagsflow.data.censored import Censored
from jagsflow.families.catalogue import get_family
from jagsflow.model.causes import COMPETING
from jagsflow.model.parameters import Encoded, Layout
from jagsflow.model.request import Request
from jagsflow.model.specification import Specification
from jagsflow.results.inference import Inference
from jagsflow.results.subsets import level_rows, subsets
from jagsflow.results.summary import COLUMNS, LEVEL, Table, check_level, summarise
from jagsflow.results.tables.survival import extrapolation, read_times
from jagsflow.sampling.runner import run

type Causes = Mapping[str, Inference]
type Place = tuple[list[Encoded], Floats]  # some rows as each fit sees them, and their shares

_DRAWS = 1600  # as many as a fit has at least
_STEPS = 24  # on the log scale, and as many at the quantiles of the times: an error under 0.0005
_MOST_ROWS = 200  # spread by their risks, they stand for any number to about 0.004
_ALIKE = 0.25  # a change in eta that matters
_MOST_HAZARD = 700  # past which nobody is left


def incidence(fits: Causes, times: Any, at: Any = None, level: float = LEVEL) -> Table:
    """The table of `jagsflow.incidence`."""
    specs, level = check_causes(fits), check_level(level)
    times, widest = read_times(times, specs[0].family), with_most_predictors(specs)
    where = subsets(widest, at)
    if at is None:
        places = [_fitted_place(fits, rows) for rows in level_rows(widest).values()]
    else:
        each = zip(*(subsets(spec, at).each for spec in specs), strict=True)
        places = [([subset.rows for subset in own], np.ones(1)) for own in each]
    seen = np.quantile(widest.response.lower[widest.response.lower > 0], np.linspace(0, 1, _STEPS))
    grid = np.unique([*seen, *times, *np.geomspace(seen[0] / 10, max(*times, seen[0]), _STEPS)])
    found = [_curves(fits, place, grid[grid <= max(times)]) for place in places]
    draws = np.array(found)[:, :, np.searchsorted(grid, times)].reshape(-1, found[0].shape[-1])
    first = int(not where.nested)
    keys = [(s.label, name, time)[first:] for s in where.each for name in fits for time in times]
    notes: list[str] = [Note("Each row is the share who have had that cause first, by that time.")]
    notes += [note for note in where.notes if isinstance(note, Caution)]
    notes += extrapolation(widest, where.each, times)
    if any(spec.design.groupings for spec in specs):
        notes.append(Note("A row keeps its own group. One that names none is in a new group."))
    for name, fit in fits.items():
        own = [n for n in fit.program.notes if isinstance(n, Caution) and n.kind != COMPETING]
        notes += [Caution(f"{name}: {n}", "cause") for n in filter(None, [fit.run.failure, *own])]
    values = summarise(draws, None, level)[:, :3]
    return Table(("where", "cause", "time")[first:], keys, COLUMNS[:3], values, notes=notes)


def check_causes(fits: Causes) -> list[Specification]:
    """Their models, if they are of the same times and no row has two causes."""
    is_named = isinstance(fits, Mapping) and all(isinstance(f, Inference) for f in fits.values())
    if not is_named or len(fits) < 2:
        raise ModelError("incidence takes two or more causes, as in {'relapse': f1, 'death': f2}.")
    specs = [fit.specification("incidence") for fit in fits.values()]
    for name, spec in zip(fits, specs, strict=True):
        values = spec.response
        are_times = spec.family.support.on_logs and (values.exact | values.right).all()
        if spec.all_censored or not are_times:
            raise ModelError(
                f"The fit of {name} must be of Surv(time, status), in a positive family, and have "
                "some events."
            )
        same = (values.lower, specs[0].response.lower), (spec.weights, specs[0].weights)
        if not all(np.array_equal(*pair) for pair in same):
            raise ModelError(
                f"The fit of {name} has other rows or times than the first. Fit each cause to the "
                "same rows, with the time of the first event: Surv(time, cause == 'relapse')."
            )
    if np.sum([spec.response.exact for spec in specs], axis=0).max() > 1:
        raise ModelError("Some rows are events in two of the fits. Give each row its first cause.")
    return specs


def with_most_predictors(specs: list[Specification]) -> Specification:
    """The one whose levels and labels the results have."""
    return max(specs, key=lambda spec: len(spec.design.table.columns))


def with_competing(fit: Inference, codes: Sequence[Any] | str) -> dict[str, Inference]:
    """The fit, and for each of these codes of its status a default fit with the same terms."""
    spec, settings = fit.specification("competing"), fit.run.settings
    if spec.status is None:
        raise ModelError("competing needs a status with several codes, as in Surv(t, status == 1).")
    status, times = np.array(spec.status)[spec.kept], spec.response.lower
    layout = Layout(get_family("weibull"), {"eta": spec.design}, spec.layout.censored)
    settings = replace(settings, draws=None, adapt=None, burnin=None, progress=False)
    fits = {listing(np.unique(status[spec.response.exact]).tolist()): fit}
    known = vars(fit).setdefault("_competing", {})  # the table and the plot both ask
    for code in map(str, np.atleast_1d(codes)):
        if code not in (others := np.unique(status[spec.response.right]).tolist()):
            raise ModelError(f"No censored row has the status {code!r}. {suggest(code, others)}")
        if code not in known:
            response = Censored(times, np.where(status == code, times, np.inf))
            own = replace(spec, layout=layout, response=response, notes=()).with_priors({})
            program = write_program(own, "auto", Request(spec.formula))
            known[code] = Inference(*run(program, settings))
        fits[code] = known[code]
    return fits


def _fitted_place(fits: Causes, rows: np.ndarray) -> Place:
    """A few of these rows, spread evenly over every cause's risk."""
    models = [fit.draws for fit in fits.values()]
    etas = np.array([each.central_values["eta"][rows] for each in models])
    tables = [each.spec.rows[rows].table for each in models]
    first, kind = distinct_rows(np.column_stack([*(etas[1:] // _ALIKE), etas[0], *tables]))
    counts = even_sample(np.bincount(kind, models[0].spec.weights[rows]), _MOST_ROWS)
    chosen = rows[first[counts > 0]]
    return [each.spec.rows[chosen] for each in models], counts[counts > 0] / counts.sum()


@np.errstate(all="ignore")
def _curves(fits: Causes, place: Place, grid: Floats) -> Floats:
    """(cause, time, draw)."""
    (rows, shares), models, steps = place, [], []
    for seed, (fit, own) in enumerate(zip(fits.values(), rows, strict=True)):
        models.append([(p.spec.family, p.values(own, seed)) for p in fit.drawn.spaced(_DRAWS)])
    sizes = [sum(len(p["eta"]) for _, p in parts) for parts in models]
    # Fits with one seed have like draws, which would pass for a correlation between the causes.
    rng = np.random.default_rng(0)
    orders = [rng.permutation(size)[: min(sizes)] for size in sizes]
    before: Floats = np.zeros((1, 1, 1))
    for y in np.log(grid):
        logs = [np.vstack([family.logsf(y, p) for family, p in parts]) for parts in models]
        paired = np.array([own[k] for own, k in zip(logs, orders, strict=True)])
        hazards = np.minimum(-paired, _MOST_HAZARD)
        rises, fall = hazards - before, np.exp(-before.sum(axis=0)) - np.exp(-hazards.sum(axis=0))
        steps.append(np.nan_to_num(rises * (fall / rises.sum(axis=0))) @ shares)
        before = hazards
    return np.cumsum(steps, axis=0).swapaxes(0, 1)
