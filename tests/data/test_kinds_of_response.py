"""Times to events, titres, MICs, totals, counts and true zeros. All data here are made up."""

import numpy as np
import pandas as pd
import pytest
from numpy import inf, nan

import jagsflow as jf
from jagsflow.batch.groups import Groups
from jagsflow.core.errors import Caution
from jagsflow.data.response import is_survival, read_response
from jagsflow.model.request import Request


def read(spelling, columns, positive=True, **options):
    return read_response(spelling, columns, positive=positive, **options)


def pairs(spelling, columns, **options):
    values = read(spelling, columns, **options).values
    return list(zip(values.lower.tolist(), values.upper.tolist(), strict=True))


def test_is_survival():
    assert all(map(is_survival, ["Surv(t)", " survival::Surv (a, b, type='interval2')"]))
    assert not any(map(is_survival, ["Surv", "Survival(t)", "censored(t, right=s)", "`Surv(t)`"]))


@pytest.mark.parametrize(
    ("spelling", "columns", "message"),
    [
        ("Surv(t, s)", {"t": [0, 2], "s": [1, 1]}, "event at time 0.* row 0.*half a unit"),
        ("Surv(t, s)", {"t": [-1, 2], "s": [0, 1]}, "negative time in row 0"),
        ("Surv(t, s)", {"t": ["soon", 2], "s": [0, 1]}, "Give each time as a number"),
        ("Surv(t, s)", {"t": [1, 2], "s": ["well", "Died at home"]}, 's == "Died at home"'),
        ("Surv(t, s == 'Dead')", {"t": [1, 2], "s": [None, "Dead"]}, "no status, in row 0"),
        ("Surv(t, s != 'Alive')", {"t": [1, 2], "s": ["", "Alive"]}, "no status, in row 0"),
        ("censored(t, right=s == 'Alive')", {"t": [1, 2, 3], "s": ["", "Alive", "Dead"]}, "row 0"),
        ("Surv(t, s == 'Dead')", {"t": [1, 2], "s": ["Unknown", "Dead"]}, "no status, in row 0"),
        ("Surv(y, os_cnsr)", {"y": [1, 2], "os_cnsr": [0, 1]}, "the opposite"),
        ("Surv(t, CNSR)", {"t": [1, 2], "CNSR": [0, 1]}, r"Surv\(t, CNSR == 0\)"),
        ("Surv(t, is_censored)", {"t": [1, 2], "is_censored": [True, False]}, "the opposite"),
        ("Surv(t, alive)", {"t": [1, 2], "alive": ["yes", "no"]}, "the opposite"),
        ("censored(t, right=died)", {"t": [1, 2], "died": [0, 1]}, "right=died == 0"),
    ],
)
def test_errors_speak_of_times_and_events(spelling, columns, message):
    with pytest.raises(jf.DataError, match=message) as refusal:
        read(spelling, columns)
    assert not any(word in str(refusal.value) for word in ("detect", "limit", "normal"))


def test_a_flag_named_for_the_opposite_is_refused_until_it_is_compared():
    columns = {"y": [1, 2], "Detected": [False, True]}
    with pytest.raises(jf.DataError, match="the opposite.*detected=Detected"):
        read("censored(y, left=Detected)", columns)
    assert pairs("censored(y, left=Detected == 0)", columns) == [(-inf, 1), (2, 2)]


def test_cens_as_a_status_is_read_as_in_r_with_a_caution():
    columns = {"t": [1, 2], "cens": [0, 1]}
    assert pairs("Surv(t, cens)", columns) == [(1, inf), (2, 2)]
    assert isinstance(read("Surv(t, cens)", columns).notes[-1], Caution)
    assert not any(isinstance(n, Caution) for n in read("Surv(t, cens == 1)", columns).notes)


def test_a_row_without_a_status_can_be_left_out():
    columns = {"t": [1, 2, 3], "s": ["Dead", None, "Alive"]}
    assert pairs("Surv(t, s == 'Dead')", columns, missing="drop") == [(1, 1), (-inf, inf), (3, inf)]


ENTRY = pd.DataFrame({"a": [0, 2, 5, nan, 7], "b": [4, 6, 5, 8, 3], "s": [1, 0, 1, 1, 0], "g": 1})


@pytest.mark.parametrize("spelling", ["Surv(a, b, s)", "Surv(event=s, time2=b, time=a)"])
def test_delayed_entry(spelling):
    response = read(spelling, ENTRY)
    assert response.values[:2] == jf.Censored([4, 6], [4, None])
    assert response.values.missing.tolist() == [False, False, True, True, True]
    assert "is not after the entry (rows 2, 4)" in " ".join(response.notes)
    assert response.take([1, 0]).entry.tolist() == [2, 0]
    group = Groups(Request(f"{spelling} ~ 1"), ENTRY, "g").take(0)
    assert group.response.entry[1] == 2
    assert read("Surv(b, s)", ENTRY).entry is None


def test_titres():
    cells = ["40", "1:40", "1/80", "<10", "<1:10", ">1280"]
    expected = [(40, 80), (40, 80), (80, 160), (-inf, 10), (-inf, 10), (1280, inf)]
    assert pairs("titre(x)", {"x": cells}) == expected
    assert pairs("titre(x, step=3)", {"x": [10, 30]}) == [(10, 30), (30, 90)]
    coded = pairs("titre(x, limit=10)", {"x": [5, 0, "neg", 10]})
    assert coded == [(-inf, 10)] * 3 + [(10, 20)]


@pytest.mark.parametrize(
    ("spelling", "cells", "expected"),
    [
        ("mic(x)", ["4", "=8", "[2-8]"], [(2, 4), (4, 8), (2, 8)]),
        ("mic(x)", ["<=0.25", "≤0.25", "<0.25"], [(-inf, 0.25), (-inf, 0.25), (-inf, 0.125)]),
        ("mic(x)", [">32", ">=32", "≥ 32"], [(32, inf), (16, inf), (16, inf)]),
        ("mic(x)", [0.12, 0.06, 0.03], [(1 / 16, 1 / 8), (1 / 32, 1 / 16), (1 / 64, 1 / 32)]),
        ("mic(x)", [0.015, 0.016, 0.007], [(1 / 128, 1 / 64)] * 2 + [(1 / 256, 1 / 128)]),
        ("mic(x)", ["<0,12", "0,064", ">0,13"], [(-inf, 1 / 16), (1 / 32, 1 / 16), (1 / 8, inf)]),
        ("mic(x)", ["<=0.5/9.5", "1/19", ">4/76"], [(-inf, 0.5), (0.5, 1), (4, inf)]),
        ("mic(x)", [100, 3.13, 0.2], [(50, 100), (100 / 64, 100 / 32), (100 / 1024, 100 / 512)]),
        ("mic(x)", [1000, 500, 31.3], [(500, 1000), (250, 500), (15.625, 31.25)]),
        ("mic(x)", ["<=20", "40", ">=320"], [(-inf, 20), (20, 40), (160, inf)]),
        ("mic(x, step=10)", [0.1, 100], [(0.01, 0.1), (10, 100)]),
        ("mic(x, step=2^0.5)", [0.38, 1, 3], [(0.25, 8**-0.5), (2**-0.5, 1), (2, 8**0.5)]),
        ("mic(x, limit=0.5)", ["ND", 0.5, 0.25, 1], [(-inf, 0.5)] * 3 + [(0.5, 1)]),
    ],
)
def test_mics(spelling, cells, expected):
    assert np.array(pairs(spelling, {"x": cells})) == pytest.approx(np.array(expected))


def test_mics_with_their_signs_in_another_column():
    table = {"x": [1, 1, 4, 8, 8], "sign": ["<=", "<", "=", ">", ">="]}
    expected = [(-inf, 1), (-inf, 0.5), (2, 4), (8, inf), (4, inf)]
    assert pairs("mic(x, qualifier=sign)", table) == expected
    with pytest.raises(jf.DataError, match=r"Write mic\(x, qualifier=sign"):
        read("mic(x)", table)
    flagged = {"x": [1, 4, 8], "low": [1, 0, 0], "high": [0, 0, 1]}
    assert pairs("mic(x, left=low, right=high)", flagged) == [(-inf, 1), (2, 4), (8, inf)]


@pytest.mark.parametrize("odd", ["3", "0.75", ">20", "<=0.1", "0", "-2"])
def test_an_mic_off_the_series_is_refused_by_row(odd):
    with pytest.raises(jf.DataError, match=rf"not on the .* series .*row 3: '{odd}'"):
        read("mic(x)", {"x": ["0.5", "1", "2", odd, "4"]})


def test_the_ties_of_mics_are_no_sign_of_a_limit():
    assert not read("mic(x)", {"x": ["<=0.12"] * 10 + ["0.25"] + ["4"] * 4}).notes


def test_mics_fit_as_their_intervals_and_are_saved(tmp_path):
    (path := tmp_path / "mics.csv").write_text("mic,n\n<=0.06,3\n0.12,9\n0.25,14\n0.5,6\n>0.5,1\n")
    same = jf.Censored([None, 1 / 16, 1 / 8, 1 / 4, 1 / 2], [1 / 16, 1 / 8, 1 / 4, 1 / 2, None])
    table = jf.read_table(path)
    fit = jf.fit("mic(mic) ~ 1", table, weights="n", seed=1)
    fit.save(tmp_path / "fit.nc")
    expected = jf.fit("x ~ 1", {"x": same, "n": table.n}, weights="n", seed=1).estimates()
    pd.testing.assert_frame_equal(jf.load(tmp_path / "fit.nc").estimates(), expected)


def test_titres_in_a_file_fit_as_their_intervals(tmp_path):
    (path := tmp_path / "titres.csv").write_text("id,x\nA,1:40\nB,<1:10\nC,1:160\nD,1:20\n")
    same = jf.Censored([40, None, 160, 20], [80, 10, 320, 40])
    assert jf.mle("titre(x) ~ 1", jf.read_table(path)).loglik == jf.mle("x ~ 1", {"x": same}).loglik


PARTS = {"a": ["1", "<2", "<2", "0", "NS"], "b": [10, 20, 30, 40, 50], "nd": [0, 0, 1, 0, 0]}


@pytest.mark.parametrize("weights", ["[2, 0.1]", "c(2, 1/10)"])
def test_totals(weights):
    found = pairs(f"total(a, censored(b, left=nd), weights={weights})", PARTS)
    assert found == [(3, 3), (2, 6), (-inf, 7), (4, 4), (-inf, inf)]


def test_each_part_of_a_total_is_checked():
    with pytest.raises(jf.DataError, match="nd looks like the censoring flag"):
        read("total(a, b)", PARTS)
    with pytest.raises(jf.DataError, match="mixes 2 units"):
        read("total(`a (mg/L)`, `b (ug/L)`)", {"a (mg/L)": [1], "b (ug/L)": [2]})
    with pytest.raises(jf.DataError, match="b is zero or negative"):
        read("total(a, b)", {"a": [100], "b": [-88]})


def test_true_zeros():
    with pytest.raises(jf.DataError, match="zeros=True"):
        read("y", {"y": [0, 1]})
    assert pairs("y", {"y": [0, "<1", 2]}, zeros=True) == [(0, 0), (-inf, 1), (2, 2)]
    assert (
        Groups(Request("y ~ 1", zeros=True), pd.DataFrame({"y": [0, 1], "g": 1}), "g")
        .take(0)
        .response
    )
    for bad in (-1, "<0"):
        with pytest.raises(jf.DataError, match="cannot give"):
            read("y", {"y": [bad, 1]}, zeros=True)


@pytest.mark.parametrize(
    ("spelling", "columns", "bounds"),
    [
        ("y", {"y": [0]}, (0, 0)),
        ("y", {"y": ["<10"]}, (-inf, 9)),
        ("y", {"y": ["≤10"]}, (-inf, 10)),
        ("y", {"y": ["<2.5"]}, (-inf, 2)),
        ("y", {"y": [">300"]}, (301, inf)),
        ("y", {"y": [">=300"]}, (300, inf)),
        ("y", {"y": ["[2-5]"]}, (2, 5)),
        ("censored(y, limit=300)", {"y": ["TNTC"]}, (301, inf)),
        ("censored(y, limit=10)", {"y": ["ND"]}, (-inf, 9)),
        ("censored(y, right=f)", {"y": [300], "f": [1]}, (301, inf)),
        ("censored(y, lod=2, loq=5)", {"y": ["<LOQ"]}, (2, 4)),
        ("interval(a, b)", {"a": [0], "b": [5]}, (0, 5)),
        ("interval(a, b)", {"a": [3], "b": [nan]}, (3, inf)),
        ("total(a, b)", {"a": ["<10"], "b": [3]}, (3, 12)),
    ],
)
@pytest.mark.parametrize("positive", [True, False])
def test_counts_have_inclusive_whole_bounds(spelling, columns, bounds, positive):
    assert pairs(spelling, columns, counts=True, positive=positive) == [bounds]


@pytest.mark.parametrize(
    ("cell", "message"),
    [(2.5, "not a count"), (-1, "not a count"), ("<0", "allows none"), ("TNTC", "not given")],
)
def test_bad_counts(cell, message):
    table = pd.DataFrame({"y": [cell, 3], "g": [1, 2]})
    groups = Groups(Request("y ~ 1", family="poisson"), table, "g")
    assert message in groups.take(0).problem
    assert groups.take(1).response


def test_a_heading_alone_only_cautions_against_a_direction_that_the_numbers_bear_out():
    table = {"y": [1.2, 3.4, 2.2, 9, 9, 9, 4.1], "nd": [False] * 3 + [True] * 3 + [False]}
    with pytest.warns(jf.JagsflowWarning, match="may be misread"):
        assert jf.fit("censored(y, right=nd) ~ 1", table, seed=1).program.spec.response.right.any()
    with pytest.raises(jf.DataError, match="the opposite"):
        jf.build("censored(y, right=nd) ~ 1", table | {"y": [1.2, 3.4, 2.2, 1, 1, 1, 4.1]})
