"""What a workbook shows besides its stored values. All data here are made up."""

import re
import zipfile

import openpyxl
import pytest
from openpyxl.formatting.rule import Rule
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.styles.numbers import NumberFormat

import jagsflow as jf
from jagsflow.core.errors import Caution
from jagsflow.data.response import read_response


@pytest.fixture
def sheet():
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Results")
    for row in [["well", "y"], ["A", 0.5], [None, 1.2], ["B", 3], [None, 4.5]]:
        sheet.append(row)
    return sheet


@pytest.fixture
def read(sheet, tmp_path):
    def read():
        sheet.parent.save(tmp_path / "results.xlsx")
        return jf.read_table(tmp_path / "results.xlsx")

    return read


@pytest.mark.parametrize(
    ("code", "cell"),
    [
        ('"<"0.00', "<0.5"),
        (r"\<\ General", "< 0.5"),
        ('[Red]"≤"0.0_)', "≤0.5"),
        ('0.00" U"', "0.5 U"),
        (r"\<0.00E+00", "<0.5"),
        ('0.0E-0" U"', "0.5 U"),
        ('[<1]"<1";0.00', "<1"),
        ('[<0.1]"<0.1";0.00', 0.5),
        ('0.0;"<"0.0', 0.5),
        ('0.00" mg/L"', 0.5),
    ],
)
def test_a_sign_that_is_only_a_number_format(sheet, read, code, cell):
    sheet["B2"].number_format = code
    assert read().loc[2, "y"] == cell


def show_as_limit(sheet, **rule):
    style = DifferentialStyle(numFmt=NumberFormat(170, '"<"0.0'))
    sheet.conditional_formatting.add("B2:B3 B4:B9", Rule(dxf=style, **rule))


def test_a_sign_that_is_a_conditional_format(sheet, read):
    show_as_limit(sheet, type="cellIs", operator="lessThanOrEqual", formula=["3"])
    assert read()["y"].tolist() == ["<0.5", "<1.2", "<3", "4.5"]


@pytest.mark.parametrize(
    "rule",
    [
        {"type": "expression", "formula": ['$A2="A"']},
        {"type": "cellIs", "operator": "lessThan", "formula": ["$D$1"]},
    ],
)
def test_a_conditional_format_that_is_not_worked_out_draws_a_caution(sheet, read, rule):
    show_as_limit(sheet, **rule)
    (note,) = read_response("y", read(), positive=True).notes
    assert isinstance(note, Caution) and "conditional format may show B2:B3, B4:B9" in note


def test_a_negative_number_shown_as_a_limit(sheet, read):
    sheet["B2"], sheet["B2"].number_format = -0.5, '0.0;"<"0.0'
    assert read().loc[2, "y"] == "<0.5"


@pytest.mark.parametrize("at", [3, 6])
def test_a_formula_with_no_stored_value_is_no_non_detect(sheet, read, at):
    sheet[f"B{at}"] = "=B2*2"
    with pytest.raises(jf.DataError, match=f"formula with no stored value in row {at}"):
        jf.fit("censored(y, limit=0.1) ~ 1", read())


def test_a_formula_with_a_stored_value_is_read(sheet, read, tmp_path):
    sheet["B3"], sheet["B4"] = "=B2*2", '=""'
    read()
    with (
        zipfile.ZipFile(tmp_path / "results.xlsx") as old,
        zipfile.ZipFile(tmp_path / "calculated.xlsx", "w") as new,
    ):
        for name in old.namelist():
            xml = re.sub(rb"(B2\*2</f>)<v ?/>", rb"\1<v>1</v>", old.read(name))
            new.writestr(name, xml.replace(b'r="B4"', b'r="B4" t="str"'))
    assert jf.read_table(tmp_path / "calculated.xlsx")["y"].fillna(0).tolist() == [0.5, 1, 0, 4.5]


def test_hidden_rows_are_read_with_a_caution(sheet, read):
    sheet.row_dimensions[3].hidden = True
    response = read_response("y", read(), positive=True)
    assert len(response.values) == 4
    assert isinstance(response.notes[0], Caution)
    assert "hidden in the sheet (row 3)" in response.notes[0]


def test_a_merged_label_belongs_to_all_its_rows(sheet, read):
    sheet.merge_cells("A2:A3")
    sheet.merge_cells("A4:A5")
    assert read()["well"].tolist() == ["A", "A", "B", "B"]


def test_a_merged_result_is_not_counted_twice(sheet, read):
    sheet.merge_cells("B3:B4")
    sheet["A3"] = "A"
    with pytest.raises(jf.DataError, match="merged over several rows, from row 3"):
        jf.fit("y ~ 1", read())
