"""Columns that a formula leaves out: flags, analytes and units. All data are simulated."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from marks import slow

import jagsflow as jf
from jagsflow.batch.groups import Groups
from jagsflow.core.errors import Caution
from jagsflow.data.notation.units import Threshold, read_threshold
from jagsflow.data.response import read_response
from jagsflow.model.request import Request

Y = [0.07, 0.31, 0.07, 0.18, 0.95, 0.07, 0.12, 0.44]
LOW = [value == 0.07 for value in Y]
SPREAD = [0.05, 0.31, 0.07, 0.18, 0.95, 0.06, 0.12, 0.44]  # the same rows are low, but not tied
MONTHS = [60, 14, 72, 33, 8, 55, 21, 40]


def read(spelling, columns, **options):
    return read_response(spelling, columns, positive=True, **options)


def marks(yes, no):
    return [yes if low else no for low in LOW]


def complaint(spelling, columns, **options):
    try:
        response = read(spelling, columns, **options)
    except jf.DataError as error:
        return str(error)
    return " ".join(note for note in response.notes if isinstance(note, Caution))


def advice(spelling, columns):
    with pytest.raises(jf.DataError, match="looks like the censoring flag") as refusal:
        read(spelling, columns)
    return re.search(r"Write (.*?)(?:, adding| if |\. If)", str(refusal.value))[1]


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        (Y, marks(1, 0)),
        (Y, marks(0, 1)),
        (Y, marks(1.0, 2.0**-260)),
        (Y, marks("pod mezí", "ano")),
        (Y, marks("*", None)),
        (Y, marks(None, "x")),
        (SPREAD, marks("Not Detected", None)),
        (SPREAD, marks("Not Detected", "Detected")),
        (SPREAD, marks("Below lower detection limit", "At or above the detection limit")),
        (SPREAD, marks("analyte was not detected", "")),
        (SPREAD, ["<", "?", "<", "zz", "", "<", "#", "9"]),
        (SPREAD, ["U", "", "U", "X", "J", "U", "", "H3"]),
        (Y, [f"<{y}" if low else str(y) for y, low in zip(Y, LOW, strict=True)]),
    ],
)
def test_a_flag_is_known_by_what_it_holds_and_the_advice_works(values, cells):
    columns = {"y": values, "smoker": [0, 0, 1, 1, 0, 1, 1, 0], "xyz": cells}
    assert read(advice("y", columns), columns).values.left.tolist() == LOW


@pytest.mark.parametrize("limits", [[0.5], [0.3, 1, 2]])
def test_a_flag_among_many_rows_and_columns(limits):
    rng = np.random.default_rng(1)
    y, limit = rng.lognormal(size=2000).round(2), rng.choice(limits, 2000)
    table = pd.DataFrame(rng.integers(0, 2, (2000, 40))).add_prefix("x")
    table = table.assign(y=np.where(y < limit, (limit / 2**0.5).round(2), y), LC=(y < limit) * 1)
    assert advice("y", table.assign(SI=table.y * 4.99)) == "censored(y, left=LC)"


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Status", marks("Alive", "Dead")),
        ("xyz", marks("0:LIVING", "1:DECEASED")),
        ("xyz", marks("Running", "Failed")),
        ("xyz", marks("Alive", "Dead of disease")),
        ("xyz", marks("censored", "x")),
        ("DEATH_EVENT", marks(0, 1)),
        ("vital_status", marks(1, 2)),
        ("relapse", marks("no", "yes")),
        ("os", marks(0, 1)),
        ("CNSR", marks(1, 0)),
        ("pfs_cnsr", marks(2, 0)),
        ("Status", marks("C", "D")),
        ("alive", marks(True, False)),
    ],
)
def test_an_unused_status_is_refused_and_the_advice_works(name, cells):
    columns = {"os_months": MONTHS, name: cells}
    assert read(advice("os_months", columns), columns).values.right.tolist() == LOW


def test_the_end_of_a_study_shows_its_status():
    columns = {"week": [52, 14, 52, 33, 8, 52, 21, 40], "arrest": marks(0, 1)}
    assert read(advice("week", columns), columns).values.right.tolist() == LOW


def test_cens_beside_a_time_may_mean_either():
    message = complaint("time", {"time": MONTHS, "cens": marks(0, 1)})
    assert "cens == 1) if 1 marks the event, or Surv(time, cens == 0) if" in message


@pytest.mark.parametrize(
    "order",
    [
        ["depth", "Q_1", "a", "Q_2", "b"],
        ["depth", "Q_1", "a", "Q_2", "b", "flow"],
        ["a", "Q_1", "b", "Q_2", "flow"],
        ["Q_2", "b", "Q_1", "a"],
    ],
)
def test_codes_before_or_after_their_values(order):
    columns = {"a": [4.1, 0.2, 5.5, 3.2, 6.1, 7.7, 2.9, 8.4], "Q_1": ["", "<"] + [""] * 6}
    columns |= {"b": SPREAD, "Q_2": marks("<", ""), "depth": MONTHS, "flow": MONTHS}
    table = pd.DataFrame(columns)[order]
    assert advice("a", table) == "censored(a, qualifier=Q_1)"
    assert advice("b", table) == "censored(b, qualifier=Q_2)"
    assert not complaint("censored(a, qualifier=Q_1)", table)


@pytest.mark.parametrize(
    "columns",
    [
        {"Blood": SPREAD, "BloodCen": LOW},
        {"Blood": SPREAD, "Blood flag": marks("U", "")},
        {"Blood": Y, "xyz": marks(1, 0)},
    ],
)
def test_a_predictors_limits_are_never_used_as_values(columns):
    table = {"Liver": MONTHS, "LiverCen": [0] * 7 + [1]} | columns
    with pytest.raises(jf.DataError, match="predictor Blood.*Write censored\\(Blood"):
        jf.mle("censored(Liver, left=LiverCen) ~ log(Blood)", table)


def test_a_column_that_the_model_uses_is_no_unused_flag():
    assert not read("y", {"y": SPREAD, "nd": LOW}, used=["nd"]).notes
    assert Groups(
        Request("y ~ 1", weights="nd"), pd.DataFrame({"y": Y, "nd": LOW, "g": 1}), "g", None
    )


@pytest.mark.parametrize(
    "other",
    [
        {"sex": ["M", "F", "U", "M", "F", None, "M", "F"]},
        {"state": ["ND", "SD", "MN", "ND", "MT", "SD", "MN", "ND"]},
        {"grade": list("ABCDEUAB")},
        {"Cd": marks("ND", None), "Pb": marks("ND", "1.5")},
        {"qc": marks("Fail", "Pass")},
        {"smoking_status": marks(1, 0), "below_poverty": marks(1, 0), "event": range(8)},
        {"Nd": MONTHS, "Q": MONTHS},
        {"vital": marks("Dead", "Alive"), "months": MONTHS},
        {"dose": marks("1 mg/kg", "control"), "kind": marks("male/large", "M/L")},
        {"substance": marks(1, 0), "fraction": SPREAD},
    ],
)
def test_ordinary_columns_draw_no_complaint(other):
    response = read("y", {"y": SPREAD} | other)
    assert (response.notes, response.unit) == ((), None)


def test_a_design_may_tie_a_predictor():
    columns = {"y": SPREAD, "depth": Y, "layer": marks("surface", "deep")}
    assert not read("y", columns, predictors=["depth"]).notes


@pytest.mark.parametrize("kind", ["counts", "grades", "rounded"])
def test_ordinary_ties_are_never_refused_and_seldom_doubted(kind):
    rng, found = np.random.default_rng(1), []
    for size in [12, 30, 100] * 20:
        treated = rng.integers(0, 2, size)
        mean = np.exp(treated + rng.normal(size=size))
        y = {
            "counts": 1 + rng.poisson(3 * mean),
            "grades": np.clip(mean.round(), 1, 5),
            "rounded": np.ceil(10 * mean) / 10,
        }[kind]
        notes = read("y", {"y": y, "treated": treated, "sex": rng.integers(1, 3, size)}).notes
        found += notes
    assert len(found) <= 2


REFUSED = [
    ("y", {"y": [None, 2, 3.5, 4]}),
    slow("y", {"y": [None, 2, None, 4, None, "<1"]}),
    ("censored(y, limit=0.14)", {"y": Y}),
    slow("censored(y, limit=0.14)", {"y": [0.07] * 3 + [1.1 + k for k in range(57)]}),
    ("censored(y, limit=1)", {"y": ["ND", "n/a", 2]}),
    ("y", {"y": Y, "x": marks(1, 0)}),
    ("y", {"y": SPREAD, "x": marks("<", None)}),
    slow("y", {"y": SPREAD, "x": marks("U", None)}),
    slow("y", {"y": SPREAD, "x": marks("Not Detected", None)}),
    slow("y", {"y": SPREAD, "Censored": marks(1, 0)}),
    ("months", {"months": MONTHS, "x": marks("Alive", "Dead")}),
    ("months", {"months": MONTHS, "died": marks(0, 1)}),
    ("y", {"y": SPREAD, "x": marks("mg/L", "ug/L")}),
    slow("y", {"y": SPREAD, "x": marks("Total", "Dissolved")}),
]
RESULTS = [None, ">10", "<0.5", "ND", "NS", 0.07, 0.08, 0.01, 0.31, 7, 2000.5]
CELLS = [None, 0, 1, 2, 9, 0.5, "V", "<", "?", "yes", "see the report", "Dead", "mg/L"]


@pytest.mark.parametrize(("spelling", "columns"), REFUSED)
@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from(RESULTS), st.sampled_from(CELLS)), min_size=1, max_size=3)
)
def test_one_more_row_never_turns_a_refusal_into_a_silent_fit(spelling, columns, rows):
    with pytest.raises(jf.DataError):
        read(spelling, columns)
    for row in rows:
        columns = {name: [*columns[name], cell] for name, cell in zip(columns, row, strict=False)}
        with suppress(jf.DataError):
            assert any(isinstance(note, Caution) for note in read(spelling, columns).notes)
            return


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Analyte", marks("PFOA", "PFOS")),
        ("determinand.label", marks("BOD", "COD")),
        ("parm_cd", marks(608, 631)),
        ("xyz", marks("Lead", "Zinc")),
        ("xyz", marks("Total", "Dissolved")),
        ("xyz", marks("Soil", "Groundwater")),
    ],
)
def test_pooling_is_refused_unless_it_is_meant(name, cells):
    table = pd.DataFrame({"y": SPREAD, name: cells, "g": 1})
    with pytest.raises(jf.DataError, match=rf"kinds of {name}: .*by= \(--by\).*pool=True \(--pool"):
        jf.fit("y ~ 1", table)
    assert f"kinds of {name}" in read("y", table, pool=True).notes[0]
    assert not read("y", table.assign(cas=table[name]), predictors=[name]).notes
    assert not Groups(Request("y ~ 1"), table, name).take(0).response.notes
    assert "pool=True" in Groups(Request("y ~ 1"), table, "g").take(0).problem
    assert Groups(Request("y ~ 1", pool=True), table, "g").take(0).response


def test_one_group_typed_in_two_ways_is_refused():
    table = pd.DataFrame({"y": SPREAD, "well": marks("MW-1", "mw-1")})
    with pytest.raises(jf.DataError, match="'MW-1' and 'mw-1'"):
        jf.fit_each("y ~ 1", table, by="well")
    assert len(Groups(Request("y ~ 1"), table.astype({"well": "category"}), "well")) == 2


def test_spellings_of_one_unit_are_one_group():
    table = pd.DataFrame({"y": SPREAD, "unit": marks("ug/L", "µg/l")})
    assert Groups(Request("y ~ 1"), table, "unit").keys == ["ug/L"]


@pytest.mark.parametrize("name", ["determinand.unit.label", "dim", "Result UOM", "y units"])
def test_a_column_of_units_under_any_name(name):
    columns = {"determinand.notation": marks(6455, 6456), "y": SPREAD, "depth": MONTHS}
    columns["depth_unit"] = marks("m", "cm")
    assert "mixes 2 units" in complaint("y", columns | {name: marks("mg/l", "ug/l")})
    assert read("y", columns | {name: marks("ng/mL", "ug/l")}).unit == "ng/mL"


@pytest.mark.parametrize("name", ["detection_limit_unit", "MDL units", "DL_UOM"])
def test_a_limits_own_unit(name):
    columns = {"result": marks(None, 2.5), "result_unit": "ug/l", "MDL": 1}
    spelling = "censored(result, limit=MDL)"
    assert f"mg/l in the column {name}" in complaint(spelling, columns | {name: "mg/l"})
    assert read(spelling, columns | {name: "µg/L"}).unit == "ug/l"
    assert read("result", columns | {name: "mg/l"}, missing="drop").unit == "ug/l"


def test_a_limits_unit_by_its_place():
    columns = {"y": ["ND", 2], "Units_2": "ug/L", "rl": 0.001, "Units_4": "mg/L"}
    assert "mg/L in the column Units_4" in complaint("censored(y, limit=rl)", columns)


def test_units_in_words():
    assert read("y", {"y": SPREAD, "x": marks("ug/L", "Micrograms per liter")}).unit == "ug/L"
    assert "mixes" in complaint("y", {"y": SPREAD, "x": marks("Parts per million", "ppb")})


def test_a_row_of_units_outlives_pandas(tmp_path):
    def table(text):
        (tmp_path / "table.csv").write_text(text)
        return jf.read_table(tmp_path / "table.csv")

    results = table("id,y\n,mg/L\nA,ND\nB,0.02\nC,0.03\n")
    merged = results.merge(table("id,RL\n,ug/L\nA,5\nB,5\nC,5\n"))
    assert "mixes 2 units" in complaint("censored(y, limit=RL)", merged)
    converted = merged.assign(**{"RL": merged["RL"] / 1000, "RL unit": "mg/L"})
    assert read("censored(y, limit=RL)", converted).unit == "mg/L"
    stacked = pd.concat([results, table("id,y\n,ug/L\nD,20\nE,30\n")])
    assert "mixes 2 units" in complaint("censored(y, limit=0.005)", stacked)
    assert read("censored(y, limit=0.005)", results[["y"]]).unit == "mg/L"


@pytest.mark.parametrize(
    ("threshold", "unit", "value"),
    [
        (15, "mg/L", 15),
        ("1e-3", None, 0.001),
        ("15 ug/L", "mg/l", 0.015),
        ("0,015mg/L", "µg/L", 15),
        ("10 mg/L", "ug/L as N", 10_000),
        ("2 mg/kg", "ng/g dry", 2000),
        ("1 mS/cm", "umho/cm", 1000),
        ("126 CFU/100mL", "cfu/mL", 1.26),
        ("50 ppb", "ppm", 0.05),
        ("1 day", "days", 1),
    ],
)
def test_thresholds_convert(threshold, unit, value):
    assert read_threshold(threshold).in_unit(unit) == value


@pytest.mark.parametrize("unit", [None, "mg/kg", "ppm", "mg/L as NO3", "mg/m3"])
def test_thresholds_that_do_not_convert(unit):
    with pytest.raises(jf.ModelError, match="threshold is in mg/L as N"):
        Threshold(10, "mg/L as N").in_unit(unit)


@pytest.mark.parametrize("bad", ["", "ug/L", "<15", "1,500", "1 2", True, None, np.inf, [1]])
def test_bad_thresholds(bad):
    with pytest.raises(jf.ModelError, match="must be a number"):
        read_threshold(bad)
