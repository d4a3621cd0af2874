"""Contrasts, prediction limits, exposure, survival and sensitivity, on simulated data."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from arviz_stats.survival import kaplan_meier
from oracle import Z
from scipy import optimize, special, stats

import jagsflow as jf

FLAT = {"sigma": "dlnorm(0, 1e-6)"}
RNG = np.random.default_rng(1)
TIMES = pd.DataFrame({"arm": [*"ab"] * 60, "age": RNG.normal(60, 9, 120).round()})
LIFE = np.exp(5 - 0.02 * (TIMES.age - 60) + 0.5 * (TIMES.arm == "b")) * RNG.weibull(1.4, 120)
TIMES = TIMES.assign(time=np.minimum(LIFE, 300), status=(LIFE < 300).astype(int))


def draws(fit):
    return {
        name: each.stack(s=("chain", "draw")).values for name, each in fit.idata.posterior.items()
    }


def points(values):
    return np.quantile(values, [0.5, 0.025, 0.975])


@pytest.fixture(scope="module")
def survival():
    return jf.fit("Surv(time, status) ~ arm + age", TIMES, seed=1)


def test_any_percentile_at_any_level_is_the_classical_tolerance_limit():
    y = np.random.default_rng(1).normal(20, 4, 8)
    fit = jf.fit("y ~ 1", {"y": y}, "normal", FLAT | {"mu": "dnorm(0, 1e-8)"}, seed=1, draws=20_000)
    table = fit.estimates(percentiles=[10, 97.5], level=0.9)
    for name, share in {"p10": 0.1, "p97.5": 0.975}.items():
        law = stats.nct(7, stats.norm.ppf(share) * 8**0.5, y.mean(), stats.sem(y))
        found = law.cdf(table.loc[name, ["lower", "lcl", "ucl", "upper"]].to_numpy())
        assert found == pytest.approx([0.05, 0.1, 0.9, 0.95], abs=Z * np.sqrt(0.09 / 50_000))


@pytest.mark.parametrize(
    ("future", "retest", "level"), [(1, None, 0.95), (4, None, 0.95), (2, "1-of-3", 0.9998)]
)
@pytest.mark.parametrize("side", ["1", "zone"])
def test_prediction_limits_against_the_classical_integral(side, future, retest, level):
    logs = np.random.default_rng(1).normal(4, 0.4, 24)
    priors = FLAT | {"mu" if side == "1" else "beta": "dnorm(0, 1e-8)"}
    fit = jf.fit(
        f"y ~ {side}",
        {"y": np.exp(logs), "zone": [*"ab"] * 12},
        priors=priors,
        spread="~ 1",
        seed=1,
    )
    own, freedom = (logs, 23) if side == "1" else (logs[::2], 22)
    sd = (
        logs.std(ddof=1) if side == "1" else np.sqrt((own.var(ddof=1) + logs[1::2].var(ddof=1)) / 2)
    )
    z, chi = np.meshgrid(np.linspace(-7, 7, 200), np.linspace(1, 90, 300))
    weights = stats.norm.pdf(z) * stats.chi2(freedom).pdf(chi)

    def confidence(k):
        above = stats.norm.sf(z / len(own) ** 0.5 + k * np.sqrt(chi / freedom))
        return np.average((1 - above ** (3 if retest else 1)) ** future, weights=weights) - level

    found = fit.prediction_limit(future, retest, level, None if side == "1" else {"zone": "a"})
    factor = (np.log(np.ravel(found)[0]) - own.mean()) / sd
    # The risk is known to 1 / sqrt(400 effective draws), and falls at least as the 4th power.
    assert factor == pytest.approx(optimize.brentq(confidence, 0, 9), rel=Z * 0.05 / 4 / 2)


def test_contrasts_hold_the_other_predictors_fixed():
    rng, zone = np.random.default_rng(1), np.arange(60) % 3
    depth = zone + rng.normal(size=60)
    table = {
        "y": rng.lognormal(zone / 2 + depth / 3, 0.5),
        "zone": np.array([*"abc"])[zone],
        "depth": depth,
    }
    fit = jf.fit("y ~ zone + depth", table, spread="~ 1", seed=1)
    _, b, c, _ = draws(fit)["beta"]
    for quantity in "median", "mean", "p95":
        found = fit.contrasts("zone", quantity)
        assert found.index.tolist() == ["b / a", "c / a", "c / b"]
        expected = np.exp([points(each) for each in (b, c, c - b)])
        # Rows that are alike share a part, which is stated to cost under 0.1% a level.
        assert found.iloc[:, :3].to_numpy() == pytest.approx(expected, rel=2e-3)
    normal = jf.fit("y ~ zone", table, "normal", spread="~ 1", seed=1)
    assert normal.contrasts("zone").loc["b - a", "estimate"] == pytest.approx(
        np.median(draws(normal)["beta"][1])
    )
    with pytest.raises(jf.ModelError, match="no factor 'depth'"):
        fit.contrasts("depth")


def test_exposure_categories_and_the_variation_between_workers():
    rng, worker = np.random.default_rng(1), np.repeat(np.arange(10), 4)
    data = {"x": rng.lognormal(2.6 + rng.normal(0, 0.7, 10)[worker], 0.6), "worker": worker}
    fit = jf.fit("x ~ 1 + (1 | worker)", data, priors=jf.webexpo(100, "worker"), seed=1)
    d, table = draws(fit), fit.exposure(100)
    mu, within, between, z = d["beta"][0], d["sigma"], d["sd_worker"], stats.norm.ppf(0.95)
    p95 = np.exp(mu + z * np.hypot(within, between))
    shares = np.histogram(p95, [0, 1, 10, 50, 100, np.inf])[0] / len(p95)
    assert table["estimate"][:5].to_dict() == pytest.approx(
        {f"category {k}": shares[k] for k in range(5)}
    )
    assert table.loc["rho"].tolist() == pytest.approx(points(between**2 / (between**2 + within**2)))
    over = stats.norm(mu + z * within, between).sf(np.log(100))
    assert table.loc["individual_overexposure"].tolist() == pytest.approx(points(over))
    assert len(jf.fit("x ~ 1", data, seed=1).exposure(100)) == 5


def test_survival_data_get_survival_defaults(survival):
    assert survival.program.spec.family.name == "weibull"
    assert survival.estimates().index[0] == ("overall", "median")
    assert set(survival.effects()["measure"]) == {"time ratio"}


def test_survival_curves_hazard_ratios_and_the_restricted_mean(survival):
    d, at = draws(survival), {"arm": "b", "age": 70}
    law = stats.weibull_min(d["shape"], scale=np.exp([1, 1, 70] @ d["beta"]))
    curve = survival.survival([50, 200], at).loc["arm = b, age = 70"]
    assert curve.to_numpy() == pytest.approx(np.array([points(law.sf(t)) for t in (50, 200)]))
    for horizon in 250, 1e5:
        hazard = -law.logsf(horizon)
        area = law.mean() * special.gammainc(1 / d["shape"], hazard)
        assert survival.restricted_mean(horizon, at).iloc[0].tolist() == pytest.approx(
            points(area), 1e-4
        )
    ratio = survival.effects(measure="hazard").loc["arm[b]"]
    assert ratio[:3].tolist() == pytest.approx(np.exp(points(-d["beta"][1] * d["shape"])))
    assert survival.estimates(at=at, percentiles=10).iloc[-1, 0] == pytest.approx(
        np.median(law.ppf(0.1))
    )
    with pytest.raises(jf.ModelError, match="not proportional"):
        jf.fit("Surv(time, status) ~ arm", TIMES, "lognormal", seed=1).effects(measure="hazard")


@pytest.mark.parametrize("side", ["center(year)", "I(year - 2020)", "year + sin(2 * pi * year)"])
def test_a_trend_survives_centring_and_seasons(side):
    year = 2015 + np.arange(80) / 10
    data = {"y": np.random.default_rng(1).lognormal(0.1 * (year - 2020), 0.2), "year": year}
    trend = jf.fit(f"y ~ {side}", data, seed=1).effects().iloc[0]
    assert (
        trend["measure"] == "percent a year"
        and trend["lower"] < 100 * np.expm1(0.1) < trend["upper"]
    )


def test_sensitivity_is_the_refit_with_the_prior_to_a_power():
    data = {"y": ["<1", "<1", "2", "5", "<1", "1.4"]}

    def fit(power):
        priors = {"mu": f"dnorm(0, {power})", "sigma": f"dexp({power})"}
        return jf.fit("y ~ 1", data, priors=priors, seed=1)

    row = fit(1).sensitivity().loc["mean"]
    refits = [fit(power).estimates().loc["mean", "ucl"] for power in (0.8, 1.25)]
    assert [row["ucl_weaker"], row["ucl_stronger"]] == pytest.approx(refits, rel=0.04)  # 2% each
    assert row["rests_on_prior"]
    many = jf.fit("y ~ 1", {"y": np.random.default_rng(1).lognormal(size=60)}, seed=1).sensitivity()
    assert not many["rests_on_prior"].any() and (many["prior"] < 0.05).all()


def test_arviz_finds_its_groups_and_files_do_not_hold_them(survival, tmp_path):
    idata = survival.idata
    assert az.loo(idata).elpd == pytest.approx(survival.loo().elpd, abs=0.01)
    assert (az.psense_summary(idata)["prior"] < 0.05).all()
    az.plot_ppc_censored(idata, num_samples=2, backend="matplotlib")
    times, curve = kaplan_meier(idata, "reported")["reported"].values
    share = (idata.posterior_predictive["reported"].values > times[-1]).mean()
    assert share == pytest.approx(curve[-1], abs=Z * np.sqrt(share / 120))
    path = survival.save(tmp_path / "fit.nc")
    assert "log_likelihood" not in az.from_netcdf(path) and jf.load(path).idata.equals(idata)


def test_arviz_gets_no_status_that_it_would_read_as_right_censoring():
    y = jf.Censored.below(stats.lognorm(1).ppf((np.arange(100) + 0.5) / 100), 1)
    idata = jf.fit("y ~ 1", {"y": y}, seed=1).idata
    az.plot_ppc_dist(idata, num_samples=2, backend="matplotlib")
    assert "reported" not in idata.constant_data
    share = (idata.posterior_predictive["reported"].values == 1).mean()
    assert share == pytest.approx(0.5, abs=Z * np.sqrt(0.25 / 100))


def test_dic_counts_the_censored_rows(survival):
    d = draws(survival)
    eta = np.column_stack([np.ones(120), TIMES.arm == "b", TIMES.age]) @ d["beta"]
    law, time = stats.weibull_min(d["shape"], scale=np.exp(eta)), TIMES[["time"]].to_numpy()
    deviance = -2 * np.where(TIMES[["status"]], law.logpdf(time), law.logsf(time)).sum(axis=0)
    expected = deviance.mean(), deviance.var(ddof=1) / 2
    assert survival.dic().tolist() == pytest.approx([*expected, sum(expected)])


def test_many_rows_are_predicted_as_precisely_as_a_few():
    rng = np.random.default_rng(1)
    x = rng.normal(size=3000)
    fit = jf.fit("y ~ x", {"x": x, "y": np.exp(x) * rng.weibull(2, 3000)}, "weibull", seed=1)
    d, upper = draws(fit), fit.predict()["upper"]
    for row in x.argmin(), x.argmax():
        law = stats.weibull_min(d["shape"], scale=np.exp([1, x[row]] @ d["beta"]))
        assert law.sf(upper[row]).mean() == pytest.approx(0.025, abs=1e-5)
