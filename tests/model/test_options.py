"""Spreads, zeros, weights, delayed entry and correlated effects, on simulated data."""

import numpy as np
import pandas as pd
import pytest
from marks import slow
from oracle import Z, assert_posterior, quadrature, reference
from scipy import optimize, special, stats

import jagsflow as jf

both_forms = pytest.mark.parametrize("form", ["marginal", "dinterval"])


def zones(sigmas, rows=60, seed=1):
    zone = np.arange(rows) % len(sigmas)
    y = np.random.default_rng(seed).lognormal(zone / 2, np.array(sigmas)[zone])
    return pd.DataFrame({"y": np.maximum(y, 0.6), "nd": y < 0.6, "zone": np.array([*"abc"])[zone]})


def maximum(log_likelihood, start):
    options = {"xatol": 1e-9, "fatol": 1e-12, "maxiter": 20_000, "maxfev": 20_000}
    found = optimize.minimize(
        lambda v: -log_likelihood(*v), start, method="Nelder-Mead", options=options
    )
    return found.x, -found.fun


def test_separate_spreads_are_separate_fits():
    table, formula = zones([0.4, 1.3]), "censored(y, left=nd) ~ "
    apart = [jf.mle(f"{formula} 1", rows) for _, rows in table.groupby("zone")]
    together = jf.mle(f"{formula} zone", table, spread="~ zone")
    sigmas, found = (
        [each.summary().estimate["sigma"] for each in apart],
        together.summary().estimate,
    )
    assert together.loglik == pytest.approx(sum(each.loglik for each in apart))
    assert found["beta_spread[zone[b]]"] == pytest.approx(np.log(sigmas[1] / sigmas[0]), abs=1e-5)
    assert found["sigma"] == pytest.approx(stats.gmean(sigmas), rel=1e-5)


@both_forms
@pytest.mark.parametrize("family", ["lognormal", slow("gamma"), "weibull"])
def test_the_posterior_of_a_varying_spread(family, form):
    table = zones([0.4, 1.0], 24)
    name, power = {"lognormal": ("sigma", 1), "gamma": ("shape", -2), "weibull": ("shape", -1)}[
        family
    ]
    priors = {"beta": "dnorm(0, 4)", name: "dlnorm(0, 1)", "beta_spread": "dnorm(0, 1)"}
    formula, options = "censored(y, left=nd) ~ 1", {"spread": "~ zone", "seed": 1, "draws": 3000}
    fit = jf.fit(formula, table, family, priors, form, **options)

    def log_density(eta, typical, slope):
        total = stats.norm(0, 0.5).logpdf(eta) + stats.lognorm(1).logpdf(typical) - slope**2 / 2
        for side, (_, rows) in zip([-0.5, 0.5], table.groupby("zone"), strict=True):
            value = typical * np.exp(power * slope * side)
            law = {
                "lognormal": lambda v: stats.lognorm(v, scale=np.exp(eta)),
                "gamma": lambda v: stats.gamma(v, scale=np.exp(eta) / v),
                "weibull": lambda v: stats.weibull_min(v, scale=np.exp(eta)),
            }[family](value)
            total += rows.nd.sum() * law.logcdf(0.6) + sum(map(law.logpdf, rows.y[~rows.nd]))
        return total

    expected = quadrature(log_density, [(-1, 1.5), (0.2, 15), (-1.5, 3)], 48)
    assert_posterior(fit, ["beta[Intercept]", name, "beta_spread[zone[b]]"], *expected)


@both_forms
@pytest.mark.parametrize("family", ["lognormal", "poisson"])
def test_true_zeros(family, form):
    rng, counts = np.random.default_rng(1), family == "poisson"
    y = (rng.poisson(4, 30) if counts else rng.lognormal(1, 0.6, 30)) * (rng.random(30) > 0.3)
    hidden = (y < 2) & (np.arange(30) % 2 == 0)
    data = {"y": ["<2" if below else str(value) for value, below in zip(y, hidden, strict=True)]}
    priors = (
        {"lambda": "dlnorm(1, 1)"} if counts else {"mu": "dnorm(1, 1)", "sigma": "dlnorm(0, 1)"}
    )
    fit = jf.fit("y ~ 1", data, family, priors, form, zeros=True, seed=1, draws=4000)

    def log_likelihood(*values):
        *own, share = values
        law = stats.poisson(*own) if counts else stats.lognorm(own[1], scale=np.exp(own[0]))
        total = hidden.sum() * np.log(share + (1 - share) * law.cdf(2 - counts))
        total += (y[~hidden] == 0).sum() * np.log(share + (1 - share) * law.cdf(0))
        density = law.logpmf if counts else law.logpdf
        return total + sum(np.log1p(-share) + density(v) for v in y[~hidden & (y > 0)])

    def log_density(*values):
        laws = [stats.lognorm(1, scale=np.e)] if counts else [stats.norm(1, 1), stats.lognorm(1)]
        return log_likelihood(*values) + sum(
            law.logpdf(v) for law, v in zip(laws, values, strict=False)
        )

    ranges = [*([(1.5, 8)] if counts else [(-0.5, 2.2), (0.2, 2.5)]), (0, 1)]
    assert_posterior(fit, [*priors, "zero_share"], *quadrature(log_density, ranges, 60))
    best, top = maximum(log_likelihood, [4, 0.3] if counts else [1, 0.6, 0.3])
    mle = jf.mle("y ~ 1", data, family, zeros=True)
    assert [*mle.summary().estimate, mle.loglik] == pytest.approx([*best, top], rel=1e-5)


def test_zeros_count_in_the_estimates_and_the_imputations():
    y = np.r_[stats.lognorm(0.5, scale=20).ppf((np.arange(40) + 0.5) / 40), np.zeros(60)]
    data = {"y": [*map(str, y[:-10]), *["<1"] * 10], "x": np.arange(100) % 2}
    fit = jf.fit("y ~ x", data, zeros="~ x", seed=1)
    draws = {name: each.values.reshape(-1, 2) for name, each in fit.idata.posterior.items()}
    present = special.expit(-draws["beta_zero"].sum(axis=1))
    means = present * np.exp(draws["beta"].sum(axis=1) + draws["sigma"].ravel() ** 2 / 2)
    found = fit.estimates(at={"x": 1})["estimate"].droplevel(0)
    assert (found["mean"], found["median"]) == (pytest.approx(np.median(means)), 0)
    assert (fit.impute(20).iloc[-10:] == 0).all(axis=None)


def test_a_weighted_row_is_so_many_rows():
    table = pd.DataFrame(
        {"lower": [0, 2, 4, 6, 9], "upper": [2, 4, 6, 9, None], "n": [3, 9, 0, 4, 7]}
    )
    formula, repeated = "interval(lower, upper) ~ 1", table.loc[table.index.repeat(table.n)]
    weighted = jf.fit(formula, table, "weibull", weights="n", seed=1)
    assert weighted.summary().equals(
        jf.fit(formula, repeated.drop(columns="n"), "weibull", seed=1).summary()
    )
    assert weighted.predict().index.tolist() == [0, 1, 3, 4]
    assert weighted.loo().n_data_points == 23


def test_delayed_entry_against_the_likelihood_and_kaplan_meier():
    rng = np.random.default_rng(1)
    life, entry = 10 * rng.weibull(2, 300), rng.uniform(0, 9, 300)
    life, entry = life[life > entry], entry[life > entry]
    end = np.minimum(life, entry + 6)
    data = {"entry": entry, "end": end, "dead": (life == end).astype(int)}

    def log_likelihood(shape, scale):
        law = stats.weibull_min(shape, scale=scale)
        return (np.where(life == end, law.logpdf(end), law.logsf(end)) - law.logsf(entry)).sum()

    best, top = maximum(log_likelihood, [2, 10])
    mle = jf.mle("Surv(entry, end, dead) ~ 1", data)
    assert [*mle.summary().estimate, mle.loglik] == pytest.approx([*best, top], rel=1e-5)
    events = end[(life == end) & (end <= 8)]
    survival = np.prod([1 - 1 / ((entry < t) & (end >= t)).sum() for t in events])
    free = jf.fit("Surv(entry, end, dead) ~ 1", data, seed=1).kaplan_meier(threshold=8)
    assert free.loc["exceedance", "estimate"] == pytest.approx(survival)


@pytest.mark.parametrize("form", ["marginal", slow("dinterval")])
@pytest.mark.parametrize("case", [slow("two"), "three"])
def test_correlated_effects_against_rjags(case, form):
    saved = reference("correlated")
    rjags, table = saved[case], pd.DataFrame(saved["data"])
    priors = {"beta": "dnorm(0, 0.25)", "sigma": "dlnorm(0, 1)"}
    priors |= {name: "dlnorm(-1, 2)" for name in rjags["names"] if name.startswith("sd_")}
    fit = jf.fit(f"censored(y, left=nd) ~ {rjags['side']}", table, priors=priors, form=form, seed=1)
    assert_posterior(fit, rjags["names"], rjags["mean"], rjags["sd"], rjags["mcse"])


def test_averaging_over_groups_counts_their_correlation():
    table = pd.DataFrame(reference("correlated")["data"])
    fit = jf.fit("censored(y, left=nd) ~ x + (x | g)", table, seed=1)
    d = {name: each.values for name, each in fit.idata.posterior.items()}
    variance = d["sigma"] ** 2 + d["sd_g"] ** 2 + 4 * d["sd_g_x"] ** 2
    variance += 4 * d["cor_g"] * d["sd_g"] * d["sd_g_x"]
    found = fit.estimates(at={"x": 2})["estimate"].droplevel(0)
    assert found["gsd"] == pytest.approx(np.median(np.exp(np.sqrt(variance))))
    new = (
        np.log(fit.predict({"x": [2]}, summary=False).to_numpy()[0]) - (d["beta"] @ [1, 2]).ravel()
    )
    assert (new**2 / variance.ravel()).mean() == pytest.approx(1, abs=Z * np.sqrt(2 / new.size))
    assert "cor_g" not in jf.build("censored(y, left=nd) ~ x + (x || g)", table).monitor


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"zeros": True, "family": "normal"}, "no negative values"),
        ({"zeros": True, "truncated": (1, None)}, "cannot be combined"),
        ({"spread": "~ zone", "family": "exponential"}, "no spread of its own"),
        ({"spread": "~ (1 | zone)"}, "an intercept and fixed terms"),
        ({"spread": "~ 0 + zone"}, "an intercept and fixed terms"),
        ({"spread": True}, "takes a right side"),
        ({"weights": "y"}, "not a whole number"),
        ({"weights": "zone"}, "must hold numbers"),
        ({"truncated": 3}, r"\(lower, upper\)"),
        ({"truncated": (None, 1)}, "outside its truncation limits in rows"),
        ({"family": "auto"}, "only fit and fit_each"),
        ({"family": "normal", "priors": jf.webexpo(85)}, "WebExpo's prior is for the lognormal"),
    ],
)
def test_what_makes_no_sense_is_refused_by_name(options, words):
    with pytest.raises(jf.JagsflowError, match=words):
        jf.build("censored(y, left=nd) ~ 1", zones([1, 1]), **options)
