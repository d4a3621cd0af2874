"""Each family against SciPy: its NumPy functions, and its BUGS on simulated data."""

from itertools import product

import numpy as np
import pytest
from marks import with_slow
from oracle import FURTHER_LAWS, LAWS, assert_posterior, quadrature
from scipy import integrate, stats

import jagsflow as jf
from jagsflow.families.catalogue import FAMILIES, FamilyName

# A new family needs one row: its parameters as reported, then as its functions take them.
ROWS = {
    "normal": ({"mu": 3, "sigma": 1.5}, {"eta": 3, "spread": 1.5}),
    "lognormal": ({"mu": 1, "sigma": 0.7}, {"eta": 1, "spread": 0.7}),
    "exponential": ({"lambda": 0.25}, {"eta": np.log(4)}),
    "weibull": ({"shape": 2, "scale": 4}, {"eta": np.log(4), "spread": 0.5}),
    "loglogistic": ({"shape": 4, "scale": 3}, {"eta": np.log(3), "spread": 0.25}),
    "gamma": ({"shape": 4, "rate": 1}, {"eta": np.log(4), "spread": 0.5}),
    "student": ({"mu": 3, "sigma": 1.5, "nu": 5}, {"eta": 3, "spread": 1.5, "nu": 5}),
    "poisson": ({"lambda": 4}, {"eta": np.log(4)}),
    "negbinomial": ({"mu": 4, "size": 4}, {"eta": np.log(4), "spread": 0.5}),
}
SCIPY = LAWS | FURTHER_LAWS
each_family = pytest.mark.parametrize("name", ROWS)


def test_every_family_has_a_row_and_a_name_that_editors_offer():
    assert {*ROWS, "flexible"} == set(FAMILIES) == set(FamilyName.__value__.__args__)


@each_family
def test_the_numpy_functions(name):
    family, law = FAMILIES[name], SCIPY[name](*ROWS[name][0].values())
    p = {role: np.array(float(value)) for role, value in ROWS[name][1].items()}
    y, shares, support = np.array([1.0, 3, 8, 20]), np.array([0.01, 0.5, 0.99]), family.support
    working = support.to_working(y)
    density = law.logpmf(y) if support.discrete else law.logpdf(y) + support.on_logs * np.log(y)
    assert family.logpdf(working, p) == pytest.approx(density)
    assert family.logcdf(working, p) == pytest.approx(law.logcdf(y))
    assert family.logsf(working, p) == pytest.approx(law.logsf(y))
    assert support.from_working(family.quantile(shares, p)) == pytest.approx(law.ppf(shares))
    assert family.mean(p) == pytest.approx(law.mean())
    drawn = family.simulate(p | {"eta": np.full(4000, p["eta"])}, np.random.default_rng(1))
    below = (support.from_working(drawn) <= 3).sum()
    assert stats.binomtest(int(below), 4000, law.cdf(3)).pvalue > 1e-5


@pytest.mark.filterwarnings("ignore::jagsflow.ConvergenceWarning")  # tolerances follow the draws
@pytest.mark.parametrize(
    ("name", "form"),
    with_slow(
        [*product(ROWS, ["marginal", "dinterval"])],
        *product(["student", "negbinomial", "gamma"], ["dinterval"]),
    ),
)
def test_the_posterior_with_every_kind_of_censoring_and_truncation(name, form):
    truth, discrete = ROWS[name][0], FAMILIES[name].support.discrete
    y = SCIPY[name](*truth.values()).rvs(22, np.random.default_rng(1))
    y = y[(y >= 1) & (y <= 12)]
    lower, upper = np.append(y, [-np.inf, 7, 3]), np.append(y, [2, np.inf, 5])
    priors = {key: f"dlnorm({np.log(value)}, 9)" for key, value in truth.items()}
    data = {"y": jf.Censored(lower, upper)}
    draws = 3000 if form == "marginal" else 500
    fit = jf.fit("y ~ 1", data, name, priors, form, truncated=(1, 12), seed=1, draws=draws)

    def log_density(*values):
        law = SCIPY[name](*values)

        def between(low, high):
            return np.log(law.cdf(high) - law.cdf(low - discrete))

        total = sum((law.logpmf if discrete else law.logpdf)(value) for value in y)
        total += between(1, 2) + between(7, 12) + between(3, 5) - len(lower) * between(1, 12)
        pairs = zip(values, truth.values(), strict=True)
        return total + sum(stats.lognorm(1 / 3, scale=centre).logpdf(v) for v, centre in pairs)

    ranges = [(value / 7, value * 7) for value in truth.values()]
    points = 50 if len(truth) > 2 else 150
    assert_posterior(fit, list(truth), *quadrature(log_density, ranges, points))


@pytest.mark.parametrize("family", ["poisson", "negbinomial", "gamma", "student"])
@pytest.mark.parametrize("sd", [0.2, 1.5])
def test_averaging_over_groups_against_integration(family, sd):
    from jagsflow.results.distribution import Distribution

    values = {role: np.full((1, 1), float(v)) for role, v in ROWS[family][1].items()}
    centre = values.pop("eta") + 1
    mixed = Distribution.of(
        FAMILIES[family], values | {"eta": centre}, np.full((1, 1), sd**2), np.ones(1)
    )
    z = np.linspace(-8, 8, 4001)
    eta, weights = centre.item() + sd * z, stats.norm.pdf(z) / stats.norm.pdf(z).sum()
    law = {
        "poisson": lambda: stats.poisson(np.exp(eta)),
        "negbinomial": lambda: SCIPY[family](np.exp(eta), 4),
        "gamma": lambda: SCIPY[family](4, 4 / np.exp(eta)),
        "student": lambda: stats.t(5, eta, 1.5),
    }[family]()
    support = FAMILIES[family].support
    for share in 0.5, 0.95:
        found = support.from_working(mixed.quantile(share)).item()
        # Quadrature is stated to cost under 0.2 points of probability.
        assert law.cdf(found - support.discrete) @ weights - 0.002 < share
        assert law.cdf(found) @ weights + 0.002 > share
        above = mixed.probability(support.to_working(found), above=True)
        assert above == pytest.approx(law.sf(found) @ weights, abs=0.002)


@pytest.mark.parametrize(("t", "nu"), [(1e23, 20), (1e9, 60), (60, 2000), (30, 5)])
def test_students_tails_do_not_underflow(t, nu):
    def relative(ratio):
        return np.exp(stats.t.logpdf(t * ratio, nu) - stats.t.logpdf(t, nu))

    right = stats.t.logpdf(t, nu) + np.log(t * integrate.quad(relative, 1, 50, points=[1.01, 2])[0])
    family, p = (
        FAMILIES["student"],
        {"eta": np.zeros(1), "spread": np.ones(1), "nu": np.array([nu])},
    )
    assert family.logsf(np.array([t]), p) == pytest.approx(right, abs=1e-3)
    assert family.logcdf(np.array([-t]), p) == pytest.approx(right, abs=1e-3)
