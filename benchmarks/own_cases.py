"""BUGS models as users write them, with simulated data."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import workloads


@dataclass(frozen=True)
class Case:
    """One chain in rjags is enough where each takes a minute."""

    code: str
    data: dict[str, Any]
    monitor: list[str]
    rjags_chains: int = 4


def simulated() -> dict[str, Case]:
    makers = classic, weibull, visits, limits, centres, mixed, covariate, counts, occupancy
    return {make.__name__: make(np.random.default_rng(1)) for make in makers}


def from_folder(folder: Path) -> dict[str, Case]:
    cases = {}
    for path in sorted(folder.rglob("expected.json")):
        expected = json.loads(path.read_text())
        names = {
            name.partition("[")[0] for name in expected.get("parameters") or expected["monitor"]
        }
        code, data = (path.with_name(name).read_text() for name in ("model.bug", "data.json"))
        cases[path.parent.name] = Case(code, json.loads(data), sorted(names))
    return cases


def classic(_: np.random.Generator) -> Case:
    table = workloads.classic().table
    data = {"N": len(table), "x": table["y"].mask(table["censored"] == 1)}
    data |= {"LOD": np.full(len(table), table["y"].min()), "isAboveLOD": 1 - table["censored"]}
    return Case(workloads.CLASSIC.with_name("dinterval.bug").read_text(), data, ["lambda"], 1)


def weibull(rng: np.random.Generator) -> Case:
    code = """model {
      for (i in 1:250) {
        censored[i] ~ dinterval(y[i], limit[i])
        y[i] ~ dweib(shape, exp(inprod(X[i, ], beta)))
      }
      for (k in 1:3) { beta[k] ~ dnorm(0, 0.001) }
      shape ~ dexp(0.1)
    }"""
    x = np.column_stack([np.ones(250), rng.normal(size=250), rng.integers(2, size=250)])
    times = rng.weibull(1.4, 250) * np.exp(x @ [1.2, -0.3, 0.5])
    return Case(code, _above(times, rng.uniform(1, 8, 250)) | {"X": x}, ["beta", "shape"])


def visits(rng: np.random.Generator) -> Case:
    code = """model {
      for (i in 1:120) {
        between[i] ~ dinterval(onset[i], visit[i, ])
        onset[i] ~ dgamma(a, b)
      }
      a ~ dgamma(0.1, 0.1)
      b ~ dgamma(0.1, 0.1)
    }"""
    last = 3 * np.floor(rng.gamma(4, 2, 120) / 3)
    return Case(code, {"between": np.ones(120), "visit": last[:, None] + [0, 3]}, ["a", "b"])


def limits(rng: np.random.Generator) -> Case:
    code = """model {
      for (i in 1:120) {
        detected[i] ~ dinterval(y[i], limit[i])
        y[i] ~ dlnorm(mu, tau)
      }
      mu ~ dnorm(0, 0.001)
      tau ~ dgamma(0.01, 0.01)
    }"""
    return Case(
        code, _below(rng.lognormal(0, 1.2, 120), rng.choice([0.5, 1, 2], 120)), ["mu", "tau"]
    )


def centres(rng: np.random.Generator) -> Case:
    code = """model {
      for (i in 1:200) {
        censored[i] ~ dinterval(y[i], limit[i])
        y[i] ~ dweib(shape, rate[i])
        log(rate[i]) <- alpha + beta * x[i] + u[centre[i]]
      }
      for (j in 1:40) { u[j] ~ dnorm(0, pow(sigma, -2)) }
      alpha ~ dnorm(0, 0.001)
      beta ~ dnorm(0, 0.001)
      shape ~ dgamma(1, 0.1)
      sigma ~ dunif(0, 5)
    }"""
    x, centre = rng.normal(size=200), np.arange(200) % 40
    times = rng.weibull(1.3, 200) * np.exp(0.4 * x + rng.normal(0, 0.5, 40)[centre])
    data = _above(times, np.full(200, 1.5)) | {"x": x, "centre": centre + 1}
    return Case(code, data, ["alpha", "beta", "shape", "sigma"])


def mixed(rng: np.random.Generator) -> Case:
    code = """model {
      for (i in 1:300) {
        detected[i] ~ dinterval(y[i], limit[i])
        y[i] ~ dnorm(mu + u[worker[i]] + v[day[i]], tau[1])
      }
      for (j in 1:25) { u[j] ~ dnorm(0, tau[2]) }
      for (j in 1:12) { v[j] ~ dnorm(0, tau[3]) }
      for (k in 1:3) { tau[k] ~ dgamma(1, 0.5) }
      mu ~ dnorm(0, 0.001)
    }"""
    worker, day = np.arange(300) % 25, np.arange(300) // 25
    values = rng.normal(size=25)[worker] + rng.normal(size=12)[day] + rng.normal(size=300)
    data = _below(values, np.full(300, -1.0)) | {"worker": worker + 1, "day": day + 1}
    return Case(code, data, ["mu", "tau"])


def covariate(rng: np.random.Generator) -> Case:
    code = """model {
      for (i in 1:100) {
        detected[i] ~ dinterval(y[i], limit[i])
        y[i] ~ dnorm(mu, tau)
        ill[i] ~ dbern(ilogit(a + b * y[i]))
      }
      mu ~ dnorm(0, 0.01)
      tau ~ dgamma(0.1, 0.1)
      a ~ dnorm(0, 0.1)
      b ~ dnorm(0, 0.1)
    }"""
    values = rng.normal(1, 1, 100)
    data = _below(values, np.full(100, 0.5)) | {"ill": values + rng.logistic(size=100) > 1}
    return Case(code, data, ["a", "b", "mu", "tau"])


def counts(rng: np.random.Generator) -> Case:
    code = """model {
      for (i in 1:80) {
        censored[i] ~ dinterval(y[i], limit[i])
        y[i] ~ dpois(exp(a + b * x[i])) T(1, )
      }
      a ~ dnorm(0, 0.01)
      b ~ dnorm(0, 0.01)
    }"""
    x = rng.normal(size=80)
    values = np.maximum(1, rng.poisson(np.exp(2 + 0.4 * x)))
    return Case(code, _above(values, np.full(80, 10)) | {"x": x}, ["a", "b"])


def occupancy(rng: np.random.Generator) -> Case:
    """Its discrete parameters rule out a rewrite."""
    code = """model {
      for (i in 1:100) {
        present[i] ~ dbern(ilogit(a + b * x[i]))
        seen[i] ~ dbin(present[i] * p, 4)
      }
      a ~ dnorm(0, 0.4)
      b ~ dnorm(0, 0.4)
      p ~ dbeta(1, 1)
    }"""
    x = rng.normal(size=100)
    seen = rng.binomial(4, 0.5 * (x + rng.logistic(size=100) > 0))
    return Case(code, {"x": x, "seen": seen}, ["a", "b", "p"])


def _above(values: np.ndarray, limit: np.ndarray) -> dict[str, Any]:
    return {
        "y": np.where(values > limit, np.nan, values),
        "limit": limit,
        "censored": values > limit,
    }


def _below(values: np.ndarray, limit: np.ndarray) -> dict[str, Any]:
    return {
        "y": np.where(values > limit, values, np.nan),
        "limit": limit,
        "detected": values > limit,
    }
