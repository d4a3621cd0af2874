"""The block update: how JAGS moves coordinates `z` that are roughly independent standard normals.

JAGS updates one scalar at a time, and computes the likelihood for each. Here one scalar `u` sets a
whole block. Times a large, different multiplier for each coordinate, its fractional parts wind
through the unit cube, and a quantile function takes them to `z`. The range of `u` is far narrower
than the first step of JAGS's slice sampler, which therefore proposes from all of it: an
independent proposal for the block, at the cost of one likelihood. A block of one is not wound, and
is quantile slice sampling (Heiner et al. 2024, arXiv:2407.12608). Adaptation must stay off.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from jagsflow.bugs.builder import Builder
from jagsflow.core.arrays import Floats, quantiles

type LogDensity = Callable[[Floats], Floats]  # (point, coordinate) -> (point,)

RANGE = 0.001
WINDINGS = 2**27  # to twice that; a double then has 25 bits left for the fractional part

AXIS = np.array([-9, -5, -3.3, -2.3, -1.5, -0.75, 0, 0.75, 1.5, 2.3, 3.3, 5, 9])

_FINE = np.linspace(-9, 9, 145)
_LINEAR = np.array([np.interp(_FINE, AXIS, row) for row in np.eye(len(AXIS))])
# What straight lines between the points miss of a normal's curve.
_BULGE = np.where(abs(_FINE) < 3.3, (AXIS**2 @ _LINEAR - _FINE**2) / 2, 0)
_SCORES = np.array([-2.5, -1.0, 0.0, 1.0, 2.5])
_REACHED = np.linspace(-5.5, 5.5, 111)  # the scores that a wound u can give
_SIDES = [0, 1, 3, 4]
_SHAPE_FIT = np.linalg.pinv(np.vander(_SCORES[_SIDES], 3, increasing=True))
_REACH = 1e-4  # hardly felt in the bulk, it takes the most extreme proposals out to 50 or more
_LEAST_TAIL, _MOST_TAIL = 0.002, 0.2
_VARIANCE_A_BLOCK = 0.8  # of the log weights
_TRIAL_POINTS = 48
_START_TRIES = 32


@dataclass(frozen=True, eq=False)
class Proposals:
    """For a normal score w, z is `shift + scale * w * exp(skew * w + tail * w^2 + reach * w^6)`.

    `sizes` splits the coordinates, in order, into blocks.
    """

    sizes: np.ndarray
    shift: Floats
    scale: Floats
    skew: Floats
    tail: Floats
    reach: float | Floats = _REACH

    @classmethod
    def symmetric(cls, sizes: np.ndarray, tail: float | Floats) -> Self:
        zeros = np.zeros(sizes.sum())
        return cls(sizes, zeros, zeros + 1, zeros, zeros + tail)

    @classmethod
    def fitted(cls, log_density: LogDensity, size: int) -> Self:
        """One block, shaped like the density along each axis through 0."""
        points = np.eye(size)[:, None, :] * AXIS[:, None]
        return cls.from_heights(log_density(points.reshape(-1, size)).reshape(size, -1))

    @classmethod
    def like(cls, draws: Floats) -> Self:
        """One block, shaped like these draws of z."""
        return cls._from_quantiles(np.quantile(draws, ndtr(_SCORES), axis=0))

    @classmethod
    def from_heights(cls, heights: Floats) -> Self:
        """One block, from each coordinate's log density at the points of `AXIS`."""
        heights = np.fmax(heights - heights.max(axis=1, keepdims=True, initial=-1e300), -60)
        mass = np.exp(heights @ _LINEAR + _BULGE)
        below = (mass.cumsum(axis=1) - mass / 2) / mass.sum(axis=1, keepdims=True)
        return cls._from_quantiles(
            np.array([np.interp(_SCORES, w, _FINE) for w in ndtri(below.clip(1e-15, 1 - 1e-15))]).T
        )

    @classmethod
    def _from_quantiles(cls, points: Floats) -> Self:
        slopes = np.maximum((points - points[2])[_SIDES] / _SCORES[_SIDES, None], 1e-3)
        log_scale, skew, tail = _SHAPE_FIT @ np.log(slopes)
        skew = skew.clip(-0.4, 0.4)
        # The map must rise everywhere.
        tail = np.minimum(np.maximum(tail, skew**2 / 4) + _LEAST_TAIL, _MOST_TAIL)
        return cls(np.array([len(skew)]), points[2], np.exp(log_scale), skew, tail)

    @classmethod
    def joined(cls, parts: Sequence["Proposals"]) -> Self:
        """All of their coordinates in one block."""
        shapes = np.hstack(
            [np.broadcast_arrays(p.shift, p.scale, p.skew, p.tail, p.reach) for p in parts]
        )
        return cls(np.array([shapes.shape[1]]), *shapes)

    @property
    def size(self) -> int:
        return len(self.shift)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self.from_scores(rng.standard_normal((count, self.size)))[0]

    def log_density(self, z: Floats) -> Floats:
        """Normalised, and -inf where they never reach."""
        values, logs = self.from_scores(_REACHED[:, None])
        logs = logs - np.log(self.scale * np.sqrt(2 * np.pi))
        columns = zip(z.T, values.T, logs.T, strict=True)
        return np.sum([np.interp(*each, left=-np.inf, right=-np.inf) for each in columns], axis=0)

    def trials(self, seed: int = 0) -> tuple[Floats, Floats]:
        """Some proposals of every coordinate at once, and their log densities up to a constant."""
        scores = np.random.default_rng(seed).standard_normal((_TRIAL_POINTS, self.size))
        z, densities = self.from_scores(scores)
        return z, densities.sum(axis=1)

    def mismatch(self, log_density: LogDensity) -> float:
        """The variance of the log importance weights, judged by their middle two thirds."""
        z, proposed = self.trials()
        low, high = quantiles(np.fmax(log_density(z) - proposed, -1e100), [0.16, 0.84])
        return float((high - low) / 2) ** 2 if low > -1e100 else 1e6

    def allowing_for(self, log_density: LogDensity) -> Self:
        """In blocks as large as its mismatch allows, and widened by a third of its root.

        A proposal that is too far out costs one more try, but a state that is too seldom proposed
        costs dozens. Many coordinates at once can afford little widening.
        """
        mismatch = self.mismatch(log_density) if self.size > 2 else 0
        widening = 1 + min(mismatch**0.5 / 3, self.size**-2)
        return replace(self, scale=self.scale * widening).split_for(mismatch)

    def split_for(self, mismatch: float) -> Self:
        """With k blocks, an effective draw costs about k exp(mismatch / k)."""
        return self.split(int(np.clip(np.ceil(mismatch / _VARIANCE_A_BLOCK), 1, self.size)))

    def split(self, blocks: int) -> Self:
        parts = np.array_split(self.shift, min(blocks, self.size))
        return replace(self, sizes=np.array([len(part) for part in parts]))

    def reaching(self, far: Floats) -> Self:
        """With a second mode for each coordinate whose `far` is not 0.

        It is centred between the two, and moves alone: slice sampling copes with any width.
        """
        alone = np.flatnonzero(far)
        edges = np.unique([0, *self.sizes.cumsum(), *alone, *(alone + 1)])
        shift, scale = np.where(far, far / 2, self.shift), np.where(far, abs(far) / 2, self.scale)
        skew = np.where(far, 0, self.skew)
        return replace(self, sizes=np.diff(edges), shift=shift, scale=scale, skew=skew)

    def write(self, bugs: Builder, name: str = "z", uniform: str | None = None) -> None:
        """Define the vector `name`, with a flat density. Its other nodes begin with that name.

        JAGS moves the node `uniform`, which by default is that name and `_u`.
        """

        def given(part: str, value: float | np.ndarray) -> str:
            return bugs.given(f"{name}_{part}", value)

        blocks, ends = len(self.sizes), self.sizes.cumsum()
        each, span, cells = "", "", f"[1:{ends[-1]}]"
        if blocks > 1:
            first, last = given("from", ends - self.sizes + 1), given("to", ends)
            each, span = "[b]", f"[{first}[b]:{last}[b]]"
            cells = span
        u, w = (uniform or f"{name}_u") + each, f"{name}_w{span}"
        tail = given("tail", self.tail) + span
        wound = f"({u} * {given('multiplier', self._multiplier)}{span})"
        if self.sizes.max() > 1:
            wound = f"({wound[1:-1]} + {given('phase', self._phase)}{span})"
            wound = f"{wound} - trunc{wound}"
        square, power = f"{name}_square{span}", f"{name}_power{span}"
        reach = given("reach", self.reach) + span * np.ndim(self.reach)
        bend, far = f"{tail} * {square}", f"{square} * {square} * {square} * {reach}"
        skew = f"{given('skew', self.skew)}{span} * {w} + " if self.skew.any() else ""
        value = f"{w} * pow(exp(1), {power})"
        if self.shift.any() or (self.scale != 1).any():
            value = (
                f"{given('shift', self.shift)}{span} + {given('scale', self.scale)}{span} * {value}"
            )
        slope = f"{power} + {bend} + {far} * 5 + 1"
        jacobian = f"sum({square}) / 2 + sum({power}) + log(prod({slope}))"
        with bugs.loop("b", blocks, needed=blocks > 1):
            bugs.add(
                f"{u} ~ dunif(0, {RANGE})",
                f"{w} <- qnorm({wound}, 0, 1)",
                f"{square} <- {w} * {w}",
                f"{power} <- {skew}{bend} + {far}",
                f"{name}{cells} <- {value}",
                f"{given('zero', np.zeros(blocks))}{each}"
                f" ~ dpois({100 * (self.sizes.max() + 1)} - ({jacobian}))",
            )

    def starts(self, are_safe: Callable[[Floats], np.ndarray]) -> Floats:
        """Rows of u: draws of the proposals whose z `are_safe`, or failing that their centre."""
        u = RANGE * np.random.default_rng(0).uniform(0.02, 0.98, (_START_TRIES, len(self.sizes)))
        safe = are_safe(self.coordinates(u))
        return u[safe] if safe.any() else np.full_like(u[:1], RANGE / 2)

    def centre(self, name: str = "z") -> dict[str, Floats]:
        """The initial values at which z is `shift`."""
        return {f"{name}_u": np.full(len(self.sizes), RANGE / 2)}

    def coordinates(self, u: Floats) -> Floats:
        """z, as JAGS computes it from each block's u."""
        wound = np.repeat(u, self.sizes, axis=-1) * self._multiplier + self._phase
        return self.from_scores(ndtri(wound % 1))[0]

    def from_scores(self, w: Floats) -> tuple[Floats, Floats]:
        """z, and each coordinate's log proposal density up to a constant."""
        square = w * w
        bend, far = self.tail * square, square * square * square * self.reach
        power = self.skew * w + bend + far
        density = -(square / 2 + power + np.log1p(power + bend + 5 * far))
        return self.shift + self.scale * w * np.exp(power), density

    @cached_property
    def _multiplier(self) -> Floats:
        windings = spaced_windings(self.size, np.random.default_rng(0))
        return np.where(np.repeat(self.sizes, self.sizes) > 1, windings, 1) / RANGE

    @cached_property
    def _phase(self) -> Floats:
        wound = np.repeat(self.sizes, self.sizes) > 1
        return np.where(wound, (0.5 - RANGE / 2 * self._multiplier) % 1, 0)


def spaced_windings(size: int, rng: np.random.Generator) -> Floats:
    """Kept apart, since two that are nearly equal would tie their coordinates together."""
    return WINDINGS * (1 + (rng.permutation(size) + rng.uniform(0.25, 0.75, size)) / size)


def has_block_update(code: str) -> bool:
    """Whether `Proposals` wrote it. In its uniform nodes, such a program's density is noise."""
    return f"~ dunif(0, {RANGE})" in code and "<- qnorm(" in code
