"""Upper limits that a person can use. All data are simulated or made up."""

import numpy as np
import pandas as pd
import pytest
from marks import slow
from oracle import prior_law
from scipy import optimize, stats

import jagsflow as jf

RANKS = (np.arange(60) + 0.5) / 60
quietly = pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")


def exact_limits(fit, measured, hidden=0, limit=1):
    """The lognormal mean's and P95's 95% limits, by quadrature."""
    logs, priors = np.log(measured), fit.program.spec.priors
    sigma = np.exp(np.linspace(-6, 2.5, 700))
    mu = logs.mean() + sigma * np.linspace(-9, 6, 700)[:, None]
    law = stats.norm(mu, sigma)
    heights = hidden * law.logcdf(np.log(limit)) + sum(map(law.logpdf, logs)) + 2 * np.log(sigma)
    heights += prior_law(priors["mu"]).logpdf(mu) + prior_law(priors["sigma"]).logpdf(sigma)
    weights = np.exp(heights - heights.max()).ravel()
    figures = (mu + sigma**2 / 2).ravel(), law.ppf(0.95).ravel()
    return [np.exp(np.quantile(f, 0.95, weights=weights, method="inverted_cdf")) for f in figures]


def test_one_detect_among_non_detects_gives_a_usable_mean_whatever_the_seed():
    fits = [jf.fit("y ~ 1", {"y": ["<0.5"] * 7 + ["1.2"]}, seed=seed) for seed in range(8)]
    found = np.array([fit.estimates().loc[["mean", "p95"], "ucl"] for fit in fits])
    assert found[:, 0].max() < 30
    assert (
        np.sqrt(((found / exact_limits(fits[0], [1.2], 7, 0.5) - 1) ** 2).mean(axis=0)).max() < 0.02
    )
    assert all(fit.run.settings.draws < 1000 for fit in fits)  # so that it stays light


@pytest.mark.parametrize("y", [[23.1, 21.5, 27.2, 25.9], [7.01, 7.02, 7.0, 7.04, 7.01]])
def test_a_few_tight_values_give_nearly_the_classical_tolerance_limit(y):
    n, logs = len(y), np.log(y)
    factor = stats.nct.ppf(0.95, n - 1, stats.norm.ppf(0.95) * np.sqrt(n)) / np.sqrt(n)
    # By default a tight sample's limit is precise, but its factor has an error of 4%. Here, 0.6%.
    found = np.log(jf.fit("y ~ 1", {"y": y}, seed=1, draws=20_000).estimates().loc["p95", "ucl"])
    assert (found - logs.mean()) / logs.std(ddof=1) == pytest.approx(factor, rel=0.1)


def test_a_regression_samples_on_until_its_limits_are_steady():
    table = {"y": np.random.default_rng(1).lognormal(0, 1, 24), "zone": [*"ab"] * 12}
    found = [
        jf.fit("y ~ zone", table, seed=s).estimates()["ucl"].drop("gsd", level=1) for s in range(8)
    ]
    # The sd of eight is over 1.8 times the true one with probability 0.002.
    assert np.log(found).std(axis=0, ddof=1).mean() < 0.02
    assert np.log(found).std(axis=0, ddof=1).max() < 0.02 * 1.8


@quietly
@pytest.mark.parametrize("family", ["lognormal", "normal", "gamma", "weibull", "exponential"])
def test_nothing_but_non_detects_gives_bounds_and_a_verdict(family):
    fit = jf.fit("y ~ 1", {"y": ["<0.5"] * 4 + ["<2"] * 8 + ["<50"] * 3}, family, seed=1)
    table = fit.estimates(threshold=10)
    assert fit.converged and table["estimate"].isna().all()
    assert table.loc["exceedance", "ucl"] == pytest.approx(1 - 0.05 ** (1 / 12))
    assert table.loc["exceedance", "method"] == "binomial"
    assert "only a bound" in fit.cautions[0]
    assert fit.impute(2).isna().all(axis=None) and fit.predict()["median"].isna().all()
    if family != "normal":
        assert table.loc["mean", "ucl"] < 10 and table.loc["mean", "prob_above"] < 0.05


@quietly
def test_that_bound_is_the_classical_one_at_the_widest_spread():
    table = jf.fit("y ~ 1", {"y": ["<2"] * 8}, seed=1).estimates()
    mu = optimize.brentq(lambda m: stats.norm(m, 2.5).cdf(np.log(2)) ** 8 - 0.05, -9, 9)
    assert table.loc["mean", "ucl"] == pytest.approx(np.exp(mu + 2.5**2 / 2), rel=2e-3)
    alive = jf.fit("Surv(t, dead) ~ 1", {"t": [5, 7, 8], "dead": [0] * 3}, "exponential", seed=1)
    assert alive.estimates().loc["mean", "lcl"] == pytest.approx(20 / -np.log(0.05), rel=2e-3)
    none = jf.fit("y ~ 1", {"y": [0] * 10}, "poisson", seed=1)
    assert none.estimates().loc["mean", "ucl"] == pytest.approx(-np.log(0.05) / 10, rel=2e-3)


@quietly
@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ x"])
@pytest.mark.parametrize(
    ("limit", "traces"),
    [("<1", ["0.5"]), ("<1", ["1", "1 J"]), ("<1", ["[0.2-0.8]"]), (">9", ["12"])],
)
def test_a_trace_beyond_the_limit_gives_the_bound_of_the_censored_rows(formula, limit, traces):
    fits = [
        jf.fit(formula, {"y": [limit] * 19 + last, "x": range(19 + len(last))}, seed=1)
        for last in (traces, [limit] * len(traces))
    ]
    pd.testing.assert_frame_equal(*(fit.verdicts(5) for fit in fits))
    assert any("19" in each and "count as censored" in each for each in fits[0].cautions)


WELLS = pd.DataFrame(
    {"y": ["<1"] * 40 + ["<100"] * 4, "well": [*"A" * 40, *"BBBB"], "t": range(44)}
)


@quietly
@pytest.mark.parametrize(
    ("side", "family"),
    [
        ("well", "normal"),
        ("t + well", "lognormal"),
        ("(1 | well)", "normal"),
        slow("well", "lognormal"),
        slow("t + well", "normal"),
        slow("(1 | well)", "lognormal"),
    ],
)
def test_with_nothing_measured_each_level_is_bounded_by_its_own_rows(side, family, tmp_path):
    jf.fit(f"y ~ {side}", WELLS, family, seed=1).save(tmp_path / "fit.nc")
    fit, at = jf.load(tmp_path / "fit.nc"), {"well": ["B", "A"], "t": 1}
    found, predicted = fit.estimates(10, at=at), fit.predict(at)
    for k, well in enumerate(at["well"]):
        alone = jf.fit("y ~ 1", WELLS[WELLS.well == well], family, seed=1)
        own = found.loc[found.index.levels[0][k]]
        pd.testing.assert_frame_equal(own, alone.estimates(10), check_index_type=False)
        assert predicted["upper"][k] == pytest.approx(alone.predict()["upper"].iloc[0])
        one = {"well": well, "t": 1}
        assert np.ravel(fit.prediction_limit(at=one)) == pytest.approx(alone.prediction_limit())
        if family == "lognormal":
            assert (
                fit.exposure(50, at=one).estimate.tolist() == alone.exposure(50).estimate.tolist()
            )


@quietly
def test_such_levels_get_their_own_verdicts_and_no_bound_is_borrowed():
    table = WELLS.assign(season=["dry", "wet"] * 20 + ["dry"] * 4)
    fit = jf.fit("y ~ well + season", table, seed=1)
    verdicts = fit.verdicts(10).verdict.xs("mean", level=1)
    assert verdicts[["well = A", "well = B"]].tolist() == ["below", "undecided"]
    for at in {"well": "B", "season": "wet"}, {"well": "C", "season": "dry"}:
        with pytest.raises(jf.DataError, match="no fitted row has"):
            fit.estimates(at=at)
    grouped = jf.fit("y ~ (1 | well)", table, seed=1)
    assert grouped.estimates(at={"well": "C"}).ucl.tolist() == grouped.estimates().ucl.tolist()


def lower_tail(formula, table, **options):
    notes = jf.build(formula, table, **options).notes
    return [note for note in notes if getattr(note, "kind", "") == "lower tail"]


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ zone", "y ~ (1 | zone)"])
@pytest.mark.parametrize(
    ("low", "named"), [(["<0.01"], "row 0"), (["0.003"], "row 0"), (["<0.01", "0.02"], "rows 0, 1")]
)
def test_a_caution_names_the_low_rows_that_widen_the_spread(formula, low, named):
    rest = [f"{v:.3f}" if v > 0.6 else "<0.6" for v in stats.lognorm(0.5).ppf(RANKS[1::3])]
    table = {"y": low + rest[len(low) :], "zone": [*"abcd"] * 5}
    (caution,) = lower_tail(formula, table)
    assert f"far lower in {named} than" in caution
    assert not lower_tail(formula, table | {"y": rest})  # which is its advice


def test_sound_data_seldom_get_that_caution():
    samples = np.random.default_rng(1).lognormal(size=(100, 15))
    # At a rate of 3%, more than 9 has a chance of 0.001.
    assert sum(bool(lower_tail("y ~ 1", {"y": y}, form="dinterval")) for y in samples) <= 9


@quietly
def test_a_clean_well_is_ok_in_a_batch_with_or_without_a_trend():
    y = ["<1"] * 6 + ["2", "3.5", "1.4", "<1", "7", "2.2"]
    table = pd.DataFrame({"y": y, "well": [*"aaaaaabbbbbb"], "year": [*range(2010, 2016)] * 2})
    for formula in "y ~ 1", "y ~ year":
        rows = jf.fit_each(formula, table, "well", threshold=20, seed=1, cores=1).table()
        assert (rows["status"] == "ok").all() and rows.loc["a", "mean_prob_above"] < 0.05


@pytest.mark.parametrize("family", ["lognormal", "normal"])
def test_prediction_and_imputation_do_not_repeat_the_prior_for_a_clean_level(family):
    data = {"z": [*"aaaaaabbbbbb"], "y": ["<1"] * 6 + ["2.1", "3.4", "1.6", "5.2", "2.8", "4.0"]}
    with pytest.warns(jf.JagsflowWarning):
        fit = jf.fit("y ~ z", data, family, seed=1)
        predicted, copies = fit.predict({"z": ["a", "b"]}), fit.impute(100)
    bound = fit.estimates(at={"z": "a"}).loc[("z = a", "median"), "upper"]
    assert np.isnan(predicted["median"]).tolist() == [True, False]
    assert predicted["median_upper"][0] == pytest.approx(bound)
    assert copies[:6].median(axis=None) > (0.1 if family == "lognormal" else -3)
    assert "as near their limits" in copies.attrs["notes"][0]


def test_python_has_the_cautions_of_the_command_line():
    fit = jf.fit("y ~ 1", {"y": ["<1"] * 27 + ["4"]}, seed=1)
    assert [caution.kind for caution in fit.cautions] == ["prior"]
    for threshold, is_hidden in [(0.5, True), (2, False)]:
        said = [each.kind for each in fit.verdicts(threshold).attrs["notes"]]
        assert ("mostly censored" in said) == is_hidden
    assert fit.cautions[0] in repr(fit) and fit.cautions[0] in fit.notes


def test_a_threshold_is_converted_to_the_datas_unit():
    fit = jf.fit(
        "y ~ 1", {"y": [f"{v:.3f} mg/L" for v in stats.lognorm(1, 0, 0.01).ppf(RANKS[9:])]}, seed=1
    )
    assert fit.estimates("15 ug/L").equals(fit.estimates(0.015))
