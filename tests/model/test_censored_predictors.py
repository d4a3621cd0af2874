"""Censored predictors, on simulated data."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from marks import slow
from oracle import Z, assert_posterior, draws_of
from scipy import optimize, special, stats

import jagsflow as jf

X = "log(censored(x, left = x_nd))"
FORMULA = f"censored(y, left=y_nd) ~ {X}"
NODES, WEIGHTS = np.polynomial.legendre.leggauss(80)


def simulated(rows=40, seed=1):
    """log x follows z, so that leaving z out of its distribution would bias both slopes."""
    rng = np.random.default_rng(seed)
    z, g = rng.normal(size=rows), np.arange(rows) % 5
    x = np.exp(0.8 * z + rng.normal(size=rows))
    v = np.sqrt(x) * rng.lognormal(size=rows)
    y = x * np.exp(1 - 0.5 * z + rng.normal(0, 0.4, 5)[g] + rng.normal(0, 0.5, rows))
    table = pd.DataFrame({"z": z, "g": g, "zone": np.array([*"ab"])[np.arange(rows) % 2]})
    for name, values, limit in [("x", x, 0.8), ("v", v, 0.6), ("y", y, 1.5)]:
        table[name], table[f"{name}_nd"] = np.maximum(values, limit), values < limit
    return table


def row_likelihoods(table, response, a, b, mean, sd):
    """Of x and y. `response(eta)` is y's, and a hidden log x runs over 12 sds under its limit."""
    log_x, hidden = np.log(table["x"].to_numpy()), table["x_nd"].to_numpy()
    shape = np.broadcast(a, b, mean, sd, log_x).shape
    steps = (NODES.reshape(-1, *[1] * len(shape)) - 1) * 6 * sd

    def joint(w):
        return stats.norm.pdf(w, mean, sd) * response(a + b * w)

    integral = np.tensordot(WEIGHTS, joint(log_x + steps), 1) * 6 * sd
    return np.where(hidden, integral, joint(log_x))


def lognormal(table, sigma):
    y, hidden = table["y"].to_numpy(), table["y_nd"].to_numpy()

    def likelihood(eta):
        t = (np.log(y) - eta) / sigma
        return np.where(hidden, special.ndtr(t), stats.norm.pdf(t) / (sigma * y))

    return likelihood


@pytest.mark.parametrize("family", ["lognormal", "weibull"])
def test_mle_matches_an_optimiser(family):
    table = simulated(60)
    z, y = table["z"].to_numpy(), table["y"].to_numpy()

    def cost(p):
        def weibull(eta):
            law = stats.weibull_min(np.exp(p[3]), scale=np.exp(eta))
            return np.where(table["y_nd"], law.cdf(y), law.pdf(y))

        response = weibull if family == "weibull" else lognormal(table, np.exp(p[3]))
        mean = p[4] + p[5] * (z - z.mean())
        terms = row_likelihoods(table, response, p[0] + p[2] * z, p[1], mean, np.exp(p[6]))
        return -np.log(terms).sum()

    with np.errstate(all="ignore"):
        best = optimize.minimize(cost, [1, 1, -0.5, 0, 0, 0.8, 0], method="BFGS")
    found = jf.mle(f"{FORMULA} + z", table, family)
    expected = np.where([0, 0, 0, 1, 0, 0, 1], np.exp(best.x), best.x)
    assert found.summary()["estimate"].to_numpy() == pytest.approx(expected, abs=2e-4)
    assert found.loglik == pytest.approx(-best.fun, abs=1e-4)


def test_the_posterior_and_the_pointwise_likelihood_match_importance_sampling():
    table = simulated(30)
    names = ["beta[Intercept]", f"beta[{X}]", "sigma", "mu_x", "sigma_x"]
    on_logs = np.array([False, False, True, False, True])
    priors = {n: f"d{'l' if log else ''}norm(0, 1)" for n, log in zip(names, on_logs, strict=True)}
    fits = [
        jf.fit(FORMULA, table, priors=priors, form=form, seed=1, draws=draws)
        for form, draws in [("marginal", 1500), ("dinterval", 8000)]
    ]

    def likelihoods(values):
        a, b, sigma, mean, sd = values[..., None]
        return row_likelihoods(table, lognormal(table, sigma), a, b, mean, sd)

    draws = np.array([draws_of(fits[0], name).ravel() for name in names])
    linked = np.where(on_logs[:, None], np.log(abs(draws)), draws)
    proposal = stats.multivariate_t(linked.mean(axis=1), np.cov(linked), df=6, seed=1)
    points = proposal.rvs(3000)
    values = np.where(on_logs, np.exp(points), points).T
    logs = np.log(likelihoods(values)).sum(axis=1) - (points**2).sum(axis=1) / 2
    weights = special.softmax(logs - proposal.logpdf(points))
    means = values @ weights
    sds = np.sqrt((values - means[:, None]) ** 2 @ weights)
    for fit in fits:
        assert_posterior(fit, names, means, sds, sds * np.sqrt(weights @ weights))

    # LOO scores the response alone, given the predictor's bounds.
    law, log_x = stats.norm(*draws[3:, :20, None]), np.log(table["x"].to_numpy())
    alone = np.where(table["x_nd"], law.cdf(log_x), law.pdf(log_x))
    found = fits[0].idata["log_likelihood"]["reported"].values[0, :20]
    assert found == pytest.approx(np.log(likelihoods(draws[:, :20]) / alone), abs=2e-3)


COUNTS = "censored(count, left=y_nd)"
BINNED = "censored(y, left=y_nd) ~ log(interval(low, high)) + z"


@pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (f"{FORMULA} * zone + log(censored(v, left=v_nd))", {"spread": "~ zone"}),
        (f"{FORMULA} + (1 | g)", {"family": "weibull"}),
        slow(f"{FORMULA} + z + (z | g)", {"priors": {"sd_g_z": "dlnorm(-1, 4)"}}),
        slow(FORMULA, {"family": "gamma", "zeros": True}),
        slow(FORMULA, {"family": "loglogistic", "truncated": (None, 40), "weights": "n"}),
        slow(f"{COUNTS} ~ {X}", {"family": "negbinomial", "priors": {"size": "dlnorm(2, 1)"}}),
        slow("z ~ censored(x, left=x_nd)", {"family": "student"}),
        (BINNED, {}),
    ],
)
def test_both_forms_agree(formula, options):
    table = simulated(30).assign(n=[1, 2, 1] * 10, count=lambda t: np.ceil(t["y"]))
    table["low"] = np.where(table["x_nd"], 0, np.minimum(np.floor(table["x"] / 0.8), 4) * 0.8)
    table["high"] = np.where(table["low"] > 3, np.nan, table["low"] + 0.8)
    fast, plain = (
        jf.fit(formula, table, form=form, seed=1, chains=2, draws=draws, **options)
        for form, draws in [("marginal", 1000), ("dinterval", 4000)]
    )
    for name, variable in fast.run.posterior.items():
        # Of ranks, since an sd's posterior has a heavy tail.
        both = [variable.values, plain.run.posterior[name].values]
        below = [np.moveaxis(each < np.median(both[0], (0, 1)), (0, 1), (-2, -1)) for each in both]
        error = np.hypot(*(array_stats.mcse(each * 1.0) for each in below))
        assert (abs(below[0].mean((-1, -2)) - below[1].mean((-1, -2))) < Z * error).all(), name


def test_the_slope_is_unbiased_beside_a_correlated_predictor():
    rng = np.random.default_rng(2)
    z = rng.normal(size=3000)
    x = np.exp(z + rng.normal(0, 0.6, 3000))
    y = np.exp(np.log(x) - 0.5 * z + rng.normal(0, 0.5, 3000))
    table = pd.DataFrame({"y": y, "z": z, "x": np.maximum(x, 1.5), "x_nd": x < 1.5})
    for term, scale in [(X, 1), ("log10(censored(x, left = x_nd))", np.log(10))]:
        found = jf.mle(f"y ~ {term} + z", table).summary().iloc[1:3]
        assert (abs(found["estimate"] - [scale, -0.5]) < Z * found["se"]).all()


@pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
def test_the_slope_is_unbiased_when_the_predictor_differs_between_groups():
    rng, g = np.random.default_rng(1), np.arange(400) % 40
    w = rng.normal(0, 1, 40)[g] + rng.normal(0, 0.3, 400)
    y = np.exp(w + rng.normal(0, 0.2, 40)[g] + rng.normal(0, 0.4, 400))
    table = pd.DataFrame({"y": y, "g": g, "x": np.exp(np.maximum(w, 0)), "x_nd": w < 0})
    fit = jf.fit(f"y ~ {X} + (1 | g)", table, seed=1, chains=2, draws=300)
    found = fit.summary().loc[[f"beta[{X}]", "sd_g", "sd_x_by_g", "sigma_x"]]
    assert (abs(found["mean"] - [1, 0.2, 1, 0.3]) < 3 * found["sd"]).all()
    # A low group's non-detects lie far under the limit, and an unseen group's might not.
    low, new = fit.predict({"x": "<1", "g": [g[w.argmin()], 99]})["upper"]
    assert low < new / 3
    assert fit.estimates().loc[("overall", "median"), "estimate"] == pytest.approx(
        np.median(y), rel=0.2
    )
    assert np.isfinite(fit.loo().elpd)


@pytest.mark.parametrize("law", ["normal", "lognormal"])
def test_a_predictor_as_it_is_gets_the_distribution_that_fits(law):
    rng = np.random.default_rng(1)
    x = rng.normal(10, 3, 1500).clip(0.1) if law == "normal" else rng.lognormal(1, 1, 1500)
    limit = round(np.median(x), 1)
    cells = [f"<{limit}" if value < limit else f"{value:.6f}" for value in x]
    found = jf.mle("y ~ x", {"x": cells, "y": rng.normal(0.3 * x)}, "normal")
    assert f"x is modelled as {law}." in repr(found)
    slope = found.summary().loc["beta[x]"]
    assert abs(slope["estimate"] - 0.3) < Z * slope["se"]


@pytest.fixture(scope="module")
def fit():
    return jf.fit(FORMULA, simulated(), seed=1, draws=1000)


def test_results_average_over_the_hidden_values(fit):
    names, table = list(fit.summary().index), simulated()
    a, b, sigma, mean, sd = (draws_of(fit, name).ravel() for name in names)
    top = (np.log(0.8) - mean) / sd
    hidden = np.exp(b * mean + (b * sd) ** 2 / 2) * special.ndtr(top - b * sd) / special.ndtr(top)
    rows = np.where(table["x_nd"].to_numpy()[:, None], hidden, table[["x"]].to_numpy() ** b)
    for at, own in [(None, rows.mean(axis=0)), ({"x": "<0.8"}, hidden), ({"x": 2}, 2**b)]:
        found = fit.estimates(at=at).iloc[0][["estimate", "lower", "upper"]].to_numpy(float)
        expected = np.quantile(own * np.exp(a + sigma**2 / 2), [0.5, 0.025, 0.975])
        assert found == pytest.approx(expected, rel=0.02)

    rng = np.random.default_rng(1)
    w = stats.truncnorm.rvs(-np.inf, top, mean, sd, (50, len(a)), random_state=rng)
    values = np.exp(rng.normal(a + b * w, sigma))
    for data in (None, table, {"x": ["<0.8"] * 40}):
        row = fit.predict(data)[table["x_nd"]].iloc[0]
        shares = [(values < row["lower"]).mean(), (values > row["upper"]).mean()]
        assert shares == pytest.approx([0.025] * 2, abs=Z * np.sqrt(0.025 / len(a)))
    filled = fit.impute(50)[table["y_nd"]]
    assert ((filled > 0) & (filled <= 1.5)).all(axis=None)
    # A hidden y is lower where x is hidden too.
    assert np.log(filled).mean(axis=1).groupby(table["x_nd"]).mean().is_monotonic_decreasing


def test_saving_extending_and_the_report(fit, tmp_path):
    page = fit.report(tmp_path / "out")
    loaded = jf.load(tmp_path / "out" / "fit.nc")
    assert "log(censored(x, left = x_nd)) is modelled as normal" in page.read_text()
    pd.testing.assert_frame_equal(loaded.estimates(), fit.estimates())
    pd.testing.assert_frame_equal(loaded.predict({"x": ["<1"]}), fit.predict({"x": ["<1"]}))
    assert loaded.extend(50).run.length == fit.run.length + 50


def test_unequal_spreads_are_found_and_saved(tmp_path):
    table = simulated(80)
    noise = np.random.default_rng(1).normal(0, np.where(table["zone"] == "a", 0.1, 2))
    fit = jf.fit(f"v ~ {X}:zone", table.assign(v=np.exp(noise)).drop(columns="v_nd"), seed=1)
    assert "beta_spread[zone[b]]" in fit.summary().index
    assert jf.load(fit.save(tmp_path / "fit.nc")).estimates().equals(fit.estimates())


def test_a_batch_reads_each_group_on_its_own():
    table = simulated(90).assign(site=np.arange(90) // 30).astype({"x": object})
    table["x"] = np.where(table["x_nd"] & (table["site"] != 1), "<0.8", table["x"].astype(str))
    table.loc[89, "x"] = "broken"
    formula = "censored(y, left=y_nd) ~ log(x)"
    with pytest.warns(jf.JagsflowWarning):
        fits = jf.fit_each(formula, table.drop(columns="x_nd"), "site", seed=1, cores=1)
    assert "sigma_x" in fits[0].summary().index
    assert "sigma_x" not in fits[1].summary().index
    assert "broken" in repr(fits)
    with pytest.raises(jf.DataError, match="censored in the new data but in no fitted row"):
        fits[1].predict({"x": ["<1", "2"]})


def test_new_values_must_be_in_the_fitted_unit():
    table = simulated()
    cells = np.where(table["x_nd"], "<0.8", table["x"].astype(str)).astype(object) + " ug/L"
    fit = jf.fit("z ~ log(x)", {"z": table["z"], "x": cells}, "normal", seed=1)
    assert fit.predict({"x": ["2 ug/L"]}).equals(fit.predict({"x": [2]}))
    with pytest.raises(jf.DataError, match="fitted in ug/L, not mg/L"):
        fit.predict({"x": ["2 mg/L"]})


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with rjags")
@pytest.mark.parametrize("form", [slow("marginal"), "dinterval"])
def test_the_program_runs_in_rjags(form, tmp_path):
    formula = f"{FORMULA} + log(censored(v, left=v_nd)) + z + (1 | g)"
    jf.build(formula, simulated(20), form=form).write(tmp_path, chains=1, seed=1)
    done = subprocess.run(["Rscript", "run.R"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "sigma_v" in done.stdout


@pytest.mark.parametrize(
    ("right_side", "options", "message"),
    [
        (f"{X} + I(x^2)", {}, "x is a censored predictor, so I\\(x\\^2\\) cannot be used"),
        (f"{X} + sqrt(x)", {}, "one form only"),
        ("poly(censored(x, left=x_nd), 2)", {}, "cannot be used"),
        (f"{X}:log(censored(v, left=v_nd))", {}, "multiplied by v"),
        (f"{X} + ({X} | g)", {}, "cannot be in a"),
        (f"offset({X})", {}, "cannot be used"),
        (X, {"spread": "~ x"}, "cannot predict the spread"),
        (f"{X} + censored(x, right=x_nd)", {}, "written as both"),
        ("censored(y, left=y_nd)", {}, "both sides"),
        (f"{X} + band", {}, "Every x with band = low .* is below its limit"),
        ("censored(g, left=g == 0) + (1 | site)", {}, "same in all rows of each site"),
        ("censored(z, left=always)", {}, "too few distinct measured values"),
        ("log(censored(z, left=x_nd))", {}, "infinite or undefined"),
        (X, {"priors": {"sigma_z": "dunif(0, 1)"}}, "no parameter 'sigma_z'"),
    ],
)
def test_refusals(right_side, options, message):
    table = simulated().assign(always=True, site=lambda t: t["g"])
    table["band"] = np.where(table["x_nd"] & (table["z"] < 0), "low", "rest")
    with pytest.raises(jf.JagsflowError, match=message):
        jf.fit(f"censored(y, left=y_nd) ~ {right_side}", table, **options)


def test_in_a_few_new_rows_the_responses_flag_does_not_pass_for_the_predictors():
    table = simulated()[["y", "y_nd", "x", "x_nd"]].rename(columns={"y_nd": "nd"})
    fit = jf.fit(f"censored(y, left=nd) ~ {X}", table, seed=1)
    new = pd.DataFrame({"x": [2.3, 2.4, 0.8], "x_nd": [False, False, True]})
    pd.testing.assert_frame_equal(fit.predict(new.assign(y=1.5, nd=True)), fit.predict(new))
