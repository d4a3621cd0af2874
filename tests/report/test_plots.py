"""What the plots draw, for simulated data."""

import numpy as np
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
    x, y = drawn["lognormal model"]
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
