"""The corrected deviance, against JAGS's own for each row's probability under dbern."""

import numpy as np
import pytest
from scipy import stats

from jagsflow.core.chains import Variable
from jagsflow.core.errors import ModelError
from jagsflow.jags.engine import Engine
from jagsflow.own.density.likelihood import Deviance
from jagsflow.own.model import prepare
from jagsflow.own.parsed import OwnModel

NA = np.nan
DATA = {"y": [NA, 3, NA, NA, 4], "c": [0, 1, 1, 2, 1], "cut": [2, 5], "x": [-1, 0, 0.5, 1, 2]}
PRIORS = "m ~ dnorm(1, 4)  s ~ dunif(0.5, 2)  for (i in 1:5) { mu[i] <- exp(m + x[i] / 4) }"


def model(latent, value="y[i]", limits="cut"):
    rows = f"c[i] ~ dinterval({value}, {limits})  y[i] ~ {latent}"
    return f"model {{ for (i in 1:5) {{ {rows} }} {PRIORS} }}"


def trace(program):
    nodes = program.source
    engine = Engine(program.code, program.data, 2)
    engine.initialize(program.seeded_inits(2, 1))
    return {name: v.values for name, v in nodes.collect(engine.sample(nodes.nodes, 4)).items()}


def marginal_deviance(latent, cdf, m, s):
    """The same model with no latent values, at fixed parameters."""
    below, up_to = (cdf.replace("Q", f"cut[{k}]") for k in (1, 2))
    code = f"""model {{ {PRIORS}
      for (i in c(2, 5)) {{ y[i] ~ {latent} }}
      for (i in c(1, 3, 4)) {{
        p[i] <- ifelse(c[i] == 0, {below}, ifelse(c[i] == 1, {up_to} - {below}, 1 - {up_to}))
        one[i] ~ dbern(p[i])
      }} }}""".replace("m ~ dnorm(1, 4)  s ~ dunif(0.5, 2)", "")
    data = DATA | {"one": [1, NA, 1, 1], "m": m, "s": s}
    return trace(prepare(code, data, monitor="deviance", chains=2, seed=1))["deviance"][0, 0]


@pytest.mark.parametrize(
    ("latent", "cdf", "written"),
    [
        ("dnorm(mu[i], s)", "pnorm(Q, mu[i], s)", {}),
        ("dlnorm(m, s)", "plnorm(Q, m, s)", {"value": "log(y[i])", "limits": "log(two)"}),
        (
            "dweib(s, 1 / mu[i])",
            "pweib(Q, s, 1 / mu[i])",
            {"value": "3 * y[i]", "limits": "3 * cut"},
        ),
        ("dgamma(mu[i], s)", "pgamma(Q, mu[i], s)", {"value": "y[i]", "limits": "cut + 0 * m"}),
        ("dpois(mu[i])", "ppois(Q, mu[i])", {}),
        ("dpois(mu[i]) T(1, )", "(ppois(Q, mu[i]) - exp(-mu[i])) / (1 - exp(-mu[i]))", {}),
        ("dcat(c(1, 1, s, s, 1, mu[i]))", "ifelse(Q == 2, 2, 3 + 2 * s) / (3 + 2 * s + mu[i])", {}),
        ("dnorm(m, s) T(1, )", "(pnorm(Q, m, s) - pnorm(1, m, s)) / (1 - pnorm(1, m, s))", {}),
    ],
)
@pytest.mark.filterwarnings("ignore:Unused data")
def test_each_draw_has_the_deviance_of_the_marginal_form(latent, cdf, written):
    code = model(latent, **written).replace("log(two)", "c(log(cut[1]), log(cut[2]))")
    draws = trace(prepare(code, DATA, monitor=["deviance", "m", "s"], chains=2, seed=1))
    assert set(draws) == {"deviance", "m", "s"}
    for at in [(0, 1), (1, 3)]:
        expected = marginal_deviance(latent, cdf, draws["m"][at], draws["s"][at])
        assert draws["deviance"][at] == pytest.approx(expected, rel=1e-9)


def test_terms_keep_their_precision_far_in_a_tail():
    code = "model { for (i in 1:2) { c[i] ~ dinterval(y[i], 0)  y[i] ~ dnorm(m, 1) } m ~ dexp(1) }"
    source = prepare(code, {"c": [0, 1]}, chains=1, seed=1).source
    rows = source.log_likelihood({"m": Variable(np.array([[-50.0, 50.0]]))}, [{}])
    terms = -2 * np.concatenate(list(rows.blocks))[rows.distinct]
    far = 50**2 + np.log(2 * np.pi) + 2 * np.log(50) + 2 / 50**2  # Mills's ratio, to 1e-6
    assert rows.labels == ["y[1]", "y[2]"]
    np.testing.assert_allclose(terms, [[0, far], [far, 0]], atol=1e-5)


@pytest.mark.parametrize(
    ("code", "data"),
    [
        ("model { y ~ dnorm(m, 1)  m ~ dnorm(0, 1) }", {"y": 1}),
        (model("dnorm(m, s)"), DATA | {"y": [1, 3, 3, 6, 4]}),
        (
            "model { for (k in 1:2) { y[k] ~ dnorm(m[k], 1)  m[k] ~ dnorm(0, 1) }"
            " one ~ dinterval(m[2] - m[1], 0) }",
            {"y": [1, 2], "one": 1},
        ),
    ],
)
def test_nothing_is_added_where_no_row_is_censored(code, data):
    assert not Deviance(OwnModel(code, data).factors).differs_from_jags


@pytest.mark.parametrize(
    ("code", "data", "reason"),
    [
        (model("dnorm(m, s)", value="abs(y[i])"), DATA, "not a monotone function"),
        (model("dnorm(m, s)  x[i] ~ dnorm(y[i], 1)"), DATA, "other nodes depend on .* y"),
        (
            model("dnorm(m, s)  x[i] ~ dnorm(y[i], 1)"),
            DATA | {"y": [NA] * 5},
            "other nodes depend on .* y",
        ),
        (
            "model { z ~ dmnorm(m, R)  for (j in 1:2) { c[j] ~ dinterval(z[j], 0) } }",
            {"m": [0, 0], "R": np.eye(2), "c": [0, 1]},
            "dmnorm, for which there is no CDF",
        ),
    ],
)
def test_a_deviance_that_cannot_be_corrected_is_refused(code, data, reason):
    with pytest.raises(ModelError, match=reason):
        prepare(code, data, monitor="deviance", chains=1, seed=1, check=False)


def test_a_rounded_value_counts_by_the_probability_of_its_last_digit():
    code = (
        "model { for (i in 1:3) { r[i] ~ dround(y[i], 1)  y[i] ~ dnorm(m, 1) }  m ~ dnorm(0, 1) }"
    )
    r = np.array([0.3, 1.2, 0.3])
    draws = trace(prepare(code, {"r": r}, monitor=["deviance", "m"], chains=2, seed=1))
    law = stats.norm(draws["m"][..., None])
    expected = -2 * np.log(law.cdf(r + 0.05) - law.cdf(r - 0.05)).sum(axis=-1)
    np.testing.assert_allclose(draws["deviance"], expected)


def test_an_event_with_a_limit_of_zero_leaves_the_deviance_finite():
    code = """model { for (i in 1:3) { c[i] ~ dinterval(t[i], end[i])  t[i] ~ dexp(r) }
      r ~ dexp(1) }"""
    data = {"t": [1, NA, 2], "end": [0, 4, 0], "c": [0, 1, 0]}
    draws = trace(prepare(code, data, monitor=["deviance", "r"], chains=2, seed=1))
    np.testing.assert_allclose(draws["deviance"], 14 * draws["r"] - 4 * np.log(draws["r"]))


def test_an_observed_sum_is_not_given_a_deviance_of_zero():
    code = "model { s ~ dsum(a, b)  a ~ dpois(m)  b ~ dpois(m)  m ~ dexp(1) }"
    with pytest.raises(ModelError, match="dsum on line 1 has no CDF"):
        prepare(code, {"s": 4}, monitor="deviance", chains=1, seed=1)
