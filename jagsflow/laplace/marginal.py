"""The hyperparameters' marginal posterior, with the coefficients and effects integrated out.

That is Laplace's method as in INLA (Rue, Martino and Chopin 2009, JRSS B 71:319). The joint mode
will not do: with many small groups it runs off to a spread of 0 or of infinity.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.laplace.conditional import ConditionalMode, EffectsSolver
from jagsflow.laplace.mode import positive_inverse

_MAX_ROUNDS = 25
_HALVINGS = 8
_LONGEST_STEP = 1.5
WIDEST_STENCIL = 0.7


@dataclass(frozen=True, eq=False)
class Stencil:
    """Conditional modes at a centre, and `steps` to either side along each hyperparameter."""

    centre: ConditionalMode
    steps: Floats
    ahead: list[ConditionalMode]
    behind: list[ConditionalMode]

    @classmethod
    def around(
        cls, solver: EffectsSolver, centre: ConditionalMode, steps: Floats, slopes: Floats | None
    ) -> "Stencil":
        """A step that leaves the priors' support is shortened."""
        steps, ahead, behind = steps.copy(), [], []
        for k, axis in enumerate(np.eye(len(steps))):
            for _ in range(_HALVINGS):
                up = _moved(solver, centre, steps[k] * axis, slopes)
                mirrored = (
                    None if slopes is not None else np.outer(_change(up, centre), axis) / steps[k]
                )
                down = _moved(
                    solver, centre, -steps[k] * axis, slopes if mirrored is None else mirrored
                )
                if np.isfinite(up.log_mass + down.log_mass):
                    break
                steps[k] /= 2
            else:
                up = down = centre
            ahead.append(up)
            behind.append(down)
        return cls(centre, steps, ahead, behind)

    @property
    def slopes(self) -> Floats:
        """Of the coefficients and effects, end to end, along each hyperparameter."""
        changes = [_change(up, down) for up, down in zip(self.ahead, self.behind, strict=True)]
        return np.transpose(changes) / (2 * self.steps)


def marginal_mode(solver: EffectsSolver, theta: Floats) -> tuple[Stencil, Floats] | None:
    """A stencil near the mode, and the hyperparameters' covariance.

    Differences over about one sd fit the bulk of a skewed density, where derivatives would not.
    """
    centre = solver.mode(theta, np.zeros(solver.density.edges[-1]))
    if not np.isfinite(centre.log_mass):
        return None
    steps, slopes = np.full(len(theta) - solver.density.basis.width, 0.2), None
    for _ in range(_MAX_ROUNDS):
        centre = solver.recentred(centre)
        stencil = Stencil.around(solver, centre, steps, slopes)
        slopes = stencil.slopes
        gradient, bend = _derivatives(solver, stencil, slopes)
        covariance = positive_inverse(bend + 0.05 * np.eye(len(steps)))
        step = covariance @ gradient
        steps = np.minimum(1 / np.sqrt(abs(bend.diagonal()) + 1e-9), WIDEST_STENCIL)
        suits = (stencil.steps < 3 * steps).all()
        if gradient @ step < 0.15 and suits:
            break
        step *= min(1, _LONGEST_STEP / abs(step).max())
        for halving in range(_HALVINGS):
            moved = _moved(solver, centre, step / 2**halving, slopes)
            if moved.log_mass > centre.log_mass:
                centre = moved
                break
        else:
            if suits:
                break
    return stencil, covariance


def _derivatives(solver: EffectsSolver, stencil: Stencil, slopes: Floats) -> tuple[Floats, Floats]:
    steps, top = stencil.steps, stencil.centre.log_mass
    up, down = (
        np.array([m.log_mass - top for m in side]) for side in (stencil.ahead, stencil.behind)
    )
    bend = np.diag(-(up + down))
    # Those of different equations are nearly independent, and would be most of the pairs.
    basis = solver.density.basis
    by_equation = [np.subtract(e.hyperparameters, basis.width) for e in basis.equations.values()]
    for a, b in (pair for own in by_equation for pair in combinations(own, 2)):
        move = np.where(np.isin(np.arange(len(steps)), [a, b]), steps, 0)
        corner = _moved(solver, stencil.centre, move, slopes).log_mass - top
        most = 0.97 * np.sqrt(abs(bend[a, a] * bend[b, b]))
        bend[a, b] = bend[b, a] = np.clip(up[a] + up[b] - corner, -most, most)
    return (up - down) / (2 * steps), bend / steps / steps[:, None]


def _moved(
    solver: EffectsSolver, start: ConditionalMode, move: Floats, slopes: Floats | None
) -> ConditionalMode:
    width, theta = len(start.covariance), start.theta.copy()
    theta[width:] += move
    if slopes is not None:
        guess = slopes @ move
        ahead = np.concatenate([theta[:width] + guess[:width], theta[width:]])
        if np.isfinite((found := solver.mode(ahead, start.effects + guess[width:])).log_mass):
            return found
    return solver.mode(theta, start.effects)


def _change(to: ConditionalMode, start: ConditionalMode) -> Floats:
    return np.concatenate(
        [(to.theta - start.theta)[: len(to.covariance)], to.effects - start.effects]
    )
