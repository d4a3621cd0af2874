"""A mixture of heavy-tailed densities, and the block update that proposes from it.

Component k is x = centre[k] + root[k] w, where the elements of w are independent Student's t.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import lgamma
from typing import Self

import numpy as np
from scipy.special import ndtri

from jagsflow.bugs.builder import Builder
from jagsflow.core.arrays import Floats
from jagsflow.tuning.optimise import Mode
from jagsflow.tuning.proposals import RANGE, LogDensity, Proposals

type Given = Callable[[str, Floats], str]  # supplies data, and returns its name

_EVENLY = 0.1  # of the weight is spread over all components, so that a small one is still tried
_MOST_CHANGE = 1e4  # of a variance, in one step of fitting
_COORDINATES_A_BLOCK = 12  # a mixture seldom fits more at once well enough
_WIDENING = 4  # the defensive component's scale, over the main one's
_CACHED_VALUES = 50_000  # in one array, so that it stays in the processor's cache
_START_TRIES = 64  # proposals, of which the best quarter may start a chain
_UNLIKELY = 10  # a log weight so far under the best may be a point where JAGS's densities underflow


@dataclass(frozen=True, eq=False)
class Mixture:
    """`masses` are what each component is thought to hold, and add up to 1."""

    masses: Floats
    centres: Floats
    roots: Floats

    @classmethod
    def of(cls, modes: Sequence[Mode]) -> Self:
        """Laplace's approximation at each mode."""
        logs = np.array([mode.log_mass for mode in modes])
        centres, roots = np.array([m.point for m in modes]), np.array([m.root for m in modes])
        return cls(np.exp(logs - np.logaddexp.reduce(logs)), centres, roots)

    def __len__(self) -> int:
        return len(self.masses)

    def __getitem__(self, kept: np.ndarray) -> Self:
        masses = self.masses[kept]
        return type(self)(masses / masses.sum(), self.centres[kept], self.roots[kept])

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return self.centres.shape[1]

    @property
    def freedom(self) -> float:
        """Of the t. Heavy tails in many coordinates at once would waste most proposals."""
        return 3 + 2 * self.size**0.5

    @cached_property
    def weights(self) -> Floats:
        """How often each component is proposed from."""
        return (1 - _EVENLY) * self.masses + _EVENLY / len(self)

    def plus(self, centre: Floats, root: Floats, mass: float) -> Self:
        """With one more component, whose mass the others give up in proportion."""
        masses = np.append((1 - mass) * self.masses, mass)
        centres, roots = np.vstack([self.centres, centre]), np.vstack([self.roots, [root]])
        return type(self)(masses, centres, roots)

    def standardised(self, centre: Floats, root: Floats) -> Self:
        """The same mixture, for the z at which x is `centre + root @ z`."""
        inverse = np.linalg.inv(root)
        return type(self)(self.masses, (self.centres - centre) @ inverse.T, inverse @ self.roots)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Each component gets its share of the points, to within one."""
        marks = rng.permutation((np.arange(count) + rng.random()) / count)
        chosen = np.searchsorted(self.weights.cumsum()[:-1], marks)
        return self.placed(chosen, rng.standard_t(self.freedom, (count, self.size)))

    def placed(self, component: np.ndarray, w: Floats) -> Floats:
        """x, for each component and its w."""
        return self.centres[component] + (self.roots[component] @ w[..., None])[..., 0]

    def log_terms(self, x: Floats) -> Floats:
        """Each component's weight times its density: (component, point)."""
        rows, logs = self._rows / np.sqrt(self.freedom), np.empty((len(self), len(x)))
        for start in range(0, len(x), step := max(1, _CACHED_VALUES // len(rows))):
            squares = 1 + self._scores(x[start : start + step], rows) ** 2
            logs[:, start : start + step] = np.log(squares.prod(axis=1).clip(max=1e300))
        return self._log_peaks[:, None] - (self.freedom + 1) / 2 * logs

    def log_density(self, x: Floats) -> Floats:
        """Normalised."""
        terms = self.log_terms(x)
        top = terms.max(axis=0)
        return top + np.log(np.exp(terms - top).sum(axis=0))

    def nearest(self, x: Floats) -> np.ndarray:
        """The component that explains each point best."""
        return self.log_terms(x).argmax(axis=0)

    def refitted(self, x: Floats, weights: Floats) -> Self:
        """One step of EM on weighted points (Cappé et al. 2008, Statistics and Computing 18:447).

        A component changes only as far as its effective number of points can be trusted.
        """
        terms = self.log_terms(x)
        shares = np.exp(terms - terms.max(axis=0))
        shares *= weights / shares.sum(axis=0)
        masses = shares.sum(axis=1) + 1e-300
        shares /= masses[:, None]
        effective = 1 / np.maximum((shares**2).sum(axis=1), 1 / len(x))
        trust = ((effective - 1) / (effective + self.size**2))[:, None] * (masses > 1e-12)[:, None]
        scores = self._scores(x, self._rows)
        means = scores @ shares[..., None]
        scatter = (scores - means) * shares[:, None] @ (scores - means).mT
        variances, axes = np.linalg.eigh(np.nan_to_num(scatter, posinf=0, neginf=0))
        stretch = variances.clip(1 / _MOST_CHANGE, _MOST_CHANGE) ** (trust / 2)
        centres = self.centres + np.sqrt(trust) * (self.roots @ means)[..., 0]
        return type(self)(masses / masses.sum(), centres, self.roots @ axes * stretch[:, None])

    def distances_in_bugs(self, given: Given, x: str, name: str) -> list[str]:
        """Relations that define the node `name`, for the vector `x`.

        To the power -(freedom + 1) / 2, its elements are in proportion to exp(`log_terms`).
        """
        rows, power = self._rows / np.sqrt(self.freedom), (self.freedom + 1) / 2
        widths = given(f"{name}_widths", np.exp((self._log_peaks.max() - self._log_peaks) / power))
        scores = {f"{name}_w{j + 1}": rows[j :: self.size] for j in range(self.size)}
        return [
            *(f"{w} <- {given(f'{w}_rows', own)} %*% c(1, {x})" for w, own in scores.items()),
            f"{name} <- {' * '.join([widths, *(f'(1 + {w} * {w})' for w in scores)])}",
        ]

    def nearest_in_bugs(self, given: Given, x: str, name: str) -> list[str]:
        """The same for `nearest`, counted from 1. With one component there is nothing to choose."""
        if len(self) == 1:
            return []
        distances = self.distances_in_bugs(given, x, f"{name}_distance")
        return [*distances, f"{name}_order <- order({name}_distance)", f"{name} <- {name}_order[1]"]

    def _scores(self, x: Floats, rows: Floats) -> Floats:
        """(component, coordinate, point)."""
        return (rows @ np.vstack([np.ones(len(x)), x.T])).reshape(len(self), self.size, -1)

    @cached_property
    def _rows(self) -> Floats:
        """Times (1, x), they give each component's w in turn."""
        inverses = np.linalg.inv(self.roots)
        return np.dstack([-inverses @ self.centres[..., None], inverses]).reshape(-1, self.size + 1)

    @cached_property
    def _log_peaks(self) -> Floats:
        half = self.freedom / 2
        each = lgamma(half + 0.5) - lgamma(half) - np.log(2 * half * np.pi) / 2
        return np.log(self.weights) - np.linalg.slogdet(self.roots).logabsdet + self.size * each


def of_component(given: Given, name: str, values: Sequence[Floats], component: str) -> str:
    """BUGS for the one of the `values` that the node `component` picks. A lone one needs none."""
    if len(values) == 1:
        return given(name, values[0])
    stacked = np.stack(values, axis=-1)
    return f"{given(name, stacked)}[{', ' * (stacked.ndim - 1)}{component}]"


@dataclass(frozen=True, eq=False)
class MixtureProposals(Mixture):
    """In place of `Proposals`, for a posterior that one shape does not cover.

    The block update moves a normal score that picks the component k, and its w. Given x, let k have
    the probability r(k | x), its part of the mixture's density there. Then (k, w) has the density
    p(x) r(k | x) |root[k]|, under which x has the density p whatever the mixture is. Where that
    fits, w is nearly independent of k, so an update can move to any component (Wang, Jones and
    Meng 2022, JASA 117:835).
    """

    @classmethod
    def covering(cls, mixture: Mixture) -> Self:
        """With one more, wide component, as a defence against what nothing has found."""
        main = mixture.masses.argmax()
        wider = mixture.plus(mixture.centres[main], _WIDENING * mixture.roots[main], 0)
        return cls(wider.masses, wider.centres, wider.roots)

    @cached_property
    def scores(self) -> Proposals:
        """Those of the pick, exactly normal, and of w, with about the tails of its t."""
        tails = np.append(0, np.full(self.size, 0.25 / self.freedom))
        whole = Proposals.symmetric(np.array([self.size + 1]), tails)
        blocks = 1 + self.size // _COORDINATES_A_BLOCK
        return replace(whole, reach=whole.reach * (tails > 0)).split(blocks)

    @property
    def sizes(self) -> np.ndarray:
        """The scores in each block, the pick included."""
        return self.scores.sizes

    def write(self, bugs: Builder, name: str = "z") -> None:
        """Define the vector `name`, with a flat density. Its other nodes begin with that name."""

        def given(part: str, value: Floats) -> str:
            return bugs.given(f"{name}_{part}", value)

        size, score = self.size, f"{name}_score"
        self.scores.write(bugs, score, f"{name}_u")
        k = bugs.define(f"{name}_component", f"1 + sum({score}[1] > {given('cuts', self._cuts)})")
        maps = given("maps", np.dstack([self.centres, self.roots]))
        bugs.add(f"{name}[1:{size}] <- {maps}[{k}, , ] %*% c(1, {score}[2:{size + 1}])")
        bugs.add(*self.distances_in_bugs(bugs.given, name, far := f"{name}_distance"))
        volumes = np.linalg.slogdet(self.roots).logabsdet - np.log(self.weights)
        gain = f"{given('volumes', volumes - volumes.max())}[{k}] - {score}[1] * {score}[1] / 2"
        others = f"log(sum(pow({far}[{k}] / {far}, {(self.freedom + 1) / 2})))"
        bugs.add(f"{given('paid', np.zeros(()))} ~ dpois(1 + {others} - ({gain}))")

    def coordinates(self, u: Floats) -> Floats:
        """z, as JAGS computes it from each block's u."""
        scores = self.scores.coordinates(u)
        return self.placed(np.searchsorted(self._cuts, scores[..., 0]), scores[..., 1:])

    def starts(self, log_density: LogDensity) -> Floats:
        """Rows of u for chains to start from."""
        return likely_starts([self], log_density, np.random.default_rng(0))[0][0]

    @cached_property
    def _cuts(self) -> Floats:
        return ndtri(self.weights.cumsum()[:-1])


def log_weights(
    blocks: Sequence[Proposals | MixtureProposals], log_density: LogDensity, z: Floats
) -> Floats:
    """The log density over that of the proposals, whose `blocks` take z's columns in turn."""
    parts = np.split(z, np.cumsum([each.size for each in blocks[:-1]], dtype=int), axis=1)
    return log_density(z) - sum(b.log_density(own) for b, own in zip(blocks, parts, strict=True))


def likely_starts(
    blocks: Sequence[Proposals | MixtureProposals],
    log_density: LogDensity,
    rng: np.random.Generator,
) -> tuple[list[Floats], Floats]:
    """Some proposals that the posterior favours: each block's u, and all their z."""
    u = [RANGE * rng.uniform(0.02, 0.98, (_START_TRIES, len(each.sizes))) for each in blocks]
    z = np.hstack([each.coordinates(own) for each, own in zip(blocks, u, strict=True)])
    logs = np.fmax(log_weights(blocks, log_density, z), -np.inf)
    best = np.argsort(-logs)[: _START_TRIES // 4]
    best = np.sort(best[logs[best] >= logs.max() - _UNLIKELY])
    return [own[best] for own in u], z[best]
