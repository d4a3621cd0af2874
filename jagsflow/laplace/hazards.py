"""Whether times to an event contradict their family's hazard, and what the default does then.

One score test (Rao 1948) serves every family and kind of censoring, and needs no second fit. A
row's fitted log cumulative hazard, w(y) at the log time y, is bent to

    w(y) + sum over a and j of theta[a, j] * g_a(y) * x_j

The g are 1, y and two bends of a spline, and the x are 1 and the design's columns. The bends alone
test the hazard's shape. A column times y and the bends tests whether its hazards are proportional,
as Grambsch and Therneau (1994, Biometrika 81:515) do for Cox's model. With the gradient U and the
information I at theta = 0, some directions gain U' I^-1 U. What those of a test add to the gain of
the others is chi-squared. For the Weibull the others are its own parameters. For another family
they only resemble those, which errs towards silence.

I is the mean of three estimates, each of which alone gives too many alarms somewhere. Minus the
Hessian does with intervals and delayed entry, and is taken without its eigenvalues' signs. The
rows' squared gradients do where a level has no late event. The third takes the x to be spread alike
at all times, as Grambsch and Therneau do, which a strong effect belies.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
from scipy.special import chdtrc

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import Caution, ModelError, Note, listing
from jagsflow.families.base import Values
from jagsflow.families.flexible import event_times
from jagsflow.families.spline import Spline
from jagsflow.formula.design import Design
from jagsflow.laplace.approximation import Approximation
from jagsflow.laplace.modes import Modes, find_modes
from jagsflow.laplace.spreads import choose_spreads, level_term
from jagsflow.model.likelihood import NARROW_INTERVAL, Observations
from jagsflow.model.request import AUTO, Request
from jagsflow.model.specification import Specification

SHAPE, PROPORTION = "hazard shape", "not proportional"  # the kinds of the cautions
# Chances under which the default turns flexible, a caution is due, and a factor's levels get their
# own baselines. Each costs the user more than the last: time ratios, trust, and hazard ratios.
_DOUBTFUL, _UNLIKELY, _CLEAR = 0.015, 0.01, 0.002
# A statistic over the number of events is the mean square of the error in the log hazard. An error
# under 7% moves no curve by more than 0.015, however many rows make it certain.
_MATTERS = 0.07**2
_BENDS = 3  # the spline's coefficients: an early, a middle and a late slope
_EVENTS_A_DIRECTION = 5  # with fewer, the statistic is far from chi-squared
_FLAT = 1e-7  # of the largest eigenvalue, under which a direction repeats the others


def choose_shapes(
    plain: Specification, modes: Modes, request: Request | None
) -> tuple[Specification, Modes, list[Caution]]:
    """The model with the spreads and the baseline that the defaults find, and cautions about it."""
    priors, is_auto = (request.priors, request.spread == AUTO) if request else (None, False)
    spec, modes = choose_spreads(plain, modes, priors) if is_auto else (plain, modes)
    tests = HazardTests.of(modes.each[0])
    # A user's prior, a second population and a share who are cured each speak of the Weibull.
    is_free = request and request.family is None and not priors and plain.family.log_concave
    with suppress(ModelError):  # if a larger model has no mode, the cautions have their say
        if tests and is_free and (tests.of_shape < _DOUBTFUL or (is_auto and tests.clear_factors)):
            text = (
                "The data contradict a Weibull's hazard, so the family is flexible and effects "
                "are hazard ratios. For time ratios, pass family='weibull' (--family weibull)."
            )
            spec, modes, tests = _refitted(plain.with_family("flexible", 1, None), text)
        if tests and is_auto and spec.family.baseline and tests.clear_factors:
            text = "For one baseline, and hazard ratios averaged over time, pass spread='~ 1'."
            design = Design(_side(spec, tests.clear_factors), spec.design.table, spec.weights)
            layout = replace(spec.layout, designs=spec.layout.designs | {"spread": design})
            spec, modes, tests = _refitted(spec.with_layout(layout, priors), text)
    cautions = list(tests.cautions()) if tests else []
    if is_auto and spec.of_times and (names := _shaped_by(spec)):
        text = (
            f"Hazards are not proportional for {listing(names)}, so the curve's shape differs by "
            "level, and no one hazard ratio holds. Compare the time survived: contrasts("
            f"{names[0]!r}, 'restricted_mean', horizon=), or --quantity restricted_mean."
        )
        cautions.append(Caution(text, PROPORTION))
    return spec, modes, cautions


@dataclass(frozen=True, eq=False)
class HazardTests:
    """`gradient` is (a, j), and `information` has those cells in turn. The first x is the 1."""

    spec: Specification
    events: int
    gradient: Floats
    information: Floats

    @classmethod
    def of(cls, mode: Approximation) -> "HazardTests | None":
        """None if the model is not of times, or there is too little to test."""
        spec = mode.density.spec
        if not (spec and spec.of_times and spec.family.support.on_logs) or spec.spread_problem:
            return None
        seen, weights = spec.observations, spec.weights
        times, events = event_times(seen.lower, seen.upper, weights)
        if len(times) <= _BENDS or events < _EVENTS_A_DIRECTION * _BENDS:
            return None
        places, spline = mode.density.places, Spline.among(times, _BENDS)
        p = {role: v[places] if v.size > 1 else v for role, v in mode.values_at_a_draw.items()}
        first, bends = _derivatives(seen, p, spline)
        if seen.window:
            first, bends = map(np.subtract, (first, bends), _derivatives(seen.window, p, spline))
        x = spec.design.matrices.x
        x = np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300)])
        hessian, squares = (
            np.block([[x.T * (weights * each) @ x for each in row] for row in cells])
            for cells in (bends, first * first[:, None])
        )
        sizes, axes = np.linalg.eigh(hessian)
        of_events = x.T * (weights * np.isfinite(seen.upper)) @ x / events
        pooled = np.kron(first * weights @ first.T, of_events)
        information = (axes * abs(sizes) @ axes.T + squares + pooled) / 3
        return cls(spec, events, first * weights @ x, information)

    @cached_property
    def of_shape(self) -> float:
        """The chance of bends as large. Only the exponential lacks a slope of its own."""
        tested, given = np.zeros((2, *self.gradient.shape), dtype=bool)
        tested[:, 0], given[0], given[1, 0] = True, True, len(self.spec.family.parameters) > 1
        return self._chance(tested, given)

    @cached_property
    def of_terms(self) -> dict[str, float]:
        """The same for each predictor, times their number. Cure would confound it."""
        design, found = self.spec.design, {}
        names = [{name for v in each.variables for name in v.columns} for each in design.columns]
        for name in design.table.columns.difference(list(design.censored)):
            tested, given = np.zeros((2, *self.gradient.shape), dtype=bool)
            tested[1:, 1:], given[0], given[:, 0] = [own == {name} for own in names], True, True
            if 0 < _EVENTS_A_DIRECTION * tested.sum() <= self.events:
                found[name] = self._chance(tested, given)
        shaped = _shaped_by(self.spec) if self.spec.family.baseline else []
        judged = [] if self.spec.family.has_cure else [n for n in found if n not in shaped]
        return {name: found[name] * len(judged) for name in judged}

    @property
    def clear_factors(self) -> list[str]:
        """Those whose levels clearly need baselines of their own."""
        return [n for n in self.spec.design.level_columns if self.of_terms.get(n, 1) < _CLEAR]

    def cautions(self) -> Iterator[Caution]:
        """Of a hazard with the wrong shape, and of terms whose effect changes with time."""
        family = self.spec.family
        if self.of_shape < _UNLIKELY and not family.baseline:
            yield Caution(
                f"The data contradict the shape of the {family.name}'s hazard, so its curves "
                "disagree with Kaplan-Meier's. Use family='flexible' (--family flexible).",
                SHAPE,
            )
        if names := [name for name, chance in self.of_terms.items() if chance < _UNLIKELY]:
            side = _side(self.spec, [*_shaped_by(self.spec), *names])
            yield Caution(
                f"Hazards are not proportional for {listing(names)}: the effect changes with "
                "time, in a way that this model misses. Let the baseline vary with it: "
                f"family='flexible', spread='~ {side}' (--family flexible --spread '~ {side}').",
                PROPORTION,
            )

    def _chance(self, tested: np.ndarray, given: np.ndarray) -> float:
        statistic, freedom = self._gain(tested | given) - self._gain(given)
        matters = freedom > 0 and statistic > _MATTERS * self.events
        return float(chdtrc(freedom, statistic)) if matters else 1

    def _gain(self, chosen: np.ndarray) -> Floats:
        """U' I^-1 U, and the rank of I."""
        sizes, axes = np.linalg.eigh(self.information[chosen.ravel()][:, chosen.ravel()])
        kept = sizes > _FLAT * sizes[-1]
        along = self.gradient[chosen] @ axes[:, kept]
        return np.array([along @ (along / sizes[kept]), kept.sum()])


@np.errstate(all="ignore")
def _derivatives(seen: Observations, p: Values, spline: Spline) -> tuple[Floats, Floats]:
    """Of each row's log-probability in the g: its slopes (a, row), and its bends (a, a, row).

    A censored row has the probability S(lower) - S(upper), where S = exp(-H) and H = exp(w). So
    dS/dw = -H S, and the second derivative is H (H - 1) S. An event has w - H + log(dw/dy).
    Under cure, w is that of those who are not cured.
    """
    family, logs = seen.family.base, seen.log_probability(p) - np.log1p(-p.get("cure", 0))
    is_event = seen.upper - seen.lower < NARROW_INTERVAL
    directions = np.vstack([np.ones(_BENDS), np.eye(_BENDS)[1:]])
    first, bends = np.zeros((_BENDS + 1, len(logs))), np.zeros((_BENDS + 1, _BENDS + 1, len(logs)))
    for sign, bound in (-1, seen.upper), (1, seen.lower):
        y = np.where(np.isfinite(bound), bound, spline.middle)
        g = np.vstack([np.ones(len(y)), directions @ spline.heights(y)])
        hazard = -family.logsf(y, p)
        share = np.where(np.isfinite(bound) & ~is_event, sign * hazard * np.exp(-hazard - logs), 0)
        first -= share * g
        bends -= share * (hazard - 1) * g * g[:, None]
    bends += first * first[:, None]
    # Here y is the lower bound, which for an event is its time.
    steepness = np.exp(family.logpdf(y, p) + hazard) / hazard
    slopes = np.vstack([0 * y, directions @ spline.slopes(y) / steepness])
    first = np.where(is_event, (1 - hazard) * g + slopes, first)
    bends = np.where(is_event, hazard * g * g[:, None] + slopes * slopes[:, None], bends)
    return np.nan_to_num(first, posinf=0, neginf=0), np.nan_to_num(bends, posinf=0, neginf=0)


def _refitted(spec: Specification, note: str) -> tuple[Specification, Modes, HazardTests | None]:
    spec = replace(spec, notes=(*spec.notes, Note(note, SHAPE)))
    modes = find_modes(spec)
    return spec, modes, HazardTests.of(modes.each[0])


def _side(spec: Specification, names: list[str]) -> str:
    return " + ".join(level_term(spec, name) for name in dict.fromkeys(names))


def _shaped_by(spec: Specification) -> list[str]:
    """The columns that the spread or the baseline varies with."""
    if not (design := spec.layout.shape_design):
        return []
    apart = [design.level_columns[factor] for factor, _ in spec.layout.apart]
    return sorted({*apart} or {*chain(*design.factors)})
