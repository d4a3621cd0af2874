"""Flexible hazards, cure and competing risks, against estimates that assume no family.

The data are simulated. benchmarks/survival.py has the rates of coverage and of false alarms.
"""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import optimize, special, stats

import jagsflow as jf
from jagsflow.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
FORMULA = "Surv(time, dead) ~ arm"
ROWS = 600


def trial(life, seed=1, rows=ROWS, end=(6, 10)):
    """`life` takes whether each row is in arm b, a standard exponential, and a standard normal."""
    rng, b = np.random.default_rng(seed), np.arange(rows) % 2
    x = rng.normal(size=rows)
    times, end = life(b, rng.exponential(size=rows), x), rng.uniform(*end, rows)
    columns = {"time": np.minimum(times, end), "dead": 1 * (times < end), "x": x}
    return pd.DataFrame(columns).assign(arm=np.where(b, "b", "a"))


def levelling(b, e, x):
    """Proportional hazards, whose cumulative hazard levels off at 1 in arm a and at 0.6 in b."""
    share = e / 0.6**b
    return np.where(share < 1, (share / abs(1 - share)) ** 0.6, np.inf)


def cured(b, e, x):
    return np.where(special.ndtr(x) < 0.3 + 0.2 * b, np.inf, e ** (1 / 1.5))


def kaplan_meier(rows):
    times = stats.CensoredData.right_censored(rows["time"], rows["dead"] == 0)
    return stats.ecdf(times).sf.evaluate


def kinds(notes):
    return {getattr(note, "kind", "") for note in notes}


@pytest.fixture(scope="module")
def plateau():
    data = trial(levelling)
    return data, jf.fit(FORMULA, data, seed=1)


def test_the_default_follows_a_curve_that_no_weibull_can(plateau):
    data, fit = plateau
    assert fit.converged and any("family is flexible" in note for note in fit.notes)
    assert "baseline[1]" in fit.summary().index and not fit.cautions
    times = np.linspace(0.1, 6, 25)
    fitted = fit.survival(times)["estimate"]["overall"]
    # One standard error of Kaplan-Meier's curve. The Weibull is off by three.
    assert abs(fitted - kaplan_meier(data)(times)).max() < 0.5 / np.sqrt(ROWS)


def test_its_effects_are_coxs_hazard_ratios(plateau):
    data, fit = plateau
    rows = data.sort_values("time", ascending=False)
    b, dead = (rows["arm"] == "b").to_numpy(), rows["dead"].to_numpy()
    cox = optimize.minimize_scalar(lambda k: dead @ (np.log(np.exp(k * b).cumsum()) - k * b)).x
    row = fit.effects().loc["arm[b]"]
    assert row["measure"] == "hazard ratio"
    assert row["estimate"] == pytest.approx(np.exp(cox), rel=0.02)
    assert fit.summary().loc["beta[arm[b]]", "mean"] == pytest.approx(-cox, abs=0.02)


def test_restricted_means_are_compared_by_their_difference(plateau):
    data, fit = plateau
    times = (np.arange(500) + 0.5) / 100
    a, b = (5 * kaplan_meier(rows)(times).mean() for _, rows in data.groupby("arm"))
    row = fit.contrasts("arm", "restricted_mean", horizon=5).loc["b - a"]
    assert row["measure"] == "difference"
    assert abs(row["estimate"] - (b - a)) < (row["upper"] - row["lower"]) / 4
    with pytest.raises(jf.ModelError, match="needs one horizon"):
        fit.contrasts("arm", "restricted_mean")


def test_figures_past_follow_up_are_marked(plateau):
    _, fit = plateau
    assert "extrapolation" not in kinds(fit.survival(5).attrs["notes"])
    with pytest.warns(jf.JagsflowWarning, match="Figures at 11 are extrapolated"):
        fit.survival([5, 11], {"arm": ["a"]})
    for table in fit.restricted_mean(11), fit.contrasts("arm", "restricted_mean", horizon=11):
        assert "extrapolation" in kinds(table.attrs["notes"])


def test_a_flexible_fit_is_saved_and_scored(plateau, tmp_path):
    data, fit = plateau
    loaded = jf.load(fit.save(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(loaded.estimates(), fit.estimates())
    # The leave-one-out score is about the maximum less the number of parameters.
    best = jf.mle(FORMULA, data, "flexible")
    assert loaded.loo().elpd == pytest.approx(best.loglik - len(best.summary()), abs=2)


@pytest.mark.parametrize("family", ["weibull", "lognormal", "exponential"])
def test_a_named_family_is_kept_and_cautioned(plateau, family):
    program = jf.build(FORMULA, plateau[0], family)
    assert program.spec.family.name == family and "hazard shape" in kinds(program.notes)


def test_weibull_data_stay_weibull_with_no_caution():
    tables = [trial(lambda b, e, x: 4 * (e * 1.5**b) ** 0.7, seed, 150) for seed in range(40)]
    programs = [jf.build(FORMULA, each) for each in tables]
    odd = sum(bool(kinds(each.notes) & {"hazard shape", "not proportional"}) for each in programs)
    assert odd <= stats.binom.ppf(0.999, len(tables), 0.035)


def test_a_plateau_with_few_late_events_is_not_taken_for_hazards_that_cross():
    programs = [jf.build(FORMULA, trial(levelling, seed, 100)) for seed in range(40)]
    odd = sum(len(each.spec.layout.designs) > 1 for each in programs)
    assert odd <= stats.binom.ppf(0.999, len(programs), 0.005)


def test_arms_whose_hazards_cross_get_baselines_of_their_own():
    def life(b, e, x):
        return np.where(b, levelling(0, e / 1.2, x), 3 * np.sqrt(e))

    fit = jf.fit(FORMULA, data := trial(life, rows=200), seed=1)
    assert any("not proportional for arm" in each for each in fit.cautions)
    times = np.linspace(0.5, 6, 12)
    for arm, rows in data.groupby("arm"):
        fitted = fit.survival(times, {"arm": [arm]})["estimate"]
        assert abs(fitted - kaplan_meier(rows)(times)).max() < 0.5 / np.sqrt(len(rows))
    assert fit.effects().empty
    with pytest.raises(jf.ModelError, match="not proportional"):
        fit.effects(measure="hazard")


def test_a_number_whose_effect_fades_is_named_with_a_remedy_that_ends_the_caution():
    data = trial(lambda b, e, x: 3 * e ** np.exp(0.4 * x), rows=300)
    formula = f"{FORMULA} + x"
    (caution,) = [n for n in jf.build(formula, data).notes if "not proportional" in n]
    assert "for x:" in caution and "family='flexible', spread='~ x'" in caution
    remedied = jf.build(formula, data, "flexible", spread="~ x")
    assert "not proportional" not in kinds(remedied.notes)


@pytest.mark.parametrize("family", [None, pytest.param("flexible", marks=pytest.mark.slow)])
def test_the_cured_share_is_the_plateau(family, tmp_path):
    data = trial(cured)
    fit = jf.load(jf.fit(FORMULA, data, family, cure="~ arm", seed=1).save(tmp_path / "fit.nc"))
    table = fit.estimates()["estimate"]
    for arm, rows in data.groupby("arm"):
        own = table[f"arm = {arm}"]
        assert own["cure_share"] == pytest.approx(kaplan_meier(rows)(6), abs=0.01)
        assert own["mean"] == own["p95"] == np.inf
    assert np.isfinite(table["arm = a", "median"]) and "no plateau" not in kinds(fit.cautions)


def test_follow_up_too_short_for_a_plateau_is_cautioned():
    fit = jf.fit("Surv(time, dead) ~ 1", trial(cured, rows=200, end=(1, 1.3)), cure=True, seed=1)
    assert "no plateau" in kinds(fit.cautions)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "flexible", "components": 2}, "cannot be combined with the flexible"),
        ({"family": "poisson", "cure": True}, "needs a continuous family"),
        ({"family": "flexible"}, "three or more different times"),
        ({"cure": "~ (1 | arm)"}, "cure= takes an intercept and fixed terms"),
    ],
)
def test_what_cannot_be_fitted_is_refused(options, message):
    data = {"time": [1, 2, 2, 4, 5, 6], "dead": [1, 1, 1, 0, 0, 0], "arm": [*"ababab"]}
    with pytest.raises(jf.JagsflowError, match=message):
        jf.build(FORMULA, data, **options)


@pytest.fixture(scope="module")
def causes():
    """Both hazards are constant and rise with x, so the causes are not independent."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=400)
    times = rng.exponential(1 / np.array([0 * x + 0.1, 0.1 * np.exp(x), 0.3 * np.exp(0.7 * x)]))
    names = np.array(["censored", "relapse", "death"])
    data = pd.DataFrame({"time": times.min(axis=0), "cause": names[times.argmin(axis=0)], "x": x})
    formula = "Surv(time, cause == '{}') ~ x"
    return data, {k: jf.fit(formula.format(k), data, "exponential", seed=1) for k in names[1:]}


def test_incidence_is_the_closed_form_for_constant_hazards(causes):
    (data, fits), times = causes, np.array([0, 0.5, 3, 10])
    betas = [fit.run.posterior["beta"].pooled[:1600] for fit in fits.values()]
    betas[1] = betas[1][::-1]
    for at, x in [(None, data["x"]), ({"x": [1.5]}, [1.5])]:
        rates = np.exp(-np.array(betas) @ [np.ones(len(x)), x])[..., None]
        exact = (rates / rates.sum(axis=0) * -np.expm1(-rates.sum(axis=0) * times)).mean(axis=2)
        table = jf.incidence(fits, times, at)
        assert table.index.names == ["where", "cause", "time"]
        limits = np.quantile(exact, [0.5, 0.025, 0.975], axis=1).reshape(3, -1).T
        # A limit's simulation error is 0.1 sd between two sets of draws.
        allowed = 0.003 + 0.4 * exact.std(axis=1).reshape(-1, 1)
        assert (abs(table.iloc[:, :3].to_numpy() - limits) < allowed).all()


def test_the_plot_has_aalen_and_johansens_steps(causes):
    data, fits = causes
    rows = data.sort_values("time")
    at_risk = np.arange(len(rows), 0, -1)
    before = np.append(1, np.cumprod(1 - (rows["cause"] != "censored") / at_risk)[:-1])
    steps = jf.plot_incidence(fits).axes[0].lines[2:]
    for name, line in zip(fits, steps, strict=True):
        assert line.get_ydata()[-1] == pytest.approx(before / at_risk @ (rows["cause"] == name))


def test_other_causes_are_pointed_out_and_other_fits_refused(causes, plateau):
    data, fits = causes
    assert any("status death" in each and "incidence" in each for each in fits["relapse"].cautions)
    words = data.replace({"cause": {"death": "lost to follow-up"}})
    assert "competing risks" not in kinds(
        jf.build("Surv(time, cause == 'relapse') ~ 1", words).notes
    )
    with pytest.raises(jf.DataError, match="the opposite"):
        jf.build("Surv(time, cause == 'censored') ~ 1", data)
    for other, message in [(fits["death"], "events in two"), (plateau[1], "other rows or times")]:
        with pytest.raises(jf.ModelError, match=message):
            jf.incidence({"death": fits["death"], "other": other}, 1)


@pytest.mark.slow
def test_the_command_line_and_batches_fit_the_competing_cause(causes, tmp_path):
    data = causes[0].assign(code=causes[0]["cause"].map({"censored": 0, "relapse": 1, "death": 2}))
    formula = "Surv(time, code == 1) ~ 1"
    data.to_csv(path := tmp_path / "causes.csv", index=False)
    options = ["--competing", "2", "--times", "3", "--seed", "1", "--json"]
    printed = json.loads(CliRunner().invoke(main, ["fit", str(path), formula, *options]).stdout)
    batch = jf.fit_each(formula, data.assign(k=1), by="k", competing=2, times=3, seed=1, cores=1)
    both = jf.incidence(causes[1], 3)["estimate"]["overall"]
    for code, name in enumerate(causes[1], start=1):
        found = printed["incidence"][str(code)]["3.0"], batch.incidence().loc[1, str(code), 3]
        # Within a standard error of the fit that has x.
        assert [row["estimate"] for row in found] == pytest.approx([both[name, 3]] * 2, abs=0.02)
