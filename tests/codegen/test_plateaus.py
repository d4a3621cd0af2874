"""A level whose rows all reach the limit of truncation is as likely however low it lies.

The data are simulated. The right posterior comes from weighing draws of the prior with SciPy.
"""

import numpy as np
import pandas as pd
import pytest
from oracle import Z
from scipy import special, stats

import jagsflow as jf

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
FLOOR, LIMIT = 0.3, 0.6
MEASURED = np.array([0.8, 1.5, 1.1, 0.7, 1.9, 1.2])  # level a, in groups 0, 1, 2, 0, 1, 2
PRIORS = {"beta[Intercept]": "dnorm(0, 4)", "beta[f[b]]": "dnorm(0, 0.0004)"}
PRIORS |= {"shape": "dlnorm(1.5, 16)"}
LAWS = {
    "gamma": lambda eta, shape: stats.gamma(shape, scale=np.exp(eta) / shape),
    "weibull": lambda eta, shape: stats.weibull_min(shape, scale=np.exp(eta)),
}


@np.errstate(all="ignore")
def weighed_prior(family, sd):
    """The mean of level b's coefficient, and its standard error."""
    z = np.random.default_rng(0).standard_normal((6, 200_000, 1))
    eta, shape = 0.5 * z[0] + sd * np.hstack(z[3:]), np.exp(1.5 + z[2] / 4)
    a, b = LAWS[family](np.tile(eta, 2), shape), LAWS[family](eta + 50 * z[1], shape)
    seen = b.logsf(FLOOR)
    # Far under the floor, a value that passed it at all lies just above it.
    low = np.where(seen < -600, 0, np.log(-np.expm1(b.logsf(LIMIT) - seen)))
    logs = (a.logpdf(MEASURED) - a.logsf(FLOOR)).sum(axis=1) + low.sum(axis=1)
    weights = special.softmax(np.fmax(logs, -np.inf))
    mean = weights @ (values := 50 * z[1, :, 0])
    return mean, np.linalg.norm(weights * (values - mean))


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("family", LAWS)
def test_the_plateau_is_sampled_and_scored(family, grouped):
    table = pd.DataFrame({"y": [*MEASURED, *[LIMIT] * 3], "f": [*"aaaaaabbb"], "g": [*"pqr"] * 3})
    formula = "censored(y, left=nd) ~ f" + " + (1 | g)" * grouped
    priors = PRIORS | ({"sd_g": "dlnorm(-1.2, 10000)"} if grouped else {})
    options = {"truncated": (FLOOR, None), "spread": "~ 1", "seed": 1}
    fit = jf.fit(formula, table.assign(nd=table.f == "b"), family, priors, **options)
    (mean, error), found = weighed_prior(family, np.exp(-1.2) * grouped), fit.summary()
    own = found.loc["beta[f[b]]"]
    assert fit.converged
    assert abs(own["mean"] - mean) < Z * np.hypot(error, own["mcse_mean"])
    assert np.isfinite(fit.loo().elpd)
