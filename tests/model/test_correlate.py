"""Correlations of censored variables, on simulated data."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from oracle import Z, assert_posterior, draws_of, prior_law
from scipy import special, stats

import jagsflow as jf
from jagsflow.cli import main

A, B, C = (f"censored({name}, left={name}_nd)" for name in "abc")
CORRELATIONS = np.array([[1, 0.8, -0.4], [0.8, 1, -0.1], [-0.4, -0.1, 1]])
NODES, WEIGHTS = np.polynomial.legendre.leggauss(40)


def simulated(rows, seed=1):
    values = np.exp(np.random.default_rng(seed).multivariate_normal([0, 1, 2], CORRELATIONS, rows))
    table = pd.DataFrame(np.maximum(values, limits := [0.8, 2, 6]), columns=[*"abc"])
    return table.join(pd.DataFrame(values < limits, columns=["a_nd", "b_nd", "c_nd"]))


def log_likelihoods(table, mu_a, sigma_a, mu_b, sigma_b, cor):
    """Of the logs of a and b, as a's density times b's given a, integrated over a hidden a."""
    a, b = np.log(table[["a", "b"]].to_numpy().T)
    sd = sigma_b * np.sqrt(1 - cor**2)

    def joint(a):
        t = (b - mu_b - cor * sigma_b * (a - mu_a) / sigma_a) / sd
        return stats.norm.pdf(a, mu_a, sigma_a) * np.where(
            table["b_nd"], special.ndtr(t), stats.norm.pdf(t) / sd
        )

    steps = (NODES[:, None, None] - 1) * 4 * sigma_a
    integral = np.tensordot(WEIGHTS, joint(a + steps), 1) * 4 * sigma_a
    return np.log(np.where(table["a_nd"], integral, joint(a)))


def test_the_posterior_matches_importance_sampling_in_both_forms():
    table = simulated(30)
    fits = [
        jf.correlate([A, B], table, form=form, seed=1, draws=draws)
        for form, draws in [("marginal", 1500), ("dinterval", 10_000)]
    ]
    names = list(fits[0].summary().index)
    assert names == ["mu_a", "sigma_a", "mu_b", "sigma_b", "cor[a, b]"]
    draws = np.array([draws_of(fits[0], name).ravel() for name in names])
    linked = [draws[0], np.log(draws[1]), draws[2], np.log(draws[3]), np.arctanh(draws[4])]
    proposal = stats.multivariate_t(np.mean(linked, axis=1), np.cov(linked), df=6, seed=1)
    points = proposal.rvs(3000).T
    values = np.array(
        [points[0], np.exp(points[1]), points[2], np.exp(points[3]), np.tanh(points[4])]
    )
    priors = fits[0].program.source.correlation.priors
    logs = sum(prior_law(priors[n]).logpdf(v) for n, v in zip(names[:4], values, strict=False))
    logs += points[1] + points[3] + np.log1p(-(values[4] ** 2)) / 2  # the arcsine, on atanh
    logs += log_likelihoods(table, *values[..., None]).sum(axis=1)
    weights = special.softmax(logs - proposal.logpdf(points.T))
    means = values @ weights
    sds = np.sqrt((values - means[:, None]) ** 2 @ weights)
    for fit in fits:
        assert_posterior(fit, names, means, sds, sds * np.sqrt(weights @ weights))

    jacobian = -(np.log(table["a"]) * ~table["a_nd"] + np.log(table["b"]) * ~table["b_nd"])
    expected = log_likelihoods(table, *draws[:, :20, None]) + jacobian.to_numpy()
    found = fits[0].to_arviz()["log_likelihood"]["reported"].values[0, :20]
    assert found == pytest.approx(expected, abs=0.01)


def test_mle_is_the_regression_in_other_terms():
    table = simulated(50)
    found = jf.mle([A, B], table).summary()["estimate"]
    slope, sigma, _, sigma_b = jf.mle(f"{A} ~ log({B})", table).summary()["estimate"].iloc[1:]
    expected = slope * sigma_b / np.hypot(slope * sigma_b, sigma)
    assert found["cor[a, b]"] == pytest.approx(expected, abs=1e-5)


def test_with_nothing_censored_mle_is_pearson():
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(30, 3)).cumsum(1), columns=[*"abc"])
    found = jf.mle([*"abc"], table, "normal").summary()["estimate"].filter(like="cor")
    assert found.to_numpy() == pytest.approx(table.corr().to_numpy()[np.triu_indices(3, 1)], 1e-5)
    assert jf.correlate([*"ab"], table, "normal", seed=1).converged


def test_three_variables_recover_the_truth_in_any_order():
    table = simulated(40)
    one, other = (jf.correlate(v, table, seed=1).summary() for v in ([A, B, C], [C, B, A]))
    for pair in ["a, b", "a, c", "b, c"]:
        rows = one.loc[f"cor[{pair}]"], other.loc[f"cor[{pair[-1]}, {pair[0]}]"]
        gap = rows[0]["mean"] - rows[1]["mean"]
        assert abs(gap) < Z * np.hypot(rows[0]["mcse_mean"], rows[1]["mcse_mean"])
    found = jf.mle([A, B, C], simulated(400)).summary().filter(like="cor", axis=0)
    assert (abs(found["estimate"] - CORRELATIONS[np.triu_indices(3, 1)]) < Z * found["se"]).all()


def test_results_saving_and_the_command(tmp_path):
    table = simulated(60)
    table.loc[3, ["a", "a_nd"]] = np.nan, False
    table.to_csv(tmp_path / "data.csv", index=False)
    arguments = [str(tmp_path / "data.csv"), A, B, "--seed", "1", "--out", str(tmp_path / "out")]
    done = CliRunner().invoke(main, ["correlate", *arguments, "--json"])
    assert done.exit_code == 0, done.output
    fit, loaded = jf.correlate([A, B], table, seed=1), jf.load(tmp_path / "out" / "fit.nc")
    cor = json.loads(done.stdout)["summary"]["cor[a, b]"]["mean"]
    assert cor == pytest.approx(fit.summary().loc["cor[a, b]", "mean"])
    assert "Correlation of a, b (lognormal)" in (tmp_path / "out" / "report.html").read_text()
    assert "1 row dropped for a missing variable" in repr(loaded)
    assert loaded.extend(10).run.length == fit.run.length + 10
    assert loaded.loo().n_data_points == 59

    median = loaded.estimates().loc[("b", "median"), "estimate"]
    assert median == pytest.approx(np.exp(fit.summary().loc["mu_b", "q50"]))
    filled = loaded.impute(200).set_axis(table.index)
    assert filled.loc[3].isna().all()
    assert (filled["a"][table["a_nd"]] <= 0.8).all(axis=None)
    each = np.log(filled["a"]).corrwith(np.log(filled["b"]))
    assert abs(each.mean() - cor) < fit.summary().loc["cor[a, b]", "sd"]
    with pytest.raises(jf.ModelError, match="needs a response"):
        fit.predict()


@pytest.mark.parametrize(
    ("variables", "options", "message"),
    [
        (A, {}, "two or more"),
        ([A, A], {}, "each variable once"),
        ([A, B], {"family": "gamma"}, "joint normal or lognormal"),
        ([A, "censored(b, left=always)"], {}, "too few distinct measured values"),
        ([A, "censored(twice, left=a_nd)"], {}, "follows exactly"),
        ([A, B, C], {"priors": {"cor": "dunif(0, 1)"}}, "constrain each other"),
    ],
)
def test_refusals(variables, options, message):
    table = simulated(30).assign(always=True, twice=lambda t: 2 * t["a"])
    with pytest.raises(jf.JagsflowError, match=message):
        jf.correlate(variables, table, **options)
