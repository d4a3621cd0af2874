"""Saving and resuming. All data are simulated."""

import arviz as az
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import jagsflow as jf
from jagsflow import fitting


@pytest.fixture
def sampled(monkeypatch):
    """The seeds of the fits that really ran."""
    seeds, run = [], fitting.run
    monkeypatch.setattr(fitting, "run", lambda p, s, *w: seeds.append(s.seed) or run(p, s, *w))
    return seeds


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix}


def test_only_missing_or_damaged_groups_are_fitted_again(fit_each, simulate, tmp_path, sampled):
    data = simulate(4).assign(x=[0.0, 1.0] * 40)
    first = fit_each("conc ~ x", data, seed=None, out=tmp_path)  # the folder remembers the seed
    before = contents(tmp_path)
    next(tmp_path.glob("groups/s00*.json")).unlink()
    next(tmp_path.glob("groups/s01*.json")).write_text('{"group": [')
    next(tmp_path.glob("groups/s02*.nc")).write_bytes(b"cut short")
    second = fit_each("conc ~ x", data, seed=None, out=tmp_path)
    assert sorted(sampled[4:]) == sorted(first.table()["seed"][:3])
    assert contents(tmp_path) == before
    assert_frame_equal(second.estimates(), first.estimates(), check_exact=True)
    saved = jf.load(next(tmp_path.glob("groups/s02*.nc")))
    assert saved.summary()["mean"].tolist() == first.summary().loc["s02", "mean"].tolist()


def test_another_run_is_never_reused_or_replaced_unasked(fit_each, simulate, tmp_path, sampled):
    data = simulate(1)
    first = fit_each("conc ~ 1", data, out=tmp_path)
    before, other = contents(tmp_path), data.replace({data["conc"][0]: "50"})
    changes = {"seed": 2, "family": "gamma", "chains": 3, "priors": {"mu": "dnorm(0, 1)"}}
    for name, value in (changes | {"threshold": 2, "data": other}).items():
        with pytest.raises(jf.JagsflowError, match=f"differs in: {name}\\. "):
            fit_each("conc ~ 1", **{"data": data, name: value}, out=tmp_path)
    assert contents(tmp_path) == before and len(sampled) == 1

    (tmp_path / "groups" / "mine.txt").write_text("mine")
    second = fit_each("conc ~ 1", other, out=tmp_path, overwrite=True)
    assert second.table()["mean"].item() > first.table()["mean"].item()
    assert sorted(path.suffix for path in tmp_path.glob("groups/*")) == [".json", ".nc", ".txt"]


@pytest.mark.parametrize("name", ["groups.csv", "run.json"])
def test_the_users_own_file_is_left_alone(fit_each, simulate, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(jf.JagsflowError, match=f"Already there: .*{name}"):
        fit_each("conc ~ 1", simulate(1), out=tmp_path)
    assert contents(tmp_path) == {name: b"mine"}


def test_an_edited_report_is_left_alone(fit_each, simulate, tmp_path, sampled):
    fit_each("conc ~ 1", simulate(1), out=tmp_path)
    (tmp_path / "groups.csv").write_text("annotated")
    with pytest.raises(jf.JagsflowError, match="Already there"):
        fit_each("conc ~ 1", simulate(1), out=tmp_path)
    fit_each("conc ~ 1", simulate(1), out=tmp_path, overwrite=True)
    assert "s00" in (tmp_path / "groups.csv").read_text() and len(sampled) == 1


def test_any_key_is_safe_as_a_file_name_and_in_a_spreadsheet(fit_each, simulate, tmp_path):
    sites = ["../a", "NO3/NO2", "Pb", "pb", "=1+1", "铅" * 300]
    fits = fit_each("conc ~ 1", simulate(sites).astype({"site": "category"}), out=tmp_path / "out")
    saved = list(tmp_path.rglob("*.nc"))
    assert {path.parent for path in saved} == {tmp_path / "out" / "groups"}
    assert len({path.name.casefold() for path in saved}) == len(sites)
    assert fits["pb"].summary().loc["mu", "mean"] == pytest.approx(3, abs=0.4)
    written = pd.read_csv(tmp_path / "out" / "groups.csv")["site"]
    assert set(written) == {*sites, "'=1+1"} - {"=1+1"}


def test_an_unwritable_folder_is_refused_before_sampling(fit_each, simulate, tmp_path, sampled):
    (tmp_path / "file").touch()
    with pytest.raises(jf.JagsflowError, match="Cannot write"):
        fit_each("conc ~ 1", simulate(1), out=tmp_path / "file" / "out")
    assert not sampled


def test_a_passing_fault_is_tried_again_on_resuming(fit_each, simulate, tmp_path, monkeypatch):
    def run_out(*_):
        raise MemoryError("no room")

    with monkeypatch.context() as patch, pytest.warns(jf.JagsflowWarning):
        patch.setattr(fitting, "run", run_out)
        assert "no room" in fit_each("conc ~ 1", simulate(1), out=tmp_path).failures["s00"]
    assert not fit_each("conc ~ 1", simulate(1), out=tmp_path).failures
    assert "no room" not in (tmp_path / "groups.csv").read_text()


def test_another_run_keeps_private_reports_private(fit_each, simulate, tmp_path):
    fit_each("conc ~ 1", simulate(1), out=tmp_path, threshold=3)
    for name in contents(tmp_path):
        (tmp_path / name).chmod(0o600)
    fit_each("conc ~ 1", simulate(1), out=tmp_path, seed=2, overwrite=True)
    assert "verdicts.csv" not in contents(tmp_path)
    assert {(tmp_path / name).stat().st_mode & 0o777 for name in contents(tmp_path)} == {0o600}


def test_a_saved_group_opens_whole_and_in_arviz(fit_each, simulate, tmp_path):
    data = simulate(1, 30).assign(zone=["µ", "b"] * 15, well=list("abcde") * 6)
    kept = fit_each("conc ~ zone + (1 | well)", data)["s00"]
    saved = fit_each("conc ~ zone + (1 | well)", data, out=tmp_path)["s00"]
    assert saved.idata.equals(kept.idata) and repr(saved) == repr(kept)
    assert az.from_netcdf(next(tmp_path.glob("groups/*.nc"))).posterior.equals(kept.idata.posterior)
