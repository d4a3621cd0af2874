"""The hyperparameters' marginal posterior, with the coefficients and effects integrated out.

That is Laplace's method as in INLA (Rue, Martino and Chopin 2009, JRSS B 71:319). The joint mode
will not do: with many small groups it runs off to a spread of 0 or of infinity.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.laplace.density import LogPosterior
from jagsflow.laplace.mode import ConditionalMode, EffectsSolver
from jagsflow.tuning.newton import positive_inverse

_MAX_ROUNDS = 25
_HALVINGS = 8
# The next three are in the hyperparameters, which are on log scales.
_FIRST_STENCIL, WIDEST_STENCIL, _LONGEST_STEP = 0.2, 0.7, 1.5
_LEAST_BEND = 0.05  # so that a level stretch gives a step, and not a leap
_ARRIVED = 0.15  # the squared length of a Newton step, in sds
_MOST_CORRELATION = 0.97
_LOWER_SDS = np.linspace(0, -5, 26)  # changes in their logs


@dataclass(frozen=True, eq=False)
class Stencil:
    """Conditional modes at a centre, and `steps` to either side along each hyperparameter.

    `pairs` has those ahead and behind, for each hyperparameter.
    """

    centre: ConditionalMode
    steps: Floats
    pairs: list[tuple[ConditionalMode, ConditionalMode]]

    @classmethod
    def around(
        cls, solver: EffectsSolver, centre: ConditionalMode, steps: Floats, slopes: Floats | None
    ) -> "Stencil":
        """The centre is found again too. A step that leaves the priors' support is shortened."""
        steps, axes, failed = steps.copy(), np.eye(len(steps)), np.arange(len(steps))
        sides: dict[int, tuple[ConditionalMode, ConditionalMode]] = {}
        for _ in range(_HALVINGS):
            moves = steps[failed, None] * axes[failed]
            again, *found = _moved(solver, centre, np.vstack([0 * steps, moves, -moves]), slopes)
            centre = again if np.isfinite(again.log_mass) else centre
            for k, up, down in zip(failed, found, found[len(failed) :], strict=False):
                if np.isfinite(up.log_mass + down.log_mass):
                    sides[int(k)] = up, down
            if not len(failed := np.setdiff1d(failed, [*sides])):
                break
            steps[failed] /= 2
        return cls(centre, steps, [sides.get(k, (centre, centre)) for k in range(len(steps))])

    @property
    def slopes(self) -> Floats:
        """Of the coefficients and effects, end to end, along each hyperparameter."""
        width = len(self.centre.covariance)
        theta = np.array([up.theta - down.theta for up, down in self.pairs])
        effects = np.array([up.effects - down.effects for up, down in self.pairs])
        return np.hstack([theta[:, :width], effects]).T / (2 * self.steps)


def marginal_mode(solver: EffectsSolver, theta: Floats) -> tuple[Stencil, Floats] | None:
    """A stencil near the mode, and the hyperparameters' covariance.

    Differences over about one sd fit the bulk of a skewed density, where derivatives would not.
    """
    centre = solver.mode(theta, np.zeros(solver.density.edges[-1]))
    if not np.isfinite(centre.log_mass):
        return None
    narrower = solver.mode(_with_likely_sds(solver.density, centre), centre.effects)
    centre = max(centre, narrower, key=lambda mode: mode.log_mass)
    steps, slopes = np.full(len(theta) - solver.density.basis.width, _FIRST_STENCIL), None
    for _ in range(_MAX_ROUNDS):
        solver.density = solver.density.near(centre.theta, centre.effects)
        stencil = Stencil.around(solver, centre, steps, slopes)
        centre, slopes = stencil.centre, stencil.slopes
        gradient, bend = _derivatives(solver, stencil, slopes)
        covariance = positive_inverse(bend + _LEAST_BEND * np.eye(len(steps)))
        step = covariance @ gradient
        steps = np.minimum(1 / np.sqrt(abs(bend.diagonal()) + 1e-9), WIDEST_STENCIL)
        suits = (stencil.steps < 3 * steps).all()
        if gradient @ step < _ARRIVED and suits:
            break
        step *= min(1, _LONGEST_STEP / abs(step).max())
        for halving in range(_HALVINGS):
            (moved,) = _moved(solver, centre, step[None] / 2**halving, slopes)
            if moved.log_mass > centre.log_mass:
                centre = moved
                break
        else:
            if suits:
                break
    return stencil, covariance


def _with_likely_sds(density: LogPosterior, mode: ConditionalMode) -> Floats:
    """Theta with each sd lowered to its best, were each effect one normal observation of its own.

    Newton's method creeps down to a small sd, as the density is nearly straight in its log.
    """
    theta, information = mode.theta.copy(), mode.information().diagonal()[:, None]
    sds = [np.tile(block.sds, len(block.group.levels)) for block in density.basis.blocks]
    places = np.concatenate(sds)
    tried = np.exp(2 * (theta[places, None] + _LOWER_SDS))
    scores = mode.effects[:, None] * (information + 1 / tried[:, :1])
    logs = (scores**2 / (information + 1 / tried) - np.log1p(information * tried)) / 2
    for place in np.unique(places):
        theta[place] += _LOWER_SDS[(logs[places == place].sum(axis=0) + _LOWER_SDS).argmax()]
    return density.inside(theta)


def _derivatives(solver: EffectsSolver, stencil: Stencil, slopes: Floats) -> tuple[Floats, Floats]:
    steps, top = stencil.steps, stencil.centre.log_mass
    up, down = np.transpose([(a.log_mass, b.log_mass) for a, b in stencil.pairs]) - top
    bend = np.diag(-(up + down))
    # Those of different equations are nearly independent, and would be most of the pairs.
    basis = solver.density.basis
    by_equation = [np.subtract(e.hyperparameters, basis.width) for e in basis.equations.values()]
    if pairs := [pair for own in by_equation for pair in combinations(own, 2)]:
        corners = _moved(solver, stencil.centre, np.diag(steps)[pairs, :].sum(axis=1), slopes)
        a, b = np.transpose(pairs)
        mixed = up[a] + up[b] + top - [each.log_mass for each in corners]
        most = _MOST_CORRELATION * np.sqrt(abs(bend[a, a] * bend[b, b]))
        bend[a, b] = bend[b, a] = np.clip(mixed, -most, most)
    return (up - down) / (2 * steps), bend / steps / steps[:, None]


def _moved(
    solver: EffectsSolver, start: ConditionalMode, moves: Floats, slopes: Floats | None
) -> list[ConditionalMode]:
    """At each row of changes in the hyperparameters. The `slopes` may give a better start."""
    width = len(start.covariance)
    theta = start.theta + np.pad(moves, [(0, 0), (width, 0)])
    effects = np.tile(start.effects, (len(moves), 1))
    if slopes is not None:
        guess = moves @ slopes.T
        ahead = np.hstack([theta[:, :width] + guess[:, :width], theta[:, width:]])
        better = solver.density(ahead, effects + guess[:, width:]) > solver.density(theta, effects)
        theta[better], effects[better] = ahead[better], effects[better] + guess[better, width:]
    return solver.modes(theta, effects)
