"""What fit_each answers for good groups and bad ones. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import jagsflow as jf


def with_rows(table, site, *results):
    return pd.concat([table, pd.DataFrame({"site": site, "conc": results})], ignore_index=True)


def test_each_group_is_the_fit_of_its_own_rows(fit_each, simulate):
    data = simulate()
    fits = fit_each("conc ~ 1", data, threshold=3)
    table = fits.table()
    assert list(fits) == ["s00", "s01", "s02"] and not fits.failures
    assert table["seed"].is_unique
    for site, rows in data.groupby("site"):
        row = table.loc[site]
        alone = jf.fit("conc ~ 1", rows, seed=row["seed"])
        summary, estimates = alone.summary(), alone.estimates(3)
        assert_frame_equal(fits[site].summary(), summary)
        assert_frame_equal(fits.summary().loc[site, summary.columns], summary, check_names=False)
        assert_frame_equal(fits.estimates().loc[site, estimates.columns], estimates)
        assert_frame_equal(fits.estimates(9).loc[site, estimates.columns], alone.estimates(9))
        assert row["p95_ucl"] == estimates.loc["p95", "ucl"]
        assert row["exceedance"] == estimates.loc["exceedance", "estimate"]
        assert row["r_hat"] == summary["r_hat"].max()
        assert row["ess"] == summary[["ess_bulk", "ess_tail"]].min(axis=None)
        assert row["below"] == rows["conc"].str.startswith("<").sum()


def test_a_result_depends_on_the_seed_and_key_but_not_on_other_groups(fit_each, simulate):
    data = simulate()
    first = fit_each("conc ~ 1", data).table()
    others = data[data["site"] != "s00"].sort_values("site", ascending=False, kind="stable")
    assert_frame_equal(fit_each("conc ~ 1", others).table(), first[1:], check_exact=True)
    assert (fit_each("conc ~ 1", data, seed=2).table()["mean"] != first["mean"]).all()


def test_failed_groups_are_in_every_table_and_the_rest_finish(fit_each, simulate):
    data = with_rows(simulate(1), "flat", "<1", ">0.1", "<0.5")
    data = with_rows(data, "typo", "1", "2", "1..5")
    with pytest.warns(jf.JagsflowWarning, match="2 of 3 groups could not be fitted: flat, typo"):
        fits = fit_each("conc ~ 1", data)
    assert list(fits) == ["s00"] and len(fits) == 1 and "typo" not in fits
    assert "row 25: '1..5'" in fits.failures["typo"]
    flat = fits.table().loc["flat"]
    assert (flat["status"], flat["rows"], flat["below"]) == ("failed", 3, 2)
    assert flat["limits"] == "<0.5 (1), <1 (1), >0.1 (1)" and np.isnan(flat["mean"])
    for table in (fits.summary().xs("mu", level=1), fits.estimates().xs("mean", level=1)):
        assert table["reason"].to_dict() == fits.failures | {"s00": ""}
    assert "<0.5 (1), <1 (1)" in repr(fits)
    with pytest.raises(KeyError, match="no spread"):
        fits["flat"]


def test_unconverged_groups_fail_aloud_and_give_no_estimates(fit_each, simulate):
    with pytest.warns(jf.ConvergenceWarning, match="2 of 2 groups did not converge"):
        fits = fit_each("conc ~ 1", simulate(2), draws=20)
    assert not fits and "NOT CONVERGED" in fits.failures["s01"]
    assert (fits.table()["status"] == "not converged").all()
    assert (fits.table()["ess"] < 1000).all() and fits.estimates()["estimate"].isna().all()
    assert fits.unconverged("s01").extend(1500).converged


def test_rows_with_a_blank_key_are_reported(fit_each, simulate):
    data = simulate([7, 8]).assign(parameter="Pb")
    whole = fit_each("conc ~ 1", data, by=["parameter", "site"])
    data.loc[20, "site"], data.loc[21, "parameter"] = np.nan, " "  # site 7 becomes 7.0
    with pytest.warns(jf.JagsflowWarning, match="Pb / \\(blank\\)"):
        fits = fit_each("conc ~ 1", data, by=["parameter", "site"])
    assert "no site in row 20" in fits.failures["Pb", None]
    assert "no parameter in row 21" in fits.failures[None, 8]
    assert fits.table()["rows"].tolist() == [20, 18, 1, 1]
    assert_frame_equal(fits["Pb", 7].summary(), whole["Pb", 7].summary())
    assert list(fits.summary().reset_index())[:3] == ["parameter", "site", "parameter_"]


def test_a_blank_does_not_round_long_identifiers(fit_each, simulate):
    data = simulate(1).assign(analyte="Pb", site=pd.array([2**60 + 1] * 19 + [None], "Int64"))
    for by in ("site", ["site", "analyte"]):
        with pytest.warns(jf.JagsflowWarning):
            fits = fit_each("conc ~ 1", data, by=by)
        for table in (fits.table(), fits.summary()):
            assert f"\n{2**60 + 1}," in table.reset_index().to_csv(index=False)


def test_codes_are_settled_for_the_whole_table(fit_each):
    # Alone, site a's ones would be events. Beside site b's twos, they are censored.
    status = [1, 1, 1, 1, 1, 2, 2, 2]
    data = {"site": list("aaabbbbb"), "time": np.arange(1.0, 9), "status": status}
    with pytest.warns(jf.JagsflowWarning):
        fits = fit_each("Surv(time, status) ~ 1", data)
    assert fits.table()["above"].tolist() == [3, 2]
    assert "above its limit" in fits.table().loc["a", "cautions"]


def test_groups_may_differ_in_unit_but_none_may_mix_them(fit_each, simulate):
    data = simulate().assign(unit=["mg/L"] * 20 + ["ug/L"] * 39 + ["mg/L"])
    with pytest.raises(jf.ModelError, match=r"differ in unit \(mg/L, ug/L\)"):
        fit_each("conc ~ 1", data, threshold=2)
    with pytest.warns(jf.JagsflowWarning):
        fits = fit_each("conc ~ 1", data, threshold="2 mg/L")
    assert fits.table()["exceedance"]["s00"] > 0.01 > fits.table()["exceedance"]["s01"]
    assert fits.table()["unit"].tolist() == ["mg/L", "ug/L", ""]
    assert "mixes 2 units" in fits.failures["s02"]


def test_cautions_reach_the_table(fit_each, simulate):
    data = with_rows(simulate(1), "clean", "<1", "<1")
    priors = {"mu": "dnorm(0, 1)", "sigma": "dlnorm(0, 4)"}
    with pytest.warns(jf.JagsflowWarning, match="1 of 2 groups came with a caution: clean"):
        fits = fit_each("conc ~ 1", data, priors=priors)
    assert "mu rests on your prior" in fits.table().loc["clean", "cautions"]
    assert "mu rests on your prior" in repr(fits)


def test_a_regression_notes_dropped_rows_and_another_baseline(fit_each, simulate):
    data = simulate(2, 30).assign(zone=list("abc") * 10 + list("bc") * 14 + ["b", None])
    fits = fit_each("conc ~ zone", data)
    table = fits.table()
    assert table["left_out"].tolist() == [0, 1]
    assert "missing predictor" in table.loc["s01", "notes"]
    assert "compare with zone = b" in table.loc["s01", "notes"]
    assert "compare with" not in table.loc["s00", "notes"]
    assert table.loc["s01", "p95"] == fits["s01"].estimates().loc[("overall", "p95"), "estimate"]
    assert fits.estimates().index.names == ["site", "where", "quantity"]


def test_labels_stay_text_in_html(fit_each, simulate, tmp_path):
    label = "<script>alert(1)</script>"
    with pytest.warns(jf.JagsflowWarning):
        fits = fit_each("conc ~ 1", with_rows(simulate([label]), "<img src=x>", "<1"))
    for html in (fits._repr_html_(), fits.report(tmp_path / "page.html").read_text()):
        assert "&lt;script&gt;alert" in html and "&lt;img src=x" in html
        assert label not in html and "<img src=x" not in html
    with pytest.raises(jf.JagsflowError, match="Already there"):
        fits.report(tmp_path / "page.html")


def test_tables_alone_can_be_kept(fit_each, simulate):
    fits = fit_each("conc ~ 1", simulate(1), keep_draws=False, draws=2000)
    assert fits.table().loc["s00", "draws"] == 2000
    with pytest.raises(jf.JagsflowError, match="keep_draws"):
        fits["s00"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "Site"}, "Did you mean 'site'"),
        ({"by": []}, "one column or a list"),
        ({"by": ["site", "site"]}, "twice"),
        ({"form": "fast"}, "no form 'fast'"),
        ({"priors": {"sigm": "dexp(1)"}}, "no parameter 'sigm'"),
        ({"threshold": -1}, "above 0"),
        ({"executor": 4}, "or a Dask Client"),
        ({"chain": 2}, "no option 'chain'"),
        ({"draws": 10_000_000}, "Pass out="),
    ],
)
def test_what_suits_no_group_is_refused_at_once(fit_each, simulate, options, message):
    with pytest.raises(jf.JagsflowError, match=message):
        fit_each("conc ~ 1", simulate(), **options)


def test_a_curve_is_no_trend_by_group_either(fit_each, simulate):
    fits = fit_each("conc ~ year + I(year^2)", simulate(1, 40).assign(year=range(40)))
    assert "no one row is its trend" in repr(fits) and "whole period" not in repr(fits)
