"""Every spelling of a response, and what each refuses."""

import pandas as pd
import pytest
from numpy import inf, nan

from jagsflow import Censored, DataError, ModelError
from jagsflow.data.response import read_response

LEFT = Censored([None, 2, 3], [1, 2, 3])
RIGHT = Censored([1, 2, 3], [None, 2, 3])
BOTH = Censored([None, 2, 3], [1, 2, None])
Y = [1, 2, 3]


def read(spelling, columns, positive=True, **options):
    return read_response(spelling, columns, positive=positive, **options)


@pytest.mark.parametrize(
    ("spelling", "columns", "expected"),
    [
        ("y", {"y": Y}, Censored(Y, Y)),
        ("y", {"y": ["<1", 2, ">3"]}, BOTH),
        ("y", {"y": pd.Categorical(["<1", "2", "3"])}, LEFT),
        ("y", {"y": BOTH}, BOTH),
        ("`Pb (mg/L)`", {"Pb (mg/L)": ["<1", "2", "3"]}, LEFT),
        ("censored(y)", {"y": Y, "Censored": [1, 0, 0]}, Censored(Y, Y)),
        ("censored(y, limit=1)", {"y": [nan, 2, 3]}, LEFT),
        ("censored(y, limit=1)", {"y": pd.array([None, 2, 3], "Int64")}, LEFT),
        ("censored(y, limit=lod)", {"y": ["ND", 2, 3], "lod": ["<1", None, 9]}, LEFT),
        ("censored(y, limit=5)", {"y": ["<1", 2, 3]}, LEFT),
        ("censored(y, left=f)", {"y": Y, "f": [True, False, False]}, LEFT),
        ("censored(y, left=f)", {"y": Y, "f": [" Yes", "no", "N"]}, LEFT),
        ("censored(y, left=f)", {"y": Y, "f": [1, nan, nan]}, LEFT),
        ("censored(y, left=!f)", {"y": Y, "f": [0, 1, 1]}, LEFT),
        ("censored(y, left=f == '<')", {"y": Y, "f": ["<", None, "="]}, LEFT),
        ("censored(y, left=f, limit=1)", {"y": [0.5, 2, 3], "f": [1, 0, 0]}, LEFT),
        ("censored(y, left=f, limit=1)", {"y": [0, 2, 3], "f": [1, 0, 0]}, LEFT),
        ("censored(y, detected=f)", {"y": Y, "f": ["FALSE", "true", "TRUE"]}, LEFT),
        ("censored(y, right=f)", {"y": Y, "f": [1.0, 0.0, 0.0]}, RIGHT),
        ("censored(y, left=a, right=b)", {"y": Y, "a": [1, 0, 0], "b": [0, 0, 1]}, BOTH),
        ("censored(y, cens=c)", {"y": Y, "c": [-1, 0, 1]}, BOTH),
        ("censored(y, cens=c)", {"y": Y, "c": ["left", "none", "right"]}, BOTH),
        ("censored(y, qualifier=q)", {"y": Y, "q": ["J;U", "J", "GT"]}, BOTH),
        ("censored(y, qualifier=q, limit=1)", {"y": [nan, 2, 3], "q": ["u", None, ""]}, LEFT),
        ("interval(a, b)", {"a": [nan, 2, 3], "b": [1, 2, nan]}, BOTH),
        ("interval(a, b)", {"a": [0, 2, 3], "b": [1, 2, inf]}, BOTH),
        ("Surv(y, s)", {"y": Y, "s": [0, 1, 1]}, RIGHT),
        ("Surv(y, s)", {"y": Y, "s": [1, 2, 2]}, RIGHT),
        ("Surv(y, s)", {"y": Y, "s": [1, 1, 1]}, Censored(Y, Y)),
        ("Surv(y, s == 2)", {"y": Y, "s": [3, 2, 2]}, RIGHT),
        ("survival::Surv(time=y, event=s %in% c(1, 2))", {"y": Y, "s": [0, 1, 2]}, RIGHT),
        ("Surv(y, s == 1 | s == 2)", {"y": Y, "s": [0, 1, 2]}, RIGHT),
        ("Surv(y, 1 - s)", {"y": Y, "s": ["yes", "no", "no"]}, RIGHT),
        ("Surv(y, s)", {"y": Y, "s": ["0:LIVING", "1:DECEASED", "1:DECEASED"]}, RIGHT),
        ("Surv(y, s)", {"y": Y, "s": ["Censored", "failed", "Failed"]}, RIGHT),
        ("censored(y, right=s)", {"y": Y, "s": ["Alive", "Dead", "Dead"]}, RIGHT),
        ("censored(y, left=f)", {"y": Y, "f": ["Not Detected", "Detected", "Detected"]}, LEFT),
        ("censored(y, detected=f)", {"y": Y, "f": ["Non-detect", "Detect", "Detect"]}, LEFT),
        ("censored(y, left=f)", {"y": Y, "f": [1, 2.0**-260, 2.0**-260]}, LEFT),
        ("censored(y, left=y <= lod)", {"y": Y, "lod": [1, 1, 1]}, LEFT),
        ("Surv(y, !s, type='left')", {"y": Y, "s": [True, False, False]}, LEFT),
        ("Surv(a, b, type='interval2')", {"a": [nan, 2, 3], "b": [1, 2, nan]}, BOTH),
    ],
)
def test_spellings(spelling, columns, expected):
    assert read(spelling, columns).values == expected


def test_a_lower_bound_of_zero_is_a_bound_in_a_normal_model():
    assert read("interval(a, b)", {"a": [0], "b": [1]}, positive=False).values == Censored([0], [1])


@pytest.mark.parametrize(
    ("spelling", "columns", "message"),
    [
        ("y", {"y": [1, nan]}, r'blank in row 1.*limit=.*missing="drop"'),
        ("y", {"y": [1, 0]}, "zero or negative.* row 1"),
        ("y", {"y": ["<0", "1"]}, "at or under zero.* row 0"),
        ("y", {"y": [1, inf]}, "infinite in row 1"),
        ("y", {"y": [True, False]}, "holds bool"),
        ("y", {"y": ["NS", "NS"]}, "no rows with a value"),
        ("y", {"y": []}, "no rows"),
        ("y", "results.csv", "read_table"),
        ("y", pd.DataFrame([[1, 2]], columns=["y", "y"]), "Several columns"),
        ("y", {"y": [1, 2], "Units": ["mg/L", "ug/L"]}, "mixes 2 units"),
        ("censored(y, limit=l)", {"y": ["ND", "2 mg/L"], "l": ["1 ug/L"] * 2}, "mixes 2 units"),
        ("censored(y, limit=l)", {"y": [nan, 2], "l": [nan, 1]}, "no limit in row 0"),
        ("censored(y, limit=1)", {"y": [0.5, 0.5, 0.5, 3]}, "already substituted"),
        ("censored(y, limit=1)", {"y": [1, 1, 1, 3]}, "already substituted"),
        ("censored(y, left=f)", {"y": Y, "f": [1, 0, 2]}, "unknown flag in row 2: 2"),
        ("censored(y, left=f)", {"y": Y, "f": [1, 0, nan]}, "blank beside a value in row 2"),
        ("censored(y, left=f)", {"y": ["<1", 2], "f": [0, 1]}, "contradicts f in row 0"),
        ("censored(y, left=f, right=f)", {"y": Y, "f": [1, 0, 0]}, "contradicts"),
        ("censored(y, left=f, limit=1)", {"y": [nan, 2], "f": [0, 1]}, "not flagged"),
        ("censored(y, cens=c)", {"y": Y, "c": [0, 1, 2]}, r"interval\(lower, upper\)"),
        ("censored(y, qualifier=q)", {"y": Y, "q": ["U", "U;X", ""]}, "row 1: 'U;X'"),
        ("interval(a, b)", {"a": [1, 5], "b": [2, 3]}, "reversed in row 1"),
        ("Surv(y, s)", {"y": Y, "s": [0, 1, 2]}, "mixes the codes"),
    ],
)
def test_bad_data(spelling, columns, message):
    with pytest.raises(DataError, match=message):
        read(spelling, columns)


@pytest.mark.parametrize(
    ("name", "flag", "cells", "advice"),
    [
        ("Pyrene", "PyreneCen", [True, False, False], "censored(Pyrene, left=PyreneCen)"),
        ("TCEConc", "TCECen", [1, 0, 0], "censored(TCEConc, left=TCECen)"),
        ("Pb", "Censored", ["yes", "no", "no"], "censored(Pb, left=Censored)"),
        ("Pb", "Detected", ["N", "Y", "Y"], "censored(Pb, detected=Detected)"),
        ("Pb", "Lab Qualifier", ["U", "", "J"], "censored(Pb, qualifier=`Lab Qualifier`)"),
        ("y", "cens", [-1, 0, 0], "censored(y, cens=cens)"),
        ("time", "status", [1, 2, 2], "Surv(time, status)"),
    ],
)
def test_an_unused_flag_is_refused_with_a_formula_that_works(name, flag, cells, advice):
    with pytest.raises(DataError) as refusal:
        read(name, {name: Y, flag: cells})
    assert advice in str(refusal.value)
    assert read(advice, {name: Y, flag: cells}).values.exact.tolist() == [False, True, True]


@pytest.mark.parametrize(
    "other", [{"CuCen": [1, 0, 0]}, {"ZnCen": [0, 0, 0]}, {"event": Y}, {"unit": list("ABC")}]
)
def test_other_columns_are_left_alone(other):
    assert read("Zn", {"Zn": Y} | other).values.exact.all()


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("", "no response"),
        ("cnoc", "Did you mean 'conc'"),
        ("log(conc)", "lognormal"),
        ("conc * 2", "Cannot read the response"),
        ("censored(conc, limt=1)", "Did you mean 'limit'"),
        ("censored(conc, f)", "by position"),
        ("censored(conc, limit=1, limit=2)", "twice"),
        ("censored(conc, left=f, detected=f)", "at once"),
        ("censored(conc, limit=print(1))", "Cannot read"),
        ("censored(conc, left=1)", "must be a column"),
        ("interval(conc)", "needs its upper"),
        ("Surv(f, conc, f, f)", "by position"),
        ("Surv(conc, f, type='interval')", "Other types"),
        ("censored(conc, limit=1, loq=2)", "Keep one way"),
        ("titre(conc, step=1)", "ratio between dilutions"),
        ("total(conc, f, weights=[1])", "one positive weight for each of its 2"),
        ("total(conc, f, weights=[1, 0])", "one positive weight"),
        ("total(conc, conc)", "twice"),
        ("total(Surv(conc, f))", "adds up columns"),
    ],
)
def test_bad_spellings(spelling, message):
    with pytest.raises(ModelError, match=message):
        read(spelling, {"conc": Y, "f": [1, 0, 0]})


@pytest.mark.parametrize(
    ("spelling", "columns", "missing", "note"),
    [
        ("y", {"y": [nan, 2]}, "drop", "left out because y or its flag is blank"),
        ("y", {"y": [None, "<2", "<2"]}, None, "left out because y or its flag is blank"),
        ("censored(y, left=f)", {"y": Y, "f": [nan, 0, 1]}, "drop", "left out because"),
        ("censored(y, qualifier=q)", {"y": [1, 2], "q": ["R", ""]}, None, "left out as rejected"),
        ("interval(a, b)", {"a": [nan, 1], "b": [nan, 2]}, None, "left out for having no bounds"),
        ("Surv(y, s)", {"y": [0, 2], "s": [0, 1]}, None, "left out because being censored at"),
    ],
)
def test_every_row_left_out_is_counted(spelling, columns, missing, note):
    response = read(spelling, columns, missing=missing)
    assert response.values.missing.nonzero()[0].tolist() == [0]
    assert any(each.startswith(f"1 row {note}") for each in response.notes)


def test_a_number_under_its_limit_stays_measured_and_is_counted():
    response = read("censored(y, limit=1)", {"y": [0.3, nan, 2]})
    assert response.values == Censored([0.3, None, 2], [0.3, 1, 2])
    assert "1 row kept as measured although under the limit 1 (row 0)." in response.notes


def test_a_bad_cell_fails_only_its_own_group():
    response = read("y", pd.DataFrame({"y": ["1 ppm", "oops", "<3"]}, [7, 8, 9]), lenient=True)
    assert response.findings.refused.tolist() == [False, True, False]
    good = response.take([True, False, True])
    assert (good.values, good.unit) == (Censored([1, None], [1, 3]), "ppm")
    with pytest.raises(DataError, match="row 8: 'oops'"):
        response.take([0, 1])


def test_codes_and_marks_are_settled_for_the_whole_table():
    response = read("Surv(y, s)", {"y": ["1,234", "0,5"], "s": [1, 2]}, lenient=True)
    assert response.take([0]).values == Censored([1.234], [None])


def test_the_table_is_left_unchanged():
    table = pd.DataFrame({"y": [0.5, nan, 3], "f": [1, 1, 0]})
    before = table.copy()
    read("censored(y, left=f, limit=1)", table)
    pd.testing.assert_frame_equal(table, before)


def test_standard_remarks_on_detects_are_measured_and_counted():
    codes = ["U;B", "B", "D", "E", "JB", "J", "N D"]
    response = read("censored(y, qualifier=q)", {"y": [1] * 7, "q": codes})
    assert response.values.exact.nonzero()[0].tolist() == [1, 2, 3, 4, 5]
    assert "among B, D, E, JB (rows 1, 2, 3, 4)" in response.notes[0]
    with pytest.raises(DataError, match="unknown .* row 0: 'BD'"):
        read("censored(y, qualifier=q)", {"y": [1], "q": ["BD"]})


@pytest.mark.parametrize(
    ("spelling", "columns", "advice"),
    [
        ("y", {"y": ["<1", 2, 3], "Qualifier": ["U", "U", ""]}, "qualifier=Qualifier"),
        ("y", {"y": ["<1", 2, 3], "Qualifier": ["U", "R", ""]}, "qualifier=Qualifier"),
        ("y", {"y": ["<1", 2, 3], "Censored": [1, 1, 0]}, "left=Censored"),
        ("censored(y, limit=2)", {"y": [nan, 2, 3], "q": ["U", "U", ""]}, "qualifier=q, limit=2"),
        ("censored(y, limit=l)", {"y": Y, "l": Y, "cen": [0, 1, 0]}, "left=cen, limit=l"),
        ("y", {"Vorzeichen": [None, "<", None], "y": Y}, "qualifier=Vorzeichen"),
        ("y", {"y": Y, "Notes": ["", "U", "J"]}, "qualifier=Notes"),
        ("y", {"y": Y, "Lab ID": [44, 47, 9], "LabQ": ["", "U", ""]}, "qualifier=LabQ"),
        ("y", {"z": [4, 9, 2], "Cen_2": [1, 0, 0], "y": Y, "Cen_4": [0, 1, 0]}, "left=Cen_4"),
        ("y", {"y": Y, "D_y": [1, 0, 1]}, "detected=D_y"),
        ("y", {"y": Y, "<LOD": [0, 1, 0]}, "left=`<LOD`"),
        ("y", {"y": Y, "nd": [None, "x", None]}, "left=nd"),
        (
            "y",
            {"z": [4, 9, 2], "Q_2": ["U", "", ""], "y": Y, "Q_4": ["", "U", ""]},
            "qualifier=Q_4",
        ),
    ],
)
def test_a_flag_that_contradicts_a_number_is_refused(spelling, columns, advice):
    with pytest.raises(DataError, match="fitted as results in row 1:") as refusal:
        read(spelling, columns)
    assert f"censored(y, {advice})" in str(refusal.value)
    assert not read(f"censored(y, {advice})", columns).values.exact[1]


@pytest.mark.parametrize(
    "other",
    [
        {"Censored": [1, 0, 0], "Qualifier": ["U", "J", ""]},
        {"flag": [0, 1, 1]},
        {"status": [1, 0, 0]},
        {"Q_2": ["U", "", ""], "z": [4, 9, 2], "Q_4": ["", "U", ""]},
        {"Zn": [4, 9, 2], "Zn code": ["", "U", ""]},
        {"zone": ["U", "R", "U"], "Cd": ["ND"] * 3, "tags": [{1}, {2}, {3}]},
    ],
)
def test_flags_that_agree_or_belong_elsewhere_are_left_alone(other):
    assert read("y", {"y": ["<1", "2", "3"]} | other).values == LEFT


def test_a_rejected_row_is_refused_beside_another_flag_and_only_in_its_group():
    columns = {"y": Y, "nd": [1, 0, 0], "Qualifier": ["", "", "R"]}
    response = read("censored(y, left=nd)", columns, lenient=True)
    assert response.findings.refused.tolist() == [False, False, True]


def test_a_flag_of_one_mark_never_suggests_dropping_the_rest():
    assert read("censored(y, left=f)", {"y": Y, "f": ["<", None, None]}).values == LEFT
    with pytest.raises(DataError, match="name the mark") as refusal:
        read("censored(y, left=f)", {"y": Y, "f": ["#", None, None]})
    assert "drop" not in str(refusal.value)
