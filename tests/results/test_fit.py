import json
import pickle
from inspect import signature

import arviz as az
import numpy as np
import pandas as pd
import pytest
from oracle import reference

import jagsflow as jf

TABLE = pd.DataFrame(reference("regression")["data"])


@pytest.fixture(scope="module")
def fit():
    table = TABLE.assign(zone=TABLE.zone.replace({"west": "<b>west</b>"}))
    return jf.fit("interval(lower, upper) ~ zone + (1 | well)", table, seed=1)


def test_the_summary_is_arvizs(fit):
    ours, theirs = fit.summary(), az.summary(fit.idata, ci_prob=0.95, round_to="none")
    theirs = theirs.rename(columns={"eti95_lb": "q2.5", "eti95_ub": "q97.5"})
    assert " ".join(ours) == "mean sd q2.5 q50 q97.5 mcse_mean ess_bulk ess_tail r_hat"
    pd.testing.assert_frame_equal(ours.drop(columns="q50"), theirs[ours.columns.drop("q50")])


def test_idata_holds_the_data_settings_and_versions(fit):
    idata = fit.idata
    assert idata.posterior["beta"].dims == ("chain", "draw", "term")
    np.testing.assert_equal(idata.observed_data["upper"].values, TABLE.upper.fillna(np.inf).values)
    np.testing.assert_equal(
        idata.constant_data["censoring"].values == -1, TABLE.lower.isna().values
    )
    assert json.loads(idata.posterior.attrs["settings"])["seed"] == 1
    assert json.loads(idata.posterior.attrs["versions"])["jagsflow"] == jf.__version__


def test_arviz_plots_and_saves_it(fit, tmp_path):
    az.plot_trace(fit.idata, var_names=["sigma"], backend="matplotlib").savefig(tmp_path / "a.png")
    fit.idata.to_netcdf(tmp_path / "a.nc")
    assert az.from_netcdf(tmp_path / "a.nc").posterior.equals(fit.idata.posterior)


def test_the_display_has_counts_and_priors_and_keeps_labels_as_text(fit):
    for text in repr(fit), fit._repr_html_():
        assert f"{TABLE.lower.isna().sum()} below 2 limits" in text
        assert "sigma ~ dgen.gamma(0.25, 0.2564, 4) (default)" in text
    assert "<b>west" not in fit._repr_html_()


def test_extending_equals_one_longer_run(fit):
    draws = fit.run.settings.draws
    longer = jf.sample(fit.program, seed=1, draws=draws + 50)
    assert fit.extend(50).summary().equals(longer.summary())
    assert fit.idata.posterior.sizes["draw"] == draws


def test_a_fit_pickles(fit):
    assert pickle.loads(pickle.dumps(fit)).predict(seed=1).equals(fit.predict(seed=1))


def test_a_program_can_monitor_its_latent_values():
    program = jf.build("y ~ 1", {"y": ["<1", "2", "3.5", "1.4", "7"]})
    fit = jf.sample(program, monitor=["mu", "x"], seed=1)
    assert 0 < fit.summary().loc["x[1]", "q97.5"] < 1
    assert set(fit.idata.observed_data) == {"x", "isAboveLOD"}
    with pytest.raises(jf.ModelError, match="needs a fit from a formula"):
        fit.predict()


def test_help_shows_the_shared_options_with_their_defaults():
    shown = {name: each.default for name, each in signature(jf.fit_each).parameters.items()}
    assert {"spread": "auto", "chains": 4, "seed": None, "level": 0.95}.items() <= shown.items()
    assert signature(jf.mle).parameters["spread"].default == "~ 1"
    with pytest.raises(jf.ModelError, match="no option 'chain'. Did you mean 'chains'"):
        jf.fit("y ~ 1", {"y": [1, 2, 3]}, chain=2)
