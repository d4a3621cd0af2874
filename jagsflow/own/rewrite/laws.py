"""A factor's log density in plain arithmetic, for the algebra to pool.

JAGS has no log CDF and no upper tail, and `1 - pnorm(...)` rounds to 0 from 8 standard deviations.
So each tail has a formula of its own, and an interval is taken from the nearer one.
"""

from collections.abc import Iterable

import numpy as np

from jagsflow.bugs.distributions import DISTRIBUTIONS, NONNEGATIVE, REAL, JagsDistribution
from jagsflow.core.arrays import Floats
from jagsflow.own.graph.compiler import all_or_none, elements, formula
from jagsflow.own.graph.graph import Graph
from jagsflow.own.graph.replay import States
from jagsflow.own.graph.terms import Apply, Constant, Term, Unresolved, added, apply
from jagsflow.own.rewrite.algebra import Ranges
from jagsflow.own.rewrite.inline import inlined

# In x and the parameters a, b and c. Others call JAGS's own logdensity. The long numbers are
# log(2 pi) / 2 and log(pi) / 2, which a sum over labels needs, as it may mix distributions.
_DENSITIES = {
    "norm": "log(b) / 2 - b / 2 * (x - a)^2 - 0.9189385332046727",
    "lnorm": "log(b) / 2 - b / 2 * (log(x) - a)^2 - log(x) - 0.9189385332046727",
    "t": "loggam((c + 1) / 2) - loggam(c / 2) + log(b / c) / 2"
    " - (c + 1) / 2 * log(1 + b / c * (x - a)^2) - 0.5723649429247001",
    "exp": "log(a) - a * x",
    "weib": "log(a) + log(b) + (a - 1) * log(x) - b * x^a",
    "gamma": "a * log(b) - loggam(a) + (a - 1) * log(x) - b * x",
    "beta": "loggam(a + b) - loggam(a) - loggam(b) + (a - 1) * log(x) + (b - 1) * log(1 - x)",
    "unif": "log(x >= a) + log(b >= x) - log(b - a)",
    "bern": "x * log(a) + (1 - x) * log(1 - a)",
    "bin": "x * log(a) + (b - x) * log(1 - a) + logfact(b) - logfact(x) - logfact(b - x)",
    "pois": "x * log(a) - a - logfact(x)",
    "negbin": "loggam(x + b) - loggam(b) + b * log(a) + x * log(1 - a) - logfact(x)",
}
_SHARE = "ifelse({0} < 0, 0, ifelse({0} > b - a, 1, {0} / (b - a)))"
_SCORES = {"norm": "((x - a) * sqrt(b))", "lnorm": "((log(x) - a) * sqrt(b))"}
_FAR = -100  # a typical log probability, from which some draws may reach pnorm's underflow
# Past a score of -30, by the series for Mills's ratio, to 2e-8.
_LOG_NORMAL_CDF = (
    "ifelse(z < -30, 2.5 / z^4 - 1 / z^2 - (z^2 + log(z^2) + 1.8378770664093453) / 2,"
    " log(pnorm(ifelse(z < -30, -30, z), 0, 1)))"
)
# P(X <= x) and P(X > x). Others call JAGS's CDF, and take the upper tail as its complement.
_TAILS = {
    "norm": ("pnorm((x - a) * sqrt(b), 0, 1)", "pnorm((a - x) * sqrt(b), 0, 1)"),
    "lnorm": ("pnorm((log(x) - a) * sqrt(b), 0, 1)", "pnorm((a - log(x)) * sqrt(b), 0, 1)"),
    "t": ("pt(x - a, 0, b, c)", "pt(a - x, 0, b, c)"),
    "logis": ("ilogit((x - a) * b)", "ilogit((a - x) * b)"),
    "dexp": ("pdexp(x - a, 0, b)", "pdexp(a - x, 0, b)"),
    "exp": ("pexp(a * x, 1)", "exp(-a * x)"),
    "weib": ("pexp(b * x^a, 1)", "exp(-b * x^a)"),
    "unif": (_SHARE.format("(x - a)"), _SHARE.format("(b - x)")),
    "beta": ("pbeta(x, a, b)", "pbeta(1 - x, b, a)"),
    "bern": ("pbin(x, a, 1)", "ifelse(x < 0, 1, ifelse(x < 1, a, 0))"),
    "pois": ("ppois(x, a)", "pgamma(a, x + 1, 1)"),
    "bin": ("pbin(x, a, b)", "pbeta(a, x + 1, b - x)"),
    "negbin": ("pnegbin(x, a, b)", "pbeta(1 - a, x + 1, b)"),
}


class LawFormulas:
    """`typical` holds some draws, the likeliest first, which choose among formulas for tails."""

    def __init__(self, graph: Graph, ranges: Ranges, typical: States) -> None:
        self._graph, self._ranges, self._typical = graph, ranges, typical

    def spelt_out(self, term: Term, split: bool) -> Term:
        """Raises MixedRows, if allowed to `split`, where its rows need different formulas."""
        match term:
            case Apply("+" | "-" as sign, _, (first, second)):
                return apply(sign, self.spelt_out(first, split), self.spelt_out(second, split))
            case Apply(name, _, arguments) if name.startswith(("logdensity.", "logmass.")):
                kind, _, law = name.partition(".")
                if not term.elementwise:
                    return _of_vector(self._graph, term, split)
                values = [inlined(self._graph, each, split) for each in arguments]
                write = self._density if kind == "logdensity" else self._mass
                return write(DISTRIBUTIONS[f"d{law}"], *values)
        return inlined(self._graph, term, split)

    def _density(self, law: JagsDistribution, x: Term, *parameters: Term) -> Term:
        named = dict(zip("abcd", parameters, strict=False))
        text = _DENSITIES.get(law.name, f"logdensity.{law.name}(x, {', '.join(named)})")
        if law.name == "bin" and parameters[1].reads:
            raise Unresolved("a binomial size is unknown")
        return added([formula(text, x=x, **named), *self._validity(law, parameters)])

    def _mass(self, law: JagsDistribution, lower: Term, upper: Term, *parameters: Term) -> Term:
        named = dict(zip("abcd", parameters, strict=False))
        own_cdf = f"p{law.name}(x, {', '.join(named)})"
        cdf, sf = _TAILS.get(law.name, (own_cdf, f"1 - {own_cdf}"))
        least, most = law.support([self._graph.constant(each) for each in parameters])
        lower, upper = (self._limit(law, end) for end in (lower, upper))
        bottom = np.fmax(least - law.discrete, -np.inf)
        from_least = all_or_none(self._ranges.of(lower)[1] <= bottom)
        to_most = all_or_none(self._ranges.of(upper)[0] >= np.fmin(most, np.inf))
        usual = [np.atleast_2d(each.value(self._typical)) for each in (lower, upper, *parameters)]
        if law.name in _SCORES and from_least != to_most and law.log_mass(*usual).min() < _FAR:
            score, end = _SCORES[law.name], upper if from_least else lower
            z = formula(score if from_least else f"-{score}", x=end, **named)
            return added([formula(_LOG_NORMAL_CDF, z=z), *self._validity(law, parameters)])
        if from_least and to_most:
            mass: Term = Constant(np.ones(1))
        elif from_least or to_most:
            mass = formula(cdf, x=upper, **named) if from_least else formula(sf, x=lower, **named)
        else:
            is_high = all_or_none(law.log_cdf(usual[0], *usual[2:])[0] > np.log(0.5))
            tail, ends = (sf, (lower, upper)) if is_high else (cdf, (upper, lower))
            mass = apply("-", *(formula(tail, x=end, **named) for end in ends))
        return added([apply("log", mass), *self._validity(law, parameters)])

    def _limit(self, law: JagsDistribution, limit: Term) -> Term:
        if law.discrete:
            if not isinstance(limit, Constant):
                raise Unresolved("a count has limits that are parameters")
            return Constant(np.floor(limit.values))
        if law.bounds == NONNEGATIVE and not self._ranges.never_negative(limit):
            return formula("ifelse(x > 0, x, 0)", x=limit)
        return limit

    def _validity(self, law: JagsDistribution, parameters: tuple[Term, ...]) -> list[Term]:
        """JAGS gives invalid parameters no density, but the formulas might."""
        checks = []
        for parameter, domain in zip(parameters, law.domains, strict=True):
            checks += [formula("log(p >= 0)", p=parameter)] if domain != REAL else []
            checks += [formula("log(1 >= p)", p=parameter)] if domain[1] == 1 else []
        return checks


def check_writable(graph: Graph, terms: Iterable[Term]) -> None:
    """Refuse, before any work, the distributions of vectors that cannot be written out."""
    for term in terms:
        if isinstance(term, Apply) and not term.elementwise:
            _of_vector(graph, term, split=False)


def _of_vector(graph: Graph, density: Apply, split: bool) -> Term:
    def scalars(term: Term) -> list[Term]:
        return [inlined(graph, each, split) for each in elements(term)]

    match density.name.removeprefix("logdensity."), density.arguments:
        case "cat", (Constant(level), weights):
            counts = level[:, None] == np.arange(1, weights.shape[0] + 1)
            return _multinomial(1.0 * counts, scalars(weights))
        case "multi", (Constant(counts), weights, Constant()):
            return _multinomial(counts, scalars(weights))
        case "dirch", (x, alpha):
            at = zip(scalars(x), sizes := scalars(alpha), strict=True)
            terms = (formula("(a - 1) * log(x) - loggam(a) + log(a > 0)", x=x, a=a) for x, a in at)
            return added([apply("loggam", added(sizes)), *terms])
        case "mnorm" | "mnorm.vcov" as law, (x, mean, Constant(matrix)):
            root = np.linalg.cholesky(matrix if law == "mnorm" else np.linalg.inv(matrix))
            pairs = zip(scalars(x), scalars(mean), strict=True)
            return _normal_vector(root, [apply("-", *pair) for pair in pairs])
    raise Unresolved(f"it has d{density.name.partition('.')[2]} with such parameters")


def _normal_vector(root: Floats, offsets: list[Term]) -> Term:
    """-|root' offsets|^2 / 2, where `root` is each row's lower Cholesky factor of the precision."""
    size, terms = len(offsets), []
    for j in range(size):
        score = added([apply("*", Constant(root[:, i, j]), offsets[i]) for i in range(j, size)])
        terms.append(formula("-z^2 / 2", z=score))
    return added(terms)


def _multinomial(counts: Floats, weights: list[Term]) -> Term:
    terms = [formula("-n * log(p)", n=Constant(counts.sum(axis=1)), p=added(weights))]
    for count, weight in zip(counts.T, weights, strict=True):
        terms.append(formula("n * log(p) + log(p >= 0)", n=Constant(count), p=weight))
    return added(terms)
