"""The block update: how JAGS moves coordinates `z` that are roughly independent standard normals.

JAGS updates one scalar at a time, and computes the likelihood for each. Here one scalar `u` sets a
whole block. Times a large, different multiplier for each coordinate, its fractional parts wind
through the unit cube, and a quantile function takes them to `z`. The range of `u` is far narrower
than the first step of JAGS's slice sampler, which therefore proposes from all of it: an
independent proposal for the block, at the cost of one likelihood. A block of one is not wound, and
is quantile slice sampling (Heiner et al. 2024, arXiv:2407.12608). Adaptation must stay off.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from jagsflow.bugs.builder import Builder
from jagsflow.core.arrays import Floats

type LogDensity = Callable[[Floats], Floats]  # (point, coordinate) -> (point,)

RANGE = 0.001
WINDINGS = 2**27  # to twice that; a double then has 25 bits left for the fractional part

_AXIS = np.array([-9, -5, -3.3, -2.3, -1.5, -0.75, 0, 0.75, 1.5, 2.3, 3.3, 5, 9])
_FINE = np.linspace(-9, 9, 145)
_INTERPOLATION = np.array([np.interp(_FINE, _AXIS, row) for row in np.eye(len(_AXIS))])
_SCORES = np.array([-2.5, -1.0, 0.0, 1.0, 2.5])
_SHAPE_FIT = np.linalg.pinv(np.vander(_SCORES[[0, 1, 3, 4]], 3, increasing=True))
_LEAST_TAIL, _MOST_TAIL = 0.008, 0.2
_TRIAL_POINTS = 64
_START_TRIES = 20


@dataclass(frozen=True, eq=False)
class Proposals:
    """For a normal score w, z is `shift + scale * w * exp(skew * w + tail * w^2)`.

    `sizes` splits the coordinates, in order, into blocks.
    """

    sizes: np.ndarray
    shift: Floats
    scale: Floats
    skew: Floats
    tail: Floats

    @classmethod
    def symmetric(cls, sizes: np.ndarray, tail: float | Floats) -> Self:
        zeros = np.zeros(sizes.sum())
        return cls(sizes, zeros, zeros + 1, zeros, zeros + tail)

    @classmethod
    def fitted(cls, log_density: LogDensity, size: int, draws: Floats | None = None) -> Self:
        """Shaped like the `draws` of z, or else like the density along each axis through 0.

        Blocks are as large as the importance weights allow.
        """
        if draws is None:
            quantiles = _axis_quantiles(log_density, size)
        else:
            quantiles = np.quantile(draws, ndtr(_SCORES), axis=0)
        shift, sides = quantiles[2], [0, 1, 3, 4]
        slopes = np.maximum((quantiles - shift)[sides] / _SCORES[sides, None], 1e-3)
        log_scale, skew, tail = _SHAPE_FIT @ np.log(slopes)
        skew = np.clip(skew, -0.4, 0.4)
        # The map must rise everywhere, and reach far enough on the short side too.
        tail = np.minimum(np.maximum(tail, abs(skew) / 6) + _LEAST_TAIL, _MOST_TAIL)
        whole = cls(np.array([size]), shift, np.exp(log_scale), skew, tail)
        return whole.split(whole._best_count(log_density) if size > 2 else 1)

    def split(self, blocks: int) -> Self:
        parts = np.array_split(self.shift, min(blocks, len(self.shift)))
        return replace(self, sizes=np.array([len(part) for part in parts]))

    def write(self, bugs: Builder, name: str = "z") -> None:
        """Define the vector `name`, with a flat density. Its other nodes begin with that name."""

        def given(part: str, value: Floats | np.ndarray) -> str:
            return bugs.given(f"{name}_{part}", value)

        blocks, ends = len(self.sizes), self.sizes.cumsum()
        each, span, cells = "", "", f"[1:{ends[-1]}]"
        if blocks > 1:
            first, last = given("from", ends - self.sizes + 1), given("to", ends)
            each, span = "[b]", f"[{first}[b]:{last}[b]]"
            cells = span
        u, w, tail = f"{name}_u{each}", f"{name}_w{span}", given("tail", self.tail) + span
        wound = f"({u} * {given('multiplier', self._multiplier)}{span})"
        if self.sizes.max() > 1:
            wound = f"({wound[1:-1]} + {given('phase', self._phase)}{span})"
            wound = f"{wound} - trunc{wound}"
        bend = f"{tail} * ({w} * {w})"
        power = f"({given('skew', self.skew)}{span} * {w} + {bend})" if self.skew.any() else bend
        value = f"{w} * pow(exp(1), {power})"
        if self.shift.any() or (self.scale != 1).any():
            value = (
                f"{given('shift', self.shift)}{span} + {given('scale', self.scale)}{span} * {value}"
            )
        jacobian = f"sum({w} * {w} / 2 + {power}) + log(prod(1 + {power} + {bend}))"
        with bugs.loop("b", blocks, needed=blocks > 1):
            bugs.add(
                f"{u} ~ dunif(0, {RANGE})",
                f"{w} <- qnorm({wound}, 0, 1)",
                f"{name}{cells} <- {value}",
                f"{given('zero', np.zeros(blocks))}{each}"
                f" ~ dpois({100 * (self.sizes.max() + 1)} - ({jacobian}))",
            )

    def start(
        self, rng: np.random.Generator, is_safe: Callable[[Floats], bool], name: str = "z"
    ) -> dict[str, Floats]:
        """A draw from the proposals whose z `is_safe`, or failing that their centre."""
        for _ in range(_START_TRIES):
            u = RANGE * rng.uniform(0.02, 0.98, len(self.sizes))
            if is_safe(self.coordinates(u)):
                return {f"{name}_u": u}
        return self.centre(name)

    def centre(self, name: str = "z") -> dict[str, Floats]:
        """The initial values at which z is `shift`."""
        return {f"{name}_u": np.full(len(self.sizes), RANGE / 2)}

    def coordinates(self, u: Floats) -> Floats:
        """z, as JAGS computes it from each block's u."""
        wound = np.repeat(u, self.sizes, axis=-1) * self._multiplier + self._phase
        return self.from_scores(ndtri(wound % 1))[0]

    def from_scores(self, w: Floats) -> tuple[Floats, Floats]:
        """z, and each coordinate's log proposal density up to a constant."""
        bend = self.tail * w * w
        power = self.skew * w + bend
        density = -(w * w / 2 + power + np.log1p(power + bend))
        return self.shift + self.scale * w * np.exp(power), density

    @cached_property
    def _multiplier(self) -> Floats:
        windings = WINDINGS * (1 + np.random.default_rng(0).random(len(self.shift)))
        return np.where(np.repeat(self.sizes, self.sizes) > 1, windings, 1) / RANGE

    @cached_property
    def _phase(self) -> Floats:
        wound = np.repeat(self.sizes, self.sizes) > 1
        return np.where(wound, (0.5 - RANGE / 2 * self._multiplier) % 1, 0)

    def _best_count(self, log_density: LogDensity) -> int:
        """With k blocks, an effective draw costs about k exp(variance of the log weights / k)."""
        scores = np.random.default_rng(0).standard_normal((_TRIAL_POINTS, len(self.shift)))
        z, proposed = self.from_scores(scores)
        logs = np.maximum(log_density(z) - proposed.sum(axis=1), -1e300)
        low, high = np.quantile(logs, [0.16, 0.84])
        return int(np.clip(np.ceil(min((high - low) / 2, 1e3) ** 2 / 1.5), 1, len(self.shift)))


def _axis_quantiles(log_density: LogDensity, size: int) -> Floats:
    """The quantiles at `_SCORES` of the density along each axis: (score, axis)."""
    points = np.eye(size)[:, None, :] * _AXIS[:, None]
    heights = log_density(points.reshape(-1, size)).reshape(size, -1)
    heights = np.maximum(heights - heights.max(axis=1, keepdims=True), -60)
    mass = np.exp(heights @ _INTERPOLATION)
    below = (mass.cumsum(axis=1) - mass / 2) / mass.sum(axis=1, keepdims=True)
    return np.array([np.interp(ndtr(_SCORES), each, _FINE) for each in below]).T
