"""How often each kind of caution is given: to fits of the right model, and to those with a fault.

The data are simulated. Every fit is at the defaults, but for the options that its design names.
With a threshold, the cautions are those of the verdicts, against a standard that is drawn between
the data's median and ten times that. The kinds are counted in either.
"""

import argparse
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from harness import print_table
from scipy import stats

import jagsflow as jf
from jagsflow.core.errors import Caution


def sample(rng, rows, law=None, censored=0.25, **options):
    law = law or stats.lognorm(1)
    values = jf.Censored.below(law.rvs(rows, rng), law.ppf(censored))
    return "y ~ 1", {"y": values}, options


def levels(rng, sizes):
    f = np.repeat(np.arange(len(sizes)), sizes)
    values = jf.Censored.below(rng.lognormal(0.3 * f, 1), 0.5)
    return "y ~ f", {"y": values, "f": [f"L{k}" for k in f]}, {}


def wells(rng, groups, rows):
    well = np.repeat(np.arange(groups), rows)
    values = jf.Censored.below(rng.lognormal(rng.normal(0, 0.7, groups)[well], 0.7), 0.5)
    return "y ~ 1 + (1 | well)", {"y": values, "well": well}, {}


def trend(rng, rows):
    values = jf.Censored.below(rng.lognormal(np.linspace(2, 0, rows), 0.5), 1)
    return "y ~ date", {"y": values, "date": pd.date_range("2016", periods=rows, freq="QS")}, {}


def life_test(rng, family):
    """Hotter units fail sooner, and their tests end sooner."""
    heat, end = 11605 / np.repeat([423, 443, 463, 493], 10), np.repeat([8064, 5448, 1680, 528], 10)
    noise = rng.normal(size=40) if family == "lognormal" else np.log(rng.exponential(size=40))
    life = np.exp(-13.86 + 0.855 * heat + 0.6 * noise)
    data = {"heat": heat, "y": np.minimum(life, end), "failed": life < end}
    return "Surv(y, failed) ~ heat", data, {"family": family}


def trial(rng, rows, follow_up, family="weibull"):
    arm = np.arange(rows) % 2
    law = stats.weibull_min(1.5) if family == "weibull" else stats.fisk(1.5)
    life, end = law.rvs(rows, rng) * 1.4**arm, follow_up * rng.uniform(0.5, 1, rows)
    data = {"arm": arm, "y": np.minimum(life, end), "dead": life < end}
    return "Surv(y, dead) ~ arm", data, {"family": family}


def mixed(rng, rows, odd, ratio, **options):
    """`odd` of the values are `ratio` times what they would have been."""
    values = rng.lognormal(0, 0.7, rows) * np.where(np.arange(rows) < odd, ratio, 1)
    return "y ~ 1", {"y": values}, options


def design(function, *arguments, **options):
    return lambda rng: function(rng, *arguments, **options)


SOUND = {
    "4 rows": design(sample, 4, censored=0.1),
    "6 rows": design(sample, 6, stats.lognorm(0.9)),
    "8 rows, half censored": design(sample, 8, censored=0.5),
    "12 rows": design(sample, 12),
    "10 rows, sigma 2": design(sample, 10, stats.lognorm(2)),
    "20 rows, sigma 1.5": design(sample, 20, stats.lognorm(1.5)),
    "60 rows, sigma 2": design(sample, 60, stats.lognorm(2)),
    "60 rows, 85% censored": design(sample, 60, censored=0.85),
    "200 rows": design(sample, 200),
    "gamma, 12 rows": design(sample, 12, stats.gamma(1), family="gamma"),
    "normal, 8 rows": design(sample, 8, stats.norm(10, 3), family="normal"),
    "family auto, 15 rows": design(sample, 15, family="auto"),
    "WebExpo's prior, 6 rows": design(sample, 6, priors=jf.webexpo(10)),
    "a fair prior, 8 rows": design(sample, 8, priors={"mu": "dnorm(0.3, 4)"}),
    "4 levels of 10": design(levels, (10,) * 4),
    "5 wells of 4": design(wells, 5, 4),
    "a trend, 16 rows": design(trend, 16),
    "life test, lognormal": design(life_test, "lognormal"),
    "life test, Weibull": design(life_test, "weibull"),
    "trial, 40 rows": design(trial, 40, 2),
    "trial, 85% censored": design(trial, 100, 0.45),
    "trial, loglogistic": design(trial, 30, 3, "loglogistic"),
}
FAULTY = {
    "gamma(0.4) as lognormal, 20 rows": design(sample, 20, stats.gamma(0.4), 0),
    "gamma(0.4) as lognormal, 60 rows": design(sample, 60, stats.gamma(0.4), 0),
    "lognormal as normal, 20 rows": design(sample, 20, censored=0, family="normal"),
    "lognormal as gamma, 60 rows": design(sample, 60, stats.lognorm(2), family="gamma"),
    "lognormal as exponential, 30 rows": design(sample, 30, stats.lognorm(2), family="exponential"),
    "a prior in the wrong unit, 12 rows": design(sample, 12, priors={"mu": "dnorm(6.9, 4)"}),
    "a prior 4 times too high, 12 rows": design(sample, 12, priors={"mu": "dnorm(1.4, 16)"}),
    "a prior of half the spread, 12 rows": design(sample, 12, priors={"sigma": "dlnorm(-0.9, 25)"}),
    "1 hot spot in 20, 100 times": design(mixed, 20, 1, 100),
    "4 hot spots in 80, 30 times": design(mixed, 80, 4, 30),
    "1 hot spot in 20, one population": design(mixed, 20, 1, 100, components=1),
    "1 value in 20, 100 times too low": design(mixed, 20, 1, 0.01),
}
DESIGNS = SOUND | FAULTY


def study(name: str, simulations: int, seed: int) -> dict[str, str]:
    """The rates are among the data sets that can be fitted."""
    warnings.simplefilter("ignore", jf.JagsflowWarning)
    rng = np.random.default_rng([seed, *name.encode()])
    kinds, plain, judged, fitted = Counter(), 0, 0, 0
    for k in range(simulations):
        formula, data, options = DESIGNS[name](rng)
        try:
            fit = jf.fit(formula, data, seed=k, cores=1, **options)
        except jf.DataError:
            continue
        response = fit.program.spec.response
        middle = np.median(np.where(response.left, response.upper, response.lower))
        notes = fit.verdicts(abs(middle) * 10 ** rng.uniform()).attrs["notes"]
        fitted, plain = fitted + 1, plain + bool(fit.cautions)
        judged += any(isinstance(note, Caution) for note in notes)
        kinds.update({each.kind for each in [*fit.cautions, *notes] if isinstance(each, Caution)})
    each = ", ".join(f"{kind} {n / fitted:.0%}" for kind, n in kinds.most_common())
    rates = {"Cautioned": f"{plain / fitted:.0%}", "With a threshold": f"{judged / fitted:.0%}"}
    return {"Design": name, **rates, "By kind": each}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*DESIGNS])
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    work = partial(study, simulations=options.simulations, seed=options.seed)
    with ProcessPoolExecutor(options.workers) as pool:
        print_table(list(pool.map(work, options.names)))
