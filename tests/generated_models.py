"""Randomly drawn BUGS models with simulated, censored data, as users would write them."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

# The relation in the predictor eta and the spread s, and the same distribution in SciPy.
LAWS = {
    "normal": ("dnorm(eta[I], 1 / s^2)", lambda eta, s: stats.norm(eta, s)),
    "lognormal": ("dlnorm(eta[I], pow(s, -2))", lambda eta, s: stats.lognorm(s, 0, np.exp(eta))),
    "t": ("dt(eta[I], 1 / (s * s), 4)", lambda eta, s: stats.t(4, eta, s)),
    "logistic": ("dlogis(eta[I], 1 / s)", lambda eta, s: stats.logistic(eta, s)),
    "laplace": ("ddexp(eta[I], 1 / s)", lambda eta, s: stats.laplace(eta, s)),
    "exponential": ("dexp(1 / exp(eta[I]))", lambda eta, s: stats.expon(0, np.exp(eta))),
    "weibull": (
        "dweib(1 / s, exp(-eta[I] / s))",
        lambda eta, s: stats.weibull_min(1 / s, 0, np.exp(eta)),
    ),
    "gamma": ("dgamma(2 * s, exp(-eta[I]))", lambda eta, s: stats.gamma(2 * s, 0, np.exp(eta))),
    "beta": (
        "dbeta(4 * s * ilogit(eta[I]) + 1, 2)",
        lambda eta, s: stats.beta(4 * s * stats.logistic.cdf(eta) + 1, 2),
    ),
    "poisson": ("dpois(3 * exp(eta[I]))", lambda eta, s: stats.poisson(3 * np.exp(eta))),
    "binomial": (
        "dbin(phi(eta[I] / 2), 12)",
        lambda eta, s: stats.binom(12, stats.norm.cdf(eta / 2)),
    ),
    "negative binomial": (
        "dnegbin(4 * s / (4 * s + exp(1 + eta[I])), 4 * s)",
        lambda eta, s: stats.nbinom(4 * s, 4 * s / (4 * s + np.exp(1 + eta))),
    ),
}
COUNTS = {"poisson", "binomial", "negative binomial"}
SPREADS = [
    "s ~ dunif(0.2, 5)",
    "s ~ dlnorm(0, 2)",
    "s ~ dnorm(0, 0.5) T(0.2, )",
    "s <- 1 / sqrt(tau)  tau ~ dgamma(3, 2)",
    "log(s) <- ls  ls ~ dt(0, 4, 8)",
]
SLOPES = [
    ("b[1] + b[2] * x[I]", "for (k in 1:2) { b[k] ~ dnorm(0, 0.2) }"),
    ("inprod(c(1, x[I]), b)", "b[1:2] ~ dmnorm(c(0, 0), P)"),
    ("b[1] + b[2] * (x[I] - mean(x))", "b[1] ~ dunif(-6, 6)  b[2] ~ dlogis(0, 1)"),
    ("b[1 + (x[I] > 0)]", "b[1] ~ dnorm(0, 0.2)  b[2] ~ dnorm(0, 0.2) T(b[1], )"),
    ("b", "b ~ dnorm(0, 0.1)"),
]
EFFECTS = [
    ("", ""),
    ("", ""),
    (" + u[g[I]]", "for (h in 1:6) { u[h] ~ dnorm(0, 1 / w^2) }  w ~ dunif(0, 2)"),
    (" + log(u[g[I]])", "for (h in 1:6) { u[h] ~ dgamma(w, w) }  w ~ dgamma(4, 0.5)"),
    (" + w * u[g[I]]", "for (h in 1:6) { u[h] ~ dnorm(0, 1) }  w ~ dexp(3)"),
]


@dataclass
class Generated:
    code: str
    data: dict
    monitor: list[str]


def generate(seed, law=None):
    rng = np.random.default_rng(seed)

    def pick(choices):
        return choices[rng.integers(len(choices))]

    law = law or pick(list(LAWS))
    relation, frozen = LAWS[law]
    (slopes, slope_priors), (effect, effect_priors) = pick(SLOPES), pick(EFFECTS)
    shape, index = pick([((36,), "i"), ((60,), "i"), ((12, 4), "i, j")])
    x, g = rng.normal(size=shape).round(pick([0, 2])), rng.integers(1, 7, shape)
    eta = 0.4 + 0.4 * x * (slopes != "b") + bool(effect) * rng.normal(0, 0.4, 7)[g]
    y = frozen(eta, 0.8).rvs(random_state=rng).astype(float)
    levels = np.unique(np.quantile(y, [0.15, 0.3, 0.45, 0.6, 0.8], method="lower"))
    levels = levels + (law not in COUNTS) * 1e-3
    truncation = ""
    if rng.random() < 0.25:
        truncation = f" T(, {np.ceil(y.max() + 0.01):g})"
    side = pick(["left", "right", "both", "bins"])
    half = max(1, len(levels) // 2)
    low, high = (rng.choice(part, shape) for part in (levels[:half], levels[half:]))
    limits = {"left": [low], "right": [high]}.get(side, [low, high])
    codes = sum(y > limit for limit in limits).astype(float)
    hidden = {"left": codes == 0, "right": codes == 1, "both": codes != 1}.get(side, codes >= 0)
    missing = np.arange(y.size).reshape(shape) == rng.integers(2 * y.size)
    value, limits = "y[I]", np.stack(limits, axis=-1)
    if law not in COUNTS and rng.random() < 0.3:
        value, limits = "2 * y[I] + 1", 2 * limits + 1
    data = {"y": np.where(hidden | missing, np.nan, y), "code": np.where(missing, np.nan, codes)}
    data |= {"limits": limits, "x": x, "g": g, "P": np.array([[0.3, 0.1], [0.1, 0.5]])}
    rows = f"""
    code[I] ~ dinterval({value}, limits[I, ])
    y[I] ~ {relation}{truncation}
    eta[I] <- {slopes}{effect}""".replace("I", index)
    for counter, size in zip(index.split(", "), shape, strict=True):
        rows = f"\n  for ({counter} in 1:{size}) {{{rows}\n  }}"
    has_spread = law not in ("exponential", "poisson", "binomial")
    lines = [rows, slope_priors, effect_priors, pick(SPREADS) * has_spread, "total <- sum(y)"]
    code = "model {" + "\n  ".join(filter(None, lines)) + "\n}"
    monitor = ["b", *["s"] * has_spread, *["w", "u"] * bool(effect)]
    monitor += ["total"] * (law != "t" and rng.random() < 0.4)
    used = {
        name: data[name]
        for name in data
        if name in ("y", "code", "limits") or name + "[" in code or f", {name})" in code
    }
    return Generated(code, used, monitor)
