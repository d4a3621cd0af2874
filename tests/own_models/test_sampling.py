"""Hand-written models through `jf.sample`. All data are invented."""

import numpy as np
import pytest
from scipy import stats

import jagsflow as jf
from jagsflow.own.model import prepare

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.ConvergenceWarning")

NA = np.nan
QUICK = {"draws": 20, "burnin": 20, "adapt": 20, "chains": 2, "seed": 1, "progress": False}
ARRAYS = """model {
  for (i in 1:2) { for (j in 1:3) { B[i, j] ~ dnorm(10 * i + j, 1.0E4) } }
  for (k in 1:4) { b[k] ~ dnorm(k, 1.0E4) }
  one[1] ~ dnorm(5, 1.0E4)
  s ~ dnorm(6, 1.0E4)
}"""


def test_censored_counts_give_the_exact_posterior():
    code = """model {
      for (i in 1:6) { many[i] ~ dinterval(y[i], 9)  y[i] ~ dpois(rate) }
      rate ~ dgamma(0.01, 0.01)
    }"""
    data = {"y": [7, NA, 9, NA, NA, 6], "many": [0, 1, 0, 1, 1, 0]}
    fit = jf.sample(code, data, seed=1, draws=2000, chains=2, progress=False)
    rates = np.linspace(0.01, 40, 4000)
    density = stats.gamma.pdf(rates, 22.01, scale=1 / 3.01) * stats.poisson.sf(9, rates) ** 3
    assert list(fit.summary().index) == ["rate"]
    rate = fit.summary().loc["rate"]
    assert abs(rate["mean"] - np.average(rates, weights=density)) < 4 * rate["mcse_mean"]
    assert "3 rows of y above 9" in str(fit)


@pytest.mark.parametrize(
    ("monitor", "expected"),
    [
        ("s", {"s": 6}),
        ("one", {"one[1]": 5}),
        ("b[2:3]", {"b[2]": 2, "b[3]": 3}),
        (["b[4]", "b[1]"], {"b[1]": 1, "b[4]": 4}),
        ("B[2, ]", {"B[2,1]": 21, "B[2,2]": 22, "B[2,3]": 23}),
        (["B[1,2]", "B[2,3]"], {"B[1,2]": 12, "B[2,3]": 23}),
    ],
)
def test_elements_are_labelled_from_one(monitor, expected):
    means = jf.sample(ARRAYS, monitor=monitor, **QUICK).summary()["mean"]
    assert means.to_dict() == pytest.approx(expected, abs=0.01)  # 6 standard errors


@pytest.mark.parametrize(
    ("monitor", "message"),
    [
        ("bb", "no such variable. Did you mean"),
        ("b[0]", r"b has shape \(4,\)"),
        ("B[1]", r"B has shape \(2, 3\)"),
        ("b[i]", "Write a name, or a subset"),
        ([], "no parameter to monitor"),
    ],
)
def test_a_bad_monitor_is_refused_before_sampling(monitor, message):
    with pytest.raises(jf.ModelError, match=message):
        prepare(ARRAYS, monitor=monitor, chains=1, seed=1)


def test_the_default_monitor_has_parameters_and_no_latent_rows():
    code = """model {
      for (i in 1:2) {
        c[i] ~ dinterval(exp(z[i]), 2)  z[i] ~ dnorm(u[i], 1)  u[i] ~ dnorm(m, 1)
        y[i] ~ dnorm(m, 1)
      }
      rising ~ dinterval(u[2] - u[1], 0)  m ~ dnorm(0, 1)  twice <- 2 * m
    }"""
    data = {"c": [0, 1], "rising": 1, "y": [1, NA]}
    assert prepare(code, data, chains=1, seed=1).monitor == ("u", "m")


def test_a_random_data_block_is_drawn_once_from_the_seed():
    code = """data { for (i in 1:3) { y[i] ~ dnorm(centre, 1) } }
    model { for (i in 1:3) { y[i] ~ dnorm(m, 1) }  m ~ dnorm(0, 1)  total <- sum(y) }"""
    first, again, other = (
        jf.sample(code, {"centre": 50}, monitor="total", **QUICK | {"seed": seed, "cores": 2})
        for seed in (1, 1, 2)
    )
    total = first.program.data["y"].sum()
    assert abs(total - 150) < 9
    np.testing.assert_allclose(first.idata.posterior["total"], total)
    assert again.program.data["y"].sum() == total != other.program.data["y"].sum()


def test_a_saved_fit_is_extended_with_its_subsets_and_deviance(tmp_path):
    code = """model { for (i in 1:2) {
      c[i] ~ dinterval(y[i], 0)  y[i] ~ dnorm(m[i], 1)  m[i] ~ dnorm(0, 1) } }"""
    jf.sample(code, {"c": [1, 1]}, monitor=["m[1:2]", "deviance"], **QUICK).save(tmp_path / "f.nc")
    posterior = jf.load(tmp_path / "f.nc").extend(10).idata.posterior
    expected = -2 * stats.norm.logcdf(posterior["m"]).sum(axis=2)
    assert expected.shape == (2, 30)
    np.testing.assert_allclose(posterior["deviance"], expected)


LOOP = "for (i in 1:3) {{ {} }}"
Y = {"y": [1, 2, 3]}


@pytest.mark.parametrize(
    ("relation", "data", "meaning"),
    [
        ("a ~ dnorm(0 1)", {}, "syntax error at or just before '1'"),
        ("a ~ dnorm(−1, 1)", {}, "cannot read the character '−'"),
        ("a ~ dnorm(centre, 1)", {"Centre": 1}, "centre is used.*Did you mean 'Centre'"),
        ("n <- 2  for (i in 1:n) { a[i] <- i }", {}, "n must be known before"),
        (LOOP.format("a[i] ~ dnorm(y[i], 1)"), {"y": [1, NA, 3]}, r"y\[2\] is used, but is NA"),
        (LOOP.format("y[i + 1] ~ dnorm(m, 1)"), Y, r"index of y is out of range.*\(3,\)"),
        (LOOP.format("y[i, 1] ~ dnorm(m, 1)"), Y, "y has the wrong number of indices"),
        (LOOP.format("a <- y[i]"), Y, r"a\[1\] is defined more than once"),
        (LOOP.format("y[i] <- m"), Y, r"y\[1\] is computed with <-"),
        (LOOP.format("a[i] ~ dnorm(y, 1)"), Y, "y is an array where one number"),
        ("a ~ dgama(1, 1)", {}, "no distribution dgama.*'dgamma'"),
        ("a <- log1p(m)", {}, "no function log1p"),
        ("a ~ dgamma(1)", {}, "dgamma has the wrong number of arguments"),
        ("a ~ dnorm(0, -1)", {}, "An argument of a is out of range"),
        ("a ~ dnorm(a, 1)", {}, "a depends on itself"),
        ("a ~ dbin(0.5, n)", {"n": 2.5}, "must be a whole number"),
        ("a ~ dpois(0 * m)", {"a": 1}, "a has probability zero"),
        ("y ~ dmnorm(c(m, m), R)", {"y": [1, NA], "R": np.eye(2)}, "wholly observed"),
    ],
)
def test_an_error_of_jags_is_put_in_plain_words_with_its_line(relation, data, meaning):
    with pytest.raises(jf.ModelError, match=meaning) as raised:
        jf.sample(f"model {{\n  m ~ dnorm(0, 1)\n  {relation}\n}}", data, **QUICK)
    assert f"\nLine 3: {relation}\nJAGS said:\n  " in str(raised.value)
