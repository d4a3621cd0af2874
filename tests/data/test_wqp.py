"""Water Quality Portal exports. The rows are made up, under the portal's column names."""

import pandas as pd
import pytest

from jagsflow import DataError, read_wqp
from jagsflow.data.response import read_response
from jagsflow.data.wqp import account

COLUMNS = {
    "site": ("MonitoringLocationIdentifier", "Location_Identifier", "LAB-007"),
    "date": ("ActivityStartDate", "Activity_StartDate", "2021-03-04"),
    "activity": ("ActivityTypeCode", "Activity_TypeCode", "Sample-Routine"),
    "analyte": ("CharacteristicName", "Result_Characteristic", "Lead"),
    "fraction": ("ResultSampleFractionText", "Result_SampleFraction", "Total"),
    "value": ("ResultMeasureValue", "Result_Measure", ""),
    "unit": ("ResultMeasure/MeasureUnitCode", "Result_MeasureUnit", "ug/L"),
    "codes": ("MeasureQualifierCode", "Result_MeasureQualifierCode", ""),
    "condition": ("ResultDetectionConditionText", "Result_ResultDetectionCondition", ""),
    "status": ("ResultStatusIdentifier", "Result_MeasureStatusIdentifier", "Final"),
    "limit": ("DetectionQuantitationLimitMeasure.MeasureValue", "DetectionLimit_MeasureA", ""),
    "per": ("DetectionQuantitationLimitMeasure.MeasureUnitCode", "DetectionLimit_MeasureUnitA", ""),
    "kind": ("DetectionQuantitationLimitTypeName", "DetectionLimit_TypeA", ""),
    "basis": ("MethodSpeciationName", "Result_MethodSpeciation", ""),
}
ND, ABOVE = "Not Detected", "Present Above Quantification Limit"
TRACE, BETWEEN = "Present Below Quantification Limit", "Between Inst Detect and Quant Limit"


@pytest.fixture
def read(tmp_path):
    def read(*rows, profile=0):
        cells = {c[profile]: [row.get(key, c[2]) for row in rows] for key, c in COLUMNS.items()}
        pd.DataFrame(cells).to_csv(tmp_path / "wqp.csv", index=False)
        return read_wqp(tmp_path / "wqp.csv")

    return read


@pytest.mark.parametrize(
    ("row", "result"),
    [
        ({"value": "2.5", "limit": "1"}, "2.5"),
        ({"value": "0.3", "limit": "1", "codes": "B", "condition": BETWEEN}, "0.3"),
        ({"value": "<0.3", "limit": "1", "codes": "K", "condition": ND}, "<0.3"),
        ({"value": "< 1.0", "limit": "0"}, "<1"),
        ({"value": "> 2419.6"}, ">2419.6"),
        ({"value": "0.3", "codes": "H;U"}, "<0.3"),
        ({"value": "0.3", "limit": "1", "condition": ND}, "<0.3"),
        ({"value": "0.5", "limit": "1", "condition": ND}, "<1"),
        ({"value": "0.3", "limit": "1", "condition": TRACE}, "<1"),
        ({"value": "*Non-detect", "limit": "3"}, "<3"),
        ({"value": "ND", "limit": "3"}, "<3"),
        ({"limit": "3", "condition": ND}, "<3"),
        ({"limit": "3"}, "<3"),
        ({"limit": "0.003", "per": "mg/L", "unit": "", "condition": ND}, "<3"),
        ({"limit": "99", "kind": "Upper Quantitation Limit", "condition": ABOVE}, ">99"),
        ({"value": "0", "limit": "<1"}, "<1"),
        ({"value": "0"}, "0"),
        ({"value": "4", "activity": "Quality Control Sample-Field Replicate"}, "4"),
    ],
)
def test_usable_rows(read, row, result):
    table = read({"value": "7"}, row)
    assert table["result"].tolist() == ["7", result]
    assert table["unit"].tolist() == ["ug/L", "ug/L"]
    assert table["excluded"].isna().all()


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ({"limit": "3", "condition": "Not Reported"}, "Not Reported"),
        ({"value": "2", "condition": "Systematic Contamination"}, "Systematic Contamination"),
        ({}, "no value and no limit"),
        ({"limit": "15", "kind": "Drinking Water Maximum"}, "no value and no limit"),
        ({"limit": "0", "condition": ND}, "no usable limit"),
        ({"limit": "1", "kind": "Lower Reporting Limit", "condition": ABOVE}, "no usable limit"),
        ({"limit": "1", "kind": "Method Detection Level", "condition": TRACE}, "no usable limit"),
        ({"value": "cloudy", "limit": "1"}, "not a number"),
        ({"value": ">5", "condition": ND}, "both below and above"),
        ({"value": "2", "codes": "R"}, "rejected"),
        ({"value": "2", "status": "Rejected"}, "rejected"),
        ({"value": "2", "activity": "Quality Control Sample-Field Blank"}, "Field Blank"),
    ],
)
def test_unusable_rows_stay_in_the_table_and_each_fit_gives_the_reason(read, row, reason):
    table = read({"value": "7"}, row)
    assert reason in table.loc[3, "excluded"]
    response = read_response("result", table, positive=True)
    assert response.values.missing.tolist() == [False, True]
    assert response.notes == (f"1 row left out: {table.loc[3, 'excluded']} (row 3).",)


MIXED = [
    {"value": "<0.00045", "unit": "mg/L"},
    {"limit": "0.45", "per": "ug/l", "condition": ND},
    {"value": "2", "fraction": "Dissolved"},
    {"value": "3"},
    {"value": "30", "unit": "mg/kg"},
    {"value": "40", "unit": "ug/g"},
    {"condition": "Not Reported"},
]


@pytest.mark.parametrize("profile", [0, 1])
def test_units_convert_exactly_within_a_dimension(read, profile):
    table = read(*MIXED, profile=profile)
    assert table["result"].tolist() == ["<0.45", "<0.45", "2", "3", "30", "40", "excluded"]
    assert table["unit"].tolist() == ["ug/L"] * 4 + ["mg/kg"] * 2 + ["ug/L"]
    assert table.loc[2, ["site", "date"]].tolist() == ["LAB-007", pd.Timestamp("2021-03-04")]


@pytest.mark.parametrize(
    "other", [{"unit": "mg/kg"}, {"unit": ""}, {"unit": "score"}, {"basis": "as N"}]
)
def test_units_that_do_not_convert_are_never_pooled(read, other):
    with pytest.raises(DataError, match="mixes 2 units"):
        read_response("result", read({"value": "1"}, {"value": "2"} | other), positive=True)


def test_each_group_has_its_own_unit_and_notes(read):
    response = read_response("result", read(*MIXED), positive=True, lenient=True)
    water, soil = response.take([0, 1, 2, 3]), response.take([4, 5])
    assert (water.unit, soil.unit) == ("ug/L", "mg/kg")
    assert water.notes == (
        "The rows pool several kinds of fraction: Total, Dissolved. "
        "Fit each apart with by= (--by).",
    )
    assert soil.notes == ()


def test_each_analyte_keeps_its_own_unit(read):
    table = read({"value": "1"}, {"value": "2", "unit": "mg/L", "analyte": "Iron"})
    assert table["unit"].tolist() == ["ug/L", "mg/L"]


def test_the_account_covers_every_row(read):
    assert account(read(*MIXED)) == [
        "7 rows: 6 usable, 1 excluded.",
        "4 rows measured.",
        "1 row below the number in the value column.",
        "1 row below the number in the limit column.",
        "1 row excluded: the condition is 'Not Reported' (row 8).",
        "1 row converted from mg/L to ug/L.",
        "1 row converted from ug/g to mg/kg.",
        "Lead has units that cannot be converted and stay apart: ug/L (4 rows), mg/kg (2 rows).",
    ]


def test_another_kind_of_file_is_refused(tmp_path):
    (tmp_path / "other.csv").write_text("well,conc\nA,1\n")
    with pytest.raises(DataError, match="lacks CharacteristicName"):
        read_wqp(tmp_path / "other.csv")
