"""Simulation-based calibration (Talts et al. 2018, arXiv:1804.06788) of each kind of model.

Parameters are drawn from fixed proper priors, and data from the parameters. If the posterior is
right, the rank of the true value among the draws is uniform. That stays so when data sets are left
out for what they show, as those that jagsflow refuses are.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from harness import print_table
from scipy import special, stats

import jagsflow as jf
from jagsflow.core.chains import elements

DRAWS, BINS, ROWS, GROUPS = 99, 10, 24, 6
X = np.linspace(-1.5, 1.5, ROWS)
G = np.arange(ROWS) % GROUPS
COUNTS = "poisson", "negbinomial"
# Each family's parameters after the location, and its values at the linear predictor eta.
FAMILIES: dict[str, tuple[list[str], Callable]] = {
    "normal": (["sigma"], lambda r, eta, sigma: r.normal(eta, sigma)),
    "lognormal": (["sigma"], lambda r, eta, sigma: r.lognormal(eta, sigma)),
    "exponential": ([], lambda r, eta: r.exponential(np.exp(eta))),
    "weibull": (["shape"], lambda r, eta, k: np.exp(eta) * r.weibull(k, len(eta))),
    "loglogistic": (["shape"], lambda r, eta, k: np.exp(r.logistic(eta, 1 / k))),
    "gamma": (["shape"], lambda r, eta, k: r.gamma(k, np.exp(eta) / k)),
    "student": (["sigma", "nu"], lambda r, eta, s, nu: eta + s * r.standard_t(nu, len(eta))),
    "poisson": ([], lambda r, eta: r.poisson(np.exp(eta))),
    "negbinomial": (["size"], lambda r, eta, k: r.poisson(r.gamma(k, np.exp(eta) / k))),
}


@dataclass
class Truth:
    """Draws each parameter from a prior, and keeps both under the parameter's name."""

    rng: np.random.Generator
    values: dict[str, float] = field(default_factory=dict)
    priors: dict[str, str] = field(default_factory=dict)

    def normal(self, name: str, mean: float = 0) -> float:
        return self.keep(name, self.rng.normal(mean, 0.5), f"dnorm({mean}, 4)")

    def positive(self, name: str, mean: float = 0) -> float:
        return self.keep(name, self.rng.lognormal(mean, 0.5), f"dlnorm({mean}, 4)")

    def keep(self, name: str, value: float, prior: str | None = None) -> float:
        self.values[name] = value
        self.priors |= {name: prior} if prior else {}
        return value

    def eta(self, x: np.ndarray = X, term: str = "x", mean: float = 0) -> np.ndarray:
        return self.normal("beta[Intercept]", mean) + self.normal(f"beta[{term}]") * x

    def intercepts(self, term: str = "g") -> np.ndarray:
        effects = self.rng.normal(0, self.positive(f"sd_{term}", -0.5), GROUPS)
        self.keep(f"{term}_effect[0]", effects[0])
        return effects[G]

    def response(self, family: str, eta: np.ndarray) -> np.ndarray:
        names, simulate = FAMILIES[family]
        own = [self.positive(name, 2 * (name == "nu")) for name in names]
        return simulate(self.rng, eta, *own)


type Call = Callable[..., jf.Fit]  # takes the priors and the sampler's options


def censor(values: np.ndarray, counts: bool = False) -> jf.Censored:
    """Below one limit, between two, above a fourth, or else measured."""
    if counts:
        kinds = [values <= 1, (values == 3) | (values == 4), values >= 8]
        ends = [0, 3, 8], [1, 4, np.inf]
    else:
        kinds = [values < 0.4, abs(values - 1) < 0.2, values > 2.5]
        ends = [-np.inf, 0.8, 2.5], [0.4, 1.2, np.inf]
    return jf.Censored(*(np.select(kinds, end, values) for end in ends))


def regression(family: str, groups: bool, truth: Truth) -> Call:
    eta = truth.eta(mean=int(family in COUNTS)) + (truth.intercepts() if groups else 0)
    data = {"y": censor(truth.response(family, eta), family in COUNTS), "x": X, "g": G}
    return partial(jf.fit, "y ~ x" + " + (1 | g)" * groups, data, family)


def one_sample(truth: Truth) -> Call:
    y = truth.rng.lognormal(truth.normal("mu"), truth.positive("sigma"), ROWS)
    return partial(jf.fit, "y ~ 1", {"y": censor(y)})


def spread(truth: Truth) -> Call:
    sigma = truth.positive("sigma") * np.exp(truth.normal("beta_spread[x]") * X)
    data = {"y": censor(truth.rng.lognormal(truth.eta(), sigma)), "x": X}
    return partial(jf.fit, "y ~ x", data, spread="~ x")


def zeros(truth: Truth) -> Call:
    odds = truth.normal("beta_zero[Intercept]", -1) + truth.normal("beta_zero[x]") * X
    y = truth.response("lognormal", truth.eta()) * (truth.rng.random(ROWS) > special.expit(odds))
    return partial(jf.fit, "y ~ x", {"y": censor(y), "x": X}, zeros="~ x")


def two_populations(family: str, groups: bool, truth: Truth) -> Call:
    eta = truth.eta() + (truth.intercepts() if groups else 0)
    high = truth.rng.random(ROWS) < truth.keep("high_share", truth.rng.beta(2, 6), "dbeta(2, 6)")
    gap = stats.truncnorm.rvs(-4, np.inf, 2, 0.5, random_state=truth.rng)
    truth.keep("high_ratio", np.exp(gap), "dlnorm(2, 4)")
    (name,), simulate = FAMILIES[family]
    power = {"lognormal": 1, "weibull": -1, "gamma": -2}[family]
    own = truth.positive(name) * truth.positive("high_spread") ** (power * high)
    y = simulate(truth.rng, eta + gap * high, own)
    data = {"y": jf.Censored.below(y, 0.4), "x": X, "g": G}
    return partial(jf.fit, "y ~ x" + " + (1 | g)" * groups, data, family, components=2)


def truncation(truth: Truth) -> Call:
    eta, sigma = truth.eta(), truth.positive("sigma")
    ends = (np.log([[0.2], [6]]) - eta) / sigma
    y = np.exp(stats.truncnorm.rvs(*ends, eta, sigma, random_state=truth.rng))
    return partial(jf.fit, "y ~ x", {"y": censor(y), "x": X}, truncated=(0.2, 6))


def delayed_entry(truth: Truth) -> Call:
    scale, shape, entry = np.exp(truth.eta()), truth.positive("shape"), 0.1 + G / 10
    time = scale * ((entry / scale) ** shape + truth.rng.exponential(size=ROWS)) ** (1 / shape)
    data = {"entry": entry, "exit": np.minimum(time, 2), "dead": time < 2, "x": X}
    return partial(jf.fit, "Surv(entry, exit, dead) ~ x", data)


def weights(truth: Truth) -> Call:
    time = truth.positive("scale") * truth.rng.weibull(truth.positive("shape"), 60)
    edges = np.array([0, 0.3, 0.6, 1, 1.5, 2.5, np.inf])
    data = {"y": jf.Censored(edges[:-1], edges[1:]), "n": np.histogram(time, edges)[0]}
    return partial(jf.fit, "y ~ 1", data, "weibull", weights="n")


def correlated_effects(truth: Truth) -> Call:
    sds = np.array([truth.positive("sd_g", -0.5), truth.positive("sd_g_x", -0.5)])
    cor = truth.keep("cor_g", truth.rng.uniform(-1, 1), "dunif(-1, 1)")
    effects = (sds * truth.rng.multivariate_normal([0, 0], [[1, cor], [cor, 1]], GROUPS))[G]
    y = truth.response("lognormal", truth.eta() + effects[:, 0] + effects[:, 1] * X)
    return partial(jf.fit, "y ~ x + (x | g)", {"y": censor(y), "x": X, "g": G})


def censored_predictor(family: str, groups: bool, truth: Truth) -> Call:
    mean = truth.normal("mu_w") + truth.normal("beta_w[x]") * X
    mean = mean + (truth.intercepts("w_by_g") if groups else 0)
    w = truth.rng.lognormal(mean, truth.positive("sigma_w"))
    eta = truth.eta() + truth.normal("beta[log(w)]") * np.log(w)
    y = truth.response(family, eta + (truth.intercepts() if groups else 0))
    data = {"y": censor(y), "w": censor(w), "x": X, "g": G}
    return partial(jf.fit, "y ~ log(w) + x" + " + (1 | g)" * groups, data, family)


def over_time(family: str, bends: bool, serial: bool, groups: bool, truth: Truth) -> Call:
    """At irregular times. Rows are the family's quantiles at correlated normal scores."""
    x = X + 0.04 * (np.arange(ROWS) % 3)
    eta, side = truth.eta(x) + (truth.intercepts() if groups else 0), "s(x)" if bends else "x"
    if bends:
        basis = jf.build("y ~ s(x)", {"y": np.exp(np.sin(9 * x)), "x": x}).data["s_x_basis"]
        effects = truth.rng.normal(0, truth.positive("sd_s_x", -0.5), len(basis.T))
        eta = eta + basis @ effects
        truth.keep("s_x_effect[1]", effects[0])
    series = G * groups
    usual = pd.Series(x).groupby(series).diff().median()
    rho = truth.keep("serial_cor", truth.rng.beta(3, 2), "dbeta(3, 2)") if serial else 0
    links = rho ** (abs(np.subtract.outer(x, x)) / usual) * np.equal.outer(series, series)
    scores, own = np.linalg.cholesky(links) @ truth.rng.normal(size=ROWS), FAMILIES[family][0][0]
    law = {"lognormal": stats.lognorm, "weibull": stats.weibull_min}[family]
    y = law(truth.positive(own), scale=np.exp(eta)).ppf(special.ndtr(scores))
    data, formula = {"y": censor(y), "x": x, "g": series}, f"y ~ {side}" + " + (1 | g)" * groups
    return partial(jf.fit, formula, data, family, serial=serial and "x | g")


def correlation(names: str, truth: Truth) -> Call:
    # Scaled to correlations, a Wishart with as many degrees as variables is the default, LKJ(1/2).
    root = truth.rng.normal(size=(len(names), len(names)))
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    for a, b in zip(*np.triu_indices(len(names), 1), strict=True):
        truth.keep(f"cor[{names[a]}, {names[b]}]", root[a] @ root[b])
    data = {
        name: censor(np.exp(truth.normal(f"mu_{name}") + truth.positive(f"sigma_{name}") * scores))
        for name, scores in zip(
            names, root @ truth.rng.normal(size=(len(names), ROWS)), strict=True
        )
    }
    return partial(jf.correlate, list(names), data)


@dataclass(frozen=True)
class Study:
    """Ranks are uniform only for independent draws, hence `thin`. Slow ones get a smaller share."""

    name: str
    simulate: Callable[[Truth], Call]
    form: str = "marginal"
    thin: int = 4
    share: float = 1


def studies() -> list[Study]:
    found = [Study("lognormal, one sample", one_sample)]
    for family in FAMILIES:
        found += [
            Study(family, partial(regression, family, False)),
            Study(family, partial(regression, family, False), "dinterval", 25, 0.25),
            Study(f"{family}, groups", partial(regression, family, True), thin=8, share=0.5),
        ]
    found += [
        Study(each.__name__.replace("_", " "), each)
        for each in (spread, zeros, truncation, delayed_entry, weights)
    ]
    slow = {"thin": 8, "share": 0.5}
    return found + [
        Study("two lognormal populations", partial(two_populations, "lognormal", False), **slow),
        Study("two weibull populations", partial(two_populations, "weibull", False), **slow),
        Study(
            "two populations, groups",
            partial(two_populations, "lognormal", True),
            thin=16,
            share=0.25,
        ),
        Study("series, smooth", partial(over_time, "lognormal", True, False, False), **slow),
        Study("series, serial", partial(over_time, "lognormal", False, True, False), **slow),
        Study("series, weibull, groups", partial(over_time, "weibull", False, True, True), **slow),
        Study(
            "series, both", partial(over_time, "lognormal", True, True, False), thin=16, share=0.25
        ),
        Study("correlated effects", correlated_effects, **slow),
        Study("censored predictor", partial(censored_predictor, "lognormal", False), **slow),
        Study(
            "censored predictor, weibull, groups",
            partial(censored_predictor, "weibull", True),
            **slow,
        ),
        Study("correlate, two variables", partial(correlation, "ab"), **slow),
        Study("correlate, three variables", partial(correlation, "abc"), **slow),
    ]


def run(size: int, study: Study) -> dict[str, Any]:
    warnings.simplefilter("ignore", jf.JagsflowWarning)
    warnings.simplefilter("ignore", jf.ConvergenceWarning)
    rng, ranks = np.random.default_rng([1, *f"{study.name} {study.form}".encode()]), []
    options = {"form": study.form, "chains": 1, "draws": DRAWS, "thin": study.thin}
    began, count = time.process_time(), int(size * study.share)
    for seed in range(count):
        call = study.simulate(truth := Truth(rng))
        fixed = {"spread": "~ 1"} if call.func is jf.fit else {}
        try:
            fit = call(**fixed | call.keywords | options, priors=truth.priors, seed=seed)
        except (jf.DataError, jf.ModelError):
            continue
        draws = dict(zip(*elements(fit.run.posterior), strict=True))
        ranks.append({name: (draws[name] < value).sum() for name, value in truth.values.items()})
    bins = pd.DataFrame(ranks) * BINS // (DRAWS + 1)
    chances = bins.apply(lambda own: stats.chisquare(np.bincount(own, minlength=BINS)).pvalue)
    return {
        "Model": study.name,
        "Form": study.form,
        "Data sets": len(ranks),
        "Refused": count - len(ranks),
        "Parameters": len(chances),
        "Lowest p-value": f"{chances.min():.3f} (`{chances.idxmin()}`)",
        "CPU seconds": round(time.process_time() - began),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=400, help="data sets for a quick model")
    parser.add_argument("--only", default="", help="a part of the models' names")
    given = parser.parse_args()
    chosen = [study for study in studies() if given.only in study.name]
    with ProcessPoolExecutor() as pool:  # the slowest first
        rows = list(pool.map(partial(run, given.size), chosen[::-1]))[::-1]
    seconds = sum(row.pop("CPU seconds") for row in rows)
    print_table(rows)
    tests = sum(row["Parameters"] for row in rows)
    print(f"{tests} tests, so by chance the lowest is near {1 / tests:.3f}. {seconds} CPU seconds.")
