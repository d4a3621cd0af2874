"""Files that earlier releases saved, with what those releases made of them. All are frozen."""

import json
from pathlib import Path

import h5py
import pytest

import jagsflow as jf
from jagsflow.bugs.program import Region
from jagsflow.storage.migrations import from_format_1

FOLDER = Path(__file__).parents[1] / "reference"
RELEASED = {
    f"{path.stem}_{name}": figures
    for path in sorted(FOLDER.glob("format*.json"))
    for name, figures in json.loads(path.read_text()).items()
}

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")


@pytest.mark.parametrize("name", RELEASED)
def test_a_saved_fit_samples_on_as_it_did_also_after_saving_again(name, tmp_path):
    first = jf.load(FOLDER / f"{name}.nc")
    for fit in first, jf.load(first.save(tmp_path / "again.nc")):
        means, expected = fit.extend(20).summary()["mean"], RELEASED[name]["extended"]
        assert means[[*expected]].to_dict() == pytest.approx(expected)
        assert len(means) == len(expected) or fit.models  # which adds other families' parameters
        if elpd := RELEASED[name].get("elpd"):
            assert fit.loo().elpd == pytest.approx(elpd)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I(2 * t %% 7)", "I((2 * t) %% 7)"),
        ("u + I(1 - t/2%%3 * u %% 2)", "u + I(1 - ((t/2)%%3 * u) %% 2)"),
        ("I(-t * -u^2 %% 7 > 1)", "I((-t * -u^2) %% 7 > 1)"),
        ("log(abs(t) * (u + 1) %% 7, base = 2)", "log((abs(t) * (u + 1)) %% 7, base = 2)"),
        ("(x | g) + I((a | b) * 2) + (1 || h)", "(x || g) + I((a | b) * 2) + (1 || h)"),
        *[(same, same) for same in ["t * I(u %% 7 * 2)", "I(t * u + t %% 7)", "`a * b %% c`"]],
    ],
)
def test_a_format_1_formula_keeps_its_meaning(old, new):
    assert from_format_1(old) == new


@pytest.mark.parametrize("marked", [False, True])
def test_format_1_keeps_its_labels_and_values_when_saved_again(marked, tmp_path):
    """Release 0.2.0 saved such a fit with its formula as written, and a mark."""
    first = jf.load(FOLDER / "format1_slopes.nc")
    path = first.save(tmp_path / "again.nc")
    if marked:
        with h5py.File(path, "r+") as file:
            record = json.loads(file["jagsflow"].attrs["record"])
            del record["spec"]["renamed"]
            side = record["spec"]["formula"].partition("~")[2].strip()
            record["spec"] |= {"format_1": True, "sides": {"eta": side}}
            file["jagsflow"].attrs["record"] = json.dumps(record)
    again = jf.load(path)
    assert "I(2 * t%%7)" in again.effects().index
    assert again.predict().equals(first.predict())


def test_format_1_keeps_the_meaning_that_its_formula_had():
    """There (x | g) was independent, and 2 * t %% 7 was (2 * t) %% 7."""
    fit = jf.load(FOLDER / "format1_slopes.nc")
    assert not any(name.startswith("cor") for name in fit.summary().index)
    # Both releases merge rows that are alike, in different ways.
    mean = fit.estimates().loc[("overall", "mean"), "estimate"]
    assert mean == pytest.approx(RELEASED["format1_slopes"]["mean"], rel=0.005)


@pytest.mark.parametrize("name", ["format2_weights", "format3_weights"])
def test_a_weighted_fit_keeps_its_weights_and_its_scaled_terms(name):
    """Format 2 holds the copies, and format 3 the weights."""
    fit = jf.load(FOLDER / f"{name}.nc")
    assert fit.loo().n_data_points == RELEASED[name]["rows"]
    assert fit.predict()["median"].tolist() == pytest.approx(RELEASED[name]["medians"])
    means = fit.estimates().xs("mean", level="quantity")["estimate"]
    assert means.tolist() == pytest.approx(RELEASED[name]["means"])


@pytest.mark.parametrize("name", ["format3_weights", "format3_own"])
def test_the_regions_that_draws_must_visit_come_back(name, tmp_path):
    first = jf.load(FOLDER / f"{name}.nc")
    expected = tuple(
        Region(element, float(low), float(high), share)
        for element, low, high, share in RELEASED[name]["regions"]
    )
    for fit in first, first.extend(20), jf.load(first.save(tmp_path / "again.nc")):
        assert fit.program.regions == fit.run.regions == expected
        assert fit.run.missed[0] in expected and not fit.converged


@pytest.mark.parametrize("name", [name for name in RELEASED if "limits" in RELEASED[name]])
def test_a_saved_fit_keeps_its_limits(name):
    found = jf.load(FOLDER / f"{name}.nc").estimates()["ucl"]
    assert found.tolist() == pytest.approx(RELEASED[name]["limits"])
