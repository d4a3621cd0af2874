"""Awkward posteriors of up to four parameters, drawn at random. All data are simulated.

Each has its log density in SciPy's terms, for quadrature. A positive parameter's axis is its log,
and the density is that of the log.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

import jagsflow as jf


@dataclass
class Axis:
    """`element` lies in `span` on the scale of `link`, and may have narrow peaks at the `marks`."""

    element: str
    span: tuple[float, float]
    marks: tuple[float, ...] = ()
    link: Callable = np.positive


@dataclass
class Case:
    """`log_density` takes a value for each axis. `median` takes that estimate to the first."""

    run: Callable[..., jf.Fit]
    axes: list[Axis]
    log_density: Callable[..., np.ndarray]
    median: Callable | None = None


def positive(element: str, low: float, high: float) -> Axis:
    return Axis(element, (np.log(low), np.log(high)), link=np.log)


def formula(text: str, data: dict, family: str, **options: Any) -> Callable[..., jf.Fit]:
    return lambda **more: jf.fit(text, data, family, **options, **more)


def own(code: str, data: dict, *monitor: str) -> Callable[..., jf.Fit]:
    return lambda **more: jf.sample(f"model {{\n{code}\n}}", data, monitor=monitor, **more)


def normal(x: Any, mean: Any, sd: Any) -> Any:
    return -(((x - mean) / sd) ** 2) / 2 - np.log(sd)


def student(x: Any, mean: Any, sd: Any, nu: Any) -> Any:
    peak = special.gammaln((nu + 1) / 2) - special.gammaln(nu / 2) - np.log(nu) / 2 - np.log(sd)
    return peak - (nu + 1) / 2 * np.log1p(((x - mean) / sd) ** 2 / nu)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.3g}")


def clustered(rng: np.random.Generator) -> tuple[np.ndarray, tuple[float, ...]]:
    """Two or three clusters of values, and their centres."""
    sizes = [rng.integers(5, 16), rng.integers(2, 9), *rng.integers(1, 5, rng.integers(2))]
    centres = rng.normal(0, 10) + np.append(0, rng.uniform(8, 80, 2) * rng.choice([-1, 1], 2))
    parts = [
        rng.normal(c, log_uniform(rng, 0.3, 4), n) for c, n in zip(centres, sizes, strict=False)
    ]
    return np.concatenate(parts), tuple(np.median(part) for part in parts)


def outlying_clusters(rng: np.random.Generator) -> Case:
    """With the default priors, as the manual gives them."""
    y, centres = clustered(rng)
    s = y.std()

    def log_density(mu, log_sd, log_nu):
        sd, nu = np.exp(log_sd), np.exp(log_nu)
        priors = normal(mu, y.mean(), 30 * s) + log_sd / 8 - (sd / 10 / s) ** 4
        return sum(student(v, mu, sd, nu) for v in y) + priors + 2 * log_nu - nu / 10

    axes = [
        Axis("mu", (y.min() - 6 * s, y.max() + 6 * s), centres),
        positive("sigma", 0.01, 20 * s),
    ]
    run = formula("y ~ 1", {"y": y}, "student")
    return Case(run, [*axes, positive("nu", 1, 200)], log_density, np.positive)


def two_lines(rng: np.random.Generator) -> Case:
    x = rng.uniform(-1, 1, rng.integers(14, 26))
    x, slopes = x - x.mean(), rng.normal(0, 12, 2)
    y = x * slopes[1 * (rng.random(len(x)) < rng.uniform(0.3, 0.5))] + rng.normal(0, 0.4, len(x))
    priors = {"beta": "dnorm(0, 0.0025)", "sigma": "dlnorm(0, 0.5)", "nu": "dunif(1, 4)"}

    def log_density(a, b, log_sd, log_nu):
        sd, nu = np.exp(log_sd), np.exp(log_nu)
        rows = sum(student(v, a + b * at, sd, nu) for at, v in zip(x, y, strict=True))
        return rows + normal(a, 0, 20) + normal(b, 0, 20) - log_sd**2 / 4 + log_nu

    axes = [Axis("beta[Intercept]", (-15, 15), (0,)), Axis("beta[x]", (-60, 60), tuple(slopes))]
    axes += [positive("sigma", 0.03, 40), positive("nu", 1, 4)]
    return Case(formula("y ~ x", {"x": x, "y": y}, "student", priors=priors), axes, log_density)


def conflicting_prior(rng: np.random.Generator) -> Case:
    n, gap, sd = rng.integers(3, 12), rng.uniform(3, 12), log_uniform(rng, 0.01, 0.5)
    w, freedom = rng.normal(gap, sd, n), rng.choice([3, 30, 300])
    hidden = w < (limit := np.quantile(w, rng.choice([0, 0.3])))
    priors = {"mu": f"dt(0, 1, {freedom})", "sigma": "dlnorm(0, 0.1)"}

    def log_density(mu, log_sd):
        rows = sum(normal(v, mu, np.exp(log_sd)) for v in w[~hidden])
        rows = rows + hidden.sum() * special.log_ndtr((limit - mu) / np.exp(log_sd))
        return rows + student(mu, 0, 1, freedom) - log_sd**2 / 20

    data = {"y": np.exp(np.maximum(w, limit)), "nd": hidden}
    run = formula("censored(y, left=nd) ~ 1", data, "lognormal", priors=priors)
    axes = [Axis("mu", (-60, 60), (0, w.mean())), positive("sigma", 1e-5, 1e3)]
    return Case(run, axes, log_density, np.log)


def zeros_or_nondetects(rng: np.random.Generator) -> Case:
    w = rng.normal(0, log_uniform(rng, 0.2, 1.5), rng.integers(4, 25))
    limit, hidden = w.min() - log_uniform(rng, 0.01, 2), int(rng.integers(5, 200))
    data = {"y": np.exp([*w, *[limit] * hidden]), "nd": np.arange(len(w) + hidden) >= len(w)}
    priors = {"mu": "dnorm(0, 0.04)", "sigma": "dlnorm(0, 1)"}

    def log_density(mu, log_sd, logit):
        sd, share = np.exp(log_sd), special.expit(logit)
        rows = sum(normal(v, mu, sd) for v in w) + (len(w) + 1) * np.log1p(-share) + np.log(share)
        rows = rows + hidden * np.log(share + (1 - share) * special.ndtr((limit - mu) / sd))
        return rows + normal(mu, 0, 5) - log_sd**2 / 2

    axes = [Axis("mu", (-30, 10), (0,)), positive("sigma", 0.01, 40)]
    axes.append(Axis("zero_share", (-12, 8), link=special.logit))
    run = formula("censored(y, left=nd) ~ 1", data, "lognormal", priors=priors, zeros=True)
    return Case(run, axes, log_density)


def truncation_ridge(rng: np.random.Generator) -> Case:
    """A normal's far tail is nearly exponential, whatever its mean."""
    y, width = rng.gamma(rng.uniform(1, 2), 1, rng.integers(8, 50)), log_uniform(rng, 3, 60)
    priors = {"mu": f"dnorm(0, {width**-2})", "sigma": "dlnorm(0, 0.25)"}

    def log_density(mu, log_sd):
        sd = np.exp(log_sd)
        rows = sum(normal(v, mu, sd) for v in y) - len(y) * special.log_ndtr(mu / sd)
        return rows + normal(mu, 0, width) - log_sd**2 / 8

    run = formula("y ~ 1", {"y": y}, "normal", priors=priors, truncated=(0, None))
    return Case(
        run, [Axis("mu", (-6 * width, 20), (0,)), positive("sigma", 0.05, 100)], log_density
    )


def disagreeing_levels(rng: np.random.Generator) -> Case:
    """One mean, and a spread for each level. Either level can be the precise one."""
    n, gap = rng.integers(3, 9), rng.uniform(3, 30)
    first, second = rng.normal(0, 1, n), rng.normal(gap, log_uniform(rng, 0.5, 2), n)
    data = {"y": [*first, *second], "f": np.repeat(["a", "b"], n)}
    priors = {"beta": "dnorm(0, 0.0001)", "sigma": "dlnorm(0, 0.1)", "beta_spread": "dnorm(0, 0.1)"}

    def log_density(mu, log_sd, contrast):
        rows = sum(normal(v, mu, np.exp(log_sd - contrast / 2)) for v in first)
        rows = rows + sum(normal(v, mu, np.exp(log_sd + contrast / 2)) for v in second)
        return rows + normal(mu, 0, 100) - (log_sd**2 + contrast**2) / 20

    axes = [Axis("beta[Intercept]", (-100, 130), (first.mean(), second.mean()))]
    axes += [positive("sigma", 0.05, 500), Axis("beta_spread[f[b]]", (-12, 12))]
    return Case(formula("y ~ 1", data, "normal", priors=priors, spread="~ f"), axes, log_density)


def conflict_with_groups(rng: np.random.Generator) -> Case:
    """Balanced normal groups, whose effects integrate out in closed form."""
    groups, size, gap = rng.integers(3, 9), rng.integers(2, 6), rng.uniform(4, 10)
    y = gap + rng.normal(0, 0.2, (groups, 1)) + rng.normal(0, 0.1, (groups, size))
    means, priors = y.mean(axis=1), dict.fromkeys(["sigma", "sd_g"], "dlnorm(0, 0.2)")

    def log_density(mu, log_sd, log_between):
        within = -groups * (
            (size - 1) * log_sd + size * y.var(axis=1).mean() / 2 / np.exp(2 * log_sd)
        )
        spread = np.sqrt(np.exp(2 * log_between) + np.exp(2 * log_sd) / size)
        rows = within + sum(normal(v, mu, spread) for v in means)
        return rows - mu**2 / 2 - (log_sd**2 + log_between**2) / 10

    data = {"y": y.ravel(), "g": np.repeat(np.arange(groups), size)}
    run = formula("y ~ 1 + (1 | g)", data, "normal", priors=priors | {"beta": "dnorm(0, 1)"})
    axes = [Axis("beta[Intercept]", (-6, 12), (y.mean(),)), positive("sigma", 0.005, 100)]
    return Case(run, [*axes, positive("sd_g", 1e-5, 300)], log_density)


def undetected_level(rng: np.random.Generator) -> Case:
    """With nothing measured in a level, the likelihood of its coefficient has a plateau."""
    w, hidden, width = (
        rng.normal(0, 1, rng.integers(4, 15)),
        rng.integers(2, 10),
        log_uniform(rng, 3, 1000),
    )
    limit, level = rng.normal(-0.5, 1), np.repeat(["a", "b"], [len(w), hidden])
    data = {"y": np.exp([*w, *[limit] * hidden]), "nd": level == "b", "f": level}
    priors = {"beta": f"dnorm(0, {width**-2})", "sigma": "dlnorm(0, 1)"}

    def log_density(a, b, log_sd):
        rows = sum(normal(v, a, np.exp(log_sd)) for v in w) - log_sd**2 / 2
        rows = rows + hidden * special.log_ndtr((limit - a - b) / np.exp(log_sd))
        return rows + normal(a, 0, width) + normal(b, 0, width)

    axes = [Axis("beta[Intercept]", (-12, 12), (0,)), Axis("beta[f[b]]", (-6 * width, 15), (0,))]
    run = formula("censored(y, left=nd) ~ f", data, "lognormal", priors=priors)
    return Case(run, [*axes, positive("sigma", 0.03, 30)], log_density)


def undetected_and_truncated(rng: np.random.Generator) -> Case:
    """The same plateau, where both a row's probability and its window's underflow."""
    w, hidden = rng.normal(3, 1, rng.integers(4, 15)).clip(0.1), rng.integers(2, 10)
    limit, width = rng.uniform(0.3, 3), log_uniform(rng, 10, 1000)
    level = np.repeat(["a", "b"], [len(w), hidden])
    data = {"y": [*w, *[limit] * hidden], "nd": level == "b", "f": level}
    priors = {
        "beta[Intercept]": "dnorm(3, 1)",
        "beta": f"dnorm(0, {width**-2})",
        "sigma": "dlnorm(0, 4)",
    }

    def log_density(a, b, log_sd):
        sd = np.exp(log_sd)
        rows = sum(normal(v, a, sd) for v in w) - len(w) * special.log_ndtr(a / sd)
        beyond = special.log_ndtr((a + b - limit) / sd) - special.log_ndtr((a + b) / sd)
        rows = rows + hidden * np.log(-np.expm1(beyond))
        return rows + normal(a, 3, 1) + normal(b, 0, width) - 2 * log_sd**2

    axes = [Axis("beta[Intercept]", (-3, 9)), Axis("beta[f[b]]", (-6 * width, 15), (0,))]
    run = formula("censored(y, left=nd) ~ f", data, "normal", priors=priors, truncated=(0, None))
    return Case(run, [*axes, positive("sigma", 0.1, 15)], log_density)


def own_clusters(rng: np.random.Generator) -> Case:
    (y, centres), nu = clustered(rng), rng.choice([1, 2, 3])
    code = f"""for (i in 1:length(y)) {{ y[i] ~ dt(m, 1 / s^2, {nu}) }}
      m ~ dnorm(0, 1.0E-4)  s ~ dunif(0, {(top := log_uniform(rng, 2, 100))})"""

    def log_density(m, log_s):
        return sum(student(v, m, np.exp(log_s), nu) for v in y) + normal(m, 0, 100) + log_s

    axes = [Axis("m", (-300, 300), centres), positive("s", 0.003, top)]
    return Case(own(code, {"y": y}, "m", "s"), axes, log_density)


def own_conflict(rng: np.random.Generator) -> Case:
    """With the vague gamma prior of the BUGS examples."""
    y = rng.normal(rng.uniform(4, 11), log_uniform(rng, 0.02, 0.5), rng.integers(4, 14))
    code = """for (i in 1:length(y)) { y[i] ~ dnorm(m, tau) }
      m ~ dnorm(0, 1)  tau ~ dgamma(0.001, 0.001)"""

    def log_density(m, log_tau):
        rows = sum(normal(v, m, np.exp(-log_tau / 2)) for v in y)
        return rows - m**2 / 2 + (log_tau - np.exp(log_tau)) / 1000

    axes = [Axis("m", (-6, 14), (y.mean(),)), positive("tau", 1e-6, 1e5)]
    return Case(own(code, {"y": y}, "m", "tau"), axes, log_density)


def own_square(rng: np.random.Generator) -> Case:
    x, b, lean = rng.normal(size=(rng.integers(8, 25), 2)), rng.normal(0, 1, 2), rng.uniform(0, 0.6)
    y = (x @ b) ** 2 + rng.normal(0, 0.7, len(x))
    code = f"""for (i in 1:length(y)) {{ y[i] ~ dnorm(a + pow(inprod(x[i, ], b), 2), tau) }}
      for (k in 1:2) {{ b[k] ~ dnorm({lean}, 1) }}  a ~ dnorm(0, 0.01)  tau ~ dgamma(1, 1)"""

    def log_density(a, first, second, log_tau):
        left = [v - (first * at[0] + second * at[1]) ** 2 for at, v in zip(x, y, strict=True)]
        squares = sum(each**2 for each in left) - 2 * a * sum(left) + len(y) * a**2
        priors = normal(a, 0, 10) + normal(first, lean, 1) + normal(second, lean, 1)
        return (len(y) / 2 + 1) * log_tau - np.exp(log_tau) * (1 + squares / 2) + priors

    axes = [Axis(f"b[{k + 1}]", (-5, 5), (b[k], -b[k])) for k in range(2)]
    axes = [Axis("a", (-6, 6), (0,)), *axes, positive("tau", 0.01, 20)]
    return Case(own(code, {"x": x, "y": y}, "a", "b", "tau"), axes, log_density)


def own_factor(rng: np.random.Generator) -> Case:
    """The sign of a loading, with the factor's scores as effects."""
    noise, lean = log_uniform(rng, 0.2, 1), rng.uniform(0, 0.4)
    y = rng.normal(0, np.hypot(rng.uniform(1, 3), noise), rng.integers(8, 40))
    code = f"""for (j in 1:length(y)) {{
        z[j] ~ dnorm(0, 1)  y[j] ~ dnorm(m + s * z[j], {noise**-2}) }}
      s ~ dnorm({lean}, 1)  m ~ dnorm(0, 0.01)"""

    def log_density(m, s):
        return sum(normal(v, m, np.hypot(s, noise)) for v in y) + normal(s, lean, 1) - m**2 / 200

    return Case(
        own(code, {"y": y}, "m", "s"), [Axis("m", (-8, 8)), Axis("s", (-8, 8))], log_density
    )


def own_plateau(rng: np.random.Generator) -> Case:
    """Occupancy, whose likelihood is level as its probability nears 1."""
    sites, width = int(rng.integers(20, 90)), log_uniform(rng, 10, 3000)
    seen = rng.binomial(4, rng.uniform(0.2, 0.5) * (rng.random(sites) < rng.uniform(0.65, 0.9)))
    code = f"""for (k in 1:5) {{ cell[k] <- psi * dbin(k - 1, p, 4) + (1 - psi) * equals(k, 1) }}
      n[1:5] ~ dmulti(cell, {sites})  logit(psi) <- a  a ~ dnorm(0, {width**-2})  p ~ dunif(0, 1)"""
    counts = np.bincount(seen, minlength=5)

    def log_density(a, p):
        cells = [special.expit(a) * stats.binom.pmf(k, 4, p) for k in range(5)]
        cells[0] = cells[0] + special.expit(-a)
        return sum(map(special.xlogy, counts, cells)) + normal(a, 0, width)

    axes = [Axis("a", (-10, 6 * width), (1,)), Axis("p", (0, 1))]
    return Case(own(code, {"n": counts}, "a", "p"), axes, log_density)


def own_saturation(rng: np.random.Generator) -> Case:
    """A curve that may have levelled off before the first time, or not yet have bent."""
    t, width = np.arange(1.0, rng.integers(6, 14)), log_uniform(rng, 2, 10)
    y = 5 * -np.expm1(-log_uniform(rng, 0.1, 2) * t) + rng.normal(0, 0.6, len(t))
    code = f"""for (i in 1:length(y)) {{ y[i] ~ dnorm(top * (1 - exp(-exp(k) * t[i])), tau) }}
      top ~ dlnorm(2, 1)  k ~ dnorm(0, {width**-2})  tau ~ dgamma(0.01, 0.01)"""

    def log_density(log_top, k, log_tau):
        means = (np.exp(log_top) * -np.expm1(-np.exp(k) * at) for at in t)
        rows = sum(normal(v, m, np.exp(-log_tau / 2)) for v, m in zip(y, means, strict=True))
        return (
            rows + normal(log_top, 2, 1) + normal(k, 0, width) + (log_tau - np.exp(log_tau)) / 100
        )

    axes = [
        positive("top", 0.3, 2000),
        Axis("k", (-12, 6 * width), (-1,)),
        positive("tau", 1e-3, 300),
    ]
    return Case(own(code, {"y": y, "t": t}, "top", "k", "tau"), axes, log_density)


def own_product(rng: np.random.Generator) -> Case:
    """Only the product is known, so the mass lies along both arms of a hyperbola."""
    y, lean = rng.normal(rng.uniform(0, 4), 1, rng.integers(3, 60)), rng.uniform(0, 1)
    code = f"""for (i in 1:length(y)) {{ y[i] ~ dnorm(a * b, 1) }}
      a ~ dnorm({lean}, 0.25)  b ~ dnorm({lean}, 0.25)"""

    def log_density(a, b):
        return normal(y.mean(), a * b, len(y) ** -0.5) + normal(a, lean, 2) + normal(b, lean, 2)

    axes = [Axis(name, (-12, 12), (0,)) for name in "ab"]
    return Case(own(code, {"y": y}, "a", "b"), axes, log_density)


def own_spike(rng: np.random.Generator) -> Case:
    at, width, n = rng.choice([0, round(rng.normal(), 2)]), log_uniform(rng, 3e-4, 0.03), 25
    y = rng.normal(at + rng.uniform(0.4, 0.9), 1, n)
    code = f"""for (i in 1:length(y)) {{ y[i] ~ dnorm(m, tau) }}  m ~ dunif(-10, 10)
      zero ~ dpois(20 - log(dnorm(m, {at}, {width**-2}) + dnorm(m, 0, 0.25)))  tau ~ dexp(0.5)"""

    def log_density(m, log_tau):
        rows = sum(normal(v, m, np.exp(-log_tau / 2)) for v in y) + log_tau - np.exp(log_tau) / 2
        return rows + np.logaddexp(normal(m, at, width), normal(m, 0, 2))

    axes = [Axis("m", (-5, 6), (at,)), positive("tau", 0.05, 10)]
    return Case(own(code, {"y": y, "zero": 0}, "m", "tau"), axes, log_density)


def own_labels(rng: np.random.Generator) -> Case:
    """Two populations whose labels can switch."""
    centres, lean = rng.normal(0, 4, 2), rng.uniform(0, 2)
    y = rng.normal(centres[1 * (rng.random(n := rng.integers(10, 40)) < rng.uniform(0.2, 0.5))])
    code = f"""for (i in 1:length(y)) {{
        zero[i] ~ dpois(1 - log(p * dnorm(y[i], a, 1) + (1 - p) * dnorm(y[i], b, 1))) }}
      a ~ dnorm({lean}, 0.04)  b ~ dnorm(0, 0.04)  p ~ dunif(0, 1)"""

    def log_density(a, b, p):
        rows = (np.log(p * np.exp(normal(v, a, 1)) + (1 - p) * np.exp(normal(v, b, 1))) for v in y)
        return sum(rows) + normal(a, lean, 5) + normal(b, 0, 5)

    axes = [*(Axis(name, (-25, 25), tuple(centres)) for name in "ab"), Axis("p", (0, 1))]
    return Case(own(code, {"y": y, "zero": np.zeros(n)}, "a", "b", "p"), axes, log_density)


def own_frequency(rng: np.random.Generator) -> Case:
    t = np.sort(rng.uniform(0, 10, rng.integers(6, 16)))
    y = rng.uniform(0.7, 2) * np.sin(rng.uniform(1, 7) * t) + rng.normal(0, 0.8, len(t))
    code = """for (i in 1:length(y)) { y[i] ~ dnorm(a * sin(w * t[i]), 1.5) }
      a ~ dnorm(0, 0.25)  w ~ dunif(0, 8)"""

    def log_density(a, w):
        rows = (normal(v, a * np.sin(w * at), 1.5**-0.5) for at, v in zip(t, y, strict=True))
        return sum(rows) + normal(a, 0, 2)

    return Case(
        own(code, {"y": y, "t": t}, "a", "w"),
        [Axis("a", (-10, 10)), Axis("w", (0, 8))],
        log_density,
    )


FORMULAS = [
    outlying_clusters,
    two_lines,
    conflicting_prior,
    zeros_or_nondetects,
    truncation_ridge,
    disagreeing_levels,
    conflict_with_groups,
    undetected_level,
    undetected_and_truncated,
]
OWN_MODELS = [
    own_clusters,
    own_conflict,
    own_square,
    own_factor,
    own_plateau,
    own_saturation,
    own_product,
    own_spike,
    own_labels,
    own_frequency,
]
