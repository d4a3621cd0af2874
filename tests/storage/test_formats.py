"""Files that earlier releases saved, with what those releases made of them. All are frozen."""

import json
from pathlib import Path

import pytest

import jagsflow as jf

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
        assert fit.extend(20).summary()["mean"].to_dict() == pytest.approx(
            RELEASED[name]["extended"]
        )
        if elpd := RELEASED[name].get("elpd"):
            assert fit.loo().elpd == pytest.approx(elpd)


def test_format_1_keeps_the_meaning_that_its_formula_had():
    """There (x | g) was independent, and 2 * t %% 7 was (2 * t) %% 7."""
    fit = jf.load(FOLDER / "format1_slopes.nc")
    assert not any(name.startswith("cor") for name in fit.summary().index)
    # Both releases merge rows that are alike, in different ways.
    mean = fit.estimates().loc[("overall", "mean"), "estimate"]
    assert mean == pytest.approx(RELEASED["format1_slopes"]["mean"], rel=0.005)
