"""Nodes that JAGS refuses at some values of the parameters. All data are simulated."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import assert_posterior, quadrature

import jagsflow as jf
from jagsflow import rjags as rj
from jagsflow.jags.engine import Engine
from jagsflow.own.model import prepare

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.ConvergenceWarning")

rng = np.random.default_rng(5)
y, x = rng.normal(2, 0.4, 24), np.tile([0, 1], 12)
years = 4 * rng.weibull(4, 24) * np.exp(x / 2)
SURVIVAL = {"t": np.where(years > 5, np.nan, years), "c": years > 5, "x": x}


def normal(derived, prior="dnorm(0.1, 0.01)"):
    rest = f"m ~ {prior}  tau ~ dgamma(0.01, 0.01)  {derived}"
    return f"model {{ for (i in 1:24) {{ y[i] ~ dnorm(m, tau) }}  {rest} }}", {"y": y}


def weibull(derived, bounds=""):
    code = f"""model {{
      for (i in 1:24) {{
        c[i] ~ dinterval(t[i], 5)
        t[i] ~ dweib(r, exp(-r * (m + b * x[i]))) {bounds}
      }}
      m ~ dnorm(0.1, 0.01)  b ~ dnorm(0, 0.01)  r ~ dgamma(1, 1)
      {derived}
    }}"""
    return code, SURVIVAL


# JAGS starts each of these by itself.
MODELS = {
    "logarithm": normal("d <- log(m)"),
    "narrow range": normal("d <- logit(100 * (m - 1.995))", "dnorm(2, 0.01)"),
    "fractional power": normal("d <- m^1.5"),
    "power of 0": normal("d <- 0^m"),
    "far from 0": normal("d <- loggam(m - 200)", "dnorm(201, 1.0E-6)"),
    "unused branch": normal("d <- ifelse(m > 0, log(m), 0)  z ~ dnorm(d, 1)"),
    "parameter of a function": normal("d <- pgamma(1, m, 1)"),
    "parameter of a prediction": normal("d ~ dpois(m)"),
    "bounds of a prediction": normal("d ~ dnorm(0, 1) T(0, m)"),
    "function of a prediction": normal("new ~ dnorm(m, tau)  d <- log(new)"),
    "prediction of a vector": normal("d[1:2] ~ dmulti(c(m, 1), 5)"),
    "matrix": normal("S[1, 1] <- m  S[2, 2] <- 1  S[1, 2] <- 0  S[2, 1] <- 0  d <- inverse(S)"),
    "degrees of freedom": normal(
        "I[1, 1] <- 1  I[2, 2] <- 1  I[1, 2] <- 0  I[2, 1] <- 0  d[1:2, 1:2] ~ dwish(I, m + 2)"
    ),
    "function that is not mirrored": normal("d <- logdensity.dirch(c(0.5, 0.5), c(m, 1))"),
    "every group": (
        """model { for (j in 1:24) { y[j] ~ dnorm(u[j], 25)  u[j] ~ dnorm(m, 0.1) }
        d <- log(u)  m ~ dnorm(0.1, 0.01) }""",
        {"y": y},
    ),
    "division by a count": ("model { y ~ dpois(n + 1)  n ~ dbern(0.6)  d <- 1 / n }", {"y": 1}),
    "censored Weibull": weibull("d <- log(m)"),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_that_jags_can_start_starts_from_our_values(name):
    code, data = MODELS[name]
    Engine(code, data).initialize([{}])
    inits = prepare(code, data, chains=12, seed=1).seeded_inits(12, 1)
    Engine(code, data, 12).initialize(inits)
    if "m ~" in code:
        assert len({float(values["m"]) for values in inits if "m" in values}) > 8


def log_posterior(m, tau):
    squares = sum((each - m) ** 2 for each in y)
    return (12 - 0.99) * np.log(tau) - tau * (squares / 2 + 0.01) - (m - 0.1) ** 2 / 200


@pytest.mark.parametrize("form", ["auto", "written"])
def test_a_logarithm_is_reported_in_either_form(form):
    fit = jf.sample(*MODELS["logarithm"], monitor=["m", "tau", "d"], form=form, seed=1, cores=1)
    assert_posterior(fit, ["m", "tau"], *quadrature(log_posterior, [(1.2, 2.8), (0.5, 30)]))
    m, d = (fit.run.posterior[name].pooled for name in "md")
    assert_allclose(d, np.log(m))


@pytest.mark.parametrize("form", ["auto", "written"])
def test_r2jags_runs_a_censored_weibull_that_reports_a_logarithm(form):
    code, data = MODELS["censored Weibull"]
    out = rj.jags(data, None, ["d"], code, n_chains=12, n_iter=600, seed=1, form=form)
    assert out.fit.program.form == form.replace("auto", "rewritten")
    assert np.isfinite(out.sims_list["d"]).all()


def test_starts_that_stand_in_for_jagss_own_keep_derived_nodes_valid():
    code, data = weibull("d <- logit(10 * m - 0.5)", "T(0, 1000)")
    with pytest.warns(jf.JagsflowWarning, match="could not start by itself"):
        model = rj.jags_model(code, data, n_chains=8, n_adapt=0, quiet=True)
    assert all(0.05 <= values["m"] <= 0.15 for values in model.state())


def test_jags_starts_a_model_by_itself_if_it_refuses_all_our_values():
    code, data = normal("d <- logdensity.dirch(c(0.5, 0.5), c(1.0E-9 - abs(m - 0.1), 1))")
    fit = jf.sample(code, data, monitor=["m", "tau"], seed=1, cores=1)
    assert_posterior(fit, ["m", "tau"], *quadrature(log_posterior, [(1.2, 2.8), (0.5, 30)]))


@pytest.fixture(scope="module")
def ends_invalid():
    """JAGS never computes `d` again after the start, so the chains are free to leave its range."""
    code, data = normal("d <- log(1 - m)")
    return jf.sample(code, data, monitor="m", form="written", seed=1, draws=1000, cores=1)


def test_chains_are_extended_from_where_an_unmonitored_node_is_invalid(ends_invalid):
    longer = ends_invalid.extend(1000)
    first, second = np.split(longer.run.posterior["m"].values, 2, axis=1)
    assert not np.isin(second, first).any()
    assert_posterior(longer, ["m"], *quadrature(log_posterior, [(1.2, 2.8), (0.5, 30)]))


def test_they_are_sampled_on_from_there_for_a_deviance(ends_invalid):
    least = len(y) * np.log(2 * np.pi * np.e * y.var())
    assert abs(ends_invalid.dic()["deviance"] - least - 2) < 0.3  # two parameters, and an sd of 2


def test_a_monitored_node_that_a_draw_makes_invalid_is_named_by_the_users_line():
    program = prepare(*weibull("d <- log(m)"), monitor="d", chains=4, seed=1, form="auto")
    assert program.form == "rewritten"
    wanted = r"valid at every draw.*\nLine 7: d <- log\(m\)"
    with pytest.raises(jf.ModelError, match=wanted), program.source.explained():
        Engine("model { m ~ dnorm(-1, 1)  d <- log(m) }", {}).initialize([{}])
