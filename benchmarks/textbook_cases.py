"""Twelve models that textbooks teach, with simulated data. Nothing is tuned on them."""

import numpy as np
from own_cases import Case
from scipy.special import expit


def textbook(seed: int) -> dict[str, Case]:
    makers = [seeds, pumps, growth, rasch, state_space, two_normals, change_point, latent_class]
    makers += [closed_population, survival_marks, dynamic_occupancy, royle_nichols]
    return {make.__name__: make(np.random.default_rng(seed)) for make in makers}


def seeds(rng: np.random.Generator) -> Case:
    code = """model {
      for (i in 1:21) {
        r[i] ~ dbin(p[i], n[i])
        logit(p[i]) <- alpha[1] + alpha[2] * x1[i] + alpha[3] * x2[i] + b[i]
        b[i] ~ dnorm(0, 1 / sigma^2)
      }
      for (k in 1:3) { alpha[k] ~ dnorm(0, 1.0E-4) }
      sigma ~ dunif(0, 10)
    }"""
    n, (x1, x2) = rng.integers(10, 80, 21), rng.integers(2, size=(2, 21))
    r = rng.binomial(n, expit(-0.5 + 0.1 * x1 + 1.3 * x2 + rng.normal(0, 0.35, 21)))
    return Case(code, {"r": r, "n": n, "x1": x1, "x2": x2}, ["alpha", "sigma"])


def pumps(rng: np.random.Generator) -> Case:
    code = """model {
      for (i in 1:10) { theta[i] ~ dgamma(alpha, beta)  x[i] ~ dpois(theta[i] * t[i]) }
      alpha ~ dexp(1)
      beta ~ dgamma(0.1, 1)
    }"""
    t = rng.uniform(1, 120, 10)
    x = rng.poisson(rng.gamma(0.8, 0.8, 10) * t)
    return Case(code, {"x": x, "t": t}, ["alpha", "beta", "theta"])


def growth(rng: np.random.Generator) -> Case:
    code = """model {
      for (i in 1:27) { y[i] ~ dnorm(alpha - beta * pow(gamma, age[i]), tau) }
      alpha ~ dunif(0, 10)
      beta ~ dunif(0, 10)
      gamma ~ dunif(0.5, 1)
      tau ~ dgamma(0.001, 0.001)
    }"""
    age = rng.uniform(1, 30, 27)
    y = rng.normal(2.65 - 0.97 * 0.87**age, 0.1)
    return Case(code, {"y": y, "age": age}, ["alpha", "beta", "gamma", "tau"])


def rasch(rng: np.random.Generator) -> Case:
    code = """model {
      for (i in 1:80) {
        ability[i] ~ dnorm(0, 1 / sigma^2)
        for (k in 1:6) { y[i, k] ~ dbern(ilogit(ability[i] - difficulty[k])) }
      }
      for (k in 1:6) { difficulty[k] ~ dnorm(0, 0.1) }
      sigma ~ dunif(0, 10)
    }"""
    y = rng.binomial(1, expit(rng.normal(0, 1.2, (80, 1)) - np.linspace(-1.5, 1.5, 6)))
    return Case(code, {"y": y}, ["difficulty", "sigma"])


def state_space(rng: np.random.Generator) -> Case:
    code = """model {
      level[1] ~ dnorm(5, 0.01)
      for (t in 2:30) { level[t] ~ dnorm(level[t - 1] + drift, 1 / process^2) }
      for (t in 1:30) { y[t] ~ dnorm(level[t], 1 / error^2) }
      drift ~ dnorm(0, 0.01)
      process ~ dunif(0, 1)
      error ~ dunif(0, 1)
    }"""
    y = rng.normal(5 + rng.normal(0.02, 0.1, 30).cumsum(), 0.15)
    return Case(code, {"y": y}, ["drift", "process", "error", "level"])


def two_normals(rng: np.random.Generator) -> Case:
    code = """model {
      for (i in 1:100) { y[i] ~ dnorm(mu[group[i]], tau)  group[i] ~ dcat(share[]) }
      share[1:2] ~ ddirch(alpha[])
      mu[1] ~ dnorm(540, 1.0E-4)
      mu[2] <- mu[1] + gap
      gap ~ dunif(0, 100)
      tau ~ dgamma(0.01, 0.01)
    }"""
    y = rng.normal(536 + 12 * (rng.random(100) < 0.4), 3.5)
    return Case(code, {"y": y, "alpha": [1, 1]}, ["mu", "share", "tau"])


def change_point(rng: np.random.Generator) -> Case:
    code = """model {
      for (t in 1:110) {
        y[t] ~ dpois(rate[t])
        log(rate[t]) <- b[1] + step(t - year) * b[2]
      }
      for (j in 1:2) { b[j] ~ dnorm(0, 0.01) }
      year ~ dcat(even[])
    }"""
    y = rng.poisson(np.where(np.arange(110) < 40, 3.1, 0.9))
    return Case(code, {"y": y, "even": np.ones(110)}, ["b", "year"])


def latent_class(rng: np.random.Generator) -> Case:
    code = """model {
      for (i in 1:300) {
        ill[i] ~ dbern(prevalence)
        for (k in 1:3) { y[i, k] ~ dbern(ill[i] * se[k] + (1 - ill[i]) * (1 - sp[k])) }
      }
      prevalence ~ dbeta(1, 1)
      for (k in 1:3) { se[k] ~ dbeta(4, 1)  sp[k] ~ dbeta(4, 1) }
    }"""
    ill = rng.random((300, 1)) < 0.3
    y = rng.binomial(1, np.where(ill, [0.9, 0.75, 0.8], [0.1, 0.05, 0.15]))
    return Case(code, {"y": y}, ["prevalence", "se", "sp"])


def closed_population(rng: np.random.Generator) -> Case:
    code = """model {
      for (i in 1:250) {
        real[i] ~ dbern(omega)
        for (t in 1:4) { y[i, t] ~ dbern(real[i] * p[t]) }
      }
      for (t in 1:4) { p[t] ~ dunif(0, 1) }
      omega ~ dunif(0, 1)
      N <- sum(real[])
    }"""
    y = rng.binomial(1, [0.3, 0.2, 0.4, 0.25], (250, 4)) * (np.arange(250) < 120)[:, None]
    return Case(code, {"y": y}, ["N", "p", "omega"])


def survival_marks(rng: np.random.Generator) -> Case:
    """Cormack, Jolly and Seber's model, as a state-space model."""
    code = """model {
      for (i in 1:150) {
        alive[i, first[i]] <- 1
        for (t in (first[i] + 1):7) {
          alive[i, t] ~ dbern(phi * alive[i, t - 1])
          y[i, t] ~ dbern(p * alive[i, t])
        }
      }
      phi ~ dunif(0, 1)
      p ~ dunif(0, 1)
    }"""
    first = np.repeat(np.arange(6), 25)
    later = np.arange(7) > first[:, None]
    alive = np.where(later, rng.random((150, 7)) < 0.65, 1).cumprod(axis=1)
    y = rng.binomial(1, 0.4 * alive * later)
    return Case(code, {"y": y, "first": first + 1}, ["phi", "p"])


def dynamic_occupancy(rng: np.random.Generator) -> Case:
    code = """model {
      for (i in 1:100) {
        z[i, 1] ~ dbern(psi)
        for (t in 2:5) { z[i, t] ~ dbern(z[i, t - 1] * phi + (1 - z[i, t - 1]) * gamma) }
        for (t in 1:5) { for (j in 1:3) { y[i, t, j] ~ dbern(z[i, t] * p) } }
      }
      for (t in 1:5) { occupied[t] <- sum(z[, t]) }
      psi ~ dunif(0, 1)
      phi ~ dunif(0, 1)
      gamma ~ dunif(0, 1)
      p ~ dunif(0, 1)
    }"""
    z = [rng.random(100) < 0.5]
    for _ in range(4):
        z.append(rng.random(100) < np.where(z[-1], 0.75, 0.2))
    y = rng.binomial(1, 0.35 * np.transpose(z)[..., None], (100, 5, 3))
    return Case(code, {"y": y}, ["psi", "phi", "gamma", "p", "occupied"])


def royle_nichols(rng: np.random.Generator) -> Case:
    code = """model {
      for (i in 1:120) {
        n[i] ~ dpois(exp(a + b * x[i]))
        y[i] ~ dbin(1 - pow(1 - r, n[i]), 6)
      }
      a ~ dnorm(0, 0.5)
      b ~ dnorm(0, 0.5)
      r ~ dbeta(2, 2)
    }"""
    x = rng.normal(size=120)
    y = rng.binomial(6, 1 - 0.7 ** rng.poisson(np.exp(0.2 + 0.6 * x)))
    return Case(code, {"y": y, "x": x}, ["a", "b", "r"])
