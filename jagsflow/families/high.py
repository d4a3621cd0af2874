"""A second, higher population, beside the main one of any continuous family.

    f(y) = (1 - w) g(y | eta, spread) + w g(y | eta + gap, r * spread)

The share w, the gap and the ratio r are the same for all rows. The gap is positive, so the two
cannot swap their labels (Frühwirth-Schnatter 2006, Finite Mixture and Markov Switching Models).
"""

import re
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from jagsflow.core.arrays import Floats
from jagsflow.families.base import Curve, Family, Marginal, Parameter, Term, Values, Wrapper
from jagsflow.families.links import LOG, LOG_LOG, LOGIT

# The default priors. The share is under 5% as often as over, yet may be tiny or a majority.
SHARE_T = 0, 200, 4  # the centre, precision and degrees of freedom of Student's t
# The mean and precision of the log gap, in spreads: 2 to 12 of those.
LOG_GAP = 1.6, 5
# The same for the log ratio of spreads. Without its bounds, either could shrink onto tied values.
LOG_SPREAD, _BOUNDS = (0.3, 5), (0.2, 5)

SHARE = Parameter("high_share", "high_share", LOGIT, prior=f"dt{SHARE_T}", start=-2)
GAP = Parameter("high_ratio", "high_ratio", prior=f"dlnorm{LOG_GAP}", start=1.3, in_spreads=True)
SPREAD = Parameter("high_spread", "high_spread", prior=f"dlnorm{LOG_SPREAD} T{_BOUNDS}")
ROLES = SHARE.role, GAP.role, SPREAD.role


class WithHigh(Wrapper):
    """`high_ratio` is exp(gap), or the gap itself for a family of real values."""

    def __init__(self, main: Family) -> None:
        gap = replace(GAP, link=LOG_LOG if main.support.on_logs else LOG)
        super().__init__(main, SHARE, gap, *[SPREAD] * bool(main.spread))
        self.components = 2
        self._gap = "log({high_ratio})" if main.support.on_logs else "{high_ratio}"
        self.marginal = self._marginal()
        self.alone = main.regression._replace(text=self._law(main.alone.eta), eta=main.alone.eta)
        self.regression = main.regression._replace(text=self._law("{eta}"), modules=())

    @property
    def main(self) -> Family:
        return self.inner

    def populations(self, p: Values) -> list[tuple[Floats, Values]]:
        main = {role: value for role, value in p.items() if role not in ROLES}
        high = main | {"eta": p["eta"] + self.support.link.apply(p[GAP.role])}
        if "spread" in p:
            high["spread"] = p["spread"] * p[SPREAD.role]
        return [(1 - p[SHARE.role], main), (p[SHARE.role], high)]

    def logpdf(self, y: Floats, p: Values) -> Floats:
        return self._mixed(self.inner.logpdf, y, p)

    def logcdf(self, y: Floats, p: Values) -> Floats:
        return self._mixed(self.inner.logcdf, y, p)

    def logsf(self, y: Floats, p: Values) -> Floats:
        return self._mixed(self.inner.logsf, y, p)

    def quantile(self, share: Floats | float, p: Values) -> Floats:
        return self.solved(self.score, ndtri(share), self.inner.quantile(share, p), p)

    def mean(self, p: Values) -> Floats:
        return np.add(*(share * self.inner.mean(own) for share, own in self.populations(p)))

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        main, high = (self.inner.simulate(own, rng) for _, own in self.populations(p))
        return np.where(rng.random(high.shape) < p[SHARE.role], high, main)

    def _mixed(self, curve: Curve, y: Floats, p: Values) -> Floats:
        return np.logaddexp(*(np.log(share) + curve(y, own) for share, own in self.populations(p)))

    def _of_high(self, text: str) -> str:
        """The main population's text in the marginal form, as that of the high one."""
        t = f"((\\g<0> - {self._gap} / {{spread}}) / {{high_spread}})"
        text = text.replace("{spread}", "({spread} * {high_spread})")
        return re.sub(r"\{(t|upper)\}", t if self.scaled else f"(\\g<0> - {self._gap})", text)

    def _marginal(self) -> Marginal:
        """A measured row's costs are added in logs, since a hot spot underflows the main density.

        The shares take in each population's normaliser, so that no cost is negative.
        """
        own = self.inner.marginal
        normaliser = own.normaliser.replace("{gap}", "0") or "0"
        odds = f"logit({{high_share}}) + {normaliser} - ({self._of_high(normaliser)})"
        cost, not_high = own.exact + " - {t}" * own.less_t, f"log(plogis(0, {odds}, 1))"
        main = f"({cost} - {not_high})"
        high = f"({self._of_high(cost)} - log(plogis({odds}, 0, 1)))"
        lesser = f"ifelse({main} < {high}, {main}, {high})"

        def mixed(term: Term) -> Term:
            other = self._of_high(term.probability)
            return Term(f"(1 - {{high_share}}) * ({term.probability}) + {{high_share}} * ({other})")

        return Marginal(
            exact=f"{lesser} + log(plogis(abs({main} - {high}), 0, 1))",
            left=mixed(own.left),
            right=mixed(own.right),
            interval=mixed(own.interval),
            normaliser=f"{normaliser} - log(1 - {{high_share}}) + {not_high}",
            work=2 * own.work + 1,
        )

    def _law(self, eta: str) -> str:
        """It takes `{high}` too, which is 1 for a row of the high population and otherwise 0."""
        text = self.inner.regression.text.replace("{eta}", f"({eta} + {{high}} * {self._gap})")
        if spread := self.inner.spread:
            power = "{high}" if spread.power == 1 else f"{spread.power} * {{high}}"
            name = f"{{{spread.name}}}"
            text = text.replace(name, f"({name} * pow({{high_spread}}, {power}))")
        return text
