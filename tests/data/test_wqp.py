"""Water Quality Portal exports. The rows are made up, under the portal's column names."""

import pandas as pd
import pytest

from jagsflow import DataError, read_wqp
from jagsflow.core.errors import Caution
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
    "limit2": ("Unused1", "DetectionLimit_MeasureB", ""),
    "per2": ("Unused2", "DetectionLimit_MeasureUnitB", ""),
    "kind2": ("Unused3", "DetectionLimit_TypeB", ""),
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
        ({"value": "2", "codes": "k;r"}, "2"),
        ({"value": "2", "codes": "UJ"}, "<2"),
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
        ({"limit": "3"}, "only a limit"),
        ({"value": "2", "codes": "J;XYZ"}, "'XYZ' is not a known"),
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
    response = read_response("result", read(*MIXED), positive=True, lenient=True, pool=True)
    water, soil = response.take([0, 1, 2, 3]), response.take([4, 5])
    assert (water.unit, soil.unit) == ("ug/L", "mg/kg")
    assert water.notes == ("The rows pool several kinds of fraction: Total, Dissolved.",)
    assert (water.converted_from, soil.converted_from) == (("mg/L",), ())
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
        "Lead has units that cannot be converted and stay apart: ug/L (4 rows), mg/kg (2 rows).",
    ]


def test_another_kind_of_file_is_refused(tmp_path):
    (tmp_path / "other.csv").write_text("well,conc\nA,1\n")
    with pytest.raises(DataError, match="lacks CharacteristicName"):
        read_wqp(tmp_path / "other.csv")


def results(read, key, cells, profile=0, **row):
    table = read(*[row | {key: cell} for cell in cells], profile=profile)
    return dict(zip(cells, table["result"], strict=True))


# The codes are those of EPA's WQX domain tables, sorted here by their descriptions.
QUALIFIERS = {
    "<2": "2-5B <2B BQL BRL CKB CKBJ CKG CKJ CUG D>T DL EMPC IDL K KK LT PK RMAX RNON U LT;MDL",
    ">2": "GT LL",
    "excluded": "A CAN CBC EC EER JCW LAC LBF NAI NLBL NLRO NRP NRR NSQ PNQ R H;LAC",
    "2": """$ & ( ) * + = AC AL ALK ALT AP AR B BAC BS BSR BT BVER C C25 CAJ CBG CBL CC CDI CG CLC
        CNT CON CSR D DE DEC DI DOM DT E ECI EE EFAI ESD EST EVA EVAD EVID F FDB FDC FDL FEQ FFB FFD
        FFS FFT FH FIS FL FLA FLC FLD FLS FMD FMS FPC FPP FPR FQC FRS FSD FSL FSP FUB G GR4 GXB H H2
        H3 HE HH HIB HICC HIM HLBL HMSD HMSR HNRO HQ HTH HVER I ICA INT IQCOL IS ISAC ISP ISR** ITNA
        ITNM J J+ J- J-1 J-R JCN KCF KCX L LCS LF LICC LIS LLBL LLS LMSD LMSR LNRO LO LOB LOPR LQ LR
        LSSR LTGTE LVER M6F MDL MI MSD MSR N NA NFNS NHS NN NPNF NRB NRO NRS NW O OA3 OS3 OTHER OUT
        P PB PP PPD PQL PRE Q QC QCI RA RC REX RIN RLRS RNAF RP RPDX RPO RR RV RVB S2 SBB SCA SCF
        SCP SCX SD%EL SDROL SLB SM SS SSR SSRV SUS T TMLF TOC TT UDL UDQ UNC V VS VVRR VVRR2 ZZ
        ^ B3 C40 EMCL FS H4 H5 HF HTI K5 K6 M3 M4 MHA MSI T5 TR V1""",
}


@pytest.mark.parametrize(("result", "codes"), QUALIFIERS.items(), ids=list(QUALIFIERS))
def test_every_qualifier(read, result, codes):
    assert results(read, "codes", codes.split(), value="2") == dict.fromkeys(codes.split(), result)


def test_a_fit_takes_every_usable_row_whatever_its_code(read):
    codes = " ".join(QUALIFIERS.values()).split()
    table = read(*[{"value": str(n + 1), "codes": code} for n, code in enumerate(codes)])
    response = read_response("result", table, positive=True)
    assert response.values.missing.tolist() == table["excluded"].notna().tolist()


@pytest.mark.parametrize(
    ("piled", "said"),
    [
        ({"value": "0.25", "limit": "0.0005", "per": "mg/L"}, "equal half of their limit"),
        ({"value": "0.35"}, "the minimum, 0.35, half of the limit of other rows"),
    ],
)
def test_a_pile_at_half_the_limit_is_called_half(read, piled, said):
    others = [{"value": value} for value in ["1.37", "4.82", "0.93", "2.61", "<0.7"]]
    notes = read_response("result", read(*[piled] * 6, *others), positive=True).notes
    assert isinstance(notes[0], Caution) and said in notes[0]


def test_a_row_never_analysed_is_no_non_detect(read):
    found = results(read, "codes", QUALIFIERS["excluded"].split(), limit="1", condition=ND)
    assert set(found.values()) == {"excluded"}


CONDITIONS = {
    "<1": "Below Daily Detection Limit;Below Detection Limit;Below Long-term Blank-basd Dt Limit;"
    "Below Method Detection Limit;Below Sample-specific Detect Limit;Below System Detection Limit;"
    "Not Detected;Not Detected at Detection Limit;Not Present;*Non-detect",
    "<3": "Below Reporting Limit;Not Detected at Reporting Limit",
    "[1-3]": f"{BETWEEN};{TRACE};Detected Not Quantified;Trace",
    "excluded": f"Above Operating Range;{ABOVE};High Moisture;Not Reported;Unable to Measure;"
    "Reported in Raw Data (attached);Value Decensored",
}
MDL, PQL = "Method Detection Level", "Practical Quantitation Limit"


@pytest.mark.parametrize(("result", "names"), CONDITIONS.items(), ids=list(CONDITIONS))
@pytest.mark.parametrize(
    "limits",
    [
        {"limit": "1", "kind": MDL, "limit2": "3", "kind2": PQL},
        {"limit": "3", "kind": PQL, "limit2": "0.001", "per2": "mg/L", "kind2": MDL},
    ],
)
def test_every_condition_takes_the_limit_that_suits_it(read, result, names, limits):
    names = names.split(";")
    found = results(read, "condition", ["", *names], profile=1, **limits)
    if result == "<1" and "per2" in limits:
        result = "<0.001"  # alone in its analyte, the limit keeps its own unit
    assert [found[name] for name in names] == [result] * len(names)


LIMIT_TYPES = {
    ("<5", "excluded"): "Blank-adjusted method detect limit;Blank-adjusted reporting limit;"
    "Contract Detection Limit;Contract Quantitation Limit;Daily detection limit;"
    "Detection limit by DQCALC;Estimated Detection Level;Estimated Quantitation Limit;"
    "Instrument Detection Level;Interim Reporting Level;Laboratory Reporting Level;"
    "Long Term Method Detection Level;Lower Quantitation Limit;Lower Reporting Limit;"
    f"Lower limit of detection;{MDL};Minimum Reporting Level;{PQL};Reporting limit;"
    "Reporting limit by DQCALC;Required detection limit;Sample Detection Limit;"
    "Sample-Specific Quantitation Limit;Sample-specific critical level;"
    "Sample-specific min detect conc;Elevated Detection Limit;Historical Lower Reporting Limit",
    ("excluded", ">5"): "Upper Calibration Limit;Upper Quantitation Limit;Upper Reporting Limit",
    ("excluded", "excluded"): "Drinking Water Maximum;Field Holding Time Limit;"
    "Laboratory Holding Time Limit;Lower 95% Confidence Limit;Upper 95% Confidence Limit;"
    "Measurement Uncertainty;Specified in workplan;Statistical Uncertainty;Systematic Uncertainty;"
    "Taxonomic Loss Threshold;Water Quality Standard or Criteria;Something New",
}


@pytest.mark.parametrize(("expected", "names"), LIMIT_TYPES.items(), ids=["lower", "upper", "no"])
def test_every_limit_type(read, expected, names):
    for condition, result in zip([ND, ABOVE], expected, strict=True):
        found = results(read, "kind", names.split(";"), limit="5", condition=condition)
        assert found == dict.fromkeys(names.split(";"), result)


def test_a_holding_time_gives_way_to_the_second_limit(read):
    row = {"limit": "28", "per": "days", "kind": "Laboratory Holding Time Limit", "condition": ND}
    table = read(row | {"limit2": "0.5", "per2": "ug/L", "kind2": MDL}, profile=1)
    assert table.loc[2, ["result", "unit"]].tolist() == ["<0.5", "ug/L"]


ACTIVITIES = {
    "2": "Field Msr/Obs;Field Msr/Obs-Habitat Assessment;Field Msr/Obs-Incidental;"
    "Field Msr/Obs-Portable Data Logger;QC Alternative Measurement Sensitivity;"
    "QC Alternative Measurement Sensitivity Plus;QC Field Replicate Habitat Assessment;"
    "QC Field Replicate Msr/Obs;QC Field Replicate Portable Data Logger;"
    "QC Field Replicate Sample-Composite;QS-Blind Duplicate;QS-Field Replicate;QS-Inter-lab Split;"
    "QS-Lab Duplicate;QS-Lab Duplicate 2;QS-Lab Re-Analysis;QS-Lab Split;QC-Meter Lab Duplicate;"
    "QC-Meter Lab Duplicate 2;Sample-Composite With Parents;Sample-Composite Without Parents;"
    "Sample-Field Split;Sample-Field Subsample;Sample-Integrated Cross-Sectional Profile;"
    "Sample-Integrated Flow Proportioned;Sample-Integrated Horizontal Profile;"
    "Sample-Integrated Horizontal and Vertical Composite Profile;Sample-Integrated Time Series;"
    "Sample-Integrated Vertical Profile;Sample-Other;Sample-Routine;Sample-Routine Resample",
    "excluded": "QC Field Calibration Check;QC Field Msr/Obs Post-Calibration;"
    "QC Field Msr/Obs Pre-Calibration;QC Field Sample Equipment Rinsate Blank;"
    "QC Lab Sample Equipment Rinsate Blank;QS-Equipment Blank;QS-Field Ambient Conditions Blank;"
    "QS-Field Blank;QS-Field Spike;QS-Field Surrogate Spike;QS-Lab Blank;"
    "QS-Lab Continuing Calibration Verification;QS-Lab Control Sample/Blank Spike;"
    "QS-Lab Control Sample/Blank Spike Duplicate;QS-Lab Control Standard;"
    "QS-Lab Control Standard Duplicate;QS-Lab Initial Calib Certified Reference Material;"
    "QS-Lab Initial Calibration Verification;QS-Lab Matrix Spike;QS-Lab Matrix Spike Duplicate;"
    "QS-Lab Spike;QS-Lab Spike Duplicate;QS-Lab Spike Target;QS-Lab Spike of a Lab Blank;"
    "QS-Lab Surrogate Control Standard;QS-Lab Surrogate Control Standard Duplicate;"
    "QS-Lab Surrogate Method Blank;QS-Measurement Precision Sample;QS-Other;"
    "QS-Post-preservative Blank;QS-Pre-preservative Blank;QS-Reagent Blank;QS-Reference Sample;"
    "QS-Trip Blank;QC-Calibration Check;QC-Calibration Check Buffer;QC-Meter Lab Blank;"
    "QC-Negative Control;Sample-Negative Control;Sample-Positive Control;"
    "Sample-Depletion Replicate",
}


@pytest.mark.parametrize(("result", "names"), ACTIVITIES.items(), ids=list(ACTIVITIES))
def test_every_activity_type(read, result, names):
    names = names.replace("QS", "QC Sample").replace("QC", "Quality Control").split(";")
    assert results(read, "activity", names, value="2") == dict.fromkeys(names, result)


def test_an_excluded_row_converts_nothing(read):
    blank = {"value": "1", "activity": "Quality Control Sample-Field Blank"}
    table = read({"value": "0.02", "unit": "mg/L"}, {"value": "0.01", "unit": "mg/L"}, blank)
    response = read_response("result", table, positive=True)
    assert (response.unit, response.converted_from) == ("mg/L", ())
    assert response.values.upper[:2].tolist() == [0.02, 0.01]


def test_what_was_learnt_outlives_a_merge(read):
    table = read(*MIXED[:4], {"limit": "1"}).merge(pd.DataFrame({"site": ["LAB-007"], "x": [1]}))
    with pytest.raises(DataError, match="several kinds of fraction"):
        read_response("result", table, positive=True)
    response = read_response("result", table, positive=True, pool=True)
    assert (response.unit, response.converted_from) == ("ug/L", ("mg/L",))
    assert isinstance(response.notes[0], Caution) and "only a limit" in response.notes[0]
