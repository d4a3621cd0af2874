"""The response's rows in the fast form, given their censored predictors' values."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from jagsflow.bugs.builder import Builder
from jagsflow.codegen.latent.batches import HEADROOM, Pieces
from jagsflow.codegen.nodes import group_stems, linear, predictor_stems, write_other_parameters
from jagsflow.core.arrays import distinct_rows
from jagsflow.laplace.latent.transport import Transport
from jagsflow.model.likelihood import Observations
from jagsflow.model.specification import Specification

type Variable = Callable[[Pieces, int], str]  # a censored predictor's values in these rows

_LOWEST_LOG_PROBABILITY = -300
_NARROWEST = 1e-8  # in spreads


def beyond_jags(transport: Transport) -> bool:
    """Whether a response's bounds are so far out, or so close, that JAGS loses their mass."""
    model = transport.density.model
    if not model.spec:
        return False
    given = model.conditional(transport.centre[None], transport.density.shifts(transport.effects))
    assert given.outcome
    seen, family = model.spec.observations, model.spec.family
    p = given.outcome.p | {"eta": given.eta(transport.values.medians[:, None])}
    with np.errstate(all="ignore"):
        lost = seen.log_probability(p) < _LOWEST_LOG_PROBABILITY
        lost |= seen.upper - seen.lower < _NARROWEST * family.unit(p)
        lost |= family.base.logsf(seen.lower, p) < 3 * family.marginal.upper_tail_floor
    return bool((lost & (seen.lower < seen.upper)).any())


def effects_of(pieces: Pieces, spec: Specification, shift: int = 0) -> list[str]:
    """What each group term adds to these rows' eta, or with a `shift` to that variable's mean."""
    found, layout = [], spec.layout
    for k, group in enumerate(layout.groups):
        if not (
            stems := predictor_stems(layout)[k][shift - 1 : shift]
            if shift
            else group_stems(layout)[k]
        ):
            continue
        level = pieces.column(f"level{k + 1}", group.codes[pieces.rows] + 1)
        for stem, slope, values in zip(stems, group.slopes, group.values.T, strict=False):
            found.append(f"{stem}_effect[{level}]")
            if slope and not shift:
                found[-1] += f" * {pieces.column(f'slope_of_{stem}', values[pieces.rows])}"
    return found


def write_response(
    bugs: Builder, transport: Transport, batch: np.ndarray, variable: Variable
) -> list[str]:
    """Return the costs that no batch pays for itself."""
    spec = transport.density.model.spec
    assert spec
    return _Response(bugs, spec, batch, variable).write()


class _Response:
    def __init__(
        self, bugs: Builder, spec: Specification, batch: np.ndarray, variable: Variable
    ) -> None:
        self.bugs, self.spec, self.batch, self.variable = bugs, spec, batch, variable
        self.family, self.rows = spec.family, spec.layout.rows
        assert self.rows.bounds
        self.hidden = self.rows.bounds.hidden.any(axis=0)
        others = np.hstack([np.empty((len(batch), 0)), *self.rows.others.values()])
        self.profiles, self.profile = distinct_rows(others)

    def write(self) -> list[str]:
        bugs, family, seen = self.bugs, self.family, self.spec.observations
        bugs.section("The response. Each table of rows, times one_beta, gives residuals.")
        bugs.add("one_beta <- c(1, beta)")
        profiles = {role: x[self.profiles] for role, x in self.rows.others.items()}
        values = write_other_parameters(bugs, self.spec.layout, profiles)
        if family.base is not family and family.support.discrete:  # a count of 0 is one below 1
            seen = replace(seen, lower=np.where(seen.upper == 0, -np.inf, seen.lower))
        zero = seen.upper == -np.inf
        for bounds, suffix in [(seen, ""), *([(seen.window, "_window")] if seen.window else [])]:
            for kind, rows in bounds.kinds.items():
                for name, own in [(kind, ~self.hidden), (f"{kind}_latent", self.hidden)]:
                    if len(chosen := rows[(own & ~zero)[rows]]):
                        self._write_rows(name + suffix, kind, bounds, chosen)
        costs = []
        for name, rows, text in [
            ("densities", (seen.lower == seen.upper) & ~zero, family.marginal.normaliser),
            ("true_zeros", zero, "-log({zero})"),
        ]:
            if text and rows.any():
                count = bugs.given(name, np.bincount(self.profile, rows * self.spec.weights))
                costs.append(f"sum({count} * ({text.format(gap=0, **values)}))")
        return costs

    def _write_rows(self, name: str, kind: str, bounds: Observations, rows: np.ndarray) -> None:
        family, pieces = self.family, Pieces(self.bugs, name, rows, self.batch[rows])
        own, values = (
            bounds[pieces.rows],
            {p.role: f"{p.role}_value" for p in family.parameters[1:]},
        )
        for role in self.rows.others:
            values[role] += f"[{pieces.column('profile', self.profile[pieces.rows] + 1)}]"
        bound, scale = own.upper if kind == "left" else own.lower, ""
        if family.scaled:
            scale = f" / {values['spread']}"
        with self.bugs.loop("b", len(pieces)):
            residual = self._residual(pieces, 0 * bound if family.support.discrete else bound)
            values["t"] = pieces.define("t", f"({residual}){scale}")
            if family.support.discrete:
                values["eta"], values["t"] = f"(-{values['t']})", pieces.column("y", bound)
            if kind == "interval" and family.support.discrete:
                values["upper"] = pieces.column("upper", own.upper)
            elif kind == "interval":
                width = pieces.column("width", own.upper - own.lower)
                values["upper"] = f"({values['t']} + {width}{scale})"
            weights = pieces.weights(self.spec.weights)
            cost = family.marginal.cost(kind, values, weights, by_logs=True)
            room = f"{HEADROOM} * sum({weights}) " if weights else ""
            pieces.pay(f"({room}-({cost}))" if name.endswith("_window") else f"({cost})")

    def _residual(self, pieces: Pieces, bound: np.ndarray) -> str:
        location = self.rows.location[pieces.rows]
        censored_x = location.censored_x
        assert censored_x
        x, parts = location.x, effects_of(pieces, self.spec)
        if self.hidden[pieces.rows[0]]:
            x = x + censored_x.change(0 * censored_x.stand_in)
            for k, loadings in enumerate(censored_x.loadings):
                slope = (
                    pieces.times(f"loadings{k + 1}", loadings, "beta")
                    if np.ptp(loadings, axis=0).any()
                    else linear(loadings[0], "beta")
                )
                parts.append(f"({slope or 0}) * {self.variable(pieces, k)}")
        table = np.column_stack([bound - location.offset, -x])
        return " - ".join([pieces.times("rows", table, "one_beta"), *parts])
