"""Only the samplers that are right, however they were loaded. All data are simulated."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from oracle import assert_posterior, quadrature
from scipy import stats
from scipy.special import log_expit

import jagsflow as jf
from jagsflow import rjags as rj
from jagsflow.cli.commands import run
from jagsflow.jags.engine import Engine
from jagsflow.own.model import prepare

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.ConvergenceWarning")

WITH_GLM = {"modules": "glm", "form": "written", "seed": 1, "chains": 2, "draws": 4000}
SHORT = {"chains": 1, "draws": 5, "seed": 1}
rng = np.random.default_rng(0)
g = np.repeat(np.arange(8), 2)
MIXED = """model {{ for (i in 1:16) {{ y[i] ~ dnorm(mu + u[g[i]], 1) }}
  for (j in 1:8) {{ u[j] ~ dnorm(0, {}) }}
  mu ~ dnorm(0, 0.01)  tau ~ {}  alias <- tau  z <- u[1] * sqrt(tau)  s <- log(tau) }}"""
MIXED_DATA = {"y": rng.normal(0, 0.5, 8)[g] + rng.normal(size=16), "g": g + 1}
LINE = """model {{ for (i in 1:20) {{ e[i] <- a + b * x[i]  y[i] ~ {} }}
  a ~ dnorm(0, 0.1){}  b ~ dnorm(0, 0.1) }}"""
x = np.linspace(-1, 1, 20)
COUNTS = LINE.format("dpois(exp(e[i]))", "")
EVEN, SPREAD = rng.poisson(20, 20), rng.negative_binomial(1, 1 / 21, 20)
HITS = 1 * (rng.logistic(size=20) < 2 * x)
SIZES = np.arange(20) % 4


def samplers(program):
    engine = Engine(program.code, program.data, 1, program.modules)
    engine.initialize(program.seeded_inits(1, 1))
    return {name for name, *_ in engine.samplers() if name.startswith("glm::")}


@pytest.fixture
def glm_loaded():
    rj.load_module("glm", quiet=True)
    yield
    rj.unload_module("glm", quiet=True)


def half_t(tau):
    return stats.t.logpdf(tau**-0.5, 2) - 1.5 * np.log(tau)


@pytest.mark.parametrize(
    ("precision", "prior", "log_prior", "most"),
    [
        ("tau", "dgamma(0.1, 0.1)", stats.gamma(0.1, scale=10).logpdf, 300),
        ("alias /* ) */", "dgamma(1, 0.1) T(, 2)", stats.expon(scale=10).logpdf, 2),
        ("tau", "dscaled.gamma(1, 2)", half_t, 1e9),
    ],
)
def test_effects_and_their_precision_have_the_exact_joint_posterior(
    precision, prior, log_prior, most
):
    """The normal nodes integrate out, which leaves a grid of the log precision."""
    edges = np.linspace(-6, np.log(most), 2001)
    s, y, design = (edges[1:] + edges[:-1]) / 2, MIXED_DATA["y"], np.eye(8)[g]
    tau = np.exp(s)
    inverse = np.linalg.inv(100 + design @ design.T / tau[:, None, None] + np.eye(16))
    log = np.linalg.slogdet(inverse)[1] / 2 - inverse @ y @ y / 2 + log_prior(tau) + s
    weights = np.exp(log) / np.exp(log).sum()
    z, variance = (
        inverse @ y @ design[:, 0] / tau**0.5,
        1 - inverse @ design[:, 0] @ design[:, 0] / tau,
    )
    means = np.array([weights @ z, weights @ s])
    sds = np.sqrt([weights @ (variance + z**2), weights @ s**2] - means**2)
    options = WITH_GLM | {"thin": 4}
    fit = jf.sample(MIXED.format(precision, prior), MIXED_DATA, monitor=["z", "s"], **options)
    assert samplers(fit.program) - {"glm::ScaledGamma"} == {"glm::Generic"}
    assert_posterior(fit, ["z", "s"], means, sds)


def ordered(cdf):
    return lambda y, e: np.log(cdf([0, 1, np.inf][y - 1] - e) - cdf([-np.inf, 0, 1][y - 1] - e))


@pytest.mark.parametrize(
    ("law", "bounds", "y", "log_density", "used"),
    [
        ("dnorm(e[i], 1)", "T(0, )", x, stats.norm.logpdf, "Generic-Gibbs"),
        ("dbern(ilogit(e[i]))", "", HITS, lambda y, e: log_expit((2 * y - 1) * e), "Generic"),
        ("dbern(phi(e[i]))", "", HITS, lambda y, e: stats.norm.logcdf((2 * y - 1) * e), "Generic"),
        ("dordered.probit(e[i], c(0, 1))", "", 1 + SIZES % 3, ordered(stats.norm.cdf), "Generic"),
        ("dordered.logit(e[i], c(0, 1))", "", 1 + SIZES % 3, ordered(stats.logistic.cdf), None),
        ("dlogis(e[i], 4)", "", x**3, lambda y, e: stats.logistic.logpdf(y, e, 1 / 4), None),
        ("dpois(exp(e[i]))", "", EVEN, lambda y, e: y * e - np.exp(e), "Generic"),
        ("dpois(exp(e[i]))", "", SPREAD, lambda y, e: y * e - np.exp(e), None),
        ("dbinom(ilogit(e[i]), 60)", "", EVEN, lambda y, e: y * e + 60 * log_expit(-e), "Generic"),
    ],
)
def test_a_regression_that_asks_for_glm_matches_quadrature(law, bounds, y, log_density, used):
    def density(a, b):
        rows = (log_density(each, a + b * at) for each, at in zip(y, x, strict=True))
        return sum(rows) - (a**2 + b**2) / 20

    options = WITH_GLM | {"draws": 1500}
    fit = jf.sample(LINE.format(law, bounds), {"x": x, "y": y}, **options)
    assert samplers(fit.program) == ({f"glm::{used}"} if used else set())
    assert ("glm module was not used" in str(fit)) == (not used)
    a, b = (fit.run.posterior[name].pooled for name in "ab")
    ranges = [(v.mean() - 8 * v.std(), v.mean() + 8 * v.std()) for v in (a, b)]
    ranges[0] = (0, ranges[0][1]) if bounds else ranges[0]
    assert_posterior(fit, "ab", *quadrature(density, ranges, 80))


def test_a_binomial_of_no_trials_runs_without_glm():
    data = {"x": x, "y": HITS * SIZES, "n": SIZES}
    fit = jf.sample(LINE.format("dbin(ilogit(e[i]), n[i])", ""), data, **WITH_GLM | SHORT)
    assert np.isfinite(fit.run.posterior["b"].pooled).all() and not samplers(fit.program)


def test_new_data_are_checked_however_glm_was_loaded(tmp_path):
    even, spread = {"x": x, "y": EVEN}, {"x": x, "y": SPREAD}
    first = jf.sample(COUNTS, even, modules="glm", form="written", **SHORT)
    assert samplers(first.program) == {"glm::Generic"}
    fits = [
        jf.sample(first.program, {"y": SPREAD}, form="written", **SHORT),
        jf.sample(f"{COUNTS} #modules# glm on", spread, form="written", **SHORT),
        rj.jags(spread, None, "b", COUNTS, n_iter=20, modules="glm", form="written", seed=1).fit,
    ]
    for fit in fits:
        assert not samplers(fit.program) and "biased for counts" in str(fit)
    (tmp_path / "m.bug").write_text(COUNTS)
    (tmp_path / "d.json").write_text(json.dumps({"x": x.tolist(), "y": SPREAD.tolist()}))
    flags = ["--data", str(tmp_path / "d.json"), "--module", "glm", "--draws", "5", "--seed", "1"]
    printed = CliRunner().invoke(run, [str(tmp_path / "m.bug"), *flags]).output
    assert "biased for counts" in " ".join(printed.split())


def test_a_saved_fit_keeps_its_samplers(tmp_path):
    wishart = """model { for (j in 1:8) { u[j, 1:2] ~ dmnorm(c(0, 0), W)
      y[j] ~ dnorm(mu + u[j, 1], 1) }  W ~ dscaled.wishart(c(1, 1), 2)  mu ~ dnorm(0, 1) }"""
    for code, data, expected in [
        (MIXED.format("tau", "dgamma(1, 1)"), MIXED_DATA, {"glm::Generic"}),
        (wishart, {"y": x[:8]}, {"glm::ScaledWishart"}),
    ]:
        fit = jf.sample(code, data, **WITH_GLM | SHORT)
        loaded = jf.load(fit.save(tmp_path / "fit.nc"))
        assert samplers(fit.program) == samplers(loaded.program) == expected
        assert loaded.extend(5).summary().equals(fit.extend(5).summary())
        assert loaded.program.source.written == code
    script = (fit.program.write(tmp_path / "r") / "run.R").read_text()
    assert 'load.module("glm")' in script and 'set.factory("glm::Generic"' in script


@pytest.mark.parametrize("formula", ["y ~ x + (1 | g)", "y ~ x + (1 + x | g)"])
def test_formulas_use_only_the_exact_block_update(formula):
    table = pd.DataFrame({"y": MIXED_DATA["y"], "x": x[:16], "g": g})
    assert samplers(jf.build(formula, table, family="normal", form="dinterval")) == {"glm::Generic"}


@pytest.mark.usefixtures("glm_loaded")
@pytest.mark.parametrize(
    ("code", "data", "fault", "sampler"),
    [
        (MIXED.format("tau", "dgamma(1, 1)"), MIXED_DATA, "out of step", "glm::REGamma2"),
        (COUNTS, {"x": x, "y": SPREAD}, "biased for counts", "glm::Generic"),
        (
            "model { y ~ dbin(p, 5) /* ~ */ T(1, )  p ~ dunif(0, 1) }",
            {"y": 1},
            "ignores T",
            "bugs::BinomSlicer",
        ),
    ],
)
def test_jags_model_keeps_a_wrong_sampler_and_warns(code, data, fault, sampler):
    with pytest.warns(jf.JagsflowWarning, match=fault):
        model = rj.jags_model(code, data, n_adapt=0, quiet=True)
    assert sampler in dict(rj.list_samplers(model)) and model.iter() == 0
    program = prepare(code, data, chains=1, seed=1)
    engine = Engine(program.code, program.data, 1, program.modules)
    engine.initialize(program.seeded_inits(1, 1))
    assert sampler not in [name for name, *_ in engine.samplers()]
