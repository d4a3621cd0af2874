"""Each further kind of model against PyMC with nutpie, on simulated data with the same priors."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from harness import Score, print_table, run_tool
from scipy.signal import lfilter
from scipy.special import expit

import jagsflow as jf

ROWS, DRAWS = 400, 2000
LEFT = "censored(y, left=nd) ~ x1 + x2"
WIDE, POSITIVE = "dnorm(0, 0.01)", "dlnorm(0, 1)"
_AGREEMENT = 5  # Monte Carlo errors


@dataclass(frozen=True)
class Kind:
    """`priors` names the parameters that are compared, in the order that the peer gives them."""

    formula: str | list[str]
    table: pd.DataFrame
    priors: dict[str, Any]  # None keeps the default
    options: dict[str, Any] = field(default_factory=dict)


def predictors() -> tuple[np.random.Generator, pd.DataFrame, np.ndarray]:
    """Centred and independent, which suits the peer."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"x1": rng.normal(size=ROWS), "x2": rng.choice([-0.5, 0.5], ROWS)})
    return rng, table, (1 + 0.5 * table["x1"] - 0.4 * table["x2"]).to_numpy()


def censored(table: pd.DataFrame, values: np.ndarray, name: str = "y") -> pd.DataFrame:
    """40% are below one limit."""
    limit, flag = np.quantile(values, 0.4), "nd" if name == "y" else f"{name}_nd"
    return table.assign(**{name: np.maximum(values, limit), flag: (values < limit).astype(int)})


def spread() -> Kind:
    rng, table, eta = predictors()
    table = censored(table, rng.lognormal(eta, np.exp(0.8 * table["x2"])))
    priors = {"beta": WIDE, "sigma": POSITIVE, "beta_spread": "dnorm(0, 1)"}
    return Kind(LEFT, table, priors, {"spread": "~ x2"})


def zeros() -> Kind:
    rng, table, eta = predictors()
    table = censored(table, rng.lognormal(eta) * (rng.random(ROWS) > expit(-1)))
    priors = {"beta": WIDE, "sigma": POSITIVE, "zero_share": "dbeta(1, 1)"}
    return Kind(LEFT, table, priors, {"zeros": True})


def two_populations() -> Kind:
    rng, table, eta = predictors()
    table = censored(table, rng.lognormal(eta + np.log(30) * (rng.random(ROWS) < 0.08), 0.7))
    priors = {"beta": WIDE, "sigma": POSITIVE, "high_share": "dbeta(1, 4)"}
    priors |= {"high_ratio": "dlnorm(3, 1)", "high_spread": "dlnorm(0, 4)"}
    return Kind(LEFT, table, priors, {"components": 2})


def delayed_entry() -> Kind:
    rng, table, eta = predictors()
    entry, scale = rng.uniform(0.2, 2, ROWS), np.exp(eta)
    time = scale * np.sqrt((entry / scale) ** 2 + rng.exponential(size=ROWS))
    table = table.assign(entry=entry, y=np.minimum(time, 4), dead=(time < 4).astype(int))
    return Kind("Surv(entry, y, dead) ~ x1 + x2", table, {"beta": WIDE, "shape": POSITIVE})


def trial(rows: int, **options: Any) -> Kind:
    """Like a cancer trial, in which the curve levels off near a half."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"x1": rng.normal(size=rows), "x2": rng.choice([-0.5, 0.5], rows)})
    share = rng.exponential(size=rows) * np.exp(0.3 + 0.2 * table["x1"] + 0.5 * table["x2"])
    time, end = np.where(share < 1, (share / abs(1 - share)) ** 0.6, 9), rng.uniform(5, 9, rows)
    table = table.assign(y=np.minimum(time, end), dead=(time < end).astype(int))
    own = {"shape": POSITIVE, "cure_share": "dbeta(1, 1)"}
    priors = {"beta": WIDE} | (own if "cure" in options else {"baseline": None})
    return Kind("Surv(y, dead) ~ x1 + x2", table, priors, options)


def weights() -> Kind:
    edges = np.append(np.arange(0, 2.1, 0.25), np.inf)
    counts = np.histogram(2 * np.random.default_rng(1).weibull(1.5, ROWS), edges)[0]
    table = pd.DataFrame({"low": edges[:-1], "high": np.append(edges[1:-1], np.nan), "n": counts})
    priors, options = {"shape": POSITIVE, "scale": POSITIVE}, {"family": "weibull", "weights": "n"}
    return Kind("interval(low, high) ~ 1", table, priors, options)


def student() -> Kind:
    rng, table, eta = predictors()
    priors = {"beta": WIDE, "sigma": POSITIVE, "nu": "dlnorm(2, 1)"}
    return Kind(LEFT, censored(table, eta + rng.standard_t(4, ROWS)), priors, {"family": "student"})


def counts(family: str) -> Kind:
    rng, table, eta = predictors()
    y = rng.poisson(np.exp(eta) * (1 if family == "poisson" else rng.gamma(2, 0.5, ROWS)))
    priors = {"beta": WIDE} | ({} if family == "poisson" else {"size": POSITIVE})
    table = table.assign(low=np.where(y < 3, 0, y), high=np.where(y < 3, 2, y))
    return Kind("interval(low, high) ~ x1 + x2", table, priors, {"family": family})


def correlated_effects() -> Kind:
    rng, table, eta = predictors()
    table["g"] = np.arange(ROWS) % 25
    effects = rng.multivariate_normal([0, 0], [[0.5, 0.2], [0.2, 0.25]], 25)[table["g"]]
    table = censored(table, rng.lognormal(eta + effects[:, 0] + effects[:, 1] * table["x1"]))
    priors = {"beta": WIDE} | dict.fromkeys(["sigma", "sd_g", "sd_g_x1"], POSITIVE)
    return Kind(f"{LEFT} + (x1 | g)", table, priors | {"cor_g": "dunif(-1, 1)"})


def censored_predictor() -> Kind:
    rng, table, _ = predictors()
    table["x1"] -= table["x1"].mean()
    w = rng.lognormal(0.7 * table["x1"])
    y = rng.lognormal(1 + np.log(w) - 0.5 * table["x1"], 0.7)
    priors = {"beta": WIDE, "sigma": POSITIVE, "mu_w": WIDE, "beta_w": WIDE, "sigma_w": POSITIVE}
    formula = "censored(y, left=nd) ~ log(censored(w, left=w_nd)) + x1"
    return Kind(formula, censored(censored(table, y), w, "w"), priors)


def correlate() -> Kind:
    values = np.random.default_rng(1).multivariate_normal([0, 1], [[1, 0.7], [0.7, 1]], ROWS)
    table = censored(censored(pd.DataFrame(), np.exp(values[:, 0]), "w"), np.exp(values[:, 1]))
    priors = {"mu_w": WIDE, "sigma_w": POSITIVE, "mu_y": WIDE, "sigma_y": POSITIVE}
    variables = ["censored(w, left=w_nd)", "censored(y, left=nd)"]
    return Kind(variables, table, priors | {"cor": "dunif(-1, 1)"})


def smooth(rows: int) -> Kind:
    """The peer is given the spline's columns."""
    rng, x = np.random.default_rng(1), np.linspace(-1, 1, rows)
    table = censored(pd.DataFrame({"x1": x}), rng.lognormal(np.sin(3 * x), 0.7))
    formula = "censored(y, left=nd) ~ s(x1)"
    table = table.join(pd.DataFrame(jf.build(formula, table).data["s_x1_basis"]).add_prefix("bend"))
    return Kind(formula, table, {"beta": WIDE, "sigma": POSITIVE, "sd_s_x1": POSITIVE})


def serial(rows: int) -> Kind:
    rng, x = np.random.default_rng(1), np.linspace(-1, 1, rows)
    noise = lfilter([np.sqrt(1 - 0.7**2)], [1, -0.7], rng.normal(size=rows + 50))[50:]
    table = censored(pd.DataFrame({"x1": x, "t": range(rows)}), np.exp(0.3 * x + 0.7 * noise))
    priors = {"beta": WIDE, "sigma": POSITIVE, "serial_cor": "dbeta(1, 1)"}
    return Kind("censored(y, left=nd) ~ x1", table, priors, {"serial": "t"})


KINDS: dict[str, Callable[[], Kind]] = {
    "spread": spread,
    "zeros": zeros,
    "two populations": two_populations,
    "delayed entry": delayed_entry,
    "flexible": lambda: trial(600, family="flexible"),
    "flexible, 20,000 rows": lambda: trial(20_000, family="flexible"),
    "cure": lambda: trial(600, cure=True),
    "weights": weights,
    "student": student,
    "poisson": lambda: counts("poisson"),
    "negbinomial": lambda: counts("negbinomial"),
    "correlated effects": correlated_effects,
    "censored predictor": censored_predictor,
    "correlate": correlate,
    "smooth, 120 rows": lambda: smooth(120),
    "smooth, 2,000 rows": lambda: smooth(2000),
    "serial, 120 rows": lambda: serial(120),
    "serial, 2,000 rows": lambda: serial(2000),
}


def largest_gap(one: Score, other: Score) -> float:
    """Between two posterior means or sds, in Monte Carlo errors."""
    gaps = []
    for method, figure in [("mean", np.mean), ("sd", np.std)]:
        error = np.hypot(*(array_stats.mcse(each.draws, method=method) for each in (one, other)))
        gaps += [abs(figure(one.draws, axis=(1, 2)) - figure(other.draws, axis=(1, 2))) / error]
    return float(np.max(gaps))


def compare(name: str) -> dict[str, object]:
    kind = KINDS[name]()
    job = {"kind": name, "formula": kind.formula, "priors": kind.priors, "options": kind.options}
    ours, theirs = (
        run_tool(script, kind.table, **job, draws=DRAWS, seed=1)
        for script in ("kinds_jagsflow.py", "kinds_pymc.py")
    )
    gap = largest_gap(ours, theirs)
    assert gap < _AGREEMENT, f"The posteriors of {name} differ by {gap:.1f} Monte Carlo errors."
    rates = [float(each.bulk_ess.min() / each.cpu) for each in (ours, theirs)]
    figures = {"jagsflow": rates[0], "nutpie": rates[1], "ratio": rates[0] / rates[1]}
    return {"Model": name} | figures | {"largest gap, in Monte Carlo errors": gap}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=KINDS, help="the models to run")
    print("Smallest bulk ESS per CPU second, without nutpie's compilation")
    print_table([compare(name) for name in parser.parse_args().only or KINDS])
