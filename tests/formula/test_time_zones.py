"""A new time means what it would have meant in the fitted data. The data are simulated."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import jagsflow as jf
from jagsflow.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
HOURS = np.arange(48.0)
# The value is the hours since the first time, so a median says how a new time was read.
Y = HOURS + np.random.default_rng(1).normal(0, 0.01, 48)
CLOCKS = pd.date_range("2024-07-01", periods=48, freq="h")
OSLO = CLOCKS.tz_localize("Europe/Oslo")
AUTUMN = pd.date_range("2024-10-26", periods=48, freq="h", tz="Europe/Oslo")


def fitted(times, formula="y ~ t"):
    return jf.fit(formula, pd.DataFrame({"y": Y, "t": times}), family="normal", seed=1, cores=1)


def hours(fit, times):
    found = fit.estimates(at={"t": times}).xs("median", level="quantity")["estimate"]
    return found.round(1).tolist()


@pytest.mark.parametrize(
    "times",
    [
        OSLO,
        OSLO.astype(object),
        OSLO.astype(str),
        OSLO.tz_convert("dateutil/Europe/Oslo"),
        OSLO.tz_convert(timezone(timedelta(hours=2), "summer time")),
    ],
    ids=["named", "objects", "text", "dateutil", "offset"],
)
def test_a_new_time_takes_the_fitted_zone(times, tmp_path):
    fit = fitted(times)
    noon = pd.Timestamp("2024-07-01 12:00")
    for each in (fit, jf.load(fit.save(tmp_path / "fit.nc"))):
        assert hours(each, ["2024-07-01 12:00", "2024-07-01T12:00Z", "2024-07-02"]) == [12, 14, 24]
        assert hours(each, [noon, noon.tz_localize("Asia/Tokyo")]) == [12, 5]
        assert hours(each, [noon.date()]) == [0]
        assert round(each.predict(pd.DataFrame({"t": [noon]})).iloc[0, 0]) == 12
        assert "with no time zone is taken to be in" in repr(each)


def test_the_clocks_change():
    fit = fitted(AUTUMN)
    assert hours(fit, ["2024-10-27 01:00", "2024-10-27 03:00"]) == [25, 28]
    assert hours(fit, ["2024-10-27 02:00+02:00", "2024-10-27 02:00+01:00"]) == [26, 27]
    for time in ("2024-10-27 02:30", "2024-03-31 02:30"):
        with pytest.raises(jf.DataError, match=f"Europe/Oslo, whose clocks skip or repeat {time}"):
            hours(fit, ["2024-10-27", time])


def test_several_offsets_name_no_zone(tmp_path):
    fit = fitted(AUTUMN.astype(str))
    for each in (fit, jf.load(fit.save(tmp_path / "fit.nc"))):
        assert hours(each, ["2024-10-27 03:00+01:00"]) == [28]
        with pytest.raises(jf.DataError, match="share no named time zone"):
            hours(each, ["2024-10-27 03:00"])
    assert fit.report(tmp_path / "report").exists()


@pytest.mark.parametrize("time", ["2024-07-01T12:00Z", OSLO[12]])
def test_a_fit_without_a_zone_refuses_a_time_with_one(time):
    fit = fitted(CLOCKS)
    assert hours(fit, ["2024-07-01 12:00"]) == [12]
    with pytest.raises(jf.DataError, match="t was fitted without a time zone"):
        hours(fit, [time])


def test_fitted_times_have_a_zone_in_all_rows_or_none():
    with pytest.raises(jf.DataError, match="with a zone.*and without, such as 2024-07-01 00:00"):
        fitted(["2024-07-01 00:00", *OSLO[1:].astype(str)])
    assert hours(fitted([None, *OSLO[1:].astype(str)]), ["2024-07-01 12:00"]) == [12]


@pytest.mark.parametrize("time", ["2024-07-02", "2024-07-01T22:00Z"])
def test_a_condition_is_in_the_fitted_zone(time):
    table = pd.DataFrame({"y": Y - HOURS + (HOURS >= 24), "t": OSLO})
    fit = jf.fit(f"y ~ I(t >= '{time}')", table, family="normal", seed=1, cores=1)
    assert hours(fit, ["2024-07-01 23:00", "2024-07-02 00:00"]) == [0, 1]


@pytest.mark.parametrize("formula", ["y ~ factor(t)", "y ~ (1 | t)"])
def test_times_that_label_levels(formula):
    table = pd.DataFrame({"y": Y - HOURS + HOURS // 12, "t": OSLO[:4].repeat(12)})
    fit = jf.fit(formula, table, family="normal", seed=1, cores=1)
    assert hours(fit, ["2024-07-01 01:00", "2024-07-01T01:00Z"]) == [1, 3]


def test_the_trend_plot_shows_the_fitted_clock():
    figure = fitted(OSLO).plot("trend")
    axes = figure.axes[0]
    figure.draw_without_rendering()
    ticks = {label.get_text(): label.get_position()[0] for label in axes.get_xticklabels()}
    assert np.interp(ticks["Jul-02"], *axes.lines[0].get_xydata().T) == pytest.approx(24, abs=0.1)


def test_a_file_keeps_its_zone(tmp_path):
    pd.DataFrame({"y": Y, "t": OSLO}).to_csv(path := tmp_path / "data.csv", index=False)
    assert (jf.read_table(path)["t"] == OSLO).all()
    arguments = ["fit", str(path), "y ~ t", "--family", "normal", "--seed", "1", "--json"]
    arguments += ["--at", "t=2024-07-01 12:00", "--at", "t=2024-07-01T12:00Z"]
    printed = CliRunner().invoke(main, arguments, catch_exceptions=False)
    rows = json.loads(printed.stdout)["estimates"].values()
    assert [round(row["median"]["estimate"], 1) for row in rows] == [12, 14]


def test_a_file_with_a_zone_in_some_rows_says_how_it_read_the_others(tmp_path):
    (path := tmp_path / "data.csv").write_text(
        "t,y\n2024-07-01T12:00+02:00,1\n2024-07-01 13:00,2\n"
    )
    table = jf.read_table(path)
    assert table["t"].tolist() == [CLOCKS[10], CLOCKS[13]]
    assert "read as UTC, for having no time zone" in table.attrs["notes"]["t"]


def test_a_batch_keeps_the_zone(tmp_path):
    table = pd.DataFrame({"y": Y, "t": OSLO, "site": ["a", "b"] * 24})
    options = {"by": "site", "family": "normal", "seed": 1, "out": tmp_path}
    with ThreadPoolExecutor(1) as thread:
        fits = jf.fit_each("y ~ t", table, executor=thread, **options)
    assert hours(fits, ["2024-07-01 12:00"]) == [12, 12]
