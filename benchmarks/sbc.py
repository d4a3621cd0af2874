"""Simulation-based calibration (Talts et al. 2018, arXiv:1804.06788) of each family and form.

Parameters are drawn from fixed proper priors, and data from the parameters. If the posterior is
right, the rank of the true value among the draws is uniform.
"""

import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
from harness import print_table
from scipy import stats

import jagsflow as jf

SIMULATIONS, DRAWS, BINS = 1000, 99, 10
FAMILIES = {
    "normal": (["mu", "sigma"], lambda rng, mu, sigma: rng.normal(mu, sigma, 15)),
    "lognormal": (["mu", "sigma"], lambda rng, mu, sigma: rng.lognormal(mu, sigma, 15)),
    "exponential": (["lambda"], lambda rng, rate: rng.exponential(1 / rate, 15)),
    "weibull": (["shape", "scale"], lambda rng, k, scale: scale * rng.weibull(k, 15)),
    "loglogistic": (["shape", "scale"], lambda rng, k, s: s * np.exp(rng.logistic(0, 1 / k, 15))),
    "gamma": (["shape", "rate"], lambda rng, shape, rate: rng.gamma(shape, 1 / rate, 15)),
}


def censor(values: np.ndarray) -> jf.Censored:
    """Below 0.4, between 0.8 and 1.2, above 2.5, or else measured."""
    kinds = [values < 0.4, abs(values - 1) < 0.2, values > 2.5]
    lower = np.select(kinds, [-np.inf, 0.8, 2.5], values)
    return jf.Censored(lower, np.select(kinds, [0.4, 1.2, np.inf], values))


def study(family: str, form: str) -> dict[str, object]:
    warnings.simplefilter("ignore", jf.JagsflowWarning)
    names, simulate = FAMILIES[family]
    priors = {name: "dnorm(0, 4)" if name == "mu" else "dlnorm(0, 4)" for name in names}
    rng, ranks = np.random.default_rng([1, *f"{family} {form}".encode()]), []
    for seed in range(SIMULATIONS):
        truth = rng.normal(0, 0.5, len(names))
        truth = np.where([name == "mu" for name in names], truth, np.exp(truth))
        data = {"y": censor(simulate(rng, *truth))}
        thin = 4 if form == "marginal" else 25  # ranks are uniform only for independent draws
        fit = jf.fit(
            "y ~ 1", data, family, priors, form, chains=1, draws=DRAWS, thin=thin, seed=seed
        )
        draws = np.array([fit.run.posterior[name].pooled for name in names])
        ranks.append((draws < truth[:, None]).sum(axis=1) * BINS // (DRAWS + 1))
    tests = [stats.chisquare(np.bincount(each, minlength=BINS)) for each in np.transpose(ranks)]
    found = [f"{name} {test.pvalue:.2f}" for name, test in zip(names, tests, strict=True)]
    return {"Family": family, "Form": form, "p-value of uniform ranks": ", ".join(found)}


if __name__ == "__main__":
    cases = product(FAMILIES, ["marginal", "dinterval"])
    with ProcessPoolExecutor() as pool:
        print_table(list(pool.map(study, *zip(*cases, strict=True))))
