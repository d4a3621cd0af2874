"""The posterior density as a product of factors, with censored values integrated out.

A factor's log density is a term, in JAGS's functions and one more: `logmass.norm(lower, upper,
mu, tau)` is log P(lower < x <= upper), and likewise for each distribution.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from jagsflow.bugs.multivariate import JOINT_DENSITIES
from jagsflow.core.arrays import Floats, Mask
from jagsflow.own.graph.compiler import elements, formula
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.intervals import Intervals, LatentLimits, find_intervals, latent_bounds
from jagsflow.own.graph.plates import Plate
from jagsflow.own.graph.terms import Constant, Selection, Term, Unresolved, added, apply

type Limits = tuple[Term, Term]  # the lower and the upper

_NUDGED = "ifelse(x < 0, x, x + 1.0E-7)"  # as the CDF of a count does before it rounds down


@dataclass(frozen=True, eq=False)
class Factor:
    """A term for each row of the plate. Censored rows lie within `limits`, truncation included."""

    plate: Plate
    log_density: Term
    limits: tuple[Term, ...] = ()

    def take(self, rows: Mask) -> "Factor":
        """Only those rows, without their limits."""
        return Factor(self.plate.take(rows), self.log_density.take(rows))


class Factors:
    """Of a graph, whose censored cells are `latent`.

    Those that have a CDF, and on which no data depend, are `integrated`. The other unknowns on
    which data depend are the `parameters`.
    """

    @np.errstate(all="ignore")
    def __init__(self, graph: Graph) -> None:
        self.graph, self.intervals = graph, find_intervals(graph)
        self._latents = [latent for each in self.intervals for latent in each.latents]
        followed = {each.plate for each in self.intervals}
        self._others = [plate for plate in graph.random if plate not in followed]
        self.has_children = graph.parents(graph.informative, self._others)
        self.has_children |= graph.sources(each.cutpoints for each in self.intervals)
        with_cdf = [plate for plate in self._others if plate.law and not plate.law.joint]
        kept = self.has_children | ~graph.mask(with_cdf)
        for each in self.intervals:
            if (rest := each.censored & ~each.covered(graph.free)).any():
                kept |= graph.sources([each.plate.arguments[0].take(rest)])
        for latent in self._latents:
            repeated = _moves(latent) and len(np.unique(latent.cells)) < len(latent.cells)
            kept[latent.cells] |= repeated | (latent.transformed & graph.discrete[latent.cells])
        self.latent = graph.marking(*(latent.cells for latent in self._latents))
        self.integrated = self.latent & ~kept
        self.parameters = graph.free & graph.informative & ~self.integrated
        self.parameter_names = graph.names(self.parameters)

    @cached_property
    def measured(self) -> list[Factor]:
        """Those of the observed nodes, less the codes."""
        return self.densities(self.graph.observed)

    @cached_property
    @np.errstate(all="ignore")
    def censored(self) -> list[Factor]:
        """Those of the integrated cells, split so that the rows of each have one kind of limits."""
        lower, upper = latent_bounds(self.graph, self.intervals)
        moving, factors = list(filter(_moves, self._latents)), []
        for plate in self.graph.rows_holding(self.integrated):
            kinds = [np.isfinite(end[plate.target]) for end in (lower, upper)]
            kinds += [np.isin(plate.target, latent.cells) for latent in moving]
            kind = np.unique(np.packbits(kinds, axis=0).T, axis=0, return_inverse=True)[1].ravel()
            for part in (plate.take(kind == each) for each in range(kind.max() + 1)):
                ends: list[Limits] = [(Constant(lower[part.target]), Constant(upper[part.target]))]
                for latent in (latent for latent in moving if part.target[0] in latent.cells):
                    order = np.argsort(latent.cells)
                    own = latent.take(order[np.searchsorted(latent.cells[order], part.target)])
                    ends.append((own.lower, own.upper))
                factors.append(self._censored(part, ends))
        return factors

    @cached_property
    @np.errstate(all="ignore")
    def constraints(self) -> list[Factor]:
        """What the codes say of everything but the integrated cells: 0 if it holds, else -inf."""
        return [factor for each in self.intervals for factor in self._constraints(each)]

    @np.errstate(all="ignore")
    def densities(self, cells: Mask) -> list[Factor]:
        """Those of the stochastic nodes that hold the cells."""
        return [self._density(p.within(cells)) for p in self._others if cells[p.target].any()]

    def untruncated(self, plate: Plate) -> Term:
        """The log density of its nodes, as JAGS's logdensity functions give it."""
        relation, x = plate.relation, self.graph.folded(Selection(plate.target))
        if why := self.graph.skipped.get(relation):
            raise Unresolved(f"line {relation.line} is not followed: {why}")
        if (name := str(relation.distribution)[1:]) in JOINT_DENSITIES:
            arguments = x, *map(self.graph.folded, plate.arguments)
            return apply(f"logdensity.{name}", *arguments, function=JOINT_DENSITIES[name])
        if not plate.law:
            raise Unresolved(f"{relation.target.name} has the distribution {relation.distribution}")
        return self._of_law(plate, "logdensity", x)

    def _density(self, plate: Plate) -> Factor:
        term = self.untruncated(plate)
        if plate.relation.is_truncated:
            x, least, most = map(self.graph.folded, (Selection(plate.target), *plate.truncation))
            term = added([self._truncated(plate, term), *_inside(x, least, most, above=">=")])
        return Factor(plate, term)

    def _censored(self, plate: Plate, ends: list[Limits]) -> Factor:
        least, most = map(self.graph.folded, plate.truncation)
        if plate.known_law.discrete:
            least = apply("count below", least, function=lambda x: np.ceil(x) - 1, elementwise=True)
        lowers, uppers = zip(*ends, (least, most), strict=True)
        limits = _tightest(lowers, ">"), _tightest(uppers, "<")
        term = self._of_law(plate, "logmass", *limits)
        if plate.relation.is_truncated:
            term = self._truncated(plate, term)
        return Factor(plate, term, limits)

    def _constraints(self, intervals: Intervals) -> Iterator[Factor]:
        plate, cuts = intervals.plate, []
        for chosen in intervals.measured, intervals.censored & ~intervals.covered(self.integrated):
            for rows, lower, upper in intervals.ends(chosen):
                value = self.graph.folded(plate.arguments[0].take(rows))
                yield from (Factor(plate.take(rows), t) for t in _inside(value, lower, upper))
        if np.isnan(intervals.cuts).any() and (coded := ~np.isnan(intervals.codes)).any():
            cuts = [self.graph.folded(cut.take(coded)) for cut in elements(intervals.cutpoints)]
        for below, above in zip(cuts, cuts[1:], strict=False):
            yield Factor(plate.take(coded), formula("log(a > b)", a=above, b=below))

    def _of_law(self, plate: Plate, kind: str, *x: Term) -> Term:
        if not (law := plate.law) or law.joint:
            raise Unresolved(f"{plate.relation.distribution} has no CDF")
        method = law.log_density if kind == "logdensity" else law.log_mass
        arguments = *x, *map(self.graph.folded, plate.arguments)
        name = f"{kind}.{law.name}"
        return apply(name, *arguments, function=method, elementwise=not any(law.ranks))

    def _truncated(self, plate: Plate, term: Term) -> Term:
        """JAGS rounds both bounds of a count down here: T(0.5, ) excludes 0, but not its mass."""
        least, most = map(self.graph.folded, plate.truncation)
        if plate.law and plate.law.discrete:
            least, most = (formula(_NUDGED, x=end) for end in (formula("x - 1", x=least), most))
        return apply("-", term, self._of_law(plate, "logmass", least, most), function=_normalised)


def is_open(limit: Term) -> bool:
    """Infinite in every row."""
    return isinstance(limit, Constant) and bool(np.isinf(limit.values).all())


def _normalised(log_density: Floats, log_mass: Floats) -> Floats:
    """NaN so far out that the difference is rounding error."""
    return log_density - np.where(log_mass > -1e9, log_mass, np.nan)


def _moves(latent: LatentLimits) -> bool:
    return bool(latent.lower.reads or latent.upper.reads)


def _tightest(limits: tuple[Term, ...], beats: str) -> Term:
    def tighter(a: Term, b: Term) -> Term:
        return formula(f"ifelse(a {beats} b, a, b)", a=a, b=b)

    return reduce(tighter, [limit for limit in limits if not is_open(limit)] or limits[:1])


def _inside(x: Term, lower: Term, upper: Term, above: str = ">") -> list[Term]:
    """JAGS does not compare data with data, and neither does this."""
    sides = (f"log(x {above} limit)", lower), ("log(limit >= x)", upper)
    terms = (formula(text, x=x, limit=limit) for text, limit in sides if not is_open(limit))
    return [term for term in terms if term.reads]
