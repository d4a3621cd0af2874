"""coda's numbers on the same (simulated) draws."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jagsflow as jf
from jagsflow import rjags as rj

R = json.loads((Path(__file__).parents[1] / "reference/rjags_coda.json").read_text())
THINNED = rj.McmcList(np.array(R["chains"]), R["varnames"], start=105, thin=5)


@pytest.fixture(params=R["cases"])
def coda(request):
    return R["cases"][request.param]


@pytest.fixture
def x(coda):
    values = np.array(R["chains"])[:, : coda["niter"]]
    return rj.McmcList(values, R["varnames"], coda["start"], coda["thin"])


def assert_close(found, expected):
    if isinstance(expected, dict):
        assert list(found.index) == expected["index"]
        assert list(found.columns) == expected["columns"]
        expected = expected["data"]
    assert_allclose(np.asarray(found), np.array(expected, dtype=float), rtol=1e-8, atol=1e-12)


def test_summary(x, coda):
    assert_close(rj.summary(x).statistics, coda["statistics"])
    assert_close(rj.summary(x).quantiles, coda["quantiles"])
    assert_close(rj.summary(x[0]).statistics, coda["first_chain"])


def test_effective_size(x, coda):
    assert_close(rj.effective_size(x), coda["effective_size"])


def test_hpd_interval(x, coda):
    for found, expected in zip(rj.hpd_interval(x), coda["hpd"], strict=True):
        assert_close(found, expected)
    assert_close(rj.hpd_interval(x[1], 0.75), coda["hpd_75"])


def test_gelman_diag(x, coda):
    varying = x[R["varnames"][:5]]
    for found, expected in [
        (rj.gelman_diag(varying), coda["gelman"]),
        (rj.gelman_diag(varying, 0.8, transform=True, autoburnin=False), coda["gelman_options"]),
    ]:
        assert_close(found.psrf, expected["psrf"])
        assert_close(found.mpsrf, expected["mpsrf"])


def test_geweke_diag(x, coda):
    assert_close([chain.z for chain in rj.geweke_diag(x)], coda["geweke"])
    assert_close(rj.geweke_diag(x[2], 0.33, 0.41).z, coda["geweke_options"])


def test_autocorr_diag(x, coda):
    assert_close(rj.autocorr_diag(x), coda["autocorr"])
    lags = [2 * x.thin, 3 * x.thin]
    assert_close(rj.autocorr_diag(x, lags, relative=False), coda["autocorr_absolute"])


@pytest.mark.parametrize("expected", R["windows"])
def test_window(expected):
    part = rj.window(THINNED, **expected["options"])
    assert [part.start, part.end, part.thin] == expected["mcpar"]
    assert_close(part.values.sum(), expected["sum"])


def test_a_window_that_does_not_fit_warns():
    with pytest.warns(jf.JagsflowWarning, match="105 to 850"):
        assert_array_equal(rj.window(THINNED, 1, 9999).values, THINNED.values)
    with pytest.warns(jf.JagsflowWarning, match="not a multiple of 5"):
        assert rj.window(THINNED, thin=7).thin == 5


def test_as_matrix():
    found = rj.as_matrix(rj.window(THINNED, end=110), iters=True, chains=True)
    assert list(found) == R["matrix"]["columns"]
    assert_close(found, R["matrix"]["data"])


def test_effective_size_does_not_depend_on_units():
    tiny = rj.McmcList(THINNED.values * 1e-12, THINNED.varnames)
    assert_close(rj.effective_size(tiny), R["cases"]["thinned"]["effective_size"])


def test_a_constant_column_costs_only_the_multivariate_psrf():
    with pytest.warns(jf.JagsflowWarning, match="no multivariate psrf"):
        found = rj.gelman_diag(THINNED)
    assert_close(found.psrf[:5], R["cases"]["thinned"]["gelman"]["psrf"])
    assert rj.gelman_diag(THINNED["slow"]).mpsrf is None


def test_chains_and_columns_are_selected_as_in_r():
    assert list(THINNED[1].index[:2]) == [105, 110]
    assert_array_equal(THINNED[1]["p"], THINNED[:, "p"].values[1, :, 0])
    assert THINNED[["p", "slow"]].varnames == ["p", "slow"]
    again = rj.mcmc_list(list(THINNED[1:]))
    assert (again.start, again.thin, again.varnames) == (105, 5, THINNED.varnames)
    assert_array_equal(again.values, THINNED.values[1:])


@pytest.mark.parametrize(
    ("key", "columns"), [(slice(0, 2), [0, 1]), ([1, 0], [1, 0]), (1, [1]), (np.array([-1]), [-1])]
)
def test_columns_are_selected_by_position(key, columns):
    subset = THINNED[:, key]
    assert subset.varnames == [THINNED.varnames[column] for column in columns]
    assert_array_equal(subset.values, THINNED.values[:, :, columns])


def test_chains_may_be_separate_arguments():
    assert_array_equal(rj.mcmc_list(THINNED[2], THINNED[0]).values, THINNED.values[[2, 0]])


def test_results_print_like_codas():
    text = repr(rj.summary(THINNED))
    assert "Iterations = 105:850\nThinning interval = 5\nNumber of chains = 3\n" in text
    assert "Sample size per chain = 150" in text and "Time-series SE" in text
    assert "Multivariate psrf" in repr(rj.gelman_diag(THINNED[["p", "slow"]]))
    assert "1st window = 0.1" in repr(rj.geweke_diag(THINNED))
    assert "3 chains of 150 draws" in repr(THINNED)


def test_to_idata_restores_arrays():
    names = ["B[2,1]", "B[1,3]", "B[2,3]", "b[2]", "mu.y"]
    values = np.arange(30.0).reshape(2, 3, 5)
    posterior = rj.McmcList(values, names).to_idata().posterior
    assert_array_equal(posterior["B"].sel(B_dim_0=1, B_dim_1=3), values[..., 1])
    assert_array_equal(posterior["B"].sel(B_dim_0=2, B_dim_1=1), values[..., 0])
    assert posterior["B"].sel(B_dim_0=1, B_dim_1=1).isnull().all()
    assert list(posterior["b_dim_0"]) == [2]
    assert posterior["mu.y"].dims == ("chain", "draw")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rj.gelman_diag(THINNED[0]), "two chains"),
        (lambda: rj.summary(rj.window(THINNED, end=105)), "two draws"),
        (lambda: rj.summary(THINNED, [50]), "between 0 and 1"),
        (lambda: rj.summary({"mu": [1, 2]}), "coda_samples"),
        (lambda: rj.hpd_interval(THINNED, 95), "prob must lie"),
        (lambda: rj.geweke_diag(THINNED, 0.6, 0.6), "add up to 1"),
        (lambda: rj.autocorr_diag(THINNED, [3], relative=False), "multiples of the thinning"),
        (lambda: rj.window(THINNED, 106, 109), "No draw"),
        (lambda: THINNED[:, [99]], "positions from 0"),
        (lambda: THINNED[:, "p":"slow"], "positions from 0"),
        (lambda: THINNED["slwo"], "Did you mean 'slow'"),
        (lambda: rj.mcmc_list([THINNED[0], pd.DataFrame({"a": [1]})]), "same columns"),
        (lambda: rj.mcmc_list(THINNED[0].iloc[[0, 1, 5]]), "equal steps"),
    ],
)
def test_bad_calls_are_refused(call, message):
    with pytest.raises(jf.JagsflowError, match=message):
        call()
