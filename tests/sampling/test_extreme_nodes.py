"""Monitored nodes that are constant, infinite, undefined or near the largest float."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from marks import slow
from scipy import stats

import jagsflow as jf
from jagsflow import rjags as rj
from jagsflow.cli import main
from jagsflow.sampling.diagnostics import diagnose, rough_efficiency

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
MODEL = """model {
  y ~ dnorm(mu, 1)
  mu ~ dnorm(0, 1)
  u ~ dunif(-1, 1)
  tenth <- 0.1 + 0 * mu
  largest <- 1.7E308 + 0 * mu
  bottom <- log(y * exp(mu))
  never <- bottom - bottom
  rounding <- (mu + 0.7) - mu
  huge <- 1.7E308 * u
  tiny <- 1.0E-300 * u
  seldom <- exp(710 * (u + 0.2))
  mostly <- exp(710 * (u + 1.6))
  undefined <- seldom - seldom + mu
}"""
CONSTANT = {"tenth": 0.1, "largest": 1.7e308, "bottom": -np.inf}
VARYING = ["mu", "u", "huge", "tiny", "seldom", "mostly", "undefined"]
NODES = [*CONSTANT, *VARYING, "rounding", "never"]
SIZES = {"huge": 1.7e308, "tiny": 1e-300}


@pytest.fixture(scope="module")
def out():
    return rj.jags({"y": 0}, None, NODES, MODEL, n_chains=4, seed=1)


def test_the_summary(out):
    table = out.fit.summary()
    assert out.fit.converged
    for name, value in CONSTANT.items():
        assert table.loc[name].tolist()[:8] == [value, 0, value, value, value, 0, 4000, 4000]
    assert table.loc[[*CONSTANT, "never"], "r_hat"].isna().all()
    assert (table.loc[VARYING, "r_hat"] < 1.01).all()
    for name, size in SIZES.items():
        expected = table.loc["u"] * ([size] * 6 + [1] * 3)
        np.testing.assert_allclose(table.loc[name][:8], expected[:8])
    assert table.loc["seldom", ["mean", "q97.5"]].tolist() == [np.inf, np.inf]
    assert table.loc["undefined"][:6].isna().all()


@pytest.mark.parametrize("form", ["auto", "written"])
@pytest.mark.parametrize("monitor", [["bottom"], ["never"], NODES], ids=len)
def test_they_keep_no_fit_from_converging(form, monitor):
    assert jf.sample(MODEL, {"y": 0}, monitor=monitor, form=form, seed=1, cores=1).converged


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan])
@pytest.mark.parametrize("share", [0.05, 0.7])
def test_such_draws_rank_as_any_extreme_value_does(value, share):
    rng = np.random.default_rng(1)
    draws, odd = rng.normal(size=(2, 4, 1000)), rng.random((2, 4, 1000)) < share
    odd[1, 0] = True  # a chain that is stuck there
    ordinary = np.where(odd, -1e300 if value < 0 else 1e300, draws)
    draws = np.where(odd, value, draws)
    found, expected = diagnose(draws), diagnose(ordinary)
    assert found.failing.tolist() == [False, True]
    np.testing.assert_allclose(found.ess_bulk, expected.ess_bulk)
    np.testing.assert_allclose(found.r_hat, expected.r_hat)
    assert rough_efficiency(draws[1:]) == rough_efficiency(ordinary[1:]) < 0.1
    assert rough_efficiency(np.full((1, 4, 100), value)) == 1


def test_chains_that_stand_still_apart_have_an_infinite_r_hat():
    for length in range(20, 60):
        draws = np.repeat([[[1.0], [2], [3], [np.inf]]], length, axis=2)
        assert diagnose(draws).r_hat[0] == np.inf


@pytest.mark.parametrize("node", ["0.1 + 0.2 * x", "1.7E308 * (2 * x - 1)", slow("log(x)")])
def test_a_node_that_differs_only_between_chains_has_not_converged(node, tmp_path):
    """Neither x nor z can move without the other."""
    model = f"model {{ x ~ dbern(0.5); z ~ dbern(0.5); one ~ dbern(equals(x, z)); a <- {node} }}"
    inits = [{"x": k % 2, "z": k % 2} for k in range(3)]
    with pytest.warns(jf.JagsflowWarning, match="NOT CONVERGED"):
        out = rj.jags({"one": 1}, inits, ["a"], model, seed=1)
        assert not out.fit.converged and out.fit.summary().loc["a", "r_hat"] == np.inf
        assert "NOT CONVERGED" in out.fit.report(tmp_path).read_text()
    psrf = rj.gelman_diag(out.samples, multivariate=False).psrf
    found = [out.summary.loc["a", "Rhat"], psrf.loc["a", "Point est."]]
    np.testing.assert_array_equal(found, np.nan if "log" in node else np.inf)


def test_the_table_of_jags(out):
    table = out.summary
    for name, value in CONSTANT.items():
        assert table.loc[name].tolist() == [value, 0, *[value] * 5, 1, 1]
        assert (out.mean[name], out.sd[name]) == (value, 0)
    for name, size in SIZES.items():
        np.testing.assert_allclose(table.loc[name], table.loc["u"] * ([size] * 7 + [1, 1]))
    assert table.loc[["seldom", "mostly", "undefined"], ["Rhat", "n.eff"]].isna().all(axis=None)
    assert table.loc["rounding", "Rhat"] < 1.05 and table.loc["rounding", "n.eff"] > 500
    assert table.loc["mostly", "50%"] == np.inf
    assert max(map(len, repr(out).splitlines()[3 : 4 + len(table)])) < 160


@pytest.mark.parametrize(
    ("call", "constant"),
    [
        (lambda x: rj.gelman_diag(x, multivariate=False).psrf, np.nan),
        (rj.effective_size, 0),
        (lambda x: rj.geweke_diag(x)[0].z, np.nan),
        (lambda x: rj.autocorr_diag(x).T, np.nan),
    ],
)
def test_codas_diagnostics(out, call, constant):
    """R gives these for a constant."""
    found = pd.DataFrame(call(out.samples))
    np.testing.assert_array_equal(found.loc[[*CONSTANT]], constant)
    np.testing.assert_allclose(found.loc[[*SIZES]], found.loc[["u", "u"]])
    assert found.loc[["seldom", "mostly", "undefined", "never"]].isna().all(axis=None)


def test_codas_summaries(out):
    found, shortest = rj.summary(out.samples), rj.hpd_interval(out.samples, 0.5)[0]
    for name, value in CONSTANT.items():
        assert found.statistics.loc[name].tolist() == [value, 0, 0, 0]
        assert {*found.quantiles.loc[name], *shortest.loc[name]} == {value}
    for table in (found.statistics, found.quantiles, shortest):
        np.testing.assert_allclose(table.loc["huge"], table.loc["u"] * SIZES["huge"])
        assert table.loc["undefined"].isna().all()
    assert shortest.loc["mostly"].tolist() == [np.inf, np.inf]
    with pytest.warns(jf.JagsflowWarning, match="no multivariate psrf"):
        assert np.isnan(rj.gelman_diag(out.samples[["mu", "tenth"]]).mpsrf)


def test_plots_show_what_an_axis_can_hold(out):
    fit = jf.sample(MODEL, {"y": 0}, monitor=["huge", "bottom", "rounding", "largest"], seed=1)
    figure = fit.plot("trace")
    titles = {axes.get_title("left"): axes for axes in figure.axes}
    assert any(title.startswith("bottom (not drawn") for title in titles)
    drawn = titles["huge, in units of 1e+308"].lines[0].get_ydata()
    assert stats.kstest(drawn, stats.uniform(-1.7, 3.4).cdf).pvalue > 0.001
    assert figure._repr_png_()
    assert "undefined" in [text.get_text() for text in out.fit.plot("coefficients").axes[0].texts]


def test_the_command_prints_reports_and_saves_them(tmp_path):
    (tmp_path / "model.bug").write_text(MODEL)
    (tmp_path / "data.json").write_text('{"y": 0}')
    arguments = ["run", tmp_path / "model.bug", "--data", tmp_path / "data.json", "--json"]
    arguments += ["--monitor", ",".join(NODES), "--seed", 1, "--out", tmp_path / "out"]
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0 and "overflow" not in result.stderr
    summary, loaded = json.loads(result.stdout)["summary"], jf.load(tmp_path / "out" / "fit.nc")
    assert (summary["bottom"]["r_hat"], summary["largest"]["mean"]) == (None, 1.7e308)
    assert loaded.summary().loc["huge", "sd"] == summary["huge"]["sd"]
    assert np.isneginf(loaded.idata.posterior["bottom"]).all()
    assert "Converged" in repr(loaded) and "Converged" in loaded._repr_html_()
