"""Censored models through the rjags calls: checks, initial values and deviance. Simulated data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import jagsflow as jf
from jagsflow import rjags as rj

LIMIT = 0.7
VALUES = np.random.default_rng(1).normal(1, 1, 30)
ABOVE = VALUES > LIMIT
DATA = {"y": np.where(ABOVE, VALUES, np.nan), "above": ABOVE, "L": LIMIT}
PRIORS = "mu ~ dnorm(0, 1)\n tau ~ dgamma(2, 2)"


def censored(law="dnorm(mu, tau)", extra=""):
    return f"""model {{
      for (i in 1:length(y)) {{
        above[i] ~ dinterval(y[i], L)
        y[i] ~ {law}
      }}
      {PRIORS}
      {extra}
    }}"""


def seeded(chain):
    return {".RNG.name": "base::Mersenne-Twister", ".RNG.seed": chain}


def compiled(code, data=DATA, **options):
    model = rj.jags_model(code, data, seeded, n_chains=3, **options)
    rj.update(model, 200)
    return model


def test_the_codes_are_said_back_unless_quiet(capsys):
    compiled(censored(), quiet=True)
    assert not capsys.readouterr().out
    compiled(censored())
    assert f"{(~ABOVE).sum()} rows of y at or below 0.7" in capsys.readouterr().out


def test_a_flipped_indicator_is_refused_unless_unchecked():
    flipped = DATA | {"above": ~ABOVE}
    with pytest.raises(jf.JagsflowError, match="above"):
        compiled(censored(), flipped)
    assert compiled(censored(), flipped, check=False).iter() == 200


def test_initial_values_are_found_where_jags_has_none():
    data = {"y": [None, None, 9, 12], "above": [0, 0, 1, 1], "L": 5}
    with pytest.warns(jf.JagsflowWarning, match="could not start by itself"):
        first, again = (
            rj.coda_samples(compiled(censored("dpois(exp(mu + 2))"), data), "y[1:2]", 50).values
            for _ in range(2)
        )
    assert first.max() == 5
    assert_array_equal(first, again)


def test_the_deviance_trace_counts_the_censored_rows():
    samples = rj.coda_samples(compiled(censored()), ["deviance", "tau", "mu"], 20, thin=2)
    deviance, mu, tau = rj.as_matrix(samples).to_numpy().T
    law = stats.norm(mu, tau**-0.5)
    full = law.logpdf(VALUES[ABOVE, None]).sum(axis=0) + (~ABOVE).sum() * law.logcdf(LIMIT)
    assert_allclose(deviance, -2 * full, rtol=1e-10)
    assert rj.coda_samples(compiled(censored()), "deviance", 2).varnames == ["deviance"]


@pytest.mark.parametrize(
    ("law", "probability", "kind"),
    [
        ("dnorm(mu, tau)", "pnorm(L, mu, tau)", "pD"),
        ("dnorm(mu, tau)", "pnorm(L, mu, tau)", "popt"),
        ("dnorm(mu, tau) T(0, )", "1 - pnorm(-L, -mu, tau) / pnorm(0, -mu, tau)", "pD"),
    ],
)
def test_dic_is_that_of_the_same_model_written_with_dbern(law, probability, kind):
    reference = f"""model {{
      for (i in 1:length(y)) {{ y[i] ~ {law} }}
      for (i in 1:length(ones)) {{ ones[i] ~ dbern({probability}) }}
      {PRIORS}
    }}"""
    data = {"y": VALUES[ABOVE], "ones": np.ones((~ABOVE).sum()), "L": LIMIT}
    expected = rj.dic_samples(compiled(reference, data), 6000, 2, kind)
    found = rj.dic_samples(compiled(censored(law)), 6000, 2, kind)
    order = np.roll(np.arange(len(VALUES)), ABOVE.sum())  # JAGS lists the ones first
    # The chains differ, so the tolerances are for Monte Carlo error.
    assert_allclose(found.deviance, expected.deviance[order], rtol=0.01)
    assert_allclose(found.penalty, expected.penalty[order], rtol=0.15)
    assert_allclose(found.penalty.sum(), expected.penalty.sum(), rtol=0.08)


@pytest.mark.parametrize("name", ["deviance", "WAIC", "pD"])
def test_jags_own_means_are_never_shown(name):
    with pytest.raises(jf.ModelError, match="leaves out the censored rows. Use dic_samples"):
        rj.jags_samples(compiled(censored()), name, 10, type="mean")


def test_a_deviance_that_cannot_be_completed_is_refused():
    child = "for (i in 1:length(y)) { z[i] ~ dnorm(y[i], 1) }"
    model = compiled(censored(extra=child), DATA | {"z": VALUES})
    for call in (lambda: rj.dic_samples(model, 10), lambda: rj.coda_samples(model, "deviance", 10)):
        with pytest.raises(jf.ModelError, match="leaves out the censored rows"):
            call()


@pytest.mark.parametrize(
    ("extra", "z", "message"),
    [
        ("z ~ dcat(c(tau, 1))", 1, "z has the distribution dcat"),
        ("z ~ dunif(0, 1 + tau)", 0.5, "depends on parameters"),
    ],
)
def test_a_penalty_that_cannot_be_computed_is_refused(extra, z, message):
    with pytest.raises(jf.ModelError, match=message):
        rj.dic_samples(compiled(censored(extra=extra), DATA | {"z": z}), 100)


def test_diffdic_needs_like_results():
    model = compiled(censored())
    with pytest.raises(jf.ModelError, match="same penalty type"):
        rj.diffdic(rj.dic_samples(model, 10), rj.dic_samples(model, 10, type="popt"))
