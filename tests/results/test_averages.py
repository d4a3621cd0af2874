"""Two populations, and averages of models. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from marks import slow
from oracle import Z, prior_law
from scipy import special, stats

import jagsflow as jf
from jagsflow.fitting import converged_again
from jagsflow.results.averaging import averaged, weigh_families
from jagsflow.sampling.settings import Settings

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
DOUBTFUL = np.append(stats.lognorm(0.5).ppf((np.arange(29) + 0.5) / 29), 11)
LIMIT = 0.8
FAMILIES = "lognormal", "gamma", "weibull", "loglogistic", "exponential"


def scores(n):
    return special.ndtri((np.arange(n) + 0.5) / n)


@pytest.fixture(scope="module")
def doubtful():
    return jf.fit("y ~ 1", {"y": jf.Censored.below(DOUBTFUL, LIMIT)}, seed=1, draws=1000)


@pytest.fixture(scope="module")
def families():
    x = np.random.default_rng(1).permutation(scores(30))
    y = stats.gamma(0.8).ppf(special.ndtr(scores(30))) * np.exp(x / 2)
    data = {"y": jf.Censored.below(y, 0.15), "x": x}
    fits = {name: jf.fit("y ~ x", data, name, seed=2, draws=1000) for name in FAMILIES}
    return jf.fit("y ~ x", data, "auto", seed=1, draws=1000), fits


@pytest.fixture(scope="module")
def reference(doubtful):
    """Weighted draws of the documented model, by importance sampling from its priors."""
    rng, size, priors = np.random.default_rng(1), 300_000, doubtful.program.spec.priors
    near = stats.norm([0, -0.5], [0.25, 0.4])
    mu, log_sigma = (point := near.rvs((size, 2), rng)).T
    logs = prior_law(priors["mu"]).logpdf(mu) - near.logpdf(point).sum(axis=1) + log_sigma
    logs += prior_law(priors["sigma"]).logpdf(sigma := np.exp(log_sigma))
    half = stats.t(4, scale=200**-0.5)
    is_two = np.arange(size) % 10 > 0
    share = half.ppf(rng.uniform(0.5, half.cdf(1), size)) * is_two
    gap, ratio = np.exp(rng.normal([[1.6], [0.3]], 5**-0.5, (2, size)))
    laws = stats.norm(mu, sigma), stats.norm(mu + gap * sigma, ratio * sigma)

    def mixed(name, y):
        main, high = (getattr(law, name)(np.log(y)) for law in laws)
        return (1 - share) * main + share * high

    with np.errstate(divide="ignore"):
        terms = [np.log(mixed("pdf", y) / y) for y in DOUBTFUL[DOUBTFUL >= LIMIT]]
        terms = np.array([np.log(mixed("cdf", LIMIT))] * (DOUBTFUL < LIMIT).sum() + terms)
    weights = special.softmax(logs + terms.sum(axis=0) + np.log(0.2 / 9) * is_two)
    assert 1 / (weights @ weights) > 5000
    means = [np.exp(law.mean() + law.var() / 2) for law in laws]
    return weights, is_two, mixed, (1 - share) * means[0] + share * means[1], terms


def close(found, exact, draws=2000):
    """A probability, with the errors of so many draws and of the models' shares."""
    return found == pytest.approx(exact, abs=Z * np.sqrt(exact * (1 - exact) / draws))


def test_one_population_and_two_are_weighed_by_their_evidence(doubtful, reference):
    weights, is_two, *_ = reference
    assert 0.2 < weights @ is_two < 0.8
    picked = doubtful.idata.sample_stats["model"] == "lognormal with two populations"
    assert close(float(picked.mean()), weights @ is_two)
    assert ((doubtful.idata.posterior["high_share"] > 0) == picked).all()
    assert "there is a second population" in doubtful.cautions[0]


def test_every_figure_is_that_of_the_average(doubtful, reference):
    weights, _, mixed, means, terms = reference
    table = doubtful.estimates(threshold=5)
    for column, share in {"lcl": 0.05, "estimate": 0.5, "ucl": 0.95}.items():
        assert close(weights @ (means < table.loc["mean", column]), share)
        assert close(weights @ (mixed("cdf", table.loc["p95", column]) > 0.95), share)
        assert close(weights @ (mixed("sf", 5) < table.loc["exceedance", column]), share)
    assert doubtful.exposure(5).loc["category 4", "estimate"] == pytest.approx(
        table.loc["p95", "prob_above"]
    )
    assert close(weights @ mixed("cdf", doubtful.prediction_limit(5)) ** 5, 0.95)
    predicted = doubtful.predict(level=0.99).iloc[0]
    assert close(weights @ mixed("cdf", predicted["upper"]), 0.995)
    assert close(weights @ (mixed("cdf", predicted["median"]) > 0.5), 0.5)
    assert close((doubtful.predict(summary=False) > 5).mean(axis=None), weights @ mixed("sf", 5))
    below = weights @ (mixed("cdf", 0.5) / mixed("cdf", LIMIT))
    assert close((doubtful.impute(2000).iloc[0] < 0.5).mean(), below)
    # A middling row, whose score has a simulation error of about 0.005.
    exact = -np.log(weights @ np.exp(-terms[15]).clip(max=1e300))
    assert doubtful.loo().elpd_i[15] == pytest.approx(exact, abs=Z * 0.005)


def test_an_average_is_saved_and_extended_whole(doubtful, tmp_path):
    loaded = jf.load(doubtful.save(tmp_path / "fit.nc"))
    assert loaded.estimates().equals(doubtful.estimates()) and repr(loaded) == repr(doubtful)
    assert loaded.idata.log_likelihood.equals(doubtful.idata.log_likelihood)
    longer = loaded.extend(50).idata.posterior["mu"]
    assert longer.shape == (4, 1050) and (longer[:, :1000] == doubtful.idata.posterior["mu"]).all()
    doubtful.report(tmp_path / "report.html", 5)
    assert "second population" in (tmp_path / "report.html").read_text()


def test_families_are_averaged_in_every_figure(families):
    fit, each = families
    shares = fit.comparison.frame()["weight"]
    assert shares.max() < 0.7 and "every figure is the average of" in repr(fit)
    at, slope = {"x": [1]}, np.log(fit.effects().loc["x", "upper"])
    ucl, upper = fit.estimates(at=at)["ucl"].iloc[0], fit.predict(at)["upper"][0]
    checks = [
        (lambda f: (f.idata.posterior["beta"].sel(term="x") > slope).mean().item(), 0.025),
        (lambda f: f.estimates(ucl, at)["prob_above"].iloc[0], 0.05),
        (lambda f: (f.predict(at, summary=False) > upper).mean(axis=None), 0.025),
    ]
    for chance, expected in checks:
        assert close(sum(w * chance(each[name]) for name, w in shares.items()), expected, 1500)
        assert close(chance(fit), expected, 1500)
    hidden = {name: (f.impute(2000).iloc[0] < 0.05).mean() for name, f in each.items()}
    assert close((fit.impute(2000).iloc[0] < 0.05).mean(), shares @ pd.Series(hidden), 1000)
    assert abs(hidden[shares.idxmax()] - shares @ pd.Series(hidden)) > 0.01
    others = [name for name in fit.summary().index if name.endswith("_shape")]
    assert others and fit.plot("trend") and fit.plot("qq")


def test_a_slight_model_does_not_excuse_values_too_large_for_the_rest():
    data = {"y": np.append(np.exp(scores(40) / 2), 60)}
    fits = [jf.fit("y ~ 1", data, components=k, seed=1, draws=200) for k in (1, 2)]
    for share, is_told in {0.006: True, 0.4: False}.items():
        cautions = averaged(fits, [1 - share, share]).cautions
        assert any("largest values are too large" in each for each in cautions) == is_told


def test_a_family_is_passed_over_for_an_infinite_mean_in_its_lighter_model():
    data = {"y": np.exp(1.6 * scores(30))}
    names = "lognormal", "loglogistic"
    light, heavy = (jf.fit("y ~ 1", data, name, seed=1, draws=1000) for name in names)
    assert (heavy.run.posterior["shape"].pooled <= 1).mean() > 0.1
    both = averaged([light, heavy], [0.6, 0.4])
    assert weigh_families({"lognormal": light, "loglogistic": both}, [])[0]["loglogistic"] == 0


def test_the_share_below_zero_is_that_of_the_average():
    narrow, wide = (
        jf.fit("y ~ 1", {"y": 3 + scores(30)}, "normal", {"sigma": prior}, seed=1, draws=200)
        for prior in ["dunif(2.9, 3)", "dunif(5, 5.1)"]
    )
    both = averaged([narrow, wide], [0.55, 0.45])
    mu, sigma = (both.run.posterior[name] for name in ("mu", "sigma"))
    expected = 100 * np.median(special.ndtr(-mu.pooled / sigma.pooled))
    (told,) = (each for each in both.cautions if each.kind == "below zero")
    assert int(told.split("%")[0].split()[-1]) == pytest.approx(expected, abs=2)


def test_a_second_population_is_described_from_every_model_that_has_one():
    fits = [
        jf.fit("y ~ 1", {"y": DOUBTFUL}, priors={"high_share": p}, components=2, seed=1, draws=200)
        for p in ["dunif(0.099, 0.101)", "dunif(0.199, 0.201)"]
    ]
    assert "about 14% of the values" in " ".join(
        averaged(fits, [0.6, 0.4]).estimates().attrs["notes"]
    )


def test_a_run_too_short_for_a_bridge_is_weighed_all_the_same():
    fit = jf.fit("y ~ 1", {"y": jf.Censored.below(DOUBTFUL, LIMIT)}, seed=1, draws=1, chains=1)
    assert len(fit.models) == 2 and not fit.converged


def test_limits_are_made_steady_once_a_second_population_is_dropped(monkeypatch):
    monkeypatch.setattr("jagsflow.fitting.bridged_odds", lambda *fits: -8)
    data = {"y": DOUBTFUL**2, "x": np.arange(30) % 3}
    dropped, plain = (jf.fit("y ~ x", data, components=k, seed=1) for k in ("auto", 1))
    assert not dropped.models and "high_share" not in dropped.run.posterior
    assert dropped.run.length > plain.run.length / 2 > 400  # at which both have converged


def test_a_value_over_the_range_is_no_better_than_that_value_measured():
    low = [f"{value:.3f}" for value in np.exp(scores(40) / 2)]
    measured, over = (jf.fit("y ~ 1", {"y": [*low, top]}, seed=1) for top in ["300", ">300"])
    chances = [fit.verdicts(3).loc["mean", "prob_above"] for fit in (measured, over)]
    assert 0.05 < chances[0] < chances[1]
    told = [any("no measured value" in each for each in fit.cautions) for fit in (measured, over)]
    assert told == [False, True]


@pytest.mark.parametrize("family", ["lognormal", "gamma"])
def test_rounded_values_are_no_population_and_hide_none(family):
    y = np.ceil(np.exp(0.6 * scores(200) + 0.5))  # a fifth are 1
    fit = jf.fit("y ~ 1", {"y": np.append(y, [90, 130, 200])}, family, seed=1, draws=200)
    assert fit.summary().loc["high_share", "q97.5"] < 0.1


@pytest.mark.parametrize("family", ["lognormal", slow("normal"), slow("gamma")])
def test_hot_spots_are_found_beside_predictors_groups_and_weights(family):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"x": rng.normal(size=90), "g": np.arange(90) % 6, "n": 1})
    table.loc[1::5, "n"] = 2
    y = table.x / 2 + rng.normal(0, 0.3, 6)[table.g] + rng.normal(0, 0.3, 90)
    y += 3 * (np.arange(90) % 10 == 0)
    y = y.to_numpy() + 9 if family == "normal" else np.exp(y.to_numpy())
    data = {**table, "y": jf.Censored.below(y, np.quantile(y, 0.2))}
    fit = jf.fit("y ~ x + (1 | g)", data, family, weights="n", seed=1, draws=150)
    truth = {"high_share": 9 / 108, "high_ratio": 3 if family == "normal" else np.exp(3)}
    for name, value in (truth | {"beta[x]": 0.5}).items():
        assert abs(fit.summary().loc[name, "mean"] - value) < Z * fit.summary().loc[name, "sd"]


def test_the_forms_and_the_mle_agree_on_two_populations():
    y = np.exp(np.append(scores(60), 6 + scores(20) / 2))
    data, names = {"y": jf.Censored.below(y, 0.5)}, ["mu", "high_share", "high_ratio"]
    fast, plain = (
        jf.fit("y ~ 1", data, form=form, components=2, seed=1, draws=1000)
        for form in ("marginal", "dinterval")
    )
    one, other = (fit.summary().loc[names] for fit in (fast, plain))
    gaps = abs(one["mean"] - other["mean"])
    assert (gaps < Z * np.hypot(one["mcse_mean"], other["mcse_mean"])).all()
    found = jf.mle("y ~ 1", data, components=2).summary()["estimate"]
    assert found["high_share"] == pytest.approx(0.25, abs=1e-4)  # no value is in doubt
    assert found["high_ratio"] * np.exp(found["mu"]) == pytest.approx(np.exp(6), rel=1e-3)
    assert not [each for each in fast.cautions if each.kind == "upper tail"]
    assert "high_share" in jf.build("y ~ 1", data).monitor


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ 1", {"components": 1}),
        ("y ~ 1", {"priors": {"mu": "dnorm(0, 0.01)"}}),
        ("round_y ~ 1", {"family": "poisson"}),
    ],
)
def test_one_population_is_kept_where_it_was_chosen_and_is_cautioned(formula, options):
    y = np.append(np.exp(scores(40) / 2), 60)
    fit = jf.fit(formula, {"y": y, "round_y": y.round()}, seed=1, **options)
    assert "high_share" not in fit.summary().index
    assert any("largest values are too large" in each for each in fit.cautions)
    assert fit.verdicts(30).loc["mean", "doubted"]


def test_times_and_sound_data_keep_one_population():
    rng, y = np.random.default_rng(1), np.append(np.exp(scores(40) / 2), 60)
    assert "high_share" not in jf.build("Surv(t, dead) ~ 1", {"t": y, "dead": y > 0}).monitor
    sets = [jf.Censored.below(rng.lognormal(size=n), 0.6) for n in [15, 40, 400] * 20]
    grown = sum("high_share" in jf.build("y ~ 1", {"y": each}).monitor for each in sets)
    assert stats.binomtest(grown, len(sets), 0.01, "greater").pvalue > 1e-3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"components": 3}, "'auto', 1 or 2"),
        ({"components": True}, "'auto', 1 or 2"),
        ({"components": 2, "family": "poisson"}, "continuous family"),
        ({"priors": {"high_share": "dbeta(1, 9)"}}, "needs components=2"),
    ],
)
def test_bad_components_are_refused(options, words):
    with pytest.raises(jf.ModelError, match=words):
        jf.fit("y ~ 1", {"y": [1, 2, 4]}, **options)


def test_with_groups_the_draws_overrule_laplaces_odds_however_sure(monkeypatch):
    monkeypatch.setattr("jagsflow.fitting.guessed_odds", lambda mode: 20)
    monkeypatch.setattr("jagsflow.fitting.laplace_odds", lambda one, two: 20)
    g = np.arange(120) % 8
    y = np.exp(scores(8)[g] + np.random.default_rng(1).permutation(scores(120)))
    fit = jf.fit("y ~ (1 | g)", {"y": y, "g": g}, seed=1, draws=400)
    assert fit.program.spec.family.components == 1


@pytest.mark.filterwarnings("ignore::jagsflow.ConvergenceWarning")
@pytest.mark.parametrize(("most", "converges"), [(100_000, True), (150, False)])
def test_an_average_that_has_lost_convergence_samples_on_within_the_limit(most, converges):
    table = {"y": np.exp(np.random.default_rng(3).normal(size=40))}
    short = jf.fit("y ~ 1", table, "auto", seed=1, draws=100, max_iterations=most)
    assert short.models and not short.converged
    longer = converged_again(short, Settings(1, max_iterations=most))
    assert longer.converged == converges
    assert longer.run.length <= most
