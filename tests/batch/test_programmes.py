"""Wide tables, a standard for each analyte, and the table of verdicts. All data are simulated."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pandas.testing import assert_frame_equal
from scipy import stats

import jagsflow as jf
from jagsflow.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
SHAPE = stats.lognorm(0.4).ppf((np.arange(20) + 0.5) / 20)  # its mean is 1.08, and its P95 1.93


@pytest.fixture
def wide():
    """Lead is about 2 at a and 40 at b. Zinc is about 1 at a, and never detected at b."""
    zinc = [*SHAPE.round(3), *[0.05] * 20]
    return pd.DataFrame(
        {
            "site": np.repeat(["a", "b"], 20),
            "Lead (ug/L)": np.r_[2 * SHAPE, 40 * SHAPE],
            "Lead (ug/L) ND": False,
            "Zinc (mg/L)": zinc,
            "Zinc (mg/L) ND": np.repeat([False, True], 20),
        }
    )


@pytest.fixture
def long():
    return pd.DataFrame(
        {
            "analyte": np.repeat(["arsenic", "nitrate", "arsenic"], 20),
            "site": np.repeat(["a", "a", "b"], 20),
            "conc": np.r_[30 * SHAPE, 2 * SHAPE, 0.002 * SHAPE],
            "unit": np.repeat(["ug/L", "mg/L", "mg/L"], 20),
        }
    )


def means(fits, **asked):
    return fits.verdicts(**asked).xs("mean", level="quantity")


def test_a_wide_table_gives_one_table_of_verdicts(fit_each, wide, tmp_path):
    standards = {"Lead (ug/L)": "0.015 mg/L", "Zinc (mg/L)": 1.1, "Unmeasured": 3}
    formula = "censored({}, left=`{} ND`) ~ 1"
    fits = fit_each(formula, wide, each=list(standards)[:2], threshold=standards, out=tmp_path)
    found = means(fits)
    assert found.index.names == ["analyte", "site"]
    assert found["verdict"].tolist() == ["below", "above", "undecided", "below"]
    assert found["threshold"].tolist() == [15, 15, 1.1, 1.1]
    assert found["unit"].tolist() == ["ug/L", "ug/L", "mg/L", "mg/L"]
    assert found["method"].tolist() == ["model"] * 3 + ["likelihood bound"]

    clean = fits.table().loc["Zinc (mg/L)", "b"]
    assert (clean["status"], clean["mean_verdict"]) == ("ok", "below")
    assert np.isnan(clean["mean"]) and clean["method"] == "likelihood bound, binomial"
    assert clean["exceedance_ucl"] == pytest.approx(1 - 0.05 ** (1 / 20))
    assert fits.estimates().loc[("Zinc (mg/L)", "b", "exceedance"), "method"] == "binomial"

    seed = fits.table().loc[("Lead (ug/L)", "b"), "seed"]
    alone = jf.fit("`Lead (ug/L)` ~ 1", wide[20:], seed=seed)
    assert_frame_equal(fits["Lead (ug/L)", "b"].summary(), alone.summary())
    assert pd.read_csv(tmp_path / "verdicts.csv")["verdict"][::2].tolist() == [*found["verdict"]]
    for shown in repr(fits), (tmp_path / "overview.html").read_text(encoding="utf-8"):
        assert "The mean is above its threshold in 1 group, undecided in 1 and below in 2" in shown
        assert shown.index("Lead (ug/L) / b") < shown.index("Zinc (mg/L) / a") < shown.index("_ucl")


def test_each_needs_no_by(fit_each, wide):
    data = wide[:20].set_axis(["site", "Pb", "PbCen", "Zn", "ZnCen"], axis="columns")
    data = data.assign(Pb_limit=9, Zn_limit=0.1)
    fits = fit_each(
        "censored({}, left={}Cen) ~ 1", data, by=None, each=["Zn", "Pb"], threshold="{}_limit"
    )
    assert fits.table()["mean_verdict"].to_dict() == {"Zn": "above", "Pb": "below"}


@pytest.mark.parametrize(
    "threshold",
    [
        "standard",
        {"arsenic": "10 ug/L", "nitrate": 10},
        {"arsenic": "standard", "nitrate": "10000 ug/L"},
        pd.Series({("arsenic", "a"): 10, ("arsenic", "b"): 0.01, ("nitrate", "a"): 10}),
    ],
)
def test_each_group_gets_its_own_standard_in_its_own_unit(fit_each, long, threshold):
    data = long.assign(standard=np.repeat([10, 10, 0.01], 20))
    found = means(fit_each("conc ~ 1", data, by=["analyte", "site"], threshold=threshold))
    assert found["threshold"].tolist() == [10, 0.01, 10]
    assert found["verdict"].tolist() == ["above", "below", "below"]


def test_a_group_without_a_standard_says_so(fit_each, long):
    fits = fit_each("conc ~ 1", long, by=["analyte", "site"], threshold={"arsenic": "10 ug/L"})
    assert means(fits)["verdict"].tolist() == ["above", "below", ""]
    assert "no threshold" in means(fits).loc[("nitrate", "a"), "reason"]
    assert "with no verdict in 1" in repr(fits)
    assert means(fits, threshold={"nitrate": 1})["verdict"].tolist() == ["", "", "above"]
    with pytest.raises(jf.ModelError, match="differ in unit"):
        fits.estimates(10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 10}, "differ in unit"),
        ({"threshold": {"arsenic": 10}}, "differ in unit"),
        ({"threshold": "standard"}, "differ in unit"),
        ({"threshold": "varied"}, "several thresholds for arsenic / a"),
        ({"threshold": "standrd"}, "Did you mean 'standard'"),
        ({"threshold": {"Arsenic": 10}}, "Did you mean 'arsenic'"),
        ({"threshold": {"nitrate": 1, "b": 2}}, "different columns"),
        ({"threshold": "3 mg/kg"}, "cannot be converted"),
        ({"threshold": [1, 2]}, "A threshold is a number"),
        ({"each": ["conc"]}, "write {} in the formula"),
        ({"by": None}, "Say what to fit apart"),
        ({"contrasts": "zone"}, "no factor 'zone'"),
        ({"retest": "twice"}, "a plan such as"),
    ],
)
def test_an_unclear_question_is_refused_before_sampling(fit_each, long, options, message):
    data = long.assign(standard=np.repeat([10, 45, 10], 20), varied=range(1, 61))
    with pytest.raises(jf.JagsflowError, match=message):
        fit_each("conc ~ 1", data, burnin=10**9, **{"by": ["analyte", "site"]} | options)


def test_the_command_takes_a_file_of_standards(wide, tmp_path):
    wide.to_csv(tmp_path / "wide.csv", index=False)
    (tmp_path / "mcl.csv").write_text(
        "name,limit,unit\nLead (ug/L),0.015,mg/L\nZinc (mg/L),5,mg/L\n"
    )
    arguments = ["fit", tmp_path / "wide.csv", "censored({}, left=`{} ND`) ~ 1", "--by", "site"]
    arguments += ["--each", "Lead (ug/L),Zinc (mg/L)", "--thresholds", tmp_path / "mcl.csv"]
    arguments += ["--threshold", "Zinc (mg/L)=500 ug/L", "--json", "--cores", 1, "--seed", 1]
    groups = json.loads(CliRunner().invoke(main, list(map(str, arguments))).stdout)["groups"]
    assert [each["threshold"] for each in groups] == [15, 15, 0.5, 0.5]
    assert [each["mean_verdict"] for each in groups] == ["below", "above", "above", "below"]


def test_families_are_averaged_in_a_batch(fit_each):
    values = stats.weibull_min(6).ppf((np.arange(60) + 0.5) / 60)
    data = pd.DataFrame({"site": np.repeat(["a", "b"], [60, 20]), "y": np.r_[values, SHAPE**3]})
    fits = fit_each("y ~ 1", data, family="auto")
    assert fits.table()["family"].tolist() == ["weibull", "lognormal"]
    alone = jf.fit("y ~ 1", data[60:], "auto", seed=fits.table().loc["b", "seed"]).estimates()
    assert_frame_equal(fits.estimates().loc["b", alone.columns], alone)
