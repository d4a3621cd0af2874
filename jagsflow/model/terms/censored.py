"""The censored predictors' own distribution, given all the model's other predictors.

Without those, a slope would be biased wherever predictors are correlated.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError, Note
from jagsflow.core.weights import Weights, weighted_mean
from jagsflow.data.censored import Censored, census
from jagsflow.families.links import POSITIVE
from jagsflow.families.normal import Lognormal, Normal
from jagsflow.formula.design import Design, Matrices
from jagsflow.model.hidden.bounds import Bounds
from jagsflow.model.likelihood import Observations
from jagsflow.model.terms.joint import JointNormal


@dataclass(frozen=True, eq=False)
class PredictorModel:
    """The `joint` is given the designs' columns at `places`, less their fitted `means`."""

    joint: JointNormal
    places: list[tuple[str, int]]
    means: Floats

    @classmethod
    def of(
        cls,
        designs: Mapping[str, Design],
        on_logs: list[bool] | None = None,
        places: list[tuple[str, int]] | None = None,
    ) -> Self:
        """By default a positive variable that is no log yet is lognormal, if that fits better."""
        location, censored_x = designs["eta"], designs["eta"].matrices.censored_x
        assert censored_x
        places = _measured_columns(designs, censored_x.loadings) if places is None else places
        columns = [np.ones(len(location.table)), *(designs[r].matrices.x[:, k] for r, k in places)]
        given, weights = np.column_stack(columns), location.weights
        means = np.append(0, weighted_mean(given, weights)[1:])
        if on_logs is None:
            each = zip(location.censored.items(), censored_x.lower, censored_x.upper, strict=True)
            on_logs = [
                not variable.takes_log_of(name)
                and _is_lognormal(lower, upper, given - means, weights)
                for (name, variable), lower, upper in each
            ]
        terms = [designs[role].terms[place] for role, place in places]
        return cls(JointNormal(list(location.censored), on_logs, terms), places, means)

    def bounds(self, matrices: Mapping[str, Matrices]) -> Bounds:
        censored_x, logs = matrices["eta"].censored_x, np.array(self.joint.on_logs)[:, None]
        assert censored_x
        ends = np.array([censored_x.lower, censored_x.upper])
        lower, upper = np.where(logs, POSITIVE.to_working(ends), ends)
        if (upper == -np.inf).any():
            raise DataError(
                f"{self.joint.names[(upper == -np.inf).any(axis=1).argmax()]} was fitted as "
                "lognormal, so its new values and limits must be positive."
            )
        columns = [matrices[role].x[:, place] for role, place in self.places]
        given = np.column_stack([np.ones(len(lower.T)), *columns]) - self.means
        return Bounds(lower, upper, given, matrices["eta"].weights)

    def notes(self, design: Design, units: Mapping[str, str | None]) -> list[Note]:
        found, joint = [], self.joint
        given = " given the other predictors" * bool(joint.terms or joint.pairs)
        given += ", with group effects of its own" * bool(design.groupings)
        for (name, variable), on_logs in zip(design.censored.items(), joint.on_logs, strict=True):
            cells, unit = design.table[name].array, f", in {units[name]}," * bool(units[name])
            counts = census(Censored(cells.left, cells.right), design.weights)
            law = "lognormal" if on_logs else "normal"
            text = f"The predictor {name}{unit} is censored ({counts}). Nothing is substituted:"
            found.append(Note(f"{text} {variable.label} is modelled as {law}{given}."))
        return found


def _measured_columns(designs: Mapping[str, Design], loadings: Floats) -> list[tuple[str, int]]:
    """Of all designs, but for those that follow from an intercept and the earlier ones."""
    places, columns = [], [np.ones(loadings.shape[1])]
    for role, design in designs.items():
        for place, column in enumerate(design.matrices.x.T):
            is_measured = role != "eta" or not loadings[..., place].any()
            if is_measured and _adds_to(np.column_stack(columns), column):
                places.append((role, place))
                columns.append(column)
    return places


def _adds_to(columns: Floats, column: Floats) -> bool:
    centred = np.column_stack([columns[:, 1:], column])
    centred = centred - centred.mean(axis=0)
    if not np.ptp(column):
        return False
    return np.linalg.matrix_rank(centred / centred.std(axis=0), 1e-7) == len(centred.T)


def _is_lognormal(lower: Floats, upper: Floats, given: Floats, weights: Weights) -> bool:
    if (upper <= 0).any() or ((lower <= 0) & np.isinf(upper)).any():
        return False
    if (lower[np.isfinite(lower)] < 0).any():
        return False

    def log_likelihood(family: Normal) -> float:
        seen = Observations(family, *family.support.bounds(lower, upper))
        (coefficients,), (sd,) = Bounds(seen.lower[None], seen.upper[None], given, weights).margins
        terms = seen.log_likelihood({"eta": given @ coefficients, "spread": sd})
        return (terms + seen.log_jacobian) @ weights

    return bool(log_likelihood(Lognormal()) > log_likelihood(Normal()))
