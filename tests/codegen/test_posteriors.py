"""Both forms against quadrature, rjags and Stan."""

from itertools import product

import exactness
import numpy as np
import pandas as pd
import pytest
from marks import slow, with_slow
from oracle import (
    LAWS,
    ROOT,
    Z,
    assert_posterior,
    bounds_table,
    draws_of,
    log_likelihood,
    log_prior,
    quadrature,
    reference,
)
from scipy import stats

import jagsflow as jf

FORMULA = "interval(lower, upper) ~ 1"
CASES = reference("families")["cases"]
CLASSIC, REGRESSION, STAN = reference("classic"), reference("regression"), reference("stan")
CLASSIC_MODEL = {"family": "exponential", "priors": {"lambda": "dgamma(0.001, 0.001)"}}
FORMS = "dinterval", "marginal"
both_forms = pytest.mark.parametrize("form", FORMS)


def assert_matches_quadrature(fit, family, table):
    """The grid spans three times the range of the draws."""
    names, priors = list(fit.summary().index), fit.program.spec.priors
    ranges = []
    for name in names:
        ends = np.array([draws_of(fit, name).min(), draws_of(fit, name).max()])
        wider = np.array([[2, -1], [-1, 2]])
        ranges.append(wider @ ends if name == "mu" else np.exp(wider @ np.log(ends)))

    def log_density(*values):
        prior = sum(log_prior(priors, n, v) for n, v in zip(names, values, strict=True))
        return prior + log_likelihood(LAWS[family](*values), table)

    assert_posterior(fit, names, *quadrature(log_density, ranges))


@pytest.mark.parametrize(
    ("case", "form"),
    with_slow(
        [*product(CASES, FORMS)],
        *product(["gamma right", "gamma interval", "gamma left"], ["dinterval"]),
    ),
)
def test_every_family_and_kind_of_censoring(case, form):
    family, table = case.split()[0], bounds_table(CASES[case]["lower"], CASES[case]["upper"])
    draws = 5000 if form == "marginal" else None
    fit = jf.fit(FORMULA, table, family, form=form, seed=1, draws=draws)
    assert_matches_quadrature(fit, family, table)


@both_forms
@pytest.mark.parametrize(
    ("family", "priors", "lower", "upper"),
    [
        ("normal", {"sigma": "dlnorm(0, 1e4)"}, 15, np.nan),
        ("normal", {"sigma": "dlnorm(0, 1e6)"}, 60, np.nan),
        ("normal", {"sigma": "dlnorm(0, 1e6)"}, np.nan, -60),
        ("normal", {"sigma": "dlnorm(0, 1e4)"}, 15, 15.2),
        ("lognormal", {"sigma": "dlnorm(-1, 1e6)"}, np.nan, 1e-9),
        ("weibull", {"shape": "dlnorm(1, 1e4)"}, np.nan, 1e-12),
        ("weibull", {"shape": "dlnorm(1, 1e4)", "scale": "dlnorm(0, 1e5)"}, 4, np.nan),
        ("loglogistic", {"shape": "dlnorm(2, 1e4)"}, 1e4, np.nan),
        ("exponential", {"lambda": "dlnorm(0, 1e5)"}, 900, np.nan),
        ("gamma", {"shape": "dlnorm(1, 1e4)", "rate": "dlnorm(1, 1e3)"}, 30, np.nan),
        slow("gamma", {"shape": "dlnorm(1, 1e4)", "rate": "dlnorm(1, 1e3)"}, 30, 30.5),
        ("gamma", {}, 1, 1 + 1e-9),
    ],
)
def test_rows_far_in_a_tail(family, priors, lower, upper, form):
    values = np.random.default_rng(1).uniform(0.5, 1.5, 12)
    table = bounds_table([*values, lower, lower], [*values, upper, upper])
    if family == "normal":
        priors = priors | {"mu": "dnorm(0, 1)"}
    fit = jf.fit(FORMULA, table, family, priors, form=form, seed=1)
    assert_matches_quadrature(fit, family, table)


@both_forms
@pytest.mark.parametrize(
    ("text", "law", "low", "high"),
    [
        ("dnorm(1, 4) T(0.9, 1.6)", stats.norm(1, 0.5), 0.9, 1.6),
        ("dnorm(-1, 1)", stats.norm(-1, 1), 1e-3, 20),
        ("dt(0, pow(2, -2), 3) T(0, )", stats.t(3, 0, 2), 1e-3, 20),
        ("dlogis(2, 3)", stats.logistic(2, 1 / 3), 1e-3, 20),
        ("ddexp(2, 3)", stats.laplace(2, 1 / 3), 1e-3, 20),
        ("dunif(1.5, 4)", stats.uniform(1.5, 2.5), 1.5, 4),
        ("dgamma(3, 2)", stats.gamma(3, scale=0.5), 1e-3, 20),
        ("dexp(2)", stats.expon(scale=0.5), 1e-3, 20),
        ("dchisqr(4)", stats.chi2(4), 1e-3, 20),
        ("dweib(2, 4)", stats.weibull_min(2, scale=0.5), 1e-3, 20),
        ("dpar(2, 0.8)", stats.pareto(2, scale=0.8), 0.8, 20),
        ("dbeta(2, 3)", stats.beta(2, 3), 1e-3, 1),
    ],
)
def test_every_prior(text, law, low, high, form):
    table = bounds_table([0.3, 1.2, np.nan, 2], [0.3, 1.2, 0.5, np.nan])
    fit = jf.fit(FORMULA, table, "exponential", {"lambda": text}, form=form, seed=1, draws=4000)

    def log_density(rate):
        return law.logpdf(rate) + log_likelihood(LAWS["exponential"](rate), table)

    assert_posterior(fit, ["lambda"], *quadrature(log_density, [(low, high)], points=2000))


@both_forms
@pytest.mark.parametrize("family", [slow("normal"), "lognormal"])
def test_the_stan_formulation(family, form):
    stan = STAN[family]
    priors = {"mu": "dnorm(0, pow(100, -2))", "sigma": "dnorm(0, pow(100, -2)) T(0, )"}
    data = {"y": stan["y"], "cens": stan["cens"]}
    fit = jf.fit("censored(y, cens=cens) ~ 1", data, family, priors, form, seed=1, draws=3000)
    assert_posterior(fit, ["mu", "sigma"], stan["mean"], stan["sd"], stan["mcse"])

    table = bounds_table(np.where(stan["cens"], np.nan, stan["y"]), stan["y"])

    def log_density(mu, sigma):
        prior = stats.norm(0, 100).logpdf(mu) + stats.norm(0, 100).logpdf(sigma)
        return prior + log_likelihood(LAWS[family](mu, sigma), table)

    (mu, sigma), (width, _) = stan["mean"], stan["sd"]
    ranges = [(mu - 12 * width, mu + 12 * width), (sigma / 3, sigma * 4)]
    assert_posterior(fit, ["mu", "sigma"], *quadrature(log_density, ranges))


@pytest.fixture(scope="module")
def classic():
    return pd.read_csv(ROOT / "models" / "classic" / "results.csv")


def test_the_classic_mle(classic):
    mle = jf.mle("x ~ 1", classic, "exponential")
    row = mle.summary().loc["lambda"]
    assert row[["lower", "estimate", "upper"]].round(3).tolist() == [1.001, 1.032, 1.064]
    assert [*row[["estimate", "se"]], mle.loglik] == pytest.approx(list(CLASSIC["mle"].values()))


@pytest.mark.parametrize("form", ["marginal", pytest.param("dinterval", marks=pytest.mark.slow)])
def test_the_classic_posterior(classic, form):
    fit = jf.fit("x ~ 1", classic, **CLASSIC_MODEL, form=form, burnin=1000, draws=10_000, seed=1)
    assert str(fit.program.spec.response) == "309 measured, 9,691 below 1 limit"
    rjags, row = CLASSIC["full"], fit.summary().loc["lambda"]
    assert_posterior(fit, ["lambda"], [rjags["mean"]], [rjags["sd"]], [rjags["mcse"]])
    # The published figures are rounded, and come from one chain like the frozen one. A 2.5%
    # quantile is 2.7 times as uncertain as a mean.
    tolerance = 0.0005 + 2 * 2.7 * np.hypot(rjags["mcse"], row["mcse_mean"])
    normal = row["mean"] + 1.96 * row["sd"] * np.array([-1, 1])
    for interval in normal, row[["q2.5", "q97.5"]].to_numpy():
        assert interval == pytest.approx([1.002, 1.065], abs=tolerance)


@both_forms
def test_a_smaller_classic_example(classic, form):
    fit = jf.fit("x ~ 1", classic[:600], **CLASSIC_MODEL, form=form, seed=1)
    rjags = CLASSIC["first_600"]
    assert_posterior(fit, ["lambda"], [rjags["mean"]], [rjags["sd"]], [rjags["mcse"]])


def grouped_fit(case, form, **options):
    second = {"crossed": "lab", "exponential": "lab", "nested": "site", "gamma": "site"}
    second, level = (second[case], "2") if case in second else ("well_log(dose)", "2")
    rjags = REGRESSION["grouped"][case]
    spread = {"lognormal": ["sigma"], "exponential": []}.get(rjags["family"], ["shape"])
    priors = dict.fromkeys(spread, "dlnorm(0, 1)") | {"beta": "dnorm(0, 0.25)"}
    priors |= {"sd_well": "dlnorm(-1, 2)", f"sd_{second}": "dnorm(0, 4) T(0.05, )"}
    formula, table = (
        f"interval(lower, upper) ~ {rjags['side'].replace('|', '||')}",
        pd.DataFrame(REGRESSION["data"]),
    )
    fit = jf.fit(formula, table, rjags["family"], priors, form, seed=1, **options)
    names = ["beta[Intercept]", "beta[log(dose)]", *spread, "sd_well", f"sd_{second}"]
    names += ["well_effect[1]", f"{second}_effect[{level}]"]
    assert_posterior(fit, names, rjags["mean"], rjags["sd"], rjags["mcse"])


@pytest.mark.parametrize("case", with_slow(REGRESSION["grouped"], "gamma"))
def test_groups_against_rjags(case):
    grouped_fit(case, "marginal")


@pytest.mark.parametrize(
    "case",
    [
        case if case == "slopes" else pytest.param(case, marks=pytest.mark.slow)
        for case in REGRESSION["grouped"]
    ],
)
def test_groups_in_the_textbook_form(case):
    grouped_fit(case, "dinterval")


@pytest.mark.parametrize("family", with_slow(LAWS, "gamma", "loglogistic"))
def test_both_forms_give_the_same_regression(family):
    formula = "interval(lower, upper) ~ depth + log(dose) + offset(log(volume))"
    table = pd.DataFrame(REGRESSION["data"])[:40]
    marginal = jf.fit(formula, table, family, form="marginal", seed=1).summary()
    textbook = jf.fit(formula, table, family, form="dinterval", seed=2)
    columns = [marginal[column].to_numpy() for column in ("mean", "sd", "mcse_mean")]
    assert_posterior(textbook, marginal.index, *columns)


@both_forms
def test_a_prior_means_the_users_own_coefficient(form):
    """Against the conjugate posterior, with sigma all but known."""
    rng = np.random.default_rng(1)
    x = np.column_stack([np.ones(20), rng.normal(2, 1, 20)])
    y = x @ [1, 2] + rng.normal(size=20)
    priors = {
        "beta[Intercept]": "dnorm(-1, 4)",
        "beta[x]": "dnorm(1, 25)",
        "sigma": "dlnorm(0, 1e8)",
    }
    fit = jf.fit("y ~ x", {"y": y, "x": x[:, 1]}, "normal", priors, form, seed=1)
    covariance = np.linalg.inv(x.T @ x + np.diag([4, 25]))
    means = covariance @ (x.T @ y + [-4, 25])
    assert_posterior(fit, ["beta[Intercept]", "beta[x]"], means, np.sqrt(np.diag(covariance)))


@pytest.mark.parametrize("family", LAWS)
def test_units_and_row_order_change_no_conclusion(family):
    table = pd.DataFrame(REGRESSION["data"])
    formula = "interval(lower, upper) ~ depth + (1 | well)"
    other = table.sample(frac=1, random_state=1)
    other = other.assign(lower=other.lower * 1e6, upper=other.upper * 1e6, depth=other.depth / 1e4)
    first = jf.fit(formula, table, family, seed=1).summary()
    second = jf.fit(formula, other, family, seed=2).summary()
    response = 1e6 if family == "normal" else 1
    for name, factor in [("beta[depth]", response * 1e4), ("sd_well", response)]:
        one, two = first.loc[name], second.loc[name] / factor
        assert abs(one["mean"] - two["mean"]) < Z * np.hypot(one["mcse_mean"], two["mcse_mean"])


@pytest.mark.parametrize("case", exactness.CASES)
def test_a_skewed_posterior_out_to_its_99_percent_quantile(case):
    for name, gaps, errors in exactness.compare(60_000, case):
        assert (abs(gaps) < Z * errors).all(), name
