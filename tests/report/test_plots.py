"""What the plots draw, for simulated data."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jagsflow as jf

VALUES = stats.lognorm(1, scale=3).ppf((np.arange(50) + 0.5) / 50)
TEXTS = ["<2" if value < 2 else f"{value:.17g}" for value in VALUES]
HIDDEN = (VALUES < 2).sum()


@pytest.fixture(scope="module")
def fit():
    return jf.fit("y ~ 1", {"y": TEXTS}, seed=1)


def lines(figure):
    return {line.get_label(): line.get_xydata().T for line in figure.axes[0].lines}


def fitted(fit):
    mu, sigma = fit.summary()["q50"]
    return stats.lognorm(sigma, scale=np.exp(mu))


def test_the_cdf_plot_has_the_model_over_the_data(fit):
    drawn = lines(fit.plot(threshold=100))
    x, y = drawn["lognormal model, 95% band"]
    assert y == pytest.approx(fitted(fit).cdf(x), abs=0.02)  # 4.5 errors of a median of 400 draws
    x, y = drawn["data (Kaplan-Meier)"]
    for rank in range(HIDDEN, 50):
        assert y[x == VALUES[rank]].max() == pytest.approx((rank + 1) / 50)
    assert drawn["threshold"][0, 0] == 100


def test_the_qq_plot_ranks_measured_values_after_the_non_detects(fit):
    drawn = lines(fit.plot("qq"))
    x, y = np.hstack([drawn["below this limit"], drawn["measured"]])
    assert y == pytest.approx(np.maximum(VALUES, 2))
    assert x == pytest.approx(fitted(fit).ppf((np.arange(50) + 0.5) / 50))


def test_coefficients_are_ratios_and_labels_are_not_mathematics():
    label = r"$\nonsense{$"
    fit = jf.fit("`$y^$` ~ zone", {"$y^$": TEXTS, "zone": ["#", label] * 25}, seed=1)
    figure = fit.plot("coefficients")
    (point,) = (line for line in figure.axes[0].lines if line.get_marker() == "o")
    assert point.get_xdata() == pytest.approx(fit.effects()["estimate"].to_numpy())
    for each in [figure, *map(fit.plot, ["cdf", "qq", "trace"])]:
        each.draw_without_rendering()  # raises if it reads a label as mathematics


def test_a_hand_written_model_has_traces_only():
    fit = jf.sample("model { b ~ dnorm(0, 1) }", monitor="b", seed=1, draws=400)
    drawn = [line.get_ydata() for line in fit.plot().axes[0].lines]
    np.testing.assert_array_equal(drawn, fit.idata.posterior["b"])
    with pytest.raises(jf.ModelError, match="needs a fit from a formula"):
        fit.plot("qq")
    with pytest.raises(jf.ModelError, match="Did you mean 'trace'"):
        fit.plot("traces")


@pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")  # sorted values make no sound fit
def test_the_trend_plot_has_the_median_and_non_detects_at_their_limit():
    dates = pd.date_range("2020-01-01", periods=50, freq="30D")
    data = {"y": TEXTS, "date": dates, "zone": ["a", "b"] * 25, "depth": np.arange(50.0) % 7}
    fit = jf.fit("y ~ depth + date + zone", data, smooth=False, serial=False, seed=1)
    drawn = fit.plot("trend").axes[0].lines
    x, y = next(line for line in drawn if line.get_label() == "zone = b").get_data()
    assert (x[0], x[-1]) == (dates[0], dates[-1])
    at = {"date": dates[[0, -1]], "zone": "b", "depth": 3}
    medians = fit.estimates(at=at).xs("median", level=1)
    assert y[[0, -1]] == pytest.approx(medians["estimate"].to_numpy(), rel=0.02)
    limits = np.hstack([line.get_ydata() for line in drawn if line.get_marker() == "v"])
    assert limits.tolist() == [2] * HIDDEN
    assert fit.plot("trend", x="depth", at={"zone": "a"}).axes[0].get_xlabel() == "depth"
    with pytest.raises(jf.ModelError, match="a date or a number"):
        fit.plot("trend", x="zone")


@pytest.mark.parametrize("delayed", [False, True])
def test_survival_curves_lie_over_kaplan_meier(delayed):
    rng = np.random.default_rng(1)
    life, entry = 10 * rng.weibull(2, 1500), rng.uniform(3, 9, 1500) * delayed
    end = entry + rng.uniform(2, 15, 1500)
    data = pd.DataFrame({"entry": entry, "exit": np.minimum(life, end), "dead": life < end})
    data = data[life > entry]
    formula = "Surv(entry, exit, dead) ~ 1" if delayed else "Surv(exit, dead) ~ 1"
    drawn = lines(jf.fit(formula, data, seed=1).plot("survival"))
    (t, model), (x, steps) = drawn["model"], drawn["_steps"]
    truth = np.exp((t[0] ** 2 - t**2) / 100)
    assert (t[0] > 3) == delayed and model == pytest.approx(truth, abs=0.04)

    later, product = data[data["exit"] > t[0]], 1
    for time in np.sort(later.loc[later["dead"], "exit"]):
        product *= 1 - 1 / ((later["entry"] < time) & (later["exit"] >= time)).sum()
        if time in x:
            assert steps[x == time].min() == pytest.approx(product)
    assert np.isin(x, later["exit"]).sum() > 1000 and x.max() <= data["exit"].max()


def test_the_exposure_bars_are_the_categories(fit):
    heights = [bar.get_height() for bar in fit.plot("exposure", oel=25).axes[0].patches]
    assert heights == fit.exposure(25)["estimate"].tolist() and 0 < heights[3] < 1
    with pytest.raises(jf.ModelError, match="need that limit"):
        fit.plot("exposure")


def test_the_numbers_at_risk_count_entries_exits_and_weights():
    data = pd.DataFrame({"exit": np.arange(2.5, 42.5), "arm": ["a", "b"] * 20, "n": [1, 3] * 20})
    data = data.assign(entry=np.where(data["exit"] > 30, 12, 0), dead=data["exit"] % 3 > 1)
    fit = jf.fit("Surv(entry, exit, dead) ~ arm", data, weights="n", seed=1)
    texts = fit.plot("survival").axes[1].texts
    assert len(texts) > 8
    for text in texts:
        time, line = text.get_position()
        rows = data[(data["arm"] == "ab"[line]) & (data["entry"] <= time) & (time <= data["exit"])]
        assert text.get_text() == str(rows["n"].sum())
