import errno
import gc
import sys
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracle import ROOT, reference

import jagsflow as jf

TABLE = pd.DataFrame(reference("regression")["data"])
FORMULA = "interval(lower, upper) ~ date + zone + log(dose) + (1 | well)"


@pytest.fixture(scope="module")
def fit():
    return jf.fit("interval(lower, upper) ~ 1", TABLE, "gamma", seed=1)


def assert_same(loaded, fit):
    assert repr(loaded) == repr(fit)
    assert loaded.summary().equals(fit.summary())
    assert loaded.idata.equals(fit.idata)
    assert (loaded.program.code, loaded.versions) == (fit.program.code, fit.versions)
    np.testing.assert_equal(loaded.program.data, fit.program.data)
    assert loaded.extend(20).summary().equals(fit.extend(20).summary())


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"µ{k}" for k in range(72)], name="sample"),
        pd.date_range("2020-01-01", periods=72, tz="Europe/Oslo"),
        pd.MultiIndex.from_product([["a", "b"], np.arange(36) / 3]),
    ],
)
def test_a_regression_comes_back_whole(index, tmp_path):
    table = TABLE.assign(dose=TABLE.dose.mask(TABLE.index == 4)).set_axis(index)
    fit = jf.fit(FORMULA, table, priors={"sigma": "dt(0, 1, 3) T(0.1, )"}, seed=1)
    loaded = jf.load(fit.save(tmp_path / "fit.nc"))
    assert_same(loaded, fit)
    pd.testing.assert_frame_equal(loaded.predict(), fit.predict(), check_freq=False)
    new = TABLE[:3].assign(well=99)
    assert loaded.predict(new).equals(fit.predict(new))
    assert_same(jf.load(loaded.save(tmp_path / "again.nc")), fit)


def test_a_hand_written_model_comes_back_whole(tmp_path):
    model = "model { for (i in 1:2) { for (j in 1:2) { B[i, j] ~ dnorm(m[i, j], 1) } } }"
    fit = jf.sample(
        model, {"m": [[1, 2], [3, 4]], "B": [[1, None], [None, None]]}, monitor="B", seed=1
    )
    assert_same(jf.load(fit.save(tmp_path / "fit.nc")), fit)


def test_format_1_still_opens():
    """This file is frozen: never write it again."""
    folder = ROOT / "tests" / "reference"
    loaded = jf.load(folder / "format1.nc")
    expected = pd.read_csv(folder / "format1.csv", index_col=0)
    pd.testing.assert_frame_equal(loaded.summary()[expected.columns], expected)
    assert loaded.program.spec.priors["sigma"].arguments == (0, 1)
    assert (loaded.predict(TABLE[:2])["median"] > 0).all()
    assert loaded.extend(2000).converged


def test_arviz_opens_the_file(fit, tmp_path):
    assert az.from_netcdf(fit.save(tmp_path / "fit.nc")).posterior.equals(fit.idata.posterior)


def test_saving_replaces_a_fit_but_no_other_file(fit, tmp_path):
    longer = fit.extend(20)
    assert jf.load(longer.save(fit.save(tmp_path / "fit.nc"))).summary().equals(longer.summary())
    (tmp_path / "results.csv").write_text("precious")
    with pytest.raises(jf.JagsflowError, match="Already there"):
        fit.save(tmp_path / "results.csv")
    assert (tmp_path / "results.csv").read_text() == "precious"


def test_files_that_are_not_whole_fits(fit, tmp_path):
    whole = fit.save(tmp_path / "fit.nc").read_bytes()
    foreign = bytes(fit.idata.to_netcdf(engine="h5netcdf"))
    for k, content in enumerate([b"", b"a,b\n1,2\n", whole[:-100], whole[:2000], foreign]):
        (path := tmp_path / f"{k}.nc").write_bytes(content)
        with pytest.raises(jf.DataError, match="not a whole jagsflow fit"):
            jf.load(path)
    with pytest.raises(jf.DataError, match="no file"):
        jf.load(tmp_path / "absent.nc")


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    xr.DataTree.from_dict({"jagsflow": xr.Dataset(attrs={"format": 99})}).to_netcdf(
        tmp_path / "a.nc"
    )
    with pytest.raises(jf.DataError, match="Upgrade"):
        jf.load(tmp_path / "a.nc")


def test_a_full_disk_leaves_the_earlier_file_whole(fit, tmp_path, monkeypatch):
    def fill_up(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    earlier = fit.save(tmp_path / "fit.nc").read_bytes()
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(jf.JagsflowError, match="No space left"):
        fit.save(tmp_path / "fit.nc", overwrite=True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [earlier]


def test_a_folder_is_not_a_file(fit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(jf.JagsflowError, match="is a folder"):
        fit.save(".", overwrite=True)
    with pytest.raises(jf.DataError, match=r"Load its fit: out.fit\.nc"):
        jf.load(fit.save("out/fit.nc").parent)


def test_a_half_zeroed_file_gives_one_error(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "unraisablehook", (ignored := []).append)
    whole = (path := fit.save(tmp_path / "fit.nc")).read_bytes()
    for kept in range(100, len(whole) // 2, len(whole) // 40):
        path.write_bytes(whole[:kept].ljust(len(whole), b"\0"))
        with pytest.raises(jf.DataError, match="not a whole jagsflow fit"):
            jf.load(path)
    gc.collect()
    assert not ignored
