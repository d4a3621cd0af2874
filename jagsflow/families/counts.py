"""The Poisson and the negative binomial. Eta is the log mean, and the spread 1 / sqrt(size)."""

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats
from jagsflow.families import tails
from jagsflow.families.base import DintervalLaw, Family, Marginal, Parameter, Term, Values, Wrapper
from jagsflow.families.links import COUNTS

_MEAN = "pow(e, {eta})"
_LEAST_SQUARE = 1e-10  # of the spread. Past a size of 1e10, the CDF loses the mean to rounding
_SIZE = f"(1 / ({{spread}} * {{spread}} + {_LEAST_SQUARE}))"
_ODDS = f"({_MEAN} / {_SIZE})"
MOST_SUMMED = 12  # a limit up to which a sum of the counts' probabilities is faster than JAGS's CDF
_STEPS = np.sinh(np.linspace(-2.6, 2.8, 65))  # cell middles and edges in turn, in widths


def _marginal(exact: str, below: str, above: str, by_count: str = "") -> Marginal:
    """`below` and `above` are P(Y <= {t}) and P(Y > {t}), each precise when it is small."""
    below_upper, above_upper = (text.replace("{t}", "{upper}") for text in (below, above))
    between = f"abs(ifelse({_MEAN} > {{t}}, {below_upper} - {below}, {above} - {above_upper}))"
    return Marginal(
        exact, Term(below), Term(above), Term(between), normaliser="", by_count=by_count, work=3
    )


class _Counts(Family):
    """In BUGS, `at_zero` is P(0), and `ratio` is P({j}) / P({j} - 1) (Panjer 1981)."""

    support, scaled = COUNTS, False
    at_zero: str
    ratio: str

    def term(self, kind: str, upper: Floats) -> Term:
        """Rows under one small limit add up its counts by Horner's rule.

        JAGS takes 0 times infinity to be 0, so a mean that overflows does no harm.
        """
        if kind != "left" or np.ptp(upper) or upper[0] > MOST_SUMMED:
            return super().term(kind, upper)
        factor = ""
        for j in range(int(upper[0]), 0, -1):
            factor = f" * (1 + {self.ratio.replace('{j}', str(j))}{factor})"
        return Term(self.at_zero + factor)

    def quantile(self, share: Floats | float, p: Values) -> Floats:
        """By a search in log(1 + count): SciPy's inverses are slow, and continuous."""
        start = np.logaddexp(p["eta"], 0)
        return np.maximum(self.solved(self.score, special.ndtri(share), start, p), 0)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        mean = np.exp(p["eta"])
        if "spread" in p:
            mean = rng.gamma(p["spread"] ** -2.0, mean * p["spread"] ** 2)
        return np.where(mean < 1e15, rng.poisson(np.minimum(mean, 1e15)), mean)

    def unit(self, p: Values) -> Floats:
        return np.ones(())


class Poisson(_Counts):
    name, parameters = "poisson", (Parameter("eta", "lambda"),)
    alone = DintervalLaw("dpois(lambda)")
    regression = DintervalLaw("dpois(exp({eta}))")
    at_zero, ratio = f"pow(1 / e, {_MEAN})", f"(1 / {{j}}) * {_MEAN}"
    marginal = _marginal(
        exact=f"{_MEAN} - {{t}} * {{eta}} + logfact({{t}})",
        below=f"ppois({{t}}, {_MEAN})",
        above=f"pgamma({_MEAN}, {{t}} + 1, 1)",
    )

    def logpdf(self, y: Floats, p: Values) -> Floats:
        return y * p["eta"] - np.exp(p["eta"]) - special.gammaln(y + 1)

    def logcdf(self, y: Floats, p: Values) -> Floats:
        return tails.gamma_logsf(_next(y), p["eta"])

    def logsf(self, y: Floats, p: Values) -> Floats:
        return tails.gamma_logcdf(_next(y), p["eta"])


class NegativeBinomial(_Counts):
    name = "negbinomial"
    parameters = Parameter("eta", "mu"), Parameter("spread", "size", power=-2)
    alone = DintervalLaw("dnegbin(size / (size + mu), size)")
    regression = DintervalLaw("dnegbin({size} / ({size} + exp({eta})), {size})")
    at_zero = f"pow(1 + {_ODDS}, -{_SIZE})"
    ratio = f"(({_SIZE} - 1) / {{j}} + 1) * ({_ODDS} / (1 + {_ODDS}))"
    marginal = _marginal(
        # Several times as fast as logdensity.negbin. A count of 0 never rounds below 0.
        exact=f"({_SIZE} + {{t}}) * log(1 + {_ODDS}) - {{t}} * {{eta}} + {{by_count}}",
        by_count=f"loggam({_SIZE}) - loggam({{t}} + {_SIZE}) + logfact({{t}})"
        f" + {{t}} * log({_SIZE})",
        below=f"pbeta({_SIZE} / ({_SIZE} + {_MEAN}), {_SIZE}, {{t}} + 1)",
        above=f"pbeta({_MEAN} / ({_SIZE} + {_MEAN}), {{t}} + 1, {_SIZE})",
    )

    def logpdf(self, y: Floats, p: Values) -> Floats:
        size, odds = _size_and_log_odds(p)
        ways = -special.betaln(size, y + 1) - np.log(size + y)
        return ways + y * special.log_expit(odds) + size * special.log_expit(-odds)

    def logcdf(self, y: Floats, p: Values) -> Floats:
        size, odds = _size_and_log_odds(p)
        return np.log(special.betainc(size, _next(y), special.expit(-odds)))

    def logsf(self, y: Floats, p: Values) -> Floats:
        size, odds = _size_and_log_odds(p)
        return np.log(special.betainc(_next(y), size, special.expit(odds)))


class WithScatter(_Counts, Wrapper):
    """Counts whose eta has normal scatter of sd `scatter`, wider than the counts' own."""

    def logpdf(self, y: Floats, p: Values) -> Floats:
        return np.log(self._share(y, p, 1) - self._share(y - 1, p, 1))

    def logcdf(self, y: Floats, p: Values) -> Floats:
        return np.log(self._share(y, p, 1))

    def logsf(self, y: Floats, p: Values) -> Floats:
        return np.log(self._share(y, p, -1))

    def _share(self, y: Floats, p: Values, sign: int) -> Floats:
        """The CDF at y falls with eta like a survival function: integrate by parts along that."""
        own = {role: value[..., None] for role, value in p.items()}
        count = np.maximum(np.floor(y), 0)[..., None]
        width = np.sqrt(1 / (count + 1) + own.get("spread", 0) ** 2)
        steps = np.log(count + 1) + width * _STEPS
        below = np.exp(self.inner.logcdf(count, own | {"eta": steps[..., 1::2]}))
        scores = (steps[..., ::2] - own["eta"]) / own["scatter"]
        share = (-np.diff(below, prepend=1, append=0) * special.ndtr(sign * scores)).sum(axis=-1)
        return np.where(y < 0, sign < 0, share)


def _next(y: Floats) -> Floats:
    """The least count above `y`, kept just above 0 for the special functions."""
    return np.maximum(np.floor(y) + 1, 1e-300)


def _size_and_log_odds(p: Values) -> tuple[Floats, Floats]:
    square = p["spread"] ** 2 + _LEAST_SQUARE
    return 1 / square, p["eta"] + np.log(square)
